package capacity

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// domains are the topology domains of a spread constraint. They are cached, as most pods have the same ones.
type domains struct {
	of map[*node]string
	// size counts each domain's nodes that are not gone, and has no zeros.
	size map[string]int
}

func (d *domains) count(n *node, delta int) {
	if value, counted := d.of[n]; counted {
		if d.size[value] += delta; d.size[value] == 0 {
			delete(d.size, value)
		}
	}
}

// setGone takes a node out of the cluster, or puts it back.
func (c *Cluster) setGone(n *node, gone bool) {
	if n.gone == gone {
		return
	}
	n.gone = gone
	delta := 1
	if gone {
		delta = -1
	}
	for _, d := range c.domains {
		d.count(n, delta)
	}
}

// domainsOf returns the domains of one constraint. all holds all of the pod's hard spread constraints.
func (c *Cluster) domainsOf(
	pl *placement, constraint corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint,
) *domains {
	byAffinity := ptr.Deref(constraint.NodeAffinityPolicy,
		corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
	byTaints := ptr.Deref(constraint.NodeTaintsPolicy,
		corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
	key := constraint.TopologyKey
	for i := range all {
		key += " " + all[i].TopologyKey
	}
	if byAffinity {
		key += fmt.Sprintf("|%q%s", pl.pod.Spec.NodeSelector, requiredNodes(pl.pod.Pod))
	}
	if byTaints {
		key += "|taints"
		for _, t := range pl.pod.Spec.Tolerations {
			key += fmt.Sprintf("%q%q%q%q", t.Key, t.Operator, t.Value, t.Effect)
		}
	}
	if d := c.domains[key]; d != nil {
		return d
	}
	d := &domains{of: map[*node]string{}, size: map[string]int{}}
	for _, n := range c.nodes {
		if hasKeys(n, all) && (!byAffinity || pl.selects(n)) && (!byTaints || pl.tolerates(n)) {
			if d.of[n] = n.Labels[constraint.TopologyKey]; !n.gone {
				d.count(n, 1)
			}
		}
	}
	c.domains[key] = d
	return d
}

func hasKeys(n *node, constraints []corev1.TopologySpreadConstraint) bool {
	for i := range constraints {
		if _, found := n.Labels[constraints[i].TopologyKey]; !found {
			return false
		}
	}
	return true
}

// spread counts a group's pods in the domains that have any, and returns the count of the emptiest domain as well.
func (d *domains) spread(g *group, minDomains int) (counts map[string]int, fewest int) {
	counts = map[string]int{}
	for n, pods := range g.perNode {
		if value, counted := d.of[n]; counted && !n.gone {
			counts[value] += pods
		}
	}
	if len(d.size) < max(1, minDomains) || len(counts) < len(d.size) {
		return counts, 0
	}
	fewest = math.MaxInt
	for _, count := range counts {
		fewest = min(fewest, count)
	}
	return counts, fewest
}
