package managedresource

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// resource is the ManagedResource that a runner and its parts work on.
type resource struct {
	name  types.NamespacedName
	uid   types.UID
	log   logr.Logger
	clock clock.Clock
	// mr is the version that the runner is working on, and nil before the first step.
	mr *v1alpha1.ManagedResource
}

// runner decides what one ManagedResource needs next, and delegates the work to its components. Only the runner's
// goroutine may use them, except for state that has a lock.
type runner struct {
	*resource
	hints *hints
	stop  func()
	done  chan struct{}

	inbox     *inbox
	account   *account
	watches   *watches
	evaluator *evaluator
	writer    *outputWriter
	outputs   *outputs
	sweeper   *sweeper
	finalizer *finalizer
	status    *statusKeeper
	events    *eventKeeper

	// rendered says that this generation has had a render.
	rendered  bool
	restUntil time.Time
}

func newRunner(c *controller, mr *v1alpha1.ManagedResource, stop func()) *runner {
	res := &resource{
		name: client.ObjectKeyFromObject(mr), uid: mr.UID, clock: c.clock,
		log: c.log.WithValues("managedresource", mr.Name, "namespace", mr.Namespace),
	}
	r := &runner{resource: res, hints: c.hints, stop: stop, done: make(chan struct{}), inbox: newInbox(mr)}
	r.account = &account{resource: res, tenants: c.tenants, ownWrites: c.ownWrites}
	r.outputs = newOutputs(mr, c.clock)
	r.events = &eventKeeper{resource: res, client: c.client}
	r.status = &statusKeeper{resource: res, writer: &c.statuses, outputs: r.outputs, events: r.events}
	r.status.state.Store(new(mr.Status.Status))
	r.watches = &watches{resource: res, tenants: c.tenants, kinds: c.kinds, account: r.account, inbox: r.inbox}
	libraries := c.libraries.View(mr.Namespace)
	r.evaluator = &evaluator{
		resource: res, kinds: c.kinds, watches: r.watches, libraries: libraries,
		renderer: managedresource.Renderer{Pool: c.pool, Libraries: libraries},
	}
	pruner := &pruner{resource: res, eachRunner: c.eachRunner, account: r.account, outputs: r.outputs, status: r.status}
	r.sweeper = &sweeper{
		resource: res, inbox: r.inbox, account: r.account, watches: r.watches, evaluator: r.evaluator,
		outputs: r.outputs, pruner: pruner, events: r.events,
	}
	r.writer = &outputWriter{
		resource: res, kinds: c.kinds, inbox: r.inbox, account: r.account, watches: r.watches,
		outputs: r.outputs, sweeper: r.sweeper, status: r.status,
	}
	r.finalizer = &finalizer{
		resource: res, client: c.client, metadata: c.hints.client, inbox: r.inbox, account: r.account,
		outputs: r.outputs, sweeper: r.sweeper, pruner: pruner, status: r.status, events: r.events,
	}
	return r
}

func (r *runner) run(ctx context.Context) {
	defer r.account.leave()
	defer r.watches.unwatch()
	for ctx.Err() == nil {
		wait := resyncEvery
		if next := r.safeStep(ctx); !next.IsZero() {
			wait = next.Sub(r.clock.Now())
		}
		if wait > 0 {
			backoff.Sleep(ctx, r.clock, wait, r.inbox.wake)
		}
	}
}

// safeStep calls step and recovers from a panic, so that one resource's data cannot crash the process.
func (r *runner) safeStep(ctx context.Context) (next time.Time) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.Error(nil, "Recovered from a panic", "stack", string(debug.Stack()))
			r.watches.unwatch()
			r.status.report(ctx, verdictOf(fmt.Errorf("internal error (%T); the operator's log has the stack", cause)))
			next = r.clock.Now().Add(hintedRetry)
		}
	}()
	return r.step(ctx)
}

// step does at most one render and one step of a sweep, and returns when the next
// step is due; the zero time means only when woken.
func (r *runner) step(ctx context.Context) time.Time {
	r.handleUpdates()
	if err := r.outputs.unreadable; err != nil {
		r.outputs.unreadable = nil
		r.events.warn(ctx, key{}, v1alpha1.StateReconcileError,
			"Earlier outputs are forgotten, and stay as they are: "+err.Error())
	}
	if r.mr.DeletionTimestamp != nil {
		r.watches.unwatch()
		return r.finalizer.finalize(ctx)
	}
	if prunes := managedresource.Prunes(r.mr); prunes != hasFinalizer(r.mr) {
		return r.finalizer.patch(ctx, prunes)
	}
	if err := r.watches.setUp(ctx, r.rendered); err != nil {
		return sooner(r.watches.retryAt, r.status.reportSetup(ctx, verdictOf(err)))
	}
	if waiting, recheck := r.watches.awaitSync(r.clock.Now(), r.status.storedState()); waiting != nil {
		return sooner(recheck, r.status.reportSetup(ctx, *waiting))
	}
	if !r.watches.synced {
		r.begin(r.clock.Now())
	}
	next, resynced := r.watches.tick(r.clock.Now())
	if resynced {
		r.sweeper.requestFull(r.clock.Now())
	}
	if !r.clock.Now().Before(r.restUntil) {
		r.renderNext(ctx)
	}
	next = sooner(next, r.sweeper.next(ctx))
	outcome, recheck := r.outcome(r.clock.Now())
	next = sooner(next, recheck, r.status.report(ctx, outcome))
	r.inbox.withQueue(func(q *queue) {
		if due := q.due(r.clock.Now()); !due.IsZero() && due.Before(r.restUntil) {
			next = sooner(next, r.restUntil)
		} else {
			next = sooner(next, due)
		}
	})
	return next
}

