package jinja

import (
	"regexp"
	"slices"
	"strings"
)

// query is a compiled JMESPath expression, the language of json_query. It is implemented here because neither
// jmespath/go-jmespath 0.4.0 nor its community fork 1.1.1 is usable: `*` returns a mapping's values in random order,
// which would show as drift; comparisons do not work on an int64; and they can be neither limited nor cancelled, so
// that a query of 185 bytes allocates 876 MiB.
type query func(current Value) Value

type queryParser struct {
	*evaluator
	tokens []string
}

var (
	queryToken = regexp.MustCompile(`^(?s)(?:[A-Za-z_]\w*|-?\d+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` +
		"`(?:\\\\.|[^`\\\\])*`" +
		`|\[\?|\[\]|\|\||&&|[=!<>]=|[-.*@&|!<>,:(){}\[\]])`)
	// queryPower is each token's left binding power: the higher, the tighter it binds.
	queryPower = map[string]int{
		"|": 1, "||": 2, "&&": 3, "==": 5, "!=": 5, "<": 5, "<=": 5, ">": 5, ">=": 5, "[]": flattenPower, "[?": 21,
		".": 40, "[": 55,
	}
)

const (
	flattenPower    = 9
	projectionPower = 20
	notPower        = 45
)

func parseQuery(e *evaluator, source string) query {
	p := &queryParser{evaluator: e}
	for source = strings.TrimSpace(source); source != ""; source = strings.TrimSpace(source) {
		t := queryToken.FindString(source)
		if t == "" {
			panic(p.invalid())
		}
		e.tick(10 + len(t))
		p.tokens, source = append(p.tokens, t), source[len(t):]
	}
	q := p.expression(0)
	p.expect("")
	return q
}

func (p *queryParser) invalid() *Error {
	return p.errorf("json_query is given an expression that is not valid JMESPath")
}

func (p *queryParser) peek(n int) string {
	if n >= len(p.tokens) {
		return ""
	}
	return p.tokens[n]
}

