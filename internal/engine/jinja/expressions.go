package jinja

import (
	"fmt"
	"strconv"
)

type expr interface {
	position() Pos
	eval(e *evaluator) Value
}

// eval returns the value of x with every template in it rendered.
func (e *evaluator) eval(x expr) Value { return e.resolve(e.evalShallow(x)) }

// evalShallow may return a collection that still holds templates, so that a.b renders nothing else of a.
func (e *evaluator) evalShallow(x expr) Value {
	saved := e.pos
	e.pos = x.position()
	e.enter()
	v := x.eval(e)
	if l, ok := v.(*lazy); ok {
		v = e.resolve(l)
	}
	e.leave()
	e.pos = saved
	return v
}

type constExpr struct {
	node
	value Value
}

func (x *constExpr) eval(*evaluator) Value { return x.value }

type nameExpr struct {
	node
	name string
}

func (x *nameExpr) eval(e *evaluator) Value {
	for f := e.frame; f != nil; f = f.parent {
		e.tick(1)
		if v, ok := f.vars.Get(x.name); ok {
			return v
		}
	}
	if v, ok := e.copies[x.name]; ok {
		return v
	}
	v, ok := e.variable(x.name)
	if !ok {
		return e.predefined(x.name)
	}
	if e.copies != nil {
		// Rendered variables are shared between templates, so one that alters them works on its own copy.
		v = e.deepCopy(e.resolve(v))
		e.copies[x.name] = v
	}
	return v
}

type listExpr struct {
	node
	items []expr
	tuple bool
}

func (x *listExpr) eval(e *evaluator) Value { return x.build(e, e.eval) }

func (x *listExpr) build(e *evaluator, eval func(expr) Value) Value {
	l := e.list(make([]Value, len(x.items)))
	for i, item := range x.items {
		l.Items[i] = eval(item)
	}
	l.tuple = x.tuple
	return l
}

type dictExpr struct {
	node
	entries [][2]expr
}

func (x *dictExpr) eval(e *evaluator) Value { return x.build(e, e.eval) }

func (x *dictExpr) build(e *evaluator, eval func(expr) Value) Value {
	d := e.dict()
	for _, entry := range x.entries {
		e.put(d, eval(entry[0]), eval(entry[1]))
	}
	return d
}

// captureExpr is the body of a block-form set or filter tag.
type captureExpr struct {
	node
	body []stmt
}

func (x *captureExpr) eval(e *evaluator) (v Value) {
	e.inNewFrame(e.frame, func() { v = e.capture(func() { e.run(x.body) }) })
	return v
}

type conditionalExpr struct {
	node
	condition, then, otherwise expr
}

func (x *conditionalExpr) eval(e *evaluator) Value {
	switch {
	case e.truthy(e.eval(x.condition)):
		return e.evalShallow(x.then)
	case x.otherwise != nil:
		return e.evalShallow(x.otherwise)
	}
	return &undefined{lenient: true}
}

type notExpr struct {
	node
	operand expr
}

func (x *notExpr) eval(e *evaluator) Value { return !e.truthy(e.eval(x.operand)) }

type signExpr struct {
	node
	op      string
	operand expr
}

func (x *signExpr) eval(e *evaluator) Value { return e.sign(x.op, e.eval(x.operand)) }

type binaryExpr struct {
	node
	op          string
	left, right expr
}

func (x *binaryExpr) eval(e *evaluator) Value {
	left := e.eval(x.left)
	if x.op != "and" && x.op != "or" {
		return e.operate(x.op, left, e.eval(x.right))
	}
	if e.truthy(left) == (x.op == "or") {
		return left
	}
	return e.eval(x.right)
}

type compareExpr struct {
	node
	ops      []string
	operands []expr
}

func (x *compareExpr) eval(e *evaluator) Value {
	left := e.eval(x.operands[0])
	for i, op := range x.ops {
		right := e.eval(x.operands[i+1])
		if !e.compares(op, left, right) {
			return false
		}
		left = right
	}
	return true
}

