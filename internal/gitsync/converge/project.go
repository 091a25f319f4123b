package converge

import (
	"maps"

	osannotations "github.com/openshift/api/annotations"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// NamespaceKind is the kind under which a Project is stored.
	NamespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
	// ProjectKind is OpenShift's view of a Namespace.
	ProjectKind = schema.GroupVersionKind{Group: "project.openshift.io", Version: "v1", Kind: "Project"}
)

// Stored returns the Ref of the underlying Namespace for a Project, and any other Ref unchanged.
func (r Ref) Stored() Ref {
	if r.GVK == ProjectKind {
		r.GVK = NamespaceKind
	}
	return r
}

// As returns a copy of an object under another kind, or nil for nil.
func As(kind schema.GroupVersionKind, o *unstructured.Unstructured) *unstructured.Unstructured {
	if o = o.DeepCopy(); o != nil {
		o.SetGroupVersionKind(kind)
	}
	return o
}

// NeedsNamespace reports whether a change must go through the Namespace. A Project accepts changes only to its display
// name and description.
func NeedsNamespace(before, after *unstructured.Unstructured) bool {
	frozen := func(o *unstructured.Unstructured) map[string]string {
		annotations := o.GetAnnotations()
		delete(annotations, osannotations.OpenShiftDisplayName)
		delete(annotations, osannotations.OpenShiftDescription)
		return annotations
	}
	return !maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(frozen(before), frozen(after))
}
