package helm

import (
	"errors"
	"path"
	"regexp"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// address is how a template prints a pointer, which differs between any two runs.
var address = regexp.MustCompile(`0x[0-9a-f]{6,}`)

// FuzzHooksChangeNoOutput compares a template with hooks to Helm's own run of it.
func FuzzHooksChangeNoOutput(f *testing.F) {
	for _, seed := range []string{
		`a: { {{- .Values.s -}} } {{ "{{" }} {{/* c */}} {{ -3 }} {{ 'x' }} {{ 1.5 }} {{ .Values.none }} {{ ` +
			`.Values.none | quote }}`,
		`{{ if .Values.none }}a{{ else if .Values.n }}b{{ else }}c{{ end }}{{ with .Values.none }}{{ else with ` +
			`.Values.m }}{{ .a }}{{ end }}`,
		`{{ range $i, $v := .Values.l }}{{ if eq $i 0 }}{{ continue }}{{ end }}{{ $v }}{{ break }}{{ else ` +
			`}}none{{ end }}`,
		`{{ $x := 1 }}{{ range 3 }}{{ $x = add $x . }}{{ end }}{{ $x }}{{ (dict "a" (list 1 2)).a | toYaml | ` +
			`nindent 2 }}`,
		`{{ define "a b" }}[{{ . }}]{{ end }}{{ define "a b" }} {{ end }}{{ template "a b" }}{{ include "a b" 1 | ` +
			`upper }}{{ block "c" 2 }}{{ . }}{{ end }}`,
		"{{ tpl `{{ define \"d\" }}{{ .Values.s }}{{ end }}{{ include \"d\" . }}\n" +
			"` . }}{{ . | tpl .Values.s }}{{ tpl \"{{/* */}}\" . }}",
		`{{ and .Values.none .Values.none.x }}{{ or 1 (fail "no") }}{{ printf "%5v %[1]T %v" .Values.n nil }}{{ ` +
			`toJson .Values.none }}`,
		`{{ .Capabilities.KubeVersion }}{{ print .Capabilities.KubeVersion }}{{ "v1" | .Capabilities.APIVersions.Has ` +
			`}}{{ .Files.Get "x" }}`,
		`{{ regexReplaceAll "(e)" .Values.s "${1}$1" }}{{ seq 5 -2 1 }}{{ untilStep 0 5 2 }}{{ uniq .Values.l }}{{ ` +
			`merge dict .Values.m }}`,
		`{{ . }}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		const name = "c/templates/a.txt"
		chart := files{
			"c/Chart.yaml": chartFile("c", "1.0.0"), "c/values.yaml": "{s: text, 'n': 2, l: [a, b, b], m: {a: 1}}",
			name: source,
		}
		load := func() *rendering {
			r := &rendering{library: newLibrary(chart.tree()), release: Release{Name: "r"}}
			var err error
			if r.chart, err = r.library.directory(r.library.tree, path.Dir(path.Dir(name))); err == nil {
				err = r.computeValues()
			}
			if err != nil {
				t.Fatal(err)
			}
			return r
		}
		hooked := load()
		var runs []*run
		err := hooked.instrumentAll()
		if err == nil {
			runs, err = hooked.runAll(t.Context())
		}
		if errors.Is(err, tree.ErrLimit) || len(runs) > 1 || mark.MatchString(source) ||
			string(asText([]byte(source))) != source {
			t.Skip("Helm's own run would not end, or not repeat")
		}
		plain := load()
		top, _ := util.ToRenderValues(plain.chart, nil, common.ReleaseOptions{Name: "r", Revision: 1, IsInstall: true},
			plain.capabilities)
		want, helmErr := engine.Render(plain.chart, top)
		switch {
		case helmErr != nil:
			t.Skip("Helm refuses it: ", helmErr)
		case err != nil:
			t.Fatal(err)
		}
		got := mark.ReplaceAllString(runs[0].texts[name], "")
		if address.ReplaceAllString(got, "") != address.ReplaceAllString(want[name], "") {
			t.Errorf("got %q\nwant %q", got, want[name])
		}
	})
}
