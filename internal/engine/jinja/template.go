package jinja

import (
	"slices"
	"strings"
)

// template is a parsed template.
type template struct {
	pos  Pos
	body []stmt
	// blocks are the named blocks, which a template that extends this one may replace.
	blocks []*blockStmt
	// newlines is the number of newlines that the source ends with.
	newlines int
	// bareName says that the template is one variable and nothing else.
	bareName bool
	// keepsText is set if the template prints the result of a filter such as to_json, which must stay a string.
	keepsText bool
	// mutates is set if the template may modify a list or mapping in place.
	mutates bool
}

type templateKey struct {
	pos        Pos
	text       string
	inVariable bool
}

// loader reads the repository's files, and parses each template once.
type loader struct {
	*budget
	tree      Tree
	templates map[templateKey]*template
}

// load parses a file of the tree, once.
func (ld *loader) load(name string) *template {
	key := templateKey{pos: Pos{File: name}}
	if _, ok := ld.templates[key]; !ok {
		ld.templates[key] = ld.compile(templateKey{pos: Pos{File: name, Line: 1}, text: ld.readFile(name)})
	}
	return ld.templates[key]
}

func (ld *loader) readFile(name string) string {
	text, err := ld.tree.Text(name)
	ld.must(err)
	ld.alloc(len(text), 1)
	return text
}

func (ld *loader) compile(key templateKey) *template {
	if t, ok := ld.templates[key]; ok {
		return t
	}
	source := strings.ReplaceAll(key.text, "\r\n", "\n")
	t := &template{pos: key.pos, newlines: trailingNewlines(source)}
	l := &lexer{syntax: ansibleSyntax, env: ld.budget, source: strings.TrimSuffix(source, "\n"), pos: key.pos}
	l.literalBackslashes = key.inVariable
	l.header()
	l.template()
	l.emit(tokenEOF, "")

	p := &parser{exprParser: exprParser{tokenStream{env: ld.budget, file: key.pos.File, tokens: l.tokens}}, template: t}
	t.body, _ = p.statements(token{})
	t.mutates = slices.ContainsFunc(l.tokens, mayMutate)
	if len(t.body) == 1 {
		only, ok := t.body[0].(*printStmt)
		t.bareName = ok && is[*nameExpr](only.value)
	}
	ld.templates[key] = t
	return t
}

// parseLiteral parses text as one expression.
func (ld *loader) parseLiteral(text string, pos Pos) expr {
	l := &lexer{syntax: ansibleSyntax, env: ld.budget, source: text, pos: pos}
	l.tag("")
	l.emit(tokenEOF, "")
	p := &exprParser{tokenStream{env: ld.budget, file: pos.File, tokens: l.tokens}}
	x := p.expression()
	p.expectKind(tokenEOF, "the end")
	return x
}

var mutators = strings.Fields(
	"append extend insert pop popitem remove clear sort reverse update setdefault include import extends")

func mayMutate(t token) bool {
	return (t.kind == tokenName || t.kind == tokenString) && slices.Contains(mutators, t.text)
}

func trailingNewlines(s string) int { return len(s) - len(strings.TrimRight(s, "\n")) }

// restoreNewlines makes the output end with as many newlines as the source, as Ansible does.
func (t *template) restoreNewlines(text string) string {
	return text + strings.Repeat("\n", max(0, t.newlines-trailingNewlines(text)))
}

