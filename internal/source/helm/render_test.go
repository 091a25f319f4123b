package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// logged gets what reaches the standard logger.
var logged bytes.Buffer

func TestMain(m *testing.M) {
	log.SetOutput(&logged)
	os.Exit(m.Run())
}

type files map[string]string

func (f files) with(others files) files {
	all := maps.Clone(f)
	maps.Copy(all, others)
	return all
}

// tree takes a text that starts with "-> " for a link.
func (f files) tree() *tree.Tree {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			fsys[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return tree.New(fsys, nil)
}

func (f files) archive() string {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	w := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		_ = w.WriteHeader(&tar.Header{Name: "chart/" + name, Size: int64(len(f[name]))})
		_, _ = w.Write([]byte(f[name]))
	}
	_, _ = w.Close(), zipped.Close()
	return packed.String()
}

func chartFile(name, version string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"
}

func configMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  v: " + value + "\n"
}

// render renders the chart in c/, which gets a Chart.yaml if it has none.
func render(ctx context.Context, f files, release Release, remote Remote) (manifest.Output, error) {
	return Render(ctx, files{"c/Chart.yaml": chartFile("c", "1.0.0")}.with(f).tree(), "c", release, remote)
}

func summary(out manifest.Output) string {
	var lines []string
	for _, obj := range out.Objects {
		data, _ := obj.Object["data"].(map[string]any)
		lines = append(lines, fmt.Sprintf("%s=%v %s", obj.GetName(), data["v"], obj.Source()))
	}
	for _, part := range out.Unseen {
		lines = append(lines, "unseen "+part.Name)
	}
	return strings.Join(lines, "; ")
}

func hook(name, events string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", annotations: {helm.sh/hook: '" +
		events + "'}}\n---\n"
}

