package managedresource

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	// sweepDelay lets the renders of one change finish, so that one sweep serves them all.
	sweepDelay = time.Second
	// retryPerLeftover is added to sweepBackoff for each output that could not be pruned.
	retryPerLeftover = 100 * time.Millisecond
)

// sweepBackoff delays the next sweep after one that could not prune everything.
var sweepBackoff = backoff.New(sweepDelay, 30*time.Second)

// sweeper searches for outputs that are no longer rendered.
type sweeper struct {
	*resource
	inbox     *inbox
	account   *account
	watches   *watches
	evaluator *evaluator
	outputs   *outputs
	pruner    *pruner
	events    *eventKeeper

	claims *claims
	schedule
}

// schedule is when the next sweep begins, what it checks, and what the last sweep found.
type schedule struct {
	// due is when the next sweep begins; the zero time means never.
	due time.Time
	// dropped has the outputs that renders stopped returning since the last sweep began, each with the render's depth.
	dropped map[managedresource.Ref]int
	// all makes the next sweep check every output.
	all bool
	// rerender makes the next sweep evaluate the template even if every output has a claim.
	rerender bool
	// evictable is true if the inventory may contain outputs that are no longer rendered.
	evictable bool
	backoff   wait.Backoff
	running   *sweep

	// done is true once this generation has had a sweep, and verdict is the outcome of the last sweep.
	done    bool
	verdict verdict
}

// sweep is one search for outputs to prune. It first evaluates every key without writing, on inputs no older than its
// start, and then removes the outputs that no key returns.
type sweep struct {
	inputs    uint64
	keys      []key
	depths    map[managedresource.Ref]int
	listed    bool
	leftovers []managedresource.Leftover
	unpruned  unpruned
}

// request schedules a sweep to begin no later than at.
func (s *schedule) request(at time.Time) { s.due = sooner(s.due, at) }

// requestFull schedules a sweep that evaluates every key and checks every output.
func (s *schedule) requestFull(at time.Time) {
	s.all, s.rerender = true, true
	s.request(at)
}

// startOver forgets all that earlier sweeps found.
func (s *schedule) startOver(now time.Time, rerender bool) {
	*s = schedule{
		due: now, dropped: map[managedresource.Ref]int{}, all: true, rerender: rerender || s.rerender,
		backoff: sweepBackoff,
	}
}

// claim records the outputs of a render before they are written, and schedules a sweep if it dropped any.
func (s *sweeper) claim(w work, render claim, returned refs, gone bool) {
	var dropped refs
	if gone {
		// No later render would return these outputs again, so they get no claim.
		dropped = s.claims.withdraw(w.key, render.used, nil)
		for ref := range returned {
			if !s.claims.has(ref) {
				dropped.Insert(ref)
			}
		}
	} else if dropped = s.claims.record(w.key, render, returned); len(returned) > 0 {
		s.outputs.markRendered(s.mr.Generation)
	}
	for ref := range dropped {
		if s.outputs.lists(ref) || returned.Has(ref) {
			s.dropped[ref], s.rerender, s.evictable, s.backoff = w.depth, true, true, sweepBackoff
			s.request(s.clock.Now().Add(sweepDelay))
		}
	}
}

// evict makes room in a full inventory, by forgetting the outputs that are no longer rendered.
func (s *sweeper) evict() {
	if !s.evictable {
		return
	}
	s.evictable = false
	for _, leftover := range s.outputs.Leftovers(s.claims.has) {
		s.outputs.forget(leftover.ID(), leftover.Stale)
	}
}

// next does one step of a sweep, and returns when the next is due. Renders have priority. While a render fails or a
// watch is down, the set of outputs is unknown, so nothing is pruned.
func (s *sweeper) next(ctx context.Context) time.Time {
	prunes := managedresource.Prunes(s.mr)
	var busy bool
	s.inbox.withQueue(func(q *queue) { busy = q.waiting() > 0 || prunes && len(q.entries) > 0 })
	latest, _ := s.inbox.latest()
	down := func(sub *subscription) bool { return sub.source.health().err != nil }
	if busy || latest != s.mr || slices.ContainsFunc(s.watches.subscriptions, down) {
		return time.Time{}
	}
	switch run := s.running; {
	case run == nil && (s.due.IsZero() || s.clock.Now().Before(s.due)):
		return s.due
	case run == nil:
		s.begin(prunes)
	case len(run.keys) > 0:
		if s.try(ctx, run.keys[0], run.inputs) {
			run.keys = run.keys[1:]
		}
	case !run.listed:
		if run.listed, run.leftovers = true, s.outputs.Leftovers(s.claims.has); len(s.claims.count) > 0 {
			s.outputs.markRendered(s.mr.Generation)
		}
	case len(run.leftovers) > 0:
		s.handleLeftover(ctx, run.leftovers[0], prunes)
		run.leftovers = run.leftovers[1:]
	default:
		s.end(ctx, run.unpruned)
		s.running = nil
	}
	return s.clock.Now()
}

