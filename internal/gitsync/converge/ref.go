package converge

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Ref is an object's identity, with the API version in which the repository gives it.
type Ref struct {
	GVK             schema.GroupVersionKind
	Namespace, Name string
}

// RefOf returns the Ref of an object.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{GVK: obj.GroupVersionKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// ID leaves out the API version.
func (r Ref) ID() object.ID {
	return object.ID{Group: r.GVK.Group, Kind: r.GVK.Kind, Namespace: r.Namespace, Name: r.Name}
}

// EmptyObject returns an object that has only its kind, namespace and name.
func (r Ref) EmptyObject() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.GVK)
	obj.SetNamespace(r.Namespace)
	obj.SetName(r.Name)
	return obj
}