func TestRender(t *testing.T) {
	sub := files{
		"Chart.yaml": chartFile("sub", "1.2.0"), "values.yaml": "v: own",
		"templates/a.yaml": configMap("{{ .Chart.Name }}", "{{ .Values.v }}"),
	}
	needs := func(dependencies string) string { return chartFile("c", "1.0.0") + "dependencies:\n" + dependencies }
	hooks := files{
		"c/templates/a.yaml": hook("a", "pre-install") + hook("b", "Test") + hook("c", "crd-install"),
		"c/crds/d.yaml":      configMap("d", "x{{x"),
	}
	for name, test := range map[string]struct {
		files   files
		release Release
		want    string
	}{
		"lines": {
			files: files{
				"c/templates/a.yaml": "{{/* one\ntwo */}}\n{{- range until 2 }}\n---\n# comment\n" +
					configMap("a{{ . }}", "x") + "{{- end }}\n---\n{{ include \"b\" . }}",
				"c/templates/_b.tpl":    `{{ define "b" }}` + configMap("b", "x") + "{{ end }}",
				"c/templates/NOTES.txt": "Thanks: {{ now }}: {",
			},
			want: "a0=x c/templates/a.yaml:6; a1=x c/templates/a.yaml:6; b=x c/templates/a.yaml:14",
		},
		"values": {
			files: files{
				"c/values.yaml":      "{a: 1, b: 1, c: 1, d: 1}",
				"c/templates/a.yaml": configMap("{{ .Release.Name }}", "{{ toJson .Values | squote }}"),
			},
			release: Release{
				Name:   "r",
				Values: []Values{{Text: []byte("{b: 2, c: 2}")}, {Text: []byte("\xff\xfed\x00:\x00 \x00~\x00")}},
				Set:    []Setting{{Name: "c", Value: "3", String: true}, {Name: "e[0]", Value: "x,y", Literal: true}},
			},
			want: `r={"a":1,"b":2,"c":"3","e":["x,y"]} c/templates/a.yaml:1`,
		},
		"as files are saved": {
			files: files{
				"c/values.yaml": "\ufeffv: x\r\n",
				"c/templates/a.yaml": "\ufeff---\r\n" + strings.ReplaceAll(configMap("a", "{{ .Values.v }}"),
					"\n", "\r\n"),
			},
			want: "a=x c/templates/a.yaml:2",
		},
		"a key twice": {
			files: files{"c/templates/a.yaml": configMap("a", "first\n  v: last")}, want: "a=last c/templates/a.yaml:1",
		},
		"a block scalar without newline": {
			files: files{"c/templates/a.yaml": configMap("a", "|\n    x{{- \"\" -}}")},
			want:  "a=x\n c/templates/a.yaml:1",
		},
		"ignored files and links": {
			files: files{
				"c/.helmignore": "b.yaml\nbroken", "c/broken": "-> nowhere", "c/templates": "-> ../t",
				"t/a.yaml": configMap("a", "x"), "t/b.yaml": "{{", "t/.c.yaml": "{{",
			},
			want: "a=x c/templates/a.yaml:1",
		},
		"hooks": {files: hooks, want: "a=<nil> c/templates/a.yaml:1; b=<nil> c/templates/a.yaml:5"},
		"no tests": {
			files: hooks, release: Release{SkipTests: true, IncludeCRDs: true},
			want: "d=x{{x c/crds/d.yaml:1; a=<nil> c/templates/a.yaml:1",
		},
		"no hooks": {files: hooks, release: Release{SkipHooks: true}},
		"capabilities": {
			files: files{
				"c/templates/a.yaml": configMap("a",
					`{{ with .Capabilities }}{{ .KubeVersion }} {{ .APIVersions.Has "route.openshift.io/v1/Route" }} `+
						`{{ .APIVersions.Has "policy/v1beta1" }} {{ .APIVersions.Has "policy/v1/PodSecurityPolicy" }} `+
						`{{ .APIVersions.Has "policy/v1/PodDisruptionBudget" }}{{ end }}`),
			},
			want: "a=v1.34.0 true false false true c/templates/a.yaml:1",
		},
		"aliases, conditions and tags": {
			files: files{
				"c/Chart.yaml": needs("- {name: sub, version: 1.x, alias: one}\n- {name: sub, version: 1.x, alias: " +
					"two, condition: two.wanted, tags: [t]}\n" +
					"- {name: sub, version: 1.x, alias: three, tags: [t]}"),
				"c/values.yaml":          "{two: {wanted: true, v: given}, tags: {t: false}}",
				"c/charts/sub-1.2.0.tgz": sub.archive(),
			},
			want: "one=own c/charts/sub-1.2.0.tgz/templates/a.yaml:1; " +
				"two=given c/charts/sub-1.2.0.tgz/templates/a.yaml:1",
		},
		"a dependency beside the chart": {
			files: files{
				"c/Chart.yaml": needs("- {name: sub, version: 1.x, repository: 'file://../s'}"),
				"s/Chart.yaml": sub["Chart.yaml"], "s/templates/a.yaml": configMap("s", "x"),
			},
			want: "s=x s/templates/a.yaml:1",
		},
		"a disabled dependency out of reach": {
			files: files{
				"c/Chart.yaml":  needs("- {name: sub, version: 1.x, repository: 'oci://r', condition: sub.wanted}"),
				"c/values.yaml": "sub: {wanted: false}",
			},
		},
		"a schema that refers to the network": {
			files: files{
				"c/values.schema.json": `{"$ref": "https://schemas.invalid/a.json#/x"}`,
				"c/templates/a.yaml":   configMap("a", `x{{ getHostByName "localhost" }}`),
			},
			want: "a=x c/templates/a.yaml:1",
		},
		"a library": {
			files: files{
				"c/Chart.yaml": chartFile("c", "1.0.0") + "type: library", "c/templates/a.yaml": configMap("a", "x"),
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := render(t.Context(), test.files, test.release, nil)
			if got := summary(out); err != nil || got != test.want {
				t.Errorf("got %q, %v\nwant %q", got, err, test.want)
			}
		})
	}
}

func TestDependenciesFollowTheLock(t *testing.T) {
	var asked []Chart
	out, err := render(t.Context(), files{
		"c/Chart.yaml": chartFile("c", "1.0.0") + "dependencies: [{name: sub, version: 1.x, repository: 'oci://r'}]",
		"c/Chart.lock": "dependencies: [{name: sub, version: 1.2.0, repository: 'oci://r'}]",
	}, Release{}, func(_ context.Context, chart Chart) (*tree.Tree, error) {
		asked = append(asked, chart)
		return files{"Chart.yaml": chartFile("sub", "1.2.0"), "templates/a.yaml": configMap("s", "x")}.tree(), nil
	})
	if err != nil || summary(out) != "s=x templates/a.yaml:1" ||
		!slices.Equal(asked, []Chart{{"oci://r", "sub", "1.2.0"}}) {
		t.Errorf("got %q, %v after asking for %v", summary(out), err, asked)
	}
}

