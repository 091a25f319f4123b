package rollouts

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

const (
	poolPath     = "/guard-pool"
	approvalPath = "/sign-rollout-approval"
	// operatorName is the name of the operator's service account and Service, in every install.
	operatorName = "daytwo"
)

// SetupWebhook serves the webhooks. An update is answered from the request itself, so no stale cache lets a target
// through.
func SetupWebhook(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	for _, kind := range []client.Object{&configv1.ClusterVersion{}, &v1alpha1.RolloutPolicy{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	pools, approvals := Webhooks(mgr.GetCache(), env)
	env.Webhook(poolPath, pools)
	env.Webhook(approvalPath, approvals)
	return nil
}

// Webhooks returns the handlers for pools and approvals. They read the cache only for new and control plane pools.
func Webhooks(cache client.Reader, env feature.Env) (pools, approvals http.Handler) {
	a := &admitter{
		cache: cache, signer: env.Signer, clock: env.Clock,
		self: "system:serviceaccount:" + env.Namespace + ":" + operatorName,
	}
	return &admission.Webhook{Handler: admission.HandlerFunc(a.pool)},
		&admission.Webhook{Handler: admission.HandlerFunc(a.approval)}
}

type admitter struct {
	cache  client.Reader
	signer feature.Signer
	clock  clock.PassiveClock
	self   string
}

// pool mutates a pool and never denies: operators that unpause pools would retry forever, and the MCO would degrade it.
func (a *admitter) pool(ctx context.Context, request admission.Request) admission.Response {
	var stored, written struct {
		Metadata metav1.ObjectMeta            `json:"metadata"`
		Spec     mcfgv1.MachineConfigPoolSpec `json:"spec"`
	}
	if err := decode(request, &stored, &written); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	old := mcfgv1.MachineConfigPool{ObjectMeta: stored.Metadata, Spec: stored.Spec}
	pool := mcfgv1.MachineConfigPool{ObjectMeta: written.Metadata, Spec: written.Spec}
	if request.Operation == admissionv1.Create {
		return a.newPool(ctx, &pool)
	}
	write := guard.PoolWrite{Old: &old, New: &pool, ByGuard: request.UserInfo.Username == a.self, Now: a.clock.Now()}
	if rollout.RequiredForUpgrade(&pool) {
		var version configv1.ClusterVersion
		write.Upgrading = a.cache.Get(ctx, client.ObjectKey{Name: "version"}, &version) == nil &&
			rollout.Upgrading(&version)
	}
	admitted := guard.Admit(write)
	response := admission.Patched("", patches(&pool, admitted)...)
	if !write.ByGuard && old.Spec.Paused && !pool.Spec.Paused && admitted.Spec.Paused {
		response.Warnings = []string{
			fmt.Sprintf("daytwo: pool %s stays paused until its RolloutPolicy releases %s; see daytwo status",
				pool.Name, admitted.Spec.Configuration.Name),
		}
	}
	return response
}

func (a *admitter) newPool(ctx context.Context, pool *mcfgv1.MachineConfigPool) admission.Response {
	var policies v1alpha1.RolloutPolicyList
	if err := a.cache.List(ctx, &policies); err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("listing RolloutPolicies: %w", err))
	}
	if len(rollout.PoliciesOf(policies.Items, rollout.PoolRef(pool.Name))) == 0 {
		return admission.Allowed("")
	}
	return admission.Patched("", patches(pool, guard.AdmitNew(pool, a.clock.Now()))...)
}

// patches returns a patch of only the fields that guard.Admit sets, so that fields of a newer OpenShift are preserved.
func patches(written, admitted *mcfgv1.MachineConfigPool) (ops []jsonpatch.Operation) {
	set := func(differs bool, op jsonpatch.Operation) {
		if differs {
			ops = append(ops, op)
		}
	}
	set(!maps.Equal(written.Labels, admitted.Labels),
		jsonpatch.NewOperation("add", "/metadata/labels", admitted.Labels))
	set(!maps.Equal(written.Annotations, admitted.Annotations),
		jsonpatch.NewOperation("add", "/metadata/annotations", admitted.Annotations))
	was, is := written.Spec, admitted.Spec
	set(was.Paused != is.Paused, jsonpatch.NewOperation("add", "/spec/paused", is.Paused))
	set(was.Configuration.Name != is.Configuration.Name,
		jsonpatch.NewOperation("add", "/spec/configuration", is.Configuration))
	if is.MaxUnavailable == nil {
		set(was.MaxUnavailable != nil, jsonpatch.NewOperation("remove", "/spec/maxUnavailable", nil))
	} else {
		set(was.MaxUnavailable == nil || *was.MaxUnavailable != *is.MaxUnavailable,
			jsonpatch.NewOperation("add", "/spec/maxUnavailable", is.MaxUnavailable))
	}
	return ops
}

// approval overwrites an approval's approver and time with the requesting user and the current time, and signs it.
func (a *admitter) approval(_ context.Context, request admission.Request) admission.Response {
	var old, approval v1alpha1.RolloutApproval
	if err := decode(request, &old, &approval); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	binds := request.UserInfo.Username == a.self && old.Spec.Expect != nil && approval.Spec.Expect == nil
	if binds || equality.Semantic.DeepEqual(old.Spec, approval.Spec) {
		return admission.Allowed("")
	}
	approval.Spec.By, approval.Spec.At, approval.Spec.Signature =
		request.UserInfo.Username, metav1.NewTime(a.clock.Now()), ""
	// A dry run gets no signature, or its result could be stored later as a valid approval.
	if !ptr.Deref(request.DryRun, false) {
		approval.Spec.Signature = a.signer.Sign(signedTexts(&approval)...)
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/by", approval.Spec.By),
		jsonpatch.NewOperation("add", "/spec/at", approval.Spec.At),
		jsonpatch.NewOperation("add", "/spec/signature", approval.Spec.Signature))
}

func decode[T any](request admission.Request, old, object *T) error {
	if len(request.OldObject.Raw) > 0 {
		if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
			return fmt.Errorf("decoding the stored object: %w", err)
		}
	}
	return json.Unmarshal(request.Object.Raw, object)
}
