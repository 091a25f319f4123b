package handover

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// The reasons of a handover's status, besides those of capacity.Obstacle.
const (
	ReasonNothingToRetire     = "NothingToRetire"
	ReasonNoReplacementSet    = "NoReplacementSet"
	ReasonNotRequested        = "NotRequested"
	ReasonDisabled            = "Disabled"
	ReasonNoUsableReplacement = "NoUsableReplacement"
	ReasonNotEnoughCapacity   = "NotEnoughCapacity"
	ReasonMachinesTie         = "MachinesTie"
	ReasonSetIncomplete       = "MachineSetIncomplete"
	ReasonWorkerPoolUpdating  = "WorkerPoolUpdating"
	ReasonWorkerPoolPaused    = "WorkerPoolPaused"
	ReasonAdoptionPending     = "AdoptionPending"
	ReasonUnreadableRecord    = "UnreadableRecord"
	ReasonRetiring            = "Retiring"
	ReasonDraining            = "Draining"
	ReasonRetired             = "Retired"
	ReasonRestoring           = "Restoring"
	ReasonRestored            = "Restored"
)

// MarkValue is the value that the handover gives capacity.DeleteAnnotation. It removes the annotation only if it has
// this value.
const MarkValue = "daytwo-handover"

// Action is a kind of write.
type Action string

// The actions. Mark and Unmark write to Step.Machine; the others give Step.Set
// its Replicas and Record.
const (
	Mark   Action = "Mark"
	Unmark Action = "Unmark"
	// Save changes the record alone.
	Save Action = "Save"
	// Decrement lowers the replicas by one, so that the set deletes Step.Machine, which has delete priority.
	Decrement   Action = "Decrement"
	ScaleToZero Action = "ScaleToZero"
	Restore     Action = "Restore"
)

// Step is one write. It is valid only for the version of the object that it points to, so it has to be sent with that
// resourceVersion.
type Step struct {
	Action   Action
	Set      *machinev1.MachineSet
	Machine  *machinev1.Machine
	Replicas int32
	Record   v1alpha1.HandoverRecord
}

// Workloads says whether a state holds the pods, disruption budgets, claims and volumes.
type Workloads bool

// The values of Workloads.
const (
	WithWorkloads    Workloads = true
	WithoutWorkloads Workloads = false
)

// Decision is what to do next, and what to report.
type Decision struct {
	// Steps are independent of each other. After them, decide again.
	Steps []Step
	// Status lacks only LastTransitionTime.
	Status v1alpha1.HandoverStatus
	// NeedsWorkloads says that the decision depends on the workloads. If they were not given, the rest of the Decision
	// is empty, and Decide must be called again with them.
	NeedsWorkloads bool
}

// verdict is a Decision without the status fields that are computed the same way for every decision.
type verdict struct {
	phase           v1alpha1.HandoverPhase
	reason, message string
	steps           []Step
	// victim is the Machine whose mark has to stay.
	victim         *machinev1.Machine
	needsWorkloads bool
}

func verdictf(phase v1alpha1.HandoverPhase, reason, format string, args ...any) verdict {
	return verdict{phase: phase, reason: reason, message: fmt.Sprintf(format, args...)}
}

func wait(obstacle *capacity.Obstacle) verdict {
	return verdict{phase: v1alpha1.HandoverPhaseWaiting, reason: obstacle.Reason, message: obstacle.Message}
}

func (v verdict) with(steps ...Step) verdict {
	v.steps = steps
	return v
}

// Decide returns the handover's next steps. All progress is read from the
// state, so a caller may be killed and replaced between any two writes.
func Decide(state *cluster.State, workloads Workloads) Decision {
	h := decider{survey(state)}
	v := h.decide(workloads)
	if v.needsWorkloads && workloads == WithoutWorkloads {
		return Decision{NeedsWorkloads: true}
	}
	// A stray mark would tie with the next Machine's mark, so it is removed first.
	if strays := h.strayMarks(v.victim); len(strays) > 0 {
		v.steps = strays
	}
	// Between two steps the workloads are not needed, but soon will be again.
	soon := v.phase == v1alpha1.HandoverPhaseProgressing && workloads == WithWorkloads
	return Decision{Steps: v.steps, Status: h.status(v), NeedsWorkloads: v.needsWorkloads || soon}
}

