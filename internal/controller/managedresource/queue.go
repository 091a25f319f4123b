package managedresource

import (
	"container/heap"
	"container/list"
	"math"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

const (
	firstRetry = 5 * time.Millisecond
	maxRetry   = 1000 * time.Second
	// replayEvery reserves every nth render for the replay list, so that a flood of changes cannot starve it.
	replayEvery = 4
)

// key identifies one render. The zero key is the general render, and a key with only a trigger is for an interval.
type key struct {
	trigger, namespace, name string
}

// queue holds a resource's pending renders. Equal keys merge. Different keys merge only afterwards: a render that did
// not read its trigger covers all keys that were waiting when it began. That needs removing a waiting key, which
// client-go's workqueue cannot do.
type queue struct {
	entries map[key]*entry
	// changes has priority over replay, which has the renders for existing objects that have not changed.
	changes, replay list.List
	// failing is ordered by the time of the first failure.
	failing list.List
	retries retries

	clock uint64
	// depth is the lowest depth of the changes that arrived since the last render began.
	depth int
	taken int
}

type entry struct {
	key   key
	added uint64
	depth int

	lane          *list.List
	place         *list.Element
	failure       *failure
	failurePlace  *list.Element
	failures      int
	retryAt       time.Time
	retryPosition int // from 1; 0 if no retry is due
}

// failure is why a render failed, and when to try again.
type failure struct {
	err error
	// atLeast and atMost bound the doubling delay where they are not zero.
	atLeast, atMost time.Duration
	// refusedIn holds the namespaces of the writes that were refused.
	refusedIn []string
}

// work is a render that has begun.
type work struct {
	key   key
	began uint64
	// depth is how many of daytwo's own writes in a row led to this render; see apply.OwnWrites.
	depth int
}

func newQueue() *queue { return &queue{entries: map[key]*entry{}, depth: math.MaxInt} }

// add queues a render because something changed.
func (q *queue) add(k key, depth int) {
	e := q.entry(k)
	if e.lane == nil || depth < e.depth {
		e.depth = depth
	}
	q.depth = min(q.depth, depth)
	q.enqueue(e, &q.changes)
}

// inputChanged records a change that triggers no render. If it was external (depth 0), the next render does not count
// as part of a write loop, whatever triggers it.
func (q *queue) inputChanged(depth int) {
	if depth == 0 {
		q.depth = 0
	}
}

// addReplay queues a render at low priority.
func (q *queue) addReplay(k key) {
	if e := q.entry(k); e.lane == nil {
		e.depth = 0
		q.enqueue(e, &q.replay)
	}
}

func (q *queue) entry(k key) *entry {
	e := q.entries[k]
	if e == nil {
		e = &entry{key: k}
		q.entries[k] = e
	}
	q.clock++
	e.added = q.clock
	return e
}

func (q *queue) enqueue(e *entry, lane *list.List) {
	if e.lane != lane {
		q.unschedule(e)
		e.lane, e.place = lane, lane.PushBack(e)
	}
}

func (q *queue) unschedule(e *entry) {
	if e.lane != nil {
		e.lane.Remove(e.place)
		e.lane, e.place = nil, nil
	}
	if e.retryPosition > 0 {
		heap.Remove(&q.retries, e.retryPosition-1)
	}
}

// take begins the next render, if one is due.
func (q *queue) take(now time.Time) (work, bool) {
	for len(q.retries) > 0 && !q.retries[0].retryAt.After(now) {
		q.enqueue(q.retries[0], &q.changes)
	}
	next := q.changes.Front()
	if next == nil || (q.taken%replayEvery == replayEvery-1 && q.replay.Len() > 0) {
		next = q.replay.Front()
	}
	if next == nil {
		return work{}, false
	}
	e := next.Value.(*entry)
	q.unschedule(e)
	e.depth, q.depth = min(e.depth, q.depth), math.MaxInt
	q.taken++
	return work{key: e.key, began: q.clock, depth: e.depth}, true
}

// finish records the outcome of a render, nil for success, for every key that the render covers.
func (q *queue) finish(w work, used jsonnet.TriggerUse, outcome *failure, now time.Time) {
	own := q.entries[w.key]
	failures := own.failures + 1
	q.settle(own, w, outcome, failures, now)
	if used == jsonnet.UsedData {
		return
	}
	// In the order of their arrival, so that the first to fail is the one reported.
	var covered []*entry
	for _, from := range []*list.List{&q.failing, &q.changes, &q.replay} {
		for at := from.Front(); at != nil; at = at.Next() {
			if e := at.Value.(*entry); e != own && (used == jsonnet.UsedNothing || e.key.trigger == w.key.trigger) {
				covered = append(covered, e)
			}
		}
	}
	for _, e := range covered {
		q.settle(e, w, outcome, failures, now)
	}
}

func (q *queue) settle(e *entry, w work, outcome *failure, failures int, now time.Time) {
	again := e.added > w.began // queued again since the render read its inputs
	if !again {
		q.unschedule(e)
	}
	if outcome == nil {
		if q.clearFailure(e); !again {
			delete(q.entries, e.key)
		}
		return
	}
	if again && e.key != w.key && e.failure == nil {
		return
	}
	if e.failure == nil {
		e.failurePlace = q.failing.PushBack(e)
	}
	if e.failure, e.failures = outcome, failures; !again {
		e.retryAt = now.Add(outcome.delay(failures))
		heap.Push(&q.retries, e)
	}
}

func (f *failure) delay(failures int) time.Duration {
	limit := maxRetry
	if f.atMost > 0 {
		limit = f.atMost
	}
	return backoff.After(failures, max(firstRetry, f.atLeast), limit)
}

func (q *queue) clearFailure(e *entry) {
	if e.failure != nil {
		q.failing.Remove(e.failurePlace)
	}
	e.failure, e.failurePlace, e.failures = nil, nil, 0
}

// abandon requeues a render that was stopped before it had an outcome.
func (q *queue) abandon(w work) { q.addReplay(w.key) }

// retry makes the chosen failing keys due now.
func (q *queue) retry(chosen func(*failure) bool) {
	for at := q.failing.Front(); at != nil; at = at.Next() {
		if e := at.Value.(*entry); e.lane == nil && chosen(e.failure) {
			q.enqueue(e, &q.changes)
		}
	}
}

// startOver forgets every failure and replays its key, as after an edit of the template.
func (q *queue) startOver() {
	for q.failing.Len() > 0 {
		e := q.failing.Front().Value.(*entry)
		q.clearFailure(e)
		e.depth = 0
		q.enqueue(e, &q.replay)
	}
}

// oldestFailure returns the key that has been failing longest, or a nil failure if there is none.
func (q *queue) oldestFailure() (key, *failure) {
	if q.failing.Len() == 0 {
		return key{}, nil
	}
	e := q.failing.Front().Value.(*entry)
	return e.key, e.failure
}

// waiting counts the renders that are due.
func (q *queue) waiting() int { return q.changes.Len() + q.replay.Len() }

// due returns when take will next have work; the zero time means never.
func (q *queue) due(now time.Time) time.Time {
	switch {
	case q.waiting() > 0:
		return now
	case len(q.retries) > 0:
		return q.retries[0].retryAt
	}
	return time.Time{}
}

// retries is a heap of entries, soonest first.
type retries []*entry

func (r retries) Len() int           { return len(r) }
func (r retries) Less(i, j int) bool { return r[i].retryAt.Before(r[j].retryAt) }

func (r retries) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].retryPosition, r[j].retryPosition = i+1, j+1
}

func (r *retries) Push(value any) {
	e := value.(*entry)
	*r = append(*r, e)
	e.retryPosition = len(*r)
}

func (r *retries) Pop() any {
	last := len(*r) - 1
	e := (*r)[last]
	(*r)[last], *r, e.retryPosition = nil, (*r)[:last], 0
	return e
}
