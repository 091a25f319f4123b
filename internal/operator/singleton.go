package operator

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

// longestForbiddenRetry caps the exponential backoff for reading an object that the operator may not read. The first
// delays are short, as a new role binding or a restarted API server needs only a moment.
const longestForbiddenRetry = 10 * time.Minute

type objectPointer interface {
	client.Object
	comparable
}

// A singleton tracks one optional cluster-scoped object: its API may be missing, or forbidden to the operator.
type singleton[T objectPointer] struct {
	name    string
	empty   func() T
	changed signal
	// forbidden is the backoff after a Forbidden error. Only follow uses it.
	forbidden wait.Backoff

	mu     sync.Mutex
	object T
	// last is the latest version of the object, kept after its deletion.
	last T
	// known is false until the first answer of the API server.
	known bool
	// watched is true while the API is served and readable.
	watched bool
}

func newSingleton[T objectPointer](name string, empty func() T) *singleton[T] {
	forbidden := backoff.New(pollInterval, longestForbiddenRetry)
	return &singleton[T]{name: name, empty: empty, forbidden: forbidden}
}

// get returns the object, or nil. Callers must not modify it.
func (s *singleton[T]) get() (object T, known, watched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.object, s.known, s.watched
}

// latest is like get, but goes on returning an object that was deleted.
func (s *singleton[T]) latest() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func (s *singleton[T]) set(object T) {
	var none T
	s.mu.Lock()
	s.object, s.known = object, true
	if object != none {
		s.last = object
	}
	s.mu.Unlock()
	s.changed.notify()
}

// follow keeps the object current until ctx ends.
func (s *singleton[T]) follow(ctx context.Context, p *process) error {
	gvk, err := p.client.GroupVersionKindFor(s.empty())
	if err != nil {
		return err
	}
	for {
		retry := s.probe(ctx, p, gvk)
		if retry == 0 {
			return s.watch(ctx, p)
		}
		if !p.pause(ctx, retry, nil) {
			return nil
		}
	}
}

// probe reads the object once. It returns zero if it can be watched, and otherwise when to try again.
func (s *singleton[T]) probe(ctx context.Context, p *process, gvk schema.GroupVersionKind) time.Duration {
	var none T
	object := s.empty()
	missing, err := p.missingAPI([]schema.GroupVersionKind{gvk})
	if err == nil && missing == "" {
		err = p.client.Get(ctx, client.ObjectKey{Name: s.name}, object)
	}
	switch {
	case missing != "":
		s.set(none)
		return pollInterval
	case apierrors.IsForbidden(err):
		retry := s.forbidden.Step()
		if retry == pollInterval {
			p.log.Info("Running without an object that this account may not read", "kind", gvk.Kind, "name", s.name)
		}
		s.set(none)
		return retry
	case apierrors.IsNotFound(err):
		object = none
	case err != nil:
		p.log.Error(err, "Cannot read", "kind", gvk.Kind, "name", s.name)
		return pollInterval
	}
	s.mu.Lock()
	s.watched = true
	s.mu.Unlock()
	s.set(object)
	return 0
}

func (s *singleton[T]) watch(ctx context.Context, p *process) error {
	c, err := cache.New(p.restConfig, cache.Options{
		Scheme: p.scheme, HTTPClient: p.httpClient, Mapper: p.client.RESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", s.name),
	})
	if err != nil {
		return err
	}
	informer, err := c.GetInformer(ctx, s.empty())
	if err != nil {
		return err
	}
	seen := func(object any) {
		typed, _ := object.(T)
		s.set(typed)
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, object any) { seen(object) },
		DeleteFunc: func(any) { seen(nil) },
	}); err != nil {
		return err
	}
	return c.Start(ctx)
}

// settings returns OperatorConfig's spec, or the defaults if there is none. A deleted OperatorConfig's spec applies
// until a new one exists, or an uninstall would switch a Removed operator back to Managed.
func (p *process) settings() v1alpha1.OperatorConfigSpec {
	var spec v1alpha1.OperatorConfigSpec
	if config := p.config.latest(); config != nil {
		spec = config.Spec
	}
	if spec.ManagementState == "" {
		spec.ManagementState = v1alpha1.Managed
	}
	return spec
}
