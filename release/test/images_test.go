package test

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/release/internal/image"
	"github.com/daytwo-dev/daytwo/release/internal/olm"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// unpack returns an image's files, with a copy for each link, and its configuration.
func unpack(t *testing.T, img v1.Image) (map[string][]byte, v1.Config) {
	t.Helper()
	files, links := map[string][]byte{}, map[string]string{}
	for r := tar.NewReader(mutate.Extract(img)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		harness.Must(t, err)
		switch header.Typeflag {
		case tar.TypeReg:
			files[header.Name] = readAll(t, r)
		case tar.TypeSymlink:
			links[header.Name] = filepath.Join(filepath.Dir(header.Name), header.Linkname)
		}
	}
	for name, target := range links {
		files[name] = files[target]
	}
	config, err := img.ConfigFile()
	harness.Must(t, err)
	return files, config.Config
}

func pull(t *testing.T, ref string) (map[string][]byte, v1.Config) {
	t.Helper()
	parsed, err := name.ParseReference(ref)
	harness.Must(t, err)
	img, err := remote.Image(parsed, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	harness.Must(t, err)
	return unpack(t, img)
}

// The test walks the way that OLM does: from the catalog to the bundle to the operator, each by digest.
func TestARelease(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the image's binary runs only on Linux")
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	base, dir := server.Listener.Addr().String()+"/team/daytwo", t.TempDir()
	runMake(t, dir, "docker-build", "bundle", "bundle-build", "catalog-build", "push", "dist",
		"VERSION=1.2.3", "IMAGE_TAG_BASE="+base, "CHANNELS=fast,stable", "DEFAULT_CHANNEL=stable")

	bundleImage := checkCatalog(t, base+"-catalog:v1.2.3")
	files, config := pull(t, bundleImage)
	if got := config.Labels["operators.operatorframework.io.bundle.channels.v1"]; got != "fast,stable" {
		t.Errorf("the bundle's channels are %q", got)
	}
	var csv v1alpha1.ClusterServiceVersion
	harness.Must(t, yaml.Unmarshal(files["manifests/daytwo.clusterserviceversion.yaml"], &csv))
	operatorImage := csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0].Image
	if !strings.HasPrefix(operatorImage, base+"@sha256:") {
		t.Fatalf("the bundle names %s", operatorImage)
	}
	if text := harness.ReadFile(t, filepath.Join(dir, "dist", "imageset-config.yaml")); !strings.Contains(text,
		base+"-catalog:v1.2.3") {
		t.Errorf("oc-mirror's configuration:\n%s", text)
	}
	if _, err := tarball.ImageFromPath(filepath.Join(dir, "dist", "images", "operator.tar"), nil); err != nil {
		t.Errorf("the file for docker load: %v", err)
	}

	t.Run("the operator runs from its image", func(t *testing.T) { runFromImage(t, operatorImage) })
	t.Run("the CLI runs from its archive", func(t *testing.T) {
		harness.Command{
			Path: "tar", Dir: dir, Args: []string{"-xzf", "dist/daytwo_1.2.3_linux_" + runtime.GOARCH + ".tar.gz"},
		}.Run(t).Expect(t, 0)
		checkCLI(t, filepath.Join(dir, "daytwo"), "1.2.3")
		if help := (harness.Command{Path: filepath.Join(dir, "oc-daytwo"), Args: []string{"plan", "--help"}}).Run(
			t).Stdout; !strings.Contains(help, "oc daytwo plan") {
			t.Errorf("as a plugin, the help is:\n%s", help)
		}
	})
}

// checkCatalog returns the bundle image that a catalog image names.
func checkCatalog(t *testing.T, ref string) string {
	t.Helper()
	const path = "configs/daytwo/catalog.yaml"
	files, config := pull(t, ref)
	all := []string{path, "usr/bin/daytwo-catalog", "usr/bin/grpc_health_probe"}
	if diff := cmp.Diff(all, slices.Sorted(maps.Keys(files))); diff != "" ||
		!maps.Equal(config.Labels, olm.CatalogLabels) {
		t.Fatalf("labels %v, files (-want +got):\n%s", config.Labels, diff)
	}
	var outline []string
	var last olm.Document
	for _, text := range strings.Split(string(files[path]), "---\n")[1:] {
		last = olm.Document{}
		harness.Must(t, yaml.UnmarshalStrict([]byte(text), &last))
		outline = append(outline, strings.TrimSpace(last.Schema+" "+last.Name+" "+last.DefaultChannel))
	}
	want := []string{"olm.package daytwo stable", "olm.channel fast", "olm.channel stable", "olm.bundle daytwo.v1.2.3"}
	if diff := cmp.Diff(want, outline); diff != "" || len(last.RelatedImages) != 2 ||
		!strings.Contains(last.Image, "@sha256:") {
		t.Fatalf("bundle %s, related %v, documents (-want +got):\n%s", last.Image, last.RelatedImages, diff)
	}
	t.Run("the catalog serves itself", func(t *testing.T) { serveCatalog(t, files, config, last.Image) })
	return last.Image
}

func runFromImage(t *testing.T, ref string) {
	files, config := pull(t, ref)
	if !x509.NewCertPool().AppendCertsFromPEM(files[image.RootsPath]) || config.User == "" {
		t.Errorf("the image has no CA roots, or runs as root: user %q", config.User)
	}
	binary := filepath.Join(t.TempDir(), "daytwo")
	writeProgram(t, binary, files[strings.TrimPrefix(config.Entrypoint[0], "/")])
	sb := harness.Start(t, harness.Options{Operator: true, OperatorPath: binary})
	sb.Apply(t, harness.ReadFile(t, filepath.Join(harness.Root(), "examples", "machinesets", "aws.yaml")))
	operator := &daytwov1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: daytwov1alpha1.OperatorConfigName}}
	harness.Await(t, sb, operator, "that release to hand over", func() bool {
		s := operator.Status
		return s.Version == "1.2.3" && s.Handover != nil && s.Handover.Phase == daytwov1alpha1.HandoverPhaseComplete
	})
}

func TestAnImageHasEachArchitectureAndAStableDigest(t *testing.T) {
	t.Parallel()
	binaries := map[string][]byte{"amd64": []byte("one"), "arm64": []byte("other")}
	var built [2]image.Stored
	for i := range built {
		index, err := image.Operator(binaries, "1.2.3")
		harness.Must(t, err)
		dir := t.TempDir()
		harness.Must(t, image.Save(dir, "registry.example.com/daytwo:v1", index))
		built[i], err = image.Load(dir)
		harness.Must(t, err)
	}
	if built[0].Digest != built[1].Digest {
		t.Errorf("two builds give %s and %s", built[0].Digest, built[1].Digest)
	}
	for arch, want := range binaries {
		img, err := built[0].For(arch)
		harness.Must(t, err)
		if files, _ := unpack(t, img); string(files[image.BinaryPath]) != string(want) {
			t.Errorf("%s holds %q", arch, files[image.BinaryPath])
		}
	}
}
