package ansible

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// level is a variable precedence level. A higher level wins, regardless of the order in which variables are set.
type level int

const (
	// levelInventory has the defaults, group_vars and host_vars.
	levelInventory level = iota
	// levelTask has the vars of a block or task.
	levelTask
	// levelIncluded has what include_vars loads, which is how config_path and the hierarchy are loaded too.
	levelIncluded
	// levelFact has set_fact and register.
	levelFact
	// levelParameter has the vars of include_tasks.
	levelParameter
	// levelExtra has the configuration's vars key, and what the run itself sets.
	levelExtra
	// levelLoop has the item of a loop.
	levelLoop
	levels
)

type definition struct {
	value jinja.Value
	pos   jinja.Pos
}

// precedence holds each variable's definition at every level, and exposes the highest one to templates.
type precedence struct {
	env    *jinja.Env
	byName map[string]*[levels]*definition
}

// set defines a variable at one level, and returns a function that puts back what was there.
func (p precedence) set(l level, name string, v jinja.Value, pos jinja.Pos) (restore func()) {
	if p.byName[name] == nil {
		p.byName[name] = new([levels]*definition)
	}
	before := p.byName[name][l]
	p.put(l, name, &definition{v, pos})
	return func() { p.put(l, name, before) }
}

// load calls set for each variable of a mapping.
func (p precedence) load(l level, vars *jinja.Dict) (restore func()) {
	var all []func()
	i := 0
	for key, v := range vars.All() {
		if name, ok := key.(string); ok {
			all = append(all, p.set(l, name, v, vars.PosAt(i)))
		}
		i++
	}
	return func() { undoAll(all) }
}

func undoAll(restores []func()) {
	for _, restore := range slices.Backward(restores) {
		restore()
	}
}

func (p precedence) put(l level, name string, d *definition) {
	definitions := p.byName[name]
	definitions[l] = d
	for strongest := levels - 1; strongest >= 0; strongest-- {
		if d := definitions[strongest]; d != nil {
			if strongest <= l {
				p.env.Set(name, d.value, d.pos)
			}
			return
		}
	}
	p.env.Unset(name)
}
