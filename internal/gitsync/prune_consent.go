package gitsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/guard"
)

func awaitsConsent(c converge.Change) bool { return c.NeedsConsent }

func consentWarnings(hold *guard.Hold) (warnings []string) {
	for _, id := range hold.Removals {
		warnings = append(warnings, fmt.Sprintf("%s has left the files, and is not pruned without consent; "+
			"daytwo approve deletes it, and the annotation %s=false keeps it", id, PruneAnnotation))
	}
	return warnings
}

// leaveOutRemovals drops the removals that await consent from a held run, if the rest then passes the gate. So a
// removal that nobody approves does not block later commits.
func (r *Runner) leaveOutRemovals(ctx context.Context, req Request, run converge.Run, held Result) (bool, error) {
	p, prunes := run.(*pathRun)
	if !prunes || req.Check || held.Hold == nil || len(held.Hold.Removals) == 0 {
		return false, nil
	}
	if req.Gate.Limit != guard.NoLimit {
		rest := converge.Outcome{Changes: slices.DeleteFunc(slices.Clone(held.Changes), awaitsConsent)}
		// Judge the rest without the approval, and without changing the stored hold.
		req.KeepsHold, req.Gate.Approval = true, guard.Approval{}
		if j, err := r.judge(ctx, req, rest); err != nil || !j.Passes() {
			return false, err
		}
	}
	p.deletions = slices.DeleteFunc(p.deletions, awaitsConsent)
	return true, nil
}

// holdRemovals returns the result of a run that has applied everything except its removals, which stay held.
func (r *Runner) holdRemovals(
	ctx context.Context, req Request, held Result, written []converge.Change,
) (Result, error) {
	held.Changes = slices.DeleteFunc(held.Changes, func(c converge.Change) bool { return !awaitsConsent(c) })
	held.EverAdmitted, held.Written = true, written
	if !slices.ContainsFunc(written, CanAffectNodes) {
		return held, nil
	}
	// The writes have changed the state that the hold was computed from, so judge the removals again.
	j, err := r.judge(ctx, req, held.Outcome)
	held.Plan, held.Hold = j.Plan, j.Hold
	return held, err
}
