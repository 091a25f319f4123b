package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// targets are the nodes that pods may move to, best first. A node that a simulation removes later stays in the list.
type targets struct {
	nodes []*node
	// byLabel indexes the nodes by label key and value. A key is indexed on first use.
	byLabel map[string]map[string][]*node
}

// targets returns the nodes that accept pods and are not about to be removed. Like the scheduler it prefers the
// emptiest, or a series of removals would fill one zone.
func (c *Cluster) targets(leaving Leaving) *targets {
	nodes := make([]*node, 0, len(c.nodes))
	for _, n := range c.nodes {
		if !n.gone && !n.draining && !leaving[n.Name] && n.DeletionTimestamp == nil && !n.Spec.Unschedulable &&
			Ready(n.Node) {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		if a.free.cpu != b.free.cpu {
			return cmp.Compare(b.free.cpu, a.free.cpu)
		}
		return cmp.Compare(a.Name, b.Name)
	})
	return &targets{nodes: nodes, byLabel: map[string]map[string][]*node{}}
}

// A pin is a label that a node must have to run a pod.
type pin struct{ key, value string }

// pinsOf returns the pins that a node selector implies, such as the host of a local volume.
func pinsOf(selector *corev1.NodeSelector) (pins []pin) {
	if selector == nil || len(selector.NodeSelectorTerms) != 1 {
		return nil
	}
	for _, e := range selector.NodeSelectorTerms[0].MatchExpressions {
		if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
			pins = append(pins, pin{e.Key, e.Values[0]})
		}
	}
	return pins
}

// within narrows the targets by the most selective pin, keeping their order. The nodes may lack the other pins.
func (t *targets) within(pins []pin) []*node {
	fewest := t.nodes
	for _, p := range pins {
		if t.byLabel[p.key] == nil {
			index := map[string][]*node{}
			for _, n := range t.nodes {
				if value, found := n.Labels[p.key]; found {
					index[value] = append(index[value], n)
				}
			}
			t.byLabel[p.key] = index
		}
		if nodes := t.byLabel[p.key][p.value]; len(nodes) < len(fewest) {
			fewest = nodes
		}
	}
	return fewest
}
