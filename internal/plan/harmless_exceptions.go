package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/olm"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	readByNodeOperators = "operators that manage nodes read this namespace"
	// anyName stands for a name or a namespace that a selector or a template leaves open.
	anyName = "*"
)

// exception says how an object of a harmless kind may reach nodes all the same, or is "".
func (d declaredKinds) exception(obj *unstructured.Unstructured) string {
	spec, _ := obj.Object["spec"].(map[string]any)
	namespace, name := obj.GetNamespace(), obj.GetName()
	// Only a stub from stubOf has no spec at all.
	bare := spec == nil

	switch kind := obj.GroupVersionKind().GroupKind().String(); kind {
	case "Namespace", "Project.project.openshift.io":
		return when(name == anyName || slices.Contains(nodeNamespaces, name), readByNodeOperators)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return when(name == anyName || strings.HasSuffix(name, ".openshift.io"),
			"it defines one of OpenShift's own kinds")
	case "ConfigMap":
		// Any ConfigMap in openshift-config may be the bundle that the Proxy trusts, which the plan works out.
		dashboard := namespace == managedConfigNamespace && obj.GetLabels()["console.openshift.io/dashboard"] == "true"
		// A ConfigMap without a namespace could be applied to any, so go by its name.
		meant := namespace == "" && (name == "user-ca-bundle" || name == "cloud-provider-config")
		return when(!dashboard && (namespace == anyName || InNodeNamespace(obj) || meant), readByNodeOperators)
	case "Secret":
		return when(secretReachesNodes(namespace, name), readByNodeOperators)

	case "SealedSecret.bitnami.com":
		return writesSecret(namespace, name)
	case "Certificate.cert-manager.io":
		return writesSecret(namespace, cmp.Or(object.StringAt(spec, "secretName"), anyName))
	case "VaultStaticSecret.secrets.hashicorp.com", "VaultDynamicSecret.secrets.hashicorp.com",
		"VaultPKISecret.secrets.hashicorp.com":
		return writesSecret(namespace, cmp.Or(object.StringAt(spec, "destination", "name"), anyName))
	case "ExternalSecret.external-secrets.io":
		return d.externalSecret(spec, namespace, name)
	case "ClusterExternalSecret.external-secrets.io":
		inner, _ := spec["externalSecretSpec"].(map[string]any)
		return d.externalSecret(inner, anyName, cmp.Or(object.StringAt(spec, "externalSecretName"), name))

	case "Subscription.operators.coreos.com", "ClusterExtension.olm.operatorframework.io":
		operator := cmp.Or(object.StringAt(spec, "name"), object.StringAt(spec, "source", "catalog", "packageName"))
		if operator == "" {
			return "it does not say which operator it installs"
		}
		return when(olm.ActsOnNodes(operator),
			operator+" acts on nodes, and another version may bring drivers or MachineConfigs; see its release notes")
	case "LVMCluster.lvm.topolvm.io", "LocalVolume.local.storage.openshift.io":
		return when(bare || slices.Contains(valuesOf(spec, "forceWipeDevicesAndDestroyAllData"), any(true)),
			"it may wipe the nodes' disks")
	case "NodeFeatureRule.nfd.openshift.io":
		return when(bare || len(valuesOf(spec, "taints")) > 0, "it may taint nodes")

	case "Template.template.openshift.io":
		// A Template exists to be processed, so its objects count as applied.
		_, stated := obj.Object["objects"]
		return when(!stated || slices.ContainsFunc(mapsAt(obj.Object, "objects"), func(fields map[string]any) bool {
			return !d.harmlessToApply(&unstructured.Unstructured{Object: fields})
		}), "it holds objects that can affect nodes; plan the output of oc process")
	case "Patch.redhatcop.redhat.io":
		patches, _ := spec["patches"].(map[string]any)
		return when(len(patches) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(patches)), func(key string) bool {
			patch, _ := patches[key].(map[string]any)
			target, _ := patch["targetObjectRef"].(map[string]any)
			return !d.harmlessTarget(target)
		}), "it patches objects that can affect nodes")
	case "ClusterPolicy.kyverno.io", "Policy.kyverno.io":
		return when(bare || slices.ContainsFunc(mapsAt(spec, "rules"), d.kyvernoRuleReachesNodes),
			"it changes or generates objects that can affect nodes")
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		rules := valuesOf(obj.Object, "rules")
		return when(len(rules) == 0 || slices.ContainsFunc(valuesOf(rules, "resources"), func(resources any) bool {
			return !allAmong(resources, "pods", "deployments", "statefulsets", "jobs", "cronjobs", "services", "routes")
		}), "it may change objects that can affect nodes")
	case "Restore.velero.io":
		included, _, _ := unstructured.NestedStringSlice(spec, "includedNamespaces")
		return when(len(included) == 0 || spec["includeClusterResources"] == true || spec["namespaceMapping"] != nil ||
			slices.ContainsFunc(included, func(namespace string) bool {
				return strings.ContainsAny(namespace, "*?[") || strings.HasPrefix(namespace, "openshift") ||
					olm.ActsOnNodes(namespace)
			}), "it may restore objects that can affect nodes")
	}
	return ""
}

