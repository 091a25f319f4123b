package managedresource

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	resyncEvery = 10 * time.Hour
	// quietSync is how long a first listing may take before the status says that it is waiting.
	quietSync = 3 * time.Second
)

// watches keeps a resource subscribed to the sources that its spec names, and fires its intervals.
type watches struct {
	*resource
	tenants *tenants
	kinds   *kinds
	account *account
	inbox   *inbox

	// version counts the changes to the template, the libraries and the contexts.
	version atomic.Uint64
	// imported is the libraries that renders have imported. A template edit keeps it, as not every trigger is replayed.
	imported sets.Set[types.NamespacedName]
	// mu is held to replace subscriptions, which the metrics read.
	mu            sync.Mutex
	subscriptions subscriptions

	// checked is true if the fields below reflect the current spec.
	checked bool
	err     error
	retryAt time.Time
	backoff wait.Backoff

	sources     *managedresource.Sources
	syncTimeout time.Duration
	began       time.Time
	// synced says that every source has been usable since the last replay.
	synced   bool
	ticks    map[string]time.Time
	resyncAt time.Time
}

func (w *watches) recheck() { w.checked, w.backoff = false, backoff.New(firstSourceRetry, pollRetry) }

// setUp makes the watches match the spec. rendered says that this generation has had a render.
func (w *watches) setUp(ctx context.Context, rendered bool) error {
	if w.checked && (w.err == nil || w.clock.Now().Before(w.retryAt)) {
		return w.err
	}
	w.checked = true
	if w.err = w.watch(ctx); w.err == nil {
		return nil
	}
	if w.sources != nil && !refused(w.err) && rendered {
		// The spec is unchanged, so a routine check has hit an outage. The sources report their own errors.
		w.err = nil
		return nil
	}
	w.unwatch()
	limit := pollRetry
	if refused(w.err) && w.tenants.hinted() {
		limit = hintedRetry
	}
	w.backoff = backoff.New(w.backoff.Duration, limit)
	w.checked, w.retryAt = true, w.clock.Now().Add(w.backoff.Step())
	return w.err
}

func (w *watches) watch(ctx context.Context) (err error) {
	if !w.account.joined() {
		w.unsubscribe()
	}
	if err := w.account.join(ctx); err != nil {
		return err
	}
	if w.syncTimeout, err = managedresource.SyncTimeoutOf(w.mr); err != nil {
		return err
	}
	sources, err := managedresource.SourcesOf(w.mr, w.kinds)
	if err == nil && (w.sources == nil || !reflect.DeepEqual(*w.sources, sources)) {
		w.subscribe(ctx, sources)
	}
	return err
}

func (w *watches) subscribe(ctx context.Context, sources managedresource.Sources) {
	q := newQueue() // the old subscriptions feed the old queue until they are gone
	subscriptions := w.feed(q).subscriptionsFor(sources)
	for _, sub := range subscriptions {
		sub.wake = w.inbox.wake
		w.tenants.subscribe(ctx, w.account.tenant, sub)
	}
	w.swapSubscriptions(subscriptions, q)
	w.imported = sets.New[types.NamespacedName]()
	w.sources, w.began, w.synced = &sources, w.clock.Now(), false
}

func (w *watches) feed(q *queue) feed {
	return feed{inbox: w.inbox, queue: q, ownWrites: w.account.ownWrites, clock: w.clock, version: &w.version}
}

// swapSubscriptions replaces the subscriptions and the queue. It unsubscribes last, so that a shared watch stays open.
func (w *watches) swapSubscriptions(subs subscriptions, q *queue) {
	w.mu.Lock()
	old := w.subscriptions
	w.subscriptions = subs
	w.mu.Unlock()
	w.inbox.replaceQueue(q)
	for _, sub := range old {
		w.tenants.unsubscribe(w.account.tenant, sub)
	}
}

// subscribed returns the subscriptions. It takes the lock, so other goroutines may call it.
func (w *watches) subscribed() subscriptions {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.subscriptions
}

func (w *watches) unsubscribe() {
	w.swapSubscriptions(nil, newQueue())
	w.sources = nil
}

// unwatch ends the watches until the next setUp.
func (w *watches) unwatch() {
	w.unsubscribe()
	w.checked = false
}

