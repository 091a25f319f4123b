package gitsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	operatorv1 "github.com/openshift/api/operator/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

var machineAutoscalerKind = schema.GroupVersionKind{
	Group: "autoscaling.openshift.io", Version: "v1beta1", Kind: "MachineAutoscaler",
}

// keeper preserves the live values that other controllers own: replicas set by an autoscaler or the handover, and boot
// images set by the Machine Config Operator. It reads the cluster only if a file differs in such a value, and then once
// per run.
type keeper struct {
	ctx    context.Context
	client client.Client
	output *Output

	mutex           sync.Mutex
	scalers         *capacity.Cluster
	podScalers      map[string][]autoscalingv2.HorizontalPodAutoscaler
	images          *cluster.State
	imagesForbidden bool
	notes           []string
	err             error
}

func newKeeper(ctx context.Context, c client.Client, output *Output) *keeper {
	return &keeper{
		ctx: ctx, client: c, output: output, podScalers: map[string][]autoscalingv2.HorizontalPodAutoscaler{},
	}
}

// keep copies those live values into desired. It is safe for concurrent use.
func (k *keeper) keep(desired, live *unstructured.Unstructured) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	isSet := kindOf(live) == machineSetKind
	count, counted, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	wanted, stated, _ := unstructured.NestedInt64(desired.Object, "spec", "replicas")
	var stays bool
	switch {
	case !counted || stated && wanted == count:
	case isSet:
		// If replicas was removed from the file and is not kept, the set would default to one Machine.
		stays = !stated || k.othersSetReplicas(live)
	case stated:
		stays = k.hasPodAutoscaler(live)
	}
	if stays {
		// A spec that is no mapping fails its dry run.
		_ = unstructured.SetNestedField(desired.Object, count, "spec", "replicas")
	}
	if isSet {
		k.keepImage(desired, live)
	}
}

// noteReadError reports whether a read was forbidden. It records any other error, except a missing object or API, to
// fail the run: guessing could delete nodes.
func (k *keeper) noteReadError(err error) bool {
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		k.err = errors.Join(k.err, err)
	}
	return apierrors.IsForbidden(err)
}

func (k *keeper) othersSetReplicas(set *unstructured.Unstructured) bool {
	if handover.HandedOver(set) {
		return true
	}
	if k.scalers == nil {
		k.scalers = capacity.New(&cluster.State{MachineAutoscalers: k.machineAutoscalers()})
	}
	typed := &machinev1beta1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.GetNamespace(), Name: set.GetName(), Annotations: set.GetAnnotations(),
		},
	}
	return k.scalers.OtherScaler(typed) != nil
}

// machineAutoscalers returns those in the cluster and in the output. If listing is forbidden, a MachineSet's
// annotations still show that it is autoscaled.
func (k *keeper) machineAutoscalers() (found []cluster.MachineAutoscaler) {
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(machineAutoscalerKind)
	k.noteReadError(k.client.List(k.ctx, live, client.InNamespace(machineapi.Namespace)))
	for _, o := range slices.Concat(live.Items, k.output.List().Items) {
		var autoscaler cluster.MachineAutoscaler
		if kindOf(&o) == machineAutoscalerKind.GroupKind() &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &autoscaler) == nil {
			found = append(found, autoscaler)
		}
	}
	return found
}

func (k *keeper) hasPodAutoscaler(o *unstructured.Unstructured) bool {
	namespace := o.GetNamespace()
	if _, listed := k.podScalers[namespace]; !listed && namespace != "" {
		var list autoscalingv2.HorizontalPodAutoscalerList
		k.noteReadError(k.client.List(k.ctx, &list, client.InNamespace(namespace)))
		k.podScalers[namespace] = list.Items
	}
	return slices.ContainsFunc(k.podScalers[namespace], func(a autoscalingv2.HorizontalPodAutoscaler) bool {
		return a.Spec.ScaleTargetRef.Kind == o.GetKind() && a.Spec.ScaleTargetRef.Name == o.GetName()
	})
}

func (k *keeper) keepImage(desired, live *unstructured.Unstructured) {
	spec, liveSpec := machineapi.ProviderSpecOf(desired), machineapi.ProviderSpecOf(live)
	field, image := spec.Image()
	_, liveImage := liveSpec.Image()
	if image == "" || liveImage == "" || image == liveImage || image == machineapi.BootImageToken {
		return
	}
	if k.images == nil {
		k.readImageSettings()
	}
	if k.imagesForbidden && k.images.MachineConfiguration == nil {
		k.notes = append(k.notes, fmt.Sprintf("%s keeps its live %s, since the Machine Config Operator may manage it; "+
			"to let Git sync tell, grant get on machineconfigurations, infrastructures and clusterversions",
			object.IDOf(live), field))
	} else if !machineapi.ImageManaged(k.images, live) {
		return
	}
	spec.KeepImage(liveSpec)
}

func (k *keeper) readImageSettings() {
	exists := func(name string, into client.Object) bool {
		err := k.client.Get(k.ctx, client.ObjectKey{Name: name}, into)
		k.imagesForbidden = k.noteReadError(err) || k.imagesForbidden
		return err == nil
	}
	k.images = &cluster.State{}
	if o := new(operatorv1.MachineConfiguration); exists("cluster", o) {
		k.images.MachineConfiguration = o
	}
	if o := new(configv1.Infrastructure); exists("cluster", o) {
		k.images.Infrastructure = o
	}
	if o := new(configv1.ClusterVersion); exists("version", o) {
		k.images.ClusterVersion = o
	}
}
