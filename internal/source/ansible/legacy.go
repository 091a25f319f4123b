package ansible

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/openshift/library-go/pkg/legacyapi/legacygroupification"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// successors maps each removed API version to the versions that now serve its kinds.
var successors = map[string]string{
	"": "v1 apps/v1 batch/v1 rbac.authorization.k8s.io/v1 networking.k8s.io/v1 policy/v1 " +
		"storage.k8s.io/v1 autoscaling/v1",
	"extensions/v1beta1": "apps/v1 networking.k8s.io/v1",
	"apps/v1beta1":       "apps/v1", "apps/v1beta2": "apps/v1",
	"batch/v1beta1": "batch/v1", "batch/v2alpha1": "batch/v1",
	"autoscaling/v2beta2":       "autoscaling/v2",
	"policy/v1beta1":            "policy/v1",
	"networking.k8s.io/v1beta1": "networking.k8s.io/v1",
	"scheduling.k8s.io/v1beta1": "scheduling.k8s.io/v1",
	"storage.k8s.io/v1beta1":    "storage.k8s.io/v1",

	"authorization.openshift.io/v1":      "rbac.authorization.k8s.io/v1",
	"rbac.authorization.k8s.io/v1beta1":  "rbac.authorization.k8s.io/v1",
	"rbac.authorization.k8s.io/v1alpha1": "rbac.authorization.k8s.io/v1",
}

// stillBeta lists the kinds that those beta versions still serve, and that must not be converted.
var stillBeta = []string{"IPAddress", "ServiceCIDR", "VolumeAttributesClass"}

func currentKind(apiVersion, kind string) schema.GroupVersionKind {
	gvk := schema.FromAPIVersionAndKind(cmp.Or(apiVersion, "v1"), kind)
	if legacygroupification.IsOAPI(gvk) {
		legacygroupification.OAPIToGroupifiedGVK(&gvk)
		apiVersion = gvk.GroupVersion().String()
	}
	for candidate := range strings.FieldsSeq(successors[apiVersion]) {
		if next := schema.FromAPIVersionAndKind(candidate, kind); scheme.Scheme.Recognizes(next) &&
			!slices.Contains(stillBeta, kind) {
			return next
		}
	}
	return schema.FromAPIVersionAndKind(apiVersion, kind)
}

// ConvertLegacyAPI moves an object to the API version that serves it today, and keeps its meaning.
func ConvertLegacyAPI(obj *unstructured.Unstructured) error {
	old := obj.GetAPIVersion()
	gvk := currentKind(old, obj.GetKind())
	if gvk.Version == "" {
		return errors.New("it needs an apiVersion, such as example.com/v1")
	}
	if obj.SetGroupVersionKind(gvk); obj.GetAPIVersion() == old {
		return nil
	}
	spec := object.MapAt(obj.Object, "spec")
	switch gvk.Kind {
	case "Deployment", "DaemonSet", "ReplicaSet", "StatefulSet":
		modernizeWorkload(old, gvk.Kind, spec)
	case "Ingress":
		modernizeIngress(spec)
	case "PodDisruptionBudget":
		// An empty selector matches no pods in policy/v1beta1, but all pods in policy/v1.
		selector := object.MapAt(spec, "selector")
		if len(object.MapAt(selector, "matchLabels"))+len(object.MapsAt(selector, "matchExpressions")) == 0 {
			delete(spec, "selector")
		}
	case "Role", "ClusterRole":
		modernizeRules(obj.Object)
		modernizeProtection(obj)
	case "RoleBinding", "ClusterRoleBinding":
		modernizeBinding(obj.Object)
		modernizeProtection(obj)
	}
	return nil
}

func modernizeWorkload(old, kind string, spec map[string]any) {
	labels := object.MapAt(spec, "template", "metadata", "labels")
	delete(spec, "rollbackTo")
	delete(spec, "templateGeneration")
	if labels == nil {
		return
	}
	if spec["selector"] == nil {
		spec["selector"] = map[string]any{"matchLabels": maps.Clone(labels)}
	}
	if strings.HasSuffix(old, "/v1beta1") && (kind == "DaemonSet" || kind == "StatefulSet") &&
		spec["updateStrategy"] == nil {
		spec["updateStrategy"] = map[string]any{"type": "OnDelete"}
	}
}