// decider chooses the next steps from what a survey has found.
type decider struct{ *handover }

func (h decider) decide(workloads Workloads) verdict {
	mode := h.mode()
	switch {
	case mode == v1alpha1.HandoverDisabled:
		return verdictf(v1alpha1.HandoverPhaseDisabled, ReasonDisabled, "the handover is disabled")
	case h.unreadable != nil:
		return verdictf(v1alpha1.HandoverPhaseWaiting, ReasonUnreadableRecord, "%v", h.unreadable)
	case mode == v1alpha1.HandoverRestore:
		return h.restore()
	case len(h.pending) == 0 && h.begun:
		if v, draining := h.draining(workloads); draining {
			return v
		}
		return h.complete()
	case len(h.pending) == 0, h.remaining() == 0 && (mode == "" || !h.underWay()):
		return verdictf(v1alpha1.HandoverPhaseIdle, ReasonNothingToRetire,
			"no MachineSet of the installer's has workers")
	case h.replacements.sets == 0 && mode == "":
		return verdictf(v1alpha1.HandoverPhaseIdle, ReasonNoReplacementSet, "%s", noReplacementSet)
	case mode == "":
		return h.report()
	case !h.underWay():
		return wait(h.noUsableReplacement())
	case mode == v1alpha1.HandoverImmediate:
		return h.immediate()
	case mode == v1alpha1.HandoverPaced:
		return h.paced(workloads)
	default:
		return verdictf(v1alpha1.HandoverPhaseDisabled, ReasonDisabled,
			"this version of daytwo does not know the mode %q", mode)
	}
}

const noReplacementSet = "no opted-in worker MachineSet, and no WorkerPool with installerSets: Retire, " +
	"replaces the installer's workers"

func (h decider) noUsableReplacement() *capacity.Obstacle {
	r := &h.replacements
	switch {
	case r.sets == 0:
		return &capacity.Obstacle{Reason: ReasonNoReplacementSet, Message: noReplacementSet}
	case r.usable > 0:
		return &capacity.Obstacle{
			Reason: ReasonNoUsableReplacement,
			Message: "only MachineSets created more than 7 days after the install have usable nodes; " +
				"set spec.handover.mode to Paced to hand over to them",
		}
	default:
		return &capacity.Obstacle{
			Reason: ReasonNoUsableReplacement,
			Message: "no replacement node is usable: " + cmp.Or(r.fault(),
				"none has been Ready for its set's minReadySeconds"),
		}
	}
}

func (h decider) complete() verdict {
	kept := 0
	for _, s := range h.old {
		if s.installer && s.state() == v1alpha1.HandoverSetKept {
			kept++
		}
	}
	if kept > 0 {
		return verdictf(v1alpha1.HandoverPhaseComplete, ReasonRetired,
			"the handover is over; it leaves alone %s scaled up since", safetext.Count(kept, "MachineSet"))
	}
	return verdictf(v1alpha1.HandoverPhaseComplete, ReasonRetired, "the installer's MachineSets are at zero")
}

// report returns the verdict of the phase ReportOnly. It considers only capacity, so that the operator need not watch
// the pods of a cluster that may stay in this phase for years.
func (h decider) report() verdict {
	cause := "no replacement came within 7 days of the install"
	switch {
	case h.restored:
		cause = "an earlier handover was restored"
	case h.begun:
		cause = "no replacement that starts a handover is left"
	case h.install.Completed.IsZero():
		cause = "ClusterVersion does not say when the cluster was installed"
	}
	outlook := newForecaster(h.state).forecastPaced(WithoutWorkloads)
	would := fmt.Sprintf("a Paced handover would retire %d of the installer's %s", len(outlook.Removals),
		safetext.Count(h.remaining(), "Machine"))
	if len(outlook.Removals) > 0 {
		would += " as their pods can move"
	}
	if outlook.Obstacle != nil {
		would += ", then wait: " + outlook.Obstacle.Message
	}
	return verdictf(v1alpha1.HandoverPhaseReportOnly, ReasonNotRequested,
		"nothing is removed until spec.handover.mode is set, as %s; %s", cause, would)
}

