package jinja

import "slices"

type parameter struct {
	name      string
	otherwise expr
}

// macroExpr is a macro, or the body of a call tag.
type macroExpr struct {
	node
	name   string
	params []parameter
	body   []stmt
	// variadic says that the body uses varargs or kwargs.
	variadic bool
}

func (m *macroExpr) eval(e *evaluator) Value {
	// A macro keeps the frame that it was defined in.
	e.alloc(2, headerBytes)
	closure := e.frame
	e.frameCaptures++
	return &function{func(args arguments) (result Value) {
		pos := e.pos
		e.inNewFrame(closure, func() {
			m.bind(e, args)
			result = e.capture(func() { e.run(m.body) })
		})
		e.pos = pos
		return result
	}}
}

func (m *macroExpr) bind(e *evaluator, args arguments) {
	vars, extra := &e.frame.vars, NewDict()
	for name, v := range args.keywords.All() {
		known := name == "caller" || slices.ContainsFunc(m.params, func(p parameter) bool { return p.name == name })
		e.tick(len(m.params))
		pick(known, vars, extra).Set(name, v)
	}
	for i, p := range m.params {
		_, named := vars.Get(p.name)
		switch {
		case i < len(args.positional) && named:
			panic(e.errorf("macro %s is given %q twice", m.name, p.name))
		case i < len(args.positional):
			vars.Set(p.name, args.positional[i])
		case named:
		case p.otherwise != nil:
			vars.Set(p.name, e.eval(p.otherwise))
		default:
			vars.Set(p.name, e.undefinedf("macro %s was not given %q", m.name, p.name))
		}
	}
	varargs := args.positional[min(len(m.params), len(args.positional)):]
	if (len(varargs) > 0 || extra.Len() > 0) && !m.variadic {
		panic(e.errorf("macro %s is given an argument that it does not take", m.name))
	}
	if m.variadic {
		vars.Set("varargs", e.tuple(varargs...)).Set("kwargs", extra)
	}
}
