package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEOF tokenKind = iota
	tokenText
	tokenPrint // {{
	tokenBlock // {%
	tokenClose // }} or %}
	tokenName
	tokenString
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	text string
	line int
}

const tokenBytes = 160

// syntax holds the settings that a "#jinja2:" first line can change.
type syntax struct {
	printOpen, printClose     string
	blockOpen, blockClose     string
	commentOpen, commentClose string
	trimBlocks, lstripBlocks  bool
	// literalBackslashes turns off escape sequences in strings inside {{ }}, as Ansible does in a variable's value.
	literalBackslashes bool
}

var ansibleSyntax = syntax{
	printOpen: "{{", printClose: "}}", blockOpen: "{%", blockClose: "%}", commentOpen: "{#", commentClose: "#}",
	trimBlocks: true,
}

type lexer struct {
	syntax
	env    *budget
	source string
	at     int
	pos    Pos
	tokens []token
}

func (l *lexer) errorf(format string, args ...any) *Error {
	return l.env.traced(Errorf(l.pos, format, args...))
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) advance(n int) {
	l.pos.Line += strings.Count(l.source[l.at:l.at+n], "\n")
	l.at += n
}

func (l *lexer) accept(prefix string) bool {
	if !strings.HasPrefix(l.rest(), prefix) {
		return false
	}
	l.advance(len(prefix))
	return true
}

func (l *lexer) skipSpace() {
	l.advance(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), unicode.IsSpace)))
}

func (l *lexer) emit(kind tokenKind, text string) {
	l.env.alloc(1, tokenBytes)
	l.tokens = append(l.tokens, token{kind: kind, text: text, line: l.pos.Line})
}

// template splits the whole source into tokens.
func (l *lexer) template() {
	for {
		n, open := l.nextTag()
		l.text(n, open)
		if open == "" {
			return
		}
		l.advance(len(open))
		_ = l.accept("-") || l.accept("+")
		switch open {
		case l.commentOpen:
			l.comment()
		case l.printOpen:
			l.emit(tokenPrint, "")
			l.tag(l.printClose)
		default:
			if l.keywordTag("raw", false) {
				l.raw()
				continue
			}
			l.emit(tokenBlock, "")
			l.tag(l.blockClose)
		}
	}
}

// nextTag returns the length of the text before the next tag, and the delimiter that opens it.
func (l *lexer) nextTag() (int, string) {
	rest := l.rest()
	for i := range len(rest) {
		found := ""
		for _, open := range [...]string{l.printOpen, l.blockOpen, l.commentOpen} {
			if rest[i] == open[0] && len(open) > len(found) && strings.HasPrefix(rest[i:], open) {
				found = open
			}
		}
		if found != "" {
			return i, found
		}
	}
	return len(rest), ""
}

// text emits the next n bytes, without any whitespace that the following tag strips.
func (l *lexer) text(n int, open string) {
	text, after := l.rest()[:n], l.rest()[n+len(open):]
	switch {
	case open == "" || strings.HasPrefix(after, "+"):
	case strings.HasPrefix(after, "-"):
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	case l.lstripBlocks && open != l.printOpen:
		kept := strings.TrimRight(text, " \t")
		if end := l.at + len(kept); end == 0 || l.source[end-1] == '\n' {
			text = kept
		}
	}
	if text != "" {
		l.emit(tokenText, text)
	}
	l.advance(n)
}

// close consumes a closing delimiter, and the space that it strips.
func (l *lexer) close(delimiter string, trim bool) bool {
	switch {
	case l.accept("-" + delimiter):
		l.skipSpace()
	case delimiter != l.printClose && l.accept("+"+delimiter):
	case l.accept(delimiter):
		if trim {
			l.accept("\n")
		}
	default:
		return false
	}
	return true
}

func (l *lexer) comment() {
	n := strings.Index(l.rest(), l.commentClose)
	if n < 0 {
		panic(l.errorf("this comment has no %s; mark text that is no template with !unsafe or {%% raw %%}",
			l.commentClose))
	}
	if n > 0 && strings.ContainsRune("+-", rune(l.rest()[n-1])) {
		n--
	}
	l.advance(n)
	l.close(l.commentClose, l.trimBlocks)
}

