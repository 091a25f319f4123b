package mco

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	mc "github.com/daytwo-dev/daytwo/internal/model/mco"
)

// The MCO retries a failed render after a wait that doubles from the first of these to the second.
const (
	firstRetry = 5 * time.Millisecond
	lastRetry  = 82 * time.Second
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// renders moves each pool's target. It never looks at a node, or at whether the pool is paused.
type renders struct {
	*Operator
	cache client.Reader

	mu sync.Mutex
	// gathering holds when each pool's changes are due. No other event's sync comes before that.
	gathering map[string]time.Time
}

func (o *Operator) addRenderer(mgr ctrl.Manager) error {
	r := &renders{Operator: o, cache: mgr.GetCache(), gathering: map[string]time.Time{}}
	configs := handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if !e.IsInInitialList {
				r.configChanged(ctx, q, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			r.configChanged(ctx, q, e.ObjectOld)
			r.configChanged(ctx, q, e.ObjectNew)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { r.configChanged(ctx, q, e.Object) },
	}
	pools := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			r.enqueue(q, e.Object.GetName(), !e.IsInInitialList)
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			before, after := e.ObjectOld.(*mcfgv1.MachineConfigPool), e.ObjectNew.(*mcfgv1.MachineConfigPool)
			r.enqueue(q, after.Name,
				!equality.Semantic.DeepEqual(before.Spec.MachineConfigSelector, after.Spec.MachineConfigSelector))
		},
	}
	return ctrl.NewControllerManagedBy(mgr).Named("mco-render").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 2,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry,
				lastRetry),
		}).
		Watches(&mcfgv1.MachineConfig{}, configs).Watches(&mcfgv1.MachineConfigPool{}, pools).Complete(r)
}

func (r *renders) configChanged(ctx context.Context, q queue, obj client.Object) {
	var pools mcfgv1.MachineConfigPoolList
	if err := r.cache.List(ctx, &pools); err != nil {
		klog.ErrorS(err, "Listing the pools of a MachineConfig", "config", obj.GetName())
	}
	config := obj.(*mcfgv1.MachineConfig)
	for _, pool := range pools.Items {
		if source := mc.Selects(&pool, config); source || metav1.IsControlledBy(config, &pool) {
			r.enqueue(q, pool.Name, source)
		}
	}
}

// enqueue asks for a sync after the delay. Gather says that the event may change what the pool renders.
func (r *renders) enqueue(q queue, pool string, gather bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); gather && r.gathering[pool].Before(now) {
		r.gathering[pool] = now.Add(r.RenderDelay)
	}
	q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKey{Name: pool}}, r.RenderDelay)
}

func (r *renders) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pool mcfgv1.MachineConfigPool
	var configs mcfgv1.MachineConfigList
	if err := errors.Join(r.cache.Get(ctx, req.NamespacedName, &pool), r.cache.List(ctx, &configs)); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.mu.Lock()
	left := time.Until(r.gathering[pool.Name])
	r.mu.Unlock()
	if left > 0 {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	return ctrl.Result{}, r.renderPool(ctx, &pool, configs.Items)
}

// renderPools renders every pool once, before any controller runs.
func (o *Operator) renderPools(ctx context.Context) error {
	var pools mcfgv1.MachineConfigPoolList
	var configs mcfgv1.MachineConfigList
	err := errors.Join(o.Client.List(ctx, &pools), o.Client.List(ctx, &configs))
	for _, pool := range pools.Items {
		err = errors.Join(err, o.renderPool(ctx, &pool, configs.Items))
	}
	return err
}

// renderPool is one sync. Whatever fails in it, a refusal by admission too, becomes RenderDegraded.
// A conflict does not, as the status is then written from the same stale copy.
func (o *Operator) renderPool(
	ctx context.Context, pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig,
) error {
	if mc.Skipped(pool) {
		return nil
	}
	settings, err := o.settings(ctx)
	if err != nil {
		return err
	}
	rendered, err := render(o.cluster(settings), pool, configs)
	if err == nil {
		err = o.target(ctx, pool, rendered, configs)
	}
	before, degraded := pool.DeepCopy(), condition{kind: mcfgv1.MachineConfigPoolRenderDegraded, holds: err != nil}
	if err != nil {
		degraded.message = fmt.Sprintf("Failed to render configuration for pool %s: %v", pool.Name, err)
	}
	degraded.set(pool)
	return errors.Join(err, o.writeStatus(ctx, before, pool))
}

// render returns the pool's next target, or why it must keep the one it has.
func render(
	cluster mc.UpdateSettings, pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig,
) (*mc.Config, error) {
	renderer := mc.NewRenderer(cluster.Version)
	next, err := renderer.Render(pool, configs, mc.ReleaseOf(configs))
	if err != nil {
		return nil, fmt.Errorf("could not generate rendered MachineConfig: %w", err)
	}
	present := named(configs, pool.Spec.Configuration.Name)
	if present == nil || !cluster.Version.ChecksAtRender() {
		return next, nil
	}
	prev, err := renderer.Load(present)
	if err != nil {
		return nil, err
	}
	if refusal := mc.Reconcilable(cluster, prev, next); refusal != nil {
		return nil, fmt.Errorf("could not generate rendered MachineConfig: %s", refusedAtRender(prev, next, refusal))
	}
	return next, nil
}

func named(configs []mcfgv1.MachineConfig, name string) *mcfgv1.MachineConfig {
	if i := slices.IndexFunc(configs, func(c mcfgv1.MachineConfig) bool { return c.Name == name }); i >= 0 {
		return &configs[i]
	}
	return nil
}

// target stores a rendered config and points the pool at it, with an update of the whole pool that
// is sent even if nothing has changed.
func (o *Operator) target(
	ctx context.Context, pool *mcfgv1.MachineConfigPool, rendered *mc.Config, configs []mcfgv1.MachineConfig,
) error {
	if named(configs, rendered.Name) == nil {
		config := rendered.MachineConfig()
		config.Annotations = map[string]string{
			mc.GeneratedByAnnotation:                                  controllerVersion,
			"machineconfiguration.openshift.io/release-image-version": o.Release,
		}
		config.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(pool, mcfgv1.GroupVersion.WithKind("MachineConfigPool")),
		}
		if err := o.Client.Create(ctx, &config); client.IgnoreAlreadyExists(err) != nil {
			return err
		} else if err == nil {
			o.events.normal(pool, "RenderedConfigGenerated",
				fmt.Sprintf("%s successfully generated (release version: %s, controller version: %s)", config.Name,
					o.Release, controllerVersion))
		}
	}
	next := pool.DeepCopy()
	next.Spec.Configuration = mcfgv1.MachineConfigPoolStatusConfiguration{
		ObjectReference: corev1.ObjectReference{Name: rendered.Name},
	}
	for _, source := range slices.Sorted(slices.Values(rendered.Sources)) {
		next.Spec.Configuration.Source = append(next.Spec.Configuration.Source,
			corev1.ObjectReference{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig", Name: source})
	}
	if err := o.Client.Update(ctx, next); err != nil {
		return err
	}
	*pool = *next
	return nil
}
