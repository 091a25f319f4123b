package workloads

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// readConstraints reads all workloads but the pods. Those come first, so that the claim of a new pod is not missed.
func readConstraints(state *cluster.State, list func(client.ObjectList) error) error {
	var (
		budgets policyv1.PodDisruptionBudgetList
		claims  corev1.PersistentVolumeClaimList
		volumes corev1.PersistentVolumeList
	)
	for _, into := range []client.ObjectList{&claims, &volumes, &budgets} {
		if err := list(into); err != nil {
			return fmt.Errorf("reading workloads: %w", err)
		}
	}
	state.Budgets, state.Claims, state.Volumes = budgets.Items, claims.Items, volumes.Items
	return nil
}

// listPods lists trimmed pods from an uncached reader. Where cached, which may be nil, has the same version of a pod,
// it returns that one, so that a large cluster's pods are not in memory twice.
func listPods(ctx context.Context, reader client.Reader, cached toolscache.Store) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	trimmer := cluster.NewPodTrimmer()
	_, err := kube.EachItem(ctx, reader, &corev1.PodList{}, func(pod *corev1.Pod) error {
		kept := sameVersion(cached, pod)
		if kept == nil {
			// The copy lets the page be freed.
			kept = new(*pod)
			trimmer.Trim(kept)
		}
		pods = append(pods, kept)
		return nil
	})
	return pods, err
}

func sameVersion(cached toolscache.Store, pod *corev1.Pod) *corev1.Pod {
	if cached == nil {
		return nil
	}
	item, _, _ := cached.Get(pod) // Only an object without metadata gives an error.
	if found, ok := item.(*corev1.Pod); ok && found.UID == pod.UID && found.ResourceVersion == pod.ResourceVersion {
		return found
	}
	return nil
}

// ListTrimmed fills an empty list from an uncached reader, trimming it page by page.
func ListTrimmed(
	ctx context.Context, reader client.Reader, list client.ObjectList, options ...client.ListOption,
) error {
	var all []runtime.Object
	_, err := kube.EachItem(ctx, reader, list, func(item runtime.Object) error {
		all = append(all, item)
		_, err := Trim(item)
		return err
	}, options...)
	if err != nil {
		return err
	}
	return meta.SetList(list, all)
}

// Trim is a cache transform that drops, in place, what no decision reads.
func Trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		cluster.TrimPod(obj)
	case *corev1.Node:
		cluster.TrimNode(obj)
	case client.Object:
		obj.SetManagedFields(nil)
	}
	return obj, nil
}
