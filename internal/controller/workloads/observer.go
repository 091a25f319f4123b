package workloads

import (
	"context"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

var autoscalerKind = schema.GroupVersionKind{
	Group: "autoscaling.openshift.io", Version: "v1beta1", Kind: "MachineAutoscaler",
}

// NewAutoscaler returns an empty MachineAutoscaler, a kind that has no Go type in the scheme.
func NewAutoscaler() *unstructured.Unstructured { return NewObject(cluster.MachineAutoscalers) }

// NewObject returns an empty object of a kind that has no Go type in the scheme.
func NewObject(kind cluster.Kind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind.GVK)
	return obj
}

// AutoscalerTarget returns the set that a MachineAutoscaler scales, and "" for any other object.
func AutoscalerTarget(obj client.Object) string {
	autoscaler, untyped := obj.(*unstructured.Unstructured)
	if !untyped {
		return ""
	}
	return object.StringAt(autoscaler.Object, "spec", "scaleTargetRef", "name")
}

// Observer reads the machines that workloads run on, and the settings that govern them.
type Observer struct {
	client.Reader
	// Clock determines which permits of the RolloutPolicies have expired.
	Clock clock.PassiveClock
	// Live is true if Reader is uncached.
	Live bool
	// Unwatched are the kinds that were not served when the cache started. A live observer still lists them, so no step
	// overlooks a kind that was installed later.
	Unwatched map[string]bool
}

// Watchable reports whether the cluster serves a kind, and if not, notes it as unwatched.
func (o Observer) Watchable(c client.Client, kind client.Object) (bool, error) {
	gvk, err := c.GroupVersionKindFor(kind)
	if err != nil {
		return false, err
	}
	if _, err = c.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version); meta.IsNoMatchError(err) {
		o.Unwatched[gvk.Kind] = true
		return false, nil
	}
	return err == nil, err
}

// Observe reads the named kinds, in that order, into state, whose objects must
// not be modified. A kind that the cluster does not serve has no objects.
func (o Observer) Observe(ctx context.Context, state *cluster.State, kinds ...string) error {
	for _, kind := range kinds {
		if o.Unwatched[kind] {
			continue
		}
		// A list is NotFound once its CRD has been deleted.
		if err := o.observe(ctx, state, kind); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("listing %ss: %w", kind, err)
		}
	}
	return nil
}

func (o Observer) observe(ctx context.Context, s *cluster.State, kind string) error {
	const here, everywhere = cluster.MachineNamespace, ""
	switch kind {
	case "Infrastructure":
		return fill(ctx, o, everywhere, func(l *configv1.InfrastructureList) {
			s.Infrastructure = named(l.Items, "cluster")
		})
	case "ClusterVersion":
		return fill(ctx, o, everywhere, func(l *configv1.ClusterVersionList) {
			s.ClusterVersion = named(l.Items, "version")
		})
	case "OperatorConfig":
		return fill(ctx, o, everywhere, func(l *v1alpha1.OperatorConfigList) {
			s.OperatorConfig = named(l.Items, v1alpha1.OperatorConfigName)
		})
	case "MachineConfiguration":
		return fill(ctx, o, everywhere, func(l *operatorv1.MachineConfigurationList) {
			s.MachineConfiguration = named(l.Items, "cluster")
		})
	case "MachineConfigPool":
		return fill(ctx, o, everywhere, func(l *mcfgv1.MachineConfigPoolList) { s.MachineConfigPools = l.Items })
	case "Node":
		return fill(ctx, o, everywhere, func(l *corev1.NodeList) { s.Nodes = l.Items })
	case "WorkerPool":
		return fill(ctx, o, here, func(l *v1alpha1.WorkerPoolList) { s.WorkerPools = l.Items })
	case "RolloutPolicy":
		return fill(ctx, o, everywhere, func(l *v1alpha1.RolloutPolicyList) {
			s.RolloutPolicies = rollout.Expire(l.Items, o.Clock.Now())
		})
	case "MachineSet":
		return fill(ctx, o, here, func(l *machinev1.MachineSetList) { s.MachineSets = l.Items })
	case "Machine":
		return fill(ctx, o, here, func(l *machinev1.MachineList) { s.Machines = l.Items })
	case autoscalerKind.Kind:
		return o.autoscalers(ctx, s)
	case cluster.ClusterAutoscalers.GVK.Kind:
		return o.objects(ctx, s, cluster.ClusterAutoscalers)
	case cluster.AROClusters.GVK.Kind:
		// Only Azure has this kind, and listing a kind that is not served repeats API discovery.
		if i := s.Infrastructure; i == nil || i.Status.PlatformStatus == nil ||
			i.Status.PlatformStatus.Type != configv1.AzurePlatformType {
			return nil
		}
		return o.objects(ctx, s, cluster.AROClusters)
	case cluster.BootImagesRead:
		images := &corev1.ConfigMap{}
		err := o.Get(ctx, client.ObjectKey{Namespace: machineapi.BootImagesNamespace, Name: machineapi.BootImagesName},
			images)
		if err == nil {
			s.BootImages = images
		}
		return err
	}
	return fmt.Errorf("no reader for the kind %s", kind)
}

func fill[L any, P interface {
	*L
	client.ObjectList
}](ctx context.Context, o Observer, namespace string, keep func(P)) error {
	list := P(new(L))
	err := o.list(ctx, namespace, list)
	keep(list)
	return err
}

func (o Observer) list(ctx context.Context, namespace string, into client.ObjectList) error {
	if o.Live {
		return ListTrimmed(ctx, o, into, client.InNamespace(namespace))
	}
	return o.List(ctx, into, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
}

func (o Observer) autoscalers(ctx context.Context, state *cluster.State) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(autoscalerKind.GroupVersion().WithKind(autoscalerKind.Kind + "List"))
	if err := o.list(ctx, cluster.MachineNamespace, &list); err != nil {
		return err
	}
	state.MachineAutoscalers = make([]cluster.MachineAutoscaler, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object,
			&state.MachineAutoscalers[i]); err != nil {
			return fmt.Errorf("reading MachineAutoscaler %s: %w", item.GetName(), err)
		}
	}
	return nil
}

// objects reads a cluster-scoped kind that has no Go type.
func (o Observer) objects(ctx context.Context, state *cluster.State, kind cluster.Kind) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GVK.GroupVersion().WithKind(kind.GVK.Kind + "List"))
	if err := o.list(ctx, "", &list); err != nil {
		return err
	}
	state.Objects, state.Listed = append(state.Objects, list.Items...), append(state.Listed, kind.String())
	return nil
}

func named[T any, P interface {
	*T
	client.Object
}](items []T, name string) P {
	for i := range items {
		if item := P(&items[i]); item.GetName() == name {
			return item
		}
	}
	return nil
}
