package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// output converts what kustomize built, and adds the unseen parts.
func (l *loader) output(top *layer, built []*resource.Resource) (manifest.Output, error) {
	out := manifest.Output{Notes: l.notes, Unseen: l.unseenParts()}
	for i, source := range l.trace(top, built) {
		raw, err := built[i].MarshalJSON()
		obj := source.from
		obj.Unstructured = &unstructured.Unstructured{}
		if err == nil {
			err = json.Unmarshal(raw, &obj.Object)
		}
		if err != nil {
			return manifest.Output{}, cmp.Or(l.strictFault(top, source), object.Faultf(obj.File, obj.Line,
				"%s %s: after the build it has a key twice, a key that is no string, or a value of the wrong type",
				built[i].GetKind(), built[i].GetName()))
		}
		if len(top.kust.BuildMetadata) > 0 {
			l.stage.restoreOrigins(obj.Unstructured)
		}
		one := manifest.Output{Objects: []object.Manifest{obj}}
		// kustomize can build objects that no cluster accepts, such as one with a numeric label.
		if _, err := (manifest.Document{Value: obj.Object, Line: obj.Line}).Objects(obj.File); err != nil {
			err = cmp.Or(l.strictFault(top, source), err)
			one = manifest.Output{Unseen: []object.Unseen{{
				Name: obj.String(), Source: obj.Source(), Reason: errors.Unwrap(err).Error(),
				Digest: object.Digest(obj.Object), Fault: err,
			}}}
		}
		needs := source.needs
		for _, name := range slices.Sorted(maps.Keys(l.unseenVars)) {
			if bytes.Contains(raw, []byte("$("+name+")")) {
				needs = append(slices.Clip(needs), l.unseenVars[name])
			}
		}
		if len(needs) > 0 {
			one.Hide(func(object.Manifest) string {
				return fmt.Sprintf("it takes a value from %s: %s", needs[0].Name, needs[0].Reason)
			}, digests(needs))
		}
		out.Append(one)
	}
	return out, nil
}

func digests(parts []object.Unseen) []string {
	var all []string
	for _, part := range parts {
		all = append(all, part.Digest)
	}
	return all
}

// trace returns the source of each built object, and removes markField.
func (l *loader) trace(top *layer, built []*resource.Resource) []*item {
	sources, taken := make([]*item, len(built)), map[*item]bool{}
	for i, res := range built {
		mark, _ := res.Pipe(kyaml.Clear(markField))
		if number, err := strconv.Atoi(kyaml.GetValue(mark)); err == nil && number >= 0 && number < len(l.objects) {
			sources[i], taken[l.objects[number]] = l.objects[number], true
		}
	}
	// kustomize's generators make objects without a mark, and a patch can replace a whole object.
	unmarked := map[string][]*item{}
	for _, it := range l.objects {
		if !taken[it] {
			unmarked[it.id().Kind] = append(unmarked[it.id().Kind], it)
		}
	}
	for i, res := range built {
		if sources[i] == nil {
			sources[i] = cmp.Or(closest(unmarked[res.GetKind()], res),
				&item{from: object.Manifest{File: top.file.name}})
		}
	}
	return sources
}

// closest returns the candidate whose name best matches a resource's, to which the build may have added a hash.
func closest(candidates []*item, res *resource.Resource) *item {
	var best *item
	name, namespace, most := res.GetName(), res.GetNamespace(), 0
	for _, it := range candidates {
		score := 2 * len(it.id().Name)
		if it.id().Namespace == namespace {
			score++
		}
		if score >= most && strings.Contains(name, it.id().Name) {
			best, most = it, score
		}
	}
	return best
}
