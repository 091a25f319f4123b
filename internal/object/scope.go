package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// clusterScoped lists, by API group, the common kinds that have no namespace.
var clusterScoped = map[string][]string{
	"":                                   {"Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io":       {"*"},
	"apiextensions.k8s.io":               {"*"},
	"apiregistration.k8s.io":             {"*"},
	"autoscaling.openshift.io":           {"ClusterAutoscaler"},
	"cluster.open-cluster-management.io": {"ManagedCluster", "ManagedClusterSet"},
	"config.openshift.io":                {"*"},
	"console.openshift.io":               {"*"},
	"daytwo.dev":                         {"OperatorConfig", "RolloutApproval", "RolloutPolicy"},
	"espejote.io":                        {"ClusterAdmission"},
	"hive.openshift.io":                  {"SelectorSyncSet", "ClusterImageSet"},
	"kataconfiguration.openshift.io":     {"*"},
	"machineconfiguration.openshift.io":  {"*"},
	"nmstate.io":                         {"*"},
	"node.k8s.io":                        {"*"},
	"nodemaintenance.medik8s.io":         {"*"},
	"nvidia.com":                         {"ClusterPolicy", "NVIDIADriver"},
	"oauth.openshift.io":                 {"*"},
	"operator.openshift.io":              {"*"},
	"performance.openshift.io":           {"*"},
	"project.openshift.io":               {"*"},
	"quota.openshift.io":                 {"ClusterResourceQuota"},
	"rbac.authorization.k8s.io":          {"ClusterRole", "ClusterRoleBinding"},
	"remediation.medik8s.io":             {"NodeHealthCheck"},
	"scheduling.k8s.io":                  {"PriorityClass"},
	"security.openshift.io":              {"SecurityContextConstraints"},
	"storage.k8s.io":                     {"CSIDriver", "StorageClass"},
	"user.openshift.io":                  {"*"},
}

// namespacedExceptions are the namespaced kinds in the groups that have a "*" above.
var namespacedExceptions = []string{"ImagePolicy", "IngressController"}

// ClusterScoped reports whether a kind is known to have no namespace. It needs no cluster.
func ClusterScoped(kind schema.GroupKind) bool {
	kinds := clusterScoped[kind.Group]
	return slices.Contains(kinds, kind.Kind) ||
		slices.Contains(kinds, "*") && !slices.Contains(namespacedExceptions, kind.Kind)
}

// ID returns the object's identity on a cluster, which drops a namespace that its kind does not have.
func (o Manifest) ID() ID {
	id := IDOf(o.Unstructured)
	if ClusterScoped(schema.GroupKind{Group: id.Group, Kind: id.Kind}) {
		id.Namespace = ""
	}
	return id
}