// accessExpr is of.key or of[key].
type accessExpr struct {
	node
	of, key expr
	dotted  bool
}

func (x *accessExpr) eval(e *evaluator) Value { return x.from(e, e.evalShallow(x.of)) }

func (x *accessExpr) from(e *evaluator, of Value) Value {
	if u, ok := of.(*undefined); ok {
		return u
	}
	key := e.defined(e.eval(x.key))
	if v, ok := e.item(of, key); ok {
		return v
	}
	if name, ok := key.(string); ok {
		if m := e.method(of, name); m != nil {
			return m
		}
	}
	if d, ok := of.(*Dict); ok && d.Hint != "" {
		return e.undefinedf("%s is undefined: %s", describe(x), d.Hint)
	}
	return e.undefinedf("%s is undefined: %s is %s without it", describe(x), describe(x.of), TypeName(of))
}

// describe formats an expression for a message. It uses only the template's source, never a variable's value.
func describe(x expr) string {
	switch x := x.(type) {
	case *nameExpr:
		return x.name
	case *accessExpr:
		if c, ok := x.key.(*constExpr); ok && x.dotted {
			return fmt.Sprintf("%s.%v", describe(x.of), c.value)
		}
		return describe(x.of) + "[" + describe(x.key) + "]"
	case *constExpr:
		if s, ok := x.value.(string); ok && len(s) < 100 {
			return quotePython(s)
		}
		if n, ok := x.value.(int64); ok {
			return strconv.FormatInt(n, 10)
		}
	}
	return "(...)"
}

type sliceExpr struct {
	node
	of     expr
	bounds [3]expr
}

func (x *sliceExpr) eval(e *evaluator) Value {
	of := e.eval(x.of)
	var bounds [3]Value
	for i, bound := range x.bounds {
		if bound != nil {
			bounds[i] = e.eval(bound)
		}
	}
	return e.slice(of, bounds[0], bounds[1], bounds[2])
}

// argumentExpr is one argument. Its name is empty, a keyword, "*" or "**".
type argumentExpr struct {
	name  string
	value expr
}

func (e *evaluator) evalArguments(exprs []argumentExpr) (args arguments) {
	for _, x := range exprs {
		switch v := e.eval(x.value); x.name {
		case "":
			args.positional = append(args.positional, v)
		case "*":
			items := e.items(v)
			e.alloc(len(items), itemBytes)
			args.positional = append(args.positional, items...)
		case "**":
			for key, value := range e.mapping(v).All() {
				e.put(&args.keywords, e.str(key), value)
			}
		default:
			args.keywords.Set(x.name, v)
		}
	}
	return args
}

type callExpr struct {
	node
	callee expr
	args   []argumentExpr
}

func (x *callExpr) eval(e *evaluator) Value {
	switch f := e.defined(x.function(e)).(type) {
	case *function:
		return f.call(e.evalArguments(x.args))
	case *instance:
		if f.call != nil {
			return f.call(e.evalArguments(x.args))
		}
	}
	panic(e.errorf("%s cannot be called", describe(x.callee)))
}

// function resolves the callee. A call prefers a method to a key of the same name, whereas a plain access prefers the
// key: x.items() always lists the entries, and x.items is a Kubernetes List's objects.
func (x *callExpr) function(e *evaluator) Value {
	access, ok := x.callee.(*accessExpr)
	if !ok || !access.dotted {
		return e.eval(x.callee)
	}
	of := e.eval(access.of)
	if m := e.method(of, e.str(e.eval(access.key))); m != nil {
		return m
	}
	return access.from(e, of)
}

// filterExpr is `of | name(args)` or `of is name(args)`.
type filterExpr struct {
	node
	of   expr
	name string
	args []argumentExpr
	test bool
}

func (x *filterExpr) eval(e *evaluator) Value {
	b := e.filter
	if x.test {
		b = e.test
	}
	return e.invoke(x.name, b(x.name), e.eval(x.of), e.evalArguments(x.args))
}
