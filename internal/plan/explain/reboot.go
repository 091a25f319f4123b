package explain

import (
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

// lastReboot adds why a node last rebooted, from the operator's record or the MCO's events. If neither shows it, it
// adds the last rebooting change that was rendered since the node was created.
func (q *historyBuilder) lastReboot(
	e *Explanation, node *corev1.Node, pool *mcfgv1.MachineConfigPool, timeline []Rollout,
) {
	at, behind := q.provenReboot(node, pool, timeline)
	booted, done := q.lastEvent(node.Name, evidence.EventBooted).Time, q.lastEvent(node.Name, evidence.EventDone).Time
	// Do not report a boot close to an update or to the node's creation: a node that shuts down quickly can lose its
	// reboot event, and a new node reboots into its first config.
	near := func(t time.Time) bool { return booted.Sub(t).Abs() < bootTimeout }
	if q.hasAllEvents() && booted.After(at) && !near(at) && !near(done) && !near(node.CreationTimestamp.Time) {
		e.Notes = append(e.Notes,
			"Its kubelet reported a reboot at "+FormatTime(booted)+", and the Machine Config Operator no update "+
				"near that time. The journal of the boot before may say why: "+
				onNode(node.Name, "journalctl -b -1 -n 100"))
	}
	if !at.IsZero() {
		e.Rollouts = append(e.Rollouts,
			q.detailed(pool, behind, "Why the Machine Config Operator last rebooted it, at "+FormatTime(at)))
		return
	}
	note := "No event or record tells of a reboot by the Machine Config Operator. Events last 3 hours."
	if ready := nodeCondition(node, corev1.NodeReady); ready.Status == corev1.ConditionTrue &&
		!ready.LastTransitionTime.IsZero() {
		note += " The node has been Ready" + since(ready.LastTransitionTime.Time) + "."
	}
	e.Notes = append(e.Notes, note)
	current, reached := mco.StateOf(node).Current, false
	for _, r := range slices.Backward(timeline) {
		if reached = reached || r.To == current; !reached || r.State == NeverStarted {
			continue
		}
		if len(r.From) == 0 || !r.seen.IsZero() && r.seen.Before(node.CreationTimestamp.Time) {
			return
		}
		if whole := r.Basis == FromEvents && !r.eventsPartial && !r.sawReboot; !whole && q.reboots(r) {
			e.Rollouts = append(e.Rollouts, q.detailed(pool, r, "The last change in its life that reboots a node"))
			return
		}
	}
}

func (q *historyBuilder) reboots(r Rollout) bool {
	if r.recorded != nil {
		return r.recorded.Action == rollout.Reboot
	}
	outcome, _ := q.outcome(r.From[0], r.To)
	return outcome.Reboot
}

// provenReboot returns when the MCO is known to have last rebooted the node, and in which rollout.
func (q *historyBuilder) provenReboot(
	node *corev1.Node, pool *mcfgv1.MachineConfigPool, timeline []Rollout,
) (at time.Time, behind Rollout) {
	for _, recorded := range q.record.Of(pool.Name) {
		i := slices.IndexFunc(recorded.Nodes, func(n rollout.NodeUpdate) bool { return n.Name == node.Name })
		if i < 0 || recorded.Action != rollout.Reboot || recorded.Nodes[i].End.IsZero() {
			continue
		}
		at, behind = recorded.Nodes[i].End, q.newRollout(recorded.Target, recorded.Started, nil)
		behind.applyRecord(&recorded)
		for _, r := range timeline {
			if r.recorded != nil && r.Started.Equal(recorded.Started) && r.To == recorded.Target {
				behind.Revert = r.Revert
			}
		}
	}
	event := q.lastEvent(node.Name, evidence.EventReboot)
	if event.Config == "" || event.Time.Before(node.CreationTimestamp.Time) || !event.Time.After(at) {
		return at, behind
	}
	behind = q.newRollout(event.Config, event.Time, nil)
	for _, r := range timeline {
		if r.To == event.Config && !r.seen.After(event.Time) {
			behind = r
		}
	}
	// Prefer the node's own events for its previous config, which differs from the others' if it changed pools.
	for _, earlier := range q.Evidence.Events {
		if earlier.Name == node.Name && earlier.Reason == evidence.EventDone && earlier.Config != event.Config &&
			earlier.Config != "" && !earlier.Time.After(event.Time) {
			behind.From, behind.fromInferred = []string{earlier.Config}, false
		}
	}
	behind.sawReboot = true
	return event.Time, behind
}
