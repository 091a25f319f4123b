package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// PruneAnnotation is "true" on an object that may be pruned whatever its kind, and "false" on one that never is.
const PruneAnnotation = "daytwo.dev/prune"

// inventory lists the objects that a configuration has applied. The UID is empty until the object has been seen.
type inventory map[object.ID]types.UID

// pruning is the part of a run that deals with objects that have left the files.
type pruning struct {
	store *Store
	// elsewhere returns what the other configurations have applied. It reads once a run, and only if it is called.
	elsewhere func() (inventory, error)
	stored    inventory
	// leftovers stay listed until they are gone: those that wait for consent, and those still to be deleted.
	leftovers inventory
	deletions []converge.Change
	warnings  []string
	// unconsented are the leftovers that wait for the prune annotation. Setting it on one starts a run.
	unconsented []converge.Ref
	undecided   []error
}

type pruneAction int

const (
	// forget takes the object off the inventory and leaves it alone.
	forget pruneAction = iota
	// awaitConsent keeps it listed, so that it is pruned once that is approved, or once it is annotated.
	awaitConsent
	remove
)

// pruneActionOf decides whether to prune an object that was applied with this UID and is no longer in the files.
func pruneActionOf(live *unstructured.Unstructured, uid types.UID, manager string, listedElsewhere bool) pruneAction {
	if live == nil || live.GetDeletionTimestamp() != nil || listedElsewhere {
		return forget
	}
	if live.GetUID() != uid && !apply.AppliedBy(live, manager) && !apply.AppliedBy(live, SharedManager) &&
		!apply.AppliedBy(live, policyManager) {
		// Someone else has made an object of this name.
		return forget
	}
	consent, stated := live.GetAnnotations()[PruneAnnotation]
	switch {
	case object.IsYes(consent) || converge.IsPolicyPlaceholder(live):
		return remove
	case stated:
		return forget
	case plan.NeedsConsentToDelete(live):
		return awaitConsent
	}
	return remove
}

// findLeftovers finds the objects in the stored inventory that are no longer in the files. A repair keeps them listed
// and deletes none: it runs in place of a failed or held run, whose commit may restore them or whose configuration may
// no longer prune.
func (p *pathRun) findLeftovers(ctx context.Context, store *Store, repair bool) (err error) {
	p.store, p.leftovers = store, inventory{}
	if p.stored, err = store.loadInventory(ctx); err != nil || !p.output.Prune {
		return err
	}
	gone := maps.Clone(p.stored)
	for _, it := range p.items {
		delete(gone, it.ref.ID())
	}
	if len(gone) == 0 || repair {
		p.leftovers = gone
		return nil
	}
	elsewhere, err := p.elsewhere()
	if err != nil {
		return err
	}
	return p.decideRemovals(ctx, gone, elsewhere, p.FieldManager)
}

// decideRemovals decides about the objects that a manager has applied, and that have left the files.
func (p *pathRun) decideRemovals(ctx context.Context, gone, elsewhere inventory, manager string) error {
	if len(p.items) == 0 {
		p.warnings = append(p.warnings,
			"the path holds no objects, which may be a mistake: nothing is pruned without an approval")
	}
	for _, id := range slices.SortedFunc(maps.Keys(gone), compareIDs) {
		_, shared := elsewhere[id]
		if err := p.decideRemoval(ctx, id, gone[id], manager, shared); err != nil {
			p.leftovers[id] = gone[id]
			p.undecided = append(p.undecided,
				fmt.Errorf("%s has left the files, and is not pruned as it cannot be read: %w", id, err))
		}
	}
	if len(p.deletions) > 0 && len(p.output.Unreadable) > 0 {
		return fmt.Errorf(
			"%s is missing from the files, and nothing is applied or pruned as they cannot all be read: %s",
			p.deletions[0].ID(), p.output.Unreadable[0])
	}
	// Delete in the reverse order of creation, so that a CRD or a binding outlasts the objects that need it.
	slices.SortStableFunc(p.deletions, func(a, b converge.Change) int {
		return cmp.Compare(stageOf(b.Before), stageOf(a.Before))
	})
	return ctx.Err()
}

