package argocd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// candidateApplications returns the Applications that one with placeholders may represent. If a cluster's name or label
// selects a path or a values file, there is one for each matching path in the repository.
func (x *expansion) candidateApplications(
	ctx context.Context, obj object.Manifest, set params,
) ([]object.Manifest, error) {
	app, err := decodeApplication(obj)
	if err != nil {
		return nil, err
	}
	bindings := []binding{set.bound}
	// optional holds the value files that a cluster may lack.
	optional := map[string]bool{}
	narrow := func(t *tree.Tree, pattern string, isDir, isOptional bool) (err error) {
		if bindings, err = x.extend(bindings, t, pattern, isDir); !isOptional {
			bindings = slices.DeleteFunc(bindings, func(b binding) bool { return isUnknown(b.apply(pattern)) })
		}
		return err
	}
	for _, src := range app.sources() {
		r := &rendering{
			env: x.env, app: app, source: src, dir: path.Clean("./" + src.Path), expanded: map[string]string{},
		}
		if set.standIn == nil || isUnknown(src.RepoURL) {
			continue
		}
		if src.Chart == "" && !src.isOCI() {
			// Any error is reported later, when the Application is rendered.
			r.tree, _ = repository(ctx, x.env, src.RepoURL, src.TargetRevision, r.dir)
		}
		if r.tree != nil && canBind(r.dir) {
			if err := narrow(r.tree, r.dir, true, false); err != nil {
				return nil, err
			}
		}
		for _, written := range src.Helm.ValueFiles {
			if t, name, err := r.locate(ctx, written); err == nil && canBind(name) {
				optional[written] = src.Helm.IgnoreMissingValueFiles
				if err := narrow(t, name, false, optional[written]); err != nil {
					return nil, err
				}
			}
		}
	}
	var apps []object.Manifest
	for _, bound := range bindings {
		if set.standIn != nil && !set.standIn.allows(bound, x.clusters) {
			continue
		}
		fields, err := mapStrings(obj.Object, func(text string) (string, error) {
			return bound.apply(text), x.start(len(text))
		})
		if err != nil {
			return nil, err
		}
		each := x.newApplication(fields)
		dropValueFiles(each, func(name string) bool {
			for written, mayLack := range optional {
				if mayLack && isUnknown(name) && name == bound.apply(written) {
					return true
				}
			}
			return false
		})
		apps = append(apps, x.markGuessed(each, set, bound))
	}
	return apps, nil
}

// extend returns the bindings, plus each extension of them for which the path pattern exists.
func (x *expansion) extend(bindings []binding, t *tree.Tree, pattern string, isDir bool) ([]binding, error) {
	all, seen := slices.Clone(bindings), map[string]bool{}
	for _, bound := range bindings {
		seen[object.Digest(bound.with(nil))] = true
	}
	for _, bound := range bindings {
		found, err := x.listings.bindings(t, bound.apply(pattern), isDir)
		for _, each := range found {
			if each = bound.with(each); !seen[object.Digest(each)] {
				all, seen[object.Digest(each)] = append(all, each), true
			}
		}
		if err = cmp.Or(err, x.checkCount(len(all))); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func dropValueFiles(obj object.Manifest, drop func(name string) bool) {
	for _, src := range sourcesOf(obj) {
		settings, _ := src["helm"].(map[string]any)
		if files, ok := settings["valueFiles"].([]any); ok {
			settings["valueFiles"] = slices.DeleteFunc(files, func(file any) bool {
				name, _ := file.(string)
				return drop(name)
			})
		}
	}
}

// markGuessed annotates an Application as a guess, and gives it a distinct name and destination.
func (x *expansion) markGuessed(obj object.Manifest, set params, bound binding) object.Manifest {
	obj.SetAnnotations(binding(obj.GetAnnotations()).with(binding{guessedKey: cmp.Or(set.whyGuessed, unstableReason)}))
	if set.standIn != nil {
		obj.SetAnnotations(binding(obj.GetAnnotations()).with(binding{pickedKey: set.standIn.picked}))
	}
	if len(bound)+len(set.filters) > 0 {
		obj.SetName(anyPlaceholder.ReplaceAllStringFunc(obj.GetName(), func(each string) string {
			return placeholder("name", each, bound, set.filters)
		}))
	}
	for _, src := range sourcesOf(obj) {
		// A cluster may track any branch, so assume that it tracks the branch that receives the change.
		if revision, _ := src["targetRevision"].(string); src["chart"] == nil &&
			clusterPlaceholder.MatchString(revision) {
			src["targetRevision"] = "HEAD"
		}
		if set.rest != "" {
			src["name"] = placeholder("value", set.rest, set.filters, src["name"])
		}
	}
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "destination")
	if to, _ := field.(map[string]any); hasUnknown([]any{to["name"], to["server"]}) {
		delete(to, "server")
		if to["name"] = "clusters of " + x.set.String(); set.standIn != nil {
			to["name"] = cmp.Or(bound[set.standIn.placeholder("name")], set.standIn.title(bound))
		}
		if len(set.filters) > 0 {
			to["name"] = fmt.Sprintf("%s, where %s", to["name"], strings.Join(set.filters, ", "))
		}
	}
	return obj
}
