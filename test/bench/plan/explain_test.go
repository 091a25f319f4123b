//go:build linux

package plan_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// stuck returns the large cluster after ten changes, in the last of which a tenth of the nodes drain against their
// budgets.
func stuck(b *testing.B, scale int) *cluster.State {
	state := large(b, scale)
	for i := range 10 {
		state.MachineConfigs = append(state.MachineConfigs,
			mctest.Config(fmt.Sprint("60-change-", i), mctest.Files(mctest.File(fmt.Sprint("/etc/change-", i), "a\n"))))
		plantest.Render(b, state)
		state.MachineConfigs[len(state.MachineConfigs)-1].CreationTimestamp = metav1.NewTime(
			plantest.Now.AddDate(0, 0, i-10))
	}
	target := plantest.Pool(state, mco.Worker).Spec.Configuration.Name
	for _, node := range state.Nodes[1 : 1+50*scale] {
		node.Annotations[mco.DesiredConfigAnnotation], node.Annotations[mco.StateAnnotation] = target, mco.StateWorking
		node.Annotations[mco.DesiredDrainAnnotation] = "drain-" + target
	}
	for i := range state.Budgets {
		state.Budgets[i].Status = policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: 5, CurrentHealthy: 5, DesiredHealthy: 5,
		}
	}
	return state
}

// gathered lays a state out as oc adm inspect would.
func gathered(b *testing.B, state *cluster.State) map[string]string {
	files := map[string]string{}
	add := func(dir string, obj client.Object) {
		text, err := yaml.Marshal(obj)
		harness.Must(b, err)
		files[path.Join("gathered", dir, obj.GetName()+".yaml")] = string(text)
	}
	for i := range state.Nodes {
		add("cluster-scoped-resources/core/nodes", &state.Nodes[i])
	}
	for i := range state.MachineConfigPools {
		add("cluster-scoped-resources/machineconfiguration.openshift.io/machineconfigpools",
			&state.MachineConfigPools[i])
	}
	for i := range state.MachineConfigs {
		add("cluster-scoped-resources/machineconfiguration.openshift.io/machineconfigs", &state.MachineConfigs[i])
	}
	for i, budget := range state.Budgets {
		add("namespaces/"+budget.Namespace+"/policy/poddisruptionbudgets", &state.Budgets[i])
	}
	pods := map[string][]corev1.Pod{}
	for _, pod := range state.Pods {
		pods[pod.Namespace] = append(pods[pod.Namespace], *pod)
	}
	for namespace, items := range pods {
		text, err := yaml.Marshal(corev1.PodList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: items,
		})
		harness.Must(b, err)
		files["gathered/namespaces/"+namespace+"/core/pods.yaml"] = string(text)
	}
	return files
}

func BenchmarkExplain(b *testing.B) {
	const blocked = "never lets a pod of Deployment"
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprint("nodes=", 500*scale), func(b *testing.B) {
			state := stuck(b, scale)
			snapshot := cluster.NewSnapshot(plan.Redact(state, []byte("salt")), plantest.Now)
			snapshot.Evidence = evidence.New()
			var text strings.Builder
			harness.Must(b, snapshot.Write(&text))
			saved := map[string]string{"snapshot.json": text.String()}
			b.Run("snapshot", func(b *testing.B) {
				measure(b, saved, blocked, "explain", "--snapshot", "snapshot.json")
			})
			if scale == 1 {
				b.Run("history", func(b *testing.B) {
					measure(b, saved, "/etc/change-1 is added", "history", "pool/worker", "--snapshot", "snapshot.json")
				})
				b.Run("directory", func(b *testing.B) {
					measure(b, gathered(b, state), blocked, "explain", "--snapshot", "gathered")
				})
			}
		})
	}
}
