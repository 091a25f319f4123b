package jinja

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// yamlWriter formats YAML as PyYAML does, so that to_yaml output does not show as drift after migrating from Ansible.
type yamlWriter struct {
	buffer
	collections collections
	step, width int
	sortKeys    bool
	// flow is true, false, or nil for "inline if it holds only scalars".
	flow Value
	// style is the quote that every string is to have, if any.
	style string

	column int
	// afterSpace says that no space is needed before the next token; onlyIndent that the line holds only indentation
	// and dashes.
	afterSpace, onlyIndent bool
}

// yamlPlace is the context in which a node is written.
type yamlPlace struct {
	// indent is that of the collection around the node, or -1 at the root.
	indent                 int
	inFlow, isKey, isValue bool
}

func toYAML(c *call, indent int, flow Value) string {
	w := &yamlWriter{
		buffer: buffer{env: c.printer}, collections: c.collections,
		step: c.intArg("indent", indent), width: int(min(c.number(c.argOr("width", 80.0)), MaxText)),
		sortKeys: c.truthy(c.argOr("sort_keys", true)), flow: c.argOr("default_flow_style", flow),
		style:      c.textArg("default_style", ""),
		afterSpace: true, onlyIndent: true,
	}
	w.step = pick(w.step > 1 && w.step < 10, w.step, 2)
	w.width = pick(w.width > 2*w.step, w.width, pick(w.width < 0, MaxText, 80))
	if w.style != "" && w.style != `"` && w.style != "'" {
		panic(c.failf(`supports only ' and " as default_style`))
	}
	if c.flag("explicit_start") {
		w.token("---")
	}
	w.node(c.in, yamlPlace{indent: -1})
	w.add("\n", pick(c.flag("explicit_end"), "...\n", ""))
	return w.String()
}

func (w *yamlWriter) write(s string) {
	w.add(s)
	w.column += utf8.RuneCountInString(s)
	w.afterSpace, w.onlyIndent = false, false
}

func (w *yamlWriter) token(s string) { w.write(pick(w.afterSpace, s, " "+s)) }

func (w *yamlWriter) lineBreak() {
	w.add("\n")
	w.column, w.afterSpace, w.onlyIndent = 0, true, true
}

// startLine indents to the given column. It starts a new line unless this one has only indentation before that column.
func (w *yamlWriter) startLine(indent int) {
	if !w.onlyIndent || w.column > indent || (w.column == indent && !w.afterSpace) {
		w.lineBreak()
	}
	w.add(strings.Repeat(" ", indent-w.column))
	w.column, w.afterSpace = indent, true
}

func (w *yamlWriter) node(v Value, at yamlPlace) {
	e := w.env
	e.enter()
	defer e.leave()
	inner := pick(at.indent < 0, w.step, at.indent+w.step)
	switch v := e.defined(v).(type) {
	case string:
		w.scalar(v, at, inner)
	case *List:
		w.collection(nil, v.Items, at, inner)
	case *Dict:
		if w.sortKeys {
			v = w.collections.sortedDict(v)
		}
		w.collection(append([]Value{}, v.keys...), v.values, at, inner)
	case float64:
		text := floatText(v)
		if !strings.Contains(text, ".") {
			text = strings.NewReplacer("e", ".0e", "inf", ".inf", "nan", ".nan").Replace(text)
		}
		w.token(text)
	default:
		w.token(e.keyText(v))
	}
}

func (w *yamlWriter) inline(values []Value) bool {
	if w.flow != nil {
		return len(values) == 0 || w.env.truthy(w.flow)
	}
	for _, v := range values {
		if is[*List](v) || is[*Dict](v) {
			return false
		}
	}
	return true
}

