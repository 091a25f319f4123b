package workloads

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// watch is a running cache of the workloads.
type watch struct {
	cache.Cache
	// pods is the store of the pod informer. The cache's own List would copy every pod.
	pods toolscache.Store
	stop context.CancelFunc
}

// startWatch starts a cache that calls changed for every event, until it is stopped or ctx ends.
func startWatch(ctx context.Context, mgr manager.Manager, changed func()) (*watch, error) {
	trimmer := cluster.NewPodTrimmer()
	watched, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
		DefaultTransform: func(obj any) (any, error) {
			if pod, ok := obj.(*corev1.Pod); ok {
				trimmer.Trim(pod)
				return pod, nil
			}
			return Trim(obj)
		},
	})
	if err != nil {
		return nil, err
	}
	w := &watch{Cache: watched}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	}
	for _, kind := range []client.Object{
		&corev1.Pod{}, &policyv1.PodDisruptionBudget{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
	} {
		informer, err := watched.GetInformer(ctx, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, err
		}
		if _, ok := kind.(*corev1.Pod); ok {
			w.pods = informer.(toolscache.SharedIndexInformer).GetStore()
		}
	}
	ctx, w.stop = context.WithCancel(ctx)
	go func() {
		if err := watched.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "The watch on workloads ended")
		}
	}()
	return w, nil
}

func (w *watch) listPods() []*corev1.Pod {
	items := w.pods.List()
	pods := make([]*corev1.Pod, len(items))
	for i, item := range items {
		pods[i] = item.(*corev1.Pod)
	}
	return pods
}
