package machineapi

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// dropKeys removes from set, in place, the keys with a token that are no longer in the applied file. The API server and
// oc track such a key with the token unreplaced, so they fail to remove the key that was stored.
func dropKeys(set, stored *unstructured.Unstructured, token, infraName string) {
	replaced := func(path []string) []string {
		keys := make([]string, len(path))
		for i, key := range path {
			keys[i] = replacer(token, infraName).Replace(key)
		}
		return keys
	}
	hasToken := func(path []string) bool {
		return (path[0] == "spec" || path[0] == "metadata" && path[1] == "labels") &&
			slices.ContainsFunc(path, func(key string) bool { return strings.Contains(key, token) })
	}
	var before [][]string
	appliers := cluster.AppliedTo(set)
	for _, was := range cluster.AppliedTo(stored) {
		// If a manager's record is gone altogether, someone has cleared it, which does not mean that the file changed.
		if slices.ContainsFunc(appliers, func(is cluster.Applied) bool { return is.Manager == was.Manager }) {
			before = append(before,
				slices.DeleteFunc(was.Fields, func(path []string) bool { return !hasToken(path) })...)
		}
	}
	if len(before) == 0 {
		return
	}
	wanted := map[string]bool{}
	for _, is := range appliers {
		for _, path := range is.Fields {
			if hasToken(path) {
				path = replaced(path)
			}
			for i := range path {
				wanted[strings.Join(path[:i+1], "\x00")] = true
			}
		}
	}
	for _, path := range before {
		if path = replaced(path); !wanted[strings.Join(path, "\x00")] {
			unstructured.RemoveNestedField(set.Object, path...)
		}
	}
}
