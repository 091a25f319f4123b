package status

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// gitSyncItems shows each configuration, with the plan of a commit that waits.
func gitSyncItems(ctx context.Context, source Source) ([]Item, error) {
	var configs, statuses corev1.ConfigMapList
	if err := source.listNamespaced(ctx, &configs, client.MatchingLabels{gitsync.ConfigLabel: "true"}); err != nil ||
		len(configs.Items) == 0 {
		return nil, err
	}
	if err := source.listNamespaced(ctx, &statuses, client.MatchingLabels{gitsync.StatusLabel: "true"}); err != nil {
		return nil, err
	}
	byKey := map[client.ObjectKey]gitsync.Status{}
	for i := range statuses.Items {
		byKey[client.ObjectKeyFromObject(&statuses.Items[i])] = gitsync.StatusOf(&statuses.Items[i])
	}
	var items []Item
	for _, config := range configs.Items {
		status := byKey[client.ObjectKey{Namespace: config.Namespace, Name: gitsync.StatusName(config.Name)}]
		item := gitSyncItem(config.Namespace, config.Name, status)
		if item.Level != OK {
			// A status written by daytwo's first release has no since, and a configuration that no operator has seen
			// has no status.
			if item.Since, _ = time.Parse(time.RFC3339, cmp.Or(status.Since, status.FinishedAt)); item.Since.IsZero() {
				item.Since = lastWritten(&config)
			}
		}
		items = append(items, item)
	}
	for i := range configs.Items {
		config := &configs.Items[i]
		seen := byKey[client.ObjectKey{
			Namespace: config.Namespace, Name: gitsync.StatusName(config.Name),
		}].ConfigVersion
		if items[i].Level == OK && seen != "" && seen != config.ResourceVersion {
			items[i].Level, items[i].State, items[i].Since = Waiting, pending, lastWritten(config)
			items[i].Message, items[i].Details = "the operator has not seen the configuration's latest edit", nil
		}
	}
	return items, nil
}

func gitSyncItem(namespace, name string, s gitsync.Status) Item {
	item := Item{
		Kind: "GitSync", Namespace: namespace, Name: name, Level: OK,
		State: cmp.Or(s.ConfigState, gitsync.ConfigUnknown),
	}
	files := "the configuration"
	if s.Commit != "" {
		files = "commit " + gitsync.Short(s.Commit)
	}
	readRecord := fmt.Sprintf("oc extract -n %s configmap/%s --keys=change_record --to=-", namespace,
		gitsync.StatusName(name))
	cause, moreCauses, _ := strings.Cut(s.Error, "\n")
	verdict, _, _ := strings.Cut(s.Plan, "\n")
	details := []string{moreCauses, s.Plan, s.Warnings}
	switch {
	case s.ConfigState == "":
		item.Level, item.Message = Waiting,
			"no operator has seen it yet; one must run with this namespace as its own, or as --gitsync-namespace"
	case s.ConfigState == gitsync.ConfigInvalid:
		item.Level, item.Message, item.Remedy =
			Problem, cause, fmt.Sprintf("oc edit -n %s configmap/%s", namespace, name)
	case s.RunState == gitsync.RunFailed:
		item.Level, item.State, item.Message = Problem, s.RunState, files+": "+cause
		item.Remedy = "fix the cause; the run is made again after retry_interval, or at once on a webhook"
		if s.PartialChanges != "" {
			details = append(details,
				"some changes were made before the failure; partial_changes in the status lists them")
		}
	case s.RunState == gitsync.RunDisabled:
		item.Level, item.State, item.Message = Waiting, "suspended", "nothing runs until the key suspend is removed"
	case s.ConfigState == gitsync.ConfigHeld:
		item.Level, item.Message =
			Waiting, fmt.Sprintf("%s is held for %s", files, strings.ReplaceAll(s.HeldFor, ",", ", "))
		item.Remedy = fmt.Sprintf("push a commit that needs less, or: daytwo approve -n %s %s %s", namespace,
			name, s.HeldID())
		if s.HeldRemovals != "" {
			item.Remedy = fmt.Sprintf("to delete %s: daytwo approve -n %s %s %s", s.HeldRemovals, namespace,
				name, s.HeldID())
		}
		details = []string{strings.Join(HeldLines(s), "\n")}
	case s.ConfigState == gitsync.ConfigCheckFailed:
		item.Level, item.Message, item.Remedy = Waiting, "the cluster differs from "+files, "see how: "+readRecord
	case s.ConfigState == gitsync.ConfigChanged || s.ConfigState == gitsync.ConfigProvisioned:
		item.Message, details = "the cluster matches "+files, []string{verdict, s.Warnings}
		if s.ApprovedCommit == s.Commit && s.Commit != "" {
			details = append(details, "Approved by "+s.Approver())
		}
	default:
		item.Level, item.Message, details = Working, "its next run has not ended yet", nil
	}
	for _, text := range details {
		for line := range strings.Lines(text) {
			item.Details = append(item.Details, strings.TrimSuffix(line, "\n"))
		}
	}
	return item
}

// HeldLines describes a held run for its approver: the commit, the fields that change, and the plan.
func HeldLines(s gitsync.Status) (lines []string) {
	if s.CommitAuthor != "" {
		lines = append(lines, "Commit "+gitsync.DescribeCommit(s.Commit, s.CommitSubject, s.CommitAuthor))
	}
	for _, text := range []string{s.HeldChanges, s.Plan, s.Warnings} {
		if text != "" {
			lines = append(lines, safetext.Lines(text)...)
		}
	}
	if s.PartialChanges != "" {
		lines = append(lines, "some changes were made before it was held; partial_changes in the status lists them")
	}
	return lines
}
