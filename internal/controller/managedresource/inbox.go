package managedresource

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// inbox receives what other goroutines send to a runner: updates, and renders to do.
type inbox struct {
	wake chan struct{}

	// mu guards the rest. Never take a source's lock under it.
	mu      sync.Mutex
	updates updates
	// queue is replaced only by the runner's goroutine, which may read the pointer without the lock.
	queue *queue
	late  lateEvents
	// interrupt stops the evaluation under way, if there is one.
	interrupt func()
}

// updates is what has changed since the runner last called collect.
type updates struct {
	mr        *v1alpha1.ManagedResource
	libraries sets.Set[types.NamespacedName]
	hint      hint
	// orphaned is true if any version of the resource showed a deletion with --cascade=orphan.
	orphaned bool
}

func newInbox(mr *v1alpha1.ManagedResource) *inbox {
	return &inbox{wake: make(chan struct{}, 1), updates: updates{mr: mr, orphaned: orphans(mr)}, queue: newQueue()}
}

// post modifies the pending updates and wakes the runner.
func (in *inbox) post(change func(*updates)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.updates)
	signal(in.wake)
}

func (in *inbox) update(mr *v1alpha1.ManagedResource) {
	in.post(func(n *updates) {
		if mr.Generation != n.mr.Generation && in.interrupt != nil {
			in.interrupt() // the edit may fix a template that never ends
		}
		n.mr, n.orphaned = mr, n.orphaned || orphans(mr)
	})
}

// collect returns the pending updates and clears them, except for mr and orphaned.
func (in *inbox) collect() updates {
	in.mu.Lock()
	defer in.mu.Unlock()
	collected := in.updates
	in.updates.libraries, in.updates.hint = nil, hint{}
	return collected
}

// latest returns the newest version of the resource, which the runner may have yet to collect.
func (in *inbox) latest() (mr *v1alpha1.ManagedResource, orphaned bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.updates.mr, in.updates.orphaned
}

func (in *inbox) withQueue(use func(*queue)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	use(in.queue)
}

func (in *inbox) replaceQueue(q *queue) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queue = q
}

func (in *inbox) expectLate(late lateEvents) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.late = late
}

// take dequeues the next render that is due, unless generation is outdated. A later edit of the spec calls interrupt.
func (in *inbox) take(generation int64, now time.Time, interrupt func()) (w work, due bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.updates.mr.Generation != generation {
		return work{}, false
	}
	in.interrupt = interrupt
	return in.queue.take(now)
}

// onEdit registers interrupt to be called when the spec is edited.
func (in *inbox) onEdit(interrupt func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.interrupt = interrupt
}
