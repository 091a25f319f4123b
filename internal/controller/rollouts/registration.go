package rollouts

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// webhookConfiguration exists only while a policy does.
	webhookConfiguration = "daytwo-rollouts"
	// approverRole is created and deleted with every install, including OLM's. It owns the webhook configuration, so
	// that no uninstall leaves behind a webhook without a server.
	approverRole = "daytwo-rollout-approver"
	// reloadPeriod limits the writes of the configuration while the webhook does not answer.
	reloadPeriod = 10 * time.Second
)

// needsAdmission is a CEL expression for the writes that the webhook would change. It works on OpenShift 4.15.
var needsAdmission = func() string {
	entry := func(object, field, key string) string {
		return fmt.Sprintf(
			`(has(%[1]s.metadata.%[2]s) && %[3]q in %[1]s.metadata.%[2]s ? %[1]s.metadata.%[2]s[%[3]q] : '')`,
			object, field, key)
	}
	target := func(object string) string {
		return fmt.Sprintf(`(has(%[1]s.spec.configuration) && has(%[1]s.spec.configuration.name) ? `+
			`%[1]s.spec.configuration.name : '')`, object)
	}
	canary := entry("oldObject", "annotations", rollout.CanaryAnnotation)
	const unpaused = "!(has(object.spec.paused) && object.spec.paused)"
	cases := []string{
		target("object") + " != " + target("oldObject"),
		entry("object", "labels", rollout.GuardedLabel) + " != " + entry("oldObject", "labels", rollout.GuardedLabel),
		target("object") + " != " + entry("object", "annotations", rollout.ReleasedAnnotation) + " && " + unpaused,
		// A paused annotation left on an unpaused pool would make the next pause look like the guard's.
		entry("object", "annotations", rollout.PausedAnnotation) + " != '' && " + unpaused,
		"has(object.spec.nodeSelector) != has(oldObject.spec.nodeSelector)",
		"has(object.spec.nodeSelector) && object.spec.nodeSelector != oldObject.spec.nodeSelector",
		canary + " != '' && (has(object.spec.maxUnavailable) ? string(object.spec.maxUnavailable) : '') != " + canary,
	}
	for _, key := range append(slices.Clone(guard.OwnAnnotations), rollout.SavedAnnotation) {
		cases = append(cases, entry("object", "annotations", key)+" != "+entry("oldObject", "annotations", key))
	}
	return strings.Join(cases, " ||\n")
}()

