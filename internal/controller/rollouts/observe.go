package rollouts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// observation is one reading of the cluster. Its objects must not be modified.
type observation struct {
	cluster.State
	approvals []v1alpha1.RolloutApproval
	webhook   *registrationv1.MutatingWebhookConfiguration
	now       time.Time
}

func (r *reconciler) observe(ctx context.Context, from workloads.Observer) (*observation, error) {
	var (
		w         observation
		policies  v1alpha1.RolloutPolicyList
		approvals v1alpha1.RolloutApprovalList
	)
	err := errors.Join(
		kube.GetOptional(ctx, from, client.ObjectKey{Name: webhookConfiguration}, &w.webhook),
		kube.GetOptional(ctx, from, client.ObjectKey{Namespace: r.namespace, Name: rollout.RecordName},
			&w.RolloutRecord),
		// Read nodes after pools: once a pool shows that the MCO has seen its pause, the nodes then show every update
		// that the MCO started.
		from.Observe(ctx, &w.State, "ClusterVersion", "OperatorConfig", "WorkerPool", "MachineConfigPool", "Node",
			"MachineConfiguration"),
		// Read policies and approvals after pools too: if someone revokes an approval and then lifts a hold, the guard
		// must not see the second change without the first.
		ignoreNotServed(from.List(ctx, &policies)), ignoreNotServed(from.List(ctx, &approvals)),
	)
	dropUnsignedNames(r.signer, approvals.Items)
	w.RolloutPolicies, w.approvals, w.now = policies.Items, approvals.Items, r.clock.Now()
	return &w, err
}

func (w *observation) approval(ref rollout.Ref) *v1alpha1.RolloutApproval {
	if i := slices.IndexFunc(w.approvals, func(a v1alpha1.RolloutApproval) bool {
		return a.Name == ref.ApprovalName()
	}); i >= 0 {
		return &w.approvals[i]
	}
	return nil
}

// ignoreNotServed returns nil for the error of a kind that the cluster does not serve.
func ignoreNotServed(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// assessed is a pool's last assessment, and the digest of what it was made from.
type assessed struct {
	guard.Assessment
	inputs string
}

// assess returns what a pool's rollout does to nodes. It reads configs only if nodes are behind and the inputs have
// changed. Rendered configs never change, and a cluster keeps hundreds, at up to 1.5 MiB each.
func (r *reconciler) assess(
	ctx context.Context, w *observation, pool *mcfgv1.MachineConfigPool, nodes []corev1.Node,
) (guard.Assessment, error) {
	starts := guard.StartConfigs(pool, nodes)
	if len(starts) == 0 {
		delete(r.assessed, pool.Name)
		return guard.Assessment{}, nil
	}
	release, _ := mco.RunningVersion(w.ClusterVersion)
	inputs := object.Digest(pool.Spec.Configuration, pool.Annotations[rollout.IDAnnotation], starts, release,
		w.MachineConfiguration)
	if last := r.assessed[pool.Name]; last.inputs == inputs && last.Complete {
		return last.Assessment, nil
	}
	names := append(slices.Clone(starts), pool.Spec.Configuration.Name)
	for _, source := range pool.Spec.Configuration.Source {
		names = append(names, source.Name)
	}
	state := &cluster.State{ClusterVersion: w.ClusterVersion, MachineConfiguration: w.MachineConfiguration}
	if err := r.readConfigs(ctx, state, names); err != nil {
		return guard.Assessment{}, fmt.Errorf("judging pool %s: %w", pool.Name, err)
	}
	r.assessed[pool.Name] = assessed{guard.Assess(state, pool, starts), inputs}
	return r.assessed[pool.Name].Assessment, nil
}

func (r *reconciler) readConfigs(ctx context.Context, state *cluster.State, names []string) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var config *mcfgv1.MachineConfig
		if err := kube.GetOptional(ctx, r.live, client.ObjectKey{Name: name}, &config); err != nil {
			return err
		} else if config != nil {
			state.MachineConfigs = append(state.MachineConfigs, *config)
		}
	}
	var override *corev1.ConfigMap
	var layered unstructured.UnstructuredList
	layered.SetGroupVersionKind(mcfgv1.GroupVersion.WithKind("MachineOSConfigList"))
	err := errors.Join(
		kube.GetOptional(ctx, r.live, client.ObjectKey{Name: "cluster"}, &state.Infrastructure),
		kube.GetOptional(ctx, r.live, client.ObjectKey{Namespace: mco.Namespace, Name: mco.DrainOverrideConfigMap},
			&override),
		ignoreNotServed(r.live.List(ctx, &layered)),
	)
	state.SkipRegistryDrain = override != nil
	for _, config := range layered.Items {
		pool := object.StringAt(config.Object, "spec", "machineConfigPool", "name")
		state.LayeredPools = append(state.LayeredPools, pool)
	}
	return err
}
