package explain

import (
	"maps"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

// pauseCause says who paused the pool, or returns nil. A pause that delays no update has the level OK.
func (q *explainer) pauseCause(pool *mcfgv1.MachineConfigPool, behind bool) *Cause {
	if !pool.Spec.Paused {
		return nil
	}
	cause := q.pauseOwner(pool)
	if !behind {
		cause.Level = OK
	} else if pool.Name == mco.Master {
		cause.detail(
			"While a change is held on master, the ClusterOperator machine-config degrades, and no upgrade completes.")
	}
	return cause
}

func (q *explainer) pauseOwner(pool *mcfgv1.MachineConfigPool) *Cause {
	const resume = "When its nodes may update, resume it"
	resumeCommand := rollout.ResumeCommand(command("%s", pool.Name))
	keys := slices.Sorted(maps.Keys(pool.Annotations))
	job := slices.IndexFunc(keys, func(key string) bool { return strings.HasSuffix(key, "appuio.io/upgrade-job") })
	write := q.lastWrite("MachineConfigPool", pool, evidence.Paused)
	switch {
	case rollout.LeftPaused(pool):
		return newCause(Waiting, "LeftPaused", "daytwo's rollout guard left pool %s paused when its RolloutPolicy went",
			pool.Name).
			remedy(resume, resumeCommand)
	case rollout.PausedByGuard(pool):
		began, _ := time.Parse(time.RFC3339, pool.Annotations[rollout.PausedAnnotation]) // A bad time is left out.
		cause := newCause(Waiting, "Guarded", "daytwo's rollout guard has held pool %s%s", pool.Name, since(began))
		if held := q.guardCause(rollout.PoolRef(pool.Name)); held != nil {
			return cause.because(held)
		}
		return cause.remedy("See whether the operator runs, and what its policy says", "daytwo status")
	case rollout.PausedBySRIOV(pool):
		return newCause(Waiting, "PausedBySRIOV",
			"the SR-IOV operator has paused pool %s for a drain of its own, and resumes it afterwards", pool.Name).
			remedy("Leave the pause, and see which node it works on",
				"oc get sriovnetworknodestates -n openshift-sriov-network-operator")
	case job >= 0:
		return newCause(Waiting, "PausedForUpgrade", "the upgrade controller has paused pool %s for its job %s",
			pool.Name, quote(pool.Annotations[keys[job]])).
			remedy("Leave the pause, and see when the job ends its delay", "oc get upgradejobs --all-namespaces")
	case write.Manager == "":
		return newCause(Waiting, "Paused", "pool %s is paused, and nothing records by whom", pool.Name).remedy(resume,
			resumeCommand)
	}
	text := resume
	if d, ok := evidence.DelivererOf(pool, write.Manager); ok {
		text += ". Do it in Git, or " + d.String() + " may pause it again"
	}
	return newCause(Waiting, "Paused", "pool %s was paused%s", pool.Name, setBy(pool, write)).remedy(text,
		resumeCommand)
}

// guard returns the policy that governs a pool, and what its status says of that pool.
func (q *explainer) guard(ref rollout.Ref) (*v1alpha1.RolloutPolicy, *v1alpha1.GuardedPool) {
	for _, policy := range rollout.PoliciesOf(q.State.RolloutPolicies, ref) {
		if status := rollout.StatusOf(policy, ref); status != nil {
			return policy, status
		}
	}
	return nil, nil
}

// guardCause reports what the rollout guard waits for, or returns nil if it holds nothing.
func (q *explainer) guardCause(ref rollout.Ref) *Cause {
	policy, status := q.guard(ref)
	if status == nil {
		return nil
	}
	cause := newCause(Waiting, string(status.State), "RolloutPolicy %s says: %s", policy.Name, quote(status.Message))
	if status.Estimate != "" {
		cause.detail("Estimate: " + quote(status.Estimate))
	}
	switch status.State {
	case v1alpha1.RolloutIdle, v1alpha1.RolloutRolling, v1alpha1.RolloutUnguarded:
		return nil
	case v1alpha1.RolloutAwaitingApproval:
		return cause.remedy("Read what waits, and release it", command("daytwo approve %s", string(ref)))
	case v1alpha1.RolloutAwaitingWindow, v1alpha1.RolloutFrozen:
		return cause.remedy("Wait. In an emergency, release it now, which is recorded",
			command("daytwo approve %s --now", string(ref)))
	case v1alpha1.RolloutCanaryFailed, v1alpha1.RolloutBlocked:
		cause.Level = Problem
	}
	if status.Remedy != "" {
		cause.remedy(quote(status.Remedy))
	}
	return cause
}
