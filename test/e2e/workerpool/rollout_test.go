package workerpool

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

const rolling = "rollout: {strategy: RollingUpdate, maxSurge: 1}"

// runWorkload puts one pod on each of the pool's three nodes, under a budget.
func (p pool) runWorkload(maxUnavailable int) *policyv1.PodDisruptionBudget {
	p.t.Helper()
	namespace := p.sb.Namespace(p.t)
	p.sb.Apply(p.t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      nodeSelector: {daytwo.dev/pool: %s}
      containers: [{name: shop, image: shop, ports: [{containerPort: 80, hostPort: 8080}]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {maxUnavailable: %d, selector: {matchLabels: {app: shop}}}
`, p.name, maxUnavailable), harness.InNamespace(namespace))
	shop := metav1.ObjectMeta{Namespace: namespace, Name: "shop"}
	deployment := &appsv1.Deployment{ObjectMeta: shop}
	harness.Await(p.t, p.sb, deployment, "to run", func() bool { return deployment.Status.ReadyReplicas == 3 })
	harness.Invariant(p.t, p.sb, "two pods run", &corev1.PodList{}, func(pods *corev1.PodList) error {
		running := slices.DeleteFunc(slices.Clone(pods.Items), func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
		})
		return differs(true, len(running) >= 2)
	}, client.InNamespace(namespace))
	return &policyv1.PodDisruptionBudget{ObjectMeta: shop}
}

func (p pool) allOfType(instanceType string) {
	p.t.Helper()
	for _, m := range p.machines() {
		equal(p.t, "the type of "+m.Name, instanceType, field(m.Spec, "instanceType"))
		equal(p.t, "the owners of "+m.Name, 1, len(m.OwnerReferences))
	}
}

func TestOnDeleteOnlyReports(t *testing.T) {
	t.Parallel()
	p := pool{t, shared(t), "manual"}.apply("replicas: 2, instanceType: m6i.xlarge")
	p.ready()
	names := p.names()
	equal(t, "the outdated Machines", 2,
		int(p.apply("replicas: 2, instanceType: m6i.2xlarge").ready().Status.OutdatedReplicas))
	equal(t, "the template", "m6i.2xlarge", field(p.sets()[0].Spec.Template.Spec, "instanceType"))
	p.stays(names)

	harness.Must(t, p.sb.Client.Delete(t.Context(), &p.machines()[0]))
	live := p.object()
	harness.Await(t, p.sb, live, "to count the new Machine", func() bool {
		return live.Status.OutdatedReplicas == 1 && live.Status.ReadyReplicas == 2
	})
}

func TestFailedReplacementStopsTheRolloutAndARevertRecovers(t *testing.T) {
	t.Parallel()
	p := pool{t, shared(t), "reverted"}.apply("replicas: 2, instanceType: m6i.xlarge, " + rolling)
	p.ready()
	old := p.names()
	p.keepsCapacity(2, 3)

	p.apply("replicas: 2, instanceType: m6i.bogus, "+rolling).reaches("MachineFailed", "m6i.bogus")
	contains(t, fmt.Sprint(p.names()), old...)
	p.apply("replicas: 2, instanceType: m6i.xlarge, " + rolling).ready()
	equal(t, "the Machines", old, p.names())
	p.allOfType("m6i.xlarge")

	p.apply("replicas: 2, instanceType: m6i.bogus, " + rolling).reaches("MachineFailed")
	p.apply("replicas: 2, instanceType: m6i.2xlarge, " + rolling).ready()
	p.allOfType("m6i.2xlarge")
}

func TestRolloutBesideTheAutoscaler(t *testing.T) {
	t.Parallel()
	const size = "autoscaling: {min: 3, max: 9}, "
	p := pool{t, shared(t), "elastic"}.apply(size + rolling)
	p.ready()
	p.keepsCapacity(3, 6)
	join := p.sb.HoldNewNodes(t, harness.InfraName+"-elastic-")
	p.apply(size + "instanceType: m6i.2xlarge, " + rolling).reaches("WaitingForReplacement")
	scale(t, p.sb, &p.sets()[0], 3)
	join()
	p.reaches("Ready", "5 of 5")
	p.allOfType("m6i.2xlarge")
	equal(t, "the counts", []int32{3, 1, 1}, p.counts())
}
