package capacity

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Updating returns an obstacle while the cluster, or a MachineConfigPool that selects the node of one of the Machines,
// is updating. Such updates drain nodes themselves.
func (c *Cluster) Updating(machines ...*machinev1.Machine) *Obstacle {
	if clusterUpdating(c.state.ClusterVersion) {
		return obstacle(ReasonClusterUpdating, "the cluster is updating")
	}
	var names []string
	for i := range c.state.MachineConfigPools {
		pool := &c.state.MachineConfigPools[i]
		if poolUpdating(pool) && c.selectsAny(pool, machines) && !c.stuck(pool) {
			names = append(names, pool.Name)
		}
	}
	if len(names) > 0 {
		return obstacle(ReasonPoolUpdating, "MachineConfigPool %s is updating", slices.Min(names))
	}
	return nil
}

// stuck reports whether the pool's update waits for a dead node, and so drains no other until that one is removed.
func (c *Cluster) stuck(pool *mcfgv1.MachineConfigPool) bool {
	const config = "machineconfiguration.openshift.io/"
	if !c.selectsAny(pool, c.dead) {
		return false
	}
	selector, _ := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector) // It has just selected a node.
	return !slices.ContainsFunc(c.nodes, func(n *node) bool {
		updating := n.Annotations[config+"currentConfig"] != n.Annotations[config+"desiredConfig"]
		return updating && !n.dead && selector.Matches(labels.Set(n.Labels))
	})
}

func clusterUpdating(version *configv1.ClusterVersion) bool {
	if version == nil {
		return false
	}
	if history := version.Status.History; len(history) > 0 && history[0].State == configv1.PartialUpdate {
		return true
	}
	return slices.ContainsFunc(version.Status.Conditions, func(c configv1.ClusterOperatorStatusCondition) bool {
		return c.Type == configv1.OperatorProgressing && c.Status == configv1.ConditionTrue
	})
}

func poolUpdating(pool *mcfgv1.MachineConfigPool) bool {
	// The spec names a new config a moment before the Updating condition is set.
	wanted, current := pool.Spec.Configuration.Name, pool.Status.Configuration.Name
	if !pool.Spec.Paused && wanted != "" && current != "" && wanted != current {
		return true
	}
	// The condition is also true for as long as any node is cordoned or not Ready, with nothing to roll out.
	if status := pool.Status; wanted == current && status.MachineCount > 0 &&
		status.UpdatedMachineCount >= status.MachineCount {
		return false
	}
	return slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == mcfgv1.MachineConfigPoolUpdating && c.Status == corev1.ConditionTrue
	})
}

func (c *Cluster) selectsAny(pool *mcfgv1.MachineConfigPool, machines []*machinev1.Machine) bool {
	selector, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector)
	if err != nil || selector.Empty() {
		return false
	}
	return slices.ContainsFunc(machines, func(machine *machinev1.Machine) bool {
		node := c.Node(machine)
		return node != nil && selector.Matches(labels.Set(node.Labels))
	})
}
