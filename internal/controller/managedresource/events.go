package managedresource

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	reportingController = "managed-resource-controller"

	// A persistent failure is reported again after repeatAfter. Distinct failures are rate-limited to a burst of
	// eventBurst, then one per eventEvery.
	repeatAfter = 10 * time.Minute
	eventBurst  = 20
	eventEvery  = 30 * time.Second
)

// eventKeeper writes one resource's events, deduplicated and rate-limited.
type eventKeeper struct {
	*resource
	client client.Writer

	sent    map[warning]time.Time
	limiter *rate.Limiter
}

type warning struct {
	key  key
	note string
}

func (e *eventKeeper) allow(w warning, now time.Time) bool {
	if e.sent == nil {
		e.sent, e.limiter = map[warning]time.Time{}, rate.NewLimiter(rate.Every(eventEvery), eventBurst)
	}
	if now.Sub(e.sent[w]) < repeatAfter || !e.limiter.AllowN(now, 1) {
		return false
	}
	for old, at := range e.sent {
		if now.Sub(at) >= repeatAfter {
			delete(e.sent, old)
		}
	}
	e.sent[w] = now
	return true
}

// warnOfRender sends a Warning event for a failed render, on the resource and on the triggering object.
func (e *eventKeeper) warnOfRender(
	ctx context.Context, k key, trigger jsonnet.Trigger, subject *managedresource.Item, v verdict,
) {
	var others []corev1.ObjectReference
	if subject != nil {
		others = append(others, corev1.ObjectReference{
			APIVersion: trigger.Event.APIVersion, Kind: subject.ID.Kind,
			Namespace: k.namespace, Name: k.name, UID: subject.Live.UID,
		})
	}
	e.warn(ctx, k, v.state, "Reconcile error: "+v.message, others...)
}

func (e *eventKeeper) warn(
	ctx context.Context, k key, state v1alpha1.State, note string, others ...corev1.ObjectReference,
) {
	if ctx.Err() != nil || !e.allow(warning{k, note}, e.clock.Now()) {
		return
	}
	e.log.Info("Failed", "status", state, "message", note)
	own := corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Namespace: e.name.Namespace,
		Name: e.name.Name, UID: e.uid,
	}
	for _, regarding := range append([]corev1.ObjectReference{own}, others...) {
		event := managedresource.Warning{
			Controller: reportingController, Regarding: regarding, Reason: string(state), Note: note,
		}
		if regarding != own {
			event.Related = &own
		}
		if err := event.Send(ctx, e.client, e.clock.Now()); err != nil && ctx.Err() == nil {
			e.log.Error(err, "Cannot write an event")
		}
	}
}