// collection writes a mapping or, if keys is nil, a list.
func (w *yamlWriter) collection(keys, values []Value, at yamlPlace, inner int) {
	if at.inFlow || at.isKey || w.inline(values) {
		w.flowCollection(keys, values, inner)
		return
	}
	if at.indent < 0 || (keys == nil && at.isValue) {
		inner = max(at.indent, 0)
	}
	for i, v := range values {
		w.startLine(inner)
		if keys == nil {
			w.token("-")
			w.onlyIndent = true
		} else {
			w.node(keys[i], yamlPlace{indent: inner, isKey: true})
			w.write(":")
		}
		w.node(v, yamlPlace{indent: inner, isValue: keys != nil})
	}
}

func (w *yamlWriter) flowCollection(keys, values []Value, inner int) {
	w.token(pick(keys == nil, "[", "{"))
	w.afterSpace = true
	for i, v := range values {
		if i > 0 {
			w.write(",")
		}
		if w.column > w.width {
			w.startLine(inner)
		}
		if keys != nil {
			w.node(keys[i], yamlPlace{indent: inner, inFlow: true, isKey: true})
			w.write(":")
		}
		w.node(v, yamlPlace{indent: inner, inFlow: true})
	}
	w.write(pick(keys == nil, "]", "}"))
}

var (
	notPlain       = regexp.MustCompile("^(---|\\.\\.\\.|[#,\\[\\]{}&*!|>'\"%@` ]|[-?]( |$))|:( |$)| #| $|\n")
	notPlainInFlow = regexp.MustCompile(`[,?\[\]{}:]`)
)

func needsEscape(r rune) bool {
	return (r < ' ' && r != '\n') || (r >= 0x7f && r < 0xa0) || r == 0x2028 || r == 0x2029 || r == 0xfeff ||
		r == 0xfffe || r == 0xffff
}

func (w *yamlWriter) scalar(s string, at yamlPlace, indent int) {
	w.env.tick(len(s) / 2)
	width := pick(at.isKey, MaxText, w.width)
	switch {
	case w.style == `"`, strings.ContainsFunc(s, needsEscape), strings.Contains(s, " \n"), strings.Contains(s, "\n "),
		at.isKey && strings.Contains(s, "\n"):
		w.doubleQuoted(s, indent, width)
	case w.style == "'", !readsAsString(s), notPlain.MatchString(s), at.inFlow && notPlainInFlow.MatchString(s):
		w.token("'")
		w.folded(strings.ReplaceAll(s, "'", "''"), indent, width)
		w.write("'")
	default:
		w.token("")
		w.folded(s, indent, width)
	}
}

// folded writes text, and breaks the line at a single space once it is longer than width.
func (w *yamlWriter) folded(s string, indent, width int) {
	for i := 0; i < len(s); {
		rest := s[i:]
		n := strings.IndexAny(rest, " \n")
		switch {
		case n != 0:
			n = pick(n < 0, len(rest), n)
			w.write(rest[:n])
		case rest[0] == '\n':
			n = len(rest) - len(strings.TrimLeft(rest, "\n"))
			w.add(rest[:n])
			w.lineBreak()
			w.startLine(indent)
		default:
			if n = len(rest) - len(strings.TrimLeft(rest, " ")); n == 1 && w.column > width && i > 0 && n < len(rest) {
				w.startLine(indent)
			} else {
				w.write(rest[:n])
			}
		}
		i += n
	}
}

func (w *yamlWriter) doubleQuoted(s string, indent, width int) {
	w.token(`"`)
	for i, r := range s {
		text := string(r)
		if j := strings.IndexRune("\x00\a\b\t\n\v\f\r\x1b\"\\", r); j >= 0 {
			text = `\` + `0abtnvfre"\`[j:j+1]
		} else if needsEscape(r) {
			text = hexEscape(r, "X")
		}
		if r == ' ' && w.column > width && i > 0 && i < len(s)-1 && s[i-1] != ' ' {
			// The line break stands for this space; a second one must be escaped to survive.
			w.startLine(indent)
			text = pick(s[i+1] == ' ', `\`, "")
		}
		w.write(text)
	}
	w.write(`"`)
}
