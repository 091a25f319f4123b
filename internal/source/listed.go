package source

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

func (e *env) Planned(ctx context.Context, file string) bool {
	if e.planned[e.root.tree] == nil {
		files := map[string]bool{}
		for _, name := range e.PlannedPaths {
			if at, err := e.locate(name); err == nil && at.place == e.root.place {
				e.newEnv(e.root).addPlanned(ctx, at.inside, files)
			}
		}
		e.planned[e.root.tree] = files
	}
	return e.planned[e.root.tree][file]
}

// addPlanned adds the files that the plan of the path top covers. Charts are excluded, as other values would render
// other objects. Errors are left for that plan to report.
func (e *env) addPlanned(ctx context.Context, top string, files map[string]bool) {
	enter := func(name string) bool {
		view, reads := e.local.Track()
		switch {
		case !view.IsDir(name):
			if manifest.HasExtension(name) {
				objects, _ := manifest.Read(view, name)
				files[name] = files[name] || len(objects) > 0
			}
			return false
		case kustomize.HasKustomization(view, name):
			if kustomize.Scan(ctx, view, name, kustomize.Overrides{}, e.reach(), func([]byte) {}) == nil {
				for _, file := range reads.Opened() {
					files[file] = true
				}
			}
			return false
		}
		return !view.Exists(path.Join(name, helm.ChartFile))
	}
	if !enter(top) {
		return
	}
	_ = e.local.Walk(top, func(name string, entry fs.DirEntry) error {
		if strings.HasPrefix(entry.Name(), ".") || !enter(name) {
			return fs.SkipDir
		}
		return nil
	})
}
