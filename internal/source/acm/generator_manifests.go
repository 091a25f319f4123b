package acm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// manifests returns the objects of one entry, patched, with stand-ins for what cannot be read.
func (g *generation) manifests(
	ctx context.Context, entry manifestConfig, reach kustomize.Remotes,
) ([]object.Manifest, error) {
	if entry.Path == "" {
		return nil, g.faultf("each manifest needs a path")
	}
	name := path.Join(g.dir, entry.Path)
	out, err := g.read(ctx, name, reach)
	if part, unseen := tree.AsUnseen(err); unseen {
		out, err = manifest.Output{Unseen: []object.Unseen{part}}, nil
	} else if errors.Is(err, fs.ErrNotExist) && isSourceCR(entry.Path) && !g.tree.Exists(name) {
		out, err = manifest.Output{Unseen: []object.Unseen{missingSourceCR(path.Clean(entry.Path))}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w (for %s, %s)", err, g.config, g.config.Source())
	}
	var schema []byte
	if entry.OpenAPI.Path != "" && len(entry.Patches) > 0 {
		if schema, err = g.tree.ReadFile(path.Join(g.dir, entry.OpenAPI.Path)); err != nil {
			return nil, err
		}
	}
	inputs := object.Digest(entry.Patches, schema)
	if len(entry.Patches) > 0 && len(out.Objects) > 0 {
		patched, err := patch(ctx, out.Objects, entry.Patches, schema, !g.tree.IsDir(name))
		switch {
		case err == nil:
			out.Objects = patched
		case errors.Is(err, tree.ErrLimit) || ctx.Err() != nil:
			return nil, g.faultf("the patches for %s: %w", entry.Path, err)
		case len(out.Unseen) > 0:
			// The patch may target an object in an unseen part.
			out.Hide(func(object.Manifest) string {
				return "its patches cannot be applied without the rest of " + entry.Path
			})
		default:
			out = manifest.Output{Unseen: []object.Unseen{unpatched(entry.Path, out.Objects, err)}}
		}
	}
	for _, part := range out.Unseen {
		out.Objects = append(out.Objects, g.standIn(part, inputs))
	}
	return out.Objects, nil
}

// unpatched returns the unseen part for objects whose patches fail, so that the other entries can still be planned.
func unpatched(name string, objects []object.Manifest, err error) object.Unseen {
	// Drop the error's position, which refers to a generated file.
	if placed, ok := errors.AsType[*object.Error](err); ok {
		err = placed.Err
	}
	part := object.Unseen{Name: name, Reason: "the generator's patches do not fit it: " + err.Error(), Fault: err}
	for _, obj := range objects {
		part.Digest, part.AffectedIDs = object.Digest(part.Digest, obj.Object), append(part.AffectedIDs, obj.ID())
	}
	return part
}

// read takes a file, a kustomization, or the YAML files at the top of a directory.
func (g *generation) read(ctx context.Context, name string, reach kustomize.Remotes) (out manifest.Output, err error) {
	files := []string{name}
	if g.tree.IsDir(name) {
		if g.tree.Exists(path.Join(name, "kustomization.yaml")) || g.tree.Exists(path.Join(name, "kustomization.yml")) {
			return kustomize.Build(ctx, g.tree, name, kustomize.Overrides{}, reach)
		}
		entries, err := g.tree.ReadDir(name)
		if err != nil {
			return out, err
		}
		files = nil
		for _, entry := range entries {
			if ext := path.Ext(entry.Name()); !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
				files = append(files, path.Join(name, entry.Name()))
			}
		}
	}
	for _, file := range files {
		data, err := g.tree.ReadFile(file)
		if err != nil {
			return out, err
		}
		objects, err := g.documents(file, data)
		if err != nil {
			return out, err
		}
		if len(objects) == 0 && file == name {
			return out, object.Faultf(g.tree.Display(file), 0,
				"the file is empty; fill it, or take it off the generator's manifests")
		}
		out.Objects = append(out.Objects, objects...)
	}
	return out, nil
}

// patch applies strategic merge patches as the plugin does: through a kustomization of its own.
func patch(
	ctx context.Context, objects []object.Manifest, patches []map[string]any, schema []byte, isFile bool,
) ([]object.Manifest, error) {
	files := fstest.MapFS{}
	write := func(name string, value any) string {
		// It came from JSON, so it encodes.
		data, _ := json.Marshal(value)
		files[name] = &fstest.MapFile{Data: data}
		return name
	}
	var kustomization types.Kustomization
	for i, fields := range patches {
		each := (&unstructured.Unstructured{Object: fields}).DeepCopy()
		if only := objects[0]; len(objects) == 1 {
			each.SetAPIVersion(cmp.Or(each.GetAPIVersion(), only.GetAPIVersion()))
			each.SetKind(cmp.Or(each.GetKind(), only.GetKind()))
			each.SetName(cmp.Or(each.GetName(), only.GetName()))
			each.SetNamespace(cmp.Or(each.GetNamespace(), only.GetNamespace()))
			// The only patch of a file's only object renames it.
			if isFile && len(patches) == 1 {
				only.SetName(each.GetName())
				only.SetNamespace(each.GetNamespace())
			}
		}
		kustomization.Patches = append(kustomization.Patches,
			types.Patch{Path: write(fmt.Sprintf("patch-%d.yaml", i), each.Object)})
	}
	for i, obj := range objects {
		kustomization.Resources = append(kustomization.Resources, write(fmt.Sprintf("manifest-%d.yaml", i), obj.Object))
	}
	if schema != nil {
		files["schema.json"], kustomization.OpenAPI =
			&fstest.MapFile{Data: schema}, map[string]string{"path": "schema.json"}
	}
	write("kustomization.yaml", kustomization)
	built, err := kustomize.Build(ctx, tree.New(files, nil), ".", kustomize.Overrides{}, kustomize.Remotes{})
	for i, obj := range built.Objects {
		from := objects[max(slices.Index(kustomization.Resources, obj.File), 0)]
		built.Objects[i].File, built.Objects[i].Line = from.File, from.Line
	}
	if err == nil && len(built.Unseen) > 0 {
		err = errors.New(built.Unseen[0].Reason)
	}
	return built.Objects, err
}
