package operator

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func awsExample(t *testing.T) string {
	t.Helper()
	return harness.ReadFile(t, harness.Root()+"/examples/machinesets/aws.yaml")
}

// callWebhook dry-runs a token set without a pause until stop is called or the test ends, and counts the calls.
func callWebhook(t *testing.T, sb *harness.Sandbox) (calls *atomic.Int64, stop func()) {
	t.Helper()
	template := harness.Objects(t, strings.ReplaceAll(awsExample(t), ": workers", ": probe"))[0]
	calls = &atomic.Int64{}
	ctx, stop := context.WithCancel(t.Context())
	var caller sync.WaitGroup
	caller.Go(func() {
		for ctx.Err() == nil {
			set := template.DeepCopy()
			err := sb.Client.Create(context.WithoutCancel(ctx), set, client.DryRunAll)
			if err != nil || strings.Contains(fmt.Sprint(set.Object["spec"]), "INFRANAME") {
				t.Errorf("webhook call %d was lost: %v", calls.Load(), err)
				return
			}
			calls.Add(1)
		}
	})
	t.Cleanup(caller.Wait)
	return calls, stop
}

func TestFailoverLosesNoWebhookCall(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Operator: true, OperatorReplicas: 2,
		OperatorArgs: []string{"--features=machinesets", "--leader-elect-retry-period=500ms"},
	})
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "daytwo"}}
	holder := func() string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
	harness.Await(t, sb, lease, "a leader", func() bool { return holder() != "" })
	leader, standby := sb.Replicas[0], sb.Replicas[1]
	if holder() != leader.Name(t) {
		leader, standby = standby, leader
	}
	standby.WaitReady(t)
	if _, leads := standby.Metrics(t).Sum("daytwo_operator_condition"); leads {
		t.Error("both replicas lead")
	}

	calls, stopCalling := callWebhook(t, sb)
	moreCalls := func() {
		t.Helper()
		target := calls.Load() + 20
		harness.Eventually(t, "more webhook calls", func() error {
			if calls.Load() < target && !t.Failed() {
				return fmt.Errorf("%d so far", calls.Load())
			}
			return nil
		})
	}
	moreCalls()
	// The Lease lasts 137 s, longer than this waits: the leader must hand it over.
	leader.Stop(t)
	harness.EventuallyWithin(t, harness.Timeout/2, "the other replica to lead", func() error {
		if harness.Get(t, sb, lease); holder() != standby.Name(t) {
			return fmt.Errorf("%q leads", holder())
		}
		return nil
	})
	moreCalls()
	stopCalling()

	sb.Apply(t, awsExample(t))
	c := config()
	harness.Await(t, sb, c, "the new leader to hand over", func() bool {
		return c.Status.Handover != nil && c.Status.Handover.Phase == v1alpha1.HandoverPhaseComplete
	})
}
