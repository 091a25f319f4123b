package kustomize

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func TestObjectsKeepTheirLines(t *testing.T) {
	out := mustBuild(t, files{
		top: "resources: [a.yaml, list.yaml, j.json, ../link]\nconfigMapGenerator:\n- name: made\n" +
			"patches:\n- {target: {name: b}, patch: '- {op: replace, path: /metadata, value: {name: renamed}}'}\n" +
			"- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, $patch: replace}'",
		"d/a.yaml": strings.ReplaceAll("# é\n---\n"+configMap("a", "  namespace: x")+"---\n\ufeff"+configMap("a",
			"  namespace: z"), "\n", "\r\n"),
		"d/list.yaml": "kind: List\napiVersion: v1\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: " +
			"{name: b}}\n" +
			"- apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: c}\n",
		"d/j.json": "\n{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": " +
			"{\"name\": \"j\"}}",
		"link":                      "-> deep/k",
		"deep/k/kustomization.yaml": "resources: [../up.yaml]",
		"deep/up.yaml":              "&a\napiVersion: v1\nkind: ConfigMap\nx: &x {name: up}\nmetadata: {<<: *x}",
	})
	wantPlaces(t, out, "ConfigMap x/a d/a.yaml:3", "ConfigMap z/a d/a.yaml:9", "ConfigMap renamed d/list.yaml:4",
		"ConfigMap c d/list.yaml:5",
		"ConfigMap j d/j.json:2", "ConfigMap up deep/up.yaml:1", "ConfigMap made-6ct58987ht d/kustomization.yaml:3")
}

func TestOverrides(t *testing.T) {
	repository := files{
		top: "resources: [a.yaml]\nnamespace: own\nnamePrefix: own-\ncommonLabels: {a: own, b: own}\n" +
			"images: [{name: app, newName: mirror/app, newTag: v1}]\nreplicas: [{name: app, count: 2}]",
		"d/a.yaml": resourceOf("apps/v1", "Deployment", "app",
			"spec: {template: {spec: {containers: [{name: c, image: app}]}}}"),
		"c/kustomization.yaml": "kind: Component\ncommonAnnotations: {from: component}",
	}
	out := buildWith(t, repository.tree(), "d", Overrides{
		Namespace: "prod", NameSuffix: "-1", CommonLabels: map[string]string{"b": "over"}, Components: []string{"../c"},
		Images:   []types.Image{{Name: "app", NewName: "*", NewTag: "v2"}},
		Replicas: []types.Replica{{Name: "app", Count: 5}},
		Patches:  []types.Patch{{Target: &types.Selector{}, Patch: "- {op: add, path: /spec/paused, value: true}"}},
	}, Remotes{})
	wantPlaces(t, out, "Deployment prod/own-app-1 d/a.yaml:1")
	for field, want := range map[string]string{
		"spec selector matchLabels": "map[a:own b:over]", "spec replicas": "5", "spec paused": "true",
		"metadata annotations":          "map[from:component]",
		"spec template spec containers": "[map[image:mirror/app:v2 name:c]]",
	} {
		wantField(t, out, 0, field, want)
	}
	generated := Overrides{Generate: true, Resources: []string{"d/a.yaml"}, Namespace: "flux"}
	wantPlaces(t, buildWith(t, repository.tree(), ".", generated, Remotes{}), "Deployment flux/app d/a.yaml:1")
}

func TestOlderFieldsKeepTheirOrder(t *testing.T) {
	add := func(value string) string { return "'- {op: add, path: /log/-, value: " + value + "}'" }
	out := mustBuild(t, files{
		top: "bases: [a.yaml]\nnamePrefix: p-\npatchesStrategicMerge: [p.yaml]\npatches: [{target: {name: a}, patch: " +
			add("second") + "}]\n" +
			"patchesJson6902: [{target: {name: p-a}, patch: " + add("third") + "}]\n" +
			"replacements: [{source: {kind: ConfigMap, fieldPath: log.2}, targets: [{select: {name: a}, " +
			"fieldPaths: [last]}]}]",
		"d/a.yaml": configMap("a", "last: none"), "d/p.yaml": configMap("a", "log: [first]", "twice: 1", "twice: 1"),
	})
	wantField(t, out, 0, "log", "[first second third]")
	wantField(t, out, 0, "last", "third")
}