// TestUnseenParts checks each part's digest: it must follow the edits in changes, and none of those in keeps.
func TestUnseenParts(t *testing.T) {
	values := func(text string) files { return files{"c/values.yaml": text} }
	template := func(text string) files { return files{"c/templates/a.yaml": text} }
	plain := configMap("plain", "{{ .Values.other | default 1 }}")
	const plainFirst = "plain=1 c/templates/a.yaml:1; "
	after := func(text string) files { return template(plain + "---\n" + text) }
	needs := func(version string) files {
		return files{
			"c/Chart.yaml": chartFile("c", "1.0.0") + "dependencies: [{name: sub, version: " + version +
				", repository: 'oci://r'}]",
		}
	}
	const lookup = `(lookup "v1" "Secret" "n" "s")`
	branch := func(value string) files {
		return after(`{{ $s := ` + lookup + ` }}{{ if eq (dig "type" "" $s) "x" }}` + "\n---\n" + configMap("a",
			value) + "{{ end }}")
	}
	for name, test := range map[string]struct {
		files          files
		want           string
		changes, keeps []files
	}{
		"random": {
			files:   after(configMap("a", "{{ randAlphaNum (.Values.size | default 8 | int) }}")),
			want:    plainFirst + "unseen ConfigMap a",
			changes: []files{values("size: 9")},
			keeps:   []files{values("other: 2"), {"c/templates/b.yaml": "# {{ randAlphaNum 8 }}"}},
		},
		"random, but not used": {
			files: template(configMap("a", `{{ "x" | default (randAlpha 9) }}`)), want: "a=x c/templates/a.yaml:1",
		},
		"a random branch": {
			files: template("{{ if mod (randInt 0 101) 2 }}" + plain + "{{ end }}"), want: "unseen ConfigMap plain",
			changes: []files{values("other: 2")},
		},
		"keys and certificates": {
			files: template(`{{ $ca := genCA "ca" 1 }}` + configMap("a",
				`{{ (genSignedCert (.Values.cn | default "x") nil nil 1 $ca).Cert | b64enc }}`)),
			want: "unseen ConfigMap a", changes: []files{values("cn: z")}, keeps: []files{values("other: 2")},
		},
		"a password's hash": {
			files: template(configMap("a", `{{ htpasswd "u" (.Values.password | default "p") }}`)),
			want:  "unseen ConfigMap a", changes: []files{values("password: q")},
		},
		"time": {files: after(configMap("a", `{{ date "2006" "" }}`)), want: plainFirst + "unseen ConfigMap a"},
		"a given day": {
			files: template(configMap("a", `{{ toDate "2006" "2020" | date "Jan" }}`)),
			want:  "a=Jan c/templates/a.yaml:1",
		},
		"unsorted": {
			files: template(configMap("a", `{{ dict "a" 1 "b" 2 | keys | join "" }}`)), want: "unseen ConfigMap a",
		},
		"sorted": {
			files: template(configMap("a", `{{ dict "a" 1 "b" 2 | keys | sortAlpha | join "" }}`)),
			want:  "a=ab c/templates/a.yaml:1",
		},
		"an operator's API": {
			files:   template(`{{ if .Capabilities.APIVersions.Has "nmstate.io/v1" }}` + plain + "{{ end }}"),
			want:    "unseen ConfigMap plain",
			changes: []files{values("other: 2")},
		},
		"lookup in one object": {
			files: template(`{{ $s := ` + lookup + " }}" + plain + "---\n" + configMap("a",
				"{{ if $s }}{{ .Values.v }}{{ end }}") + "---\n" + configMap("last", "x")),
			want: plainFirst + "last=x c/templates/a.yaml:15; unseen ConfigMap a", changes: []files{values("v: 2")},
			keeps: []files{values("other: 2")},
		},
		"lookup around an object": {
			files: branch("{{ .Values.v }}"), want: plainFirst + "unseen the template c/a.yaml",
			changes: []files{values("v: 2"), branch("x")}, keeps: []files{values("other: 2")},
		},
		"lookup that must find something": {
			files: template(configMap("a", `{{ `+lookup+`.data.x }}{{ include "h" . }}`)).with(files{
				"c/templates/b.yaml": plain, "c/templates/_h.tpl": `{{ define "h" }}{{ .Values.v }}{{ end }}`,
			}),
			want: "plain=1 c/templates/b.yaml:1; unseen the template c/a.yaml", changes: []files{values("v: 2")},
			keeps: []files{values("other: 2")},
		},
		"lookup written to the values": {
			files: template(plain).with(files{
				"c/templates/b.yaml": `{{ with ` + lookup + ` }}{{ $_ := set $.Values "other" .type }}{{ end }}`,
			}),
			want: "unseen ConfigMap plain; unseen the chart c", changes: []files{values("other: 2")},
		},
		"a dependency out of reach": {
			files: template(plain).with(needs("1.0.0")), want: plainFirst + "unseen the chart sub",
			changes: []files{needs("1.0.1"), values("sub: {a: 1}"), values("global: {a: 1}")},
			keeps:   []files{values("other: 2")},
		},
		"a library out of reach": {
			files: template(`{{ include "sub.all" . }}`).with(needs("1.0.0")), want: "unseen the chart c",
			changes: []files{needs("1.0.1"), values("other: 2"), template(`{{ include "sub.more" . }}`)},
			keeps:   []files{values("# comment")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			digests := func(edit files) (string, string) {
				out, err := render(t.Context(), test.files.with(edit), Release{Lookup: true}, nil)
				if err != nil {
					t.Fatal(err)
				}
				return summary(out), object.Digest(out.Unseen)
			}
			got, before := digests(nil)
			if got != test.want {
				t.Errorf("got %q\nwant %q", got, test.want)
			}
			for i, edit := range slices.Concat(test.changes, test.keeps, []files{nil}) {
				if _, after := digests(edit); (after != before) != (i < len(test.changes)) {
					t.Errorf("changed is %t after the edit %v", after != before, edit)
				}
			}
		})
	}
}

