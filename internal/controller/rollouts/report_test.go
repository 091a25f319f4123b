package rollouts

import (
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// Argo CD's health check lets the next wave start at PoolNotFound, since that wave may bring the pool.
func TestAMissingPoolHidesNoOtherReason(t *testing.T) {
	registered := &registrationv1.MutatingWebhookConfiguration{Webhooks: []registrationv1.MutatingWebhook{
		{ClientConfig: registrationv1.WebhookClientConfig{CABundle: []byte("a bundle")}},
	}}
	for name, tc := range map[string]struct {
		worker  v1alpha1.RolloutState
		webhook *registrationv1.MutatingWebhookConfiguration
		others  []v1alpha1.RolloutPolicy
		want    string
	}{
		"the other is guarded":   {worker: v1alpha1.RolloutIdle, webhook: registered, want: "PoolNotFound"},
		"the other is unguarded": {worker: v1alpha1.RolloutUnguarded, webhook: registered, want: "WebhookNotReady"},
		"the webhook is absent":  {worker: v1alpha1.RolloutIdle, want: "WebhookNotReady"},
		"two policies name the other pool": {
			worker: v1alpha1.RolloutIdle, webhook: registered, want: "Invalid",
			others: []v1alpha1.RolloutPolicy{{Spec: v1alpha1.RolloutPolicySpec{Pools: []string{"worker"}}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			policy := v1alpha1.RolloutPolicy{Spec: v1alpha1.RolloutPolicySpec{Pools: []string{"infra", "worker"}}}
			policy.Name = "workers"
			d := decisions{
				observation: &observation{webhook: tc.webhook},
				verdicts: map[rollout.Ref]guard.Verdict{
					rollout.PoolRef("worker"): {Status: v1alpha1.GuardedPool{State: tc.worker}},
				},
			}
			d.RolloutPolicies = append([]v1alpha1.RolloutPolicy{policy}, tc.others...)
			ready := meta.FindStatusCondition(d.status(&policy).Conditions, v1alpha1.RolloutPolicyReady)
			if ready.Reason != tc.want {
				t.Errorf("the reason is %s (%s), want %s", ready.Reason, ready.Message, tc.want)
			}
		})
	}
}
