package gitsync_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// kubeletConfig selects no pool, so that no node of the shared sandbox reboots.
func kubeletConfig(name string, maxPods int) string {
	return fmt.Sprintf(`---
{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: %s},
  spec: {machineConfigPoolSelector: {matchLabels: {pool: none}}, kubeletConfig: {maxPods: %d}}}
`, name, maxPods)
}

// writesKubeletConfigs lets the account write KubeletConfigs. It cannot list MachineConfigPools, so the gate rates each
// such write as unknown.
func writesKubeletConfigs(s *gitsynctest.Sync) {
	s.Grant("kubelets", "- {apiGroups: [machineconfiguration.openshift.io], resources: [kubeletconfigs], verbs: ['*']}")
}

func answer(t *testing.T, sb *harness.Sandbox, text string, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Args: append([]string{"approve"}, args...), Stdin: text, Kubeconfig: sb.Kubeconfig}.Run(t)
}

// shown returns the configuration's entry in daytwo status.
func shown(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync) (level string, since time.Time, text string) {
	t.Helper()
	var report struct {
		Items []struct {
			Name, Level, Message, Remedy string
			Since                        time.Time
			Details                      []string
		}
	}
	harness.Must(t, json.Unmarshal([]byte(sb.Run(t, "status", "-n", s.Namespace, "-o", "json").Stdout), &report))
	for _, item := range report.Items {
		if item.Name == s.Name {
			return strings.ToLower(item.Level), item.Since,
				strings.Join(append(item.Details, item.Message, item.Remedy), "\n")
		}
	}
	t.Fatalf("daytwo status does not show %s", s.Name)
	return "", time.Time{}, ""
}

func TestARevertThatAwaitsConsentIsHeld(t *testing.T) {
	sb, s := parallelSync(t)
	writesKubeletConfigs(s)
	base := files{"k8s/a.yaml": s.ConfigMap("a", "1")}
	s.Push(files{"k8s/a.yaml": s.ConfigMap("a", "1") + kubeletConfig(s.Name, 500)})
	s.Configure(keys{"path": "k8s", "prune": "true", "max_disruption": "none"})
	wantState(t, approve(t, sb, s), gitsync.ConfigChanged)

	revert := s.Push(base)
	held := wantState(t, s.Run(), gitsync.ConfigHeld)
	if held.HeldFor != "unknown,prune" || held.AppliedCommit == revert {
		t.Errorf("got %+v", held)
	}
	level, since, text := shown(t, sb, s)
	if level != "waiting" || since.Format(time.RFC3339) != held.Since {
		t.Errorf("it is %s since %s, and was held at %s", level, since, held.Since)
	}
	wantText(t, text, "delete KubeletConfig "+s.Name, "maxPods: 500 → (unset)",
		"daytwo approve -n daytwo "+s.Name+" "+revert[:12])
	awaitMetric(t, sb, 1, "config_state", "name="+s.Name, "config_state=held")
	awaitEvent(t, sb, s, "Held", "deletes KubeletConfig "+s.Name)
	check := func(code int, dir, path string) string {
		t.Helper()
		return sb.Run(t, "sync", "--check", "--dir", dir, "--path", path).Expect(t, code).Stdout
	}
	checkout := harness.WriteFiles(t, base)
	wantText(t, check(2, checkout, "k8s"), "delete KubeletConfig "+s.Name)
	wantText(t, check(2, checkout+"/k8s", "."), "delete KubeletConfig "+s.Name)

	t.Log("Neither a repair nor an edit of the configuration ends the hold, or starts it afresh.")
	sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
	s.AwaitValue("a", "1")
	if again := s.Configure(keys{"run_interval": "1h"}); again.Hold != held.Hold || again.Since != held.Since {
		t.Errorf("hold %s since %s became %s since %s", held.Hold, held.Since, again.Hold, again.Since)
	}
	if !exists(t, sb, kubeletConfig(s.Name, 500)) {
		t.Fatal("it was pruned without consent")
	}

	if done := wantState(t, approve(t, sb, s), gitsync.ConfigChanged); done.AppliedCommit != revert ||
		done.Warnings != "" {
		t.Errorf("got %+v", done)
	}
	if exists(t, sb, kubeletConfig(s.Name, 500)) {
		t.Error("the approval did not prune it")
	}
	check(0, checkout, "k8s")
	if level, _, _ := shown(t, sb, s); level != "ok" {
		t.Errorf("it is %s", level)
	}
}

