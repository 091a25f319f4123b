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

// gatedDigest returns the digest that a hold is bound to. It covers the output and the in-cluster Templates it uses.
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

// planSlots allows two plans at a time. Each has every node and pod in memory, and one push can start runs of many
// configurations at once.
var planSlots = make(chan struct{}, 2)

// judge asks the gate about the writes of a preview, and stores the resulting hold, or that there is none. So an old
// hold is closed before any write that it does not cover, even if the process is killed.
func (r *Runner) judge(ctx context.Context, req Request, preview converge.Outcome) (j guard.Judgement, err error) {
	c := guard.GateInput{Output: gatedDigest(req.Output.Digest, preview.Templates), Writes: writesOf(preview.InOrder())}
	if c.Open, err = r.Store.OpenHold(ctx); err != nil {
		return j, err
	}
	inherited := req.Gate.Approval.Version == 1 && !req.Repair
	if inherited {
		if c.NeverHeldOrApplied, err = r.Store.neverHeldOrApplied(ctx, req.Output); err != nil {
			return j, err
		}
	}
	if req.Gate.NeedsPlan(c.Writes) {
		select {
		case planSlots <- struct{}{}:
			defer func() { <-planSlots }()
		case <-ctx.Done():
			return j, context.Cause(ctx)
		}
		if c.State, err = kube.ReadCluster(ctx, r.Client, r.Clock, plan.Kinds()); err != nil {
			return j, fmt.Errorf("reading the cluster for the plan: %w", err)
		}
		// A run with a store is made by the operator. It starts no rollout until the disruption policy is in force, so
		// it needs no Lease to prove that the operator is alive.
		c.State.OperatorAlive = c.State.OperatorAlive || r.Store != nil
	}
	c.Now = r.Clock.Now()
	if j = req.Gate.Judge(c); req.KeepsHold {
		return j, nil
	}
	if inherited && j.Hold == nil {
		// Otherwise reverting to the approved output would make the version 1 approval valid again.
		return j, r.Store.endHold(ctx)
	}
	return j, r.Store.saveHold(ctx, j.Hold)
}

// consumeApproval removes the completed writes from a released hold, and closes the hold if the run is complete.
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
	if c.Before != nil && c.After != nil && converge.IsPolicyPlaceholder(c.Before) {
		// An interrupted run has created only a placeholder with the policy, so the MachineConfig counts as new.
		w.Before = nil
	}
	return w
}

// weakensGate returns how a change weakens the gate of a configuration, the running one included, or "".
func weakensGate(c converge.Change) string {
	if c.Before == nil || c.After == nil || c.GVK.GroupKind() != (schema.GroupKind{Kind: "ConfigMap"}) ||
		c.Before.GetLabels()[ConfigLabel] != "true" {
		return ""
	}
	gateOf := func(o *unstructured.Unstructured) guard.Gate {
		cm := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: o.GetAnnotations()}}
		cm.Data, _, _ = unstructured.NestedStringMap(o.Object, "data")
		gate, _ := parseGate(&cm) // An invalid gate blocks all runs, and parses as the strictest limit.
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
	// Several commands can share one write. They have the same Before and After, and so are duplicates here.
	return slices.Compact(writes)
}

// CanAffectNodes says whether a change is among those that the gate judges.
func CanAffectNodes(c converge.Change) bool { return writeOf(c).MayAffectNodes() }
