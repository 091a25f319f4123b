package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

func TestWhatADrainHurts(t *testing.T) {
	const selector = "selector: {matchLabels: {app: cart}}"
	budget := func(spec string) string {
		return plantest.Document("policy/v1", "PodDisruptionBudget", "keep, namespace: shop", spec+", "+selector)
	}
	pods := func(_ *testing.T, s *cluster.State) {
		s.Pods = []*corev1.Pod{
			plantest.Pod("shop", "cart", "worker-1", 0), plantest.Pod("shop", "web", "worker-0", 0),
			plantest.Pod("shop", "web", "worker-1", 1),
		}
	}
	guarded := func(t *testing.T, s *cluster.State) {
		pods(t, s)
		s.Budgets = append(s.Budgets,
			mctest.Parse[policyv1.PodDisruptionBudget](
				"{metadata: {name: keep, namespace: shop}, spec: {minAvailable: 1, "+selector+"}}"))
	}
	unreadable := func(_ *testing.T, s *cluster.State) {
		s.Unread = []cluster.Unread{{Kind: "PodDisruptionBudget", Permission: "list poddisruptionbudgets.policy"}}
	}
	drains := func(s story) story {
		s.files += kernelArg
		s.verdict, s.disruptions, s.pools =
			workersReboot+s.verdict, "reboot drain "+s.disruptions, inWorker(reboots+workers)
		return s
	}
	spared := plantest.Cluster{Objects: chronyPolicy}
	tell(t, map[string]story{
		"a budget blocks it": drains(story{
			unsettle: guarded, codes: "BudgetBlocksDrain OnlyReplica", omits: []string{"shop/web"},
			says: []string{
				"PodDisruptionBudget shop/keep blocks the drain of node worker-1", "Deployment shop/cart on worker-1",
			},
		}),
		"the commit relaxes the budget": drains(story{
			unsettle: guarded, files: budget("maxUnavailable: 1"), codes: "OnlyReplica",
		}),
		"or deletes it": drains(story{
			unsettle: guarded, base: budget("minAvailable: 1"), codes: "OnlyReplica",
		}),
		"or brings it": drains(story{
			unsettle: pods, files: budget("minAvailable: 100%"), codes: "BudgetBlocksDrain OnlyReplica",
		}),
		"budgets cannot be read": drains(story{
			unsettle: unreadable, verdict: "; 1 item of unknown effect", disruptions: "unknown",
			says: []string{"poddisruptionbudgets"},
		}),
		"a pod without a controller": drains(story{codes: "BarePod", unsettle: func(t *testing.T, s *cluster.State) {
			pods(t, s)
			s.Pods[0].OwnerReferences = nil
		}}),
		"no drain, no warning": {
			on: spared, unsettle: guarded, files: chrony, verdict: workersSpared, pools: inWorker(restarts + workers),
		},
		"and no unknown": {
			on: spared, unsettle: unreadable, files: chrony, verdict: workersSpared,
			pools: inWorker(restarts + workers),
		},
	})
}
