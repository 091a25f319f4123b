package operator

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

// role is one of the two ways in which a feature runs.
type role string

const (
	serveRole role = "serve"
	leadRole  role = "lead"
)

// shutdownTimeout is how long a role's controllers get to finish, within a pod's 30 s of grace.
const shutdownTimeout = 20 * time.Second

func (p *process) env(f feature.Feature, r role) feature.Env {
	key := func() []byte { return p.webhooks.certificates.signingKey() }
	return feature.Env{
		Namespace: p.Namespace, Clock: p.clock, Health: p.health.reporter(f.Name, r), Proxy: p.proxyFor, Signer: key,
	}
}

// runRole runs one role under a new manager, until ctx ends or the role fails.
func (p *process) runRole(ctx context.Context, f feature.Feature, r role, restConfig *rest.Config) error {
	work := f.Serve
	if r == leadRole {
		work = f.Lead
	}
	running := roleState{State: v1alpha1.FeatureRunning}
	if work.Setup == nil {
		p.health.setRole(f.Name, r, running)
		<-ctx.Done()
		return ctx.Err()
	}
	defer p.health.clear(f.Name, r)
	if work.Stopped != nil {
		defer work.Stopped()
	}

	log := p.log.WithName(f.Name)
	ctx, stop := context.WithCancel(logr.NewContext(ctx, log))
	defer stop()
	handlers := map[string]http.Handler{}
	env := p.env(f, r)
	env.Webhook = func(path string, handler http.Handler) { handlers[path] = handler }

	cached := &roleCache{stop: stop, clock: p.clock}
	mgr, err := p.newManager(restConfig, work, env, cached, log)
	if err != nil {
		return err
	}
	if err := work.Setup(ctx, maskedManager{mgr}, env); err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		// Controllers start their informers after this point. After a failure, wait for them before reporting recovery.
		if r == leadRole && p.health.hasFailed(f.Name, r) {
			p.pause(ctx, pollInterval, nil)
		}
		if cached.WaitForCacheSync(ctx) && cached.failure() == nil {
			defer p.webhooks.serve(handlers)()
			p.setRole(f, r, running)
			<-ctx.Done()
		}
		return nil
	})); err != nil {
		return err
	}
	defer cached.run(ctx)()
	if cached.WaitForCacheSync(ctx) {
		err = mgr.Start(ctx)
	}
	return cmp.Or(cached.failure(), err, ctx.Err())
}

func (p *process) newManager(
	restConfig *rest.Config, work feature.Role, env feature.Env, cached *roleCache, log logr.Logger,
) (manager.Manager, error) {
	var cacheOptions cache.Options
	if work.Cache != nil {
		cacheOptions = work.Cache(env)
	}
	return manager.New(restConfig, manager.Options{
		Scheme:                  p.scheme,
		Logger:                  log,
		Cache:                   cacheOptions,
		NewCache:                cached.build,
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		Controller:              config.Controller{SkipNameValidation: ptr.To(true)},
		GracefulShutdownTimeout: ptr.To(shutdownTimeout),
	})
}