func TestPluginsInDirectories(t *testing.T) {
	out := mustBuild(t, files{
		top: "generators: [../g]\ntransformers: [../t]\n" +
			"validators: ['{apiVersion: a.example.com/v1, kind: Check}']",
		"g/kustomization.yaml": "resources: [g.yaml]\nnamePrefix: g-",
		"g/g.yaml": resourceOf("builtin", "ConfigMapGenerator", "a", "files: [data.txt]",
			"options: {disableNameSuffixHash: true}"),
		"t/kustomization.yaml": "resources: [t.yaml]",
		"t/t.yaml": resourceOf("builtin", "PatchTransformer", "p",
			"  annotations: {config.kubernetes.io/local-config: 'true'}", "path: p.yaml") +
			"---\n" + resourceOf("builtin", "ValueAddTransformer", "v", "targets: [{fieldPath: data/dir}]"),
		"d/data.txt": "text", "d/p.yaml": configMap("g-a", "data: {more: patched}"),
	})
	wantPlaces(t, out, "ConfigMap g-a g/g.yaml:1")
	wantField(t, out, 0, "data", "map[data.txt:text dir:d more:patched]")
}

func TestOriginAnnotationsNameTheUsersFiles(t *testing.T) {
	out := mustBuild(t, files{
		top: "resources: [../b]\nbuildMetadata: [originAnnotations]", "b/kustomization.yaml": "resources: [a.yaml]",
		"b/a.yaml": configMap("a"),
	})
	wantField(t, out, 0, "metadata annotations config.kubernetes.io/origin", "path: ../b/a.yaml\n")
}

func chartIn(dir string) files {
	return files{
		dir + "Chart.yaml":  "apiVersion: v2\nname: c\nversion: 1.0.0",
		dir + "values.yaml": "a: chart\nb: chart\nc: chart",
		dir + "templates/m.yaml": configMap("{{ .Release.Name }}", "  namespace: {{ .Release.Namespace }}",
			"data: {all: '{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}'}"),
	}
}

func TestChartValues(t *testing.T) {
	for settings, want := range map[string]string{
		"":                       "chart chart chart",
		"valuesFile: file.yaml":  "file file chart",
		"valuesInline: {a: own}": "own chart chart",
		"valuesInline: {a: own}, valuesMerge: merge":                                "chart chart chart",
		"valuesInline: {a: own}, valuesFile: file.yaml":                             "own file chart",
		"valuesInline: {a: own, c: own}, valuesFile: file.yaml, valuesMerge: merge": "file file own",
		"valuesInline: {a: own}, valuesFile: file.yaml, valuesMerge: replace":       "own chart chart",
		"valuesInline: {a: own, c: own}, additionalValuesFiles: [file.yaml]":        "file file own",
	} {
		out := mustBuild(t, chartIn("d/charts/c/").with(files{
			top: "helmCharts: [{name: c, " + settings + "}]", "d/file.yaml": "a: file\nb: file",
		}))
		wantField(t, out, 0, "data all", want)
	}
}

func TestWhereChartsComeFrom(t *testing.T) {
	repository := chartIn("home/c/").with(chartIn("home/c-2.0.0/c/")).with(files{
		top: "resources: [../b]\nnamespace: prod\nnamePrefix: p-",
		"b/kustomization.yaml": "helmGlobals: {chartHome: ../home}\ngenerators: [g.yaml]\nhelmCharts:\n" +
			"- {name: c, releaseName: local}\n" +
			"- {name: c, releaseName: pulled, repo: 'oci://example.com/charts', version: 2.0.0, namespace: own}\n" +
			"- {name: c, releaseName: remote, repo: 'oci://example.com/charts', version: 3.0.0}",
		"b/g.yaml": resourceOf("builtin", "HelmChartInflationGenerator", "g", "name: c", "chartHome: ../home",
			"releaseName: plugin"),
	})
	out := buildWith(t, repository.tree(), "d", Overrides{},
		Remotes{Chart: func(_ context.Context, chart helm.Chart) (*tree.Tree, error) {
			return tree.Pinned("c", chartIn("").fs(), func(name string) string {
				return chart.Version + ":" + name
			}), nil
		}})
	for i := range out.Objects {
		out.Objects[i].Line = 0
		wantField(t, out, i, "metadata annotations", "<nil>")
	}
	wantPlaces(t, out, "ConfigMap prod/p-local home/c/templates/m.yaml",
		"ConfigMap own/p-pulled home/c-2.0.0/c/templates/m.yaml",
		"ConfigMap prod/p-remote 3.0.0:templates/m.yaml", "ConfigMap default/p-plugin home/c/templates/m.yaml")
}