// keywordTag consumes the rest of a block tag if it holds only the given word.
func (l *lexer) keywordTag(word string, trim bool) bool {
	at, pos := l.at, l.pos
	if l.skipSpace(); l.accept(word) {
		if l.skipSpace(); l.close(l.blockClose, trim) {
			return true
		}
	}
	l.at, l.pos = at, pos
	return false
}

func (l *lexer) raw() {
	start, startPos := l.at, l.pos
	for {
		n := strings.Index(l.rest(), l.blockOpen)
		if n < 0 {
			l.pos = startPos
			panic(l.errorf("this raw block has no endraw"))
		}
		length := l.at + n - start
		l.advance(n + len(l.blockOpen))
		_ = l.accept("-") || l.accept("+")
		if l.keywordTag("endraw", l.trimBlocks) {
			end, endPos := l.at, l.pos
			l.at, l.pos = start, startPos
			l.text(length, l.blockOpen)
			l.at, l.pos = end, endPos
			return
		}
	}
}

// tag emits the tokens up to the closing delimiter, or up to the end of the source if delimiter is empty.
func (l *lexer) tag(delimiter string) {
	opened, brackets := l.pos, 0
	for {
		l.skipSpace()
		if l.rest() == "" {
			if delimiter == "" {
				return
			}
			l.pos = opened
			panic(l.errorf("this tag has no %s, or a bracket in it is not closed", delimiter))
		}
		if line := l.pos.Line; brackets <= 0 && delimiter != "" &&
			l.close(delimiter, l.trimBlocks && delimiter == l.blockClose) {
			l.tokens = append(l.tokens, token{kind: tokenClose, line: line})
			return
		}
		brackets += l.token(l.literalBackslashes && delimiter == l.printClose)
	}
}

var (
	numberPattern  = regexp.MustCompile(`^(?i:0x[\da-f_]+|0o[0-7_]+|0b[01_]+|\d+(_\d+)*(\.\d+(_\d+)*)?(e[+-]?\d+)?)`)
	integerPattern = regexp.MustCompile(`^\d+`)
	operatorTokens = strings.Fields("** // == != <= >= + - * / % ~ < > = . , : | ( ) [ ] { }")
)

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// token emits one token of an expression, and returns how it changes the depth of brackets.
func (l *lexer) token(literalBackslashes bool) int {
	rest := l.rest()
	r, _ := utf8.DecodeRuneInString(rest)
	switch {
	case r == '\'' || r == '"':
		l.quoted(literalBackslashes)
		return 0
	case r >= '0' && r <= '9':
		// In x.0.1 the digits are two indexes.
		text := pick(l.at > 0 && l.source[l.at-1] == '.', integerPattern, numberPattern).FindString(rest)
		l.emit(tokenNumber, text)
		l.advance(len(text))
		return 0
	case isNameRune(r):
		name := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNameRune))]
		l.emit(tokenName, name)
		l.advance(len(name))
		return 0
	}
	for _, op := range operatorTokens {
		if l.accept(op) {
			l.emit(tokenOperator, op)
			return pick(strings.Contains("([{", op), 1, 0) - pick(strings.Contains(")]}", op), 1, 0)
		}
	}
	panic(l.errorf("unexpected %q in an expression; mark text that is no template with !unsafe or {%% raw %%}", r))
}

func (l *lexer) quoted(literalBackslashes bool) {
	rest := l.rest()
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			if literalBackslashes {
				l.emit(tokenString, strings.NewReplacer(`\\`, `\\`, `\`+rest[:1], rest[:1]).Replace(rest[1:i]))
			} else {
				l.emit(tokenString, unescape(rest[1:i]))
			}
			l.advance(i + 1)
			return
		}
	}
	panic(l.errorf("this string has no closing quote"))
}

var escapePattern = regexp.MustCompile(
	`\\([0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[abfnrtv\\'"\n])`)

// unescape decodes Python's escapes. An unknown one, such as \d, stays as it is.
func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	return escapePattern.ReplaceAllStringFunc(s, func(escape string) string {
		if i := strings.IndexByte(`abfnrtv\'"`, escape[1]); i >= 0 {
			return "\a\b\f\n\r\t\v\\'\""[i : i+1]
		}
		digits, base := escape[1:], 8
		if escape[1] > '7' {
			digits, base = escape[2:], 16
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil {
			return ""
		}
		return string(rune(code))
	})
}
