package kustomize

import (
	"strings"
	"testing"
)

func TestFaultsNameCauseFileAndLine(t *testing.T) {
	const one = "resources: [a.yaml]\n"
	secret := resourceOf("v1", "Secret", "s", "stringData: {a: hunter2}")
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"a key set twice": {files{
			top: one, "d/a.yaml": configMap("a") + "---\n" + configMap("b", "data: {}", "data: {}"),
		},
			`d/a.yaml:11: the key "data" is already set on line 10`},
		"the same, patched": {
			files{
				top:        one + "patches: [{target: {name: a}, patch: '- {op: add, path: /a, value: 1}'}]",
				"d/a.yaml": configMap("a", "b: 1", "b: 2"),
			},
			`d/a.yaml:6: the key "b" is already set on line 5`},
		"the same, beside another fault": {
			files{top: one + "replicas:\n- {name: gone, count: 1}", "d/a.yaml": configMap("a", "b: 1", "b: 2")},
			top + ":3: kustomize cannot apply replicas"},
		"a missing file":  {files{top: "resources:\n- a.yaml\nbases:\n- gone"}, top + ":4: d/gone does not exist"},
		"a missing patch": {files{top: one + "patches:\n- path: gone.yaml"}, top + ":3: d/gone.yaml does not exist"},
		"no kustomization": {
			files{top: "resources: [b]", "d/b/a.yaml": ""}, top + ":1: the directory d/b has no kustomization.yaml",
		},
		"a cycle": {
			files{top: "resources: [../b]", "b/kustomization.yaml": "\nresources: [../d]"},
			"b/kustomization.yaml:2: d is or holds",
		},
		"an unknown field": {
			files{top: one + "patches:\n- paht: a"}, top + `:3: invalid Kustomization: json: unknown field "paht"`,
		},
		"a wrong kind": {files{top: one + "kind: Deployment"}, top + ":2: kind should be"},
		"no name": {
			files{top: one, "d/a.yaml": secret + "---\nkind: Secret\nmetadata: {annotations: {a: hunter2}}"},
			"d/a.yaml:7: kustomize takes only",
		},
		"a directive": {
			files{top: one, "d/a.yaml": "# a\n%YAML 1.2\n---\n" + secret},
			"d/a.yaml:2: invalid YAML: oc and kustomize do not read a %YAML",
		},
		"one at the top": {
			files{top: "%YAML 1.2\n---\n" + one}, top + ":1: invalid YAML: oc and kustomize do not read a %YAML",
		},
		"a mark before ---": {files{
			top: one, "d/a.yaml": secret + "---\n" + configMap("a") + "\ufeff---\n" + configMap("b"),
		},
			"(line 11 starts with a byte order mark"},
		"a mark in a key": {
			files{top: one, "d/a.yaml": "apiVersion: v1\n\ufeffkind: Secret\n"},
			"d/a.yaml:2: the line starts with a byte order mark",
		},
		"text after ---": {
			files{top: one, "d/a.yaml": secret + "--- hunter2\n"},
			"d/a.yaml:6: kustomize takes only a comment after ---",
		},
		"an object twice": {
			files{top: "resources:\n- a.yaml\n- ./a.yaml"},
			top + ":3: kustomize cannot add d/a.yaml: may not add resource",
		},
		"one from a base": {files{
			top: "resources:\n- a.yaml\n- ../b", "b/kustomization.yaml": "resources: [../d/a.yaml]",
		},
			top + ":3: kustomize cannot add b: may not add resource"},
		"no target": {
			files{
				top:                    "resources: [../b]",
				"b/kustomization.yaml": "resources: [../d/a.yaml]\npatches:\n- path: ../d/a.yaml\n- path: p.yaml",
				"b/p.yaml":             configMap("b"),
			},
			"b/kustomization.yaml:4: kustomize cannot apply the patch b/p.yaml: no resource matches"},
		"after a component": {
			files{
				top:                    one + "components: [../c]\npatches:\n- patch: 'password: hunter2'",
				"c/kustomization.yaml": "kind: Component\nnamespace: a",
			},
			top + ":4: kustomize cannot apply the patch: unable to parse"},
		"replicas": {
			files{top: one + "replicas:\n- {name: gone, count: 1}"},
			top + ":3: kustomize cannot apply replicas: resource with name gone",
		},
		"a var": {
			files{top: one + "vars: [{name: V, objref: {kind: Service, name: gone}}]"},
			top + ": kustomize cannot finish the build: var",
		},
		"a schema": {files{top: one + "openapi: {path: s.json}", "d/s.json": "{]"}, "d/s.json: invalid schema file"},

		"an env file": {
			files{top: "secretGenerator: [{name: s, envs: [e]}]", "d/e": "a=b\nk=hunter2\xff"},
			"d/e:2: kustomize reads an env file only as UTF-8",
		},
		"a literal": {
			files{top: "secretGenerator:\n- {name: s, literals: [k=v, hunter2]}"},
			top + ":2: Secret s: literal number 2",
		},
		"a key twice": {
			files{top: "secretGenerator:\n- {name: s, envs: [e]}", "d/e": "hunter2\nhunter2"},
			top + ":2: kustomize cannot generate Secret s: a key",
		},
		"none to merge": {
			files{top: "secretGenerator:\n- {name: s, behavior: merge, literals: [k=hunter2]}"},
			top + ":2: kustomize cannot generate Secret s: there is none",
		},
		"a Secret's patch": {files{
			top:        one + "patches: [{path: p.yaml}]",
			"d/p.yaml": resourceOf("v1", "Secret", "s", "stringData: [hunter2]"),
		},
			top + ":2: kustomize cannot apply the patch d/p.yaml"},
		"its JSON patch": {
			files{top: one + "patches: [{target: {name: s}, patch: '- {op: add, path: /no/a, value: hunter2}'}]"},
			"/no/a",
		},
		"a broken one": {
			files{top: one + `patchesJson6902: [{target: {name: s}, patch: '[ { "value": "hunter2" '}]`},
			top + ":2: kustomize cannot apply",
		},
		"an index": {
			files{
				top: one + "replacements:\n- {source: {name: s, fieldPath: stringData.a, options: {delimiter: x, " +
					"index: 3}}, targets: []}",
			},
			top + ":3: kustomize cannot replace",
		},
		"a clash": {files{
			top:        one + "namespace: a",
			"d/a.yaml": secret + "---\n" + resourceOf("v1", "Secret", "s", "  namespace: b", "type: hunter2"),
		},
			top + ":2: kustomize cannot apply namespace: namespace transformation produces ID conflict"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Build(t.Context(), files{"d/a.yaml": secret}.with(c.files).tree(), "d", Overrides{}, Remotes{})
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") ||
				strings.Contains(err.Error(), "staged") {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestAnObjectThatNoClusterTakesSparesTheOthers(t *testing.T) {
	out := mustBuild(t, files{
		top:        "resources: []\nresources: [a.yaml]",
		"d/a.yaml": configMap("a") + "---\n" + configMap("b", "  labels: {a: 1}"),
	})
	wantPlaces(t, out, "ConfigMap a d/a.yaml:1")
	if len(out.Unseen) != 1 ||
		!strings.Contains(out.Unseen[0].Fault.Error(), `d/a.yaml:6: ConfigMap b: metadata.labels: the value of "a"`) {
		t.Errorf("%+v", out.Unseen)
	}
}

// The mark must change nothing else in an object, however it is written.
func FuzzMarks(f *testing.F) {
	f.Add("\"é\": |\n  a\r\nkind: A\nmetadata: {name: a}\n---\n  ? kind\n  : B\n  metadata: {name: b}")
	f.Add("kind: List\nitems: [{kind: A, metadata: &m {name: a}},\n  {kind: B, metadata: *m}]")
	f.Fuzz(func(t *testing.T, text string) {
		l := newLoader(t.Context(), Remotes{})
		k := &layer{directory: directory{loader: l, t: files{}.tree()}, scope: &scope{tracker: &l.tracker}}
		if strings.Contains(text, markField) || k.addFile(place{}, &document{data: []byte(text)}) != nil {
			return
		}
		marked, err := k.nodes(&document{data: k.stage.files[k.resources[0]].data})
		if err != nil || len(marked) != len(k.objects) {
			t.Fatal(len(marked), err)
		}
		for i, n := range marked {
			if n.Content[0].Value == markField {
				n.Content = n.Content[2:]
			}
			if digestOf(n) != digestOf(node{Node: k.objects[i].node}) {
				t.Errorf("object %d has changed", i)
			}
		}
	})
}
