package yamlerror

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestLinesAreThoseOfTheUsersFile(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: 2\nc: \x1b[0m\n":                  "103: invalid YAML: control characters are not allowed",
		"a:\n  b: 1\n  c:\n    d: 1\n   e: 2\nf: 3": "105: invalid YAML: did not find expected key",
		"a: 1\nb: [1, 2\n":                          "102: invalid YAML: did not find expected ',' or ']'",
		"a: 1\nb: *hunter2\n":                       "102: invalid YAML: an alias has no anchor; quote",
		"a:\n\tb: 1\n":                              "(line 102 is indented with a tab; use spaces)",
	} {
		err := yaml.Unmarshal([]byte(text), new(yaml.Node))
		line, message := Explain(text, err, func(line int) int { return 100 + line })
		if got := fmt.Sprintf("%d: %s", line, message); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
