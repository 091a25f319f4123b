package jinja

import (
	"slices"
	"strings"
)

// parser parses the statements of a template.
type parser struct {
	exprParser
	template *template
	// loops is the number of loops around the current statement.
	loops int
}

// statements parses up to a tag that starts with one of the given words, and returns that word.
func (p *parser) statements(opener token, until ...string) ([]stmt, string) {
	defer func(pos Pos) { p.env.pos = pos }(p.env.pos)
	p.enter()
	defer p.env.leave()
	var body []stmt
	for {
		at := p.here()
		switch t := p.next(); t.kind {
		case tokenText:
			body = append(body, &textStmt{at, t.text})
		case tokenPrint:
			body = append(body, p.printTag(at))
		case tokenBlock:
			if p.peek().is(until...) {
				return body, p.next().text
			}
			body = append(body, p.statement(at))
		default:
			if len(until) > 0 {
				panic(p.env.traced(Errorf(Pos{p.file, opener.line}, "this %s has no %s", opener.text,
					until[len(until)-1])))
			}
			return body, ""
		}
	}
}

// body ends the opening tag and parses up to and including the closing one.
func (p *parser) body(opener token) []stmt {
	p.endTag()
	// break and continue cannot reach an enclosing loop from inside a macro or a captured block.
	loops := p.loops
	p.loops = pick(opener.text == "with", loops, 0)
	body, _ := p.statements(opener, "end"+opener.text)
	p.loops = loops
	if opener.text == "block" && p.peek().kind == tokenName {
		p.next()
	}
	p.endTag()
	return body
}

var textFilters = strings.Fields("string to_json to_nice_json to_yaml to_nice_yaml tojson pprint")

func (p *parser) printTag(at node) stmt {
	value := p.tuple(p.expression)
	p.endTag()
	if f, ok := value.(*filterExpr); ok && slices.Contains(textFilters, shortName(f.name)) {
		p.template.keepsText = true
	}
	return &printStmt{at, value}
}

func (p *parser) statement(at node) stmt {
	opener := p.peek()
	switch p.name() {
	case "if":
		return p.ifTag(at, opener)
	case "for":
		return p.forTag(at, opener)
	case "set":
		return p.setTag(at, opener)
	case "with":
		return p.withTag(at, opener)
	case "macro":
		m := &macroExpr{node: at, name: p.name(), params: p.parameters()}
		p.macroBody(m, opener)
		return &setStmt{at, &nameExpr{at, m.name}, m}
	case "call":
		return p.callTag(at, opener)
	case "filter":
		block := &captureExpr{node: at}
		value := p.filters(p.filter(block))
		block.body = p.body(opener)
		return &printStmt{at, value}
	case "block":
		block := &blockStmt{node: at, name: p.name()}
		p.accept("scoped")
		block.body = p.body(opener)
		p.template.blocks = append(p.template.blocks, block)
		return block
	}
	s := p.simpleStatement(at, opener.text)
	p.endTag()
	return s
}

// simpleStatement parses a tag that has no body.
func (p *parser) simpleStatement(at node, word string) stmt {
	switch word {
	case "do":
		return &doStmt{at, p.tuple(p.expression)}
	case "break", "continue":
		if p.loops == 0 {
			panic(p.errorf("%s is outside a loop", word))
		}
		return &jumpStmt{at, pick(word == "break", flowBreak, flowContinue)}
	case "extends":
		return &extendsStmt{at, p.expression()}
	case "include":
		s := &includeStmt{node: at, name: p.expression()}
		if s.ignoreMissing = p.accept("ignore"); s.ignoreMissing {
			p.expect("missing")
		}
		s.isolated = !p.context(true)
		return s
	case "import":
		s := &importStmt{node: at, name: p.expression()}
		p.expect("as")
		s.as = p.name()
		s.isolated = !p.context(false)
		return s
	case "from":
		return p.fromTag(at)
	}
	// The message omits the tag's name, which may be part of a password.
	panic(p.errorf("this tag is unknown, or is out of place here"))
}

