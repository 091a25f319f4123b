package machineset

import (
	"context"
	"errors"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

var clusterKey = client.ObjectKey{Name: "cluster"}

// resolver reads the inputs of machineapi.Resolve.
type resolver struct {
	cached, live client.Reader
	// bootImages reads the boot images ConfigMap. It is cached only for the webhook.
	bootImages client.Reader
	// labels is set where no admission policy is served, so that sets need optedInLabel.
	labels bool
}

func (r resolver) observe(ctx context.Context, set, stored *unstructured.Unstructured) (*cluster.State, error) {
	state := &cluster.State{Infrastructure: &configv1.Infrastructure{}}
	if err := r.cached.Get(ctx, clusterKey, state.Infrastructure); err != nil {
		return nil, fmt.Errorf("reading the cluster's name: %w", err)
	}
	var sets machinev1beta1.MachineSetList
	if err := r.cached.List(ctx, &sets, client.InNamespace(machineapi.Namespace),
		client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	state.MachineSets = sets.Items

	var errs [3]error
	_, image := machineapi.ProviderSpecOf(set).Image()
	readsImages := machineapi.ReadsBootImages(set, stored)
	if readsImages {
		bootImages := client.ObjectKey{Namespace: machineapi.BootImagesNamespace, Name: machineapi.BootImagesName}
		state.BootImages, errs[0] = optional(ctx, r.bootImages, bootImages, &corev1.ConfigMap{})
	}
	if readsImages && image != machineapi.BootImageToken || machineapi.LeavesManagedUserData(set, stored) {
		// Only a write that would undo a change by the MCO gets here, which is too rare to justify watches.
		state.MachineConfiguration, errs[1] = optional(ctx, r.live, clusterKey, &operatorv1.MachineConfiguration{})
		state.ClusterVersion, errs[2] = optional(ctx, r.live, client.ObjectKey{Name: "version"},
			&configv1.ClusterVersion{})
	}
	return state, errors.Join(errs[:]...)
}

// infraName returns the cluster's infrastructure name.
func (r resolver) infraName(ctx context.Context) (string, error) {
	var infrastructure configv1.Infrastructure
	if err := r.cached.Get(ctx, clusterKey, &infrastructure); err != nil {
		return "", fmt.Errorf("reading the cluster's name: %w", err)
	}
	return infrastructure.Status.InfrastructureName, nil
}

// optional reads an object, and returns nil if it or its API is missing.
func optional[T client.Object](ctx context.Context, r client.Reader, key client.ObjectKey, into T) (T, error) {
	var none T
	err := r.Get(ctx, key, into)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	return into, nil
}
