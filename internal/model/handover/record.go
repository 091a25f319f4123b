package handover

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// RecordAnnotation on a MachineSet holds what the handover has done to it. It
// is written in the same request as the count, so the two never disagree.
const RecordAnnotation = "daytwo.dev/handover"

const recordVersion = 1

type storedRecord struct {
	Version int `json:"version"`
	// MachineSet is the set's name, which exposes a record that was copied along with another set.
	MachineSet string `json:"machineSet"`
	v1alpha1.HandoverRecord
}

// EncodeRecord returns the value of RecordAnnotation for the named set.
func EncodeRecord(set string, record v1alpha1.HandoverRecord) (string, error) {
	text, err := json.Marshal(storedRecord{Version: recordVersion, MachineSet: set, HandoverRecord: record})
	return string(text), err
}

// readRecord returns nil if the set has no record of its own.
func readRecord(set metav1.Object) (*v1alpha1.HandoverRecord, error) {
	text, found := set.GetAnnotations()[RecordAnnotation]
	if !found {
		return nil, nil
	}
	var stored storedRecord
	err := json.Unmarshal([]byte(text), &stored)
	switch {
	case stored.Version > recordVersion:
		return nil, fmt.Errorf("MachineSet %s: annotation %s has version %d, written by a newer daytwo; upgrade daytwo",
			set.GetName(), RecordAnnotation, stored.Version)
	case err == nil && stored.Version != recordVersion:
		err = errors.New("it has no version")
	case err == nil && !plausible(stored.HandoverRecord):
		err = errors.New("it holds a number that is out of range")
	}
	if err != nil {
		return nil, fmt.Errorf("MachineSet %s: annotation %s cannot be read: %w; remove it, "+
			"and the copy in OperatorConfig's status is used",
			set.GetName(), RecordAnnotation, err)
	}
	if stored.MachineSet != set.GetName() {
		return nil, nil
	}
	return &stored.HandoverRecord, nil
}

// plausible rejects a record whose numbers would shrink or overflow the sum of removed capacity.
func plausible(record v1alpha1.HandoverRecord) bool {
	cpu, memory := record.Removed.CPU.AsApproximateFloat64(), record.Removed.Memory.AsApproximateFloat64()
	return min(record.SavedReplicas, record.LeftReplicas) >= 0 && min(cpu, memory) >= 0 && cpu <= 1e9 && memory <= 1<<56
}

// inForce reports whether the record belongs to a handover that has not been undone.
func inForce(record *v1alpha1.HandoverRecord) bool {
	return record != nil && !record.Restored
}

// recordAfter returns the set's record once it is at replicas and has lost these Machines.
func (h *handover) recordAfter(s *oldSet, replicas int, lost ...*machinev1.Machine) v1alpha1.HandoverRecord {
	record := v1alpha1.HandoverRecord{SavedReplicas: int32(capacity.Replicas(s.MachineSet))}
	if inForce(s.record) {
		record = *s.record.DeepCopy()
	}
	record.LeftReplicas = int32(replicas)
	removed := sizeFrom(record.Removed)
	for _, machine := range lost {
		removed = removed.Plus(h.cost(s, machine))
		if node := h.cluster.Node(machine); node != nil && capacity.Zone(node) != "" {
			record.Zones = append(record.Zones, capacity.Zone(node))
		}
	}
	record.Removed = capacityFrom(removed)
	slices.Sort(record.Zones)
	record.Zones = slices.Compact(record.Zones)
	return record
}

func sizeFrom(c v1alpha1.HandoverCapacity) capacity.Size {
	return capacity.Size{MilliCPU: c.CPU.MilliValue(), Memory: c.Memory.Value()}
}

func capacityFrom(size capacity.Size) v1alpha1.HandoverCapacity {
	if size == (capacity.Size{}) {
		return v1alpha1.HandoverCapacity{}
	}
	return v1alpha1.HandoverCapacity{
		CPU:    *resource.NewMilliQuantity(size.MilliCPU, resource.DecimalSI),
		Memory: *resource.NewQuantity(size.Memory, resource.BinarySI),
	}
}

// HandedOver reports whether the handover manages the set's replicas, or might because its record is unreadable. An
// applier that restored the replicas from its file would undo the handover.
func HandedOver(set metav1.Object) bool {
	record, err := readRecord(set)
	return err != nil || inForce(record)
}
