package cluster

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Kind is a class of objects that can affect nodes: how to find them, and where a State keeps them.
type Kind struct {
	GVK schema.GroupVersionKind
	// Resource is the plural in URLs and in RBAC rules.
	Resource   string
	Namespaced bool
	// Namespace and Name narrow it, if they are set.
	Namespace, Name string
	Place           Place
	// Status lists the fields of the status that are kept, for a kind that has no field in State.
	Status []string
	// Context is set if a model only reads the kind, and does not predict the effect of changes to it.
	Context bool
	// MostlyHarmless is set if most objects of the kind are harmless, and the model only reports the rest as unknown.
	// Users may declare such a kind harmless, and prune it without consent.
	MostlyHarmless bool
	ApplyOrder     ApplyOrder
}

// Place is where a State keeps the objects of a kind.
type Place int

// The values of Place.
const (
	InObjects Place = iota
	InGenerators
	// InField is for a kind that has a typed field of its own.
	InField
	// Unlisted is for generators that are read only by name, or never, as with Secrets. A plan takes the others from
	// the base.
	Unlisted
)

// ApplyOrder is when an applier should write an object, among others.
type ApplyOrder int

// The values of ApplyOrder.
const (
	Anytime ApplyOrder = iota
	// First is for settings that say how later changes are carried out.
	First
	// BeforeRollout and WithRollout are written last and back to back, so that nodes get them in one update.
	BeforeRollout
	WithRollout
)

// GVK is short for a group, version and kind as a manifest has them.
func GVK(apiVersion, kind string) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind)
}

// String returns "Kind.group".
func (k Kind) String() string { return k.GVK.GroupKind().String() }

// CRDName returns the name that the kind's CustomResourceDefinition has, such as machinesets.machine.openshift.io.
func (k Kind) CRDName() string { return k.Resource + "." + k.GVK.Group }

// AsContext returns the kind for a model that only reads it.
func (k Kind) AsContext() Kind {
	k.Context = true
	return k
}

// Includes reports whether an object is of the kind. An object without a namespace is assumed to be in k.Namespace,
// unless it is a generator: generators are of kinds that can be in any namespace.
func (k Kind) Includes(id object.ID) bool {
	anywhere := k.Namespace == "" || id.Namespace == "" && (k.Place == InField || k.Place == InObjects)
	return k.GVK.Kind == id.Kind && k.GVK.Group == id.Group && (anywhere || k.Namespace == id.Namespace) &&
		(k.Name == "" || k.Name == id.Name)
}

// ID returns the identity of one of the kind's objects. Like the API server it drops the namespace of a
// cluster-scoped one: kustomize puts one on every kind that it does not know.
func (k Kind) ID(namespace, name string) object.ID {
	if !k.Namespaced {
		namespace = ""
	}
	return object.ID{Group: k.GVK.Group, Kind: k.GVK.Kind, Namespace: cmp.Or(k.Namespace, namespace), Name: name}
}

// Verb returns what an account must be allowed to do for the kind to be read, or "".
func (k Kind) Verb() string {
	switch {
	case k.Place == Unlisted:
		return ""
	case k.Place == InField && k.Name != "":
		return "get"
	}
	return "list"
}

// Trim drops all of an object's status but what the kind keeps.
func (k Kind) Trim(obj *unstructured.Unstructured) {
	status, _ := obj.Object["status"].(map[string]any)
	if maps.DeleteFunc(status, func(field string, _ any) bool {
		return !slices.Contains(k.Status, field)
	}); len(status) == 0 {
		delete(obj.Object, "status")
	}
}
