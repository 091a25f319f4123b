package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// applyBudgets applies the change's PodDisruptionBudgets, as a commit can relax or add one that blocks its own drain.
func (c fileReader) applyBudgets() {
	if c.EditsBudgets = len(budgetsIn(c.in.Objects))+len(budgetsIn(c.in.Base)) > 0; !c.EditsBudgets {
		return
	}
	budgets := map[string]policyv1.PodDisruptionBudget{}
	for _, budget := range c.Before.Budgets {
		budgets[budget.Namespace+"/"+budget.Name] = budget
	}
	written, edited := map[string]bool{}, map[string]bool{}
	for _, obj := range budgetsIn(c.in.Objects) {
		key := obj.GetNamespace() + "/" + obj.GetName()
		if written[key] = true; obj.Compliance == object.MustNotHave {
			delete(budgets, key)
		} else if budget, ok := writtenBudget(obj, budgets[key]); ok {
			budgets[key], edited[key] = budget, true
		}
	}
	for _, obj := range budgetsIn(c.in.Base) {
		if key := obj.GetNamespace() + "/" + obj.GetName(); !written[key] && obj.Compliance != object.MustNotHave {
			delete(budgets, key)
		}
	}
	var kept, changed []policyv1.PodDisruptionBudget
	for _, key := range slices.Sorted(maps.Keys(budgets)) {
		switch budget := budgets[key]; {
		case !edited[key]:
			kept = append(kept, budget)
		case budget.Namespace != "":
			// A budget without a namespace is skipped, as it would select pods in every namespace.
			changed = append(changed, budget)
		}
	}
	setBudgetStatus(changed, c.Before.Pods)
	c.After.Budgets = append(kept, changed...)
}

func budgetsIn(objects []object.Manifest) []object.Manifest {
	return slices.DeleteFunc(slices.Clone(objects), func(obj object.Manifest) bool {
		return obj.GroupVersionKind() != policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget") || obj.OnlyChecks()
	})
}

// writtenBudget returns the budget that results from applying obj, and whether it is valid and differs from live.
func writtenBudget(
	obj object.Manifest, live policyv1.PodDisruptionBudget,
) (budget policyv1.PodDisruptionBudget, changes bool) {
	if obj.Compliance == object.MustHave {
		// Decoding over it keeps the fields that the policy leaves out.
		budget = *live.DeepCopy()
	}
	_, err := obj.Into(&budget)
	refused := err != nil || budget.Spec.MinAvailable != nil && budget.Spec.MaxUnavailable != nil
	return budget, !refused && !equality.Semantic.DeepEqual(live.Spec, budget.Spec)
}

// setBudgetStatus gives each budget the status that the disruption controller reports once all its pods are healthy.
func setBudgetStatus(budgets []policyv1.PodDisruptionBudget, pods []*corev1.Pod) {
	index, selected := capacity.New(&cluster.State{Budgets: budgets}), map[*policyv1.PodDisruptionBudget]int{}
	for _, pod := range pods {
		for _, budget := range index.Budgets(pod) {
			if pod.DeletionTimestamp == nil {
				selected[budget]++
			}
		}
	}
	for i := range budgets {
		budget := &budgets[i]
		total, allowed := selected[budget], 0
		if n, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, total, true); err == nil {
			allowed = n
		} else if n, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, total, true); err == nil {
			allowed = total - n
		}
		budget.Generation, budget.Status =
			0, policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(max(allowed, 0))}
	}
}
