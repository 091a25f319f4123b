package converge

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// clusterAssignedFields lists, by kind, the fields of spec that the cluster fills in when they are left out or empty.
var clusterAssignedFields = map[string][]string{
	"Service":                  {"clusterIP", "clusterIPs"},
	"PersistentVolumeClaim":    {"volumeName", "storageClassName"},
	"PersistentVolume":         {"claimRef"},
	"Route.route.openshift.io": {"host"},
}

// KeepAssigned copies into desired the values that the cluster's controllers have set in live, so that a run does not
// remove them. The dry run restores defaults. Options.Keep handles values that need a lookup, such as an autoscaler's.
func KeepAssigned(desired, live *unstructured.Unstructured, replacing bool) {
	kind := desired.GroupVersionKind().GroupKind().String()
	spec, liveSpec := object.MapAt(desired.Object, "spec"), object.MapAt(live.Object, "spec")
	// If replicas is removed from the file, something else now manages it. Removing the field would reset it, to zero
	// for some kinds. A WorkerPool is exempt: without replicas it keeps its Machines, and it cannot also have
	// autoscaling.
	if kind != "WorkerPool.daytwo.dev" {
		copyIfUnset(spec, liveSpec, "replicas")
	}
	copyIfUnset(spec, liveSpec, clusterAssignedFields[kind]...)
	switch kind {
	case "ServiceAccount":
		keepGeneratedSecrets(desired.Object, live, "secrets", replacing)
		keepGeneratedSecrets(desired.Object, live, pullSecrets, replacing)
	case "ClusterRole.rbac.authorization.k8s.io":
		if desired.Object["aggregationRule"] != nil {
			desired.Object["rules"] = live.Object["rules"]
		}
	case "DeploymentConfig.apps.openshift.io", "BuildConfig.build.openshift.io":
		keepTriggered(spec, liveSpec)
	}
	keepAnnotatedTriggers(desired, live)
	if replacing {
		keepPlatformMetadata(desired, live)
	}
}

// pullSecrets is an atomic list to the API server, although OpenShift adds an entry of its own to it.
const pullSecrets = "imagePullSecrets"

// KeepInApply is KeepAssigned for a server-side apply by manager. Fields that desired omits are not copied: the server
// keeps them anyway, and copying would make manager their owner.
func KeepInApply(desired, live *unstructured.Unstructured, manager string) {
	if _, stated := desired.Object[pullSecrets]; !stated && OwnsPullSecrets(live, manager) {
		desired.Object[pullSecrets] = []any{}
	}
	spec := object.MapAt(desired.Object, "spec")
	stated, statedInSpec := maps.Clone(desired.Object), maps.Clone(spec)
	KeepAssigned(desired, live, false)
	maps.DeleteFunc(desired.Object, func(key string, _ any) bool { _, was := stated[key]; return !was })
	maps.DeleteFunc(spec, func(key string, _ any) bool { _, was := statedInSpec[key]; return !was })
	if secrets, was := stated["secrets"]; was {
		desired.Object["secrets"] = secrets // The server merges that list by name.
	}
}

// KeepPullSecret keeps OpenShift's generated pull secret in a client-side apply. Otherwise, removing imagePullSecrets
// from the file would remove that entry too.
func KeepPullSecret(desired, original, live *unstructured.Unstructured) {
	if original.Object[pullSecrets] != nil && desired.Object[pullSecrets] == nil {
		keepGeneratedSecrets(desired.Object, live, pullSecrets, true)
	}
}

// OwnsPullSecrets reports whether manager owns a ServiceAccount's imagePullSecrets. OpenShift takes over the list when
// it adds its entry. Unless the list is applied again, entries removed from the file would stay on the object.
func OwnsPullSecrets(o *unstructured.Unstructured, manager string) bool {
	return o.GetKind() == "ServiceAccount" &&
		slices.ContainsFunc(cluster.AppliedTo(o), func(applied cluster.Applied) bool {
			return applied.Manager == manager && slices.ContainsFunc(applied.Fields, func(path []string) bool {
				return path[0] == pullSecrets
			})
		})
}

func copyIfUnset(desired, live map[string]any, keys ...string) {
	for _, key := range keys {
		if value, ok := live[key]; ok && desired != nil && (desired[key] == nil || desired[key] == "") {
			desired[key] = value
		}
	}
}

var generatedSuffix = regexp.MustCompile(`-(dockercfg|token)-[a-z0-9]{5}$`)

