package workerpool

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func deletionsWhileAway(general pool) {
	t, sb := general.t, general.sb
	const spec = "replicas: 1, deletionPolicy: Delete"
	meant, withdrawn := pool{t, sb, "meant"}.apply(spec), pool{t, sb, "withdrawn"}.apply(spec)
	meant.confirmDeletion()
	withdrawn.confirmDeletion()
	kept := withdrawn.names()

	sb.Operator.Stop(t)
	sb.Patch(t, withdrawn.object(), "metadata: {annotations: {daytwo.dev/confirm-delete: null}}")
	meant.remove()
	withdrawn.remove()
	sb.Operator.Start(t)
	withdrawn.tells("NodesKept")
	meant.vanishes()
	equal(t, "the Machines", kept, withdrawn.names())
}

func (p pool) tells(reason string) {
	p.t.Helper()
	harness.Eventually(p.t, "an event "+reason, func() error {
		events := fmt.Sprint(p.sb.Events(p.t, harness.MachineNamespace, p.name))
		return differs(true, strings.Contains(events, reason))
	})
}

func (p pool) vanishes() {
	p.t.Helper()
	harness.Eventually(p.t, "the pool's objects to go", func() error {
		return differs(0, len(p.sets())+len(p.machines())+len(p.nodes())+len(p.autoscalers()))
	})
}

func TestDeletion(t *testing.T) {
	t.Parallel()
	sb := shared(t)
	const spec = "autoscaling: {min: 1, max: 3}, instanceType: m6i.2xlarge, deletionPolicy: Delete, " + rolling
	unconfirmed, replaced, confirmed := pool{t, sb, "unconfirmed"}.apply(spec), pool{t, sb, "replaced"}.apply(spec),
		pool{t, sb, "confirmed"}.apply(spec)
	orphaned := pool{t, sb, "orphaned"}.apply("replicas: 3, " + rolling)
	sb.Patch(t, orphaned.object(), `metadata: {annotations: {daytwo.dev/confirm-delete: "true"}}`)
	orphaned.ready()
	unconfirmed.ready()
	replaced.confirmDeletion()
	confirmed.confirmDeletion()
	names := func() []string { return append(append(orphaned.names(), unconfirmed.names()...), replaced.names()...) }
	before := names()

	for _, p := range []pool{orphaned, unconfirmed, replaced, confirmed} {
		p.remove()
	}
	replaced.apply(spec)
	// The confirmed pool was deleted last, so the operator has handled the others once its Machines are gone.
	confirmed.vanishes()
	equal(t, "the other pools' Machines", before, names())

	status := orphaned.apply("replicas: 3, " + rolling).ready().Status
	equal(t, "the nodes picked up", 3, int(status.ReadyReplicas))
	equal(t, "the Machines", before, names())
}

// uninstalls checks that deleting the CRD finishes and deletes no Machine, with the operator stopped or running.
func uninstalls(general pool) {
	t, sb := general.t, general.sb
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "workerpools.daytwo.dev"}}
	definition := harness.ReadFile(t, harness.Root()+"/deploy/crds/daytwo.dev_workerpools.yaml")
	reinstall := func() {
		harness.Must(t, sb.Client.Delete(t.Context(), crd))
		harness.AwaitGone(t, sb, crd)
		sb.Apply(t, definition)
	}

	p := pool{t, sb, "stopped"}.apply("replicas: 2, deletionPolicy: Delete")
	p.confirmDeletion()
	machines := allMachines(t, sb)
	sb.Operator.Stop(t)
	reinstall()
	sb.Operator.Start(t)
	p.tells("NodesKept")
	equal(t, "the Machines after an uninstall without the operator", machines, allMachines(t, sb))

	p = pool{t, sb, "running"}.apply("replicas: 2, deletionPolicy: Delete")
	p.confirmDeletion()
	machines = allMachines(t, sb)
	reinstall()
	p.tells("NodesKept")
	equal(t, "the Machines after an uninstall under the operator", machines, allMachines(t, sb))
}
