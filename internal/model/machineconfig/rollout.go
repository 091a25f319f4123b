package machineconfig

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	guarded "github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// cohort is the nodes that start from the same config.
type cohort struct {
	from  *mco.Config
	nodes []string
	mco.Outcome
}

// rollOut plans the update of the nodes to next.
func (p *poolPlan) rollOut(next *mco.Config, nodes []corev1.Node) {
	if next == nil {
		if len(nodes) > 0 && !p.Invalid {
			p.MarkUnknown("", "pool %s has no config that can be read, so what its nodes do is not known", p.Name)
		}
		return
	}
	cohorts := p.cohorts(next, nodes)
	for _, group := range cohorts {
		p.Changed = true
		p.addUpdate(group, next)
	}
	if len(cohorts) == 0 {
		return
	}
	p.schedule(next, cohorts)
	p.advise(cohorts, next)
}

// cohorts groups the nodes that have something to do, the largest group first. A pool without nodes gets one empty
// cohort, to show what a node would do.
func (p *poolPlan) cohorts(next *mco.Config, nodes []corev1.Node) []cohort {
	starts := map[start][]string{}
	var lost []string
	for i := range nodes {
		from, certain := p.startOf(&nodes[i], next)
		if !certain {
			lost = append(lost, nodes[i].Name)
		}
		if from != nil {
			key := start{from, p.changesImage(nodes[i].Name)}
			starts[key] = append(starts[key], nodes[i].Name)
		}
	}
	if len(lost) > 0 {
		p.MarkUnknown("", "pool %s: the config that %s now %s is gone or cannot be read", p.Name,
			safetext.List(model.Sorted(lost), model.MaxListed), safetext.Plural(len(lost), "runs", "run"))
	}
	from := p.target(p.Name)
	if p.Assumed && p.live == nil {
		from = p.target(mco.Worker)
	}
	if len(nodes) == 0 && from != nil {
		starts[start{config: from}] = nil
	}
	var cohorts []cohort
	for from, names := range starts {
		if outcome := p.update(from, next); outcome.Changed {
			cohorts = append(cohorts, cohort{from.config, model.Sorted(names), outcome})
		}
	}
	slices.SortFunc(cohorts, func(a, b cohort) int {
		return cmp.Or(len(b.nodes)-len(a.nodes), slices.Compare(a.nodes, b.nodes))
	})
	return cohorts
}

// startOf returns the config from which the node updates to next. If that config is gone or cannot be read, it returns
// the target of the node's present pool.
func (m *poolsPlan) startOf(node *corev1.Node, next *mco.Config) (from *mco.Config, certain bool) {
	state := mco.StateOf(node)
	name := state.Current
	// A node that is updating finishes first, even if the change reverts that update.
	if desired := m.load(state.Desired); desired != nil && !state.Degraded() && !mco.Equal(desired, next) {
		name = state.Desired
	}
	if from = m.load(name); from != nil {
		return from, true
	}
	if m.isNew(*node) {
		from = m.target(m.coming[node.Name].BootsIn)
		return from, from != nil
	}
	from = m.target(m.was.members.Pool[node.Name])
	return from, from != nil && name == ""
}

func (p *poolPlan) addUpdate(group cohort, next *mco.Config) {
	actions := group.ActionNames()
	p.Updates = append(p.Updates, model.Update{
		From: group.from.Name, Nodes: group.nodes, Actions: actions, Drain: group.Drain, Reboot: group.Reboot,
		DrainReason:    p.Mask(group.DrainReason),
		OwnDrainReason: p.Mask(p.ownDrainReason(group.DrainReason)),
	})
	p.Actions, p.Drain, p.Reboot = unionOfActions(p.Actions, actions), p.Drain || group.Drain, p.Reboot || group.Reboot
	p.addCauses(group.from, next, group.Changes)
	for _, unknown := range group.Unknown {
		p.MarkUnknown("", "pool %s: %s", p.Name, unknown)
	}
	if refusal := group.Refusal; refusal != nil {
		p.Unreconcilable, p.WillDegrade = true, true
		p.fail("Unreconcilable", p.sourceOfSubject(refusal.Subject, group.from, next),
			"%s. The first node turns Unreconcilable, before any drain, and the pool stalls", refusal.Reason)
	}
	p.checkContents(group, next)
	for _, failure := range group.Failures {
		p.WillDegrade = true
		outlook := "the pool stalls"
		if group.Drain && failure.Stage != mco.BeforeDrain {
			outlook = "stays cordoned. The pool stalls, and a revert alone does not recover the node"
		}
		stage := " " + string(failure.Stage)
		if !group.Drain {
			stage = ""
		}
		p.fail("WillDegrade", p.sourceOfSubject(failure.Subject, group.from, next),
			"%s. The first node degrades%s and %s", failure.Reason, stage, outlook)
	}
}

// unionOfActions merges and sorts two lists of actions as for one node: Reboot replaces all others, and None stays only
// if it is alone.
func unionOfActions(a, b []string) []string {
	union, spare := slices.Clone(a), slices.Clone(a)
	for _, action := range b {
		if i := slices.Index(spare, action); i >= 0 {
			spare = slices.Delete(spare, i, i+1)
		} else {
			union = append(union, action)
		}
	}
	if slices.Contains(union, mco.Reboot) {
		return []string{mco.Reboot}
	}
	if len(union) > 1 {
		union = slices.DeleteFunc(union, func(action string) bool { return action == mco.None })
	}
	slices.Sort(union)
	return union
}

