package workerpool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	maxMessage  = 2048
	maxWarnings = 20
)

// A reporter turns a finished draft into the pool's status.
type reporter struct {
	*pool
	*draft
}

func (r reporter) status() v1alpha1.WorkerPoolStatus {
	status := v1alpha1.WorkerPoolStatus{
		ObservedGeneration: r.Generation,
		Selector:           v1alpha1.PoolLabel + "=" + r.Name,
		GuardedTarget:      r.guardedTarget(),
		Revision:           r.revision(),
		Changes:            r.changes(),
		MovingReplicas:     int32(r.allMoving()),
		StandIns:           r.standIns(),
		Inherited:          r.inheritances(),
	}
	for _, z := range r.allZones() {
		leaving := slices.Contains(r.leaving, z)
		if leaving && z.count+len(z.machines())+len(z.deleting) == 0 {
			continue
		}
		counts := r.counts(z)
		status.Zones = append(status.Zones, v1alpha1.PoolZoneStatus{
			Name: z.name, MachineSet: z.setName, Leaving: leaving, PoolCounts: counts,
		})
		status.DesiredReplicas += counts.DesiredReplicas
		status.Replicas += counts.Replicas
		status.ReadyReplicas += counts.ReadyReplicas
		status.OutdatedReplicas += counts.OutdatedReplicas
		status.FailedReplicas += counts.FailedReplicas
		status.DrainingReplicas += int32(len(z.deleting) + max(len(z.members)-z.count, 0))
	}
	status.DoneReplicas = int32(doneReplicas(r.allZones(), r.rolling(), r.ready))
	for _, m := range keptUnderOnDelete(r.zones, r.rolling()) {
		r.warn("Machine %s has left its set for a replacement, and stays under OnDelete; "+
			"delete it, or set rollout.strategy to RollingUpdate", m.Name)
	}
	if r.Spec.Rollout.Paused && !hasPendingChanges(r.allZones(), r.rolling()) {
		r.warn("rollout.paused is set, so the next change replaces and removes no Machine")
	}
	if why := handover.WhyDisabled(r.state.OperatorConfig); why != "" &&
		r.Spec.InstallerSets == v1alpha1.InstallerSetsRetire &&
		r.sources.installerHasWorkers() {
		r.warn("installerSets: Retire removes none of the installer's workers, as %s", why)
	}
	if DeletesNodes(r.WorkerPool) {
		r.warn("deleting this pool deletes its nodes, as it carries %s", v1alpha1.ConfirmDeleteAnnotation)
	} else if value, found := r.Annotations[v1alpha1.ConfirmDeleteAnnotation]; found &&
		object.ParseSwitch(value) == object.Unclear {
		r.warn("deleting this pool keeps its nodes, as %s is %.40q; write %s", v1alpha1.ConfirmDeleteAnnotation, value,
			object.SwitchWords)
	}
	for _, warning := range r.warnings[:min(len(r.warnings), maxWarnings)] {
		status.Warnings = append(status.Warnings, safetext.Truncate(warning, maxMessage))
	}
	status.Conditions = r.conditions(status)
	return status
}

func (r reporter) counts(z *zone) v1alpha1.PoolCounts {
	machines := z.machines()
	return v1alpha1.PoolCounts{
		DesiredReplicas:  int32(z.target),
		Replicas:         int32(len(machines)),
		ReadyReplicas:    int32(count(machines, r.ready)),
		OutdatedReplicas: int32(count(machines, z.outdated)),
		FailedReplicas:   int32(count(machines, capacity.Failed)),
	}
}

// inheritances returns what each zone inherits. It includes removed zones, so that they can be added again.
func (r reporter) inheritances() []v1alpha1.Inheritance {
	if r.sources.own == nil {
		return r.Status.Inherited
	}
	all := maps.Clone(r.sources.own)
	for _, z := range r.zones {
		if z.next.Inherited.Source != "" {
			all[z.name] = z.next.Inherited
		}
	}
	var inherited []v1alpha1.Inheritance
	for _, name := range slices.Sorted(maps.Keys(all)) {
		inherited = append(inherited, all[name])
	}
	return inherited
}

func (r reporter) conditions(status v1alpha1.WorkerPoolStatus) []metav1.Condition {
	upToDate := condition(v1alpha1.PoolUpToDate, true,
		notef(ReasonUpToDate, "every Machine was made from the current provider spec"))
	if n := int(status.OutdatedReplicas); n > 0 {
		remedy := "delete them one at a time, or set rollout.strategy to RollingUpdate"
		if r.rolling() {
			remedy = "the rollout replaces them"
		}
		if r.rolling() && r.Spec.Rollout.Paused {
			remedy += " once it is resumed"
		}
		upToDate = condition(v1alpha1.PoolUpToDate, false,
			notef(ReasonOutdated, "%d of %s outdated; %s", n, safetext.Count(int(status.Replicas), "Machine"), remedy))
	}
	problem, work := r.stall(), r.work(status)
	if work == (Note{}) {
		problem = cmp.Or(problem, noAutoscaler(r.state, r.WorkerPool))
	}
	ready := min(status.ReadyReplicas, status.DesiredReplicas)
	note := cmp.Or(problem, work,
		notef(ReasonReady, "%d of %s Ready", ready, safetext.Count(int(status.DesiredReplicas), "node")))
	return append(summary(note, problem != Note{}, work != Note{}, status.Warnings), upToDate)
}