// secretReachesNodes reports whether a Secret may affect nodes. Those in openshift-config that hold OAuth settings or
// serving certificates do not.
func secretReachesNodes(namespace, name string) bool {
	sensitive := name == anyName || name == "pull-secret" || strings.Contains(name, "ca-bundle") ||
		strings.HasPrefix(name, "etcd-")
	switch namespace {
	case cluster.ConfigNamespace:
		return sensitive
	case anyName:
		return sensitive || strings.Contains(name, "user-data")
	case "":
		// Whoever applies it chooses the namespace.
		return name == anyName || name == "pull-secret"
	}
	return slices.Contains(nodeNamespaces, namespace)
}

func writesSecret(namespace, name string) string {
	if name == anyName {
		return when(secretReachesNodes(namespace, name), "it may write a Secret that reaches nodes")
	}
	return when(secretReachesNodes(namespace, name), "it writes the Secret "+name+", which may reach nodes")
}

func (d declaredKinds) externalSecret(spec map[string]any, namespace, name string) string {
	if spec == nil {
		return writesSecret(namespace, anyName)
	}
	name = cmp.Or(object.StringAt(spec, "target", "name"), name)
	if kind := object.StringAt(spec, "target", "manifest", "kind"); kind != "" {
		return when(!d.harmlessTarget(map[string]any{
			"apiVersion": object.StringAt(spec, "target", "manifest", "apiVersion"), "kind": kind,
			"namespace": namespace, "name": name,
		}), "it writes a "+kind+" that can affect nodes")
	}
	return writesSecret(namespace, name)
}

// harmlessTarget reports whether every object that a reference (apiVersion, kind, namespace, name) can match is
// harmless.
func (d declaredKinds) harmlessTarget(ref map[string]any) bool {
	fixed := func(field string) string {
		if text := object.StringAt(ref, field); text != "" && !strings.ContainsAny(text, "{*?") {
			return text
		}
		return anyName
	}
	target := &unstructured.Unstructured{}
	target.SetAPIVersion(object.StringAt(ref, "apiVersion"))
	target.SetKind(object.StringAt(ref, "kind"))
	target.SetNamespace(fixed("namespace"))
	target.SetName(fixed("name"))
	return d.harmlessToApply(target)
}

func (d declaredKinds) kyvernoRuleReachesNodes(rule map[string]any) bool {
	if generate, ok := rule["generate"].(map[string]any); ok && !d.harmlessTarget(generate) {
		return true
	}
	mutate, ok := rule["mutate"].(map[string]any)
	if !ok {
		return false
	}
	if targets := mapsAt(mutate, "targets"); len(targets) > 0 {
		return slices.ContainsFunc(targets, func(target map[string]any) bool { return !d.harmlessTarget(target) })
	}
	matched := valuesOf(rule["match"], "kinds")
	return len(matched) == 0 || slices.ContainsFunc(matched, func(kinds any) bool {
		return !allAmong(kinds, "Pod", "Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet", "Job", "CronJob",
			"Service", "ServiceAccount", "Route", "Ingress", "PersistentVolumeClaim", "Namespace")
	})
}

func when(applies bool, reason string) string {
	if applies {
		return reason
	}
	return ""
}

// mapsAt returns the items of a list as maps. Any other item becomes nil, which is never harmless.
func mapsAt(fields map[string]any, key string) []map[string]any {
	items, _ := fields[key].([]any)
	all := make([]map[string]any, len(items))
	for i, item := range items {
		all[i], _ = item.(map[string]any)
	}
	return all
}

// valuesOf returns all values of a key, at any depth.
func valuesOf(value any, key string) (found []any) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			if name == key {
				found = append(found, inner)
			} else {
				found = append(found, valuesOf(inner, key)...)
			}
		}
	case []any:
		for _, inner := range value {
			found = append(found, valuesOf(inner, key)...)
		}
	}
	return found
}

func allAmong(list any, allowed ...string) bool {
	items, ok := list.([]any)
	return ok && !slices.ContainsFunc(items, func(item any) bool {
		text, _ := item.(string)
		return !slices.Contains(allowed, text)
	})
}
