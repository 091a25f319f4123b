package converge

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const (
	// pendingRole is the role label of a MachineConfig that so far has only its policy. No pool selects it.
	pendingRole = "daytwo-pending"
	// rolloutGrace is how long the last writes go on after the run was told to stop: stopping half way through
	// them would cost the nodes a second rollout.
	rolloutGrace = 10 * time.Second
)

// WithGrace returns a context that outlives ctx by the time that the last writes of a run may take.
func WithGrace(ctx context.Context, c clock.Clock) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		backoff.Sleep(graceful, c, rolloutGrace, nil)
		cancel()
	})
	return graceful, func() { stop(); cancel() }
}

// RollOut waits until the disruption policy is in force, and then calls write with a context that survives cancellation
// for a grace period.
func (o Options) RollOut(ctx context.Context, write func(context.Context) error) error {
	if err := cmp.Or(o.AwaitPolicy(ctx), ctx.Err()); err != nil {
		return err
	}
	ctx, cancel := WithGrace(ctx, o.Clock)
	defer cancel()
	return write(ctx)
}

func isMachineConfig(o *unstructured.Unstructured) bool {
	return o.GroupVersionKind().GroupKind().String() == "MachineConfig.machineconfiguration.openshift.io"
}

// IsPolicyPlaceholder says whether an object is a MachineConfig of which only the policy has been sent.
func IsPolicyPlaceholder(o *unstructured.Unstructured) bool {
	return isMachineConfig(o) && o.GetLabels()[mco.RoleLabel] == pendingRole
}

// PolicyToApplyFirst returns a MachineConfig with only the disruption policy annotation, if that must be written before
// the rest, or nil. live is nil for a new MachineConfig.
func PolicyToApplyFirst(live, desired *unstructured.Unstructured) *unstructured.Unstructured {
	policy, has := desired.GetAnnotations()[disruptionpolicy.Annotation]
	if !isMachineConfig(desired) || !has ||
		live != nil && live.GetAnnotations()[disruptionpolicy.Annotation] == policy {
		return nil
	}
	ahead := RefOf(desired).EmptyObject()
	ahead.SetAnnotations(map[string]string{disruptionpolicy.Annotation: policy})
	if live == nil || IsPolicyPlaceholder(live) {
		// Only a MachineConfig with a role counts for the policy.
		ahead.SetLabels(map[string]string{mco.RoleLabel: pendingRole})
	}
	return ahead
}
