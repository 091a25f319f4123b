package mco

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// DroppedKeys lists the keys of an Ignition config that its declared version does not have, such as
// "storage.files[].contents.inline". The library's own report is not used, as it also lists keys that differ only in
// case, which Ignition accepts.
func DroppedKeys(raw []byte) []string {
	declared, _ := IgnitionVersion(raw)
	var tree any
	if schemas[declared] == nil || json.Unmarshal(raw, &tree) != nil {
		return nil
	}
	dropped := sets.New[string]()
	findDropped(tree, schemas[declared], "", dropped)
	return slices.Sorted(maps.Keys(dropped))
}

func findDropped(node any, t reflect.Type, at string, dropped sets.Set[string]) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if items, ok := node.([]any); ok && t.Kind() == reflect.Slice {
		for _, item := range items {
			findDropped(item, t.Elem(), at+"[]", dropped)
		}
	}
	members, ok := node.(map[string]any)
	if !ok || t.Kind() != reflect.Struct {
		return
	}
	fields := reflect.VisibleFields(t)
	for key, value := range members {
		path := strings.TrimPrefix(at+"."+key, ".")
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			return !f.Anonymous && strings.EqualFold(cmp.Or(name, f.Name), key)
		})
		if i < 0 {
			dropped.Insert(path)
		} else {
			findDropped(value, fields[i].Type, path, dropped)
		}
	}
}
