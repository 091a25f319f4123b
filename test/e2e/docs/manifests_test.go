package docs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// notServed are the groups of examples that the sandbox has no API for.
var notServed = []string{"argoproj.io", "kustomize.config.k8s.io", "kustomize.toolkit.fluxcd.io"}

// manifests returns the objects of every example file, and of every YAML block in the docs that has a kind.
func manifests(t *testing.T) []object.Manifest {
	t.Helper()
	var objects []object.Manifest
	add := func(name, text string) {
		if strings.Contains("\n"+text, "\nkind: ") {
			parsed, err := manifest.Parse(name, []byte(text))
			harness.Must(t, err)
			objects = append(objects, parsed...)
		}
	}
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language == "yaml" {
				add(p.path, b.text)
			}
		}
	}
	root := os.DirFS(harness.Root())
	harness.Must(t, fs.WalkDir(root, "examples", func(name string, _ fs.DirEntry, err error) error {
		// The other platforms' sets are applied on those platforms, with the tests of tokens.
		otherPlatform := path.Dir(name) == "examples/machinesets" && path.Base(name) != "aws.yaml"
		if err == nil && path.Ext(name) == ".yaml" && !otherPlatform {
			add(name, harness.ReadFile(t, path.Join(harness.Root(), name)))
		}
		return err
	}))
	return objects
}

func TestEveryManifestIsAccepted(t *testing.T) {
	sb := harness.Start(t, harness.Options{Operator: true, Workers: harness.NoWorkers})
	for _, obj := range manifests(t) {
		if slices.Contains(notServed, obj.GroupVersionKind().Group) {
			continue
		}
		if name := obj.GetNamespace(); name != "" {
			harness.Must(t,
				client.IgnoreAlreadyExists(sb.Client.Create(t.Context(),
					&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
		}
		data, err := obj.MarshalJSON()
		harness.Must(t, err)
		if _, err := sb.TryApply(t, string(data), harness.DryRun()); err != nil {
			t.Errorf("%s: %s: %v", obj.Source(), obj, err)
		}
	}
}
