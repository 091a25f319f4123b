package discover

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// layout is what can be learned about a repository without building anything.
type layout struct {
	tree *tree.Tree
	// parts has parents first.
	parts []*part
	// used holds the files and directories that a kustomization lists, or that another part reads.
	used map[string]bool
	// builds holds the directories that have a kustomization.
	builds map[string]bool
	// parsed caches the objects of files.
	parsed sync.Map
	// repoReferrers holds the objects that may name a repository and a path in it.
	repoReferrers []object.Manifest
}

func scan(t *tree.Tree) (*layout, error) {
	l := &layout{tree: t, used: map[string]bool{}, builds: map[string]bool{}}
	return l, l.scanDir(".", false, 0)
}

// view returns a view with fresh limits, because the limits are per build and a repository has many builds.
func (l *layout) view() *tree.Tree {
	view, _ := l.tree.Track()
	return view
}

// scanDir adds the parts at and below dir. Plain files below a kustomization belong to it, whether listed or not.
func (l *layout) scanDir(dir string, owned bool, depth int) error {
	if depth > tree.MaxDepth {
		return tree.Limitf(dir, 0, "directories nest deeper than the limit of %d", tree.MaxDepth)
	}
	entries, err := l.view().ReadDir(dir)
	if _, unseen := tree.AsUnseen(err); unseen {
		return nil // It is a submodule that is not checked out.
	} else if err != nil {
		return err
	}
	if l.isComparisonReference(dir) {
		return nil
	}
	plain, earlier := &part{dir: dir, isPlain: true}, len(l.repoReferrers)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return kustomize.IsFile(e.Name()) }); i >= 0 {
		l.addKustomization(dir, path.Join(dir, entries[i].Name()))
		owned = true
	} else if chart := path.Join(dir, helm.ChartFile); l.tree.Exists(chart) {
		var about struct {
			Type string `json:"type"`
		}
		if l.decode(chart, &about); about.Type != "library" {
			l.parts = append(l.parts, &part{dir: dir, files: []string{chart}})
		}
		return nil
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.Type().IsRegular() && manifest.HasExtension(name) && !isHidden(entry) && l.readManifests(name, owned) {
			plain.files = append(plain.files, name)
		}
	}
	if len(plain.files) > 0 {
		l.parts = append(l.parts, splitByRootApplication(plain, l.repoReferrers[earlier:])...)
	}
	for _, entry := range entries {
		if entry.IsDir() && !isHidden(entry) {
			// A kustomization at the root does not own the subdirectories.
			if err := l.scanDir(path.Join(dir, entry.Name()), owned && dir != ".", depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// isComparisonReference reports whether a directory holds the templates of oc cluster-compare, which no cluster gets.
func (l *layout) isComparisonReference(dir string) bool {
	var metadata struct {
		Parts []struct{} `json:"parts"`
	}
	l.decode(path.Join(dir, "metadata.yaml"), &metadata)
	return len(metadata.Parts) > 0
}

func isHidden(entry fs.DirEntry) bool {
	return strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || entry.Name() == "vendor"
}

// decode decodes a file's first document and ignores errors, which are reported when the part is built.
func (l *layout) decode(name string, into any) {
	view := l.view()
	if data, err := view.ReadFile(name); err == nil {
		if docs, err := manifest.Documents(view, name, data); err == nil && len(docs) > 0 {
			_, _ = object.DecodeValue(docs[0].Value, into)
		}
	}
}

func (l *layout) addKustomization(dir, file string) {
	var k types.Kustomization
	l.decode(file, &k)
	l.builds[dir] = true
	p := &part{dir: dir, files: []string{file}, isComponent: k.Kind == types.ComponentKind}
	for up := path.Dir(dir); up != "."; up = path.Dir(up) {
		p.inOverlay = p.inOverlay || l.builds[up] && clusterOf(up) != nil
	}
	l.parts = append(l.parts, p)
	if isExample(dir) {
		return
	}
	//nolint:staticcheck // Repositories still use bases.
	for _, entry := range slices.Concat(k.Resources, k.Bases, k.Components, k.Generators, k.Transformers) {
		if used := path.Join(dir, entry); !extends(dir, used) {
			l.used[used] = true
		}
	}
}

// readManifests reports whether a file that no kustomization owns is meant as a manifest.
func (l *layout) readManifests(name string, owned bool) bool {
	view := l.view()
	data, err := view.ReadFile(name)
	if err == nil {
		data, err = object.Text(data)
	}
	points := bytes.Contains(data, []byte("repoURL")) || bytes.Contains(data, []byte("fluxcd.io"))
	if err != nil || owned && !points || !bytes.Contains(data, []byte("apiVersion")) {
		return false
	}
	objects, err := manifest.Read(view, name)
	if points && !isExample(name) {
		l.repoReferrers = append(l.repoReferrers, objects...)
	}
	// A file with an error is usually another tool's template. If it is fixed later, it is read with its directory.
	return err == nil && !owned && slices.ContainsFunc(objects, func(obj object.Manifest) bool {
		return obj.GroupVersionKind().Group != "backstage.io"
	})
}

// objectsIn returns the objects and patches in some files. It returns none for a hub, whose files serve many clusters.
func (l *layout) objectsIn(files []string, ofHub bool) []object.Manifest {
	var all []object.Manifest
	for _, name := range files {
		if ofHub || !manifest.HasExtension(name) || kustomize.IsFile(name) {
			continue
		}
		read, _ := l.parsed.LoadOrStore(name, sync.OnceValue(func() []object.Manifest {
			objects, _ := manifest.Read(l.view(), name) // Values and JSON patches are no objects.
			return objects
		}))
		all = append(all, read.(func() []object.Manifest)()...)
	}
	return all
}

// candidates returns the parts that no kustomization lists.
func (l *layout) candidates() []*part {
	var all []*part
	for _, p := range l.parts {
		if p.isPlain && slices.ContainsFunc(p.files, func(file string) bool { return l.used[file] }) {
			l.used[p.dir] = true
		}
		if !l.used[p.dir] && !p.isComponent {
			all = append(all, p)
		}
	}
	return all
}

// otherValues returns the files beside a chart's values.yaml that are named like it.
func (l *layout) otherValues(p *part) []string {
	if path.Base(p.files[0]) != helm.ChartFile {
		return nil
	}
	var names []string
	entries, _ := l.view().ReadDir(p.dir) // It was listed before.
	for _, entry := range entries {
		if name := entry.Name(); helm.IsExtraValuesFile(name) {
			names = append(names, path.Join(p.dir, name))
		}
	}
	return names
}

// hasClusters reports whether a directory has one such as overlays or clusters in it.
func (l *layout) hasClusters(dir string) bool {
	return slices.ContainsFunc(slices.Concat(overlayDirs, clusterDirs), func(name string) bool {
		return l.tree.IsDir(path.Join(dir, name))
	})
}

// within reports whether a path is dir or lies below it.
func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