// header applies a first line such as `#jinja2: lstrip_blocks: True, variable_start_string: "[%"`.
func (l *lexer) header() {
	if !l.accept("#jinja2:") {
		return
	}
	delimiters := map[string]*string{
		"variable_start_string": &l.printOpen, "variable_end_string": &l.printClose,
		"block_start_string": &l.blockOpen, "block_end_string": &l.blockClose,
		"comment_start_string": &l.commentOpen, "comment_end_string": &l.commentClose,
	}
	flags := map[string]*bool{
		"trim_blocks": &l.trimBlocks, "lstrip_blocks": &l.lstripBlocks, "keep_trailing_newline": new(bool),
	}
	line, _, _ := strings.Cut(l.rest(), "\n")
	for setting := range strings.SplitSeq(line, ",") {
		name, value, _ := strings.Cut(setting, ":")
		name, value = strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `'"`)
		switch {
		case delimiters[name] != nil && value != "" && len(value) <= 16:
			*delimiters[name] = value
		case flags[name] != nil:
			*flags[name] = strings.EqualFold(value, "true")
		case name != "":
			panic(l.errorf("the #jinja2 line cannot set %q to that value", name))
		}
	}
	l.advance(len(line))
	l.accept("\n")
}

// output collects what a template prints.
type output struct {
	buffer
	pieces int
	// value is the first piece, if an expression printed it. It is converted to text only when needed, so that a
	// variable that merely refers to a large mapping costs nothing.
	value    Value
	hasValue bool
	// lines maps each output line to its source line. midLine is set while the last output line has no newline.
	lines   []int
	midLine bool
}

func (e *evaluator) newOutput() *output { return &output{buffer: buffer{env: e.printer}} }

func (o *output) print(v Value) {
	v = o.env.defined(v)
	switch {
	case v == "":
	case o.pieces == 0 && !is[string](v) && !is[*function](v) && !is[*instance](v):
		o.value, o.hasValue, o.pieces = v, true, 1
	case v == nil:
		o.write("", 0)
	default:
		o.write(o.env.str(v), 0)
	}
}

// write appends text. The source line advances by stride for each line of it: 1 for a template's own text, else 0.
func (o *output) write(text string, stride int) {
	o.flush()
	o.pieces++
	o.add(text)
	line := o.env.pos.Line
	for part := range strings.Lines(text) {
		if !o.midLine {
			o.env.alloc(1, 8)
			o.lines = append(o.lines, line)
		}
		o.midLine = !strings.HasSuffix(part, "\n")
		line += stride
	}
}

func (o *output) flush() {
	if o.hasValue {
		o.hasValue = false
		if o.value != nil {
			o.write(o.env.str(o.value), 0)
		}
	}
}

func (o *output) text() string {
	o.flush()
	return o.String()
}

// render runs a template on its own: it sees the scope's variables, and none that its caller has set.
func (e *evaluator) render(t *template, s *scope, source *lazy) *output {
	e.enter()
	defer e.leave()
	saved, savedStack, out := e.activation, e.stack, e.newOutput()
	e.activation = activation{scope: s, frame: &frame{}, out: out}
	e.pos, e.callers = t.pos, append(e.callers, caller{pos: e.pos, lazy: source, scope: s})
	if t.mutates {
		e.copies = map[string]Value{}
	}
	e.runTemplate(t)
	e.activation, e.stack = saved, savedStack
	return out
}

func (e *evaluator) runTemplate(t *template) {
	if len(t.blocks) > 0 && e.blocks == nil {
		e.blocks = map[string][]*blockStmt{}
	}
	for _, b := range t.blocks {
		e.alloc(1, itemBytes)
		e.blocks[b.name] = append(e.blocks[b.name], b)
	}
	for i, s := range t.body {
		if parent, ok := s.(*extendsStmt); ok {
			// What follows may set variables and define macros, but only the parent prints.
			e.capture(func() { e.run(slices.DeleteFunc(slices.Clone(t.body[i+1:]), prints)) })
			e.run([]stmt{parent})
			return
		}
		e.run(t.body[i : i+1])
	}
}

func prints(s stmt) bool { return is[*blockStmt](s) || is[*printStmt](s) }

// capture returns what f prints.
func (e *evaluator) capture(f func()) string {
	saved := e.out
	e.out = e.newOutput()
	f()
	text := e.out.text()
	e.out = saved
	return text
}
