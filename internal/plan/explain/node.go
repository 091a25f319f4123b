package explain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// diagnoser finds what is wrong with one node or Machine.
type diagnoser struct {
	*index
	// machinesOnly skips the problems of a Machine's node, as the explanation of the node's pool covers them.
	machinesOnly bool
}

// postConfigAction is Rebooting from the moment a node is told to reboot until its daemon runs again, from 4.15.
const postConfigAction = "machineconfiguration.openshift.io/post-config-action"

func (q *explainer) explainNode(node *corev1.Node) Explanation {
	ref, s, pool := Ref{KindNode, node.Name}, mco.StateOf(node), q.pools[q.members.Pool[node.Name]]
	causes, updating := ranked(q.diagnose.nodeCause(node)), s.Current != s.Desired
	waits := pool != nil && !updating && s.Current != pool.Spec.Configuration.Name
	if waits && len(causes) == 0 {
		causes = ranked(q.poolCauses(pool, true)...)
	}
	level, state := worst(OK, causes), ""
	switch {
	case updating && level == Problem:
		state = "is stuck in its update"
	case updating && level == Waiting:
		state = "waits in its update"
	case updating:
		level, state = Working, "is "+Step(node)
	case waits && !s.Unavailable():
		level, state = Waiting, "waits its turn to update"
	case level.Compare(Working) < 0:
		state = "is not well"
	case level == Working:
		state = "is at work: " + causes[0].Text
	case pool == nil:
		state = "is Ready, and in no pool"
	default:
		state = "is Ready and up to date in pool " + pool.Name
	}
	e := newExplanation(ref, level, state, causes)
	if pool == nil {
		return e
	}
	timeline := q.past.timeline(pool)
	if updating || waits {
		next := timeline[len(timeline)-1]
		if next.From = []string{s.Current}; updating && next.To != s.Desired {
			next = Rollout{From: next.From, To: s.Desired, State: Running}
		}
		// What the operator recorded may be of nodes that started from another config.
		next.recorded, next.Actions = nil, nil
		e.Rollouts = append(e.Rollouts, q.past.detailed(pool, next, "What changes on this node"))
	}
	if !updating {
		q.past.lastReboot(&e, node, pool, timeline)
	}
	return e
}

// Step says how far a node is in its update: starting, draining, rebooting or updating.
func Step(node *corev1.Node) string {
	switch s := mco.StateOf(node); {
	case isDraining(node):
		return "draining"
	case node.Annotations[postConfigAction] == "Rebooting" || !capacity.Ready(node):
		return "rebooting"
	case s.State == mco.StateDone:
		return "starting"
	}
	return "updating"
}

func isDraining(node *corev1.Node) bool {
	request := node.Annotations[mco.DesiredDrainAnnotation]
	return strings.HasPrefix(request, "drain-") && request != node.Annotations[mco.LastAppliedDrainAnnotation]
}

// nodeCause returns what is wrong with a node, or what it is doing, or nil if it is healthy and idle.
func (q *diagnoser) nodeCause(node *corev1.Node) *Cause {
	s, machine := mco.StateOf(node), q.machines[node.Name]
	switch rivals := q.members.Ambiguous[node.Name]; {
	case rivals != nil:
		return q.severalPoolsCause(node, rivals)
	case machine != nil && machine.DeletionTimestamp != nil:
		return q.deletionCause(machine)
	case s.Degraded():
		return q.faultCause(node, s)
	case q.isGone(s.Current):
		return q.goneCause(node, s.Current)
	case q.isGone(s.Desired):
		return q.goneCause(node, s.Desired)
	case s.Desired != "" && !s.Done():
		return q.updateCause(node, s)
	}
	if cause := q.healthCause(node); cause != nil {
		return cause
	}
	if s.Current == "" && q.members.Pool[node.Name] != "" {
		return newCause(q.levelAfter(node.CreationTimestamp.Time, stepTimeout, Working), "DaemonSilent",
			"the daemon of node %s has not yet said which config it runs", node.Name).
			remedy("If this lasts, read the daemon's log", daemonLog(node.Name))
	}
	return q.cordonCause(node)
}

func (q *diagnoser) severalPoolsCause(node *corev1.Node, rivals []string) *Cause {
	cause := newCause(Problem, "SeveralPools", "node %s gets no update, as the pools %s all select it", node.Name,
		safetext.List(rivals, listed))
	for _, name := range rivals {
		selector := q.pools[name].Spec.NodeSelector
		var keys []string
		for key := range selector.MatchLabels {
			keys = append(keys, key)
		}
		for _, e := range selector.MatchExpressions {
			keys = append(keys, e.Key)
		}
		// Suggest removing only a role label. Any other label may have uses besides this pool.
		if i := slices.Index(keys, "node-role.kubernetes.io/"+name); i >= 0 {
			cause.remedy("Take it out of pool "+name+
				". It then updates to the config of the pool that is left, and may reboot",
				command("oc label node %s %s", node.Name, keys[i]+"-"))
		} else {
			cause.remedy("Narrow the nodeSelector of pool "+name+q.gitHint("MachineConfigPool", q.pools[name]),
				command("oc edit machineconfigpool %s", name))
		}
	}
	return cause
}

