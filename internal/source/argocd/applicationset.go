package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// applicationSetSpec has the fields of an ApplicationSet that decide what it delivers.
type applicationSetSpec struct {
	Generators        []generator     `json:"generators"`
	GoTemplate        bool            `json:"goTemplate"`
	GoTemplateOptions []string        `json:"goTemplateOptions"`
	Template          json.RawMessage `json:"template"`
	TemplatePatch     string          `json:"templatePatch"`
	SyncPolicy        struct {
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
		ApplicationsSync            string `json:"applicationsSync"`
	} `json:"syncPolicy"`
}

// expansion holds the state for expanding one ApplicationSet into Applications.
type expansion struct {
	env  carrier.Env
	set  object.Manifest
	spec applicationSetSpec
	templater
	listings listings
	clusters func() []cluster
}

func readApplicationSet(_ context.Context, _ carrier.Env, obj object.Manifest) ([]carrier.Delivery, error) {
	var typed struct {
		Spec applicationSetSpec `json:"spec"`
	}
	if _, err := obj.Into(&typed); err != nil {
		return nil, err
	}
	spec := typed.Spec
	return []carrier.Delivery{{
		Render: func(ctx context.Context, env carrier.Env) (manifest.Output, error) {
			x := &expansion{
				env: env, set: obj, spec: spec, listings: listings{},
				templater: templater{
					isGo: spec.GoTemplate, options: spec.GoTemplateOptions, parsed: map[string]*goTemplate{},
				},
				clusters: sync.OnceValue(func() []cluster { return knownClusters(env) }),
			}
			apps, err := x.applications(ctx)
			if x.exceeded != nil {
				err = tree.Limitf(obj.File, obj.Line, "%s: %w", obj, x.exceeded)
			} else if _, placed := errors.AsType[*object.Error](err); err != nil && !placed {
				err = faultIn(obj, "%w", err)
			}
			return manifest.Output{Objects: apps}, err
		},
		Deletes: func(_ object.Manifest, removal carrier.Removal) bool {
			keeps := spec.SyncPolicy.ApplicationsSync == "create-only" ||
				spec.SyncPolicy.ApplicationsSync == "create-update"
			// Applications are deleted with their owner, unless its finalizer lets the controller release them first.
			return !keeps ||
				removal == carrier.CarrierDeleted && !slices.Contains(obj.GetFinalizers(), resourcesFinalizer)
		},
	}}, nil
}

func (x *expansion) applications(ctx context.Context) ([]object.Manifest, error) {
	var apps []object.Manifest
	named := map[string]bool{}
	for _, g := range x.spec.Generators {
		for _, from := range g.producers() {
			template, err := x.templateFor(from)
			if err != nil {
				return nil, err
			}
			sets, err := x.generate(ctx, from, g.Selector, params{})
			if err = cmp.Or(err, x.checkCount(len(apps)+len(sets))); err != nil {
				return nil, err
			}
			for _, set := range sets {
				found, err := x.applicationsFor(ctx, template, set)
				if err = cmp.Or(err, x.checkCount(len(apps)+len(found))); err != nil {
					return nil, err
				}
				// If two Applications have the same name, Argo CD creates the first.
				for _, app := range found {
					if !named[app.GetName()] {
						apps, named[app.GetName()] = append(apps, app), true
					}
				}
			}
		}
	}
	return apps, nil
}

// templateFor returns the ApplicationSet's template, overridden by the generator's template.
func (x *expansion) templateFor(from producer) (map[string]any, error) {
	var both [2]map[string]any
	for i, text := range []json.RawMessage{x.spec.Template, from.shared().Template} {
		if len(text) > 0 && utiljson.Unmarshal(text, &both[i]) != nil {
			return nil, errors.New("a template must be a mapping")
		}
	}
	return merged(both[0], both[1], false), nil
}

const unstableReason = "its template uses the time or a random value; take that out"

func (x *expansion) applicationsFor(
	ctx context.Context, template map[string]any, set params,
) ([]object.Manifest, error) {
	fields, err := mapStrings(template, func(text string) (string, error) { return x.text(text, set) })
	if err != nil {
		return x.handleTemplateError(template, set, fmt.Errorf("template: %w", err))
	}
	obj := x.newApplication(fields)
	if !x.spec.SyncPolicy.PreserveResourcesOnDeletion && len(obj.GetFinalizers()) == 0 {
		obj.SetFinalizers([]string{resourcesFinalizer})
	}
	if err := x.patch(obj, set); err != nil {
		return x.handleTemplateError(template, set, fmt.Errorf("templatePatch: %w", err))
	}
	obj.SetNamespace(x.set.GetNamespace())
	if err := manifest.CheckIdentity(obj.Unstructured); err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	if obj.GetName() == "" {
		return nil, errors.New("its template gives an Application no name; set metadata.name")
	}
	if set.whyGuessed == "" && !hasUnknown(obj.Object) {
		return []object.Manifest{obj}, nil
	}
	return x.candidateApplications(ctx, obj, set)
}

