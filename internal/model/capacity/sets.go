package capacity

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// DeleteAnnotation puts a Machine first in line when its set shrinks, unless its value is empty.
const DeleteAnnotation = "machine.openshift.io/delete-machine"

// Metal3Annotation on a bare-metal set keeps its replicas equal to the number of its hosts.
const Metal3Annotation = "metal3.io/autoscale-to-hosts"

const (
	oldDeleteAnnotation  = "machine.openshift.io/cluster-api-delete-machine"
	autoscalerAnnotation = "autoscaling.openshift.io/machineautoscaler"
	maxSizeAnnotation    = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size"
)

// Replicas returns the set's wanted count, which defaults to 1.
func Replicas(set *machinev1.MachineSet) int {
	return int(ptr.Deref(set.Spec.Replicas, 1))
}

// Owned returns, by name, the Machines that would be deleted with the set. They
// include those already being deleted and those relabelled out of its selector.
func (c *Cluster) Owned(set *machinev1.MachineSet) []*machinev1.Machine {
	var owned []*machinev1.Machine
	for _, machine := range c.owned[types.NamespacedName{Namespace: set.Namespace, Name: set.Name}] {
		// A set read from a file has no UID.
		if set.UID == "" || metav1.GetControllerOfNoCopy(machine).UID == set.UID {
			owned = append(owned, machine)
		}
	}
	slices.SortFunc(owned, object.CompareNames)
	return owned
}

// Members returns, by name, the Machines that the Machine API counts for the set: selected by it, not being deleted,
// and either owned by it or without an owner.
func (c *Cluster) Members(set *machinev1.MachineSet) []*machinev1.Machine {
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector)
	if err != nil || selector.Empty() {
		return nil
	}
	members := slices.DeleteFunc(append(c.Owned(set), c.orphans...), func(m *machinev1.Machine) bool {
		return m.Namespace != set.Namespace || m.DeletionTimestamp != nil || !selector.Matches(labels.Set(m.Labels))
	})
	slices.SortFunc(members, object.CompareNames)
	return members
}

// Marked reports whether the Machine is annotated to be deleted first.
func Marked(machine *machinev1.Machine) bool {
	return machine.Annotations[DeleteAnnotation] != "" || machine.Annotations[oldDeleteAnnotation] != ""
}

// HasDeletePriority reports whether the Machine is in the group that a shrinking set deletes first, in no defined
// order: marked Machines and those with an error.
func HasDeletePriority(machine *machinev1.Machine) bool {
	return HasDeletePriorityIgnoring(machine, "")
}

// HasDeletePriorityIgnoring is HasDeletePriority as if a DeleteAnnotation of the given value were not there.
func HasDeletePriorityIgnoring(machine *machinev1.Machine, mark string) bool {
	value := machine.Annotations[DeleteAnnotation]
	return value != "" && value != mark || machine.Annotations[oldDeleteAnnotation] != "" ||
		machine.Status.ErrorReason != nil || machine.Status.ErrorMessage != nil
}

// ScaleIn returns the n Machines that are deleted when the set shrinks by n, and whether that choice is certain. It is
// not if a deleted Machine ties with one that stays.
func (c *Cluster) ScaleIn(set *machinev1.MachineSet, n int) (machines []*machinev1.Machine, certain bool) {
	members := c.Members(set)
	if n <= 0 {
		return nil, true
	}
	if n >= len(members) {
		return members, true
	}
	order := deleteOrder(set)
	slices.SortStableFunc(members, order)
	return members[:n], order(members[n-1], members[n]) != 0
}

func deleteOrder(set *machinev1.MachineSet) func(a, b *machinev1.Machine) int {
	return func(a, b *machinev1.Machine) int {
		if HasDeletePriority(a) || HasDeletePriority(b) {
			return trueFirst(HasDeletePriority(a), HasDeletePriority(b))
		}
		switch machinev1.MachineSetDeletePolicy(set.Spec.DeletePolicy) {
		case machinev1.OldestMachineSetDeletePolicy:
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		case machinev1.NewestMachineSetDeletePolicy:
			return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		default:
			return trueFirst(a.Status.NodeRef == nil, b.Status.NodeRef == nil)
		}
	}
}

// Autoscaler returns the name of the MachineAutoscaler that targets the set, or "".
func (c *Cluster) Autoscaler(set *machinev1.MachineSet) string {
	var names []string
	for i := range c.state.MachineAutoscalers {
		autoscaler := &c.state.MachineAutoscalers[i]
		if autoscaler.Namespace == set.Namespace && autoscaler.Spec.ScaleTargetRef.Name == set.Name {
			names = append(names, autoscaler.Name)
		}
	}
	if len(names) > 0 {
		return slices.Min(names)
	}
	return set.Annotations[autoscalerAnnotation]
}

// OtherScaler returns an obstacle that names another controller of the set's replicas, or nil.
func (c *Cluster) OtherScaler(set *machinev1.MachineSet) *Obstacle {
	if name := c.Autoscaler(set); name != "" {
		return obstacle(ReasonAutoscaler,
			"MachineAutoscaler %s holds MachineSet %s; delete it, or point it at another set", name, set.Name)
	}
	for _, key := range []string{maxSizeAnnotation, Metal3Annotation} {
		if _, found := set.Annotations[key]; found {
			return obstacle(ReasonAutoscaler, "an autoscaler holds MachineSet %s through the annotation %s; remove it",
				set.Name, key)
		}
	}
	return Paused(set)
}

// Paused returns an obstacle if the Machine API has left the set to the Cluster API.
func Paused(set *machinev1.MachineSet) *Obstacle {
	if api := set.Status.AuthoritativeAPI; api != "" && api != machinev1.MachineAuthorityMachineAPI {
		return obstacle(ReasonSetPaused,
			"MachineSet %s is paused, as its authoritative API is %s; move it back to MachineAPI", set.Name, api)
	}
	return nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
