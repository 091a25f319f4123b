package workerpool

import (
	"cmp"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// A replacer replaces outdated Machines, and undoes the replacements that are no longer wanted.
type replacer struct{ remover }

// release starts replacements by taking outdated Machines out of their sets. The Machine API then replaces them, so the
// pool surges without writing replicas, which an autoscaler may own.
func (r replacer) release() {
	if !r.rolling() || r.halted() {
		return
	}
	room := r.surge().toRelease()
	zoneOf := map[*machinev1.Machine]*zone{}
	var outdated []*machinev1.Machine
	for _, z := range r.allZones() {
		// A surplus is removed first, unless that is blocked: its pods may need the capacity of the new nodes.
		if z.count != z.target && !r.blocked {
			return
		}
		old := filter(z.members, z.outdated)
		for _, m := range old[:max(len(old)-max(z.count-z.target, 0), 0)] {
			zoneOf[m], outdated = z, append(outdated, m)
		}
	}
	if r.unpaced {
		room = len(outdated)
	}
	permission := r.replacementPermission()
	if len(outdated) == 0 || r.heldBy(permission, len(outdated)) {
		return
	}
	room = min(room, len(outdated)-permission.Keep)
	// Unusable nodes are released first, as they would block the others.
	outdated = slices.Concat(filter(outdated, not(r.usable)), filter(outdated, r.usable))
	for _, m := range outdated[:max(min(room, len(outdated)), 0)] {
		r.releaseMachine(zoneOf[m], m)
	}
}

// releaseMachine drops the owner and a label of the selector in one write. With the label the set would adopt the
// Machine again; with the owner, deleting the set would delete the Machine.
func (r replacer) releaseMachine(z *zone, m *machinev1.Machine) {
	if why := cannotSurge(z.set); why != "" {
		r.problem(ReasonCannotRelease, "MachineSet %s cannot make a replacement ahead of time, as %s; "+
			"use the strategy OnDelete and delete outdated Machines by hand", z.setName, why)
		return
	}
	after := m.DeepCopy()
	after.OwnerReferences = slices.DeleteFunc(after.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "MachineSet"
	})
	delete(after.Labels, releaseKey(z.set))
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, ReleasedAnnotation, z.setName)
	if otherSet := r.selectedBy(after, nil); otherSet != "" {
		r.problem(ReasonCannotRelease,
			"Machine %s cannot leave its set, as the selector of MachineSet %s would take it in; "+
				"use the strategy OnDelete and delete outdated Machines by hand", m.Name, otherSet)
		return
	}
	r.write(m, after,
		notef(ReasonMachineReleased, "released the outdated Machine %s, so that MachineSet %s makes its replacement",
			m.Name, z.setName))
}

// releaseKey returns the label to remove to take a Machine out of the set, or "" if none can be removed.
func releaseKey(set *machinev1.MachineSet) string {
	keys := filter(selectorKeys(set), func(key string) bool { return key != machineapi.ClusterLabel })
	if slices.Contains(keys, machineapi.SetLabel) {
		return machineapi.SetLabel
	}
	return cmp.Or(keys...)
}

func selectorKeys(set *machinev1.MachineSet) []string {
	keys := slices.Sorted(maps.Keys(set.Spec.Selector.MatchLabels))
	for _, requirement := range set.Spec.Selector.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return keys
}

