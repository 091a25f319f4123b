package histories_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// witness keeps every version of every Node and Machine.
type witness struct {
	mutex    sync.Mutex
	versions []client.Object
	// present has the latest resourceVersion of each object that exists.
	present map[types.UID]uint64
}

func (v *witness) saw(obj client.Object, gone bool) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	obj.SetManagedFields(nil)
	v.versions, v.present[obj.GetUID()] = append(v.versions, obj), revisionOf(obj)
	if gone {
		delete(v.present, obj.GetUID())
		// A Machine that has no finalizer yet is deleted without a deletionTimestamp.
		obj.SetDeletionTimestamp(ptr.To(metav1.Now()))
	}
}

func revisionOf(obj interface{ GetResourceVersion() string }) uint64 {
	revision, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // The sandbox's are etcd's revisions.
	return revision
}

// revision returns a resourceVersion that is no older than any write so far.
func (w *world) revision() uint64 {
	return revisionOf(harness.List(w.t, w.sb, &corev1.NamespaceList{}, client.Limit(1)))
}

func (w *world) each(list client.ObjectList, visit func(client.Object)) {
	harness.Must(w.t, meta.EachListItem(harness.List(w.t, w.sb, list), func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	}))
}

func (w *world) watch(list client.ObjectList) {
	w.each(list, func(obj client.Object) { w.witness.saw(obj, false) })
	events, err := watchtools.NewRetryWatcherWithContext(w.t.Context(), list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return w.sb.Client.Watch(ctx, list, &client.ListOptions{Raw: &options})
		},
	})
	harness.Must(w.t, err)
	go func() {
		for event := range events.ResultChan() {
			// Anything else is the watch's end, and then witnessed fails.
			if obj, ok := event.Object.(client.Object); ok {
				w.witness.saw(obj, event.Type == watch.Deleted)
			}
		}
	}()
}

// witnessed waits for the watches to catch up with a cluster at rest, and returns all versions in the order of time.
func (w *world) witnessed() (versions []client.Object) {
	harness.Eventually(w.t, "the watches to catch up", func() error {
		var live []client.Object
		for _, list := range []client.ObjectList{&corev1.NodeList{}, &machinev1.MachineList{}} {
			w.each(list, func(obj client.Object) { live = append(live, obj) })
		}
		w.witness.mutex.Lock()
		defer w.witness.mutex.Unlock()
		behind := func(obj client.Object) bool { return w.witness.present[obj.GetUID()] < revisionOf(obj) }
		if len(live) != len(w.witness.present) || slices.ContainsFunc(live, behind) {
			return fmt.Errorf("they have seen %d objects of %d, or older versions", len(w.witness.present), len(live))
		}
		versions = slices.Clone(w.witness.versions)
		return nil
	})
	slices.SortStableFunc(versions, func(a, b client.Object) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	return versions
}

// disruptions returns all that the sandbox has done to nodes. The drain of a Machine that is being deleted is part of
// its deletion. Any other cordon is a drain, and one that is not for an update brings nothing that could be approved.
func (w *world) disruptions() (all []disruption) {
	nodes, deleted, leaving := map[types.UID]*corev1.Node{}, map[types.UID]bool{}, map[string]bool{}
	for _, obj := range w.witnessed() {
		d := disruption{at: revisionOf(obj), name: obj.GetName()}
		switch now := obj.(type) {
		case *machinev1.Machine:
			if now.DeletionTimestamp == nil {
				continue
			}
			leaving[ptr.Deref(now.Spec.ProviderID, "none")] = true
			if !deleted[now.UID] {
				d.kind, d.group, d.instanceType = deletion, setOf(now), instanceTypeOf(now.Spec)
			}
			deleted[now.UID] = true
		case *corev1.Node:
			was := cmp.Or(nodes[now.UID], now)
			nodes[now.UID], d.group = now, configPoolOf(now)
			d.brings = w.rendered(now.Annotations[currentConfig]).changesTo(w.rendered(now.Annotations[desiredConfig]))
			switch asked := now.Annotations[desiredDrain]; {
			case was.Status.NodeInfo.BootID != "" && was.Status.NodeInfo.BootID != now.Status.NodeInfo.BootID:
				d.kind = reboot
			case asked != was.Annotations[desiredDrain] && strings.HasPrefix(asked, "drain-"):
				d.kind = drain
			case now.Spec.Unschedulable && !was.Spec.Unschedulable && !leaving[now.Spec.ProviderID]:
				d.kind, d.brings = drain, nil
			}
		}
		if d.kind != "" {
			all = append(all, d)
		}
	}
	return all
}
