package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// placement holds one pod's hard scheduling rules, worked out for the cluster
// as it is at that moment.
type placement struct {
	pod      *pod
	affinity nodeaffinity.RequiredNodeAffinity
	ports    []corev1.ContainerPort
	// rules come from the pod's volumes and from other pods.
	rules []rule
	pins  []pin
}

// rule is a scheduling predicate, with the reason to report for a node that it rejects.
type rule struct {
	why    string
	admits func(*node) bool
}

func (c *Cluster) placementOf(p *pod) *placement {
	pl := &placement{pod: p, affinity: nodeaffinity.GetRequiredNodeAffinity(p.Pod), ports: hostPorts(p.Pod)}
	w := c.workloads
	pl.rules = slices.Concat(w.volumeRules(p), w.affinityRules(p), w.antiAffinityRules(p), c.spreadRules(pl))
	pl.pins = append(pinsOf(requiredNodes(p.Pod)), w.volumePins(p)...)
	for key, value := range p.Spec.NodeSelector {
		pl.pins = append(pl.pins, pin{key, value})
	}
	if len(p.Spec.ResourceClaims) > 0 {
		pl.rules = append(pl.rules, never("no way to tell whether its resource claims can be met"))
	}
	return pl
}

func requiredNodes(pod *corev1.Pod) *corev1.NodeSelector {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func never(why string) rule {
	return rule{why, func(*node) bool { return false }}
}

// firstFit returns the first node that the pod fits on, or nil.
func (pl *placement) firstFit(targets *targets) *node {
	for _, n := range targets.within(pl.pins) {
		// Most nodes are rejected for lack of resources, which is the cheapest thing to test.
		if !n.gone && pl.lacks(n) == "" && pl.whyUnfit(n) == "" {
			return n
		}
	}
	return nil
}

// whyUnfit says why the pod does not fit on the node, or returns "". Permanent causes come before temporary ones.
func (pl *placement) whyUnfit(n *node) string {
	switch {
	case !pl.tolerates(n):
		return "an untolerated taint"
	case !pl.selects(n):
		return "no match for its node selector or affinity"
	}
	for _, r := range pl.rules {
		if !r.admits(n) {
			return r.why
		}
	}
	if pl.portTaken(n) {
		return "a host port in use"
	}
	switch lacking := pl.lacks(n); lacking {
	case "":
		return ""
	case corev1.ResourcePods:
		return "too many pods"
	default:
		return "too little " + string(lacking)
	}
}

func (pl *placement) tolerates(n *node) bool {
	if len(n.Spec.Taints) == 0 {
		return true
	}
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, n.Spec.Taints,
		pl.pod.Spec.Tolerations, hardTaint, true)
	return !untolerated
}

func (pl *placement) selects(n *node) bool {
	matches, err := pl.affinity.Match(n.Node)
	return err == nil && matches
}

// lacks returns a resource of which the node has too little, or "".
func (pl *placement) lacks(n *node) corev1.ResourceName {
	want := &pl.pod.requests
	switch {
	case want.cpu > 0 && want.cpu > n.free.cpu:
		return corev1.ResourceCPU
	case want.memory > 0 && want.memory > n.free.memory:
		return corev1.ResourceMemory
	case n.free.pods < 1:
		return corev1.ResourcePods
	}
	var lacking corev1.ResourceName
	for name, value := range want.other {
		if value > 0 && value > n.free.other[name] && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	return lacking
}

func (pl *placement) portTaken(n *node) bool {
	if len(pl.ports) == 0 {
		return false
	}
	for _, other := range n.pods {
		for _, taken := range hostPorts(other.Pod) {
			if slices.ContainsFunc(pl.ports, func(port corev1.ContainerPort) bool { return portsClash(port, taken) }) {
				return true
			}
		}
	}
	return false
}

// hostPorts returns the ports that the pod holds for as long as it runs.
func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	add := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil &&
			*c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	return ports
}

func portsClash(a, b corev1.ContainerPort) bool {
	const anyAddress = "0.0.0.0"
	addressA, addressB := cmp.Or(a.HostIP, anyAddress), cmp.Or(b.HostIP, anyAddress)
	return a.HostPort == b.HostPort &&
		cmp.Or(a.Protocol, corev1.ProtocolTCP) == cmp.Or(b.Protocol, corev1.ProtocolTCP) &&
		(addressA == addressB || addressA == anyAddress || addressB == anyAddress)
}
