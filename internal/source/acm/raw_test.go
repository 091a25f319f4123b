package acm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/acm/hub"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func item(kind, name, more string) string {
	return fmt.Sprintf("- complianceType: musthave\n  objectDefinition:\n    apiVersion: v1\n    kind: %s\n"+
		"    metadata:\n      name: %s\n%s", kind, name, more)
}

// rawCases holds templates, and what they give: objects, then after a bar what each unseen part holds.
var rawCases = map[string]string{
	item("Pod", "a", "") + item("Pod", "b", ""):                                                "Pod a, Pod b | ",
	item("Pod", "{{ .Name }}", "") + item("Pod", "b", ""):                                      "Pod b | Pod",
	"{{ if .X }}\n" + item("Pod", "a", "") + "{{ end }}\n" + item("Pod", "b", ""):              "Pod b | Pod a",
	item("Pod", "a", "") + "{{hub range .X hub}}\n" + item("Pod", "b", "") + "{{hub end hub}}": "Pod a | Pod b",
	item("Pod", "a", "{{- if .X }}\n    spec: {}\n{{- end }}\n"):                               " | Pod a",
	item("Pod", "a", "    spec:\n      {{ .X | toYaml }}\n"):                                   " | Pod a",
	"{{- $x := `a\n- }}\n` }}\n{{/* \"}} */}}\n" + item("Pod", "a", ""):                        "Pod a | ",
	item("{{ .Kind }}", "a", ""):                                                               " | anything",
	item("Pod", "a", "{{ if .X }}\n    kind: Node\n{{ end }}\n"):                               " | anything",
	item("Pod", "a", "") + "{{ .More }}\n":                                                     " | anything",
}

func readRaw(raw string, namespaces ...string) (out manifest.Output, err error) {
	policy := object.Manifest{
		Unstructured: newObject(policyGroup+"/v1", configPolicyKind.Kind, "", "raw"), File: "policy.yaml", Line: 3,
	}
	r := &policyReader{carrier: policy, embedded: hub.Inside(nil, policy)}
	err = r.addRaw(&out, templateScope{policy, namespaceSelector{Include: namespaces}, true}, raw)
	return out, err
}

func TestARawTemplateHidesOnlyWhatItBearsOn(t *testing.T) {
	for raw, want := range rawCases {
		out, err := readRaw(raw)
		var seen, hidden []string
		for _, obj := range out.Objects {
			seen = append(seen, obj.String())
		}
		for _, part := range out.Unseen {
			if part.AffectedIDs == nil {
				hidden = append(hidden, "anything")
			}
			for _, id := range part.AffectedIDs {
				hidden = append(hidden, id.String())
			}
		}
		if got := strings.Join(seen, ", ") + " | " + strings.Join(hidden, ", "); got != want || err != nil {
			t.Errorf("got %q and %v, want %q for:\n%s", got, err, want, raw)
		}
	}
}

func TestAChangedConditionChangesWhatItHides(t *testing.T) {
	before, _ := readRaw("{{ if .X }}\n" + item("Pod", "a", "") + "{{ end }}")
	after, _ := readRaw("{{ if .Y }}\n" + item("Pod", "a", "") + "{{ end }}")
	if before.Unseen[0].Digest == after.Unseen[0].Digest {
		t.Error("the digests are the same")
	}
}

func TestObjectsTimesNamespacesHasALimit(t *testing.T) {
	var namespaces []string
	for i := range MaxObjects / 10 {
		namespaces = append(namespaces, fmt.Sprint("team-", i))
	}
	_, err := readRaw(strings.Repeat(item("Pod", "a", ""), 11), namespaces...)
	if !errors.Is(err, tree.ErrLimit) || !strings.HasPrefix(err.Error(), "policy.yaml:3: ") {
		t.Errorf("got %v", err)
	}
}

func FuzzSplitRaw(f *testing.F) {
	for raw := range rawCases {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var whole strings.Builder
		for _, line := range rawLines(raw) {
			whole.WriteString(line.written)
		}
		list := splitRaw(raw)
		if whole.String() != raw && !list.open {
			t.Errorf("the lines add up to %q", whole.String())
		}
		for _, item := range list.items {
			if item.outline(object.Manifest{}); !item.dynamic && !list.open &&
				strings.Contains(item.masked.String(), outputMarker) {
				t.Errorf("an item with an action counts as plain: %q", item.written.String())
			}
		}
	})
}