func TestLookupFindsNothingUnlessTheToolAllowsIt(t *testing.T) {
	out, err := render(t.Context(), files{"c/templates/a.yaml": configMap("a", `{{ lookup "v1" "Node" "" "" | len }}`)},
		Release{}, nil)
	if got := summary(out); err != nil || got != "a=0 c/templates/a.yaml:1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFaultsNameTheirPlaceAndQuoteNoValue(t *testing.T) {
	const secret = "hunter22"
	second := func(text string) files { return files{"c/templates/a.yaml": "# first\n" + text} }
	for want, broken := range map[string]files{
		"a.yaml:2: invalid template: unclosed action": second("{{ .Values"),
		`a.yaml:2: function "nope" not defined`:       second("{{ nope }}"),
		`a.yaml: function "_daytwoLeave" not defined`: second("{{ _daytwoLeave }}"),
		"a.yaml:2: .Values.a.b: nil pointer":          second("{{ .Values.a.b }}"),
		"a.yaml:2: set a":                             second(`{{ required "set a" .Values.a }}`),
		"a.yaml:2: bad: (value withheld)": second(
			`{{ fail (print "bad: " .Values.password) }}`),
		"a.yaml:2: .Values.password: range can't iterate over (value": second(
			"{{ range .Values.password }}{{ end }}"),
		"a.yaml:2: .a.b: nil pointer": second(
			`{{ tpl (print .Values.password "{{ .a.b }}") . }}`),
		"a.yaml:2: the text for tpl:1: invalid template": second(
			`{{ tpl (print .Values.password "{{") . }}`),
		`a.yaml:2: no template "nope"`: second(`{{ include "nope" . }}`),
		"a.yaml:7: in the rendered text: invalid YAML: an alias": second(configMap("a",
			"*{{ .Values.password }}")),
		"a.yaml:2: in the rendered text: the object has no kind": second("a: {{ .Values.password }}"),
		"_h.tpl:2: error calling div": second(`{{ include "h" . }}`).with(files{
			"c/templates/_h.tpl": "{{ define \"h\" }}\n{{ div 1 0 }}{{ end }}",
		}),
		"c/values.yaml:2: invalid YAML":                                {"c/values.yaml": "a: 1\nb: *" + secret},
		"c/values.yaml: expected a mapping":                            {"c/values.yaml": secret},
		"c/Chart.yaml: validation: chart.metadata.version is required": {"c/Chart.yaml": "name: c"},
		"c/Chart.yaml: the dependency sub is not in charts/": {
			"c/Chart.yaml": chartFile("c", "1.0.0") + "dependencies: [{name: sub}]",
		},
		"c/Chart.yaml: type mismatch on password: its values must": {
			"c/charts/p/Chart.yaml": chartFile("password", "1.0.0"),
		},
		"c/charts/a.tgz: this is not a chart archive": {"c/charts/a.tgz": secret},
		"outside the repository":                      {"c/file": "-> ../../etc/passwd"},
		"schema.json: the values do not fit the schema: .Values.password": {
			"c/values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`,
		},
	} {
		_, err := render(t.Context(), files{"c/values.yaml": "password: " + secret}.with(broken), Release{}, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestHelmLogsNoValue(t *testing.T) {
	_, err := render(t.Context(), files{"c/values.yaml": "a: {b: hunter22}"},
		Release{Set: []Setting{{Name: "a.b.c", Value: "1"}}}, nil)
	log.Print("others still log")
	if got := logged.String(); err != nil || strings.Contains(got, "hunter22") ||
		!strings.Contains(got, "others still log") {
		t.Errorf("logged %q, %v", got, err)
	}
}

func TestTemplatesOverALimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs templates up to their real limits")
	}
	wantOverALimit(t,
		`{{ until 99999999999 }}`, `{{ untilStep 0 9223372036854775807 9223372036854775806 }}`,
		`{{ seq -99999999999 }}`,
		`{{ repeat 99999999999 "x" }}`, `{{ indent 99999999999 "x" }}`, `{{ randAlpha 99999999999 }}`,
		`{{ until 99999 | uniq }}`,
		`{{ $s := repeat 99999 "x" }}{{ replace "x" $s $s }}`,
		`{{ $s := repeat 99999 "x" }}{{ regexReplaceAll "x" $s $s }}`,
		`{{ printf (repeat 9999 "%999999d") 1 }}`, `{{ until 99999 | join (repeat 99999 "x") }}`,
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}{{ toYaml $l }}`,
		`{{ $d := dict }}{{ set $d "d" $d }}`, `{{ $d := dict }}{{ set $d "d" $d | deepCopy }}`,
		`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`,
		`{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}`,
		`{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}`,
		`{{ range 99999 }}`+strings.Repeat("x", 9999)+`{{ end }}`,
	)
}

func wantOverALimit(t *testing.T, templates ...string) {
	for _, template := range templates {
		t.Run(fmt.Sprintf("%.60s", template), func(t *testing.T) {
			_, err := render(t.Context(), files{"c/templates/a.yaml": "\n" + template}, Release{}, nil)
			if !errors.Is(err, tree.ErrLimit) || !strings.HasPrefix(err.Error(), "c/templates/a.yaml:2: ") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestChartsOverALimit(t *testing.T) {
	aliased, dir := files{}, "c/"
	for range 12 {
		aliased[dir+ChartFile] = chartFile("c", "1.0.0") +
			"dependencies: [{name: c, version: 1.x, alias: a}, {name: c, version: 1.x, alias: b}]"
		dir += "charts/c/"
	}
	large := files{ChartFile: chartFile("sub", "1.0.0"), "zeros": strings.Repeat("\x00", MaxChartBytes/2)}.archive()
	for want, over := range map[string]files{
		"c/Chart.yaml: subcharts":   aliased,
		"c/charts/b.tgz: the chart": {"c/charts/a.tgz": large, "c/charts/b.tgz": large},
		"c: directories nest":       {"c/loop": "-> ../d", "d/loop": "-> ."},
		"a.yaml: over a limit": {
			"c/templates/a.yaml": strings.Repeat("{{ if 1 }}", 2000) + strings.Repeat("{{ end }}", 2000),
		},
		"a.yaml: the template has more": {"c/templates/a.yaml": strings.Repeat("{{ if 1 }}", MaxActions+1)},
	} {
		if _, err := render(t.Context(), over, Release{}, nil); !errors.Is(err, tree.ErrLimit) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v\nwant %s", err, want)
		}
	}
}

func TestRenderEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := render(ctx, files{"c/templates/a.yaml": configMap("a", "x")}, Release{}, nil); !errors.Is(err,
		context.Canceled) {
		t.Errorf("got %v", err)
	}
}