func (p *queryParser) next() string {
	t := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

func (p *queryParser) accept(t string) bool { return p.peek(0) == t && p.next() == t }

func (p *queryParser) expect(t string) {
	if !p.accept(t) {
		panic(p.invalid())
	}
}

func identity(v Value) Value { return v }

// counted makes q subject to the limits.
func (p *queryParser) counted(q query) query {
	return func(v Value) Value {
		p.enter()
		defer p.leave()
		return q(p.defined(v))
	}
}

func (p *queryParser) expression(power int) query {
	p.enter()
	defer p.leave()
	q := p.counted(p.prefix(p.next()))
	for queryPower[p.peek(0)] > power {
		q = p.counted(p.infix(q, p.next()))
	}
	return q
}

func (p *queryParser) prefix(t string) query {
	switch t {
	case "":
		panic(p.invalid())
	case "@":
		return identity
	case "[]", "[?":
		return p.infix(identity, t)
	case "*":
		return p.project(identity, mappingValues, projectionPower)
	case "[":
		if _, isIndex := parseInt(p.peek(0), 10); isIndex || p.peek(0) == ":" ||
			(p.peek(0) == "*" && p.peek(1) == "]") {
			return p.bracket(identity)
		}
		return p.multiList()
	case "{":
		return p.multiHash()
	case "(":
		q := p.expression(0)
		p.expect(")")
		return q
	case "!":
		q := p.expression(notPower)
		return func(v Value) Value { return !p.isTrue(q(v)) }
	case "&":
		q := p.expression(0)
		reference := &function{func(args arguments) Value { return q(append(args.positional, nil)[0]) }}
		return func(Value) Value { return reference }
	}
	return p.term(t)
}

// term is a literal, a function call or a field.
func (p *queryParser) term(t string) query {
	if quote := t[:1]; quote == "'" || quote == "`" {
		text := strings.ReplaceAll(t[1:len(t)-1], `\`+quote, quote)
		var literal Value = text
		if quote == "`" {
			if v, err := newReader(p.valueMaker, "", false).json(text); err == nil {
				literal = v
			}
		}
		return func(Value) Value { return literal }
	}
	name := p.identifier(t)
	if p.accept("(") {
		args := p.separated(")")
		return func(v Value) Value { return callQueryFunction(p.evaluator, name, p.each(args, v).Items) }
	}
	return func(v Value) Value {
		if d, ok := v.(*Dict); ok {
			v, _ = d.Get(name)
			return v
		}
		return nil
	}
}

func (p *queryParser) identifier(t string) string {
	if strings.HasPrefix(t, `"`) {
		if v, err := newReader(p.valueMaker, "", false).json(t); err == nil {
			return p.str(v)
		}
	}
	if t == "" || !isNameRune(rune(t[0])) || t[0] <= '9' {
		panic(p.invalid())
	}
	return t
}

func (p *queryParser) infix(left query, t string) query {
	switch t {
	case ".":
		if p.accept("*") {
			return p.project(left, mappingValues, projectionPower)
		}
		right := p.afterDot(queryPower[t])
		return func(v Value) Value { return right(left(v)) }
	case "[":
		return p.bracket(left)
	case "[]":
		return p.project(left, listItems(func(items []Value) []Value {
			flat := p.list(nil)
			p.flatten(flat, items, 1, false)
			return flat.Items
		}), flattenPower)
	case "[?":
		condition := p.expression(0)
		p.expect("]")
		return p.project(left, listItems(func(items []Value) []Value {
			return slices.DeleteFunc(slices.Clone(items), func(item Value) bool { return !p.isTrue(condition(item)) })
		}), queryPower[t])
	}
	right := p.expression(queryPower[t])
	return func(v Value) Value {
		switch l := left(v); {
		case t == "|":
			return right(l)
		case t != "||" && t != "&&":
			return p.relate(t, l, right(v))
		case p.isTrue(l) == (t == "||"):
			return l
		}
		return right(v)
	}
}

// isTrue applies JMESPath's truthiness, in which every number is true, even 0.
func (p *queryParser) isTrue(v Value) bool { return is[int64](v) || is[float64](v) || p.truthy(v) }

func (p *queryParser) relate(op string, a, b Value) Value {
	sameType := queryType(a) == queryType(b)
	switch {
	case op == "==" || op == "!=":
		return (sameType && p.equal(a, b)) == (op == "==")
	case sameType && (queryType(a) == "number" || queryType(a) == "string"):
		return ordered(op, p.compare(a, b))
	}
	return nil
}

func (p *queryParser) afterDot(power int) query {
	switch t := p.peek(0); {
	case p.accept("["):
		return p.multiList()
	case p.accept("{"):
		return p.multiHash()
	case t != "*":
		p.identifier(t)
	}
	return p.expression(power)
}

// bracket parses [*], an index or a slice.
func (p *queryParser) bracket(left query) query {
	if p.accept("*") {
		p.expect("]")
		return p.project(left, listItems(slices.Clip[[]Value]), projectionPower)
	}
	var bounds [3]Value
	colons := 0
	for !p.accept("]") {
		t := p.next()
		if n, ok := parseInt(t, 10); ok && bounds[colons] == nil {
			bounds[colons] = n
		} else if colons++; t != ":" || colons == len(bounds) {
			panic(p.invalid())
		}
	}
	if colons > 0 {
		return p.project(left, listItems(func(items []Value) []Value {
			return sliced(p.operators, items, bounds[0], bounds[1], bounds[2])
		}), projectionPower)
	}
	return func(v Value) Value {
		if l, ok := left(v).(*List); ok {
			v, _ = p.item(l, bounds[0])
			return v
		}
		return nil
	}
}

func mappingValues(v Value) ([]Value, bool) {
	if d, ok := v.(*Dict); ok {
		return d.values, true
	}
	return nil, false
}

func listItems(choose func([]Value) []Value) func(Value) ([]Value, bool) {
	return func(v Value) ([]Value, bool) {
		if l, ok := v.(*List); ok {
			return choose(l.Items), true
		}
		return nil, false
	}
}

// project applies the rest of the path to each element of what left gives, and drops the nulls.
func (p *queryParser) project(left query, elements func(Value) ([]Value, bool), power int) query {
	p.enter()
	defer p.leave()
	right := p.counted(identity)
	if p.accept(".") {
		right = p.afterDot(power)
	} else if queryPower[p.peek(0)] > flattenPower {
		right = p.expression(power)
	}
	return func(v Value) Value {
		items, ok := elements(left(v))
		if !ok {
			return nil
		}
		results := p.list(nil)
		for _, item := range items {
			if result := right(item); result != nil {
				p.push(results, result)
			}
		}
		return results
	}
}

func (p *queryParser) separated(closer string) (queries []query) {
	for !p.accept(closer) {
		if len(queries) > 0 {
			p.expect(",")
		}
		queries = append(queries, p.expression(0))
	}
	return queries
}

func (p *queryParser) each(queries []query, v Value) *List {
	results := p.list(nil)
	for _, q := range queries {
		p.push(results, q(v))
	}
	return results
}

func (p *queryParser) multiList() query {
	queries := p.separated("]")
	return p.counted(func(v Value) Value {
		if v == nil {
			return nil
		}
		return p.each(queries, v)
	})
}

func (p *queryParser) multiHash() query {
	var names []string
	var queries []query
	for more := true; more; more = p.accept(",") {
		names = append(names, p.identifier(p.next()))
		p.expect(":")
		queries = append(queries, p.expression(0))
	}
	p.expect("}")
	return p.counted(func(v Value) Value {
		if v == nil {
			return nil
		}
		d := p.dict()
		for i, q := range queries {
			p.put(d, names[i], q(v))
		}
		return d
	})
}
