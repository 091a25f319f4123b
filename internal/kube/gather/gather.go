// Package gather reads the directory that oc adm must-gather or oc adm inspect wrote, as if it were the API server.
package gather

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/kube/scheme"
)

// Limits. docs/reference/explanations.md lists them for users.
const (
	// MaxFileBytes is the size of the largest file of objects, and MaxKindBytes that of all files of one kind.
	MaxFileBytes = 256 << 20
	MaxKindBytes = 1 << 30
	// MaxKindFiles is above the number of pods that Kubernetes supports.
	MaxKindFiles = 200_000
	// maxDepth is how far below the given directory the objects may start. A must-gather has a folder for each image.
	maxDepth = 3
)

const (
	clusterScoped = "cluster-scoped-resources"
	namespaced    = "namespaces"
)

var pools = schema.GroupResource{Group: "machineconfiguration.openshift.io", Resource: "machineconfigpools"}

// directory is a client.Reader over a must-gather. It returns Forbidden for what was not gathered.
type directory struct {
	// takenAt is when the gathering began.
	takenAt time.Time

	files  fs.FS
	scheme *runtime.Scheme
	// roots are the folders that contain objects. If an object is in several, the first takes precedence.
	roots []string
	// related has the resources that a ClusterOperator's relatedObjects list in full. For these, no file means no
	// objects.
	related map[scope]bool
}

// scope is a resource in one namespace, or in all.
type scope struct {
	schema.GroupResource
	namespace string
}

// isEmpty reports whether the lack of a file means that there are no such objects.
func (d *directory) isEmpty(resource schema.GroupResource, namespace string) bool {
	return d.related[scope{resource, ""}] || d.related[scope{resource, namespace}] || d.unserved(resource)
}

// open finds the objects in a directory.
func open(files fs.FS) (*directory, error) {
	d := &directory{files: files, scheme: scheme.New()}
	if err := d.findRoots(".", 0); err != nil {
		return nil, err
	}
	if len(d.roots) == 0 {
		return nil,
			fmt.Errorf("it has no folder %s or %s; give the directory that oc adm must-gather or oc adm inspect wrote",
				clusterScoped, namespaced)
	}
	var withPools, rest []string
	for _, root := range d.roots {
		if len(d.filesIn(path.Join(root, clusterScoped), pools)) > 0 {
			withPools = append(withPools, root)
		} else {
			rest = append(rest, root)
		}
	}
	if len(withPools) > 1 {
		return nil,
			fmt.Errorf(
				"both %s and %s hold MachineConfigPools, perhaps of different times or clusters; give one of them",
				withPools[0], withPools[1])
	}
	d.roots = append(withPools, rest...)
	var err error
	if d.takenAt, err = d.startTime(); err != nil {
		return nil, err
	}
	return d, d.readRelated()
}

func (d *directory) findRoots(dir string, depth int) error {
	entries, err := fs.ReadDir(d.files, dir)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return !e.IsDir() || strings.HasPrefix(e.Name(), ".")
	})
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == clusterScoped || e.Name() == namespaced
	}) {
		d.roots = append(d.roots, dir)
		return nil
	}
	for i := 0; i < len(entries) && depth < maxDepth && err == nil; i++ {
		err = d.findRoots(path.Join(dir, entries[i].Name()), depth+1)
	}
	return err
}

// startTime reads the timestamp file, whose lines look like "2026-03-01 12:00:00.5 +0000 UTC m=+0.08".
func (d *directory) startTime() (time.Time, error) {
	text, _ := d.read(path.Join(d.roots[0], "timestamp")) // If it is missing, the folder's time is used.
	if words := strings.Fields(string(text)); len(words) >= 3 {
		if at, err := time.Parse("2006-01-02 15:04:05 -0700", strings.Join(words[:3], " ")); err == nil {
			return at.UTC().Truncate(time.Second), nil
		}
	}
	info, err := fs.Stat(d.files, d.roots[0])
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime().UTC().Truncate(time.Second), nil
}

// readRelated fills in related from the ClusterOperators that have their own file. It ignores clusteroperators.yaml: oc
// saves that list of all operators even if it gathers the related objects of only one.
func (d *directory) readRelated() error {
	files := d.find(schema.GroupResource{Group: "config.openshift.io", Resource: "clusteroperators"}, "")
	operators, err := d.load(slices.DeleteFunc(files, func(file string) bool {
		return path.Base(file) == "clusteroperators.yaml"
	}))
	d.related = map[scope]bool{}
	for _, operator := range operators {
		for _, related := range operator.Status.RelatedObjects {
			if related.Name == "" {
				d.related[scope{
					schema.GroupResource{Group: related.Group, Resource: related.Resource}, related.Namespace,
				}] = true
			}
		}
	}
	return err
}

// find returns the files that hold a resource in one namespace, or anywhere.
func (d *directory) find(resource schema.GroupResource, namespace string) []string {
	var files []string
	for _, root := range d.roots {
		files = append(files, d.filesIn(path.Join(root, clusterScoped), resource)...)
		for _, name := range d.names(path.Join(root, namespaced)) {
			if namespace != "" && namespace != name {
				continue
			}
			dir := path.Join(root, namespaced, name)
			found := d.filesIn(dir, resource)
			if len(found) == 0 && resource == (schema.GroupResource{Resource: "pods"}) {
				for _, pod := range d.names(path.Join(dir, "pods")) {
					found = append(found, d.existing(path.Join(dir, "pods", pod, pod+".yaml"))...)
				}
			}
			files = append(files, found...)
		}
	}
	return files
}

// filesIn returns GROUP/RESOURCE.yaml, which is a list, and GROUP/RESOURCE/NAME.yaml.
func (d *directory) filesIn(dir string, resource schema.GroupResource) []string {
	base := path.Join(dir, cmp.Or(resource.Group, "core"), resource.Resource)
	files := d.existing(base + ".yaml")
	for _, name := range d.names(base) {
		if path.Ext(name) == ".yaml" {
			files = append(files, path.Join(base, name))
		}
	}
	return files
}

func (d *directory) existing(name string) []string {
	if _, err := fs.Stat(d.files, name); err != nil {
		return nil
	}
	return []string{name}
}

// names lists a folder. An unreadable folder counts as empty.
func (d *directory) names(dir string) []string {
	entries, _ := fs.ReadDir(d.files, dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// unserved reports whether all CRDs were gathered, and none defines the resource. It is false for built-in resources.
func (d *directory) unserved(resource schema.GroupResource) bool {
	crds := schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	if !d.related[scope{crds, ""}] || !strings.Contains(resource.Group, ".") ||
		strings.HasSuffix(resource.Group, ".k8s.io") {
		return false
	}
	files := d.find(crds, "")
	named := func(name string) bool {
		return slices.ContainsFunc(files, func(file string) bool { return path.Base(file) == name+".yaml" })
	}
	return named(pools.String()) && !named(resource.String())
}
