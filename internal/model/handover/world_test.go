package handover_test

import (
	"reflect"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/capacity/capacitytest"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
)

// The installer's sets.
const (
	setA = capacitytest.InfraName + "-worker-a"
	setB = capacitytest.InfraName + "-worker-b"
	setC = capacitytest.InfraName + "-worker-c"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// world plays the operator's writes and the Machine API on a cluster of plain values.
type world struct {
	*capacitytest.Cluster
	t fataler
	// gone lists the Machines that have been deleted, in order.
	gone []string
}

// newWorld has one of the installer's workers in each of three zones.
func newWorld(t fataler) *world {
	w := &world{Cluster: capacitytest.New(), t: t}
	for _, zone := range []string{"a", "b", "c"} {
		w.AddInstallerSet(zone, 1)
	}
	return w
}

func (w *world) mode(mode v1alpha1.HandoverMode) { w.OperatorConfig.Spec.Handover.Mode = mode }

// decide also checks that the order of the state's lists does not matter.
func (w *world) decide() handover.Decision {
	decision := handover.Decide(&w.State, handover.WithWorkloads)
	other := handover.Decide(capacitytest.Reversed(&w.State), handover.WithWorkloads)
	if !reflect.DeepEqual(decision, other) {
		w.t.Fatalf("the decision depends on the order of the lists: %+v, or %+v", decision, other)
	}
	return decision
}

func (w *world) apply(steps ...handover.Step) {
	for _, step := range steps {
		switch step.Action {
		case handover.Mark:
			step.Machine.Annotations[capacity.DeleteAnnotation] = handover.MarkValue
		case handover.Unmark:
			delete(step.Machine.Annotations, capacity.DeleteAnnotation)
		default:
			record, err := handover.EncodeRecord(step.Set.Name, step.Record)
			if err != nil {
				w.t.Fatalf("encoding a record: %v", err)
			}
			step.Set.Spec.Replicas, step.Set.Annotations[handover.RecordAnnotation] = new(step.Replicas), record
		}
	}
}

// scale changes a set's count as a user would, and lets the Machine API follow.
func (w *world) scale(set string, replicas int) {
	w.Set(set).Spec.Replicas = new(int32(replicas))
	w.syncSets()
	w.finishDrains()
}

// syncSets is the MachineSet controller.
func (w *world) syncSets() {
	for i := range w.MachineSets {
		set, view := &w.MachineSets[i], capacity.New(&w.State)
		surplus := len(view.Members(set)) - capacity.Replicas(set)
		victims, _ := view.ScaleIn(set, surplus)
		for _, machine := range victims {
			machine.DeletionTimestamp = new(metav1.NewTime(capacitytest.Installed))
		}
		for range -surplus {
			w.AddMachine(set.Name)
		}
	}
}

func (w *world) finishDrains() {
	w.Machines = slices.DeleteFunc(w.Machines, func(m machinev1.Machine) bool {
		if m.DeletionTimestamp != nil {
			w.RemoveNode(m.Name)
			w.gone = append(w.gone, m.Name)
		}
		return m.DeletionTimestamp != nil
	})
}

// settle runs the handover until it has nothing left to write, and returns its status.
func (w *world) settle() v1alpha1.HandoverStatus {
	w.t.Helper()
	for range 1000 {
		w.syncSets()
		w.finishDrains()
		decision := w.decide()
		w.OperatorConfig.Status.Handover = decision.Status.DeepCopy()
		if len(decision.Steps) == 0 {
			return decision.Status
		}
		w.apply(decision.Steps...)
	}
	w.t.Fatalf("the handover never settles: %+v", w.decide())
	return v1alpha1.HandoverStatus{}
}

// counts returns the replicas of the installer's sets, in the order of their zones.
func (w *world) counts() []int {
	var counts []int
	for _, name := range []string{setA, setB, setC} {
		if set := w.Set(name); set != nil {
			counts = append(counts, capacity.Replicas(set))
		}
	}
	return counts
}
