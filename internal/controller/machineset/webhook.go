// Package machineset replaces the tokens in MachineSets on admission, rejects tokens while the operator is down, and
// repairs sets that were stored with tokens.
package machineset

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// WebhookPath is where the token webhook is served.
const WebhookPath = "/mutate-machine-openshift-io-v1beta1-machineset"

// WebhookCache narrows the cache of the manager that SetupWebhook is given.
func WebhookCache(feature.Env) cache.Options {
	bootImages := cache.Config{FieldSelector: fields.OneTermEqualSelector("metadata.name", machineapi.BootImagesName)}
	return cache.Options{
		DefaultNamespaces: map[string]cache.Config{machineapi.Namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{machineapi.BootImagesNamespace: bootImages}},
		},
	}
}

// SetupWebhook serves the token webhook.
func SetupWebhook(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	for _, object := range []client.Object{
		&configv1.Infrastructure{}, &machinev1beta1.MachineSet{}, &corev1.ConfigMap{},
	} {
		if _, err := mgr.GetCache().GetInformer(ctx, object); err != nil {
			return err
		}
	}
	policies, err := servesPolicies(mgr)
	if err != nil {
		return err
	}
	r := resolver{cached: mgr.GetCache(), live: mgr.GetAPIReader(), bootImages: mgr.GetCache(), labels: !policies}
	env.Webhook(WebhookPath, &admission.Webhook{Handler: r})
	return nil
}

// Handle answers one admission request. It never denies with Invalid or Conflict: on those errors, Flux with force
// deletes the set, and its nodes with it.
func (r resolver) Handle(ctx context.Context, req admission.Request) admission.Response {
	set, stored, err := decode(req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if !machineapi.OptedIn(set) && set.GetLabels()[optedInLabel] == "" {
		return admission.Allowed("")
	}
	// Label both versions, so that the label does not count as an edit: a stored set with a problem accepts only writes
	// that edit nothing.
	if r.label(set); stored != nil {
		r.label(stored)
	}
	resolution := machineapi.Resolution{Set: set}
	if machineapi.OptedIn(set) {
		state, err := r.observe(ctx, set, stored)
		if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
		if resolution, err = machineapi.Resolve(state, set, stored); err != nil {
			return admission.Denied(err.Error())
		}
	}
	resolved, err := json.Marshal(resolution.Set.Object)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, resolved).WithWarnings(resolution.Warnings...)
}

func decode(req admission.Request) (set, stored *unstructured.Unstructured, err error) {
	set = &unstructured.Unstructured{}
	if err = utiljson.Unmarshal(req.Object.Raw, &set.Object); err == nil && req.Operation == admissionv1.Update {
		stored = &unstructured.Unstructured{}
		err = utiljson.Unmarshal(req.OldObject.Raw, &stored.Object)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the request for MachineSet %s holds no object", req.Name)
	}
	return set, stored, nil
}