// selectedBy names a set, other than the one given, that would adopt the Machine if it had no owner.
func (r replacer) selectedBy(m *machinev1.Machine, except *machinev1.MachineSet) string {
	for _, set := range sortedByName(r.state.MachineSets) {
		if set == except || set.Namespace != m.Namespace {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(&set.Spec.Selector)
		if err == nil && !selector.Empty() && selector.Matches(labels.Set(m.Labels)) {
			return set.Name
		}
	}
	return ""
}

// halted reports whether a Machine made from the current spec has failed, which stops a rollout.
func (r replacer) halted() bool {
	return slices.ContainsFunc(r.zones, func(z *zone) bool {
		return slices.ContainsFunc(z.members, func(m *machinev1.Machine) bool {
			return capacity.Failed(m) && !z.outdated(m)
		})
	})
}

// removeReleased deletes released Machines whose replacements are usable.
func (r replacer) removeReleased() {
	if !r.rolling() || r.halted() {
		return
	}
	spare := r.total(r.usable) - r.wanted()
	var replaced, waiting []*machinev1.Machine
	coming := 0
	for _, z := range r.zones {
		// A usable node is removed only if its zone and the pool keep enough usable nodes. An unusable node only needs
		// its own replacement.
		zoneSpare, arrived := count(z.machines(), r.usable)-z.count, len(z.released)-r.pendingMachines(z)
		coming += r.pendingMachines(z)
		swappable := slices.ContainsFunc(z.members, z.outdated)
		for _, m := range z.released {
			switch usable := r.usable(m); {
			case swappable && r.blocked && !z.outdated(m):
				// It returns to its set once its replacement may be deleted.
			case arrived > 0 && (!usable || min(spare, zoneSpare) > 0):
				replaced = append(replaced, m)
				// Outside a forecast only one Machine is deleted, so all candidates may count on the same spare node.
				if r.unpaced {
					arrived--
					if usable {
						spare, zoneSpare = spare-1, zoneSpare-1
					}
				}
			default:
				waiting = append(waiting, m)
			}
		}
	}
	switch permission := r.replacementPermission(); {
	case !permission.Drains && len(replaced)+len(waiting) > 0:
		r.wait(rollout.ReasonHeld, "%s", permission.Wait)
	case len(replaced) > 0:
		r.deleteMachines(r.drainable(replaced, r.deleteLimit(replaced), nil), "its replacement is usable")
	case len(waiting) > 0:
		if coming == 0 {
			r.deleteUnusable(waiting[0])
		}
		r.waitForReplacement(waiting[0])
	}
}

// deleteLimit is how many of the Machines one decision may delete.
func (r replacer) deleteLimit(machines []*machinev1.Machine) int {
	if r.unpaced {
		return len(machines)
	}
	return 1
}

// pendingMachines counts the set's Machines that are new and not usable yet, or still to be made.
func (r replacer) pendingMachines(z *zone) int {
	return z.count - len(z.members) + count(z.members, func(m *machinev1.Machine) bool {
		return !r.usable(m) && (!hasNode(m) || !z.outdated(m))
	})
}

// deleteUnusable ends a deadlock: a released Machine waits for an outdated, unusable node, whose own replacement waits
// for room to surge. It deletes the unusable Machine, and the released one takes over its pods.
func (r replacer) deleteUnusable(standIn *machinev1.Machine) {
	var unusable []*machinev1.Machine
	for _, z := range r.zones {
		unusable = append(unusable, filter(z.members, not(r.usable))...)
	}
	if dead := filter(unusable, not(r.ready)); len(dead) > 0 {
		unusable = dead
	}
	r.deleteMachines(r.drainable(unusable, r.deleteLimit(unusable), standIn),
		"it is outdated, and its node is not usable")
}

// deleteNotReady ends another deadlock: scaling down or a move waits for an outdated node that is not Ready, and
// replacements wait for the scaling or move. The node runs nothing, so it is deleted before it is replaced.
func (r replacer) deleteNotReady() {
	var down []*machinev1.Machine
	for _, z := range r.zones {
		if r.pendingMachines(z) > 0 {
			return
		}
		down = append(down,
			filter(z.members, func(m *machinev1.Machine) bool { return z.outdated(m) && !r.ready(m) })...)
	}
	shrinking := slices.ContainsFunc(r.allZones(), func(z *zone) bool { return z.count > z.target })
	if len(down) > 0 && shrinking && r.rolling() && !r.halted() &&
		!r.heldBy(r.replacementPermission(), r.outdatedMembers()) {
		r.deleteMachines(r.drainable(down, r.deleteLimit(down), nil), "it is outdated, and its node is not Ready")
	}
}

// undoReplacement undoes a replacement that is no longer wanted: after a revert or, if the replacement failed, after a
// switch to OnDelete. The released Machine returns to its set, which then has one too many and deletes the replacement.
func (r replacer) undoReplacement() {
	for _, z := range r.zones {
		if len(z.members) != z.count {
			continue
		}
		for _, m := range z.released {
			unwanted := r.displacedBy(z, m)
			after := m.DeepCopy()
			delete(after.Annotations, ReleasedAnnotation)
			key := releaseKey(z.set)
			after.Labels[key] = z.set.Spec.Template.Labels[key]
			if len(unwanted) == 0 || r.selectedBy(after, z.set) != "" {
				continue
			}
			drains := slices.ContainsFunc(unwanted, r.mayRunPods)
			if !r.rolling() && drains && !slices.ContainsFunc(unwanted, capacity.Failed) {
				continue
			}
			if drains && r.heldBy(r.replacementPermission(), r.outdatedMembers()) {
				// As for any other obstacle, the released Machine stays meanwhile.
				r.blocked = true
				continue
			}
			if !r.allDrainable(unwanted, m) {
				continue
			}
			if !r.markForDeletion(unwanted[:1]) {
				z.undone = drains
				r.write(m, after, notef(ReasonMachineReturned, "returned Machine %s to MachineSet %s, in place of %s",
					m.Name, z.setName, unwanted[0].Name))
			}
			return
		}
	}
}

// mayRunPods is true once a Machine has a node, until it has both failed and lost it.
func (r replacer) mayRunPods(m *machinev1.Machine) bool {
	return hasNode(m) && (!capacity.Failed(m) || r.capacity.Node(m) != nil)
}

func (r replacer) outdatedMembers() int {
	n := 0
	for _, z := range r.zones {
		n += len(z.members) - z.upToDate()
	}
	return n
}

// displacedBy returns the members of which the set would delete one if the released Machine came back. It returns none
// if any of them is at least as good as the released Machine.
func (r replacer) displacedBy(z *zone, released *machinev1.Machine) []*machinev1.Machine {
	current := !z.outdated(released)
	if !current && r.rolling() || capacity.HasDeletePriority(released) || capacity.Failed(released) {
		return nil
	}
	worse := func(m *machinev1.Machine) bool {
		return capacity.Failed(m) || !r.rolling() && !hasNode(m) && m.Status.ErrorMessage != nil ||
			current && z.outdated(m) && (r.usable(released) || !r.ready(m))
	}
	if first := filter(z.members, capacity.HasDeletePriority); len(first) > 0 {
		if count(first, worse) < len(first) {
			return nil
		}
		return first
	}
	line := filter(r.deletionOrder(z), worse)
	return line[:min(len(line), 1)]
}

// dropNodeless deletes outdated Machines that never had a node, so that their set tries again with the current spec.
// OnDelete does so only for those that failed.
func (r replacer) dropNodeless() {
	for _, z := range r.zones {
		// A set with a surplus would only create Machines that it then has to delete.
		if z.count > z.target {
			continue
		}
		r.deleteMachines(filter(z.members, func(m *machinev1.Machine) bool {
			return !hasNode(m) && z.outdated(m) && (r.rolling() || capacity.Failed(m))
		}), "it is outdated, and never had a node")
	}
}
