// Package test installs daytwo in every way that it ships, on a sandbox.
package test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// build returns the objects of a kustomization, whose path starts at the top of the repository.
func build(t *testing.T, path string) []object.Manifest {
	t.Helper()
	objects, err := source.Load(t.Context(), os.DirFS(harness.Root()), path)
	harness.Must(t, err)
	return objects
}

// decode fills an API type from an object that must have no other field.
func decode[T any](t *testing.T, obj object.Manifest, into *T) {
	t.Helper()
	unknown, err := obj.Into(into)
	harness.Must(t, errors.Join(append(unknown, err)...))
}

// find decodes the one object of a kind and name.
func find[T any](t *testing.T, objects []object.Manifest, kind, name string) *T {
	t.Helper()
	for _, obj := range objects {
		if obj.GetKind() == kind && obj.GetName() == name {
			typed := new(T)
			decode(t, obj, typed)
			return typed
		}
	}
	t.Fatalf("there is no %s %s", kind, name)
	return nil
}

func asJSON(t *testing.T, obj *unstructured.Unstructured) []byte {
	t.Helper()
	data, err := obj.MarshalJSON()
	harness.Must(t, err)
	return data
}

// runMake runs targets for this machine's platform only, with their output below dir.
// Another platform would take minutes to compile.
func runMake(t *testing.T, dir string, args ...string) {
	t.Helper()
	settings := []string{
		"DIST=" + filepath.Join(dir, "dist"), "BUNDLE_DIR=" + filepath.Join(dir, "bundle"), "CONTAINER_TOOL=false",
		"ARCHITECTURES=" + runtime.GOARCH, "DIST_PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH,
	}
	harness.Command{Path: "make", Dir: harness.Root(), Args: append(settings, args...), Compiles: true}.Run(t).Expect(t,
		0)
}

// writeProgram writes an executable file. It keeps parallel tests from forking meanwhile: a child would hold the file
// open for writing until its own exec, and running the file would fail with ETXTBSY.
func writeProgram(t *testing.T, path string, data []byte) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	harness.Must(t, os.WriteFile(path, data, 0o755))
}

func readAll(t *testing.T, r io.Reader) []byte {
	t.Helper()
	data, err := io.ReadAll(r)
	harness.Must(t, err)
	return data
}
