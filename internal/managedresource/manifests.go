package managedresource

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Manifest converts the write to an input for a plan, with the file and line of from.
func (w *Write) Manifest(from object.Manifest) object.Manifest {
	if w.Delete == nil {
		return object.Manifest{
			Unstructured: w.Object, File: from.File, Line: from.Line, Managers: []string{w.FieldManager},
		}
	}
	return object.Manifest{Unstructured: w.Object, File: from.File, Line: from.Line, Compliance: object.MustNotHave}
}

// ResolveMarkers converts the deletion and option markers of espejote.libsonnet in a saved render's output to plain
// manifests.
func ResolveMarkers(objects []object.Manifest) ([]object.Manifest, error) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(obj object.Manifest) bool {
		return isGroupConfig(obj.Object)
	})
	for i, obj := range objects {
		if obj.Object[deletionField] == nil && obj.Object[optionsField] == nil {
			continue
		}
		write, err := decodeObject(&unstructured.Unstructured{Object: maps.Clone(obj.Object)},
			&v1alpha1.ManagedResource{})
		if err != nil {
			return nil, object.Faultf(obj.File, obj.Line, "%s: %w", obj, err)
		}
		// The output does not name its resource, so the field manager is unknown.
		objects[i] = write.Manifest(obj)
		objects[i].Managers = nil
	}
	return objects, nil
}

// With returns a view in which some libraries have been written, or deleted if they are nil.
func (v LibraryView) With(edited map[types.NamespacedName]*v1alpha1.JsonnetLibrary) LibraryView {
	live, revision := v.get, v.revision
	v.revision = func() uint64 { return revision() + 1 }
	v.get = func(name types.NamespacedName) (*v1alpha1.JsonnetLibrary, error) {
		if library, found := edited[name]; found {
			return library, nil
		}
		return live(name)
	}
	return v
}
