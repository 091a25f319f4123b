package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

const (
	sourceGroup   = "source.toolkit.fluxcd.io"
	gitRepository = "GitRepository"
	// bootstrapName is the GitRepository that flux bootstrap makes for the repository that it is run on.
	bootstrapName = "flux-system"
	missingReason = "that source is not in the files that are planned; add it to them"
	// MaxIncludes is the number of directories that one source takes from others, directly or not.
	MaxIncludes = 100
)

// sourceSpec has the fields of all kinds of source that decide its contents.
type sourceSpec struct {
	URL string `json:"url"`
	Ref struct {
		Commit string `json:"commit"`
		Digest string `json:"digest"`
		Name   string `json:"name"`
		SemVer string `json:"semver"`
		Filter string `json:"semverFilter"`
		Tag    string `json:"tag"`
		Branch string `json:"branch"`
	} `json:"ref"`
	Ignore  string `json:"ignore"`
	Include []struct {
		Repository reference `json:"repository"`
		FromPath   string    `json:"fromPath"`
		ToPath     string    `json:"toPath"`
	} `json:"include"`
	Endpoint      string `json:"endpoint"`
	BucketName    string `json:"bucketName"`
	Prefix        string `json:"prefix"`
	LayerSelector struct {
		MediaType string `json:"mediaType"`
	} `json:"layerSelector"`
}

// artifact is a directory among the files that a source offers.
type artifact struct {
	env  carrier.Env
	tree *tree.Tree
	dir  string
	// ignore holds the source's own rules, beside those in .sourceignore.
	ignore string
	// joined is set if the tree is made of several.
	joined bool
	// extraOutput holds the notes and unseen parts to add to everything rendered from the artifact.
	extraOutput manifest.Output
	// copyOf is set if the files are local ones that the source may be built from, not the source's actual files.
	copyOf *object.Unseen
}

// cleanPath cleans a path so that it cannot leave its source, as Flux does.
func cleanPath(dir string) string { return cmp.Or(path.Clean("/" + dir)[1:], ".") }

// open returns a directory of the source that ref names.
func open(ctx context.Context, env carrier.Env, ref reference, dir string) (artifact, error) {
	return (&opener{env: env}).open(ctx, ref, cleanPath(dir))
}

type opener struct {
	env      carrier.Env
	includes int
}

func (o *opener) open(ctx context.Context, ref reference, dir string) (artifact, error) {
	local := artifact{env: o.env, tree: o.env.Local(), dir: dir}
	if before, _, found := strings.Cut(dir, unknownPrefix); found {
		return artifact{},
			unseenError("a path in "+ref.String(), unknownReason, ref, local.digest(path.Dir(before+"x")))
	}
	if ref.Kind == "ExternalArtifact" {
		return o.generated(ctx, ref, dir)
	}
	source, ok := ref.find(o.env, sourceGroup)
	if !ok {
		return local.assumeSource(ref)
	}
	var spec sourceSpec
	var state policy
	if err := readSpec(source, &spec, &state); err != nil {
		return artifact{}, err
	}
	if ref.Kind != gitRepository {
		part := object.Unseen{
			Name: "the contents of " + ref.String(), Reason: "plan reads no " + ref.Kind,
			Digest: object.Digest(ref.Kind, spec),
		}
		if spec.Ref.Digest != "" {
			return artifact{}, &tree.UnseenError{Unseen: part}
		}
		return local.asPossibleCopy(part)
	}
	revision := cmp.Or(spec.Ref.Commit, spec.Ref.Name, spec.Ref.SemVer, spec.Ref.Tag, spec.Ref.Branch, "master")
	t, err := o.env.Repository(ctx, spec.URL, revision, dir)
	if part, unseen := tree.AsUnseen(err); unseen {
		// The source may include this repository, so the digest must cover the included repositories.
		mounts, err := o.mounts(ctx, source, spec)
		return artifact{},
			cmp.Or(err, unseenError(part.Name, part.Reason, part.Digest, spec.Ignore, digestOfMounts(mounts)))
	}
	if err != nil {
		return artifact{}, err
	}
	found := artifact{env: o.env, tree: t, dir: dir, ignore: spec.Ignore, joined: len(spec.Include) > 0}
	if state.Suspend {
		found.note("SourceSuspended", source,
			"%s is suspended, so what the commit changes in its files arrives once it is resumed", source)
	}
	if found.joined {
		mounts, err := o.mounts(ctx, source, spec)
		if err != nil {
			return artifact{}, err
		}
		found.tree = join(t, mounts)
	}
	return found, nil
}

