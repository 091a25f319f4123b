package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/olm"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const managedConfigNamespace = "openshift-config-managed"

// nodeNamespaces hold ConfigMaps and Secrets that reach nodes, and the operators that act on them.
var nodeNamespaces = []string{
	cluster.ConfigNamespace, managedConfigNamespace, cluster.MachineConfigNamespace, cluster.MachineNamespace,
}

// InNodeNamespace reports whether an object is in a namespace that the cluster's own configuration is read from.
func InNodeNamespace(obj *unstructured.Unstructured) bool {
	return slices.Contains(nodeNamespaces, obj.GetNamespace())
}

// Harmless reports whether an object can be created, changed or deleted without an effect on nodes. It needs no
// cluster. For kinds where that depends on the contents, an object without contents is not harmless.
func Harmless(obj *unstructured.Unstructured) bool { return HarmlessWith(nil, obj) }

// HarmlessWith is Harmless with the kinds that the user has declared. Declaring a modelled kind has no effect.
func HarmlessWith(declared []string, obj *unstructured.Unstructured) bool {
	return declaredKinds(declared).harmless(obj)
}

// HarmlessToApply is Harmless for an object that is not deleted. Deleting a CRD or a namespace deletes other objects.
func HarmlessToApply(obj *unstructured.Unstructured) bool {
	return declaredKinds(nil).harmlessToApply(obj)
}

// declaredKinds are the user's patterns: Kind, Kind.group or *.group.
type declaredKinds []string

func (d declaredKinds) includes(obj *unstructured.Unstructured) bool {
	gvk := obj.GroupVersionKind()
	return slices.ContainsFunc(d, func(pattern string) bool {
		kind, group, qualified := strings.Cut(pattern, ".")
		return (strings.EqualFold(kind, gvk.Kind) || kind == "*" && qualified) && (!qualified || group == gvk.Group)
	}) && !Modelled(obj)
}

func (d declaredKinds) harmless(obj *unstructured.Unstructured) bool {
	return d.includes(obj) || d.harmlessToApply(obj) && d.cascadingDeletes(obj) == ""
}

func (d declaredKinds) harmlessToApply(obj *unstructured.Unstructured) bool {
	return d.includes(obj) || listedHarmless(obj.GroupVersionKind().GroupKind()) && d.exception(obj) == ""
}

// whyNotHarmless says why an object of a harmless kind is not harmless itself, or is "".
func (d declaredKinds) whyNotHarmless(obj *unstructured.Unstructured) string {
	if !listedHarmless(obj.GroupVersionKind().GroupKind()) {
		return ""
	}
	return cmp.Or(d.exception(obj), d.cascadingDeletes(obj))
}

// cascadingDeletes says what would be deleted with the object and may affect nodes, or is "".
func (d declaredKinds) cascadingDeletes(obj *unstructured.Unstructured) string {
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Namespace", "Project.project.openshift.io":
		name := obj.GetName()
		if olm.ActsOnNodes(name) && (strings.HasPrefix(name, "openshift-") || strings.Contains(name, "operator")) {
			return "the objects of an operator that acts on nodes go with it"
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		_, group, _ := strings.Cut(obj.GetName(), ".")
		kind := object.StringAt(obj.Object, "spec", "names", "kind")
		// If the CRD does not name its kind, it is harmless only if the user has declared the whole group harmless.
		if defined := stubOf(object.ID{Group: group, Kind: kind}); !d.includes(defined) &&
			(kind == "" || !d.harmless(defined)) {
			return "every object of its kind goes with it; if those leave nodes alone, declare their kind under " +
				"harmless in .daytwo.yaml"
		}
	}
	return ""
}
