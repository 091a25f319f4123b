package rollouts_test

import (
	"testing"
	"time"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func appsOf(instanceType string) string {
	return `{apiVersion: daytwo.dev/v1alpha1, kind: WorkerPool, metadata: {name: apps, namespace: openshift-machine-api},
  spec: {replicas: 1, instanceType: ` + instanceType + `, rollout: {strategy: RollingUpdate}}}`
}

func TestOneApprovalServesTheGateAndTheGuard(t *testing.T) {
	c := start(t, harness.Options{Workers: 2, OperatorArgs: []string{"--features=rollouts,gitsync,workerpools"}})
	c.apply(appsOf("m6i.large"))
	apps := c.on(rollout.WorkerPoolRef("apps"))
	apps.workerPoolSays("Ready", "")
	c.guard(c.needsApproval() + ", workerPools: [apps], windows: [" + window(time.Hour, 2*time.Hour) + "]")
	s := gitsynctest.New(t, c.Sandbox)
	s.Grant("configs", "- {apiGroups: [machineconfiguration.openshift.io, daytwo.dev], resources: [machineconfigs, "+
		"workerpools], verbs: [get, list, watch, create, patch, delete]}")
	c.apply(harness.ReadFile(t, harness.Root()+"/examples/gitsync/gate-rbac.yaml"))
	s.Bind("", "daytwo-gate-reader")
	s.Push(gitserver.Files{"a.yaml": s.ConfigMap("a", "a")})
	s.Configure(gitsynctest.Keys{"path": ".", "max_disruption": "none"})
	approve := func(contents string) string {
		t.Helper()
		commit := s.Push(gitserver.Files{"motd.yaml": config(mco.Worker, "motd", contents)})
		if status := s.Run(); status.ConfigState != gitsync.ConfigHeld {
			t.Fatalf("the gate says %+v", status)
		}
		c.retarget(func() { c.Run(t, "approve", s.Name, commit, "-n", s.Namespace, "--reason", "CHG-1").Expect(t, 0) })
		return commit
	}

	t.Log("An account that may not approve rollouts passes nothing on.")
	approve("a")
	c.reaches(v1alpha1.RolloutAwaitingApproval)

	t.Log("One that may does. The window still holds.")
	s.Bind("", "daytwo-rollout-approver")
	commit := approve("b")
	if a := c.reaches(v1alpha1.RolloutAwaitingWindow).Approval; a.By != s.User() || a.Reason != "CHG-1" ||
		a.Via != "the commit "+commit[:12]+" at Git sync's gate" {
		t.Errorf("the approval is %+v", a)
	}

	t.Log("It covers nothing that somebody else adds, and is spent once they take that back.")
	approved := c.live().Spec.Configuration.Name
	c.write("issue", "by-hand")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.revert("issue")
	if again := c.reaches(v1alpha1.RolloutAwaitingApproval); again.Target != approved {
		t.Errorf("the target is %s, want %s", again.Target, approved)
	}

	t.Log("The same goes for a WorkerPool, and the gate's plan says that the policy will hold it.")
	commit = s.Push(gitserver.Files{"apps.yaml": appsOf("m6i.2xlarge"), "motd.yaml": config(mco.Worker, "motd", "b")})
	held := s.Run()
	wantText(t, held.HeldChanges, "spec.instanceType: m6i.large → m6i.2xlarge")
	wantText(t, held.Plan, "workerpool/apps: RolloutPolicy workers will hold this", "1 node, about 15 min; starts")
	c.Run(t, "approve", s.Name, commit, "-n", s.Namespace).Expect(t, 0)
	apps.reaches(v1alpha1.RolloutAwaitingWindow, "1 Machine is replaced")
}