func TestARemovalIsHeldWithoutALimitAndStopsNothingElse(t *testing.T) {
	sb, s := parallelSync(t)
	writesKubeletConfigs(s)
	first, second := kubeletConfig(s.Name+"-1", 500), kubeletConfig(s.Name+"-2", 500)
	s.Push(files{"a.yaml": s.ConfigMap("a", "1") + first + second})
	wantState(t, s.Configure(keys{"path": ".", "prune": "true"}), gitsync.ConfigChanged)
	older := s.Push(files{"a.yaml": s.ConfigMap("a", "2") + kubeletConfig(s.Name+"-2", 600)})
	wantText(t, wantState(t, s.Run(), gitsync.ConfigHeld).PartialChanges, "name: a\n", s.Name+"-2")
	wantValues(t, s, "a", "2")

	t.Log("The approval of one removal does not cover a second that has come since.")
	newer := s.Push(files{"a.yaml": s.ConfigMap("a", "3")})
	sb.Run(t, "approve", s.Name, older).Expect(t, 0)
	held := s.Await("the next hold", func(s gitsync.Status) bool { return s.Commit == newer })
	if held.HeldFor != "prune" || !exists(t, sb, first) || !exists(t, sb, second) {
		t.Fatalf("got %+v", held)
	}

	t.Log("In check mode it is a difference, also after drift has come and gone.")
	wantState(t, s.Configure(keys{"check_mode": "true"}), gitsync.ConfigCheckFailed)
	for _, value := range []string{"by hand", "3"} {
		sb.Patch(t, s.Synced("a"), "data: {value: '"+value+"'}")
		status := s.Await("the check", func(s gitsync.Status) bool {
			return strings.Contains(s.ChangeRecord, "by hand") == (value != "3")
		})
		wantText(t, wantState(t, status, gitsync.ConfigCheckFailed).ChangeRecord, "action: delete")
	}

	t.Log("An object that opts out is kept. Where the path is empty, even a ConfigMap waits.")
	sb.Patch(t, harness.Objects(t, first)[0], `metadata: {annotations: {daytwo.dev/prune: "false"}}`)
	s.Push(files{"README.md": "no manifest"})
	wantText(t, s.Configure(keys{"check_mode": "false"}).HeldRemovals, "ConfigMap "+s.Name+"/a", s.Name+"-2")
	wantValues(t, s, "a", "3")
	wantState(t, approve(t, sb, s), gitsync.ConfigChanged)
	if s.Value("a") != "" || !exists(t, sb, first) || exists(t, sb, second) {
		t.Errorf("got %s", s.Status().ChangeRecord)
	}
}

