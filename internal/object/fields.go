package object

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Has reports whether decoded YAML or JSON has a value at a path of map keys.
func Has(fields map[string]any, path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return value != nil
}

// StringAt returns the string at a path, or "".
func StringAt(m map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(m, path...)
	return text
}

// MapAt returns the mapping at a path, or nil.
func MapAt(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		m, _ = m[key].(map[string]any)
	}
	return m
}

// MapsAt returns the mappings in the list under a key.
func MapsAt(m map[string]any, key string) (all []map[string]any) {
	items, _ := m[key].([]any)
	for _, item := range items {
		if entry, ok := item.(map[string]any); ok {
			all = append(all, entry)
		}
	}
	return all
}

// Settings returns a copy of the fields that a user sets on an object, without its identity, status and server
// metadata.
func Settings(obj *unstructured.Unstructured) map[string]any {
	fields := map[string]any{}
	for key, value := range obj.Object {
		if key != "apiVersion" && key != "kind" && key != "metadata" && key != "status" {
			fields[key] = runtime.DeepCopyJSONValue(value)
		}
	}
	own := unstructured.Unstructured{Object: fields}
	annotations := obj.GetAnnotations()
	if delete(annotations, corev1.LastAppliedConfigAnnotation); len(annotations) > 0 {
		own.SetAnnotations(annotations)
	}
	if labels := obj.GetLabels(); len(labels) > 0 {
		own.SetLabels(labels)
	}
	return fields
}

// SameSettings compares the Settings of two objects, either of which may be nil.
func SameSettings(a, b *unstructured.Unstructured) bool {
	if a == nil || b == nil {
		return a == b
	}
	return equality.Semantic.DeepEqual(Settings(a), Settings(b))
}

// Named is a pointer to an API type.
type Named[T any] interface {
	*T
	metav1.Object
}

// ByName maps each name to a pointer into the slice.
func ByName[T any, P Named[T]](objects []T) map[string]*T {
	index := make(map[string]*T, len(objects))
	for i := range objects {
		index[P(&objects[i]).GetName()] = &objects[i]
	}
	return index
}

// CompareNames orders objects by name.
func CompareNames[T metav1.Object](a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) }
