package machineset

import (
	"context"
	"fmt"
	"slices"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// While the operator is down, writes must fail for opted-in MachineSets and for no others. A set opts in by an
// annotation, which only a match condition can select on. So a fail-closed webhook is added where the API server
// supports match conditions; elsewhere a label is used instead.
const (
	webhookConfiguration = "daytwo-machinesets"
	tokenWebhook         = "tokens.machinesets.daytwo.dev"
	failClosedWebhook    = "opted-in-set-needs-the-operator.machinesets.daytwo.dev"
	optedInLabel         = "daytwo.dev/opted-in"
)

// failClosedKeeper keeps the fail-closed webhook in the installed webhook configuration, so that it is deleted along
// with that. Under OLM the configuration does not exist.
type failClosedKeeper struct {
	client client.Client
	cached client.Reader
	health feature.Health
}

func setupFailClosed(mgr manager.Manager, env feature.Env) error {
	named, err := addCache(mgr,
		cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", webhookConfiguration)})
	if err != nil {
		return err
	}
	changes := source.Kind[client.Object](named, &registrationv1.MutatingWebhookConfiguration{},
		&handler.EnqueueRequestForObject{})
	return builder.ControllerManagedBy(mgr).Named("machineset-hold").WithOptions(feature.ControllerOptions()).
		WatchesRawSource(changes).Complete(&failClosedKeeper{mgr.GetClient(), named, env.Health})
}

func (k *failClosedKeeper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	err, message := k.keep(ctx, req.NamespacedName), ""
	if err != nil {
		message = fmt.Sprintf("writing MutatingWebhookConfiguration %s: %v", webhookConfiguration, err)
	}
	k.health.Degraded("TokenHold", message)
	return reconcile.Result{}, err
}

func (k *failClosedKeeper) keep(ctx context.Context, key client.ObjectKey) error {
	live, err := optional(ctx, k.cached, key, &registrationv1.MutatingWebhookConfiguration{})
	if live == nil {
		return err
	}
	wanted := live.DeepCopy()
	wanted.Webhooks = slices.DeleteFunc(wanted.Webhooks, func(hook registrationv1.MutatingWebhook) bool {
		return hook.Name == failClosedWebhook
	})
	for _, hook := range live.Webhooks {
		if hook.Name == tokenWebhook && len(hook.MatchConditions) > 0 {
			hook.Name, hook.FailurePolicy = failClosedWebhook, new(registrationv1.Fail)
			wanted.Webhooks = append(wanted.Webhooks, hook)
		}
	}
	if equality.Semantic.DeepEqual(live.Webhooks, wanted.Webhooks) {
		return kube.ReloadWebhooks(ctx, k.client, live)
	}
	err = k.client.Patch(ctx, wanted, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return nil // The conflicting write triggers another reconcile.
	}
	return client.IgnoreNotFound(err)
}

// label adds optedInLabel to an opted-in set if the cluster needs it, and removes it from a set that is not opted in.
func (r resolver) label(set *unstructured.Unstructured) {
	switch {
	case !machineapi.OptedIn(set):
		unstructured.RemoveNestedField(set.Object, "metadata", "labels", optedInLabel)
	case r.labels:
		// This fails only if labels is not a map, which the API server has already rejected.
		_ = unstructured.SetNestedField(set.Object, "true", "metadata", "labels", optedInLabel)
	}
}

// labelStored sends an empty patch, so that the webhook labels a set that it has not seen, such as the predecessor's.
func (r *repairer) labelStored(ctx context.Context, set *machinev1beta1.MachineSet) error {
	if !r.labels || !machineapi.OptedIn(set) || set.Labels[optedInLabel] != "" || set.DeletionTimestamp != nil {
		return nil
	}
	if err := r.client.Patch(ctx, set, client.RawPatch(types.MergePatchType, []byte("{}"))); err != nil {
		return client.IgnoreNotFound(err)
	}
	if machineapi.OptedIn(set) && set.Labels[optedInLabel] == "" {
		return fmt.Errorf("MachineSet %s: the API server did not call the webhook %s", set.Name, tokenWebhook)
	}
	return nil
}
