package object

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ID identifies an object whatever API version it is read through.
type ID struct {
	Group, Kind, Namespace, Name string
}

// IDOf returns the identity of an object whose kind is set.
func IDOf(obj interface {
	metav1.Object
	runtime.Object
}) ID {
	gvk := obj.GetObjectKind().GroupVersionKind()
	return ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// String names the object as messages do: "ConfigMap shop/settings".
func (id ID) String() string {
	if id.Namespace == "" {
		return strings.TrimSpace(id.Kind + " " + id.Name)
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Key returns the map key by which snapshots identify an object: "ConfigMap/shop/settings".
func Key(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

// Compare orders identities by kind, group, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}
