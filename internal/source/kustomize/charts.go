package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// chartUse is one entry of helmCharts, with what has been read for it.
type chartUse struct {
	types.HelmChart
	layer *layer
	at    place
	t     *tree.Tree
	dir   string
	// values is the valuesFile, and more the additional ones.
	values *document
	more   []*document
	// unseen are the inputs that cannot be read.
	unseen []object.Unseen
}

// collectUnseen records an UnseenError and returns nil. It returns any other error unchanged.
func (c *chartUse) collectUnseen(err error) error {
	if part, unseen := tree.AsUnseen(err); unseen {
		c.unseen = append(c.unseen, part)
		return nil
	}
	return err
}

// chart renders a chart in process, replacing kustomize's generator, which would run helm.
func (k *layer) chart(at place, globals types.HelmGlobals, chart types.HelmChart) error {
	switch {
	case chart.Name == "":
		return at.faultf("the chart needs a name")
	case !slices.Contains([]string{"", "merge", "override", "replace"}, chart.ValuesMerge):
		return at.faultf("valuesMerge must be merge, override or replace")
	}
	c := &chartUse{HelmChart: chart, layer: k, at: at}
	if err := cmp.Or(c.collectUnseen(c.find(globals)), c.readValues()); err != nil {
		return err
	}
	if strings.Contains(c.NameTemplate, "{{") {
		const reason = "a template makes its release's name; set releaseName"
		c.unseen = append(c.unseen, object.Unseen{Name: "the chart " + c.Name, Reason: reason})
	}
	if k.scanning() && c.t != nil {
		if whole, err := k.scanChart(c.t, c.dir, 0); whole || c.collectUnseen(err) != nil {
			return err
		}
	}
	var out manifest.Output
	if len(c.unseen) == 0 {
		release, err := c.release()
		if err == nil {
			out, err = helm.Render(k.ctx, c.t, c.dir, release, k.pull)
		}
		if c.collectUnseen(err) != nil {
			return err
		}
	}
	if len(c.unseen) > 0 {
		out = manifest.Output{Unseen: []object.Unseen{c.asUnseen()}}
	}
	return k.addOutput(at, out, true)
}

func (c *chartUse) find(globals types.HelmGlobals) (err error) {
	k := c.layer
	home := k.resolve(cmp.Or(globals.ChartHome, types.HelmDefaultHome))
	if c.Repo != "" && c.Version != "" {
		home = path.Join(home, c.Name+"-"+c.Version)
	}
	dir := path.Join(home, c.Name)
	_, info, err := k.t.Stat(dir)
	switch _, unseen := tree.AsUnseen(err); {
	case err == nil && info.IsDir():
		c.t, c.dir = k.t, dir
		return nil
	case err == nil && c.Repo == "":
		return c.at.faultf("the chart %s is not a directory", k.t.Display(dir))
	case unseen, c.Repo == "":
		return wrapWithEntry(c.at, k.t, dir, err)
	}
	version := c.Version
	if c.Devel && version == "" {
		version = ">0.0.0-0"
	}
	c.dir = "."
	c.t, err = k.pull(k.ctx, helm.Chart{Repository: c.Repo, Name: c.Name, Version: version})
	return err
}

