package argocd

import (
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	clusterstate "github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
)

const (
	resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
	syncOptionsKey     = "argocd.argoproj.io/sync-options"
	replaceOption      = "Replace=true"
	hookKey            = "argocd.argoproj.io/hook"
	helmHookKey        = "helm.sh/hook"
)

func (p syncPolicy) isAutomated() bool {
	return p.Automated != nil && (p.Automated.Enabled == nil || *p.Automated.Enabled)
}

// deletes reports whether Argo CD deletes an object automatically. empty means that the Application has no objects.
func (a application) deletes(obj object.Manifest, removal carrier.Removal, empty bool) bool {
	switch policy := a.spec.SyncPolicy; removal {
	case carrier.Pruned:
		return policy.isAutomated() && policy.Automated.Prune && (!empty || policy.Automated.AllowEmpty) &&
			len(hooksOf(obj)) == 0 && !a.blocksAction(obj, "Prune")
	case carrier.CarrierDeleted:
		cascades := slices.ContainsFunc(a.GetFinalizers(), func(name string) bool {
			return strings.HasPrefix(name, resourcesFinalizer)
		})
		return cascades && obj.GetKind() != "CustomResourceDefinition" && !a.blocksAction(obj, "Delete") &&
			obj.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	default:
		// What an Application leaves behind on its former destination stays there.
		return false
	}
}

// blocksAction reports whether a sync option disables an action or requires confirmation. The object's option wins.
func (a application) blocksAction(obj object.Manifest, action string) bool {
	for _, option := range append(listIn(obj, syncOptionsKey), a.spec.SyncPolicy.SyncOptions...) {
		if value, ok := strings.CutPrefix(option, action+"="); ok {
			return value == "false" || value == "confirm"
		}
	}
	return false
}

// markReplaced copies the Application's Replace=true to its MachineSets, as a replaced MachineSet can lose Machines.
func (a application) markReplaced(objects []object.Manifest) {
	if !slices.Contains(a.spec.SyncPolicy.SyncOptions, replaceOption) {
		return
	}
	for i, obj := range objects {
		if own := listIn(obj, syncOptionsKey); clusterstate.MachineSets.Includes(obj.ID()) &&
			!slices.Contains(own, replaceOption) {
			objects[i].Unstructured = obj.DeepCopy()
			objects[i].SetAnnotations(binding(obj.GetAnnotations()).with(binding{
				syncOptionsKey: strings.Join(append(own, replaceOption), ","),
			}))
		}
	}
}

// hooksOf returns an object's hook phases, from Argo CD's annotation or else from Helm's.
func hooksOf(obj object.Manifest) []string {
	if own := listIn(obj, hookKey); len(own) > 0 {
		return own
	}
	return slices.DeleteFunc(listIn(obj, helmHookKey), func(hook string) bool { return hook == "crd-install" })
}

// isApplied reports whether a sync that succeeds applies an object.
func isApplied(obj object.Manifest) bool {
	hooks := hooksOf(obj)
	return len(hooks) == 0 || slices.ContainsFunc(hooks, func(hook string) bool {
		return slices.Contains([]string{
			"PreSync", "Sync", "PostSync", "pre-install", "pre-upgrade", "post-install", "post-upgrade",
		}, hook)
	})
}

// listIn returns the items of an annotation that is a list with commas.
func listIn(obj object.Manifest, annotation string) []string {
	return strings.Fields(strings.ReplaceAll(obj.GetAnnotations()[annotation], ",", " "))
}
