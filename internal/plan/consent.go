package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Kinds whose deletion also deletes data or other objects.
var riskyKinds = []string{
	"Namespace", "Project.project.openshift.io", "CustomResourceDefinition.apiextensions.k8s.io",
	"PersistentVolume", "PersistentVolumeClaim",
	"VolumeSnapshot.snapshot.storage.k8s.io", "VolumeSnapshotContent.snapshot.storage.k8s.io",
}

// API groups, with their subgroups, whose objects make, remove or configure nodes.
var consentGroups = []string{
	"machine.openshift.io", "machineconfiguration.openshift.io", "autoscaling.openshift.io", "config.openshift.io",
	"operator.openshift.io", "performance.openshift.io", "tuned.openshift.io", "sriovnetwork.openshift.io",
	"hypershift.openshift.io", "cluster.x-k8s.io", "metal3.io", "nmstate.io", "karpenter.sh",
	"medik8s.io", "daytwo.dev",
}

// NeedsConsentToDelete reports whether pruning the object could cost data or affect nodes.
func NeedsConsentToDelete(obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind().GroupKind()
	return NeedsConsentToEdit(obj) || slices.Contains(riskyKinds, kind.String()) ||
		kind.Group == "" && !Harmless(obj)
}

// NeedsConsentToEdit reports whether pruning some of the object's fields could affect nodes.
func NeedsConsentToEdit(obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind().GroupKind()
	inGroup := func(group string) bool { return kind.Group == group || strings.HasSuffix(kind.Group, "."+group) }
	// Any Secret or ConfigMap in these namespaces may be needed for logins or for the API server's certificate.
	setting := (kind.Kind == "Secret" || kind.Kind == "ConfigMap") && InNodeNamespace(obj)
	return Modelled(obj) || slices.ContainsFunc(consentGroups, inGroup) ||
		kind.Group == "" && (setting || !HarmlessToApply(obj))
}
