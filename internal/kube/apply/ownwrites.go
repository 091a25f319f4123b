package apply

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// ownWriteMemory is how long after a write its watch event is still recognised.
	ownWriteMemory = time.Minute
	// replyTimeout keeps one Writer's stuck request from delaying events for the others. After it, the event is
	// attributed to another writer.
	replyTimeout = 2 * time.Second
)

// OwnWrites recognises the watch events that Writers caused, by the resourceVersion of each write. Writers that share
// an OwnWrites detect loops that span several of them. It is safe for concurrent use.
type OwnWrites struct {
	clock clock.WithDelayedExecution

	mu            sync.Mutex
	inFlight      map[object.ID][]*write
	recent, older map[ownWrite]int
	rotateAt      time.Time
}

// NewOwnWrites returns an OwnWrites that knows of no write yet.
func NewOwnWrites(c clock.WithDelayedExecution) *OwnWrites {
	return &OwnWrites{clock: c, inFlight: map[object.ID][]*write{}}
}

type ownWrite struct {
	id              object.ID
	resourceVersion string
}

// A write is a request in flight, with the Trace calls that wait for its reply.
type write struct{ traces []*pendingTrace }

type pendingTrace struct {
	versions []ownWrite
	// open counts the writes in flight that may have produced the version.
	open   int
	answer func(depth int)
	// timeout calls answer with 0 if the replies do not come.
	timeout clock.Timer
}

// Trace calls answer with how many own writes in a row led to this version of an object, or 0 if someone else wrote it.
// A watch event can arrive before the reply that identifies it as an own write. So while a write is in flight, answer
// is called later, from another goroutine. The caller must hold no lock that answer takes.
func (e *OwnWrites) Trace(id object.ID, resourceVersion string, gone bool, answer func(depth int)) {
	q := &pendingTrace{versions: []ownWrite{{id, resourceVersion}}, answer: answer}
	if gone {
		q.versions = append(q.versions, ownWrite{id: id})
	}
	e.mu.Lock()
	depth := e.depth(q)
	if depth == 0 {
		for _, w := range e.inFlight[id] {
			w.traces = append(w.traces, q)
			q.open++
		}
	}
	known := q.open == 0
	if !known {
		q.timeout = e.clock.AfterFunc(replyTimeout, func() { answer(0) })
	}
	e.mu.Unlock()
	if known {
		answer(depth)
	}
}

func (e *OwnWrites) depth(q *pendingTrace) (depth int) {
	e.rotate()
	for _, version := range q.versions {
		depth = max(depth, e.recent[version], e.older[version])
	}
	return depth
}

// track runs the write do, and records it. do returns the new resourceVersion, or "" for a deletion, and whether it
// changed the object.
func (e *OwnWrites) track(id object.ID, depth int, do func() (resourceVersion string, made bool)) {
	w := &write{}
	e.mu.Lock()
	e.inFlight[id] = append(e.inFlight[id], w)
	e.mu.Unlock()

	var version string
	var made bool
	defer func() {
		for _, answer := range e.end(w, ownWrite{id, version}, made, depth+1) {
			answer()
		}
	}()
	version, made = do()
}

// end records a write's outcome, and returns the answers that were waiting for it.
func (e *OwnWrites) end(w *write, version ownWrite, made bool, depth int) (answers []func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	id := version.id
	if e.inFlight[id] = slices.DeleteFunc(e.inFlight[id], func(other *write) bool {
		return other == w
	}); len(e.inFlight[id]) == 0 {
		delete(e.inFlight, id)
	}
	if e.rotate(); made {
		e.recent[version] = depth
	}
	for _, q := range w.traces {
		if q.open--; q.open == 0 && q.timeout.Stop() {
			found := e.depth(q)
			answers = append(answers, func() { q.answer(found) })
		}
	}
	return answers
}

func (e *OwnWrites) rotate() {
	now := e.clock.Now()
	if now.Before(e.rotateAt) {
		return
	}
	e.older = e.recent
	if now.Sub(e.rotateAt) > ownWriteMemory {
		e.older = nil
	}
	e.recent, e.rotateAt = map[ownWrite]int{}, now.Add(ownWriteMemory)
}
