package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// Service is where the API server reaches the operator.
type Service struct {
	Namespace, Name string
	Port            int32
	// SignedByServiceCA annotates the configurations so that OpenShift's service CA injects its bundle.
	SignedByServiceCA bool
	// NoMatchConditions is true if the API server drops webhook match conditions.
	NoMatchConditions bool
}

// hook is one entry of a webhook configuration. A validating entry is a
// mutating one without reinvocationPolicy, so one type serves for both.
type hook struct {
	registrationv1.MutatingWebhook
	owner   corev1.ObjectReference
	created time.Time
}

// hooksOf returns the entries of the mutating or the validating configuration:
// Admissions by namespace and name, then ClusterAdmissions by name.
func hooksOf(
	namespaced []v1alpha1.Admission, cluster []v1alpha1.ClusterAdmission, mutating bool, service Service,
) []hook {
	var local, global []hook
	for _, a := range namespaced {
		if a.Spec.Mutating != mutating {
			continue
		}
		h := newHook(a.ObjectMeta, "Admission", a.Spec.WebhookConfiguration, mutating, service)
		h.Name, h.ClientConfig.Service.Path =
			v1alpha1.WebhookName(a.Namespace, a.Name), new(namespacedPath+a.Namespace+"/"+a.Name)
		// The selector alone would let cluster-scoped objects through.
		h.NamespaceSelector = &metav1.LabelSelector{
			MatchLabels: map[string]string{corev1.LabelMetadataName: a.Namespace},
		}
		for i := range h.Rules {
			h.Rules[i].Scope = new(registrationv1.NamespacedScope)
		}
		local = append(local, h)
	}
	for _, a := range cluster {
		if a.Spec.Mutating != mutating {
			continue
		}
		h := newHook(a.ObjectMeta, "ClusterAdmission", a.Spec.WebhookConfiguration.WebhookConfiguration,
			mutating, service)
		h.Name, h.ClientConfig.Service.Path = v1alpha1.WebhookName("", a.Name), new(clusterPath+a.Name)
		h.NamespaceSelector = a.Spec.WebhookConfiguration.NamespaceSelector
		global = append(global, h)
	}
	byOwner := func(a, b hook) int {
		return cmp.Or(cmp.Compare(a.owner.Namespace, b.owner.Namespace), cmp.Compare(a.owner.Name, b.owner.Name))
	}
	slices.SortFunc(local, byOwner)
	slices.SortFunc(global, byOwner)
	hooks := append(local, global...)
	for i := range hooks {
		if h := &hooks[i]; h.couldLockOut(service) {
			h.exemptStartup(service)
		}
	}
	return hooks
}

// startupResources are what has to be written in the operator's namespace before a replica can answer again.
var startupResources = []string{
	"pods", "pods/binding", "pods/status", "replicasets", "replicasets/status", "endpoints",
	"endpointslices", nodeToken,
}

// nodeToken counts as one of startupResources only when a node requests the token.
const nodeToken = "serviceaccounts/token"

// couldLockOut reports whether the entry would block a write to startupResources while the operator is down.
func (h hook) couldLockOut(service Service) bool {
	if h.FailurePolicy != nil && *h.FailurePolicy == registrationv1.Ignore ||
		h.owner.Namespace != "" && h.owner.Namespace != service.Namespace {
		return false
	}
	coversSome := func(pattern string) bool {
		return slices.ContainsFunc(startupResources, func(name string) bool { return covers(pattern, name) })
	}
	return slices.ContainsFunc(h.Rules, func(rule registrationv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.Resources, coversSome)
	})
}

// covers tells whether one of a rule's resources matches RESOURCE or RESOURCE/SUBRESOURCE.
func covers(pattern, name string) bool {
	wantedResource, wantedPart, _ := strings.Cut(pattern, "/")
	resource, part, _ := strings.Cut(name, "/")
	return (wantedResource == "*" || wantedResource == resource) && (wantedPart == "*" || wantedPart == part)
}

// exemptStartup exempts the operator's startup from the webhook, as narrowly as the API server allows.
func (h *hook) exemptStartup(service Service) {
	switch {
	case !service.NoMatchConditions:
		h.MatchConditions = append(slices.Clip(h.MatchConditions), startupExemption(service.Namespace))
	case h.owner.Namespace != "":
		h.FailurePolicy = new(registrationv1.Ignore)
	default:
		h.NamespaceSelector = cmp.Or(h.NamespaceSelector.DeepCopy(), &metav1.LabelSelector{})
		h.NamespaceSelector.MatchExpressions = append(h.NamespaceSelector.MatchExpressions,
			metav1.LabelSelectorRequirement{
				Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn,
				Values: []string{service.Namespace},
			})
	}
}

// startupExemption returns a match condition that excludes startupResources. A namespace selector would exempt the
// whole namespace.
func startupExemption(namespace string) registrationv1.MatchCondition {
	const resource = `request.resource.resource + (has(request.subResource) && request.subResource != '' ? '/' + ` +
		`request.subResource : '')`
	return registrationv1.MatchCondition{
		Name: "daytwo.dev/lets-the-operator-start",
		Expression: fmt.Sprintf(`!(has(request.namespace) && request.namespace == '%[1]s' && (%[2]s) in ['%[3]s'] && `+
			`((%[2]s) != '%[4]s' || request.userInfo.username.startsWith('system:node:')))`, namespace, resource,
			strings.Join(startupResources, "', '"), nodeToken),
	}
}

func newHook(
	owner metav1.ObjectMeta, kind string, config v1alpha1.WebhookConfiguration, mutating bool, service Service,
) hook {
	h := hook{
		owner: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Namespace: owner.Namespace, Name: owner.Name,
			UID: owner.UID,
		},
		created: owner.CreationTimestamp.Time,
		MutatingWebhook: registrationv1.MutatingWebhook{
			ClientConfig: registrationv1.WebhookClientConfig{
				Service: &registrationv1.ServiceReference{
					Namespace: service.Namespace, Name: service.Name, Port: &service.Port,
				},
			},
			Rules: slices.Clone(config.Rules), FailurePolicy: config.FailurePolicy, MatchPolicy: config.MatchPolicy,
			ObjectSelector: config.ObjectSelector, MatchConditions: config.MatchConditions,
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		},
	}
	if mutating {
		h.ReinvocationPolicy = config.ReinvocationPolicy
	}
	return h
}
