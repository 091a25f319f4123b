// Package generators predicts the MachineConfigs that the Machine Config
// Operator and the Node Tuning Operator write from other objects, such as
// KubeletConfigs and mirror sets.
//
// Their bytes cannot be reproduced here, and need not be: a node acts on which files differ. So each file is modelled
// by its inputs, before and after the change. If they are equal the live file stays; if not, a stand-in replaces it.
// Only registries.conf gets its real contents, as they determine whether nodes drain.
package generators

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	singleton       = "cluster"
	configNamespace = "openshift-config"
	tuningNamespace = "openshift-cluster-node-tuning-operator"
)

const (
	configVersion = "config.openshift.io/v1"
	mcoVersion    = "machineconfiguration.openshift.io/v1"
)

// Kinds lists what must be read from a cluster for Apply.
var Kinds = []cluster.Kind{
	generator(mcoVersion, "KubeletConfig", cluster.Kind{Resource: "kubeletconfigs"}),
	generator(mcoVersion, "ContainerRuntimeConfig", cluster.Kind{Resource: "containerruntimeconfigs"}),
	generator(configVersion, "ImageDigestMirrorSet", cluster.Kind{Resource: "imagedigestmirrorsets"}),
	generator(configVersion, "ImageTagMirrorSet", cluster.Kind{Resource: "imagetagmirrorsets"}),
	generator("operator.openshift.io/v1alpha1", "ImageContentSourcePolicy",
		cluster.Kind{Resource: "imagecontentsourcepolicies"}),
	generator(configVersion, "ClusterImagePolicy", cluster.Kind{Resource: "clusterimagepolicies"}),
	generator(configVersion, "ImagePolicy", cluster.Kind{Resource: "imagepolicies", Namespaced: true}),
	generator(configVersion, "Image", cluster.Kind{Resource: "images", Name: singleton}),
	generator(configVersion, "Proxy", cluster.Kind{Resource: "proxies", Name: singleton}),
	generator(configVersion, "APIServer", cluster.Kind{Resource: "apiservers", Name: singleton}),
	generator(configVersion, "FeatureGate", cluster.Kind{Resource: "featuregates", Name: singleton}),
	generator(configVersion, "Node", cluster.Kind{Resource: "nodes", Name: singleton}),
	generator("v1", "ConfigMap", cluster.Kind{
		Resource: "configmaps", Namespaced: true, Namespace: configNamespace, Place: cluster.Unlisted,
	}),
	generator("performance.openshift.io/v2", "PerformanceProfile", cluster.Kind{Resource: "performanceprofiles"}),
	generator("tuned.openshift.io/v1", "Tuned", cluster.Kind{
		Resource: "tuneds", Namespaced: true, Namespace: tuningNamespace,
	}),
}

// PullSecret is never read from a cluster: it is compared with the file that nodes have.
var PullSecret = generator("v1", "Secret", cluster.Kind{
	Resource: "secrets", Namespaced: true, Namespace: configNamespace, Name: "pull-secret", Place: cluster.Unlisted,
})

func generator(apiVersion, name string, kind cluster.Kind) cluster.Kind {
	kind.GVK, kind.Place, kind.ApplyOrder =
		cluster.GVK(apiVersion, name), cmp.Or(kind.Place, cluster.InGenerators), cluster.WithRollout
	return kind
}

// Handles reports whether Apply models what the object does to nodes.
func Handles(obj *unstructured.Unstructured) bool {
	id := object.IDOf(obj)
	return PullSecret.Includes(id) || slices.ContainsFunc(Kinds, func(k cluster.Kind) bool { return k.Includes(id) })
}

// ID returns the identity of a generator whose API group is not given, as in an owner reference.
func ID(kind, namespace, name string) object.ID {
	id := object.ID{Kind: kind, Namespace: namespace, Name: name}
	if i := slices.IndexFunc(Kinds, func(k cluster.Kind) bool { return k.GVK.Kind == kind }); i >= 0 {
		id.Group = Kinds[i].GVK.Group
	}
	return id
}

// IDOf returns a generator's identity, with a namespace only if its kind has one.
func IDOf(obj *unstructured.Unstructured) object.ID {
	id := object.IDOf(obj)
	// kustomize gives a namespace to any kind that it does not know to be cluster-scoped.
	if !slices.Contains([]string{"ConfigMap", "Secret", "ImagePolicy", "Tuned"}, id.Kind) {
		id.Namespace = ""
	}
	return id
}

// Note is a message about one object. The message includes the object's name.
type Note struct {
	object.ID
	// Code names the kind of a warning.
	Code    string
	Message string
}

// The values of Note.Code.
const (
	codeGenerated       = "Generated"
	codeSelectsNoPool   = "SelectsNoPool"
	codeLeftBehind      = "LeftBehind"
	codeNeverArrives    = "NeverArrives"
	codeDroppedSetting  = "DroppedSetting"
	codeEvictionLost    = "EvictionLost"
	codeReleaseRejected = "ReleaseRejected"
)
