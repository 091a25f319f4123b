package workerpool

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/internal/object"
)

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func not[T any](match func(T) bool) func(T) bool {
	return func(item T) bool { return !match(item) }
}

// with sets a key in a map that may be nil.
func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// sameObject is semantic equality. Most objects are unchanged copies, which reflect compares several times faster.
func sameObject[T any](a, b *T) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

// sortedByName keeps a decision independent of the order of a cache's lists. Otherwise a status would be rewritten, and
// the reconciler could keep waiting for a step that a live read does not choose.
func sortedByName[T any, P object.Named[T]](objects []T) []P {
	sorted := make([]P, len(objects))
	for i := range objects {
		sorted[i] = &objects[i]
	}
	slices.SortFunc(sorted, object.CompareNames)
	return sorted
}
