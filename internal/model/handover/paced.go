package handover

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// candidate is a Machine that its set can be made to delete, and that the
// replacements make up for.
type candidate struct {
	set     *oldSet
	machine *machinev1.Machine
}

func (h decider) paced(workloads Workloads) verdict {
	if v, draining := h.draining(workloads); draining {
		return v
	}
	if steps := h.saveSteps(); len(steps) > 0 {
		return verdictf(v1alpha1.HandoverPhaseProgressing, ReasonRetiring,
			"saving the counts of the installer's MachineSets").with(steps...)
	}
	if h.replacements.usable == 0 {
		return wait(h.noUsableReplacement())
	}
	if obstacle := cmp.Or(h.updating(), h.heldByPolicy(1)); obstacle != nil {
		return wait(obstacle)
	}
	candidates := h.candidates()
	if len(candidates) == 0 {
		return wait(h.obstacle())
	}
	if workloads == WithoutWorkloads {
		return verdict{needsWorkloads: true}
	}
	v := h.retireOne(candidates)
	v.needsWorkloads = true
	return v
}

func (h decider) retireOne(candidates []candidate) verdict {
	checker := h.cluster.Checker(h.leaving)
	for _, c := range candidates {
		// A set reports one obstacle, so the others need no explanation.
		reported := c.set.obstacle == nil || c.set.obstacle.Reason == ReasonNotEnoughCapacity
		if obstacle := checker.Check(c.machine, reported); obstacle != nil {
			c.set.block(obstacle)
			continue
		}
		step := Step{Action: Mark, Set: c.set.MachineSet, Machine: c.machine}
		if capacity.HasDeletePriority(c.machine) {
			left := c.set.replicas() - 1
			step.Action, step.Replicas, step.Record = Decrement, int32(left), h.recordAfter(c.set, left, c.machine)
		}
		v := verdictf(v1alpha1.HandoverPhaseProgressing, ReasonRetiring, "retiring Machine %s", c.machine.Name).
			with(step)
		v.victim = c.machine
		return v
	}
	return wait(h.obstacle())
}

// draining reports whether one of the installer's Machines is being deleted. A set's status does not show this: it
// stops counting a Machine when the drain starts.
func (h decider) draining(workloads Workloads) (verdict, bool) {
	for _, s := range h.old {
		if s.state() == v1alpha1.HandoverSetKept {
			continue
		}
		for _, machine := range h.cluster.Owned(s.MachineSet) {
			if machine.DeletionTimestamp != nil {
				return verdictf(v1alpha1.HandoverPhaseProgressing, ReasonDraining,
					"waiting for Machine %s to drain and go%s", machine.Name, h.deletionDelay(machine, workloads)), true
			}
		}
		if surplus := len(s.members) - s.replicas(); surplus > 0 {
			return verdictf(v1alpha1.HandoverPhaseProgressing, ReasonDraining,
				"waiting for MachineSet %s to delete %s", s.Name, safetext.Count(surplus, "Machine")), true
		}
	}
	return verdict{}, false
}

// deletionDelay names what blocks a Machine's deletion, as a suffix for a message, or returns "".
func (h decider) deletionDelay(machine *machinev1.Machine, workloads Workloads) string {
	hooks := machine.Spec.LifecycleHooks
	if all := slices.Concat(hooks.PreDrain, hooks.PreTerminate); len(all) > 0 {
		return fmt.Sprintf("; %s has yet to remove its lifecycle hook %s", all[0].Owner, all[0].Name)
	}
	if node := h.cluster.Node(machine); node != nil && workloads == WithWorkloads {
		for _, pod := range h.cluster.Pods(node.Name) {
			if budget := h.cluster.BlockingBudget(pod); budget != nil {
				return fmt.Sprintf("; PodDisruptionBudget %s/%s allows no eviction of pod %s", budget.Namespace,
					budget.Name, pod.Name)
			}
		}
	}
	return ""
}

// saveSteps records the replicas of sets that are empty, or that someone else has scaled down, so that a later scale-up
// is recognised and left alone.
func (h decider) saveSteps() []Step {
	var steps []Step
	for _, s := range h.pending {
		due := s.replicas() == 0
		if inForce(s.record) {
			due = s.replicas() < int(s.record.LeftReplicas)
		}
		if due && h.cluster.OtherScaler(s.MachineSet) == nil {
			steps = append(steps, Step{
				Action: Save, Set: s.MachineSet, Replicas: int32(s.replicas()), Record: h.recordAfter(s, s.replicas()),
			})
		}
	}
	return steps
}

