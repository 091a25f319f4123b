package gitsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// statusWriter is the only writer of a configuration's status ConfigMap and of its events. It writes only changes.
type statusWriter struct {
	client  client.Client
	clock   clock.PassiveClock
	key     client.ObjectKey
	podName string

	status         gitsync.Status
	loaded, exists bool
	// dirty says that status has yet to be compared with what is stored.
	dirty bool
}

var errNameTaken = errors.New("another ConfigMap has the name of the status")

func (b *statusWriter) read(ctx context.Context) (*corev1.ConfigMap, error) {
	cm := &corev1.ConfigMap{}
	err := b.client.Get(ctx, b.key, cm)
	if err == nil && cm.Labels[gitsync.StatusLabel] != "true" {
		return &corev1.ConfigMap{}, fmt.Errorf("%w: %s; rename it, or the configuration", errNameTaken, b.key.Name)
	}
	return cm, client.IgnoreNotFound(err)
}

// load reads the status that the previous leader stored. Later calls do nothing.
func (b *statusWriter) load(ctx context.Context) error {
	if b.loaded {
		return nil
	}
	cm, err := b.read(ctx)
	if err != nil && !errors.Is(err, errNameTaken) {
		return err
	}
	b.status, b.loaded, b.exists = gitsync.StatusOf(cm), true, cm.ResourceVersion != ""
	return nil
}

func (b *statusWriter) set(status gitsync.Status) {
	b.status, b.dirty = withCarriedOver(b.status, status, b.clock.Now()), true
	b.status.PodName = b.podName
}

// flush stores the status if it has changed, and then emits events on config, unless that is nil.
func (b *statusWriter) flush(ctx context.Context, config *corev1.ConfigMap) error {
	if !b.dirty {
		return nil
	}
	cm, err := b.read(ctx)
	if config == nil && errors.Is(err, errNameTaken) {
		return nil
	} else if err != nil {
		return err
	}
	stored := gitsync.StatusOf(cm)
	// A run that repeats the same writes is stored again; a check that repeats the same findings is not.
	sameWrites := b.status.ConfigState != gitsync.ConfigChanged || stored.ChangeRecord == b.status.ChangeRecord
	if stored.EqualIgnoringRun(b.status) && sameWrites {
		b.dirty = false
		return nil
	}
	if cm.Data = b.status.Data(); cm.ResourceVersion == "" {
		cm.ObjectMeta = metav1.ObjectMeta{
			Namespace: b.key.Namespace, Name: b.key.Name, Labels: map[string]string{gitsync.StatusLabel: "true"},
		}
		err = b.client.Create(ctx, cm)
	} else {
		err = b.client.Update(ctx, cm)
	}
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	b.dirty, b.exists = false, true
	if config != nil {
		for _, e := range eventsFor(config.Name, stored, b.status) {
			b.emit(ctx, config, e)
		}
	}
	return nil
}

type event struct{ kind, reason, message string }

// eventsFor returns the events to emit when the status changes from old to s.
func eventsFor(name string, old, s gitsync.Status) (events []event) {
	of := ""
	if s.Commit != "" {
		of = " at " + gitsync.Short(s.Commit)
	}
	changes := strings.Count(s.ChangeRecord, "\n---\n")
	if s.ApprovedHold != old.ApprovedHold && s.ApprovedHold != "" {
		what := "Hold " + s.ApprovedHold
		if s.ApprovedCommit != "" {
			what = "Commit " + gitsync.Short(s.ApprovedCommit)
		}
		events = append(events, event{corev1.EventTypeNormal, "Approved", what + " was approved by " + s.Approver()})
	}
	news := old.ConfigState != s.ConfigState || old.Commit != s.Commit
	switch {
	case s.ConfigState == gitsync.ConfigInvalid && old.Error != s.Error:
		events = append(events, event{corev1.EventTypeWarning, "Invalid", s.Error})
	case s.RunState == gitsync.RunFailed && (news || old.Error != s.Error):
		events = append(events, event{
			corev1.EventTypeWarning, "Failed", fmt.Sprintf("The run%s failed: %s", of, s.Error),
		})
	case s.ConfigState == gitsync.ConfigHeld && (news || old.Hold != s.Hold):
		events = append(events, event{
			corev1.EventTypeWarning, "Held",
			fmt.Sprintf("Held for %s (%s); release it with: daytwo approve %s %s", s.HeldFor, s.Verdict(),
				name, s.HeldID()),
		})
	case s.ConfigState == gitsync.ConfigCheckFailed && news:
		events = append(events, event{
			corev1.EventTypeWarning, "Drift",
			fmt.Sprintf("The cluster differs from the files%s; changes needed: %d", of, changes),
		})
	case s.ConfigState == gitsync.ConfigChanged && news:
		events = append(events, event{
			corev1.EventTypeNormal, "Applied", fmt.Sprintf("Applied the files%s; changes made: %d", of, changes),
		})
	}
	fresh := linesOf(s.Warnings)
	for line := range linesOf(old.Warnings) {
		delete(fresh, line)
	}
	if len(fresh) > 0 {
		events = append(events, event{
			corev1.EventTypeWarning, "Warning", strings.Join(slices.Sorted(maps.Keys(fresh)), "; "),
		})
	}
	return events
}

func linesOf(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[strings.TrimSuffix(line, "\n")] = true
	}
	return lines
}

// emit writes the event itself: a recorder would merge two that differ only in their text, and the role edit covers
// only the core group's events on older clusters.
func (b *statusWriter) emit(ctx context.Context, config *corev1.ConfigMap, e event) {
	now := metav1.NewTime(b.clock.Now())
	err := b.client.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace, GenerateName: config.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: config.Namespace, Name: config.Name, UID: config.UID,
		},
		Type: e.kind, Reason: e.reason, Message: safetext.Truncate(e.message, safetext.EventLimit),
		Source: corev1.EventSource{Component: gitsync.SharedManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot record an event", "configuration", config.Name)
	}
}
