package managedresource

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

const (
	// A hint is acted on twice, as the API server's authorizer and discovery may see a change later than this process.
	firstRecheck  = 250 * time.Millisecond
	secondRecheck = 2 * time.Second

	forbiddenHintRetry = 5 * time.Minute
)

var (
	serviceAccounts = corev1.SchemeGroupVersion.WithResource("serviceaccounts")
	definitions     = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	hintResources   = []schema.GroupVersionResource{
		serviceAccounts, definitions,
		rbacv1.SchemeGroupVersion.WithResource("roles"), rbacv1.SchemeGroupVersion.WithResource("rolebindings"),
		rbacv1.SchemeGroupVersion.WithResource("clusterroles"),
		rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"),
	}
)

// hint signals that RBAC, service accounts or CRDs have changed, so a request may now get a different answer.
type hint struct {
	// granted and revoked contain the namespaces where permissions may have been added or removed; "" means all.
	granted, revoked sets.Set[string]
	accounts         sets.Set[apply.Account]
	kinds            bool
}

func hintOf(resource schema.GroupVersionResource, event watch.EventType, namespace, name string) hint {
	switch {
	case resource == definitions:
		return hint{kinds: true}
	case resource == serviceAccounts && event == watch.Modified:
		return hint{}
	case resource == serviceAccounts:
		return hint{accounts: sets.New(apply.Account{Namespace: namespace, Name: name})}
	case event == watch.Added:
		return hint{granted: sets.New(namespace)}
	case event == watch.Deleted:
		return hint{revoked: sets.New(namespace)}
	}
	return hint{granted: sets.New(namespace), revoked: sets.New(namespace)}
}

func (h *hint) merge(other hint) {
	h.granted, h.revoked = union(h.granted, other.granted), union(h.revoked, other.revoked)
	h.accounts, h.kinds = union(h.accounts, other.accounts), h.kinds || other.kinds
}

func union[T comparable](into, other sets.Set[T]) sets.Set[T] {
	if into == nil {
		return other.Clone()
	}
	return into.Insert(other.UnsortedList()...)
}

func (h hint) empty() bool { return !h.kinds && len(h.granted)+len(h.revoked)+len(h.accounts) == 0 }

// mayAllow tells whether a request that was refused could now succeed.
func (h hint) mayAllow(account apply.Account, namespace string) bool {
	return h.kinds || h.accounts.Has(account) || h.granted.HasAny("", namespace)
}

// mayForbid tells whether a request that succeeded could now be refused.
func (h hint) mayForbid(account apply.Account, namespace string) bool {
	return h.accounts.Has(account) || h.revoked.HasAny("", namespace)
}

// hints watches the metadata of roles, bindings, service accounts and CRDs, without caching it. If the operator may not
// watch them, sources and runners poll instead.
type hints struct {
	client   metadata.Interface
	clock    clock.Clock
	log      logr.Logger
	watching atomic.Int32
	arrived  chan struct{}

	mu      sync.Mutex
	pending hint
}

func newHints(config *rest.Config, clock clock.Clock, log logr.Logger) (*hints, error) {
	c, err := metadata.NewForConfig(config)
	return &hints{client: c, clock: clock, log: log, arrived: make(chan struct{}, 1)}, err
}

// complete reports whether all the watches are running, so that no change is missed.
func (h *hints) complete() bool { return int(h.watching.Load()) == len(hintResources) }

// run calls now with each hint as it arrives. It calls later with the merged hints after a delay, which gives the API
// server time to apply the change.
func (h *hints) run(ctx context.Context, now, later func(hint)) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, resource := range hintResources {
		watchers.Go(func() {
			h.follow(ctx, resource, func(latest hint) {
				now(latest)
				h.mu.Lock()
				defer h.mu.Unlock()
				h.pending.merge(latest)
				signal(h.arrived)
			})
		})
	}
	var seenOnce hint
	var first, second <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.arrived:
			if first == nil {
				first = h.clock.After(firstRecheck)
			}
		case <-first:
			h.mu.Lock()
			latest := h.pending
			h.pending = hint{}
			h.mu.Unlock()
			later(latest)
			seenOnce.merge(latest)
			first, second = nil, h.clock.After(secondRecheck)
		case <-second:
			later(seenOnce)
			seenOnce, second = hint{}, nil
		}
	}
}

func (h *hints) follow(ctx context.Context, resource schema.GroupVersionResource, announce func(hint)) {
	objects := h.client.Resource(resource)
	var missed, warned bool
	var watching int32
	setWatching := func(now int32) {
		h.watching.Add(now - watching)
		watching = now
	}
	defer setWatching(0)
	kube.ListWatch[*metav1.PartialObjectMetadata]{
		Clock: h.clock,
		List: func(ctx context.Context) (string, error) {
			setWatching(0)
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			list, err := objects.List(ctx, metav1.ListOptions{Limit: 1}) // only for the version to start from
			if err == nil && missed {
				announce(hint{granted: sets.New(""), revoked: sets.New("")})
			}
			if missed = true; err != nil {
				return "", err
			}
			return list.ResourceVersion, nil
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (kube.MetadataStream, error) {
			stream, err := kube.StreamMetadata(objects.Watch(ctx, options))
			if err == nil {
				setWatching(1)
			}
			return stream, err
		},
		Handle: func(event watch.EventType, obj *metav1.PartialObjectMetadata) error {
			if latest := hintOf(resource, event, obj.Namespace, obj.Name); !latest.empty() {
				announce(latest)
			}
			return nil
		},
		Ended: func(err error) (minDelay, maxDelay time.Duration) {
			if err != nil {
				setWatching(0)
			}
			if !apierrors.IsForbidden(err) {
				return firstSourceRetry, pollRetry
			}
			if !warned {
				h.log.Info("Polling for changed permissions, accounts and kinds; grant list and watch to have them "+
					"noticed at once",
					"resource", resource.GroupResource().String())
			}
			warned = true
			return forbiddenHintRetry, forbiddenHintRetry
		},
	}.Run(ctx)
}

// signal wakes the reader of a channel with a buffer of one, without blocking.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
