package mask

import (
	"iter"
	"strings"
)

// markedText is a text with its secret bytes marked.
type markedText struct {
	text string
	// hidden has a flag for each byte. It is nil until a byte is hidden.
	hidden []bool
}

func (c *markedText) hide(from, to int) {
	if from >= to {
		return
	}
	if c.hidden == nil {
		c.hidden = make([]bool, len(c.text))
	}
	for i := from; i < to; i++ {
		c.hidden[i] = true
	}
}

// hideLines is like hide, but keeps line breaks and indentation visible.
func (c *markedText) hideLines(from, to int) {
	for line := range strings.Lines(c.text[from:to]) {
		margin := len(line) - len(strings.TrimLeft(line, " \t"))
		c.hide(from+margin, from+len(strings.TrimRight(line, "\r\n")))
		from += len(line)
	}
}

// String returns the text with Masked for each run of hidden bytes.
func (c *markedText) String() string {
	if c.hidden == nil {
		return c.text
	}
	var out strings.Builder
	for i := range len(c.text) {
		switch {
		case !c.hidden[i]:
			out.WriteByte(c.text[i])
		case i == 0 || !c.hidden[i-1]:
			out.WriteString(Masked)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// secrets yields each run of hidden bytes.
func (c *markedText) secrets() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(c.hidden); i++ {
			from := i
			for i < len(c.hidden) && c.hidden[i] {
				i++
			}
			if i > from && !yield(c.text[from:i]) {
				return
			}
		}
	}
}

// lines yields each line, without its newline, as it is and masked. It yields none if nothing is hidden.
func (c *markedText) lines() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if c.hidden == nil {
			return
		}
		at := 0
		for line := range strings.SplitSeq(c.text, "\n") {
			part := markedText{line, c.hidden[at : at+len(line)]}
			if !yield(line, part.String()) {
				return
			}
			at += len(line) + 1
		}
	}
}

// indexAnyFrom returns the index of the first byte at or after from that is in stops, or len(text).
func indexAnyFrom(text string, from int, stops string) int {
	if i := strings.IndexAny(text[from:], stops); i >= 0 {
		return from + i
	}
	return len(text)
}

// skipAny returns the index of the first byte at or after from that is not in skipped, or len(text).
func skipAny(text string, from int, skipped string) int {
	for from < len(text) && strings.IndexByte(skipped, text[from]) >= 0 {
		from++
	}
	return from
}

// byteAt is 0 outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isDigit(b byte) bool        { return '0' <= b && b <= '9' }
func isUpper(b byte) bool        { return 'A' <= b && b <= 'Z' }
func isLower(b byte) bool        { return 'a' <= b && b <= 'z' }
func isAlphanumeric(b byte) bool { return isDigit(b) || isUpper(b) || isLower(b) }
func isQuote(b byte) bool        { return b == '"' || b == '\'' }
