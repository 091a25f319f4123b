package guard

import (
	"maps"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// expectedWithin is how long a commit that was approved at the gate may take to show as a rollout.
const expectedWithin = time.Hour

// expectedRollouts describes the rollouts of guarded pools that a released hold covers, so that nobody approves twice.
// The target's name is not known until the MCO renders it, so each is identified by a digest of its inputs.
func expectedRollouts(c GateInput, j Judgement) map[rollout.Ref]v1alpha1.ExpectedRollout {
	if !j.Released || j.Plan == nil || c.State == nil {
		return nil
	}
	rollouts := map[rollout.Ref]v1alpha1.ExpectedRollout{}
	add := func(ref rollout.Ref, digest, replaces string, concerns func(plan.Effect) bool) {
		if slices.ContainsFunc(j.Hold.Effects, concerns) {
			own := slices.DeleteFunc(j.Plan.Effects(), func(e plan.Effect) bool {
				return !concerns(e) && e.Kind != plan.Unknown
			})
			rollouts[ref] = v1alpha1.ExpectedRollout{
				Digest: digest, Allows: names(plan.KindsOf(own)), Replaces: replaces,
			}
		}
	}
	configs := afterWrites(c.State.MachineConfigs, c.Writes, mcfgv1.GroupName, "MachineConfig")
	pools := afterWrites(c.State.MachineConfigPools, c.Writes, mcfgv1.GroupName, "MachineConfigPool")
	for _, planned := range j.Plan.Pools {
		ref := rollout.PoolRef(planned.Name)
		i := slices.IndexFunc(pools, func(p mcfgv1.MachineConfigPool) bool { return p.Name == planned.Name })
		if i < 0 || !rollout.Guarded(&pools[i]) && len(rollout.PoliciesOf(c.State.RolloutPolicies, ref)) == 0 {
			continue
		}
		var subjects []string
		for _, cause := range planned.Causes {
			subjects = append(subjects, cause.Name)
		}
		add(ref, rolloutDigest(sourcesDigest(&pools[i], configs), subjects), replacedTarget(c, planned.Name),
			func(e plan.Effect) bool { return e.On == string(ref) })
	}
	for _, pool := range afterWrites[v1alpha1.WorkerPool](nil, c.Writes, v1alpha1.GroupVersion.Group, "WorkerPool") {
		if ref := rollout.WorkerPoolRef(pool.Name); len(rollout.PoliciesOf(c.State.RolloutPolicies, ref)) > 0 {
			add(ref, workerPoolDigest(&pool), "", func(e plan.Effect) bool {
				return slices.ContainsFunc(c.State.MachineSets, func(set machinev1.MachineSet) bool {
					owner := set.Labels[v1alpha1.PoolLabel]
					return e.On == "machineset/"+set.Name &&
						(owner == pool.Name || owner == "" && pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire)
				})
			})
		}
	}
	return rollouts
}

// replacedTarget returns the pool's current target, if the writes will replace it. Until the MCO renders again, the old
// target can match the expected digest: two edits of a KubeletConfig have the same digest. It returns "" if only pools
// are written, as in an unpause, since the target may then stay.
func replacedTarget(c GateInput, name string) string {
	pool := object.ByName(c.State.MachineConfigPools)[name]
	if pool == nil || !slices.ContainsFunc(c.Writes, func(w Write) bool {
		return w.touchesNodes() && !cluster.MachineConfigPools.Includes(w.ID)
	}) {
		return ""
	}
	return pool.Spec.Configuration.Name
}

// afterWrites returns the objects of a kind as they are after the writes.
func afterWrites[T any, P interface {
	*T
	GetName() string
}](live []T, writes []Write, group, kind string) []T {
	byName := map[string]T{}
	for i := range live {
		byName[P(&live[i]).GetName()] = live[i]
	}
	for _, w := range writes {
		if w.Server != "" || w.ID.Group != group || w.ID.Kind != kind {
			continue
		}
		var after T
		if delete(byName, w.ID.Name); w.After != nil &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(w.After.Object, &after) == nil {
			byName[w.ID.Name] = after
		}
	}
	return slices.Collect(maps.Values(byName))
}

// sourcesDigest hashes a pool's MachineConfigs, except generated ones, whose exact content a plan cannot predict.
func sourcesDigest(pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig) string {
	specs := map[string]mcfgv1.MachineConfigSpec{}
	for i := range configs {
		if config := &configs[i]; mco.Selects(pool, config) && !mco.IsGenerated(config) &&
			len(config.OwnerReferences) == 0 {
			specs[config.Name] = config.Spec
		}
	}
	return object.Digest(specs)
}

func rolloutDigest(sources string, subjects []string) string {
	return object.Digest(sources, slices.Compact(slices.Sorted(slices.Values(subjects))))
}

// digest returns the digest that expectedRollouts computes for this rollout, or "" if it cannot be determined.
func (a Assessment) digest(f updateSummary) string {
	if a.sources == "" {
		return ""
	}
	var subjects []string
	for _, cause := range f.causes {
		subjects = append(subjects, cause.Subject)
	}
	return rolloutDigest(a.sources, subjects)
}

func workerPoolDigest(pool *v1alpha1.WorkerPool) string { return object.Digest(pool.Spec) }

// bind returns a copy of the approval that names this rollout and target, if the rollout matches the one that it
// expects, and otherwise nil. A bound approval releases no other rollout.
func bind(
	approval *v1alpha1.RolloutApproval, status v1alpha1.GuardedPool, digest string, now time.Time,
) *v1alpha1.RolloutApproval {
	if approval == nil || approval.Spec.Expect == nil || digest == "" || approval.Spec.Expect.Digest != digest ||
		approval.Spec.Expect.Replaces == status.Target || now.Sub(approval.Spec.At.Time) > expectedWithin ||
		!isSubset(status.Needs, approval.Spec.Expect.Allows) {
		return nil
	}
	bound := approval.DeepCopy()
	bound.Spec.Expect, bound.Spec.Rollout, bound.Spec.Target, bound.Spec.Allows =
		nil, status.Rollout, status.Target, bound.Spec.Expect.Allows
	return bound
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}
