package flux

import (
	"context"
	"fmt"
	"testing/fstest"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type postRenderer struct {
	Kustomize edits `json:"kustomize"`
}

// apply runs kustomize over a chart's objects. Each is written to its own file, so that its origin can be restored.
func (p postRenderer) apply(
	ctx context.Context, in manifest.Output, owner object.Manifest, withHooks bool,
) (manifest.Output, error) {
	out := manifest.Output{Unseen: in.Unseen, Notes: in.Notes}
	addToDigests(&out, p)
	overrides := p.Kustomize.overrides()
	files, sources, bySource := fstest.MapFS{}, map[string]string{}, map[string]object.Manifest{}
	for i, obj := range in.Objects {
		if !withHooks && helm.HookEvents(obj) != nil {
			out.Objects = append(out.Objects, obj)
			continue
		}
		data, err := obj.MarshalJSON()
		if err != nil {
			return manifest.Output{}, &object.Error{File: obj.File, Line: obj.Line, Err: err}
		}
		name := fmt.Sprintf("%d.json", i)
		files[name], sources[name], bySource[obj.Source()] = &fstest.MapFile{Data: data}, obj.Source(), obj
		overrides.Generate, overrides.Resources = true, append(overrides.Resources, name)
	}
	if len(files) == 0 {
		return out, nil
	}
	t := tree.New(files, func(name string) string {
		if source, ok := sources[name]; ok {
			return source
		}
		return owner.Source()
	})
	built, err := kustomize.Build(ctx, t, ".", overrides, kustomize.Remotes{})
	if err != nil && len(in.Unseen) > 0 {
		// A patch may be for an object that is unseen.
		made, err := fingerprint(ctx, in, nil)
		if err == nil {
			err = unseenError("what "+owner.String()+" installs",
				"its postRenderers may need "+in.Unseen[0].Name+": "+in.Unseen[0].Reason, made)
		}
		return manifest.Output{}, err
	}
	for i, obj := range built.Objects {
		if from, ok := bySource[obj.File]; ok {
			built.Objects[i].File, built.Objects[i].Line = from.File, from.Line
		}
	}
	out.Append(built)
	return out, err
}
