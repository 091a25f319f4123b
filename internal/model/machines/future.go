package machines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// maxFutureNodes bounds the nodes that one forecast simulates, at Kubernetes' own limit for a cluster.
const maxFutureNodes = 5000

// future is a cluster in which the replacement sets have got all their nodes.
type future struct {
	*setChanges
	state cluster.State
	// workers are the existing nodes that new ones are modelled on, the largest first.
	workers []example
	// zones are those with a replacement, and guessed the sets whose node size is not known.
	zones     map[string]bool
	guessed   []string
	simulated int
}

// example is an existing node with the spec that it was made from.
type example struct {
	node *corev1.Node
	spec machineapi.ProviderSpec
}

// newFuture starts from the Machines and Nodes of state that exist today and stay.
func (s *setChanges) newFuture(state *cluster.State, deleted map[string]bool) *future {
	f := &future{setChanges: s, state: *state, zones: map[string]bool{}}
	f.state.MachineSets = slices.Clone(state.MachineSets)
	machines, nodes := object.ByName(s.Before.Machines), object.ByName(s.Before.Nodes)
	f.state.Nodes = slices.DeleteFunc(slices.Clone(state.Nodes), func(n corev1.Node) bool {
		return nodes[n.Name] == nil
	})
	f.state.Machines = slices.DeleteFunc(slices.Clone(state.Machines), func(m machinev1.Machine) bool {
		return machines[m.Name] == nil
	})
	for i := range f.state.Machines {
		if machine := &f.state.Machines[i]; deleted[machine.Name] {
			machine.DeletionTimestamp = new(metav1.NewTime(s.Now))
		}
	}
	return f
}

func (f *future) grow() {
	view := capacity.New(&f.state)
	var machines []machinev1.Machine
	var nodes []corev1.Node
	superseded := map[string]bool{}
	for i := range f.state.MachineSets {
		set := &f.state.MachineSets[i]
		if !handover.Replaces(set, f.state.WorkerPools) {
			continue
		}
		// By then every node has been Ready for long enough.
		set.Spec.MinReadySeconds = 0
		missing := capacity.Replicas(set)
		for _, machine := range view.Members(set) {
			if view.Node(machine) == nil && !capacity.Failed(machine) {
				superseded[machine.Name] = true
				continue
			}
			if missing--; view.UsableNode(machine) != nil {
				f.zones[capacity.Zone(view.Node(machine))] = true
			}
		}
		if missing = min(missing, maxFutureNodes-f.simulated); missing <= 0 || otherPlatform(f.Before, set) != "" ||
			machineapi.MissesSubnet(f.Before, specOf(set)) {
			continue
		}
		pattern := f.nodeFor(set)
		for range missing {
			machine, node := f.simulateMachine(set, pattern)
			machines, nodes = append(machines, machine), append(nodes, node)
		}
	}
	f.state.Machines = slices.DeleteFunc(f.state.Machines, func(m machinev1.Machine) bool { return superseded[m.Name] })
	f.state.Machines, f.state.Nodes = append(f.state.Machines, machines...), append(f.state.Nodes, nodes...)
}

func (f *future) simulateMachine(set *machinev1.MachineSet, node corev1.Node) (machinev1.Machine, corev1.Node) {
	f.simulated++
	// No object can have a name with a space.
	node.Name = fmt.Sprintf("%s (new %d)", set.Name, f.simulated)
	node.Labels = maps.Clone(node.Labels)
	node.Labels[corev1.LabelHostname] = node.Name
	machine := machinev1.Machine{Spec: set.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: node.Name, Namespace: set.Namespace, Labels: set.Spec.Template.Labels,
		Annotations: set.Spec.Template.Annotations,
		OwnerReferences: []metav1.OwnerReference{
			*metav1.NewControllerRef(set, machinev1.GroupVersion.WithKind("MachineSet")),
		},
	}}
	machine.Status.NodeRef = &corev1.ObjectReference{Name: node.Name}
	return machine, node
}

