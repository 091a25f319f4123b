package machineapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// keepUnchanged removes from set, in place, the insignificant differences from the stored set, so that applying a file
// again writes nothing.
func keepUnchanged(set, stored *unstructured.Unstructured) {
	ProviderSpecOf(set).keepEncoding(ProviderSpecOf(stored))

	// The API server saw the tokens as a change, so it gave their manager a new
	// time, and with it a new place in the list.
	if reflect.DeepEqual(set.Object["spec"], stored.Object["spec"]) &&
		maps.Equal(set.GetLabels(), stored.GetLabels()) && maps.Equal(set.GetAnnotations(), stored.GetAnnotations()) &&
		slices.Equal(ownership(set.GetManagedFields()), ownership(stored.GetManagedFields())) {
		set.SetManagedFields(stored.GetManagedFields())
	}
}

// ownership is who owns which fields, whatever the times and the order.
func ownership(managers []metav1.ManagedFieldsEntry) []string {
	var entries []string
	for _, entry := range managers {
		entry.Time = nil
		entries = append(entries, entry.String())
	}
	slices.Sort(entries)
	return entries
}

// SameMeaning tells whether two specs differ in nothing but empty values that
// the provider reads alike. The Machine API rewrites a new set's spec in just
// that way, so the file that made the set no longer equals it.
func (p ProviderSpec) SameMeaning(other ProviderSpec) bool {
	if p.Kind() == NutanixKind {
		// Nutanix sizes are quantities, which the Machine API rewrites in canonical form.
		return reflect.DeepEqual(p, other) || decodeAlike[machinev1.NutanixMachineProviderConfig](p, other)
	}
	if !reflect.DeepEqual(withoutEmpty(map[string]any(p)), withoutEmpty(map[string]any(other))) {
		return false
	}
	// An explicit false or 0 can differ from an absent field, so compare using the provider's Go type.
	switch p.Kind() {
	case AWSKind:
		return decodeAlike[machinev1beta1.AWSMachineProviderConfig](p, other)
	case AzureKind:
		return decodeAlike[machinev1beta1.AzureMachineProviderSpec](p, other)
	case GCPKind:
		return decodeAlike[machinev1beta1.GCPMachineProviderSpec](p, other)
	case VSphereKind:
		return decodeAlike[machinev1beta1.VSphereMachineProviderSpec](p, other)
	}
	return reflect.DeepEqual(p, other)
}

// keepEncoding replaces each field of p, in place, with the stored spec's field if the two mean the same.
func (p ProviderSpec) keepEncoding(stored ProviderSpec) {
	if p == nil || stored == nil || p.Kind() != stored.Kind() {
		return
	}
	only := func(spec ProviderSpec, key string) ProviderSpec {
		part := ProviderSpec{"kind": spec.Kind()}
		if value, ok := spec[key]; ok {
			part[key] = value
		}
		return part
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(p)), slices.Collect(maps.Keys(stored))) {
		value, ok := stored[key]
		switch {
		case key == "kind" || reflect.DeepEqual(p[key], value) && value != nil ||
			!only(p, key).SameMeaning(only(stored, key)):
		case ok:
			p[key] = runtime.DeepCopyJSONValue(value)
		default:
			delete(p, key)
		}
	}
}

// decodeAlike reports whether both specs decode to the same T. It is false if either has a field that T lacks, as that
// field's empty value could matter.
func decodeAlike[T any](a, b ProviderSpec) bool {
	var typed [2]T
	for i, spec := range []ProviderSpec{a, b} {
		data, err := json.Marshal(spec)
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err != nil || decoder.Decode(&typed[i]) != nil {
			return false
		}
	}
	return equality.Semantic.DeepEqual(typed[0], typed[1])
}

// Empty reports whether a JSON value holds nothing but nulls, zeros and empty members.
func Empty(value any) bool { return withoutEmpty(value) == nil }

// withoutEmpty returns a JSON value less its nulls, zeros and empty members, or nil if nothing is left.
func withoutEmpty(value any) any {
	switch v := value.(type) {
	case map[string]any:
		result := map[string]any{}
		for key, item := range v {
			if item = withoutEmpty(item); item != nil {
				result[key] = item
			}
		}
		if len(result) > 0 {
			return result
		}
	case []any:
		var result []any
		for _, item := range v {
			result = append(result, withoutEmpty(item))
		}
		if len(result) > 0 {
			return result
		}
	default:
		if value != nil && !reflect.ValueOf(value).IsZero() {
			return value
		}
	}
	return nil
}
