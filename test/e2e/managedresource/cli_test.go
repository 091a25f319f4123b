package managedresource_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func file(t testing.TB, text string) string {
	t.Helper()
	return filepath.Join(harness.WriteFiles(t, data{"file.yaml": text}), "file.yaml")
}

func TestRenderLiveAndFromCollectedInput(t *testing.T) {
	x := newTenant(t)
	x.put("b", nil, input)
	x.put("a", nil, input)
	x.create(library(x.ns, "text", data{"used": "hello", "unused": ""}),
		library(harness.OperatorNamespace, x.ns, data{"tick": "tock"}))
	resource := file(t,
		x.manifest("show", strings.Replace(watching(""), "triggers: [", "triggers: [{name: tick, interval: 1m}, ", 1), `
if esp.triggerName() == null then [null, [esp.markForDelete({ z: names(esp.context().inputs), a: 1e6 })]]
else if esp.triggerData() == null then importstr 'lib/`+x.ns+`/tick'
else (importstr 'text/used') + ' ' + esp.triggerData().resource.metadata.name`))
	want := strings.ReplaceAll(`---
- null
- - __internal_use_espejote_lib_deletion:
      delete: true
    a: 1000000
    z: a,b
---
# Trigger: {"TriggerName":"tick","WatchResource":{}}
tock
---
# Trigger: {"TriggerName":"inputs","WatchResource":{"apiVersion":"v1","kind":"ConfigMap","name":"a","namespace":"NS"}}
hello a
---
# Trigger: {"TriggerName":"inputs","WatchResource":{"apiVersion":"v1","kind":"ConfigMap","name":"b","namespace":"NS"}}
hello b
`, "NS", x.ns)
	const shared = "--jsonnet-library-namespace=" + harness.OperatorNamespace
	expect(t, "live", want, x.sb.Run(t, "render", resource, shared).Expect(t, 0).Stdout)

	collected := x.sb.Run(t, "collect-input", resource, shared).Expect(t, 0).Stdout
	var in managedresource.Input
	harness.Must(t, yaml.UnmarshalStrict([]byte(collected), &in))
	expect(t, "libraries", data{"text/used": "hello", "lib/" + x.ns + "/tick": "tock"}, in.Libraries)
	expectText(t, collected, "- name: \"\"\n  watchResource: null\n- name: tick\n  watchResource: null\n")
	inputFile := file(t, collected)
	expect(t, "offline, twice", want+want,
		harness.Run(t, "render", resource, "-I", inputFile, "--input", inputFile).Expect(t, 0).Stdout)

	failed := x.sb.Run(t, "render", resource).Expect(t, 1)
	expect(t, "output before the first error", want[:strings.Index(want, "---\n#")], failed.Stdout)
	expectText(t, failed.Stderr, `file.yaml:21: trigger "tick": `, "JsonnetLibrary default/"+x.ns+" not found")
	expect(t, "output of an aborted collection", "", x.sb.Run(t, "collect-input", resource).Expect(t, 1).Stdout)
}

func TestRenderNamespace(t *testing.T) {
	x := newTenant(t)
	x.put("here", nil, input)
	resource := file(t,
		strings.Replace(x.manifest("show", watching(""), `names(esp.context().inputs)`), "namespace: "+x.ns, "", 1))
	fallback := x.sb.Run(t, "render", resource).Expect(t, 0)
	expect(t, "in default", "---\n\"\"\n", fallback.Stdout)
	expectText(t, fallback.Stderr, "Warning", `"default"`)

	var renders []struct{ Trigger, Result string }
	harness.Must(t,
		json.Unmarshal([]byte(x.sb.Run(t, "render", resource, "-n", x.ns, "-o", "json").Expect(t, 0).Stdout), &renders))
	expect(t, "with the flag", []struct{ Trigger, Result string }{{"", "here"}, {"inputs", "here"}}, renders)
}

func TestRenderRefusesBadFiles(t *testing.T) {
	t.Parallel()
	const resource = "spec: {context: [{name: c}], template: '1'}"
	const context = "context: [{name: c, resources: []}]\n"
	for _, c := range []struct{ resource, input, message string }{
		{
			"{apiVersion: espejote.io/v1alpha1, kind: ManagedResource, metadata: {name: a}, spec: {jsonnet: x}}",
			context, `unknown field "spec.jsonnet"`,
		},
		{
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", context,
			"expected one ManagedResource or admission, found 0",
		},
		{resource, context + "trigger: []", `unknown field "trigger"`},
		{resource, "triggers: [{}]", `context "c" is missing`},
		{resource, "context: [{name: c}, {name: c}]", "used twice"},
		{resource, "context: [{name: c, resources: [1]}]", "resources[0] is not an object"},
		{"spec: {template: \"import 'a/b'\"}", "triggers: [{}]", "a/b not found among the libraries of the input"},
	} {
		expectText(t, harness.Run(t, "render", file(t, c.resource), "-I", file(t, c.input)).Expect(t, 1).Stderr,
			"Error: ", c.message)
	}
	expect(t, "no triggers, and only an extra context", "",
		harness.Run(t, "render", file(t, resource), "-I", file(t, "context: [{name: d}]")).Expect(t, 0).Stdout)
}

func TestRenderDiff(t *testing.T) {
	x := newTenant(t)
	x.grant("default", "secrets", "patch")
	x.putSecret("canary-old-3141")
	x.put("same", nil)
	x.put("changed", data{"k": "old"})
	x.put("doomed", nil, input)
	mark := harness.Now()
	resource := file(t, x.manifest("diff", watching("applyOptions: {force: true}"), `[
  cm('same'), cm('changed', { k: 'new' }), cm('created', { copy: 'canary-new-2718' }), esp.markForDelete(cm('doomed')), esp.markForDelete(cm('absent')),
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData: { v: 'canary-new-2718' } },
]`))
	diff := x.sb.Run(t, "render", resource, "--diff").Expect(t, 0).Stdout
	expectText(t, diff, "--- ConfigMap "+x.ns+"/changed (live)", "-  k: old\n+  k: new\n", "+  name: created",
		"-  name: doomed", "*** (before)", "*** (after)")
	expect(t, "secrets or unchanged objects are shown", false,
		containsAll(diff, "canary") || containsAll(diff, "Y2FuYXJ5") || containsAll(diff, "same"))

	var changes []struct{ Action, Name string }
	harness.Must(t,
		json.Unmarshal([]byte(x.sb.Run(t, "render", resource, "--diff", "-o", "json").Expect(t, 0).Stdout), &changes))
	expect(t, "changes", []struct{ Action, Name string }{
		{"update", "changed"}, {"create", "created"}, {"delete", "doomed"}, {"update", "db"},
	}, changes)
	expect(t, "dry runs as the account", 10,
		len(x.requests(mark).Where(verb("patch")))+len(x.requests(mark).Where(verb("delete"))))
	expect(t, "what exists afterwards", []string{"doomed"}, x.existing("created", "doomed"))
	harness.Must(t, x.hasData("changed", data{"k": "old"}))

	careless := file(t,
		x.manifest("diff", watching(""),
			`if esp.triggerName() != null then cm(esp.triggerData().resource.metadata.name)`))
	expectText(t, x.sb.Run(t, "render", careless, "--diff").Expect(t, 0).Stderr,
		`will fail once an object of trigger "inputs" goes`)

	forbidden := file(t,
		x.manifest("diff", "", `{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'new' } }`))
	expectText(t, x.sb.Run(t, "render", forbidden, "--diff").Expect(t, 1).Stderr, "forbidden",
		harness.User(x.ns, "default"))
}
