package flux

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// release has the fields of a HelmRelease's spec that decide what it delivers.
type release struct {
	Chart struct {
		Spec chartSpec `json:"spec"`
	} `json:"chart"`
	ChartRef           reference         `json:"chartRef"`
	ReleaseName        string            `json:"releaseName"`
	TargetNamespace    string            `json:"targetNamespace"`
	Values             map[string]any    `json:"values"`
	ValuesFrom         []valuesReference `json:"valuesFrom"`
	PostRenderers      []postRenderer    `json:"postRenderers"`
	PostRenderStrategy string            `json:"postRenderStrategy"`
	CommonMetadata     commonMetadata    `json:"commonMetadata"`
	Install            action            `json:"install"`
	Upgrade            action            `json:"upgrade"`
}

type action struct {
	DisableHooks            bool   `json:"disableHooks"`
	DisableSchemaValidation bool   `json:"disableSchemaValidation"`
	SkipCRDs                bool   `json:"skipCRDs"`
	CRDs                    string `json:"crds"`
}

// chartSpec is the spec of a HelmChart.
type chartSpec struct {
	Chart                    string    `json:"chart"`
	Version                  string    `json:"version"`
	SourceRef                reference `json:"sourceRef"`
	ReconcileStrategy        string    `json:"reconcileStrategy"`
	ValuesFiles              []string  `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool      `json:"ignoreMissingValuesFiles"`
}

func deliverRelease(_ context.Context, _ carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	var r release
	var p policy
	if err := readSpec(obj, &r, &p); err != nil {
		return nil, err
	}
	if r.ChartRef.Name == "" && (r.Chart.Spec.Chart == "" || r.Chart.Spec.SourceRef.Name == "") {
		return nil, object.Faultf(obj.File, obj.Line,
			"%s needs spec.chartRef, or spec.chart.spec with a chart and a sourceRef", obj)
	}
	r.ReleaseName, r.TargetNamespace = r.name(obj), cmp.Or(r.TargetNamespace, obj.GetNamespace(), "default")
	delivery := p.delivery(func(ctx context.Context, env carrier.Env) (manifest.Output, error) {
		return r.render(ctx, env, obj)
	})
	delivery.Deletes = func(obj object.Manifest, removal carrier.Removal) bool {
		inCRDs := obj.GetKind() == "CustomResourceDefinition" && path.Base(path.Dir(obj.File)) == "crds" &&
			!strings.Contains(obj.File, "templates/")
		kept := inCRDs || helm.HookEvents(obj) != nil || obj.GetAnnotations()["helm.sh/resource-policy"] == "keep"
		return !kept && (removal == carrier.Pruned || removal == carrier.CarrierDeleted && !p.Suspend)
	}
	return []carrier.Delivery{delivery}, nil
}

func (r release) name(obj object.Manifest) string {
	const longest, hashBytes = 53, 6
	name := cmp.Or(r.ReleaseName, strings.TrimPrefix(r.TargetNamespace+"-"+obj.GetName(), "-"))
	if len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:longest-1-2*hashBytes], sum[:hashBytes])
}

func (r release) render(ctx context.Context, env carrier.Env, obj object.Manifest) (manifest.Output, error) {
	values, err := r.values(env, obj)
	if err != nil {
		return manifest.Output{}, err
	}
	chart, spec, err := r.chart(ctx, env, obj)
	var out manifest.Output
	if err == nil {
		out, err = r.renderChart(ctx, chart, spec, values, obj)
	}
	if err != nil {
		// The error's digest covers the chart's source, and the merged values cover the inputs, so both are cleared.
		r.Chart.Spec, r.ChartRef, r.Values, r.ValuesFrom = chartSpec{}, reference{}, nil, nil
		return asUnseen(err, r, spec.Chart, spec.ValuesFiles, values.merged, values.unknown)
	}
	r.CommonMetadata.apply(&out)
	out.DefaultNamespace(r.TargetNamespace)
	hideUnknown(&out, env)
	return out, nil
}

func (r release) renderChart(
	ctx context.Context, chart artifact, spec chartSpec, values values, obj object.Manifest,
) (manifest.Output, error) {
	given := helm.Release{
		Name: r.ReleaseName, Namespace: r.TargetNamespace, Lookup: true, SkipTests: true,
		IncludeCRDs: !r.Install.SkipCRDs && r.Install.CRDs != "Skip" ||
			r.Upgrade.CRDs != "" && r.Upgrade.CRDs != "Skip",
		SkipHooks:            r.Install.DisableHooks && r.Upgrade.DisableHooks,
		SkipSchemaValidation: r.Upgrade.DisableSchemaValidation,
	}
	for _, name := range spec.ValuesFiles {
		text, err := chart.tree.ReadFile(cleanPath(name))
		if errors.Is(err, fs.ErrNotExist) && spec.IgnoreMissingValuesFiles {
			continue
		} else if err != nil {
			return chart.finish(ctx, manifest.Output{}, err)
		}
		given.Values = append(given.Values, helm.Values{File: chart.tree.Display(cleanPath(name)), Text: text})
	}
	given.ReplaceDefaults = len(given.Values) > 0
	text, err := json.Marshal(values.merged)
	if err != nil {
		return manifest.Output{}, err
	}
	given.Values = append(given.Values, helm.Values{File: obj.Source(), Text: text})

	out, err := chart.helm(ctx, given)
	if values.reason != "" {
		// Any value can decide which objects there are.
		return chart.asUnseenError(ctx, object.Unseen{
			Name: "what " + obj.String() + " installs", Reason: values.reason, Digest: object.Digest(given),
		}, out, err)
	}
	out.Objects = slices.DeleteFunc(out.Objects, func(obj object.Manifest) bool {
		events := helm.HookEvents(obj)
		return events != nil && !slices.ContainsFunc(events, func(event string) bool {
			return strings.HasSuffix(event, "-install") || strings.HasSuffix(event, "-upgrade")
		})
	})
	for i := 0; err == nil && i < len(r.PostRenderers); i++ {
		out, err = r.PostRenderers[i].apply(ctx, out, obj, r.PostRenderStrategy != "nohooks")
	}
	return chart.finish(ctx, out, err)
}

// chart returns the directory with the chart. Values files are named from the root of its tree.
func (r release) chart(ctx context.Context, env carrier.Env, obj object.Manifest) (artifact, chartSpec, error) {
	spec, owner := r.Chart.Spec, obj
	if r.ChartRef.Name != "" {
		spec = chartSpec{SourceRef: r.ChartRef.from(obj)}
		if found, ok := spec.SourceRef.find(env, sourceGroup); ok && r.ChartRef.Kind == "HelmChart" {
			spec, owner = chartSpec{}, found
			if err := readSpec(found, &spec); err != nil {
				return artifact{}, spec, err
			}
		}
	}
	ref := spec.SourceRef.from(owner)
	if ref.Kind == "HelmRepository" || ref.Kind == "OCIRepository" {
		packed, err := packedChart(ctx, env, ref, spec)
		return packed, spec, err
	}
	chart, err := open(ctx, env, ref, spec.Chart)
	if spec.ReconcileStrategy != "Revision" && ref.Kind != "ExternalArtifact" {
		chart.note("ChartVersion", obj,
			"%s takes edits to its chart only with a new version in %s, since its reconcileStrategy is ChartVersion. "+
				"The plan counts them as taken", obj, path.Join(chart.dir, helm.ChartFile))
	}
	return chart, spec, err
}

func packedChart(ctx context.Context, env carrier.Env, ref reference, spec chartSpec) (artifact, error) {
	obj, ok := ref.find(env, sourceGroup)
	if !ok {
		return artifact{}, unseenError("the chart from "+ref.String(), missingReason, ref, spec.Version)
	}
	var source sourceSpec
	if err := readSpec(obj, &source); err != nil {
		return artifact{}, err
	}
	wanted := helm.Chart{Repository: source.URL, Name: spec.Chart, Version: spec.Version}
	if ref.Kind == "OCIRepository" {
		repository, name := path.Split(strings.TrimSuffix(source.URL, "/"))
		wanted = helm.Chart{
			Repository: strings.TrimSuffix(repository, "/"), Name: name,
			Version: cmp.Or(source.Ref.Digest, source.Ref.SemVer, source.Ref.Tag, "latest"),
		}
	}
	switch {
	case hasUnknown(wanted.Name + wanted.Version):
		return artifact{}, unseenError("the chart from "+ref.String(), unknownReason, wanted)
	case source.Ref.Filter != "":
		return artifact{},
			unseenError("the chart from "+ref.String(), "plan does not follow a semverFilter; give a tag", source)
	}
	t, err := env.Chart(ctx, wanted)
	return artifact{env: env, tree: t, dir: "."}, err
}
