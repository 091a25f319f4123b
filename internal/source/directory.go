package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// pathReader reads a path given by the user rather than by a carrier. It reads directories recursively in name order,
// skips hidden entries, and builds the kustomizations and charts that it finds.
type pathReader struct {
	env  *env
	tree *tree.Tree
	// strict treats every YAML and JSON file as a manifest. Otherwise files for other tools are skipped, Butane source
	// is returned, and an entry with an error becomes an unseen part.
	strict bool
}

func (p pathReader) read(ctx context.Context, name string) (manifest.Output, error) {
	target, info, err := p.tree.Stat(name)
	switch {
	case err != nil:
		return manifest.Output{}, err
	case info.IsDir():
		return p.directory(ctx, target, 0)
	case IsBuildFile(name):
		return p.read(ctx, path.Dir(name))
	}
	objects, err := manifest.Read(p.tree, name)
	return manifest.Output{Objects: objects}, err
}

// IsBuildFile reports whether a file is a kustomization or Chart.yaml, so that its whole directory is built.
func IsBuildFile(name string) bool {
	return kustomize.IsFile(name) || path.Base(name) == helm.ChartFile
}

func (p pathReader) directory(ctx context.Context, dir string, depth int) (out manifest.Output, err error) {
	if depth > tree.MaxDepth {
		return out, tree.Limitf(p.tree.Display(dir), 0,
			"directories nest deeper than the limit of %d, or a link forms a loop", tree.MaxDepth)
	}
	entries, err := p.tree.ReadDir(dir)
	switch {
	case err != nil:
		return out, err
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return kustomize.IsFile(e.Name()) }):
		return p.env.Kustomize(ctx, p.tree, dir, kustomize.Overrides{})
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == helm.ChartFile }):
		return p.chart(ctx, dir, entries)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		view, reads := p.tree.Record()
		found, err := pathReader{p.env, view, p.strict}.entry(ctx, name, depth)
		if err != nil && (p.strict || stopsPlan(ctx, err)) {
			return out, err
		}
		if err != nil {
			found.Unseen = []object.Unseen{unseenFor(err, p.tree.Display(name), p.tree.Display(name), reads.Digest())}
		}
		out.Append(found)
	}
	return out, nil
}

// chart renders a chart with its default values. Its other values files are unseen parts, as an install may use them.
func (p pathReader) chart(ctx context.Context, dir string, entries []fs.DirEntry) (manifest.Output, error) {
	out, err := p.env.Helm(ctx, p.tree, dir, helm.Release{IncludeCRDs: true, SkipTests: true, Lookup: true})
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); p.env.compared && helm.IsExtraValuesFile(entry.Name()) {
			out.Unseen = append(out.Unseen, object.Unseen{
				Name: "the values " + entry.Name(), Source: p.tree.Display(name), Digest: p.tree.Digest(name),
				OnlyAlters: true,
				Reason: "the chart is planned with its defaults alone; plan the Application or kustomization that " +
					"gives it this file",
			})
		}
	}
	return out, err
}

func (p pathReader) entry(ctx context.Context, name string, depth int) (out manifest.Output, err error) {
	target, info, err := p.tree.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return p.directory(ctx, target, depth+1)
	case manifest.HasExtension(name), !p.strict && isButane(name):
		if out.Objects, err = manifest.Read(p.tree, name); err != nil && p.isForAnotherTool(ctx, name, err) {
			return manifest.Output{}, nil
		}
		return out, err
	case !errors.Is(err, tree.ErrOutside) && !errors.Is(err, fs.ErrNotExist):
		return out, err
	case p.strict:
		// A broken link that is not named like a manifest must not fail the whole repository.
		return out, nil
	}
	// The broken link may have pointed to a directory of manifests.
	return out, &tree.UnseenError{Unseen: object.Unseen{
		Name: "the link " + path.Base(name), Reason: "it leads to nothing in the repository; fix it, or remove it",
	}}
}

func (p pathReader) isForAnotherTool(ctx context.Context, name string, fault error) bool {
	if _, unseen := tree.AsUnseen(fault); p.strict || unseen || stopsPlan(ctx, fault) {
		return false
	}
	data, err := p.tree.ReadFile(name)
	return err == nil && manifest.IsForAnotherTool(data)
}

// stopsPlan reports whether an error aborts the plan even if the commit did not cause it.
func stopsPlan(ctx context.Context, err error) bool {
	return errors.Is(err, tree.ErrLimit) || errors.Is(err, errFetch) || ctx.Err() != nil
}

// unseenFor converts a read error into an unseen part.
func unseenFor(err error, name, source string, inputs ...any) object.Unseen {
	part, ok := tree.AsUnseen(err)
	if !ok {
		part = object.Unseen{Name: name, Reason: err.Error(), Fault: err}
	}
	part.Source, part.Digest = cmp.Or(part.Source, source), object.Digest(part.Digest, inputs)
	return part
}
