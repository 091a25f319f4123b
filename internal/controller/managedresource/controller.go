// Package managedresource runs the cluster's ManagedResources. Each has a runner, a goroutine with its own queue, so
// that none can block another. Runners with the same service account share their watches, called sources.
package managedresource

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

// Options are the controller's settings.
type Options struct {
	// LibraryNamespace holds the libraries that are imported as lib/NAME/KEY.
	LibraryNamespace string
	Limits           jsonnet.Limits
	Clock            clock.WithDelayedExecution
}

type controller struct {
	log       logr.Logger
	clock     clock.Clock
	client    client.Client
	informer  cache.Informer
	libraries *managedresource.LibraryStore
	pool      *jsonnet.Pool
	kinds     *kinds
	tenants   *tenants
	hints     *hints
	statuses  statusWriter
	ownWrites *apply.OwnWrites
	shared    string

	mu      sync.Mutex
	runners map[types.NamespacedName]*runner
	stopped bool
	running sync.WaitGroup
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	c := &controller{
		log: mgr.GetLogger(), clock: options.Clock, client: mgr.GetClient(), pool: jsonnet.NewPool(options.Limits),
		shared: options.LibraryNamespace, runners: map[types.NamespacedName]*runner{},
	}
	c.statuses.client = c.client
	c.ownWrites = apply.NewOwnWrites(options.Clock)
	var err error
	if c.kinds, err = newKinds(mgr.GetConfig()); err != nil {
		return err
	}
	if c.hints, err = newHints(mgr.GetConfig(), c.clock, c.log); err != nil {
		return err
	}
	if c.tenants, err = newTenants(mgr.GetConfig(), c.clock, c.kinds, c.hints.complete); err != nil {
		return err
	}
	if c.libraries, err = managedresource.FollowLibraries(ctx, mgr.GetCache(), c.shared, c.libraryChanged); err != nil {
		return err
	}
	if c.informer, err = mgr.GetCache().GetInformer(ctx, &v1alpha1.ManagedResource{}); err != nil {
		return err
	}
	return mgr.Add(c)
}

// Start implements manager.Runnable.
func (c *controller) Start(ctx context.Context) error {
	defer c.pool.Close()
	if !toolscache.WaitForCacheSync(ctx.Done(), c.libraries.HasSynced) {
		return nil
	}
	gauges.controller.Store(c)
	defer gauges.controller.CompareAndSwap(c, nil)

	c.running.Go(func() { c.hints.run(ctx, c.tenants.invalidate, c.retryAffected) })
	_, err := c.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.observe(ctx, obj, true) },
		UpdateFunc: func(_, obj any) { c.observe(ctx, obj, true) },
		DeleteFunc: func(obj any) { c.observe(ctx, obj, false) },
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	c.running.Wait()
	return nil
}

// observe starts, updates or stops a resource's runner.
func (c *controller) observe(ctx context.Context, obj any, exists bool) {
	objectName, err := toolscache.DeletionHandlingObjectToName(obj)
	if err != nil {
		return
	}
	name := objectName.AsNamespacedName()
	mr, _ := obj.(*v1alpha1.ManagedResource)
	exists = exists && mr != nil && (mr.DeletionTimestamp == nil || hasFinalizer(mr))

	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.runners[name]
	if previous != nil {
		if exists && previous.uid == mr.UID {
			previous.inbox.update(mr)
			return
		}
		previous.stop()
	}
	if !exists || c.stopped {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	r := newRunner(c, mr, stop)
	c.runners[name] = r
	c.running.Go(func() {
		defer close(r.done)
		if previous != nil {
			<-previous.done // the two would write under one field manager
		}
		r.run(ctx)
		forgetCounters(name)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.runners[name] == r {
			delete(c.runners, name)
		}
	})
}

func (c *controller) eachRunner(visit func(*runner)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runners {
		visit(r)
	}
}

func (c *controller) libraryChanged(library types.NamespacedName) {
	c.eachRunner(func(r *runner) {
		if library.Namespace == c.shared || library.Namespace == r.name.Namespace {
			r.inbox.post(func(n *updates) { n.libraries = union(n.libraries, sets.New(library)) })
		}
	})
}

// retryAffected retries the watches and writes that a change to RBAC, service accounts or CRDs may affect.
func (c *controller) retryAffected(h hint) {
	if h.kinds {
		c.kinds.reset()
		c.statuses.reset()
	}
	c.tenants.recheck(h)
	c.eachRunner(func(r *runner) { r.inbox.post(func(n *updates) { n.hint.merge(h) }) })
}
