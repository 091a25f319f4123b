package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/argocd"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Limits on how far carriers may expand. docs/reference/repositories.md lists them for users.
const (
	// MaxDeliveries is the number of Applications, policies and the like, each counted for every cluster.
	MaxDeliveries = 20_000
	// MaxObjects is the number of objects that they deliver.
	MaxObjects = 500_000
	// MaxNesting is how deep carriers may deliver carriers.
	MaxNesting = 32
	// maxPasses bounds how often carriers are read again because of what others delivered.
	maxPasses = 8
)

// pass holds the options for reading a side.
type pass struct {
	// baseRef identifies the branch that the change will be merged into.
	baseRef string
	// compared is set if there is both a base and a head.
	compared bool
	// aliases are other names of the cluster "".
	aliases []string
	// lazy reports whether a delivery's kustomizations may be left unbuilt. Nil builds all.
	lazy func(deliveryID) bool
	// rewound holds the deliveries that are read at an earlier commit.
	rewound map[deliveryID]root
}

// side is one pass over the base or the head: from the paths, through all carriers, to each cluster.
type side struct {
	*Reader
	pass
	// earlier is the previous pass, whose objects answer this one's lookups.
	earlier *side

	// deliveries is ordered with each parent before the deliveries of the carriers that it contains.
	deliveries []*delivery
	byID       map[deliveryID]*delivery
	// carried holds the carriers that were read, objects each cluster's objects by kind, and count the object total.
	carried map[objectOnCluster]bool
	objects map[lookup][]object.Manifest
	count   int
	// inPaths holds the carriers found directly in a path, and patched their versions as delivered by other carriers.
	// stale is set if any two versions differ.
	inPaths, patched map[objectOnCluster]object.Manifest
	stale            bool
	// lookupDigests holds the digest of each lookup's first result. skipped holds, by cluster, the kinds that unbuilt
	// kustomizations mention.
	lookupDigests map[lookup]string
	skipped       map[string][]mentions
	indexes       map[indexKey]*index
	// planned holds, for each revision of a repository, the files that the Reader's PlannedPaths cover.
	planned map[*tree.Tree]map[string]bool
}

// objectOnCluster identifies an object on a specific cluster.
type objectOnCluster struct {
	cluster string
	object.ID
}

// deliveryID identifies a delivery, and is the same in the base and the head.
type deliveryID struct {
	// carrier is zero for a path.
	carrier      objectOnCluster
	cluster, key string
}

// delivery is a rendered carrier.Delivery, or a path.
type delivery struct {
	carrier.Delivery
	manifest.Output
	id deliveryID
	// parent delivered the carrier. Both are zero for a path.
	parent  *delivery
	carrier object.Manifest
	root    root
	// encrypted holds the SOPS-encrypted objects, which are hidden from the output. Lookups still find them, so that a
	// change to one affects the carriers that use it.
	encrypted []object.Manifest
	// butane holds the Butane sources beside the files that were read.
	butane []butaneSource
	// branches holds the branches that its render requested. See env.branches.
	branches map[string]bool
	// partial is set if a kustomization was left unbuilt.
	partial bool
	// orphaned is set if the carrier was removed from the files but remains on the cluster.
	orphaned bool
}

// opaqueKey is the key of the placeholder delivery for a carrier whose objects or destinations cannot be determined.
const opaqueKey = "opaque"

// readSide repeats passes until every lookup has seen all objects that the carriers deliver.
func (r *Reader) readSide(ctx context.Context, roots []root, how pass) (*side, error) {
	var earlier *side
	for range maxPasses {
		s := &side{
			Reader: r, pass: how, earlier: earlier, byID: map[deliveryID]*delivery{},
			carried: map[objectOnCluster]bool{}, skipped: map[string][]mentions{},
			inPaths: map[objectOnCluster]object.Manifest{}, patched: map[objectOnCluster]object.Manifest{},
			objects: map[lookup][]object.Manifest{}, lookupDigests: map[lookup]string{},
			indexes: map[indexKey]*index{}, planned: map[*tree.Tree]map[string]bool{},
		}
		var paths []*delivery
		for i, at := range roots {
			d := &delivery{id: deliveryID{key: fmt.Sprint(i)}, root: at}
			d.Deletes = func(object.Manifest, carrier.Removal) bool { return true }
			paths = append(paths, d)
		}
		if err := s.deliver(ctx, paths); err != nil {
			return nil, err
		}
		if s.converged() {
			s.earlier = nil
			return s, nil
		}
		s.earlier, earlier = nil, s
	}
	return nil,
		fmt.Errorf("%s: what its carriers deliver depends on itself, and did not settle in the limit of %d passes",
			roots[0].tree.Display(roots[0].inside), maxPasses)
}

