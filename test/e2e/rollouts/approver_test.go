package rollouts_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func (c cluster) awaitApprovedEvent(texts ...string) {
	c.t.Helper()
	harness.Eventually(c.t, "the event Approved", func() error {
		events := c.Events(c.t, "default", c.policyName)
		if !slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == "Approved" && !slices.ContainsFunc(texts, func(text string) bool {
				return !strings.Contains(e.Message, text)
			})
		}) {
			return fmt.Errorf("none of %d says %q", len(events), texts)
		}
		return nil
	})
}

// approverSeesTheChangeAndIsNamed needs the feature gitsync, and a pool with no rollout under way.
func approverSeesTheChangeAndIsNamed(c cluster) {
	t := c.t
	c.guard(c.needsApproval() + ", windows: [" + window(time.Hour, 2*time.Hour) + "]")
	s := gitsynctest.New(t, c.Sandbox)
	s.Grant("configs", "- {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs, "+
		"kubeletconfigs], verbs: ['*']}")
	s.Message = "Raise maxPods\n"
	commit := s.Push(gitserver.Files{"motd.yaml": config(mco.Worker, "motd", "hello%0Apassword%3Dhidden-words%0A"),
		"pods.yaml": `
{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: pods}, spec: {kubeletConfig: {maxPods: 500},
  machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}}}`})
	s.Configure(gitsynctest.Keys{"path": "."})
	var waiting v1alpha1.GuardedPool
	harness.Eventually(t, "both objects to be rendered", func() error {
		if waiting = c.reaches(v1alpha1.RolloutAwaitingApproval); len(waiting.Causes) < 2 {
			return fmt.Errorf("the causes are %v", waiting.Causes)
		}
		return nil
	})
	seen := []string{
		"kubelet.conf: maxPods: 250 → 500", "KubeletConfig pods: commit " + commit[:12] + ` "Raise maxPods" by `,
	}
	if len(waiting.Changes) != 1 {
		t.Errorf("the changes are %v", waiting.Changes)
	}
	wantText(t, c.Run(t, "status").Stdout, append(seen, "(since "+waiting.Since.UTC().Format("2006-01-02 15:04"))...)
	shown := c.approve("--reason", "CHG-1 token=hidden-words")
	if wantText(t, shown, append(seen, "+hello", "as system:admin")...); strings.Contains(shown, "hidden-words") {
		t.Errorf("a password is shown:\n%s", shown)
	}
	c.reaches(v1alpha1.RolloutAwaitingWindow)
	c.awaitApprovedEvent(waiting.Target+" was approved by system:admin at ", `: "CHG-1 token=***`)

	t.Log("The name outlasts a restart.")
	c.killOperator()
	if by := c.reaches(v1alpha1.RolloutAwaitingWindow).Approval.By; by != "system:admin" {
		t.Errorf("approved by %q", by)
	}

	t.Log("With the operator down nobody can approve. With its webhook deleted too they can, under no name.")
	c.Operator.Stop(t)
	c.Run(t, "approve", string(c.pool)).Expect(t, 1)
	harness.Must(t, c.Client.Delete(t.Context(), webhook()))
	harness.Eventually(t, "the approval", func() error {
		if result := c.Run(t, "approve", string(c.pool)); result.Code != 0 ||
			!strings.Contains(result.Stderr, "without your name") {
			return fmt.Errorf("got %s", result)
		}
		return nil
	})
	c.Patch(t, &v1alpha1.RolloutApproval{ObjectMeta: named("pool.worker")}, "spec: {by: alice}")
	c.Operator.Start(t)
	c.awaitApprovedEvent("was approved by " + rollout.Unverified)
	if status := c.Run(t, "status").Stdout; strings.Contains(status, "alice") ||
		!strings.Contains(status, "Approved by "+rollout.Unverified) {
		t.Errorf("the status is:\n%s", status)
	}
}
