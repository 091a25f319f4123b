package jinja

import "slices"

// tokenStream is a parser's position in the tokens of a template.
type tokenStream struct {
	env    *budget
	file   string
	tokens []token
	at     int
}

func (s *tokenStream) peek() token { return s.peekAt(0) }

func (s *tokenStream) peekAt(n int) token { return s.tokens[min(s.at+n, len(s.tokens)-1)] }

func (s *tokenStream) next() token {
	t := s.peek()
	s.at++
	return t
}

func (s *tokenStream) here() node { return node{Pos{File: s.file, Line: s.peek().line}} }

func (s *tokenStream) errorf(format string, args ...any) *Error {
	return s.env.traced(Errorf(s.here().pos, format, args...))
}

// is reports whether t is one of the given operators or words.
func (t token) is(words ...string) bool {
	return (t.kind == tokenOperator || t.kind == tokenName) && slices.Contains(words, t.text)
}

func (s *tokenStream) accept(word string) bool {
	if !s.peek().is(word) {
		return false
	}
	s.at++
	return true
}

func (s *tokenStream) expect(word string) {
	if !s.accept(word) {
		panic(s.unexpected("`" + word + "`"))
	}
}

func (s *tokenStream) expectKind(kind tokenKind, what string) string {
	if s.peek().kind != kind {
		panic(s.unexpected(what))
	}
	return s.next().text
}

func (s *tokenStream) name() string { return s.expectKind(tokenName, "a name") }

func (s *tokenStream) endTag() { s.expectKind(tokenClose, "the end of the tag") }

// unexpected returns a syntax error. It quotes only operators: text never meant as a template may be a password.
func (s *tokenStream) unexpected(wanted string) *Error {
	found := map[tokenKind]string{
		tokenEOF: "the end of the template", tokenClose: "the end of the tag", tokenName: "a name",
		tokenString: "a string", tokenNumber: "a number", tokenOperator: "`" + s.peek().text + "`",
	}
	return s.errorf("template syntax: expected %s, found %s", wanted, found[s.peek().kind])
}

// enter bounds the parser's recursion. It is undone by budget.leave.
func (s *tokenStream) enter() {
	s.env.pos = s.here().pos
	s.env.enter()
}

func (s *tokenStream) commaSeparated(closer string, element func()) {
	for !s.accept(closer) {
		element()
		if !s.accept(",") {
			s.expect(closer)
			return
		}
	}
}
