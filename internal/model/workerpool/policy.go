package workerpool

import (
	"math"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// revision identifies the pool's pending move between zones, or else its pending replacement, or is "". It is the
// target that a RolloutPolicy's approval names, so it does not change with the replicas, or with an image that outdates
// no Machine.
func (p *pool) revision() string {
	var stamps []string
	replacing := false
	for _, z := range p.zones {
		stamp := z.stamp
		if z.managed && !z.pinned {
			stamp, _, _ = strings.Cut(stamp, ".")
		}
		stamps = append(stamps, z.name+"="+stamp)
		// A released Machine, or after a revert its replacement, may still have to be deleted.
		replacing = replacing || p.rolling() && (len(z.released) > 0 || slices.ContainsFunc(z.members, z.outdated)) ||
			len(z.released) > 0 && slices.ContainsFunc(z.members, capacity.Failed)
	}
	switch id := object.Digest(slices.Sorted(slices.Values(stamps)))[:10]; {
	case p.allMoving() > 0:
		return p.Name + "-zones-" + id
	case replacing:
		return p.Name + "-" + id
	}
	return ""
}

// permission returns what the pool's RolloutPolicy allows now. A forecast ignores the policy.
func (p *pool) permission() rollout.Permission {
	if p.unpaced {
		return rollout.Permission{Drains: true}
	}
	return rollout.PermissionFor(p.state.RolloutPolicies, p.WorkerPool, p.revision())
}

// replacementPermission returns the permission for replacements. They wait for a move between zones, as a permit for
// the move does not cover them.
func (p *pool) replacementPermission() rollout.Permission {
	permission := p.permission()
	if !p.unpaced && p.allMoving() > 0 && (p.guarded() || !permission.Drains) {
		return rollout.Permission{
			Keep: math.MaxInt32, Wait: "replacements follow the move between zones; " + permission.Wait,
		}
	}
	return permission
}

func (p *pool) guarded() bool {
	return len(rollout.PoliciesOf(p.state.RolloutPolicies, rollout.WorkerPoolRef(p.Name))) > 0
}

// guardedTarget returns the target that a policy guards. The status keeps it so that the hold outlives the policy.
func (r reporter) guardedTarget() string {
	target := r.revision()
	if target == "" && r.Spec.InstallerSets == v1alpha1.InstallerSetsRetire && r.sources.installerHasWorkers() {
		target = rollout.HandoverTarget
	}
	switch {
	case len(r.problems) > 0:
		return r.Status.GuardedTarget
	case target == r.Status.GuardedTarget, r.guarded():
		return target
	}
	return ""
}
