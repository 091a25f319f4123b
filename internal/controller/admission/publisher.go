package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crhandler "sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	fieldManager   = "espejote-webhook-controller"
	injectCABundle = "service.beta.openshift.io/inject-cabundle"

	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"

	// maxWarnings limits the events of one reconcile, so that sending them does not delay the next change.
	maxWarnings = 10
)

// publisher reconciles the two webhook configurations. A request's name is the kind, so a failure with one
// configuration does not block the other.
type publisher struct {
	client  client.Client
	writer  *apply.Writer
	health  feature.Health
	clock   clock.PassiveClock
	name    string
	service Service
	// states holds, by kind and name, what is known of each entry.
	states map[string]map[string]*entryState
}

// entryState is what is known about one version of one webhook entry.
type entryState struct {
	hook hook
	// accepted or refusal is set once the API server has seen it.
	accepted bool
	refusal  string
	// reported is the reason for leaving the entry out that was last sent to its owner in an event.
	reported string
}

// Cache confines the watches to the two configurations of that name.
func Cache(name string) cache.Options {
	// Keep managedFields, which the writer needs to detect a fight with another field manager.
	named := cache.ByObject{
		Field:     fields.OneTermEqualSelector("metadata.name", name),
		Transform: func(obj any) (any, error) { return obj, nil },
	}
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&registrationv1.MutatingWebhookConfiguration{}:   named,
		&registrationv1.ValidatingWebhookConfiguration{}: named,
	}}
}

// Publish adds the controller of the two configurations called name.
func Publish(mgr manager.Manager, env feature.Env, name string, service Service) error {
	p := &publisher{
		client: mgr.GetClient(), health: env.Health, clock: env.Clock,
		writer: apply.NewWriter(mgr.GetClient(), apply.NewOwnWrites(env.Clock)),
		name:   name, service: service, states: map[string]map[string]*entryState{},
	}
	both := crhandler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{
			{NamespacedName: client.ObjectKey{Name: mutatingKind}},
			{NamespacedName: client.ObjectKey{Name: validatingKind}},
		}
	})
	return builder.ControllerManagedBy(mgr).Named("admission").
		WithOptions(feature.ControllerOptions()).
		Watches(&v1alpha1.Admission{}, both).
		Watches(&v1alpha1.ClusterAdmission{}, both).
		Watches(&registrationv1.MutatingWebhookConfiguration{}, both).
		Watches(&registrationv1.ValidatingWebhookConfiguration{}, both).
		Complete(p)
}

// Withdraw removes every admission from the two configurations, so that none keeps rejecting requests once the operator
// is uninstalled.
func Withdraw(ctx context.Context, c client.Client, clock clock.WithDelayedExecution, name string) error {
	p := &publisher{client: c, writer: apply.NewWriter(c, apply.NewOwnWrites(clock)), name: name}
	var errs []error
	for _, kind := range []string{mutatingKind, validatingKind} {
		stored, _, err := p.stored(ctx, kind)
		if err == nil && slices.ContainsFunc(stored, isOurs) {
			err = p.apply(ctx, kind, nil, nil)
		}
		if err = errors.Join(err, p.reload(ctx, kind)); err != nil {
			errs = append(errs, fmt.Errorf("emptying %s %s: %w", kind, name, err))
		}
	}
	return errors.Join(errs...)
}

func isOurs(entry registrationv1.MutatingWebhook) bool {
	return strings.HasSuffix(entry.Name, "."+v1alpha1.GroupVersion.Group)
}

// Reconcile implements reconcile.Reconciler.
func (p *publisher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	unreported, err := p.publish(ctx, req.Name)
	if err = errors.Join(err, p.reload(ctx, req.Name)); err != nil {
		err = fmt.Errorf("%s %s: %w", req.Name, p.name, err)
		p.health.Degraded(req.Name, err.Error())
		return reconcile.Result{}, err
	}
	if p.health.Degraded(req.Name, ""); unreported {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	return reconcile.Result{}, nil
}

// publish writes the configuration of one kind. unreported is true if some left-out admissions still need an event.
func (p *publisher) publish(ctx context.Context, kind string) (unreported bool, err error) {
	var namespaced v1alpha1.AdmissionList
	var cluster v1alpha1.ClusterAdmissionList
	present, live, err := p.stored(ctx, kind)
	// Copying the templates would be expensive, and building the entries does not modify the cached objects.
	shared := client.UnsafeDisableDeepCopy
	if err = errors.Join(err, p.client.List(ctx, &namespaced, shared),
		p.client.List(ctx, &cluster, shared)); err != nil {
		return false, err
	}
	hooks := hooksOf(namespaced.Items, cluster.Items, kind == mutatingKind, p.service)
	// The first admission of either type creates both configurations, as a CA injector may expect both.
	missing := live == nil && len(namespaced.Items)+len(cluster.Items) > 0
	if len(hooks) == 0 && !missing && !slices.ContainsFunc(present, isOurs) {
		return false, nil
	}
	stored, states := map[string]registrationv1.MutatingWebhook{}, map[string]*entryState{}
	for _, entry := range present {
		stored[entry.Name] = entry
	}
	for _, h := range hooks {
		if states[h.Name] = p.states[kind][h.Name]; states[h.Name] == nil ||
			!reflect.DeepEqual(states[h.Name].hook, h) {
			states[h.Name] = &entryState{hook: h}
		}
	}
	p.states[kind] = states

	// An entry that the server refuses still counts, which bounds the dry runs that a tenant can cause.
	leftOut := overBudget(hooks, stored)
	for name, state := range states {
		if state.refusal != "" {
			leftOut[name] = state.refusal
		}
	}
	if err = p.apply(ctx, kind, entries(hooks, leftOut, stored), live); invalid(err) {
		if err = p.findRefused(ctx, kind, hooks, leftOut); err == nil {
			err = p.apply(ctx, kind, entries(hooks, leftOut, stored), live)
		}
	}
	if err != nil {
		return false, err
	}
	return p.report(ctx, kind, hooks, leftOut), nil
}

func invalid(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }

func (p *publisher) get(ctx context.Context, kind string) (client.Object, error) {
	var config client.Object = &registrationv1.ValidatingWebhookConfiguration{}
	if kind == mutatingKind {
		config = &registrationv1.MutatingWebhookConfiguration{}
	}
	return config, p.client.Get(ctx, client.ObjectKey{Name: p.name}, config)
}

func (p *publisher) reload(ctx context.Context, kind string) error {
	config, err := p.get(ctx, kind)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return kube.ReloadWebhooks(ctx, p.client, config)
}

// stored returns the entries of the live configuration.
func (p *publisher) stored(ctx context.Context, kind string) ([]registrationv1.MutatingWebhook, *apply.Live, error) {
	config, err := p.get(ctx, kind)
	if err != nil {
		return nil, nil, client.IgnoreNotFound(err)
	}
	var either registrationv1.MutatingWebhookConfiguration
	text, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(text, &either)
	}
	return either.Webhooks, apply.LiveOf(config), err
}

