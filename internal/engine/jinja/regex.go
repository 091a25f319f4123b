package jinja

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// The limits on regular expressions. Python's syntax has look-arounds and back-references, which need backtracking.
const (
	maxPattern   = 16 << 10
	maxMatchTime = 2 * time.Second
	maxBacktrack = 1 << 20
	// maxTotalMatchTime bounds the time of all matches in one Env together.
	maxTotalMatchTime = 2 * maxMatchTime
)

func regexFilters() builtins {
	return builtins{
		"regex_replace": {"pattern? replacement? ignorecase? multiline? count? mandatory_count?", filterRegexReplace},
		"regex_search":  {"pattern * ignorecase? multiline?", filterRegexSearch},
		"regex_findall": {"regex multiline? ignorecase?", filterRegexFindAll},
		"regex_escape":  {"re_type?", filterRegexEscape},
	}
}

type patternKey struct {
	source  string
	options regexp2.RegexOptions
}

type pattern struct {
	*regexp2.Regexp
	// names maps the named groups to their numbers. groups is the number of capture groups.
	names  map[string]int
	groups int
}

// matcher pairs a pattern with the call that is charged for matching it.
type matcher struct {
	*pattern
	call *call
}

// newMatcher compiles a Python regular expression under the arguments ignorecase and multiline.
func newMatcher(c *call, source string) matcher {
	key := patternKey{
		source, pick(c.flag("ignorecase"), regexp2.IgnoreCase, 0) | pick(c.flag("multiline"), regexp2.Multiline, 0),
	}
	if p, ok := c.patterns[key]; ok {
		return matcher{p, c}
	}
	if len(source) > maxPattern {
		panic(c.failf("is given a pattern longer than %d KiB", maxPattern>>10))
	}
	c.alloc(len(source)+16, 256)
	p := &pattern{names: map[string]int{}}
	var err error
	if p.Regexp, err = regexp2.Compile(p.translate(source), key.options,
		regexp2.OptionMaxBacktrackingStackSize(maxBacktrack)); err != nil {
		panic(c.failf("is given a pattern that is not a valid regular expression"))
	}
	p.MatchTimeout, p.groups = maxMatchTime, len(p.GetGroupNumbers())-1
	c.patterns[key] = p
	return matcher{p, c}
}

