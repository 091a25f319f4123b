// Package rolloutpolicy models the rollout guard: which rollouts an edit of a policy releases, and which pauses stay.
package rolloutpolicy

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for RolloutPolicies.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{cluster.RolloutPolicies} }

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, policy := range model.Decoded[v1alpha1.RolloutPolicy](&c, &r, cluster.RolloutPolicies) {
		if policy.Is != nil {
			check(&c, &r, policy)
		}
		if policy.Was != nil && (policy.Is == nil || !equality.Semantic.DeepEqual(policy.Was.Spec, policy.Is.Spec)) {
			reportHeldRollouts(&c, &r, policy)
		}
	}
	r.State = keepPauses(&c, &r)
	return r
}

func check(c *model.Change, r *model.Result, policy model.Versions[v1alpha1.RolloutPolicy]) {
	refs := rollout.RefsOf(policy.Is)
	if len(refs) == 0 {
		r.Refuse(policy.Source, "the cluster refuses %s: name at least one pool, in pools or workerPools", policy)
	}
	for _, ref := range refs {
		exists := slices.ContainsFunc(c.After.WorkerPools, func(p v1alpha1.WorkerPool) bool {
			return rollout.WorkerPoolRef(p.Name) == ref
		})
		for _, pool := range c.After.MachineConfigPools {
			exists = exists || rollout.PoolRef(pool.Name) == ref
		}
		if rules, _ := rollout.RulesFor(c.After.RolloutPolicies, ref); rules.Fault != "" {
			r.Warn("BadRolloutPolicy", policy.Source, "no disruption will be released, as %s", rules.Fault)
		} else if !exists && !c.Assumed {
			r.Warn("BadRolloutPolicy", policy.Source, "%s names %s, which does not exist", policy, ref)
		}
	}
}

// reportHeldRollouts reports the rollouts that the old policy holds. A pool that leaves every policy stays paused.
func reportHeldRollouts(c *model.Change, r *model.Result, policy model.Versions[v1alpha1.RolloutPolicy]) {
	for _, ref := range rollout.RefsOf(policy.Was) {
		status := rollout.StatusOf(policy.Was, ref)
		waits := status != nil && status.Pending > 0 && len(status.Needs) > 0
		switch stays := len(rollout.PoliciesOf(c.After.RolloutPolicies, ref)) > 0; {
		case !stays && waits:
			r.Warn("Unguarded", policy.Source,
				"%s is no longer guarded. Its rollout stays held until someone resumes it by hand", ref)
		case !stays:
			r.Warn("Unguarded", policy.Source, "%s is no longer guarded, so later changes roll out at once", ref)
		case waits:
			r.MarkUnknown(policy.Source, "%s changes while it holds a rollout of %s, which may then go ahead: %s",
				policy, ref, status.Plan)
		case c.Assumed:
			r.MarkUnknown(policy.Source,
				"%s changes: what it holds for %s cannot be known without a cluster; give --snapshot", policy, ref)
		}
	}
}

// keepPauses returns the state with the pauses that the guard's webhook puts back, or nil if there are none.
func keepPauses(c *model.Change, r *model.Result) *cluster.State {
	var state *cluster.State
	for i, pool := range c.After.MachineConfigPools {
		if pool.Spec.Paused || !rollout.Guarded(&pool) || rollout.Released(&pool) ||
			len(rollout.PoliciesOf(c.After.RolloutPolicies, rollout.PoolRef(pool.Name))) == 0 {
			continue
		}
		if state == nil {
			state = new(*c.After)
			state.MachineConfigPools = slices.Clone(state.MachineConfigPools)
		}
		state.MachineConfigPools[i].Spec.Paused = true
		r.Warn("StaysPaused", c.SourceOf(cluster.MachineConfigPools, pool.Name),
			"pool %s stays paused until its RolloutPolicy releases it, whatever its file says", pool.Name)
	}
	return state
}
