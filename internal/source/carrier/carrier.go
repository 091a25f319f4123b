// Package carrier is the interface between source and the tools that deliver a
// repository. A carrier is an object, such as an Argo CD Application, whose
// controller applies other objects to a cluster.
package carrier

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Carrier returns what one object delivers. It must not edit the object.
//
// An error from it or from Render that wraps a *tree.UnseenError makes the whole delivery unseen. Any other error stops
// the plan if the commit changes the object or a file that was read for it. Delivered objects may themselves be
// carriers.
type Carrier func(ctx context.Context, env Env, obj object.Manifest) ([]Delivery, error)

// Delivery is what one carrier applies to one cluster.
type Delivery struct {
	// Cluster names the destination, or is "" for the cluster that the carrier is on.
	Cluster string
	// Key tells apart the deliveries of one carrier to one cluster.
	Key string
	// Render returns the objects. It must reach files only through the Env that
	// it is given, as it may be called again for an earlier commit.
	Render func(context.Context, Env) (manifest.Output, error)
	// Deletes reports whether the tool deletes an object that it no longer delivers. Nil never deletes.
	Deletes func(object.Manifest, Removal) bool
	// Pending is set if the tool applies nothing until someone acts: "if enforced", "once resumed".
	Pending string
	// SelectionDigest is a digest of whatever selects the destination, if the files cannot resolve that selection, as
	// with a selector on cluster labels that they lack. If it changes, everything delivered becomes unknown.
	SelectionDigest string
}

// Removal is a way in which an object stops being delivered.
type Removal int

// The kinds of Removal. Pruned is passed to Deletes of the head's delivery, and the others to that of the base's.
const (
	// Pruned is for an object that its delivery no longer has.
	Pruned Removal = iota
	// CarrierDeleted is for the objects of a carrier that is itself deleted.
	CarrierDeleted
	// Withdrawn is for a delivery that its carrier no longer makes.
	Withdrawn
)

// Env is a carrier's view of one revision of the repository.
type Env interface {
	// Repository returns the files of a Git repository, this one or another, at a branch, tag, commit or
	// semver range. "" and HEAD are the default branch. dir is the directory that will be read, if known.
	// If the repository is unavailable, the error is a *tree.UnseenError whose Digest covers only the arguments.
	Repository(ctx context.Context, url, revision, dir string) (*tree.Tree, error)
	// Local returns the repository that is being planned, for a carrier that names none.
	Local() *tree.Tree
	// Planned reports whether a file of Local is in the paths of one of the clusters that are planned together.
	Planned(ctx context.Context, file string) bool
	// Chart returns a chart of a Helm or OCI repository at the root of a tree, or else a *tree.UnseenError.
	Chart(ctx context.Context, chart helm.Chart) (*tree.Tree, error)
	// Kustomize builds a directory. If the commit may not touch the cluster, the output can be a single unseen part
	// instead of the objects. The caller must include that part in its own output.
	Kustomize(ctx context.Context, t *tree.Tree, dir string, overrides kustomize.Overrides) (manifest.Output, error)
	// Helm renders the chart in a directory.
	Helm(ctx context.Context, t *tree.Tree, dir string, release helm.Release) (manifest.Output, error)
	// Find returns all objects of a kind that the repository puts on the carrier's own cluster, wherever
	// they come from. They must not be edited.
	Find(kind schema.GroupKind) []object.Manifest
	// FindBy is Find, limited to objects with value at the field path, which may cross lists. It uses an index.
	FindBy(kind schema.GroupKind, value string, field ...string) []object.Manifest
	// ClusterSecrets is Find for the Secrets with Argo CD's secret-type label. It needs far fewer builds than Find.
	ClusterSecrets() []object.Manifest
}

// Static returns a Render for an output that needs no files.
func Static(out manifest.Output) func(context.Context, Env) (manifest.Output, error) {
	return func(context.Context, Env) (manifest.Output, error) { return out.Clone(), nil }
}
