package test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"

	"github.com/daytwo-dev/daytwo/release/internal/archive"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// checkCLI uses an installed daytwo, away from the checkout.
func checkCLI(t *testing.T, binary, version string) {
	t.Helper()
	example := filepath.Join(harness.Root(), "examples", "plan")
	for want, args := range map[string][]string{
		"daytwo " + version: {"version"},
		"__start_daytwo":    {"completion", "bash"},
		"nodes reboot": {
			"plan", filepath.Join(example, "chrony.yaml"), "--snapshot", filepath.Join(example, "snapshot.json"),
		},
	} {
		if result := (harness.Command{Path: binary, Args: args, Dir: t.TempDir()}).Run(t).Expect(t,
			0); !strings.Contains(result.Stdout, want) {
			t.Errorf("daytwo %s lacks %q: %s", args[0], want, result)
		}
	}
}

// linkAllBut fills a directory with symbolic links to the entries of another. It leaves out the module paths given,
// at every version, and makes real directories of their parents.
func linkAllBut(t *testing.T, from, to string, omitted ...string) {
	t.Helper()
	harness.Must(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		path, _, _ := strings.Cut(name, "@")
		switch {
		case err != nil || name == ".":
			return err
		case slices.ContainsFunc(omitted, func(o string) bool { return strings.HasPrefix(o, name+"/") }):
			return os.Mkdir(filepath.Join(to, name), 0o755)
		case !slices.Contains(omitted, path):
			err = os.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))
}

// The module is packed as a proxy would pack it, so this fails on what breaks `go install`:
// a replace directive, or an embedded file that a module's zip leaves out.
func TestGoInstall(t *testing.T) {
	t.Parallel()
	published := module.Version{Path: "github.com/daytwo-dev/daytwo", Version: "v0.0.1"}
	source := t.TempDir()
	for _, dir := range []string{"api", "cmd", "deploy", "internal"} {
		harness.Must(t, os.CopyFS(filepath.Join(source, dir), os.DirFS(filepath.Join(harness.Root(), dir))))
	}
	goMod := harness.ReadFile(t, filepath.Join(harness.Root(), "go.mod"))
	harness.Must(t, os.WriteFile(filepath.Join(source, "go.mod"), []byte(goMod), 0o644))
	var packed bytes.Buffer
	harness.Must(t, modzip.CreateFromDir(&packed, published, source))
	at := published.Path + "/@v/"
	proxy := harness.WriteFiles(t, map[string]string{
		at + "list": "v0.0.1\n", at + "v0.0.1.info": `{"Version": "v0.0.1"}`, at + "v0.0.1.mod": goMod,
		at + "v0.0.1.zip": packed.String(),
	})

	cache := strings.TrimSpace(harness.Command{Path: "go", Args: []string{"env", "GOMODCACHE"}}.Run(t).Expect(t,
		0).Stdout)
	// A module cache of its own keeps the made-up release out of the developer's. Links to the dependencies there save
	// unpacking them again.
	bin, ownCache := t.TempDir(), t.TempDir()
	linkAllBut(t, cache, ownCache, published.Path, "cache/download/"+published.Path)
	harness.Command{
		Path: "go", Compiles: true, Dir: t.TempDir(),
		Args: []string{
			"install", "-modcacherw", "-ldflags=-s -w",
			// Under a version, the module's packages share no build cache entries with the checkout's. Compiling them
			// without optimization is quicker.
			"-gcflags=" + published.Path + "/...=-N -l -dwarf=false",
			published.Path + "/cmd/daytwo@latest",
		},
		Env: []string{
			"GOBIN=" + bin, "GOMODCACHE=" + ownCache, "GOSUMDB=off",
			"GOPROXY=file://" + proxy + ",file://" + filepath.Join(cache, "cache", "download"),
		},
	}.Run(t).Expect(t, 0)
	checkCLI(t, filepath.Join(bin, "daytwo"), "0.0.1")
}

func TestTheWindowsArchive(t *testing.T) {
	t.Parallel()
	name, data, err := archive.CLI("1.2.3", "windows", "amd64", []byte("program"), []byte("license"))
	harness.Must(t, err)
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	harness.Must(t, err)
	for _, program := range []string{"daytwo.exe", "oc-daytwo.exe"} {
		if got, err := fs.ReadFile(files, program); string(got) != "program" ||
			name != "daytwo_1.2.3_windows_amd64.zip" {
			t.Errorf("%s in %s: %q, %v", program, name, got, err)
		}
	}
}
