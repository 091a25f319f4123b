package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Budgets returns, by name, the disruption budgets that select the pod.
func (c *Cluster) Budgets(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	budgets := c.indexWorkloads().budgets.matching(pod)
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

// BlockingBudget returns the disruption budget that makes the API server refuse to evict the pod now, or nil.
func (c *Cluster) BlockingBudget(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	if !Evictable(pod) || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	budgets := c.Budgets(pod)
	// The API server refuses to evict a pod that has several budgets.
	if len(budgets) == 0 || len(budgets) == 1 && allowsEviction(budgets[0], pod) {
		return nil
	}
	return budgets[0]
}

func (c *Cluster) budgetObstacle(pod *corev1.Pod) *Obstacle {
	budget := c.BlockingBudget(pod)
	if budget == nil {
		return nil
	}
	if all := c.Budgets(pod); len(all) > 1 {
		return obstacle(ReasonDisruptionBudget,
			"pod %s/%s on node %s cannot be evicted, as PodDisruptionBudgets %s and %s both select it; "+
				"narrow one of them",
			pod.Namespace, pod.Name, pod.Spec.NodeName, all[0].Name, all[1].Name)
	}
	return obstacle(ReasonDisruptionBudget,
		"PodDisruptionBudget %s/%s allows no eviction of pod %s on node %s; add a replica, or relax the budget",
		budget.Namespace, budget.Name, pod.Name, pod.Spec.NodeName)
}

func allowsEviction(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	status := budget.Status
	if unready(pod) {
		policy := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget)
		if policy == policyv1.AlwaysAllow ||
			status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy {
			return true
		}
	}
	return status.ObservedGeneration >= budget.Generation && status.DisruptionsAllowed > 0
}

// unready reports whether the pod has a Ready condition that is not True. A pod without the condition is assumed to be
// protected by its budget.
func unready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

// UnblockedNodes maps each node with a pod that becomes evictable under the given budgets to the budget that blocks the
// eviction now.
func UnblockedNodes(state *cluster.State, budgets []policyv1.PodDisruptionBudget) map[string]string {
	relaxed := *state
	relaxed.Budgets = budgets
	was, is, freed := New(state), New(&relaxed), map[string]string{}
	for _, pod := range state.Pods {
		if budget := was.BlockingBudget(pod); budget != nil && is.BlockingBudget(pod) == nil {
			freed[pod.Spec.NodeName] = max(freed[pod.Spec.NodeName],
				"PodDisruptionBudget "+budget.Namespace+"/"+budget.Name)
		}
	}
	return freed
}
