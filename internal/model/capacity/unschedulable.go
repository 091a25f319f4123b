package capacity

import (
	corev1 "k8s.io/api/core/v1"
)

// UnschedulablePod is a pod that fits on no other node while its own node is drained.
type UnschedulablePod struct {
	Pod *corev1.Pod
	// Why counts the nodes by the reason why the pod does not fit. It is set only for the first few pods, as it
	// requires checking every node.
	Why string
}

// UnschedulablePods simulates draining each of the nodes in turn, and returns the pods that fit on no other node. Only
// pods for which matters is true are returned, though all pods use resources.
func (c *Cluster) UnschedulablePods(
	nodeNames []string, matters func(*corev1.Pod) bool, explained int,
) (found []UnschedulablePod) {
	c.reserve()
	// Every iteration starts from the same cluster, so the targets are sorted only once.
	targets := c.targets(nil)
	for _, name := range nodeNames {
		n := c.byName[name]
		if n == nil || n.gone {
			continue
		}
		moves := &simulation{cluster: c, removed: n}
		for _, p := range moves.evacuate(targets) {
			if p.Spec.NodeName != name || !matters(p.Pod) {
				continue
			}
			found = append(found, UnschedulablePod{Pod: p.Pod})
			if len(found) <= explained {
				found[len(found)-1].Why = c.placementOf(p).explain(targets)
			}
		}
		moves.undo()
	}
	return found
}
