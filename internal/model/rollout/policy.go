package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// Ref names a pool of either kind, as pool/NAME or workerpool/NAME.
type Ref string

// PoolRef names a MachineConfigPool.
func PoolRef(name string) Ref { return Ref("pool/" + name) }

// WorkerPoolRef names a WorkerPool.
func WorkerPoolRef(name string) Ref { return Ref("workerpool/" + name) }

// Name returns the pool's own name.
func (r Ref) Name() string {
	_, name, _ := strings.Cut(string(r), "/")
	return name
}

// IsWorkerPool reports whether the Ref names a WorkerPool rather than a MachineConfigPool.
func (r Ref) IsWorkerPool() bool { return r == WorkerPoolRef(r.Name()) }

// ApprovalName returns the name of the pool's RolloutApproval.
func (r Ref) ApprovalName() string { return strings.Replace(string(r), "/", ".", 1) }

// RefsOf returns the pools that a policy names.
func RefsOf(policy *v1alpha1.RolloutPolicy) []Ref {
	var refs []Ref
	for _, name := range policy.Spec.Pools {
		refs = append(refs, PoolRef(name))
	}
	for _, name := range policy.Spec.WorkerPools {
		refs = append(refs, WorkerPoolRef(name))
	}
	return refs
}

// PoliciesOf returns the policies that name a pool, by name. More than one is a mistake, under which nothing is
// released.
func PoliciesOf(policies []v1alpha1.RolloutPolicy, ref Ref) []*v1alpha1.RolloutPolicy {
	var naming []*v1alpha1.RolloutPolicy
	for i := range policies {
		if slices.Contains(RefsOf(&policies[i]), ref) {
			naming = append(naming, &policies[i])
		}
	}
	slices.SortFunc(naming, func(a, b *v1alpha1.RolloutPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return naming
}

// StatusOf returns what a policy's status says of a pool, or nil.
func StatusOf(policy *v1alpha1.RolloutPolicy, ref Ref) *v1alpha1.GuardedPool {
	if i := slices.IndexFunc(policy.Status.Pools, func(p v1alpha1.GuardedPool) bool {
		return p.Pool == string(ref)
	}); i >= 0 {
		return &policy.Status.Pools[i]
	}
	return nil
}

// Canaries returns how many nodes update first under a policy.
func Canaries(spec v1alpha1.RolloutPolicySpec) int {
	if spec.Canary == nil {
		return 0
	}
	return max(int(spec.Canary.Nodes), 1)
}

// Rules are the policy settings that apply to one pool.
type Rules struct {
	Ref    Ref
	Policy *v1alpha1.RolloutPolicy
	Spec   v1alpha1.RolloutPolicySpec
	// MaxDisruption is the most disruptive change that may roll out at any time.
	MaxDisruption string
	Calendar      Calendar
	// Fault says why no disruption can be released, if so.
	Fault string
}

// RulesFor returns a pool's rules, and whether any policy names it.
func RulesFor(policies []v1alpha1.RolloutPolicy, ref Ref) (Rules, bool) {
	naming := PoliciesOf(policies, ref)
	if len(naming) == 0 {
		return Rules{Ref: ref}, false
	}
	r := Rules{Ref: ref, Policy: naming[0], Spec: naming[0].Spec, MaxDisruption: "none"}
	var err error
	switch r.Calendar, err = CalendarOf(r.Spec); {
	case len(naming) > 1:
		r.Fault = fmt.Sprintf("the RolloutPolicies %s and %s both name %s", naming[0].Name, naming[1].Name, ref)
		// An approval with --now overrides the fault, but must not skip the canary of either policy.
		for _, policy := range naming {
			if c := policy.Spec.Canary; c != nil &&
				(r.Spec.Canary == nil || c.Soak.Duration > r.Spec.Canary.Soak.Duration) {
				r.Spec.Canary = c
			}
		}
	case err != nil:
		r.Fault = fmt.Sprintf("RolloutPolicy %s has a fault in %v", r.Policy.Name, err)
	default:
		r.MaxDisruption = cmp.Or(r.Spec.MaxDisruption, r.MaxDisruption)
	}
	return r, true
}