func (h decider) updating() *capacity.Obstacle {
	machines := slices.Clone(h.replacements.machines)
	for _, s := range h.pending {
		machines = append(machines, s.members...)
	}
	return cmp.Or(h.cluster.Updating(machines...), h.poolUpdating())
}

// candidates returns the Machines that may be retired, best first. The marked Machine stays first while it qualifies.
func (h decider) candidates() []candidate {
	var machines []*machinev1.Machine
	setOf := map[*machinev1.Machine]*oldSet{}
	for _, s := range h.pending {
		for _, machine := range h.deletable(s) {
			if h.affordable(h.cost(s, machine)) {
				machines = append(machines, machine)
				setOf[machine] = s
			} else if s.obstacle == nil {
				s.block(h.notEnoughCapacity())
			}
		}
	}
	candidates := make([]candidate, 0, len(machines))
	for _, machine := range h.cluster.Rank(machines) {
		at := len(candidates)
		if ownMark(machine) {
			at = 0
		}
		candidates = slices.Insert(candidates, at, candidate{setOf[machine], machine})
	}
	return candidates
}

// deletable returns the Machines that the set can be made to delete by lowering its replicas.
func (h decider) deletable(s *oldSet) []*machinev1.Machine {
	if obstacle := cmp.Or(h.cluster.OtherScaler(s.MachineSet), h.blocker(s)); obstacle != nil {
		s.block(obstacle)
		return nil
	}
	if len(s.members) < s.replicas() {
		s.block(&capacity.Obstacle{
			Reason: ReasonSetIncomplete,
			Message: fmt.Sprintf("MachineSet %s has %d of its %s; if it cannot make the rest, scale it to %d", s.Name,
				len(s.members), safetext.Count(s.replicas(), "Machine"), len(s.members)),
		})
		return nil
	}
	// The set deletes these before any Machine that the handover marks, or they tie with it.
	first := slices.DeleteFunc(slices.Clone(s.members), func(m *machinev1.Machine) bool {
		return !capacity.HasDeletePriorityIgnoring(m, MarkValue)
	})
	switch {
	case len(first) == 0:
		return s.members
	case len(first) == 1,
		!slices.ContainsFunc(first, func(m *machinev1.Machine) bool { return !h.failedWithoutNode(m) }):
		// If all of them have failed without a node, it does not matter which is deleted.
		return first[:1]
	}
	s.block(&capacity.Obstacle{
		Reason: ReasonMachinesTie,
		Message: fmt.Sprintf(
			"Machines %s and %s are both first in line for deletion, so MachineSet %s could take either; "+
				"remove the annotation %s from one, or delete one that has failed", first[0].Name,
			first[1].Name, s.Name,
			capacity.DeleteAnnotation),
	})
	return nil
}

func (h decider) affordable(cost capacity.Size) bool {
	r := &h.replacements
	return cost == capacity.Size{} || r.added.Covers(h.removed, cost) || h.spec.AllowShrink && r.short == ""
}

func (h decider) notEnoughCapacity() *capacity.Obstacle {
	r := &h.replacements
	message := fmt.Sprintf(
		"the usable replacements add %s; less the %s already removed, that does not cover another node",
		r.added, h.removed)
	switch {
	case r.short != "":
		message += "; " + cmp.Or(r.failed, r.short)
	default:
		message += "; add replacements, or set spec.handover.allowShrink"
	}
	return &capacity.Obstacle{Reason: ReasonNotEnoughCapacity, Message: message}
}

// block records an obstacle for the set. The first one is kept, unless that is a lack of capacity, which is the normal
// state of a handover and so the least informative.
func (s *oldSet) block(obstacle *capacity.Obstacle) {
	s.obstacle = preferredObstacle(s.obstacle, obstacle)
}

func (h decider) obstacle() *capacity.Obstacle {
	var obstacle *capacity.Obstacle
	for _, s := range h.pending {
		obstacle = preferredObstacle(obstacle, s.obstacle)
	}
	return obstacle
}

func preferredObstacle(first, second *capacity.Obstacle) *capacity.Obstacle {
	if first == nil || second != nil && first.Reason == ReasonNotEnoughCapacity {
		return second
	}
	return first
}