// awaitSync returns nil once renders may run. Otherwise it returns the reason to wait, and when to check again.
func (w *watches) awaitSync(now time.Time, stored v1alpha1.State) (waiting *verdict, recheck time.Time) {
	for _, sub := range w.subscriptions {
		h := sub.source.health()
		if h.usable && (h.err == nil || now.Sub(h.since) < w.syncTimeout) {
			continue
		}
		w.synced = false
		v, again := syncVerdict(sub, h, now.Sub(w.began), w.syncTimeout)
		// After a restart, keep the stored status while waiting, unless there is a new error to report.
		if v.state == v1alpha1.StateWaitingForCacheSync && stored != "" &&
			(h.err == nil || stored == v1alpha1.StateControllerStartError) {
			v = verdict{}
		}
		// Prefer a source that has an error over one that is only slow.
		if waiting == nil || (waiting.state == "" && v.state != "") {
			waiting = &v
		}
		if again > 0 {
			recheck = sooner(recheck, w.began.Add(again))
		}
	}
	return waiting, recheck
}

// syncVerdict returns the status for a source that is not usable. again is the value of waited at which the verdict
// changes by itself, or 0 if it does not.
func syncVerdict(sub *subscription, h health, waited, timeout time.Duration) (v verdict, again time.Duration) {
	what := fmt.Sprintf("%s %q", sub.role, sub.name)
	problem := fmt.Errorf("%s has not been listed yet", what)
	if h.err != nil {
		problem = fmt.Errorf("%s: %w", what, h.err)
	}
	if token, ok := errors.AsType[*apply.TokenError](h.err); ok {
		return verdictOf(token), 0
	}
	switch {
	case apierrors.IsForbidden(h.err):
		problem = fmt.Errorf("%w; grant the account list and watch on %s", problem, sub.selection.Resource)
	case apierrors.IsNotFound(h.err):
		problem = fmt.Errorf("%s: %s: %w", what, sub.selection.Kind.Kind, managedresource.ErrUnknownKind)
		fallthrough
	case errors.Is(h.err, managedresource.ErrSelectionTooLarge):
		return verdict{state: v1alpha1.StateDependencyConfigurationError, message: problem.Error()}, 0
	}
	switch {
	case h.started:
		return verdict{state: v1alpha1.StateControllerStartError, message: problem.Error()}, 0
	case waited >= timeout:
		return verdict{
			state:   v1alpha1.StateControllerStartError,
			message: fmt.Sprintf("not synced within %s: %v", timeout, problem),
		}, 0
	case h.err == nil && waited < quietSync:
		return verdict{}, min(quietSync, timeout)
	}
	return verdict{state: v1alpha1.StateWaitingForCacheSync, message: problem.Error()}, timeout
}

// begin starts the intervals and a replay, once every source has become usable.
func (w *watches) begin(now time.Time) {
	w.synced, w.ticks, w.resyncAt = true, map[string]time.Time{}, now.Add(wait.Jitter(resyncEvery, 0.1))
	w.replay()
}

// replay queues a general render, and one render per watched object at low priority.
func (w *watches) replay() {
	w.inbox.withQueue(func(q *queue) { q.add(key{}, 0) })
	w.replayObjects()
}

func (w *watches) replayObjects() {
	for _, sub := range w.subscriptions {
		if sub.role == triggerRole {
			items := sub.items()
			w.inbox.withQueue(func(q *queue) {
				for _, item := range items {
					q.addReplay(key{sub.name, item.ID.Namespace, item.ID.Name})
				}
			})
		}
	}
}

// tick fires the intervals that are due, and returns when the next is due. resynced is true if the periodic resync has
// replayed every object.
func (w *watches) tick(now time.Time) (next time.Time, resynced bool) {
	if resynced = !now.Before(w.resyncAt); resynced {
		w.resyncAt = now.Add(wait.Jitter(resyncEvery, 0.1))
		w.replayObjects()
	}
	next = w.resyncAt
	for _, trigger := range w.sources.Triggers {
		if trigger.Interval == 0 {
			continue
		}
		due, started := w.ticks[trigger.Name]
		if !started {
			due = now.Add(trigger.Interval)
		} else if !now.Before(due) {
			w.inbox.withQueue(func(q *queue) { q.add(key{trigger: trigger.Name}, 0) })
			due = now.Add(trigger.Interval - now.Sub(due)%trigger.Interval)
		}
		w.ticks[trigger.Name], next = due, sooner(next, due)
	}
	return next, resynced
}

// allKeys returns the renders that together make the resource's outputs, as daytwo render does.
func (w *watches) allKeys() []key {
	keys := []key{{}}
	for _, trigger := range w.sources.Triggers {
		sub := w.subscriptions.watchOf(key{trigger: trigger.Name})
		if sub == nil {
			keys = append(keys, key{trigger: trigger.Name})
			continue
		}
		for _, item := range sub.items() {
			keys = append(keys, key{sub.name, item.ID.Namespace, item.ID.Name})
		}
	}
	return keys
}
