package workerpool

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
)

// maxStandIns is the most canaries that a RolloutPolicy can ask for.
const maxStandIns = 50

// noteMoves tells the surplus that other zones make up for from the one that the pool is to lose. That shows
// only while they have yet to grow, so it is written down first. After a revert, those grow that were to shrink.
func (s sizer) noteMoves() {
	established := slices.ContainsFunc(s.allZones(), func(z *zone) bool { return z.set != nil && !z.adopting })
	growth := 0
	for _, z := range s.zones {
		had := max(z.count-z.record.Moving, z.record.Awaited, 0)
		if z.adopting && established {
			had = 0
		}
		growth += max(z.target-had, 0)
	}
	for _, z := range slices.Concat(s.leaving, s.zones) {
		surplus := max(z.count-z.target, 0)
		noted := min(z.record.Moving, surplus)
		z.moving = min(noted+growth, surplus)
		if growth -= z.moving - noted; s.Spec.Replicas == nil {
			// Only a zone that leaves has a surplus here, and an autoscaler may make up for it at any time.
			z.moving = surplus
		}
		z.next.Moving = z.moving
	}
}

// moving counts the zone's Machines that have yet to go in exchange for others elsewhere.
func (p *pool) moving(z *zone) int {
	n := min(z.moving, z.count)
	if slices.Contains(p.leaving, z) {
		n += count(z.released, hasNode)
	}
	return min(n, p.wanted()-z.target)
}

func (p *pool) allMoving() int {
	n := 0
	for _, z := range p.allZones() {
		n += p.moving(z)
	}
	return n
}

// standIns names the nodes that take over in a move, or in the undoing of a replacement.
// They are there before the rollout starts, so the guard cannot tell its canaries by their arrival.
func (r reporter) standIns() (names []string) {
	var machines []*machinev1.Machine
	if moving := r.allMoving(); moving > 0 {
		// Those of a zone that shrinks come last, as an obstacle to another can make them go.
		var sure, likely []*machinev1.Machine
		for _, z := range r.zones {
			if surplus := z.count - z.target; surplus > 0 {
				likely = append(likely, r.deletionOrder(z)[min(surplus, len(z.members)):]...)
			} else {
				sure = append(sure, z.members...)
			}
		}
		slices.SortStableFunc(sure, func(a, b *machinev1.Machine) int {
			return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		})
		machines = slices.Concat(sure, likely)
		machines = machines[:min(len(machines), max(moving-unfilled(r.zones), 0))]
	} else {
		for _, z := range r.zones {
			machines = append(machines, filter(z.released, not(z.outdated))...)
		}
	}
	for _, m := range filter(machines, hasNode) {
		names = append(names, m.Status.NodeRef.Name)
	}
	return names[:min(len(names), maxStandIns)]
}
