// Package workloads reads what decides whether a node can be drained: pods,
// disruption budgets, claims and volumes. These are the bulk of a cluster, so
// they are watched only while a controller has a Machine to remove.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Workload changes are batched into one reconcile. The delay grows with the number of pods, as a reconcile's cost does,
// so that CPU use stays level during a long wait.
const (
	batchDelay       = time.Second
	batchDelayPerPod = time.Millisecond
)

// RemovalLock is locked from the live read that shows a node is safe to remove until the write. Otherwise the handover
// and a WorkerPool could each rely on the node that the other is removing.
var RemovalLock sync.Mutex

// Reader fills in a cluster.State's Pods, Budgets, Claims and Volumes. It is also a source.Source, which its controller
// must watch: when a workload changes, it enqueues every request that is using the watch.
type Reader struct {
	mgr manager.Manager

	mu      sync.Mutex
	running context.Context
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	users   map[reconcile.Request]bool
	watch   *watch
	pods    int
}

var _ source.Source = (*Reader)(nil)

// New returns a Reader that watches nothing yet.
func New(mgr manager.Manager) *Reader {
	return &Reader{mgr: mgr, users: map[reconcile.Request]bool{}}
}

// Start implements source.Source.
func (r *Reader) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.queue = ctx, queue
	return nil
}

// String names the source in the log.
func (r *Reader) String() string { return "workloads" }

// Live reads from the API server, as a step that removes capacity must. What it fills in must not be modified.
func (r *Reader) Live(ctx context.Context, state *cluster.State) error {
	var cached toolscache.Store
	r.mu.Lock()
	if r.watch != nil {
		cached = r.watch.pods
	}
	r.mu.Unlock()
	api := r.mgr.GetAPIReader()
	var err error
	if state.Pods, err = listPods(ctx, api, cached); err != nil {
		return fmt.Errorf("reading workloads: %w", err)
	}
	return readConstraints(state, func(list client.ObjectList) error { return ListTrimmed(ctx, api, list) })
}

// Cached calls Watch, and reads from its cache. What it fills in must not be modified.
func (r *Reader) Cached(ctx context.Context, request reconcile.Request, state *cluster.State) error {
	watched, err := r.acquire(request)
	if err != nil {
		return err
	}
	if !watched.WaitForCacheSync(ctx) {
		r.Release(request)
		return errors.New("the watch on pods, disruption budgets, claims and volumes did not start; " +
			"check that the operator may list and watch them")
	}
	state.Pods = watched.listPods()
	r.mu.Lock()
	r.pods = len(state.Pods)
	r.mu.Unlock()
	return readConstraints(state, func(list client.ObjectList) error {
		return watched.List(ctx, list, client.UnsafeDisableDeepCopy)
	})
}

// Watch starts the watch if need be, and keeps it open for the request until Release.
func (r *Reader) Watch(request reconcile.Request) error {
	_, err := r.acquire(request)
	return err
}

// Watching reports whether the request keeps the watch open.
func (r *Reader) Watching(request reconcile.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.users[request]
}

// Release ends the request's use of the watch. When the last user is released, the watch stops and its cache is freed.
func (r *Reader) Release(request reconcile.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.users, request)
	if len(r.users) == 0 && r.watch != nil {
		r.watch.stop()
		r.watch = nil
	}
}

func (r *Reader) acquire(request reconcile.Request) (*watch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watch == nil {
		watched, err := startWatch(r.running, r.mgr, r.changed)
		if err != nil {
			return nil, fmt.Errorf("watching workloads: %w", err)
		}
		r.watch = watched
	}
	r.users[request] = true
	return r.watch, nil
}

func (r *Reader) changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for request := range r.users {
		r.queue.AddAfter(request, batchDelay+time.Duration(r.pods)*batchDelayPerPod)
	}
}
