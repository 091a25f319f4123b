package jinja

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func stringMethodTable() builtins {
	unchanged := builtin{"encoding? errors?", func(c *call) Value { return c.in }}
	return merged(characterTests(), builtins{
		"upper":      onText(strings.ToUpper),
		"lower":      onText(strings.ToLower),
		"casefold":   onText(strings.ToLower),
		"capitalize": onText(capitalize),
		"title":      onText(titlePython),
		"swapcase": onText(func(s string) string {
			return strings.Map(
				func(r rune) rune { return pick(unicode.IsUpper(r), unicode.ToLower, unicode.ToUpper)(r) }, s)
		}),
		"encode": unchanged,
		"decode": unchanged,

		"strip":        {"chars?", strip(true, true)},
		"lstrip":       {"chars?", strip(true, false)},
		"rstrip":       {"chars?", strip(false, true)},
		"removeprefix": {"prefix", func(c *call) Value { return strings.TrimPrefix(c.text(), c.stringArg("prefix")) }},
		"removesuffix": {"suffix", func(c *call) Value { return strings.TrimSuffix(c.text(), c.stringArg("suffix")) }},
		"replace": {
			"old new count?", func(c *call) Value { return replaceText(c, c.stringArg("old"), c.stringArg("new")) },
		},
		"format": {"* **", func(c *call) Value { return c.braceFormat(c.text(), c.rest) }},
		"join":   {"items", methodJoin},

		"split":      {"sep? maxsplit?", split(false)},
		"rsplit":     {"sep? maxsplit?", split(true)},
		"splitlines": {"keepends?", func(c *call) Value { return c.texts(c.lines(c.text(), c.flag("keepends"))) }},
		"partition":  {"sep", partition(false)},
		"rpartition": {"sep", partition(true)},

		"startswith": {"affix start? end?", hasAffix(strings.HasPrefix)},
		"endswith":   {"affix start? end?", hasAffix(strings.HasSuffix)},
		"find":       {"sub start? end?", finder(strings.Index, false)},
		"rfind":      {"sub start? end?", finder(strings.LastIndex, false)},
		"index":      {"sub start? end?", finder(strings.Index, true)},
		"rindex":     {"sub start? end?", finder(strings.LastIndex, true)},
		"count": {
			"sub start? end?", func(c *call) Value { return int64(strings.Count(textWindow(c), c.stringArg("sub"))) },
		},

		"ljust":  {"width fillchar?", justify('<')},
		"rjust":  {"width fillchar?", justify('>')},
		"center": {"width fillchar?", justify(centerPython)},
		"zfill":  {"width", func(c *call) Value { return c.pad(c.text(), c.intArg("width", 0), "0", '=') }},
	})
}

func characterTests() builtins {
	table := builtins{
		"islower": {"", func(c *call) Value { return hasCase(c.text(), strings.ToLower) }},
		"isupper": {"", func(c *call) Value { return hasCase(c.text(), strings.ToUpper) }},
		"istitle": {"", func(c *call) Value { return hasCase(c.text(), titlePython) }},
	}
	for name, test := range map[string]func(rune) bool{
		"isdigit": unicode.IsDigit, "isdecimal": unicode.IsDigit, "isnumeric": unicode.IsNumber,
		"isalpha": unicode.IsLetter,
		"isspace": unicode.IsSpace,
		"isalnum": func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) },
		"isascii": func(r rune) bool { return r < utf8.RuneSelf },
	} {
		table[name] = builtin{"", func(c *call) Value {
			return (c.text() != "" || name == "isascii") && strings.TrimFunc(c.text(), test) == ""
		}}
	}
	return table
}

var letters = regexp.MustCompile(`\pL+`)

func titlePython(s string) string { return letters.ReplaceAllStringFunc(s, capitalize) }

// hasCase reports whether s has a cased letter and is already as convert would make it.
func hasCase(s string, convert func(string) string) bool {
	return convert(s) == s && strings.ToLower(s) != strings.ToUpper(s)
}

func strip(left, right bool) func(*call) Value {
	return func(c *call) Value {
		s, cut := c.text(), unicode.IsSpace
		if c.arg("chars") != nil {
			chars := c.stringArg("chars")
			cut = func(r rune) bool {
				c.tick(len(chars) / bytesPerStep)
				return strings.ContainsRune(chars, r)
			}
		}
		if left {
			s = strings.TrimLeftFunc(s, cut)
		}
		if right {
			s = strings.TrimRightFunc(s, cut)
		}
		return s
	}
}

