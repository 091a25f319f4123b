package jinja

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"
	"unicode/utf8"
)

var errInternal = errors.New("internal error in the template evaluator")

// Value is nil, a bool, an int64, a float64, a string, a *List or a *Dict.
// While a template runs there are also undefined values, functions and objects.
type Value = any

// collection is what lists and mappings have in common.
type collection struct {
	// Pos is where the collection was written.
	Pos Pos
	// Text is the rendered text that the collection was parsed from, if any. See evaluator.native.
	Text string
	// lines has the line of each element, as far as they are known.
	lines []int
	// pending is set if the collection contains templates that are not yet rendered.
	pending bool
	// checked is set once checkData has verified that the collection contains only data.
	checked bool
}

// PosAt returns where the i-th element was written or, failing that, the collection.
func (c *collection) PosAt(i int) Pos {
	if i >= 0 && i < len(c.lines) {
		return Pos{File: c.Pos.File, Line: c.lines[i]}
	}
	return c.Pos
}

// List is a Python list or tuple.
type List struct {
	collection
	Items []Value
	tuple bool
	// fields names the items of a named tuple.
	fields []string
}

// NewList returns a list of the items.
func NewList(items ...Value) *List {
	return &List{Items: items, collection: collection{pending: slices.ContainsFunc(items, isPending)}}
}

// Dict is a mapping that keeps the order of its keys.
type Dict struct {
	collection
	keys, values []Value
	// index finds keys once there are too many to scan.
	index map[Value]int
	// Hint is added to the error about a key that is missing.
	Hint string
}

const maxScannedKeys = 8

// NewDict returns an empty mapping.
func NewDict() *Dict { return &Dict{} }

// Len returns the number of keys.
func (d *Dict) Len() int { return len(d.keys) }

// All yields the entries in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; i < len(d.keys); i++ {
			if !yield(d.keys[i], d.values[i]) {
				return
			}
		}
	}
}

// Get returns the value of a key.
func (d *Dict) Get(key Value) (Value, bool) {
	if i := d.find(key); i >= 0 {
		return d.values[i], true
	}
	return nil, false
}

// PosOf returns where a key was written or, failing that, the mapping.
func (d *Dict) PosOf(key Value) Pos { return d.PosAt(d.find(key)) }

// Set gives a key its value, and returns the mapping.
func (d *Dict) Set(key, value Value) *Dict {
	d.pending = d.pending || isPending(value)
	if i := d.find(key); i >= 0 {
		d.values[i] = value
		return d
	}
	d.keys, d.values = append(d.keys, key), append(d.values, value)
	if d.index != nil {
		d.index[hashKey(key)] = len(d.keys) - 1
	}
	return d
}

func (d *Dict) remove(i int) {
	if i == len(d.keys)-1 {
		delete(d.index, hashKey(d.keys[i]))
	} else {
		d.index = nil
	}
	d.keys, d.values, d.lines = slices.Delete(d.keys, i, i+1), slices.Delete(d.values, i, i+1), nil
}

// removeUnordered moves the last entry into the gap, and so takes the same time however many there are.
func (d *Dict) removeUnordered(i int) {
	last := len(d.keys) - 1
	d.keys[i], d.keys[last], d.values[i] = d.keys[last], d.keys[i], d.values[last]
	if d.index != nil {
		d.index[hashKey(d.keys[i])] = i
	}
	d.remove(last)
}

func (d *Dict) find(key Value) int {
	hash := hashKey(key)
	if len(d.keys) <= maxScannedKeys && d.index == nil {
		return slices.IndexFunc(d.keys, func(k Value) bool { return hashKey(k) == hash })
	}
	if d.index == nil {
		d.index = make(map[Value]int, len(d.keys))
		for i, k := range d.keys {
			d.index[hashKey(k)] = i
		}
	}
	if i, ok := d.index[hash]; ok {
		return i
	}
	return -1
}

type tupleKey string

