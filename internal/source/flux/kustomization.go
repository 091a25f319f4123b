package flux

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// kustomization has the fields of a Kustomization's spec that decide what it delivers.
type kustomization struct {
	edits
	SourceRef               reference      `json:"sourceRef"`
	Path                    string         `json:"path"`
	TargetNamespace         string         `json:"targetNamespace"`
	NamePrefix              string         `json:"namePrefix"`
	NameSuffix              string         `json:"nameSuffix"`
	Components              []string       `json:"components"`
	IgnoreMissingComponents bool           `json:"ignoreMissingComponents"`
	CommonMetadata          commonMetadata `json:"commonMetadata"`
	PostBuild               postBuild      `json:"postBuild"`
}

// pruning says what a Kustomization deletes.
type pruning struct {
	policy
	Prune          bool   `json:"prune"`
	DeletionPolicy string `json:"deletionPolicy"`
}

func deliverKustomization(_ context.Context, _ carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	var k kustomization
	var p pruning
	if err := readSpec(obj, &k, &p); err != nil {
		return nil, err
	}
	if k.SourceRef.Kind == "" || k.SourceRef.Name == "" {
		return nil, object.Faultf(obj.File, obj.Line, "%s: spec.sourceRef needs a kind and a name", obj)
	}
	k.SourceRef, k.Path = k.SourceRef.from(obj), cleanPath(k.Path)
	delivery := p.delivery(func(ctx context.Context, env carrier.Env) (manifest.Output, error) {
		return k.render(ctx, env, obj)
	})
	delivery.Deletes = p.deletes
	return []carrier.Delivery{delivery}, nil
}

func (p pruning) deletes(obj object.Manifest, removal carrier.Removal) bool {
	switch {
	case isDisabled(obj, "prune"), isDisabled(obj, "reconcile"), removal == carrier.Withdrawn:
		return false
	case removal == carrier.Pruned:
		return p.Prune
	case p.Suspend, p.DeletionPolicy == "Orphan":
		return false
	}
	return p.Prune || p.DeletionPolicy == "Delete" || p.DeletionPolicy == "WaitForTermination"
}

// isMarked reports whether the controller's label or annotation named what has the given value.
func isMarked(obj object.Manifest, what, value string) bool {
	key := kustomizationKind.Group + "/" + what
	return strings.EqualFold(obj.GetLabels()[key], value) || strings.EqualFold(obj.GetAnnotations()[key], value)
}

// isDisabled reports whether an object is exempt from something that the controller does.
func isDisabled(obj object.Manifest, what string) bool { return isMarked(obj, what, "disabled") }

// isNeverUpdated reports whether the controller leaves an object as the cluster has it.
func isNeverUpdated(obj object.Manifest) bool {
	return isDisabled(obj, "reconcile") || isMarked(obj, "ssa", "Ignore") || isMarked(obj, "ssa", "IfNotPresent")
}

func (k kustomization) render(ctx context.Context, env carrier.Env, obj object.Manifest) (manifest.Output, error) {
	vars := k.PostBuild.variables(env, obj)
	out, err := k.build(ctx, env)
	if err != nil {
		// The error's digest already covers the source's contents, so the source's name is left out.
		k.SourceRef, k.PostBuild = reference{}, postBuild{}
		return asUnseen(err, k, vars.digest())
	}
	if out, err = vars.substitute(out); err != nil {
		return out, err
	}
	k.CommonMetadata.apply(&out)
	hideUnknown(&out, env)
	for i, obj := range out.Objects {
		if isNeverUpdated(obj) {
			out.Objects[i].Ignored = cluster.Fields(obj.Object)
		}
	}
	return out, nil
}

func (k kustomization) build(ctx context.Context, env carrier.Env) (manifest.Output, error) {
	source, err := open(ctx, env, k.SourceRef, k.Path)
	if err != nil {
		return manifest.Output{}, err
	}
	out, err := k.buildIn(ctx, source)
	return source.finish(ctx, out, err)
}

func (k kustomization) buildIn(ctx context.Context, source artifact) (manifest.Output, error) {
	overrides := k.overrides()
	overrides.Namespace, overrides.NamePrefix, overrides.NameSuffix = k.TargetNamespace, k.NamePrefix, k.NameSuffix
	overrides.Components = slices.DeleteFunc(slices.Clone(k.Components), func(component string) bool {
		return k.IgnoreMissingComponents && !source.tree.Exists(path.Join(source.dir, component))
	})
	if kustomize.HasKustomization(source.tree, source.dir) {
		return source.kustomize(ctx, overrides)
	}
	listed, err := source.list()
	if err != nil {
		return manifest.Output{}, err
	}
	out := manifest.Output{Unseen: listed.unseen}
	addToDigests(&out, overrides)
	if len(listed.resources)+len(overrides.Components) == 0 {
		return out, nil
	}
	overrides.Generate, overrides.Resources = true, listed.resources
	built, err := source.kustomize(ctx, overrides)
	out.Append(built)
	return out, err
}
