package workerpool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// model simulates the API server and the Machine API, as far as they affect a pool. It replaces objects and never edits
// them, so it may share them with the state it started from.
type model struct {
	sets        map[string]*machinev1.MachineSet
	machines    map[string]*machinev1.Machine
	nodes       map[string]*corev1.Node
	autoscalers map[string]*cluster.MachineAutoscaler
	// rest holds what decisions read and nothing here changes.
	rest cluster.State
	// departed holds the Nodes that are gone, as they were last.
	departed map[string]*corev1.Node
	// made numbers new Machines. It starts above the numbers that an earlier simulation used.
	made int
	// newNode, unless nil, gives new Nodes their size and their platform's labels.
	newNode NodeOf
}

// NodeOf returns a Node like those that Machines of the spec get.
type NodeOf func(machinev1.MachineSpec) corev1.Node

func newModel(state *cluster.State) *model {
	w := &model{
		departed: map[string]*corev1.Node{},
		sets:     index(state.MachineSets, Namespace), machines: index(state.Machines, Namespace),
		nodes: index(state.Nodes, ""), autoscalers: index(state.MachineAutoscalers, Namespace),
		rest: cluster.State{
			Infrastructure: state.Infrastructure, ClusterVersion: state.ClusterVersion,
			MachineConfiguration: state.MachineConfiguration, WorkerPools: state.WorkerPools,
			OperatorConfig: state.OperatorConfig,
			BootImages:     state.BootImages, Objects: state.Objects, Listed: state.Listed, Unread: state.Unread,
			Pods: state.Pods, Budgets: state.Budgets, Claims: state.Claims, Volumes: state.Volumes,
		},
	}
	for name := range w.machines {
		_, number, _ := strings.Cut(name, "~")
		n, _ := strconv.Atoi(number) // A real Machine has none.
		w.made = max(w.made, n)
	}
	return w
}

type pointerTo[T any] interface {
	*T
	metav1.Object
}

func index[T any, P pointerTo[T]](items []T, namespace string) map[string]P {
	byName := make(map[string]P, len(items))
	for i := range items {
		if item := P(&items[i]); item.GetNamespace() == namespace {
			byName[item.GetName()] = item
		}
	}
	return byName
}

func values[T any](byName map[string]*T) []T {
	items := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, *byName[name])
	}
	return items
}

func (w *model) state() *cluster.State {
	state := w.rest
	state.MachineSets, state.Machines = values(w.sets), values(w.machines)
	state.Nodes, state.MachineAutoscalers = values(w.nodes), values(w.autoscalers)
	if len(w.departed) > 0 {
		// Evicted pods become pending, so that capacity is reserved for them.
		state.Pods = slices.Clone(state.Pods)
		for i, pod := range state.Pods {
			if w.departed[pod.Spec.NodeName] != nil && capacity.Evictable(pod) {
				state.Pods[i] = new(*pod)
				state.Pods[i].Spec.NodeName = ""
			}
		}
	}
	return &state
}

// apply carries out a step as the API server would.
func (w *model) apply(step Step) {
	switch obj := step.Object().(type) {
	case *machinev1.MachineSet:
		w.applyToSet(obj, step)
	case *machinev1.Machine:
		if step.After == nil {
			w.deleteMachine(obj.Name)
			return
		}
		after := step.After.(*machinev1.Machine)
		if !equality.Semantic.DeepEqual(obj.Spec, after.Spec) {
			after.Generation++
		}
		w.machines[obj.Name] = after
	case *corev1.Node:
		w.nodes[obj.Name] = step.After.(*corev1.Node)
	case *cluster.MachineAutoscaler:
		if delete(w.autoscalers, obj.Name); step.After != nil {
			w.autoscalers[obj.Name] = step.After.(*cluster.MachineAutoscaler)
		}
	}
}

