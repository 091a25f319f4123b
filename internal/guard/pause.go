package guard

import (
	"cmp"
	"strconv"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// OwnAnnotations are the pool annotations that only the guard may change. The same goes for rollout.GuardedLabel.
var OwnAnnotations = []string{rollout.ReleasedAnnotation, rollout.IDAnnotation, rollout.CanaryAnnotation}

// PoolWrite is an update of a MachineConfigPool that is about to be stored.
type PoolWrite struct {
	Old, New *mcfgv1.MachineConfigPool
	// ByGuard is set for the operator's own writes.
	ByGuard   bool
	Upgrading bool
	Now       time.Time
}

// Admit returns the pool as it is to be stored. The MCO reads the target and spec.paused from the same version of a
// pool, so the write that changes the target must also pause it. Admit is idempotent.
func Admit(w PoolWrite) *mcfgv1.MachineConfigPool {
	pool := w.New.DeepCopy()
	if !w.ByGuard {
		pool.Labels = restore(pool.Labels, w.Old.Labels, rollout.GuardedLabel)
		pool.Annotations = restore(pool.Annotations, w.Old.Annotations, OwnAnnotations...)
	}
	if !rollout.Guarded(pool) {
		return pool
	}
	if pool.Spec.Configuration.Name == "" {
		// A pool that is replaced by its manifest has no target until the next render, and would lose its approval.
		pool.Spec.Configuration = w.Old.Spec.Configuration
	}
	if pool.Spec.Configuration.Name != w.Old.Spec.Configuration.Name ||
		!equality.Semantic.DeepEqual(pool.Spec.NodeSelector, w.Old.Spec.NodeSelector) {
		// Even a config that was released before must wait, as nodes may have moved off it since. A new selector adds
		// nodes that have yet to update.
		beginRollout(pool, w.Old)
	}
	if w.Upgrading && yieldsToUpgrade(pool) {
		release(pool, 0)
	}
	saveMaxUnavailable(pool, w.Old)
	if !pool.Spec.Paused && rollout.PausedByGuard(w.Old) {
		pool.Annotations = restore(pool.Annotations, w.Old.Annotations, rollout.PausedAnnotation)
	}
	return SyncSpec(pool, w.Now)
}

// AdmitNew returns a new pool that a policy names, as it is to be created: guarded before its first render, and with
// nothing released, whatever guard annotations its manifest has.
func AdmitNew(written *mcfgv1.MachineConfigPool, now time.Time) *mcfgv1.MachineConfigPool {
	pool := written.DeepCopy()
	metav1.SetMetaDataLabel(&pool.ObjectMeta, rollout.GuardedLabel, "true")
	pool.Annotations = restore(pool.Annotations, nil, OwnAnnotations...)
	return SyncSpec(pool, now)
}

func restore(into, from map[string]string, keys ...string) map[string]string {
	for _, key := range keys {
		value, had := from[key]
		if delete(into, key); had && into == nil {
			into = map[string]string{key: value}
		} else if had {
			into[key] = value
		}
	}
	return into
}

func annotate(pool *mcfgv1.MachineConfigPool, key, value string) {
	metav1.SetMetaDataAnnotation(&pool.ObjectMeta, key, value)
}

// beginRollout starts a rollout that is not released. A pool's generation only grows, so the ID is never reused.
func beginRollout(pool, stored *mcfgv1.MachineConfigPool) {
	annotate(pool, rollout.IDAnnotation,
		short(object.Digest(stored.UID, stored.Generation, pool.Spec.Configuration.Name)))
	withdrawRelease(pool)
}

// release lets the target roll out. A maxUnavailable above 0 overrides the pool's own, for canaries.
func release(pool *mcfgv1.MachineConfigPool, maxUnavailable int) {
	annotate(pool, rollout.ReleasedAnnotation, pool.Spec.Configuration.Name)
	if delete(pool.Annotations, rollout.CanaryAnnotation); maxUnavailable > 0 {
		annotate(pool, rollout.CanaryAnnotation, strconv.Itoa(maxUnavailable))
	}
}

func withdrawRelease(pool *mcfgv1.MachineConfigPool) {
	delete(pool.Annotations, rollout.ReleasedAnnotation)
	delete(pool.Annotations, rollout.CanaryAnnotation)
}

// yieldsToUpgrade reports whether an upgrade would wait for the pool, and nobody has asked to hold it even so.
func yieldsToUpgrade(pool *mcfgv1.MachineConfigPool) bool {
	_, held := pool.Annotations[rollout.HoldAnnotation]
	return rollout.RequiredForUpgrade(pool) && !held
}

// saveMaxUnavailable records a maxUnavailable that a user sets during a canary as the value to restore afterwards.
func saveMaxUnavailable(pool, old *mcfgv1.MachineConfigPool) {
	_, capped := old.Annotations[rollout.SavedAnnotation]
	_, saved := pool.Annotations[rollout.SavedAnnotation]
	switch {
	case !capped:
	case maxUnavailableOf(pool) != maxUnavailableOf(old) &&
		maxUnavailableOf(pool) != pool.Annotations[rollout.CanaryAnnotation]:
		annotate(pool, rollout.SavedAnnotation, maxUnavailableOf(pool))
	case !saved && maxUnavailableOf(pool) == maxUnavailableOf(old):
		pool.Annotations = restore(pool.Annotations, old.Annotations, rollout.SavedAnnotation)
	}
}

func maxUnavailableOf(pool *mcfgv1.MachineConfigPool) string {
	if pool.Spec.MaxUnavailable == nil {
		return ""
	}
	return pool.Spec.MaxUnavailable.String()
}

// SyncSpec returns a guarded pool with the spec that its annotations call for. The webhook applies it to every write,
// so the fields keep their owners. The controller applies it only after a write that the webhook missed.
func SyncSpec(pool *mcfgv1.MachineConfigPool, now time.Time) *mcfgv1.MachineConfigPool {
	pool = pool.DeepCopy()
	switch {
	case !rollout.Released(pool) && !pool.Spec.Paused:
		pool.Spec.Paused = true
		annotate(pool, rollout.PausedAnnotation,
			cmp.Or(pool.Annotations[rollout.PausedAnnotation], now.UTC().Format(time.RFC3339)))
	case rollout.Released(pool) && !rollout.PausedBySRIOV(pool):
		liftPause(pool)
	}
	limit, capped := pool.Annotations[rollout.CanaryAnnotation]
	if !capped {
		restoreMaxUnavailable(pool)
		return pool
	}
	if _, saved := pool.Annotations[rollout.SavedAnnotation]; !saved {
		annotate(pool, rollout.SavedAnnotation, maxUnavailableOf(pool))
	}
	pool.Spec.MaxUnavailable = new(intstr.Parse(limit))
	return pool
}

// liftPause unpauses the pool only if the guard paused it.
func liftPause(pool *mcfgv1.MachineConfigPool) {
	pool.Spec.Paused = pool.Spec.Paused && !rollout.PausedByGuard(pool)
	delete(pool.Annotations, rollout.PausedAnnotation)
}

func restoreMaxUnavailable(pool *mcfgv1.MachineConfigPool) {
	pool.Spec.MaxUnavailable = rollout.OwnMaxUnavailable(pool)
	delete(pool.Annotations, rollout.SavedAnnotation)
}

// Adopt returns the pool with the label and annotations that put it under the guard. Nodes that have yet to start
// updating then wait as they would for a new target.
func Adopt(stored *mcfgv1.MachineConfigPool, nodes []corev1.Node, now time.Time) *mcfgv1.MachineConfigPool {
	pool := stored.DeepCopy()
	metav1.SetMetaDataLabel(&pool.ObjectMeta, rollout.GuardedLabel, "true")
	if pool.Spec.Paused && pool.Annotations[rollout.LeftAnnotation] == strconv.FormatInt(pool.Generation, 10) {
		annotate(pool, rollout.PausedAnnotation, now.UTC().Format(time.RFC3339))
	}
	delete(pool.Annotations, rollout.LeftAnnotation)
	delete(pool.Annotations, rollout.IDAnnotation)
	if release(pool, 0); len(progressOf(pool, nodes).pending) > 0 {
		beginRollout(pool, stored)
	}
	return pool
}

// Unguard returns the pool without the guard's label and annotations. It stays paused if its rollout would otherwise
// disrupt more nodes, unless an upgrade waits for it.
func Unguard(
	stored *mcfgv1.MachineConfigPool, nodes []corev1.Node, a Assessment, upgrading bool,
) *mcfgv1.MachineConfigPool {
	pool := stored.DeepCopy()
	open := pool.Annotations[rollout.IDAnnotation] != "" || !rollout.Released(pool)
	awaited := upgrading && yieldsToUpgrade(pool)
	stays := open && !awaited && len(a.summarize(progressOf(pool, nodes).starts(), pool.Name).effects) > 0
	ours := !pool.Spec.Paused || rollout.PausedByGuard(pool)
	if !rollout.PausedBySRIOV(pool) {
		liftPause(pool)
	}
	restoreMaxUnavailable(pool)
	delete(pool.Labels, rollout.GuardedLabel)
	delete(pool.Annotations, rollout.PausedAnnotation)
	pool.Annotations = restore(pool.Annotations, nil, OwnAnnotations...)
	if stays && ours {
		pool.Spec.Paused = true
		generation := stored.Generation
		if !stored.Spec.Paused || maxUnavailableOf(pool) != maxUnavailableOf(stored) {
			generation++
		}
		annotate(pool, rollout.LeftAnnotation, strconv.FormatInt(generation, 10))
	}
	return pool
}
