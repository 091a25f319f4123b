// Package kube talks to an API server.
package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// ReadCluster returns all that a plan needs of a cluster. It only gets and lists, and
// reads no Secret. A refused read is recorded in Unread; an API that the
// cluster does not serve has no objects. Kinds that have a field in the state are read whether or not they are among
// kinds.
func ReadCluster(
	ctx context.Context, c client.Reader, clock clock.PassiveClock, kinds []cluster.Kind,
) (*cluster.State, error) {
	r := &reader{ctx: ctx, client: c, state: &cluster.State{Applied: map[string][]cluster.Applied{}}}
	r.settings()
	r.readLeases(clock)
	r.machines()
	// Nodes and pools come first: they determine which rendered configs to keep.
	list(r, "Node", "nodes", &corev1.NodeList{}, into(&r.state.Nodes, cluster.TrimNode))
	r.pools()
	r.machineConfigs()
	r.rolloutSettings()
	r.rolloutGuard()
	r.generators(kinds)
	r.objects(kinds)
	r.layeredPools()
	r.workloads()
	return r.state, r.err
}

// ReadPolicy is ReadCluster for only what the node disruption policy is composed from.
func ReadPolicy(ctx context.Context, c client.Reader) (*cluster.State, error) {
	r := &reader{ctx: ctx, client: c, state: &cluster.State{Applied: map[string][]cluster.Applied{}}}
	r.settings()
	r.pools()
	r.machineConfigs()
	return r.state, r.err
}

// reader keeps its first error, and reads nothing after it.
type reader struct {
	ctx    context.Context
	client client.Reader
	state  *cluster.State
	err    error
}

func (r *reader) settings() {
	s, key := r.state, client.ObjectKey{Name: "cluster"}
	s.Infrastructure = get[configv1.Infrastructure](r, "Infrastructure", "infrastructures.config.openshift.io", key)
	s.OperatorConfig = get[daytwov1alpha1.OperatorConfig](r, "OperatorConfig", "operatorconfigs.daytwo.dev", key)
	s.MachineConfiguration = get[operatorv1.MachineConfiguration](r, "MachineConfiguration",
		"machineconfigurations.operator.openshift.io", key)
	s.ClusterVersion = get[configv1.ClusterVersion](r, "ClusterVersion", "clusterversions.config.openshift.io",
		client.ObjectKey{Name: "version"})
	if s.ClusterVersion != nil {
		cluster.TrimClusterVersion(s.ClusterVersion)
	}
}

func (r *reader) machines() {
	s, in := r.state, client.InNamespace(cluster.MachineNamespace)
	list(r, "WorkerPool", "workerpools.daytwo.dev", &daytwov1alpha1.WorkerPoolList{}, into(&s.WorkerPools, nil), in)
	list(r, "MachineSet", "machinesets.machine.openshift.io", &machinev1beta1.MachineSetList{},
		into(&s.MachineSets, nil), in)
	list(r, "Machine", "machines.machine.openshift.io", &machinev1beta1.MachineList{}, into(&s.Machines, nil), in)
	listUntyped(r, cluster.MachineAutoscalers, func(obj *unstructured.Unstructured) {
		var autoscaler cluster.MachineAutoscaler
		r.fail(runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &autoscaler))
		s.MachineAutoscalers = append(s.MachineAutoscalers, autoscaler)
	})
	if len(s.MachineSets) > 0 {
		s.BootImages = get[corev1.ConfigMap](r, cluster.BootImagesRead, "configmaps", client.ObjectKey{
			Namespace: cluster.MachineConfigNamespace, Name: "coreos-bootimages",
		})
	}
}

func (r *reader) pools() {
	s := r.state
	list(r, "MachineConfigPool", "machineconfigpools.machineconfiguration.openshift.io",
		&mcfgv1.MachineConfigPoolList{}, into(&s.MachineConfigPools, cluster.TrimPool))
}

