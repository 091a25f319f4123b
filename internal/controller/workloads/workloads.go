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

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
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
	cache   cache.Cache
	stop    context.CancelFunc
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

// Live reads from the API server, as a step that removes capacity must.
func (r *Reader) Live(ctx context.Context, state *cluster.State) error {
	return read(state, func(list client.ObjectList) error { return ListTrimmed(ctx, r.mgr.GetAPIReader(), list) })
}

// Cached reads from a watch, which it starts if need be and keeps open for the
// request until Release. What it fills in must not be modified.
func (r *Reader) Cached(ctx context.Context, request reconcile.Request, state *cluster.State) error {
	watched, err := r.acquire(request)
	if err != nil {
		return fmt.Errorf("watching workloads: %w", err)
	}
	if !watched.WaitForCacheSync(ctx) {
		r.Release(request)
		return errors.New("the watch on pods, disruption budgets, claims and volumes did not start; " +
			"check that the operator may list and watch them")
	}
	err = read(state, func(list client.ObjectList) error {
		return watched.List(ctx, list, client.UnsafeDisableDeepCopy)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pods = len(state.Pods)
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
	if len(r.users) == 0 && r.cache != nil {
		r.stop()
		r.cache = nil
	}
}

func (r *Reader) acquire(request reconcile.Request) (cache.Cache, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cache == nil {
		watched, err := r.newCache()
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(r.running)
		r.cache, r.stop = watched, stop
		go func() {
			if err := watched.Start(ctx); err != nil {
				log.FromContext(ctx).Error(err, "The watch on workloads ended")
			}
		}()
	}
	r.users[request] = true
	return r.cache, nil
}

func (r *Reader) newCache() (cache.Cache, error) {
	watched, err := cache.New(r.mgr.GetConfig(), cache.Options{
		Scheme: r.mgr.GetScheme(), Mapper: r.mgr.GetRESTMapper(), HTTPClient: r.mgr.GetHTTPClient(),
		DefaultTransform: Trim,
	})
	if err != nil {
		return nil, err
	}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { r.changed() },
		UpdateFunc: func(_, _ any) { r.changed() },
		DeleteFunc: func(any) { r.changed() },
	}
	for _, kind := range []client.Object{
		&corev1.Pod{}, &policyv1.PodDisruptionBudget{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
	} {
		informer, err := watched.GetInformer(r.running, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, err
		}
	}
	return watched, nil
}

func (r *Reader) changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for request := range r.users {
		r.queue.AddAfter(request, batchDelay+time.Duration(r.pods)*batchDelayPerPod)
	}
}
