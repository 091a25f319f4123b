package rollouts

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// notReady lists the reasons for a policy not being Ready, most severe first. PoolNotFound must not hide another: Argo
// CD's health check treats it as healthy, since a later sync wave may create the pool.
var notReady = []string{"Invalid", "WebhookNotReady", "PoolNotFound"}

// status returns what a policy's status should be.
func (d *decisions) status(policy *v1alpha1.RolloutPolicy) v1alpha1.RolloutPolicyStatus {
	status := v1alpha1.RolloutPolicyStatus{
		ObservedGeneration: policy.Generation, Conditions: slices.Clone(policy.Status.Conditions),
	}
	ready := metav1.Condition{
		Type: v1alpha1.RolloutPolicyReady, Status: metav1.ConditionTrue, Reason: "Guarding",
		ObservedGeneration: policy.Generation,
	}
	fail := func(reason, message string) {
		graver := slices.Index(notReady, reason) < slices.Index(notReady, ready.Reason)
		if ready.Status == metav1.ConditionTrue || graver {
			ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, reason, message
		}
	}
	for _, ref := range rollout.RefsOf(policy) {
		if rules, _ := rollout.RulesFor(d.RolloutPolicies, ref); rules.Fault != "" {
			fail("Invalid", rules.Fault)
		}
		verdict, exists := d.verdicts[ref]
		if !exists {
			verdict.Status = v1alpha1.GuardedPool{
				Pool: string(ref), State: v1alpha1.RolloutUnguarded, Message: "there is no such pool",
				Remedy: "fix the name in the policy, or create the pool",
			}
			fail("PoolNotFound", fmt.Sprintf("there is no %s", ref))
		} else if verdict.Status.State == v1alpha1.RolloutUnguarded {
			fail("WebhookNotReady", fmt.Sprintf("%s: %s", ref, verdict.Status.Message))
		}
		status.Pools = append(status.Pools, verdict.Status)
	}
	if !d.hasCABundle() {
		fail("WebhookNotReady",
			"MutatingWebhookConfiguration "+webhookConfiguration+" is absent, or awaits its CA bundle")
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	if len(status.Pools) > 0 {
		first := slices.MinFunc(status.Pools, func(a, b v1alpha1.GuardedPool) int {
			return cmp.Compare(slices.Index(v1alpha1.RolloutStates, a.State),
				slices.Index(v1alpha1.RolloutStates, b.State))
		})
		if status.State, status.Message = first.State, first.Message; first.State != v1alpha1.RolloutIdle {
			status.Message = first.Pool + ": " + first.Message
		}
	}
	return status
}

// report writes the status if it has changed. Events are sent only then, so a restart repeats none.
func (r *reconciler) report(
	ctx context.Context, policy *v1alpha1.RolloutPolicy, status v1alpha1.RolloutPolicyStatus,
) error {
	if equality.Semantic.DeepEqual(policy.Status, status) {
		return nil
	}
	after := policy.DeepCopy()
	after.Status = *status.DeepCopy()
	if err := r.client.Status().Update(ctx, after); err != nil {
		return fmt.Errorf("writing the status of RolloutPolicy %s: %w", policy.Name, err)
	}
	for _, is := range status.Pools {
		r.emitEvents(after, *cmp.Or(rollout.StatusOf(policy, rollout.Ref(is.Pool)), &v1alpha1.GuardedPool{}), is)
	}
	return nil
}

func (r *reconciler) emitEvents(policy *v1alpha1.RolloutPolicy, was, is v1alpha1.GuardedPool) {
	// The recorder merges events that differ only in their text, so the action names the pool.
	send := func(kind, reason, message string) {
		r.events.Eventf(policy, nil, kind, reason, safetext.Truncate("Guard "+is.Pool, 128), "%s",
			safetext.Truncate(is.Pool+": "+message, safetext.EventLimit))
	}
	if a := is.Approval; a != nil && (was.Rollout != is.Rollout || !equality.Semantic.DeepEqual(was.Approval, a)) {
		message := fmt.Sprintf("%s was approved by %s", is.Target, rollout.Approver(*a))
		if a.Now {
			send(corev1.EventTypeWarning, "ApprovedNow", message)
		} else {
			send(corev1.EventTypeNormal, "Approved", message)
		}
	}
	switch {
	case was.State == is.State && was.Rollout == is.Rollout, is.State == v1alpha1.RolloutUnguarded && is.Remedy == "":
	case is.State == v1alpha1.RolloutCanaryFailed || is.State == v1alpha1.RolloutBlocked ||
		is.State == v1alpha1.RolloutUnguarded:
		send(corev1.EventTypeWarning, string(is.State), is.Message)
	case is.State != v1alpha1.RolloutIdle:
		send(corev1.EventTypeNormal, string(is.State), is.Message)
	case was.Rollout != "":
		send(corev1.EventTypeNormal, "Finished", "every node is at the pool's target")
	}
}
