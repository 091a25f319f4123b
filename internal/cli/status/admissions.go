package status

import (
	"context"
	"errors"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// publishTimeout is ample time for the operator to add an admission's webhook to a webhook configuration.
const publishTimeout = time.Minute

// admissionItems lists the admissions whose webhook is missing or differs from their spec. Admissions have no status
// that would report this.
func admissionItems(ctx context.Context, source Source) (items []Item, _ error) {
	var namespaced v1alpha1.AdmissionList
	var cluster v1alpha1.ClusterAdmissionList
	err := source.listNamespaced(ctx, &namespaced)
	if err == nil && source.Namespace == "" {
		err = source.List(ctx, &cluster)
	}
	if apierrors.IsForbidden(err) {
		err = nil // A user who may not list admissions most likely has none.
	}
	if err != nil || len(namespaced.Items)+len(cluster.Items) == 0 {
		return nil, err
	}
	var mutating registrationv1.MutatingWebhookConfigurationList
	var validating registrationv1.ValidatingWebhookConfigurationList
	if err := errors.Join(source.List(ctx, &mutating), source.List(ctx, &validating)); err != nil {
		return nil, err
	}
	type place struct {
		mutating bool
		name     string
	}
	entries := map[place]v1alpha1.ClusterWebhookConfiguration{}
	for _, config := range mutating.Items {
		for _, e := range config.Webhooks {
			entries[place{true, e.Name}] = v1alpha1.ClusterWebhookConfiguration{
				NamespaceSelector: e.NamespaceSelector, WebhookConfiguration: v1alpha1.WebhookConfiguration{
					Rules: e.Rules, FailurePolicy: e.FailurePolicy, MatchPolicy: e.MatchPolicy,
					ObjectSelector: e.ObjectSelector, MatchConditions: e.MatchConditions,
					ReinvocationPolicy: e.ReinvocationPolicy,
				},
			}
		}
	}
	for _, config := range validating.Items {
		for _, e := range config.Webhooks {
			entries[place{false, e.Name}] = v1alpha1.ClusterWebhookConfiguration{
				NamespaceSelector: e.NamespaceSelector, WebhookConfiguration: v1alpha1.WebhookConfiguration{
					Rules: e.Rules, FailurePolicy: e.FailurePolicy, MatchPolicy: e.MatchPolicy,
					ObjectSelector: e.ObjectSelector, MatchConditions: e.MatchConditions,
				},
			}
		}
	}
	check := func(kind string, a client.Object, mutating bool, wanted v1alpha1.ClusterWebhookConfiguration) {
		if !mutating {
			wanted.ReinvocationPolicy = nil
		}
		item := Item{
			Kind: kind, Namespace: a.GetNamespace(), Name: a.GetName(), Level: Waiting, State: "NotInForce",
			Message: "No webhook configuration has an entry for it", Since: lastWritten(a),
		}
		// An entry has more than the admission asks for: defaults, and the operator's own match condition.
		if entry, found := entries[place{mutating, v1alpha1.WebhookName(a.GetNamespace(), a.GetName())}]; found {
			if equality.Semantic.DeepDerivative(wanted, entry) {
				return
			}
			item.State, item.Message = "Outdated", "An earlier webhookConfiguration is in force"
		}
		if time.Since(item.Since) > publishTimeout {
			item.Level, item.Remedy = Problem, "Read its event WebhookRejected, or try it with daytwo render"
		}
		items = append(items, item)
	}
	for i, a := range namespaced.Items {
		wanted := v1alpha1.ClusterWebhookConfiguration{WebhookConfiguration: *a.Spec.WebhookConfiguration.DeepCopy()}
		for rule := range wanted.Rules {
			wanted.Rules[rule].Scope = nil // the operator sets it
		}
		check("Admission", &namespaced.Items[i], a.Spec.Mutating, wanted)
	}
	for i, a := range cluster.Items {
		check("ClusterAdmission", &cluster.Items[i], a.Spec.Mutating, a.Spec.WebhookConfiguration)
	}
	return items, nil
}
