package jinja

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// centerPython is the alignment of str.center. It differs from '^' when both the width and the padding are odd: the
// extra space goes on the left.
const centerPython = 'c'

// pad aligns s as Python's format specifications do.
func (pr printer) pad(s string, width int, fill string, align byte) string {
	missing := max(0, width-pr.length(s))
	left := missing
	switch align {
	case '<':
		left = 0
	case '^':
		left = missing / 2
	case centerPython:
		left = missing/2 + missing&width&1
	case '=':
		prefix := signAndBase.FindString(s)
		return prefix + pr.repeat(fill, missing) + s[len(prefix):]
	}
	return pr.repeat(fill, left) + s + pr.repeat(fill, missing-left)
}

var signAndBase = regexp.MustCompile(`^[-+ ]?(0[xXob])?`)

// formatSpec is how one value is to be written.
type formatSpec struct {
	fill, sign, grouping string
	align, verb          byte
	alternate            bool
	// precision is -1 if there is none.
	width, precision int
}

func (pr printer) formatSize(digits string, otherwise int) int {
	if digits == "" {
		return otherwise
	}
	n, err := strconv.Atoi(digits)
	pr.checkTextSize(pick(err == nil, n, math.MaxInt), 1)
	pr.tick(n / bytesPerStep)
	return n
}

func (pr printer) format(v Value, spec formatSpec) string {
	if spec.verb == 's' {
		s := pr.str(v)
		if spec.precision >= 0 {
			runes := pr.runes(s)
			s = string(runes[:min(len(runes), spec.precision)])
		}
		return pr.pad(s, spec.width, spec.fill, cmp.Or(spec.align, '<'))
	}
	digits, negative := strings.CutPrefix(pr.formatNumber(v, spec), "-")
	if spec.grouping != "" {
		whole := len(digits) - len(strings.TrimLeft(digits, "0123456789"))
		for i := whole - 3; i > 0; i -= 3 {
			digits = digits[:i] + spec.grouping + digits[i:]
		}
	}
	if spec.alternate && strings.IndexByte("xXob", spec.verb) >= 0 {
		digits = "0" + string(spec.verb) + digits
	}
	return pr.pad(pick(negative, "-", strings.Trim(spec.sign, "-"))+digits, spec.width, spec.fill,
		cmp.Or(spec.align, '>'))
}

func (pr printer) formatNumber(v Value, spec formatSpec) string {
	f, precision := pr.number(v), pick(spec.precision < 0, 6, spec.precision)
	n, isInt := asInt(v)
	switch spec.verb {
	case 'e', 'E', 'f', 'g', 'G':
		return strconv.FormatFloat(f, spec.verb, precision, 64)
	case 'F':
		return strconv.FormatFloat(f, 'f', precision, 64)
	case '%':
		return strconv.FormatFloat(f*100, 'f', precision, 64) + "%"
	case 0:
		return pick(spec.precision < 0, pr.repr(v), strconv.FormatFloat(f, 'g', precision, 64))
	}
	if !isInt {
		n = pr.truncate(f)
	}
	switch spec.verb {
	case 'd', 'i', 'u', 'n':
		return strconv.FormatInt(n, 10)
	case 'b', 'o', 'x':
		return strconv.FormatInt(n, map[byte]int{'b': 2, 'o': 8, 'x': 16}[spec.verb])
	case 'X':
		return strings.ToUpper(strconv.FormatInt(n, 16))
	case 'c':
		return string(rune(n))
	}
	panic(pr.errorf("there is no format %q", spec.verb))
}

var percentDirective = regexp.MustCompile(`^%(\([^)]*\))?([-#0 +]*)(\*|\d*)(\.(?:\*|\d*))?[hlL]?([a-zA-Z%])`)

// percentFormat is Python's format % values.
func (pr printer) percentFormat(format string, values Value) string {
	queue := []Value{values}
	if t, ok := values.(*List); ok && t.tuple {
		queue = t.Items
	}
	next := func() (v Value) {
		if len(queue) == 0 {
			panic(pr.errorf("the format needs more values than it is given"))
		}
		v, queue = queue[0], queue[1:]
		return v
	}
	b := &buffer{env: pr}
	for i := strings.IndexByte(format, '%'); i >= 0; i = strings.IndexByte(format, '%') {
		m := percentDirective.FindStringSubmatch(format[i:])
		if m == nil {
			panic(pr.errorf("the format has a %% that starts no directive; write %%%% for the sign itself"))
		}
		pr.tick(10 + len(m[0]))
		b.add(format[:i], pr.percentDirective(m, values, next))
		format = format[i+len(m[0]):]
	}
	if len(queue) > 0 && !is[*Dict](values) {
		panic(pr.errorf("the format is given more values than it needs"))
	}
	b.add(format)
	return b.String()
}