func (o *opener) mounts(ctx context.Context, source object.Manifest, spec sourceSpec) ([]mount, error) {
	var mounts []mount
	for _, include := range spec.Include {
		ref := reference{Kind: gitRepository, Name: include.Repository.Name}.from(source)
		next, err := o.mount(ctx, source, ref, include.FromPath, cmp.Or(include.ToPath, ref.Name))
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, next)
	}
	return mounts, nil
}

func (o *opener) mount(ctx context.Context, owner object.Manifest, ref reference, dir, at string) (mount, error) {
	if o.includes++; o.includes > MaxIncludes {
		return mount{}, tree.Limitf(owner.File, owner.Line,
			"%s includes more directories than the limit of %d, or itself", owner, MaxIncludes)
	}
	from, err := o.open(ctx, ref, cleanPath(dir))
	if _, unseen := tree.AsUnseen(err); err != nil && !unseen {
		return mount{}, err
	}
	return mount{at: cleanPath(at), from: from, err: err}, nil
}

func (a artifact) has(dir string) bool { return a.tree != nil && dir != "." && a.tree.IsDir(dir) }

func (a artifact) digest(dir string) string {
	if a.tree == nil {
		return ""
	}
	return a.tree.Digest(dir)
}

// assumeSource handles a source that is not in the files. It is assumed to be this repository where plausible, as
// missing a change is the worse mistake.
func (a artifact) assumeSource(ref reference) (artifact, error) {
	part := object.Unseen{Name: "the contents of " + ref.String(), Reason: missingReason, Digest: object.Digest(ref)}
	switch {
	case ref.Kind != gitRepository || a.tree == nil:
		return a.asPossibleCopy(part)
	case ref.Name == bootstrapName:
		return a, nil
	case a.has(a.dir):
		// The part makes the plan unknown if the reference changes. OnlyAlters keeps it from masking deleted objects.
		part.OnlyAlters = true
		a.extraOutput.Unseen = []object.Unseen{part}
		a.extraOutput.Notes = []object.Note{{Code: "SourceAssumed", Source: a.tree.Display(a.dir), Message: fmt.Sprintf(
			"%s is not in the files that are planned. It is taken to be this repository, which has the directory %s",
			ref, a.dir)}}
		return a, nil
	}
	return artifact{}, unseenError(part.Name, part.Reason, part.Digest, a.digest(a.dir))
}

// asPossibleCopy handles a source that a CI job may publish from this repository, if the directory exists here too.
func (a artifact) asPossibleCopy(part object.Unseen) (artifact, error) {
	if !a.has(a.dir) {
		return artifact{}, &tree.UnseenError{Unseen: part}
	}
	part.Reason += ", and it may be made from " + a.tree.Display(a.dir)
	a.copyOf = &part
	return a, nil
}

func (a *artifact) note(code string, about object.Manifest, format string, args ...any) {
	a.extraOutput.Notes = append(a.extraOutput.Notes, object.Note{
		Code: code, Source: about.Source(), Message: fmt.Sprintf(format, args...),
	})
}

// finish adds the artifact's notes and unseen parts to a render's result, or makes it unseen if copyOf is set.
func (a artifact) finish(ctx context.Context, out manifest.Output, err error) (manifest.Output, error) {
	if a.copyOf != nil {
		return a.asUnseenError(ctx, *a.copyOf, out, err)
	}
	out.Append(a.extraOutput)
	return out, err
}

// asUnseenError returns an UnseenError whose digest covers the artifact's files and the output rendered from them.
func (a artifact) asUnseenError(
	ctx context.Context, part object.Unseen, out manifest.Output, err error,
) (manifest.Output, error) {
	made, err := fingerprint(ctx, out, err)
	return manifest.Output{}, cmp.Or(err, unseenError(part.Name, part.Reason, part.Digest, made, a.digest(a.dir)))
}

// A joined tree belongs to one render, so its builds cannot be shared with others.

func (a artifact) kustomize(ctx context.Context, overrides kustomize.Overrides) (manifest.Output, error) {
	if a.joined {
		return kustomize.Build(ctx, a.tree, a.dir, overrides, kustomize.Remotes{
			Repository: a.env.Repository, Chart: a.env.Chart,
		})
	}
	return a.env.Kustomize(ctx, a.tree, a.dir, overrides)
}

func (a artifact) helm(ctx context.Context, release helm.Release) (manifest.Output, error) {
	if a.joined {
		return helm.Render(ctx, a.tree, a.dir, release, a.env.Chart)
	}
	return a.env.Helm(ctx, a.tree, a.dir, release)
}
