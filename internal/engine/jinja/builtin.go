package jinja

import (
	"maps"
	"strings"
)

type arguments struct {
	positional []Value
	keywords   Dict
}

// builtin is a filter, test, method, function or lookup.
type builtin struct {
	// params lists the parameters after the input, in order. "name?" is optional, "*" takes further positional
	// arguments and "**" further keywords. "~" says that the input and the arguments may be undefined.
	params string
	run    func(c *call) Value
}

type builtins map[string]builtin

// The tables are filled by init to avoid an initialization cycle: filters such as map refer to them.
var (
	filters, tests, functions, lookups, stringMethods, listMethods, dictMethods builtins

	queryFunctions map[string]queryFunction
)

func init() {
	filters = merged(textFilterTable(), pathFilters(), numberFilters(), listFilters(), setFilters(), dictFilters(),
		encodingFilters(), regexFilters(), randomFilters(), timeFilters(), networkFilters())
	tests, functions, lookups = testTable(), functionTable(), lookupTable()
	queryFunctions = queryFunctionTable()
	stringMethods, listMethods, dictMethods = stringMethodTable(), listMethodTable(), dictMethodTable()
	for alias, name := range map[string]string{
		"d": "default", "e": "escape", "forceescape": "escape", "count": "length", "version_compare": "version",
	} {
		for _, table := range []builtins{filters, tests} {
			if b, ok := table[name]; ok {
				table[alias] = b
			}
		}
	}
	// Ansible 2.6 lets its own tests be written as filters.
	for _, name := range strings.Fields(`match search regex version version_compare issubset issuperset isnan
		failed success succeeded skipped changed`) {
		filters[name] = tests[name]
	}
}

func merged(tables ...builtins) builtins {
	all := builtins{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// shortName drops the collection from a name such as ansible.builtin.combine.
func shortName(name string) string {
	for _, prefix := range []string{
		"ansible.builtin.", "ansible.legacy.", "ansible.utils.", "ansible.netcommon.", "community.general.",
	} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

func (e *evaluator) builtin(kind string, table builtins, name string) builtin {
	b, ok := table[shortName(name)]
	if !ok {
		panic(e.errorf("there is no %[1]s %[2]q, and Python plugins (%[1]s_plugins) are not run; "+
			"use a built-in %[1]s or a macro, or put the result in a variable",
			kind, name))
	}
	return b
}

func (e *evaluator) filter(name string) builtin { return e.builtin("filter", filters, name) }
func (e *evaluator) test(name string) builtin   { return e.builtin("test", tests, name) }

// onText wraps a string function as a builtin.
func onText(f func(string) string) builtin {
	return builtin{"", func(c *call) Value { return f(c.text()) }}
}

// oneOrMany returns the items of a list, or anything else as the only item.
func (vm valueMaker) oneOrMany(v Value) []Value {
	if is[*List](v) {
		return vm.items(v)
	}
	return []Value{vm.defined(v)}
}
