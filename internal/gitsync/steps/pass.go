package steps

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// How long a write may take to have its effect on later steps.
const (
	// grantDelay is for a new project, account or binding to be honoured.
	grantDelay = 10 * time.Second
	// kindDelay is for a new kind to be served.
	kindDelay = time.Minute

	maxConflicts = 5
)

// pass is one walk over the steps.
type pass struct {
	*Run
	previewing bool
	outcome    converge.Outcome
	effects    map[string]*effects
	// expected has the state that each object with a judged change must still be in when it is written.
	expected map[objectKey]*unstructured.Unstructured
	// allowed says that Options.Allow has passed all the steps that are left.
	allowed bool

	// The remaining fields are for the current step. client and cluster are for the cluster that it acts on.
	step    ansible.Step
	client  client.Client
	cluster *effects
	// dependent is set if the step depends on an object that the preview has only forecast.
	dependent bool
	// unreadable is the reason why the step's object could not be read, if any.
	unreadable string
	// conflicts counts how often another writer changed the step's object during the step.
	conflicts int
}

// effects is what a pass has done to one cluster, or would have.
type effects struct {
	// forecast has each object that the preview would have written, and nil for one that it would have deleted.
	forecast map[converge.Ref]*unstructured.Unstructured
	// forecastBindings lists the role bindings among them by namespace.
	forecastBindings map[string][]converge.Ref
	// installing says that an operator or API server is being installed, which may bring any kind.
	installing bool
	// newNamespaces and definedKinds are created by this pass. A kind's value is true if it is namespaced.
	newNamespaces map[string]bool
	definedKinds  map[schema.GroupKind]bool
	// pending says by when the permissions and kinds that it has written will be in effect.
	pending apply.Propagation
}

func (r *Run) newPass(previewing bool, watch map[converge.Ref]string) *pass {
	return &pass{
		Run: r, previewing: previewing, outcome: converge.Outcome{Watch: watch}, effects: map[string]*effects{},
	}
}

// server is empty for the cluster that the run is in.
func (p *pass) server() string {
	if p.step.Connection == nil {
		return ""
	}
	return p.step.Connection.Server
}

func (p *pass) begin(step ansible.Step) (err error) {
	p.step, p.dependent, p.unreadable = step, false, ""
	if p.cluster = p.effects[p.server()]; p.cluster == nil {
		p.cluster = &effects{
			forecast: map[converge.Ref]*unstructured.Unstructured{}, forecastBindings: map[string][]converge.Ref{},
			newNamespaces: map[string]bool{}, definedKinds: map[schema.GroupKind]bool{},
		}
		p.effects[p.server()] = p.cluster
	}
	p.client, err = p.connect(step.Connection)
	return err
}

func (p *pass) runStep(ctx context.Context, step ansible.Step) error {
	switch err := p.begin(step); {
	case err != nil:
		return err
	case step.Resource != nil:
		return p.resource(ctx, step.Resource)
	case step.Project != nil:
		return p.project(ctx, step.Project)
	case step.Group != nil:
		return p.group(ctx, step.Group)
	case step.Binding != nil:
		return p.binding(ctx, step.Binding)
	}
	return errors.New("the step asks for nothing")
}

var errChangedMeanwhile = errors.New("it was changed while it was being compared")

// runWithRetries runs a step, and retries after a conflict, or while an earlier write has yet to take effect. Every
// step starts by reading, so the work of an earlier try is not repeated.
func (p *pass) runWithRetries(ctx context.Context, step ansible.Step) error {
	p.conflicts = 0
	return apply.Retry(ctx, p.opts.Clock, func() error { return p.runStep(ctx, step) }, func(err error) bool {
		if errors.Is(err, errChangedMeanwhile) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			p.conflicts++
			return p.conflicts <= maxConflicts
		}
		return !p.previewing && p.cluster.pending.MayBePending(err, p.opts.Clock.Now())
	})
}

// recordChange records how a change may affect later steps.
func (e *effects) recordChange(c converge.Change, now time.Time) {
	if c.After == nil {
		return
	}
	granted, served := now.Add(grantDelay), now.Add(kindDelay)
	switch c.GVK.Group {
	case rbacv1.GroupName, "user.openshift.io", "security.openshift.io":
		e.pending.AccessGrantedBy = granted
	case "operators.coreos.com", "apiregistration.k8s.io":
		e.installing, e.pending.KindsServedBy = true, served
	}
	if kind, namespaced, ok := ansible.DefinedKind(c.After); ok {
		e.definedKinds[kind], e.pending.KindsServedBy = namespaced, served
	}
	switch kind := c.GVK.GroupKind(); {
	case c.Before != nil:
	case kind == converge.NamespaceKind.GroupKind() || kind.Group == converge.ProjectKind.Group:
		e.newNamespaces[c.Name], e.pending.AccessGrantedBy = true, granted
	case kind == schema.GroupKind{Kind: "ServiceAccount"}:
		e.pending.AccessGrantedBy = granted
	}
}

// addForecast records what the preview would have written.
func (e *effects) addForecast(ref converge.Ref, obj *unstructured.Unstructured) {
	if _, known := e.forecast[ref]; !known && ref.GVK.Group == rbacv1.GroupName &&
		strings.HasSuffix(ref.GVK.Kind, "Binding") {
		e.forecastBindings[ref.Namespace] = append(e.forecastBindings[ref.Namespace], ref)
	}
	e.forecast[ref] = obj
}

var templateKind = schema.GroupVersionKind{Group: "template.openshift.io", Version: "v1", Kind: "Template"}

// expand processes a Template that lives in the cluster, or that an earlier step puts there.
// It happens once, so the values that are generated are the same in both passes.
func (p *pass) expand(ctx context.Context, step ansible.Step) ([]ansible.Step, error) {
	if err := p.begin(step); err != nil {
		return nil, err
	}
	template, err := p.get(ctx, converge.Ref{
		GVK: templateKind, Namespace: step.Template.Namespace, Name: step.Template.Name,
	})
	switch {
	case err != nil:
		return nil, explain(err)
	case p.unreadable != "":
		return nil, errors.New(p.unreadable)
	case template == nil:
		return nil, errors.New("it does not exist; check its name and namespace, or commit it and name it under file")
	}
	steps, err := step.Expand(template)
	if err != nil {
		return nil, configError{err}
	}
	contents, err := json.Marshal([]any{
		p.outcome.Templates, template.Object["objects"], template.Object["parameters"], template.Object["labels"],
	})
	p.outcome.Templates = fmt.Sprintf("%x", sha256.Sum256(contents))
	return steps, err
}

// explain adds the remedy to the commonest failures.
func explain(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; check apiVersion and kind, or install the CustomResourceDefinition in an earlier step",
			err)
	}
	return err
}