// pythonSyntax finds what must be rewritten or counted: escapes, classes, groups and {,n}.
var pythonSyntax = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?P=\w+\)|\(\?|\(|\{,\d+\}`)

// translate rewrites Python's syntax to regexp2's. It numbers named groups in order, as Python does.
func (p *pattern) translate(source string) string {
	return pythonSyntax.ReplaceAllStringFunc(source, func(s string) string {
		switch {
		case s == "(":
			p.groups++
		case strings.HasPrefix(s, "(?P<"):
			p.groups++
			p.names[s[4:len(s)-1]] = p.groups
			return "("
		case strings.HasPrefix(s, "(?P="):
			return `\k<` + strconv.Itoa(p.names[s[4:len(s)-1]]) + ">"
		case s == `\Z`:
			return `\z`
		case s == `\_` || s == `\<`:
			return s[1:]
		case s[0] == '{':
			return "{0" + s[1:]
		case s[0] == '[':
			return "[" + classEscaper.Replace(s[1:])
		}
		return s
	})
}

var classEscaper = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `[`, `\[`, `\_`, `_`)

func (p matcher) matches(text []rune) iter.Seq[*regexp2.Match] {
	return func(yield func(*regexp2.Match) bool) {
		m := p.timed(func() (*regexp2.Match, error) { return p.FindRunesMatch(text) })
		for m != nil && yield(m) {
			p.call.tick(4 + p.groups)
			m = p.timed(func() (*regexp2.Match, error) { return p.FindNextMatch(m) })
		}
	}
}

func (p matcher) timed(find func() (*regexp2.Match, error)) *regexp2.Match {
	c, start := p.call, time.Now()
	m, err := find()
	c.matchTime += time.Since(start)
	if c.poll(); err != nil || c.matchTime > maxTotalMatchTime {
		// regexp2's error is dropped because it quotes the input, which may be secret.
		panic(c.fatalf("%s gave up on a pattern that backtracks too much; avoid a repetition inside a repetition",
			c.name))
	}
	return m
}

func (p matcher) firstMatch(text string) *regexp2.Match {
	for m := range p.matches(p.call.runes(text)) {
		return m
	}
	return nil
}

// group returns the text of a group given by number or name, or nil if the group did not match.
func (p matcher) group(m *regexp2.Match, id string) Value {
	n, ok := p.names[id]
	if number, err := strconv.Atoi(id); err == nil {
		n, ok = number, number >= 0 && number <= p.groups
	}
	if !ok {
		panic(p.call.failf("refers to a group that its pattern lacks"))
	}
	g := m.GroupByNumber(n)
	if g == nil || len(g.Captures) == 0 {
		return nil
	}
	p.call.alloc(1, itemBytes+g.RuneLength)
	return g.String()
}

func (p matcher) groupText(m *regexp2.Match, id string) string {
	text, _ := p.group(m, id).(string)
	return text
}

var replacementEscape = regexp.MustCompile(`(?s)\\(?:g<(\w+)>|0[0-7]{0,2}|([1-9]\d?)|.)`)

func filterRegexReplace(c *call) Value {
	p, text, replacement := newMatcher(c, c.textArg("pattern", "")), c.runes(c.text()), c.textArg("replacement", "")
	c.alloc(strings.Count(replacement, `\`), headerBytes)
	escapes := replacementEscape.FindAllStringSubmatchIndex(replacement, -1)
	b := &buffer{env: c.printer}
	done, count, limit := 0, 0, c.intArg("count", 0)
	for m := range p.matches(text) {
		// Before 3.7, Python did not replace an empty match that touches the one before, so '(.*)' matched once.
		if m.RuneLength == 0 && count > 0 && m.RuneIndex == done {
			continue
		}
		b.add(string(text[done:max(done, m.RuneIndex)]))
		expandReplacement(c, b, replacement, escapes, func(id string) string { return p.groupText(m, id) })
		done = m.RuneIndex + m.RuneLength
		if count++; count == limit {
			break
		}
	}
	if wanted := c.intArg("mandatory_count", 0); wanted != 0 && wanted != count {
		panic(c.failf("matched %d times, not %d", count, wanted))
	}
	b.add(string(text[done:]))
	return b.String()
}

func expandReplacement(c *call, b *buffer, replacement string, escapes [][]int, group func(id string) string) {
	c.tick(len(escapes))
	done := 0
	for _, at := range escapes {
		b.add(replacement[done:at[0]])
		switch {
		case at[2] >= 0:
			b.add(group(replacement[at[2]:at[3]]))
		case at[4] >= 0:
			b.add(group(replacement[at[4]:at[5]]))
		default:
			b.add(unescape(replacement[at[0]:at[1]]))
		}
		done = at[1]
	}
	b.add(replacement[done:])
}

func filterRegexSearch(c *call) Value {
	p := newMatcher(c, c.stringArg("pattern"))
	m := p.firstMatch(c.text())
	if m == nil {
		return nil
	}
	if len(c.rest.positional) == 0 {
		return m.String()
	}
	groups := c.list(nil)
	for _, reference := range c.rest.positional {
		parts := replacementEscape.FindStringSubmatch(c.str(reference))
		if parts == nil {
			panic(c.failf(`takes groups written as \1 or \g<name>`))
		}
		c.push(groups, p.group(m, pick(parts[0] == `\0`, "0", parts[1]+parts[2])))
	}
	return groups
}

func filterRegexFindAll(c *call) Value {
	p, found := newMatcher(c, c.stringArg("regex")), c.list(nil)
	for m := range p.matches(c.runes(c.text())) {
		if p.groups <= 1 {
			c.push(found, p.groupText(m, strconv.Itoa(p.groups)))
			continue
		}
		groups := c.tuple()
		for i := range p.groups {
			c.push(groups, p.groupText(m, strconv.Itoa(i+1)))
		}
		c.push(found, groups)
	}
	return found
}

var (
	pythonSpecial = regexp.MustCompile(`[()\[\]{}?*+\-|^$\\.&~#\s\v]`)
	posixSpecial  = regexp.MustCompile(`[\].\[^$*\\]`)
)

func filterRegexEscape(c *call) Value {
	return pick(c.textArg("re_type", "python") == "posix_basic", posixSpecial, pythonSpecial).ReplaceAllString(c.text(),
		`\$0`)
}

// regexTest makes the tests match, search and regex. Only the last takes match_type.
func regexTest(matchType string) func(*call) Value {
	return func(c *call) Value {
		source := c.textArg("pattern", "")
		switch c.textArg("match_type", matchType) {
		case "match":
			source = `\A(?:` + source + `)`
		case "fullmatch":
			source = `\A(?:` + source + `)\Z`
		}
		return newMatcher(c, source).firstMatch(c.text()) != nil
	}
}
