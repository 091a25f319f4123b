package jinja

import (
	"cmp"
	"slices"
	"strings"
)

func (ops operators) equal(a, b Value) bool {
	ops.enter()
	defer ops.leave()
	a, b = ops.defined(a), ops.defined(b)
	switch x := a.(type) {
	case *List:
		y, ok := b.(*List)
		return ok && x.tuple == y.tuple && slices.EqualFunc(x.Items, y.Items, ops.equal)
	case *Dict:
		y, ok := b.(*Dict)
		if !ok || x.Len() != y.Len() {
			return false
		}
		for key, value := range x.All() {
			if other, ok := y.Get(ops.key(key)); !ok || !ops.equal(value, other) {
				return false
			}
		}
		return true
	case string:
		ops.tick(len(x) / bytesPerStep)
		return a == b
	}
	if x, y, ok := both(a, b, asDatetime); ok {
		return x.Equal(y)
	}
	_, isList := b.(*List)
	return !isList && hashKey(a) == hashKey(b)
}

// compare orders two values as Python 3 does.
func (ops operators) compare(a, b Value) int {
	ops.enter()
	defer ops.leave()
	a, b = ops.defined(a), ops.defined(b)
	if x, y, ok := both(a, b, asInt); ok {
		return cmp.Compare(x, y)
	}
	if x, y, ok := both(a, b, asFloat); ok {
		return cmp.Compare(x, y)
	}
	if x, y, ok := both(a, b, as[string]); ok {
		ops.tick(min(len(x), len(y)) / bytesPerStep)
		return strings.Compare(x, y)
	}
	if x, y, ok := both(a, b, as[*List]); ok {
		return slices.CompareFunc(x.Items, y.Items, func(p, q Value) int {
			if ops.equal(p, q) {
				return 0
			}
			return ops.compare(p, q)
		})
	}
	if x, y, ok := both(a, b, asDatetime); ok {
		return x.Compare(y)
	}
	panic(ops.errorf("cannot order %s and %s%s", TypeName(a), TypeName(b), numberHint(a, b)))
}

func (ops operators) contains(container, item Value) bool {
	switch c := ops.defined(container).(type) {
	case string:
		s, ok := ops.defined(item).(string)
		if !ok {
			panic(ops.errorf("cannot look for %s in a string", TypeName(item)))
		}
		ops.tick(len(c) / bytesPerStep)
		return strings.Contains(c, s)
	case *Dict:
		return c.find(ops.key(item)) >= 0
	case *List:
		ops.defined(item)
		return slices.ContainsFunc(c.Items, func(v Value) bool { return ops.equal(v, item) })
	}
	panic(ops.errorf("cannot look inside %s", TypeName(container)))
}