func (pr printer) percentDirective(m []string, values Value, next func() Value) string {
	key, flags, verb := m[1], m[2], m[5][0]
	if verb == '%' {
		return "%"
	}
	size := func(digits string, otherwise int) int {
		if digits == "*" {
			digits = strconv.Itoa(max(0, pr.integer(next())))
		}
		return pr.formatSize(digits, otherwise)
	}
	spec := formatSpec{
		fill: " ", align: '>', verb: verb, alternate: strings.Contains(flags, "#"), width: size(m[3], 0),
		precision: size(strings.TrimPrefix(m[4], "."), pick(m[4] == "", -1, 0)),
	}
	spec.sign = pick(strings.Contains(flags, "+"), "+", pick(strings.Contains(flags, " "), " ", ""))
	var v Value
	if key == "" {
		v = next()
	} else if field, ok := pr.mapping(values).Get(key[1 : len(key)-1]); ok {
		v = field
	} else {
		panic(pr.missingField(key[1 : len(key)-1]))
	}
	switch {
	case verb == 'r' || verb == 'a':
		v, spec.verb = pr.repr(v), 's'
	case verb == 'c' && is[string](v):
		spec.verb = 's'
	}
	switch {
	case strings.Contains(flags, "-"):
		spec.align = '<'
	case strings.Contains(flags, "0") && spec.verb != 's':
		spec.fill, spec.align = "0", '='
	}
	return pr.format(v, spec)
}

func (pr printer) missingField(key Value) *Error {
	return pr.errorf("the format needs the field %s, which it is not given", pr.repr(key))
}

func (ops operators) formatField(of, key Value) Value {
	v, ok := ops.item(of, key)
	if !ok {
		panic(ops.missingField(key))
	}
	return v
}

var (
	braceField = regexp.MustCompile(`^\{([^{}!:]*)(?:!([rsa]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}`)
	braceSpec  = regexp.MustCompile(`^(?:(.)?([<>=^]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(?:\.(\d+))?([a-zA-Z%]?)$`)
)

// braceFormat is Python's str.format.
func (ops operators) braceFormat(format string, args arguments) string {
	return (&braceFormatter{operators: ops, args: args}).expand(format)
}

type braceFormatter struct {
	operators
	args arguments
	// next is the index of the argument that an empty field takes.
	next int64
}

func (f *braceFormatter) expand(format string) string {
	b := &buffer{env: f.printer}
	for i := strings.IndexAny(format, "{}"); i >= 0; i = strings.IndexAny(format, "{}") {
		b.add(format[:i])
		if format = format[i:]; len(format) > 1 && format[1] == format[0] {
			b.add(format[:1])
			format = format[2:]
			continue
		}
		m := braceField.FindStringSubmatch(format)
		if m == nil {
			panic(f.errorf("the format has a brace without its partner; double a brace that is meant as text"))
		}
		f.tick(10 + len(m[0]))
		v := f.field(m[1])
		if m[2] != "" {
			v = pick(m[2] == "s", f.str, f.repr)(v)
		}
		b.add(f.format(v, f.spec(f.expand(m[3]), v)))
		format = format[len(m[0]):]
	}
	b.add(format)
	return b.String()
}

func (f *braceFormatter) field(name string) Value {
	var v Value
	for i, part := range strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(name), ".") {
		n, isIndex := parseInt(part, 10)
		if i == 0 {
			if part == "" {
				n, isIndex = f.next, true
				f.next++
			}
			v = pick[Value](isIndex, &List{Items: f.args.positional}, &f.args.keywords)
		}
		v = f.formatField(v, pick[Value](isIndex, n, part))
	}
	return v
}

func (f *braceFormatter) spec(text string, v Value) formatSpec {
	m := braceSpec.FindStringSubmatch(text)
	if m == nil {
		panic(f.errorf("the format has a specification that is not valid"))
	}
	first := func(s string) byte { return (s + "\x00")[0] }
	spec := formatSpec{
		fill: cmp.Or(m[1], m[5], " "), align: first(m[2]), sign: m[3], alternate: m[4] != "", grouping: m[7],
		width: f.formatSize(m[6], 0), precision: f.formatSize(m[8], -1), verb: first(m[9]),
	}
	if spec.verb == 0 && !is[int64](v) && !is[float64](v) {
		spec.verb = 's'
	}
	if m[5] != "" && spec.align == 0 && spec.verb != 's' {
		spec.align = '='
	}
	return spec
}
