package ansible

import (
	"cmp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

// loop returns the key loop, or one that starts with with_.
func (t task) loop() field {
	found := field{e: t.e}
	for _, entry := range t.keys() {
		if entry.name != "loop" && !strings.HasPrefix(entry.name, "with_") {
			continue
		}
		if found.isSet() {
			t.failf("has two loops, %s and %s", found.name, entry.name)
		}
		found = entry
	}
	return found
}

func (t task) loopItems(loop field) []jinja.Value {
	if lookup, ok := strings.CutPrefix(loop.name, "with_"); ok {
		if lookup == "first_found" && t.moduleName() == "include_vars" {
			defer t.r.vars.set(levelLoop, jinja.SearchPath, t.r.searchPath(t.pos.File, "vars"), jinja.Pos{})()
		}
		items, err := t.r.env.Lookup(lookup, loop.value, loop.pos)
		t.r.ok(err)
		return items
	}
	loop = loop.rendered()
	list, ok := loop.value.(*jinja.List)
	if !ok {
		loop.failf("must be a list, not %s; for a lookup, use query", jinja.TypeName(loop.value))
		return nil
	}
	return list.Items
}

// loopControl names the variables that a loop sets.
type loopControl struct {
	item, index string
	extended    bool
}

func (t task) loopControl() loopControl {
	f := t.key("loop_control")
	f.rejectUnknownKeys("loop_var index_var extended extended_allitems label pause")
	return loopControl{
		item:     cmp.Or(f.key("loop_var").rendered().text(), "item"),
		index:    f.key("index_var").rendered().text(),
		extended: f.key("extended").rendered().flag(),
	}
}

func (c loopControl) variables(items []jinja.Value, i int) *jinja.Dict {
	vars := jinja.NewDict().Set("ansible_loop_var", c.item).Set(c.item, items[i])
	if c.index != "" {
		vars.Set(c.index, int64(i))
	}
	if !c.extended {
		return vars
	}
	at, n := int64(i), int64(len(items))
	loop := jinja.NewDict().Set("allitems", &jinja.List{Items: items}).Set("length", n).
		Set("index", at+1).Set("index0", at).Set("revindex", n-at).Set("revindex0", n-at-1).
		Set("first", at == 0).Set("last", at == n-1)
	if at > 0 {
		loop.Set("previtem", items[i-1])
	}
	if at < n-1 {
		loop.Set("nextitem", items[i+1])
	}
	return vars.Set("ansible_loop", loop)
}