func (h decider) immediate() verdict {
	if h.replacements.usable == 0 {
		return wait(h.noUsableReplacement())
	}
	if obstacle := h.heldByPolicy(h.remaining()); obstacle != nil {
		return wait(obstacle)
	}
	var steps []Step
	for _, s := range h.pending {
		if s.obstacle = h.blocker(s); s.obstacle != nil {
			continue
		}
		action := ScaleToZero
		if s.replicas() == 0 {
			action = Save
		}
		steps = append(steps, Step{Action: action, Set: s.MachineSet, Record: h.recordAfter(s, 0, s.members...)})
	}
	if len(steps) == 0 {
		return wait(h.pending[0].obstacle)
	}
	return verdictf(v1alpha1.HandoverPhaseProgressing, ReasonRetiring, "scaling the installer's MachineSets to zero").
		with(steps...)
}

// blocker is what stops even an Immediate handover.
func (h decider) blocker(s *oldSet) *capacity.Obstacle {
	if i := slices.IndexFunc(s.members, h.cluster.ControlPlane); i >= 0 {
		return h.cluster.Check(s.members[i], nil)
	}
	return cmp.Or(capacity.Paused(s.MachineSet), h.pendingAdoption(s), h.poolPaused(), h.belowMinimum)
}

// restore puts the saved replicas back. It never lowers them, and skips sets that Git or a WorkerPool now manages.
func (h decider) restore() verdict {
	var steps []Step
	for _, s := range h.restorable() {
		saved := s.record.SavedReplicas
		steps = append(steps, Step{
			Action: Restore, Set: s.MachineSet, Replicas: max(saved, int32(s.replicas())),
			Record: v1alpha1.HandoverRecord{SavedReplicas: saved, LeftReplicas: saved, Restored: true},
		})
	}
	switch {
	case len(steps) > 0:
		return verdictf(v1alpha1.HandoverPhaseProgressing, ReasonRestoring, "putting back the counts of %s",
			safetext.Count(len(steps), "MachineSet")).with(steps...)
	case h.restored:
		return verdictf(v1alpha1.HandoverPhaseRestored, ReasonRestored,
			"the installer's MachineSets have their saved counts back")
	default:
		return verdictf(v1alpha1.HandoverPhaseRestored, ReasonRestored, "no MachineSet has a saved count to put back")
	}
}

func (h decider) restorable() []*oldSet {
	return slices.DeleteFunc(slices.Clone(h.old), func(s *oldSet) bool {
		return !inForce(s.record) || s.DeletionTimestamp != nil || managedElsewhere(s.MachineSet)
	})
}

// strayMarks returns the steps that remove the handover's marks, except from the victim and from a Machine that a
// shrinking set has yet to delete.
func (h decider) strayMarks(victim *machinev1.Machine) []Step {
	var steps []Step
	for i := range h.state.Machines {
		machine := &h.state.Machines[i]
		if !ownMark(machine) || machine == victim || machine.DeletionTimestamp != nil {
			continue
		}
		if !slices.ContainsFunc(h.old, func(s *oldSet) bool {
			return len(s.members) > s.replicas() && slices.Contains(s.members, machine)
		}) {
			steps = append(steps, Step{Action: Unmark, Machine: machine})
		}
	}
	slices.SortFunc(steps, func(a, b Step) int { return cmp.Compare(a.Machine.Name, b.Machine.Name) })
	return steps
}

func ownMark(machine *machinev1.Machine) bool {
	return machine.Annotations[capacity.DeleteAnnotation] == MarkValue
}
