package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// parallelDryRuns hides the latency of the API server without crowding it.
const parallelDryRuns = 8

// pathRun applies plain manifests by server-side apply.
type pathRun struct {
	converge.Options
	output *Output
	items  []*item
	// refusal is the first dry-run error that no earlier write of this run can fix.
	refusal error
	pruning
}

// item is one object of a run. Unless it has to be written, only its identity and version are kept.
type item struct {
	Manifest
	ref      converge.Ref
	stage    stage
	unserved bool
	// requested marks a Project that the files ask for with a ProjectRequest.
	requested bool
	// uid and version are those of the live object, and empty if there is none.
	uid     types.UID
	version string
	// seen is the live object as it was judged, or as this run has left it since. It is nil if there is none.
	seen *unstructured.Unstructured
	ownership
	// desired is what to send: the manifest, in its namespace, with the live values that are preserved.
	desired *unstructured.Unstructured
	// change is nil if the object already matches. It is still applied if Git sync does not own its fields yet, because
	// a field that it does not own would not be removed when it is removed from the file.
	change *converge.Change
	// refusal is the dry run's error, where an earlier write of this run may cure it.
	refusal error
}

func preparePath(ctx context.Context, req Request, options converge.Options, store *Store) (converge.Run, error) {
	p := &pathRun{Options: options, output: req.Output}
	p.elsewhere = sync.OnceValues(func() (inventory, error) { return store.otherInventories(ctx) })
	if err := p.locate(req.Only); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(parallelDryRuns)
	for _, it := range p.items {
		group.Go(func() error {
			it.refusal = p.dryRun(ctx, it)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	p.dropRefused()
	switch {
	case p.refusal != nil && !req.Repair:
		return nil, p.refusal
	case store == nil && req.Check:
		return p, p.previewRemovals(ctx, req.Path)
	case p.refusal != nil || store == nil || req.Only != nil:
		// One object that cannot be repaired must not block the repair of the others.
		return p, nil
	}
	return p, p.findLeftovers(ctx, store, req.Repair && !req.Check)
}

// dropRefused drops the items whose dry-run error no earlier write can fix, and records the first such error. If one of
// them starts a rollout, all the items that start a rollout are dropped.
func (p *pathRun) dropRefused() {
	var earlier prerequisites
	noRollout := false
	for _, it := range p.items {
		if it.refusal != nil {
			if it.change.Note = earlier.deferralReason(it); it.change.Note == "" {
				if p.refusal == nil {
					p.refusal = p.explain(it, it.refusal)
				}
				it.change, it.desired, noRollout = nil, nil, noRollout || it.stage.rollsOut()
			}
		}
		earlier.add(it)
	}
	for _, it := range p.items {
		if noRollout && it.stage.rollsOut() {
			it.change, it.desired = nil, nil
		}
	}
}

// locate resolves each manifest's scope and namespace, rejects duplicates, and builds p.items.
func (p *pathRun) locate(only map[converge.Ref]bool) error {
	type scope struct{ namespaced, served bool }
	scopes, sources := map[schema.GroupVersionKind]scope{}, map[object.ID]string{}
	for _, m := range p.output.Manifests {
		requested := m.Object.GroupVersionKind() == requestKind
		if requested || m.Object.GroupVersionKind() == projectKind {
			m.Object = projectOf(m.Object)
		}
		gvk := m.Object.GroupVersionKind()
		s, known := scopes[gvk]
		if !known {
			mapping, err := p.Client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
			if err != nil && !meta.IsNoMatchError(err) {
				return fmt.Errorf("%s: looking up kind %s: %w", m.Source, gvk.Kind, err)
			}
			s = scope{p.definedAsNamespaced(gvk.GroupKind()), false}
			if err == nil {
				s = scope{mapping.Scope.Name() == meta.RESTScopeNameNamespace, true}
			}
			scopes[gvk] = s
		}
		// Kustomize gives a namespace to cluster-wide kinds that it does not know, such as MachineConfig.
		ref := converge.Ref{GVK: gvk, Name: m.Object.GetName()}
		if s.namespaced {
			ref.Namespace = cmp.Or(m.Object.GetNamespace(), p.Namespace)
		}
		// The files may have both a ProjectRequest and its Namespace, to set labels. A Project and its Namespace count
		// as duplicates, as they would overwrite each other.
		id := ref.Stored().ID()
		if requested {
			id = ref.ID()
		}
		if other, twice := sources[id]; twice {
			return fmt.Errorf("%s: %s is also at %s; keep one of them", m.Source, ref.ID(), other)
		}
		sources[id] = m.Source
		if only == nil || only[ref] || only[ref.Stored()] {
			it := &item{Manifest: m, ref: ref, stage: stageOf(m.Object), unserved: !s.served, requested: requested}
			it.manager = cmp.Or(p.FieldManager, SharedManager)
			p.items = append(p.items, it)
		}
	}
	return nil
}

func (p *pathRun) definedAsNamespaced(kind schema.GroupKind) bool {
	return slices.ContainsFunc(p.output.Manifests, func(m Manifest) bool {
		return kindOf(m.Object) == crdKind && definedKind(m.Object) == kind &&
			object.StringAt(m.Object.Object, "spec", "scope") == "Namespaced"
	})
}

func definedKind(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{
		Group: object.StringAt(crd.Object, "spec", "group"),
		Kind:  object.StringAt(crd.Object, "spec", "names", "kind"),
	}
}

// dryRun finds out what applying an item would change. After an error, the item counts as changed.
func (p *pathRun) dryRun(ctx context.Context, it *item) error {
	for attempts := 5; ; attempts-- {
		it.desired = it.Object.DeepCopy()
		it.desired.SetNamespace(it.ref.Namespace)
		it.change = &converge.Change{Action: "apply", Ref: it.ref, Source: it.Source, After: it.desired}
		if it.unserved {
			return &meta.NoKindMatchError{
				GroupKind: it.ref.GVK.GroupKind(), SearchedVersions: []string{it.ref.GVK.Version},
			}
		}
		live, err := get(ctx, p.Client, it.ref)
		if err != nil {
			return err
		}
		if it.change.Before = live; live != nil {
			it.observe(live)
		}
		if it.ownership, err = ownershipOf(live, p.FieldManager, func() (bool, error) {
			return p.listedElsewhere(it)
		}); err != nil {
			return err
		}
		if live != nil {
			converge.KeepInApply(it.desired, live, it.manager)
			p.Keep(it.desired, live)
		}
		after, err := p.predict(ctx, it, live)
		if err != nil {
			return err
		}
		if live != nil && after.GetResourceVersion() != it.version && attempts > 1 {
			// Retry, as another writer's change between the read and the dry run would look like a difference.
			continue
		}
		it.change.After = after
		if live != nil && sameState(live, after) {
			it.change = nil
			inherits := apply.NeedsMigration(after, p.FieldManager, it.former)
			claims := apply.AppliedBy(live, it.manager) != apply.AppliedBy(after, it.manager) ||
				converge.OwnsPullSecrets(live, it.manager) != converge.OwnsPullSecrets(after, it.manager)
			if !claims && !apply.AppliedBy(live, policyManager) && !inherits {
				it.desired, it.seen = nil, nil
			}
		}
		return nil
	}
}

// predict returns the object as applying the item would leave it, by a dry run if its API supports one.
func (p *pathRun) predict(
	ctx context.Context, it *item, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	note := converge.LacksDryRun(it.ref.GVK)
	if note != "" && it.ref.GVK != projectKind {
		it.change.Note = note
		return simulateApply(live, it.desired, it.manager), nil
	}
	after, err := p.apply(ctx, p.dryRunner(it.manager), it, it.desired)
	if err == nil && !apply.AppliedBy(after, it.manager) {
		it.change.Note = note
	}
	return after, err
}

func (it *item) observe(live *unstructured.Unstructured) {
	it.seen, it.uid, it.version = live, live.GetUID(), live.GetResourceVersion()
}

// listedElsewhere reports whether another configuration's inventory lists the item. It is true for a CLI run, which has
// no store and cannot know.
func (p *pathRun) listedElsewhere(it *item) (bool, error) {
	others, err := p.elsewhere()
	_, listed := others[it.ref.ID()]
	return listed || others == nil, err
}

// sameState compares two states of an object, ignoring their status.
func sameState(a, b *unstructured.Unstructured) bool {
	a, b = withoutStatus(a), withoutStatus(b)
	// The Machine API re-encodes a new MachineSet's provider spec, which is not drift.
	if kindOf(a) == machineSetKind && machineapi.ProviderSpecOf(a).SameMeaning(machineapi.ProviderSpecOf(b)) {
		clear(machineapi.ProviderSpecOf(a))
		clear(machineapi.ProviderSpecOf(b))
	}
	return mask.Same(a, b)
}

// withoutStatus returns a copy, or nil for nil.
func withoutStatus(o *unstructured.Unstructured) *unstructured.Unstructured {
	if o = o.DeepCopy(); o != nil {
		delete(o.Object, "status")
	}
	return o
}

// get returns nil if the object does not exist.
func get(ctx context.Context, c client.Reader, ref converge.Ref) (*unstructured.Unstructured, error) {
	if ref.GVK == projectKind {
		return getProject(ctx, c, ref)
	}
	return getObject(ctx, c, ref)
}

func getObject(ctx context.Context, c client.Reader, ref converge.Ref) (*unstructured.Unstructured, error) {
	live := ref.EmptyObject()
	if err := c.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// explain names the file and the object of an error, and takes secret values out of its text.
func (p *pathRun) explain(it *item, err error) error {
	var secrets mask.Secrets
	secrets.AddObject(it.Object.Object)
	if it.change != nil && it.change.Before != nil {
		secrets.AddObject(it.change.Before.Object)
	}
	if meta.IsNoMatchError(err) {
		err = fmt.Errorf("%w; check apiVersion and kind, or add the CustomResourceDefinition", err)
	} else if apierrors.IsMethodNotSupported(err) {
		err = fmt.Errorf("%w; the cluster keeps no objects of this kind, so take it out of the files", err)
	}
	return fmt.Errorf("%s: %s: %w", it.Source, it.ref.ID(), secrets.MaskError(err))
}

// Preview lists what Apply would change.
func (p *pathRun) Preview() (converge.Outcome, error) {
	outcome := p.outcome()
	for _, it := range p.items {
		if it.change != nil {
			outcome.Changes = append(outcome.Changes, *it.change)
		}
	}
	outcome.Changes = append(outcome.Changes, p.deletions...)
	return outcome, p.refusal
}

func (p *pathRun) outcome() converge.Outcome {
	outcome := converge.Outcome{
		Watch: make(map[converge.Ref]string, len(p.items)), Warnings: p.warnings, Unconsented: p.unconsented,
	}
	outcome.Undecided = p.undecided
	for _, it := range p.items {
		outcome.Watch[it.ref.Stored()] = it.version
	}
	return outcome
}
