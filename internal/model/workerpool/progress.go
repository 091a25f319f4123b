package workerpool

import (
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// doneReplicas counts the Ready Machines that stay. A replacement counts only once the Machine it replaces is gone.
func doneReplicas(zones []*zone, rolling bool, ready func(*machinev1.Machine) bool) int {
	replacing := rolling || slices.ContainsFunc(zones, func(z *zone) bool { return len(z.released) > 0 })
	n := 0
	for _, z := range zones {
		staying := count(z.members, func(m *machinev1.Machine) bool {
			return ready(m) && (!replacing || !z.outdated(m))
		})
		n += max(min(staying, z.target)-len(z.released)-len(z.deleting), 0)
		if n -= max(len(z.members)-z.target, 0); z.target == 0 {
			n -= len(z.released) + len(z.deleting)
		}
	}
	return max(n, 0)
}

// ResumeCommand returns the command that ends a pool's pause.
func ResumeCommand(poolName string) string {
	return "oc -n " + Namespace + " patch workerpool " + poolName +
		` --type merge -p '{"spec":{"rollout":{"paused":null}}}'`
}

// hasPendingChanges reports whether the pool has Machines to replace, move or remove.
func hasPendingChanges(zones []*zone, rolling bool) bool {
	return slices.ContainsFunc(zones, func(z *zone) bool {
		return z.count != z.target || len(z.released) > 0 || rolling && slices.ContainsFunc(z.members, z.outdated)
	})
}

// keptUnderOnDelete returns the Machines that a rollout had released when the strategy became OnDelete. The user has to
// delete them.
func keptUnderOnDelete(zones []*zone, rolling bool) (machines []*machinev1.Machine) {
	for _, z := range zones {
		if !rolling {
			machines = append(machines, z.released...)
		}
	}
	return machines
}

// Since returns when the pool stopped being Ready for its current reason. The condition's lastTransitionTime does not
// change when only the reason does.
func Since(before, after v1alpha1.WorkerPoolStatus, now time.Time) metav1.Time {
	was := meta.FindStatusCondition(before.Conditions, v1alpha1.PoolReady)
	switch is := meta.FindStatusCondition(after.Conditions, v1alpha1.PoolReady); {
	case is.Status == metav1.ConditionTrue:
		return metav1.Time{}
	case was == nil || was.Reason != is.Reason:
		return metav1.NewTime(now.Truncate(time.Second))
	case before.Since.IsZero():
		return was.LastTransitionTime
	}
	return before.Since
}
