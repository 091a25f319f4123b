package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// workloads indexes the pods and what constrains them.
type workloads struct {
	pods    []*pod
	budgets scopeIndex[*policyv1.PodDisruptionBudget]
	// volumes holds each claim's volume, and nil for a claim that is not bound yet.
	volumes map[types.NamespacedName]*corev1.PersistentVolume

	// The rest is built when a pod is first placed.
	reserved       bool
	byBucket       map[bucket][]*pod
	groups         map[string]*group
	antiAffinities scopeIndex[antiAffinity]
}

// pod is an unfinished Pod and where it runs, in fact or in a simulation.
type pod struct {
	*corev1.Pod
	node     *node
	requests amounts
	groups   []*group
}

// amounts are requests or free room: CPU in thousandths, the rest in units.
type amounts struct {
	cpu, memory, pods int64
	other             map[corev1.ResourceName]int64
}

func (c *Cluster) indexWorkloads() *workloads {
	if c.workloads != nil {
		return c.workloads
	}
	w := &workloads{budgets: scopeIndex[*policyv1.PodDisruptionBudget]{}}
	c.workloads = w
	for _, stored := range c.state.Pods {
		p := &pod{Pod: stored, node: c.byName[stored.Spec.NodeName]}
		if finished(p.Pod) {
			continue
		}
		w.pods = append(w.pods, p)
		if p.node != nil {
			p.node.pods = append(p.node.pods, p)
		}
	}
	for i := range c.state.Budgets {
		budget := &c.state.Budgets[i]
		w.budgets.add(newScope(budget.Spec.Selector, budget.Namespace), budget)
	}
	return w
}

// reserve computes each node's free resources. It first places the pods that are about to need a node: those waiting
// for the scheduler and those on draining nodes.
func (c *Cluster) reserve() {
	w := c.indexWorkloads()
	if w.reserved {
		return
	}
	w.reserved = true
	w.volumes = c.volumesByClaim()
	for _, n := range c.nodes {
		n.free = amountsOf(n.Status.Allocatable)
	}
	var arriving []*pod
	options := resourcehelper.PodResourcesOptions{Reuse: corev1.ResourceList{}}
	for _, p := range w.pods {
		p.requests = amountsOf(resourcehelper.PodRequests(p.Pod, options))
		p.requests.pods = 1
		if p.node != nil {
			p.node.free.add(p.requests, -1)
		}
		if Evictable(p.Pod) && (awaitsScheduler(p.Pod) || p.node != nil && p.node.draining) {
			arriving = append(arriving, p)
		}
	}
	w.indexAntiAffinity()

	targets := c.targets(nil)
	slices.SortFunc(arriving, hardestFirst)
	for _, p := range arriving {
		p.moveTo(nil)
		p.moveTo(c.placementOf(p).firstFit(targets))
	}
}

// moveTo puts the pod on a node, or on none.
func (p *pod) moveTo(to *node) {
	if from := p.node; from != nil {
		from.pods = slices.DeleteFunc(from.pods, func(other *pod) bool { return other == p })
		from.free.add(p.requests, 1)
	}
	if to != nil {
		to.pods = append(to.pods, p)
		to.free.add(p.requests, -1)
	}
	for _, g := range p.groups {
		g.count(p.node, -1)
		g.count(to, 1)
	}
	p.node = to
}

func amountsOf(list corev1.ResourceList) amounts {
	var a amounts
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			a.cpu = quantity.MilliValue()
		case corev1.ResourceMemory:
			a.memory = quantity.Value()
		case corev1.ResourcePods:
			a.pods = quantity.Value()
		default:
			a.addOther(name, quantity.Value())
		}
	}
	return a
}

func (a *amounts) add(b amounts, sign int64) {
	a.cpu += sign * b.cpu
	a.memory += sign * b.memory
	a.pods += sign * b.pods
	for name, value := range b.other {
		a.addOther(name, sign*value)
	}
}

func (a *amounts) addOther(name corev1.ResourceName, value int64) {
	if a.other == nil {
		a.other = map[corev1.ResourceName]int64{}
	}
	a.other[name] += value
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// awaitsScheduler reports whether the pod is about to be scheduled. Gated and unschedulable pods are not, and so need
// no resources for now.
func awaitsScheduler(pod *corev1.Pod) bool {
	refused := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && !refused
}

// hardestFirst sorts constrained pods before those that can run on any node, and large pods before small ones.
func hardestFirst(a, b *pod) int {
	return cmp.Or(
		trueFirst(a.constrained(), b.constrained()),
		cmp.Compare(b.requests.cpu, a.requests.cpu),
		cmp.Compare(b.requests.memory, a.requests.memory),
		comparePods(a.Pod, b.Pod),
	)
}

func (p *pod) constrained() bool {
	return len(p.Spec.NodeSelector) > 0 || p.Spec.Affinity != nil || len(p.requests.other) > 0 ||
		slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func comparePods(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
