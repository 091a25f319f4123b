package jinja

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestYAMLIsReadAsPyYAMLReadsIt(t *testing.T) {
	runCases(t, nil, map[string]variableCase{
		"booleans": {`x: [yes, Off, y, n, "yes", tRUE]`, `[True, False, 'y', 'n', 'yes', 'tRUE']`},
		"integers": {
			`x: [0644, 0o644, 09, 0x1F, 0b11, 1_000, 1:30, -1:00, +1, 0]`,
			`[420, '0o644', '09', 31, 3, 1000, 90, -60, 1, 0]`,
		},
		"floats": {
			`x: [3.10, 1e3, 1.0e3, 1.0e+3, .5, -.inf, 1.2.3, 1:30.5, .]`,
			`[3.1, '1e3', '1.0e3', 1000.0, 0.5, -inf, '1.2.3', 90.5, '.']`,
		},
		"nulls and dates":   {`x: [~, null, "", 2020-01-02]`, `[None, None, '', '2020-01-02']`},
		"tags":              {`x: [!!str 1, !!int "2", !!float 3, !!binary aGk=]`, `['1', 2, 3.0, 'hi']`},
		"the last key wins": {"x: {b: 1, a: 2, b: 3}", `{'b': 3, 'a': 2}`},
		"merges": {
			"a: &a {k: 1, l: 1}\nb: &b {k: 2, m: 2}\nx: {l: 0, <<: [*a, *b]}", `{'k': 1, 'm': 2, 'l': 0}`,
		},
		"an alias's template": {"a: &a ['{{ 1 < 2 }}']\nx: *a", `[True]`},
		"JSON":                {"{\n\t\"x\": [1e3, \"\\ud83d\\ude00\", \"{{ 'a' }}\"]\n}", `[1000.0, '😀', 'a']`},
		"empty documents":     {"# c\n---\nx: 1\n---\n", `1`},
	})
}

func TestYAMLErrorsNameTheLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"a: 1\nb: c: d\n":                                   "f.yml:2: invalid YAML",
		"a:\n  b: 1\n c: 2\n":                               "f.yml:3: invalid YAML",
		"a: 1\nb: 2\n\tc: 3\n":                              "f.yml:3: invalid YAML",
		"a: 1\nb: 2\nc: [1, 2\n":                            "f.yml:3: invalid YAML",
		"x: 0\na:\n  b: 1\n  c:\n    d: 1\n   e: 2\nf: 3\n": "f.yml:6: invalid YAML",
		"a:\n\tb: 1\n": "f.yml:2: invalid YAML: found character that cannot " +
			"start any token (line 2 is indented with a tab",
		"a:\u00a01\nb: 2\n": "f.yml:2: invalid YAML: mapping values are not allowed " +
			"in this context (line 1 has a no-break space",
		"a: 1\nb: *nothing\n":                  "f.yml:2: invalid YAML: an alias has no anchor",
		"a: 1\nb: {{ c }}\n":                   "f.yml:2: a key is a mapping; quote",
		"a: &a [*a]":                           "f.yml:1: an alias refers to a value that contains it",
		"a: 1\n---\nb: 2":                      "f.yml: variables and tasks must be one YAML document",
		"- a":                                  "f.yml: variables must be a mapping",
		"a: !!python/object/apply:os.abort []": "f.yml:1: this YAML tag is not supported",
		bomb:                                   "f.yml:7: aliases stand for more than",
		"a: " + strings.Repeat("- \n", 600000): "f.yml: a YAML document has more than",
	} {
		_, err := envOf(t, "", nil).ReadVariables("f.yml", text)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s", text, err, want)
		}
	}
}

func dataGenerator(depth int) *rapid.Generator[Value] {
	pieces := rapid.SampledFrom([]string{
		" ", "  ", "\n", "\t", "'", `"`, `\`, ":", "#", "-", "?", ",", "[", "é", "\u2028", "1", "0", ".", "no", "<<",
		"a long word",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 30), func(parts []string) Value { return strings.Join(parts, "") })
	options := []*rapid.Generator[Value]{
		text, rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny(),
	}
	if depth > 0 {
		options = append(options, rapid.Custom(func(t *rapid.T) Value {
			items := rapid.SliceOfN(dataGenerator(depth-1), 0, 4).Draw(t, "items")
			if rapid.Bool().Draw(t, "list") {
				return &List{Items: items}
			}
			d := NewDict()
			for _, item := range items {
				d.Set(text.Draw(t, "key"), item)
			}
			return d
		}))
	}
	return rapid.OneOf(options...)
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	generator := dataGenerator(3)
	for seed := range 500 {
		e := envOf(t, `x: "{{ [v | to_yaml | from_yaml == v, v | to_nice_yaml | from_yaml == v, `+
			`v | to_nice_json | from_json == v] }}"`, nil)
		v := generator.Example(seed)
		e.Set("v", v, Pos{})
		if got, err := e.Variable("x"); err != nil || e.evaluator.repr(got) != "[True, True, True]" {
			t.Fatalf("seed %d: %s gave %v, %v", seed, e.evaluator.repr(v), got, err)
		}
	}
}
