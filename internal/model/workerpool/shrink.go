package workerpool

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// A shrinker lowers the counts of the sets that are above their targets.
type shrinker struct{ remover }

// shrink scales the pool down after spec.replicas is lowered, as far as the pods fit elsewhere. The pool never has
// fewer Ready nodes on the way than at the end.
func (s shrinker) shrink() {
	spare := max(s.total(s.ready)-s.wanted(), 0)
	for _, z := range s.zones {
		if z.count > z.target && s.wanted() < z.record.Size && !s.cancelPending(z) {
			spare -= s.drainSurplus(z, spare, s.ready)
		}
	}
}

// cancelPending reports whether the set has fewer Machines than replicas, and lowers the replicas, which deletes no
// Machine. It waits instead if the set is creating a replacement that will be kept.
func (s shrinker) cancelPending(z *zone) bool {
	switch {
	case len(z.members) == z.count:
		return false
	case s.rolling() && len(z.released) > 0 && z.upToDate() < z.target:
		s.waitForReplacement(z.released[0])
	default:
		s.scale(z, max(z.target, len(z.members)))
	}
	return true
}

// rebalance removes a surplus that has moved to another zone, once it is usable there.
func (s shrinker) rebalance() {
	spare := s.total(s.usable) - s.wanted()
	if unfilled(s.zones) > 0 &&
		zonesFullyAvailable(filter(s.zones, func(z *zone) bool { return z.count <= z.target }), s.usable) {
		// Unusable nodes take up the surge that the other zones need to grow.
		spare = max(spare, 0)
	}
	for _, z := range s.zones {
		if z.count > z.target && s.wanted() >= z.record.Size && !s.cancelPending(z) {
			spare -= s.drainSurplus(z, spare, s.usable)
		}
	}
}

// drainLeaving empties the zones that were removed from the pool, as fast as the remaining zones gain usable nodes.
func (s shrinker) drainLeaving() {
	spare := -1
	if zonesFullyAvailable(s.zones, s.usable) {
		spare = max(s.total(s.usable)-s.wanted(), 0)
	}
	affordable := func(m *machinev1.Machine) bool { return spare > 0 || spare == 0 && !s.usable(m) }
	why := "its zone has left the pool"
	if s.deleted {
		why = deletedWithConsent
	}
	for _, z := range s.leaving {
		switch {
		case z.otherScaler != "" && z.count > 0 && !s.unchecked:
			s.blocked = true
			s.wait(capacity.ReasonAutoscaler, "%s", z.otherScaler)
		case z.count > 0:
			if !s.cancelPending(z) {
				s.drainSurplus(z, spare, s.usable)
			}
		case len(z.released) > 0 && count(z.released, affordable) == 0:
			s.waitForReplacement(z.released[0])
		case len(z.released) > 0:
			going := filter(z.released, affordable)
			if s.moving(z) > 0 && s.heldBy(s.permission(), s.allMoving()) {
				going = filter(going, not(hasNode))
			}
			s.deleteMachines(s.drainable(going, len(going), nil), why)
		case z.set != nil && z.record.Adopted == "" && !s.deleted && len(s.capacity.Owned(z.set)) == 0:
			s.write(z.set, nil, notef(ReasonSetDeleted, "deleted the empty MachineSet %s", z.setName))
		}
	}
}

// drainSurplus lowers a set's replicas as far as the drain checks allow, and returns how many of the removed Machines
// match counts. spare is how many such Machines the pool has beyond its wanted size.
func (s shrinker) drainSurplus(z *zone, spare int, counts func(*machinev1.Machine) bool) int {
	line, surplus := s.deletionOrder(z), z.count-z.target
	if s.rolling() && z.upToDate() <= z.target {
		// A new node is the easiest to drain, but the rollout would only make it again.
		line = filter(line, func(m *machinev1.Machine) bool {
			return z.outdated(m) || capacity.HasDeletePriority(m) || len(z.released) == 0 && !s.usable(m)
		})
	}
	affordable := func(m *machinev1.Machine) bool { return !hasNode(m) || spare > 0 || spare == 0 && !counts(m) }
	var going []*machinev1.Machine
	switch first := filter(line, capacity.HasDeletePriority); {
	case len(first) > 0 && !slices.ContainsFunc(first, hasNode):
		going = first[:min(len(first), surplus)]
	case len(first) == 0 && !hasNode(line[0]):
		going = s.drainable(line, surplus, nil)
	case surplus <= s.moving(z) && s.heldBy(s.permission(), s.allMoving()):
		// The scale-down is complete. The rest of the surplus is a move, which the RolloutPolicy must release.
	case len(first) > 0 && count(first, affordable) == len(first):
		// The Machine API may delete any of these, so each must be drainable.
		if s.allDrainable(first, nil) {
			going = first[:1]
		}
		if len(going) > 0 && s.unpaced && spare >= count(first, counts) {
			going = first[:min(len(first), surplus)]
		}
	case len(first) == 0 && affordable(line[0]):
		candidates := filter(line, affordable)
		// As many as the pool can spare, whichever of the candidates they are.
		going = s.drainable(candidates, min(surplus, max(spare, 1)), nil)
	default:
		s.waitForReplacement(line[0])
	}
	if len(going) > 0 {
		s.scaleIn(z, going)
	}
	return count(going, counts)
}

// scaleIn marks the Machines to delete. A later decision, which finds them marked and checks them again, lowers the
// replicas by that number.
func (s shrinker) scaleIn(z *zone, going []*machinev1.Machine) {
	if !s.markForDeletion(going) || s.unpaced {
		s.scale(z, z.count-len(going))
		s.steps[len(s.steps)-1].ReliesOnMarks = true
	}
}

func (s shrinker) scale(z *zone, replicas int) {
	after := z.set.DeepCopy()
	after.Spec.Replicas = ptr.To(int32(replicas))
	if next := z.next; next.Moving > replicas-z.target {
		next.Moving = replicas - z.target
		next.storeOn(after)
	}
	s.write(z.set, after, notef(ReasonScaled, "scaled MachineSet %s from %d to %d", z.setName, z.count, replicas))
}
