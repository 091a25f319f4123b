package workerpool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// markDelay lets the Machine API see a Machine's delete annotation before it sees the lower replica count.
	markDelay = time.Second
	// staleCacheDelay is how long to let a stale cache catch up.
	staleCacheDelay = 250 * time.Millisecond
	// pollInterval is for waits that no watch ends, such as for a cluster update or for another pool.
	pollInterval = 5 * time.Second
)

type reconciler struct {
	client       client.Client
	direct       client.WithWatch
	cached, live workloads.Observer
	workloads    *workloads.Reader
	events       events.EventRecorder
	health       feature.Health
	clock        clock.PassiveClock

	// marked is when each pool's delete annotations were first seen. Losing it only restarts markDelay.
	marked map[string]time.Time
	// busy has the pools that are replacing or removing Machines. The value is a note for a deleted pool, which has no
	// status.
	busy map[string]string
	// deleted maps the key of each pool whose deletion is not yet handled to a deletedPool.
	deleted sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var again time.Duration
	pool := &v1alpha1.WorkerPool{}
	err := r.cached.Get(ctx, request.NamespacedName, pool)
	switch {
	case apierrors.IsNotFound(err):
		again, err = r.afterDeletion(ctx, request)
	case err == nil:
		r.forgetEarlierDeletion(pool)
		again, err = r.reconcile(ctx, request, pool)
	}
	if stale(err) {
		return reconcile.Result{RequeueAfter: staleCacheDelay}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// stale reports whether a write failed because the object has changed since it was read.
func stale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
}

func (r *reconciler) reconcile(
	ctx context.Context, request reconcile.Request, pool *v1alpha1.WorkerPool,
) (time.Duration, error) {
	decide := func(state *cluster.State) workerpool.Decision { return workerpool.Decide(state, pool) }
	decision, err := r.decideCached(ctx, request, decide)
	if err != nil {
		return 0, err
	}
	if wait := r.markDelayLeft(pool.Name, decision); wait > 0 {
		return wait, r.report(ctx, pool, decision.Status)
	}
	if len(decision.Steps) > 0 && decision.Risk > workerpool.Safe {
		// The cache only shows that Machines need adding or removing. Which ones is decided from a live read.
		workloads.RemovalLock.Lock()
		defer workloads.RemovalLock.Unlock()
		cached := decision
		if decision, err = r.decideLive(ctx, pool, cached.Risk); err != nil {
			return 0, err
		}
		if !confirms(decision, cached) {
			return markDelay, nil
		}
	}
	if err = r.carryOut(ctx, pool, decision.Steps); len(decision.Steps) > 0 {
		delete(r.marked, pool.Name)
	}
	switch {
	case stale(err):
		return 0, err
	case refused(err):
		decision.Status = workerpool.Refused(decision.Status, err.Error())
	}
	if reportErr := r.report(ctx, pool, decision.Status); err == nil || !stale(reportErr) {
		err = errors.Join(err, reportErr)
	}
	if decision.Blocked || meta.IsStatusConditionTrue(decision.Status.Conditions, v1alpha1.PoolStalled) {
		return pollInterval, err
	}
	return 0, err
}

type decider func(*cluster.State) workerpool.Decision

// decideCached decides from the cache. It watches workloads only from the first removal that needs them until the pool
// stops reconciling.
func (r *reconciler) decideCached(
	ctx context.Context, request reconcile.Request, decide decider,
) (workerpool.Decision, error) {
	state := &cluster.State{}
	if err := r.cached.Observe(ctx, state, observed...); err != nil {
		return workerpool.Decision{}, err
	}
	decision := decide(state)
	if !meta.IsStatusConditionTrue(decision.Status.Conditions, v1alpha1.PoolReconciling) {
		r.workloads.Release(request)
	} else if decision.Risk == workerpool.Checked {
		if err := r.workloads.Cached(ctx, request, state); err != nil {
			return workerpool.Decision{}, err
		}
		decision = decide(state)
	}
	return decision, nil
}

// decideLive decides from uncached reads. It reads the pool last, and overwrites *pool with it.
func (r *reconciler) decideLive(
	ctx context.Context, pool *v1alpha1.WorkerPool, risk workerpool.Risk,
) (workerpool.Decision, error) {
	state, err := r.readLive(ctx, risk)
	if err != nil {
		return workerpool.Decision{}, err
	}
	var live v1alpha1.WorkerPool
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(pool), &live); err != nil {
		return workerpool.Decision{}, err
	}
	*pool = live
	return workerpool.Decide(state, pool), nil
}

func (r *reconciler) readLive(ctx context.Context, risk workerpool.Risk) (*cluster.State, error) {
	state := &cluster.State{}
	if risk == workerpool.Checked {
		if err := r.workloads.Live(ctx, state); err != nil {
			return nil, err
		}
	}
	return state, r.live.Observe(ctx, state, observed...)
}

// observed are the kinds that a decision reads, besides the workloads. MachineSets come before Machines, so that a
// replica count is never newer than the Machines it is compared with.
var observed = []string{
	"Infrastructure", "ClusterVersion", "MachineConfiguration", "MachineConfigPool", "OperatorConfig",
	"WorkerPool", "MachineAutoscaler", "MachineSet", "Machine", "Node", "RolloutPolicy",
	cluster.ClusterAutoscalers.GVK.Kind, cluster.AROClusters.GVK.Kind, cluster.BootImagesRead,
}

// confirms reports whether a live decision has steps that are safe to do now: they need no more data, and no more
// markDelay, than the cached decision did.
func confirms(live, cached workerpool.Decision) bool {
	return len(live.Steps) > 0 && live.Risk <= cached.Risk && (reliesOnMarks(cached) || !reliesOnMarks(live))
}

func reliesOnMarks(decision workerpool.Decision) bool {
	return slices.ContainsFunc(decision.Steps, func(step workerpool.Step) bool { return step.ReliesOnMarks })
}

func (r *reconciler) markDelayLeft(name string, decision workerpool.Decision) time.Duration {
	if !reliesOnMarks(decision) {
		delete(r.marked, name)
		return 0
	}
	if _, found := r.marked[name]; !found {
		r.marked[name] = r.clock.Now()
	}
	return markDelay - r.clock.Since(r.marked[name])
}

func (r *reconciler) forget(request reconcile.Request) {
	r.workloads.Release(request)
	if request.Namespace == workerpool.Namespace {
		delete(r.marked, request.Name)
		r.setBusy(request.Name, false, "")
		forgetMetrics(request.Name)
	}
}
