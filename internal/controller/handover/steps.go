package handover

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
)

const (
	// scaleEvent is the reason given by gitops-friendly-machinesets-operator.
	scaleEvent = "Scale"

	fieldManager = client.FieldOwner("daytwo-handover")
)

func (r *reconciler) carryOut(ctx context.Context, steps []handover.Step) error {
	var errs []error
	for _, step := range steps {
		if step.Action == handover.Mark || step.Action == handover.Unmark {
			errs = append(errs, r.mark(ctx, step))
		} else {
			errs = append(errs, r.scale(ctx, step))
		}
	}
	return errors.Join(errs...)
}

func (r *reconciler) mark(ctx context.Context, step handover.Step) error {
	machine := step.Machine.DeepCopy()
	if step.Action == handover.Mark {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, capacity.DeleteAnnotation, handover.MarkValue)
	} else {
		delete(machine.Annotations, capacity.DeleteAnnotation)
	}
	if err := r.client.Patch(ctx, machine, ifUnchanged(step.Machine), fieldManager); err != nil {
		return fmt.Errorf("changing the annotation %s of Machine %s: %w", capacity.DeleteAnnotation, machine.Name, err)
	}
	log.FromContext(ctx).Info("Changed a Machine's mark", "action", step.Action, "machine", machine.Name)
	return nil
}

// scale writes the replica count and the record in one request, so that a crash or lost reply cannot separate them.
func (r *reconciler) scale(ctx context.Context, step handover.Step) error {
	record, err := handover.EncodeRecord(step.Set.Name, step.Record)
	if err != nil {
		return err
	}
	set := step.Set.DeepCopy()
	set.Spec.Replicas = new(step.Replicas)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, handover.RecordAnnotation, record)
	if err := r.client.Patch(ctx, set, ifUnchanged(step.Set), fieldManager); err != nil {
		return fmt.Errorf("scaling MachineSet %s to %d: %w", set.Name, step.Replicas, err)
	}
	before := capacity.Replicas(step.Set)
	if before == int(step.Replicas) {
		return nil
	}
	message := fmt.Sprintf("Scaled the installer's MachineSet from %d to %d", before, step.Replicas)
	switch step.Action {
	case handover.Decrement:
		message += " to retire Machine " + step.Machine.Name
	case handover.Restore:
		message += " to restore its saved count"
	}
	r.events.Event(set, corev1.EventTypeNormal, scaleEvent, message)
	log.FromContext(ctx).Info(message, "machineSet", set.Name)
	machinesRetired.Add(float64(max(0, before-int(step.Replicas))))
	return nil
}

// ifUnchanged returns a merge patch that fails if the object has changed since it was read.
func ifUnchanged(read client.Object) client.Patch {
	return client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{})
}
