package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Request names the files of one cluster, or of a hub and the clusters that it delivers to.
type Request struct {
	Paths []string
	// Base is the previous state as paths. With BaseRef they are the paths at that ref, and default to Paths.
	Base    []string
	BaseRef string
	// Aliases are the names by which carriers may know the cluster that the paths are applied to.
	Aliases []string
	// Lazy reports whether a cluster may stay unbuilt if the change does not touch it. If nil, all are built.
	Lazy func(cluster string) bool
	// KeepGoing tolerates an error in the paths' own files if the base has the same error.
	KeepGoing bool
}

// Change is what a commit does to the objects of one cluster.
type Change struct {
	// Cluster is the name that carriers use for the cluster, or "" for the cluster that the paths are applied to.
	Cluster string
	Edit
	// Pending, if set, is the edit once pending deliveries are applied too. Condition describes what they wait for.
	Pending   *Edit
	Condition string
	// Untouched is set if the base and the head are identical for the cluster. Its objects may then be unbuilt.
	Untouched bool
	// Empty is set if the head has nothing at all for the cluster.
	Empty bool
	// BaseTime is when the base was committed, if that is known.
	BaseTime time.Time
}

// IsGroup reports whether Cluster describes several clusters, such as "clusters with env=prod". Real cluster names
// contain no spaces.
func (c Change) IsGroup() bool { return strings.Contains(c.Cluster, " ") }

// Edit is a cluster's objects, before and after.
type Edit struct {
	// Objects in Before but not in After are deleted. Kept objects are no longer delivered but stay on the cluster.
	Before, After, Kept []object.Manifest
	// Unseen holds the unseen parts that differ.
	Unseen []object.Unseen
	Notes  []object.Note
}

// Changes returns the change for each cluster, starting with the cluster that the paths are applied to.
func (r *Reader) Changes(ctx context.Context, req Request) ([]Change, error) {
	c := &comparison{Reader: r, Request: req}
	if err := c.findRoots(); err != nil {
		return nil, err
	}
	// The first pass builds as little as possible and finds the deliveries that differ, which are built next. The rest
	// of a cluster's objects are built only if the change can affect nodes.
	differing, whole := map[deliveryID]bool{}, map[string]bool{}
	lazy := func(id deliveryID) bool {
		return c.hasBase() && req.Lazy != nil && req.Lazy(id.cluster) && !differing[id] && !whole[id.cluster]
	}
	for {
		if err := c.read(ctx, lazy); err != nil {
			return nil, err
		}
		more := false
		for id := range c.differing {
			if c.base.byID[id].isPartial() || c.head.byID[id].isPartial() {
				differing[id], more = true, true
			}
		}
		if more {
			continue
		}
		changes, err := c.changes()
		for _, change := range changes {
			if len(c.base.skipped[change.Cluster])+len(c.head.skipped[change.Cluster]) > 0 && c.affectsNodes(change) {
				whole[change.Cluster], more = true, true
			}
		}
		if !more {
			return changes, err
		}
	}
}

// affectsNodes reports whether a change alters an object that can affect nodes, now or later.
func (c *comparison) affectsNodes(change Change) bool {
	acting := func(objects []object.Manifest) string {
		return digestOf(slices.DeleteFunc(slices.Clone(objects), c.harmless))
	}
	return !change.Untouched && slices.ContainsFunc([]*Edit{&change.Edit, change.Pending}, func(e *Edit) bool {
		return e != nil && (acting(e.Before) != acting(e.After) || acting(e.Kept) != acting(nil))
	})
}

// comparison is one call of Changes.
type comparison struct {
	*Reader
	Request
	baseRoots, headRoots []root
	base, head           *side
	// differing holds the deliveries that differ, and touched holds the clusters that they deliver to.
	differing map[deliveryID]bool
	touched   map[string]bool
	// notes holds the warnings from the comparison itself, by cluster.
	notes map[string][]object.Note
	// pathNotes are about the paths, and so about every cluster that the change touches.
	pathNotes []object.Note
	// moves reports the paths that are assumed to have moved. That guess can be why no cluster is touched.
	moves []object.Note
	// oldParts holds, by cluster, the digests of the base's unseen parts.
	oldParts map[string]map[string]bool
}

