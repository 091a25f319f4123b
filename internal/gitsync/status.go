package gitsync

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// The values of config_state.
const (
	ConfigUnknown     = "unknown"
	ConfigInvalid     = "invalid"
	ConfigProvisioned = "provisioned"
	ConfigChanged     = "changed"
	ConfigCheckFailed = "check-failed"
	ConfigHeld        = "held"
	ConfigRemoved     = "removed"
)

// The values of run_state. Those that last only as long as a run are shown in metrics, and never stored.
const (
	RunNew              = "new"
	RunConfigUpdated    = "config-updated"
	RunDisabled         = "disabled"
	RunTriggered        = "triggered"
	RunRunning          = "running"
	RunReceivedCallback = "received-callback"
	RunSucceeded        = "succeeded"
	RunFailed           = "failed"
)

// Status is the data of a status ConfigMap. The JSON names are its keys.
type Status struct {
	ConfigState  string `json:"config_state"`
	ChangeRecord string `json:"change_record"`
	PodName      string `json:"pod_name"`
	RunState     string `json:"run_state,omitempty"`
	// ConfigVersion is the resourceVersion of the configuration that this is the status of.
	ConfigVersion string `json:"config_version,omitempty"`
	// Commit is the one that was last attempted, and AppliedCommit the one that was last applied whole.
	Commit        string `json:"commit,omitempty"`
	AppliedCommit string `json:"applied_commit,omitempty"`
	// CommitSubject and CommitAuthor are the subject line and the author of Commit.
	CommitSubject string `json:"commit_subject,omitempty"`
	CommitAuthor  string `json:"commit_author,omitempty"`
	// Since is when the configuration entered its current waiting or failed state.
	Since      string `json:"since,omitempty"`
	StartedAt  string `json:"started_at,omitempty"`
	FinishedAt string `json:"finished_at,omitempty"`
	Error      string `json:"error,omitempty"`
	// PartialChanges is the record of what a failed run changed before it failed.
	PartialChanges string `json:"partial_changes,omitempty"`
	// RepairRecord is the record of the last repair of drift that was made while a newer commit was held or broken.
	RepairRecord string `json:"repair_record,omitempty"`
	Warnings     string `json:"warnings,omitempty"`
	Plan         string `json:"plan,omitempty"`
	// HeldOutput is the digest of what the gate holds, and HeldFor the kinds of disruption that it is held for.
	HeldOutput string `json:"held_output,omitempty"`
	HeldFor    string `json:"held_for,omitempty"`
	// Hold is the ID of that hold, which an approval names.
	Hold string `json:"hold,omitempty"`
	// HeldWrite is the digest of an output that a webhook asked to have written in spite of check mode, and that the
	// gate holds. Approving it makes that write.
	HeldWrite string `json:"held_write,omitempty"`
	// HeldChanges lists the objects that the held run would change, with their fields, old and new.
	HeldChanges string `json:"held_changes,omitempty"`
	// HeldRemovals is a phrase that names the objects whose removal awaits consent.
	HeldRemovals string `json:"held_removals,omitempty"`
	// NodeCommits is a list of NodeCommit, as JSON.
	NodeCommits string `json:"node_commits,omitempty"`
	Approved
}

// Approved is the last approval of a hold.
type Approved struct {
	ApprovedHold   string `json:"approved_hold,omitempty"`
	ApprovedCommit string `json:"approved_commit,omitempty"`
	// ApprovedBy is empty if the webhook did not sign the approval. ApprovedAt is then when the operator first saw it.
	ApprovedBy     string `json:"approved_by,omitempty"`
	ApprovedAt     string `json:"approved_at,omitempty"`
	ApprovedReason string `json:"approved_reason,omitempty"`
}

// Approver says who approved, when and why.
func (a Approved) Approver() string {
	text := cmp.Or(a.ApprovedBy, rollout.Unverified) + " at " + a.ApprovedAt
	if a.ApprovedReason != "" {
		text += fmt.Sprintf(": %q", a.ApprovedReason)
	}
	return text
}

// StatusName returns the name of a configuration's status ConfigMap.
func StatusName(config string) string { return config + "-status" }

// StatusOf reads a status ConfigMap.
func StatusOf(cm *corev1.ConfigMap) (s Status) {
	text, _ := json.Marshal(cm.Data) // Neither direction can fail for strings.
	_ = json.Unmarshal(text, &s)
	return s
}

// Data returns the status as the data of a ConfigMap.
func (s Status) Data() (data map[string]string) {
	text, _ := json.Marshal(s)
	_ = json.Unmarshal(text, &data)
	return data
}

// EqualIgnoringRun compares two statuses apart from when and where their runs took place.
func (s Status) EqualIgnoringRun(other Status) bool {
	if !sameRecord(s.ChangeRecord, other.ChangeRecord) || !sameRecord(s.PartialChanges, other.PartialChanges) {
		return false
	}
	other.ChangeRecord, other.PartialChanges = s.ChangeRecord, s.PartialChanges
	other.StartedAt, other.FinishedAt, other.PodName = s.StartedAt, s.FinishedAt, s.PodName
	return s == other
}

// HeldID is what to name in an approval: the commit, or the digest of a configuration that has no repository.
func (s Status) HeldID() string { return Short(cmp.Or(s.Commit, s.HeldOutput)) }

// Verdict says in one line what the held run would do.
func (s Status) Verdict() string {
	verdict, _, _ := strings.Cut(s.Plan, "\n")
	if s.HeldRemovals == "" {
		return verdict
	}
	return strings.TrimSuffix("deletes "+s.HeldRemovals+"; "+verdict, "; ")
}

// Short abbreviates a commit or a digest.
func Short(id string) string { return id[:min(len(id), 12)] }

const minApprovalDigits = 7

// Approve returns the approval of what is held, provided that id is the start of its commit or of its digest.
func (s Status) Approve(id string) (guard.Approval, error) {
	id = strings.ToLower(id)
	switch {
	case s.HeldOutput == "":
		return guard.Approval{}, fmt.Errorf("nothing is held: the state is %s", cmp.Or(s.ConfigState, ConfigUnknown))
	case len(id) < minApprovalDigits:
		return guard.Approval{}, fmt.Errorf("give at least %d digits of the commit", minApprovalDigits)
	case !strings.HasPrefix(s.Commit, id) && !strings.HasPrefix(s.HeldOutput, id):
		return guard.Approval{},
			fmt.Errorf("the commit that is held is %s, not %.40q; read its plan in daytwo status first", s.HeldID(), id)
	case s.HeldFor == "" || s.Hold == "":
		return guard.Approval{},
			errors.New(
				"the status is from an older operator; upgrade it, and approve once it has judged the commit again")
	}
	approval := guard.Approval{Version: guard.ApprovalVersion, Hold: s.Hold, Commit: s.Commit, Output: s.HeldOutput}
	for kind := range strings.SplitSeq(s.HeldFor, ",") {
		approval.Allows = append(approval.Allows, plan.Disruption(kind))
	}
	return approval, nil
}
