package handover_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const paced = "{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster}, spec: {handover: " +
	"{mode: Paced}}}"

func TestATrialNodeAmongNine(t *testing.T) {
	t.Parallel()
	sb := start(t, harness.Options{Workers: 9, InstalledVersion: "4.16"})
	sb.openShop(t)

	stage(t, "a file with an older release's names removes no worker", func(t *testing.T) {
		file := sb.tokenSet(t, "old-names", 3, nil,
			"INFRANAME-node", "INFRANAME-worker-sg", "INFRANAME-lb", "INFRANAME-worker-sg", "INFRANAME-subnet-private",
			"INFRANAME-private")
		sb.expectPlan(t, file, []string{"old-names +3 -0 ~0"}, "demo-x7k2p-node", "demo-x7k2p-lb",
			"demo-x7k2p-subnet-private-us-east-2a")
		sb.Apply(t, file)
		sb.await(t, handover.ReasonNoUsableReplacement, "has failed")
		sb.expectStatusToSay(t, "no replacement node is usable: Machine old-names-")
		sb.expectUntouched(t, 0)
		harness.Must(t, sb.Client.Delete(t.Context(), machineSet("old-names")))
		sb.await(t, handover.ReasonNoReplacementSet)
	})

	stage(t, "plans and Argo CD heed a set's other writers", sb.otherWriters)

	stage(t, "on a cluster in use it only reports", func(t *testing.T) {
		sb.BackdateInstall(t, 8*24*time.Hour)
		sb.Apply(t, sb.tokenSet(t, "trial", 1, nil))
		sb.await(t, handover.ReasonNotRequested, "would retire 1 of the installer's 9 Machines")
		sb.setMode(t, v1alpha1.HandoverDisabled)
		sb.await(t, handover.ReasonDisabled)
		sb.expectUntouched(t, 0)
	})

	stage(t, "one node removes one, although every reply is lost", func(t *testing.T) {
		sb.keepUsable(t, 9)
		sb.keepOneAtATime(t)
		p := sb.expectPlan(t, paced, []string{installerSets[0] + " +0 -1 ~0"}, "will wait with 8 Machines")
		sb.LoseReplies(t, 1, 1)
		sb.Apply(t, paced)
		sb.await(t, handover.ReasonNotEnoughCapacity)
		sb.expectCounts(t, 2, 3, 3)
		sb.awaitWorkers(t, 9)
		harness.AwaitGone(t, sb.Sandbox, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.MachineSets[0].Nodes[0]}})
	})

	stage(t, "Failed workers are retired without a replacement", func(t *testing.T) {
		sb.setMode(t, v1alpha1.HandoverDisabled)
		sb.await(t, handover.ReasonDisabled)
		stopFailing := sb.FailNewMachines(t, installerSets[2])
		sb.scale(t, installerSets[2], 5)
		sb.awaitFailed(t, installerSets[2], 2)
		stopFailing()
		sb.keepUsable(t, 9)
		sb.setMode(t, v1alpha1.HandoverPaced)
		sb.await(t, handover.ReasonNotEnoughCapacity)
		sb.expectCounts(t, 2, 3, 3)
		sb.awaitFailed(t, installerSets[2], 0)
	})

	stage(t, "Immediate takes all the rest", func(t *testing.T) {
		sb.setMode(t, v1alpha1.HandoverImmediate)
		// One node cannot hold the shop, so its budget holds up the last drains.
		status := sb.await(t, handover.ReasonDraining)
		sb.expectCounts(t, 0, 0, 0)
		if set := status.MachineSets[0]; !strings.HasSuffix(set.Name, "a") || set.Record.SavedReplicas != 3 {
			t.Errorf("%s has the record %+v, want the count from before its first change", set.Name, set.Record)
		}
	})
}