func modernizeIngress(spec map[string]any) {
	backends := []map[string]any{object.MapAt(spec, "backend")}
	if backends[0] != nil {
		spec["defaultBackend"] = backends[0]
		delete(spec, "backend")
	}
	for _, rule := range object.MapsAt(spec, "rules") {
		for _, path := range object.MapsAt(object.MapAt(rule, "http"), "paths") {
			if path["pathType"] == nil {
				path["pathType"] = "ImplementationSpecific"
			}
			backends = append(backends, object.MapAt(path, "backend"))
		}
	}
	for _, backend := range backends {
		if backend["serviceName"] == nil {
			continue
		}
		port := map[string]any{"number": backend["servicePort"]}
		if name, named := backend["servicePort"].(string); named {
			port = map[string]any{"name": name}
		}
		backend["service"] = map[string]any{"name": backend["serviceName"], "port": port}
		delete(backend, "serviceName")
		delete(backend, "servicePort")
	}
}

// modernizeProtection keeps the API server from restoring a default role or binding that the file has changed.
func modernizeProtection(obj *unstructured.Unstructured) {
	const protect = "openshift.io/reconcile-protect"
	annotations := obj.GetAnnotations()
	if update, stated := map[string]string{"true": "false", "false": "true"}[annotations[protect]]; stated {
		delete(annotations, protect)
		annotations[rbacv1.AutoUpdateAnnotationKey] = update
		obj.SetAnnotations(annotations)
	}
}

// modernizeRules fills in the API groups that legacy OpenShift roles could omit, and moves nonResourceURLs to a
// separate rule. Like OpenShift, it drops a rule with attributeRestrictions: without them it would grant more.
func modernizeRules(role map[string]any) {
	rules, _ := role["rules"].([]any)
	for _, rule := range object.MapsAt(role, "rules") {
		if urls := rule["nonResourceURLs"]; len(textsIn(urls)) > 0 && len(textsIn(rule["resources"])) > 0 &&
			rule["attributeRestrictions"] == nil {
			rules = append(rules, map[string]any{"nonResourceURLs": urls, "verbs": rule["verbs"]})
			delete(rule, "nonResourceURLs")
		}
	}
	if len(rules) > 0 {
		role["rules"] = slices.DeleteFunc(rules, func(rule any) bool {
			fields, _ := rule.(map[string]any)
			return fields["attributeRestrictions"] != nil
		})
	}
	for _, rule := range object.MapsAt(role, "rules") {
		delete(rule, "attributeRestrictions")
		if len(textsIn(rule["apiGroups"])) > 0 || len(textsIn(rule["resources"])) == 0 {
			continue
		}
		rule["apiGroups"] = []any{""}
		if slices.Equal(textsIn(rule["resources"]), []string{"*"}) &&
			slices.Equal(textsIn(rule["verbs"]), []string{"*"}) {
			rule["apiGroups"] = []any{"*"}
		}
	}
}

func modernizeBinding(binding map[string]any) {
	if role := object.MapAt(binding, "roleRef"); role != nil {
		kind, _ := role["kind"].(string)
		if namespace, _ := role["namespace"].(string); namespace != "" {
			kind = "Role"
		}
		binding["roleRef"] = map[string]any{
			"apiGroup": rbacv1.GroupName, "kind": cmp.Or(kind, "ClusterRole"), "name": role["name"],
		}
	}
	// Where userNames or groupNames are given, OpenShift ignores subjects.
	all := subjects(textsIn(binding["userNames"]), textsIn(binding["groupNames"]))
	if binding["userNames"] == nil && binding["groupNames"] == nil {
		for _, s := range object.MapsAt(binding, "subjects") {
			text := func(key string) string { t, _ := s[key].(string); return t }
			subject := rbacv1.Subject{
				APIGroup: rbacv1.GroupName, Kind: strings.TrimPrefix(text("kind"), "System"), Name: text("name"),
			}
			if subject.Kind == rbacv1.ServiceAccountKind {
				subject.APIGroup, subject.Namespace = "", text("namespace")
			}
			all = append(all, subject)
		}
	}
	delete(binding, "userNames")
	delete(binding, "groupNames")
	if len(all) > 0 || binding["subjects"] != nil {
		binding["subjects"] = SubjectList(all)
	}
}

// SubjectList converts subjects to their form in an unstructured binding.
func SubjectList(subjects []rbacv1.Subject) []any {
	list := []any{}
	for _, s := range subjects {
		fields := map[string]any{"apiGroup": s.APIGroup, "kind": s.Kind, "name": s.Name, "namespace": s.Namespace}
		maps.DeleteFunc(fields, func(_ string, v any) bool { return v == "" })
		list = append(list, fields)
	}
	return list
}

func textsIn(list any) (texts []string) {
	items, _ := list.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
