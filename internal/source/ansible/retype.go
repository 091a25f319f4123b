package ansible

import (
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// retyper returns a function that corrects Ansible's type conversions where a field cannot accept the result: Ansible
// leaves a calculated number as a string, and turns a string that looks like JSON into a mapping.
func retyper(apiVersion, kind string) func([]string, jinja.Value) jinja.Value {
	root := scheme.Scheme.AllKnownTypes()[currentKind(apiVersion, kind)]
	return func(path []string, v jinja.Value) jinja.Value {
		if text := originalText(v); text != "" && fieldKind(root, path) == reflect.String {
			return text
		}
		if text, ok := v.(string); ok && len(text) < 20 {
			if n, err := strconv.ParseInt(text, 10, 64); err == nil && fieldKind(root, path) == reflect.Int64 {
				return n
			}
		}
		return v
	}
}

// fieldKind returns String or Int64 for the fields that are known to be text or integers.
func fieldKind(t reflect.Type, path []string) reflect.Kind {
	switch {
	case slices.Equal(path, []string{"spec", "replicas"}):
		return reflect.Int64
	case len(path) >= 3 && path[len(path)-3] == "metadata" && path[len(path)-2] == "annotations":
		return reflect.String
	}
	for _, key := range path {
		t = fieldType(t, key)
	}
	switch {
	case t == nil:
		return reflect.Invalid
	case t == reflect.TypeFor[intstr.IntOrString](), t.Kind() == reflect.Int32:
		return reflect.Int64
	}
	return t.Kind()
}

func fieldType(t reflect.Type, key string) reflect.Type {
	switch {
	case t == nil:
		return nil
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		t = t.Elem()
	default:
		found, _, err := strategicpatch.PatchMetaFromStruct{T: t}.LookupPatchMetadataForStruct(key)
		meta, ok := found.(strategicpatch.PatchMetaFromStruct)
		if err != nil || !ok {
			return nil
		}
		t = meta.T
	}
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
