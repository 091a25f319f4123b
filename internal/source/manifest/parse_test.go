package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func places(objects []object.Manifest) []string {
	var out []string
	for _, o := range objects {
		out = append(out, o.String()+" "+o.Source())
	}
	return out
}

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return bomb
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v does not hold %q", err, part)
		}
	}
}

func TestParseFindsObjectsAndLines(t *testing.T) {
	two := configMap("a") + "---\n" + configMap("b")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	if err != nil {
		t.Fatal(err)
	}
	object := func(name string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
	}
	for name, tc := range map[string]struct {
		text string
		a, b int
	}{
		"two documents":   {two, 1, 6},
		"byte order mark": {"\ufeff" + two, 1, 6},
		"one in mid-file": {strings.Replace(two, "---\n", "---\n\ufeff", 1), 1, 6},
		"CRLF":            {strings.ReplaceAll(two, "\n", "\r\n"), 1, 6},
		"UTF-16":          {utf16, 1, 6},
		"empty documents": {"# note\n---\n---\n" + two + "---\n# end\n", 4, 9},
		"YAML List":       {"apiVersion: v1\nkind: List\nitems:\n- " + object("a") + "\n- " + object("b"), 4, 5},
		"typed List": {
			"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}", 4, 5,
		},
		"JSON stream": {object("a") + "\n\n" + object("b"), 1, 3},
		"JSON List": {
			"{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n\t" + object("a") + ",\n\t" +
				object("b") + "]}", 2, 3,
		},
		"JSON documents": {object("a") + "\n---\n" + object("b"), 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Parse("f", []byte(tc.text))
			if err != nil {
				t.Fatal(err)
			}
			want := []string{fmt.Sprint("ConfigMap a f:", tc.a), fmt.Sprint("ConfigMap b f:", tc.b)}
			if diff := cmp.Diff(want, places(got)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// oc reads YAML with sigs.k8s.io/yaml, which makes that library the oracle.
func TestScalarsMeanWhatTheyMeanToOc(t *testing.T) {
	for _, value := range []string{
		"0644", "0o644", "644", "'0644'", "0x1F", "0b11", "1_000", "089", "-0", "+1", "1.0", "1e3", ".5",
		"3.2.0", "1:30",
		"yes", "No", "ON", "off", "y", "n", "'yes'", "!!str yes", "True", "yEs", "~", "null", "", "''",
		"2026-01-02", "2026-01-02T03:04:05Z", "!!binary aGk=", "!custom yes", "|\n  on\n", ">-\n  a\n  b\n",
		"{on: 1, 2: b}", "[&a {p: 1, q: 1}, {<<: *a, q: 2}, {q: 2, <<: *a}, {<<: [{p: 3}, *a]}]",
	} {
		text := []byte(configMap("a") + "value: " + value + "\n")
		want, err := k8syaml.YAMLToJSON(text)
		if err != nil {
			t.Fatal(value, err)
		}
		objects, err := Parse("f", text)
		if err != nil {
			t.Fatal(value, err)
		}
		got, err := json.Marshal(objects[0].DeepCopy().Object)
		if err != nil || string(got) != string(want) {
			t.Errorf("%q: got %s (%v), want %s", value, got, err, want)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	first := configMap("a") + "---\n"
	for name, tc := range map[string]struct{ text, want string }{
		"bad indent":      {first + "a: 1\n b: 2\n", "f.json:7: invalid YAML"},
		"tab":             {"a:\n\tb: 1\n", "line 2 is indented with a tab"},
		"deep in a block": {"a:\n  b: 1\n  c:\n    d: 1\n   e: 2\nf: 3\n", "f.json:5: invalid YAML"},
		"no-break space":  {"a:\u00a01\nb: 2\n", "line 1 has a no-break space"},
		"Markdown fence":  {"```yaml\na: 1\n```\n", "line 1 is a Markdown fence"},
		"merge conflict":  {"a: 1\n<<<<<<< HEAD\nb: 2\n", "line 2 is left from a merge conflict"},
		"directive": {
			first + "...\n%YAML 1.2\n---\n", "f.json:7: invalid YAML: oc and kustomize do not read a %YAML directive",
		},
		"mark before ---": {configMap("a") + "\ufeff---\na: 1\n", "line 5 starts with a byte order mark"},
		"mark in a key":   {configMap("a") + "\ufeffdata: {}\n", "f.json:5: the line starts with a byte order mark"},
		"forgotten ---": {
			configMap("a") + configMap("b"), `f.json:5: the key "apiVersion" is already set on line 1`,
		},
		"no kind":       {first + "replicas: 3\n", "f.json:6: the object has no kind"},
		"no apiVersion": {"kind: Pod\n", "f.json:1: Pod has no apiVersion"},
		"not a mapping": {"- a\n", "f.json:1: this is not a Kubernetes object"},
		"numeric label": {
			configMap("a") + "  labels: {tier: 1}\n", `metadata.labels: the value of "tier" must be a string`,
		},
		"numeric name": {configMap("99"), "metadata.name must be a string"},
		"template":     {configMap("{{ name }}"), "f.json:4: a key must be a string"},
		"infinity":     {"a: .inf\n", "JSON has no number"},
		"cut JSON":     {"{\n\"a\": 1,\n\"b\": ", "f.json:3: invalid JSON"},
		"Latin-1":      {"a: caf\xe9\n", "save it as UTF-8"},
		"alias bomb":   {aliasBomb(), "limit of 16 MiB"},
		"long text aliased": {
			"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]", "limit of 16 MiB",
		},
		"alias of itself": {"a: &a [*a]\n", "an alias holds itself"},
		"too large":       {strings.Repeat(" ", tree.MaxFileBytes+1), "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse("f.json", []byte(tc.text))
			wantError(t, err, tc.want)
		})
	}
}

func TestCheckCostRefusesOnlyBombs(t *testing.T) {
	for text, bomb := range map[string]bool{aliasBomb(): true, "a: &a [*a]": true, "{{ not: YAML": false} {
		if err := CheckCost(tree.New(nil, nil), "f", []byte(text)); (err != nil) != bomb ||
			errors.Is(err, tree.ErrLimit) != bomb {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}

func TestButaneSourceIsRecognised(t *testing.T) {
	got, err := Parse("f.bu", []byte("variant: openshift\nversion: 4.19.0\nmetadata: {name: 99-ntp}\n"))
	if diff := cmp.Diff([]string{"Butane 99-ntp f.bu:1"}, places(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestDecodeIsStrict(t *testing.T) {
	var got struct {
		Mode int `json:"mode"`
	}
	if err := Decode("f", []byte("---\nmode: 0644\n"), &got); err != nil || got.Mode != 420 {
		t.Errorf("got %v, %v", got, err)
	}
	wantError(t, Decode("f", []byte("Mode: 1\n"), &got), `f:1: unknown field "Mode"`)
	wantError(t, Decode("f", []byte("mode: 1\n---\nmode: 2\n"), &got), "f:3: a second document")
	wantError(t, Decode("f", nil, &got), "empty")
}

func FuzzParse(f *testing.F) {
	f.Add(configMap("a") + "data: {a: &x 0644, b: *x, <<: {c: yes}}\n---\n")
	f.Add(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := Parse("f", []byte(text))
		if err != nil {
			return
		}
		for _, o := range objects {
			if _, err := json.Marshal(o.DeepCopy().Object); err != nil || o.Line < 1 || o.GetKind() == "" {
				t.Errorf("%s at line %d: %v", o, o.Line, err)
			}
		}
	})
}
