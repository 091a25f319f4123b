// Package stage holds the files that the tests hand to Argo CD and Flux, and what they then do to the cluster.
package stage

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// Cluster is a sandbox with the operator.
type Cluster struct{ *harness.Sandbox }

// Start gives the test a cluster of its own, whose first workers stay whatever sets are added.
func Start(t testing.TB, platform string) Cluster {
	t.Helper()
	sb := harness.Start(t, harness.Options{Platform: platform, OpenAPI: true, Operator: true})
	sb.Apply(t, `{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster},
  spec: {handover: {mode: Disabled}}}`)
	sb.Apply(t, harness.ClusterAutoscaler)
	return Cluster{sb}
}

// Set names a MachineSet.
func Set(name string) *machinev1.MachineSet {
	return &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: name}}
}

// PatchProvider merges fields into a set's provider spec, as another writer.
func (c Cluster) PatchProvider(t testing.TB, set, fields string) {
	t.Helper()
	c.Patch(t, Set(set), "spec: {template: {spec: {providerSpec: {value: {"+fields+"}}}}}")
}

// SetHas returns an error unless the set has so many replicas, all available, and each text in its provider spec.
func (c Cluster) SetHas(t testing.TB, name string, replicas int32, texts ...string) error {
	set := Set(name)
	if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(set), set); err != nil {
		return err
	}
	spec := string(set.Spec.Template.Spec.ProviderSpec.Value.Raw)
	if *set.Spec.Replicas != replicas || set.Status.AvailableReplicas != replicas ||
		slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(spec, text) }) {
		return fmt.Errorf("MachineSet %s has %d of %d replicas and %s, want %d and %q",
			name, set.Status.AvailableReplicas, *set.Spec.Replicas, spec, replicas, texts)
	}
	return nil
}

// AwaitSet waits for [Cluster.SetHas].
func (c Cluster) AwaitSet(t testing.TB, name string, replicas int32, texts ...string) {
	t.Helper()
	harness.Eventually(t, "the set "+name, func() error { return c.SetHas(t, name, replicas, texts...) })
}

// AwaitPool waits until a guarded MachineConfigPool is in that state, with so many nodes at its target.
func (c Cluster) AwaitPool(t testing.TB, name string, state v1alpha1.RolloutState, atTarget int) {
	t.Helper()
	harness.Eventually(t, "the pool "+name, func() error { return c.PoolIs(t, name, state, atTarget) })
}

// PoolIs returns an error unless that is so now.
func (c Cluster) PoolIs(t testing.TB, name string, state v1alpha1.RolloutState, atTarget int) error {
	t.Helper()
	named := metav1.ObjectMeta{Name: name}
	pool := harness.Get(t, c.Sandbox, &mcfgv1.MachineConfigPool{ObjectMeta: named})
	status := rollout.StatusOf(harness.Get(t, c.Sandbox, &v1alpha1.RolloutPolicy{ObjectMeta: named}),
		rollout.PoolRef(name))
	nodes := harness.List(t, c.Sandbox, &corev1.NodeList{}, client.HasLabels{"node-role.kubernetes.io/" + name}).Items
	nodes = slices.DeleteFunc(nodes, func(n corev1.Node) bool {
		return mco.StateOf(&n).Desired != pool.Spec.Configuration.Name
	})
	if status == nil || status.State != state || len(nodes) != atTarget {
		return fmt.Errorf("%d nodes are at the target under %+v, want %d under %s", len(nodes), status, atTarget, state)
	}
	return nil
}

// Deletes returns a user's attempts since a mark to delete an object of that name.
func (c Cluster) Deletes(t testing.TB, since harness.Mark, user, name string) harness.Requests {
	t.Helper()
	return c.Writes(t, since, user).Where(func(r harness.Request) bool { return r.Verb == "delete" && r.Name == name })
}
