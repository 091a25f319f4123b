package model

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

var configMaps = cluster.Kind{GVK: cluster.GVK("v1", "ConfigMap")}

// FileEdits returns the changed objects of a harmless kind that an operator reads. Such objects are not read from the
// cluster, so Live is the base's version.
func (c *Change) FileEdits(kind cluster.Kind) (edits []Edit) {
	byID := map[object.ID]Edit{}
	for i, obj := range slices.Concat(c.Base, c.Files) {
		if !kind.Includes(obj.ID()) || obj.OnlyChecks() {
			continue
		}
		e, present := byID[obj.ID()], obj.Unstructured
		if e.ID, e.Source = obj.ID(), obj.Source(); obj.Compliance == object.MustNotHave {
			present = nil
		}
		if i < len(c.Base) {
			e.Base, e.Live = present, present
		} else {
			e.File, e.After = present, present
		}
		byID[e.ID] = e
	}
	for _, id := range slices.SortedFunc(maps.Keys(byID), object.ID.Compare) {
		if e := byID[id]; e.Changes() {
			edits = append(edits, e)
		}
	}
	return edits
}

// IsConfigMap reports whether an object, which may be nil, is a ConfigMap.
func IsConfigMap(obj *unstructured.Unstructured) bool {
	return obj != nil && configMaps.Includes(object.IDOf(obj))
}

// SameNamespace reports whether two namespaces match. An empty one matches any.
func SameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// ConfigMapReader is an object that names the ConfigMaps whose contents reach its nodes.
type ConfigMapReader interface{ ConfigMaps() []string }

// MarkConfigMapsUnknown lists as unknown each changed ConfigMap that is named by an object of the kind which exists
// before and after the change. If the kind's objects are not known, looksLike picks the ConfigMaps they may name.
func MarkConfigMapsUnknown[T ConfigMapReader](
	c *Change, r *Result, kind cluster.Kind, looksLike func(*unstructured.Unstructured) bool,
) {
	readers, some := map[string][]object.ID{}, false
	for i := range c.Before.Objects {
		obj := &c.Before.Objects[i]
		if !kind.Includes(object.IDOf(obj)) {
			continue
		}
		some = true
		id := kind.ID(obj.GetNamespace(), obj.GetName())
		reader, err := Decode[T](obj)
		if e := c.EditOf(id); err == nil && (e == nil || e.After != nil) {
			for _, name := range (*reader).ConfigMaps() {
				readers[name] = append(readers[name], id)
			}
		}
	}
	unseen := !c.WasRead(kind) && !some || c.Before.Refused(kind.ReadName())
	for _, e := range c.FileEdits(configMaps) {
		i := slices.IndexFunc(readers[e.Name], func(id object.ID) bool {
			return SameNamespace(id.Namespace, e.Namespace)
		})
		suspect := unseen && (e.Live != nil || !c.HasBase) && looksLike(e.After)
		switch {
		case i < 0 && !suspect || len(e.ChangedSettings()) == 0:
		case i < 0:
			r.MarkUnknown(e.Source,
				"%s: whether a %s names it, and then reloads a driver, is not known; give a snapshot that has them", e,
				kind.GVK.Kind)
		case c.HasBase:
			r.MarkUnknown(e.Source,
				"%s: %s names it, and may reload a driver for its new contents, now or as its pods restart", e,
				readers[e.Name][i])
		default:
			r.MarkUnknown(e.Source, "%s: %s names it, and may reload a driver if its contents change; give a base", e,
				readers[e.Name][i])
		}
	}
}
