package managedresource

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const resourceKind = "ManagedResource"

// File is a user's file, with the one resource or admission in it that is to be tried.
type File struct {
	Resource *v1alpha1.ManagedResource
	// Admission is set if Resource is not. A ClusterAdmission has no namespace.
	Admission *v1alpha1.ClusterAdmission

	name    string
	data    []byte
	objects []object.Manifest
	// line is where the resource or admission starts.
	line int
}

// Parse reads a file, which may also contain accounts, roles and libraries. If it has several resources and admissions,
// Parse selects the one named chosen, or else the only ManagedResource.
func Parse(name string, data []byte, chosen string) (*File, error) {
	f := &File{name: name, data: data}
	var err error
	if f.objects, err = manifest.Parse(name, data); err != nil {
		// Espejote accepts a resource without apiVersion, kind or name.
		f.Resource = &v1alpha1.ManagedResource{}
		if manifest.Decode(name, data, f.Resource) == nil && cmp.Or(f.Resource.Kind, resourceKind) == resourceKind {
			return f, nil
		}
		return nil, err
	}
	found, err := f.choose(chosen)
	if err != nil {
		return nil, err
	}
	var unknown []error
	if f.line = found.Line; found.GetKind() == resourceKind {
		f.Resource = &v1alpha1.ManagedResource{}
		unknown, err = found.Into(f.Resource)
	} else if f.Admission = (&v1alpha1.ClusterAdmission{}); found.GetKind() == "Admission" {
		unknown, err = found.Into(&v1alpha1.Admission{})
		_, _ = found.Into(f.Admission) // it has all the fields of an Admission
	} else {
		unknown, err = found.Into(f.Admission)
		f.Admission.Namespace = ""
	}
	if len(unknown) > 0 {
		err = fmt.Errorf("%s: %s: %w", found.Source(), found, unknown[0])
	}
	return f, err
}

func (f *File) choose(name string) (object.Manifest, error) {
	var resources, admissions []object.Manifest
	for _, obj := range f.objects {
		switch kind := obj.GetKind(); {
		case name != "" && name != obj.GetName() && name != obj.GetNamespace()+"/"+obj.GetName():
		case kind == resourceKind:
			resources = append(resources, obj)
		case kind == "Admission" || kind == "ClusterAdmission":
			admissions = append(admissions, obj)
		}
	}
	if len(resources) == 0 {
		resources = admissions
	}
	switch {
	case len(resources) == 1:
		return resources[0], nil
	case len(resources) == 0 && name != "":
		return object.Manifest{}, fmt.Errorf("%s: no ManagedResource or admission is called %q", f.name, name)
	case len(resources) == 0:
		return object.Manifest{}, fmt.Errorf("%s: expected one ManagedResource or admission, found 0", f.name)
	}
	var names []string
	for _, obj := range resources {
		names = append(names, obj.String())
	}
	return object.Manifest{}, fmt.Errorf("%s holds %s; choose one with --name", f.name, safetext.List(names, maxListed))
}

// Libraries returns the file's JsonnetLibraries as a template in namespace sees them. namespace is empty for a
// ClusterAdmission.
func (f *File) Libraries(namespace, shared string) LibraryView {
	return LibraryView{
		local: namespace, shared: shared,
		revision: func() uint64 { return 0 },
		get: func(name types.NamespacedName) (*v1alpha1.JsonnetLibrary, error) {
			at := slices.IndexFunc(f.objects, func(obj object.Manifest) bool {
				return obj.GetKind() == "JsonnetLibrary" && obj.GetName() == name.Name &&
					cmp.Or(obj.GetNamespace(), namespace, metav1.NamespaceDefault) == name.Namespace
			})
			if at < 0 {
				return nil, fmt.Errorf("it is not in %s; add it there", f.name)
			}
			library := &v1alpha1.JsonnetLibrary{}
			_, err := f.objects[at].Into(library)
			return library, err
		},
	}
}