// wrapper is a generator that builds the directory in its configuration, and hides the Secrets.
var wrapper = Remotes{Generators: map[schema.GroupKind]Generator{
	{Group: "example.com", Kind: "Wrap"}: func(
		ctx context.Context, t *tree.Tree, _ string, config object.Manifest, reach Remotes,
	) (manifest.Output, error) {
		out, err := Build(ctx, t, config.GetName(), Overrides{}, reach)
		out.Hide(func(obj object.Manifest) string { return map[string]string{"Secret": "it is random"}[obj.GetKind()] })
		out.Notes = append(out.Notes, object.Note{Code: "wrapped"})
		return out, err
	},
}}

func TestGeneratorsTakePartInTheBuild(t *testing.T) {
	build := func(value string) manifest.Output {
		return buildWith(t, files{
			top:        "generators: [g.yaml]\nnamespace: prod\nnamePrefix: p-\npatchesStrategicMerge: [p.yaml]",
			"d/g.yaml": resourceOf("example.com/v1", "Wrap", "b"),
			"d/p.yaml": configMap("a", "data: {k: 'yes'}") + "---\n" + resourceOf("v1", "Secret", "s",
				"type: "+value),
			"b/kustomization.yaml": "resources: [a.yaml]",
			"b/a.yaml":             resourceOf("v1", "Secret", "s") + "---\n" + configMap("a"),
		}.tree(), "d", Overrides{}, wrapper)
	}
	out := build("one")
	wantPlaces(t, out, "ConfigMap prod/p-a b/a.yaml:6")
	wantField(t, out, 0, "data k", "yes")
	if len(out.Notes) != 1 || len(out.Unseen) != 1 || fmt.Sprint(out.Unseen[0].AffectedIDs) != "[Secret prod/p-s]" {
		t.Fatalf("%+v", out)
	}
	if out.Unseen[0].Digest == build("two").Unseen[0].Digest {
		t.Error("the patch of the hidden Secret is not in its digest")
	}
	cycle := files{top: "generators: [g.yaml]", "d/g.yaml": resourceOf("example.com/v1", "Wrap", "d")}
	if _, err := Build(t.Context(), cycle.tree(), "d", Overrides{}, wrapper); err == nil ||
		!strings.Contains(err.Error(), "d/g.yaml:1: the generator") {
		t.Error(err)
	}
	if err := Scan(t.Context(), cycle.tree(), "d", Overrides{}, wrapper, func([]byte) {}); !errors.Is(err,
		errNeedsBuild) {
		t.Error(err)
	}
}

func TestFetchedBasesBuild(t *testing.T) {
	remotes := map[string]files{
		"https://example.com/org/one v1 apps/a": {
			"apps/a/kustomization.yaml": "resources: [../b, 'git@example.com:org/two.git']",
			"apps/b/kustomization.yaml": "resources: [b.yaml]",
			"apps/b/b.yaml":             configMap("b"),
		},
		"git@example.com:org/two.git  .": {"kustomization.yaml": "resources: [c.yaml]", "c.yaml": configMap("c")},
	}
	out := buildWith(t, files{
		top: "resources: ['https://example.com/org/one/apps/a?ref=v1', 'https://example.com/x/y/f.yaml']\n" +
			"patches: [{path: 'https://example.com/p'}]",
	}.tree(), "d", Overrides{}, Remotes{
		Repository: func(_ context.Context, url, revision, dir string) (*tree.Tree, error) {
			return tree.Pinned(url, remotes[url+" "+revision+" "+dir].fs(), func(name string) string {
				return "remote:" + name
			}), nil
		},
		Download: func(_ context.Context, url string) ([]byte, error) {
			return []byte(configMap("f", "from: "+url)), nil
		},
	})
	wantPlaces(t, out, "ConfigMap b remote:apps/b/b.yaml:1", "ConfigMap c remote:c.yaml:1",
		"ConfigMap f example.com/x/y/f.yaml:1")
	wantField(t, out, 2, "from", "https://example.com/p")
}

