package workerpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// deletionGrace gives a tool that replaces a pool time to create it again, and an uninstall that deletes the pools
	// first time to delete the CRD.
	deletionGrace = 10 * time.Second
	// replaySeconds bounds the watch that looks for a deletion in the past.
	replaySeconds = 2
	crdName       = "workerpools.daytwo.dev"
)

// A deletedPool is a pool's state at its deletion, and when the controller saw the deletion.
type deletedPool struct {
	pool *v1alpha1.WorkerPool
	seen time.Time
}

// recordDeletion keeps the final state of a deleted pool. If the watch missed the deletion, the cached state may be
// stale, so none is kept.
func (r *reconciler) recordDeletion(e event.DeleteEvent) bool {
	if key := client.ObjectKeyFromObject(e.Object); e.DeleteStateUnknown {
		r.deleted.Delete(key)
	} else {
		r.deleted.Store(key, deletedPool{pool: e.Object.(*v1alpha1.WorkerPool), seen: r.clock.Now()})
	}
	return true
}

// forgetEarlierDeletion forgets the deletion of an earlier pool with the same name.
func (r *reconciler) forgetEarlierDeletion(pool *v1alpha1.WorkerPool) {
	key := client.ObjectKeyFromObject(pool)
	if known, found := r.deleted.Load(key); found && known.(deletedPool).pool.UID != pool.UID {
		r.deleted.CompareAndDelete(key, known)
	}
}

// afterDeletion removes the nodes of a deleted pool, if the pool asked for that at the time of its deletion.
func (r *reconciler) afterDeletion(ctx context.Context, request reconcile.Request) (time.Duration, error) {
	key, state := request.NamespacedName, &cluster.State{}
	if err := r.cached.Observe(ctx, state, "MachineSet"); err != nil {
		return 0, err
	}
	remains := workerpool.OrphanedSetsOf(state, key.Name)
	known, found := r.deleted.Load(key)
	if key.Namespace == workerpool.Namespace && remains.DeletionStarted() &&
		(!found || workerpool.DeletesNodes(known.(deletedPool).pool)) {
		r.deleted.CompareAndDelete(key, known)
		forgetMetrics(key.Name)
		return r.removeNodes(ctx, request)
	}
	r.forget(request)
	if key.Namespace != workerpool.Namespace || !found && remains.Confirmed == "" {
		r.deleted.Delete(key)
		return 0, nil
	}
	if !found {
		pool, err := r.replay(ctx, key, remains.Confirmed)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			return 0, r.carryOut(ctx, poolNamed(key),
				remains.CancelDeletion(
					"its pool was deleted while the operator was away, and the API server no longer knows "+
						"whether that was confirmed; "+
						"delete the set by hand, or create the pool and delete it again"))
		}
		if err != nil {
			return 0, err
		}
		known, _ = r.deleted.LoadOrStore(key, deletedPool{pool: pool, seen: r.clock.Now()})
	}
	wait, err := r.handleDeletion(ctx, known.(deletedPool), remains)
	if wait == 0 && err == nil {
		r.deleted.CompareAndDelete(key, known)
	}
	return wait, err
}

func (r *reconciler) handleDeletion(
	ctx context.Context, gone deletedPool, remains workerpool.OrphanedSets,
) (time.Duration, error) {
	pool := gone.pool
	if !workerpool.DeletesNodes(pool) {
		return 0, r.carryOut(ctx, pool,
			remains.CancelDeletion("its pool no longer confirmed their deletion when it was deleted"))
	}
	if wait := deletionGrace - r.clock.Since(gone.seen); wait > 0 {
		return wait, nil
	}
	state := &cluster.State{}
	if err := r.live.Observe(ctx, state, "MachineSet"); err != nil {
		return 0, err
	}
	remains = workerpool.OrphanedSetsOf(state, pool.Name)
	// If a new pool with the same name exists, it has adopted the nodes.
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(pool), &v1alpha1.WorkerPool{}); !apierrors.IsNotFound(err) {
		return 0, err
	}
	switch uninstalled, err := r.uninstalled(ctx, pool); {
	case err != nil:
		return 0, err
	case uninstalled:
		return 0, r.carryOut(ctx, pool, remains.CancelDeletion("its pool went along with the CRD"))
	}
	return 0, r.carryOut(ctx, pool, remains.StartDeletion())
}

func poolNamed(key client.ObjectKey) *v1alpha1.WorkerPool {
	return &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

// removeNodes does the next step in removing the MachineSets of a deleted pool.
func (r *reconciler) removeNodes(ctx context.Context, request reconcile.Request) (time.Duration, error) {
	pool := poolNamed(request.NamespacedName)
	cached, err := r.decideCached(ctx, request, func(state *cluster.State) workerpool.Decision {
		return workerpool.DecideDeletion(state, pool.Name)
	})
	if err != nil {
		return 0, err
	}
	r.reportRemoval(pool, cached)
	if wait := r.markDelayLeft(pool.Name, cached); wait > 0 || len(cached.Steps) == 0 {
		return cmp.Or(max(wait, 0), pollInterval), nil
	}
	workloads.RemovalLock.Lock()
	defer workloads.RemovalLock.Unlock()
	state, err := r.readLive(ctx, cached.Risk)
	if err != nil {
		return 0, err
	}
	// If a new pool with the same name exists, it has adopted the nodes.
	if err := r.live.Get(ctx, request.NamespacedName, &v1alpha1.WorkerPool{}); !apierrors.IsNotFound(err) {
		return 0, err
	}
	live := workerpool.DecideDeletion(state, pool.Name)
	if !confirms(live, cached) {
		return markDelay, nil
	}
	delete(r.marked, pool.Name)
	return 0, r.carryOut(ctx, pool, live.Steps)
}

// uninstalled reports whether the pool's CRD has been deleted, or is being deleted.
func (r *reconciler) uninstalled(ctx context.Context, pool *v1alpha1.WorkerPool) (bool, error) {
	crd := &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
	}
	if err := r.live.Get(ctx, client.ObjectKey{Name: crdName}, crd); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	return workerpool.MaybeDeletedWithCRD(pool, crd), nil
}

// replay finds the final state of a pool that was deleted while the operator was down, by watching from an old version.
func (r *reconciler) replay(ctx context.Context, key client.ObjectKey, since string) (*v1alpha1.WorkerPool, error) {
	from := &client.ListOptions{
		Raw: &metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: ptr.To[int64](replaySeconds)},
	}
	history, err := r.direct.Watch(ctx, &v1alpha1.WorkerPoolList{}, from, client.InNamespace(key.Namespace),
		client.MatchingFields{"metadata.name": key.Name})
	if err != nil {
		return nil, fmt.Errorf("looking for the deletion of WorkerPool %s: %w", key.Name, err)
	}
	defer history.Stop()
	var last *v1alpha1.WorkerPool
	for change := range history.ResultChan() {
		switch last = nil; change.Type {
		case apiwatch.Error:
			return nil, apierrors.FromObject(change.Object)
		case apiwatch.Deleted:
			last = change.Object.(*v1alpha1.WorkerPool)
		}
	}
	if last == nil {
		return nil, errors.New("the deletion of WorkerPool " + key.Name + " is not in the API server's history yet")
	}
	return last, nil
}
