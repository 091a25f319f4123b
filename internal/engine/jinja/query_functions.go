package jinja

import (
	"math"
	"slices"
	"strings"
)

func queryType(v Value) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int64, float64:
		return "number"
	case string:
		return "string"
	case *List:
		return "array"
	case *Dict:
		return "object"
	}
	return "expression"
}

// queryFunction is a JMESPath function.
type queryFunction struct {
	// types has the allowed types of each argument, such as "string|array any". A last "..." repeats the one before.
	types string
	run   func(c *call, args []Value) Value
}

func callQueryFunction(e *evaluator, name string, args []Value) Value {
	c := &call{evaluator: e, name: "json_query's " + name + "()"}
	f, ok := queryFunctions[name]
	if !ok {
		panic(c.failf("does not exist"))
	}
	listed, variadic := strings.CutSuffix(f.types, "...")
	types := strings.Fields(listed)
	if len(args) < len(types) || (len(args) > len(types) && !variadic) {
		panic(c.failf("takes %d arguments", len(types)))
	}
	for i, arg := range args {
		if allowed := types[min(i, len(types)-1)]; allowed != "any" && !strings.Contains(allowed, queryType(arg)) {
			panic(c.failf("needs %s, not %s", strings.ReplaceAll(allowed, "|", " or "), queryType(arg)))
		}
	}
	c.in = args[0]
	c.named.Set("case_sensitive", true)
	return f.run(c, args)
}

func queryFunctionTable() map[string]queryFunction {
	filter := func(name string) func(*call, []Value) Value {
		return func(c *call, _ []Value) Value { return c.invoke(c.name, filters[name], c.in, arguments{}) }
	}
	method := func(name string) func(*call, []Value) Value {
		return func(c *call, a []Value) Value { return c.method(c.in, name).call(arguments{positional: a[1:]}) }
	}
	return map[string]queryFunction{
		"abs":         {"number", filter("abs")},
		"sum":         {"array", filter("sum")},
		"length":      {"string|array|object", filter("length")},
		"reverse":     {"string|array", filter("reverse")},
		"keys":        {"object", method("keys")},
		"values":      {"object", method("values")},
		"join":        {"string array", method("join")},
		"starts_with": {"string string", method("startswith")},
		"ends_with":   {"string string", method("endswith")},
		"ceil":        {"number", func(c *call, _ []Value) Value { return c.truncate(math.Ceil(c.number(c.in))) }},
		"floor":       {"number", func(c *call, _ []Value) Value { return c.truncate(math.Floor(c.number(c.in))) }},
		"contains":    {"string|array any", func(c *call, a []Value) Value { return c.contains(c.in, a[1]) }},
		"type":        {"any", func(c *call, _ []Value) Value { return queryType(c.in) }},
		"to_array":    {"any", func(c *call, _ []Value) Value { return c.list(slices.Clone(c.oneOrMany(c.in))) }},
		"to_string":   {"any", queryToString},
		"to_number":   {"any", queryToNumber},
		"avg":         {"array", queryAverage},
		"sort":        {"array", func(c *call, a []Value) Value { return c.list(sortedBy(c, a)) }},
		"sort_by":     {"array expression", func(c *call, a []Value) Value { return c.list(sortedBy(c, a)) }},
		"min":         {"array", queryExtreme(false)},
		"min_by":      {"array expression", queryExtreme(false)},
		"max":         {"array", queryExtreme(true)},
		"max_by":      {"array expression", queryExtreme(true)},
		"map": {
			"expression array", func(c *call, a []Value) Value { return c.mapValues(a[1], reference(c.in)) },
		},
		"merge": {"object...", func(c *call, a []Value) Value {
			c.rest.positional = a
			return updateDict(c, c.dict())
		}},
		"not_null": {"any...", func(_ *call, a []Value) Value {
			return append(slices.DeleteFunc(a, func(v Value) bool { return v == nil }), nil)[0]
		}},
	}
}

// reference returns the function that an &expression denotes, or the identity function for any other value.
func reference(v Value) func(Value) Value {
	if f, ok := v.(*function); ok {
		return func(item Value) Value { return f.call(arguments{positional: []Value{item}}) }
	}
	return identity
}

func sortedBy(c *call, args []Value) []Value {
	return sortedItems(c, c.items(c.in), reference(args[len(args)-1]))
}

func queryExtreme(largest bool) func(*call, []Value) Value {
	return func(c *call, args []Value) Value {
		c.named.Set("reverse", largest)
		return append(sortedBy(c, args), nil)[0]
	}
}

func queryToString(c *call, _ []Value) Value {
	if is[string](c.in) {
		return c.in
	}
	c.named.Set("separators", c.tuple(",", ":"))
	return toJSON(c, nil, false)
}

func queryToNumber(c *call, _ []Value) Value {
	s, ok := c.in.(string)
	if !ok {
		return pick(queryType(c.in) == "number", c.in, nil)
	}
	c.tick(len(s) / bytesPerStep)
	if n, ok := parseInt(s, 10); ok {
		return n
	}
	f, ok := parseFloat(s)
	return pick[Value](ok, f, nil)
}

func queryAverage(c *call, _ []Value) Value {
	if c.length(c.in) == 0 {
		return nil
	}
	return c.operate("/", filterSum(c), int64(c.length(c.in)))
}