func (q *diagnoser) updateCause(node *corev1.Node, s mco.NodeState) *Cause {
	ready, active := nodeCondition(node, corev1.NodeReady), q.lastWrite("Node", node, evidence.Update).Time
	switch {
	case isDraining(node):
		return q.drainCause(node, q.drainBegan(node), Working)
	case !capacity.Ready(node) && s.State == mco.StateDone:
		return newCause(Problem, "NotBegun", "node %s cannot begin its update", node.Name).because(q.healthCause(node))
	case !capacity.Ready(node) && q.levelAfter(ready.LastTransitionTime.Time, bootTimeout, Working) == Working:
		return newCause(Working, "Rebooting", "node %s has been down for its update%s", node.Name,
			since(ready.LastTransitionTime.Time))
	case !capacity.Ready(node):
		return q.addRecovery(node,
			newCause(Problem, "NotBack", "node %s went down in its update at %s, and has not come back", node.Name,
				FormatTime(ready.LastTransitionTime.Time)).
				quoting(q.nodeReport(node, corev1.NodeReady)))
	}
	active = latest(active, q.lastEvent(node.Name, evidence.EventCordon).Time,
		q.lastEvent(node.Name, evidence.EventReboot).Time)
	if !active.IsZero() {
		active = latest(active, ready.LastTransitionTime.Time)
	}
	limit := updateTimeout
	if s.State == mco.StateDone {
		limit = stepTimeout
	}
	if q.levelAfter(active, limit, Working) == Working {
		return newCause(Working, "Updating", "node %s is %s", node.Name, Step(node))
	}
	cause := newCause(Problem, Unrecognised,
		"the update of node %s has shown no progress%s, and daytwo does not recognise why", node.Name, since(active))
	for _, pod := range q.podsOn[node.Name] {
		if pod.Namespace == mco.Namespace && pod.Labels["k8s-app"] == "machine-config-daemon" && !isReady(pod) {
			return newCause(Problem, "DaemonSilent", "the update of node %s has shown no progress%s", node.Name,
				since(active)).because(q.unreadyPod(pod))
		}
	}
	return cause.remedy("Read the daemon's log", daemonLog(node.Name))
}

func (q *diagnoser) drainBegan(node *corev1.Node) time.Time {
	return latest(q.lastEvent(node.Name, evidence.EventCordon).Time,
		q.lastWrite("Node", node, evidence.Unschedulable).Time)
}

// healthCause explains the node conditions for which the MCO counts a node as unavailable, or returns nil.
func (q *diagnoser) healthCause(node *corev1.Node) *Cause {
	if !capacity.Ready(node) {
		ready := nodeCondition(node, corev1.NodeReady)
		cause := newCause(Problem, "NotReady", "node %s has not been Ready%s", node.Name,
			since(ready.LastTransitionTime.Time)).quoting(q.nodeReport(node, corev1.NodeReady))
		if machine := q.machines[node.Name]; machine != nil && capacity.Failed(machine) {
			return cause.because(q.failedMachine(machine))
		}
		if q.Now.Sub(node.CreationTimestamp.Time) < stepTimeout {
			cause.Level = Waiting
		}
		return q.addRecovery(node, cause)
	}
	for _, fault := range []struct {
		kind         corev1.NodeConditionType
		text, remedy string
		command      string
	}{
		{corev1.NodeDiskPressure, "been short of disk space", "Free space on it", onNode(node.Name, "df -h /var")},
		{corev1.NodeNetworkUnavailable, "had no network for pods", "See how the network's pods on it stand",
			command("oc get pods -n openshift-ovn-kubernetes --field-selector %s", "spec.nodeName="+node.Name)},
	} {
		if c := nodeCondition(node, fault.kind); c.Status != "" && c.Status != corev1.ConditionFalse {
			return newCause(Problem, string(fault.kind), "node %s has %s%s", node.Name, fault.text,
				since(c.LastTransitionTime.Time)).
				quoting(q.nodeReport(node, fault.kind)).remedy(fault.remedy, fault.command)
		}
	}
	return nil
}

// addRecovery adds the remedies for a node that is down. Only a Machine that a set recreates may be deleted.
func (q *diagnoser) addRecovery(node *corev1.Node, cause *Cause) *Cause {
	cause.remedy("See what its kubelet last said, and look at the machine's console",
		command("oc describe node %s", node.Name))
	if machine := q.machines[node.Name]; machine != nil && setOf(machine) != "" && !q.capacity.ControlPlane(machine) {
		cause.remedy("If it cannot be repaired, replace it. What its local disks hold is lost",
			command("oc delete machines.machine.openshift.io -n %s %s", cluster.MachineNamespace, machine.Name))
	}
	return cause
}

func (q *diagnoser) cordonCause(node *corev1.Node) *Cause {
	request := node.Annotations[mco.DesiredDrainAnnotation]
	write := q.lastWrite("Node", node, evidence.Unschedulable)
	switch {
	case !node.Spec.Unschedulable:
		return nil
	case request != node.Annotations[mco.LastAppliedDrainAnnotation]:
		return newCause(q.levelAfter(q.lastWrite("Node", node, evidence.Update).Time, stepTimeout, Working),
			"Uncordoning", "node %s is done, and waits for the Machine Config Operator to uncordon it", node.Name).
			remedy("If this lasts, read the controller's log", controllerLog())
	case write.Manager == "":
		return newCause(Waiting, "Cordoned", "node %s is cordoned", node.Name).
			remedy("If nobody is at work on it, uncordon it", command("oc adm uncordon %s", node.Name))
	}
	return newCause(Waiting, "Cordoned", "node %s was cordoned%s", node.Name, setBy(node, write)).
		remedy("If nobody is at work on it, uncordon it", command("oc adm uncordon %s", node.Name))
}

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func (q *index) nodeReport(node *corev1.Node, kind corev1.NodeConditionType) string {
	return q.Evidence.Reports[evidence.ReportKey("Node", node.Name, string(kind))]
}
