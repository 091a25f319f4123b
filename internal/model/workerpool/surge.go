package workerpool

import (
	"cmp"
	"math"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
)

// surge is the single budget for a pool's extra Machines, whichever replacement, move or edit created them.
type surge struct {
	// limit is how many Machines there may be beyond size, which is the wanted size or the size being shrunk from.
	limit, size int
	// wanted and counted are the sums of the sets' targets and counts. outside counts released and deleting Machines.
	wanted, counted, outside int
	// fixed means that the pool has neither replicas nor autoscaling.
	fixed bool
}

func (p *pool) surge() surge {
	s := surge{limit: int(p.Spec.Rollout.MaxSurge), wanted: p.wanted()}
	s.fixed = p.Spec.Replicas == nil && p.Spec.Autoscaling == nil
	moving := 0
	for _, z := range p.allZones() {
		s.counted, s.outside, moving = s.counted+z.count, s.outside+len(z.released)+len(z.deleting), moving+z.moving
		if z.count > z.target {
			s.size = max(s.size, z.record.Size, z.record.Handoff)
		}
	}
	s.size = max(s.wanted, cmp.Or(s.size, s.counted-moving))
	if p.Spec.Rollout.Paused {
		s.limit, s.size = 0, s.wanted
	} else if p.unpaced {
		s.limit = math.MaxInt32 / 2
	}
	return s
}

// toRelease is how many more Machines may be released.
func (s surge) toRelease() int { return s.limit - s.outside - max(s.counted-s.size, 0) }

// grow distributes the surge budget over the zones that are below their targets, the smallest first. Scaling up is
// never limited. It reports whether an existing pool grows, which must not be based on cached counts.
func (s surge) grow(zones []*zone) bool {
	for _, z := range zones {
		if z.raised = z.count; s.fixed && z.set == nil {
			// Create the set with one Machine now, as no later decision would know to add it.
			z.raised = max(z.count, 1)
			s.counted += z.raised - z.count
		}
	}
	short := func(z *zone) bool { return z.raised < z.target && !z.faulty }
	for range max(s.wanted, s.size+s.limit-s.outside) - s.counted {
		open := filter(zones, short)
		if len(open) == 0 {
			break
		}
		slices.MinFunc(open, func(a, b *zone) int { return cmp.Compare(a.raised, b.raised) }).raised++
	}
	for _, z := range filter(zones, short) {
		if z.next.Awaited = z.target; z.raised < z.next.Min {
			z.next.Min = z.record.Min
		}
	}
	return slices.ContainsFunc(zones, func(z *zone) bool { return z.raised > z.count }) &&
		(s.counted > 0 || slices.ContainsFunc(zones, func(z *zone) bool { return z.set != nil }))
}

// unfilled counts the Machines that the zones have yet to grow by.
func unfilled(zones []*zone) int {
	n := 0
	for _, z := range zones {
		n += max(z.target-z.count, 0)
	}
	return n
}

// zonesFullyAvailable reports whether each zone has a usable node for every replica that it keeps.
func zonesFullyAvailable(zones []*zone, usable func(*machinev1.Machine) bool) bool {
	return !slices.ContainsFunc(zones, func(z *zone) bool {
		return count(z.machines(), usable) < min(z.count, z.target)
	})
}
