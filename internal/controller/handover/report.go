package handover

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

const (
	healthCause = "Handover"
	// warningEvent is the reason of Warning events. Other events have "Handover" plus the phase.
	warningEvent = "HandoverWarning"
)

// report publishes the status, and writes it only if it has changed.
func (r *reconciler) report(
	ctx context.Context, config *v1alpha1.OperatorConfig, status v1alpha1.HandoverStatus,
) error {
	before := ptr.Deref(config.Status.Handover, v1alpha1.HandoverStatus{})
	moved := before.Phase != status.Phase || before.Reason != status.Reason
	if status.LastTransitionTime = before.LastTransitionTime; moved || status.Remaining < before.Remaining {
		status.LastTransitionTime = new(metav1.NewTime(r.clock.Now()))
	}
	r.reportHealth(status)
	setMetrics(status)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	updated := config.DeepCopy()
	updated.Status.Handover = &status
	if err := r.client.Status().Patch(ctx, updated, ifUnchanged(config), fieldManager); err != nil {
		return fmt.Errorf("writing the handover's status: %w", err)
	}
	// While the phase stays Progressing, each step already has an event on its MachineSet.
	if moved && status.Phase != v1alpha1.HandoverPhaseIdle &&
		(status.Phase != v1alpha1.HandoverPhaseProgressing || before.Phase != status.Phase) {
		r.events.Eventf(updated, corev1.EventTypeNormal, healthCause+string(status.Phase), "%s: %s", status.Reason,
			status.Message)
	}
	for _, warning := range status.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			r.events.Event(updated, corev1.EventTypeWarning, warningEvent, warning)
		}
	}
	return nil
}

// reportHealth blocks an upgrade only during a step, as a waiting handover can wait indefinitely.
func (r *reconciler) reportHealth(status v1alpha1.HandoverStatus) {
	var progressing, blocking string
	if status.Phase == v1alpha1.HandoverPhaseProgressing {
		progressing = "Changing the size of the installer's MachineSets"
		blocking = "A step of the handover is under way; daytwo status says what it waits for"
	}
	r.health.Progressing(healthCause, progressing)
	r.health.BlockUpgrade(healthCause, blocking)
}
