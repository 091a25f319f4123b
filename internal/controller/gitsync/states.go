package gitsync

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/view"
)

// With the three change records, these keep a status within the 1 MiB of a ConfigMap.
const (
	maxError    = 8 << 10
	maxWarnings = 32 << 10
	maxPlan     = 128 << 10
)

// report is the result of a run or a repair.
type report struct {
	gitsync.Result
	err               error
	check             bool
	commit, digest    string
	subject, author   string
	started, finished time.Time
}

func (r report) wrote() bool { return len(r.Written) > 0 }

func (r report) stamp(s *gitsync.Status) {
	s.StartedAt, s.FinishedAt = r.started.UTC().Format(time.RFC3339), r.finished.UTC().Format(time.RFC3339)
}

func cut(text string, limit int) string { return safetext.Truncate(safetext.Block(text), limit) }

func warningsText(warnings ...[]string) string {
	var lines []string
	for _, warning := range slices.Concat(warnings...) {
		lines = append(lines, safetext.Line(warning))
	}
	slices.Sort(lines)
	return safetext.Truncate(strings.Join(slices.Compact(lines), "\n"), maxWarnings)
}

func planText(p *plan.Plan) string {
	var text strings.Builder
	_ = view.Text(&text, *p, view.TextOptions{Brief: true}) // Writing to a strings.Builder never fails.
	return cut(text.String(), maxPlan)
}

// appliedPlan returns the status's plan if its changes were applied, and otherwise "".
func appliedPlan(s gitsync.Status) string {
	if s.ConfigState == gitsync.ConfigHeld || s.ConfigState == gitsync.ConfigCheckFailed || s.Error != "" {
		return ""
	}
	return s.Plan
}

// updatedStatus is the status of a configuration that has been seen for the first time, or has changed.
func updatedStatus(previous gitsync.Status, version, runState string, invalid error, suspended bool) gitsync.Status {
	s := gitsync.Status{
		ConfigState: gitsync.ConfigUnknown, RunState: runState, ChangeRecord: gitsync.UnknownRecord,
		ConfigVersion: version,
		AppliedCommit: previous.AppliedCommit, HeldWrite: previous.HeldWrite, Plan: appliedPlan(previous),
	}
	switch {
	case invalid != nil:
		s.ConfigState, s.RunState, s.Error =
			gitsync.ConfigInvalid, gitsync.RunDisabled, cut(mask.Text(invalid.Error()), maxError)
	case suspended:
		s.RunState = gitsync.RunDisabled
	}
	return s
}

// withCarriedOver returns s with the fields that persist from the previous status: approval, node commits and Since.
func withCarriedOver(previous, s gitsync.Status, now time.Time) gitsync.Status {
	s.Approved, s.NodeCommits = cmp.Or(s.Approved, previous.Approved), cmp.Or(s.NodeCommits, previous.NodeCommits)
	if s.ConfigState == previous.ConfigState && s.RunState == previous.RunState {
		s.Since = cmp.Or(s.Since, previous.Since)
	}
	if !slices.Contains([]string{gitsync.ConfigProvisioned, gitsync.ConfigChanged, gitsync.ConfigRemoved},
		s.ConfigState) {
		s.Since = cmp.Or(s.Since, now.UTC().Format(time.RFC3339))
	}
	return s
}

func removedStatus(previous gitsync.Status) gitsync.Status {
	return gitsync.Status{
		ConfigState: gitsync.ConfigRemoved, RunState: gitsync.RunDisabled, ChangeRecord: gitsync.UnknownRecord,
		AppliedCommit: previous.AppliedCommit,
	}
}

func statusAfterRun(previous gitsync.Status, r report, checkMode bool) gitsync.Status {
	s := gitsync.Status{
		ConfigState: r.State(r.check), RunState: gitsync.RunSucceeded, ConfigVersion: previous.ConfigVersion,
		Commit: r.commit, CommitSubject: r.subject, CommitAuthor: r.author, AppliedCommit: previous.AppliedCommit,
		ChangeRecord: gitsync.Record(r.started, r.Changes), Warnings: warningsText(r.Warnings),
	}
	r.stamp(&s)
	if r.wrote() && (r.err != nil || !r.Admitted) {
		s.PartialChanges = gitsync.Record(r.started, r.Written)
	} else if s.ConfigState == gitsync.ConfigHeld && r.Hold.ID == previous.Hold {
		s.PartialChanges = previous.PartialChanges
	}
	switch {
	case r.err != nil:
		s.ConfigState, s.RunState, s.ChangeRecord = gitsync.ConfigUnknown, gitsync.RunFailed, gitsync.UnknownRecord
		s.Error = cut(r.err.Error(), maxError)
	case s.ConfigState == gitsync.ConfigProvisioned || s.ConfigState == gitsync.ConfigChanged:
		s.AppliedCommit = r.commit
	}

	if r.Plan != nil {
		s.Plan = planText(r.Plan)
	} else if s.ConfigState == gitsync.ConfigProvisioned && previous.AppliedCommit == r.commit {
		// The nodes may still be rolling out the previous plan.
		s.Plan = appliedPlan(previous)
	}
	if r.Hold != nil {
		s.Hold, s.HeldOutput, s.HeldFor = r.Hold.ID, r.Hold.Output, r.Hold.Reasons()
		s.HeldChanges, s.HeldRemovals = gitsync.HeldChanges(r.Result), safetext.Line(safetext.List(r.Hold.Removals, 3))
		if s.ConfigState == gitsync.ConfigHeld && !r.Hold.Since.IsZero() {
			s.Since = r.Hold.Since.Format(time.RFC3339)
		}
	}
	if r.wrote() && r.commit != "" && r.commit != previous.AppliedCommit {
		s.NodeCommits = s.NodeCommitsAfter(previous.Commits(), r.Written, r.finished)
	}
	if checkMode && s.ConfigState == gitsync.ConfigHeld {
		s.HeldWrite = r.digest
	} else if r.check && (r.err != nil || r.digest == previous.HeldWrite && len(r.Changes) > 0) {
		s.HeldWrite = previous.HeldWrite
	}
	if !r.Admitted && !r.check && s.Commit == previous.Commit {
		s.RepairRecord = previous.RepairRecord
	}
	return s
}

// statusAfterRepair returns the status after a repair, which normally counts as a run. If behind is set, the status
// describes a held or broken commit and keeps doing so; only its warnings and repair record change.
func statusAfterRepair(previous gitsync.Status, r report, behind bool, runWarnings []string) gitsync.Status {
	if !behind && r.err == nil && (r.check || len(r.Changes) > 0) {
		s := statusAfterRun(previous, r, false)
		s.Warnings = warningsText(runWarnings, r.Warnings)
		return s
	}
	s, warnings := previous, r.Warnings
	switch {
	case r.err != nil:
		warnings = append(slices.Clip(warnings),
			"drift from the last applied commit could not be dealt with: "+r.err.Error())
	case r.Hold != nil && !r.check && r.Hold.Output != previous.HeldOutput:
		warnings = append(slices.Clip(warnings),
			fmt.Sprintf("drift from the last applied commit stays, as its repair is held for %s: %s", r.Hold.Reasons(),
				r.Plan.Verdict))
	}
	if r.wrote() {
		s.RepairRecord = gitsync.Record(r.started, r.Written)
	}
	s.Warnings = warningsText(runWarnings, warnings)
	return s
}