// hashKey normalizes a key, so that keys that are equal in Python (1, 1.0 and True) compare equal. valueMaker.key has
// already rejected unhashable keys.
func hashKey(key Value) Value {
	switch k := key.(type) {
	case bool:
		n, _ := asInt(k)
		return n
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<63 {
			return int64(k)
		}
	case *List:
		return tupleKey(fmt.Sprintf("%#v", k.Items))
	}
	return key
}

// valueMaker allocates values within the budget, and converts them to the type that a caller needs.
type valueMaker struct{ *budget }

// key checks that v can be the key of a mapping.
func (vm valueMaker) key(v Value) Value {
	parts := []Value{v}
	if l, ok := v.(*List); ok && l.tuple {
		parts = l.Items
	}
	size := 0
	for _, part := range parts {
		switch p := vm.defined(part).(type) {
		case *List, *Dict:
			panic(vm.errorf("%s cannot be the key of a mapping", TypeName(part)))
		case string:
			size += len(p)
		}
	}
	vm.checkTextSize(size, 1)
	vm.tick(len(parts) + size/bytesPerStep)
	return v
}

// undefined is the value of a missing name, attribute or item. Nearly every use of it fails.
type undefined struct {
	pos    Pos
	reason string
	// lenient marks the result of an inline if without else, which prints as nothing.
	lenient bool
}

// function is anything that can be called.
type function struct {
	call func(args arguments) Value
}

// instance is an object with attributes, such as a namespace, a loop, a cycler or an imported template.
type instance struct {
	kind string
	attr func(name string) (Value, bool)
	// fields is set for a namespace, whose attributes can be assigned.
	fields *Dict
	// call is set for a recursive loop.
	call func(args arguments) Value
	// text is how the object prints, if it does.
	text string
	// datetime is set if the object is a Python datetime.
	datetime *time.Time
}

func dictObject(kind string, fields *Dict) *instance {
	return &instance{kind: kind, attr: func(name string) (Value, bool) { return fields.Get(name) }}
}

// TypeName describes the type of v for a message.
func TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case float64:
		return "a number"
	case string, *lazy:
		return "a string"
	case *List:
		return "a list"
	case *Dict:
		return "a mapping"
	case *undefined:
		return "an undefined value"
	case *instance:
		return "a " + v.kind
	}
	return "a function"
}

func (vm valueMaker) undefinedf(format string, args ...any) *undefined {
	vm.alloc(1, headerBytes)
	return &undefined{pos: vm.pos, reason: fmt.Sprintf(format, args...)}
}

func isUndefined(v Value) bool {
	_, ok := v.(*undefined)
	return ok
}

// defined fails if v is undefined.
func (vm valueMaker) defined(v Value) Value {
	if u, ok := v.(*undefined); ok {
		if u.lenient {
			return ""
		}
		panic(vm.traced(&Error{Pos: u.pos, Err: errors.New(u.reason), undefined: true}))
	}
	return v
}

func (vm valueMaker) list(items []Value) *List {
	vm.alloc(1, headerBytes+len(items)*itemBytes)
	return &List{Items: items, collection: collection{Pos: vm.pos}}
}

func (vm valueMaker) tuple(items ...Value) *List {
	l := vm.list(items)
	l.tuple = true
	return l
}

func (vm valueMaker) push(l *List, items ...Value) {
	// Charge double: a growing slice has spare capacity, and exists twice while it is reallocated.
	vm.alloc(len(items), 2*itemBytes)
	l.Items = append(l.Items, items...)
}

func (vm valueMaker) texts(parts []string) *List {
	vm.alloc(len(parts), itemBytes)
	items := make([]Value, len(parts))
	for i, s := range parts {
		items[i] = s
	}
	return vm.list(items)
}

func (vm valueMaker) dict() *Dict {
	vm.alloc(1, headerBytes)
	return &Dict{collection: collection{Pos: vm.pos}}
}

