package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan/changetest"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// otherOperators installs only those operators' CRDs, so it writes the status of each SriovNetworkNodeState itself.
func otherOperators(t *testing.T, sb *harness.Sandbox, account reader) {
	const sriov, metal3 = "sriovnetwork.openshift.io/v1", "metal3.io/v1alpha1"
	sb.Define(t, cluster.Kind{
		GVK: cluster.GVK(sriov, "SriovNetworkNodePolicy"), Resource: "sriovnetworknodepolicies", Namespaced: true,
	})
	sb.Define(t, cluster.Kind{
		GVK: cluster.GVK(sriov, "SriovNetworkNodeState"), Resource: "sriovnetworknodestates", Namespaced: true,
	})
	sb.Define(t, cluster.Kind{GVK: cluster.GVK(metal3, "BareMetalHost"), Resource: "baremetalhosts", Namespaced: true})
	policy := func(vfs int) string {
		return plantest.Document(sriov, "SriovNetworkNodePolicy", "fast, namespace: shop",
			fmt.Sprintf(
				`numVfs: %d, nicSelector: {pfNames: [ens5]}, nodeSelector: {node-role.kubernetes.io/worker: ""}`, vfs))
	}
	workers := sb.Workers(t)
	host := func(spec string) string {
		return plantest.Document(metal3, "BareMetalHost",
			workers[0].Name+", namespace: "+cluster.MachineNamespace, spec)
	}
	objects := policy(4) + host(`online: true, bmc: {address: "redfish://admin:`+canary+`@bmc.example.com"}`)
	for i, card := range []string{"ens5", "ens5", "eno1"} {
		objects += changetest.WithStatus(plantest.Document(sriov, "SriovNetworkNodeState",
			workers[i].Name+", namespace: shop", ""),
			`interfaces: [{name: `+card+`, vendor: "8086", numVfs: 4}]`)
	}
	sb.Apply(t, objects, harness.ClientSide())

	wantVerdict(t, account.plan(t, policy(4)), "No node is affected")
	wantVerdict(t, account.plan(t, policy(8)), "SriovNetworkNodePolicy: 2 nodes lose some pods, 1 at a time")
	wantVerdict(t, account.plan(t, host("online: false")), "BareMetalHost: 1 node goes down without a drain")
	if snapshot := account.run(t, "", "snapshot").Stdout; strings.Contains(snapshot, canary) ||
		!strings.Contains(snapshot, `"kind":"BareMetalHost"`) {
		t.Error("the snapshot must have the host, and not its password")
	}
	brokenOperator(t, sb, account, workers[0].Name)
}

// brokenOperator stores an object whose version needs a conversion webhook, and that webhook's Service is missing.
func brokenOperator(t *testing.T, sb *harness.Sandbox, account reader, node string) {
	define := func(conversion string) {
		const schema = "served: true, schema: {openAPIV3Schema: {type: object, " +
			"x-kubernetes-preserve-unknown-fields: true}}"
		sb.Apply(t,
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: nodemaintenances.nodemaintenance.medik8s.io},
			spec: {group: nodemaintenance.medik8s.io, scope: Cluster, names: {kind: NodeMaintenance, plural: nodemaintenances}, conversion: `+conversion+`,
			versions: [{name: v1alpha1, storage: true, `+schema+`}, {name: v1beta1, storage: false, `+schema+`}]}}`)
	}
	maintenance := func(version, name string) string {
		return plantest.Document("nodemaintenance.medik8s.io/"+version, "NodeMaintenance", name, "nodeName: "+node)
	}
	define("{strategy: None}")
	harness.Eventually(t, "the kind to be served", func() error {
		_, err := sb.TryApply(t, maintenance("v1alpha1", "old"))
		return err
	})
	define("{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, " +
		"name: gone}}}}")
	defer define("{strategy: None}")
	// A snapshot and a live plan agree only once the API server has loaded the new conversion.
	const failure = "the API server fails to list nodemaintenances"
	created := maintenance("v1beta1", "new")
	harness.Eventually(t, "the plan to tell of the failure", func() error {
		p := decode(t, account.run(t, created, "plan", "-", "-o", "json").Stdout)
		if !strings.Contains(fmt.Sprint(p.Unknown), failure) {
			return fmt.Errorf("its unknowns are %v", p.Unknown)
		}
		return nil
	})
	wantNote(t, account.plan(t, created).Unknown, failure)
	if p := account.plan(t, plantest.Config("50-worker-arguments", "kernelArguments: [quiet]")); len(p.Unknown) > 0 ||
		len(p.AffectedPools()) != 1 {
		t.Errorf("a change that needs none of them gives %q: %v", p.Verdict, p.Unknown)
	}
}
