// Package safetext escapes and truncates users' text for terminals and the API server, and formats counts and lists.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s for one line of a terminal: control characters, line breaks,
// direction overrides and invalid bytes are spelled as Go escapes.
func Line(s string) string { return escape(s, "") }

// Block is Line for text of several lines: it keeps newlines and tabs.
func Block(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		invalid := r == utf8.RuneError && size == 1
		if !invalid && (unicode.IsGraphic(r) || strings.ContainsRune(keep, r)) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// EventLimit is the longest note, in bytes, that the API server accepts in an event.
const EventLimit = 1024

// Truncate shortens s to at most limit bytes, at a character boundary, and
// ends it with an ellipsis if anything was cut.
func Truncate(s string, limit int) string {
	const ellipsis = "…"
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}
