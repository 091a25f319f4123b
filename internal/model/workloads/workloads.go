// Package workloads models what blocks the drains that the other models forecast, and which workloads they disrupt.
package workloads

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Model answers for no kind. It has to come last.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{cluster.Pods.AsContext(), cluster.Budgets.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
	// unforced holds the nodes that are not cordoned while one of their pods cannot be evicted.
	unforced sets.Set[string]
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	c, nodes := &forecast{Change: change}, change.Earlier.Drained()
	if len(nodes) == 0 {
		return c.Result
	}
	others := model.Result{Pools: change.Earlier.Pools, Effects: change.Earlier.Effects}
	c.unforced = sets.New(change.Earlier.DrainChecked...).Delete(others.Drained()...)
	state := *c.Before
	state.Budgets = c.After.Budgets
	index := capacity.New(&state)
	var evicted []*corev1.Pod
	for _, node := range nodes {
		evicted = append(evicted, index.Pods(node)...)
	}
	c.blockedDrains(index, evicted)
	replicas := map[string]int{}
	for _, pod := range c.Before.Pods {
		if capacity.Evictable(pod) && pod.Spec.NodeName != "" {
			replicas[workloadOf(pod)]++
		}
	}
	c.lostWorkloads(evicted, replicas)
	if c.Earlier.Upgrade != nil && c.Before.WasRead(cluster.Claims, cluster.Volumes) {
		c.strandedPods(index, nodes, replicas)
	}
	return c.Result
}

func (c *forecast) blockedDrains(index *capacity.Cluster, evicted []*corev1.Pod) {
	blocked, overlapping := map[*policyv1.PodDisruptionBudget][]string{}, map[*policyv1.PodDisruptionBudget]string{}
	for _, pod := range evicted {
		if budget := index.BlockingBudget(pod); budget != nil {
			blocked[budget] = append(blocked[budget], pod.Spec.NodeName)
			if all := index.Budgets(pod); len(all) > 1 {
				overlapping[budget] = all[1].Name
			}
		}
	}
	for budget, nodes := range blocked {
		why := "allows no eviction; add a replica, or relax the budget"
		if other := overlapping[budget]; other != "" {
			why = "selects the same pods as " + other + ", and such pods cannot be evicted; narrow one of them"
		}
		nodes = model.Sorted(nodes)
		meanwhile := "stays cordoned while the rest wait"
		if c.unforced.HasAll(nodes...) {
			meanwhile = "daytwo leaves in service meanwhile"
		}
		c.WarnOfHarm("BudgetBlocksDrain", "", "PodDisruptionBudget %s/%s blocks the drain of %s %s, which %s. It %s",
			budget.Namespace, budget.Name, safetext.Plural(len(nodes), "node", "nodes"),
			safetext.List(nodes, model.MaxListed), meanwhile, why)
	}
}

// strandedPods warns of the pods that stay down until their node is back.
func (c *forecast) strandedPods(index *capacity.Cluster, nodes []string, replicas map[string]int) {
	// The platform has one replica on each of a few nodes by design.
	matters := func(pod *corev1.Pod) bool {
		name := workloadOf(pod)
		return name != "" && (!strings.HasPrefix(pod.Namespace, "openshift-") || replicas[name] == 1)
	}
	const shown = 2 * model.MaxListed
	stranded := index.UnschedulablePods(nodes, matters, shown)
	for _, s := range stranded[:min(len(stranded), shown)] {
		c.WarnOfHarm("NowhereToGo", "", "a pod of %s is down until node %s is back, as no other takes it (%s)",
			workloadOf(s.Pod), s.Pod.Spec.NodeName, s.Why)
	}
	if more := len(stranded) - shown; more > 0 {
		c.WarnOfHarm("NowhereToGo", "", "no other node takes %s either", safetext.Count(more, "more pod"))
	}
}

func (c *forecast) lostWorkloads(evicted []*corev1.Pod, replicas map[string]int) {
	var alone, bare, kept []string
	for _, pod := range evicted {
		owner := metav1.GetControllerOfNoCopy(pod)
		switch name := workloadOf(pod); {
		case strings.HasPrefix(pod.Namespace, "openshift-") && owner == nil:
			// The platform's guard and catalog pods, which its operators make again.
		case owner == nil && c.unforced.Has(pod.Spec.NodeName) &&
			pod.Annotations[capacity.SafeToEvictAnnotation] != "true":
			kept = append(kept, pod.Namespace+"/"+pod.Name)
		case owner == nil:
			bare = append(bare, pod.Namespace+"/"+pod.Name)
		case replicas[name] == 1 && !isPlatformOperator(pod):
			alone = append(alone, name+" on "+pod.Spec.NodeName)
		}
	}
	if n := len(alone); n > 0 {
		c.WarnOfHarm("OnlyReplica", "", "%s %s only replica during a drain: %s", safetext.Count(n, "workload"),
			safetext.Plural(n, "loses its", "lose their"), safetext.List(model.Sorted(alone), 2*model.MaxListed))
	}
	if len(kept) > 0 {
		c.WarnOfHarm("BarePod", "",
			"daytwo leaves a node in service while it runs a pod that no controller brings back: %s",
			safetext.List(model.Sorted(kept), 2*model.MaxListed))
	}
	if n := len(bare); n > 0 {
		c.WarnOfHarm("BarePod", "", "a drain deletes %s that no controller brings back: %s", safetext.Count(n, "pod"),
			safetext.List(model.Sorted(bare), 2*model.MaxListed))
	}
}

// isPlatformOperator picks out OpenShift's dozens of one-replica operators,
// which serve no traffic and would bury the user's workloads.
func isPlatformOperator(pod *corev1.Pod) bool {
	return strings.HasPrefix(pod.Namespace, "openshift-") && strings.Contains(pod.Namespace+pod.Name, "operator")
}

// workloadOf names what runs a pod, as its user knows it.
func workloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]); ok &&
		owner.Kind == "ReplicaSet" {
		return "Deployment " + pod.Namespace + "/" + name
	}
	return owner.Kind + " " + pod.Namespace + "/" + owner.Name
}
