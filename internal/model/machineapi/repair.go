package machineapi

import (
	"fmt"
	"slices"
	"strings"
	"time"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// RepairAction is what becomes of a set that was stored with tokens in it.
type RepairAction string

// The repairs.
const (
	NoRepair      RepairAction = ""
	RepairInPlace RepairAction = "InPlace"
	Recreate      RepairAction = "Recreate"
	// LeaveAlone means that the set has to be repaired by hand.
	LeaveAlone RepairAction = "LeaveAlone"
)

// A Repair is the decision about one stored set.
type Repair struct {
	Action RepairAction
	Reason string
	// Remedy is set for LeaveAlone.
	Remedy string
}

// PlanRepair decides what to do about a stored set, given the Machines of its namespace.
func PlanRepair(set *machinev1beta1.MachineSet, machines []machinev1beta1.Machine, infraName string) Repair {
	if !OptedIn(set) || set.DeletionTimestamp != nil {
		return Repair{}
	}
	token, fault := tokenOf(set, infraName)
	if fault != "" {
		return Repair{LeaveAlone, fault, tokenRemedy}
	}
	if !typedContainsToken(&set.Spec.Selector, token) {
		if labelsContainToken(set.Labels, token) || typedContainsToken(&set.Spec, token) ||
			typedContainsToken(&set.Spec, BootImageToken) {
			return Repair{Action: RepairInPlace, Reason: "it was stored with a token in it"}
		}
		return Repair{}
	}
	var withNodes []string
	for i := range machines {
		if m := &machines[i]; Belongs(m, set) && m.Status.NodeRef != nil {
			withNodes = append(withNodes, m.Name)
		}
	}
	if len(withNodes) > 0 {
		return Repair{LeaveAlone,
			fmt.Sprintf("%s, and its Machine %s has a Node", selectorTokenMessage(token), slices.Min(withNodes)),
			"apply the file under a new name, wait for those nodes, then scale this set to 0 and delete it"}
	}
	return Repair{Action: Recreate, Reason: selectorTokenMessage(token)}
}

// Belongs tells whether a Machine is owned by a set, or ownerless and within its selector.
func Belongs(machine *machinev1beta1.Machine, set *machinev1beta1.MachineSet) bool {
	if owner := metav1.GetControllerOf(machine); owner != nil {
		return owner.UID == set.UID
	}
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector)
	return err == nil && !selector.Empty() && machine.Namespace == set.Namespace &&
		selector.Matches(labels.Set(machine.Labels))
}

// machineGrace is how long a Machine with a token in it may still come up.
const machineGrace = time.Minute

// A Cleanup is the decision about one Machine. The zero value leaves it alone.
type Cleanup struct {
	Delete bool
	// Token is the token that the Machine contains.
	Token string
	// Wait is when to decide again.
	Wait time.Duration
}

// PlanCleanup decides whether to delete a Machine that was made with a token in
// it. owner is the set that controls it, or nil if it has no controller. A
// Machine with a Node is never deleted, nor one whose replacement would be the same.
func PlanCleanup(
	machine *machinev1beta1.Machine, owner *machinev1beta1.MachineSet, infraName string, now time.Time,
) Cleanup {
	if !OptedIn(machine) || machine.DeletionTimestamp != nil || machine.Status.NodeRef != nil {
		return Cleanup{}
	}
	var named metav1.Object = machine
	if owner != nil && OptedIn(owner) {
		named = owner
	}
	token, fault := tokenOf(named, infraName)
	if fault != "" {
		return Cleanup{}
	}
	tokens := []string{token, BootImageToken}
	at := slices.IndexFunc(tokens, func(t string) bool {
		return labelsContainToken(machine.Labels, t) || typedContainsToken(&machine.Spec, t)
	})
	if at < 0 ||
		owner != nil && slices.ContainsFunc(tokens, func(t string) bool {
			return typedContainsToken(&owner.Spec.Template, t)
		}) {
		return Cleanup{}
	}
	failed := ptr.Deref(machine.Status.Phase, "") == machinev1beta1.PhaseFailed
	if left := machine.CreationTimestamp.Add(machineGrace).Sub(now); left > 0 && !failed {
		return Cleanup{Token: tokens[at], Wait: left}
	}
	return Cleanup{Delete: true, Token: tokens[at]}
}

// typedContainsToken is containsToken for a pointer to an API type.
func typedContainsToken[T any](part *T, token string) bool {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(part)
	return err == nil && containsToken(object, token)
}

func labelsContainToken(labels map[string]string, token string) bool {
	for key, value := range labels {
		if strings.Contains(key, token) || strings.Contains(value, token) {
			return true
		}
	}
	return false
}
