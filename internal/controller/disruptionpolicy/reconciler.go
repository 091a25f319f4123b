package disruptionpolicy

import (
	"context"
	"errors"
	"fmt"

	opv1 "github.com/openshift/api/operator/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

type reconciler struct {
	client client.Client
	live   client.Reader
	events events.EventRecorder
	health feature.Health
	clock  clock.PassiveClock
}

// Reconcile brings the policy and its status in line with the cluster.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := observe(ctx, r.client)
	if err != nil {
		return reconcile.Result{}, err
	}
	decision := decide(state)
	if decision.Write != nil || r.statusIsStale(state, decision.Status) {
		// The cache may not show the last write yet, nor a rollout that has just begun.
		if err := observePolicy(ctx, r.live, state); err != nil {
			return reconcile.Result{}, err
		}
		decision = decide(state)
	}
	if decision.Write != nil {
		err = r.write(ctx, state.MachineConfiguration, decision.Write)
	}
	if apierrors.IsConflict(err) {
		// The conflicting write triggers another reconcile once it reaches the cache.
		return reconcile.Result{RequeueAfter: longestRetry}, nil
	}
	refusal := ""
	if err != nil {
		refusal = err.Error()
		decision.Status = &v1alpha1.NodeDisruptionPolicyStatus{
			State: v1alpha1.PolicyFailed, Message: refusal,
			Remedy: "remove the cause; the write is retried every few seconds",
		}
	}
	r.health.Degraded("PolicyNotWritten", refusal)
	return reconcile.Result{}, errors.Join(err, r.report(ctx, state, decision.Status))
}

// decide composes the policy. Without an OperatorConfig, as during an uninstall, it does nothing: the base entries are
// then unknown, not removed.
func decide(state *cluster.State) disruptionpolicy.Decision {
	if state.OperatorConfig == nil {
		return disruptionpolicy.Decision{}
	}
	return disruptionpolicy.Compose(versionOf(state.ClusterVersion), state)
}

// write applies without force, and only to the version of the object that the decision saw.
func (r *reconciler) write(ctx context.Context, live *opv1.MachineConfiguration, w *disruptionpolicy.Write) error {
	// MachineConfiguration's own type would claim every field of the spec with its zero value.
	var patch struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            struct {
			Policy v1alpha1.NodeDisruptionPolicy `json:"nodeDisruptionPolicy,omitzero"`
		} `json:"spec,omitzero"`
	}
	patch.APIVersion, patch.Kind = opv1.GroupVersion.String(), "MachineConfiguration"
	patch.Metadata = metav1.ObjectMeta{Name: live.Name, ResourceVersion: live.ResourceVersion}
	patch.Spec.Policy = w.Policy
	if w.Record != "" {
		patch.Metadata.Annotations = map[string]string{disruptionpolicy.RecordAnnotation: w.Record}
	}
	applier := apply.Applier{Client: r.client, FieldManager: disruptionpolicy.FieldManager}
	if err := applier.ApplyFields(ctx, live.DeepCopy(), patch); err != nil {
		return fmt.Errorf("writing the policy to MachineConfiguration %s: %w", live.Name, err)
	}
	log.FromContext(ctx).Info("Wrote the node disruption policy", "files", len(w.Policy.Files), "units",
		len(w.Policy.Units))
	return nil
}