// context parses an optional "with context" or "without context".
func (p *parser) context(otherwise bool) bool {
	if !p.peek().is("with", "without") {
		return otherwise
	}
	with := p.next().text == "with"
	p.expect("context")
	return with
}

func (p *parser) fromTag(at node) stmt {
	s := &importStmt{node: at, name: p.expression()}
	p.expect("import")
	for more := true; more; more = p.accept(",") {
		name := p.name()
		as := name
		if p.accept("as") {
			as = p.name()
		}
		s.names = append(s.names, [2]string{name, as})
	}
	s.isolated = !p.context(false)
	return s
}

func (p *parser) ifTag(at node, opener token) stmt {
	s := &ifStmt{node: at}
	word := "elif"
	for word == "elif" {
		b := branch{condition: p.tuple(p.expression)}
		p.accept(":")
		p.endTag()
		b.body, word = p.statements(opener, "elif", "else", "endif")
		s.branches = append(s.branches, b)
	}
	s.otherwise = p.elseBranch(opener, word)
	return s
}

func (p *parser) elseBranch(opener token, word string) (body []stmt) {
	if word == "else" {
		p.accept(":")
		p.endTag()
		body, _ = p.statements(opener, "end"+opener.text)
	}
	p.endTag()
	return body
}

func (p *parser) forTag(at node, opener token) stmt {
	s := &forStmt{node: at, target: p.tuple(p.target)}
	p.expect("in")
	s.over = p.tuple(p.or)
	if p.accept("if") {
		s.condition = p.expression()
	}
	s.recursive = p.accept("recursive")
	p.accept(":")
	p.endTag()
	var word string
	p.loops++
	s.body, word = p.statements(opener, "else", "endfor")
	p.loops--
	s.otherwise = p.elseBranch(opener, word)
	return s
}

// target parses something that can be assigned to.
func (p *parser) target() expr {
	p.enter()
	defer p.env.leave()
	at := p.here()
	if p.accept("(") {
		inner := p.tuple(p.target)
		p.expect(")")
		return inner
	}
	name := &nameExpr{at, p.name()}
	if p.accept(".") {
		return &accessExpr{node: at, of: name, key: &constExpr{at, p.name()}, dotted: true}
	}
	return name
}

func (p *parser) setTag(at node, opener token) stmt {
	s := &setStmt{node: at, target: p.tuple(p.target)}
	if p.accept("=") {
		s.value = p.tuple(p.expression)
		p.endTag()
		return s
	}
	block := &captureExpr{node: at}
	s.value = p.filters(block)
	block.body = p.body(opener)
	return s
}

func (p *parser) withTag(at node, opener token) stmt {
	s := &withStmt{node: at}
	for more := p.peek().kind != tokenClose; more; more = p.accept(",") {
		target := p.target()
		p.expect("=")
		s.sets = append(s.sets, &setStmt{at, target, p.expression()})
	}
	s.body = p.body(opener)
	return s
}

func (p *parser) parameters() (params []parameter) {
	p.expect("(")
	p.commaSeparated(")", func() {
		param := parameter{name: p.name()}
		if p.accept("=") {
			param.otherwise = p.expression()
		}
		params = append(params, param)
	})
	return params
}

func (p *parser) macroBody(m *macroExpr, opener token) {
	start := p.at
	m.body = p.body(opener)
	p.env.tick(p.at - start)
	m.variadic = slices.ContainsFunc(p.tokens[start:p.at], func(t token) bool { return t.is("varargs", "kwargs") })
}

func (p *parser) callTag(at node, opener token) stmt {
	block := &macroExpr{node: at, name: "caller"}
	if p.peek().is("(") {
		block.params = p.parameters()
	}
	c, ok := p.expression().(*callExpr)
	if !ok {
		panic(p.errorf("the call tag needs a call of a macro"))
	}
	p.macroBody(block, opener)
	c.args = append(c.args, argumentExpr{name: "caller", value: block})
	return &printStmt{at, c}
}
