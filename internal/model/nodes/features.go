package nodes

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// featurePrefix is added to a rule's label that has no prefix.
const featurePrefix = "feature.node.kubernetes.io/"

var featureRules = cluster.Kind{GVK: cluster.GVK("nfd.openshift.io/v1alpha1", "NodeFeatureRule")}

type featureRule struct {
	Spec struct {
		Rules []struct {
			Labels   map[string]string `json:"labels"`
			Template string            `json:"labelsTemplate"`
		} `json:"rules"`
	} `json:"spec"`
}

// IsFeatureRule reports whether an object, which may be nil, is a NodeFeatureRule.
func IsFeatureRule(obj *unstructured.Unstructured) bool {
	return obj != nil && featureRules.Includes(object.IDOf(obj))
}

// featureRules lists as unknown the changed rules whose labels are used in a selector. Which nodes match a rule is not
// known.
func (c *forecast) featureRules() {
	for _, e := range c.FileEdits(featureRules) {
		if len(e.ChangedSettings()) == 0 {
			continue
		}
		var names []string
		for _, label := range model.Sorted(slices.Concat(labelsOf(e.Live), labelsOf(e.After))) {
			names = slices.Concat(names, model.MaySelect(c.Before, label), model.MaySelect(c.After, label),
				c.poolsSelecting(label))
		}
		if names = model.Sorted(names); len(names) > 0 {
			c.MarkUnknown(e.Source, "%s: which nodes gain or lose its labels is not known, and %s %s by them",
				e, safetext.List(names, model.MaxListed), safetext.Plural(len(names), "selects", "select"))
		}
	}
}

// labelsOf returns the label keys that a rule sets, with the bare prefix for keys that cannot be determined.
func labelsOf(obj *unstructured.Unstructured) (keys []string) {
	rules, err := model.Decode[featureRule](obj)
	if err != nil {
		return []string{featurePrefix}
	}
	for _, rule := range cmp.Or(rules, &featureRule{}).Spec.Rules {
		for key := range rule.Labels {
			if !strings.Contains(key, "/") {
				key = featurePrefix + key
			}
			keys = append(keys, key)
		}
		if rule.Template != "" {
			keys = append(keys, featurePrefix)
		}
	}
	return keys
}

func (c *forecast) poolsSelecting(label string) (names []string) {
	for i := range c.After.MachineConfigPools {
		if pool := &c.After.MachineConfigPools[i]; strings.Contains(metav1.FormatLabelSelector(pool.Spec.NodeSelector),
			label) {
			names = append(names, "MachineConfigPool "+pool.Name)
		}
	}
	return names
}
