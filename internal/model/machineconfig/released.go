package machineconfig

import (
	"slices"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// addUnblockedDisruptions adds the disruptions that are pending in the cluster and that the change unblocks. A change
// that removes a protection counts as the cause of what that protection prevented.
func (m *poolsPlan) addUnblockedDisruptions() {
	freed := m.FreedNodes()
	for i := 0; i < len(m.Pools) && !m.Assumed; i++ {
		m.Pools[i] = m.withUnrendered(m.Pools[i])
		m.checkPendingRollout(m.Pools[i], freed)
		m.checkSupersededRollout(m.Pools[i])
	}
}

// unrendered returns the render of a live pool's configs if the MCO has not yet made it the pool's target, or nil. The
// MCO needs a few seconds for that, during which the pool looks up to date.
func (m *poolsPlan) unrendered(name string) *mco.Config {
	target, coming := m.target(name), m.renderedBefore(name)
	if target == nil || coming == nil || mco.Equal(target, coming) ||
		m.Version.ChecksAtRender() && mco.Reconcilable(m.was.rules, target, coming) != nil {
		return nil
	}
	return coming
}

// withUnrendered plans a pool again with its upcoming target, if the change affects how that rollout runs. It returns
// the worse of the two plans.
func (m *poolsPlan) withUnrendered(planned model.Pool) model.Pool {
	name := planned.Name
	live, pool := m.was.pools[name], m.is.pools[name]
	if live == nil || len(planned.Moves) == 0 && live.Spec.Paused == pool.Spec.Paused &&
		equality.Semantic.DeepEqual(live.Spec.MaxUnavailable, pool.Spec.MaxUnavailable) && !m.newRules() {
		return planned
	}
	coming := m.unrendered(name)
	if coming == nil {
		return planned
	}
	soon := live.DeepCopy()
	soon.Spec.Configuration.Name = "coming " + name
	m.was.pools[name], m.loaded[soon.Spec.Configuration.Name] = soon, coming
	again := m.planPool(name)
	m.was.pools[name] = live
	if again.Severity(m.Assumed) > planned.Severity(m.Assumed) {
		return again
	}
	return planned
}

func (m *poolsPlan) newRules() bool { return !equality.Semantic.DeepEqual(m.was.rules, m.is.rules) }

// checkPendingRollout reports drains and reboots that the change adds to a rollout that is already pending. That
// rollout continues until the pool renders again, but under the new policy and the new PodDisruptionBudgets.
func (m *poolsPlan) checkPendingRollout(planned model.Pool, freed map[string]string) {
	name := planned.Name
	if m.was.pools[name] == nil || len(freed) == 0 && !m.newRules() {
		return
	}
	var behind, causes []string
	reboots := false
	for _, heading := range []*mco.Config{m.target(name), m.unrendered(name)} {
		for from, nodes := range m.nodesByCurrentConfig(planned, heading) {
			was, is := mco.Update(m.was.rules, from, heading), mco.Update(m.is.rules, from, heading)
			blocked := slices.IndexFunc(nodes, func(node string) bool { return freed[node] != "" })
			switch {
			case is.Reboot && !was.Reboot || is.Drain && !was.Drain:
				causes = append(causes, "the policy that spared them goes too early; keep it until the pool is updated")
			case is.Drain && blocked >= 0:
				causes = append(causes, freed[nodes[blocked]]+" no longer blocks the drain")
			default:
				continue
			}
			behind, reboots = append(behind, nodes...), reboots || is.Reboot
		}
	}
	if harm, verb := unreportedHarm(planned, len(behind) > 0, reboots); verb != "" {
		m.Disrupt(harm, "", "pool %s: an earlier change has yet to reach %s, and now %s them, as %s",
			name, safetext.List(model.Sorted(behind), model.MaxListed), verb, slices.Min(causes))
	}
}

// unreportedHarm returns the harm and the verb for a drain or reboot that the pool's plan lacks, or "".
func unreportedHarm(planned model.Pool, drains, reboots bool) (harm model.Harm, verb string) {
	switch {
	case !drains && !reboots || len(planned.Nodes) > 0 && (planned.Reboot || planned.Drain && !reboots):
		return model.Harm{}, ""
	case reboots:
		return model.Harm{
			Code: "RebootFreed", Action: model.Reboot, Phrase: "an earlier change now reboots nodes",
		}, "reboots"
	}
	return model.Harm{Code: "DrainFreed", Action: model.Drain, Phrase: "an earlier change now drains nodes"}, "drains"
}

// checkSupersededRollout handles a change that supersedes an earlier one, such as a quick revert. Until the pool
// renders again, nodes still start updating to the earlier target, and must then update a second time.
func (m *poolsPlan) checkSupersededRollout(planned model.Pool) {
	name := planned.Name
	live, pool := m.was.pools[name], m.is.pools[name]
	if live == nil || planned.Paused || planned.Invalid || planned.Unreconcilable || m.stuck(pool) {
		return
	}
	next := sync.OnceValue(func() *mco.Config {
		config, _ := m.Renderer.Render(pool, m.After.MachineConfigs, m.releaseOf(pool, m.After))
		return config
	})
	drains, reboots := false, false
	count := func(from, to *mco.Config) {
		is := mco.Update(m.is.rules, from, to)
		// Do not count a disruption that happens with or without the change.
		var was mco.Outcome
		if before := m.renderedBefore(name); !live.Spec.Paused && before != nil && mco.Equal(before, to) {
			was = mco.Update(m.was.rules, from, to)
		}
		drains, reboots = drains || is.Drain && !was.Drain, reboots || is.Reboot && !was.Reboot
	}
	for _, heading := range []*mco.Config{m.target(name), m.unrendered(name)} {
		for from := range m.nodesByCurrentConfig(planned, heading) {
			if mco.Equal(from, heading) || next() == nil || mco.Equal(heading, next()) {
				continue
			}
			if count(heading, next()); live.Spec.Paused {
				count(from, heading)
			}
		}
	}
	remedy := "the pool is about to roll it out"
	if live.Spec.Paused {
		remedy = "the pool is resumed before it has rendered again; resume it in a later step"
	}
	if harm, verb := unreportedHarm(planned, drains, reboots); verb != "" {
		m.Disrupt(harm, "",
			"pool %s: nodes may take an earlier change before this one replaces it, which %s them, as %s",
			name, verb, remedy)
	}
}

// stuck reports whether a degraded node keeps all others from starting. A node that is merely down may be back at any
// moment.
func (m *poolsPlan) stuck(pool *mcfgv1.MachineConfigPool) bool {
	nodes := m.is.members.Nodes[pool.Name]
	return slices.ContainsFunc(nodes, func(n corev1.Node) bool { return mco.StateOf(&n).Degraded() }) &&
		mco.Schedule(pool, nodes, pool.Spec.Configuration.Name, "").Stalled
}

// nodesByCurrentConfig groups the pool's nodes that can update to heading by the config that they run.
func (m *poolsPlan) nodesByCurrentConfig(pool model.Pool, heading *mco.Config) map[*mco.Config][]string {
	nodes := map[*mco.Config][]string{}
	for _, node := range m.was.members.Nodes[pool.Name] {
		state := mco.StateOf(&node)
		// In a paused pool, only a node that has already started continues.
		if from := m.load(state.Current); from != nil && heading != nil &&
			(!pool.Paused || m.load(state.Desired) == heading) {
			nodes[from] = append(nodes[from], node.Name)
		}
	}
	return nodes
}
