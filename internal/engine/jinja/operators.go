package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

// operators has Python's comparisons, arithmetic and subscripts.
type operators struct{ printer }

func (ops operators) compares(op string, a, b Value) bool {
	switch op {
	case "==", "!=":
		return ops.equal(a, b) == (op == "==")
	case "in", "not in":
		return ops.contains(b, a) == (op == "in")
	}
	return ordered(op, ops.compare(a, b))
}

// ordered reports whether the result of a comparison satisfies op.
func ordered(op string, order int) bool {
	switch {
	case op == "!=":
		return order != 0
	case order == 0:
		return strings.HasSuffix(op, "=")
	}
	return op[0] == pick[byte](order < 0, '<', '>')
}

func (ops operators) sign(op string, v Value) Value {
	if f, ok := v.(float64); ok {
		return pick(op == "-", -f, f)
	}
	return ops.operate(op, int64(0), v)
}

func (ops operators) operate(op string, a, b Value) Value {
	a, b = ops.defined(a), ops.defined(b)
	if x, y, ok := both(a, b, asInt); ok && op != "~" {
		return ops.operateInts(op, x, y)
	}
	if x, y, ok := both(a, b, asFloat); ok && op != "~" {
		return ops.operateFloats(op, x, y)
	}
	switch text, isText := a.(string); {
	case op == "~", op == "+" && isText && is[string](b):
		joined := &buffer{env: ops.printer}
		joined.add(ops.str(a), ops.str(b))
		return joined.String()
	case op == "%" && isText:
		return ops.percentFormat(text, b)
	case op == "+":
		if x, y, ok := both(a, b, as[*List]); ok {
			sum := ops.list(slices.Concat(x.Items, y.Items))
			sum.tuple = x.tuple && y.tuple
			return sum
		}
	case op == "-":
		if x, y, ok := both(a, b, asDatetime); ok {
			return ops.timeBetween(x, y)
		}
	case op == "*":
		if v, ok := ops.multiply(a, b); ok {
			return v
		}
		if v, ok := ops.multiply(b, a); ok {
			return v
		}
	}
	panic(ops.errorf("cannot apply %s to %s and %s%s", op, TypeName(a), TypeName(b), numberHint(a, b)))
}

func (ops operators) multiply(sequence, times Value) (Value, bool) {
	if _, ok := asInt(times); !ok {
		return nil, false
	}
	n := max(0, ops.integer(times))
	switch s := sequence.(type) {
	case string:
		return ops.repeat(s, n), true
	case *List:
		ops.alloc(n, len(s.Items)*itemBytes)
		l := ops.list(nil)
		l.Items, l.tuple = slices.Repeat(s.Items, n), s.tuple
		return l, true
	}
	return nil, false
}

func (ops operators) operateInts(op string, x, y int64) Value {
	if op == "/" || (op == "**" && y < 0) || (y == 0 && (op == "//" || op == "%")) {
		return ops.operateFloats(op, float64(x), float64(y))
	}
	a, b := big.NewInt(x), big.NewInt(y)
	switch op {
	case "+":
		a.Add(a, b)
	case "-":
		a.Sub(a, b)
	case "*":
		a.Mul(a, b)
	case "**":
		// Any larger power overflows too, unless the base is 0, 1 or -1, where only parity counts.
		a.Exp(a, big.NewInt(min(y, 64+y%2)), nil)
	default:
		// Python rounds a quotient down, not towards zero.
		remainder := x % y
		a.Quo(a, b)
		if remainder != 0 && (remainder < 0) != (y < 0) {
			remainder += y
			a.Sub(a, big.NewInt(1))
		}
		if op == "%" {
			return remainder
		}
	}
	if !a.IsInt64() {
		panic(ops.errorf("the result of %s does not fit in 64 bits", op))
	}
	return a.Int64()
}

func (ops operators) operateFloats(op string, x, y float64) Value {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		if x != 0 || y >= 0 {
			return math.Pow(x, y)
		}
		y = 0
	}
	if y == 0 {
		panic(ops.errorf("division by zero"))
	}
	if op == "/" {
		return x / y
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	return pick(op == "%", remainder, math.Round((x-remainder)/y))
}

// item returns of[key], if there is one.
func (ops operators) item(of, key Value) (Value, bool) {
	switch c := of.(type) {
	case *Dict:
		return c.Get(ops.key(key))
	case *instance:
		if name, ok := key.(string); ok {
			return c.attr(name)
		}
	case *List:
		if name, ok := key.(string); ok && slices.Contains(c.fields, name) {
			key = int64(slices.Index(c.fields, name))
		}
		if i, ok := index(key, len(c.Items)); ok {
			return c.Items[i], true
		}
	case string:
		if _, ok := asInt(key); ok {
			runes := ops.runes(c)
			if i, ok := index(key, len(runes)); ok {
				return string(runes[i]), true
			}
		}
	}
	return nil, false
}

func (vm valueMaker) runes(s string) []rune {
	const runeBytes = 4
	vm.borrow(len(s), runeBytes)()
	return []rune(s)
}

func index(key Value, length int) (int, bool) {
	i, ok := asInt(key)
	if i < 0 {
		i += int64(length)
	}
	return int(i), ok && i >= 0 && i < int64(length)
}

// attribute follows a path such as "metadata.labels.app" or "ports.0", as filters with an attribute argument do.
func (ops operators) attribute(v, path Value) Value {
	keys := []Value{path}
	if text, ok := path.(string); ok {
		keys = nil
		for part := range strings.SplitSeq(text, ".") {
			n, isIndex := parseInt(part, 10)
			keys = append(keys, pick[Value](isIndex, n, part))
		}
	}
	for _, key := range keys {
		next, ok := ops.item(v, key)
		if !ok {
			return ops.undefinedf("an item is %s without the attribute %s", TypeName(v), ops.repr(path))
		}
		v = next
	}
	return v
}

func (ops operators) slice(of, start, stop, step Value) Value {
	switch s := ops.defined(of).(type) {
	case string:
		part := string(sliced(ops, ops.runes(s), start, stop, step))
		ops.alloc(len(part), 1)
		return part
	case *List:
		l := ops.list(sliced(ops, s.Items, start, stop, step))
		l.tuple = s.tuple
		return l
	}
	panic(ops.errorf("cannot slice %s", TypeName(of)))
}

// sliced is Python's items[start:stop:step]. Nil stands for a bound that is left out.
func sliced[T any](ops operators, items []T, start, stop, step Value) (part []T) {
	stride := 1
	if step != nil {
		if stride = ops.integer(step); stride == 0 {
			panic(ops.errorf("the step of a slice cannot be zero"))
		}
	}
	low, high := pick(stride > 0, 0, -1), pick(stride > 0, len(items), len(items)-1)
	bound := func(v Value, otherwise int) int {
		if v == nil {
			return otherwise
		}
		i := ops.integer(v)
		return min(max(pick(i < 0, i+len(items), i), low), high)
	}
	end := bound(stop, pick(stride > 0, high, low))
	for i := bound(start, pick(stride > 0, low, high)); pick(stride > 0, i < end, i > end); i += stride {
		part = append(part, items[i])
	}
	return part
}
