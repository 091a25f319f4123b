package workerpool

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// A remover checks whether Machines may be removed now, and marks or deletes them.
type remover struct {
	*pool
	*draft
}

// drainable returns the first of the candidates that may be drained now, or else notes why none may. It returns
// several, up to most, only for Machines without a node or in a forecast. staying is a released Machine that is kept
// after all, so that pods may move to its node.
func (r remover) drainable(candidates []*machinev1.Machine, most int, staying *machinev1.Machine) []*machinev1.Machine {
	switch {
	case r.unchecked || len(candidates) == 0:
		return candidates[:min(len(candidates), most)]
	case !hasNode(candidates[0]):
		nodeless := filter(candidates, not(hasNode))
		return nodeless[:min(len(nodeless), most)]
	case !r.unpaced && (len(r.steps) > 0 || r.draining()):
		return nil
	}
	// From here on the decision depends on the pods, even if no node is removed.
	r.risk = Checked
	if !r.unpaced {
		most = 1
	}
	leaving := r.leavingNodes(staying)
	var free []*machinev1.Machine
	var first *capacity.Obstacle
	for _, m := range candidates {
		obstacle := r.obstacleTo(m, leaving)
		if first = cmp.Or(first, obstacle); obstacle == nil {
			free = append(free, m)
		}
		if len(free) == most {
			break
		}
	}
	if len(free) == 0 {
		r.blocked = true
		r.wait(first.Reason, "Machine %s cannot go yet: %s", candidates[0].Name, first.Message)
	}
	return free
}

// obstacleTo returns what blocks a Machine's removal, or nil. A forecast ignores updates, which end by themselves, and
// reserves capacity for the Machine's pods.
func (r remover) obstacleTo(m *machinev1.Machine, leaving capacity.Leaving) *capacity.Obstacle {
	if r.unpaced {
		return r.capacity.Remove(m, leaving)
	}
	// A node that is down or cordoned can be what an update waits for, and so cannot wait for the update.
	node := r.capacity.Node(m)
	inService := node != nil && capacity.Ready(node) && !node.Spec.Unschedulable
	if obstacle := r.capacity.Updating(m); obstacle != nil && inService {
		return obstacle
	}
	return r.capacity.Check(m, leaving)
}

func (r remover) allDrainable(machines []*machinev1.Machine, staying *machinev1.Machine) bool {
	return !slices.ContainsFunc(machines, func(m *machinev1.Machine) bool {
		return len(r.drainable([]*machinev1.Machine{m}, 1, staying)) == 0
	})
}

// leavingNodes names the pool's nodes that are going to be removed, so that no pod is placed on them.
func (r remover) leavingNodes(staying *machinev1.Machine) capacity.Leaving {
	var machines []*machinev1.Machine
	for _, z := range r.zones {
		if machines = append(machines, z.released...); r.wanted() == 0 {
			machines = append(machines, z.members...)
		}
	}
	for _, z := range r.leaving {
		machines = append(machines, z.machines()...)
	}
	leaving := capacity.Leaving{}
	for _, m := range machines {
		if m != staying && hasNode(m) {
			leaving[m.Status.NodeRef.Name] = true
		}
	}
	return leaving
}

// draining reports whether one of the pool's nodes is still being removed.
func (r remover) draining() bool {
	return slices.ContainsFunc(r.allZones(), func(z *zone) bool { return slices.ContainsFunc(z.deleting, hasNode) })
}

// waitForReplacement notes which missing or unusable Machine blocks the removal of going.
func (r remover) waitForReplacement(going *machinev1.Machine) {
	for _, z := range r.zones {
		if len(z.members) < z.count {
			r.wait(ReasonWaitingForReplacement, "Machine %s stays until MachineSet %s has made a replacement",
				going.Name, z.setName)
			return
		}
		for _, m := range z.members {
			if fault := r.unusable(m); fault != "" && m != going {
				r.wait(ReasonWaitingForReplacement, "Machine %s stays while Machine %s %s", going.Name, m.Name, fault)
				return
			}
		}
	}
	r.wait(ReasonWaitingForReplacement, "Machine %s stays until its replacement is usable", going.Name)
}

// markForDeletion gives Machines delete priority, and reports whether any did not have it yet.
func (r remover) markForDeletion(machines []*machinev1.Machine) bool {
	unmarked := filter(machines, not(capacity.HasDeletePriority))
	for _, m := range unmarked {
		after := m.DeepCopy()
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, capacity.DeleteAnnotation, mark)
		r.write(m, after, Note{})
	}
	return len(unmarked) > 0
}

// unmark removes the marks that an interrupted step left and that no step needs any more.
func (r remover) unmark() {
	for _, z := range r.allZones() {
		for _, m := range z.machines() {
			if m.Annotations[capacity.DeleteAnnotation] == mark {
				after := m.DeepCopy()
				delete(after.Annotations, capacity.DeleteAnnotation)
				r.write(m, after, Note{})
			}
		}
	}
}

func (r remover) deleteMachines(machines []*machinev1.Machine, why string) {
	for _, m := range machines {
		r.write(m, nil, notef(ReasonMachineDeleted, "deleted Machine %s: %s", m.Name, why))
	}
}
