package gitsync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// policyManager owns a MachineConfig's policy annotation, which is applied first, until the rest is applied.
	policyManager = SharedManager + "-policy"
	policyTimeout = 2 * time.Minute
)

// sendPoliciesAhead applies the disruption policy annotations of MachineConfigs before the rest of their content.
func (p *pathRun) sendPoliciesAhead(ctx context.Context, coming []*item) error {
	for _, it := range coming {
		if ahead := converge.PolicyToApplyFirst(it.seen, it.desired); ahead != nil {
			reply, err := p.applyAsJudged(ctx, p.applier(policyManager), it, ahead)
			if err != nil {
				return p.explain(it, err)
			}
			it.observe(reply)
		}
	}
	return nil
}

// awaitPolicy waits until the disruption policy that the plan assumed is in force on the cluster.
func (r *Runner) awaitPolicy(ctx context.Context, output *Output) error {
	start := r.Clock.Now()
	for delays := backoff.New(50*time.Millisecond, 2*time.Second); ; {
		pending, err := pendingPolicy(ctx, r.Client, output)
		if pending == "" || err != nil {
			return err
		}
		if r.Clock.Since(start) <= policyTimeout {
			if backoff.Sleep(ctx, r.Clock, delays.Step(), nil); ctx.Err() == nil {
				continue
			}
		}
		return fmt.Errorf("no MachineConfig was applied, as the disruption policy is not in force yet: %s", pending)
	}
}

// pendingPolicy says what the policy in force still lacks, or "".
func pendingPolicy(ctx context.Context, c client.Reader, output *Output) (string, error) {
	state, err := kube.ReadPolicy(ctx, c)
	if err != nil {
		return "", fmt.Errorf("reading the disruption policy: %w", err)
	}
	state.Unread = slices.DeleteFunc(state.Unread, func(u cluster.Unread) bool { return u.Kind == "Infrastructure" })
	if len(state.Unread) > 0 && slices.ContainsFunc(output.List().Items, carriesPolicy) {
		return "", fmt.Errorf("no MachineConfig was applied, as the account cannot see whether the disruption policy "+
			"is in force; grant it %s", state.Unread[0].Permission)
	}
	if len(state.Unread) > 0 {
		return "", nil
	}
	version, err := mco.RunningVersion(state.ClusterVersion)
	if err != nil {
		version = mco.Newest // as the plan assumes
	}
	return disruptionpolicy.Pending(version, state), nil
}

func carriesPolicy(o unstructured.Unstructured) bool {
	_, inSpec, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "nodeDisruptionPolicy")
	_, annotated := o.GetAnnotations()[disruptionpolicy.Annotation]
	return inSpec || annotated
}