func TestTheApproverSeesTheChangeAndIsNamed(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		writesKubeletConfigs(s)
		secret := func(value string) string {
			return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: %s}, stringData: "+
				"{a: %s}}\n", s.Name, value)
		}
		push(kubeletConfig(s.Name, 250) + secret("the-old-secret"))
		wantState(t, s.Configure(layout), gitsync.ConfigChanged)
		s.Message = "Raise maxPods \x1b[2J password=in-the-subject\n\nThe body is not shown.\n"
		commit := push(kubeletConfig(s.Name, 500) + secret("the-new-secret"))
		held := wantState(t, s.Configure(keys{"max_disruption": "none"}), gitsync.ConfigHeld)

		for _, refusal := range []string{"", "n\n", "\n"} {
			result := answer(t, sb, refusal, s.Name).Expect(t, 1)
			wantText(t, result.Stdout, "Commit "+commit[:12]+` "Raise maxPods `, "by "+held.CommitAuthor,
				"spec.kubeletConfig.maxPods: 250 → 500", "data.a: *** → *** (changed)")
			wantText(t, result.Stderr, "Approve? [y/N]", "nothing was approved", s.Name+" "+commit[:12])
			for _, hidden := range []string{"\x1b", "in-the-subject", "The body", "-secret", "dGhlL"} {
				if strings.Contains(result.Stdout+fmt.Sprint(held), hidden) {
					t.Errorf("%q is shown in:\n%s\n%+v", hidden, result.Stdout, held)
				}
			}
		}
		wantText(t, held.CommitAuthor, "@")
		wantText(t, answer(t, sb, "", s.Name, "--dry-run").Expect(t, 0).Stdout, "250 → 500", "(dry run)")
		wantText(t, answer(t, sb, "y\n", s.Name, "--reason", strings.Repeat("x", 201)).Expect(t, 1).Stderr,
			"200 characters")
		if annotations := harness.Get(t, sb, s.Object("")).Annotations; len(annotations) > 0 {
			t.Fatalf("it was approved: %v", annotations)
		}

		wantText(t, answer(t, sb, "y\n", s.Name, "--reason", "CHG-1").Expect(t, 0).Stdout, "as system:admin")
		done := s.Await("its release", func(s gitsync.Status) bool {
			return s.AppliedCommit == commit && s.ApprovedCommit == commit
		})
		record := "by system:admin at " + done.ApprovedAt + `: "CHG-1"`
		awaitEvent(t, sb, s, "Approved", "Commit "+commit[:12]+" was approved "+record)
		_, _, text := shown(t, sb, s)
		wantText(t, text, "Approved "+record)
	})
}

// This test stops the shared operator, so it is not parallel.
func TestAnApproversNameCannotBeTypedIn(t *testing.T) {
	sb := cluster(t)
	type hold struct {
		sync   *gitsynctest.Sync
		status gitsync.Status
	}
	newHold := func() hold {
		s := gitsynctest.New(t, sb)
		writesKubeletConfigs(s)
		s.Push(files{"a.yaml": kubeletConfig(s.Name, 250)})
		return hold{s, wantState(t, s.Configure(keys{"path": ".", "max_disruption": "none"}), gitsync.ConfigHeld)}
	}
	annotate := func(h hold, approver string, options ...client.PatchOption) string {
		config := harness.Get(t, sb, h.sync.Object(""))
		patch := client.MergeFrom(config.DeepCopy())
		config.Annotations = map[string]string{
			gitsync.ApprovalAnnotation: fmt.Sprintf(`{"version": 2, "hold": %q, "by": "alice"}`, h.status.Hold),
			gitsync.ApproverAnnotation: approver,
		}
		harness.Must(t, sb.Client.Patch(t.Context(), config, patch, options...))
		return config.Annotations[gitsync.ApproverAnnotation]
	}
	wantApprover := func(h hold, name, inEvent string) {
		t.Helper()
		held := h.status
		done := h.sync.Await("its release", func(s gitsync.Status) bool { return s.AppliedCommit == held.Commit })
		if done.ApprovedBy != name || done.ApprovedHold != held.Hold {
			t.Errorf("hold %s was approved by %q, want %s by %q", done.ApprovedHold, done.ApprovedBy, held.Hold, name)
		}
		awaitEvent(t, sb, h.sync, "Approved", held.Commit[:12]+" was approved by "+inEvent)
	}
	const typed = `{"version": 1, "by": "alice", "at": "2027-01-01T00:00:00Z", "signature": "00"}`

	first := newHold()
	signedEarlier := annotate(first, typed)
	wantApprover(first, "system:admin", "system:admin")

	first.sync.Push(files{"a.yaml": kubeletConfig(first.sync.Name, 500)})
	replayed := hold{first.sync, wantState(t, first.sync.Run(), gitsync.ConfigHeld)}
	typedIn, dryRun, command := newHold(), newHold(), newHold()
	answerToDryRun := annotate(dryRun, "", client.DryRunAll)

	sb.Operator.Stop(t)
	annotate(typedIn, typed)
	annotate(replayed, signedEarlier)
	annotate(dryRun, answerToDryRun)
	result := sb.Run(t, "approve", command.sync.Name, command.status.Commit).Expect(t, 0)
	if wantText(t, result.Stderr, "without your name"); strings.Contains(result.Stdout, " as ") {
		t.Errorf("it names an approver: %s", result.Stdout)
	}
	sb.Operator.Start(t)
	for name, h := range map[string]hold{
		"a name that is typed in": typedIn, "the signature of an earlier hold": replayed,
		"the answer to a dry run": dryRun, "daytwo approve": command,
	} {
		t.Log("With the operator down, an approval counts, and has no name: " + name)
		wantApprover(h, "", "an unverified user")
		h.sync.Configure(keys{"suspend": "true"})
	}
}

