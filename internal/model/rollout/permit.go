package rollout

import (
	"fmt"
	"math"
	"time"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// HandoverTarget is the rollout target of a WorkerPool while the pool retires the installer's workers.
const HandoverTarget = "handover"

// ReasonHeld is the reason of a WorkerPool or a handover that waits for its policy.
const ReasonHeld = "HeldByRolloutPolicy"

// Permission is what a WorkerPool's policy lets happen to old Machines now.
type Permission struct {
	// Keep is how many old Machines must not start being replaced or removed. Drains is set if a Machine whose
	// replacement has started may be drained.
	Keep   int
	Drains bool
	// Wait says why the kept Machines wait.
	Wait string
}

// PermissionFor returns what a WorkerPool may do towards a target. If a policy names the pool, nothing is allowed until
// its status permits it. If the policy was removed during the rollout, nothing is allowed until a user releases the
// target. The policies must have been through Expire.
func PermissionFor(policies []v1alpha1.RolloutPolicy, pool *v1alpha1.WorkerPool, target string) Permission {
	ref := WorkerPoolRef(pool.Name)
	naming := PoliciesOf(policies, ref)
	if len(naming) == 0 && target != "" && pool.Status.GuardedTarget == target &&
		pool.Annotations[ReleasedAnnotation] != target {
		return Permission{Keep: math.MaxInt32,
			Wait: fmt.Sprintf("its RolloutPolicy went while Machines were still to go; put it under a policy again, "+
				"or go on with oc annotate workerpool %s -n %s %s=%s --overwrite", pool.Name, pool.Namespace,
				ReleasedAnnotation, target)}
	}
	p := Permission{Drains: true}
	for _, policy := range naming {
		status := StatusOf(policy, ref)
		if status == nil || status.Target != target || policy.Status.ObservedGeneration != policy.Generation {
			return Permission{
				Keep: math.MaxInt32,
				Wait: fmt.Sprintf("RolloutPolicy %s has yet to judge this; that is the work of the feature %s",
					policy.Name, Feature),
			}
		}
		if p.Wait = fmt.Sprintf("RolloutPolicy %s is in the state %s: %s", policy.Name, status.State,
			status.Message); status.Permit == nil {
			return Permission{Keep: math.MaxInt32, Wait: p.Wait}
		}
		p.Keep = max(p.Keep, int(status.Permit.Keep))
	}
	return p
}

// Expire returns copies of the policies with their expired permits withdrawn. A window thus ends even if the guard has
// stopped.
func Expire(policies []v1alpha1.RolloutPolicy, now time.Time) []v1alpha1.RolloutPolicy {
	var current []v1alpha1.RolloutPolicy
	for i := range policies {
		policy := policies[i].DeepCopy()
		for j := range policy.Status.Pools {
			switch status := &policy.Status.Pools[j]; {
			case status.Permit == nil:
			case !status.Permit.DrainUntil.IsZero() && now.After(status.Permit.DrainUntil.Time):
				status.Permit = nil
			case !status.Permit.StartUntil.IsZero() && now.After(status.Permit.StartUntil.Time):
				status.Permit.Keep = math.MaxInt32
			}
		}
		current = append(current, *policy)
	}
	return current
}
