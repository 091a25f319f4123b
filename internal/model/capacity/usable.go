package capacity

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
)

// RoleLabel holds a Machine's role, such as worker or master.
const RoleLabel = "machine.openshift.io/cluster-api-machine-role"

// Ready reports whether the node's Ready condition is True.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Usable reports whether any pod could be scheduled to the node: it is Ready,
// uncordoned, and has no NoSchedule or NoExecute taint.
func Usable(node *corev1.Node) bool {
	return nodeFault(node, nil) == ""
}

// HasBlockingTaint reports whether any of the taints keeps ordinary pods away.
func HasBlockingTaint(taints []corev1.Taint) bool {
	return unexpectedTaint(taints, nil) != nil
}

// Unusable says why a Machine has no usable node, as in "is cordoned", or returns "". The expected taints are ignored,
// so that a tainted node can replace another with the same taints.
func (c *Cluster) Unusable(machine *machinev1.Machine, expected ...corev1.Taint) string {
	node := c.Node(machine)
	switch {
	case machine.DeletionTimestamp != nil:
		return "is being deleted"
	case Failed(machine):
		return "has failed" + failure(machine)
	case Marked(machine):
		return "is marked for deletion"
	case node == nil:
		// On bare metal, a Machine that finds no host reports an error and keeps trying.
		return "has no node yet" + failure(machine)
	}
	// A new Node is Ready for a moment before its Machine's taints reach it.
	if taint := unexpectedTaint(machine.Spec.Taints, expected); taint != nil {
		return "has the taint " + taint.ToString()
	}
	return nodeFault(node, expected)
}

// UsableNode returns the Machine's Node if Unusable finds no fault, else nil.
func (c *Cluster) UsableNode(machine *machinev1.Machine, expected ...corev1.Taint) *corev1.Node {
	if c.Unusable(machine, expected...) != "" {
		return nil
	}
	return c.Node(machine)
}

// Failed reports whether the Machine is in the final phase Failed.
func Failed(machine *machinev1.Machine) bool {
	return machine.Status.Phase != nil && *machine.Status.Phase == machinev1.PhaseFailed
}

// ControlPlane reports whether the Machine or its Node belongs to the control plane.
func (c *Cluster) ControlPlane(machine *machinev1.Machine) bool {
	if ControlPlaneRole(machine.Labels[RoleLabel]) {
		return true
	}
	node := c.Node(machine)
	if node == nil {
		return false
	}
	_, master := node.Labels["node-role.kubernetes.io/master"]
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	return master || controlPlane
}

// ControlPlaneRole reports whether a value of RoleLabel names the control plane.
func ControlPlaneRole(role string) bool {
	return role == "master" || role == "control-plane"
}

func nodeFault(node *corev1.Node, expected []corev1.Taint) string {
	switch {
	case node.DeletionTimestamp != nil:
		return "is being deleted"
	case !Ready(node):
		return "is not Ready"
	case node.Spec.Unschedulable:
		return "is cordoned"
	}
	if taint := unexpectedTaint(node.Spec.Taints, expected); taint != nil {
		return "has the taint " + taint.ToString()
	}
	return ""
}

func unexpectedTaint(taints, expected []corev1.Taint) *corev1.Taint {
	for i := range taints {
		taint := &taints[i]
		if hardTaint(taint) && !slices.ContainsFunc(expected, func(e corev1.Taint) bool {
			return e.MatchTaint(taint)
		}) {
			return taint
		}
	}
	return nil
}

func hardTaint(taint *corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
}

func failure(machine *machinev1.Machine) string {
	if message := machine.Status.ErrorMessage; message != nil && *message != "" {
		return ": " + *message
	}
	return ""
}
