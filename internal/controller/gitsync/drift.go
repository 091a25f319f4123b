package gitsync

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube"
)

// maxWatches limits the watches of one configuration, each of one kind in one namespace. Periodic runs cover the rest.
const maxWatches = 1000

const firstWatchRetry, maxWatchRetry = 500 * time.Millisecond, 32 * time.Second

// driftWatch detects changes by others to the objects of a configuration. It watches only metadata, as the
// configuration's service account, and stores nothing about other objects. Only the syncer's goroutine may call it.
type driftWatch struct {
	name   string
	clock  clock.Clock
	log    logr.Logger
	client client.WithWatch
	signal chan struct{}
	scopes map[scope]*scopeWatch
	// settled is the resourceVersion at which a run last saw each object, or "" if it was absent.
	settled map[converge.Ref]string

	mutex sync.Mutex
	// seen is the resourceVersion of each object's latest change.
	seen map[converge.Ref]string
}

type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

// scopeWatch follows a fixed set of objects of one kind and namespace.
type scopeWatch struct {
	scope
	owner  *driftWatch
	client client.WithWatch
	names  map[string]bool
	// fingerprints holds the last fingerprint of each object, and 0 for one that is absent.
	fingerprints map[string]uint64
	// watched is what this watch has added to the gauge.
	watched int
	cancel  context.CancelFunc
	ended   chan struct{}
}

func newDriftWatch(name string, clock clock.Clock, log logr.Logger) *driftWatch {
	return &driftWatch{
		name: name, clock: clock, log: log, signal: make(chan struct{}, 1),
		scopes: map[scope]*scopeWatch{}, seen: map[converge.Ref]string{},
	}
}

// track watches exactly these objects from now on. It restarts watches that the API server rejected.
func (d *driftWatch) track(versions map[converge.Ref]string) {
	d.settled = maps.Clone(versions)
	wanted := map[scope]map[string]bool{}
	for ref := range versions {
		s := scope{ref.GVK, ref.Namespace}
		if wanted[s] == nil {
			wanted[s] = map[string]bool{}
		}
		wanted[s][ref.Name] = true
	}
	for s, running := range d.scopes {
		if running.hasEnded() || !maps.Equal(running.names, wanted[s]) {
			running.cancel()
			<-running.ended
			delete(d.scopes, s)
		}
	}
	for s, names := range wanted {
		if d.scopes[s] == nil && len(d.scopes) < maxWatches {
			ctx, cancel := context.WithCancel(context.Background())
			d.scopes[s] = &scopeWatch{
				scope: s, owner: d, client: d.client, names: names, fingerprints: map[string]uint64{},
				cancel: cancel, ended: make(chan struct{}),
			}
			go d.scopes[s].run(ctx)
		}
	}
}

// settle records the resourceVersions that a partial repair has seen.
func (d *driftWatch) settle(versions map[converge.Ref]string) {
	for ref, version := range versions {
		if _, tracked := d.settled[ref]; tracked {
			d.settled[ref] = version
		}
	}
}

func (d *driftWatch) stop() { d.track(nil) }

// pending says whether any object has changed since a run saw it. A run's own writes do not count.
func (d *driftWatch) pending() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	maps.DeleteFunc(d.seen, func(ref converge.Ref, version string) bool {
		settled, tracked := d.settled[ref]
		order, err := resourceversion.CompareResourceVersion(version, settled)
		return !tracked || version == settled || err == nil && order < 0
	})
	return len(d.seen) > 0
}

// take returns the objects that have changed, and forgets them.
func (d *driftWatch) take() map[converge.Ref]bool {
	d.pending()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	refs := make(map[converge.Ref]bool, len(d.seen))
	for ref := range d.seen {
		refs[ref] = true
	}
	clear(d.seen)
	return refs
}