func (r *reader) machineConfigs() {
	s, inUse := r.state, map[string]bool{}
	for _, node := range s.Nodes {
		inUse[node.Annotations["machineconfiguration.openshift.io/currentConfig"]] = true
		inUse[node.Annotations["machineconfiguration.openshift.io/desiredConfig"]] = true
	}
	for _, pool := range s.MachineConfigPools {
		inUse[pool.Spec.Configuration.Name], inUse[pool.Status.Configuration.Name] = true, true
	}
	list(r, "MachineConfig", "machineconfigs.machineconfiguration.openshift.io", &mcfgv1.MachineConfigList{},
		func(config *mcfgv1.MachineConfig) {
			// A cluster keeps every config that it ever rendered, at up to 1.5 MiB each.
			rendered := strings.HasPrefix(config.Name, "rendered-") &&
				config.Labels["machineconfiguration.openshift.io/role"] == ""
			if !rendered || inUse[config.Name] {
				s.MachineConfigs = append(s.MachineConfigs, *config)
			}
		})
}

func (r *reader) rolloutSettings() {
	s := r.state
	if len(s.MachineConfigPools) == 0 {
		return
	}
	override := client.ObjectKey{Namespace: cluster.MachineConfigNamespace, Name: "image-registry-override-drain"}
	s.SkipRegistryDrain = get[corev1.ConfigMap](r, "DrainOverride", "configmaps", override) != nil
}

func (r *reader) rolloutGuard() {
	s := r.state
	list(r, "RolloutPolicy", "rolloutpolicies.daytwo.dev", &daytwov1alpha1.RolloutPolicyList{},
		into(&s.RolloutPolicies, nil))
	if s.OperatorConfig == nil || s.OperatorConfig.Status.Namespace == "" {
		return
	}
	// The record affects only time estimates, so a Forbidden read is not recorded as unread.
	defer func(unread []cluster.Unread) { s.Unread = unread }(s.Unread)
	s.RolloutRecord = get[corev1.ConfigMap](r, "RolloutRecord", "configmaps", client.ObjectKey{
		Namespace: s.OperatorConfig.Status.Namespace, Name: cluster.RolloutRecordName,
	})
}

func (r *reader) generators(kinds []cluster.Kind) {
	s := r.state
	if len(s.MachineConfigPools) == 0 {
		return
	}
	for _, kind := range kinds {
		if kind.Place == cluster.InGenerators {
			listUntyped(r, kind, into(&s.Generators, nil))
		}
	}
	for _, name := range s.CABundles() {
		bundle := get[corev1.ConfigMap](r, "ConfigMap", "configmaps", client.ObjectKey{
			Namespace: cluster.ConfigNamespace, Name: name,
		})
		if bundle != nil {
			bundle.APIVersion, bundle.Kind = "v1", "ConfigMap"
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(bundle)
			r.fail(err)
			s.Generators = append(s.Generators, unstructured.Unstructured{Object: fields})
		}
	}
}

func (r *reader) objects(kinds []cluster.Kind) {
	s := r.state
	for _, kind := range kinds {
		switch {
		case kind.Place != cluster.InObjects || r.err != nil:
		case listUntyped(r, kind, into(&s.Objects, kind.Trim)):
			s.Listed = append(s.Listed, kind.String())
		case apierrors.IsInternalError(r.err) || apierrors.IsStoreReadError(r.err) ||
			apierrors.IsTooManyRequests(r.err):
			// A broken conversion webhook of some other operator must not fail unrelated plans.
			permission := "list " + kind.Resource + "." + kind.GVK.Group
			r.err, s.Unread =
				nil, append(s.Unread, cluster.Unread{Kind: kind.ReadName(), Permission: permission, Failed: true})
		}
	}
}

func (r *reader) layeredPools() {
	for _, obj := range r.state.Objects {
		if obj.GroupVersionKind() == cluster.MachineOSConfigs.GVK {
			pool := object.StringAt(obj.Object, "spec", "machineConfigPool", "name")
			r.state.LayeredPools = append(r.state.LayeredPools, pool)
		}
	}
}

