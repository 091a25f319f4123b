package helm

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// rendering is one call of Render.
type rendering struct {
	program
	library      *library
	release      Release
	chart        *chart.Chart
	chartFile    string
	capabilities *common.Capabilities
	// userValues holds the release's values, and values holds them merged with the charts' defaults. Templates cannot
	// modify either.
	userValues, values map[string]any
	// scopes holds the enabled charts that were read, and missing the others.
	scopes  []scope
	missing []object.Unseen
	// templates holds the template files, keyed by their names in Helm's engine.
	templates map[string]scopedTemplate
	tplTexts  map[string]string
	// inputs returns a digest of everything that the render depends on.
	inputs func() string
	// useRealRandom turns off the stand-ins for random values, keys and the time.
	useRealRandom bool
}

type scopedTemplate struct {
	*templateFile
	scope
}

// prepare loads a chart and computes its values. It returns nil for a library chart, which has no objects.
func prepare(ctx context.Context, t *tree.Tree, dir string, release Release, remote Remote) (r *rendering, err error) {
	muteHelm()
	release.Name, release.Namespace = cmp.Or(release.Name, "release-name"), cmp.Or(release.Namespace, "default")
	r = &rendering{library: newLibrary(t), release: release, chartFile: t.Display(path.Join(dir, ChartFile))}
	r.inputs = sync.OnceValue(r.digest)
	if r.chart, err = r.library.directory(t, dir); err != nil || r.chart.Metadata.Type == "library" {
		return nil, err
	}
	if err := r.library.addMissingDependencies(ctx, r.chart, dir, remote); err != nil {
		return nil, err
	}
	if err := r.computeValues(); err != nil {
		return nil, err
	}
	return r, r.instrumentAll()
}

// Render returns the objects of the chart in dir. remote supplies the dependencies that charts/ lacks.
func Render(ctx context.Context, t *tree.Tree, dir string, release Release, remote Remote) (manifest.Output, error) {
	r, err := prepare(ctx, t, dir, release, remote)
	if err != nil || r == nil {
		return manifest.Output{}, err
	}
	out, err := r.render(ctx)
	if len(r.missing) > 0 && (isInputError(ctx, err) || err == nil && r.importsMissing()) {
		// It may need a dependency's templates, as from a library chart, or its default values.
		return manifest.Output{Unseen: []object.Unseen{{
			Name: "the chart " + r.chart.Name(), Source: r.chartFile, Digest: r.inputs(),
			Reason: "it does not render without " + r.missing[0].Name + ": " + r.missing[0].Reason,
		}}}, nil
	}
	if err != nil {
		return manifest.Output{}, err
	}
	out.Unseen = append(out.Unseen, r.missing...)
	return out, nil
}

// isInputError reports whether err may be caused by the chart's inputs, and not by a cancellation or a limit.
func isInputError(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, tree.ErrLimit)
}

func (r *rendering) computeValues() error {
	if r.release.ReplaceDefaults {
		r.chart.Values = map[string]any{}
	}
	r.userValues = map[string]any{}
	for _, file := range r.release.Values {
		file.File = cmp.Or(file.File, "the values for "+r.chartFile)
		values, err := file.Read(r.library.tree)
		if err != nil {
			return err
		}
		r.userValues = Merge(r.userValues, values)
	}
	if err := r.coalesce(); err != nil {
		return object.Faultf(r.chartFile, 0, "%s",
			printedValue.ReplaceAllString(err.Error(), "${1}its values must be a mapping"))
	}
	for _, s := range scopes(r.chart, r.values) {
		if part, ok := r.library.missing[s.Metadata.Version]; ok && len(s.Raw) == 0 {
			part.Digest = object.Digest(part.Digest, s.Name(), s.values, r.releaseWithoutValues())
			r.missing = append(r.missing, part)
		} else {
			r.scopes = append(r.scopes, s)
		}
	}
	return nil
}

func (r *rendering) coalesce() (err error) {
	for _, setting := range r.release.Set {
		if err := setting.Apply(r.userValues); err != nil {
			return err
		}
	}
	if r.capabilities, err = capabilities(r.release); err != nil {
		return err
	}
	wanted := r.chart.Metadata.KubeVersion
	if r.release.KubeVersion != "" && wanted != "" &&
		!chartutil.IsCompatibleRange(wanted, r.capabilities.KubeVersion.String()) {
		return errors.New("the chart needs Kubernetes " + wanted + ", but is rendered for " + r.release.KubeVersion)
	}
	if err := chartutil.ProcessDependencies(r.chart, r.userValues); err != nil {
		return err
	}
	r.values, err = util.CoalesceValues(r.chart, r.userValues)
	return err
}

