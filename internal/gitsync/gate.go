package gitsync

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// gatedDigest is what a hold is for: the output, and what the Templates that it names hold in the cluster.
func gatedDigest(output, templates string) string {
	if templates == "" {
		return output
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(output+templates)))
}

func parseGate(cm *corev1.ConfigMap) (g guard.Gate, err error) {
	g.Harmless = strings.Fields(strings.ReplaceAll(cm.Data["harmless_kinds"], ",", " "))
	var unreadable error
	g.Approval, unreadable = parseApproval(cm)
	level, set := cm.Data["max_disruption"]
	if !set {
		return g, nil // Without a limit, an approval that cannot be read stops no run.
	}
	if g.Limit, err = guard.ParseLimit(strings.TrimSpace(level)); err != nil {
		return g, keyError("max_disruption", err)
	}
	return g, keyError("annotation "+ApprovalAnnotation, unreadable)
}

func checkVersion(found, known int) error {
	if found > known {
		return fmt.Errorf("it has version %d, and this daytwo reads up to %d; upgrade daytwo, or remove it", found,
			known)
	}
	return nil
}

// planning lets two plans be made at a time. Each holds every node and pod in memory, and one push can reach many
// configurations at once.
var planning = make(chan struct{}, 2)

// judge puts the writes of a preview to the gate, and keeps the stored hold in step with the answer. So a hold has
// ended before the first write that is not its own, whenever the process dies.
func (r *Runner) judge(ctx context.Context, req Request, preview converge.Outcome) (j guard.Judgement, err error) {
	c := guard.Case{Output: gatedDigest(req.Output.Digest, preview.Templates), Writes: writesOf(preview.InOrder())}
	if c.Open, err = r.Store.OpenHold(ctx); err != nil {
		return j, err
	}
	inherited := req.Gate.Approval.Version == 1 && !req.Repair
	if inherited {
		if c.NeverHeldOrApplied, err = r.Store.hasNoRecordOf(ctx, req.Output); err != nil {
			return j, err
		}
	}
	if req.Gate.Plans(c.Writes) {
		select {
		case planning <- struct{}{}:
			defer func() { <-planning }()
		case <-ctx.Done():
			return j, context.Cause(ctx)
		}
		if c.State, err = kube.ReadCluster(ctx, r.Client, r.Clock, plan.Kinds()); err != nil {
			return j, fmt.Errorf("reading the cluster for the plan: %w", err)
		}
		// A run with a store is the operator's own. It starts no rollout until the policy is in force, and so needs no
		// Lease as proof.
		c.State.OperatorAlive = c.State.OperatorAlive || r.Store != nil
	}
	c.Now = r.Clock.Now()
	if j = req.Gate.Judge(c); req.Behind {
		return j, nil
	}
	if inherited && j.Hold == nil {
		// Otherwise a revert to its output would make the approval valid again.
		return j, r.Store.endHold(ctx)
	}
	return j, r.Store.saveHold(ctx, j.Hold)
}

// consumeApproval takes the writes that were made out of a released hold, and ends it if the run is complete.
func (r *Runner) consumeApproval(ctx context.Context, hold *guard.Hold, made []converge.Change, complete bool) error {
	if hold = hold.After(writesOf(made)); complete {
		hold = nil
	}
	ctx, cancel := converge.WithGrace(ctx, r.Clock)
	defer cancel()
	return r.Store.saveHold(ctx, hold)
}

func writeOf(c converge.Change) guard.Write {
	w := guard.Write{ID: c.ID(), Source: c.Source, Before: c.Before, After: c.After, Server: c.Server}
	w.WeakensGate, w.NeedsConsent = weakensGate(c), c.NeedsConsent
	if c.Before != nil && c.After != nil && converge.IsPending(c.Before) {
		// An interrupted run has sent its policy ahead. The MachineConfig itself is still to be made.
		w.Before = nil
	}
	return w
}

// weakensGate says how a change weakens the gate of a configuration, such as the one that makes it, or is "".
func weakensGate(c converge.Change) string {
	if c.Before == nil || c.After == nil || c.GVK.GroupKind() != (schema.GroupKind{Kind: "ConfigMap"}) ||
		c.Before.GetLabels()[ConfigLabel] != "true" {
		return ""
	}
	gateOf := func(o *unstructured.Unstructured) guard.Gate {
		cm := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: o.GetAnnotations()}}
		cm.Data, _, _ = unstructured.NestedStringMap(o.Object, "data")
		gate, _ := parseGate(&cm) // One that is invalid lets nothing run, and has the strictest limit.
		return gate
	}
	switch was, is := gateOf(c.Before), gateOf(c.After); {
	case is.Approval.Hold != "" && is.Approval.Hold != was.Approval.Hold,
		is.Approval.Version == 1 && !reflect.DeepEqual(is.Approval, was.Approval):
		return "its hold is approved"
	case was.Limit == guard.NoLimit:
	case is.Limit.Exceeds(was.Limit):
		return "its max_disruption is raised"
	case slices.ContainsFunc(is.Harmless, func(kind string) bool { return !slices.Contains(was.Harmless, kind) }):
		return "its harmless_kinds grow"
	}
	return ""
}

func writesOf(changes []converge.Change) []guard.Write {
	writes := make([]guard.Write, len(changes))
	for i, c := range changes {
		writes[i] = writeOf(c)
	}
	// Commands that are carried out in one write share its objects.
	return slices.Compact(writes)
}

// CanAffectNodes says whether a change is among those that the gate judges.
func CanAffectNodes(c converge.Change) bool { return writeOf(c).MayAffectNodes() }
