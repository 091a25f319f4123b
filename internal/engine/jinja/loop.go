package jinja

import "slices"

type forStmt struct {
	node
	target, over, condition expr
	recursive               bool
	body, otherwise         []stmt
}

func (s *forStmt) exec(e *evaluator) flow { return s.loop(e, e.frame, e.eval(s.over), 0) }

func (s *forStmt) loop(e *evaluator, parent *frame, over Value, depth int) (f flow) {
	items := e.items(over)
	if s.condition != nil || e.copies != nil {
		// Iterate over a copy: the condition removes items, and the body may modify the list.
		defer e.borrow(len(items), itemBytes)()
		items = s.selected(e, parent, slices.Clone(items))
	}
	state := &loopState{env: e, items: items, depth: depth}
	loop := &instance{kind: "loop", attr: state.attr}
	if s.recursive {
		e.frameCaptures++
		loop.call = func(args arguments) Value {
			c := e.bind("loop", "items", nil, args)
			return e.capture(func() { s.loop(e, parent, c.arg("items"), depth+1) })
		}
	}
	if len(state.items) == 0 {
		e.inNewFrame(parent, func() { f = e.run(s.otherwise) })
		return f
	}
	for ; state.index < len(state.items) && f != flowBreak; state.index++ {
		e.inNewFrame(parent, func() {
			e.pos = s.pos
			e.frame.vars.Set("loop", loop)
			e.assign(s.target, state.items[state.index])
			f = e.run(s.body)
		})
	}
	// The template may still hold the loop object, so leave it pointing at the last item.
	state.index--
	return flowNormal
}

// selected returns the items that pass the loop's condition. It alters items.
func (s *forStmt) selected(e *evaluator, parent *frame, items []Value) []Value {
	if s.condition == nil {
		return items
	}
	return slices.DeleteFunc(items, func(item Value) (skip bool) {
		e.inNewFrame(parent, func() {
			e.assign(s.target, item)
			skip = !e.truthy(e.eval(s.condition))
		})
		return skip
	})
}

// loopState backs the template variable `loop`.
type loopState struct {
	env          *evaluator
	items        []Value
	index, depth int
	// last holds the arguments of the latest call of changed.
	last Value
}

func (l *loopState) attr(name string) (Value, bool) {
	n := len(l.items)
	switch name {
	case "index", "index0":
		return int64(l.index + pick(name == "index", 1, 0)), true
	case "revindex", "revindex0":
		return int64(n - l.index - pick(name == "revindex", 0, 1)), true
	case "depth", "depth0":
		return int64(l.depth + pick(name == "depth", 1, 0)), true
	case "first":
		return l.index == 0, true
	case "last":
		return l.index == n-1, true
	case "length":
		return int64(n), true
	case "previtem", "nextitem":
		if i := l.index + pick(name == "nextitem", 1, -1); i >= 0 && i < n {
			return l.items[i], true
		}
	case "cycle":
		return &function{l.cycle}, true
	case "changed":
		return &function{l.changed}, true
	}
	return nil, false
}

func (l *loopState) cycle(args arguments) Value {
	if len(args.positional) == 0 {
		panic(l.env.errorf("loop.cycle needs values to cycle through"))
	}
	return args.positional[l.index%len(args.positional)]
}

func (l *loopState) changed(args arguments) Value {
	before := l.last
	l.last = l.env.list(args.positional)
	return !l.env.equal(before, l.last)
}
