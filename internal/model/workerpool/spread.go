package workerpool

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// A sizer distributes a pool's size over its zones. It writes nothing.
type sizer struct {
	*pool
	*draft
}

// size works out each zone's target count.
func (s sizer) size() {
	for _, z := range s.allZones() {
		z.otherScaler = s.otherScalerOf(z)
	}
	switch {
	case s.Spec.Replicas != nil:
		s.spreadReplicas(int(*s.Spec.Replicas))
	case s.Spec.Autoscaling != nil:
		s.spreadBounds(int(s.Spec.Autoscaling.Min), int(s.Spec.Autoscaling.Max))
	default:
		for _, z := range s.zones {
			if z.target = z.count; z.set == nil {
				z.target = max(z.count, 1)
			}
		}
	}
	for _, z := range s.zones {
		if z.otherScaler != "" {
			z.target = z.count
			s.warn("the pool leaves a count alone: %s", z.otherScaler)
		}
	}
	s.handOff()
	s.noteMoves()
}

// share is the part of total that goes to the i-th of n, the earlier ones getting the remainder.
func share(total, n, i int) int {
	if i < total%n {
		return total/n + 1
	}
	return total / n
}

// spreadReplicas gives the remainder to the zones that have it already, which moves the fewest Machines.
func (s sizer) spreadReplicas(total int) {
	if s.keepsUnevenCounts() {
		s.resizeInPlace(total)
	} else {
		most := total/len(s.zones) + 1
		healthy := make(map[*zone]int, len(s.zones))
		for _, z := range s.zones {
			healthy[z] = min(count(z.members, s.worthKeeping), most)
		}
		order := slices.SortedStableFunc(slices.Values(s.zones), func(a, b *zone) int {
			return cmp.Or(cmp.Compare(min(b.count, most), min(a.count, most)), cmp.Compare(healthy[b], healthy[a]))
		})
		for i, z := range order {
			z.target = share(total, len(order), i)
		}
	}
	for _, z := range s.zones {
		if z.next.Size = z.record.Size; z.count <= z.target {
			z.next.Size = total
		}
	}
}

// keepsUnevenCounts reports whether the sets were adopted with uneven counts. Evening them out would replace nodes,
// which an adoption never does.
func (s sizer) keepsUnevenCounts() bool {
	if slices.ContainsFunc(s.zones, func(z *zone) bool { return !z.adopting && !z.record.Uneven }) {
		return false
	}
	return slices.MaxFunc(s.zones, byCount).count-slices.MinFunc(s.zones, byCount).count > 1
}

func byCount(a, b *zone) int  { return cmp.Compare(a.count, b.count) }
func byTarget(a, b *zone) int { return cmp.Compare(a.target, b.target) }

// resizeInPlace adds to the smallest zones or takes from the largest, but never both.
func (s sizer) resizeInPlace(total int) {
	for _, z := range s.zones {
		z.target, z.next.Uneven = z.count, true
	}
	for size := s.wanted(); size != total; {
		if size < total {
			slices.MinFunc(s.zones, byTarget).target++
			size++
		} else {
			slices.MaxFunc(s.zones, byTarget).target--
			size--
		}
	}
	s.warn("the adopted MachineSets have uneven counts, which stay until a change of replicas evens them out")
}

// spreadBounds distributes the autoscaling bounds over the zones. It raises a set once to a new minimum, as the
// autoscaler would leave it below that until pods are pending.
func (s sizer) spreadBounds(least, most int) {
	for i, z := range s.zones {
		z.min, z.max = share(least, len(s.zones), i), share(most, len(s.zones), i)
		z.target, z.next.Min = z.count, z.min
		if z.set == nil || z.min > z.record.Min {
			z.target = max(z.count, z.min)
		}
		if z.max == 0 {
			s.warn("autoscaling.max is below the number of zones, so zone %s has no MachineAutoscaler", z.name)
		}
	}
}

// handOff grows the other zones by the Machines of leaving zones, in a pool without replicas. The total is recorded
// before any set is scaled and cleared once it is reached, so the sets are raised exactly once.
func (s sizer) handOff() {
	total, noted, fresh := 0, 0, false
	for _, z := range s.zones {
		total += z.count
	}
	for _, z := range s.leaving {
		z.next = z.record
		z.next.Leaving, z.next.Handoff, z.next.Awaited, z.next.Min, z.next.Uneven = true, 0, 0, 0, false
		if z.count == 0 {
			z.next.Size = 0
		}
		noted = max(noted, z.record.Handoff)
		if !z.record.Leaving && z.count > 0 {
			total, fresh = total+z.count, true
		}
	}
	if s.Spec.Replicas != nil {
		return
	}
	if fresh {
		noted = max(noted, total)
	} else {
		s.raiseTo(noted)
	}
	if fresh || slices.ContainsFunc(s.zones, func(z *zone) bool { return z.target > z.count }) {
		for _, z := range s.leaving {
			z.next.Handoff = noted
		}
	}
}

func (s sizer) raiseTo(total int) {
	for range min(total, maxReplicas) - s.wanted() {
		open := slices.DeleteFunc(slices.Clone(s.zones), func(z *zone) bool {
			return z.otherScaler != "" || s.Spec.Autoscaling != nil && z.target >= z.max
		})
		if len(open) == 0 {
			return
		}
		slices.MinFunc(open, byTarget).target++
	}
}

func (s sizer) worthKeeping(m *machinev1.Machine) bool {
	return s.usable(m) && !capacity.HasDeletePriority(m)
}
