package rollouts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func (c cluster) workerPool() *v1alpha1.WorkerPool {
	return &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: c.pool.Name()}}
}

// machines returns a check of how many Machines have a text in their name or their provider spec.
func (c cluster) machines(want int, text string) func() error {
	return func() error {
		machines := slices.DeleteFunc(harness.List(c.t, c.Sandbox, &machinev1.MachineList{}).Items,
			func(m machinev1.Machine) bool {
				return !strings.Contains(m.Name, text) &&
					!strings.Contains(string(m.Spec.ProviderSpec.Value.Raw), `"`+text+`"`)
			})
		if len(machines) != want {
			return fmt.Errorf("%d Machines have %s, want %d", len(machines), text, want)
		}
		return nil
	}
}

// keeps has the guard and the pool's controller decide again, and counts Machines once their writes have had effect.
func (c cluster) keeps(want int, text string) {
	c.t.Helper()
	c.AwaitObserved(c.t, c.policy())
	c.keepsWithoutPolicy(want, text)
}

func (c cluster) keepsWithoutPolicy(want int, text string) {
	c.t.Helper()
	c.AwaitObserved(c.t, c.workerPool())
	c.AwaitMachineAPI(c.t)
	harness.Must(c.t, c.machines(want, text)())
}

// handoverKeeps is keeps for the installer's workers.
func (c cluster) handoverKeeps(want int) {
	c.t.Helper()
	c.AwaitObserved(c.t, c.policy())
	config := operatorConfig()
	harness.Await(c.t, c.Sandbox, config, "the handover to wait", func() bool {
		return config.Status.Handover.Reason == rollout.ReasonHeld
	})
	c.Operator.AwaitReconcile(c.t, "handover", config)
	c.AwaitMachineAPI(c.t)
	harness.Must(c.t, c.machines(want, "-worker-")())
}

func (c cluster) workerPoolSays(reason, text string) {
	c.t.Helper()
	pool := c.workerPool()
	harness.Await(c.t, c.Sandbox, pool, "to be "+reason, func() bool {
		ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.PoolReady)
		return ready != nil && pool.Status.ObservedGeneration == pool.Generation && ready.Reason == reason &&
			strings.Contains(ready.Message, text)
	})
}

func TestWorkerPoolsObeyThePolicy(t *testing.T) {
	c := start(t, harness.Options{Workers: 2, OperatorArgs: []string{"--features=rollouts,workerpools,machinesets"}})
	c.on(rollout.WorkerPoolRef("apps")).stage("replacements and the handover", replacementsAndTheHandover)
	c.policyName = "zones"
	c.on(rollout.WorkerPoolRef("moved")).stage("a change of zones", changeOfZones)
}

func replacementsAndTheHandover(c cluster) {
	t := c.t
	const spec = "workerPools: [apps], requireApproval: true, canary: {soak: 1h}"
	c.apply(policyOf(c.policyName, spec))
	c.apply(
		`{apiVersion: daytwo.dev/v1alpha1, kind: WorkerPool, metadata: {name: apps, namespace: openshift-machine-api},
  spec: {replicas: 3, installerSets: Retire, rollout: {strategy: RollingUpdate, maxSurge: 3}}}`)
	c.workerPoolSays("Ready", "")

	t.Log("The handover waits, retires one Machine, and soaks.")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "the handover retires 2")
	c.handoverKeeps(2)
	c.approve()
	c.reaches(v1alpha1.RolloutSoaking)
	c.handoverKeeps(1)
	c.Patch(t, c.policy(), "spec: {canary: {soak: 1s}}")
	harness.Eventually(t, "the handover", c.machines(0, "-worker-"))

	t.Log("A replacement waits for its own approval and the window. One goes first, " +
		"although the pool may surge by three.")
	const larger = "m6i.2xlarge"
	c.Patch(t, c.policy(), "spec: {canary: {soak: 1h}, windows: ["+window(time.Hour, 2*time.Hour)+"]}")
	c.Patch(t, c.workerPool(), "spec: {instanceType: "+larger+"}")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "3 Machines are replaced")
	harness.Eventually(t, "the new type to be named", func() error {
		if shown := c.approve("--dry-run"); !strings.Contains(shown, "instanceType: m6i.xlarge → "+larger) {
			return fmt.Errorf("the approver is shown:\n%s", shown)
		}
		return nil
	})
	c.approve()
	c.workerPoolSays(rollout.ReasonHeld, "AwaitingWindow")
	c.keeps(0, larger)
	c.setWindow(-time.Hour, time.Hour)
	c.reaches(v1alpha1.RolloutSoaking, "2 Machines are replaced")
	c.keeps(1, larger)

	t.Log("Deleting the policy replaces no more, until a person says so.")
	harness.Must(t, c.Client.Delete(t.Context(), c.policy()))
	c.workerPoolSays(rollout.ReasonHeld, "its RolloutPolicy went")
	wantText(t, c.Run(t, "status").Stdout, "its RolloutPolicy went", rollout.ReleasedAnnotation+"=")
	c.keepsWithoutPolicy(1, larger)
	c.Patch(t, c.workerPool(), fmt.Sprintf("metadata: {annotations: {%s: %s}}", rollout.ReleasedAnnotation,
		harness.Get(t, c.Sandbox, c.workerPool()).Status.Revision))
	harness.Eventually(t, "the rest", c.machines(3, larger))
	c.workerPoolSays("Ready", "")
}

func changeOfZones(c cluster) {
	t := c.t
	c.apply(policyOf(c.policyName, "workerPools: [moved], requireApproval: true, canary: {soak: 1h}"))
	c.apply(`{apiVersion: daytwo.dev/v1alpha1, kind: WorkerPool, metadata: {name: moved, namespace: ` +
		`openshift-machine-api}, spec: {replicas: 2, zones: [us-east-2a]}}`)
	c.workerPoolSays("Ready", "")
	const old = "-moved-us-east-2a"
	c.Patch(t, c.workerPool(), "spec: {zones: [us-east-2b]}")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "2 Machines move to other zones")
	pool := c.workerPool()
	harness.Await(t, c.Sandbox, pool, "the one new node that maxSurge allows", func() bool {
		return len(pool.Status.StandIns) == 1
	})
	c.keeps(2, old)
	wantText(t, c.approve(), "Machines in zone us-east-2a: 2 → 0")
	c.reaches(v1alpha1.RolloutSoaking, "1 Machine moves")
	harness.Eventually(t, "the first to go", c.machines(1, old))
	c.keeps(1, old)
	c.Patch(t, c.policy(), "spec: {canary: {soak: 1s}}")
	harness.Eventually(t, "the move", c.machines(0, old))
}
