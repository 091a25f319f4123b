package jinja

import (
	"slices"
	"strings"
)

// call is one use of a builtin, with its arguments matched to its parameters.
type call struct {
	*evaluator
	name string
	// in is the input of a filter or test, or the receiver of a method.
	in    Value
	named Dict
	// rest holds the extra arguments that "*" and "**" collected.
	rest arguments
}

func (e *evaluator) invoke(name string, b builtin, in Value, args arguments) Value {
	c := e.bind(name, b.params, in, args)
	text, isText := c.in.(string)
	e.tick(4 + len(text)/bytesPerStep)
	result := b.run(c)
	if s, ok := result.(string); ok && (!isText || s != text) {
		e.checkTextSize(len(s), 1)
		e.alloc(len(s), 1)
	}
	return result
}

func (e *evaluator) bind(name, params string, in Value, args arguments) *call {
	c := &call{evaluator: e, name: name, in: in}
	check := pick(strings.HasPrefix(params, "~"), func(v Value) Value { return v }, e.defined)
	c.in = check(in)
	names, positional := e.params[params], args.positional
	if names == nil {
		names = strings.Fields(strings.TrimPrefix(params, "~"))
		e.params[params] = names
	}
	e.tick(len(positional) + args.keywords.Len())
	for _, param := range names {
		key := strings.TrimSuffix(param, "?")
		switch v, byKeyword := args.keywords.Get(key); {
		case param == "*":
			c.rest.positional, positional = positional, nil
		case param == "**":
		case len(positional) > 0 && byKeyword:
			panic(c.failf("is given %q twice", key))
		case len(positional) > 0:
			c.named.Set(key, check(positional[0]))
			positional = positional[1:]
		case byKeyword:
			c.named.Set(key, check(v))
		case key == param:
			panic(c.failf("needs the argument %q", key))
		}
	}
	if len(positional) > 0 {
		panic(c.failf("is given too many arguments"))
	}
	for key, v := range args.keywords.All() {
		if _, taken := c.named.Get(key); !taken {
			if !slices.Contains(names, "**") {
				panic(c.failf("has no argument %q", key))
			}
			c.rest.keywords.Set(key, v)
		}
	}
	return c
}

// failf describes a failure, as a sentence whose subject is the builtin.
func (c *call) failf(format string, args ...any) *Error {
	return c.errorf("%s "+format, append([]any{c.name}, args...)...)
}

// arg returns an argument, or nil if it was not given.
func (c *call) arg(name string) Value { return c.argOr(name, nil) }

func (c *call) argOr(name string, otherwise Value) Value {
	if v, ok := c.named.Get(name); ok {
		return v
	}
	return otherwise
}

func (c *call) has(name string) bool { return c.named.find(name) >= 0 }

func (c *call) textArg(name, otherwise string) string {
	if v := c.arg(name); v != nil {
		s := c.str(v)
		c.tick(len(s) / bytesPerStep)
		return s
	}
	return otherwise
}

// stringArg returns an argument that must be a string, for cases where Python would not convert other types.
func (c *call) stringArg(name string) string {
	if !is[string](c.arg(name)) {
		panic(c.failf("needs a string as %q, not %s", name, TypeName(c.arg(name))))
	}
	return c.textArg(name, "")
}

func (c *call) intArg(name string, otherwise int) int {
	if v := c.arg(name); v != nil {
		return c.integer(v)
	}
	return otherwise
}

func (c *call) positive(name string) int {
	n := c.intArg(name, 0)
	if n < 1 {
		panic(c.failf("needs %s to be 1 or more", name))
	}
	return n
}

// operands returns the input followed by the extra positional arguments.
func (c *call) operands() []Value { return append([]Value{c.in}, c.rest.positional...) }

func (c *call) flag(name string) bool { return c.truthy(c.arg(name)) }

// text returns the input as text.
func (c *call) text() string { return c.str(c.in) }
