package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// explainPool explains a pool, including the nodes that it selects but that another custom pool selects too.
func (q *explainer) explainPool(pool *mcfgv1.MachineConfigPool) Explanation {
	var contested []*Cause
	for _, node := range inOrder(q.nodes) {
		if slices.Contains(q.members.Ambiguous[node.Name], pool.Name) {
			contested = append(contested, q.diagnose.nodeCause(node))
		}
	}
	return q.explainPoolWith(pool, contested)
}

func (q *explainer) explainPoolWith(pool *mcfgv1.MachineConfigPool, more []*Cause) Explanation {
	ref, target, nodes := Ref{KindPool, pool.Name}, pool.Spec.Configuration.Name, q.members.Nodes[pool.Name]
	counts := mco.Count(nodes, target)
	behind := slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		s := mco.StateOf(&node)
		return s.Current != target || s.Desired != target
	})
	causes := ranked(append(q.poolCauses(pool, behind), more...)...)
	progress := fmt.Sprintf("%d of %s", counts.Updated, safetext.Count(counts.Machines, "node"))
	level, state, left := worst(OK, causes), "", ""
	switch {
	case !q.wasRead("Node"):
		state = fmt.Sprintf("says that %d of %s are updated", pool.Status.UpdatedMachineCount,
			safetext.Count(int(pool.Status.MachineCount), "node"))
	case behind && level == Problem && q.advances(pool):
		state = "is at " + progress + ", and will not finish"
	case behind && level == Problem:
		state = "is stuck at " + progress
	case behind && level == Waiting:
		state = "waits at " + progress
	case behind:
		left = q.timeLeft(pool, counts.Machines-counts.Updated)
		level, state = Working, "is updating, at "+progress+"; "+left
	case isTrue(pool, mcfgv1.MachineConfigPoolRenderDegraded) || target == "" || mco.Skipped(pool):
		state = "takes no changes"
	case level.Compare(Working) < 0:
		state = "has nothing to roll out"
	default:
		state = fmt.Sprintf("is up to date: %s %s %s", safetext.Count(counts.Machines, "node"),
			safetext.Plural(counts.Machines, "runs", "run"), target)
		if pool.Spec.Paused {
			state += ", and it is paused"
		}
	}
	e := newExplanation(ref, level, state, causes)
	if e.TimeLeft = left; behind && q.wasRead("MachineConfig") {
		timeline := q.past.timeline(pool)
		e.Rollouts = []Rollout{q.past.detailed(pool, timeline[len(timeline)-1], "What changes")}
	}
	return e
}

func (q *explainer) poolCauses(pool *mcfgv1.MachineConfigPool, behind bool) []*Cause {
	target, nodes := pool.Spec.Configuration.Name, q.members.Nodes[pool.Name]
	if mco.Skipped(pool) {
		return []*Cause{
			newCause(Problem, "EmptySelector", "pool %s has an empty selector, so the Machine Config Operator skips it",
				pool.Name).
				remedy("Give it a nodeSelector and a machineConfigSelector"+q.gitHint("MachineConfigPool", pool),
					command("oc edit machineconfigpool %s", pool.Name)),
		}
	}
	causes := append([]*Cause{q.renderCause(pool), q.pauseCause(pool, behind)}, q.otherConditions(pool)...)
	schedule := mco.Schedule(pool, nodes, target, "")
	var atWork, blockers []*Cause
	for i := range nodes {
		cause := q.diagnose.nodeCause(&nodes[i])
		if s := mco.StateOf(&nodes[i]); s.Unavailable() && (s.Done() || s.Degraded()) {
			blockers = append(blockers, cause)
		} else {
			atWork = append(atWork, cause)
		}
	}
	if behind && schedule.Stalled && len(blockers) > 0 {
		blockers = []*Cause{q.stallCause(pool, schedule, len(blockers)).because(blockers...)}
	}
	if len(schedule.Start) > 0 && len(schedule.InProgress) == 0 {
		causes = append(causes, q.notStarted(pool, schedule.Start[0]))
	}
	return slices.Concat(causes, atWork, blockers)
}

// stallCause explains a rollout that is stalled by unavailable nodes.
func (q *explainer) stallCause(pool *mcfgv1.MachineConfigPool, schedule mco.Rollout, down int) *Cause {
	target := pool.Spec.Configuration.Name
	othersWait := slices.ContainsFunc(q.members.Nodes[pool.Name], func(node corev1.Node) bool {
		s := mco.StateOf(&node)
		return s.Ready && s.Desired != target
	})
	if !othersWait {
		return newCause(Problem, "OnlyUnavailableLeft",
			"the nodes that are left are unavailable, and the Machine Config Operator starts none such")
	}
	cause := newCause(Problem, "MaxUnavailable",
		"no node can start: maxUnavailable is %d, and %s %s unavailable already",
		schedule.Limit, safetext.Count(down, "node"), safetext.Plural(down, "is", "are"))
	// Do not suggest raising maxUnavailable on the control plane, where one more node down loses etcd's quorum; after a
	// failure, as the next node may fail too; or during a canary, for which the guard has lowered it.
	_, canary := pool.Annotations[rollout.SavedAnnotation]
	if !canary && (mco.IsCustom(pool.Name) || pool.Name == mco.Worker) &&
		mco.Count(q.members.Nodes[pool.Name], target).Degraded == 0 {
		cause.remedy(
			"If the workloads can spare one more node, let the others go on meanwhile, "+
				"and lower it again afterwards"+q.gitHint("MachineConfigPool", pool),
			command("oc patch machineconfigpool %s --type merge -p %s", pool.Name,
				`{"spec":{"maxUnavailable":`+strconv.Itoa(schedule.Limit-schedule.Capacity+1)+`}}`))
	}
	return cause
}

