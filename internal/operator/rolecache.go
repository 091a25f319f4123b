package operator

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// errorWindow is how long to collect errors before stopping a role, so that every restart reports the same one.
const errorWindow = time.Second

// A roleCache is a manager's cache, run by the role itself. A manager that is stopped while it waits for its cache to
// sync spins and never returns, so the manager is started only once this cache has synced.
type roleCache struct {
	cache.Cache
	// stop ends the role.
	stop  func()
	clock clock.WithDelayedExecution

	mu    sync.Mutex
	fault error
}

// build is a cache.NewCacheFunc.
func (c *roleCache) build(config *rest.Config, options cache.Options) (cache.Cache, error) {
	if options.DefaultTransform == nil {
		options.DefaultTransform = cache.TransformStripManagedFields()
	}
	options.DefaultWatchErrorHandler = c.watchFailed
	var err error
	c.Cache, err = cache.New(config, options)
	return c, err
}

// Start only waits for ctx: the cache is already running when the manager calls it.
func (*roleCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// run fills the cache and keeps it current, past the end of ctx, until the returned function is called.
func (c *roleCache) run(ctx context.Context) (end func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		if err := c.Cache.Start(ctx); err != nil {
			c.fail(err)
		}
	})
	return func() { cancel(); running.Wait() }
}

// watchFailed fails the role if its first list of a kind is forbidden, as it would otherwise wait silently. A watch
// that has synced once retries after any error.
func (c *roleCache) watchFailed(ctx context.Context, r *toolscache.Reflector, err error) {
	if apierrors.IsForbidden(err) && r.LastSyncResourceVersion() == "" {
		c.fail(fmt.Errorf("%w; restore the feature's grants from deploy/features", err))
		return
	}
	toolscache.DefaultWatchErrorHandler(ctx, r, err)
}

func (c *roleCache) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault == nil {
		c.clock.AfterFunc(errorWindow, c.stop)
	}
	if c.fault == nil || err.Error() < c.fault.Error() {
		c.fault = err
	}
}

// failure returns why the cache ended its role, or nil.
func (c *roleCache) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fault
}
