package disruptionpolicy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// viewedKinds are what the webhook caches.
var viewedKinds = []client.Object{
	&corev1.Node{}, &mcfgv1.MachineConfig{}, &mcfgv1.MachineConfigPool{},
	&opv1.MachineConfiguration{}, &configv1.ClusterVersion{}, &configv1.Infrastructure{}, &v1alpha1.OperatorConfig{},
}

// plannedGenerators are the kinds that the webhook is called for, besides MachineConfigs and their pools.
var plannedGenerators = []string{
	"KubeletConfig", "ContainerRuntimeConfig", "ImageDigestMirrorSet", "ImageTagMirrorSet",
	"ImageContentSourcePolicy", "Image",
}

// WebhookCache leaves out the contents of rendered configs. Few of them are in use, and those are fetched for each
// request.
func WebhookCache(feature.Env) cache.Options {
	byObject := singletons()
	byObject[&configv1.Infrastructure{}] = cache.ByObject{
		Field: fields.OneTermEqualSelector("metadata.name", "cluster"),
	}
	byObject[&corev1.Node{}] = cache.ByObject{Transform: trimming(cluster.TrimNode)}
	byObject[&mcfgv1.MachineConfig{}] = cache.ByObject{Transform: trimming(func(config *mcfgv1.MachineConfig) {
		config.ManagedFields = nil
		delete(config.Annotations, corev1.LastAppliedConfigAnnotation)
		if mco.IsRendered(config) {
			config.Spec = mcfgv1.MachineConfigSpec{}
		}
	})}
	return cache.Options{ByObject: byObject}
}

// view is a client.Reader of only the objects that affect the webhook's verdict. All else, such as pods and Machines,
// reads as absent.
type view struct {
	cache, live client.Reader
	clock       clock.PassiveClock
	generators  bool
}

// read returns the cluster's state. Generators are optional: each kind costs an API request, and a change to a
// MachineConfig does not need them.
func (v view) read(ctx context.Context, generators bool) (*cluster.State, error) {
	v.generators = generators
	state, err := kube.ReadCluster(ctx, v, v.clock, machineconfig.Model{}.Kinds())
	if err != nil {
		return nil, err
	}
	for i := range state.MachineConfigs {
		if config := &state.MachineConfigs[i]; mco.IsRendered(config) {
			var whole mcfgv1.MachineConfig
			if err := v.live.Get(ctx, client.ObjectKeyFromObject(config), &whole); err != nil {
				return nil, fmt.Errorf("reading MachineConfig %s: %w", config.Name, err)
			}
			config.Spec = whole.Spec
		}
	}
	return state, nil
}

// Get implements client.Reader.
func (v view) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	switch object.(type) {
	case *coordinationv1.Lease, *rbacv1.ClusterRole:
		return v.live.Get(ctx, key, object)
	}
	if _, ok := object.(*corev1.ConfigMap); !ok {
		return v.cache.Get(ctx, key, object)
	}
	if key.Name == mco.DrainOverrideConfigMap {
		return v.live.Get(ctx, key, object)
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: "configmaps"}, key.Name)
}

// List implements client.Reader.
func (v view) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list := list.(type) {
	case *corev1.NodeList, *mcfgv1.MachineConfigList, *mcfgv1.MachineConfigPoolList:
		// The cache does not support pagination, so the options are dropped.
		err := v.cache.List(ctx, list)
		list.SetContinue("")
		return err
	case *coordinationv1.LeaseList, *rbacv1.ClusterRoleBindingList:
		return v.live.List(ctx, list, options...)
	case *unstructured.UnstructuredList:
		if kind := strings.TrimSuffix(list.GetKind(), "List"); kind == "MachineOSConfig" ||
			v.generators && slices.Contains(plannedGenerators, kind) {
			return v.live.List(ctx, list, options...)
		}
	}
	return nil
}
