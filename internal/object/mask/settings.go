package mask

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// settings finds the values of secret settings in text of any syntax: shell, INI, YAML, JSON, TOML, XML, flags, kernel
// arguments and queries, also inside escaped quotes. It resumes after each value that it has scanned, and otherwise
// looks only one word ahead, so it runs in linear time.
type settings struct {
	*markedText
	file bool
	// fields are the secret fields of the kinds that the text names.
	fields sets.Set[string]

	lineStart int
	// opensLine is true until the line's first name has been read.
	opensLine bool
	// secretValue is set by "name: PASSWORD", for the "value" that follows.
	secretValue bool
}

// setting is a name, and what follows it.
type setting struct {
	name      string
	start     int
	quoted    bool
	opensLine bool
	// separator is '=', ':', '>' or ' '.
	separator byte
	// value is where the value starts.
	value int
}

func inName(b byte) bool { return isAlphanumeric(b) || b == '_' || b == '.' || b == '-' }

func (s *settings) scan() {
	s.opensLine = true
	for i := 0; i < len(s.text); {
		start := i
		for inName(byteAt(s.text, i)) {
			i++
		}
		if i > start {
			i = s.visit(start, i)
			continue
		}
		switch {
		case s.text[i] == '\n':
			s.lineStart, s.opensLine = i+1, true
		case strings.HasPrefix(s.text[i:], `\n`):
			s.opensLine = true
			i++
		}
		i++
	}
}

// visit checks the word text[start:end], hides its value if that is secret, and returns the index at which to resume.
func (s *settings) visit(start, end int) int {
	set := setting{name: s.text[start:end], start: start, opensLine: s.opensLine}
	s.opensLine = s.opensLine && (set.name == "-" || set.name == "export" || byteAt(s.text, end) == '/')
	if !s.readSeparator(&set, end) {
		return end
	}
	level := secrecyOf(set.name)
	before := byteAt(s.text, start-1)
	switch {
	case set.separator == ':' && s.fields.Has(strings.ToLower(set.name)):
		return s.hideField(set)
	case (before == '?' || before == '&') && queryNames.Has(strings.ToLower(set.name)),
		set.name == "value" && s.secretValue:
		level = password
	}
	s.secretValue = set.name == "name" && set.separator == ':' &&
		secrecyOf(strings.Trim(s.word(set.value), `\"',`)) != public
	if level != public {
		return max(end, s.hideValue(set, level))
	}
	if set.separator != ' ' && isProxyName(set.name) ||
		set.separator == '=' && strings.HasPrefix(s.text[set.value:], "iscsi:") {
		s.hideAddress(set)
	}
	return end
}

// word returns the text from an index up to whitespace, truncated if it is very long.
func (s *settings) word(from int) string {
	const longest = 256
	near := s.text[:min(from+longest, len(s.text))]
	return near[from:indexAnyFrom(near, from, whitespace)]
}

