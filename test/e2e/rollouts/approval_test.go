package rollouts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestAnApprovalIsForOneRollout(t *testing.T) {
	t.Parallel()
	c := ownPool(t, 2)
	c.guard(c.needsApproval() + ", windows: [" + window(time.Hour, 2*time.Hour) + "]")
	wantText(t, c.Run(t, "approve", string(c.pool)).Expect(t, 1).Stderr, "nothing waits")

	t.Log("A revert before any node has started clears the wait.")
	original := c.live().Spec.Configuration.Name
	c.write("motd", "a")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.revert("motd")
	c.finishes(original)
	c.reaches(v1alpha1.RolloutIdle)

	t.Log("A newer target waits again, and so does a return to the one that was approved.")
	first := c.write("motd", "a")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.approve("--dry-run")
	c.approve("--target", first)
	c.reaches(v1alpha1.RolloutAwaitingWindow)
	c.write("motd", "b")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	wantText(t, c.Run(t, "approve", string(c.pool), "--target", first).Expect(t, 1).Stderr, "what waits is")
	c.write("motd", "a")
	waiting := c.reaches(v1alpha1.RolloutAwaitingApproval)

	t.Log("RBAC says who approves which pool, and admission says who did.")
	editor, onCall := c.Account(t, "default", "editor"), c.Account(t, "default", "on-call")
	c.apply(strings.NewReplacer("pool.worker", c.pool.ApprovalName(),
		"apiGroup: rbac.authorization.k8s.io, kind: Group,", "kind: ServiceAccount, namespace: default,",
	).Replace(harness.ReadFile(t, harness.Root()+"/examples/rollouts/approvers.yaml")) + `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: editor}, rules: [
  {apiGroups: [machineconfiguration.openshift.io], resources: ["*"], verbs: ["*"]}, {apiGroups: [daytwo.dev], resources: [rolloutpolicies], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: editor},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: editor}, subjects: [{kind: ServiceAccount, namespace: default, name: editor}]}`)
	as := func(account harness.Account, args ...string) harness.Result {
		return harness.Command{Args: append([]string{"approve"}, args...), Kubeconfig: account.Kubeconfig}.Run(t)
	}
	harness.Eventually(t, "the grants", func() error {
		if result := as(editor, string(c.pool)); result.Code != 1 ||
			!strings.Contains(result.Stderr, "daytwo-rollout-approver") {
			return fmt.Errorf("the editor got %s", result)
		}
		return nil
	})
	if _, err := apply.Approval(t.Context(), onCall.Client, rollout.PoolRef(mco.Master).ApprovalName(),
		v1alpha1.RolloutApprovalSpec{}, time.Now()); err == nil {
		t.Error("on-call may approve master")
	}
	_, err := apply.Approval(t.Context(), onCall.Client, c.pool.ApprovalName(), v1alpha1.RolloutApprovalSpec{
		Rollout: waiting.Rollout, Target: first, RolloutConsent: v1alpha1.RolloutConsent{By: "somebody else"},
	}, time.Now())
	harness.Must(t, err)
	if by := c.reaches(v1alpha1.RolloutAwaitingWindow).Approval.By; by != onCall.User {
		t.Errorf("approved by %q", by)
	}

	t.Log("A freeze beats an open window, and --now beats both.")
	day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
	c.Patch(t, c.policy(), fmt.Sprintf("spec: {windows: null, freezes: [{from: %q, to: %q}]}", day(-1), day(1)))
	c.reaches(v1alpha1.RolloutFrozen)
	c.staysAt(0, first)

	t.Log("A later approval has the --now of an earlier one only if it says so.")
	c.Patch(t, c.live(), "metadata: {annotations: {"+rollout.HoldAnnotation+": not yet}}")
	c.reaches(v1alpha1.RolloutHeld)
	c.approve("--now")
	c.awaitEvent(c.policyName, "ApprovedNow")
	wantText(t, c.approve(), "windows and freezes hold again")
	if given := harness.Get(t, c.Sandbox, &v1alpha1.RolloutApproval{
		ObjectMeta: named(c.pool.ApprovalName()),
	}).Spec; given.Now || fmt.Sprint(given.Allows) != "[reboot drain]" {
		t.Errorf("the approval is %+v", given)
	}
	c.Patch(t, c.live(), "metadata: {annotations: {"+rollout.HoldAnnotation+": null}}")
	c.reaches(v1alpha1.RolloutFrozen)
	wantText(t, as(onCall, string(c.pool), "--now").Expect(t, 0).Stdout, "in spite of windows and freezes")
	c.finishes(first)
	if a := c.record(first).Approval; a == nil || !a.Now || a.By != onCall.User {
		t.Errorf("recorded %+v", a)
	}

	t.Log("Once nodes have taken a change, its revert reboots them too.")
	c.revert("motd")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "2 nodes reboot")
	wantText(t, c.Run(t, "status").Stdout, "/etc/motd removed by MachineConfig 99-"+c.pool.Name()+"-motd (gone)")
}

func TestABadPolicyOpensNothing(t *testing.T) {
	t.Parallel()
	c := ownPool(t, 1)
	for spec, want := range map[string]string{
		"requireApproval: true": "name at least one pool",
		"pools: [worker], windows: [{start: '2:00', end: '06:00'}]": "spec.windows[0].start",
		"pools: [worker], canary: {soak: 1d}":                       "spec.canary.soak",
	} {
		if _, err := c.TryApply(t, policyOf(c.policyName, spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	c.apply(policyOf(c.policyName, "pools: ["+c.pool.Name()+", wroker]"))
	c.on(rollout.PoolRef("wroker")).reaches(v1alpha1.RolloutUnguarded, "no such pool")
	c.awaitReady("PoolNotFound")
	c.reaches(v1alpha1.RolloutIdle)

	pools, another := "pools: ["+c.pool.Name()+"]", "another-"+c.policyName
	c.apply(policyOf(c.policyName,
		pools+", maxDisruption: reboot, windows: [{start: '00:00', end: '24:00', timeZone: Europe/Zurch}]"))
	c.awaitReady("Invalid")
	target := c.write("motd", "a")
	c.reaches(v1alpha1.RolloutBlocked, "1 node reboots", `no time zone "Europe/Zurch"`)
	c.staysAt(0, target)

	c.apply(policyOf(another, pools))
	c.apply(policyOf(c.policyName, pools))
	c.reaches(v1alpha1.RolloutBlocked, fmt.Sprintf("%s and %s both name %s", another, c.policyName, c.pool))
	c.staysAt(0, target)
	wantText(t, c.Run(t, "status").Stdout, "✗ Rollout "+string(c.pool))
	harness.Must(t, c.Client.Delete(t.Context(), &v1alpha1.RolloutPolicy{ObjectMeta: named(another)}))
	c.finishes(target)
}
