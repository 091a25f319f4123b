package jinja

import "slices"

func functionTable() builtins {
	return builtins{
		"range":     {"first stop? step?", functionRange},
		"dict":      {"* **", func(c *call) Value { return updateDict(c, c.dict()) }},
		"namespace": {"* **", functionNamespace},
		"cycler":    {"*", functionCycler},
		"joiner":    {"sep?", functionJoiner},
		"lookup":    {"name * wantlist? errors? **", func(c *call) Value { return runLookup(c, c.flag("wantlist")) }},
		"query":     {"name * errors? **", func(c *call) Value { return runLookup(c, true) }},
		"q":         {"name * errors? **", func(c *call) Value { return runLookup(c, true) }},
		"undef": {
			"hint?", func(c *call) Value {
				return c.undefinedf("%s", c.textArg("hint", "a mandatory variable is not set"))
			},
		},
		"now": {"utc? fmt?", functionNow},
	}
}

// predefined resolves a name that is not a variable: a global function, omit, vars or hostvars.
func (e *evaluator) predefined(name string) Value {
	if b, ok := functions[name]; ok {
		return e.bound(name, b, nil)
	}
	switch name {
	case "omit":
		return omitted
	case "vars":
		return &instance{kind: "set of variables", attr: e.variable}
	case "hostvars":
		return dictObject("set of hosts", NewDict().Set("localhost", e.predefined("vars")))
	}
	return e.undefinedf("%s is undefined", name)
}

func (e *evaluator) bound(name string, b builtin, receiver Value) *function {
	return &function{func(args arguments) Value { return e.invoke(name, b, receiver, args) }}
}

func functionRange(c *call) Value {
	start, stop := 0, c.integer(c.arg("first"))
	if c.has("stop") {
		start, stop = stop, c.integer(c.arg("stop"))
	}
	return numberRange(c, start, stop, c.intArg("step", 1))
}

func numberRange(c *call, start, stop, step int) *List {
	if step == 0 {
		panic(c.failf("cannot have a step of zero"))
	}
	count := max(0, (stop-start+step+pick(step > 0, -1, 1))/step)
	c.alloc(count, itemBytes+8)
	l := c.list(nil)
	l.Items = make([]Value, count)
	for i := range count {
		l.Items[i] = int64(start + i*step)
	}
	return l
}

// updateDict is Python's dict.update, applied to the call's extra arguments.
func updateDict(c *call, d *Dict) *Dict {
	for _, source := range slices.Concat(c.rest.positional, []Value{&c.rest.keywords}) {
		for key, value := range c.toDict(source).All() {
			c.put(d, key, value)
		}
	}
	return d
}

func functionNamespace(c *call) Value {
	fields := updateDict(c, c.dict())
	o := dictObject("namespace", fields)
	o.fields = fields
	return o
}

func functionCycler(c *call) Value {
	items, at := c.rest.positional, 0
	if len(items) == 0 {
		panic(c.failf("needs values to cycle through"))
	}
	c.alloc(1, headerBytes+len(items)*itemBytes)
	return &instance{kind: "cycler", attr: func(name string) (Value, bool) {
		switch name {
		case "next":
			return &function{func(arguments) Value { at++; return items[(at-1)%len(items)] }}, true
		case "reset":
			return &function{func(arguments) Value { at = 0; return nil }}, true
		}
		return items[at%len(items)], name == "current"
	}}
}

func functionJoiner(c *call) Value {
	separator, next := c.textArg("sep", ", "), ""
	c.alloc(1, headerBytes)
	return &function{func(arguments) Value {
		text := next
		next = separator
		return text
	}}
}
