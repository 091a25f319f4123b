package status

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

var rolloutLevels = map[v1alpha1.RolloutState]Level{
	v1alpha1.RolloutIdle:    OK,
	v1alpha1.RolloutRolling: Working, v1alpha1.RolloutInCanary: Working, v1alpha1.RolloutSoaking: Working,
	v1alpha1.RolloutCanaryFailed: Problem, v1alpha1.RolloutBlocked: Problem,
}

// rolloutItems shows each pool that a RolloutPolicy names.
func rolloutItems(ctx context.Context, source Source) ([]Item, error) {
	var policies v1alpha1.RolloutPolicyList
	if err := source.List(ctx, &policies); err != nil {
		return nil, err
	}
	var items []Item
	for _, policy := range policies.Items {
		ready := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.RolloutPolicyReady)
		item := Item{Kind: "RolloutPolicy", Name: policy.Name}
		switch {
		case ready == nil || policy.Status.ObservedGeneration != policy.Generation:
			item.Level, item.State, item.Message, item.Since =
				Waiting, pending, "The operator has not seen this spec yet.", lastWritten(&policy)
		case ready.Status == metav1.ConditionTrue:
		case ready.Reason == "WebhookNotReady":
			item.Level, item.State, item.Message, item.Since =
				Waiting, ready.Reason, ready.Message, ready.LastTransitionTime.Time
		case ready.Reason != "PoolNotFound": // The missing pool has an item that reports this.
			item.Level, item.State, item.Message, item.Since =
				Problem, ready.Reason, ready.Message, ready.LastTransitionTime.Time
			item.Remedy = "oc edit rolloutpolicy " + policy.Name
		}
		if item.Level != "" {
			items = append(items, item)
		}
		for _, pool := range policy.Status.Pools {
			guarded := rolloutItem(policy.Name, pool)
			if guarded.Level != OK {
				guarded.Since = cmp.Or(pool.Since.Time,
					lastTransition(policy.Status.Conditions, v1alpha1.RolloutPolicyReady))
			}
			if len(pool.Needs) > 0 {
				guarded.Details = append(guarded.Details, RolloutCommits(ctx, source, pool)...)
			}
			items = append(items, guarded)
		}
	}
	return items, nil
}

func rolloutItem(policy string, pool v1alpha1.GuardedPool) Item {
	item := Item{
		Kind: "Rollout", Name: pool.Pool, Level: rolloutLevels[pool.State], State: string(pool.State),
		Message: pool.Message, Remedy: pool.Remedy,
	}
	switch {
	case pool.State == v1alpha1.RolloutUnguarded && pool.Remedy != "":
		item.Level = Problem
	case item.Level == "":
		item.Level = Waiting
	case item.Level == OK:
		item.Message += "; RolloutPolicy " + policy + " guards it"
	}
	if pool.Rollout == "" {
		return item
	}
	item.Details = append(RolloutCauses(pool), fmt.Sprintf("Target: %s, under RolloutPolicy %s", pool.Target, policy))
	if a := pool.Approval; a != nil {
		item.Details = append(item.Details, "Approved by "+rollout.Approver(*a))
	}
	if pool.Estimate != "" {
		item.Details = append(item.Details, "Estimate: "+pool.Estimate)
	}
	return item
}

// RolloutCauses returns a line for each difference behind a rollout, and for each setting that changes.
func RolloutCauses(pool v1alpha1.GuardedPool) []string {
	var lines []string
	for _, cause := range pool.Causes {
		line := cause.Subject + " " + cause.Op
		if len(cause.Objects) > 0 {
			line += " by " + safetext.List(cause.Objects, model.MaxListed)
		}
		if len(cause.Actions) > 0 {
			line += ": " + strings.Join(cause.Actions, ", ")
		}
		lines = append(lines, line)
	}
	return append(lines, fielddiff.Lines(pool.Changes)...)
}

// RolloutCommits names the commits from which Git sync last applied the objects behind a rollout. It names none to a
// user who may not read Git sync's statuses.
func RolloutCommits(ctx context.Context, source Source, pool v1alpha1.GuardedPool) (lines []string) {
	behind := map[string]bool{}
	if ref := rollout.Ref(pool.Pool); ref.IsWorkerPool() {
		behind["WorkerPool "+cluster.MachineNamespace+"/"+ref.Name()] = true
	}
	for _, cause := range pool.Causes {
		for _, name := range cause.Objects {
			behind[strings.TrimSuffix(name, " (gone)")] = true
		}
	}
	var statuses corev1.ConfigMapList
	if source.listNamespaced(ctx, &statuses, client.MatchingLabels{gitsync.StatusLabel: "true"}) != nil {
		return nil
	}
	for i := range statuses.Items {
		stored := &statuses.Items[i]
		for _, c := range gitsync.StatusOf(stored).Commits() {
			if behind[c.Object] {
				lines = append(lines, safetext.Line(fmt.Sprintf("%s: commit %s, applied by Git sync %s/%s at %s",
					c.Object, c, stored.Namespace, strings.TrimSuffix(stored.Name, gitsync.StatusName("")),
					explain.FormatTime(c.At))))
			}
		}
	}
	return lines
}
