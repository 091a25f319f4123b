package kustomize

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// top is the kustomization that most tests build.
const top = "d/kustomization.yaml"

// files is a repository. A text that starts with "-> " makes a link.
type files map[string]string

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			fsys[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return fsys
}

func (f files) tree() *tree.Tree { return tree.New(f.fs(), nil) }

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func resourceOf(apiVersion, kind, name string, rest ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n%s", apiVersion, kind, name,
		strings.Join(append(rest, ""), "\n"))
}

func configMap(name string, rest ...string) string {
	return resourceOf("v1", "ConfigMap", name, rest...)
}

func machineConfig(name string, rest ...string) string {
	return resourceOf("machineconfiguration.openshift.io/v1", "MachineConfig", name, rest...)
}

func mustBuild(t *testing.T, f files) manifest.Output {
	t.Helper()
	return buildWith(t, f.tree(), "d", Overrides{}, Remotes{})
}

// buildWith builds a directory. So that every test checks it, it also holds Scan to what the build has read.
func buildWith(t *testing.T, from *tree.Tree, dir string, overrides Overrides, reach Remotes) manifest.Output {
	t.Helper()
	view, built := from.Track()
	out, err := Build(t.Context(), view, dir, overrides, reach)
	if err != nil {
		t.Fatal(err)
	}
	view, scanned := from.Track()
	if err := Scan(t.Context(), view, dir, overrides, reach, func([]byte) {}); err != nil &&
		len(reach.Generators) == 0 {
		t.Error(err)
	} else if err == nil {
		for _, name := range built.Files() {
			if !slices.Contains(scanned.Files(), name) {
				t.Errorf("the scan did not read %s", name)
			}
		}
	}
	return out
}

func wantPlaces(t *testing.T, out manifest.Output, want ...string) {
	t.Helper()
	var got []string
	for _, obj := range out.Objects {
		got = append(got, obj.String()+" "+obj.Source())
		if obj.Object[markField] != nil {
			t.Errorf("%s keeps its mark", obj)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func wantField(t *testing.T, out manifest.Output, index int, field, want string) {
	t.Helper()
	value, _, _ := unstructured.NestedFieldNoCopy(out.Objects[index].Object, strings.Split(field, " ")...)
	if got := fmt.Sprint(value); got != want {
		t.Errorf("%s: %s is %s, want %s", out.Objects[index], field, got, want)
	}
}
