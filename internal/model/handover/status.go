package handover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// maxMessage bounds a message, which may quote a cloud's error.
const maxMessage = 1000

func (h decider) status(v verdict) v1alpha1.HandoverStatus {
	status := v1alpha1.HandoverStatus{
		Mode:        h.mode(),
		Phase:       v.phase,
		Reason:      v.reason,
		Message:     clip(v.message),
		Remaining:   int32(h.remaining()),
		Removed:     capacityFrom(h.removed),
		MachineSets: slices.Clone(h.deleted),
		Warnings:    h.warnings(v.phase),
	}
	// Once there is nothing to hand over, nodes may come and go without a write.
	if status.Remaining > 0 || v.phase == v1alpha1.HandoverPhaseProgressing {
		status.UsableReplacements, status.Added = int32(h.replacements.usable), capacityFrom(h.replacements.added)
	}
	for _, s := range h.old {
		set := v1alpha1.HandoverSet{Name: s.Name, State: s.state(), Replicas: int32(s.replicas()), Record: s.record}
		if s.obstacle != nil && v.phase == v1alpha1.HandoverPhaseWaiting {
			set.Message = clip(s.obstacle.Message)
		}
		status.MachineSets = append(status.MachineSets, set)
	}
	slices.SortFunc(status.MachineSets, func(a, b v1alpha1.HandoverSet) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func clip(message string) string {
	return safetext.Truncate(message, maxMessage)
}

func (h decider) warnings(phase v1alpha1.HandoverPhase) []string {
	var warnings []string
	for _, set := range setsByName(h.state) {
		if value, found := set.Annotations[InstallerSetAnnotation]; found && value != "true" && value != "false" {
			warnings = append(warnings,
				clip(fmt.Sprintf(`MachineSet %s is kept, as its annotation %s is neither "true" nor "false" but %q`,
					set.Name, InstallerSetAnnotation, value)))
		}
	}
	if phase == v1alpha1.HandoverPhaseDisabled || h.mode() == v1alpha1.HandoverRestore {
		return warnings
	}
	for _, s := range h.old {
		switch autoscaler := h.cluster.Autoscaler(s.MachineSet); {
		case !s.installer:
		case s.state() == v1alpha1.HandoverSetKept && s.record.LeftReplicas > 0:
			warnings = append(warnings,
				fmt.Sprintf("MachineSet %s was scaled up during the handover, which leaves it alone; "+
					"scale it back to %d to go on",
					s.Name, s.record.LeftReplicas))
		case autoscaler != "" && h.mode() == v1alpha1.HandoverImmediate:
			warnings = append(warnings,
				fmt.Sprintf("MachineAutoscaler %s can grow MachineSet %s again", autoscaler, s.Name))
		}
	}
	return append(warnings, h.coverageWarnings()...)
}

// coverageWarnings warns of zones and architectures that the replacements lack, once those of all are known.
func (h decider) coverageWarnings() []string {
	r := &h.replacements
	if r.usable == 0 || r.arriving {
		return nil
	}
	zones, architectures := h.oldZonesAndArchitectures()
	var warnings []string
	if len(r.zones) < len(zones) {
		warnings = append(warnings,
			fmt.Sprintf("the replacements cover fewer zones than the installer's workers, %d against %d: none is in %s",
				len(r.zones), len(zones), strings.Join(sets.List(zones.Difference(r.zones)), ", ")))
	}
	if missing := architectures.Difference(r.architectures); len(missing) > 0 && len(r.architectures) > 0 {
		warnings = append(warnings,
			fmt.Sprintf("no replacement has the architecture %s; pods whose images need it will not start on them",
				strings.Join(sets.List(missing), ", ")))
	}
	return warnings
}

// oldZonesAndArchitectures returns the zones of pending and removed nodes, and the architectures of pending nodes.
func (h decider) oldZonesAndArchitectures() (zones, architectures sets.Set[string]) {
	zones, architectures = sets.New[string](), sets.New[string]()
	for _, s := range h.old {
		if inForce(s.record) {
			zones.Insert(s.record.Zones...)
		}
	}
	for _, s := range h.pending {
		for _, machine := range s.members {
			if node := h.cluster.Node(machine); node != nil {
				insertKnown(zones, capacity.Zone(node))
				insertKnown(architectures, node.Labels[corev1.LabelArchStable])
			}
		}
	}
	return zones, architectures
}
