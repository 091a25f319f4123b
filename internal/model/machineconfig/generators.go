package machineconfig

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// generate updates the MachineConfigs that OpenShift writes from other objects.
func (c *forecast) generate() generators.Result {
	in := generators.Input{
		Version: c.Version, Assumed: c.Assumed,
		PoolsBefore: c.Before.MachineConfigPools, Pools: c.After.MachineConfigPools, Configs: c.After.MachineConfigs,
	}
	in.Before, in.After = c.generatorSets()
	if version := c.Before.ClusterVersion; version != nil {
		in.ReleaseImage = version.Status.Desired.Image
	}
	result := generators.Apply(in)
	c.After.MachineConfigs, c.After.Generators = result.Configs, in.After
	for name, ids := range result.Origins {
		for _, id := range ids {
			c.origins[name] = append(c.origins[name], c.originOf(id))
		}
		if len(ids) == 0 {
			c.origins[name] = append(c.origins[name], origin{object: "MachineConfig " + name})
		}
	}
	for _, note := range result.Warnings {
		c.Warn(note.Code, c.originOf(note.ID).source, "%s", note.Message)
	}
	for _, note := range result.Unknown {
		c.MarkUnknown(c.originOf(note.ID).source, "%s", note.Message)
	}
	for _, note := range result.Stuck {
		c.Refuse(c.originOf(note.ID).source, "%s", note.Message)
	}
	c.checkCABundles()
	return result
}

// originOf returns a generator as the cause of a change, with its edit if the files have it.
func (c *forecast) originOf(id object.ID) origin {
	e := c.EditOf(id)
	if e == nil {
		return origin{object: id.String()}
	}
	return origin{object: cmp.Or(e.By, id.String()), source: e.Source, generator: e}
}

// checkCABundles marks changed CA bundles as unknown when the Proxy, which may trust them, cannot be read.
func (c *forecast) checkCABundles() {
	if !c.Assumed || slices.ContainsFunc(c.Edits, func(e model.Edit) bool { return e.Kind == "Proxy" }) {
		return
	}
	for _, e := range c.Edits {
		if e.Kind == "ConfigMap" && e.Changes() && object.Has(cmp.Or(e.After, e.Live).Object, "data",
			"ca-bundle.crt") && !slices.Contains(c.After.CABundles(), e.Name) {
			c.MarkUnknown(e.Source, "%s reaches every node if the cluster's Proxy trusts it, "+
				"which cannot be known without a cluster; give --snapshot", e)
		}
	}
}

// generatorSets returns all objects that generate MachineConfigs, before and after.
func (c *forecast) generatorSets() (before, after []unstructured.Unstructured) {
	edited := map[object.ID]bool{}
	for _, e := range c.Edits {
		if !e.Generates() {
			continue
		}
		if e.Live != nil {
			before, edited[generators.IDOf(e.Live)] = append(before, *e.Live), true
		}
		if e.After != nil {
			after = append(after, *e.After)
		}
	}
	for _, obj := range c.Before.Generators {
		if !edited[generators.IDOf(&obj)] {
			before, after = append(before, obj), append(after, obj)
		}
	}
	return before, after
}

// isPredicted reports whether a file or unit is a stand-in for what OpenShift will write.
func isPredicted(s mco.Subject, config *mco.Config) bool {
	if unit := config.Unit(s.Name); unit != nil && s.Kind == mco.KindUnit {
		text, _ := mco.UnitText(unit)
		return generators.IsPrediction(text)
	}
	if file := config.File(s.Name); file != nil && s.Kind == mco.KindFile &&
		ptr.Deref(file.Contents.Compression, "") == "" {
		data, _ := mco.Contents(file)
		return generators.IsPrediction(string(data))
	}
	return false
}

// describeGenerated describes a generated file or unit by the diff of the objects that it is generated from. Each
// object's diff is shown once per pool.
func (p *poolPlan) describeGenerated(cause *model.Cause, origins []origin) {
	cause.Details = append(cause.Details, "OpenShift writes it")
	for _, o := range origins {
		if e := o.generator; e != nil && !slices.Contains(p.shown, e) {
			p.shown = append(p.shown, e)
			cause.Diff += p.diff(specText(e.Live), specText(e.After), diffContext)
			if e.By == "" {
				cause.OwnDiff += p.diff(specText(e.Base), specText(e.File), diffContext)
			}
		}
	}
	if cause.Diff != "" {
		cause.Details[len(cause.Details)-1] += "; the diff is of the object's spec"
	}
}

// specText returns an object's spec as YAML. It is empty for a Secret or ConfigMap, which has no spec.
func specText(obj *unstructured.Unstructured) string {
	if obj == nil || obj.Object["spec"] == nil {
		return ""
	}
	// toYAML does not wrap long values. That would separate a secret from the key by which masking recognises it.
	lines := strings.Split(toYAML(obj.Object["spec"]), "\n")
	for i, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		if _, redacted := mco.FindDigest(value); redacted {
			lines[i] = key + ": (not in the snapshot)"
		}
	}
	return strings.Join(lines, "\n")
}
