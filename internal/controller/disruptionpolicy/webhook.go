package disruptionpolicy

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

const (
	webhookPath = "/warn-of-node-disruption"
	// verdictTimeout leaves time to return a warning before the API server times out, after three seconds.
	verdictTimeout = 2500 * time.Millisecond
	// The API server cuts a response's warnings short once they exceed 4 KiB in all.
	maxWarnings, maxWarningSize = 8, 480
	// concurrentPlans bounds the memory and CPU that a burst of requests can take.
	concurrentPlans = 2
)

// SetupWebhook serves the webhook that returns plan's verdict as a warning, and the fail-closed webhook.
func SetupWebhook(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	for _, kind := range viewedKinds {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	cache, live := mgr.GetCache(), mgr.GetAPIReader()
	handler := &verdictHandler{
		view: view{cache: cache, live: live, clock: env.Clock}, slots: make(chan struct{}, concurrentPlans),
	}
	env.Webhook(webhookPath, &admission.Webhook{Handler: handler})
	env.Webhook(failClosedPath, &admission.Webhook{Handler: &composerCheck{cache, live, env.Namespace, env.Clock}})
	return nil
}

type verdictHandler struct {
	view  view
	slots chan struct{}
}

// Handle allows every request. An error response would be a denial, whatever the failure policy.
func (v *verdictHandler) Handle(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	type answer struct {
		lines []string
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				answers <- answer{err: fmt.Errorf("internal error: %v", fault)}
			}
		}()
		lines, err := v.planRequest(ctx, request)
		answers <- answer{lines, err}
	}()
	var a answer
	select {
	case a = <-answers:
	case <-ctx.Done():
		a.err = ctx.Err()
	}
	if a.err != nil {
		log.FromContext(ctx).Error(a.err, "No verdict")
		a.lines = []string{"could not work out what this does to nodes; run daytwo plan"}
	}
	return admission.Allowed("").WithWarnings(warnings(a.lines)...)
}

// planRequest plans this one request against the current cluster, and returns the lines to warn with.
func (v *verdictHandler) planRequest(ctx context.Context, request admission.Request) ([]string, error) {
	next, err := decode(request.Object)
	if err != nil {
		return nil, err
	}
	prev, err := decode(request.OldObject)
	if err != nil || request.Operation == admissionv1.Update && !differ(prev[0], next[0]) {
		return nil, err
	}
	select {
	case v.slots <- struct{}{}:
		defer func() { <-v.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	state, err := v.view.read(ctx, request.Kind.Kind != "MachineConfig")
	if err != nil {
		return nil, err
	}
	p := plan.Make(plan.Input{
		State: state, Objects: next, Base: prev, HasBase: true, Complete: true, Now: v.view.clock.Now(),
	})
	if p.Quiet() {
		return nil, nil
	}
	lines := []string{p.Verdict}
	for _, note := range slices.Concat(p.Warnings, p.Unknown) {
		lines = append(lines, note.Message)
	}
	return lines, nil
}

// decode returns the object as a list of one, or nil if raw is empty.
func decode(raw runtime.RawExtension) ([]object.Manifest, error) {
	if len(raw.Raw) == 0 {
		return nil, nil
	}
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(raw.Raw); err != nil {
		return nil, fmt.Errorf("decoding the request's object: %w", err)
	}
	return []object.Manifest{{Unstructured: obj, File: "the request"}}, nil
}

// differ reports whether an update touches anything that can reach a node.
func differ(prev, next object.Manifest) bool {
	return !reflect.DeepEqual(prev.Object["spec"], next.Object["spec"]) ||
		!maps.Equal(prev.GetLabels(), next.GetLabels()) ||
		prev.GetAnnotations()[disruptionpolicy.Annotation] != next.GetAnnotations()[disruptionpolicy.Annotation]
}

// warnings makes the lines fit for HTTP headers.
func warnings(lines []string) []string {
	if extra := len(lines) - maxWarnings + 1; extra > 1 {
		lines = append(lines[:maxWarnings-1], fmt.Sprintf("%d more; run daytwo plan to see them", extra))
	}
	for i, line := range lines {
		lines[i] = safetext.Truncate("daytwo: "+safetext.Line(line), maxWarningSize)
	}
	return lines
}
