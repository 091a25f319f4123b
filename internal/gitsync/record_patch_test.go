package gitsync

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
)

func fromYAML(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func asJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPatchShowsOldAndNewValues(t *testing.T) {
	change := converge.Change{
		Before: fromYAML(t, `{kind: Thing, metadata: {resourceVersion: "1"}, spec: {a/b: 1, gone: x, list: [p]}, `+
			`status: {ready: true}}`),
		After: fromYAML(t, `{kind: Thing, metadata: {resourceVersion: "2"}, spec: {a/b: 0, list: [p, q]}}`),
	}
	const want = `[{"op":"test","path":"/spec/a/b","value":1},{"op":"replace","path":"/spec/a/b","value":0},` +
		`{"op":"test","path":"/spec/gone","value":"x"},{"op":"remove","path":"/spec/gone"},{"op":"add","path":"/spec/list/1","value":"q"}]`
	if got := asJSON(t, patchOf(change)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheRecordHoldsNoSecretValue(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: canary}}"
	for _, text := range []string{
		secret,
		"{apiVersion: route.openshift.io/v1, kind: Route, spec: {tls: {key: canary}}}",
		"{apiVersion: template.openshift.io/v1, kind: Template, objects: [" + secret + "]}",
	} {
		obj := fromYAML(t, text)
		ref := converge.RefOf(obj)
		change := converge.Change{Ref: ref, Before: ref.EmptyObject(), After: obj}
		if got := asJSON(t, []any{patchOf(change), resourceOf(change)}); strings.Contains(got, "canary") {
			t.Errorf("%s is recorded as %s", text, got)
		}
	}
}
