package jsonnet

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	gojsonnet "github.com/google/go-jsonnet"
)

// recorder is a host without libraries.
type recorder struct {
	used TriggerUse
}

func (r *recorder) send(report report)         { r.used = max(r.used, report.Used) }
func (*recorder) fetch(string) (string, error) { return "", errors.New("not found") }

const prelude = "local esp = import 'espejote.libsonnet', adm = esp.ALPHA.admission; "

func TestLibrary(t *testing.T) {
	const deletion, options = `"__internal_use_espejote_lib_deletion"`, `"__internal_use_espejote_lib_apply_options"`
	const config = `{"apiVersion":"internal.espejote.io/v1","kind":"ApplyGroupConfig","spec":{"errorPolicy":"Abort"}}`
	// A wanted value that starts with "!" is a part of an error.
	inResources := map[string]string{
		`[esp.context(), esp.triggerName(), esp.triggerData()]`: `[{},null,null]`,
		`esp.markForDelete(obj={ a: 1 })`:                       `{` + deletion + `:{"delete":true},"a":1}`,
		`esp.markForDelete({}, gracePeriodSeconds=0, propagationPolicy='Orphan', preconditionUID='u', preconditionResourceVersion='1')`: `{` + deletion +
			`:{"delete":true,"gracePeriodSeconds":0,"preconditionResourceVersion":"1","preconditionUID":"u","propagationPolicy":"Orphan"}}`,
		`esp.markForDelete({}, propagationPolicy='Later')`: `!propagationPolicy must be`,
		`esp.applyOptions(obj={}, fieldManager='', fieldManagerSuffix='s', force=false, fieldValidation='Ignore')`: `{` + options +
			`:{"fieldManager":"","fieldManagerSuffix":"s","fieldValidation":"Ignore","force":false}}`,
		`esp.applyOptions(esp.applyOptions({}, force=true))`:  `{` + options + `:{}}`,
		`esp.applyOptions({}, fieldValidation='Warn')`:        `!fieldValidation must be`,
		`[esp.applyGroup([1]), esp.applyGroup([2], null)]`:    `[[1],[2]]`,
		`esp.applyGroup(objs=[1], errorPolicy='Abort')`:       `[` + config + `,1]`,
		`esp.applyGroup([], 'Stop')`:                          `!errorPolicy must be`,
		`[adm.allowed(), adm.denied(msg='no')]`:               `[{"allowed":true,"message":""},{"allowed":false,"message":"no"}]`,
		`adm.denied(1)`:                                       `!msg must be a string`,
		`adm.patched(msg='m', patches=[])`:                    `{"allowed":true,"message":"m","patches":[]}`,
		`adm.patched('m', {})`:                                `!patches must be an array`,
		`adm.jsonPatchOp(op='remove', path='/a')`:             `{"op":"remove","path":"/a","value":null}`,
		`adm.jsonPatchOp('merge', '/a')`:                      `!op must be`,
		`adm.jsonPatchOp('add', 1, value=2)`:                  `!path must be a string`,
		`adm.admissionRequest()`:                              `!in an admission only`,
		`adm.assertPatch([], {})`:                             `!in an admission only`,
		`std.thisFile`:                                        `""`,
		`std.extVar('context')`:                               `!Undefined external variable`,
		`local f(n) = if n == 0 then 0 else 1 + f(n - 1); f(`: `!template:1:`,
	}
	inAdmissions := map[string]string{
		`adm.admissionRequest().userInfo`:                                    `{"username":"u"}`,
		`adm.assertPatch([adm.jsonPatchOp('replace', '/a', 2)])`:             `[{"op":"replace","path":"/a","value":2}]`,
		`adm.assertPatch(patches=[adm.jsonPatchOp('remove', '/a')], obj={})`: `!JSON patch failed: `,
		`adm.assertPatch([adm.jsonPatchOp('test', '/a', 2)])`:                `!JSON patch failed: `,
		`adm.assertPatch({})`:                                                `!must be an array`,
		`esp.context()`:                                                      `!in a ManagedResource only`,
		`esp.triggerName()`:                                                  `!in a ManagedResource only`,
		`esp.triggerData()`:                                                  `!in a ManagedResource only`,
		`error 'where'`:                                                      `!admission:1:`,
	}
	e := newEngine(&recorder{})
	check := func(cases map[string]string, admission []byte) {
		for template, want := range cases {
			done := e.evaluate(&job{Template: prelude + template, Admission: admission})
			if part, fails := strings.CutPrefix(want, "!"); fails &&
				(done.Err == nil || !strings.Contains(done.Err.Text, part)) || !fails && string(done.JSON) != want {
				t.Errorf("%s\ngave %s, %v\nwant %s", template, done.JSON, done.Err, want)
			}
		}
	}
	check(inResources, nil)
	check(inAdmissions, []byte(`{"object": {"a": 1}, "userInfo": {"username": "u"}}`))
}