func (s *settings) readSeparator(set *setting, end int) bool {
	at := end
	if quote := skipAny(s.text, at, `\`); isQuote(byteAt(s.text, quote)) {
		set.quoted, at = true, skipAny(s.text, quote+1, "]")
	}
	next := skipAny(s.text, at, blanks)
	rest := s.text[next:]
	switch {
	case strings.HasPrefix(rest, "://"), strings.HasPrefix(rest, "== "):
		return false
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=> "):
		set.separator, next = '=', next+2
	case strings.HasPrefix(rest, "+:"):
		set.separator, next = ':', next+2
	case strings.HasPrefix(rest, "="), strings.HasPrefix(rest, ":"),
		strings.HasPrefix(rest, ">") && byteAt(s.text, set.start-1) == '<':
		set.separator, next = rest[0], next+1
	case next > end && !set.quoted && (strings.HasPrefix(set.name, "--") || s.file && set.opensLine):
		set.separator = ' '
	default:
		return false
	}
	set.value = skipAny(s.text, next, blanks)
	// In "password= quiet", the value is empty.
	return set.separator != '=' || set.opensLine || next == set.value || next > end+1
}

var (
	blockScalar = regexp.MustCompile(`^[|>][-+\d]*$`)
	// refusal is what the API server puts between a field and its value.
	refusal = regexp.MustCompile(`^(?:Invalid|Unsupported|Duplicate) value: `)
)

// hideValue hides a setting's value, and returns the index after it, or 0 if it found no value to scan.
func (s *settings) hideValue(set setting, level secrecy) int {
	from := set.value + len(refusal.FindString(s.text[set.value:min(set.value+32, len(s.text))]))
	word := s.word(from)
	switch {
	case word == "", set.separator == ':' && !set.quoted && isQuote(word[0]) && len(word) == 1 && s.text[from-1] == ':':
		// The second is a prompt: "Password:".
		return 0
	case set.separator == ':' && blockScalar.MatchString(word):
		end := s.blockEnd(set)
		s.hideLines(from+len(word), end)
		return end
	case strings.HasPrefix(word, `["`), strings.HasPrefix(word, `['`):
		end := s.bracketsEnd(from)
		s.hideLines(from, end)
		return end
	case set.separator == ':' &&
		(word[0] == '{' && !strings.HasPrefix(word, "{{") || word[0] == '[' || strings.HasPrefix(word, "map[")):
		return 0
	}
	inside, to, end := quotedAt(s.text, from)
	if end == 0 {
		inside, to = from, s.plainEnd(set, level, from)
		end = to
	}
	if value := strings.TrimSpace(s.text[inside:to]); !noSecret.MatchString(value) {
		s.hideLines(inside, to)
	}
	return end
}

// plainEnd returns the end of a value without quotes, or its start if it reads as part of a sentence.
func (s *settings) plainEnd(set setting, level secrecy, from int) int {
	word, before := s.word(from), byteAt(s.text, set.start-1)
	next := byteAt(s.text, skipAny(s.text, from+len(word), " \t\r"))
	alone := next == 0 || next == '\n' || next == '#' ||
		!strings.ContainsRune(whitespace, rune(byteAt(s.text, from+len(word))))
	switch set.separator {
	case '>':
		return indexAnyFrom(s.text, from, "<\n")
	case ' ':
		if word[0] == '-' || word == "{" || word == `\` || !alone && !strings.HasPrefix(set.name, "--") {
			return from
		}
		// A message may say "--token needs a value".
		if !s.file && !alone && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == "" && next != '-' {
			return from
		}
	case '=':
		switch {
		case before == '?' || before == '&':
			return indexAnyFrom(s.text, from, whitespace+`&"`)
		case isQuote(before) && !set.quoted:
			return indexAnyFrom(s.text, from, string(before)+"\r\n")
		case set.opensLine:
			return indexAnyFrom(s.text, from, "\r\n")
		}
	case ':':
		inFlow := strings.HasSuffix(strings.TrimRight(s.text[max(set.start-4, 0):set.start], ` "'\`), "{") ||
			s.file && strings.HasSuffix(s.text[:set.start], ", ")
		switch {
		case set.opensLine && (s.file || alone || level == password), strings.EqualFold(set.name, "authorization") &&
			(word == "Basic" || word == "token"):
			return indexAnyFrom(s.text, from, "\r\n")
		case inFlow || set.quoted && isDigit(word[0]) && s.text[from-1] == ':':
			return indexAnyFrom(s.text, from, ",}\r\n")
		case s.text[from-1] == ':' && (before == '[' || before == ' '):
			// As Go prints a map.
		case !looksRandom(word) && (level != password || !alone):
			return from
		}
	}
	return indexAnyFrom(s.text, from, whitespace)
}

// looksRandom reports whether a word looks like a token, and not like the next word of an error message.
func looksRandom(word string) bool {
	const long = 20
	mixed := strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789.,:") != ""
	return (mixed || len(word) >= long) && !strings.HasSuffix(word, ":")
}

// hideAddress hides the credentials in a proxy's or an iSCSI target's address, which need no scheme.
func (s *settings) hideAddress(set setting) {
	const longest = 1024
	near := s.text[:min(set.value+longest, len(s.text))]
	from, to, end := quotedAt(near, set.value)
	switch before := byteAt(near, set.start-1); {
	case end > 0:
	case isQuote(before) && !set.quoted:
		from, to = set.value, indexAnyFrom(near, set.value, string(before)+"\r\n")
	case set.opensLine && isProxyName(set.name):
		from, to = set.value, indexAnyFrom(near, set.value, "\r\n")
		if set.separator == ':' && strings.Contains(near[from:to], ":") {
			to = foldedEnd(near, to, set.start-s.lineStart)
		}
	default:
		from, to = set.value, indexAnyFrom(near, set.value, whitespace)
	}
	s.hideProxyUser(from, to)
}

// foldedEnd returns the end of an unquoted YAML value whose first line ends at end. YAML folds a long value at its
// spaces, onto lines that are indented past the column of its name.
func foldedEnd(text string, end, column int) int {
	for byteAt(text, end) == '\n' {
		first := skipAny(text, end+1, " ")
		next := indexAnyFrom(text, first, "\n")
		if line := text[first:next]; first-end-1 <= column || strings.HasPrefix(line, "#") ||
			strings.Contains(line, ": ") {
			break
		}
		end = next
	}
	return end
}

// hideField hides the whole value of an object's secret field, whatever its type, and returns its end.
func (s *settings) hideField(set setting) int {
	from, to, end := quotedAt(s.text, set.value)
	if word := s.word(set.value); end == 0 {
		from = set.value
		if strings.HasPrefix(word, "{") && !strings.HasPrefix(word, "{{") || strings.HasPrefix(word, "[") ||
			strings.HasPrefix(word, "map[") {
			to = s.bracketsEnd(from)
		} else {
			to = s.blockEnd(set)
		}
		end = to
	}
	s.hideLines(from, to)
	return end
}

// blockEnd returns the end of the last line that YAML's indentation puts under the name. Comments and the lines of
// a template do not end a block.
func (s *settings) blockEnd(set setting) int {
	column := skipAny(s.text, s.lineStart, " \t-") - s.lineStart
	end := indexAnyFrom(s.text, set.value, "\n")
	for at := end; at < len(s.text); {
		first := skipAny(s.text, at+1, blanks)
		indent := first - at - 1
		at = indexAnyFrom(s.text, first, "\n")
		switch line := strings.TrimSpace(s.text[first:at]); {
		case line == "":
		case indent > column, indent == column && strings.HasPrefix(line, "- "),
			line[0] == '#', strings.HasPrefix(line, "{{"), strings.HasPrefix(line, "{%"):
			end = at
		default:
			return end
		}
	}
	return end
}

// bracketsEnd returns the index after the bracket that closes the first one, or the end of the text.
func (s *settings) bracketsEnd(from int) int {
	for depth, i := 0, from; i < len(s.text); i++ {
		switch s.text[i] {
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1
			}
		case '"', '\'', '\\':
			if _, _, end := quotedAt(s.text, i); end > 0 {
				i = end - 1
			} else {
				i = skipAny(s.text, i, `\`) - 1
			}
		}
	}
	return len(s.text)
}

// quotedAt returns the bounds of the contents of the quoted string at an index, and the index after it. end is 0 if no
// string starts there. The quotes may themselves be escaped. An unterminated string runs to the end of the text.
func quotedAt(text string, at int) (from, to, end int) {
	open := skipAny(text, at, `\`)
	quote, escapes := byteAt(text, open), open-at
	if !isQuote(quote) {
		return 0, 0, 0
	}
	if triple := strings.Repeat(string(quote), 3); strings.HasPrefix(text[open:], triple) {
		contents, _, _ := strings.Cut(text[open+3:], triple)
		return open + 3, open + 3 + len(contents), min(open+6+len(contents), len(text))
	}
	for i, slashes := open+1, 0; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			slashes++
			continue
		case quote == '\'' && strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == quote && (quote == '\'' || slashes%(2*escapes+2) == escapes):
			return open + 1, i - min(escapes, slashes), i + 1
		}
		slashes = 0
	}
	return open + 1, len(text), len(text)
}