func replaceText(c *call, old, replacement string) string {
	s, limit := c.text(), c.intArg("count", -1)
	count := strings.Count(s, old)
	c.checkTextSize(pick(limit < 0, count, min(count, limit)), len(replacement)-len(old))
	c.tick(count / 4)
	return strings.Replace(s, old, replacement, limit)
}

func methodJoin(c *call) Value {
	items := c.items(c.arg("items"))
	for _, item := range items {
		if !is[string](c.defined(item)) {
			panic(c.failf("needs strings, not %s; the join filter takes anything", TypeName(item)))
		}
	}
	return c.join(items, c.text())
}

func reversed(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func split(fromRight bool) func(*call) Value {
	return func(c *call) Value {
		flip := pick(fromRight, reversed, func(s string) string { return s })
		cut := cutSpace
		if c.arg("sep") != nil {
			separator := flip(separatorArg(c))
			cut = func(s string) (string, string, bool) { return strings.Cut(s, separator) }
		}
		rest, more := flip(c.text()), true
		if c.arg("sep") == nil {
			rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
			more = rest != ""
		}
		parts := c.list(nil)
		for limit := c.intArg("maxsplit", -1); more; limit-- {
			part := rest
			if more = limit != 0; more {
				part, rest, more = cut(rest)
			}
			c.alloc(1, itemBytes+pick(fromRight, len(part), 0))
			c.push(parts, flip(part))
		}
		if fromRight {
			slices.Reverse(parts.Items)
		}
		return parts
	}
}

func cutSpace(s string) (word, rest string, more bool) {
	i := strings.IndexFunc(s, unicode.IsSpace)
	if i < 0 {
		return s, "", false
	}
	rest = strings.TrimLeftFunc(s[i:], unicode.IsSpace)
	return s[:i], rest, rest != ""
}

func separatorArg(c *call) string {
	if c.stringArg("sep") == "" {
		panic(c.failf("cannot use an empty separator"))
	}
	return c.stringArg("sep")
}

// lines is Python's splitlines.
func (pr printer) lines(s string, keepEnds bool) (lines []string) {
	for s != "" {
		end, next := len(s), len(s)
		if i := strings.IndexAny(s, "\r\n"); i >= 0 {
			end, next = i, i+pick(strings.HasPrefix(s[i:], "\r\n"), 2, 1)
		}
		pr.alloc(1, itemBytes)
		lines, s = append(lines, s[:pick(keepEnds, next, end)]), s[next:]
	}
	return lines
}

func partition(fromRight bool) func(*call) Value {
	return func(c *call) Value {
		s, separator := c.text(), separatorArg(c)
		i := pick(fromRight, strings.LastIndex, strings.Index)(s, separator)
		if i < 0 {
			return c.tuple(pick(fromRight, "", s), "", pick(fromRight, s, ""))
		}
		return c.tuple(s[:i], separator, s[i+len(separator):])
	}
}

// textWindow returns the part of the input between the arguments start and end.
func textWindow(c *call) string {
	if !c.has("start") && !c.has("end") {
		return c.text()
	}
	return c.str(c.slice(c.in, c.arg("start"), c.arg("end"), nil))
}

func hasAffix(has func(s, affix string) bool) func(*call) Value {
	return func(c *call) Value {
		s := textWindow(c)
		return slices.ContainsFunc(c.oneOrMany(c.arg("affix")), func(v Value) bool {
			affix, ok := v.(string)
			if !ok {
				panic(c.failf("needs a string, not %s", TypeName(v)))
			}
			c.tick(len(affix) / bytesPerStep)
			return has(s, affix)
		})
	}
}

func finder(index func(s, sub string) int, mustExist bool) func(*call) Value {
	return func(c *call) Value {
		s := textWindow(c)
		i := index(s, c.stringArg("sub"))
		switch {
		case i < 0 && mustExist:
			panic(c.failf("does not find the text"))
		case i < 0:
			return int64(-1)
		}
		return int64(c.length(c.slice(c.in, nil, int64(c.intArg("start", 0)), nil)) + c.length(s[:i]))
	}
}

func justify(align byte) func(*call) Value {
	return func(c *call) Value { return c.pad(c.text(), c.intArg("width", 0), c.textArg("fillchar", " "), align) }
}
