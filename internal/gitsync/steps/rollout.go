package steps

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// rolloutStep is a step that starts a rollout, and its change as the preview found it.
type rolloutStep struct {
	ansible.Step
	change converge.Change
}

// startsRollout reports whether a change belongs to the rollout. A change to only a MachineConfig's disruption policy
// does not, as the rollout waits for the policy.
func (r *Run) startsRollout(c converge.Change) bool {
	if c.Server != "" || r.opts.StartsRollout == nil || !r.opts.StartsRollout(cmp.Or(c.After, c.Before)) {
		return false
	}
	return c.Before == nil || c.After == nil || converge.PolicyToApplyFirst(c.Before, c.After) == nil ||
		!sameState(withPolicyOf(c.Before, c.After), c.After)
}

func withPolicyOf(o, source *unstructured.Unstructured) *unstructured.Unstructured {
	o = o.DeepCopy()
	// An object that came from a server has metadata, and annotations only as a mapping.
	_ = unstructured.SetNestedField(o.Object, source.GetAnnotations()[disruptionpolicy.Annotation], "metadata",
		"annotations", disruptionpolicy.Annotation)
	return o
}

// rollOut runs the steps that start a rollout, after applying their disruption policies.
func (p *pass) rollOut(ctx context.Context) error {
	if len(p.rollout) == 0 {
		return nil
	}
	var allowed []rolloutStep
	for _, s := range p.rollout {
		if p.opts.Allow != nil && !p.opts.Allow(s.change) {
			p.outcome.Skipped = append(p.outcome.Skipped, s.change)
		} else if err := p.sendPolicyAhead(ctx, s); err != nil {
			return p.describe(s.Step, err)
		} else {
			allowed = append(allowed, s)
		}
	}
	if len(allowed) == 0 {
		return nil
	}
	return p.opts.RollOut(ctx, func(ctx context.Context) error {
		p.allowed = true
		for _, s := range allowed {
			if err := p.runWithRetries(ctx, s.Step); err != nil {
				return p.describe(s.Step, err)
			}
		}
		return nil
	})
}

func (p *pass) sendPolicyAhead(ctx context.Context, s rolloutStep) error {
	if s.change.After == nil || converge.PolicyToApplyFirst(s.change.Before, s.change.After) == nil {
		return nil
	}
	if err := p.begin(s.Step); err != nil {
		return err
	}
	live, err := p.get(ctx, s.change.Ref)
	if err != nil {
		return err
	}
	q := request{live: live, object: converge.PolicyToApplyFirst(live, s.change.After)}
	switch {
	case q.object == nil:
		return nil
	case live == nil:
		// Record the placeholder as last applied, so that applying the rest removes the pending role label.
		err = setLastApplied(q.object, q.object.DeepCopy())
	default:
		q, err = patchRequest(q, q.object, "")
	}
	if err != nil {
		return err
	}
	_, err = p.sendAsJudged(ctx, q)
	return err
}

// sameState compares two states of an object apart from their status. Nil stands for one that does not exist.
func sameState(a, b *unstructured.Unstructured) bool {
	a, b = converge.WithoutLastApplied(a), converge.WithoutLastApplied(b)
	if a != nil && b != nil {
		delete(a.Object, "status")
		delete(b.Object, "status")
	}
	return mask.Same(a, b)
}
