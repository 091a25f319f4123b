package jinja

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// printer turns values into text, as Python does.
type printer struct{ valueMaker }

// str is Python's str.
func (pr printer) str(v Value) string {
	if s, ok := pr.defined(v).(string); ok {
		return s
	}
	if o, ok := v.(*instance); ok && o.text != "" {
		return o.text
	}
	return pr.repr(v)
}

// repr is Python's repr.
func (pr printer) repr(v Value) string {
	b := &buffer{env: pr}
	pr.writeRepr(b, v)
	return b.String()
}

func (pr printer) writeRepr(b *buffer, v Value) {
	pr.enter()
	defer pr.leave()
	switch v := pr.defined(v).(type) {
	case nil:
		b.add("None")
	case bool:
		b.add(pick(v, "True", "False"))
	case int64:
		b.add(strconv.FormatInt(v, 10))
	case float64:
		b.add(floatText(v))
	case string:
		b.add(quotePython(v))
	case *List:
		b.add(pick(v.tuple, "(", "["))
		for i, item := range v.Items {
			b.add(pick(i > 0, ", ", ""))
			pr.writeRepr(b, item)
		}
		b.add(pick(v.tuple && len(v.Items) == 1, ",", ""), pick(v.tuple, ")", "]"))
	case *Dict:
		b.add("{")
		for i, key := range v.keys {
			b.add(pick(i > 0, ", ", ""))
			pr.writeRepr(b, key)
			b.add(": ")
			pr.writeRepr(b, v.values[i])
		}
		b.add("}")
	default:
		panic(pr.errorf("cannot print %s; for a key that has the name of a method, write x['name']", TypeName(v)))
	}
}

// pick is the conditional operator.
func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 0):
		return pick(f > 0, "inf", "-inf")
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	s := strconv.FormatFloat(f, 'f', -1, 64)
	return s + pick(strings.Contains(s, "."), "", ".0")
}

func quotePython(s string) string {
	quote := pick(strings.Contains(s, "'") && !strings.Contains(s, `"`), '"', '\'')
	var b strings.Builder
	b.WriteRune(quote)
	for _, r := range s {
		switch i := strings.IndexRune("\n\r\t", r); {
		case r == quote || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case i >= 0:
			b.WriteString(`\` + "nrt"[i:i+1])
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(hexEscape(r, "x"))
		}
	}
	b.WriteRune(quote)
	return b.String()
}

// hexEscape writes a character as Python and YAML do. The verb chooses the case of the digits.
func hexEscape(r rune, verb string) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02`+verb, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04`+verb, r)
	}
	return fmt.Sprintf(`\U%08`+verb, r)
}

// fingerprint returns a string that is the same for equal values, so that set operations run in linear time.
func (pr printer) fingerprint(v Value) string {
	pr.enter()
	defer pr.leave()
	var parts []string
	b := &buffer{env: pr}
	switch v := pr.defined(v).(type) {
	case string:
		b.add(strconv.Itoa(len(v)), "'", v)
		return b.String()
	case *List:
		b.add(pick(v.tuple, "(", "["))
		for _, item := range v.Items {
			parts = append(parts, pr.fingerprint(item))
		}
	case *Dict:
		b.add("{")
		for key, value := range v.All() {
			parts = append(parts, pr.fingerprint(key)+":"+pr.fingerprint(value))
		}
		slices.Sort(parts)
	default:
		return pr.repr(hashKey(v))
	}
	for _, part := range parts {
		b.add(part, ",")
	}
	b.add("]")
	return b.String()
}

func as[T any](v Value) (T, bool) {
	t, ok := v.(T)
	return t, ok
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func both[T any](a, b Value, convert func(Value) (T, bool)) (T, T, bool) {
	x, okA := convert(a)
	y, okB := convert(b)
	return x, y, okA && okB
}

// parseFloat is Python's float of a text.
func parseFloat(s string) (float64, bool) {
	s = strings.TrimSpace(s)
	if strings.ContainsAny(s, "xXpP") {
		return 0, false
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil
}
