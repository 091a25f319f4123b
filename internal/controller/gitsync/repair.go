package gitsync

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

// repairGap is the minimum time between repairs, so that the watch events of one manual edit are handled together.
const repairGap = 50 * time.Millisecond

var repairBackoff = backoff.New(time.Second, 5*time.Minute)

// repairs is the part of a syncer that keeps the cluster at the last output between runs. It never contacts Git.
type repairs struct {
	watch *driftWatch
	// target is the last output that passed the gate or, in check mode, was checked. If nil, the store has it.
	target *gitsync.Output
	// behind says that the status is about something other than target, such as a commit that is held or broken.
	behind bool
	// all asks for a repair of every object, and waiting lists those whose repair was put off until retryAt.
	all     bool
	waiting map[converge.Ref]bool
	retryAt time.Time
	backoff wait.Backoff
	// restUntil delays the next repair, so that constantly changing objects do not take all of the syncer's time.
	restUntil time.Time
	// runWarnings are the last run's warnings. The status shows them together with a repair's.
	runWarnings []string
}

func newRepairs(watch *driftWatch) repairs { return repairs{watch: watch, backoff: repairBackoff} }

func (s *syncer) stopRepairs() {
	s.watch.stop()
	s.repairs = newRepairs(s.watch)
	s.behind = true
}

// updateRepairTarget sets, after a run, the output that drift is measured against from now on.
func (s *syncer) updateRepairTarget(output *gitsync.Output, r report, onlyCheck bool) {
	s.runWarnings = r.Warnings
	switch {
	case r.Admitted, s.config.CheckMode && r.err == nil:
		s.target, s.all, s.behind = output, false, r.err != nil
		s.waiting, s.retryAt = refsOf(r.Skipped), r.RetryAt
		s.watch.track(r.Watch)
	case s.config.CheckMode:
		s.behind = true
	case r.EverAdmitted:
		// An object changed during the run, and the retry was held or failed. Repairs preserve what the run has
		// written, as they would after a restart.
		s.target, s.behind, s.all, s.retryAt = output, true, true, s.clock.Now()
	case onlyCheck:
		s.behind = s.behind || r.err != nil || len(r.Changes) > 0
	default:
		// The run was held, or failed before it wrote. A full repair replaces the periodic run of the previous output.
		s.behind, s.all, s.retryAt = true, true, s.clock.Now()
	}
}

func refsOf(changes []converge.Change) map[converge.Ref]bool {
	refs := map[converge.Ref]bool{}
	for _, change := range changes {
		refs[change.Ref] = true
	}
	return refs
}

// driftSignal returns the channel that signals drift. Before restUntil it returns nil, which blocks a select.
func (s *syncer) driftSignal() <-chan struct{} {
	if s.clock.Now().Before(s.restUntil) {
		return nil
	}
	return s.watch.signal
}

// nextRepair returns when to check for drift to repair even without a signal, or zero for never.
func (s *syncer) nextRepair() time.Time {
	switch {
	case s.clock.Now().Before(s.restUntil) || s.watch.pending():
		return s.restUntil.Add(time.Millisecond)
	case s.all || len(s.waiting) > 0:
		return s.retryAt
	}
	return time.Time{}
}

func (s *syncer) repairDue(now time.Time) bool {
	return !now.Before(s.restUntil) && (s.watch.pending() || (s.all || len(s.waiting) > 0) && !now.Before(s.retryAt))
}

// repair undoes drift or, in check mode, reports it.
func (s *syncer) repair(ctx context.Context) {
	drifted := s.watch.take()
	maps.Copy(drifted, s.waiting)
	req := gitsync.Request{Repair: true, Check: s.config.CheckMode, Gate: s.config.Gate, KeepsHold: s.behind}
	if !s.all && !req.Check {
		req.Only = drifted
	}
	r := report{check: req.Check, started: s.clock.Now(), commit: s.statusWriter.status.Commit}
	r.subject, r.author = s.statusWriter.status.CommitSubject, s.statusWriter.status.CommitAuthor
	r.err = s.runGuarded(ctx, func(ctx context.Context) (err error) {
		if s.target == nil {
			if s.target, err = s.runner.Store.LoadOutput(ctx); s.target == nil {
				return err
			}
		}
		req.Output, r.digest = s.target, s.target.Digest
		r.Result, err = s.runner.Run(ctx, req)
		return err
	})
	if ctx.Err() != nil {
		return
	}
	r.finished = s.clock.Now()
	s.reportRepair(r)
	s.paceRepairs(r, drifted)
	if req.Only == nil && r.Watch != nil {
		s.watch.track(r.Watch)
	} else {
		s.watch.settle(r.Watch)
	}
}

func (s *syncer) reportRepair(r report) {
	status := statusAfterRepair(s.statusWriter.status, r, s.behind, s.runWarnings)
	s.statusWriter.set(status)
	observeRepair(s.name, r)
	if r.wrote() {
		s.log.V(s.runVerbosity).Info("Drift repaired", "changes", len(r.Changes))
	}
	if s.behind || r.err == nil && len(r.Changes) == 0 && !r.check {
		return
	}
	setStates(s.name, status.ConfigState, status.RunState)
	s.behind = status.ConfigState == gitsync.ConfigHeld
	if next := r.finished.Add(s.waitAfter(status)); next.Before(s.due) {
		s.due = next
	}
}

func (s *syncer) paceRepairs(r report, drifted map[converge.Ref]bool) {
	s.restUntil = r.finished.Add(repairGap)
	if !r.wrote() {
		s.restUntil = s.restUntil.Add(4 * r.finished.Sub(r.started))
	}
	if r.err != nil {
		s.waiting, s.retryAt = drifted, r.finished.Add(s.backoff.Step())
		return
	}
	s.all, s.backoff = false, repairBackoff
	s.waiting, s.retryAt = refsOf(r.Skipped), r.RetryAt
	if r.Hold != nil && !r.check && s.target.Provision == nil {
		// The gate held this repair. Retry the objects that cannot affect nodes in a separate repair.
		s.waiting = refsOf(slices.DeleteFunc(slices.Clone(r.Changes), gitsync.CanAffectNodes))
	}
}