// handleTemplateError returns fault, unless guessed parameters may have caused it. It then returns an Application in
// which every templated value is a placeholder.
func (x *expansion) handleTemplateError(template map[string]any, set params, fault error) ([]object.Manifest, error) {
	if set.whyGuessed == "" || x.exceeded != nil {
		return nil, fault
	}
	unknown := placeholder("value", set.values, set.rest, template["spec"], x.spec.TemplatePatch)
	fields, _ := mapStrings(template, func(text string) (string, error) {
		if before, _, found := strings.Cut(text, "{{"); found {
			return before + unknown, nil
		}
		return text, nil
	})
	obj := x.newApplication(fields)
	obj.SetNamespace(x.set.GetNamespace())
	x.markUnknown(obj, unknown)
	return []object.Manifest{x.markGuessed(obj, params{whyGuessed: set.whyGuessed, rest: unknown}, nil)}, nil
}

func (x *expansion) newApplication(fields any) object.Manifest {
	obj := object.Manifest{Unstructured: &unstructured.Unstructured{}, File: x.set.File, Line: x.set.Line}
	obj.Object, _ = fields.(map[string]any)
	obj.SetGroupVersionKind(applicationKind.WithVersion("v1alpha1"))
	return obj
}

// patch applies templatePatch. Of an Application's lists, a strategic merge joins only the finalizers.
func (x *expansion) patch(obj object.Manifest, set params) error {
	text, err := x.text(x.spec.TemplatePatch, set)
	if err != nil || text == "" {
		return err
	}
	before, _, _ := strings.Cut(x.spec.TemplatePatch, "{{")
	if rest := strings.TrimPrefix(text, before); rest != "" && anyPlaceholder.FindString(rest) == rest {
		x.markUnknown(obj, rest)
		return nil
	}
	patch, err := fromYAML[map[string]json.RawMessage](text)
	if err != nil {
		return errors.New("it does not give a mapping, in YAML or JSON")
	}
	if len(patch) == 0 {
		return nil
	}
	project := object.StringAt(obj.Object, "spec", "project")
	finalizers := obj.GetFinalizers()
	var patched map[string]any
	if err := mergePatch(obj.Object, patch, &patched); err != nil {
		return err
	}
	obj.Object = x.newApplication(patched).Object
	if added := obj.GetFinalizers(); added != nil {
		obj.SetFinalizers(slices.Compact(slices.Sorted(slices.Values(append(finalizers, added...)))))
	}
	return unstructured.SetNestedField(obj.Object, project, "spec", "project")
}

var (
	setsSource = regexp.MustCompile(`\b(source|sources|destination)"?\s*:`)
	setsFiles  = regexp.MustCompile(`\b(repoURL|path|valueFiles|components)"?\s*:`)
)

// markUnknown puts placeholders in an Application's sources if a templatePatch that cannot be rendered may set them.
func (x *expansion) markUnknown(obj object.Manifest, unknown string) {
	if !setsSource.MatchString(x.spec.TemplatePatch) {
		return
	}
	sources := sourcesOf(obj)
	for _, each := range sources {
		each["name"] = unknown
	}
	if setsFiles.MatchString(x.spec.TemplatePatch) || len(sources) == 0 {
		all := []any{map[string]any{"repoURL": unknown, "path": unknown}}
		for _, each := range sources {
			all = append(all, each)
		}
		// A spec that is not a mapping is rejected later.
		_ = unstructured.SetNestedSlice(obj.Object, all, "spec", "sources")
	}
}

// sourcesOf returns an Application's sources, to edit in place.
func sourcesOf(obj object.Manifest) []map[string]any {
	spec, _ := obj.Object["spec"].(map[string]any)
	hydrator, _ := spec["sourceHydrator"].(map[string]any)
	list, _ := spec["sources"].([]any)
	if len(list) == 0 {
		list = []any{spec["source"], hydrator["drySource"]}
	}
	var all []map[string]any
	for _, each := range list {
		if fields, ok := each.(map[string]any); ok {
			all = append(all, fields)
		}
	}
	return all
}
