// Package cluster holds a cluster as plain values, read live or from a snapshot.
package cluster

import (
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Namespaces in which OpenShift keeps what concerns nodes.
const (
	MachineNamespace       = "openshift-machine-api"
	MachineConfigNamespace = "openshift-machine-config-operator"
	ConfigNamespace        = "openshift-config"
)

// RolloutRecordName is the ConfigMap in which the operator records the pools' rollouts.
const RolloutRecordName = "daytwo-rollouts"

// State is what daytwo's decisions know of a cluster. A reconciler fills in
// the parts that its decision reads; a nil pointer is an object that is absent.
type State struct {
	Infrastructure *configv1.Infrastructure       `json:"infrastructure,omitempty"`
	ClusterVersion *configv1.ClusterVersion       `json:"clusterVersion,omitempty"`
	OperatorConfig *daytwov1alpha1.OperatorConfig `json:"operatorConfig,omitempty"`
	// OperatorAlive and EspejoteAlive are set if that program had just renewed its Lease when the cluster was read.
	OperatorAlive bool `json:"operatorAlive,omitempty"`
	EspejoteAlive bool `json:"espejoteAlive,omitempty"`

	WorkerPools        []daytwov1alpha1.WorkerPool `json:"workerPools,omitempty"`
	MachineSets        []machinev1beta1.MachineSet `json:"machineSets,omitempty"`
	Machines           []machinev1beta1.Machine    `json:"machines,omitempty"`
	MachineAutoscalers []MachineAutoscaler         `json:"machineAutoscalers,omitempty"`
	// BootImages is the ConfigMap coreos-bootimages.
	BootImages *corev1.ConfigMap `json:"bootImages,omitempty"`

	MachineConfiguration *operatorv1.MachineConfiguration `json:"machineConfiguration,omitempty"`
	MachineConfigPools   []mcfgv1.MachineConfigPool       `json:"machineConfigPools,omitempty"`
	MachineConfigs       []mcfgv1.MachineConfig           `json:"machineConfigs,omitempty"`
	// Written holds when each MachineConfig was last written, if its managed fields say so.
	Written map[string]time.Time `json:"written,omitempty"`
	// Generators are the objects from which OpenShift writes MachineConfigs.
	Generators []unstructured.Unstructured `json:"generators,omitempty"`
	// LayeredPools names the pools that have a MachineOSConfig, and so build their own image.
	LayeredPools []string `json:"layeredPools,omitempty"`
	// SkipRegistryDrain is set if the ConfigMap image-registry-override-drain exists.
	SkipRegistryDrain bool `json:"skipRegistryDrain,omitempty"`

	RolloutPolicies []daytwov1alpha1.RolloutPolicy `json:"rolloutPolicies,omitempty"`
	// RolloutRecord is the ConfigMap RolloutRecordName of the operator's namespace.
	RolloutRecord *corev1.ConfigMap `json:"rolloutRecord,omitempty"`

	// Objects belong to other operators, and Listed names the kinds that were read. Nothing is known of other kinds.
	Objects []unstructured.Unstructured `json:"objects,omitempty"`
	Listed  []string                    `json:"listed,omitempty"`

	Nodes []corev1.Node `json:"nodes,omitempty"`
	// Pods are the bulk of a cluster, so they are shared with caches, other States and each other. Never modify one.
	Pods    []*corev1.Pod                  `json:"pods,omitempty"`
	Budgets []policyv1.PodDisruptionBudget `json:"budgets,omitempty"`
	Claims  []corev1.PersistentVolumeClaim `json:"claims,omitempty"`
	Volumes []corev1.PersistentVolume      `json:"volumes,omitempty"`

	// Applied holds, by object.Key, the fields that appliers have set on each object.
	Applied map[string][]Applied `json:"applied,omitempty"`
	// Unread lists the reads that were refused. What they would have found is missing above.
	Unread []Unread `json:"unread,omitempty"`

	// Key seals the digests of a snapshot's secrets, if the user keeps one. It is never saved.
	Key []byte `json:"-"`
}

// Unread is a read that the API server refused.
type Unread struct {
	Kind string `json:"kind"`
	// Permission is what was lacking, such as "list pods".
	Permission string `json:"permission"`
	// NotGathered is set if the state comes from a must-gather that lacks these objects.
	NotGathered bool `json:"notGathered,omitempty"`
	// Failed is set if the read was allowed, but the API server could not serve it.
	Failed bool `json:"failed,omitempty"`
}

// Why returns a text such as "the account may not list pods".
func (u Unread) Why() string {
	if _, objects, _ := strings.Cut(u.Permission, " "); u.NotGathered {
		return "the directory does not hold " + objects
	}
	if u.Failed {
		return "the API server fails to " + u.Permission
	}
	return "the account may not " + u.Permission
}

// BootImagesRead is the Unread.Kind of State.BootImages.
const BootImagesRead = "BootImages"

// ReadName returns the kind's name as it appears in Unread.Kind.
func (k Kind) ReadName() string {
	if k.Place == InObjects && k.GVK != MachineOSConfigs.GVK {
		return k.String()
	}
	return k.GVK.Kind
}

// Refused reports whether the read with this Unread.Kind was refused.
func (s *State) Refused(name string) bool {
	return slices.ContainsFunc(s.Unread, func(u Unread) bool { return u.Kind == name })
}

// WhyUnread returns Unread.Why for a kind, or "" if its read was not refused.
func (s *State) WhyUnread(kind Kind) string {
	if i := slices.IndexFunc(s.Unread, func(u Unread) bool { return u.Kind == kind.ReadName() }); i >= 0 {
		return s.Unread[i].Why()
	}
	return ""
}

// WasRead reports whether the state has all objects of the kinds.
func (s *State) WasRead(kinds ...Kind) bool {
	return !slices.ContainsFunc(kinds, func(k Kind) bool {
		return s.Refused(k.ReadName()) || k.Place == InObjects && !slices.Contains(s.Listed, k.String())
	})
}

// Object returns the one of Objects that has this kind and name, or nil.
func (s *State) Object(kind Kind, name string) *unstructured.Unstructured {
	for i := range s.Objects {
		if obj := &s.Objects[i]; obj.GetName() == name && obj.GroupVersionKind().GroupKind() == kind.GVK.GroupKind() {
			return obj
		}
	}
	return nil
}

// Name returns the cluster's infrastructure name, or "" if it has none.
func (s *State) Name() string {
	if s.Infrastructure == nil {
		return ""
	}
	return s.Infrastructure.Status.InfrastructureName
}

// Aliases returns the names by which a delivering tool may know the cluster. The state may be nil.
func (s *State) Aliases() []string {
	if s == nil || s.Infrastructure == nil {
		return nil
	}
	return []string{s.Name(), s.Infrastructure.Status.APIServerURL, s.Infrastructure.Status.APIServerInternalURL}
}

// MachineAutoscaler is the part of an autoscaling.openshift.io/v1beta1
// MachineAutoscaler that daytwo reads and writes. It is in no scheme: convert
// it from and to an unstructured object.
type MachineAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              MachineAutoscalerSpec `json:"spec"`
}

// MachineAutoscalerSpec bounds the size of one MachineSet.
type MachineAutoscalerSpec struct {
	MinReplicas    int32       `json:"minReplicas"`
	MaxReplicas    int32       `json:"maxReplicas"`
	ScaleTargetRef ScaleTarget `json:"scaleTargetRef"`
}

// ScaleTarget names the MachineSet that a MachineAutoscaler scales.
type ScaleTarget struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// CABundles names the ConfigMaps whose certificates reach the nodes: the
// installer's, and the one that the Proxy trusts.
func (s *State) CABundles() []string {
	names := []string{"user-ca-bundle"}
	for _, obj := range s.Generators {
		name := object.StringAt(obj.Object, "spec", "trustedCA", "name")
		if obj.GetKind() == "Proxy" && name != "" && name != names[0] {
			names = append(names, name)
		}
	}
	return names
}