func (c *comparison) hasBase() bool { return len(c.Base) > 0 || c.BaseRef != "" }

func (c *comparison) findRoots() error {
	for _, name := range c.Paths {
		at, err := c.open(name)
		if c.BaseRef != "" && len(c.Base) == 0 {
			if name == Stdin {
				return fmt.Errorf("standard input has no version at %s; give the previous files as a path", c.BaseRef)
			}
			if at, err = c.pairWithBase(name, at, err); at.place == nil && err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		c.headRoots = append(c.headRoots, at)
	}
	for _, name := range c.Base {
		open := c.open
		if c.BaseRef != "" {
			open = c.locate
		}
		at, err := open(name)
		if err == nil && c.BaseRef != "" {
			at, err = at.atRef(c.BaseRef, name)
		}
		if err != nil {
			return fmt.Errorf("the base: %w", err)
		}
		c.baseRoots = append(c.baseRoots, at)
	}
	return nil
}

// pairWithBase adds a path's base root and returns its head root, detecting moves. A deleted path has a zero head.
func (c *comparison) pairWithBase(name string, now root, openErr error) (root, error) {
	if openErr != nil && !errors.Is(openErr, fs.ErrNotExist) {
		return now, openErr
	}
	then, err := now.atRef(c.BaseRef, name)
	if err != nil {
		return now, fmt.Errorf("the base: %w", err)
	}
	now.inside = now.followUncommittedLinks(then)
	then.inside = now.inside
	_, _, err = then.tree.Stat(then.inside)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch {
	case openErr != nil && isNew:
		return now, openErr
	case isNew:
		then.inside = findMoved(now.tree, then.tree, now.inside)
	case openErr != nil:
		now.inside, now.isDir, openErr = findMoved(then.tree, now.tree, then.inside), true, nil
		if now.inside == then.inside {
			now = root{}
		}
	}
	if now.place != nil && now.inside != then.inside {
		c.moves = append(c.moves, object.Note{
			Code: "Moved", Source: name,
			Message: fmt.Sprintf("%s is taken to have moved to %s", then.inside, now.inside),
		})
	}
	if head, err := then.repo.Resolve("HEAD"); err == nil && head.Lacks(then.commit) {
		c.pathNotes = append(c.pathNotes, object.Note{Code: "BehindBase", Message: fmt.Sprintf(
			"HEAD lacks commits of %s, so the plan counts them as reverted; rebase, or give the merge base as "+
				"--base-ref", c.BaseRef)})
	}
	c.baseRoots = append(c.baseRoots, then)
	return now, openErr
}

func (c *comparison) read(ctx context.Context, lazy func(deliveryID) bool) error {
	how := pass{baseRef: c.BaseRef, compared: c.hasBase(), aliases: c.Aliases, lazy: lazy}
	var both errgroup.Group
	var baseErr error
	both.Go(func() error {
		c.base, baseErr = c.readSide(ctx, c.baseRoots, how)
		return nil
	})
	both.Go(func() (err error) {
		c.head, err = c.readSide(ctx, c.headRoots, how)
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	if baseErr != nil {
		return fmt.Errorf("the base: %w", baseErr)
	}
	c.notes = map[string][]object.Note{}
	if err := c.rewindBase(ctx, how); err != nil {
		return fmt.Errorf("the base: %w", err)
	}
	c.oldParts = map[string]map[string]bool{}
	for cluster, deliveries := range c.base.byCluster() {
		c.oldParts[cluster] = unseenDigests(deliveries)
	}
	if err := c.followKeptCarriers(ctx); err != nil {
		return err
	}
	c.findTouched()
	return nil
}

func (c *comparison) findTouched() {
	c.differing, c.touched = map[deliveryID]bool{}, map[string]bool{}
	// If a carrier's lookup result changed, objects that were not built may have changed too.
	lookupsDiffer := false
	for key, answer := range c.head.lookupDigests {
		before, asked := c.base.lookupDigests[key]
		lookupsDiffer = lookupsDiffer || asked && before != answer
	}
	for _, d := range slices.Concat(c.base.deliveries, c.head.deliveries) {
		if !c.differing[d.id] &&
			(lookupsDiffer && d.parent != nil || c.base.byID[d.id].digest() != c.head.byID[d.id].digest()) {
			c.differing[d.id], c.touched[d.id.cluster] = true, true
		}
	}
}

func (d *delivery) isPartial() bool { return d != nil && d.partial }

func (d *delivery) digest() string {
	if d == nil {
		return ""
	}
	parts := []string{digestOf(d.Objects), d.Pending, d.SelectionDigest}
	for _, part := range d.Unseen {
		parts = append(parts, part.Digest)
	}
	for _, source := range d.butane {
		parts = append(parts, source.digest)
	}
	if d.parent != nil {
		parts = append(parts, digestOf([]object.Manifest{d.carrier}))
	}
	return object.Digest(parts, d.branches)
}

func (c *comparison) changes() ([]Change, error) {
	base, head := c.base.byCluster(), c.head.byCluster()
	clusters := slices.AppendSeq(slices.AppendSeq([]string{""}, maps.Keys(base)), maps.Keys(head))
	slices.Sort(clusters)
	var changes []Change
	for _, cluster := range slices.Compact(clusters) {
		change := Change{Cluster: cluster, Untouched: !c.touched[cluster]}
		change.Empty = !slices.ContainsFunc(head[cluster], func(d *delivery) bool {
			return len(d.Objects)+len(d.Unseen) > 0
		})
		if len(c.baseRoots) > 0 && c.baseRoots[0].commit != nil {
			change.BaseTime = c.baseRoots[0].commit.Time()
		}
		if err := c.fault(head[cluster]); err != nil {
			return nil, err
		}
		change.Edit = c.edit(cluster, base[cluster], head[cluster], false)
		if !change.Untouched {
			change.Notes = append(change.Notes, c.pathNotes...)
		}
		if !change.Untouched || cluster == "" {
			change.Notes = append(change.Notes, c.moves...)
		}
		if change.Condition = c.condition(head[cluster]); change.Condition != "" {
			pending := c.edit(cluster, base[cluster], head[cluster], true)
			change.Pending = &pending
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func (s *side) byCluster() map[string][]*delivery {
	all := map[string][]*delivery{}
	for _, d := range s.deliveries {
		all[d.id.cluster] = append(all[d.id.cluster], d)
	}
	return all
}

// fault returns the errors that the change introduces, plus that of any path that fails as a whole, unless KeepGoing is
// set. Without a base, a carrier's errors only make the plan unknown.
func (c *comparison) fault(head []*delivery) error {
	var faults []error
	for _, d := range head {
		for _, part := range d.Unseen {
			isPath, isNew := d.parent == nil, !c.oldParts[d.id.cluster][part.Digest]
			wholePath := isPath && part.Name == d.source() && !c.KeepGoing
			if part.Fault != nil && !d.orphaned && (wholePath || isNew && (isPath || c.hasBase())) {
				faults = append(faults, part.Fault)
			}
		}
	}
	return errors.Join(faults[:min(len(faults), maxFaults)]...)
}

// maxFaults is how many faults one error lists.
const maxFaults = 10

func unseenDigests(deliveries []*delivery) map[string]bool {
	digests := map[string]bool{}
	for _, d := range deliveries {
		for _, part := range d.Unseen {
			digests[part.Digest] = true
		}
	}
	return digests
}
