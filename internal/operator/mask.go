package operator

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// All logs and events of features and libraries are masked here. This recognizes secrets only by their format, so code
// that has the secret objects must mask their values first.

// maskedSink masks each message and value before it is encoded, so that a line of JSON stays JSON.
type maskedSink struct{ logr.LogSink }

// Info implements logr.LogSink.
func (s maskedSink) Info(level int, message string, pairs ...any) {
	s.LogSink.Info(level, mask.Text(message), maskValues(pairs)...)
}

// Error implements logr.LogSink.
func (s maskedSink) Error(err error, message string, pairs ...any) {
	s.LogSink.Error(mask.Error(err), mask.Text(message), maskValues(pairs)...)
}

// WithValues implements logr.LogSink.
func (s maskedSink) WithValues(pairs ...any) logr.LogSink {
	return maskedSink{s.LogSink.WithValues(maskValues(pairs)...)}
}

// WithName implements logr.LogSink.
func (s maskedSink) WithName(name string) logr.LogSink { return maskedSink{s.LogSink.WithName(name)} }

func maskValues(pairs []any) []any {
	pairs = slices.Clone(pairs)
	for i := 1; i < len(pairs); i += 2 {
		// In development mode, the encoder would print the whole object.
		if object, ok := pairs[i].(klog.KMetadata); ok {
			pairs[i] = klog.KObj(object)
		} else if text := fmt.Sprintf("%+v", pairs[i]); mask.Text(text) != text {
			pairs[i] = mask.Text(text)
		}
	}
	return pairs
}

// maskedManager hands out recorders that mask.
type maskedManager struct{ manager.Manager }

// GetEventRecorder implements recorder.Provider.
func (m maskedManager) GetEventRecorder(name string) recorder.EventRecorder {
	return maskedRecorder{m.Manager.GetEventRecorder(name)}
}

// GetEventRecorderFor implements recorder.Provider.
func (m maskedManager) GetEventRecorderFor(name string) record.EventRecorder {
	//nolint:staticcheck // Some features need core events.
	return maskedCoreRecorder{m.Manager.GetEventRecorderFor(name)}
}

type maskedRecorder struct{ inner recorder.EventRecorder }

// Eventf implements recorder.EventRecorder.
func (r maskedRecorder) Eventf(regarding, related runtime.Object, kind, reason, action, format string, args ...any) {
	r.AnnotatedEventf(regarding, related, nil, kind, reason, action, format, args...)
}

// AnnotatedEventf implements recorder.EventRecorder.
func (r maskedRecorder) AnnotatedEventf(
	regarding, related runtime.Object, annotations map[string]string, kind, reason, action, format string, args ...any,
) {
	// A mask can be longer than what it hides.
	note := safetext.Truncate(mask.Text(fmt.Sprintf(format, args...)), safetext.EventLimit)
	r.inner.AnnotatedEventf(regarding, related, annotations, kind, reason, action, "%s", note)
}

type maskedCoreRecorder struct{ inner record.EventRecorder }

// Event implements record.EventRecorder.
func (r maskedCoreRecorder) Event(object runtime.Object, kind, reason, message string) {
	r.Eventf(object, kind, reason, "%s", message)
}

// Eventf implements record.EventRecorder.
func (r maskedCoreRecorder) Eventf(object runtime.Object, kind, reason, format string, args ...any) {
	r.AnnotatedEventf(object, nil, kind, reason, format, args...)
}

// AnnotatedEventf implements record.EventRecorder.
func (r maskedCoreRecorder) AnnotatedEventf(
	object runtime.Object, annotations map[string]string, kind, reason, format string, args ...any,
) {
	r.inner.AnnotatedEventf(object, annotations, kind, reason, "%s", mask.Text(fmt.Sprintf(format, args...)))
}