func (r *reader) workloads() {
	s, trimmer := r.state, cluster.NewPodTrimmer()
	list(r, "Pod", "pods", &corev1.PodList{}, func(pod *corev1.Pod) {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			// The copy lets the page, with its untrimmed pods, be freed.
			pod = new(*pod)
			trimmer.Trim(pod)
			s.Pods = append(s.Pods, pod)
		}
	})
	list(r, "PodDisruptionBudget", "poddisruptionbudgets.policy", &policyv1.PodDisruptionBudgetList{},
		into(&s.Budgets, nil))
	list(r, "PersistentVolumeClaim", "persistentvolumeclaims", &corev1.PersistentVolumeClaimList{},
		into(&s.Claims, nil))
	list(r, "PersistentVolume", "persistentvolumes", &corev1.PersistentVolumeList{},
		into(&s.Volumes, cluster.TrimVolume))
}

// into returns a visitor that collects objects, after trimming them if trim is given.
func into[T any](objects *[]T, trim func(*T)) func(*T) {
	return func(obj *T) {
		if trim != nil {
			trim(obj)
		}
		*objects = append(*objects, *obj)
	}
}

// apiObject is a pointer to an API type.
type apiObject[T any] interface {
	*T
	client.Object
}

func get[T any, P apiObject[T]](r *reader, kind, resource string, key client.ObjectKey) *T {
	if r.err != nil {
		return nil
	}
	obj := P(new(T))
	permission := "get " + resource + " " + strings.TrimPrefix(key.String(), "/")
	if !r.succeeded(r.client.Get(r.ctx, key, obj), kind, permission) {
		return nil
	}
	r.record(kind, obj)
	return obj
}

func listUntyped(r *reader, kind cluster.Kind, visit func(*unstructured.Unstructured)) bool {
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(kind.GVK.GroupVersion().WithKind(kind.GVK.Kind + "List"))
	return list(r, kind.ReadName(), kind.Resource+"."+kind.GVK.Group, empty, visit, client.InNamespace(kind.Namespace))
}

// list visits every object of a kind, and reports whether it could read them all.
func list[P client.Object](
	r *reader, kind, resource string, empty client.ObjectList, visit func(P), options ...client.ListOption,
) bool {
	if r.err != nil {
		return false
	}
	_, err := EachItem(r.ctx, r.client, empty, func(item P) error {
		r.record(kind, item)
		visit(item)
		return nil
	}, options...)
	return r.succeeded(err, kind, "list "+resource)
}

// record stores in the state which fields appliers have set, and then trims the object's metadata.
func (r *reader) record(kind string, obj metav1.Object) {
	if kind == "Pod" || strings.HasPrefix(kind, "PersistentVolume") {
		cluster.TrimMeta(obj)
		return
	}
	if applied := cluster.AppliedTo(obj); len(applied) > 0 {
		r.state.Applied[object.Key(kind, obj.GetNamespace(), obj.GetName())] = applied
	}
	owners := obj.GetManagedFields()
	cluster.TrimMeta(obj)
	if kind == "MachineConfig" && len(obj.GetLabels()) > 0 {
		r.recordWriteTime(obj.GetName(), owners)
	}
	if kind == "MachineConfiguration" {
		// Who owns an entry of the policy decides whether daytwo composes it.
		obj.SetManagedFields(cluster.SpecOwners(owners))
	}
}

// recordWriteTime stores the time of the last write to a MachineConfig that a pool can select.
func (r *reader) recordWriteTime(name string, owners []metav1.ManagedFieldsEntry) {
	for _, entry := range owners {
		if entry.Time != nil && entry.Time.After(r.state.Written[name]) {
			if r.state.Written == nil {
				r.state.Written = map[string]time.Time{}
			}
			r.state.Written[name] = entry.Time.UTC()
		}
	}
}

func (r *reader) succeeded(err error, kind, permission string) bool {
	switch {
	case err == nil:
		return true
	case apierrors.IsForbidden(err):
		r.state.Unread = append(r.state.Unread, cluster.Unread{Kind: kind, Permission: permission})
	case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		r.fail(fmt.Errorf("cannot %s: %w", permission, err))
	}
	return false
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}