func (p *pathRun) decideRemoval(
	ctx context.Context, id object.ID, uid types.UID, manager string, listedElsewhere bool,
) error {
	mapping, err := p.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: id.Group, Kind: id.Kind})
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	}
	ref := converge.Ref{GVK: mapping.GroupVersionKind, Namespace: id.Namespace, Name: id.Name}
	live, err := get(ctx, p.Client, ref)
	if err != nil {
		return err
	}
	action := pruneActionOf(live, uid, manager, listedElsewhere || live != nil && p.hasUID(live.GetUID()))
	if action != forget && stageOf(live) == stageDefinitions && p.stillNeeds(live) {
		p.leftovers[id] = uid
		p.warnings = append(p.warnings,
			fmt.Sprintf("%s has left the files, and is not pruned as they still hold objects that would go with it",
				id))
		return nil
	}
	if action == forget {
		return nil
	}
	p.leftovers[id] = uid
	waits := action == awaitConsent || len(p.items) == 0
	if action == awaitConsent {
		p.unconsented = append(p.unconsented, ref)
	}
	if waits && len(p.output.Unreadable) > 0 {
		p.undecided = append(p.undecided,
			fmt.Errorf("%s is missing from the files, and is not pruned as they cannot all be read: %s", id,
				p.output.Unreadable[0]))
		return nil
	}
	p.deletions = append(p.deletions, converge.Change{
		Action: "delete", Ref: ref, Source: "pruned", Before: live, NeedsConsent: waits,
	})
	return nil
}

// hasUID reports whether the files still have an object under another API group. OpenShift serves roles under two.
func (p *pathRun) hasUID(uid types.UID) bool {
	return slices.ContainsFunc(p.items, func(it *item) bool { return it.uid == uid })
}

// stillNeeds says whether deleting a namespace or a CRD would delete objects that the files hold.
func (p *pathRun) stillNeeds(definition *unstructured.Unstructured) bool {
	return slices.ContainsFunc(p.items, func(it *item) bool {
		if kindOf(definition) == crdKind {
			return it.ref.GVK.GroupKind() == definedKind(definition)
		}
		return it.ref.Namespace == definition.GetName()
	})
}

// prune deletes the leftovers of some stages. One that cannot be deleted stays listed, and does not stop the others.
func (p *pathRun) prune(ctx context.Context, done *converge.Outcome, inStage func(stage) bool) error {
	if len(done.Skipped) > 0 {
		return nil // A skipped write may be the replacement for a leftover.
	}
	var errs []error
	for _, c := range p.deletions {
		if !inStage(stageOf(c.Before)) {
			continue
		}
		if err := p.delete(ctx, p.applier(p.FieldManager), c); err != nil {
			errs = append(errs, fmt.Errorf("pruning %s: %w", c.ID(), err))
			continue
		}
		delete(p.leftovers, c.ID())
		done.Changes = append(done.Changes, c)
	}
	return errors.Join(errs...)
}

// dryRunPrune is a dry run of prune. The gate judged a renamed MachineConfig as one change. If the old one could not be
// deleted, both would be in the cluster, and nodes could reboot.
func (p *pathRun) dryRunPrune(ctx context.Context, inStage func(stage) bool) error {
	for _, c := range p.deletions {
		if !inStage(stageOf(c.Before)) {
			continue
		}
		if err := p.delete(ctx, p.dryRunner(p.FieldManager), c); err != nil {
			return fmt.Errorf("pruning %s, without which nothing that starts a rollout is applied: %w", c.ID(), err)
		}
	}
	return nil
}

// delete reads the object again, and deletes it only if its UID, generation and prune annotation are as in the preview.
// An object that the gate has judged must be wholly unchanged.
func (p *pathRun) delete(ctx context.Context, a apply.Applier, c converge.Change) error {
	live, err := get(ctx, p.Client, c.Ref)
	if err != nil || live == nil {
		return err
	}
	if live.GetUID() != c.Before.GetUID() || live.GetGeneration() != c.Before.GetGeneration() ||
		live.GetAnnotations()[PruneAnnotation] != c.Before.GetAnnotations()[PruneAnnotation] ||
		p.Judged(c) && !sameState(c.Before, live) {
		return apply.ErrChanged
	}
	a.OptimisticLock = true
	if err = a.Delete(ctx, live); apierrors.IsConflict(err) {
		return apply.ErrChanged
	}
	return err
}

// saveInventory stores the objects of the files and the leftovers, if that is not what is stored already.
func (p *pathRun) saveInventory(ctx context.Context) error {
	if p.store == nil {
		return nil
	}
	current := maps.Clone(p.leftovers)
	for _, it := range p.items {
		current[it.ref.ID()] = it.uid
	}
	if maps.Equal(current, p.stored) {
		return nil
	}
	p.stored = current
	return p.store.saveInventory(ctx, current)
}

// compareIDs orders a stored inventory. Unlike ID.Compare, it sorts by group first.
func compareIDs(a, b object.ID) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name))
}
