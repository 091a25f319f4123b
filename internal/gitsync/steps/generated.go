package steps

import (
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// keepLiveValue returns desired with the live value at a path, if there is one. A password that is generated again on
// every run would lock an application out of its own database.
func keepLiveValue(desired, live any, path []string) any {
	if len(path) == 0 && live != nil {
		return live
	}
	switch desired := desired.(type) {
	case map[string]any:
		if fields, _ := live.(map[string]any); len(path) > 0 && desired[path[0]] != nil {
			desired[path[0]] = keepLiveValue(desired[path[0]], fields[path[0]], path[1:])
		}
	case []any:
		items, _ := live.([]any)
		if i, j := indexOfItem(desired, path), indexOfItem(items, path); i >= 0 && j >= 0 {
			desired[i] = keepLiveValue(desired[i], items[j], path[1:])
		}
	}
	return desired
}

func indexOfItem(items []any, path []string) int {
	for i, item := range items {
		if len(path) > 0 && ansible.ItemKey(item, i) == path[0] {
			return i
		}
	}
	return -1
}
