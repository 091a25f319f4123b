package handover

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// handover is a cluster as the handover sees it.
type handover struct {
	state   *cluster.State
	cluster *capacity.Cluster
	install Install
	spec    v1alpha1.HandoverSpec

	// old holds, by name, the installer's sets and every other set with a record. pending holds those of them that are
	// still to be retired.
	old, pending []*oldSet
	// deleted are the sets that are gone and had a record.
	deleted []v1alpha1.HandoverSet
	// leaving are the nodes of the pending sets.
	leaving capacity.Leaving
	// largest is the most CPU and memory that any node of a pending set has.
	largest capacity.Size

	// begun is set if some set has a record in force, and restored if some set's record was restored.
	begun, restored bool
	removed         capacity.Size
	unreadable      error

	replacements replacements
	// belowMinimum is set if ARO would undo the handover.
	belowMinimum *capacity.Obstacle
}

// oldSet is a set that the handover retires or has changed.
type oldSet struct {
	*machinev1.MachineSet
	installer bool
	record    *v1alpha1.HandoverRecord
	members   []*machinev1.Machine
	// nodeSize is the most CPU and memory that a node of the set has.
	nodeSize capacity.Size
	// obstacle is the first thing found to block the removal of the set's Machines.
	obstacle *capacity.Obstacle
}

func survey(state *cluster.State) *handover {
	h := &handover{state: state, cluster: capacity.New(state), install: InstallOf(state), leaving: capacity.Leaving{}}
	copies := map[string]*v1alpha1.HandoverRecord{}
	if config := state.OperatorConfig; config != nil {
		h.spec = config.Spec.Handover
		for _, set := range ptr.Deref(config.Status.Handover, v1alpha1.HandoverStatus{}).MachineSets {
			copies[set.Name] = set.Record
		}
	}
	sets := setsByName(state)
	for _, set := range sets {
		h.addSet(set, copies[set.Name])
		delete(copies, set.Name)
	}
	for name, record := range copies {
		if inForce(record) {
			h.count(record)
			h.deleted = append(h.deleted, v1alpha1.HandoverSet{
				Name: name, State: v1alpha1.HandoverSetDeleted, Record: record,
			})
		}
	}
	h.replacements = h.surveyReplacements(sets)
	h.belowMinimum = h.cluster.AROMinimum(func(set *machinev1.MachineSet) int {
		if slices.ContainsFunc(h.pending, func(s *oldSet) bool { return s.Name == set.Name }) {
			return 0
		}
		return capacity.Replicas(set)
	})
	return h
}

func setsByName(state *cluster.State) []*machinev1.MachineSet {
	var sets []*machinev1.MachineSet
	for i := range state.MachineSets {
		if set := &state.MachineSets[i]; set.Namespace == machineapi.Namespace {
			sets = append(sets, set)
		}
	}
	slices.SortFunc(sets, func(a, b *machinev1.MachineSet) int { return cmp.Compare(a.Name, b.Name) })
	return sets
}

// addSet adds an installer's set, or a set with a record. It falls back on the status's copy of the record, so that
// replacing a set with a version from Git does not make the handover forget what it removed.
func (h *handover) addSet(set *machinev1.MachineSet, copied *v1alpha1.HandoverRecord) {
	record, err := readRecord(set)
	h.unreadable = cmp.Or(h.unreadable, err)
	s := &oldSet{MachineSet: set, installer: IsInstallerSet(set, h.install), record: cmp.Or(record, copied)}
	if !s.installer && s.record == nil {
		return
	}
	h.old = append(h.old, s)
	h.count(s.record)
	s.members = h.cluster.Members(set)
	if s.state() != v1alpha1.HandoverSetPending {
		return
	}
	h.pending = append(h.pending, s)
	for _, machine := range s.members {
		if node := h.cluster.Node(machine); node != nil {
			h.leaving[node.Name] = true
			s.nodeSize = s.nodeSize.Max(capacity.SizeOf(node))
		}
	}
	h.largest = h.largest.Max(s.nodeSize)
}

func (h *handover) count(record *v1alpha1.HandoverRecord) {
	switch {
	case inForce(record):
		h.begun = true
		h.removed = h.removed.Plus(sizeFrom(record.Removed))
	case record != nil:
		h.restored = true
	}
}

func (s *oldSet) replicas() int {
	return capacity.Replicas(s.MachineSet)
}

// state returns the set's state in the handover. An empty set is pending until it has a record, because only then can a
// later scale-up be recognised.
func (s *oldSet) state() v1alpha1.HandoverSetState {
	switch {
	case s.DeletionTimestamp != nil:
		return v1alpha1.HandoverSetDeleted
	case !s.installer, inForce(s.record) && s.replicas() > int(s.record.LeftReplicas):
		return v1alpha1.HandoverSetKept
	case inForce(s.record) && s.record.LeftReplicas == 0:
		return v1alpha1.HandoverSetRetired
	default:
		return v1alpha1.HandoverSetPending
	}
}

// remaining counts the Machines that are still to be retired.
func (h *handover) remaining() int {
	total := 0
	for _, s := range h.pending {
		total += s.replicas()
	}
	return total
}

// failedWithoutNode reports whether the Machine has no node and will never have one.
func (h *handover) failedWithoutNode(machine *machinev1.Machine) bool {
	return capacity.Failed(machine) && h.cluster.Node(machine) == nil
}

// cost is the capacity lost with the Machine. A Machine that has no node yet counts as the largest node of its set, or
// else a single replacement could retire all such Machines.
func (h *handover) cost(s *oldSet, machine *machinev1.Machine) capacity.Size {
	if node := h.cluster.Node(machine); node != nil {
		return capacity.SizeOf(node)
	}
	if h.failedWithoutNode(machine) {
		return capacity.Size{}
	}
	return cmp.Or(s.nodeSize, h.largest, h.replacements.largest)
}

// mode returns the mode in force, or "" if the handover only reports.
func (h *handover) mode() v1alpha1.HandoverMode {
	if h.spec.Mode == "" && h.replacements.hasStarter && !h.restored {
		return v1alpha1.HandoverPaced
	}
	return h.spec.Mode
}

// underWay reports whether the first step may be taken, or has been. With no mode set, that requires a usable node in a
// set that may start a handover.
func (h *handover) underWay() bool {
	if h.spec.Mode == "" {
		return h.begun || h.replacements.starterUsable
	}
	return h.begun || h.replacements.usable > 0
}
