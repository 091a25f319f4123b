// Package rollouts pauses and releases the pools that a RolloutPolicy names, as package guard decides, and records
// every pool's rollouts.
package rollouts

import (
	"context"
	"errors"
	"maps"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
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
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const fieldManager = "daytwo-rollouts"

// Cache narrows the cache to the objects that RBAC grants by name. It holds no MachineConfig.
func Cache(env feature.Env) cache.Options {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	return cache.Options{DefaultTransform: workloads.Trim, ByObject: map[client.Object]cache.ByObject{
		&registrationv1.MutatingWebhookConfiguration{}: {Field: named(webhookConfiguration)},
		&corev1.ConfigMap{}: {
			Field: named(rollout.RecordName), Namespaces: map[string]cache.Config{env.Namespace: {}},
		},
		&v1alpha1.WorkerPool{}: {
			Namespaces: map[string]cache.Config{cluster.MachineNamespace: {}},
		},
	}}
}

// Setup adds the two controllers. Each has one request, as the pools share the nodes, the webhook and the record.
func Setup(_ context.Context, mgr manager.Manager, env feature.Env) error {
	r := newReconciler(mgr.GetClient(), mgr.GetAPIReader(), env)
	r.cached = workloads.Observer{Reader: mgr.GetCache(), Clock: env.Clock, Unwatched: map[string]bool{}}
	r.events = mgr.GetEventRecorder(fieldManager)
	everything := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	b := builder.ControllerManagedBy(mgr).Named(rollout.Feature).WithOptions(feature.ControllerOptions())
	for _, kind := range []client.Object{
		&v1alpha1.RolloutPolicy{}, &v1alpha1.RolloutApproval{}, &v1alpha1.WorkerPool{}, &v1alpha1.OperatorConfig{},
		&configv1.ClusterVersion{},
		&mcfgv1.MachineConfigPool{}, &operatorv1.MachineConfiguration{}, &corev1.Node{}, &corev1.ConfigMap{},
		&registrationv1.MutatingWebhookConfiguration{},
	} {
		switch served, err := r.cached.Watchable(mgr.GetClient(), kind); {
		case err != nil:
			return err
		case served:
			b = b.Watches(kind, everything, builder.WithPredicates(predicate.Funcs{UpdateFunc: notAHeartbeat}))
		}
	}
	return errors.Join(b.Complete(r),
		builder.ControllerManagedBy(mgr).Named(rollout.Feature+"-canary").WithOptions(feature.ControllerOptions()).
			Watches(&corev1.Node{}, everything, builder.WithPredicates(predicate.Funcs{UpdateFunc: notAHeartbeat})).
			Watches(&mcfgv1.MachineConfigPool{}, everything).
			Complete(&canaryPauser{client: r.client, cached: r.cached}))
}

func notAHeartbeat(e event.UpdateEvent) bool {
	before, isNode := e.ObjectOld.(*corev1.Node)
	if !isNode {
		return true
	}
	after := e.ObjectNew.(*corev1.Node)
	return mco.StateOf(before) != mco.StateOf(after) || !maps.Equal(before.Labels, after.Labels)
}

// Remove does what the deletion of every policy would, and leaves the policies.
func Remove(ctx context.Context, c client.Client, env feature.Env) error {
	r := newReconciler(c, c, env)
	w, err := r.observe(ctx, r.live)
	if err != nil {
		return err
	}
	w.RolloutPolicies = nil
	// Delete the webhook first, so that the pools can be written even if it is broken.
	if err := r.register(ctx, w); err != nil {
		return err
	}
	d := r.decide(ctx, w)
	return errors.Join(r.writePools(ctx, d, func(*poolDecision) bool { return true }), d.assessErr)
}