// schedule orders the cohorts' nodes into waves, and warns of anything that delays the rollout.
func (p *poolPlan) schedule(next *mco.Config, cohorts []cohort) {
	reached := map[string]bool{}
	for _, group := range cohorts {
		for _, node := range group.nodes {
			reached[node] = true
		}
	}
	nodes := p.is.members.Nodes[p.Name]
	rollout := mco.Schedule(p.pool, nodes, p.nameOf(next, nodes), p.operatorNode())
	p.MaxUnavailable, p.Stalled = rollout.Limit, rollout.Stalled && len(reached) > 0
	for _, wave := range slices.Concat([][]string{rollout.InProgress}, rollout.Waves) {
		if wave = slices.DeleteFunc(slices.Clone(wave), func(node string) bool {
			return !reached[node]
		}); len(wave) > 0 {
			p.Waves, p.Nodes = append(p.Waves, wave), append(p.Nodes, wave...)
		}
	}
	if p.Paused && !guarded.PausedByGuard(p.pool) {
		p.WarnOfHarm("Paused", "", "pool %s is paused: nothing starts until it is resumed, and then each node takes "+
			"all that has piled up in one update", p.Name)
	}
	var blockers []string
	for _, blocker := range rollout.Blockers {
		blockers = append(blockers, "node "+blocker.Node+" is "+mco.ShortReason(blocker.Reason))
	}
	if p.Stalled {
		p.WarnOfHarm("Stalled", "", "pool %s is already stalled, as %s. The rollout waits until that is seen to",
			p.Name, safetext.List(blockers, model.MaxListed))
	} else if len(blockers) > 0 {
		p.WarnOfHarm("Slowed", "", "pool %s: %s, which takes up some of its maxUnavailable of %d", p.Name,
			safetext.List(blockers, model.MaxListed), rollout.Limit)
	}
	if p.Reboot && p.is.rules.SingleReplica && p.Name == mco.Master {
		p.WarnOfHarm("SingleNode", "", "the cluster has a single control plane node: its API and every workload on "+
			"that node are down during the reboot")
	}
}

// nameOf returns the cluster's name for the config if a node already desires an equal one, or else the model's name.
func (p *poolPlan) nameOf(config *mco.Config, nodes []corev1.Node) string {
	names := map[string]bool{}
	for i := range nodes {
		if !p.changesImage(nodes[i].Name) {
			names[mco.StateOf(&nodes[i]).Desired] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if known := p.load(name); known != nil && mco.Equal(known, config) {
			return name
		}
	}
	return config.Name
}

// operatorNode returns where the Machine Config Operator's own pod runs, or "".
func (p *poolPlan) operatorNode() string {
	for i := 0; p.Name == mco.Master && i < len(p.Before.Pods); i++ {
		if pod := p.Before.Pods[i]; pod.Namespace == mco.Namespace &&
			pod.Labels["k8s-app"] == "machine-config-operator" {
			return pod.Spec.NodeName
		}
	}
	return ""
}

// backlog counts the nodes that have yet to reach the pool's present target, by the config that they run.
func (p *poolPlan) backlog(nodes []corev1.Node) map[*mco.Config]int {
	behind, target := map[*mco.Config]int{}, p.target(p.Name)
	for i := 0; target != nil && i < len(nodes); i++ {
		if from, _ := p.startOf(&nodes[i], target); from != nil && !mco.Equal(from, target) {
			behind[from]++
		}
	}
	return behind
}

// backlogChanges reports whether the new policy changes the actions of the nodes that have yet to update.
func (p *poolPlan) backlogChanges(nodes []corev1.Node) bool {
	for from := range p.backlog(nodes) {
		was, is := mco.Update(p.was.rules, from, p.target(p.Name)), mco.Update(p.is.rules, from, p.target(p.Name))
		if !slices.Equal(was.ActionNames(), is.ActionNames()) {
			return true
		}
	}
	return false
}

// unstalled reports whether the change restarts a stalled rollout, as a higher maxUnavailable or an uncordoned node
// does.
func (p *poolPlan) unstalled() bool {
	if p.live == nil {
		return false
	}
	target := p.live.Spec.Configuration.Name
	was := mco.Schedule(p.live, p.was.members.Nodes[p.Name], target, "")
	return was.Stalled && len(mco.Schedule(p.pool, p.is.members.Nodes[p.Name], target, "").Start) > 0
}

func (p *poolPlan) noteBacklog(nodes []corev1.Node) {
	waiting := 0
	for _, n := range p.backlog(nodes) {
		waiting += n
	}
	if waiting > 0 && guarded.PausedByGuard(p.pool) {
		p.Warn("Backlog", "", "the RolloutPolicy of pool %s holds earlier changes for %s; daytwo status shows them",
			p.Name, safetext.Count(waiting, "node"))
	} else if waiting > 0 {
		p.Warn("Backlog", "", "pool %s is paused with earlier changes waiting for %s; plan its resumption to see them",
			p.Name, safetext.Count(waiting, "node"))
	}
}
