package source

import (
	"context"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// workFile is a file of a work tree, as it is now or as it was committed.
type workFile struct {
	*place
	name      string
	committed bool
}

// recordRead records the files that a delivery has read, with symlinks resolved.
func (e *env) recordRead(names ...string) {
	files := e.root.work
	if e.root.commit != nil {
		files = e.root.treeAt(e.root.commit)
	}
	for _, name := range names {
		if target, _, err := files.Stat(name); err == nil {
			e.delivered.Store(workFile{e.root.place, target, e.root.commit != nil}, true)
		}
	}
}

// Undelivered returns the files changed between ref and HEAD that no call of Changes has read, and that contain or
// build a carrier or an object for which matters is true. name is any path in the repository.
func (r *Reader) Undelivered(
	ctx context.Context, ref, name string, matters func(object.Manifest) bool,
) ([]string, error) {
	now, err := r.locate(name)
	if err != nil {
		return nil, err
	}
	base, err := now.atRef(ref, name)
	if err != nil {
		return nil, err
	}
	head, err := now.atRef("HEAD", name)
	if err != nil {
		return nil, err
	}
	var files []string
	check := func(at root, file string) {
		if _, read := r.delivered.Load(workFile{at.place, file, at.commit != nil}); read {
			return
		}
		if slices.ContainsFunc(r.objectsOf(ctx, at, file), func(obj object.Manifest) bool {
			return carrierOf(obj) != nil || matters(obj)
		}) {
			files = append(files, now.tree.Display(file))
		}
	}
	for _, file := range head.commit.ChangedSince(base.commit) {
		check(now, file)
	}
	for _, file := range base.commit.ChangedSince(head.commit) {
		if !head.tree.Exists(file) {
			check(base, file)
		}
	}
	return files, nil
}

// objectsOf returns the objects of a manifest or a kustomization, and none for any other file or a broken one.
func (r *Reader) objectsOf(ctx context.Context, at root, file string) []object.Manifest {
	if kustomize.IsFile(file) {
		at.inside, at.isDir = file, true
		out, _ := at.render(ctx, (&side{Reader: r}).newEnv(at))
		return out.Objects
	}
	if !manifest.HasExtension(file) {
		return nil
	}
	view, _ := at.tree.Track()
	objects, _ := manifest.Read(view, file)
	return objects
}
