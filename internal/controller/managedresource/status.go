package managedresource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	kind       = "ManagedResource"
	maxMessage = 4 << 10
	// A status that keeps changing is written statusBurst times, then once per statusEvery.
	statusBurst = 10
	statusEvery = time.Second

	goneHint = "That object is gone or no longer matches: the template must handle a triggerData().resource of null"
)

// verdict is the state and message to put in the status. The zero value leaves the status unchanged.
type verdict struct {
	state                    v1alpha1.State
	reason, trigger, message string
}

func verdictOf(err error) verdict {
	v := verdict{state: managedresource.StateOf(err), message: err.Error()}
	if damped, ok := errors.AsType[*apply.DampedError](err); ok {
		v.state, v.reason = v1alpha1.StateApplyError, v1alpha1.ReasonWriteLoop
		if damped.Fight {
			v.reason = v1alpha1.ReasonFieldFight
		}
	}
	return v
}

func renderVerdict(subs subscriptions, k key, err error) verdict {
	v := verdictOf(err)
	v.trigger, v.message = k.trigger, subs.triggerFor(k).Describe()+v.message
	sub := subs.watchOf(k)
	if sub != nil && v.state == v1alpha1.StateTemplateError && sub.item(k.namespace, k.name) == nil {
		first, rest, _ := strings.Cut(v.message, "\n")
		v.message = strings.TrimSpace(first + "\n" + goneHint + "\n" + rest)
	}
	return v
}

// statusKeeper writes one resource's verdicts and inventory to its status.
type statusKeeper struct {
	*resource
	writer  *statusWriter
	outputs *outputs
	events  *eventKeeper
	// state is the state of the last verdict. The metrics read it.
	state atomic.Pointer[v1alpha1.State]

	stored v1alpha1.ManagedResourceStatus
	// version is the resourceVersion at which stored was last read or written.
	version string
	limiter *rate.Limiter
	damped  verdict
}

// observe records a version from the watch, and reports whether someone else changed the status.
func (s *statusKeeper) observe(mr *v1alpha1.ManagedResource) (foreign bool) {
	if order, err := resourceversion.CompareResourceVersion(mr.ResourceVersion, s.version); err == nil && order <= 0 {
		return false
	}
	foreign = !reflect.DeepEqual(s.stored, mr.Status)
	s.stored, s.version = mr.Status, mr.ResourceVersion
	return foreign
}

// storedState returns the stored state, or "" if that is known to be for another generation.
func (s *statusKeeper) storedState() v1alpha1.State {
	if s.stored.ObservedGeneration != 0 && s.stored.ObservedGeneration != s.mr.Generation {
		return ""
	}
	return s.stored.Status
}

func statusOf(v verdict, stored v1alpha1.ManagedResourceStatus, generation int64) v1alpha1.ManagedResourceStatus {
	status := v1alpha1.ManagedResourceStatus{
		Status: v.state, ObservedGeneration: generation, FailingTrigger: v.trigger,
		Conditions: slices.Clone(stored.Conditions),
		Outputs:    stored.Outputs, OutputCount: stored.OutputCount, Inventory: stored.Inventory,
	}
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: generation,
		Reason: cmp.Or(v.reason, string(v.state)), Message: safetext.Truncate(safetext.Block(v.message), maxMessage),
	}
	if v.state == v1alpha1.StateReady {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// report writes a verdict and the inventory to the status. If the write has to wait, it returns when to call it again.
func (s *statusKeeper) report(ctx context.Context, v verdict) (retry time.Time) {
	if ctx.Err() != nil {
		return time.Time{}
	}
	wanted := s.stored
	if v.state != "" {
		if old := *s.state.Swap(&v.state); v.state == v1alpha1.StateReady && old != v.state {
			clear(s.events.sent)
		}
		wanted = statusOf(v, s.stored, s.mr.Generation)
	}
	var due time.Time
	if !s.writer.dropsInventory.Load() {
		due = s.outputs.storeAt(s.stored)
	}
	if s.writer.same(s.stored, wanted) && (due.IsZero() || s.clock.Now().Before(due)) {
		return due
	}
	if s.limiter == nil {
		s.limiter = rate.NewLimiter(rate.Every(statusEvery), statusBurst)
	}
	if !s.limiter.AllowN(s.clock.Now(), 1) {
		return s.clock.Now().Add(statusEvery)
	}
	var tooLarge bool
	if !due.IsZero() {
		tooLarge = s.outputs.WriteToStatus(&wanted) != nil
	}
	err := s.store(ctx, wanted)
	if err == nil && !due.IsZero() && wanted.Inventory == s.stored.Inventory {
		s.outputs.changed, s.outputs.ahead = time.Time{}, s.outputs.ahead && tooLarge
	}
	if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		s.log.Error(err, "Cannot write the status")
		return s.clock.Now().Add(pollRetry)
	}
	if tooLarge && !s.outputs.full {
		s.outputs.full = true
		return s.clock.Now()
	}
	return time.Time{}
}

// reportSetup reports a verdict that comes before any render.
func (s *statusKeeper) reportSetup(ctx context.Context, v verdict) (retry time.Time) {
	if v.state != "" && v.state != v1alpha1.StateWaitingForCacheSync {
		s.events.warn(ctx, key{}, v.state, fmt.Sprintf("%s: %s", v.state, v.message))
	}
	return s.report(ctx, v)
}

// storeAhead stores the inventory before outputs are written. A failure is an error only for a resource that prunes.
func (s *statusKeeper) storeAhead(ctx context.Context) error {
	prunes := managedresource.Prunes(s.mr)
	if !s.outputs.ahead || !prunes && (len(s.stored.Inventory) > maxEager || s.writer.dropsInventory.Load()) {
		return nil
	}
	if s.writer.dropsInventory.Load() {
		s.writer.reset() // without hints, only a write finds out that the definition has been updated
	}
	wanted := s.stored
	err := s.outputs.WriteToStatus(&wanted)
	if err == nil {
		err = s.store(ctx, wanted)
	}
	if err == nil && s.stored.Inventory != wanted.Inventory {
		err = errNoInventory
	}
	if err == nil {
		s.outputs.changed = time.Time{}
	}
	if s.outputs.ahead = err != nil && prunes; s.outputs.ahead {
		return managedresource.Failf(v1alpha1.StateApplyError,
			"nothing was written, as the outputs cannot be recorded: %w", err)
	}
	return nil
}

// store is the one path by which status is written.
func (s *statusKeeper) store(ctx context.Context, wanted v1alpha1.ManagedResourceStatus) error {
	if s.writer.same(s.stored, wanted) {
		return nil
	}
	written, err := s.writer.write(ctx, s.mr, s.stored, wanted)
	if written != nil {
		s.stored, s.version = written.Status, written.ResourceVersion
	}
	return err
}
