// Package yamlerror finds the line and the likely cause of a YAML syntax error.
package yamlerror

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// maxSearched is the longest text that is parsed again and again to find a line. That takes up to 18 parses.
const maxSearched = 256 << 10

// The library has no type for a syntax error. Its text gives only the line and the wording of a message.
var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// parserMessage matches what the parser, as opposed to the scanner, reports. It counts lines from 0.
	parserMessage = regexp.MustCompile(
		`^did not find expected (node content|',' or|<document start>)|^found (undefined tag handle|incompatible YAML)`)
	// blockMessage matches the failures for which the library gives the line where the enclosing block starts.
	blockMessage = regexp.MustCompile(`^did not find expected (key|'-' indicator)|^found a tab`)
)

// Explain returns the line and the message for an error from decoding text into nodes. It quotes nothing of the text.
// The line is 0 if the error is not about syntax. fileLine turns a line of the text into one of the user's file, which
// differs for the output of a template.
func Explain(text string, err error, fileLine func(int) int) (line int, message string) {
	match := syntaxError.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, err.Error()
	}
	line, _ = strconv.Atoi(match[1])
	message = match[2]
	switch anchor := unknownAnchor.FindStringSubmatch(message); {
	case anchor != nil:
		// The name is left out: it may be a password that starts with a star.
		before, _, _ := strings.Cut(text, "*"+anchor[1])
		return fileLine(strings.Count(before, "\n") + 1),
			"invalid YAML: an alias has no anchor; quote a value that starts with *"
	case strings.HasPrefix(message, "control characters"):
		line = strings.Count(text[:max(strings.IndexFunc(text, isUnprintable), 0)], "\n") + 1
	case blockMessage.MatchString(message) && len(text) <= maxSearched:
		line = firstFailingLine(text, err)
	case parserMessage.MatchString(message):
		line++
	}
	// The end of the text counts as its last line.
	line = max(1, min(line, strings.Count(strings.TrimSuffix(text, "\n"), "\n")+1))
	if at, cause := likelyCause(text, line); cause != "" {
		message += fmt.Sprintf(" (line %d %s)", fileLine(at), cause)
	}
	return fileLine(line), "invalid YAML: " + message
}

func isUnprintable(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r\u0085", r) || r == 0xfffe || r == 0xffff
}

// firstFailingLine returns the number of lines that it takes for the text to fail as it does.
func firstFailingLine(text string, failure error) int {
	var ends []int
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		decoder := yaml.NewDecoder(strings.NewReader(text[:ends[i]]))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == failure.Error()
			}
		}
	})
}

// strayText is what gets into YAML from editors, web pages and merges, and is hard to see.
var strayText = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile("\u00a0"), "has a no-break space; use a plain one"},
	{regexp.MustCompile("^\ufeff"), "starts with a byte order mark; remove it"},
	{regexp.MustCompile("^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`^(<{7}|={7}|>{7})`), "is left from a merge conflict"},
}

// likelyCause looks around the line of an error, as the parser may fail only on the next one.
func likelyCause(text string, near int) (number int, cause string) {
	for line := range strings.Lines(text) {
		if number++; number > near+1 {
			break
		}
		for i := 0; number >= near-1 && i < len(strayText); i++ {
			if strayText[i].pattern.MatchString(line) {
				return number, strayText[i].cause
			}
		}
	}
	return 0, ""
}