// summary returns the conditions Ready, Reconciling and Stalled, which report the same state to different tools.
func summary(note Note, stalled, working bool, warnings []string) []metav1.Condition {
	ready := Note{Reason: note.Reason, Message: note.Message + warningSuffix(warnings)}
	quiet := Note{Reason: note.Reason}
	pick := func(set bool) Note {
		if set {
			return note
		}
		return quiet
	}
	return []metav1.Condition{
		condition(v1alpha1.PoolReady, !stalled && !working, ready),
		condition(v1alpha1.PoolReconciling, working && !stalled, pick(working && !stalled)),
		condition(v1alpha1.PoolStalled, stalled, pick(stalled)),
	}
}

// warningSuffix shows a warning to those who read nothing but the condition Ready.
func warningSuffix(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return " (warning: " + warnings[0] + ")"
}

// WithoutWarning returns the message of the condition Ready for a reader who lists the warnings itself.
func WithoutWarning(message string, warnings []string) string {
	return strings.TrimSuffix(message, warningSuffix(warnings))
}

// Refused returns the status, marked as stalled because the API server refused a step.
func Refused(status v1alpha1.WorkerPoolStatus, message string) v1alpha1.WorkerPoolStatus {
	stalled := summary(Note{Reason: ReasonRefused, Message: message}, true, false, status.Warnings)
	status.Conditions = append(stalled, status.Conditions[len(stalled):]...)
	return status
}

func condition(kind string, set bool, note Note) metav1.Condition {
	c := metav1.Condition{
		Type: kind, Status: metav1.ConditionFalse, Reason: note.Reason,
		Message: safetext.Truncate(note.Message, maxMessage),
	}
	if set {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// stall returns what only a person can fix, if anything.
func (r reporter) stall() Note {
	if len(r.problems) > 0 {
		var messages []string
		for _, problem := range r.problems {
			messages = append(messages, problem.Message)
		}
		return Note{Reason: r.problems[0].Reason, Message: strings.Join(messages, ". ")}
	}
	if len(r.steps) > 0 {
		return Note{}
	}
	for _, z := range r.zones {
		for _, m := range z.members {
			// An outdated Machine is about to be deleted, unless it has a node and the strategy is OnDelete.
			if capacity.Failed(m) && (!z.outdated(m) || hasNode(m) && !r.rolling()) {
				return notef(ReasonMachineFailed,
					"Machine %s %s; fix or revert the pool's spec, or delete the Machine to try again", m.Name,
					r.unusable(m))
			}
		}
	}
	return Note{}
}

// work returns what the pool is doing or waiting for, if anything.
func (r reporter) work(status v1alpha1.WorkerPoolStatus) Note {
	if len(r.steps) > 0 {
		return notef(ReasonUpdating, "bringing the MachineSets and Machines in line with the spec")
	}
	for _, z := range r.allZones() {
		if len(z.deleting) > 0 && !r.blocked {
			return notef(ReasonDraining, "Machine %s is being drained and deleted%s", z.deleting[0].Name,
				drainTrouble(z.deleting[0]))
		}
	}
	if r.Spec.Rollout.Paused && hasPendingChanges(r.allZones(), r.rolling()) {
		return notef(ReasonPaused, "rollout.paused is set, so no Machine is replaced, moved or removed")
	}
	if len(r.waits) > 0 {
		return r.waits[0]
	}
	for _, z := range r.zones {
		if len(z.members) < z.count {
			return notef(ReasonWaitingForNodes, "MachineSet %s has made %d of its %s", z.setName, len(z.members),
				safetext.Count(z.count, "Machine"))
		}
		if waiting := filter(z.members, not(r.ready)); len(waiting) > 0 {
			return notef(ReasonWaitingForNodes, "%d of %s Ready; Machine %s %s",
				status.ReadyReplicas, safetext.Count(int(status.DesiredReplicas), "node"), waiting[0].Name,
				r.unusable(waiting[0]))
		}
	}
	if int(status.Replicas-status.DesiredReplicas) != len(keptUnderOnDelete(r.zones, r.rolling())) ||
		r.rolling() && status.OutdatedReplicas > 0 {
		return notef(ReasonUpdating, "bringing the MachineSets and Machines in line with the spec")
	}
	return Note{}
}

// drainTrouble returns the Machine API's message about a blocked drain or deletion, as a suffix, or "".
func drainTrouble(m *machinev1.Machine) string {
	for _, c := range m.Status.Conditions {
		if (c.Type == machinev1.MachineDrainable || c.Type == machinev1.MachineDrained ||
			c.Type == machinev1.MachineTerminable) && c.Message != "" && c.Status == "False" {
			return ": " + c.Message
		}
	}
	return ""
}

// changes says how the outdated Machines differ from those that their sets make now.
func (r reporter) changes() (changes []v1alpha1.FieldChange) {
	for _, z := range r.zones {
		compared := map[string]bool{}
		for _, m := range z.machines() {
			spec := m.Spec.ProviderSpec.Value
			if z.set == nil || spec == nil || compared[string(spec.Raw)] || !z.outdated(m) {
				continue
			}
			compared[string(spec.Raw)] = true
			was, is := machineapi.DecodeProviderSpec(m.Spec), machineapi.DecodeProviderSpec(z.set.Spec.Template.Spec)
			changes = fielddiff.Join(changes, fielddiff.Between(was, is, nil))
		}
	}
	return fielddiff.Truncate(changes)
}
