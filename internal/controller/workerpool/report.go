package workerpool

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// report writes the status if it has changed, and emits events for new problems.
func (r *reconciler) report(ctx context.Context, pool *v1alpha1.WorkerPool, status v1alpha1.WorkerPoolStatus) error {
	after := pool.DeepCopy()
	conditions := after.Status.Conditions
	for _, condition := range status.Conditions {
		condition.ObservedGeneration = status.ObservedGeneration
		meta.SetStatusCondition(&conditions, condition)
	}
	after.Status = status
	after.Status.Conditions, after.Status.Since = conditions, workerpool.Since(pool.Status, status, r.clock.Now())
	if pool.Namespace == workerpool.Namespace {
		recordMetrics(after)
		r.setBusy(pool.Name, meta.IsStatusConditionTrue(conditions, v1alpha1.PoolReconciling) &&
			status.Replicas > status.DesiredReplicas, "")
	}
	if equality.Semantic.DeepEqual(pool.Status, after.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, after); err != nil {
		return err
	}
	r.emitEvents(pool.Status, after)
	return nil
}

func (r *reconciler) emitEvents(before v1alpha1.WorkerPoolStatus, pool *v1alpha1.WorkerPool) {
	warn := func(reason, message string) {
		r.events.Eventf(pool, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s",
			safetext.Truncate(message, safetext.EventLimit))
	}
	was, now := meta.FindStatusCondition(before.Conditions, v1alpha1.PoolStalled),
		meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.PoolStalled)
	if now.Message != "" && (was == nil || was.Message != now.Message) {
		warn(now.Reason, now.Message)
	}
	fresh := slices.DeleteFunc(slices.Clone(pool.Status.Warnings), func(warning string) bool {
		return slices.Contains(before.Warnings, warning)
	})
	if len(fresh) > 0 {
		warn("CheckSpec", strings.Join(fresh, ". "))
	}
}

// setBusy updates the operator's Progressing condition for a pool, and reports whether anything changed.
func (r *reconciler) setBusy(name string, busy bool, remark string) bool {
	if old, was := r.busy[name]; was == busy && old == remark {
		return false
	}
	if delete(r.busy, name); busy {
		r.busy[name] = remark
	}
	var message string
	if names := slices.Sorted(maps.Keys(r.busy)); len(names) > 0 {
		for i, name := range names {
			if r.busy[name] != "" {
				names[i] += " (" + r.busy[name] + ")"
			}
		}
		message = "Machines are being replaced or removed in WorkerPool " + strings.Join(names, ", ")
	}
	r.health.Progressing("WorkerPools", message)
	return true
}

// reportRemoval reports what blocks the removal of a deleted pool's nodes, in an event and in the operator's
// conditions, as the pool has no status any more.
func (r *reconciler) reportRemoval(pool *v1alpha1.WorkerPool, decision workerpool.Decision) {
	if !decision.Blocked {
		r.setBusy(pool.Name, true, "deleted")
		return
	}
	wait := decision.Waiting()
	if message := safetext.Truncate(wait.Message, safetext.EventLimit); r.setBusy(pool.Name, true,
		"deleted; "+message) {
		r.events.Eventf(pool, nil, corev1.EventTypeWarning, wait.Reason, "RemoveNodes", "%s", message)
	}
}