func TestUseOfTheTriggerIsNoticedEveryTime(t *testing.T) {
	host := &recorder{}
	e := newEngine(host)
	for template, want := range map[string]TriggerUse{
		`local unused = esp.triggerData(); { hidden:: esp.triggerName() }`: UsedNothing,
		`esp.triggerName() == 'other' && esp.triggerData() != null`:        UsedName,
		`esp.triggerData() != null`:                                        UsedData,
		`error esp.triggerData().resourceEvent.name`:                       UsedData,
	} {
		for range 2 {
			host.used = UsedNothing
			e.evaluate(&job{Template: prelude + template, Trigger: Trigger{Name: "t", Event: &Event{Name: "n"}}})
			if host.used != want {
				t.Errorf("%s: used %d, want %d", template, host.used, want)
			}
		}
	}
}

func TestResultLimit(t *testing.T) {
	e := newEngine(&recorder{})
	e.maxResult = 1 << 20
	quoted := func(size int) outcome {
		return e.evaluate(&job{Template: `"` + strings.Repeat("x", size-2) + `"`})
	}
	if done := quoted(e.maxResult); done.Err != nil {
		t.Errorf("at the limit: %v", done.Err)
	}
	if done := quoted(e.maxResult + 1); done.Err == nil || !done.Err.Limit ||
		!strings.Contains(done.Err.Text, "limit of 1 MiB") || done.JSON != nil {
		t.Errorf("past the limit: %v", done.Err)
	}
}

// A context object must be the same value that go-jsonnet makes of its JSON.
func FuzzContext(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, 9007199254740993, null, true, {}], "\n\"é\\n": "\u0000\ud83d\ude00 <>", "": []}`)
	f.Fuzz(func(t *testing.T, text string) {
		var value any
		if json.Unmarshal([]byte(text), &value) != nil || strings.Count(text, "[")+strings.Count(text, "{") > 100 {
			t.Skip()
		}
		canonical, _ := json.Marshal(value)
		want, err := gojsonnet.MakeVM().EvaluateAnonymousSnippet("reference", "std.toString(["+string(canonical)+"])")
		if err != nil {
			t.Skip()
		}
		done := newEngine(&recorder{}).evaluate(&job{
			Template: prelude + "std.toString(esp.context().c)",
			Add:      []document{{ID: 1, JSON: canonical}}, Context: []collection{{Name: "c", IDs: []uint64{1}}},
		})
		if string(done.JSON) != strings.TrimSpace(want) {
			t.Errorf("got %s, %v; want %s", done.JSON, done.Err, want)
		}
	})
}

func FuzzResolve(f *testing.F) {
	f.Add("./key")
	f.Add("name/key")
	f.Add("lib/../key")
	f.Fuzz(func(t *testing.T, written string) {
		path, err := resolve("lib/shared/file", written)
		if err != nil || path == builtinPath {
			return
		}
		shared, library, key := SplitPath(path)
		if !shared || !slices.Equal(strings.Split(path, "/"), []string{"lib", library, key}) {
			t.Errorf("from shared code, %q leads to %q", written, path)
		}
	})
}
