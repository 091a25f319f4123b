package jinja

import (
	"cmp"
	"slices"
	"strings"
)

// omitted is the value of Ansible's `omit`. Plain drops the keys and items that hold it.
const omitted = "__omit_place_holder__"

// lazy is a string of a variable file that is rendered when it is used.
type lazy struct {
	pos  Pos
	text string
	// compute is set instead of text for a value that is not a template.
	compute func() (Value, error)
}

// Deferred returns a variable's value that is computed only if it is used.
func Deferred(compute func() (Value, error)) Value { return &lazy{compute: compute} }

func isTemplate(s string) bool {
	return strings.Contains(s, "{{") || strings.Contains(s, "{%") || strings.Contains(s, "{#")
}

func isPending(v Value) bool {
	switch v := v.(type) {
	case *lazy:
		return true
	case *List:
		return v.pending
	case *Dict:
		return v.pending
	}
	return false
}

// scope is a set of variables that override those of its parent.
type scope struct {
	parent *scope
	vars   *Dict
	// memo caches the rendered form of values that contain templates.
	memo map[Value]Value
}

func newScope(parent *scope, vars *Dict) *scope {
	return &scope{parent: parent, vars: vars, memo: map[Value]Value{}}
}

// anyName is the key in variables.needed for a value that depends on the set of all variable names.
const anyName = "*"

// variables holds the global scope, and tracks which cached rendered values are still valid.
type variables struct {
	global    *scope
	positions map[string]Pos
	// volatile holds the names that some scope overrides; volatileReads counts their uses. See memoized.
	volatile      map[string]bool
	volatileReads int
	// needed holds the names that the values in global.memo depend on, and memoizing counts those being rendered.
	needed    map[string]bool
	memoizing int
}

func newVariables() *variables {
	return &variables{
		global: newScope(nil, NewDict()), positions: map[string]Pos{}, volatile: map[string]bool{},
		needed: map[string]bool{},
	}
}

func (vs *variables) set(name string, v Value, at Pos) {
	vs.global.vars.Set(name, v)
	vs.positions[name] = at
	vs.changed(name)
}

func (vs *variables) unset(name string) {
	if i := vs.global.vars.find(name); i >= 0 {
		vs.global.vars.removeUnordered(i)
		delete(vs.positions, name)
		vs.changed(name)
	}
}

// changed clears the cache of rendered values, but only if one of them depends on name. Otherwise a loop would render
// everything again for each item.
func (vs *variables) changed(name string) {
	if vs.needed[name] || vs.needed[anyName] {
		clear(vs.global.memo)
		clear(vs.needed)
	}
}

// overlay returns a child scope of s in which vars take precedence.
func (vs *variables) overlay(s *scope, vars *Dict) *scope {
	if vars == nil || vars.Len() == 0 {
		return s
	}
	for key := range vars.All() {
		if name, ok := key.(string); ok && !vs.volatile[name] {
			vs.volatile[name] = true
			clear(vs.global.memo)
		}
	}
	return newScope(s, vars)
}

func (vs *variables) find(s *scope, name string) (Value, bool) {
	if vs.volatile[name] {
		vs.volatileReads++
	}
	if vs.memoizing > 0 {
		vs.needed[name] = true
	}
	for ; s != nil; s = s.parent {
		if v, ok := s.vars.Get(name); ok {
			return v, true
		}
	}
	return nil, false
}

// memoized renders a value once for the whole run or, if it read a name that scopes override, once for each scope.
// That keeps a thousand projects from rendering the same variables a thousand times.
func (vs *variables) memoized(s *scope, key Value, render func() Value) Value {
	type local struct{ key Value }
	if v, ok := vs.global.memo[key]; ok {
		return v
	}
	if v, ok := s.memo[local{key}]; ok {
		vs.volatileReads++
		return v
	}
	before := vs.volatileReads
	vs.memoizing++
	defer func() { vs.memoizing-- }()
	v := render()
	if vs.volatileReads == before {
		vs.global.memo[key] = v
	} else {
		s.memo[local{key}] = v
	}
	return v
}

// variable finds a variable without rendering it.
func (e *evaluator) variable(name string) (Value, bool) { return e.variables.find(e.scope, name) }

// resolve renders every template in v.
func (e *evaluator) resolve(v Value) Value {
	if !isPending(v) {
		return v
	}
	return e.variables.memoized(e.scope, v, func() Value {
		if l, ok := v.(*lazy); ok {
			return e.renderLazy(l)
		}
		return e.mapValues(v, e.resolve)
	})
}

func (e *evaluator) renderLazy(l *lazy) Value {
	if l.compute != nil {
		v, err := l.compute()
		if err != nil {
			panic(e.traced(&Error{Pos: cmp.Or(l.pos, e.pos), Err: err}))
		}
		return v
	}
	e.tick(len(e.callers) / 8)
	if slices.ContainsFunc(e.callers, func(c caller) bool { return c.lazy == l && c.scope == e.scope }) {
		panic(e.traced(Errorf(l.pos, "this value depends on itself")))
	}
	t := e.loader.compile(templateKey{pos: l.pos, text: l.text, inVariable: true})
	out := e.render(t, e.scope, l)
	v := e.native(t, out)
	e.checkData(v, l.pos)
	return v
}

// native converts the output of a variable's template to the type that Ansible would give it.
func (e *evaluator) native(t *template, out *output) Value {
	if out.pieces == 1 && out.hasValue {
		switch out.value.(type) {
		case *List, *Dict, bool:
			return out.value
		case nil, int64, float64:
			if t.bareName {
				return out.value
			}
		}
	}
	text := t.restoreNewlines(out.text())
	if t.keepsText || t.bareName && e.keptTexts[text] {
		e.keptTexts[text] = true
		return text
	}
	return e.fromLiteral(text, t.pos)
}

// fromLiteral parses text that looks like a Python list, mapping or boolean. Other text is returned unchanged.
func (e *evaluator) fromLiteral(text string, pos Pos) Value {
	switch {
	case text == "True" || text == "False":
		return text == "True"
	case !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{"):
		return text
	}
	var v Value
	failure := e.try(func() { e.pos = pos; v = e.literal(e.loader.parseLiteral(text, pos)) })
	if failure != nil && failure.fatal {
		panic(failure)
	}
	switch c := v.(type) {
	case *List:
		c.Text = text
	case *Dict:
		c.Text = text
	default:
		return text
	}
	return v
}

// literal evaluates an expression that holds nothing but constants.
func (e *evaluator) literal(x expr) Value {
	e.enter()
	defer e.leave()
	switch x := x.(type) {
	case *constExpr:
		return x.value
	case *nameExpr:
		if x.name == "null" {
			return nil
		}
	case *signExpr:
		return e.sign(x.op, e.literal(x.operand))
	case *listExpr:
		return x.build(e, e.literal)
	case *dictExpr:
		return x.build(e, e.literal)
	}
	panic(e.errorf("not a literal"))
}

// checkData fails if v contains anything but data, such as a function or an undefined value.
func (vm valueMaker) checkData(v Value, pos Pos) {
	var c *collection
	var elements []Value
	switch v := v.(type) {
	case *List:
		c, elements = &v.collection, v.Items
	case *Dict:
		c, elements = &v.collection, v.values
	case *function, *instance:
		panic(vm.traced(Errorf(pos, "the result holds %s, which is not data", TypeName(v))))
	}
	if c == nil || c.checked {
		return
	}
	vm.enter()
	defer vm.leave()
	vm.tick(len(elements))
	for i := range elements {
		elements[i] = vm.defined(elements[i])
		vm.checkData(elements[i], pos)
	}
	c.checked = true
}
