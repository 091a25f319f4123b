package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

var yamlFile = regexp.MustCompile(`\.ya?ml$`)

// lovely reads a source as argocd-lovely-plugin does: each topmost directory with YAML is an application of its own.
func (r *rendering) lovely(ctx context.Context, variables map[string]string) (out manifest.Output, err error) {
	for _, name := range []string{"PREPROCESSORS", "PREPROCESSORS_YAML", "PLUGINS", "PLUGINS_YAML", "DETECTION_REGEX"} {
		if value := variables["LOVELY_"+name]; value != "" &&
			!strings.HasPrefix(value, "argocd-vault-plugin generate") {
			return r.unseenPlugin(ctx, r.dir, "LOVELY_"+name+" brings in programs, which are never run"), nil
		}
	}
	visit := func(dir string, entry fs.DirEntry) error {
		if entry != nil && !entry.IsDir() {
			return nil
		}
		entries, err := r.tree.ReadDir(dir)
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
			return e.Name() == "helmfile.d" || !e.IsDir() && yamlFile.MatchString(e.Name())
		}) {
			return err
		}
		part := *r
		part.dir = dir
		found, err := part.lovelyPart(ctx, variables)
		out.Append(found)
		return cmp.Or(err, fs.SkipDir)
	}
	if err = visit(r.dir, nil); err == nil {
		err = r.tree.Walk(r.dir, visit)
	} else if errors.Is(err, fs.SkipDir) {
		err = nil
	}
	return out, err
}

func (r *rendering) lovelyPart(ctx context.Context, variables map[string]string) (out manifest.Output, err error) {
	has := func(name string) bool { return r.tree.Exists(path.Join(r.dir, name)) }
	isChart, isKustomization := has(helm.ChartFile), kustomize.HasKustomization(r.tree, r.dir)
	switch {
	case slices.ContainsFunc([]string{"helmfile.yaml", "helmfile.yml", "helmfile.yaml.gotmpl", "helmfile.d"}, has):
		return r.unseenPlugin(ctx, r.dir, "Helmfile is never run"), nil
	case !isChart && !isKustomization:
		return r.files(r.dir, true, func(name string) bool {
			return yamlFile.MatchString(name) && !strings.HasPrefix(path.Base(name), ".")
		})
	case isChart:
		if out, err = r.lovelyChart(ctx, variables); err != nil || !isKustomization {
			return out, err
		}
	}
	merge, patch := variables["LOVELY_KUSTOMIZE_MERGE"], variables["LOVELY_KUSTOMIZE_PATCH"]
	if !isChart && merge+patch == "" {
		return r.kustomization(ctx)
	}
	if len(out.Unseen) == 0 {
		if out, err = r.lovelyKustomization(ctx, out.Objects, merge, patch); err == nil ||
			errors.Is(err, tree.ErrLimit) {
			return out, err
		}
	}
	unknown := r.unseenPlugin(ctx, r.dir, "its kustomization cannot be built here from the chart and the variables")
	for _, part := range out.Unseen {
		unknown.Unseen[0].Digest = object.Digest(unknown.Unseen[0].Digest, part.Digest)
	}
	return unknown, nil
}

