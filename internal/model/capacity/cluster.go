// Package capacity answers three questions about a cluster: which nodes are usable, whether a node's pods would fit
// elsewhere, and which Machine is deleted when a MachineSet shrinks. The handover, WorkerPool rollouts and plans all
// use it, so they cannot disagree. It has no client and no clock.
package capacity

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Cluster is an index over a cluster.State, which it never modifies. Pods are
// indexed only once a method needs them. It is not safe for concurrent use.
type Cluster struct {
	state  *cluster.State
	nodes  []*node // by name
	byName map[string]*node
	// owned holds Machines by controller, and orphans those that have none.
	owned   map[types.NamespacedName][]*machinev1.Machine
	orphans []*machinev1.Machine
	// dead are the Machines of the dead nodes.
	dead []*machinev1.Machine

	workloads *workloads
	domains   map[string]*domains
}

// node is a Node with the pods that run on it, in fact or in a simulation.
type node struct {
	*corev1.Node
	// draining means that the node's Machine is being deleted, or is about to be;
	// gone, that a simulation has removed it.
	draining, gone bool
	// dead means that its Machine has failed and it is not Ready, so nothing runs there.
	dead bool
	pods []*pod
	free amounts
}

// New indexes state. No answer depends on the order of its slices.
func New(state *cluster.State) *Cluster {
	c := &Cluster{
		state:   state,
		domains: map[string]*domains{},
		byName:  make(map[string]*node, len(state.Nodes)),
		owned:   map[types.NamespacedName][]*machinev1.Machine{},
	}
	for i := range state.Nodes {
		n := &node{Node: &state.Nodes[i]}
		c.nodes = append(c.nodes, n)
		c.byName[n.Name] = n
	}
	slices.SortFunc(c.nodes, func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })

	for i := range state.Machines {
		machine := &state.Machines[i]
		if n := c.nodeOf(machine); n != nil {
			n.draining = n.draining || machine.DeletionTimestamp != nil
			if n.dead = Failed(machine) && !Ready(n.Node); n.dead {
				c.dead = append(c.dead, machine)
			}
		}
		switch owner := metav1.GetControllerOfNoCopy(machine); {
		case owner == nil:
			c.orphans = append(c.orphans, machine)
		case owner.Kind == "MachineSet":
			key := types.NamespacedName{Namespace: machine.Namespace, Name: owner.Name}
			c.owned[key] = append(c.owned[key], machine)
		}
	}
	c.markSurplusDraining()
	return c
}

// markSurplusDraining marks as draining the nodes that a set with lowered replicas is about to delete. Otherwise, until
// the drain starts, another removal could count on the room that their pods need.
func (c *Cluster) markSurplusDraining() {
	for i := range c.state.MachineSets {
		set := &c.state.MachineSets[i]
		if len(c.owned[types.NamespacedName{Namespace: set.Namespace, Name: set.Name}]) <= Replicas(set) {
			continue
		}
		going, _ := c.ScaleIn(set, len(c.Members(set))-Replicas(set))
		for _, machine := range going {
			if n := c.nodeOf(machine); n != nil {
				n.draining = true
			}
		}
	}
}

// Node returns the Machine's Node, or nil if it has none or the Node is gone.
func (c *Cluster) Node(machine *machinev1.Machine) *corev1.Node {
	if n := c.nodeOf(machine); n != nil {
		return n.Node
	}
	return nil
}

func (c *Cluster) nodeOf(machine *machinev1.Machine) *node {
	if machine.Status.NodeRef == nil {
		return nil
	}
	return c.byName[machine.Status.NodeRef.Name]
}