// isGenerated reports whether OpenShift generated a Secret for a service account. It cuts long account names short.
func isGenerated(secret string, account *unstructured.Unstructured) bool {
	const unshortened = 38
	name := account.GetName()
	return secret == account.GetAnnotations()["openshift.io/internal-registry-pull-secret-ref"] ||
		strings.HasPrefix(secret, name[:min(len(name), unshortened)]) && generatedSuffix.MatchString(secret)
}

func keepGeneratedSecrets(desired map[string]any, live *unstructured.Unstructured, key string, replacing bool) {
	value, stated := desired[key]
	wanted, listed := value.([]any)
	if !stated && !replacing || value != nil && !listed {
		return
	}
	wanted = slices.Clone(wanted)
	// Keep the live order, so that order alone is not a difference.
	var merged []any
	for _, secret := range object.MapsAt(live.Object, key) {
		name, _ := secret["name"].(string)
		i := slices.IndexFunc(wanted, func(w any) bool { return reflect.DeepEqual(w, secret) })
		if i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
		}
		if i >= 0 || isGenerated(name, live) {
			merged = append(merged, secret)
		}
	}
	if merged = append(merged, wanted...); len(merged) > 0 {
		desired[key] = merged
	}
}

// keepTriggered keeps the images that an ImageChange trigger has resolved.
func keepTriggered(spec, liveSpec map[string]any) {
	for _, trigger := range object.MapsAt(spec, "triggers") {
		for _, key := range []string{"imageChangeParams", "imageChange"} {
			params := object.MapAt(trigger, key)
			for _, liveTrigger := range object.MapsAt(liveSpec, "triggers") {
				if liveParams := object.MapAt(liveTrigger, key); reflect.DeepEqual(object.MapAt(params, "from")["name"],
					object.MapAt(liveParams, "from")["name"]) {
					copyIfUnset(params, liveParams, "lastTriggeredImage", "lastTriggeredImageID")
				}
			}
			names, _ := params["containerNames"].([]any)
			keepImages(object.MapAt(spec, "template", "spec"), object.MapAt(liveSpec, "template", "spec"), names)
		}
	}
}

var triggeredContainer = regexp.MustCompile(`\[\?\(@\.name=="([^"]+)"\)\]\.image$`)

// keepAnnotatedTriggers does the same for Kubernetes' own workloads, which have their triggers in an annotation.
func keepAnnotatedTriggers(desired, live *unstructured.Unstructured) {
	var triggers []struct {
		FieldPath string `json:"fieldPath"`
		Paused    bool   `json:"paused"`
	}
	text, _ := object.MapAt(desired.Object, "metadata", "annotations")["image.openshift.io/triggers"].(string)
	if json.Unmarshal([]byte(text), &triggers) != nil {
		return
	}
	var names []any
	for _, trigger := range triggers {
		if match := triggeredContainer.FindStringSubmatch(trigger.FieldPath); match != nil && !trigger.Paused {
			names = append(names, match[1])
		}
	}
	for _, pod := range [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}} {
		keepImages(object.MapAt(desired.Object, pod...), object.MapAt(live.Object, pod...), names)
	}
}

func keepImages(pod, livePod map[string]any, names []any) {
	for _, key := range []string{"containers", "initContainers"} {
		for _, container := range object.MapsAt(pod, key) {
			name, _ := container["name"].(string)
			for _, liveContainer := range object.MapsAt(livePod, key) {
				if liveContainer["name"] == name && liveContainer["image"] != nil && slices.Contains(names, any(name)) {
					container["image"] = liveContainer["image"]
				}
			}
		}
	}
}

func keepPlatformMetadata(desired, live *unstructured.Unstructured) {
	metadata, liveMetadata := object.MapAt(desired.Object, "metadata"), object.MapAt(live.Object, "metadata")
	copyIfUnset(metadata, liveMetadata, "finalizers", "ownerReferences")
	for _, name := range []string{"labels", "annotations"} {
		for key := range object.MapAt(liveMetadata, name) {
			if !IsPlatformKey(key) || IsLastApplied(key) {
				continue
			}
			if object.MapAt(metadata, name) == nil {
				metadata[name] = map[string]any{}
			}
			copyIfUnset(object.MapAt(metadata, name), object.MapAt(liveMetadata, name), key)
		}
	}
}

// IsPlatformKey reports whether a label or annotation is in a platform domain, and so presumably set by the platform.
func IsPlatformKey(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	if !prefixed || domain == "app.kubernetes.io" || domain == "app.openshift.io" {
		return false
	}
	return slices.ContainsFunc([]string{
		"kubernetes.io", "k8s.io", "openshift.io", "k8s.ovn.org", "olm.operatorgroup.uid", "daytwo.dev",
	},
		func(platform string) bool { return strings.HasSuffix("."+domain, "."+platform) })
}
