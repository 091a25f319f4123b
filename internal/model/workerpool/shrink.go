package workerpool

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// A shrinker lowers the counts of the sets that are above their targets.
type shrinker struct{ remover }

// shrink carries out a lower replicas, as far as the pods fit elsewhere. The
// pool never passes through fewer Ready nodes than it ends with.
func (s shrinker) shrink() {
	spare := max(s.total(s.ready)-s.wanted(), 0)
	for _, z := range s.zones {
		if z.count > z.target && s.wanted() < z.record.Size && !s.cancelPending(z) {
			spare -= s.drainSurplus(z, spare, s.ready)
		}
	}
}

// cancelPending lowers a count that the set has not filled, which costs no Machine, and reports
// whether there is such a count. It stays if the set is making a replacement that will last.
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
		// Nodes that are of no use take up the room that the other zones need to grow.
		spare = max(spare, 0)
	}
	for _, z := range s.zones {
		if z.count > z.target && s.wanted() >= z.record.Size && !s.cancelPending(z) {
			spare -= s.drainSurplus(z, spare, s.usable)
		}
	}
}

// drainLeaving empties the zones that were taken out, as fast as those that stay take over.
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
			if s.moving(z) > 0 && s.holds(s.permission(), s.allMoving()) {
				going = filter(going, not(hasNode))
			}
			s.deleteMachines(s.cleared(going, len(going), nil), why)
		case z.set != nil && z.record.Adopted == "" && !s.deleted && len(s.capacity.Owned(z.set)) == 0:
			s.write(z.set, nil, notef(ReasonSetDeleted, "deleted the empty MachineSet %s", z.setName))
		}
	}
}

// drainSurplus lowers a set's count under the checks, and returns how many nodes
// that count it costs. Spare is how many such the pool has beyond what it wants.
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
		going = s.cleared(line, surplus, nil)
	case surplus <= s.moving(z) && s.holds(s.permission(), s.allMoving()):
		// What scaling takes has gone, and the rest is for the RolloutPolicy to release.
	case len(first) > 0 && count(first, affordable) == len(first):
		// The Machine API may take any of these, so each must be free to go.
		if s.allCleared(first, nil) {
			going = first[:1]
		}
		if len(going) > 0 && s.unpaced && spare >= count(first, counts) {
			going = first[:min(len(first), surplus)]
		}
	case len(first) == 0 && affordable(line[0]):
		candidates := filter(line, affordable)
		// As many as the pool can spare, whichever of the candidates they are.
		going = s.cleared(candidates, min(surplus, max(spare, 1)), nil)
	default:
		s.waitForReplacement(line[0])
	}
	if len(going) > 0 {
		s.scaleIn(z, going)
	}
	return count(going, counts)
}

// scaleIn marks the Machines that are to go. A later decision, which finds them
// marked and checks them again, lowers the count by as many.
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
