package helm

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const lookupReason = "it depends on what lookup finds on the cluster; pass that in as a value"

func objectsOf(docs []document) (all []object.Manifest) {
	for _, doc := range docs {
		all = append(all, doc.objects...)
	}
	return all
}

// compare returns the objects that are equal in all runs and do not depend on lookup. The rest are reported as unseen.
func (r *rendering) compare(runs []*run) (out manifest.Output, err error) {
	// shared is set if a template stores a lookup result where other templates can read it.
	shared := false
	for _, name := range slices.Sorted(maps.Keys(runs[0].texts)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		v, err := r.outputsOf(name, runs)
		if err != nil {
			return out, err
		}
		out.Append(v.output())
		shared = shared || v.cluster.writesShared
	}
	if shared {
		out.Hide(func(object.Manifest) string { return lookupReason })
		out.Unseen = append(out.Unseen, object.Unseen{
			Name: "the chart " + r.chart.Name(), Source: r.chartFile, Reason: lookupReason, Digest: r.inputs(),
		})
	}
	return out, nil
}

// templateOutputs holds the output of one template in each run.
type templateOutputs struct {
	*rendering
	name string
	docs []document
	// others holds the objects of each later run whose output differs from the first. reason gives the likely cause.
	others [][]object.Manifest
	reason string
	// cluster is the part of the template that depends on lookup. If failed is set, it is the whole template.
	cluster clusterDependent
	failed  bool
}

func (r *rendering) outputsOf(name string, runs []*run) (v templateOutputs, err error) {
	v = templateOutputs{rendering: r, name: name}
	file, lookups := r.templates[name].name, map[int]bool{}
	var causes []string
	for _, each := range runs {
		maps.Copy(lookups, each.lookups[name])
		causes, v.failed = append(causes, each.causes[name]...), v.failed || each.skip[name]
	}
	v.docs, err = r.documents(file, runs[0].texts[name])
	if err != nil && (len(lookups) == 0 || !isInputError(runs[0].ctx, err)) {
		return v, err
	}
	v.failed = v.failed || err != nil
	for _, other := range runs[1:] {
		if other.texts[name] != runs[0].texts[name] {
			docs, err := r.documents(file, other.texts[name])
			v.others, v.failed = append(v.others, objectsOf(docs)), v.failed || err != nil
		}
	}
	slices.Sort(causes)
	v.reason = "it depends on " + cmp.Or(strings.Join(slices.Compact(causes), ", or on "),
		"a value that another template makes anew each time")
	switch {
	case v.failed:
		if v.cluster = r.clusterDependent(name, nil); len(lookups) > 0 {
			v.reason = lookupReason
		} else {
			v.cluster.writesShared = false
		}
	case len(lookups) > 0:
		v.cluster = r.clusterDependent(name, lookups)
	}
	return v, nil
}

func (v templateOutputs) output() (out manifest.Output) {
	// alike holds, for each other run, the digests of its objects by their identity.
	alike := make([]map[object.ID][]string, len(v.others))
	for i, objects := range v.others {
		alike[i] = map[object.ID][]string{}
		for _, obj := range objects {
			alike[i][obj.ID()] = append(alike[i][obj.ID()], object.Digest(obj.Object))
		}
	}
	inFirst, foundUse := map[object.ID]bool{}, false
	for _, doc := range v.docs {
		looksUp := !v.failed && slices.ContainsFunc(doc.sites, func(id int) bool {
			return v.cluster.sites[id] && v.affectsDocument(id)
		})
		for _, obj := range doc.objects {
			inFirst[obj.ID()], foundUse = true, foundUse || looksUp
			var elsewhere [][]string
			differs := v.failed
			for _, digests := range alike {
				elsewhere = append(elsewhere, digests[obj.ID()])
				differs = differs || !slices.Contains(digests[obj.ID()], object.Digest(obj.Object))
			}
			switch {
			case looksUp:
				out.Append(asUnseen(obj, lookupReason, v.cluster.digest, ifSet(differs, elsewhere)))
			case differs:
				out.Append(asUnseen(obj, v.reason, "", elsewhere))
			default:
				out.Objects = append(out.Objects, obj)
			}
		}
	}
	for _, obj := range slices.Concat(v.others...) {
		if !inFirst[obj.ID()] {
			out.Append(asUnseen(obj, v.reason, v.cluster.digest, nil))
		}
	}
	if v.failed || v.cluster.opensDocuments() ||
		!foundUse && slices.ContainsFunc(slices.Collect(maps.Keys(v.cluster.sites)), v.affectsDocument) {
		out.Unseen = append(out.Unseen, v.unseenTemplate())
	}
	return out
}

// ifSet returns digests if set is true, so that changes to other objects in the file do not affect an object's digest.
func ifSet(set bool, digests [][]string) [][]string {
	if set {
		return digests
	}
	return nil
}

func asUnseen(obj object.Manifest, reason, inputs string, elsewhere [][]string) manifest.Output {
	out := manifest.Output{Objects: []object.Manifest{obj}}
	out.Hide(func(object.Manifest) string { return reason }, inputs, elsewhere)
	return out
}

// unseenTemplate returns the Unseen for objects that the template may render on the cluster, but did not render here.
func (v templateOutputs) unseenTemplate() object.Unseen {
	t := v.templates[v.name]
	part := object.Unseen{
		Name:   "the template " + path.Join(t.Name(), path.Base(v.name)),
		Source: t.name, Reason: lookupReason, Digest: v.cluster.digest, AffectedIDs: v.cluster.kinds(),
	}
	if v.failed {
		part.Reason = v.reason
	}
	return part
}