func (r *rendering) lovelyChart(ctx context.Context, variables map[string]string) (manifest.Output, error) {
	r.Helm = helmSettings{
		ReleaseName: variables["LOVELY_HELM_NAME"], Namespace: variables["LOVELY_HELM_NAMESPACE"],
		SkipCRDs: strings.EqualFold(variables["LOVELY_HELM_CRDS"], "false"),
	}
	if !r.Helm.parseHelmFlags(variables["LOVELY_HELM_TEMPLATE_PARAMS"]) {
		return r.unseenPlugin(ctx, r.dir, "its LOVELY_HELM_TEMPLATE_PARAMS are more than value files and settings"), nil
	}
	files, first := strings.Fields(variables["LOVELY_HELM_VALUES"]), len(r.Helm.ValueFiles)
	r.Helm.ValueFiles = append(r.Helm.ValueFiles, files...)
	merge, patch := variables["LOVELY_HELM_MERGE"], variables["LOVELY_HELM_PATCH"]
	if merge+patch == "" {
		return r.chart(ctx)
	}
	// The plugin edits the first file in the list, or else the chart's values.yaml.
	ownValues := len(files) == 0 || path.Clean(files[0]) == "values.yaml"
	if ownValues {
		r.Helm.ValueFiles, first = slices.Insert(r.Helm.ValueFiles, 0, "values.yaml"), 0
	}
	release, missing, err := r.release(ctx)
	if err != nil || len(missing) > 0 || first >= len(release.Values) {
		return r.unseenPlugin(ctx, r.dir, "the values that it edits cannot be read here"), nil
	}
	original := release.Values[first].File
	edited, err := r.lovelyEdit(release.Values[first].Text, merge, patch)
	if err != nil {
		return manifest.Output{}, r.faultf("LOVELY_HELM_MERGE or LOVELY_HELM_PATCH does not apply to %s: %w",
			original, err)
	}
	for i, values := range release.Values {
		if values.File == original {
			release.Values[i].Text = edited
		}
	}
	release.ReplaceDefaults = ownValues
	return r.env.Helm(ctx, r.tree, r.dir, release)
}

// lovelyKustomization builds a copy of a kustomization, edited, and with a chart's objects among its resources.
func (r *rendering) lovelyKustomization(
	ctx context.Context, objects []object.Manifest, merge, patch string,
) (out manifest.Output, err error) {
	view, reads := r.tree.Record()
	// The copy lacks what could not be read, and the build then fails.
	_ = scanKustomization(ctx, r.env, view, r.dir, func([]byte) {})
	view.Digest(r.dir)
	files, top := fstest.MapFS{}, ""
	for _, name := range reads.Files() {
		if data, err := r.tree.ReadFile(name); err == nil {
			files[name] = &fstest.MapFile{Data: data}
			if path.Dir(name) == r.dir && kustomize.IsFile(name) {
				top = name
			}
		}
	}
	if top == "" {
		return out, fs.ErrNotExist
	}
	if files[top].Data, err = r.lovelyEdit(files[top].Data, merge, patch); err != nil {
		return out, err
	}
	if len(objects) > 0 {
		const chartOutput = "_lovely_resource.yaml"
		rendered := &fstest.MapFile{}
		for _, obj := range objects {
			rendered.Data = slices.Concat(rendered.Data, []byte("---\n"), jsonOf(obj))
		}
		var fields map[string]any
		if err := json.Unmarshal(files[top].Data, &fields); err != nil || fields == nil {
			return out, cmp.Or(err, fs.ErrInvalid)
		}
		resources, _ := fields["resources"].([]any)
		fields["resources"] = append(resources, chartOutput)
		if files[top].Data, err = yaml.Marshal(fields); err != nil {
			return out, err
		}
		files[path.Join(r.dir, chartOutput)] = rendered
	}
	return r.env.Kustomize(ctx, tree.Pinned(object.Digest(files), files, r.tree.Display), r.dir, kustomize.Overrides{})
}

// lovelyEdit applies a strategic merge and then a JSON patch to some YAML, and returns JSON.
func (r *rendering) lovelyEdit(text []byte, merge, patch string) ([]byte, error) {
	for _, each := range []string{string(text), merge, patch} {
		if err := manifest.CheckCost(r.tree, r.dir, []byte(each)); err != nil {
			return nil, err
		}
	}
	if merge != "" {
		options := kyaml.MergeOptions{ListIncreaseDirection: kyaml.MergeOptionsListAppend}
		var merged string
		err := kustomize.WithSchema(func() (err error) {
			merged, err = merge2.MergeStrings(merge, cmp.Or(string(text), "{}"), false, options)
			return err
		})
		if err != nil {
			return nil, err
		}
		text = []byte(merged)
	}
	text, err := yaml.YAMLToJSON(text)
	if err != nil || patch == "" {
		return text, err
	}
	var operations jsonpatch.Patch
	if err := yaml.Unmarshal([]byte(patch), &operations); err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = manifest.MaxAliasBytes
	return operations.ApplyWithOptions(text, options)
}
