package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

const (
	listTimeout = 10 * time.Minute
	// defaultLifetime matches the API server's default watch timeout.
	defaultLifetime = 30 * time.Minute
	// overdue is how long after its lifetime a watch is treated as a dead connection.
	overdue = time.Minute
	// stableAfter is how long a watch must have been open for its end to reset the back-off.
	stableAfter = time.Second
	retryJitter = 0.1
)

var (
	// ErrReopen is returned by Handle to reopen the watch at once. The new watch delivers the same event again.
	ErrReopen = errors.New("the watch has to be reopened")
	// ErrRelist is returned by Watch to list the objects again at once.
	ErrRelist = errors.New("the objects have to be listed again")
	// ErrNoWatch is passed to Ended for a kind that can only be listed.
	ErrNoWatch = errors.New("the kind cannot be watched")
)

// Versioned is an object of a watch.
type Versioned interface{ GetResourceVersion() string }

// Stream is an open watch.
type Stream[T Versioned] interface {
	// Next waits for an event. The error is io.EOF when the server has ended the watch.
	Next() (watch.EventType, T, error)
	Stop()
}

// ListWatch follows a set of objects. It lists them, resumes each watch where the last one ended, and lists again only
// when the server no longer has that version. It stores nothing, and calls its functions from the goroutine of Run.
//
// client-go's Reflector and RetryWatcher retry some errors silently, with their own backoff. Here each error has to
// reach a tenant's status, and a watch has to be reopened when its permission may have been revoked.
type ListWatch[T Versioned] struct {
	Clock clock.Clock
	// List processes every object, and returns the resourceVersion to watch from.
	List func(context.Context) (string, error)
	// Watch opens a watch.
	Watch func(context.Context, metav1.ListOptions) (Stream[T], error)
	// Handle processes an event. Any error but ErrReopen is followed by a new list.
	Handle func(watch.EventType, T) error
	// Ended is called with the error that ended a list or watch, or nil if the server closed the watch or it expired.
	// It returns the bounds of the delay before the next try, which doubles while the tries fail.
	Ended func(error) (minDelay, maxDelay time.Duration)

	// Lifetime, if set, returns the minimum timeout of the next watch. Jitter makes it up to twice as long.
	Lifetime func() time.Duration
	// Reopen, if set, ends the watch or the delay at each signal.
	Reopen <-chan struct{}

	// version is the resourceVersion to watch from; if it is empty, a list comes first.
	version string
	backoff wait.Backoff
}

// Run lists and watches until ctx ends.
func (w ListWatch[T]) Run(ctx context.Context) {
	for {
		err := w.listAndWatch(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, ErrRelist):
			w.version = ""
			continue
		case errors.Is(err, ErrReopen):
			w.backoff = wait.Backoff{}
			continue
		case isExpired(err):
			w.version, err = "", nil
		case errors.Is(err, io.EOF):
			err = nil
		}
		minDelay, maxDelay := w.Ended(err)
		w.backoff = backoff.New(max(w.backoff.Duration, minDelay), maxDelay)
		backoff.Sleep(ctx, w.Clock, wait.Jitter(w.backoff.Step(), retryJitter), w.Reopen)
		if ctx.Err() != nil {
			return
		}
	}
}

func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (w *ListWatch[T]) listAndWatch(ctx context.Context) error {
	if w.version == "" {
		listing, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		version, err := w.List(listing)
		if err != nil {
			return err
		}
		w.version = version
	}
	lifetime := defaultLifetime
	if w.Lifetime != nil {
		lifetime = w.Lifetime()
	}
	lifetime = wait.Jitter(lifetime, 1)
	ctx, cancel := context.WithTimeout(ctx, lifetime+overdue)
	defer cancel()
	stream, err := w.Watch(ctx, metav1.ListOptions{
		ResourceVersion: w.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lifetime.Seconds())),
	})
	if apierrors.IsMethodNotSupported(err) {
		w.version = ""
		return fmt.Errorf("%w: %w", ErrNoWatch, err)
	} else if err != nil {
		return err
	}
	defer stream.Stop()
	go func() {
		select {
		case <-w.Reopen:
			cancel()
		case <-ctx.Done():
		}
	}()
	opened := w.Clock.Now()
	if err = w.consume(stream); ctx.Err() != nil {
		return ErrReopen
	}
	if w.Clock.Since(opened) > stableAfter {
		w.backoff = wait.Backoff{}
	}
	return err
}

func (w *ListWatch[T]) consume(stream Stream[T]) error {
	for {
		event, obj, err := stream.Next()
		if err != nil {
			return err
		}
		if event != watch.Bookmark {
			if err := w.Handle(event, obj); err != nil {
				if !errors.Is(err, ErrReopen) {
					w.version = ""
				}
				return err
			}
		}
		w.version = obj.GetResourceVersion()
	}
}

// MetadataStream is an open watch on objects' metadata.
type MetadataStream = Stream[*metav1.PartialObjectMetadata]

// StreamMetadata wraps the results of a metadata client's Watch call as a Stream.
func StreamMetadata(events watch.Interface, err error) (MetadataStream, error) {
	if err != nil {
		return nil, err
	}
	return metadataStream{events}, nil
}

type metadataStream struct{ watch.Interface }

// Next implements Stream.
func (s metadataStream) Next() (watch.EventType, *metav1.PartialObjectMetadata, error) {
	event, open := <-s.ResultChan()
	if !open {
		return "", nil, io.EOF
	}
	obj, ok := event.Object.(*metav1.PartialObjectMetadata)
	if !ok {
		return "", nil, apierrors.FromObject(event.Object)
	}
	return event.Type, obj, nil
}