func (r *rendering) importsMissing() bool {
	return slices.ContainsFunc(r.chart.Metadata.Dependencies, func(dep *chart.Dependency) bool {
		_, missing := r.library.missing[dep.Version]
		return missing && len(dep.ImportValues) > 0
	})
}

// releaseWithoutValues returns the release settings that go into digests, where the values are added separately.
func (r *rendering) releaseWithoutValues() Release {
	release := r.release
	release.Values, release.Set, release.ReplaceDefaults = nil, nil, false
	return release
}

func (r *rendering) digest() string {
	inputs := []any{r.releaseWithoutValues(), r.values}
	for _, s := range r.scopes {
		for _, file := range s.Raw {
			// The content of values.yaml is already in r.values, and its comments must not affect the digest.
			if file.Name != "values.yaml" {
				inputs = append(inputs, s.Name(), file.Name, file.Data)
			}
		}
	}
	for _, part := range r.missing {
		inputs = append(inputs, part.Digest)
	}
	return object.Digest(inputs...)
}

// instrumentAll replaces the charts' templates with instrumented ones. Aliases of a chart share its files.
func (r *rendering) instrumentAll() error {
	r.defined, r.templates, r.tplTexts = map[string][]span{}, map[string]scopedTemplate{}, map[string]string{}
	done := map[*common.File]*templateFile{}
	for _, s := range r.scopes {
		for _, file := range s.Templates {
			if s.Metadata.Type == "library" && path.Base(file.Name)[0] != '_' {
				continue
			}
			if done[file] == nil {
				done[file] = &templateFile{
					name: r.library.display(s.Chart, file.Name), source: string(asText(file.Data)),
				}
				hooked, err := r.instrument(done[file])
				if err != nil {
					return err
				}
				file.Data = []byte(hooked)
			}
			r.templates[path.Join(s.ChartFullPath(), file.Name)] = scopedTemplate{done[file], s}
		}
	}
	return nil
}

func (r *rendering) render(ctx context.Context) (out manifest.Output, err error) {
	for _, s := range r.scopes {
		if len(s.Schema) > 0 && !r.release.SkipSchemaValidation {
			if err := validate(s.Schema, s.values); err != nil {
				return out, &object.Error{File: r.library.display(s.Chart, schemaFile), Err: err}
			}
		}
		for _, crd := range s.CRDObjects() {
			if !r.release.IncludeCRDs || !slices.Contains(s.Files, crd.File) {
				continue
			}
			docs, err := r.documents(r.library.display(s.Chart, crd.Name), string(asText(crd.File.Data)))
			if err != nil {
				return out, err
			}
			out.Objects = append(out.Objects, objectsOf(docs)...)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, MaxDuration, tree.ErrLimit)
	defer cancel()
	runs, err := r.runAll(ctx)
	if err != nil {
		return out, err
	}
	templated, err := r.compare(runs)
	out.Append(templated)
	return out, err
}

// runAll renders the templates once, and again with different stand-ins if they used any.
func (r *rendering) runAll(ctx context.Context) ([]*run, error) {
	var runs []*run
	for variants := 1; len(runs) < variants; {
		next, err := r.runVariant(ctx, len(runs))
		if err != nil {
			return nil, err
		}
		runs, variants = append(runs, next), max(variants, next.variants)
	}
	return runs, nil
}

// runVariant renders the chart with one variant of the stand-ins. If a template fails after it may have received a
// made-up result, from a stand-in, lookup or an API check, the render is retried without that template.
func (r *rendering) runVariant(ctx context.Context, variant int) (*run, error) {
	options := common.ReleaseOptions{Name: r.release.Name, Namespace: r.release.Namespace, Revision: 1, IsInstall: true}
	skip, causes, lookups := map[string]bool{}, map[string][]string{}, map[string]map[int]bool{}
	for variants := 1; ; {
		top, err := util.ToRenderValuesWithSchemaValidation(r.chart, r.userValues, options, r.capabilities, true)
		if err != nil {
			return nil, &object.Error{File: r.chartFile, Err: err}
		}
		if about, ok := top["Release"].(map[string]any); ok && r.release.helm2 {
			// Keep Helm 2's value: charts put it in selectors, which are immutable.
			about["Service"] = "Tiller"
		}
		next := &run{
			rendering: r, ctx: ctx, variant: variant, variants: variants, skip: skip, causes: causes, lookups: lookups,
		}
		if err = next.execute(top); err == nil {
			return next, next.checkOutput()
		}
		guessed := variant > 0 || lookups[next.template] != nil || next.askedAPI == next.template
		if next.stopped != nil || len(next.frames) == 0 || !guessed || r.release.helm2 {
			return nil, err
		}
		skip[next.template], variants = true, next.variants
	}
}
