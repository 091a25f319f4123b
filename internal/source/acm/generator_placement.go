package acm

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

type setConfig struct {
	Name      string          `json:"name"`
	Policies  []string        `json:"policies"`
	Placement placementConfig `json:"placement"`
	Place     *bool           `json:"generatePolicySetPlacement"`
}

// placementConfig also has the fields for PlacementRules, which older releases of the plugin take.
type placementConfig struct {
	Name             string         `json:"name"`
	LabelSelector    map[string]any `json:"labelSelector"`
	Path             string         `json:"placementPath"`
	Existing         string         `json:"placementName"`
	ClusterSelector  map[string]any `json:"clusterSelector"`
	ClusterSelectors map[string]any `json:"clusterSelectors"`
	RulePath         string         `json:"placementRulePath"`
	ExistingRule     string         `json:"placementRuleName"`
}

func (p *placementConfig) inherit(from placementConfig) {
	if len(p.LabelSelector)+len(p.ClusterSelector)+len(p.ClusterSelectors) == 0 &&
		p.Path+p.Existing+p.RulePath+p.ExistingRule == "" {
		from.Name = p.Name
		*p = from
	}
}

// selector parses the placement's fields as a label selector, or else as a map of labels.
func (p placementConfig) selector() (selector metav1.LabelSelector, err error) {
	fields := map[string]any{}
	for _, each := range []map[string]any{p.LabelSelector, p.ClusterSelector, p.ClusterSelectors} {
		maps.Copy(fields, each)
	}
	if unknown, err := object.DecodeValue(fields, &selector); err == nil && len(unknown) == 0 {
		return selector, nil
	}
	selector = metav1.LabelSelector{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, ok := fields[key].(string)
		if !ok {
			return selector,
				fmt.Errorf("its placement has neither a label selector nor a map of labels; "+
					"put the values under %q in quotes", key)
		}
		selector.MatchExpressions = append(selector.MatchExpressions, labelIs(key, value))
	}
	return selector, nil
}

// placer generates the placements of one PolicyGenerator. It uses the plugin's names, which other files may refer to.
type placer struct {
	*generation
	bySelector map[string]ref
	// subjects holds what is bound to each placement.
	subjects map[ref][]ref
}

// place adds the PolicySets, Placements and PlacementBindings.
func (g *generation) place(config generatorConfig) error {
	p := placer{g, map[string]ref{}, map[ref][]ref{}}
	sets, inSet := config.Sets, map[string]bool{}
	for _, policy := range config.Policies {
		for _, name := range policy.PolicySets {
			i := slices.IndexFunc(sets, func(set setConfig) bool { return set.Name == name })
			if i < 0 {
				i, sets = len(sets), append(sets, setConfig{Name: name})
			}
			sets[i].Policies = append(sets[i].Policies, policy.Name)
		}
	}
	for _, set := range sets {
		for _, name := range set.Policies {
			inSet[name] = true
		}
		g.emit(policySetKind, set.Name,
			withSpec(map[string]any{"policies": slices.Compact(slices.Sorted(slices.Values(set.Policies)))}))
	}
	for _, policy := range config.Policies {
		if *policy.PlaceInSet || *policy.Place && !inSet[policy.Name] {
			if err := p.bind(ref{policyKind.Kind, policy.Name}, policy.Placement,
				config.Defaults.Placement.Name); err != nil {
				return err
			}
		}
	}
	for _, set := range sets {
		if set.Placement.inherit(config.SetDefaults.Placement); ptr.Deref(cmp.Or(set.Place, config.SetDefaults.Place),
			true) {
			shared := cmp.Or(config.SetDefaults.Placement.Name, config.Defaults.Placement.Name)
			if err := p.bind(ref{policySetKind.Kind, set.Name}, set.Placement, shared); err != nil {
				return err
			}
		}
	}
	p.emitBindings(config.BindingDefaults.Name)
	return nil
}

func (p placer) bind(subject ref, config placementConfig, sharedName string) error {
	var to ref
	switch {
	case config.Existing != "":
		to = ref{placementKind.Kind, config.Existing}
	case config.ExistingRule != "":
		to = ref{placementRuleKind.Kind, config.ExistingRule}
	case config.Path+config.RulePath != "":
		objects, err := manifest.Read(p.tree, path.Join(p.dir, cmp.Or(config.Path, config.RulePath)))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(objects, func(obj object.Manifest) bool {
			return kindOf(obj) == placementKind || kindOf(obj) == placementRuleKind
		})
		if i < 0 {
			return p.faultf("%s has no Placement", cmp.Or(config.Path, config.RulePath))
		}
		if to = (ref{objects[i].GetKind(), objects[i].GetName()}); p.subjects[to] == nil {
			p.out.Objects = append(p.out.Objects, objects[i])
		}
	default:
		selector, err := config.selector()
		if err != nil {
			return p.faultf("%s %s: %w", subject.Kind, subject.Name, err)
		}
		to = p.placement(config, selector, subject.Name, sharedName)
	}
	p.subjects[to] = append(p.subjects[to], subject)
	return nil
}

// placement generates a placement for each subject, or for each distinct selector if the defaults give a name.
func (p placer) placement(config placementConfig, selector metav1.LabelSelector, subject, sharedName string) ref {
	key := object.Digest(selector)
	if known, ok := p.bySelector[key]; ok && config.Name == "" && sharedName != "" {
		return known
	}
	if sharedName != "" && len(p.bySelector) > 0 {
		sharedName = fmt.Sprint(sharedName, len(p.bySelector)+1)
	}
	to := ref{placementKind.Kind, cmp.Or(config.Name, sharedName, "placement-"+subject)}
	if len(config.ClusterSelector)+len(config.ClusterSelectors) > 0 {
		to.Kind = placementRuleKind.Kind
		p.emit(placementRuleKind, to.Name, withSpec(map[string]any{"clusterSelector": selector}))
	} else {
		predicate := map[string]any{"requiredClusterSelector": map[string]any{"labelSelector": selector}}
		p.emit(placementKind, to.Name, withSpec(map[string]any{"predicates": []any{predicate}}))
	}
	p.bySelector[key] = to
	return to
}

func (p placer) emitBindings(sharedName string) {
	shared := 0
	for _, to := range slices.SortedFunc(maps.Keys(p.subjects), func(a, b ref) int {
		return cmp.Compare(a.Name+a.Kind, b.Name+b.Kind)
	}) {
		subjects := p.subjects[to]
		name := "binding-" + subjects[0].Name
		if sharedName != "" && (len(subjects) > 1 || subjects[0].Kind == policySetKind.Kind) {
			if shared, name = shared+1, sharedName; shared > 1 {
				name = fmt.Sprint(name, shared)
			}
		}
		p.emit(bindingKind, name, binding{PlacementRef: to, Subjects: subjects})
	}
}
