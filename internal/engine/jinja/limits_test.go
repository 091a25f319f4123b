package jinja

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs templates up to their real limits")
	}
	const (
		steps, depth, text, memory = "steps", "deeper than", "longer than", "MiB of values"
		// doubled makes ns.v a small structure that stands for 2^60 values.
		doubled = "{% set ns = namespace(v=1) %}{% for i in range(60) %}{% set ns.v = [ns.v, ns.v] %}{% endfor %}"
	)
	for source, want := range map[string]string{
		"{% set l = range(9999) %}{% for a in l %}{% for b in l %}{% endfor %}{% endfor %}": steps,
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                   depth,
		"{% include 't.j2' %}":                                  depth,
		"{% extends 't.j2' %}":                                  depth,
		"{{ lookup('template', 't.j2', errors='ignore') }}":     depth,
		"{% set l = [] %}{% do l.append(l) %}{{ l|to_json }}":   depth,
		"{{ " + strings.Repeat("(", 5000) + " }}":               "bracket",
		"{{ " + strings.Repeat("-", 5000) + "1 }}":              depth,
		"{{ 1" + strings.Repeat("+1", 5000) + " }}":             depth,
		"{{ 'a' | password_hash('sha512', rounds=999999999) }}": steps,
		"{{ 'a' | password_hash('bcrypt', rounds=31) }}":        steps,
		"{{ 1 | json_query('!' * 5000 ~ 'a') }}":                depth,
		"{{ 'a' * 9999999999 }}":                                text,
		"{{ 'a' | center(99999999999) }}":                       text,
		"{{ '%99999999999d' % 1 }}":                             text,
		"{{ ('a' * 99999) | replace('a', 'b' * 99999) }}":       text,
		"{{ range(99999) | join('b' * 99999) }}":                text,
		"{{ ('[' ~ 'a,' * 99999 ~ ']') | from_yaml }}":          memory,
		"{{ ('[' ~ 'a,' * 299999 ~ ']') | from_yaml }}":         "keys and values",
		"{{ [0] * 9999999999 }}":                                memory,
		"{{ range(9999999999) }}":                               memory,
		"{{ [0] | batch(9999999999, 0) }}":                      memory,
		"{{ range(20) | permutations }}":                        memory,
		"{{ [1] | json_query('[@, @][] | ' * 60 ~ '@') }}":      memory,
		doubled + "{{ ns.v }}":                                  text,
		doubled + "{{ ns.v == ns.v }}":                          steps,
		"{{ ('a' * 99 ~ '!') is match('(a+)+\\\\1$') }}":        "backtracks too much",
	} {
		e := envOf(t, "", map[string]string{"t.j2": source})
		if want != text {
			// Starting near the end of the budget keeps the test quick.
			e.evaluator.steps, e.evaluator.memory = MaxSteps-1_000_000, MaxMemory-8<<20
		}
		if _, err := e.RenderFile("t.j2", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70s gave %v, want %q", source, err, want)
		}
	}
}

func TestSlowMatchesAddUp(t *testing.T) {
	e := envOf(t, "",
		map[string]string{"t.j2": "{% for i in range(999) %}{{ ('a' * 12 ~ '!') is match('(a+)+$') }}{% endfor %}"})
	e.evaluator.matchTime = maxTotalMatchTime - 1
	if _, err := e.RenderFile("t.j2", nil); err == nil || !strings.Contains(err.Error(), "backtracks too much") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyALargeRenderAsksForItsTurn(t *testing.T) {
	refusal := errors.New("not now")
	for source, want := range map[string]error{"{{ range(999) | sum }}": nil, "{{ range(999999) | sum }}": refusal} {
		e := envOf(t, "", map[string]string{"t.j2": source})
		e.evaluator.large = func() error { return refusal }
		if _, err := e.RenderFile("t.j2", nil); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", source, err, want)
		}
	}
}

