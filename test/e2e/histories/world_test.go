package histories_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// world is a cluster that a history is played on.
type world struct {
	t      *testing.T
	sb     *harness.Sandbox
	sync   *gitsynctest.Sync
	layout layout

	head      repository
	commit    string
	approvals []string
	consents  []consent
	witness   witness
	configs   map[string]settings

	counts counts
	// diary is the history so far, with what came of each step.
	diary []string
}

func newWorld(t *testing.T, l layout) *world {
	// The delay is long enough for a commit to overtake the one before it.
	sb := harness.Start(t, harness.Options{Operator: true, Workers: 1, RenderDelay: time.Second})
	w := &world{
		t: t, sb: sb, sync: gitsynctest.New(t, sb), layout: l,
		configs: map[string]settings{}, witness: witness{present: map[types.UID]uint64{}},
	}
	sb.Apply(t, harness.ReadFile(t, filepath.Join(harness.Root(), "examples/gitsync/gate-rbac.yaml")))
	sb.Apply(t, harness.ClusterAutoscaler)
	w.sync.Bind("", "daytwo-gate-reader")
	w.sync.Grant("nodes", `
- apiGroups: [machine.openshift.io, daytwo.dev, machineconfiguration.openshift.io, autoscaling.openshift.io, config.openshift.io]
  resources: [machinesets, workerpools, operatorconfigs, machineconfigs, machineconfigpools, kubeletconfigs,
    machineautoscalers, imagedigestmirrorsets]
  verbs: [get, list, watch, create, update, patch, delete]`)
	w.watch(&corev1.NodeList{})
	w.watch(&machinev1.MachineList{})

	w.push(firstCommit)
	keys := l.keys()
	// No timer starts a run, so a seed fixes when they come.
	keys["max_disruption"], keys["run_interval"], keys["recheck_interval"], keys["retry_interval"] =
		"none", "24h", "24h", "24h"
	w.sync.Configure(keys)
	w.note("first commit")
	w.settle()
	if status := w.sync.Status(); status.AppliedCommit != w.commit {
		t.Fatalf("the first commit disrupts nothing, and was not applied: %+v", status)
	}
	return w
}

func (w *world) note(format string, args ...any) {
	w.diary = append(w.diary, fmt.Sprintf(format, args...))
}

func (w *world) play(s step) {
	w.counts.steps++
	w.note("%d. @%d %s", w.counts.steps, w.revision(), s.action)
	switch s.action {
	case commit:
		w.push(s.repository)
		w.run()
	case commitAndKill:
		w.push(s.repository)
		w.killAmongWrites(harness.Now(), s.choice)
	case approve:
		w.approve()
		w.run()
	case approveAndKill:
		mark := harness.Now()
		w.approve()
		w.killAmongWrites(mark, s.choice)
	case approveStale:
		held := w.commit
		w.push(s.repository)
		if _, given := w.callApprove(held); given {
			w.counts.idleApprovals++
		}
		w.run()
	case approveAgain:
		w.repeatApproval(s.choice)
	case kill:
		w.kill()
	case settle:
		w.settle()
	default:
		w.editByHand(s)
	}
}

func (w *world) push(r repository) {
	w.head, w.commit = r, w.sync.Push(w.layout.files(r))
	w.counts.commits++
	w.note("     %.7s: %s", w.commit, r)
}

// run has Git sync run on the latest commit. It repeats a run that fails, as one may while the webhooks restart.
func (w *world) run() (status gitsync.Status) {
	harness.Eventually(w.t, "a run that does not fail", func() error {
		if status = w.sync.Run(); status.RunState == gitsync.RunFailed {
			w.note("     failed: %s", status.Error)
			w.diary = slices.Compact(w.diary)
			return errors.New(status.Error)
		}
		return nil
	})
	verdict, _, _ := strings.Cut(status.Plan, "\n")
	w.note("     %s %s (%s)", status.ConfigState, status.HeldFor, verdict)
	return status
}

// approve approves the head, if that is held.
func (w *world) approve() {
	if w.sync.Status().ConfigState != gitsync.ConfigHeld {
		return
	}
	c := w.consentTo(w.head)
	var given bool
	if c.kinds, given = w.callApprove(w.commit); given {
		w.consents = append(w.consents, c)
		w.counts.approvals++
	}
}

func (w *world) callApprove(commit string) (kinds []string, given bool) {
	result := w.sb.Run(w.t, "approve", "-o", "json", "-n", w.sync.Namespace, w.sync.Name, commit)
	if strings.Contains(result.Stderr, "nothing is held") ||
		strings.Contains(result.Stderr, "the commit that is held is") {
		return nil, false
	}
	var approval struct{ Allows []string }
	harness.Must(w.t, json.Unmarshal([]byte(result.Expect(w.t, 0).Stdout), &approval))
	w.approvals = append(w.approvals, harness.Get(w.t, w.sb, w.sync.Object("")).Annotations[gitsync.ApprovalAnnotation])
	w.note("     approved %.7s for %v", commit, approval.Allows)
	return approval.Allows, true
}

// repeatApproval writes one of the last approvals again, as a script that runs twice would.
func (w *world) repeatApproval(choice int) {
	if len(w.approvals) == 0 {
		return
	}
	earlier := w.approvals[max(0, len(w.approvals)-1-choice%3)]
	for _, value := range []string{"null", fmt.Sprintf("%q", earlier)} {
		w.sb.Patch(w.t, w.sync.Object(""),
			fmt.Sprintf("metadata: {annotations: {%s: %s}}", gitsync.ApprovalAnnotation, value))
	}
	w.counts.idleApprovals++
	w.run()
}

// killAmongWrites kills the operator once a run has made a write or two, or has ended.
func (w *world) killAmongWrites(since harness.Mark, choice int) {
	w.sync.Trigger("provision")
	harness.Eventually(w.t, "a write, or the end of the run", func() error {
		if len(w.sb.Writes(w.t, since, w.sync.User())) <= choice%2 &&
			len(harness.Get(w.t, w.sb, w.sync.Object("-trigger")).Data) > 0 {
			return errors.New("neither has come")
		}
		return nil
	})
	w.kill()
}

func (w *world) kill() {
	w.counts.kills++
	w.sb.Operator.Restart(w.t)
	w.run()
}

// settle waits until neither the cluster nor Git sync has anything left to do. That ends every consent, and all that
// has happened is then judged.
func (w *world) settle() {
	harness.Eventually(w.t, "the cluster to come to rest", w.atRest)
	// A commit that was held for the rest of a rollout may pass now.
	for runs := 1; w.run().ConfigState == gitsync.ConfigChanged; runs++ {
		if runs == 5 {
			w.t.Fatalf("every run changes something:\n%s", w.sync.Status().ChangeRecord)
		}
		harness.Eventually(w.t, "the cluster to come to rest", w.atRest)
	}
	harness.Eventually(w.t, "the cluster to come to rest", w.atRest)
	w.judge()
}

func (w *world) judge() {
	now := w.revision()
	for i := range w.consents {
		w.consents[i].until = min(w.consents[i].until, now)
	}
	all := w.disruptions()
	w.counts.did = map[string]int{}
	for _, d := range all {
		w.counts.did[d.kind]++
	}
	for _, d := range unapproved(all, w.consents) {
		w.t.Errorf("no approval named this: %s", d)
	}
	if w.t.Failed() {
		w.t.FailNow()
	}
}
