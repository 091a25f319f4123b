package jinja

import (
	"cmp"
	"io/fs"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

func testTable() builtins {
	table := merged(typeTests(), resultTests(), builtins{
		"even":        {"", func(c *call) Value { return remainderIs(c, int64(2), 0) }},
		"odd":         {"", func(c *call) Value { return remainderIs(c, int64(2), 1) }},
		"divisibleby": {"num", func(c *call) Value { return remainderIs(c, c.arg("num"), 0) }},
		"lower":       {"", func(c *call) Value { return hasCase(c.text(), strings.ToLower) }},
		"upper":       {"", func(c *call) Value { return hasCase(c.text(), strings.ToUpper) }},
		"sameas":      {"other", func(c *call) Value { return c.in == c.arg("other") }},
		"contains":    {"value", func(c *call) Value { return c.contains(c.in, c.arg("value")) }},
		"any":         {"", func(c *call) Value { return slices.ContainsFunc(c.items(c.in), c.truthy) }},
		"all": {"", func(c *call) Value {
			return !slices.ContainsFunc(c.items(c.in), func(v Value) bool { return !c.truthy(v) })
		}},
		"truthy":   {"convert_bool?", func(c *call) Value { return inputAsBool(c) }},
		"falsy":    {"convert_bool?", func(c *call) Value { return !inputAsBool(c) }},
		"subset":   {"b", func(c *call) Value { return len(c.itemsIn(c.in, c.arg("b"), false)) == 0 }},
		"superset": {"b", func(c *call) Value { return len(c.itemsIn(c.arg("b"), c.in, false)) == 0 }},
		"match":    {"pattern ignorecase? multiline?", regexTest("match")},
		"search":   {"pattern ignorecase? multiline?", regexTest("search")},
		"regex":    {"pattern ignorecase? multiline? match_type?", regexTest("search")},
		"version":  {"version operator? strict? version_type?", testVersion},
		"filter":   {"", func(c *call) Value { return filters[shortName(c.text())].run != nil }},
		"test":     {"", func(c *call) Value { return tests[shortName(c.text())].run != nil }},

		"abs":       {"", func(c *call) Value { return path.IsAbs(c.text()) }},
		"exists":    fileTest(func(fs.FileInfo) bool { return true }),
		"file":      fileTest(func(info fs.FileInfo) bool { return info.Mode().IsRegular() }),
		"directory": fileTest(fs.FileInfo.IsDir),
	})
	for name, op := range comparisons {
		table[name] = builtin{"other", func(c *call) Value { return c.compares(op, c.in, c.arg("other")) }}
	}
	table["in"] = builtin{"seq", func(c *call) Value { return c.contains(c.arg("seq"), c.in) }}
	for alias, name := range map[string]string{
		"issubset": "subset", "issuperset": "superset", "isnan": "nan", "is_abs": "abs", "is_file": "file",
		"is_dir": "directory",
	} {
		table[alias] = table[name]
	}
	return table
}

// typeTests returns the tests of a value's type. Unlike other tests, they accept an undefined value.
func typeTests() builtins {
	isCollection := func(v Value) bool { return is[string](v) || is[*List](v) || is[*Dict](v) }
	table := builtins{}
	for name, test := range map[string]func(Value) bool{
		"defined": func(v Value) bool { return !isUndefined(v) }, "undefined": isUndefined,
		"none":    func(v Value) bool { return v == nil },
		"true":    func(v Value) bool { return v == Value(true) },
		"false":   func(v Value) bool { return v == Value(false) },
		"boolean": is[bool], "integer": is[int64], "float": is[float64], "string": is[string], "mapping": is[*Dict],
		"callable": is[*function], "sequence": isCollection, "iterable": isCollection,
		"number": func(v Value) bool { _, ok := asFloat(v); return ok },
		"nan":    func(v Value) bool { f, _ := asFloat(v); return math.IsNaN(f) },
	} {
		table[name] = builtin{"~", func(c *call) Value { return test(c.in) }}
	}
	return table
}

var comparisons = map[string]string{
	"==": "==", "=": "==", "eq": "==", "equalto": "==", "!=": "!=", "<>": "!=", "ne": "!=",
	"<": "<", "lt": "<", "lessthan": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", "greaterthan": ">",
	">=": ">=", "ge": ">=",
}

func remainderIs(c *call, divisor Value, remainder int64) bool {
	c.number(c.in)
	return c.equal(c.operate("%", c.in, divisor), remainder)
}

func inputAsBool(c *call) bool {
	if s, ok := c.in.(string); ok && c.flag("convert_bool") {
		return !slices.Contains([]string{"", "n", "no", "off", "0", "false", "f"},
			strings.ToLower(strings.TrimSpace(s)))
	}
	return c.truthy(c.in)
}

// fileTest builds a test on a path in the repository. Paths outside the repository count as nonexistent.
func fileTest(test func(fs.FileInfo) bool) builtin {
	return builtin{"", func(c *call) Value {
		c.tick(statSteps)
		name, err := c.opts.Tree.Clean(c.text())
		if err != nil {
			return false
		}
		info, err := c.opts.Tree.Stat(name)
		return err == nil && info != nil && test(info)
	}}
}

func testVersion(c *call) Value {
	op, ok := comparisons[c.textArg("operator", "eq")]
	if !ok {
		panic(c.failf("knows the operators <, <=, >, >=, == and !=, and lt, le, gt, ge, eq and ne"))
	}
	a, b := c.text(), c.textArg("version", "")
	if a == "" || b == "" {
		panic(c.failf("cannot compare an empty version"))
	}
	switch kind := c.textArg("version_type", pick(c.flag("strict"), "strict", "loose")); kind {
	case "loose":
		return ordered(op, slices.CompareFunc(looseVersion(c, a), looseVersion(c, b), compareVersionParts))
	case "semver", "semantic", "strict", "pep440":
		x, y := semanticVersion(c, a, kind), semanticVersion(c, b, kind)
		return ordered(op, pick(x.LessThan(y), -1, pick(x.GreaterThan(y), 1, 0)))
	}
	panic(c.failf("knows the version types loose, strict, semver and pep440"))
}

var (
	loosePart     = regexp.MustCompile(`\d+|[a-z]+|[^\da-z.]+`)
	strictVersion = regexp.MustCompile(`^(\d+)(\.\d+)?(\.\d+)?(?:(a|b|rc)(\d+))?$`)
)

func looseVersion(c *call, s string) []string {
	c.alloc(len(s), itemBytes)
	return loosePart.FindAllString(s, -1)
}

// compareVersionParts puts numbers before words, as Python 2 does.
func compareVersionParts(a, b string) int {
	x, aIsNumber := parseInt(a, 10)
	y, bIsNumber := parseInt(b, 10)
	switch {
	case aIsNumber && bIsNumber:
		return cmp.Compare(x, y)
	case aIsNumber != bIsNumber:
		return pick(aIsNumber, -1, 1)
	}
	return strings.Compare(a, b)
}

func semanticVersion(c *call, s, kind string) *version.Version {
	c.tick(len(s))
	if m := strictVersion.FindStringSubmatch(s); m != nil && !strings.HasPrefix(kind, "sem") {
		s = m[1] + cmp.Or(m[2], ".0") + cmp.Or(m[3], ".0") + pick(m[4] == "", "", "-"+m[4]+"."+m[5])
	}
	v, err := version.ParseSemantic(s)
	if err != nil {
		panic(c.failf("is given a version that is not of the type %s", kind))
	}
	return v
}
