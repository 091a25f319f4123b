package gitsync

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

const (
	// A new kind takes a moment to be served, and a new binding to be honoured.
	kindDelay  = 30 * time.Second
	grantDelay = 5 * time.Second
)

// Apply writes what Preview listed, in order, and stops at the first failure.
func (p *pathRun) Apply(ctx context.Context) (converge.Outcome, error) {
	var done converge.Outcome
	err := p.write(ctx, &done)
	outcome := p.outcome()
	outcome.Changes, outcome.Skipped = done.Changes, done.Skipped
	return outcome, errors.Join(p.refusal, err)
}

func (p *pathRun) write(ctx context.Context, done *converge.Outcome) error {
	// Save the inventory first, so that a killed run cannot leave behind an object that no inventory lists.
	if err := p.saveInventory(ctx); err != nil {
		return err
	}
	var rollout []*item
	for _, it := range p.items {
		if it.desired == nil {
			continue
		}
		if it.change != nil && !p.Allow(*it.change) {
			done.Skipped = append(done.Skipped, *it.change)
		} else if it.change != nil && it.stage.rollsOut() {
			rollout = append(rollout, it)
		} else if err := p.writeItem(ctx, it, done); err != nil {
			return err
		}
	}
	if err := p.rollOut(ctx, rollout, done); err != nil {
		return err
	}
	pruneErr := p.prune(ctx, done, func(s stage) bool { return !s.rollsOut() })
	return errors.Join(pruneErr, p.saveInventory(ctx))
}

// rollOut makes the changes that start a rollout. It writes none until all pass a dry run, and then writes them back to
// back.
func (p *pathRun) rollOut(ctx context.Context, items []*item, done *converge.Outcome) error {
	prunes := len(done.Skipped) == 0 && slices.ContainsFunc(p.deletions, func(c converge.Change) bool {
		return stageOf(c.Before).rollsOut()
	})
	if len(items) == 0 && !prunes {
		return nil
	}
	for _, it := range items {
		if len(done.Changes) == 0 && it.refusal == nil {
			continue // Nothing has happened since its first dry run.
		}
		if _, err := p.send(ctx, p.dryRunner(it.manager), it); err != nil {
			return p.explain(it, err)
		}
	}
	if prunes {
		if err := p.dryRunPrune(ctx, stage.rollsOut); err != nil {
			return err
		}
	}
	if err := p.sendPoliciesAhead(ctx, items); err != nil {
		return err
	}
	return p.RollOut(ctx, func(ctx context.Context) error {
		for _, it := range items {
			if err := p.writeItem(ctx, it, done); err != nil {
				return err
			}
		}
		return p.prune(ctx, done, stage.rollsOut)
	})
}

func (p *pathRun) writeItem(ctx context.Context, it *item, done *converge.Outcome) error {
	reply, err := p.send(ctx, p.applier(it.manager), it)
	if err != nil {
		return p.explain(it, err)
	}
	if it.change != nil {
		it.change.After, it.change.Note = reply, ""
		done.Changes = append(done.Changes, *it.change)
	}
	if apply.AppliedBy(reply, policyManager) {
		if reply, err = p.applier(policyManager).Apply(ctx, it.ref.EmptyObject()); err != nil {
			return p.explain(it, err)
		}
	}
	// A failed takeover is only a warning: until it succeeds, applying as the former manager works just as well.
	if reply, err = p.takeOver(ctx, reply, it.former); err != nil {
		p.warnings = append(p.warnings, "taking over the fields that others have applied: "+p.explain(it, err).Error())
	}
	it.observe(reply)
	return nil
}

// send applies an item, and tries again for a while if it depends on something that this run has just written.
func (p *pathRun) send(ctx context.Context, a apply.Applier, it *item) (reply *unstructured.Unstructured, err error) {
	start := p.Clock.Now()
	err = apply.Retry(ctx, p.Clock, func() (err error) {
		reply, err = p.sendOnce(ctx, a, it)
		return err
	}, func(err error) bool {
		switch {
		case it.refusal == nil || errors.Is(err, apply.ErrChanged):
			return false
		case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
			return p.Clock.Since(start) < kindDelay
		}
		return p.Clock.Since(start) < grantDelay
	})
	return reply, err
}

func (p *pathRun) sendOnce(ctx context.Context, a apply.Applier, it *item) (*unstructured.Unstructured, error) {
	// An object whose dry run was denied may exist but have been unreadable, with live values that must be kept.
	if it.refusal != nil && it.seen == nil ||
		p.Judged(converge.Change{Ref: it.ref, Before: it.seen, After: it.desired}) {
		return p.applyAsJudged(ctx, a, it, it.desired)
	}
	return p.apply(ctx, a, it, it.desired)
}

// applyAsJudged applies only if the object is still as the gate judged it. A change to its status does not count.
func (p *pathRun) applyAsJudged(
	ctx context.Context, a apply.Applier, it *item, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	judged := apply.Precondition{
		Expected: it.seen, Same: sameState,
		Get: func(ctx context.Context) (*unstructured.Unstructured, error) { return get(ctx, p.Client, it.ref) },
	}
	return judged.Apply(ctx, desired, func(pinned *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return p.apply(ctx, a, it, pinned)
	})
}

// apply sends desired, which is the whole item or only its policy.
func (p *pathRun) apply(
	ctx context.Context, a apply.Applier, it *item, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if it.ref.GVK == projectKind {
		return p.applyProject(ctx, a, it, desired)
	}
	return a.Apply(ctx, desired)
}

func (p *pathRun) applier(manager string) apply.Applier {
	return apply.Applier{Client: p.Client, FieldManager: manager, Force: true}
}

func (p *pathRun) dryRunner(manager string) apply.Applier {
	a := p.applier(manager)
	a.DryRun = true
	return a
}