func TestAnApprovalOfTheFirstReleaseCountsOnce(t *testing.T) {
	sb, s := parallelSync(t)
	writesKubeletConfigs(s)
	approved := files{"a.yaml": kubeletConfig(s.Name, 500)}
	commit := s.Push(approved)
	digest := s.Configure(keys{"path": ".", "max_disruption": "none"}).HeldOutput

	// The first release stored no hold. Recreating the configuration removes the stored one.
	harness.Must(t, sb.Client.Delete(t.Context(), s.Object("")))
	s.Configure(keys{"suspend": "true"})
	text := fmt.Sprintf(`{"version":1,"commit":%q,"output":%q,"allows":["unknown"]}`, commit, digest)
	sb.Patch(t, s.Object(""), fmt.Sprintf("metadata: {annotations: {%s: %q}}", gitsync.ApprovalAnnotation, text))
	wantState(t, s.Configure(keys{"suspend": "false"}), gitsync.ConfigChanged)

	s.Push(files{"a.yaml": kubeletConfig(s.Name, 600)})
	wantState(t, s.Configure(keys{"max_disruption": gitsynctest.Unset}), gitsync.ConfigChanged)
	s.Push(approved)
	wantState(t, s.Configure(keys{"max_disruption": "none"}), gitsync.ConfigHeld)

	t.Log("One that the first release has spent does not come back with a revert.")
	wantState(t, s.Configure(keys{"max_disruption": gitsynctest.Unset}), gitsync.ConfigChanged)
	harness.Must(t, sb.Client.Delete(t.Context(), s.Object("")))
	s.Configure(keys{"suspend": "true"})
	s.Configure(keys{"suspend": "false"})
	sb.Patch(t, s.Object(""), fmt.Sprintf("metadata: {annotations: {%s: %q}}", gitsync.ApprovalAnnotation, text))
	s.Push(files{"a.yaml": kubeletConfig(s.Name, 600)})
	s.Run()
	s.Configure(keys{"max_disruption": "none"})
	s.Push(approved)
	wantState(t, s.Run(), gitsync.ConfigHeld)
}

func TestNoApproverOutlastsTheLossOfTheLabel(t *testing.T) {
	sb, s := parallelSync(t)
	s.Configure(keys{"path": ".", "suspend": "true"})
	approver := func(metadata string) string {
		sb.Patch(t, s.Object(""), "metadata: "+metadata)
		return gitsync.ApproverOf(harness.Get(t, sb, s.Object(""))).By
	}
	if by := approver(`{annotations: {daytwo.dev/approval: '{"version": 2}'}}`); by != "system:admin" {
		t.Fatalf("it is by %q", by)
	}
	approver("{labels: {" + gitsync.ConfigLabel + ": null}}")
	if by := approver(`{annotations: {daytwo.dev/approver: '{"version": 1, "by": "alice"}'}}`); by != "alice" {
		t.Fatalf("the webhook was called without the label: it is by %q", by)
	}
	if by := approver("{labels: {" + gitsync.ConfigLabel + `: "true"}}`); by != "" {
		t.Errorf("it is by %q", by)
	}
}
