// Package rollout holds what the rollout guard, plan and the views share about rollouts: the guard's labels and
// annotations on a pool, a policy's calendar, the record of past rollouts, and the estimate of the next.
package rollout

import (
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Feature is the operator's feature that guards and records rollouts.
const Feature = "rollouts"

// The label and annotations that the guard keeps on a MachineConfigPool.
const (
	// GuardedLabel sends the pool's updates through the guard's webhook.
	GuardedLabel = "daytwo.dev/guarded"
	// ReleasedAnnotation names the rendered config that may roll out. With any other target, the pool is paused.
	ReleasedAnnotation = "daytwo.dev/released"
	// IDAnnotation identifies a rollout, from the write that moves the target until the last node is done.
	IDAnnotation = "daytwo.dev/rollout"
	// PausedAnnotation marks a pause as the guard's, and holds the time at which it began, in RFC 3339.
	PausedAnnotation = "daytwo.dev/paused-by-guard"
	// CanaryAnnotation holds the maxUnavailable under which canaries start, and SavedAnnotation the pool's original
	// value meanwhile.
	CanaryAnnotation = "daytwo.dev/canary-max-unavailable"
	SavedAnnotation  = "daytwo.dev/saved-max-unavailable"
	// LeftAnnotation is on a pool that the guard left paused when its policy was removed, and holds the pool's
	// generation at that time.
	LeftAnnotation = "daytwo.dev/left-paused"
)

// HoldAnnotation is set by users on a pool, to keep the guard from releasing anything. Its value is the reason.
const HoldAnnotation = "daytwo.dev/hold"

// SRIOVAnnotation is "Paused" while the SR-IOV operator relies on the pool's pause.
const SRIOVAnnotation = "sriovnetwork.openshift.io/state"

// Guarded reports whether the guard manages the pool.
func Guarded(pool *mcfgv1.MachineConfigPool) bool { return pool.Labels[GuardedLabel] != "" }

// Released reports whether the guard lets the pool's target roll out.
func Released(pool *mcfgv1.MachineConfigPool) bool {
	return pool.Annotations[ReleasedAnnotation] == pool.Spec.Configuration.Name
}

// PausedByGuard reports whether the guard paused the pool, and so may resume it.
func PausedByGuard(pool *mcfgv1.MachineConfigPool) bool {
	return pool.Spec.Paused && pool.Annotations[PausedAnnotation] != ""
}

// PausedBySRIOV reports whether the SR-IOV operator has paused the pool for a drain of its own.
func PausedBySRIOV(pool *mcfgv1.MachineConfigPool) bool {
	return pool.Spec.Paused && pool.Annotations[SRIOVAnnotation] == "Paused"
}

// LeftPaused reports whether the guard left the pool paused when its policy, or daytwo, was removed.
func LeftPaused(pool *mcfgv1.MachineConfigPool) bool {
	return pool.Spec.Paused && !Guarded(pool) && pool.Annotations[LeftAnnotation] != ""
}

// ResumeCommand returns the command that lifts a pool's pause.
func ResumeCommand(pool string) string {
	return "oc patch machineconfigpool " + pool + ` --type merge -p '{"spec":{"paused":false}}'`
}

// OwnMaxUnavailable returns the pool's maxUnavailable as its users set it, also while a canary has it lowered.
func OwnMaxUnavailable(pool *mcfgv1.MachineConfigPool) *intstr.IntOrString {
	switch saved, lowered := pool.Annotations[SavedAnnotation]; {
	case !lowered:
		return pool.Spec.MaxUnavailable
	case saved == "":
		return nil
	default:
		return new(intstr.Parse(saved))
	}
}

// OwnLimit returns OwnMaxUnavailable as a number of the pool's nodes.
func OwnLimit(pool *mcfgv1.MachineConfigPool, nodes int) int {
	return mco.MaxUnavailable(&mcfgv1.MachineConfigPool{
		Spec: mcfgv1.MachineConfigPoolSpec{MaxUnavailable: OwnMaxUnavailable(pool)},
	}, nodes)
}

// RequiredForUpgrade reports whether the cluster's upgrade waits for the pool.
func RequiredForUpgrade(pool *mcfgv1.MachineConfigPool) bool {
	_, labelled := pool.Labels["operator.machineconfiguration.openshift.io/required-for-upgrade"]
	return labelled || pool.Name == mco.Master
}

// ResumesForUpgrade reports whether the pool's pause ends by itself once an upgrade starts.
func ResumesForUpgrade(pool *mcfgv1.MachineConfigPool) bool {
	_, held := pool.Annotations[HoldAnnotation]
	return RequiredForUpgrade(pool) && PausedByGuard(pool) && !held
}

// Upgrading reports whether the cluster is on its way from one release to another. The version may be nil.
func Upgrading(version *configv1.ClusterVersion) bool {
	return version != nil && len(version.Status.History) > 1 &&
		version.Status.History[0].State == configv1.PartialUpdate
}