// begin queues every render, once the watches have synced.
func (r *runner) begin(now time.Time) {
	r.rendered, r.sweeper.claims = false, newClaims()
	r.sweeper.startOver(now, false)
	r.watches.begin(now)
	for _, k := range r.outputs.missedDeletions(r.watches.subscriptions) {
		r.inbox.withQueue(func(q *queue) { q.addReplay(k) })
	}
}

// handleUpdates turns the inbox's updates into renders, retries and sweeps.
func (r *runner) handleUpdates() {
	in := r.inbox.collect()
	edited := r.watches.imported.HasAny(in.libraries.UnsortedList()...)
	if in.mr != r.mr {
		r.handleResourceUpdate(in.mr)
	}
	if edited {
		// Which trigger leads to which import is unknown, so all are replayed.
		r.startOver()
		r.watches.replay()
	}
	if in.hint.empty() {
		return
	}
	account := managedresource.AccountOf(r.mr)
	if in.hint.kinds || in.hint.accounts.Has(account) {
		r.watches.recheck()
	}
	if r.account.writer != nil && len(in.hint.revoked) > 0 {
		r.account.writer.Recheck(func(id object.ID) bool { return in.hint.mayForbid(account, id.Namespace) })
	}
	if r.sweeper.verdict.reason == v1alpha1.ReasonPruneFailed && len(in.hint.granted)+len(in.hint.accounts) > 0 {
		r.sweeper.request(r.clock.Now())
	}
	r.inbox.withQueue(func(q *queue) {
		q.retry(func(f *failure) bool {
			return slices.ContainsFunc(f.refusedIn, func(namespace string) bool {
				return in.hint.mayAllow(account, namespace)
			})
		})
	})
}

// handleResourceUpdate queues a general render after any change to the resource, except the runner's own status writes.
func (r *runner) handleResourceUpdate(mr *v1alpha1.ManagedResource) {
	old := r.mr
	r.mr = mr
	foreignStatus := r.status.observe(mr)
	if foreignStatus && old != nil {
		r.outputs.touch()
	}
	if old != nil && managedresource.Prunes(old) != managedresource.Prunes(mr) {
		r.sweeper.startOver(r.clock.Now(), true)
	}
	switch {
	case old == nil || old.Generation != mr.Generation:
		r.watches.recheck()
		r.startOver()
	case foreignStatus || !sameMetadata(old, mr):
		r.inbox.withQueue(func(q *queue) { q.retry(func(*failure) bool { return true }) })
		r.sweeper.request(r.clock.Now())
	default:
		return
	}
	r.inbox.expectLate(lateEvents{before: mr.ResourceVersion, until: r.clock.Now().Add(lateWindow)})
	id := object.ID{Group: v1alpha1.GroupVersion.Group, Kind: kind, Namespace: mr.Namespace, Name: mr.Name}
	r.watches.feed(r.inbox.queue).fire(key{}, id, mr.ResourceVersion, false)
}

// startOver forgets the failures, back-off and damping of the previous template or libraries.
func (r *runner) startOver() {
	r.inbox.withQueue((*queue).startOver)
	r.watches.version.Add(1)
	r.sweeper.startOver(r.clock.Now(), r.rendered)
	r.rendered, r.restUntil = false, time.Time{}
	r.events.sent, r.status.limiter = nil, nil
	if r.account.writer != nil {
		r.account.writer.Damper = apply.Damper{}
	}
}

// outcome returns the status after the renders so far. A resource is Ready only while no key at all is failing.
func (r *runner) outcome(now time.Time) (v verdict, recheck time.Time) {
	var failed key
	var cause *failure
	var replaying bool
	r.inbox.withQueue(func(q *queue) { failed, cause = q.oldestFailure(); replaying = q.replay.Len() > 0 })
	damped := r.account.writer.Damper.Damped(now)
	switch {
	case cause != nil && r.rendered:
		v = renderVerdict(r.watches.subscriptions, failed, cause.err)
		// Quote the template only in the status: the owners of the triggering objects can read the events.
		v.message = managedresource.QuoteLine(v.message, r.mr.Spec.Template)
	case len(damped) > 0:
		// Keep reporting the loop or fight between two damped writes.
		v, recheck = r.status.damped, damped[0].Until
	case !r.rendered || replaying:
	case managedresource.Prunes(r.mr) && (!r.sweeper.done || r.sweeper.verdict.state != ""):
		v = r.sweeper.verdict
	default:
		v = verdict{state: v1alpha1.StateReady, message: "Every render and write succeeded"}
		if r.outputs.full {
			v.message += ", but not all is remembered: " + managedresource.ErrInventoryFull.Error()
		}
	}
	return v, recheck
}

func sameMetadata(a, b *v1alpha1.ManagedResource) bool {
	left, right := a.ObjectMeta, b.ObjectMeta
	left.ResourceVersion, left.ManagedFields = right.ResourceVersion, right.ManagedFields
	return reflect.DeepEqual(left, right)
}

// sooner returns the earliest of the times that are set.
func sooner(times ...time.Time) (soonest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (soonest.IsZero() || t.Before(soonest)) {
			soonest = t
		}
	}
	return soonest
}