func (c *chartUse) readValues() (err error) {
	if c.ValuesFile != "" {
		c.values, err = c.layer.read(c.at, c.ValuesFile)
	} else if c.t != nil {
		if c.values, err = c.layer.readFile(c.t, path.Join(c.dir, "values.yaml")); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if c.collectUnseen(err) != nil &&
		(c.ValuesMerge != "replace" || len(c.ValuesInline) == 0 || errors.Is(err, tree.ErrLimit)) {
		return err
	}
	for _, entry := range c.AdditionalValuesFiles {
		file, err := c.layer.read(c.at, entry)
		if c.collectUnseen(err) != nil {
			return err
		}
		c.more = append(c.more, file)
	}
	return nil
}

func (c *chartUse) release() (helm.Release, error) {
	release := helm.Release{
		Name: cmp.Or(c.ReleaseName, c.NameTemplate), Namespace: c.Namespace, KubeVersion: c.KubeVersion,
		APIVersions: c.ApiVersions,
		IncludeCRDs: c.IncludeCRDs, SkipTests: c.SkipTests, SkipHooks: c.SkipHooks,
	}
	first := c.values
	if len(c.ValuesInline) > 0 {
		values, err := c.inlineValues()
		if err != nil {
			return release, err
		}
		text, err := k8syaml.Marshal(values)
		if err != nil {
			return release, c.at.faultf("valuesInline: %w", err)
		}
		first = &document{name: c.at.String(), data: text}
	}
	for _, file := range append([]*document{first}, c.more...) {
		if file != nil {
			release.Values = append(release.Values, helm.Values{File: file.name, Text: file.data})
		}
	}
	return release, nil
}

// inlineValues merges valuesInline and the values file with kustomize's merge, which is not Helm's.
func (c *chartUse) inlineValues() (map[string]any, error) {
	if c.ValuesMerge == "replace" || c.values == nil {
		return c.ValuesInline, nil
	}
	text, err := c.values.text()
	if err != nil {
		return nil, err
	}
	root, err := manifest.FirstNode(c.layer.t, c.values.name, text)
	if err != nil || root == nil || root.Tag == "!!null" {
		return c.ValuesInline, err
	}
	var values map[string]any
	err = WithSchema(func() error {
		strong, err := kyaml.FromMap(c.ValuesInline)
		if err != nil {
			return err
		}
		weak := kyaml.NewRNode(root)
		if c.ValuesMerge == "merge" {
			strong, weak = weak, strong
		}
		result, err := merge2.Merge(strong, weak.Copy(), kyaml.MergeOptions{})
		if err == nil {
			values, err = result.Map()
		}
		return err
	})
	if err != nil {
		return nil, cmp.Or(c.layer.strictFault(c.layer, &item{file: c.values}),
			c.at.faultf("valuesInline does not merge with %s: a key has another type there", c.values.name))
	}
	return values, nil
}

func (c *chartUse) asUnseen() object.Unseen {
	settings := c.HelmChart
	settings.Repo, settings.ValuesFile, settings.AdditionalValuesFiles = checkout.NormalizeURL(c.Repo), "", nil
	inputs := []any{settings, digests(c.unseen)}
	for _, file := range append([]*document{c.values}, c.more...) {
		if file == nil {
			inputs = append(inputs, nil)
		} else if docs, err := c.layer.nodes(file); err == nil {
			inputs = append(inputs, digestOf(docs...))
		} else {
			inputs = append(inputs, file.data)
		}
	}
	if c.t != nil {
		inputs = append(inputs, c.t.Digest(c.dir))
	}
	part := c.unseen[0]
	part.Digest, part.AffectedIDs = object.Digest(inputs...), nil
	return part
}

// scanChart reads a chart's directory. whole is false if the chart has dependencies, which may be
// packed or lie elsewhere. Only rendering it reads those.
func (l *loader) scanChart(t *tree.Tree, dir string, depth int) (whole bool, err error) {
	if depth > tree.MaxDepth {
		return false, tree.Limitf(t.Display(dir), 0,
			"directories nest deeper than the limit of %d, or a link forms a loop", tree.MaxDepth)
	}
	entries, err := t.ReadDir(dir)
	whole = err == nil
	for _, entry := range entries {
		name, plain := path.Join(dir, entry.Name()), true
		var data []byte
		if entry.Name() == ".git" {
			continue
		} else if t.IsDir(name) {
			plain, err = l.scanChart(t, name, depth+1)
		} else if data, err = t.ReadFile(name); err == nil {
			l.visit(data)
			lists := entry.Name() == helm.ChartFile || entry.Name() == "requirements.yaml"
			plain = path.Ext(name) != ".tgz" && (!lists || !bytes.Contains(data, []byte("dependencies")))
		}
		if err != nil {
			return false, err
		}
		whole = whole && plain
	}
	return whole, err
}
