package handover

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// Feature is the operator's feature that runs the handover.
const Feature = "machinesets"

// FeatureDisabled reports whether the operator is known to run without Feature. The config may be nil.
func FeatureDisabled(config *v1alpha1.OperatorConfig) bool {
	return config != nil && len(config.Status.Features) > 0 &&
		!slices.ContainsFunc(config.Status.Features, func(f v1alpha1.FeatureStatus) bool { return f.Name == Feature })
}

// WhyDisabled returns why a pool's installerSets: Retire starts no handover, with the remedy, or "". The config may be
// nil.
func WhyDisabled(config *v1alpha1.OperatorConfig) string {
	if config == nil {
		return ""
	}
	switch mode, status := config.Spec.Handover.Mode, config.Status.Handover; {
	case FeatureDisabled(config):
		return "the handover is part of the feature " + Feature +
			", which the operator runs without; add it to --features"
	case mode == v1alpha1.HandoverDisabled || mode == v1alpha1.HandoverRestore:
		return fmt.Sprintf("the OperatorConfig's spec.handover.mode is %s; set it to Paced", mode)
	case mode == "" && status != nil && slices.ContainsFunc(status.MachineSets, func(s v1alpha1.HandoverSet) bool {
		return s.Record != nil && s.Record.Restored
	}):
		return "an earlier handover was restored; set the OperatorConfig's spec.handover.mode to Paced"
	}
	return ""
}

// pools returns the WorkerPools that can have sets.
func (h *handover) pools() []*v1alpha1.WorkerPool {
	var pools []*v1alpha1.WorkerPool
	for i := range h.state.WorkerPools {
		if pool := &h.state.WorkerPools[i]; pool.Namespace == machineapi.Namespace && pool.DeletionTimestamp == nil {
			pools = append(pools, pool)
		}
	}
	slices.SortFunc(pools, func(a, b *v1alpha1.WorkerPool) int { return cmp.Compare(a.Name, b.Name) })
	return pools
}

// poolUpdating blocks a paced step while a pool with installerSets: Retire is still changing its nodes. Otherwise a
// node that is about to be removed or replaced by a smaller one would count as replacement capacity.
func (h *handover) poolUpdating() *capacity.Obstacle {
	for _, pool := range h.pools() {
		if pool.Spec.InstallerSets != v1alpha1.InstallerSetsRetire {
			continue
		}
		if doing := h.whyUnsettled(pool); doing != "" {
			return &capacity.Obstacle{
				Reason:  ReasonWorkerPoolUpdating,
				Message: fmt.Sprintf("WorkerPool %s %s; its status says more", pool.Name, doing),
			}
		}
	}
	return nil
}

// poolPaused keeps the installer's workers while a pool that retires them has its rollout paused.
func (h *handover) poolPaused() *capacity.Obstacle {
	for _, pool := range h.pools() {
		if pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire && pool.Spec.Rollout.Paused {
			message := fmt.Sprintf("WorkerPool %s has rollout.paused set; take that out to go on", pool.Name)
			return &capacity.Obstacle{Reason: ReasonWorkerPoolPaused, Message: message}
		}
	}
	return nil
}

func (h *handover) whyUnsettled(pool *v1alpha1.WorkerPool) string {
	switch {
	case unobserved(pool):
		return "has a change that the feature workerpools has yet to act on"
	case pool.Spec.Rollout.Strategy == v1alpha1.RolloutRollingUpdate && pool.Status.OutdatedReplicas > 0:
		return "is replacing its Machines"
	}
	for _, zone := range pool.Status.Zones {
		switch {
		case zone.Replicas > zone.DesiredReplicas:
			return "is removing Machines from MachineSet " + zone.MachineSet
		case h.spec.AllowShrink && zone.DesiredReplicas > 0 && !h.poolHas(pool, func(name string) bool {
			return name == zone.MachineSet
		}):
			return "is not at full size without MachineSet " + zone.MachineSet
		}
	}
	return ""
}

// pendingAdoption blocks the retirement of a set that a pool wants to adopt but has not labelled yet. The two
// controllers start together, and the handover could act first.
func (h *handover) pendingAdoption(s *oldSet) *capacity.Obstacle {
	for _, pool := range h.pools() {
		if slices.Contains(pool.Spec.Adopt, s.Name) ||
			pool.Spec.InstallerSets == v1alpha1.InstallerSetsAdopt && h.mayAdopt(pool, s) {
			return &capacity.Obstacle{
				Reason: ReasonAdoptionPending,
				Message: fmt.Sprintf("WorkerPool %s may yet adopt MachineSet %s; its status says why it has not",
					pool.Name, s.Name),
			}
		}
	}
	return nil
}

// mayAdopt reports whether the pool may still adopt the set: it has not chosen its sets yet, or has chosen this one.
func (h *handover) mayAdopt(pool *v1alpha1.WorkerPool, s *oldSet) bool {
	return unobserved(pool) || !h.poolHas(pool, func(string) bool { return true }) ||
		slices.ContainsFunc(pool.Status.Zones, func(zone v1alpha1.PoolZoneStatus) bool {
			return zone.MachineSet == s.Name
		})
}

func (h *handover) poolHas(pool *v1alpha1.WorkerPool, named func(string) bool) bool {
	return slices.ContainsFunc(h.state.MachineSets, func(set machinev1.MachineSet) bool {
		return set.Labels[v1alpha1.PoolLabel] == pool.Name && named(set.Name)
	})
}

func unobserved(pool *v1alpha1.WorkerPool) bool {
	return pool.Status.ObservedGeneration < pool.Generation
}

// heldByPolicy returns an obstacle while the RolloutPolicy of a retiring pool does not allow that many removals.
func (h *handover) heldByPolicy(going int) *capacity.Obstacle {
	for _, pool := range h.pools() {
		permission := rollout.PermissionFor(h.state.RolloutPolicies, pool, rollout.HandoverTarget)
		if pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire && going > 0 &&
			h.remaining()-going < permission.Keep {
			return &capacity.Obstacle{Reason: rollout.ReasonHeld, Message: permission.Wait}
		}
	}
	return nil
}
