package jinja

import (
	"errors"
	"strings"
)

// This file has the parts of the evaluator that only Ansible tasks use.

// Template returns text as a value that is rendered when it is used.
func Template(text string, at Pos) Value {
	if !isTemplate(text) {
		return text
	}
	return &lazy{pos: at, text: text}
}

// SourceText returns the source text of a string value, without rendering it.
func SourceText(v Value) (string, bool) {
	if l, ok := v.(*lazy); ok {
		return l.text, l.compute == nil
	}
	return as[string](v)
}

// IsUndefined reports whether an error comes from the use of something undefined.
func IsUndefined(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.undefined
}

// renderUncached is like resolve, but does not memoize the result.
func (e *evaluator) renderUncached(v Value) Value {
	if l, ok := v.(*lazy); ok {
		return e.renderLazy(l)
	}
	if isPending(v) {
		return e.mapValues(v, e.renderUncached)
	}
	return v
}

// renderDefined renders v, but leaves a template that uses an undefined value as text, so with_first_found skips it.
func (e *evaluator) renderDefined(v Value) (rendered Value) {
	l, ok := v.(*lazy)
	if !ok {
		return e.mapValues(v, e.renderDefined)
	}
	switch failure := e.try(func() { rendered = e.renderLazy(l) }); {
	case failure == nil:
		return rendered
	case !failure.undefined:
		panic(failure)
	}
	return l.text
}

// condition evaluates a task's condition. As in Ansible 2.6, a template's output and the string value of a bare
// variable are evaluated again as expressions. That text may be a secret, so errors from it are not passed on.
func (e *evaluator) condition(condition Value) bool {
	v := e.renderUncached(condition)
	text, isText := v.(string)
	switch {
	case condition == nil || condition == "":
		return true
	case !isText || text == "":
		return e.truthy(v)
	case is[*lazy](condition):
		isTrue, ok := e.tryExpression(text)
		if !ok {
			panic(e.errorf("the condition renders to a text that cannot be evaluated; write it without {{ }}"))
		}
		return isTrue
	}
	if name := strings.TrimSpace(text); !strings.ContainsAny(name, " .[(|") {
		held, _ := e.variable(name)
		if inner, ok := e.resolve(held).(string); ok && inner != "" {
			isTrue, ok := e.tryExpression(inner)
			return isTrue || !ok
		}
	}
	return e.isTrueExpression(text)
}

func (e *evaluator) isTrueExpression(text string) bool {
	t := e.loader.compile(templateKey{pos: e.pos, text: "{% if " + text + " %}1{% endif %}"})
	return e.render(t, e.scope, nil).text() == "1"
}

func (e *evaluator) tryExpression(text string) (isTrue, ok bool) {
	failure := e.try(func() { isTrue = e.isTrueExpression(text) })
	if failure != nil && failure.fatal {
		panic(failure)
	}
	return isTrue, failure == nil
}

// resultTests returns the tests on a task's registered result, such as `is failed`.
func resultTests() builtins {
	has := func(key string, want bool) builtin {
		return builtin{"", func(c *call) Value {
			v, _ := c.mapping(c.in).Get(key)
			return c.truthy(v) == want
		}}
	}
	failed, succeeded, skipped := has("failed", true), has("failed", false), has("skipped", true)
	return builtins{
		"failed": failed, "failure": failed, "succeeded": succeeded, "success": succeeded, "successful": succeeded,
		"skipped": skipped, "skip": skipped, "changed": has("changed", true), "change": has("changed", true),
	}
}
