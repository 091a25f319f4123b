// Package disruptionpolicy writes the composed node disruption policy, and
// warns of what a change will do to nodes as it is applied.
package disruptionpolicy

import (
	"context"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
)

const (
	clusterVersionName = "version"
	// The write must land before the MCO renders, five seconds after a change, so retries are quick.
	firstRetry, longestRetry = 20 * time.Millisecond, 3 * time.Second
)

// Cache trims each cached MachineConfig to save memory: a cluster keeps every config that it ever rendered.
func Cache(feature.Env) cache.Options {
	byObject := singletons()
	byObject[&mcfgv1.MachineConfig{}] = cache.ByObject{Transform: trimming(disruptionpolicy.Trim)}
	byObject[&registrationv1.ValidatingWebhookConfiguration{}] = cache.ByObject{
		Field: fields.OneTermEqualSelector("metadata.name", webhookConfiguration),
	}
	return cache.Options{ByObject: byObject}
}

// singletons narrows the cache to the objects that RBAC grants by name.
func singletons() map[client.Object]cache.ByObject {
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	return map[client.Object]cache.ByObject{
		&configv1.ClusterVersion{}: {Field: named(clusterVersionName)},
		// Keep managedFields, which show who owns each policy entry.
		&opv1.MachineConfiguration{}: {
			Field: named(disruptionpolicy.Name), Transform: trimming(func(*opv1.MachineConfiguration) {}),
		},
	}
}

func trimming[T any](trim func(*T)) toolscache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(*T); ok {
			trim(typed)
		}
		return object, nil
	}
}

// Setup adds the controller that composes the policy, and the one that keeps the fail-closed webhook.
func Setup(_ context.Context, mgr manager.Manager, env feature.Env) error {
	policy := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: disruptionpolicy.Name}}}
	})
	err := builder.ControllerManagedBy(mgr).Named(disruptionpolicy.Feature+"-hold").
		WithOptions(feature.ControllerOptions()).
		Watches(&registrationv1.ValidatingWebhookConfiguration{}, policy).Watches(&configv1.ClusterVersion{}, policy).
		Complete(&failClosedKeeper{client: mgr.GetClient(), health: env.Health})
	if err != nil {
		return err
	}
	options := feature.ControllerOptions()
	options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry,
		longestRetry)
	b := builder.ControllerManagedBy(mgr).Named(disruptionpolicy.Feature).WithOptions(options)
	for _, kind := range []client.Object{
		&v1alpha1.OperatorConfig{}, &opv1.MachineConfiguration{}, &mcfgv1.MachineConfig{}, &mcfgv1.MachineConfigPool{},
		&configv1.ClusterVersion{},
	} {
		b = b.Watches(kind, policy)
	}
	return b.Complete(&reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), health: env.Health, clock: env.Clock,
		events: mgr.GetEventRecorder("daytwo"),
	})
}
