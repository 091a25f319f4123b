package capacity

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// The reasons of an Obstacle.
const (
	ReasonAutoscaler       = "HeldByAutoscaler"
	ReasonSetPaused        = "MachineSetPaused"
	ReasonControlPlane     = "ControlPlaneMachine"
	ReasonNoController     = "PodWithoutController"
	ReasonDisruptionBudget = "DisruptionBudget"
	ReasonDoesNotFit       = "PodDoesNotFit"
	ReasonClusterUpdating  = "ClusterUpdating"
	ReasonPoolUpdating     = "PoolUpdating"
)

// SafeToEvictAnnotation set to "true" lets a pod without a controller be
// evicted, as it does for the cluster autoscaler. OLM's catalog pods have it.
const SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Obstacle is why a Machine may not be removed now.
type Obstacle struct {
	// Reason is one CamelCase word.
	Reason string
	// Message names the object, the cause and, where there is one, the remedy.
	Message string
}

func obstacle(reason, format string, args ...any) *Obstacle {
	return &Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Leaving names the nodes that are to be removed as well, so that no pod is placed on them. It may be nil.
type Leaving map[string]bool

// Check returns what blocks draining and removing the Machine, or nil. Callers also call Updating, and OtherScaler
// before changing replicas.
func (c *Cluster) Check(machine *machinev1.Machine, leaving Leaving) *Obstacle {
	return c.Checker(leaving).Check(machine, true)
}

// A Checker checks many Machines against the same cluster. It is invalid after a Remove or a Drop.
type Checker struct {
	*Cluster
	leaving Leaving
	// staying is worked out when the first pod has to move.
	staying *targets
}

// Checker returns a Checker for the cluster as it is now.
func (c *Cluster) Checker(leaving Leaving) *Checker { return &Checker{Cluster: c, leaving: leaving} }

// Check is Cluster.Check. The obstacle says why a pod fits on no node only if explained is set, as that is slow.
func (c *Checker) Check(machine *machinev1.Machine, explained bool) *Obstacle {
	moves, blocked := c.drain(machine, explained)
	if moves != nil {
		moves.undo()
	}
	return blocked
}

// Remove is Check, after which, if nothing stood in the way, later checks see
// the node as gone and its pods on other nodes. It forecasts a series of removals.
func (c *Cluster) Remove(machine *machinev1.Machine, leaving Leaving) *Obstacle {
	moves, blocked := c.Checker(leaving).drain(machine, true)
	if moves != nil && blocked != nil {
		moves.undo()
	}
	return blocked
}

// Drop is Remove for a caller that does not know the pods: nothing is checked or moved.
func (c *Cluster) Drop(machine *machinev1.Machine) {
	if n := c.nodeOf(machine); n != nil {
		c.setGone(n, true)
	}
}

// Rank returns the Machines in the best order for removal: those without a usable node, then always one from the zone
// that has the most usable nodes left. Pods are ignored, or the order would change as pods come and go.
func (c *Cluster) Rank(machines []*machinev1.Machine) []*machinev1.Machine {
	perZone := map[string]int{}
	for _, n := range c.nodes {
		if !n.gone && !n.draining && Usable(n.Node) {
			perZone[Zone(n.Node)]++
		}
	}
	ranked := slices.SortedFunc(slices.Values(machines), object.CompareNames)
	// A Machine with a higher score is removed earlier.
	scores := make(map[*machinev1.Machine]int, len(machines))
	for _, machine := range ranked {
		switch node := c.Node(machine); {
		case node == nil:
			scores[machine] = len(c.nodes) + 2
		case !Usable(node):
			scores[machine] = len(c.nodes) + 1
		default:
			scores[machine] = perZone[Zone(node)]
			perZone[Zone(node)]--
		}
	}
	slices.SortFunc(ranked, func(a, b *machinev1.Machine) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), object.CompareNames(a, b))
	})
	return ranked
}

// Zone returns the node's zone, or "" if it has none.
func Zone(node *corev1.Node) string {
	return cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone])
}

// Evictable reports whether a drain evicts the pod. A drain skips DaemonSet and mirror pods, and finished or
// terminating pods need no new node.
func Evictable(pod *corev1.Pod) bool {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror || finished(pod) ||
		pod.DeletionTimestamp != nil {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner == nil || owner.Kind != "DaemonSet" && owner.Kind != "Node"
}

// Pods returns, by name, the pods that a drain of the named node evicts.
func (c *Cluster) Pods(nodeName string) []*corev1.Pod {
	c.indexWorkloads()
	n := c.byName[nodeName]
	if n == nil {
		return nil
	}
	var pods []*corev1.Pod
	for _, p := range n.pods {
		if p.Spec.NodeName == nodeName && Evictable(p.Pod) {
			pods = append(pods, p.Pod)
		}
	}
	slices.SortFunc(pods, comparePods)
	return pods
}

// drain simulates the removal of the Machine's node, up to the first obstacle.
func (c *Checker) drain(machine *machinev1.Machine, explained bool) (*simulation, *Obstacle) {
	if c.ControlPlane(machine) {
		return nil, obstacle(ReasonControlPlane,
			"Machine %s is part of the control plane, which is never removed; take it out of its set", machine.Name)
	}
	n := c.nodeOf(machine)
	if n == nil || n.gone {
		return nil, nil
	}
	if n.dead {
		// The node's pods are down already, and are rescheduled only once it is removed.
		moves, _ := c.evacuate(n)
		return moves, nil
	}
	for _, pod := range c.Pods(n.Name) {
		if metav1.GetControllerOfNoCopy(pod) == nil && pod.Annotations[SafeToEvictAnnotation] != "true" {
			return nil, obstacle(ReasonNoController,
				"pod %s/%s on node %s has no controller to bring it back; delete it, or annotate it %s=true",
				pod.Namespace, pod.Name, n.Name, SafeToEvictAnnotation)
		}
		if blocked := c.budgetObstacle(pod); blocked != nil {
			return nil, blocked
		}
	}
	moves, unplaced := c.evacuate(n)
	if len(unplaced) == 0 {
		return moves, nil
	}
	p := unplaced[0]
	blocked := obstacle(ReasonDoesNotFit, "pod %s/%s on node %s would not fit on the nodes that stay", p.Namespace,
		p.Name, n.Name)
	if explained {
		blocked.Message += " (" + c.placementOf(p).explain(c.staying) + ")"
	}
	return moves, blocked
}

// evacuate moves the node's pods to the nodes that stay, and returns those that fit on none.
func (c *Checker) evacuate(n *node) (*simulation, []*pod) {
	if c.staying == nil {
		c.reserve()
		c.staying = c.targets(c.leaving)
	}
	moves := &simulation{cluster: c.Cluster, removed: n}
	return moves, moves.evacuate(c.staying)
}