func TestParseBase(t *testing.T) {
	for entry, want := range map[string]string{
		"github.com/org/repo/a/b?ref=v1":                  "https://github.com/org/repo v1 a/b",
		"https://example.com/group/sub/repo//a?version=2": "https://example.com/group/sub/repo 2 a",
		"git::https://example.com/g/s/repo.git/a":         "https://example.com/g/s/repo.git  a",
		"ssh://git@example.com:22/org/repo":               "ssh://git@example.com:22/org/repo  .",
		"https://example.com/org/project/_git/repo/a":     "https://example.com/org/project/_git/repo  a",
		"file:///srv/repo//a":                             "file:///srv/repo  a",
		"getty@tty1.yaml":                                 "",
		"../github.com/org/repo":                          "",
	} {
		if b, ok := parseBase(entry); ok != (want != "") || ok && b.repository+" "+b.revision+" "+b.dir != want {
			t.Errorf("%s: got %+v", entry, b)
		}
	}
}

func FuzzParseBase(f *testing.F) {
	f.Add("https://user:token@example.com/org/_git/repo//a.git?ref=v1")
	f.Fuzz(func(t *testing.T, entry string) {
		if b, ok := parseBase(entry); ok && (b.dir == "" || b.dir[0] == '/' || strings.Contains(b.repository, "?")) {
			t.Errorf("%+v", b)
		}
	})
}

func TestSchemasStayInTheirBuilds(t *testing.T) {
	const schema = `{"definitions": {"w": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "W"}],
		"properties": {"list": {"type": "array", "items": {}, "x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "k"}}}}}`
	const patched = "patches: [{path: ../p.yaml}]\n"
	repository := files{
		"schema.json": schema, "a.yaml": resourceOf("example.com/v1", "W", "w", "list: [{k: old}]"),
		"p.yaml":                    resourceOf("example.com/v1", "W", "w", "list: [{k: new}]"),
		"none/kustomization.yaml":   "resources: [../a.yaml]",
		"plain/kustomization.yaml":  patched + "resources: [../a.yaml]",
		"custom/kustomization.yaml": patched + "resources: [../a.yaml]\nopenapi: {path: ../schema.json}",
		"late/kustomization.yaml":   patched + "resources: [../a.yaml, ../schema]",
		"schema/kustomization.yaml": "openapi: {path: ../schema.json}",
	}
	const both = "[map[k:new] map[k:old]]"
	var builds sync.WaitGroup
	for range 3 {
		for dir, want := range map[string]string{
			"none": "[map[k:old]]", "plain": "[map[k:new]]", "custom": both, "late": both,
		} {
			builds.Go(func() {
				if out, err := Build(t.Context(), repository.tree(), dir, Overrides{}, Remotes{}); err != nil {
					t.Error(err)
				} else {
					wantField(t, out, 0, "list", want)
				}
			})
		}
	}
	builds.Wait()
}

func TestScanIsLinearAndListsNoDirectory(t *testing.T) {
	repository := files{"k20/kustomization.yaml": "resources: []"}
	for i := range 20 {
		repository[fmt.Sprintf("k%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../k%d, ../k%[1]d/.]", i+1)
	}
	view, reads := repository.tree().Track()
	visits := 0
	if err := Scan(t.Context(), view, "k0", Overrides{}, Remotes{}, func([]byte) { visits++ }); err != nil ||
		visits > 2*len(repository) {
		t.Error(visits, err)
	}
	if !reads.SameIn(repository.with(files{"k3/README.md": ""}).tree()) ||
		reads.SameIn(repository.with(files{"k3/Kustomization": ""}).tree()) {
		t.Error("a scan must depend on the files that a build could read, and on no others")
	}
	if _, err := Build(t.Context(), repository.tree(), "k0", Overrides{}, Remotes{}); !errors.Is(err, tree.ErrLimit) {
		t.Error(err)
	}
}
