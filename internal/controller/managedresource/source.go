package managedresource

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

const (
	requestTimeout = time.Minute

	// With hints, a watch is reopened when permissions change. Without them it is reopened often, and also before it
	// delivers an event if it is older than pollMaxAge.
	hintedLifetime = 4 * time.Minute
	pollLifetime   = 15 * time.Second
	pollMaxAge     = time.Second

	firstSourceRetry = 100 * time.Millisecond
	pollRetry        = 2 * time.Second
	hintedRetry      = 30 * time.Second
	tooMuchRetry     = 5 * time.Minute
	// relistEvery is how often a kind that cannot be watched is listed.
	relistEvery = 30 * time.Second
)

// source keeps the objects of one query current, for all its subscribers.
type source struct {
	reader *managedresource.Reader
	query  managedresource.Query
	clock  clock.Clock
	hinted func() bool
	stop   func()
	reopen chan struct{}
	// revocations counts the hints that the account may have lost its permission to watch.
	revocations atomic.Uint64

	// These belong to the goroutine of run. justListed says that no watch has been tried since the last list.
	justListed bool
	// openedAt and revocationsAtOpen determine whether the watch's authorization is still valid.
	openedAt          time.Time
	revocationsAtOpen uint64

	mu          sync.RWMutex
	items       []*managedresource.Item
	size        int
	listed      bool
	state       health
	subscribers map[*subscription]struct{}
}

// health is a source's condition. It can be usable and yet have an error, as
// during a restart of the API server.
type health struct {
	usable bool
	// started is true if the source has ever been usable.
	started bool
	err     error
	since   time.Time
}

func newSource(
	reader *managedresource.Reader, query managedresource.Query, clock clock.Clock, hinted func() bool, stop func(),
) *source {
	return &source{
		reader: reader, query: query, clock: clock, hinted: hinted, stop: stop,
		reopen: make(chan struct{}, 1), subscribers: map[*subscription]struct{}{},
	}
}

func (s *source) run(ctx context.Context) {
	kube.ListWatch[*managedresource.Item]{
		List: s.list, Watch: s.watch, Handle: s.handle, Ended: s.ended,
		Clock: s.clock, Lifetime: s.lifetime, Reopen: s.reopen,
	}.Run(ctx)
}

func (s *source) lifetime() time.Duration {
	if s.hinted() {
		return hintedLifetime
	}
	return pollLifetime
}

func (s *source) list(ctx context.Context) (resourceVersion string, err error) {
	items, resourceVersion, err := s.reader.List(ctx, s.query)
	if err == nil {
		s.replace(items)
		s.justListed = true
	}
	return resourceVersion, err
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (kube.Stream[*managedresource.Item], error) {
	resumed := !s.justListed
	s.justListed, s.revocationsAtOpen = false, s.revocations.Load()
	stream, err := s.reader.Watch(ctx, s.query, options)
	switch {
	case resumed && apierrors.IsMethodNotSupported(err):
		return nil, kube.ErrRelist
	case err != nil:
		return nil, err
	case resumed && !s.health().usable:
		// Permission is back, and the first render should not see old data.
		stream.Stop()
		return nil, kube.ErrRelist
	}
	s.setHealth(nil)
	s.openedAt = s.clock.Now()
	return stream, nil
}

// handle stores an event, unless the watch may have lost its permission, which the API server checks only when a watch
// opens. It then reopens the watch, which delivers the event again if it is still authorized.
func (s *source) handle(event watch.EventType, item *managedresource.Item) error {
	if s.revocations.Load() != s.revocationsAtOpen || !s.hinted() && s.clock.Since(s.openedAt) > pollMaxAge {
		return kube.ErrReopen
	}
	return s.store(item, event == watch.Deleted)
}

func (s *source) ended(err error) (minDelay, maxDelay time.Duration) {
	if errors.Is(err, kube.ErrNoWatch) { // as for OLM's PackageManifests
		s.setHealth(nil)
		return relistEvery, relistEvery
	}
	if err != nil {
		s.setHealth(err)
	}
	switch {
	case errors.Is(err, managedresource.ErrSelectionTooLarge):
		return tooMuchRetry, tooMuchRetry
	case refused(err) && s.hinted():
		return firstSourceRetry, hintedRetry
	}
	return firstSourceRetry, pollRetry
}

// refused reports whether an error lasts until someone changes something, unlike an outage.
func refused(err error) bool {
	if token, ok := errors.AsType[*apply.TokenError](err); ok {
		err = token.Err
	}
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err) ||
		errors.Is(err, managedresource.ErrSelectionTooLarge) || errors.Is(err, managedresource.ErrUnknownKind)
}

func (s *source) store(item *managedresource.Item, gone bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := managedresource.Find(s.items, item.Key)
	if found {
		s.size -= s.items[at].Size()
	}
	switch {
	case gone && found:
		s.items = slices.Delete(s.items, at, at+1)
	case gone:
	case found:
		s.items[at], s.size = item, s.size+item.Size()
	default:
		s.items, s.size = slices.Insert(s.items, at, item), s.size+item.Size()
	}
	s.announce(item, gone)
	if s.size > managedresource.MaxSelected {
		return managedresource.ErrSelectionTooLarge
	}
	return nil
}

// replace stores the result of a list. After the first list, subscribers are notified of the differences.
func (s *source) replace(items []*managedresource.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.items
	s.items, s.size = items, 0
	for i, item := range items {
		s.size += item.Size()
		if at, found := managedresource.Find(old, item.Key); found && old[at].Same(item) {
			items[i] = old[at] // the Jsonnet subprocesses have cached the old item
		} else if s.listed {
			s.announce(item, false)
		}
	}
	for _, item := range old {
		if _, found := managedresource.Find(items, item.Key); !found {
			s.announce(item, true)
		}
	}
	s.listed = true
}

func (s *source) announce(item *managedresource.Item, gone bool) {
	for sub := range s.subscribers {
		if sub.selection.MatchesName(item.ID.Name) {
			sub.changed(item, gone)
		}
	}
}

func (s *source) setHealth(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.state
	s.state.err = err
	if err == nil {
		s.state.usable, s.state.started = true, true
	} else if refused(err) {
		s.state.usable = false
	}
	if old.err == nil {
		s.state.since = s.clock.Now()
	}
	if err != nil || old.err != nil || !old.usable {
		for sub := range s.subscribers {
			signal(sub.wake)
		}
	}
}

func (s *source) health() health {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.state
}

func (s *source) attach(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[sub] = struct{}{}
}

func (s *source) detach(sub *subscription) (remaining int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.subscribers, sub)
	return len(s.subscribers)
}
