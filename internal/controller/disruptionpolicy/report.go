package disruptionpolicy

import (
	"context"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// maxListed bounds each list in the status.
const maxListed = 50

// bounded returns the status as it is stored. Its texts quote users' annotations, which can be of any length.
func bounded(status *v1alpha1.NodeDisruptionPolicyStatus) *v1alpha1.NodeDisruptionPolicyStatus {
	if status == nil {
		return nil
	}
	short := func(text string) string { return safetext.Truncate(safetext.Line(text), safetext.EventLimit) }
	status = status.DeepCopy()
	status.Message = short(status.Message)
	status.Problems, status.Retained =
		status.Problems[:min(len(status.Problems), maxListed)], status.Retained[:min(len(status.Retained), maxListed)]
	for i := range status.Problems {
		status.Problems[i].Message = short(status.Problems[i].Message)
	}
	for i := range status.Retained {
		status.Retained[i] = short(status.Retained[i])
	}
	return status
}

func (r *reconciler) statusIsStale(state *cluster.State, status *v1alpha1.NodeDisruptionPolicyStatus) bool {
	return state.OperatorConfig != nil && !equality.Semantic.DeepEqual(
		state.OperatorConfig.Status.NodeDisruptionPolicy, r.withSince(state, bounded(status)))
}

// withSince sets Since for any state but Composed. The stored time is kept if the state has not changed.
func (r *reconciler) withSince(
	state *cluster.State, status *v1alpha1.NodeDisruptionPolicyStatus,
) *v1alpha1.NodeDisruptionPolicyStatus {
	if status == nil || status.State == v1alpha1.PolicyComposed {
		return status
	}
	status.Since = metav1.NewTime(r.clock.Now())
	if old := state.OperatorConfig.Status.NodeDisruptionPolicy; old != nil && old.State == status.State {
		status.Since = old.Since
	}
	return status
}

// report publishes the status. Events are sent only when the stored status changes, so a restart repeats none.
func (r *reconciler) report(
	ctx context.Context, state *cluster.State, status *v1alpha1.NodeDisruptionPolicyStatus,
) error {
	setMetrics(status)
	if !r.statusIsStale(state, status) {
		return nil
	}
	updated := state.OperatorConfig.DeepCopy()
	updated.Status.NodeDisruptionPolicy = r.withSince(state, bounded(status))
	if status != nil {
		r.emitEvents(ctx, state, *updated.Status.NodeDisruptionPolicy)
	}
	if err := r.client.Status().Patch(ctx, updated,
		client.MergeFrom(state.OperatorConfig)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status of OperatorConfig %s: %w", updated.Name, err)
	}
	return nil
}

func (r *reconciler) emitEvents(ctx context.Context, state *cluster.State, status v1alpha1.NodeDisruptionPolicyStatus) {
	old := ptr.Deref(state.OperatorConfig.Status.NodeDisruptionPolicy, v1alpha1.NodeDisruptionPolicyStatus{})
	warn := func(object runtime.Object, reason, message string) {
		r.events.Eventf(object, nil, corev1.EventTypeWarning, reason, "ComposePolicy", "%s", message)
	}
	for _, problem := range status.Problems {
		if !slices.Contains(old.Problems, problem) {
			warn(objectOf(state, problem), problem.Reason, problem.Message)
		}
	}
	if status.State != v1alpha1.PolicyComposed &&
		(status.Message != old.Message || status.Equivalent != old.Equivalent) {
		warn(state.OperatorConfig, "Policy"+string(status.State), status.Message)
		log.FromContext(ctx).Info("Not composing the node disruption policy", "reason", status.Message, "remedy",
			status.Remedy, "equivalent", status.Equivalent)
	}
}

func objectOf(state *cluster.State, problem disruptionpolicy.Problem) runtime.Object {
	if i := slices.IndexFunc(state.MachineConfigs, func(c mcfgv1.MachineConfig) bool {
		return c.Name == problem.Config
	}); i >= 0 {
		return &state.MachineConfigs[i]
	}
	return state.OperatorConfig
}
