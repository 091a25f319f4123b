// Package jinja evaluates the Jinja and YAML of Ansible variable files and templates, within fixed limits.
//
// Where Ansible releases disagree it follows 2.6, which openshift-provision-manager pins, and it accepts
// what only later releases accept. Messages name variables and types but never values, which may be secret.
//
// Inside the package a failure unwinds by panic, as in text/template. Every exported function returns it as an error.
package jinja

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// Options is everything outside its variables that a template can reach.
type Options struct {
	// Tree serves lookups, includes and imports.
	Tree Tree
	// Environ holds the only environment variables that the env lookup can read.
	Environ map[string]string
	// Rand is the source for random filters that are given no seed. Nil means SystemRand.
	Rand rand.Source
	// Now returns the current time for templates. If it is nil, a template that needs the time fails.
	Now func(at Pos) (time.Time, error)
	// OnLarge, if set, is called once before the evaluation uses much memory or time. It may block, or return an error
	// to stop the evaluation.
	OnLarge func() error
}

// Env holds a set of variables and one budget for evaluating them. It is not safe for concurrent use.
type Env struct{ evaluator *evaluator }

// NewEnv returns an Env without variables. Evaluation stops when ctx ends.
func NewEnv(ctx context.Context, opts Options) *Env { return &Env{newEvaluator(ctx, opts)} }

// guard runs f for an exported function and returns its failure as an error. It also recovers from bugs in this
// package, so that a template cannot crash the process.
func guard[T any](env *Env, at Pos, f func(*evaluator) T) (result T, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = Errorf(at, "%w: %v", errInternal, r)
		}
	}()
	e := env.evaluator
	if failure := e.try(func() { e.pos = at; e.poll(); result = f(e) }); failure != nil {
		return result, failure
	}
	return result, nil
}

// Set defines or replaces a variable, and records its source position. Strings in v are not treated as templates.
func (env *Env) Set(name string, v Value, at Pos) { env.evaluator.variables.set(name, v, at) }

// Unset removes a variable.
func (env *Env) Unset(name string) { env.evaluator.variables.unset(name) }

// Has reports whether a variable is defined, without rendering it.
func (env *Env) Has(name string) bool {
	_, ok := env.evaluator.variable(name)
	return ok
}

// PosOf returns where a variable was written, if that is known.
func (env *Env) PosOf(name string) Pos { return env.evaluator.variables.positions[name] }

// Variable returns a variable with all its templates rendered, or nil if there is none.
func (env *Env) Variable(name string) (Value, error) {
	return guard(env, Pos{File: env.PosOf(name).File}, func(e *evaluator) Value {
		v, _ := e.variable(name)
		return e.resolve(v)
	})
}

// ChargeBytes counts memory that the caller allocates against this Env's limits.
func (env *Env) ChargeBytes(bytes int, at Pos) error {
	_, err := guard(env, at, func(e *evaluator) Value { e.alloc(bytes, 1); return nil })
	return err
}

// ChargeSteps counts the caller's own work, in steps, against this Env's limits.
func (env *Env) ChargeSteps(steps int, at Pos) error {
	_, err := guard(env, at, func(e *evaluator) Value { e.tick(steps); return nil })
	return err
}

// RenderFile renders a file of the tree. The variables in extra override those of the Env.
func (env *Env) RenderFile(name string, extra *Dict) (Source, error) {
	return guard(env, Pos{File: name}, func(e *evaluator) Source {
		t := e.loader.load(name)
		out := e.render(t, e.variables.overlay(e.scope, extra), nil)
		return Source{File: name, Text: t.restoreNewlines(out.text()), Lines: out.lines}
	})
}

// Text returns v as Python's str does.
func (env *Env) Text(v Value, at Pos) (string, error) {
	return guard(env, at, func(e *evaluator) string { return e.str(v) })
}

// Fingerprint returns a text that two values share only if they are equal.
func (env *Env) Fingerprint(v Value, at Pos) (string, error) {
	return guard(env, at, func(e *evaluator) string { return e.fingerprint(v) })
}

// ToUnstructured turns a mapping into the maps, slices and scalars of an unstructured Kubernetes object.
// The function adjust, if given, may replace each value; path holds the keys that lead to it, with "" for a list item.
func (env *Env) ToUnstructured(d *Dict, adjust func(path []string, v Value) Value) (map[string]any, error) {
	return guard(env, d.Pos, func(e *evaluator) map[string]any {
		plain, _ := e.plain(d, nil, adjust).(map[string]any)
		return plain
	})
}

// ReadValue reads a YAML or JSON document, in which strings are templates unless they are marked !unsafe.
func (env *Env) ReadValue(file, text string) (Value, error) {
	return guard(env, Pos{File: file}, func(e *evaluator) Value {
		documents, err := newReader(e.valueMaker, file, true).documents(text)
		if err != nil {
			panic(err)
		}
		documents = slices.DeleteFunc(documents, func(v Value) bool { return v == nil })
		if n := len(documents); n > 1 {
			panic(e.errorf(
				"variables and tasks must be one YAML document, and there are %d; remove the --- between them", n))
		}
		return append(documents, nil)[0]
	})
}

// ReadVariables is ReadValue for a mapping of variables.
func (env *Env) ReadVariables(file, text string) (*Dict, error) {
	v, err := env.ReadValue(file, text)
	vars, ok := v.(*Dict)
	switch {
	case ok || err != nil:
		return vars, err
	case v == nil:
		return NewDict(), nil
	}
	return nil, Errorf(Pos{File: file}, "variables must be a mapping of names to values, not %s", TypeName(v))
}

// ReadDocuments returns the documents of a source. An empty one is nil.
func (env *Env) ReadDocuments(source Source) ([]Value, error) {
	return guard(env, Pos{File: source.File}, func(e *evaluator) []Value {
		r := newReader(e.valueMaker, source.File, false)
		r.lines, r.forKubectl = source.Lines, source.ForKubectl
		documents, err := r.documents(source.Text)
		if err != nil {
			panic(err)
		}
		return documents
	})
}

// Render renders the templates in a value that is not a variable's, such as the argument of a task.
func (env *Env) Render(v Value, at Pos) (Value, error) {
	return guard(env, at, func(e *evaluator) Value { return e.renderUncached(v) })
}

// IsTrue evaluates a condition, which is an expression without braces.
func (env *Env) IsTrue(condition Value, at Pos) (bool, error) {
	return guard(env, at, func(e *evaluator) bool { return e.condition(condition) })
}

// Lookup returns the items of a with_NAME loop.
func (env *Env) Lookup(name string, terms Value, at Pos) ([]Value, error) {
	return guard(env, at, func(e *evaluator) []Value {
		args := arguments{
			positional: e.oneOrMany(pick(name == "first_found", e.renderDefined, e.renderUncached)(terms)),
		}
		return e.items(e.invoke("with_"+name, e.builtin("lookup", lookups, name), nil, args))
	})
}
