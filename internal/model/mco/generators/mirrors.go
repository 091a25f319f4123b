package generators

import (
	"maps"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

var mirrorKinds = []string{"ImageDigestMirrorSet", "ImageContentSourcePolicy", "ImageTagMirrorSet"}

type mirrorSpec struct{ ImageDigestMirrors, RepositoryDigestMirrors, ImageTagMirrors []mirrorRule }

type mirrorRule struct {
	Source             string
	Mirrors            []string
	MirrorSourcePolicy configv1.MirrorSourcePolicy

	id object.ID
	// mode is the mirrors' pull-from-mirror.
	mode string
}

func (s mirrorSpec) rules(id object.ID) []mirrorRule {
	rules := slices.Concat(s.ImageDigestMirrors, s.RepositoryDigestMirrors, s.ImageTagMirrors)
	for i := range rules {
		rules[i].id, rules[i].mode = id, mco.DigestOnly
		if i >= len(rules)-len(s.ImageTagMirrors) {
			rules[i].mode = mco.TagOnly
		}
	}
	return rules
}

func (r mirrorRule) blocksSource() bool { return r.MirrorSourcePolicy == configv1.NeverContactSource }

// registryTable holds the entries of registries.conf, in the MCO's order, as a different order changes the file.
type registryTable struct {
	entries []mco.Registry
	index   map[string]int
	// mirrored counts the entries that mirror rules made. They come first.
	mirrored int
}

// entry returns the scope's entry, which it adds if need be. The pointer is good until the next call.
func (t *registryTable) entry(scope string) *mco.Registry {
	if _, known := t.index[scope]; !known {
		registry := mco.Registry{Location: scope}
		if isWildcard(scope) {
			registry = mco.Registry{Prefix: scope}
		}
		t.index[scope], t.entries = len(t.entries), append(t.entries, registry)
	}
	return &t.entries[t.index[scope]]
}

// mirrorsOf returns the mirrors for images in the scope. Only the most specific entry applies.
func (t *registryTable) mirrorsOf(scope string) []mco.Mirror {
	for _, outer := range enclosing(scope) {
		if i, known := t.index[outer]; known {
			return extended(t.entries[i].Mirrors, below(scope, outer))
		}
	}
	return nil
}

func extended(mirrors []mco.Mirror, path string) []mco.Mirror {
	mirrors = slices.Clone(mirrors)
	for i := range mirrors {
		mirrors[i].Location += path
	}
	return mirrors
}

func newRegistryTable(rules []mirrorRule) *registryTable {
	t := &registryTable{index: map[string]int{}}
	for _, mode := range []string{mco.DigestOnly, mco.TagOnly} {
		bySource := map[string][]mirrorRule{}
		for _, rule := range rules {
			if rule.mode == mode && slices.ContainsFunc(rule.Mirrors, func(mirror string) bool {
				return mirror != rule.Source
			}) {
				bySource[rule.Source] = append(bySource[rule.Source], rule)
			}
		}
		for _, source := range slices.Sorted(maps.Keys(bySource)) {
			registry := t.entry(source)
			registry.Blocked = registry.Blocked || slices.ContainsFunc(bySource[source], mirrorRule.blocksSource)
			for _, location := range mergeMirrors(source, bySource[source]) {
				registry.Mirrors = append(registry.Mirrors, mco.Mirror{Location: location, PullFromMirror: mode})
			}
		}
	}
	t.mirrored = len(t.entries)
	return t
}

// mergeMirrors merges the rules' mirrors into one list that keeps each rule's order. Ties and cycles go by name.
func mergeMirrors(source string, rules []mirrorRule) []string {
	after, waits := map[string]sets.Set[string]{}, map[string]int{}
	for _, rule := range rules {
		chain := rule.Mirrors
		if !slices.Contains(chain, source) {
			chain = append(slices.Clip(chain), source)
		}
		for i, location := range chain {
			if after[location] == nil {
				after[location] = sets.New[string]()
			}
			if i > 0 && !after[chain[i-1]].Has(location) {
				after[chain[i-1]].Insert(location)
				waits[location]++
			}
		}
	}
	names := slices.Sorted(maps.Keys(after))
	order := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return waits[name] > 0 })
	placed := sets.New(order...)
	place := func(name string) {
		if !placed.Has(name) {
			order = append(order, name)
			placed.Insert(name)
		}
	}
	for i, spare := 0, 0; i < len(names); i++ {
		for ; i == len(order); spare++ {
			place(names[spare])
		}
		for _, next := range sets.List(after[order[i]]) {
			if waits[next]--; waits[next] == 0 {
				place(next)
			}
		}
	}
	// The source is tried last without being listed.
	if last := len(order) - 1; order[last] == source {
		return order[:last]
	}
	return order
}

// restrict marks the insecure and blocked scopes, and every entry within them, as the container runtime reads only the
// most specific entry. For the same reason a new entry inherits the mirrors of an enclosing entry. It returns a scope
// that cannot inherit them because that entry is a wildcard, or "".
func (t *registryTable) restrict(insecureScopes, blockedScopes []string) (unmirrored string) {
	for _, scope := range slices.Concat(blockedScopes, insecureScopes) {
		t.entry(scope)
	}
	insecure, blocked := sets.New(insecureScopes...), sets.New(blockedScopes...)
	for i := range t.entries {
		registry := &t.entries[i]
		registry.Insecure = within(registry.Scope(), insecure)
		registry.Blocked = registry.Blocked || within(registry.Scope(), blocked)
		for j, mirror := range registry.Mirrors {
			registry.Mirrors[j].Insecure = within(mirror.Location, insecure)
		}
	}
	for i := t.mirrored; i < len(t.entries); i++ {
		scope, first := t.entries[i].Scope(), t.mirrored
		for _, outer := range enclosing(scope) {
			if j, known := t.index[outer]; known {
				first = min(first, j)
			}
		}
		if first == t.mirrored {
			continue
		}
		outer := t.entries[first]
		if isWildcard(outer.Scope()) {
			return scope
		}
		t.entries[i].Mirrors = extended(outer.Mirrors, below(scope, outer.Scope()))
	}
	return ""
}