// advances reports whether some node of the pool is making progress in its update.
func (q *explainer) advances(pool *mcfgv1.MachineConfigPool) bool {
	schedule := mco.Schedule(pool, q.members.Nodes[pool.Name], pool.Spec.Configuration.Name, "")
	return slices.ContainsFunc(schedule.InProgress, func(name string) bool {
		cause := q.diagnose.nodeCause(q.nodes[name])
		return cause != nil && cause.Level == Working
	})
}

// notStarted explains why a node that could start has not. A short delay is normal, and gives nil.
func (q *explainer) notStarted(pool *mcfgv1.MachineConfigPool, node string) *Cause {
	cause := newCause(Waiting, "NotStarted", "node %s could start, and the Machine Config Operator has not started it",
		node)
	if slices.Contains(q.State.LayeredPools, pool.Name) {
		return cause.because(
			newCause(Waiting, "ImageBuild", "pool %s builds its own image, and nodes wait for that", pool.Name).
				quoting(q.poolReport(pool, mcfgv1.MachineConfigPoolUpdating)).remedy("See how the build stands",
				"oc get machineosbuilds"))
	}
	for _, pod := range q.podsIn[mco.Namespace] {
		if pod.Labels["k8s-app"] == "machine-config-controller" && !isReady(pod) {
			return cause.because(q.diagnose.unreadyPod(pod))
		}
	}
	active := q.lastWrite("MachineConfigPool", pool, evidence.Content).Time
	for _, event := range q.Evidence.Events {
		if event.Name == pool.Name || q.members.Pool[event.Name] == pool.Name {
			active = latest(active, event.Time)
		}
	}
	if active.IsZero() || q.Now.Sub(active) < time.Minute {
		return nil
	}
	return cause.detail("The last sign of work was at "+FormatTime(active)+". It normally takes seconds.").
		remedy("If this lasts, read the controller's log", controllerLog())
}

// otherConditions quotes faults that only the pool reports, such as a failed image build.
func (q *explainer) otherConditions(pool *mcfgv1.MachineConfigPool) []*Cause {
	known := []mcfgv1.MachineConfigPoolConditionType{
		mcfgv1.MachineConfigPoolRenderDegraded, mcfgv1.MachineConfigPoolDegraded,
	}
	if mco.Count(q.members.Nodes[pool.Name], "").Degraded > 0 {
		known = append(known, mcfgv1.MachineConfigPoolNodeDegraded)
	}
	var causes []*Cause
	for _, c := range pool.Status.Conditions {
		if c.Status == corev1.ConditionTrue && strings.HasSuffix(string(c.Type), "Degraded") &&
			!slices.Contains(known, c.Type) {
			causes = append(causes,
				newCause(Problem, Unrecognised, "pool %s has been %s%s, for a reason that daytwo does not recognise",
					pool.Name, c.Type, since(c.LastTransitionTime.Time)).
					quoting(q.poolReport(pool, c.Type)).remedy("Read all that the pool says",
					command("oc describe machineconfigpool %s", pool.Name)))
		}
	}
	return causes
}

func (q *explainer) timeLeft(pool *mcfgv1.MachineConfigPool, left int) string {
	nodeTime, measured := q.record.NodeTime(pool.Name, q.actionOf(pool))
	work := rollout.Work{Nodes: left, AtOnce: mco.MaxUnavailable(pool, len(q.members.Nodes[pool.Name])),
		NodeTime: nodeTime}
	text := rollout.About(work.Estimate(rollout.Calendar{}, q.Now).Duration) + " left"
	if !measured {
		text += ", at an assumed " + strconv.Itoa(int(nodeTime.Minutes())) + " min a node"
	}
	// Only the guard knows of windows and of a canary's soak.
	if policy, status := q.guard(rollout.PoolRef(pool.Name)); status != nil && status.Estimate != "" &&
		(len(policy.Spec.Windows)+len(policy.Spec.Freezes) > 0 || policy.Spec.Canary != nil) {
		text += "; under RolloutPolicy " + policy.Name + ", " + quote(status.Estimate)
	}
	return text
}

// actionOf returns the most disruptive action that the pool's present rollout takes on a node.
func (q *explainer) actionOf(pool *mcfgv1.MachineConfigPool) rollout.Action {
	if recorded := q.record.Of(pool.Name); len(recorded) > 0 &&
		recorded[len(recorded)-1].Target == pool.Spec.Configuration.Name {
		return recorded[len(recorded)-1].Action
	}
	from := q.startingConfigs(pool)
	if len(from) == 0 {
		return rollout.Unknown
	}
	switch outcome, known := q.outcome(from[0], pool.Spec.Configuration.Name); {
	case !known:
		return rollout.Unknown
	case outcome.Reboot:
		return rollout.Reboot
	case outcome.Drain:
		return rollout.Drain
	}
	return rollout.NoDrain
}

func (q *index) outcome(from, to string) (outcome mco.Outcome, known bool) {
	prev, next := q.load(from), q.load(to)
	if prev == nil || next == nil {
		return mco.Outcome{}, false
	}
	outcome, known = q.outcomes[[2]string{from, to}]
	if !known {
		outcome = mco.Update(q.rules, prev, next)
		q.outcomes[[2]string{from, to}] = outcome
	}
	return outcome, true
}

func conditionOf(
	pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType,
) mcfgv1.MachineConfigPoolCondition {
	for _, c := range pool.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return mcfgv1.MachineConfigPoolCondition{}
}

func isTrue(pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) bool {
	return conditionOf(pool, kind).Status == corev1.ConditionTrue
}

func (q *index) poolReport(pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) string {
	return q.Evidence.Reports[evidence.ReportKey("MachineConfigPool", pool.Name, string(kind))]
}
