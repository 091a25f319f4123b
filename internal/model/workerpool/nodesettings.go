package workerpool

import (
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// nodeSettings is the labels and taints that a pool gives its Nodes.
type nodeSettings struct {
	labels map[string]string
	taints []corev1.Taint
}

func nodeSettingsOf(workerPool *v1alpha1.WorkerPool) nodeSettings {
	spec, o := workerPool.Spec, nodeSettings{labels: map[string]string{}}
	// The kubelet gives every such node the worker role itself.
	if spec.Role != workerRole {
		o.labels[nodeRolePrefix+spec.Role] = ""
	}
	for key, value := range spec.Labels {
		o.labels[key] = string(value)
	}
	o.labels[v1alpha1.PoolLabel] = workerPool.Name
	for _, t := range spec.Taints {
		o.taints = append(o.taints, corev1.Taint{Key: t.Key, Value: string(t.Value), Effect: t.Effect})
	}
	return o
}

// applyTo gives a Machine's spec the pool's labels and taints. It removes and returns the keys that KeysAnnotation
// lists but that the pool no longer has.
func (o nodeSettings) applyTo(spec *machinev1.MachineSpec, annotations map[string]string) (dropped []string) {
	keys := o.keys()
	for key := range strings.SplitSeq(annotations[KeysAnnotation], ",") {
		if key != "" && !slices.Contains(keys, key) {
			dropped = append(dropped, key)
		}
	}
	spec.Labels, spec.Taints = without(spec.Labels, spec.Taints, dropped)
	for key, value := range o.labels {
		spec.Labels = with(spec.Labels, key, value)
	}
	for _, taint := range o.taints {
		if i := indexOfTaint(spec.Taints, taint); i >= 0 {
			spec.Taints[i].Value = taint.Value
		} else {
			spec.Taints = append(spec.Taints, taint)
		}
	}
	return dropped
}

// keys lists what the pool removes from a Node once it leaves the spec: labels by key, and taints by key and effect.
// The worker role is never among them, since a node without it leaves its MachineConfigPool.
func (o nodeSettings) keys() []string {
	keys := filter(slices.Collect(maps.Keys(o.labels)), func(key string) bool {
		return key != nodeRolePrefix+workerRole && key != v1alpha1.PoolLabel
	})
	for _, taint := range o.taints {
		keys = append(keys, taintKey(taint))
	}
	return keys
}

func joinKeys(keys []string) string {
	slices.Sort(keys)
	return strings.Join(keys, ",")
}

func taintKey(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

func indexOfTaint(taints []corev1.Taint, taint corev1.Taint) int {
	return slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// without removes, in place, the labels and taints that keys name.
func without(labels map[string]string, taints []corev1.Taint, keys []string) (map[string]string, []corev1.Taint) {
	for _, key := range keys {
		delete(labels, key)
	}
	return labels, slices.DeleteFunc(taints, func(t corev1.Taint) bool { return slices.Contains(keys, taintKey(t)) })
}
