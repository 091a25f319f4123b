package machineconfig

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

var (
	poolDeleted = model.Harm{
		Code: "PoolDeleted", Action: model.Degrade, Phrase: "the nodes of a deleted pool may degrade",
	}
	noWorkerConfigs = model.Harm{
		Code: "NoWorkerConfigs", Action: model.Degrade, Phrase: "nodes without the worker configs may not come back",
	}
)

// checkMembership warns of nodes that end up in no pool, or in one that lacks what they need.
func (m *poolsPlan) checkMembership() {
	var unmanaged []string
	contested := map[string][]string{}
	for _, node := range m.After.Nodes {
		if m.was.members.Pool[node.Name] == "" || m.is.members.Pool[node.Name] != "" {
			continue
		}
		m.Unmanaged = append(m.Unmanaged, node.Name)
		if rivals := safetext.List(m.is.members.Ambiguous[node.Name], model.MaxListed); rivals != "" {
			contested[rivals] = append(contested[rivals], node.Name)
		} else {
			unmanaged = append(unmanaged, node.Name)
		}
	}
	for rivals, nodes := range contested {
		m.WarnOfHarm("TwoPools", "",
			"the custom pools %s all select %s. Such a node follows none of them and gets no more updates", rivals,
			safetext.List(model.Sorted(nodes), model.MaxListed))
	}
	if len(unmanaged) > 0 {
		m.WarnOfHarm("NoPool", "",
			"no pool selects %s any more. Such a node gets no updates, OpenShift upgrades included",
			safetext.List(model.Sorted(unmanaged), model.MaxListed))
	}
	for _, e := range m.EditsOf(cluster.MachineConfigPools) {
		if e.Changes() {
			m.checkPoolEdit(e)
		}
	}
	m.addUnblockedDisruptions()
}

func (p *poolPlan) moves(nodes []corev1.Node) []model.Move {
	moves := []model.Move{}
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		from := p.was.members.Pool[node.Name]
		source := cmp.Or(p.coming[node.Name].Source, p.Earlier.Relabelled[node.Name],
			p.SourceOf(cluster.MachineConfigPools, p.Name), p.SourceOf(cluster.MachineConfigPools, from))
		i := slices.IndexFunc(moves, func(m model.Move) bool { return m.From == from && m.Source == source })
		if i < 0 {
			i, moves = len(moves), append(moves, model.Move{From: from, Source: source})
		}
		moves[i].Nodes = append(moves[i].Nodes, node.Name)
	}
	return moves
}

func (m *poolsPlan) checkPoolEdit(e model.Edit) {
	live, pool := m.was.pools[e.Name], m.is.pools[e.Name]
	worker := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{mco.RoleLabel: mco.Worker}}}
	builtIn := slices.Contains([]string{mco.Master, mco.Arbiter}, e.Name)
	if pool != nil && !builtIn && !mco.Skipped(pool) && !mco.Selects(pool, worker) {
		note := m.Disrupt
		if !m.Assumed && len(m.is.members.Nodes[e.Name]) == 0 {
			note = func(harm model.Harm, source, format string, args ...any) {
				m.Warn(harm.Code, source, format, args...)
			}
		}
		note(noWorkerConfigs, e.Source, "a node of pool %s loses the worker configs, the kubelet's among them, "+
			"and may not come back; select %s In [worker, %s]",
			e.Name, mco.RoleLabel, e.Name)
	}
	if nodes := m.was.members.Nodes[e.Name]; pool == nil && len(nodes) > 0 {
		m.Disrupt(poolDeleted, e.Source, "pool %s still has %s. Its rendered configs are deleted with it, "+
			"which can degrade them; take their label off first, and delete the pool once it is empty",
			e.Name, safetext.Count(len(nodes), "node"))
	}
	if !m.Assumed || live == nil {
		return
	}
	switch {
	case pool == nil || !equality.Semantic.DeepEqual(live.Spec.NodeSelector, pool.Spec.NodeSelector):
		m.MarkUnknown(e.Source, "%s: which nodes change pools cannot be known without a cluster; give --snapshot", e)
	case live.Spec.Paused && !pool.Spec.Paused:
		m.MarkUnknown(e.Source,
			"%s is resumed: what has piled up for its nodes cannot be known without a cluster; give --snapshot", e)
	}
}

// checkRenderedConfigs reports files that edit or delete a rendered MachineConfig.
func (m *poolsPlan) checkRenderedConfigs() {
	for _, e := range m.EditsOf(cluster.MachineConfigs) {
		live := m.was.configs[e.Name]
		switch {
		case live == nil || !mco.IsRendered(live) || !e.Changes():
		case e.After != nil:
			if !equality.Semantic.DeepEqual(e.Live.Object["spec"], e.After.Object["spec"]) {
				m.MarkUnknown(e.Source, "%s is a rendered config. Nodes that run it degrade if it no longer matches "+
					"their disks; change its sources instead", e)
			}
		case m.Assumed:
			m.MarkUnknown(e.Source,
				"%s is deleted: whether a node still runs it cannot be known without a cluster; give --snapshot", e)
		default:
			m.deleteRendered(e)
		}
	}
}

func (m *poolsPlan) deleteRendered(e model.Edit) {
	users := map[string][]string{}
	for i := range m.After.Nodes {
		node := &m.After.Nodes[i]
		if state := mco.StateOf(node); state.Current == e.Name || state.Desired == e.Name {
			pool := cmp.Or(m.is.members.Pool[node.Name], mco.Worker)
			users[pool] = append(users[pool], node.Name)
		}
	}
	for i := range m.Pools {
		nodes := model.Sorted(users[m.Pools[i].Name])
		if len(nodes) == 0 {
			continue
		}
		p := poolPlan{poolsPlan: m, Pool: m.Pools[i]}
		p.WillDegrade = true
		p.fail("WillDegrade", e.Source,
			"%s is deleted while %s still %s it. Such a node degrades, and nothing makes the config again",
			e, safetext.List(nodes, model.MaxListed), safetext.Plural(len(nodes), "runs", "run"))
		p.Nodes = append(p.Nodes,
			slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(p.Nodes, node) })...)
		m.Pools[i] = p.Pool
	}
}
