// Package kustomize builds kustomizations in process. It contacts nothing and runs no program.
package kustomize

import (
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// MaxFiles is the number of files that one build reads.
const MaxFiles = 5_000

// Overrides are the edits that Argo CD or Flux makes to the top kustomization. Their JSON identifies a build.
type Overrides struct {
	// Generate, if set, builds a directory without a kustomization as if it had one that lists Resources.
	Generate  bool
	Resources []string
	// These replace the file's, unless they are empty.
	Namespace, NamePrefix, NameSuffix string
	// These are merged by name or key.
	Images                          []types.Image
	Replicas                        []types.Replica
	CommonLabels, CommonAnnotations map[string]string
	// These are appended.
	Labels     []types.Label
	Patches    []types.Patch
	Components []string
}

// Remotes holds the functions with which a build fetches what is outside its tree. If one is nil, that content is
// unseen.
type Remotes struct {
	// Repository returns a Git repository at a revision, for the directory dir in it.
	// Without --fetch its error is a *tree.UnseenError, as is that of Chart and Download.
	Repository func(ctx context.Context, url, revision, dir string) (*tree.Tree, error)
	Chart      helm.Remote
	Download   func(ctx context.Context, url string) ([]byte, error)
	// Generators are the generator plugins that run in process, by the kind of their configuration.
	Generators map[schema.GroupKind]Generator
}

// Generator makes objects from a plugin's configuration, for the kustomization in dir. It may call Build.
type Generator func(
	ctx context.Context, t *tree.Tree, dir string, config object.Manifest, reach Remotes,
) (manifest.Output, error)

// IsFile reports whether a name is that of a kustomization file.
func IsFile(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// HasKustomization reports whether a directory has a kustomization.
func HasKustomization(t *tree.Tree, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		return t.Exists(path.Join(dir, name))
	})
}
