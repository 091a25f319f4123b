package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	patches "gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
)

// Verdict is the outcome of an admission request.
type Verdict struct {
	Allowed bool                `json:"allowed"`
	Message string              `json:"message,omitempty"`
	Patches []patches.Operation `json:"patches,omitempty"`
	// Object is the request's object once it is patched.
	Object json.RawMessage `json:"object,omitempty"`
}

// Try answers a request as the webhook does, and applies the patches as the API server does.
func Try(ctx context.Context, pool *jsonnet.Pool, spec v1alpha1.ClusterAdmissionSpec, libraries jsonnet.Libraries,
	request admissionv1.AdmissionRequest,
) (verdict Verdict, trace string, err error) {
	response, trace, err := evaluate(ctx, pool, jsonnet.Request{Template: spec.Template, Libraries: libraries}, request)
	if err != nil {
		return verdict, trace, err
	}
	verdict = Verdict{Allowed: response.Allowed, Message: response.Result.Message, Patches: response.Patches}
	if len(verdict.Patches) == 0 {
		return verdict, trace, nil
	}
	if !spec.Mutating {
		const refused = "the template returns patches, which the API server refuses unless spec.mutating is true"
		return verdict, trace, &jsonnet.Error{Text: refused}
	}
	if verdict.Allowed {
		if verdict.Object, err = patched(request.Object.Raw, verdict.Patches); err != nil {
			err = &jsonnet.Error{Text: "the patches do not apply to the object: " + err.Error()}
		}
	}
	return verdict, trace, err
}

func patched(object []byte, operations []patches.Operation) ([]byte, error) {
	if len(object) == 0 {
		return nil, errors.New("the request has none")
	}
	text, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	return patch.Apply(object)
}

// RequestFor builds the admission request that replaces old by obj. A nil old means a create, and a nil obj a delete.
func RequestFor(obj, old *unstructured.Unstructured) (request admissionv1.AdmissionRequest, err error) {
	subject := obj
	switch request.Operation = admissionv1.Update; {
	case old == nil:
		request.Operation = admissionv1.Create
	case obj == nil:
		request.Operation, subject = admissionv1.Delete, old
	}
	resource, _ := meta.UnsafeGuessKindToResource(subject.GroupVersionKind())
	request.Kind = metav1.GroupVersionKind(subject.GroupVersionKind())
	request.Resource = metav1.GroupVersionResource(resource)
	request.RequestKind, request.RequestResource = &request.Kind, &request.Resource
	request.Namespace, request.Name, request.DryRun = subject.GetNamespace(), subject.GetName(), new(false)
	if obj != nil {
		request.Object.Raw, err = json.Marshal(obj.Object)
	}
	if old != nil && err == nil {
		request.OldObject.Raw, err = json.Marshal(old.Object)
	}
	return request, err
}

// SkipReason returns why the API server would not send a request to an admission, or "". It ignores match conditions,
// namespace labels and API versions.
func SkipReason(a *v1alpha1.ClusterAdmission, request admissionv1.AdmissionRequest) string {
	config := a.Spec.WebhookConfiguration
	if a.Namespace != "" && request.Namespace != a.Namespace {
		return "it is not in the namespace " + a.Namespace
	}
	resource := strings.TrimSuffix(request.Resource.Resource+"/"+request.SubResource, "/")
	operation := registrationv1.OperationType(request.Operation)
	if !slices.ContainsFunc(config.Rules, func(rule registrationv1.RuleWithOperations) bool {
		return (slices.Contains(rule.Operations, "*") || slices.Contains(rule.Operations, operation)) &&
			(slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, request.Resource.Group)) &&
			slices.ContainsFunc(rule.Resources, func(pattern string) bool { return covers(pattern, resource) })
	}) {
		return fmt.Sprintf("no rule matches %s of %s", request.Operation, resource)
	}
	if config.ObjectSelector == nil {
		return ""
	}
	selector, err := metav1.LabelSelectorAsSelector(config.ObjectSelector)
	if err != nil {
		return "objectSelector is not valid: " + err.Error()
	}
	for _, raw := range [][]byte{request.Object.Raw, request.OldObject.Raw} {
		var obj metav1.PartialObjectMetadata
		if json.Unmarshal(raw, &obj) == nil && selector.Matches(labels.Set(obj.Labels)) {
			return ""
		}
	}
	return "objectSelector does not match its labels"
}

// OverLimitReason returns why an admission would not fit even in an empty webhook configuration, or "".
func OverLimitReason(a *v1alpha1.ClusterAdmission) string {
	return hooksOf(nil, []v1alpha1.ClusterAdmission{*a}, a.Spec.Mutating, Service{})[0].overLimit(0, 0)
}