// nodeFor returns a node like those that the set will make.
func (f *future) nodeFor(set *machinev1.MachineSet) corev1.Node {
	spec := specOf(set)
	like, size := f.exampleFor(set.Name, spec)
	node := corev1.Node{Spec: corev1.NodeSpec{Taints: set.Spec.Template.Spec.Taints}}
	node.Labels = map[string]string{"node-role.kubernetes.io/worker": ""}
	oldZone, zone := capacity.Zone(like), zoneIn(spec)
	for key, value := range like.Labels {
		if !setByPlatform(key) {
			continue
		}
		if node.Labels[key] = value; value == oldZone && zone != "" {
			node.Labels[key] = zone
		}
	}
	for _, key := range []string{corev1.LabelArchStable, "beta.kubernetes.io/arch"} {
		if node.Labels[key] != "" {
			node.Labels[key] = cmp.Or(spec.Architecture(), node.Labels[key])
		}
	}
	maps.Copy(node.Labels, set.Spec.Template.Spec.Labels)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	more := capacity.Size{
		MilliCPU: size.MilliCPU - capacity.SizeOf(like).MilliCPU, Memory: size.Memory - capacity.SizeOf(like).Memory,
	}
	node.Status.Capacity, node.Status.Allocatable =
		enlarged(like.Status.Capacity, more), enlarged(like.Status.Allocatable, more)
	if !capacity.HasBlockingTaint(node.Spec.Taints) {
		f.zones[capacity.Zone(&node)] = true
	}
	return node
}

// exampleFor returns the existing node that is most like a node made from the spec, and the size of such a new node.
func (f *future) exampleFor(set string, spec machineapi.ProviderSpec) (*corev1.Node, capacity.Size) {
	examples, shape := f.examples(), shapeOf(spec)
	for _, m := range examples {
		if shapeOf(m.spec) == shape && shape != (machineShape{}) {
			return m.node, capacity.SizeOf(m.node)
		}
	}
	nominal := shape.nominal()
	if len(examples) == 0 {
		return &corev1.Node{
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("250")}},
		}, nominal
	}
	like := examples[0]
	size := capacity.SizeOf(like.node)
	if nominal == (capacity.Size{}) {
		f.guessed = append(f.guessed, set)
		return like.node, size
	}
	// A node reports a little less memory than its instance type has.
	if known := shapeOf(like.spec).nominal(); known.Memory >= size.Memory && size.Memory*10 > known.Memory*9 {
		nominal.Memory = int64(float64(nominal.Memory) * float64(size.Memory) / float64(known.Memory))
	}
	return like.node, nominal
}

func (f *future) examples() []example {
	if f.workers != nil {
		return f.workers
	}
	for i := range f.Before.Machines {
		machine := &f.Before.Machines[i]
		if node := f.live.Node(machine); node != nil && !f.live.ControlPlane(machine) {
			f.workers = append(f.workers, example{node, machineapi.DecodeProviderSpec(machine.Spec)})
		}
	}
	slices.SortFunc(f.workers, func(a, b example) int {
		return cmp.Or(cmp.Compare(capacity.SizeOf(b.node).MilliCPU, capacity.SizeOf(a.node).MilliCPU),
			cmp.Compare(a.node.Name, b.node.Name))
	})
	return f.workers
}

// setByPlatform reports whether every new node gets the label, as opposed to somebody having added it to one node.
func setByPlatform(key string) bool {
	return strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.") ||
		slices.Contains([]string{
			corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
			"node.openshift.io/os_id",
		}, key)
}

// zoneIn returns the zone label of the spec's nodes, or "" if the spec names no zone.
func zoneIn(spec machineapi.ProviderSpec) string {
	zone := cmp.Or(object.StringAt(spec, "placement", "availabilityZone"), object.StringAt(spec, "zone"),
		object.StringAt(spec, "availabilityZone"))
	if zone != "" && spec.Kind() == machineapi.AzureKind {
		return object.StringAt(spec, "location") + "-" + zone
	}
	return zone
}

func enlarged(list corev1.ResourceList, more capacity.Size) corev1.ResourceList {
	result := corev1.ResourceList{}
	maps.Copy(result, list)
	result[corev1.ResourceCPU] = *resource.NewMilliQuantity(list.Cpu().MilliValue()+more.MilliCPU, resource.DecimalSI)
	result[corev1.ResourceMemory] = *resource.NewQuantity(list.Memory().Value()+more.Memory, resource.BinarySI)
	return result
}
