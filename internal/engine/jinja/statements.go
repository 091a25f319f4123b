package jinja

import "path"

// node is where a statement or expression was written.
type node struct{ pos Pos }

func (n node) position() Pos { return n.pos }

// flow says how a statement ended.
type flow uint8

const (
	flowNormal flow = iota
	flowBreak
	flowContinue
)

type stmt interface {
	position() Pos
	exec(e *evaluator) flow
}

// frame holds the variables that a template has set in one block.
type frame struct {
	parent *frame
	vars   Dict
}

func (e *evaluator) run(body []stmt) flow {
	e.enter()
	defer e.leave()
	for _, s := range body {
		e.pos = s.position()
		e.tick(1)
		if f := s.exec(e); f != flowNormal {
			return f
		}
	}
	return flowNormal
}

// inNewFrame runs f in a new frame, so that the variables f sets are local to it.
func (e *evaluator) inNewFrame(parent *frame, f func()) {
	const stepsPerFrame = 4
	e.tick(stepsPerFrame)
	saved, kept, own := e.frame, e.frameCaptures, e.freeFrames
	if own == nil {
		own = &frame{}
	}
	e.frame, e.freeFrames = own, own.parent
	*own = frame{parent: parent, vars: Dict{keys: own.vars.keys[:0], values: own.vars.values[:0]}}
	f()
	e.frame = saved
	if e.frameCaptures == kept {
		own.parent, e.freeFrames = e.freeFrames, own
	}
}

func (e *evaluator) assign(target expr, v Value) {
	switch t := target.(type) {
	case *nameExpr:
		e.frame.vars.Set(t.name, v)
	case *accessExpr:
		ns, ok := e.defined(e.eval(t.of)).(*instance)
		if !ok || ns.fields == nil {
			panic(e.errorf("only an attribute of a namespace() can be set"))
		}
		e.put(ns.fields, e.eval(t.key), v)
	case *listExpr:
		items := e.items(v)
		if len(items) != len(t.items) {
			panic(e.errorf("cannot unpack %d values into %d names", len(items), len(t.items)))
		}
		for i, item := range items {
			e.assign(t.items[i], item)
		}
	}
}

type textStmt struct {
	node
	text string
}

func (s *textStmt) exec(e *evaluator) flow {
	e.out.write(s.text, 1)
	return flowNormal
}

type printStmt struct {
	node
	value expr
}

func (s *printStmt) exec(e *evaluator) flow {
	v := e.eval(s.value)
	e.out.print(v)
	if e.copies != nil && e.out.hasValue {
		// Copy the value: the output keeps a reference to it, and the template may still modify it.
		e.out.value = e.deepCopy(e.out.value)
	}
	return flowNormal
}

type doStmt struct {
	node
	value expr
}

func (s *doStmt) exec(e *evaluator) flow {
	e.eval(s.value)
	return flowNormal
}

type jumpStmt struct {
	node
	flow flow
}

func (s *jumpStmt) exec(*evaluator) flow { return s.flow }

type setStmt struct {
	node
	target, value expr
}

func (s *setStmt) exec(e *evaluator) flow {
	e.assign(s.target, e.eval(s.value))
	return flowNormal
}

type withStmt struct {
	node
	sets []*setStmt
	body []stmt
}

func (s *withStmt) exec(e *evaluator) (f flow) {
	values := make([]Value, len(s.sets))
	for i, set := range s.sets {
		values[i] = e.eval(set.value)
	}
	e.inNewFrame(e.frame, func() {
		for i, set := range s.sets {
			e.assign(set.target, values[i])
		}
		f = e.run(s.body)
	})
	return f
}

type branch struct {
	condition expr
	body      []stmt
}

type ifStmt struct {
	node
	branches  []branch
	otherwise []stmt
}

func (s *ifStmt) exec(e *evaluator) flow {
	for _, b := range s.branches {
		if e.truthy(e.eval(b.condition)) {
			return e.run(b.body)
		}
	}
	return e.run(s.otherwise)
}

type blockStmt struct {
	node
	name string
	body []stmt
}

func (s *blockStmt) exec(e *evaluator) flow {
	versions := e.blocks[s.name]
	e.runBlock(pick(len(versions) > 0, versions, []*blockStmt{s}))
	return flowNormal
}

// runBlock runs the first of the versions of a block; super() runs the next.
func (e *evaluator) runBlock(versions []*blockStmt) {
	e.inNewFrame(e.frame, func() {
		if len(versions) > 1 {
			e.frame.vars.Set("super",
				&function{func(arguments) Value { return e.capture(func() { e.runBlock(versions[1:]) }) }})
		}
		e.run(versions[0].body)
	})
}

// findTemplate loads the first of the named templates that exists, or returns nil.
func (e *evaluator) findTemplate(names Value, optional bool) *template {
	candidates := e.oneOrMany(names)
	near := path.Dir(e.pos.File)
	for _, name := range candidates {
		if found, ok := e.loader.find(e.str(name), near, "templates", "."); ok {
			return e.loader.load(found)
		}
	}
	if !optional {
		panic(e.errorf("no template %s is found beside this one, in templates/ or at the root", e.repr(names)))
	}
	return nil
}

type extendsStmt struct {
	node
	name expr
}

func (s *extendsStmt) exec(e *evaluator) flow {
	e.runTemplate(e.findTemplate(e.eval(s.name), false))
	return flowNormal
}

// runOther runs another template in a frame of its own, and returns its output and the variables that it set.
func (e *evaluator) runOther(t *template, isolated bool) (text string, exported *Dict) {
	pos, blocks := e.pos, e.blocks
	e.blocks = nil
	e.inNewFrame(pick(isolated, nil, e.frame), func() {
		e.frameCaptures++
		text, exported = e.capture(func() { e.runTemplate(t) }), &e.frame.vars
	})
	e.pos, e.blocks = pos, blocks
	return text, exported
}

type includeStmt struct {
	node
	name                    expr
	ignoreMissing, isolated bool
}

func (s *includeStmt) exec(e *evaluator) flow {
	if t := e.findTemplate(e.eval(s.name), s.ignoreMissing); t != nil {
		text, _ := e.runOther(t, s.isolated)
		e.out.print(text)
	}
	return flowNormal
}

type importStmt struct {
	node
	name expr
	// as is the alias of the whole template. names holds each imported name with its alias.
	as       string
	names    [][2]string
	isolated bool
}

func (s *importStmt) exec(e *evaluator) flow {
	_, exported := e.runOther(e.findTemplate(e.eval(s.name), false), s.isolated)
	if s.as != "" {
		e.frame.vars.Set(s.as, dictObject("template", exported))
	}
	for _, pair := range s.names {
		v, ok := exported.Get(pair[0])
		if !ok {
			v = e.undefinedf("the imported template does not define %q", pair[0])
		}
		e.frame.vars.Set(pair[1], v)
	}
	return flowNormal
}
