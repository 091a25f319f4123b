package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// params is one set of a generator's parameters.
type params struct {
	// values are nested for Go templates. Otherwise they are strings, with dotted keys.
	values map[string]any
	// standIn is set if the set is for clusters that have no Secret in the files.
	standIn *standIn
	// rest is the placeholder for every key that values lacks, if a generator cannot be run offline.
	rest string
	// bound holds the placeholder values that were inferred from the repository's directories.
	bound binding
	// filters holds the terms of the selectors for which it is unknown whether the set matches.
	filters []string
	// whyGuessed says why the set is a guess.
	whyGuessed string
}

func (p params) isEmpty() bool { return len(p.values) == 0 && p.rest == "" }

// lookup returns the value at some keys, which may be a placeholder.
func (p params) lookup(keys ...string) (any, bool) {
	var value any = p.values
	for _, key := range keys {
		fields, _ := asMap(value)
		if value = fields[key]; value == nil {
			missing := cmp.Or(p.standIn.metadata(strings.Join(keys, ".")), p.rest)
			return missing, missing != ""
		}
	}
	return value, true
}

// overriddenBy merges two sets. Where they differ, top wins.
func (p params) overriddenBy(top params) params {
	both := params{
		values: merged(p.values, top.values, true), standIn: cmp.Or(top.standIn, p.standIn),
		whyGuessed: cmp.Or(top.whyGuessed, p.whyGuessed),
	}
	if both.rest = cmp.Or(top.rest, p.rest); top.rest != "" && p.rest != "" {
		both.rest = placeholder("value", top.rest, p.rest)
	}
	both.filters = slices.Concat(p.filters, top.filters)
	if len(p.bound)+len(top.bound) > 0 {
		both.bound = p.bound.with(top.bound)
	}
	return both
}

// asMap also accepts map[string]string. Both types occur, as a Go template gives different results for a missing key.
func asMap(value any) (map[string]any, bool) {
	strs, ok := value.(map[string]string)
	if !ok {
		fields, ok := value.(map[string]any)
		return fields, ok
	}
	fields := make(map[string]any, len(strs))
	for key, each := range strs {
		fields[key] = each
	}
	return fields, true
}

// merged deep-merges top over base. If emptyCounts is set, an empty string or list in top also replaces a value.
func merged(base, top map[string]any, emptyCounts bool) map[string]any {
	all := make(map[string]any, len(base)+len(top))
	maps.Copy(all, base)
	for key, value := range top {
		baseStrings, wasStrings := all[key].(map[string]string)
		topStrings, isStrings := value.(map[string]string)
		baseMap, wasMap := asMap(all[key])
		topMap, isMap := asMap(value)
		list, isList := value.([]any)
		switch {
		case wasStrings && isStrings:
			all[key] = map[string]string(binding(baseStrings).with(topStrings))
		case wasMap && isMap:
			all[key] = merged(baseMap, topMap, emptyCounts)
		case emptyCounts || value != nil && value != "" && (!isList || len(list) > 0):
			all[key] = value
		}
	}
	return all
}

// flatten returns the leaves of a value as text, by their dotted keys.
func flatten(fields map[string]any) map[string]any {
	flat := map[string]any{}
	var add func(key string, value any)
	add = func(key string, value any) {
		if children, ok := asMap(value); ok {
			for name, child := range children {
				add(key+"."+name, child)
			}
		} else if children, ok := value.([]any); ok {
			for i, child := range children {
				add(key+"."+strconv.Itoa(i), child)
			}
		} else {
			flat[key] = fmt.Sprint(value)
		}
	}
	for key, value := range fields {
		add(key, value)
	}
	return flat
}

// selector is a label selector. Unlike Kubernetes, Argo CD accepts any text as a key or a value.
type selector metav1.LabelSelector

func (s selector) requirements() []metav1.LabelSelectorRequirement {
	var all []metav1.LabelSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		all = append(all, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{s.MatchLabels[key]},
		})
	}
	return append(all, s.MatchExpressions...)
}

func (s selector) check() error {
	for _, each := range s.MatchExpressions {
		if !slices.Contains([]string{"In", "NotIn", "Exists", "DoesNotExist"}, string(each.Operator)) {
			return fmt.Errorf("a selector has the operator %q; use In, NotIn, Exists or DoesNotExist", each.Operator)
		}
	}
	return nil
}

// mayMatch reports whether some labels can satisfy the selector. A placeholder can satisfy anything.
func (s selector) mayMatch(label func(key string) (string, bool)) bool {
	return !slices.ContainsFunc(s.requirements(), func(r metav1.LabelSelectorRequirement) bool {
		value, found := label(r.Key)
		listed := found &&
			(slices.Contains(r.Values, value) ||
				r.Operator == metav1.LabelSelectorOpIn && slices.ContainsFunc(r.Values, isUnknown))
		return !isUnknown(value) && !map[metav1.LabelSelectorOperator]bool{
			metav1.LabelSelectorOpIn: listed, metav1.LabelSelectorOpNotIn: !listed,
			metav1.LabelSelectorOpExists: found, metav1.LabelSelectorOpDoesNotExist: !found,
		}[r.Operator]
	})
}
