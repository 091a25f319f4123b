package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// edit is a model.Edit with the extra state that is needed to build it.
type edit struct {
	model.Edit
	// kind is nil if no model covers the object.
	kind *modelledKind
	// typed is After as its Go type, for a kind that has a field in State.
	typed any
	// policyParts and basePolicyParts are the parts that make up File and Base, if ACM policies deliver them.
	policyParts, basePolicyParts policyParts
	// managers is object.Manifest.Managers of File.
	managers []string
}

// isRendered reports whether the object is a rendered config. The state has only the rendered configs that are in use,
// so one that is missing from it may still exist.
func isRendered(id object.ID) bool {
	return cluster.MachineConfigs.Includes(id) && strings.HasPrefix(id.Name, "rendered-")
}

// apply fills in After. Like oc apply, it merges maps, replaces
// lists, and removes the fields that were applied before and are now left out.
func (c fileReader) apply(e *edit, earlier []cluster.Applied) {
	if e.File == nil {
		return
	}
	wanted := object.Settings(e.File)
	if e.Live == nil {
		e.After = &unstructured.Unstructured{}
		e.After.SetGroupVersionKind(e.File.GroupVersionKind())
		e.After.SetNamespace(e.Namespace)
		e.After.SetName(e.Name)
		e.After.SetCreationTimestamp(metav1.NewTime(c.Now))
		mergePatch(e.After.Object, wanted)
		return
	}
	if e.policyParts != nil {
		c.applyPolicies(e)
		return
	}
	e.After = e.Live.DeepCopy()
	for _, path := range c.appliedBefore(e, earlier) {
		remove(e.After.Object, e.droppedSection(path))
	}
	if cluster.MachineConfigs.Includes(e.ID) && wanted["spec"] != nil {
		c.replaceSpec(e, wanted)
	}
	mergePatch(e.After.Object, wanted)
}

// droppedSection returns the outermost section of path that the file no longer has. Removing all of it also removes the
// defaults that the API server put there, which would otherwise keep another operator's feature switched on.
func (e *edit) droppedSection(path []string) []string {
	if e.Place != cluster.InObjects || comesWithCluster(e.Edit) || len(path) == 0 || path[0] != "spec" {
		return path
	}
	for depth := 2; depth < len(path); depth++ {
		if !object.Has(e.File.Object, path[:depth]...) {
			return path[:depth]
		}
	}
	return path
}

// appliedBefore returns the fields that the file's applier has set in the past.
func (c fileReader) appliedBefore(e *edit, earlier []cluster.Applied) [][]string {
	if c.Complete {
		return cluster.Fields(e.Live.Object)
	}
	var paths [][]string
	for _, applied := range earlier {
		if slices.Contains(e.managers, applied.Manager) {
			paths = append(paths, applied.Fields...)
		}
	}
	if e.managers != nil && !slices.Contains(e.managers, object.FileApplier) {
		return paths
	}
	if e.Base != nil && (!isPatch(e.File) || isPatch(e.Base)) {
		paths = append(paths, cluster.Fields(e.Base.Object)...)
	}
	if isPatch(e.File) {
		return paths
	}
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(a cluster.Applied) bool {
		return operatorManager(a.Manager)
	})
	for _, applied := range earlier {
		// The file's server-side applier is the manager that created the object, or one that owns a field in the file.
		maker := len(earlier) == 1 && !comesWithCluster(e.Edit)
		inFile := func(path []string) bool { return object.Has(e.File.Object, path...) }
		if applied.Manager == "" || maker || slices.ContainsFunc(applied.Fields, inFile) {
			paths = append(paths, applied.Fields...)
		}
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

// isPatch reports whether a file is a partial MachineSet, without the required selector. Applying it as a whole object
// would be refused, so it is assumed to patch only its own fields, which is the outcome that disrupts nodes.
func isPatch(file *unstructured.Unstructured) bool {
	return cluster.MachineSets.Includes(object.IDOf(file)) && !object.Has(file.Object, "spec", "selector")
}

// comesWithCluster reports whether the object exists without anyone having applied it.
func comesWithCluster(e model.Edit) bool {
	return cluster.Nodes.Includes(e.ID) || e.Name == cluster.Singleton || cluster.ClusterVersions.Includes(e.ID) ||
		cluster.MachineConfigPools.Includes(e.ID) && (e.Name == mco.Master || e.Name == mco.Worker)
}

// operatorManager reports whether a field manager is a controller that applies no user's file.
func operatorManager(name string) bool {
	gitSync := name == "daytwo-gitsync" || strings.HasPrefix(name, "daytwo-gitsync:")
	return strings.HasPrefix(name, "daytwo") && !gitSync ||
		strings.HasPrefix(name, "machine-config-") || strings.HasPrefix(name, "managed-resource:")
}

// replaceSpec makes the file replace a MachineConfig's whole spec. Whether a field with no known applier survives
// depends on the tool, so the plan assumes the disruptive outcome: that it is removed.
func (c fileReader) replaceSpec(e *edit, wanted map[string]any) {
	var stray []string
	for _, path := range cluster.Fields(e.After.Object) {
		value, _, _ := unstructured.NestedFieldNoCopy(e.After.Object, path...)
		if list, isList := value.([]any); isList && len(list) == 0 || value == nil || value == "" || value == false {
			continue
		}
		if path[0] == "spec" && !object.Has(wanted, path...) {
			stray = append(stray, strings.Join(path, "."))
		}
	}
	if len(stray) > 0 {
		c.Warn("UnappliedField", e.Source, "%s has %s on the cluster but not in the file. The plan takes that as a "+
			"removal, but oc apply would leave it, as it never applied it",
			e, safetext.List(stray, model.MaxListed))
	}
	delete(e.After.Object, "spec")
}

// remove deletes a field, and the maps that this leaves empty.
func remove(fields map[string]any, path []string) {
	if len(path) > 1 {
		inner, ok := fields[path[0]].(map[string]any)
		if !ok {
			return
		}
		if remove(inner, path[1:]); len(inner) > 0 {
			return
		}
	}
	if len(path) > 0 {
		delete(fields, path[0])
	}
}

// mergePatch applies a JSON merge patch in place.
func mergePatch(fields, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(fields, key)
		case map[string]any:
			inner, ok := fields[key].(map[string]any)
			if !ok {
				inner = map[string]any{}
			}
			mergePatch(inner, value)
			fields[key] = inner
		default:
			fields[key] = value
		}
	}
}
