// Package workerpool reconciles each WorkerPool's MachineSets, Machines and Nodes, as model/workerpool decides.
package workerpool

import (
	"context"
	"maps"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const fieldManager = "daytwo-workerpool"

// Cache narrows the cache to the Machine API's namespace. Pools are watched in all namespaces, so that a pool in the
// wrong one gets an error in its status.
func Cache(feature.Env) cache.Options {
	return cache.Options{
		DefaultNamespaces: map[string]cache.Config{workerpool.Namespace: {}},
		DefaultTransform:  workloads.Trim,
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.WorkerPool{}: {Namespaces: map[string]cache.Config{cache.AllNamespaces: {}}},
			&corev1.ConfigMap{}: {
				Namespaces: map[string]cache.Config{machineapi.BootImagesNamespace: {}},
				Field:      fields.OneTermEqualSelector("metadata.name", machineapi.BootImagesName),
			},
		},
	}
}

// Setup adds the controller. It runs one reconcile at a time, so that each removal's live read sees the one before.
func Setup(_ context.Context, mgr manager.Manager, env feature.Env) error {
	direct, err := client.NewWithWatch(mgr.GetConfig(), client.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
	if err != nil {
		return err
	}
	r := &reconciler{
		client:    client.WithFieldOwner(mgr.GetClient(), fieldManager),
		direct:    direct,
		cached:    workloads.Observer{Reader: mgr.GetCache(), Clock: env.Clock, Unwatched: map[string]bool{}},
		live:      workloads.Observer{Reader: mgr.GetAPIReader(), Clock: env.Clock, Live: true},
		workloads: workloads.New(mgr),
		events:    mgr.GetEventRecorder(fieldManager),
		health:    env.Health,
		clock:     env.Clock,
		marked:    map[string]time.Time{},
		busy:      map[string]string{},
	}
	b := builder.ControllerManagedBy(mgr).Named("workerpool").WatchesRawSource(r.workloads).
		WithOptions(feature.ControllerOptions())
	for _, w := range r.watches() {
		switch served, err := r.cached.Watchable(mgr.GetClient(), w.kind); {
		case err != nil:
			return err
		case served:
			b = b.Watches(w.kind, handler.EnqueueRequestsFromMapFunc(w.pools), builder.WithPredicates(w.when))
		}
	}
	return b.Complete(r)
}

// A watch maps the changes of one kind to the pools to reconcile.
type watch struct {
	kind  client.Object
	pools handler.MapFunc
	when  predicate.Predicate
}

func (r *reconciler) watches() []watch {
	always := predicate.Funcs{}
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{},
		predicate.AnnotationChangedPredicate{})
	unpooled := predicate.NewPredicateFuncs(func(obj client.Object) bool { return poolOf(obj) == "" })
	// These kinds are only cached: a blocked pool polls for updates of the cluster and its MachineConfigPools.
	never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	return []watch{
		{&v1alpha1.WorkerPool{}, itself, predicate.Funcs{DeleteFunc: r.recordDeletion}},
		{&machinev1.MachineSet{}, byLabel, always},
		{&machinev1.MachineSet{}, r.allPools, predicate.And(edited, unpooled)},
		{&machinev1.Machine{}, r.byLabelOrSet, always},
		{workloads.NewAutoscaler(), r.byLabelOrSet, edited},
		{&corev1.Node{}, byLabel, predicate.Funcs{UpdateFunc: nodeChanged}},
		{&configv1.Infrastructure{}, r.allPools, always},
		{&corev1.ConfigMap{}, r.allPools, always},
		{workloads.NewObject(cluster.ClusterAutoscalers), r.allPools, edited},
		{workloads.NewObject(cluster.AROClusters), r.allPools, edited},
		{&operatorv1.MachineConfiguration{}, r.allPools, predicate.Funcs{UpdateFunc: enrolmentChanged}},
		{&v1alpha1.OperatorConfig{}, r.allPools, predicate.Funcs{UpdateFunc: handoverSwitched}},
		{&v1alpha1.RolloutPolicy{}, r.allPools, always},
		{&configv1.ClusterVersion{}, r.allPools, never},
		{&mcfgv1.MachineConfigPool{}, r.allPools, never},
	}
}

func poolOf(obj metav1.Object) string { return obj.GetLabels()[v1alpha1.PoolLabel] }

func itself(_ context.Context, obj client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}}
}

func byLabel(_ context.Context, obj client.Object) []reconcile.Request {
	if poolOf(obj) == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: workerpool.Namespace, Name: poolOf(obj)}}}
}

// byLabelOrSet is like byLabel, but finds the pool of an unlabelled Machine or autoscaler through its MachineSet.
func (r *reconciler) byLabelOrSet(ctx context.Context, obj client.Object) []reconcile.Request {
	name := workloads.AutoscalerTarget(obj)
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && name == "" {
		name = owner.Name
	}
	var set machinev1.MachineSet
	if poolOf(obj) == "" && name != "" &&
		r.cached.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}, &set) == nil {
		return byLabel(ctx, &set)
	}
	return byLabel(ctx, obj)
}

func (r *reconciler) allPools(ctx context.Context, _ client.Object) []reconcile.Request {
	var pools v1alpha1.WorkerPoolList
	if err := r.cached.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list WorkerPools")
	}
	var requests []reconcile.Request
	for i := range pools.Items {
		requests = append(requests, itself(ctx, &pools.Items[i])...)
	}
	return requests
}

func nodeChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
	return capacity.Ready(before) != capacity.Ready(after) || !maps.Equal(before.Labels, after.Labels) ||
		before.Annotations[workerpool.RevisionAnnotation] != after.Annotations[workerpool.RevisionAnnotation] ||
		!equality.Semantic.DeepEqual(before.Spec, after.Spec)
}

func enrolmentChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*operatorv1.MachineConfiguration), e.ObjectNew.(*operatorv1.MachineConfiguration)
	return !equality.Semantic.DeepEqual(before.Spec.ManagedBootImages, after.Spec.ManagedBootImages) ||
		!equality.Semantic.DeepEqual(before.Status.ManagedBootImagesStatus, after.Status.ManagedBootImagesStatus)
}

func handoverSwitched(e event.UpdateEvent) bool {
	return handover.WhyDisabled(e.ObjectOld.(*v1alpha1.OperatorConfig)) !=
		handover.WhyDisabled(e.ObjectNew.(*v1alpha1.OperatorConfig))
}
