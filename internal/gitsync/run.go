package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/gitsync/steps"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Runner carries out the runs of one configuration, one at a time.
type Runner struct {
	// Client makes every call of a run. It is uncached and has daytwo's scheme.
	Client client.Client
	Clock  clock.Clock
	// Config gives the cluster's address and CA, for steps that bring a token of their own.
	Config *rest.Config
	// Namespace is the default for objects without one.
	Namespace string
	// Manager is the configuration's field manager. If it is empty, each object is applied as its current manager.
	Manager string
	// Store keeps the inventory, the open hold and the last applied output. Without one, nothing is pruned or approved.
	Store *Store

	damper apply.Damper
}

// Request is one run.
type Request struct {
	Output *Output
	// Check finds the differences and writes nothing.
	Check bool
	Gate  guard.Gate
	// Path is the path that daytwo sync --check has rendered. The check then also finds what a configuration of that
	// path would prune.
	Path string
	// Repair is set if the output was applied before, so that each write corrects drift. A repair prunes nothing.
	Repair bool
	// KeepsHold lets the run use the open hold, but not replace it. It is set for a trial judgement, and for a repair
	// of an older output while a newer one is held or broken.
	KeepsHold bool
	// Only, if not nil, restricts a run of manifests to these objects.
	Only map[converge.Ref]bool
}

// Result is what a run did or, if it was not admitted, what it would have done.
type Result struct {
	converge.Outcome
	// Plan is what the changes mean for nodes. It is nil if none of them can affect nodes.
	Plan *plan.Plan
	// Hold is set if the gate does not let the changes pass.
	Hold *guard.Hold
	// Admitted says that the output passed the dry run and the gate.
	Admitted bool
	// EverAdmitted is set if any attempt was admitted, even if the last was not. Drift is then repaired towards this
	// output.
	EverAdmitted bool
	// Written are the changes that any attempt made, whether or not the last attempt was admitted.
	Written []converge.Change
	// RetryAt is when the writes that were postponed, in a fight with another controller, may be made.
	RetryAt time.Time
	// Obstacles are not looked for in a repair.
	Obstacles Obstacles
}

// Run makes the cluster equal to an output. No secret is in its error or its warnings.
func (r *Runner) Run(ctx context.Context, req Request) (Result, error) {
	result, err := r.attempt(ctx, req)
	for retries := 3; retries > 0 && errors.Is(err, apply.ErrChanged); retries-- {
		earlier := result
		result, err = r.attempt(ctx, req)
		result = result.after(earlier)
	}
	// With an object that may or may not need pruning, a run cannot report that the cluster matches the files.
	if len(result.Undecided) > 0 && err == nil && result.Hold == nil && (!req.Check || len(result.Changes) == 0) {
		err = errors.Join(result.Undecided...)
	} else {
		for _, undecided := range result.Undecided {
			result.Warnings = append(result.Warnings, undecided.Error())
		}
	}
	if !req.Repair {
		err = r.findObstacles(ctx, req, &result, err)
	}
	for _, fight := range r.damper.Damped(r.Clock.Now()) {
		result.Warnings = append(result.Warnings, fight.Error())
	}
	for i, warning := range result.Warnings {
		result.Warnings[i] = mask.Text(warning)
	}
	return result, mask.Error(err)
}

// after adds to a result the writes of the attempt before it.
func (r Result) after(earlier Result) Result {
	r.EverAdmitted, r.Written = r.EverAdmitted || earlier.EverAdmitted, slices.Concat(earlier.Written, r.Written)
	if r.Admitted {
		r.Changes = r.Written
	}
	return r
}

func (r *Runner) attempt(ctx context.Context, req Request) (result Result, err error) {
	pace := &pacer{clock: r.Clock, damper: &r.damper, cause: apply.Cause{Overwritten: req.Repair}, manager: r.Manager}
	run, warnings, err := r.prepare(ctx, req, pace.allow)
	if err != nil {
		return Result{}, err
	}
	defer func() {
		result.Warnings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(result.Warnings, warnings))))
	}()

	// With openshift-provision, the steps before one that the cluster rejects are still carried out.
	var refusal error
	if result.Outcome, refusal = run.Preview(); refusal != nil && (req.Check || len(result.Changes) == 0) {
		return result, refusal
	}
	turn, err := r.awaitTurn(ctx, req, result.Outcome)
	if err != nil {
		return Result{}, err
	}
	defer turn.end()
	judgement, err := r.judge(ctx, req, result.Outcome)
	if err != nil {
		return Result{}, err
	}
	if result.Plan = judgement.Plan; !judgement.Passes() {
		result.Hold, warnings = judgement.Hold, append(warnings, consentWarnings(judgement.Hold)...)
	}
	partly, err := r.leaveOutRemovals(ctx, req, run, result)
	if err != nil {
		return Result{}, err
	}
	if req.Check || result.Hold != nil && !partly {
		if refusal != nil {
			warnings = append(warnings, "once released, the run will fail at "+refusal.Error())
		}
		return result, nil
	}

	turnWarnings, err := turn.claim(ctx)
	if err != nil {
		return Result{}, err
	}
	warnings = append(warnings, turnWarnings...)

	// Stored before the first write: after a kill, repairs must finish this output, not undo half of it.
	if r.Store != nil && !req.Repair {
		notStored, err := r.Store.saveOutput(ctx, req.Output)
		if err != nil {
			return Result{}, err
		}
		warnings = append(warnings, notStored...)
	}
	warnings = append(warnings, r.forwardApproval(ctx, req, judgement)...)
	pace.decide(result.Changes)
	done, err := run.Apply(ctx)
	if partly && err == nil {
		return r.holdRemovals(ctx, req, result, done.Changes)
	}
	result.Outcome, result.Hold = done, nil
	result.Admitted, result.EverAdmitted, result.Written, result.RetryAt = true, true, result.Changes, pace.retryAt
	if judgement.Released {
		complete := err == nil && len(result.Skipped) == 0 && !req.KeepsHold
		err = errors.Join(err, r.consumeApproval(ctx, judgement.Hold, result.Changes, complete))
	}
	return result, err
}

func (r *Runner) prepare(
	ctx context.Context, req Request, allow func(converge.Change) bool,
) (run converge.Run, warnings []string, err error) {
	keeper := newKeeper(ctx, r.Client, req.Output)
	options := converge.Options{
		Client: r.Client, Clock: r.Clock, Namespace: r.Namespace, FieldManager: r.Manager,
		Keep: keeper.keep, Allow: allow,
		Judged:      func(c converge.Change) bool { return writeOf(c).NeedsPrecondition() },
		AwaitPolicy: func(ctx context.Context) error { return r.awaitPolicy(ctx, req.Output) },
	}
	if req.Output.Provision != nil {
		warnings, options.FieldManager = req.Output.Provision.Warnings, cmp.Or(r.Manager, SharedManager)
		run, err = steps.Prepare(ctx, req.Output.Provision, steps.Options{
			Options: options, Config: r.Config, IsOtherConfiguration: r.isOtherConfiguration,
			StartsRollout: func(o *unstructured.Unstructured) bool { return stageOf(o).rollsOut() },
		})
	} else {
		warnings = req.Output.Unreadable
		run, err = preparePath(ctx, req, options, r.Store)
	}
	return run, slices.Concat(warnings, keeper.notes), errors.Join(err, keeper.err)
}

// Describe names a change in one line, as in "apply ConfigMap shop/settings".
func Describe(c converge.Change) string {
	if c.Command != "" {
		return mask.Text(c.Command)
	}
	return fmt.Sprintf("%s %s", c.Action, c.ID())
}
