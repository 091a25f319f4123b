package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// rendering holds the state for rendering one source of an Application.
type rendering struct {
	env carrier.Env
	app application
	source
	// tree holds the source's files in dir. It is nil if they cannot be read.
	tree *tree.Tree
	dir  string
	// expanded holds the build variables that were asked for.
	expanded map[string]string
}

const ociScheme = "oci://"

var errNoPath = errors.New("does not exist; correct it, or add the directory")

func (s source) isOCI() bool { return strings.HasPrefix(s.RepoURL, ociScheme) }

func (r *rendering) run(ctx context.Context) (manifest.Output, error) {
	r.expanded = map[string]string{}
	if err := r.open(ctx); err != nil {
		return r.unseenOutput(ctx, err)
	}
	var reads *tree.Reads
	r.tree, reads = r.tree.Record()
	out, err := r.build(ctx)
	if err != nil {
		return r.unseenOutput(ctx, err, reads.Digest())
	}
	return out, r.handleRevisionVariable(&out)
}

func (r *rendering) open(ctx context.Context) (err error) {
	r.dir = path.Clean("./" + r.Path)
	switch chart := (helm.Chart{Repository: r.RepoURL, Name: r.Chart, Version: r.TargetRevision}); {
	case r.RepoURL == "":
		return r.faultf("a source has no repoURL")
	case r.isOCI() && r.Chart == "" && !isSet(r.Helm):
		name := "the OCI artifact " + checkout.NormalizeURL(r.RepoURL)
		return &tree.UnseenError{Unseen: object.Unseen{
			Name: name, Reason: "only charts are read from a registry; plan its files",
			Digest: object.Digest(name, r.TargetRevision, r.dir),
		}}
	case r.isOCI() && r.Chart == "":
		chart.Repository, chart.Name = path.Split(strings.TrimPrefix(r.RepoURL, ociScheme))
		fallthrough
	case r.Chart != "":
		if !strings.Contains(chart.Repository, "://") {
			chart.Repository = ociScheme + strings.TrimSuffix(chart.Repository, "/")
		}
		r.dir = "."
		r.tree, err = r.env.Chart(ctx, chart)
	default:
		r.tree, err = r.env.Repository(ctx, r.RepoURL, r.TargetRevision, r.dir)
	}
	return err
}

// unseenOutput turns an UnseenError into an unseen part whose digest also covers the source's other inputs.
func (r *rendering) unseenOutput(ctx context.Context, cause error, inputs ...any) (manifest.Output, error) {
	part, ok := tree.AsUnseen(cause)
	if !ok {
		return manifest.Output{}, cause
	}
	// Without its files, a source that names no tool may be a chart.
	if r.tree == nil && !isSet(r.Kustomize) && !isSet(r.Directory) && !isSet(r.Plugin) {
		release, missing, err := r.release(ctx)
		if err != nil {
			return manifest.Output{}, err
		}
		inputs = append(inputs, r.releaseDigest(release, missing))
	}
	inputs = append(inputs, r.settingsDigest())
	part.Digest = object.Digest(part.Digest, inputs)
	return manifest.Output{Unseen: []object.Unseen{part}}, nil
}

// settingsDigest covers the settings of all tools but Helm, and the variables that they name.
func (r *rendering) settingsDigest() string {
	others := r.settings
	others.Helm = helmSettings{}
	text, _ := json.Marshal(others)
	return object.Digest(string(text), r.expand(string(text)))
}

func (r *rendering) build(ctx context.Context) (out manifest.Output, err error) {
	target, info, err := r.tree.Stat(r.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return out, r.faultf("its path %s %w", r.Path, errNoPath)
	case err != nil:
		return out, err
	case !info.IsDir():
		return out, r.faultf("its path %s is a file; name its directory, and the file in directory.include", r.Path)
	}
	r.dir = target
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + r.app.GetName() + ".yaml"} {
		if err := r.override(path.Join(r.dir, name)); err != nil {
			return out, err
		}
	}
	switch tools := r.tools(); {
	case len(tools) > 1:
		return out, r.faultf("a source has settings for %s; keep one of them", strings.Join(tools, " and "))
	case isSet(r.Plugin):
		return r.plugin(ctx)
	case isSet(r.Kustomize), len(tools) == 0 && kustomize.HasKustomization(r.tree, r.dir):
		return r.kustomization(ctx)
	case isSet(r.Helm), len(tools) == 0 && r.tree.Exists(path.Join(r.dir, helm.ChartFile)):
		return r.chart(ctx)
	}
	return r.directory()
}

// tools names the blocks that are set.
func (s settings) tools() []string {
	var names []string
	for i, set := range []bool{isSet(s.Helm), isSet(s.Kustomize), isSet(s.Directory), isSet(s.Plugin)} {
		if set {
			names = append(names, []string{"helm", "kustomize", "directory", "plugin"}[i])
		}
	}
	return names
}

// override applies a file beside the manifests to the settings, as a JSON merge patch.
func (r *rendering) override(name string) error {
	data, err := r.tree.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	patch, err := firstDocument(r.tree, name, data)
	if err != nil || patch.Value == nil {
		return err
	}
	var patched settings
	if err := mergePatch(r.settings, patch.Value, &patched); err != nil {
		return object.Faultf(r.tree.Display(name), patch.Line, "it does not fit an Application's source: %w", err)
	}
	r.settings = patched
	return nil
}

func mergePatch(original, patch, into any) error {
	originalText, originalErr := json.Marshal(original)
	patchText, patchErr := json.Marshal(patch)
	if err := errors.Join(originalErr, patchErr); err != nil {
		return err
	}
	merged, err := jsonpatch.MergePatch(originalText, patchText)
	if err != nil {
		return err
	}
	_, err = object.DecodeValue(json.RawMessage(merged), into)
	return err
}

func (r *rendering) faultf(format string, args ...any) error {
	return faultIn(r.app.Manifest, format, args...)
}
