package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Fields names some fields of a spec, as "nicSelector.vendor". A model takes out those that it knows, and marks the
// rest unknown.
type Fields []string

// ChangedFields returns the fields of the spec that the edit changes, in order. A list is one field. Defaults maps a
// field to its default value, as fmt.Sprint prints it.
func (e Edit) ChangedFields(defaults map[string]string) Fields {
	spec := func(obj *unstructured.Unstructured) any {
		if obj == nil || obj.Object["spec"] == nil {
			return map[string]any{}
		}
		return obj.Object["spec"]
	}
	return changedFields("", spec(e.Live), spec(e.After), defaults)
}

// ChangedSettings is ChangedFields for an operator that treats an empty string, list or map as unset. For a kind that
// has no spec, it compares the top-level fields other than the metadata.
func (e Edit) ChangedSettings() Fields {
	settings := func(obj *unstructured.Unstructured) any {
		if obj == nil {
			return nil
		}
		fields := object.Settings(obj)
		delete(fields, "metadata")
		if spec := withoutEmpty(fields["spec"]); spec != nil {
			return spec
		}
		return withoutEmpty(fields)
	}
	return changedFields("", settings(e.Live), settings(e.After), nil)
}

// withoutEmpty removes empty strings, lists and maps, in place. It returns nil if nothing is left.
func withoutEmpty(value any) any {
	fields, isMap := value.(map[string]any)
	maps.DeleteFunc(fields, func(key string, inner any) bool {
		// A label counts even if its value is empty.
		set, _ := inner.(map[string]any)
		labelled := strings.HasSuffix(strings.ToLower(key), "labels") || key == "nodeSelector"
		return (!labelled || len(set) == 0) && withoutEmpty(inner) == nil
	})
	if list, isList := value.([]any); value == "" || isMap && len(fields) == 0 || isList && len(list) == 0 {
		return nil
	}
	return value
}

func changedFields(path string, was, is any, defaults map[string]string) (fields Fields) {
	before, _ := was.(map[string]any)
	after, _ := is.(map[string]any)
	if len(before)+len(after) > 0 && (was == nil || before != nil) && (is == nil || after != nil) {
		for _, key := range Sorted(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
			fields = append(fields,
				changedFields(strings.TrimPrefix(path+"."+key, "."), before[key], after[key], defaults)...)
		}
		return fields
	}
	value, defaulted := defaults[path]
	isDefault := func(v any) bool { return v == nil || fmt.Sprint(v) == value }
	if equality.Semantic.DeepEqual(was, is) || defaulted && isDefault(was) && isDefault(is) {
		return nil
	}
	return Fields{path}
}

// ParseFields returns the fields whose names are separated by white space.
func ParseFields(names string) Fields { return strings.Fields(names) }

// FieldsUnder is ParseFields for the fields of one parent.
func FieldsUnder(parent, names string) (fields Fields) {
	for _, name := range ParseFields(names) {
		fields = append(fields, parent+"."+name)
	}
	return fields
}

// Under returns what Extract would, and removes nothing.
func (f Fields) Under(paths ...string) Fields {
	f = slices.Clone(f)
	return f.Extract(paths...)
}

// Except returns what Extract would leave.
func (f Fields) Except(paths ...string) Fields {
	f = slices.Clone(f)
	f.Extract(paths...)
	return f
}

// Has reports whether any field is at or below one of the paths.
func (f Fields) Has(paths ...string) bool { return len(f.Under(paths...)) > 0 }

// Extract removes and returns the fields at or below the paths. It also drops an empty map above one, which sets
// nothing.
func (f *Fields) Extract(paths ...string) (taken Fields) {
	*f = slices.DeleteFunc(*f, func(field string) bool {
		if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(field+".", path+".") }) {
			taken = append(taken, field)
			return true
		}
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, field+".") })
	})
	return taken
}

// Describe returns "a changes" or "a and b change".
func (f Fields) Describe() string {
	return safetext.List(f, MaxListed) + safetext.Plural(len(f), " changes", " change")
}

// MarkChangedUnknown lists as unknown the changed fields that a model does not know. It ignores a deleted object.
func (r *Result) MarkChangedUnknown(e Edit, fields Fields) {
	if len(fields) > 0 && e.After != nil {
		r.MarkUnknown(e.Source, "%s: in its spec %s, and what that does to nodes is not modelled", e, fields.Describe())
	}
}

// MarkOthersUnknown is MarkChangedUnknown for the changed settings that are in none of the known lists.
func (r *Result) MarkOthersUnknown(e Edit, known ...Fields) {
	r.MarkChangedUnknown(e, e.ChangedSettings().Except(slices.Concat(known...)...))
}
