package managedresource

import (
	"context"
	"errors"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	// limitRetry is the first delay after a template hit a limit.
	limitRetry = 30 * time.Second
	// pollWriteRetry caps the retry delay after a denied write, when RBAC changes are not watched.
	pollWriteRetry = 5 * time.Second
	maxBurstRest   = time.Second
)

// renderNext does the next render that is due, if any.
func (r *runner) renderNext(ctx context.Context) {
	evaluating, interrupt := context.WithCancel(ctx)
	defer interrupt()
	w, due := r.inbox.take(r.mr.Generation, r.clock.Now(), interrupt)
	if !due {
		return
	}

	// The inputs are read after the key is dequeued, so they include every change that was waiting.
	job := r.evaluator.evaluate(evaluating, w.key)
	rendering := job.rendering
	if evaluating.Err() != nil {
		r.inbox.withQueue(func(q *queue) { q.abandon(w) })
		return
	}
	if rendering.Trace != "" {
		r.log.Info("Trace", "trigger", w.key.trigger, "output", rendering.Trace)
	}
	// Store the inventory first even if this render writes nothing: the next may, for an object recorded just now.
	subs := r.watches.subscriptions
	if r.outputs.expectDeletion(subs.watchOf(w.key), w.key, rendering.Used) && !job.gone {
		r.outputs.ahead = true
	}
	err := rendering.Err
	if rendering.JSON != nil {
		err = errors.Join(r.writer.write(ctx, w, job), err)
	}
	if errors.Is(err, errDeferred) {
		r.inbox.withQueue(func(q *queue) { q.abandon(w) })
		return
	}
	if ctx.Err() != nil {
		return
	}

	countRender(r.name, w.key.trigger, err)
	r.rendered = true
	r.inbox.withQueue(func(q *queue) {
		now := r.clock.Now()
		q.finish(w, rendering.Used, failureOf(err, r.hints.complete(), now), now)
		r.restUntil = now.Add(pauseAfter(rendering, q.changes.Len()))
	})
	if err == nil {
		r.outputs.delivered(w.key, rendering.Used, job.gone)
		return
	}
	v := renderVerdict(subs, w.key, err)
	if v.reason != "" {
		r.status.damped = v
	}
	r.events.warnOfRender(ctx, w.key, subs.triggerFor(w.key), job.claim.subject, v)
}

// pauseAfter returns how long to wait after a render. When changes come faster than they can be rendered and one render
// covers them all, waiting lets more of them merge.
func pauseAfter(rendering managedresource.Rendering, waiting int) time.Duration {
	if hitLimit(rendering.Err) {
		return rendering.Took
	}
	if rendering.Used == jsonnet.UsedData || waiting < 2 {
		return 0
	}
	return min(3*rendering.Took, maxBurstRest)
}

func hitLimit(err error) bool {
	fault, ok := errors.AsType[*jsonnet.Error](err)
	return ok && fault.Limit
}

// failureOf chooses when a failed render is tried again. It returns nil for success.
func failureOf(err error, hinted bool, now time.Time) *failure {
	if err == nil {
		return nil
	}
	f := &failure{err: err}
	if hitLimit(err) {
		f.atLeast = limitRetry
	}
	if errors.Is(err, errNoInventory) {
		f.atLeast, f.atMost = pollRetry, hintedRetry
	}
	writes, _ := errors.AsType[managedresource.WriteErrors](err)
	for _, write := range writes {
		if damped, ok := errors.AsType[*apply.DampedError](write.Err); ok {
			f.atMost = max(damped.Until.Sub(now), firstRetry)
			f.atLeast = f.atMost
		} else if refused(write.Err) {
			f.refusedIn = append(f.refusedIn, write.ID.Namespace)
		}
	}
	if errors.Is(err, managedresource.ErrUnknownKind) {
		f.refusedIn = append(f.refusedIn, "")
	}
	if len(f.refusedIn) > 0 && f.atMost == 0 && !hinted {
		f.atMost = pollWriteRetry
	}
	return f
}
