package gitsync

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	maxHeldChanges = 32 << 10
	maxNodeCommits = 20
)

// HeldChanges lists what a held run would change, field by field. The changes that can cause a hold come first.
func HeldChanges(r Result) string {
	var first, rest []converge.Change
	for _, c := range r.Changes {
		if c.NeedsConsent || CanAffectNodes(c) {
			first = append(first, c)
		} else {
			rest = append(rest, c)
		}
	}
	var text strings.Builder
	secrets := secretsOf(r)
	for i, c := range slices.Concat(first, rest) {
		lines := []string{safetext.Line(Describe(c))}
		if c.Command == "" {
			lines = append(lines,
				fielddiff.Lines(
					fielddiff.Truncate(fielddiff.Between(fieldsOf(c.Before), fieldsOf(c.After), secrets)))...)
		}
		entry := strings.Join(lines, "\n  ") + "\n"
		if text.Len()+len(entry) > maxHeldChanges {
			return text.String() + "… and " + safetext.Count(len(r.Changes)-i, "more change") +
				", which change_record lists\n"
		}
		text.WriteString(entry)
	}
	return text.String()
}

func fieldsOf(o *unstructured.Unstructured) map[string]any {
	if o == nil {
		return nil
	}
	return o.Object
}

// NodeCommit is the last commit that changed an object that can affect nodes. A rollout's approver is shown it.
type NodeCommit struct {
	Object  string    `json:"object"`
	Commit  string    `json:"commit"`
	Subject string    `json:"subject"`
	Author  string    `json:"author"`
	At      time.Time `json:"at"`
}

// String leaves the object out.
func (c NodeCommit) String() string { return DescribeCommit(c.Commit, c.Subject, c.Author) }

// DescribeCommit formats a commit, as in: 3f9c2e1a7b40 "Raise maxPods" by Name <address>.
func DescribeCommit(id, subject, author string) string {
	return fmt.Sprintf("%s %q by %s", Short(id), subject, author)
}

// Commits reads NodeCommits, the newest first.
func (s Status) Commits() (commits []NodeCommit) {
	if json.Unmarshal([]byte(s.NodeCommits), &commits) != nil {
		return nil
	}
	return commits
}

// NodeCommitsAfter returns a new value for NodeCommits: entries for the writes of s.Commit, then the earlier entries.
func (s Status) NodeCommitsAfter(earlier []NodeCommit, written []converge.Change, at time.Time) string {
	var commits []NodeCommit
	add := func(c NodeCommit) {
		if len(commits) < maxNodeCommits && !slices.ContainsFunc(commits, func(known NodeCommit) bool {
			return known.Object == c.Object
		}) {
			commits = append(commits, c)
		}
	}
	// What starts a rollout is written last.
	for _, c := range slices.Backward(written) {
		if CanAffectNodes(c) && c.Server == "" {
			add(NodeCommit{c.ID().String(), s.Commit, s.CommitSubject, s.CommitAuthor, at.UTC().Truncate(time.Second)})
		}
	}
	for _, c := range earlier {
		add(c)
	}
	if len(commits) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(commits) // It holds only strings and a time.
	return text.String()
}
