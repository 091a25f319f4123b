package argocd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// combination is a generator that is made of others.
type combination struct {
	common
	Generators []generator `json:"generators"`
	MergeKeys  []string    `json:"mergeKeys"`
}

type (
	matrix combination
	merge  combination
)

func (x *expansion) child(ctx context.Context, g generator, inherited params) ([]params, error) {
	all := g.producers()
	if len(all) != 1 {
		return nil, fmt.Errorf("an entry of a matrix or a merge has %d generators; give each one", len(all))
	}
	return x.generate(ctx, all[0], g.Selector, inherited)
}

func (g *matrix) produce(ctx context.Context, x *expansion, inherited params) ([]params, error) {
	if len(g.Generators) != 2 {
		return nil, fmt.Errorf("a matrix takes two generators, and this has %d; nest another matrix for more",
			len(g.Generators))
	}
	firsts, err := x.child(ctx, g.Generators[0], inherited)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(g.Generators[1])
	dependent := bytes.Contains(text, []byte("{{")) || g.Generators[1].Plugin != nil
	seconds, count := make([][]params, len(firsts)), 0
	for i, first := range firsts {
		if i > 0 && !dependent {
			seconds[i] = seconds[0]
		} else if seconds[i], err = x.child(ctx, g.Generators[1], first.overriddenBy(inherited)); err != nil {
			return nil, err
		}
		count += len(seconds[i])
		if err := x.checkCount(count); err != nil {
			return nil, err
		}
	}
	sets := make([]params, 0, count)
	for i, first := range firsts {
		for _, second := range seconds[i] {
			if key := conflictingKey(first, second); key != "" && !x.isGo {
				return nil,
					fmt.Errorf("both generators of a matrix set %s, to other values; rename it, or set pathParamPrefix",
						key)
			}
			if err := x.start(valueCost * (len(first.values) + len(second.values))); err != nil {
				return nil, err
			}
			sets = append(sets, second.overriddenBy(first))
		}
	}
	return sets, nil
}

// conflictingKey returns the first key to which two sets give different values.
func conflictingKey(a, b params) (first string) {
	for key, value := range a.values {
		other, both := b.values[key]
		if both && !reflect.DeepEqual(value, other) && !hasUnknown([]any{value, other}) &&
			(first == "" || key < first) {
			first = key
		}
	}
	return first
}

func (g *merge) produce(ctx context.Context, x *expansion, inherited params) ([]params, error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("a merge takes mergeKeys, and at least two generators")
	}
	var sets []params
	for i, child := range g.Generators {
		found, err := x.child(ctx, child, inherited)
		if err != nil {
			return nil, err
		}
		byKey, unkeyed := map[string]params{}, []params(nil)
		for _, set := range found {
			key := g.keyOf(set)
			if _, repeated := byKey[key]; repeated {
				return nil,
					fmt.Errorf(
						"two sets of a merge's generator %d have the same mergeKeys; "+
							"add a key that tells them apart", i+1)
			} else if key == "" {
				unkeyed = append(unkeyed, set)
			} else {
				byKey[key] = set
			}
		}
		if i == 0 {
			sets = found
			continue
		}
		for j, set := range sets {
			key, possible := g.keyOf(set), unkeyed
			if top, ok := byKey[key]; ok {
				sets[j] = set.overriddenBy(top)
			} else if key == "" {
				possible = found
			}
			for _, top := range possible {
				if err := x.start(setCost); err != nil {
					return nil, err
				}
				sets[j] = g.maybeOverriddenBy(sets[j], top)
			}
		}
	}
	return sets, nil
}

// keyOf returns what identifies a set in a merge, or "" if that is not known.
func (g *merge) keyOf(set params) string {
	var values []any
	for _, key := range g.MergeKeys {
		value, _ := set.lookup(key)
		values = append(values, value)
	}
	if hasUnknown(values) {
		return ""
	}
	return object.Digest(values)
}

// maybeOverriddenBy merges two sets when top may or may not apply. Each value that top could change becomes a
// placeholder in the result.
func (g *merge) maybeOverriddenBy(set, top params) params {
	cause := object.Digest(top.values, top.rest, top.filters)
	changes := top.values
	if top.rest != "" {
		changes, set.rest = set.values, placeholder("value", set.rest, cause)
	}
	changes = maps.Clone(changes)
	maps.DeleteFunc(changes, func(key string, value any) bool {
		text, _ := value.(string)
		isOfCluster := top.standIn != nil && top.rest == "" &&
			(key == "metadata" || clusterPlaceholder.MatchString(text))
		return slices.Contains(g.MergeKeys, key) || isOfCluster
	})
	set.values = merged(set.values, asPlaceholders(changes, set.values, cause), true)
	set.whyGuessed = cmp.Or(set.whyGuessed, top.whyGuessed, unstableReason)
	return set
}

// asPlaceholders returns a map with a placeholder for each leaf of changes.
func asPlaceholders(changes, old map[string]any, cause string) map[string]any {
	all := map[string]any{}
	for key, value := range changes {
		if inner, ok := asMap(value); ok {
			oldInner, _ := asMap(old[key])
			all[key] = asPlaceholders(inner, oldInner, cause)
		} else {
			all[key] = placeholder("value", old[key], cause)
		}
	}
	return all
}