// deliver renders some deliveries, and then those of the carriers in them, level by level.
func (s *side) deliver(ctx context.Context, level []*delivery) error {
	for len(level) > 0 {
		for _, d := range level {
			at, rewound := s.rewound[d.id]
			if !rewound {
				at = d.root
			}
			if err := s.render(ctx, d, at); err != nil {
				return err
			}
			if err := s.add(d); err != nil {
				return err
			}
		}
		var next []*delivery
		for _, d := range level {
			carried, err := s.carry(ctx, d, d.Objects)
			if next = append(next, carried...); err != nil {
				return err
			}
		}
		level = next
	}
	return nil
}

// render fills in a delivery's output, from one state of the repository. A fault becomes an unseen part.
func (s *side) render(ctx context.Context, d *delivery, at root) (err error) {
	e := s.newEnv(at)
	e.host, e.rendering, d.partial, d.branches = d.id.carrier.cluster, d, false, e.branches
	if d.parent == nil {
		d.Output, err = at.render(ctx, e)
	} else {
		d.Output, err = d.Render(ctx, e)
	}
	if err != nil && stopsPlan(ctx, err) {
		return err
	}
	if err != nil {
		d.Output = manifest.Output{Unseen: []object.Unseen{d.failure(err, e)}}
	}
	d.encrypted = slices.DeleteFunc(slices.Clone(d.Objects), func(obj object.Manifest) bool {
		return !manifest.IsEncrypted(obj)
	})
	d.HideEncrypted()
	for i := range d.Unseen {
		d.Unseen[i].Source = cmp.Or(d.Unseen[i].Source, d.source())
	}
	e.recordRead(e.reads.Files()...)
	d.butane = findButaneSources(e.local, e.reads.Files())
	return nil
}

func (d *delivery) failure(err error, e *env) object.Unseen {
	if d.parent == nil {
		return unseenFor(err, d.source(), d.source(), e.inputs())
	}
	if _, unseen := tree.AsUnseen(err); !unseen && !strings.HasPrefix(err.Error(), d.source()+":") {
		err = fmt.Errorf("%w (for %s, %s)", err, d.carrier, d.source())
	}
	return unseenFor(err, d.carrier.String(), d.source(), e.inputs(), d.carrier.Object["spec"])
}

// name returns the carrier's name, or the path if there is no carrier.
func (d *delivery) name() string {
	if d.parent == nil {
		return d.source()
	}
	return d.carrier.String()
}

func (d *delivery) source() string {
	if d.parent == nil {
		return d.root.tree.Display(d.root.inside)
	}
	return d.carrier.Source()
}

func (s *side) add(d *delivery) error {
	if s.byID[d.id] == nil {
		s.deliveries, s.byID[d.id] = append(s.deliveries, d), d
	}
	for _, obj := range slices.Concat(d.Objects, d.encrypted) {
		key := lookup{d.id.cluster, obj.GroupVersionKind().GroupKind()}
		s.objects[key] = append(s.objects[key], obj)
		if key.kind.Kind == clusterSecrets.Kind && obj.GetLabels()[argocd.SecretTypeLabel] != "" &&
			!manifest.IsEncrypted(obj) {
			key.kind = clusterSecrets
			s.objects[key] = append(s.objects[key], obj)
		}
	}
	if s.count += len(d.Objects); s.count > MaxObjects {
		return tree.Limitf(d.source(), 0,
			"the objects for all clusters add up to more than the limit of %d; plan fewer clusters at a time",
			MaxObjects)
	}
	return nil
}

// digestOf hashes the objects' contents, but not their file names.
func digestOf(objects []object.Manifest) string {
	contents := make([]any, 0, 2*len(objects))
	for _, obj := range objects {
		contents = append(contents, obj.Object, obj.Compliance)
	}
	return object.Digest(contents...)
}
