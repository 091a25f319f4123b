package workerpool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// The limits of a pool. The CRD enforces all but the last as well.
const (
	maxReplicas     = 5000
	maxZones        = 32
	maxLabels       = 128
	maxTaints       = 64
	maxSurge        = 100
	maxProviderSpec = 32 << 10
)

func (r resolver) validate() bool {
	if errs := Validate(r.WorkerPool); len(errs) > 0 {
		r.problem(ReasonInvalidSpec, "%v", errs.ToAggregate())
		return false
	}
	var applied v1alpha1.WorkerPool
	if json.Unmarshal([]byte(r.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) == nil &&
		hasNull(applied.Spec.ProviderSpec) && !hasNull(r.Spec.ProviderSpec) {
		r.warn("client-side apply has dropped a null from spec.providerSpec, so the inherited field stays; " +
			"apply the pool server-side")
	}
	return true
}

func hasNull(patch *runtime.RawExtension) bool {
	var written map[string]any
	return patch != nil && json.Unmarshal(patch.Raw, &written) == nil &&
		len(encode(written)) > len(encode(decode(string(patch.Raw))))
}

// Validate finds what is wrong with a pool on any cluster. It repeats the CRD's
// rules, since a plan reads pools that no API server has seen.
func Validate(workerPool *v1alpha1.WorkerPool) field.ErrorList {
	spec, at := WithDefaults(workerPool).Spec, field.NewPath("spec")
	var c checker
	c.syntax(field.NewPath("metadata", "name"), workerPool.Name, validation.IsDNS1123Label)
	if spec.Replicas != nil {
		c.between(at.Child("replicas"), *spec.Replicas, 0, maxReplicas)
		c.forbid(spec.Autoscaling != nil, at.Child("autoscaling"), "set replicas or autoscaling, not both")
	}
	if bounds := spec.Autoscaling; bounds != nil {
		c.between(at.Child("autoscaling", "max"), bounds.Max, 1, maxReplicas)
		c.between(at.Child("autoscaling", "min"), bounds.Min, 0, int(bounds.Max))
	}
	c.names(at.Child("zones"), spec.Zones)
	c.names(at.Child("adopt"), spec.Adopt)
	c.syntax(at.Child("role"), spec.Role, validation.IsValidLabelValue)
	c.forbid(capacity.ControlPlaneRole(spec.Role), at.Child("role"), noControlPlane)
	if spec.ProviderSpec != nil && len(spec.ProviderSpec.Raw) > maxProviderSpec {
		c.errs = append(c.errs, field.TooLong(at.Child("providerSpec"), "", maxProviderSpec))
	}
	c.labels(at.Child("labels"), spec.Labels)
	c.taints(at.Child("taints"), spec.Taints)
	c.between(at.Child("rollout", "maxSurge"), spec.Rollout.MaxSurge, 1, maxSurge)
	oneOf(&c, at.Child("rollout", "strategy"), spec.Rollout.Strategy, v1alpha1.RolloutOnDelete,
		v1alpha1.RolloutRollingUpdate)
	oneOf(&c, at.Child("installerSets"), spec.InstallerSets, v1alpha1.InstallerSetsKeep, v1alpha1.InstallerSetsRetire,
		v1alpha1.InstallerSetsAdopt)
	oneOf(&c, at.Child("deletionPolicy"), spec.DeletionPolicy, v1alpha1.DeletionOrphan, v1alpha1.DeletionDelete)
	return c.errs
}

const noControlPlane = "a WorkerPool cannot make control plane nodes"

type checker struct{ errs field.ErrorList }

func (c *checker) syntax(at *field.Path, value string, check func(string) []string) {
	if faults := check(value); len(faults) > 0 {
		c.errs = append(c.errs, field.Invalid(at, value, faults[0]))
	}
}

func (c *checker) between(at *field.Path, value int32, least, most int) {
	if faults := validation.IsInRange(int(value), least, most); len(faults) > 0 {
		c.errs = append(c.errs, field.Invalid(at, value, faults[0]))
	}
}

func (c *checker) forbid(found bool, at *field.Path, why string) {
	if found {
		c.errs = append(c.errs, field.Forbidden(at, why))
	}
}

func (c *checker) fewEnough(at *field.Path, n, most int) bool {
	if n > most {
		c.errs = append(c.errs, field.TooMany(at, n, most))
	}
	return n <= most
}

func (c *checker) names(at *field.Path, names []string) {
	if !c.fewEnough(at, len(names), maxZones) {
		return
	}
	for i, name := range names {
		c.forbid(name == "", at.Index(i), "must not be empty")
		c.forbid(slices.Contains(names[:i], name), at.Index(i), "is listed twice")
	}
}

func (c *checker) labels(at *field.Path, labels map[string]v1alpha1.LabelValue) {
	if !c.fewEnough(at, len(labels), maxLabels) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.syntax(at, key, validation.IsQualifiedName)
		c.syntax(at.Key(key), string(labels[key]), validation.IsValidLabelValue)
		c.forbid(key == nodeRolePrefix+"master" || key == nodeRolePrefix+"control-plane", at.Key(key), noControlPlane)
		c.forbid(key == v1alpha1.PoolLabel, at.Key(key), "every node gets this label, with the pool's name")
	}
}

func (c *checker) taints(at *field.Path, taints []v1alpha1.PoolTaint) {
	if !c.fewEnough(at, len(taints), maxTaints) {
		return
	}
	for i, taint := range taints {
		c.syntax(at.Index(i).Child("key"), taint.Key, validation.IsQualifiedName)
		c.syntax(at.Index(i).Child("value"), string(taint.Value), validation.IsValidLabelValue)
		oneOf(c, at.Index(i).Child("effect"), taint.Effect, corev1.TaintEffectNoSchedule,
			corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		c.forbid(slices.ContainsFunc(taints[:i], func(t v1alpha1.PoolTaint) bool {
			return t.Key == taint.Key && t.Effect == taint.Effect
		}),
			at.Index(i), "is listed twice")
	}
}

func oneOf[T ~string](c *checker, at *field.Path, value T, choices ...T) {
	if !slices.Contains(choices, value) {
		c.errs = append(c.errs, field.NotSupported(at, value, choices))
	}
}