func (s *sweeper) begin(prunes bool) {
	run := &sweep{inputs: s.watches.version.Load(), depths: s.dropped}
	leftovers := s.outputs.Leftovers(s.claims.has)
	switch {
	case !prunes:
		run.listed, run.leftovers = true, slices.DeleteFunc(leftovers, func(l managedresource.Leftover) bool {
			return !s.all && !l.Any(func(ref managedresource.Ref) bool { _, found := s.dropped[ref]; return found })
		})
		s.evictable = len(leftovers) > 0
	case len(leftovers) > 0 || s.rerender && len(s.outputs.Outputs) > 0:
		run.keys = s.watches.allKeys()
	}
	s.running, s.due, s.dropped, s.all, s.rerender = run, time.Time{}, map[managedresource.Ref]int{}, false, false
}

// try evaluates a key unless it has a current claim, and returns false if it was interrupted. A key that fails or
// returns an unwritten output is queued for a render, so that a replacement exists before the old object is pruned.
func (s *sweeper) try(ctx context.Context, k key, since uint64) (known bool) {
	if sub := s.watches.subscriptions.watchOf(k); sub != nil {
		if item := sub.item(k.namespace, k.name); item == nil || s.claims.current(k, item, since) {
			return true
		}
	} else if s.claims.current(k, nil, since) {
		return true
	}
	evaluating, interrupt := context.WithCancel(ctx)
	defer interrupt()
	s.inbox.onEdit(interrupt)
	job := s.evaluator.evaluate(evaluating, k)
	if evaluating.Err() != nil {
		return false
	}
	err := job.rendering.Err
	var output managedresource.Output
	if err == nil {
		output, err = decode(job.rendering.JSON, s.mr, s.evaluator.kinds)
	}
	returned := output.Refs()
	unwritten := func(ref managedresource.Ref) bool { return !s.outputs.lists(ref) }
	if err != nil || job.gone || slices.ContainsFunc(returned.UnsortedList(), unwritten) {
		s.inbox.withQueue(func(q *queue) { q.addReplay(k) })
		return true
	}
	s.claims.record(k, job.claim, returned)
	return true
}

// handleLeftover prunes one leftover. Without pruning, it only drops the record of an object that no longer exists.
func (s *sweeper) handleLeftover(ctx context.Context, leftover managedresource.Leftover, prunes bool) {
	run, depth := s.running, 0
	overtaken := leftover.Any(func(ref managedresource.Ref) bool {
		_, again := s.dropped[ref]
		depth = max(depth, run.depths[ref])
		return again || s.claims.has(ref)
	})
	switch record := s.outputs.Outputs[leftover.ID()]; {
	case overtaken || !slices.Equal(record.Managers, leftover.Managers):
		s.request(s.clock.Now().Add(sweepDelay))
	case prunes:
		leftover.Emptied = len(s.claims.count) == 0 && s.outputs.Generation != s.mr.Generation
		s.pruner.prune(ctx, leftover, depth, &run.unpruned)
	default:
		if _, err := s.account.readMetadata(ctx, record); apierrors.IsNotFound(err) {
			s.outputs.forget(record.ID(), record.Managers)
		}
	}
}

// end reports the outputs that could not be pruned, and schedules another sweep for them.
func (s *sweeper) end(ctx context.Context, stays unpruned) {
	if s.done, s.verdict = true, stays.verdict(); s.verdict.state == "" {
		s.backoff = sweepBackoff
		return
	}
	s.events.warn(ctx, key{}, s.verdict.state, s.verdict.reason+": "+s.verdict.message)
	s.request(s.clock.Now().Add(s.backoff.Step() + retryPerLeftover*time.Duration(len(stays.held)+len(stays.failed))))
}
