package guard

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// WorkerPoolCase is the current state of a guarded WorkerPool.
type WorkerPoolCase struct {
	Rules Rules
	Pool  *v1alpha1.WorkerPool
	// Nodes are those of the pool's Machines.
	Nodes []corev1.Node
	// Handover and Approval may be nil.
	Handover *v1alpha1.HandoverStatus
	Approval *v1alpha1.RolloutApproval
	Now      time.Time
}

// DecideWorkerPool returns the verdict on a pool's move between zones, or else on its replacements, or else on the
// handover that it starts. The controllers of all three do only what the verdict's Permit allows.
func DecideWorkerPool(c WorkerPoolCase) Verdict {
	r := &machineRun{WorkerPoolCase: c}
	if !r.start() {
		return IdleVerdict(c.Rules, v1alpha1.RolloutIdle, "no replacement waits")
	}
	if c.Pool.Spec.Rollout.Paused {
		r.setState(v1alpha1.RolloutHeld, "the pool has rollout.paused set")
		r.Status.Remedy = workerpool.ResumeCommand(c.Pool.Name)
	} else if !r.onHold(c.Pool, "workerpool -n "+c.Pool.Namespace) && r.approved() && !r.soaking() {
		r.permit()
	}
	r.estimate()
	return r.Verdict
}

type machineRun struct {
	WorkerPoolCase
	*run
}

func (r *machineRun) start() bool {
	status := r.Pool.Status
	var target, summary string
	var work rollout.Work
	var changes []v1alpha1.FieldChange
	switch h := r.Handover; {
	case status.MovingReplicas > 0:
		target, work = status.Revision, rollout.Work{
			Nodes: int(status.MovingReplicas), AtOnce: 1, NodeTime: rollout.DrainTime,
		}
		summary = safetext.Count(work.Nodes, "Machine") + safetext.Plural(work.Nodes, " moves", " move") +
			" to other zones"
		changes = zoneChanges(status)
		r.capCanaries(target)
	case status.Revision != "":
		target, work = status.Revision, rollout.Work{
			Nodes: max(int(status.OutdatedReplicas), 1), AtOnce: 1, NodeTime: rollout.ReplacementTime,
		}
		summary = safetext.Count(work.Nodes, "Machine") + safetext.Plural(work.Nodes, " is replaced", " are replaced")
		changes = status.Changes
	case r.Pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire && h != nil && h.Remaining > 0 &&
		(h.Mode == v1alpha1.HandoverPaced || h.Mode == v1alpha1.HandoverImmediate):
		target, work = rollout.HandoverTarget, rollout.Work{
			Nodes: int(h.Remaining), AtOnce: 1, NodeTime: rollout.DrainTime,
		}
		summary = fmt.Sprintf("the handover retires %d of the installer's Machines", work.Nodes)
		if h.Mode == v1alpha1.HandoverImmediate {
			// All Machines are removed in one step, so there can be no canary.
			work.AtOnce, r.Rules.Spec.Canary = work.Nodes, nil
		}
	default:
		return false
	}
	id := r.Rules.Prior.Rollout
	if r.Rules.Prior.Target != target {
		id = short(object.Digest(r.Pool.UID, target, r.Now))
	}
	r.run = newRun(r.Rules, id, target, work, r.Now)
	r.Status.Plan, r.Status.Changes = summary, changes
	digest := ""
	if status.ObservedGeneration == r.Pool.Generation {
		digest = workerPoolDigest(r.Pool)
	}
	r.noteNeeds([]plan.Effect{{Kind: plan.Drain}, {Kind: plan.Delete}}, r.Approval, digest)
	r.trackCanaries(canaryChecks{
		nodes: r.Nodes, isCanary: r.isCanary, done: r.done, fault: func(*corev1.Node, time.Time) string { return "" },
	})
	if c := r.Status.Canary; c != nil && !c.Passed && c.Failure == "" && status.FailedReplicas > 0 {
		r.failCanary("a Machine of the pool has failed")
	}
	return true
}

// capCanaries limits the canaries of a move between zones to its stand-in nodes, as the move creates no others.
func (r *machineRun) capCanaries(target string) {
	offered := len(r.Pool.Status.StandIns)
	if prior := r.Rules.Prior; prior.Target == target && prior.Canary != nil {
		offered = max(offered, len(prior.Canary.Nodes))
	}
	if r.Rules.Spec.Canary != nil && offered < rollout.Canaries(r.Rules.Spec) {
		r.Rules.Spec.Canary = r.Rules.Spec.Canary.DeepCopy()
		r.Rules.Spec.Canary.Nodes = int32(max(offered, 1))
	}
}

// machinesToKeep returns how many old Machines must stay until the canaries have passed.
func (r *machineRun) machinesToKeep() int32 {
	if !r.inCanary() {
		return 0
	}
	return max(r.Status.Canary.Pending-int32(rollout.Canaries(r.Rules.Spec)), 0)
}

// isCanary accepts the first new or stand-in nodes, up to the number of canaries. In a handover these are the pool's
// nodes, which receive the pods from the installer's nodes.
func (r *machineRun) isCanary(*corev1.Node) bool { return r.canariesLeft() > 0 }

// done reports whether the old Machines that the canaries replace are gone. Only then do the canaries run their pods.
func (r *machineRun) done(*corev1.Node) bool {
	// Once the soak has started, any drain is of an unrelated Machine.
	draining := r.Pool.Status.DrainingReplicas > 0 && r.Status.Canary.SoakStarted.IsZero()
	if r.Status.Target == rollout.HandoverTarget {
		draining = r.Handover.Reason == handover.ReasonDraining
	}
	return r.Status.Pending <= r.machinesToKeep() && !draining
}

func (r *machineRun) permit() {
	open, starts := r.inWindow()
	if !starts {
		// No new replacement may start, but an existing one may finish if the window has time left for the drain.
		if rest, found := r.calendar().Next(r.Now, rollout.DrainTime); found && !rest.Start.After(r.Now) &&
			!rest.End.IsZero() {
			r.Status.Permit = &v1alpha1.RolloutPermit{
				Keep: r.Status.Pending, DrainUntil: storedTime(rest.End.Add(-rollout.DrainTime)),
			}
			r.recheck(rest.End.Add(-rollout.DrainTime + time.Millisecond))
		}
		return
	}
	r.setState(v1alpha1.RolloutRolling, "%s", r.Status.Plan)
	if r.inCanary() {
		var ahead []string
		for i := 0; i < len(r.Nodes) && r.Status.Target != rollout.HandoverTarget; i++ {
			if name := r.Nodes[i].Name; !slices.Contains(r.Pool.Status.StandIns, name) {
				ahead = append(ahead, name)
			}
		}
		r.beginCanary(ahead)
		r.setState(v1alpha1.RolloutInCanary, "%s, starting with %d",
			r.Status.Plan, r.Status.Canary.Pending-r.machinesToKeep())
	}
	r.Status.Permit = &v1alpha1.RolloutPermit{Keep: r.machinesToKeep()}
	if !open.End.IsZero() {
		r.Status.Permit.StartUntil, r.Status.Permit.DrainUntil =
			storedTime(open.End.Add(-r.work.NodeTime)), storedTime(open.End.Add(-rollout.DrainTime))
	}
}
