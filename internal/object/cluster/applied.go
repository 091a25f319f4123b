package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Applied names the fields that one applier set on an object, and holds none of
// their values. The next apply removes those that its file no longer has.
type Applied struct {
	// Manager is the server-side applier, or "" for the last client-side apply.
	Manager string `json:"manager,omitempty"`
	// Fields are paths of map keys. A list is one field.
	Fields [][]string `json:"fields"`
}

// Fields returns the paths to an object's values, in order, apart from its
// identity and its status.
func Fields(object map[string]any) [][]string {
	return settable(leaves(nil, object, func(fields map[string]any) (map[string]any, bool) { return fields, true }))
}

// AppliedTo reads an object's last-applied annotation and managed fields.
func AppliedTo(obj metav1.Object) []Applied {
	var all []Applied
	add := func(manager string, fields [][]string) {
		if len(fields) > 0 {
			all = append(all, Applied{Manager: manager, Fields: fields})
		}
	}
	var last map[string]any
	if json.Unmarshal([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &last) == nil {
		add("", Fields(last))
	}
	for _, entry := range obj.GetManagedFields() {
		var owned map[string]any
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
			json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil {
			add(entry.Manager, settable(leaves(nil, owned, namedMembers)))
		}
	}
	return all
}

// namedMembers returns the "f:" members of one level of managed fields, and false for a list or a scalar, which have
// none.
func namedMembers(fields map[string]any) (map[string]any, bool) {
	members := map[string]any{}
	for key, value := range fields {
		if name, ok := strings.CutPrefix(key, "f:"); ok {
			members[name] = value
		}
	}
	return members, len(members) > 0
}

func leaves(path []string, value any, members func(map[string]any) (map[string]any, bool)) [][]string {
	fields, isMap := value.(map[string]any)
	if isMap {
		fields, isMap = members(fields)
	}
	if !isMap {
		return [][]string{slices.Clone(path)}
	}
	var paths [][]string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		paths = append(paths, leaves(append(path, key), fields[key], members)...)
	}
	return paths
}

func settable(paths [][]string) [][]string {
	return slices.DeleteFunc(paths, func(path []string) bool {
		if len(path) == 0 {
			return true
		}
		if path[0] == "metadata" {
			return len(path) != 3 || path[1] != "labels" && path[1] != "annotations" ||
				path[2] == corev1.LastAppliedConfigAnnotation
		}
		return path[0] == "apiVersion" || path[0] == "kind" || path[0] == "status"
	})
}
