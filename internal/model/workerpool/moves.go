package workerpool

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
)

// maxStandIns is the most canaries that a RolloutPolicy can ask for.
const maxStandIns = 50

// noteMoves determines how much of each zone's surplus moves to other zones, as opposed to being scaled down. That is
// visible only before the other zones grow, so it is recorded first. After a revert, the zones that were to shrink are
// the ones that grow.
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

// moving counts the zone's Machines that have yet to be deleted in exchange for Machines in other zones.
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

// standIns names the nodes that take over the pods in a move between zones, or when a replacement is undone. They exist
// before the rollout starts, so the guard cannot recognise them as canaries by being new.
func (r reporter) standIns() (names []string) {
	var machines []*machinev1.Machine
	if moving := r.allMoving(); moving > 0 {
		// Machines of a shrinking zone come last, as they may be deleted if another Machine's drain is blocked.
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
