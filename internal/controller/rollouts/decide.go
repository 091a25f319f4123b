package rollouts

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// decisions is what package guard has decided for one observation.
type decisions struct {
	*observation
	pools    []*poolDecision
	verdicts map[rollout.Ref]guard.Verdict
	record   rollout.Record
	// unreadable is the error from parsing the stored record. The guard continues without the record.
	unreadable error
	// assessErr is the error from reading some pool's configs. Its change then counts as unknown; windows still close.
	assessErr error
}

type poolDecision struct {
	guard.PoolObservation
	// wanted is the pool as it is to be written.
	wanted *mcfgv1.MachineConfigPool
}

func (p *poolDecision) changes() bool { return !equality.Semantic.DeepEqual(p.Pool, p.wanted) }

// releases reports whether writing the pool can let a node start to update.
func (p *poolDecision) releases() bool {
	return rollout.Guarded(p.Pool) && rollout.Guarded(p.wanted) && rollout.Released(p.wanted)
}

func (r *reconciler) decide(ctx context.Context, w *observation) *decisions {
	d := &decisions{observation: w, verdicts: map[rollout.Ref]guard.Verdict{}}
	d.record, d.unreadable = rollout.Read(w.RolloutRecord)
	members := mco.Assign(w.MachineConfigPools, w.Nodes)
	for i := range w.MachineConfigPools {
		pool := &w.MachineConfigPools[i]
		assessment, err := r.assess(ctx, w, pool, members.Nodes[pool.Name])
		d.assessErr = errors.Join(d.assessErr, err)
		d.decidePool(guard.PoolObservation{
			Pool: pool, Nodes: members.Nodes[pool.Name], Assessment: assessment, First: !r.watching, Now: w.now,
		})
	}
	for i := range w.WorkerPools {
		d.decideWorkerPool(&w.WorkerPools[i])
	}
	return d
}

func (d *decisions) decidePool(o guard.PoolObservation) {
	p := &poolDecision{PoolObservation: o, wanted: o.Pool}
	d.pools = append(d.pools, p)
	rules, named := guard.RulesFor(d.RolloutPolicies, rollout.PoolRef(o.Pool.Name))
	switch guarded := rollout.Guarded(o.Pool); {
	case named && guarded:
		var verdict guard.Verdict
		verdict, p.wanted = guard.DecidePool(guard.PoolCase{
			Rules: rules, Pool: o.Pool, Nodes: o.Nodes, Assessment: o.Assessment, Approval: d.approval(rules.Ref),
			Record: d.record, Upgrading: rollout.Upgrading(d.ClusterVersion), Now: d.now,
		})
		d.verdicts[rules.Ref], p.Approval = verdict, verdict.Status.Approval
		if !equality.Semantic.DeepEqual(o.Pool, guard.SyncSpec(o.Pool, d.now)) {
			p.wanted = guard.SyncSpec(p.wanted, d.now)
		}
	case named:
		p.wanted = guard.Adopt(o.Pool, o.Nodes, d.now)
		d.verdicts[rules.Ref] = guard.IdleVerdict(rules, v1alpha1.RolloutUnguarded,
			"the guard takes the pool on once its webhook answers")
	case guarded:
		p.wanted = guard.Unguard(o.Pool, o.Nodes, o.Assessment, rollout.Upgrading(d.ClusterVersion))
	}
}

func (d *decisions) decideWorkerPool(pool *v1alpha1.WorkerPool) {
	rules, named := guard.RulesFor(d.RolloutPolicies, rollout.WorkerPoolRef(pool.Name))
	if !named {
		return
	}
	c := guard.WorkerPoolCase{Rules: rules, Pool: pool, Approval: d.approval(rules.Ref), Now: d.now}
	c.Nodes = slices.DeleteFunc(slices.Clone(d.Nodes), func(n corev1.Node) bool {
		return n.Labels[v1alpha1.PoolLabel] != pool.Name
	})
	if d.OperatorConfig != nil {
		c.Handover = d.OperatorConfig.Status.Handover
	}
	d.verdicts[rules.Ref] = guard.DecideWorkerPool(c)
}

// updatedRecord returns the record updated with the pools' current state, and whether it needs writing.
func (d *decisions) updatedRecord() (rollout.Record, bool) {
	record := d.record
	for _, p := range d.pools {
		record = guard.Track(record, p.PoolObservation)
	}
	return record, d.unreadable == nil && !reflect.DeepEqual(record, d.record)
}

// writes reports whether there is anything to write.
func (d *decisions) writes() bool {
	_, changed := d.updatedRecord()
	for _, verdict := range d.verdicts {
		changed = changed || verdict.Bound != nil
	}
	return changed || slices.ContainsFunc(d.pools, (*poolDecision).changes) ||
		slices.ContainsFunc(d.RolloutPolicies, func(p v1alpha1.RolloutPolicy) bool {
			return !equality.Semantic.DeepEqual(p.Status, d.status(&p))
		})
}

// recheck returns when to decide again without an event, or 0 for never. During a rollout that is at least once a
// minute, as its time estimate gets stale, and a timer does not notice when the wall clock is changed.
func (d *decisions) recheck(now time.Time) time.Duration {
	var waits []time.Duration
	for _, verdict := range d.verdicts {
		if verdict.Status.Rollout != "" {
			waits = append(waits, time.Minute)
		}
		if !verdict.Recheck.IsZero() {
			waits = append(waits, max(verdict.Recheck.Sub(now), time.Millisecond))
		}
	}
	if len(waits) == 0 {
		return 0
	}
	return slices.Min(waits)
}
