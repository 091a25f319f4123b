package argocd

import (
	"context"
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// application is one Application.
type application struct {
	object.Manifest
	spec applicationSpec
}

func decodeApplication(obj object.Manifest) (application, error) {
	var typed struct {
		Spec applicationSpec `json:"spec"`
	}
	_, err := obj.Into(&typed)
	return application{obj, typed.Spec}, err
}

func readApplication(_ context.Context, env carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	app, err := decodeApplication(obj)
	if err != nil {
		return nil, err
	}
	cluster, err := app.cluster(env)
	if err != nil {
		return nil, err
	}
	empty := false
	return []carrier.Delivery{{
		Cluster: cluster, SelectionDigest: obj.GetAnnotations()[pickedKey],
		Render: func(ctx context.Context, env carrier.Env) (manifest.Output, error) {
			out, err := app.render(ctx, env)
			empty = len(out.Objects)+len(out.Unseen) == 0
			return out, err
		},
		Deletes: func(obj object.Manifest, removal carrier.Removal) bool { return app.deletes(obj, removal, empty) },
	}}, nil
}

// sources returns the sources that render something.
func (a application) sources() []source {
	switch {
	case a.spec.SourceHydrator.DrySource != nil:
		return []source{*a.spec.SourceHydrator.DrySource}
	case len(a.spec.Sources) == 0 && a.spec.Source != nil:
		return []source{*a.spec.Source}
	}
	return slices.DeleteFunc(slices.Clone(a.spec.Sources), func(s source) bool {
		return s.Path == "" && s.Chart == "" && !s.isOCI()
	})
}

func (a application) render(ctx context.Context, env carrier.Env) (out manifest.Output, err error) {
	if len(a.sources())+len(a.spec.Sources) == 0 {
		return out, faultIn(a.Manifest, "it has no source; set spec.source or spec.sources")
	}
	for _, src := range a.sources() {
		r := &rendering{env: env, app: a, source: src}
		run := r.run
		if a.GetAnnotations()[guessedKey] != "" {
			run = r.renderGuessed
		}
		found, err := run(ctx)
		if err != nil {
			return out, err
		}
		out.Append(found)
	}
	out.Objects = slices.DeleteFunc(out.Objects, func(obj object.Manifest) bool { return !isApplied(obj) })
	out.DefaultNamespace(a.spec.Destination.Namespace)
	for i, part := range out.Unseen {
		out.Unseen[i].Digest = object.Digest(part.Digest, a.spec.Destination.Namespace)
	}
	out.Objects = lastOfEach(out.Objects)
	a.markIgnoredFields(out.Objects)
	a.markReplaced(out.Objects)
	out.Hide(vaultPlaceholderReason)
	if !a.spec.SyncPolicy.isAutomated() {
		out.Notes = append(out.Notes, object.Note{Code: "WaitsForSync", Source: a.Source(), Message: fmt.Sprintf(
			"%s has no automated sync, so this happens when someone syncs it",
			anyPlaceholder.ReplaceAllString(a.String(), "*"))})
	}
	return out, nil
}

// lastOfEach drops the objects that a later one repeats.
func lastOfEach(objects []object.Manifest) []object.Manifest {
	last := make(map[object.ID]int, len(objects))
	for i, obj := range objects {
		last[obj.ID()] = i
	}
	var kept []object.Manifest
	for i, obj := range objects {
		if last[obj.ID()] == i || obj.GetName() == "" {
			kept = append(kept, obj)
		}
	}
	return kept
}
