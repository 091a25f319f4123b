package disruptionpolicy

import (
	"context"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// A MachineConfig with a new policy would reboot its pool if it were stored while no replica composes the policy. A
// fail-closed webhook rejects such a write, through its failure policy if the operator is down. The manifests cannot
// include it: OpenShift 4.14 drops match conditions, so it would block every MachineConfig in an outage. Instead the
// operator adds it to the installed webhook configuration, and it is deleted along with that.
const (
	webhookConfiguration = "daytwo-disruptionpolicy"
	verdictWebhook       = "verdict.disruptionpolicy.daytwo.dev"
	// failClosedWebhook explains itself, as its name is all that a user sees while the operator is down.
	failClosedWebhook = "policy-annotation-needs-the-operator.disruptionpolicy.daytwo.dev"
	failClosedPath    = "/hold-uncomposed-policy"
)

// addsPolicy is a CEL expression that matches a write that adds or changes an effective policy annotation.
var addsPolicy = fmt.Sprintf(
	`%[1]q in object.metadata.?annotations.orValue({}) && %[2]q in object.metadata.?labels.orValue({}) && `+
		`(oldObject == null || !(%[2]q in oldObject.metadata.?labels.orValue({})) || `+
		`oldObject.metadata.?annotations[?%[1]q].orValue('') != object.metadata.annotations[%[1]q])`,
	disruptionpolicy.Annotation, mco.RoleLabel)

// failClosedLike returns the fail-closed webhook, with the same Service and CA bundle as the verdict webhook.
func failClosedLike(verdict *registrationv1.ValidatingWebhook) registrationv1.ValidatingWebhook {
	hook := *verdict.DeepCopy()
	hook.Name, hook.ClientConfig.Service.Path = failClosedWebhook, new(failClosedPath)
	hook.FailurePolicy, hook.TimeoutSeconds = new(registrationv1.Fail), new(int32(10))
	hook.Rules = []registrationv1.RuleWithOperations{{
		Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
		Rule: registrationv1.Rule{
			APIGroups: []string{mcfgv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"machineconfigs"},
			Scope: new(registrationv1.ClusterScope),
		},
	}}
	hook.MatchConditions = append(hook.MatchConditions, registrationv1.MatchCondition{
		Name: "brings-a-policy", Expression: addsPolicy,
	})
	return hook
}

// failClosedKeeper keeps the fail-closed webhook in the webhook configuration, on releases that have policies.
type failClosedKeeper struct {
	client client.Client
	health feature.Health
}

// Reconcile implements reconcile.Reconciler.
func (k *failClosedKeeper) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	err, message := k.keep(ctx), ""
	if err != nil {
		message = fmt.Sprintf("writing ValidatingWebhookConfiguration %s: %v", webhookConfiguration, err)
	}
	k.health.Degraded("PolicyHold", message)
	return reconcile.Result{}, err
}

func (k *failClosedKeeper) keep(ctx context.Context) error {
	var version *configv1.ClusterVersion
	if err := kube.GetOptional(ctx, k.client, client.ObjectKey{Name: clusterVersionName}, &version); err != nil {
		return err
	}
	var live *registrationv1.ValidatingWebhookConfiguration
	key := client.ObjectKey{Name: webhookConfiguration}
	if err := kube.GetOptional(ctx, k.client, key, &live); err != nil || live == nil {
		return err
	}
	named := func(name string) func(registrationv1.ValidatingWebhook) bool {
		return func(hook registrationv1.ValidatingWebhook) bool { return hook.Name == name }
	}
	wanted := live.DeepCopy()
	wanted.Webhooks = slices.DeleteFunc(wanted.Webhooks, named(failClosedWebhook))
	release, unknown := mco.RunningVersion(version)
	i := slices.IndexFunc(wanted.Webhooks, named(verdictWebhook))
	if unknown == nil && release.HasPolicies() && i >= 0 && wanted.Webhooks[i].ClientConfig.Service != nil {
		wanted.Webhooks = append(wanted.Webhooks, failClosedLike(&wanted.Webhooks[i]))
	}
	if equality.Semantic.DeepEqual(live.Webhooks, wanted.Webhooks) {
		return kube.ReloadWebhooks(ctx, k.client, live)
	}
	err := k.client.Patch(ctx, wanted, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return nil // The conflicting write triggers another reconcile.
	}
	return client.IgnoreNotFound(err)
}

// composerCheck serves the fail-closed webhook. It checks for a leader, as a replica can be up while none leads.
type composerCheck struct {
	cache, live client.Reader
	namespace   string
	clock       clock.PassiveClock
}

// Handle implements admission.Handler. It denies with Forbidden, which makes no applier delete and recreate the object.
func (h *composerCheck) Handle(ctx context.Context, request admission.Request) admission.Response {
	state, err := h.read(ctx)
	if err == nil && !disruptionpolicy.ComposerMissing(state) {
		return admission.Allowed("")
	}
	why := "no replica of daytwo is composing the node disruption policy"
	if err != nil {
		why = "daytwo cannot tell whether it is composing the node disruption policy (" + err.Error() + ")"
	}
	return admission.Denied(fmt.Sprintf("MachineConfig %s brings policy entries, and %s, so its nodes could reboot; "+
		"see daytwo status and apply it again, or take its annotation off to accept that", request.Name, why))
}

func (h *composerCheck) read(ctx context.Context) (*cluster.State, error) {
	state := &cluster.State{}
	if err := kube.GetOptional(ctx, h.cache, client.ObjectKey{Name: v1alpha1.OperatorConfigName},
		&state.OperatorConfig); err != nil {
		return nil, err
	}
	var lease coordinationv1.Lease
	err := h.live.Get(ctx, client.ObjectKey{Namespace: h.namespace, Name: kube.OperatorLease}, &lease)
	// Without an election there is no Lease, and the replica that answers is the one that composes.
	state.OperatorAlive = apierrors.IsNotFound(err) || kube.RecentlyRenewed(&lease, h.clock.Now())
	return state, client.IgnoreNotFound(err)
}
