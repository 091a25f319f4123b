package handover_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestThreeWorkersHandOver(t *testing.T) {
	t.Parallel()
	sb := start(t, harness.Options{})
	namespace := sb.openShop(t)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shop"}}
	sb.keepUsable(t, 3)

	stage(t, "a plan foresees it", func(t *testing.T) {
		want := []string{
			installerSets[0] + " +0 -1 ~0", installerSets[1] + " +0 -1 ~0", installerSets[2] + " +0 -1 ~0",
			"workers +3 -0 ~0",
		}
		harness.Await(t, sb.Sandbox, budget, "to allow an eviction", func() bool {
			return budget.Status.DisruptionsAllowed == 1
		})
		sb.expectPlan(t, sb.tokenSet(t, "workers", 3, nil), want)
	})

	stage(t, "a replacement that fails or is tainted removes no worker", func(t *testing.T) {
		sb.Apply(t, sb.tokenSet(t, "gpu", 1, []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}))
		sb.await(t, handover.ReasonNoUsableReplacement, "has the taint gpu:NoSchedule")
		sb.Apply(t, sb.tokenSet(t, "broken", 1, nil, "worker-profile", "no-such-profile"))
		sb.await(t, handover.ReasonNoUsableReplacement, "has failed", "no-such-profile")
		sb.expectUntouched(t, 0)
		if pods := sb.Requests(t, 0).By(sb.Operator.User(t)).On("pods"); len(pods) > 0 {
			t.Errorf("pods were read although no Machine could go:\n%s", pods)
		}
		sb.scale(t, "gpu", 0)
		sb.scale(t, "broken", 0)
	})

	stage(t, "it waits for an update and for a budget", func(t *testing.T) {
		sb.Patch(t, budget, "spec: {minAvailable: 3}")
		sb.SetUpgrading(t, true)
		sb.Apply(t, sb.tokenSet(t, "workers", 3, nil))
		sb.await(t, capacity.ReasonClusterUpdating, `"usableReplacements":3`)
		sb.SetUpgrading(t, false)
		sb.await(t, capacity.ReasonDisruptionBudget, namespace+"/shop")
		sb.expectUntouched(t, 0)
		sb.expectStatusToSay(t, "PodDisruptionBudget "+namespace+"/shop allows no eviction", "fewer zones")
		if value, _ := sb.Operator.Metrics(t).Sum("daytwo_handover_phase", "phase=Waiting",
			"reason=DisruptionBudget"); value != 1 {
			t.Errorf("daytwo_handover_phase is %v for the wait, want 1", value)
		}
	})

	stage(t, "it waits for an autoscaler, a bare pod and a pod that fits nowhere else", func(t *testing.T) {
		obstacles := sb.Apply(t,
			fmt.Sprintf(obstacles, installerSets[0], sb.Machines(t, installerSets[1])[0].Status.NodeRef.Name),
			harness.InNamespace(namespace))
		harness.Await(t, sb.Sandbox, obstacles.Objects[2], "to be ready", func() bool {
			status, _ := obstacles.Objects[2].Object["status"].(map[string]any)
			return status["readyReplicas"] != nil
		})
		sb.Patch(t, budget, "spec: {minAvailable: 2}")
		sb.await(t, capacity.ReasonAutoscaler, "MachineAutoscaler grow", "/debug on node",
			"no match for its node selector")
		sb.expectUntouched(t, 0)

		sb.keepOneAtATime(t)
		for _, obstacle := range obstacles.Objects {
			harness.Must(t, sb.Client.Delete(t.Context(), obstacle))
		}
		sb.await(t, handover.ReasonRetired)
		sb.expectCounts(t, 0, 0, 0)
		sb.awaitWorkers(t, 3)
		sb.awaitShop(t, namespace)
	})

	stage(t, "each step and wait has its event", func(t *testing.T) {
		for _, set := range installerSets {
			sb.awaitEvent(t, harness.MachineNamespace, set, corev1.EventTypeNormal, "Scale", "from 1 to 0")
		}
		sb.awaitEvent(t, metav1.NamespaceDefault, "cluster", corev1.EventTypeNormal, "HandoverWaiting",
			"DisruptionBudget")
		sb.awaitEvent(t, metav1.NamespaceDefault, "cluster", corev1.EventTypeWarning, "HandoverWarning",
			"none is in us-east-2b, us-east-2c")
		sb.awaitEvent(t, metav1.NamespaceDefault, "cluster", corev1.EventTypeNormal, "HandoverComplete", "at zero")
	})

	stage(t, "a later scale-up stays, and a restart writes nothing", func(t *testing.T) {
		sb.scale(t, installerSets[1], 1)
		sb.await(t, handover.ReasonRetired, "scaled up since")
		sb.awaitWorkers(t, 4)
		mark := harness.Now()
		sb.Operator.Restart(t)
		harness.Eventually(t, "the new process to decide", func() error {
			if value, _ := sb.Operator.Metrics(t).Sum("daytwo_handover_phase", "phase=Complete"); value != 1 {
				return fmt.Errorf("daytwo_handover_phase is %v", value)
			}
			return nil
		})
		sb.expectUntouched(t, mark)
		sb.expectCounts(t, 0, 1, 0)
	})

	stage(t, "Restore puts the counts back", func(t *testing.T) {
		sb.setMode(t, v1alpha1.HandoverRestore)
		sb.await(t, handover.ReasonRestored)
		sb.expectCounts(t, 1, 1, 1)
		sb.awaitWorkers(t, 6)
	})

	// Two replacements cannot hold three pods that avoid each other, so the worker that has one stays.
	var last *machinev1.Machine
	stage(t, "kills change nothing in the outcome", func(t *testing.T) {
		sb.scale(t, "workers", 2)
		sb.awaitWorkers(t, 5)
		sb.awaitShop(t, namespace)
		sb.keepOneAtATime(t)
		pods, want := harness.List(t, sb.Sandbox, &corev1.PodList{}, client.InNamespace(namespace)).Items,
			make([]int, 3)
		for i, set := range installerSets {
			machine := sb.Machines(t, set)[0]
			if slices.ContainsFunc(pods, func(p corev1.Pod) bool {
				return p.Spec.NodeName == machine.Status.NodeRef.Name
			}) {
				last, want = &machine, make([]int, 3)
				want[i] = 1
			}
		}
		sb.setMode(t, v1alpha1.HandoverPaced)
		sb.killAtRandom(t, want)
		sb.Operator.WaitReady(t)
		status := sb.await(t, handover.ReasonNotEnoughCapacity)
		sb.expectCounts(t, want...)
		sb.awaitWorkers(t, 3)
		if status.Removed.CPU.Cmp(status.Added.CPU) != 0 {
			t.Errorf("%s CPU count as removed, want the %s that were added", &status.Removed.CPU, &status.Added.CPU)
		}
		if capacity.Marked(harness.Get(t, sb.Sandbox, last)) {
			t.Errorf("%s is left marked", last.Name)
		}
	})

	stage(t, "nothing is written while the predecessor holds its Lease", func(t *testing.T) {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "123eec1d.openshift.io"},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new("old"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
			},
		}
		sb.Apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: predecessor},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: predecessor, namespace: `+namespace+`}]}`)
		harness.Must(t, sb.Client.Create(t.Context(), lease))
		config := operatorConfig()
		harness.Await(t, sb.Sandbox, config, "to stand by", func() bool {
			return slices.ContainsFunc(config.Status.Features, func(f v1alpha1.FeatureStatus) bool {
				return f.State == v1alpha1.FeatureStandingBy
			})
		})
		mark, reconciles := harness.Now(), sb.Operator.Reconciles(t, "handover")
		sb.scale(t, "workers", 3)
		sb.awaitWorkers(t, 4)
		// A second read of the predecessor's Lease shows that the operator has acted on the first.
		for range 2 {
			since := harness.Now()
			sb.Poke(t, config)
			harness.Eventually(t, "a look for the predecessor", func() error {
				looks := sb.Requests(t, since).By(sb.Operator.User(t)).On("leases")
				if !strings.Contains(looks.String(), lease.Name) {
					return fmt.Errorf("there are only:\n%s", looks)
				}
				return nil
			})
		}
		if more := sb.Operator.Reconciles(t, "handover") - reconciles; more > 0 {
			t.Fatalf("the handover was reconciled %d times", more)
		}
		if writes := sb.Operator.Writes(t, mark).On("machinesets", "machines"); len(writes) > 0 {
			t.Fatalf("the operator wrote:\n%s", writes)
		}

		// A preDrain hook keeps the last Machine from being drained.
		sb.Patch(t, last, "spec: {lifecycleHooks: {preDrain: [{name: backup, owner: storage-operator}]}}")
		harness.Must(t, sb.Client.Delete(t.Context(), lease))
		sb.await(t, handover.ReasonDraining, "storage-operator has yet to remove its lifecycle hook backup")
		harness.Await(t, sb.Sandbox, config, "to hold upgrades", func() bool {
			return meta.IsStatusConditionFalse(config.Status.Conditions, v1alpha1.OperatorUpgradeable) &&
				meta.IsStatusConditionTrue(config.Status.Conditions, v1alpha1.OperatorProgressing)
		})
		sb.Patch(t, last, "spec: {lifecycleHooks: null}")
		sb.await(t, handover.ReasonRetired)
		harness.Await(t, sb.Sandbox, config, "to allow upgrades", func() bool {
			return meta.IsStatusConditionTrue(config.Status.Conditions, v1alpha1.OperatorUpgradeable)
		})
	})
}

// killAtRandom kills the operator several times: in turn at a random moment, and
// just after its next write to a set or a Machine.
func (sb sandbox) killAtRandom(t *testing.T, end []int) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	for range 3 {
		mark := harness.Now()
		harness.Eventually(t, "a write, or the end", func() error {
			if len(sb.Operator.Writes(t, mark).On("machinesets", "machines")) == 0 && !slices.Equal(sb.counts(t), end) {
				return fmt.Errorf("none, at %v", sb.counts(t))
			}
			return nil
		})
		sb.Operator.Kill(t)
		// This sleep picks the random moment of the second kill.
		time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
		if sb.Operator.PID(t) != 0 {
			sb.Operator.Kill(t)
		}
	}
}

func (sb sandbox) awaitEvent(t *testing.T, namespace, name, kind, reason, text string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("a %s event on %s with %q", reason, name, text), func() error {
		events := sb.Events(t, namespace, name)
		if !slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Type == kind && e.Reason == reason && strings.Contains(e.Message, text) &&
				e.Source.Component == "gitops-friendly-machinesets"
		}) {
			return fmt.Errorf("there are only %v", events)
		}
		return nil
	})
}

// obstacles has three objects, each of which blocks the retirement of one MachineSet.
const obstacles = `
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata: {name: grow, namespace: openshift-machine-api}
spec:
  minReplicas: 1
  maxReplicas: 3
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: %s}
---
apiVersion: v1
kind: Pod
metadata: {name: debug}
spec:
  nodeName: %s
  containers: [{name: debug, image: registry.example.com/tools}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pinned}
spec:
  selector: {matchLabels: {pinned: c}}
  template:
    metadata: {labels: {pinned: c}}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: us-east-2c}
      containers: [{name: pinned, image: registry.example.com/pinned}]
`
