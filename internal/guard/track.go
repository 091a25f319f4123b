package guard

import (
	"maps"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// PoolObservation is one look at a MachineConfigPool, guarded or not.
type PoolObservation struct {
	Pool       *mcfgv1.MachineConfigPool
	Nodes      []corev1.Node
	Assessment Assessment
	// Approval is the approval of the pool's rollout, or nil.
	Approval *v1alpha1.RolloutConsent
	// First is set for the first observation after a gap, when the changes that it finds may have happened long ago.
	First bool
	Now   time.Time
}

// Track returns the record updated with the observation. It is unchanged while no rollout runs.
func Track(record rollout.Record, o PoolObservation) rollout.Record {
	record.Rollouts = slices.Clone(record.Rollouts)
	now, target, nodes := o.Now.UTC().Truncate(time.Second), o.Pool.Spec.Configuration.Name, progressOf(o.Pool, o.Nodes)
	var last *rollout.Rollout
	for i := range record.Rollouts {
		if r := &record.Rollouts[i]; r.Pool == o.Pool.Name {
			last = r
		}
	}
	if last != nil {
		o.finishNodes(last, now)
		if last.Ended.IsZero() && last.Target != target && target != "" {
			last.Ended, last.Superseded = now, last.Total > finished(last)
		}
	}
	if last == nil || !last.Ended.IsZero() {
		if len(nodes.working) == 0 && (len(nodes.pending) == 0 || o.Pool.Spec.Paused) {
			return record
		}
		starts := nodes.allStarts()
		found := o.Assessment.summarize(starts, o.Pool.Name)
		record.Rollouts = append(record.Rollouts, rollout.Rollout{
			Pool: o.Pool.Name, Target: target, From: slices.Sorted(maps.Keys(starts)), Started: now,
			Joined: o.Pool.Status.Configuration.Name == target &&
				(last == nil || last.Target == target && !last.Superseded),
			Action: found.action, Actions: found.actions, Causes: found.listed(),
			Total: len(nodes.pending) + len(nodes.working),
		})
		last = &record.Rollouts[len(record.Rollouts)-1]
	}
	if o.Approval != nil && (last.Approval == nil || !last.Approval.Now) {
		last.Approval = o.Approval
	}
	for _, node := range nodes.working {
		if !slices.ContainsFunc(last.Nodes, func(n rollout.NodeUpdate) bool { return n.Name == node.Name }) {
			last.Nodes = append(last.Nodes, rollout.NodeUpdate{Name: node.Name, Start: now, Inexact: o.First})
		}
	}
	if len(nodes.pending)+len(nodes.working) == 0 && target != "" {
		last.Ended = now
	}
	return record
}

func (o PoolObservation) finishNodes(r *rollout.Rollout, now time.Time) {
	r.Nodes = slices.Clone(r.Nodes)
	for i, update := range r.Nodes {
		if update.End.IsZero() && slices.ContainsFunc(o.Nodes, func(n corev1.Node) bool {
			return n.Name == update.Name && mco.StateOf(&n).Current == r.Target
		}) {
			r.Nodes[i].End, r.Nodes[i].Inexact = now, update.Inexact || o.First
		}
	}
}

func finished(r *rollout.Rollout) int {
	return len(slices.DeleteFunc(slices.Clone(r.Nodes), func(n rollout.NodeUpdate) bool { return n.End.IsZero() }))
}
