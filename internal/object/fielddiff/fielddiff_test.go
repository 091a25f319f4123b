package fielddiff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

func decode(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestBetween(t *testing.T) {
	long := strings.Repeat("é", 200)
	for name, tc := range map[string]struct{ before, after, want string }{
		"a number":     {"spec: {maxPods: 250, a: b}", "spec: {maxPods: 500, a: b}", "spec.maxPods: 250 → 500"},
		"a new object": {"", "{kind: A, metadata: {name: a}, spec: {a: b}}", "spec.a: (unset) → b"},
		"a deletion":   {"spec: {a: [b, c d]}", "", `spec.a: [b, "c d"] → (unset)`},
		"bookkeeping":  {"{metadata: {uid: a}, status: {a: 1}, spec: {}}", "{metadata: {uid: b}, status: {a: 2}}", ""},
		"an item by its name": {
			"env: [{name: B, value: b}]", "env: [{name: A}, {name: B, value: c}]",
			"env[A].name: (unset) → A\nenv[B].value: b → c",
		},
		"an empty map":  {"spec: {}", "spec: {selector: {}}", "spec.selector: (unset) → {}"},
		"another order": {"env: [{name: A}, {name: B}]", "env: [{name: B}, {name: A}]", "env is reordered"},
		"another type":  {"a: 1", "a: '1'", "a: 1 → 1 (changed)"},
		"a Secret": {
			"{kind: Secret, data: {a: b2xk, b: c2FtZQ==}}", "{kind: Secret, data: {a: bmV3, b: c2FtZQ==}}",
			"data.a: *** → *** (changed)",
		},
		"a password": {
			"url: https://bot:first@example.com", "url: https://bot:second@example.com",
			"url: " + mask.Text("https://bot:first@example.com") + " → " +
				mask.Text("https://bot:x1@example.com") + " (changed)",
		},
		"a copied secret": {"a: b", "a: is copied-from-a-secret", `a: b → "is ***"`},
		"control codes":   {"", `{"a\e[2J": "b\nApproved"}`, `a\x1b[2J: (unset) → "b\nApproved"`},
		"a long text":     {"a: " + long + "x", "a: " + long + "y", fmt.Sprintf(`a: …%[1]sx" → …%[1]sy"`, long[:30])},
	} {
		t.Run(name, func(t *testing.T) {
			var secrets mask.Secrets
			secrets.Add("copied-from-a-secret")
			got := fielddiff.Lines(fielddiff.Between(decode(t, tc.before), decode(t, tc.after), &secrets))
			if diff := cmp.Diff(tc.want, strings.Join(got, "\n")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFirstCountsTheRest(t *testing.T) {
	fields := map[string]any{}
	for i := range fielddiff.MaxListed + 3 {
		fields[fmt.Sprint("k", i)] = "v"
	}
	lines := fielddiff.Lines(fielddiff.Truncate(fielddiff.Between(nil, fields, nil)))
	if len(lines) != fielddiff.MaxListed+1 || lines[fielddiff.MaxListed] != "… and 3 more fields" {
		t.Errorf("got %q", lines)
	}
}
