package model

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Edit is what the change does to one modelled object.
type Edit struct {
	object.ID
	Place cluster.Place
	// Source is the file and line of File, or else of Base.
	Source string
	// By names the object that caused the edit, if an operator makes it. Source is then that object's file and line.
	By string
	// File is the object as written, and Base as it was written before. Either can be nil.
	File, Base *unstructured.Unstructured
	// Live is nil for a new object, and After for a deleted one. Where the cluster's objects of a kind are not
	// known, the base stands in for them.
	Live, After *unstructured.Unstructured
}

// String returns the object's kind and name.
func (e Edit) String() string { return e.Kind + " " + e.Name }

// Changes reports whether the cluster's object ends up different.
func (e Edit) Changes() bool { return !object.SameSettings(e.Live, e.After) }

// Generates reports whether OpenShift writes MachineConfigs from the object.
func (e Edit) Generates() bool { return e.Place == cluster.InGenerators || e.Place == cluster.Unlisted }

// Annotation returns an annotation's value before and after the edit.
func (e Edit) Annotation(key string) (was, is string) {
	if e.Live != nil {
		was = e.Live.GetAnnotations()[key]
	}
	if e.After != nil {
		is = e.After.GetAnnotations()[key]
	}
	return was, is
}

// AddsAnnotation reports whether the edit adds an annotation, whatever its value.
func (e Edit) AddsAnnotation(key string) bool {
	has := func(obj *unstructured.Unstructured) bool {
		return obj != nil && object.Has(obj.Object, "metadata", "annotations", key)
	}
	return has(e.After) && !has(e.Live)
}

// Versions is one object before and after the change, as a type that has the fields which a model reads.
type Versions[T any] struct {
	Edit
	// Was is nil for a new object, and Is for a deleted one.
	Was, Is *T
}

// Decoded returns the changed objects of a kind as type T. An object that cannot be decoded is listed as unknown and
// left out. If only its old version cannot be decoded, it is listed as unknown and treated as new.
func Decoded[T any](c *Change, r *Result, kind cluster.Kind) []Versions[T] {
	var all []Versions[T]
	for _, e := range c.Changed(kind) {
		is, err := Decode[T](e.After)
		if err != nil {
			r.MarkUnknown(e.Source, "%s cannot be read: %v", e, err)
			continue
		}
		was, err := Decode[T](e.Live)
		if err != nil {
			r.MarkUnknown(e.Source, "%s: how it was before cannot be read: %v", e, err)
		}
		all = append(all, Versions[T]{e, was, is})
	}
	return all
}

// Objects returns a state's objects of a kind that is kept in State.Objects, without those that do not fit the type.
func Objects[T any](state *cluster.State, kind cluster.Kind) []T {
	var all []T
	for i := range state.Objects {
		if obj := &state.Objects[i]; kind.Includes(object.IDOf(obj)) {
			if typed, err := Decode[T](obj); err == nil {
				all = append(all, *typed)
			}
		}
	}
	return all
}

// Decode converts an object, and ignores the fields that the type lacks. Nil stays nil.
func Decode[T any](obj *unstructured.Unstructured) (*T, error) {
	if obj == nil {
		return nil, nil
	}
	typed := new(T)
	if _, err := object.DecodeValue(obj.Object, typed); err != nil {
		return nil, err
	}
	return typed, nil
}
