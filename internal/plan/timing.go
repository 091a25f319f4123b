package plan

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Timing says when a pool's nodes take the change, and how long that lasts.
type Timing struct {
	// Pool is pool/NAME or workerpool/NAME.
	Pool string `json:"pool"`
	// Policy names the RolloutPolicy that will hold the change, and WaitsFor says until when.
	Policy   string `json:"policy,omitempty"`
	WaitsFor string `json:"waitsFor,omitempty"`
	// Estimate is absent without a cluster. Measured is set if it is based on update times from this cluster.
	Estimate string `json:"estimate,omitempty"`
	Measured bool   `json:"measured"`
}

// timings returns a Timing for each pool that a RolloutPolicy holds, or whose node updates have been measured.
func (c *change) timings(p Plan) (timings []Timing) {
	add := func(ref rollout.Ref, work rollout.Work, measured bool, beyond func(limit string) bool) {
		t := Timing{Pool: string(ref), Measured: measured}
		rules, named := rollout.RulesFor(c.After.RolloutPolicies, ref)
		var calendar rollout.Calendar
		if named && beyond(rules.MaxDisruption) && waitsFor(rules) != "" {
			t.Policy, t.WaitsFor, calendar = rules.Policy.Name, waitsFor(rules), rules.Calendar
			if !ref.IsWorkerPool() && !c.Assumed && len(rollout.PoliciesOf(c.Before.RolloutPolicies, ref)) == 0 {
				t.WaitsFor += ", but only if the policy is in force before the rest is applied"
			}
			if rules.Spec.Canary != nil {
				work.Canaries, work.Soak = rollout.Canaries(rules.Spec), rules.Spec.Canary.Soak.Duration
			}
		}
		if work.Nodes > 0 {
			t.Estimate = work.Estimate(calendar, c.Now).String()
		}
		if t.Policy != "" || measured && work.Nodes > 0 {
			timings = append(timings, t)
		}
	}
	// If the record cannot be read, only the measured times are lost.
	record, _ := rollout.Read(c.Before.RolloutRecord)
	before, pools := object.ByName(c.Before.MachineConfigPools), object.ByName(c.After.MachineConfigPools)
	for _, planned := range p.Pools {
		pool := pools[planned.Name]
		if pool == nil || len(planned.Updates) == 0 || !p.reachesNodes(planned) {
			continue
		}
		nodeTime, measured := record.NodeTime(planned.Name, rollout.ActionOf(planned.Reboot, planned.Drain))
		// The guard does not hold nodes that a label moves into the pool, as the pool itself is not written. Nor does
		// it hold the control plane during an upgrade.
		relabelled := onlyMoves(planned) && before[pool.Name] != nil &&
			equality.Semantic.DeepEqual(before[pool.Name].Spec.NodeSelector, pool.Spec.NodeSelector)
		passes := planned.OnlyNew || relabelled && !rollout.PausedByGuard(pool) ||
			p.Upgrade != nil && rollout.RequiredForUpgrade(pool)
		add(rollout.PoolRef(planned.Name), rollout.Work{
			Nodes: len(planned.Nodes), AtOnce: planned.MaxUnavailable, NodeTime: nodeTime,
		}, measured, func(limit string) bool {
			return !passes &&
				(planned.WillDegrade || planned.Reboot && limit != string(Reboot) || planned.Drain && limit == "none")
		})
	}
	for _, pool := range c.After.WorkerPools {
		replaced, exchanged := c.replaced(p, &pool)
		work := rollout.Work{Nodes: replaced + exchanged, AtOnce: 1, NodeTime: rollout.ReplacementTime}
		if replaced == 0 {
			work.NodeTime = rollout.DrainTime
		}
		add(rollout.WorkerPoolRef(pool.Name), work, false, func(string) bool { return work.Nodes > 0 })
	}
	return timings
}

func onlyMoves(pool Pool) bool {
	moved := 0
	for _, move := range pool.Moves {
		moved += len(move.Nodes)
	}
	return moved > 0 && moved >= len(pool.Nodes)
}

// replaced counts in n the Machines that a WorkerPool's sets delete and recreate, plus those that its handover retires.
// exchanged counts the Machines that it deletes in favour of Machines in another set.
func (c *change) replaced(p Plan, pool *v1alpha1.WorkerPool) (n, exchanged int) {
	sets := object.ByName(c.Before.MachineSets)
	for _, planned := range p.MachineSets {
		switch set := sets[planned.Name]; {
		case set == nil:
		case set.Labels[v1alpha1.PoolLabel] == pool.Name:
			remade := min(planned.Create, planned.Delete)
			n, exchanged = n+remade, exchanged+min(planned.Exchanged, planned.Delete-remade)
		case pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire && handover.IsInstallerSet(set,
			handover.InstallOf(c.Before)) && c.SourceOf(cluster.MachineSets, set.Name) == "":
			n += planned.Delete
		}
	}
	return n, exchanged
}

func waitsFor(rules rollout.Rules) string {
	if rules.Fault != "" {
		return "its fault to be fixed"
	}
	var what []string
	for i, applies := range []bool{
		rules.Spec.RequireApproval, len(rules.Spec.Windows) > 0,
		len(rules.Spec.Freezes) > 0 && len(rules.Spec.Windows) == 0, rules.Spec.Canary != nil,
	} {
		if applies {
			what = append(what,
				[]string{"daytwo approve " + string(rules.Ref), "a window", "the end of any freeze", "a canary"}[i])
		}
	}
	return safetext.List(what, model.MaxListed)
}

// String returns the timing in one line.
func (t Timing) String() string {
	var parts []string
	if t.Policy != "" {
		parts = append(parts, "RolloutPolicy "+t.Policy+" will hold this for "+t.WaitsFor)
	}
	if t.Estimate != "" && t.Measured {
		parts = append(parts, "By this cluster's own times: "+t.Estimate)
	} else if t.Estimate != "" {
		parts = append(parts, "By assumed times: "+t.Estimate)
	}
	return t.Pool + ": " + strings.Join(parts, ". ")
}
