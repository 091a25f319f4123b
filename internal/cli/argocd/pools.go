package argocd

import (
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// guardedPools returns the fields to ignore in guarded pools: paused, and maxUnavailable if there is a canary. The
// server-side diff needs neither, as its dry run passes through the guard's webhook.
func guardedPools(in Input) (ignored []Ignored, notes []string, err error) {
	canary := map[string]bool{}
	for _, name := range in.Guarded {
		canary[name] = true
	}
	for _, obj := range in.Objects {
		if !isPolicy(obj) {
			continue
		}
		var policy v1alpha1.RolloutPolicy
		if _, err := obj.Into(&policy); err != nil {
			return nil, nil, fmt.Errorf("%s: %s: %w", obj.Source(), obj, err)
		}
		for _, name := range policy.Spec.Pools {
			canary[name] = canary[name] || policy.Spec.Canary != nil
		}
		if obj.GetAnnotations()["argocd.argoproj.io/sync-wave"] == "" && len(policy.Spec.Pools) > 0 &&
			slices.ContainsFunc(in.Objects, isConfig) {
			notes = append(notes,
				fmt.Sprintf(`%s: %s guards a pool only once it is Ready; to have a first sync wait for that, `+
					`annotate it argocd.argoproj.io/sync-wave: "-1"`, obj.Source(), obj))
		}
	}
	for _, obj := range in.Objects {
		lowered, guarded := canary[obj.GetName()]
		if !in.LocalDiff || !guarded || !cluster.MachineConfigPools.Includes(object.IDOf(obj.Unstructured)) {
			continue
		}
		var pointers []string
		if paused, declared, _ := unstructured.NestedBool(obj.Object, "spec", "paused"); declared && !paused {
			pointers = append(pointers, "/spec/paused")
		}
		if lowered && object.Has(obj.Object, "spec", "maxUnavailable") {
			pointers = append(pointers, "/spec/maxUnavailable")
			notes = append(notes,
				fmt.Sprintf("%s: %s: a canary lowers maxUnavailable for a moment, so it is ignored, "+
					"and a new value in Git does not show as drift", obj.Source(), obj))
		}
		if len(pointers) > 0 {
			ignored = append(ignored, Ignored{
				Group: mcfgv1.GroupName, Kind: obj.GetKind(), Name: obj.GetName(), JSONPointers: pointers,
			})
		}
	}
	return ignored, notes, nil
}

func isPolicy(obj object.Manifest) bool {
	return obj.GroupVersionKind() == v1alpha1.GroupVersion.WithKind("RolloutPolicy")
}

func isConfig(obj object.Manifest) bool {
	return cluster.MachineConfigs.Includes(object.IDOf(obj.Unstructured))
}