func (vm valueMaker) put(d *Dict, key, value Value) {
	before := d.Len()
	d.Set(vm.key(key), value)
	vm.alloc(d.Len()-before, pick(before < maxScannedKeys, entryBytes, 3*entryBytes))
}

// cloneDict makes a shallow copy that keeps the source position of the original.
func (vm valueMaker) cloneDict(d *Dict) *Dict {
	vm.alloc(1, headerBytes+d.Len()*entryBytes)
	return &Dict{
		collection: collection{Pos: d.Pos, lines: d.lines},
		keys:       slices.Clone(d.keys), values: slices.Clone(d.values), Hint: d.Hint,
	}
}

// mapValues copies a collection with f applied to each element. Anything else is returned as it is.
func (vm valueMaker) mapValues(v Value, f func(Value) Value) Value {
	vm.enter()
	defer vm.leave()
	var elements []Value
	switch c := v.(type) {
	case *List:
		l := vm.list(slices.Clone(c.Items))
		l.Pos, l.lines, l.tuple, l.fields = c.Pos, c.lines, c.tuple, c.fields
		v, elements = l, l.Items
	case *Dict:
		d := vm.cloneDict(c)
		v, elements = d, d.values
	}
	for i := range elements {
		elements[i] = f(elements[i])
	}
	return v
}

func (vm valueMaker) deepCopy(v Value) Value { return vm.mapValues(v, vm.deepCopy) }

// items returns what a loop over v visits. The caller must not alter the slice.
func (vm valueMaker) items(v Value) []Value {
	var items []Value
	switch v := vm.defined(v).(type) {
	case *List:
		items = v.Items
	case *Dict:
		items = v.keys
	case string:
		vm.alloc(len(v), 2*itemBytes)
		items = make([]Value, 0, len(v))
		for _, r := range v {
			items = append(items, string(r))
		}
	default:
		panic(vm.errorf("cannot loop over %s", TypeName(v)))
	}
	vm.tick(len(items))
	return items
}

func (vm valueMaker) mapping(v Value) *Dict {
	d, ok := vm.defined(v).(*Dict)
	if !ok {
		panic(vm.errorf("expected a mapping, found %s", TypeName(v)))
	}
	return d
}

func (vm valueMaker) integer(v Value) int {
	n, ok := asInt(vm.defined(v))
	if !ok {
		panic(vm.errorf("expected an integer, found %s%s", TypeName(v), numberHint(v)))
	}
	// Clamp so that the sum of two results cannot overflow. No real length or index is that large.
	return int(max(min(n, math.MaxInt>>2), math.MinInt>>2))
}

func (vm valueMaker) number(v Value) float64 {
	f, ok := asFloat(vm.defined(v))
	if !ok {
		panic(vm.errorf("expected a number, found %s%s", TypeName(v), numberHint(v)))
	}
	return f
}

// numberHint returns advice if an operand is a numeric string, a common mistake: a calculated variable is a string.
func numberHint(operands ...Value) string {
	for _, v := range operands {
		if s, ok := v.(string); ok {
			if _, ok := parseFloat(s); ok {
				return "; add `| int` or `| float` to a number that is held as text"
			}
		}
	}
	return ""
}

func asInt(v Value) (int64, bool) {
	switch v := v.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func asFloat(v Value) (float64, bool) {
	if f, ok := v.(float64); ok {
		return f, true
	}
	n, ok := asInt(v)
	return float64(n), ok
}

func (vm valueMaker) truthy(v Value) bool {
	switch v := vm.defined(v).(type) {
	case nil:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case *List:
		return len(v.Items) > 0
	case *Dict:
		return v.Len() > 0
	}
	return true
}

func (vm valueMaker) length(v Value) int {
	switch v := vm.defined(v).(type) {
	case string:
		vm.tick(len(v) / bytesPerStep)
		return utf8.RuneCountInString(v)
	case *List:
		return len(v.Items)
	case *Dict:
		return v.Len()
	}
	panic(vm.errorf("%s has no length", TypeName(v)))
}
