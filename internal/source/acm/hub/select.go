// Package hub holds what the tools on a hub cluster share: they select
// clusters by label, and carry whole objects inside their own.
package hub

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selector is a label selector in canonical form.
type Selector []metav1.LabelSelectorRequirement

// SelectorOf joins a label selector and further requirements.
func SelectorOf(selector metav1.LabelSelector, more ...metav1.LabelSelectorRequirement) Selector {
	all := slices.Concat(selector.MatchExpressions, more)
	for key, value := range selector.MatchLabels {
		all = append(all, In(key, value))
	}
	for i := range all {
		all[i].Values = slices.Compact(slices.Sorted(slices.Values(all[i].Values)))
	}
	slices.SortFunc(all, func(a, b metav1.LabelSelectorRequirement) int { return strings.Compare(text(a), text(b)) })
	return slices.CompactFunc(all, func(a, b metav1.LabelSelectorRequirement) bool { return text(a) == text(b) })
}

// In returns the requirement that a label has one of the values.
func In(key string, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: values}
}

func text(r metav1.LabelSelectorRequirement) string {
	switch {
	case r.Operator == metav1.LabelSelectorOpExists:
		return r.Key
	case r.Operator == metav1.LabelSelectorOpDoesNotExist:
		return "!" + r.Key
	case r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + r.Values[0]
	case r.Operator == metav1.LabelSelectorOpNotIn && len(r.Values) == 1:
		return r.Key + "!=" + r.Values[0]
	}
	return r.Key + " " + strings.ToLower(string(r.Operator)) + " (" + strings.Join(r.Values, ",") + ")"
}

// String returns the selector as oc takes it.
func (s Selector) String() string {
	var parts []string
	for _, r := range s {
		parts = append(parts, text(r))
	}
	return strings.Join(parts, ",")
}

// Group returns a description of the matching clusters, for when the files do not list them.
func (s Selector) Group() string {
	if len(s) == 0 {
		return "all clusters"
	}
	return "clusters with " + s.String()
}

// Cluster is a managed cluster that the files declare.
type Cluster struct {
	Name   string
	Labels map[string]string
}

// Destinations returns the declared clusters that match, plus Group if none matches or a match is uncertain. setByHub
// reports whether the hub may set a label that the files lack.
func (s Selector) Destinations(declared []Cluster, setByHub func(key string) bool) []string {
	var names []string
	anyUnknown := false
	for _, cluster := range declared {
		fails, isUnknown := false, false
		for _, r := range s {
			if _, has := cluster.Labels[r.Key]; !has && setByHub(r.Key) {
				isUnknown = true
			} else if !meets(cluster.Labels, r) {
				fails = true
			}
		}
		if anyUnknown = anyUnknown || isUnknown && !fails; !fails && !isUnknown {
			names = append(names, cluster.Name)
		}
	}
	if anyUnknown || len(names) == 0 {
		names = append(names, s.Group())
	}
	return names
}

func meets(labels map[string]string, r metav1.LabelSelectorRequirement) bool {
	value, has := labels[r.Key]
	switch r.Operator {
	case metav1.LabelSelectorOpExists:
		return has
	case metav1.LabelSelectorOpDoesNotExist:
		return !has
	case metav1.LabelSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	}
	return has && slices.Contains(r.Values, value)
}