// namedPools returns the MachineConfigPools that the policies name, in order.
func namedPools(policies []v1alpha1.RolloutPolicy) []string {
	var names []string
	for i := range policies {
		for _, name := range policies[i].Spec.Pools {
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// isNamed returns a CEL expression that matches the pools that the policies name.
func isNamed(policies []v1alpha1.RolloutPolicy) string {
	names := namedPools(policies)
	for i := range names {
		names[i] = strconv.Quote(names[i])
	}
	return "request.name in [" + strings.Join(names, ", ") + "]"
}

// byNameLabel replaces isNamed where there are no match conditions. An outage must not block pools that no policy
// names, so it returns a webhook for each named pool, which selects on the pool's conventional name label.
func byNameLabel(
	newPools registrationv1.MutatingWebhook, policies []v1alpha1.RolloutPolicy,
) (hooks []registrationv1.MutatingWebhook) {
	for _, name := range namedPools(policies) {
		if key := "pools.operator.machineconfiguration.openshift.io/" +
			name; len(validation.IsQualifiedName(key)) == 0 {
			hook := newPools
			hook.Name = name + "." + hook.Name
			hook.ObjectSelector = &metav1.LabelSelector{
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}},
			}
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// webhooks returns the entries with the API server's defaults, so that they compare equal to the stored ones.
func (r *reconciler) webhooks(w *observation) []registrationv1.MutatingWebhook {
	hook := func(
		name, path, group, version, resource string, operations ...registrationv1.OperationType,
	) registrationv1.MutatingWebhook {
		return registrationv1.MutatingWebhook{
			Name: name, AdmissionReviewVersions: []string{"v1"},
			ClientConfig: registrationv1.WebhookClientConfig{
				Service: &registrationv1.ServiceReference{
					Namespace: r.namespace, Name: operatorName, Path: &path, Port: new(int32(443)),
				},
			},
			Rules: []registrationv1.RuleWithOperations{{Operations: operations, Rule: registrationv1.Rule{
				APIGroups: []string{group}, APIVersions: []string{version}, Resources: []string{resource},
				Scope: new(registrationv1.ClusterScope),
			}}},
			FailurePolicy: new(registrationv1.Fail), MatchPolicy: new(registrationv1.Equivalent),
			SideEffects:        new(registrationv1.SideEffectClassNone),
			ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy), TimeoutSeconds: new(int32(10)),
			NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		}
	}
	// The webhook's name is all that a user sees while the operator is down.
	pools := hook("guarded-pool-needs-the-operator.rollouts.daytwo.dev", poolPath, mcfgv1.GroupName, "v1",
		"machineconfigpools", registrationv1.Update)
	pools.ObjectSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: rollout.GuardedLabel, Operator: metav1.LabelSelectorOpExists},
	}
	// Guard a pool from its creation, or the MCO could render it before the controller adopts it.
	newPools := hook("new-pool-needs-the-operator.rollouts.daytwo.dev", poolPath, mcfgv1.GroupName, "v1",
		"machineconfigpools", registrationv1.Create)
	var labelled []registrationv1.MutatingWebhook
	if version, err := mco.RunningVersion(w.ClusterVersion); err == nil && version.AtLeast(4, 15) {
		pools.MatchConditions = []registrationv1.MatchCondition{
			{Name: "moves-or-opens-the-pool", Expression: needsAdmission},
		}
		newPools.MatchConditions = []registrationv1.MatchCondition{
			{Name: "a-policy-names-it", Expression: isNamed(w.RolloutPolicies)},
		}
	} else {
		labelled = byNameLabel(newPools, w.RolloutPolicies)
		newPools.FailurePolicy = new(registrationv1.Ignore)
	}
	approvals := hook("approval-needs-the-operator.rollouts.daytwo.dev", approvalPath,
		v1alpha1.GroupVersion.Group, v1alpha1.GroupVersion.Version, "rolloutapprovals", registrationv1.Create,
		registrationv1.Update)
	return append([]registrationv1.MutatingWebhook{pools, newPools, approvals}, labelled...)
}

// registered reports whether the webhook configuration matches the policies.
func (r *reconciler) registered(w *observation) bool {
	if w.webhook == nil || len(w.RolloutPolicies) == 0 {
		return w.webhook == nil && len(w.RolloutPolicies) == 0
	}
	stored := w.webhook.DeepCopy().Webhooks
	for i := range stored {
		stored[i].ClientConfig.CABundle = nil
	}
	// What an apply cannot change, such as a field that the API server drops, is no reason to apply again.
	return equality.Semantic.DeepEqual(stored, r.webhooks(w)) ||
		r.applied == object.Digest(w.webhook.ResourceVersion, r.webhooks(w))
}

func (w *observation) hasCABundle() bool {
	return w.webhook != nil && len(w.webhook.Webhooks) > 0 && len(w.webhook.Webhooks[0].ClientConfig.CABundle) > 0
}

func (w *observation) needsReload() bool {
	return w.webhook != nil && !kube.WebhooksReloaded(w.webhook)
}

func (r *reconciler) register(ctx context.Context, w *observation) error {
	if r.registered(w) {
		if w.needsReload() {
			return kube.ReloadWebhooks(ctx, r.client, w.webhook)
		}
		return nil
	}
	config := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhookConfiguration}}
	if len(w.RolloutPolicies) == 0 {
		return client.IgnoreNotFound(r.client.Delete(ctx, config))
	}
	var owner rbacv1.ClusterRole
	if err := r.live.Get(ctx, client.ObjectKey{Name: approverRole}, &owner); err != nil {
		return fmt.Errorf(
			"reading the owner of MutatingWebhookConfiguration %s: %w; restore it from deploy/features/rollouts",
			webhookConfiguration, err)
	}
	config.APIVersion, config.Kind = registrationv1.SchemeGroupVersion.String(), "MutatingWebhookConfiguration"
	config.Annotations = map[string]string{"service.beta.openshift.io/inject-cabundle": "true"}
	config.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: owner.Name, UID: owner.UID},
	}
	config.Webhooks = r.webhooks(w)
	if err := r.apply(ctx, config); err != nil {
		return fmt.Errorf("writing MutatingWebhookConfiguration %s: %w", webhookConfiguration, err)
	}
	r.applied = object.Digest(config.ResourceVersion, r.webhooks(w))
	return nil
}

// apply creates or updates an object. Unlike a create, RBAC can confine it to a name.
func (r *reconciler) apply(ctx context.Context, obj client.Object) error {
	return apply.Applier{Client: r.client, Force: true}.ApplyFields(ctx, obj, obj)
}

// probe checks that the webhook works, by changing the target of a pool that is about to be adopted in a dry run. So a
// pool is never labelled as guarded while the MCO's updates to it would be rejected, or would bypass the webhook.
func (r *reconciler) probe(ctx context.Context, stored, adopted *mcfgv1.MachineConfigPool) error {
	moved := adopted.DeepCopy()
	moved.Spec.Configuration.Name = "rendered-daytwo-probe"
	if err := r.client.Patch(ctx, moved, client.MergeFrom(stored), client.DryRunAll); err != nil {
		return err
	}
	if !rollout.Guarded(moved) || moved.Annotations[rollout.IDAnnotation] == adopted.Annotations[rollout.IDAnnotation] {
		return fmt.Errorf("the API server does not call it, or the operator does not run as the account %s/%s",
			r.namespace, operatorName)
	}
	return nil
}

// repeatReload follows a failed probe, in case the API server has missed the reload as well.
func (r *reconciler) repeatReload(ctx context.Context, w *observation) error {
	if !w.hasCABundle() || w.now.Sub(r.reloadRepeated) < reloadPeriod {
		return nil
	}
	r.reloadRepeated = w.now
	return kube.RepeatWebhooksReload(ctx, r.client, w.webhook)
}
