// Package steps carries out the steps of a rendered openshift-provision configuration.
//
// A run has two passes over the same code. The preview only reads and sends dry runs, and remembers what it would have
// written, so that later steps see it. The second pass goes back to the steps that had something to do.
package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// Options adds what only steps need.
type Options struct {
	converge.Options
	// Config gives the cluster's address and CA to steps that bring a token of their own. Its credentials are never
	// used.
	Config *rest.Config
	// IsOtherConfiguration, if set, says whether a field manager is that of another configuration, whose fields are to
	// stay.
	IsOtherConfiguration func(ctx context.Context, manager string) (bool, error)
	// StartsRollout, if set, picks the objects that are written last and together.
	StartsRollout func(*unstructured.Unstructured) bool
}

// Run is a configuration that has been compared with the cluster.
type Run struct {
	opts    Options
	clients map[ansible.Connection]client.Client
	// steps has the rendered steps, and those expanded from Templates in the cluster.
	steps []ansible.Step
	// pending are the steps that may have something to write, apart from those of the rollout.
	pending []ansible.Step
	rollout []rolloutStep
	preview converge.Outcome
	// stop is the failure at which the preview ended, if it did.
	stop error
	// lastRead is the live object of the current step, which a server's error may quote.
	lastRead *unstructured.Unstructured
}

// Prepare compares the steps with the cluster, and writes nothing. It fails if an object is not valid, so that a broken
// commit changes nothing. A step that fails for a reason in the cluster, such as a refusal, is reported by Preview and
// Apply.
func Prepare(ctx context.Context, result *ansible.Result, opts Options) (*Run, error) {
	opts.Namespace = cmp.Or(opts.Namespace, "default")
	r := &Run{opts: opts, clients: map[ansible.Connection]client.Client{}, steps: slices.Clip(result.Steps)}
	p := r.newPass(true, map[converge.Ref]string{})
	err := r.previewSteps(ctx, p, result.Steps)
	if abortsRun(err) {
		return nil, err
	}
	r.preview, r.stop = p.outcome, err
	return r, nil
}

func (r *Run) previewSteps(ctx context.Context, p *pass, steps []ansible.Step) error {
	for _, step := range steps {
		if step.Template != nil {
			expanded, err := p.expand(ctx, step)
			if err != nil {
				return r.describe(step, err)
			}
			r.steps = append(r.steps, expanded...)
			if err := r.previewSteps(ctx, p, expanded); err != nil {
				return err
			}
			continue
		}
		before := len(p.outcome.Changes)
		if err := p.runWithRetries(ctx, step); err != nil {
			return r.describe(step, err)
		}
		switch changes := p.outcome.Changes[before:]; {
		case len(changes) > 0 && (r.startsRollout(changes[0]) || r.inRollout(changes[0])):
			changes[0].WithRollout = true
			r.rollout = append(r.rollout, rolloutStep{step, changes[0]})
		case len(changes) > 0:
			r.pending = append(r.pending, step)
		case p.dependent && (step.Resource == nil || plan.HarmlessToApply(step.Resource.Object)):
			// A step that depends on a forecast may still have work to do, as a new project comes with its own objects.
			// If that work could affect nodes it waits for the next run, whose preview shows it to the gate.
			r.pending = append(r.pending, step)
		}
	}
	return nil
}

// inRollout reports whether the rollout already has a step for the object. Later steps on it join too, to keep their
// order.
func (r *Run) inRollout(c converge.Change) bool {
	return c.Server == "" && slices.ContainsFunc(r.rollout, func(s rolloutStep) bool { return s.change.Ref == c.Ref })
}

// Preview returns all that Apply would write or delete, and the failure at which it would stop. It makes no request.
func (r *Run) Preview() (converge.Outcome, error) { return r.preview, r.stop }

// Apply makes the changes in order, those that start a rollout last, and stops at the first failure. The outcome then
// has those that were made.
func (r *Run) Apply(ctx context.Context) (converge.Outcome, error) {
	p := r.newPass(false, maps.Clone(r.preview.Watch))
	p.outcome.Warnings, p.expected = r.preview.Warnings, initialStates(r.preview.Changes, r.opts.Judged)
	for _, step := range r.pending {
		if err := p.runWithRetries(ctx, step); err != nil {
			return p.outcome, r.describe(step, err)
		}
	}
	err := p.rollOut(ctx)
	return p.outcome, cmp.Or(err, r.stop)
}

// configError marks a mistake in the configuration that no state of the cluster can fix.
type configError struct{ error }

func (e configError) Unwrap() error { return e.error }

// abortsRun reports whether a preview error must stop the whole run, including the steps before the one that failed.
func abortsRun(err error) bool {
	_, broken := errors.AsType[configError](err)
	return broken || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// describe names the file and the subject of a failed step, and takes every Secret value out of the cause.
func (r *Run) describe(step ansible.Step, err error) error {
	var secrets mask.Secrets
	for _, s := range r.steps {
		if s.Resource != nil {
			secrets.AddObject(s.Resource.Object.Object)
		}
		if s.Connection != nil {
			secrets.Add(s.Connection.Token)
		}
	}
	if r.lastRead != nil {
		secrets.AddObject(r.lastRead.Object)
	}
	return fmt.Errorf("%s: %s: %w", step.Source, subjectOf(step), secrets.MaskError(err))
}

func subjectOf(step ansible.Step) string {
	switch {
	case step.Project != nil:
		return "project " + step.Project.Name
	case step.Group != nil:
		return "Group " + step.Group.Name
	case step.Template != nil:
		return "Template " + step.Template.Namespace + "/" + step.Template.Name
	case step.Binding != nil && step.Namespace != "":
		return "role " + step.Binding.Role.Name + " in project " + step.Namespace
	case step.Binding != nil:
		return "cluster role " + step.Binding.Role.Name
	case step.Resource != nil:
		id := object.IDOf(step.Resource.Object)
		id.Namespace = cmp.Or(id.Namespace, step.Namespace)
		return id.String()
	}
	return "an empty step"
}
