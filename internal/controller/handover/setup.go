// Package handover retires the installer's workers once their replacements are usable.
package handover

import (
	"context"
	"maps"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// handoverRequest is the one request: a cluster has a single handover.
var handoverRequest = reconcile.Request{NamespacedName: types.NamespacedName{Name: v1alpha1.OperatorConfigName}}

// Cache narrows the cache of the manager that Setup is given.
func Cache(feature.Env) cache.Options {
	return cache.Options{
		DefaultNamespaces: map[string]cache.Config{machineapi.Namespace: {}},
		DefaultTransform:  workloads.Trim,
	}
}

// Setup adds the handover's controller.
func Setup(_ context.Context, mgr manager.Manager, env feature.Env) error {
	r := &reconciler{
		client:    mgr.GetClient(),
		cached:    workloads.Observer{Reader: mgr.GetCache(), Clock: env.Clock, Unwatched: map[string]bool{}},
		live:      workloads.Observer{Reader: mgr.GetAPIReader(), Clock: env.Clock, Live: true},
		workloads: workloads.New(mgr),
		health:    env.Health,
		clock:     env.Clock,
		//nolint:staticcheck // Only the older recorder sets an event's source, which users' scripts select on.
		events: mgr.GetEventRecorderFor(machineapi.EventSource),
	}
	b := builder.ControllerManagedBy(mgr).Named("handover").WatchesRawSource(r.workloads).
		WithOptions(feature.ControllerOptions())
	enqueue := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{handoverRequest}
	})
	for _, kind := range []client.Object{
		&v1alpha1.OperatorConfig{}, &v1alpha1.WorkerPool{}, &v1alpha1.RolloutPolicy{}, &configv1.Infrastructure{},
		&configv1.ClusterVersion{},
		&machinev1.MachineSet{}, &machinev1.Machine{}, workloads.NewAutoscaler(), &mcfgv1.MachineConfigPool{},
		&corev1.Node{},
		workloads.NewObject(cluster.AROClusters),
	} {
		switch served, err := r.cached.Watchable(mgr.GetClient(), kind); {
		case err != nil:
			return err
		case served:
			b = b.Watches(kind, enqueue, builder.WithPredicates(predicate.Funcs{UpdateFunc: notAHeartbeat}))
		}
	}
	return b.Complete(r)
}

func notAHeartbeat(e event.UpdateEvent) bool {
	before, isNode := e.ObjectOld.(*corev1.Node)
	if !isNode {
		return true
	}
	after := e.ObjectNew.(*corev1.Node)
	return capacity.Ready(before) != capacity.Ready(after) || capacity.Usable(before) != capacity.Usable(after) ||
		!maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
		!equality.Semantic.DeepEqual(before.Status.Capacity, after.Status.Capacity) ||
		!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable)
}
