package plan

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// modelledKind is a kind, and the model that covers it.
type modelledKind struct {
	cluster.Kind
	model model.Model
}

var modelledKinds = sync.OnceValue(func() map[schema.GroupKind]*modelledKind {
	all := map[schema.GroupKind]*modelledKind{}
	for _, m := range models {
		for _, kind := range m.Kinds() {
			if !kind.Context {
				all[kind.GVK.GroupKind()] = &modelledKind{kind, m}
			}
		}
	}
	return all
})

// Kinds returns the kinds that a plan reads from a cluster, each once.
func Kinds() []cluster.Kind { return slices.Clone(readKinds()) }

var readKinds = sync.OnceValue(func() []cluster.Kind {
	all := map[string]cluster.Kind{}
	for _, m := range models {
		for _, kind := range m.Kinds() {
			if _, known := all[kind.String()]; !known || !kind.Context {
				all[kind.String()] = kind
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b cluster.Kind) int {
		return cmp.Compare(a.String(), b.String())
	})
})

// kindOf returns the modelled kind of an object, or nil if no model covers it.
func kindOf(id object.ID) *modelledKind {
	if kind := modelledKinds()[schema.GroupKind{Group: id.Group, Kind: id.Kind}]; kind != nil && kind.Includes(id) {
		return kind
	}
	return nil
}

// Modelled reports whether the plan can predict what an object does to nodes.
func Modelled(obj *unstructured.Unstructured) bool {
	kind := kindOf(object.IDOf(obj))
	return kind != nil && !kind.MostlyHarmless
}

// ApplyOrderOf says when an object is best written.
func ApplyOrderOf(obj *unstructured.Unstructured) cluster.ApplyOrder {
	if kind := kindOf(object.IDOf(obj)); kind != nil {
		return kind.ApplyOrder
	}
	return cluster.Anytime
}

// identify returns the ID by which two documents count as the same object.
func identify(obj *unstructured.Unstructured) object.ID {
	id := object.IDOf(obj)
	if kind := kindOf(id); kind != nil {
		return kind.ID(id.Namespace, id.Name)
	}
	return id
}
