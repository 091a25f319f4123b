package machineset

import (
	"context"
	_ "embed" // for the policy
	"errors"
	"fmt"
	"reflect"
	"slices"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// PolicyName names the ValidatingAdmissionPolicy and its binding.
const PolicyName = "daytwo-machineset-tokens"

//go:embed policy.yaml
var policyFile []byte

// policyReconciler keeps the admission policy and its binding equal to policy.yaml.
type policyReconciler struct {
	client  client.Client
	cached  client.Reader
	health  feature.Health
	objects []object.Manifest
}

// servesPolicies reports whether the cluster serves ValidatingAdmissionPolicies, as OpenShift does from 4.17.
func servesPolicies(mgr manager.Manager) (bool, error) {
	kind := admissionregistrationv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	_, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// setupPolicy adds the policy's controller, on clusters that serve its API.
func setupPolicy(mgr manager.Manager, env feature.Env) error {
	if served, err := servesPolicies(mgr); !served {
		return err
	}
	objects, err := manifest.Parse("policy.yaml", policyFile)
	if err != nil {
		return err
	}
	named, err := addCache(mgr,
		cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", PolicyName)})
	if err != nil {
		return err
	}

	atStart := source.Func(func(
		_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request],
	) error {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: PolicyName}})
		return nil
	})
	b := builder.ControllerManagedBy(mgr).Named("machineset-policy").WithOptions(feature.ControllerOptions()).
		WatchesRawSource(atStart)
	for _, obj := range objects {
		b = b.WatchesRawSource(source.Kind[client.Object](named, emptyLike(obj), &handler.EnqueueRequestForObject{}))
	}
	return b.Complete(&policyReconciler{mgr.GetClient(), named, env.Health, objects})
}

func (r *policyReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	for _, want := range r.objects {
		live := emptyLike(want)
		err := r.cached.Get(ctx, client.ObjectKey{Name: PolicyName}, live)
		if err == nil && reflect.DeepEqual(live.Object["spec"], want.Object["spec"]) {
			continue
		}
		if err = client.IgnoreNotFound(err); err == nil {
			_, err = apply.Applier{Client: r.client, FieldManager: string(fieldOwner), Force: true}.Apply(ctx,
				want.Unstructured)
		}
		if err != nil {
			err = fmt.Errorf("writing %s %s: %w", want.GetKind(), PolicyName, err)
			r.health.Degraded("AdmissionPolicy", err.Error())
			return reconcile.Result{}, err
		}
	}
	r.health.Degraded("AdmissionPolicy", "")
	return reconcile.Result{}, nil
}

// RemovePolicy deletes the admission policy, unless a set still needs its protection.
func RemovePolicy(ctx context.Context, c client.Client, _ feature.Env) error {
	var sets machinev1beta1.MachineSetList
	if err := c.List(ctx, &sets, client.InNamespace(machineapi.Namespace)); err != nil {
		return err
	}
	if slices.ContainsFunc(sets.Items, func(set machinev1beta1.MachineSet) bool { return machineapi.OptedIn(&set) }) {
		return nil
	}
	var errs []error
	for _, obj := range []client.Object{
		&admissionregistrationv1.ValidatingAdmissionPolicyBinding{},
		&admissionregistrationv1.ValidatingAdmissionPolicy{},
	} {
		live, err := optional(ctx, c, client.ObjectKey{Name: PolicyName}, obj)
		if live != nil {
			err = client.IgnoreNotFound(c.Delete(ctx, live))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func emptyLike(obj object.Manifest) *unstructured.Unstructured {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(obj.GroupVersionKind())
	return empty
}
