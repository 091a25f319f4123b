package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type generator struct {
	List                    *listGenerator     `json:"list"`
	Git                     *gitGenerator      `json:"git"`
	Clusters                *clusterGenerator  `json:"clusters"`
	ClusterDecisionResource *decisionGenerator `json:"clusterDecisionResource"`
	Matrix                  *combination       `json:"matrix"`
	Merge                   *combination       `json:"merge"`
	SCMProvider             *remoteGenerator   `json:"scmProvider"`
	PullRequest             *remoteGenerator   `json:"pullRequest"`
	Plugin                  *remoteGenerator   `json:"plugin"`
	Selector                selector           `json:"selector"`
}

// common is what most generators have.
type common struct {
	Template json.RawMessage   `json:"template"`
	Values   map[string]string `json:"values"`
}

func (c common) shared() common { return c }

// producer is one kind of generator. inherited holds the parameters of those before it in a matrix.
type producer interface {
	produce(ctx context.Context, x *expansion, inherited params) ([]params, error)
	shared() common
}

// producers returns the kinds that are set.
func (g generator) producers() []producer {
	all := []producer{
		g.List, g.Git, g.Clusters, g.ClusterDecisionResource, (*matrix)(g.Matrix), (*merge)(g.Merge), g.SCMProvider,
		g.PullRequest, g.Plugin,
	}
	return slices.DeleteFunc(all, func(p producer) bool { return reflect.ValueOf(p).IsNil() })
}

// generate returns the parameter sets of a producer that match the selector, with the generator's values added.
func (x *expansion) generate(ctx context.Context, from producer, filter selector, inherited params) ([]params, error) {
	if err := cmp.Or(ctx.Err(), filter.check(), x.start(setCost)); err != nil {
		return nil, err
	}
	sets, err := from.produce(ctx, x, inherited)
	if part, ok := tree.AsUnseen(err); ok {
		sets, err = unknownSets("its generator reads "+part.Name+": "+part.Reason, part.Digest, from), nil
	}
	if err = cmp.Or(err, x.checkCount(len(sets))); err != nil {
		return nil, err
	}
	var kept []params
	for _, set := range sets {
		if set, err = x.withValues(set, from.shared().Values, inherited); err != nil {
			return nil, err
		}
		if err := cmp.Or(x.start(setCost), x.weigh(reflect.ValueOf(set.values), 0)); err != nil {
			return nil, err
		}
		if set, ok := selected(set, filter); ok {
			kept = append(kept, set)
		}
	}
	return kept, nil
}

func selected(set params, filter selector) (params, bool) {
	if len(filter.requirements()) == 0 {
		return set, true
	}
	flat, certain := set, true
	flat.values = flatten(set.values)
	matches := filter.mayMatch(func(key string) (string, bool) {
		value, found := flat.lookup(key)
		text := set.bound.apply(fmt.Sprint(value))
		certain = certain && !isUnknown(text)
		return text, found
	})
	if !certain {
		// It is unknown which sets match, so the selector is recorded: changing it must count as changing the clusters.
		set.filters = append(slices.Clip(set.filters), selectorTerms(filter)...)
	}
	return set, matches
}

func (x *expansion) withValues(set params, values map[string]string, inherited params) (params, error) {
	if len(values) == 0 {
		return set, nil
	}
	rendered, all := map[string]string{}, set.overriddenBy(inherited)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		if rendered[key], err = x.text(values[key], all); err != nil {
			return set, fmt.Errorf("values: %s: %w", key, err)
		}
	}
	set.values = merged(nil, set.values, true)
	maps.Copy(set.values, x.forTemplateSyntax(map[string]any{"values": rendered}))
	return set, nil
}

// forTemplateSyntax returns nested parameters unchanged for Go templates, and flattened for the default syntax.
func (x *expansion) forTemplateSyntax(values map[string]any) map[string]any {
	if x.isGo {
		return values
	}
	return flatten(values)
}

func (x *expansion) checkCount(sets int) error {
	if sets > MaxParameterSets {
		x.exceeded = fmt.Errorf("its generators multiply out to more than the limit of %d parameter sets; split it",
			MaxParameterSets)
	}
	return x.exceeded
}

// unknownSets returns one placeholder set for a generator that cannot be run offline.
func unknownSets(reason string, inputs ...any) []params {
	return []params{{rest: placeholder("value", inputs...), whyGuessed: reason}}
}

type listGenerator struct {
	common
	listElements
}

type listElements struct {
	Elements     []json.RawMessage `json:"elements"`
	ElementsYAML string            `json:"elementsYaml"`
}

func (g *listGenerator) produce(_ context.Context, x *expansion, inherited params) ([]params, error) {
	list, err := interpolate(&x.templater, g.listElements, inherited)
	if err != nil {
		return nil, fmt.Errorf("list: %w", err)
	}
	var sets []params
	for i, text := range list.Elements {
		var element map[string]any
		if json.Unmarshal(text, &element) != nil {
			return nil, fmt.Errorf("list: element %d must be a mapping", i+1)
		}
		if !x.isGo && !onlyStrings(element, "values") {
			return nil,
				fmt.Errorf("list: element %d may only hold strings, and values; quote them, or set goTemplate", i+1)
		}
		sets = append(sets, params{values: x.forTemplateSyntax(element)})
	}
	elements, err := fromYAML[[]map[string]any](list.ElementsYAML)
	if err != nil && isUnknown(list.ElementsYAML) {
		return append(sets, unknownSets(cmp.Or(inherited.whyGuessed, unstableReason), list.ElementsYAML)...), nil
	} else if err != nil {
		return nil, errors.New("list: elementsYaml must be a list of mappings, in YAML")
	}
	for _, element := range elements {
		sets = append(sets, params{values: element})
	}
	return sets, nil
}

// onlyStrings reports whether a map holds strings, and at most one map of strings.
func onlyStrings(fields map[string]any, mapKey string) bool {
	for key, value := range fields {
		inner, isMap := value.(map[string]any)
		if _, isText := value.(string); !isText && (key != mapKey || !isMap || !onlyStrings(inner, "")) {
			return false
		}
	}
	return true
}

// remoteGenerator asks a server: a Git host for its repositories or pull requests, or a plugin.
type remoteGenerator struct {
	common
	Settings map[string]json.RawMessage
}

func (g *remoteGenerator) UnmarshalJSON(text []byte) error {
	err := errors.Join(json.Unmarshal(text, &g.common), json.Unmarshal(text, &g.Settings))
	delete(g.Settings, "requeueAfterSeconds")
	delete(g.Settings, "template")
	return err
}

func (g *remoteGenerator) produce(_ context.Context, _ *expansion, inherited params) ([]params, error) {
	const reason = "its generator asks a server, which only Argo CD can; plan the output of argocd appset generate"
	return unknownSets(reason, g.Settings, inherited.values), nil
}
