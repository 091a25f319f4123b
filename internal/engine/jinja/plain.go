package jinja

import (
	"math"
	"strings"
)

func (pr printer) plain(v Value, path []string, adjust func([]string, Value) Value) any {
	pr.enter()
	defer pr.leave()
	if adjust != nil && len(path) > 0 {
		v = adjust(path, v)
	}
	switch v := v.(type) {
	case *Dict:
		pr.alloc(1, max(mapBytes, v.Len()*entryBytes))
		m := make(map[string]any, v.Len())
		for key, value := range v.All() {
			if name := pr.keyText(key); value != omitted {
				pr.alloc(len(name), 1)
				m[name] = pr.plain(value, append(path, name), adjust)
			}
		}
		return m
	case *List:
		pr.alloc(1, headerBytes+len(v.Items)*itemBytes)
		items := make([]any, 0, len(v.Items))
		for _, item := range v.Items {
			if item != omitted {
				items = append(items, pr.plain(item, append(path, ""), adjust))
			}
		}
		return items
	case string:
		// The string is shared in memory now, but each occurrence is copied when the object is serialized.
		pr.alloc(len(v), 1)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			panic(pr.errorf("%s is not a finite number; quote it", strings.Join(path, ".")))
		}
	}
	return v
}

// Omitted reports whether v is Ansible's `omit`, which marks a key as absent.
func Omitted(v Value) bool { return v == omitted }