func (w *model) applyToSet(set *machinev1.MachineSet, step Step) {
	if step.After == nil {
		delete(w.sets, set.Name)
		for name, m := range w.machines {
			if owner := metav1.GetControllerOfNoCopy(m); owner != nil && owner.Name == set.Name {
				w.deleteMachine(name)
			}
		}
		return
	}
	after := step.After.(*machinev1.MachineSet)
	if step.Before == nil {
		after.UID = types.UID("new-" + set.Name)
	}
	if step.Before == nil || !equality.Semantic.DeepEqual(set.Spec, after.Spec) {
		after.Generation++
	}
	w.sets[set.Name] = after
}

func (w *model) editMachine(name string, edit func(*machinev1.Machine)) {
	m := w.machines[name].DeepCopy()
	edit(m)
	w.machines[name] = m
}

func (w *model) editNode(name string, edit func(*corev1.Node)) {
	node := w.nodes[name].DeepCopy()
	edit(node)
	w.nodes[name] = node
}

func (w *model) deleteMachine(name string) {
	w.editMachine(name, func(m *machinev1.Machine) { m.DeletionTimestamp = &metav1.Time{} })
}

// reconcileSet adopts, makes and deletes Machines until the set has its count.
func (w *model) reconcileSet(name string, c *capacity.Cluster) {
	set := *w.sets[name]
	set.Status.ObservedGeneration = set.Generation
	w.sets[name] = &set
	owner := []metav1.OwnerReference{{Kind: "MachineSet", Name: name, UID: set.UID, Controller: ptr.To(true)}}
	members := c.Members(&set)
	for _, m := range members {
		if metav1.GetControllerOfNoCopy(m) == nil {
			w.editMachine(m.Name, func(m *machinev1.Machine) { m.OwnerReferences = owner })
		}
	}
	surplus, _ := c.ScaleIn(&set, len(members)-capacity.Replicas(&set))
	for _, m := range surplus {
		w.deleteMachine(m.Name)
	}
	for range capacity.Replicas(&set) - len(members) {
		w.made++
		template := set.Spec.Template.DeepCopy()
		m := &machinev1.Machine{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
			// No real name has a tilde.
			Namespace: Namespace, Name: fmt.Sprintf("%s~%05d", name, w.made), Generation: 1,
			Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: owner,
		}}
		w.machines[m.Name] = m
	}
}

// advance moves a Machine one stage on: it gets a Ready node, copies its labels and taints to it, or is removed.
func (w *model) advance(name string) {
	switch m := w.machines[name]; {
	case isDeleting(m):
		if delete(w.machines, name); hasNode(m) && w.nodes[m.Status.NodeRef.Name] != nil {
			w.departed[m.Status.NodeRef.Name] = w.nodes[m.Status.NodeRef.Name]
			delete(w.nodes, m.Status.NodeRef.Name)
		}
	case capacity.Failed(m):
	case !hasNode(m):
		w.editMachine(name, func(m *machinev1.Machine) { m.Status.NodeRef = &corev1.ObjectReference{Name: name} })
		w.nodes[name] = w.nodeFor(m)
		w.link(m, name)
	case w.nodes[m.Status.NodeRef.Name] != nil:
		w.link(m, m.Status.NodeRef.Name)
	}
}

func (w *model) nodeFor(m *machinev1.Machine) *corev1.Node {
	var node corev1.Node
	if w.newNode != nil {
		node = w.newNode(m.Spec)
		node.Labels = with(maps.Clone(node.Labels), corev1.LabelHostname, m.Name)
	}
	node.Name, node.Labels = m.Name, with(node.Labels, nodeRolePrefix+workerRole, "")
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return &node
}

func (w *model) link(m *machinev1.Machine, nodeName string) {
	w.editNode(nodeName, func(node *corev1.Node) {
		for key, value := range m.Spec.Labels {
			node.Labels = with(node.Labels, key, value)
		}
		for key, value := range m.Spec.Annotations {
			node.Annotations = with(node.Annotations, key, value)
		}
		for _, taint := range m.Spec.Taints {
			if indexOfTaint(node.Spec.Taints, taint) < 0 {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
	})
}