func TestCancellationStopsALoop(t *testing.T) {
	e := envOf(t, "", map[string]string{"t.j2": "{{ started }}{% for a in range(99999) %}{% endfor %}"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	e.evaluator.ctx = ctx
	e.Set("started", Deferred(func() (Value, error) { cancel(); return "", nil }), Pos{})
	if _, err := e.RenderFile("t.j2", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAVariableIsRenderedOnceForAllFiles(t *testing.T) {
	e := envOf(t, "shared: '{{ range(5000) | sum }}'\nown: '{{ project }}'",
		map[string]string{"t.j2": "{{ shared }} {{ own }}"})
	var costs []int
	for _, name := range []string{"a", "b"} {
		before := e.evaluator.steps
		out, err := e.RenderFile("t.j2", NewDict().Set("project", name))
		if err != nil || out.Text != "12497500 "+name {
			t.Fatalf("got %q, %v", out.Text, err)
		}
		costs = append(costs, e.evaluator.steps-before)
	}
	if costs[1]*50 > costs[0] {
		t.Errorf("the two files took %v steps", costs)
	}
}

// fuzzEnv has a small budget, so that each input is quick.
func fuzzEnv(t *testing.T, vars string, files map[string]string) *Env {
	e := envOf(t, vars, files)
	e.evaluator.steps, e.evaluator.memory = MaxSteps-200_000, MaxMemory-2<<20
	return e
}

func FuzzTemplate(f *testing.F) {
	vars := readTestdata(f, "vars.yml")
	for _, c := range recordedCases(f) {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, source string) {
		e := fuzzEnv(t, vars, map[string]string{"t.j2": source})
		_, fileErr := e.RenderFile("t.j2", nil)
		e.Set("x", &lazy{pos: Pos{"x", 1}, text: source}, Pos{})
		_, err := e.Variable("x")
		if err = errors.Join(fileErr, err); errors.Is(err, errInternal) {
			t.Fatal(err)
		}
	})
}

func FuzzQuery(f *testing.F) {
	vars := readTestdata(f, "vars.yml") + "x: '{{ [users | json_query(q), deep | json_query(q)] }}'"
	for _, seed := range []string{
		"[?age > `34` && !admin].name | [0]", "[].{n: name, k: length(keys)}", "*.l[::-1]",
		"sort_by(@, &age)[*].\"team\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		e := fuzzEnv(t, vars, nil)
		e.Set("q", query, Pos{})
		if _, err := e.Variable("x"); errors.Is(err, errInternal) {
			t.Fatal(err)
		}
	})
}

func FuzzYAML(f *testing.F) {
	for _, seed := range []string{
		readTestdata(f, "vars.yml"), "a: &a {b: !!int 1:30}\nc: {<<: *a}", `{"a": [1e3, null]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := fuzzEnv(t, "", nil).ReadVariables("f.yml", text); errors.Is(err, errInternal) {
			t.Fatal(err)
		}
	})
}

// TestNoBuiltinPanics gives every builtin values of every type.
func TestNoBuiltinPanics(t *testing.T) {
	e := envOf(t, "", nil)
	samples := func() []Value {
		return []Value{
			nil, true, int64(0), int64(-1 << 63), 1e300, "", "a.%{", &undefined{}, &List{}, NewDict(),
			&List{Items: []Value{int64(1), NewDict().Set("a", nil), &List{}}}, NewDict().Set("a", &List{}),
		}
	}
	tables := []builtins{filters, tests, functions, lookups}
	try := func(name string, f func()) {
		e.evaluator.steps, e.evaluator.memory = 0, 0
		if _, err := guard(e, Pos{}, func(*evaluator) Value { f(); return nil }); errors.Is(err, errInternal) {
			t.Errorf("%s: %v", name, err)
		}
	}
	argumentLists := [][]Value{nil}
	for _, a := range samples() {
		argumentLists = append(argumentLists, []Value{a}, []Value{a, a}, []Value{"a", a}, []Value{int64(1), a})
	}
	for _, args := range argumentLists {
		for i := range samples() {
			for _, table := range tables {
				for name, b := range table {
					try(name, func() { e.evaluator.invoke(name, b, samples()[i], arguments{positional: args}) })
				}
			}
			for name := range merged(stringMethods, listMethods, dictMethods) {
				if m := e.evaluator.method(samples()[i], name); m != nil {
					try(name, func() { m.call(arguments{positional: args}) })
				}
			}
		}
	}
}
