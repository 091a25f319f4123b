package disruptionpolicy_test

import (
	"fmt"
	"slices"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func workerPool() *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: mco.Worker}}
}

func pause(t *testing.T, sb *harness.Sandbox, paused bool) {
	t.Helper()
	sb.Patch(t, workerPool(), fmt.Sprintf(`{"spec":{"paused":%t}}`, paused))
}

// awaitTarget waits until the worker pool's target has, or lacks, the config; with rolledOut, until all nodes run it
// too.
func awaitTarget(t *testing.T, sb *harness.Sandbox, config string, present, rolledOut bool) {
	t.Helper()
	pool := workerPool()
	harness.Await(t, sb, pool, fmt.Sprintf("%s in the target: %t", config, present), func() bool {
		has := slices.ContainsFunc(pool.Spec.Configuration.Source, func(ref corev1.ObjectReference) bool {
			return ref.Name == config
		})
		return has == present && pool.Status.ObservedGeneration == pool.Generation &&
			(!rolledOut || pool.Status.Configuration.Name == pool.Spec.Configuration.Name)
	})
}

func TestAConfigComesAndGoesWithoutAReboot(t *testing.T) {
	const name, policy = "50-worker-chrony", "/etc/chrony.conf[Restart:chronyd.service]"
	sb := sandbox(t)
	harness.Invariant(t, sb, "no node is drained", &corev1.NodeList{}, func(nodes *corev1.NodeList) error {
		if i := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return n.Spec.Unschedulable }); i >= 0 {
			return fmt.Errorf("%s is cordoned", nodes.Items[i].Name)
		}
		return nil
	})
	// Without the pause, a busy machine could start the rollout before the operator has written the policy.
	pause(t, sb, true)
	sb.Apply(t, harness.ReadFile(t, harness.Root()+"/examples/disruption-policy/chrony.yaml"))
	awaitPolicy(t, sb, policy)
	pause(t, sb, false)
	awaitTarget(t, sb, name, true, true)

	// The operator is down during the deletion, so it must find the entry in the record that it stored.
	pause(t, sb, true)
	sb.Operator.Stop(t)
	deleteConfigs(t, sb, name)
	awaitTarget(t, sb, name, false, false)
	sb.Operator.Start(t)
	awaitStatus(t, sb, "the entry to be retained", func(s v1alpha1.NodeDisruptionPolicyStatus) bool {
		return len(s.Retained) == 1
	})
	awaitPolicy(t, sb, policy)
	expectText(t, sb.Run(t, "status").Stdout, "Paused", "0 of 2 nodes run rendered-worker-",
		"kept until its removal has rolled out: /etc/chrony.conf")

	pause(t, sb, false)
	awaitTarget(t, sb, name, false, true)
	awaitIdle(t, sb)
	expectText(t, sb.Run(t, "status").Stdout, "2 of 2 nodes run rendered-worker-")
}

func TestARestartOfItsOwnUnitGoesWithTheConfig(t *testing.T) {
	const name = "50-agent"
	sb := sandbox(t)
	pause(t, sb, true)
	sb.Apply(t, config(name, mco.Worker,
		`{"files":[`+entry("/etc/agent", none)+
			`],"units":[{"name":"agent.service","actions":[{"type":"Restart","restart":{"serviceName":"agent.service"}}]}]}`,
		`systemd: {units: [{name: agent.service, contents: "[Service]"}]}`))
	awaitPolicy(t, sb, "/etc/agent[None] agent.service[Restart:agent.service]")
	awaitEvent(t, sb, name, disruptionpolicy.RestartsOwnUnit)
	pause(t, sb, false)
	awaitTarget(t, sb, name, true, true)

	pause(t, sb, true)
	deleteConfigs(t, sb, name)
	awaitPolicy(t, sb, "/etc/agent[None]")
	pause(t, sb, false)
	awaitTarget(t, sb, name, false, true)
	awaitIdle(t, sb)
}