// entries returns the entries to store. An admission that is left out keeps its previous entry, if it has one: a typo
// in an edit must not switch a policy off.
func entries(
	hooks []hook, leftOut map[string]string, stored map[string]registrationv1.MutatingWebhook,
) []registrationv1.MutatingWebhook {
	var entries []registrationv1.MutatingWebhook
	for _, h := range hooks {
		if leftOut[h.Name] == "" {
			entries = append(entries, h.MutatingWebhook)
		} else if previous, found := stored[h.Name]; found {
			previous.ClientConfig = h.ClientConfig // the CA bundle belongs to another field manager
			entries = append(entries, previous)
		}
	}
	return entries
}

// findRefused adds to leftOut the new or changed entries that the API server rejects. It bisects, as each dry run makes
// the server validate the whole configuration.
func (p *publisher) findRefused(ctx context.Context, kind string, hooks []hook, leftOut map[string]string) error {
	var suspects []registrationv1.MutatingWebhook
	for _, h := range hooks {
		if leftOut[h.Name] == "" && !p.states[kind][h.Name].accepted {
			suspects = append(suspects, h.MutatingWebhook)
		}
	}
	var search func([]registrationv1.MutatingWebhook) error
	search = func(some []registrationv1.MutatingWebhook) error {
		switch err := p.try(ctx, kind, some); {
		case !invalid(err) || len(some) == 0:
			return err
		case len(some) == 1:
			refusal := "the API server refuses it: " + err.Error()
			p.states[kind][some[0].Name].refusal, leftOut[some[0].Name] = refusal, refusal
			return nil
		}
		return errors.Join(search(some[:len(some)/2]), search(some[len(some)/2:]))
	}
	return search(suspects)
}

// try applies entries as a dry run. It uses another field manager, so that the stored entries are not removed.
func (p *publisher) try(ctx context.Context, kind string, some []registrationv1.MutatingWebhook) error {
	config, err := p.configuration(kind, some)
	if err != nil {
		return err
	}
	trial := apply.Applier{Client: p.client, FieldManager: fieldManager + "-trial", Force: true, DryRun: true}
	_, err = trial.Apply(ctx, config)
	return err
}

// report marks the stored entries as accepted, and sends a warning event for those left out: at most one per namespace
// in each reconcile.
func (p *publisher) report(
	ctx context.Context, kind string, hooks []hook, leftOut map[string]string,
) (unreported bool) {
	warned := map[string]bool{}
	for _, h := range hooks {
		switch state, why := p.states[kind][h.Name], leftOut[h.Name]; {
		case why == "":
			state.accepted, state.reported = true, ""
		case why == state.reported:
		case warned[h.owner.Namespace] || len(warned) == maxWarnings:
			unreported = true
		default:
			state.reported, warned[h.owner.Namespace] = why, true
			p.warn(ctx, h, why)
		}
	}
	return unreported
}

func (p *publisher) warn(ctx context.Context, h hook, why string) {
	log := logf.FromContext(ctx).WithValues("admission", h.owner.Name, "namespace", h.owner.Namespace)
	note := "This webhookConfiguration is left out, and the last accepted one, if any, stays in force: " + why
	log.Info("Admission left out", "message", note)
	warning := managedresource.Warning{
		Controller: fieldManager, Regarding: h.owner, Reason: v1alpha1.ReasonWebhookRejected, Note: note,
	}
	if err := warning.Send(ctx, p.client, p.clock.Now()); err != nil {
		log.Error(err, "Cannot write an event")
	}
}

func (p *publisher) apply(
	ctx context.Context, kind string, entries []registrationv1.MutatingWebhook, live *apply.Live,
) error {
	config, err := p.configuration(kind, entries)
	if err == nil {
		_, err = p.writer.Apply(ctx, apply.Request{Object: config, FieldManager: fieldManager, Live: live})
	}
	return err
}

func (p *publisher) configuration(
	kind string, entries []registrationv1.MutatingWebhook,
) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(
		&registrationv1.MutatingWebhookConfiguration{Webhooks: entries})
	config := &unstructured.Unstructured{Object: content}
	config.SetGroupVersionKind(registrationv1.SchemeGroupVersion.WithKind(kind))
	config.SetName(p.name)
	if p.service.SignedByServiceCA {
		config.SetAnnotations(map[string]string{injectCABundle: "true"})
	}
	return config, err
}