func (s *scopeWatch) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *scopeWatch) run(ctx context.Context) {
	defer close(s.ended)
	defer s.setWatched(0)
	kube.ListWatch[*metav1.PartialObjectMetadata]{
		List: s.list, Watch: s.watch, Handle: s.handle, Ended: s.retry, Clock: s.owner.clock,
	}.Run(ctx)
}

// retry returns the backoff for a failed watch. It cancels a watch that the API server rejects, until the next track.
func (s *scopeWatch) retry(err error) (minDelay, maxDelay time.Duration) {
	s.setWatched(0)
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) ||
		meta.IsNoMatchError(err) {
		s.owner.log.V(1).Info("Left to the timers", "kind", s.kind.Kind, "namespace", s.namespace,
			"reason", err.Error())
		s.cancel()
	}
	return firstWatchRetry, maxWatchRetry
}

func (s *scopeWatch) setWatched(count int) {
	if count != s.watched {
		watchedObjects.WithLabelValues(s.owner.name).Add(float64(count - s.watched))
		s.watched = count
	}
}

func (s *scopeWatch) newList() *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(s.kind.GroupVersion().WithKind(s.kind.Kind + "List"))
	return list
}

func (s *scopeWatch) options(more ...client.ListOption) []client.ListOption {
	more = append(more, client.InNamespace(s.namespace))
	if len(s.names) == 1 {
		// Cheaper, and all that a role with resourceNames allows.
		for name := range s.names {
			more = append(more, client.MatchingFields{"metadata.name": name})
		}
	}
	return more
}

func (s *scopeWatch) watch(ctx context.Context, from metav1.ListOptions) (kube.MetadataStream, error) {
	stream, err := kube.StreamMetadata(s.client.Watch(ctx, s.newList(), s.options(&client.ListOptions{Raw: &from})...))
	if err == nil {
		s.setWatched(len(s.names))
	}
	return stream, err
}

func (s *scopeWatch) handle(event watch.EventType, object *metav1.PartialObjectMetadata) error {
	if event == watch.Deleted {
		s.observe(object.Name, object.ResourceVersion, 0)
	} else {
		s.observe(object.Name, object.ResourceVersion, fingerprint(object))
	}
	return nil
}

// list observes every object, present or not, and returns the version to watch from.
func (s *scopeWatch) list(ctx context.Context) (string, error) {
	absent := maps.Clone(s.names)
	version, err := kube.EachItem(ctx, s.client, s.newList(), func(object *metav1.PartialObjectMetadata) error {
		s.observe(object.Name, object.ResourceVersion, fingerprint(object))
		delete(absent, object.Name)
		return nil
	}, s.options()...)
	if err != nil {
		return "", err
	}
	for name := range absent {
		s.observe(name, "", 0)
	}
	return version, nil
}

func (s *scopeWatch) observe(name, version string, now uint64) {
	if last, known := s.fingerprints[name]; !s.names[name] || known && last == now {
		return
	}
	s.fingerprints[name] = now
	s.owner.mutex.Lock()
	defer s.owner.mutex.Unlock()
	s.owner.seen[converge.Ref{GVK: s.kind, Namespace: s.namespace, Name: name}] = version
	notify(s.owner.signal)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint stays the same when only the status changes. It is never 0.
func fingerprint(o *metav1.PartialObjectMetadata) uint64 {
	version := o.ResourceVersion
	ofStatus := func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" }
	if o.Generation > 0 {
		version = ""
	} else if slices.ContainsFunc(o.ManagedFields, ofStatus) {
		// Quotas, Services and Nodes have no generation, but any write outside the status changes managedFields.
		others, _ := json.Marshal(slices.DeleteFunc(slices.Clone(o.ManagedFields), ofStatus)) // They came as JSON.
		version = string(others)
	}
	return maphash.String(fingerprintSeed,
		fmt.Sprintf("%s %d %s %q %q %q", o.UID, o.Generation, version, o.Labels, o.Annotations, o.Finalizers)) | 1
}
