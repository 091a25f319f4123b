package mco

import (
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// StockPools returns the master and worker pools as the installer makes them.
func StockPools() []mcfgv1.MachineConfigPool {
	var pools []mcfgv1.MachineConfigPool
	for _, name := range []string{Master, Worker} {
		own := map[string]string{BuiltInLabel: "", PoolLabelPrefix + name: ""}
		if name == Master {
			own["operator.machineconfiguration.openshift.io/required-for-upgrade"] = ""
		}
		pools = append(pools, mcfgv1.MachineConfigPool{
			TypeMeta:   metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfigPool"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own},
			Spec: mcfgv1.MachineConfigPoolSpec{
				MachineConfigSelector: &metav1.LabelSelector{MatchLabels: map[string]string{RoleLabel: name}},
				NodeSelector: &metav1.LabelSelector{
					MatchLabels: map[string]string{"node-role.kubernetes.io/" + name: ""},
				},
			},
		})
	}
	return pools
}

// IsCustom reports whether the named pool is one that users make.
func IsCustom(pool string) bool { return pool != Master && pool != Worker && pool != Arbiter }

// AdmitPool returns why the cluster's admission policy refuses the pool, or nil.
func AdmitPool(v Version, pool *mcfgv1.MachineConfigPool) error {
	if v.admitsAnyPool() || selectsBaseConfigs(pool.Spec.MachineConfigSelector) {
		return nil
	}
	return fmt.Errorf(
		"admission refuses MachineConfigPool %s, as it would not get the worker configs; select %s In [worker, %s]",
		pool.Name, RoleLabel, pool.Name)
}

func selectsBaseConfigs(s *metav1.LabelSelector) bool {
	if s == nil {
		return false
	}
	if role := s.MatchLabels[RoleLabel]; role == Master || role == Worker || role == Arbiter {
		return true
	}
	return slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		worker := slices.Contains(e.Values, Worker)
		return e.Key == RoleLabel &&
			(e.Operator == metav1.LabelSelectorOpIn && worker || e.Operator == metav1.LabelSelectorOpNotIn && !worker)
	})
}

// Skipped reports whether the MCO ignores the pool because one of its selectors is {}.
func Skipped(pool *mcfgv1.MachineConfigPool) bool {
	return isEmpty(pool.Spec.MachineConfigSelector) || isEmpty(pool.Spec.NodeSelector)
}

func isEmpty(s *metav1.LabelSelector) bool {
	return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) == 0
}

// selector converts s the way the MCO uses it: absent, empty and malformed all match nothing.
func selector(s *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(s)
	if err != nil || isEmpty(s) {
		return labels.Nothing()
	}
	return converted
}

// IsRendered reports whether the config is the result of a render rather than a source of one.
func IsRendered(config *mcfgv1.MachineConfig) bool {
	return strings.HasPrefix(config.Name, "rendered-") && config.Labels[RoleLabel] == ""
}

// IsGenerated reports whether the MCO wrote the config, and will rewrite it.
func IsGenerated(config *mcfgv1.MachineConfig) bool {
	return config.Annotations[GeneratedByAnnotation] != ""
}

// Selects reports whether the pool's machineConfigSelector selects the config.
func Selects(pool *mcfgv1.MachineConfigPool, config *mcfgv1.MachineConfig) bool {
	return selects(selector(pool.Spec.MachineConfigSelector), config)
}

func selects(s labels.Selector, config *mcfgv1.MachineConfig) bool {
	return !IsRendered(config) && s.Matches(labels.Set(config.Labels))
}

// Select returns the configs that the pool selects, in merge order: a later one wins.
func Select(v Version, pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig) []*mcfgv1.MachineConfig {
	s := selector(pool.Spec.MachineConfigSelector)
	var selected []*mcfgv1.MachineConfig
	for i := range configs {
		if selects(s, &configs[i]) {
			selected = append(selected, &configs[i])
		}
	}
	first := func(c *mcfgv1.MachineConfig) bool { return v.mergesWorkerFirst() && c.Labels[RoleLabel] == Worker }
	slices.SortStableFunc(selected, func(a, b *mcfgv1.MachineConfig) int {
		switch {
		case first(a) == first(b):
			return strings.Compare(a.Name, b.Name)
		case first(a):
			return -1
		}
		return 1
	})
	return selected
}

// Membership says which pool each node follows. An unmanaged node appears nowhere in it.
type Membership struct {
	// Nodes holds each pool's nodes.
	Nodes map[string][]corev1.Node
	// Pool holds each node's pool.
	Pool map[string]string
	// Ambiguous holds the nodes that several custom pools select, with those
	// pools. Such a node follows none of them and gets no update.
	Ambiguous map[string][]string
}

// Assign works out which pool each node follows.
func Assign(pools []mcfgv1.MachineConfigPool, nodes []corev1.Node) Membership {
	selectors := make([]labels.Selector, len(pools))
	for i := range pools {
		selectors[i] = selector(pools[i].Spec.NodeSelector)
	}
	m := Membership{Nodes: map[string][]corev1.Node{}, Pool: map[string]string{}, Ambiguous: map[string][]string{}}
	for i := range nodes {
		node := &nodes[i]
		if node.Labels[corev1.LabelOSStable] == string(corev1.Windows) {
			continue
		}
		var matching []string
		for j, s := range selectors {
			if s.Matches(labels.Set(node.Labels)) {
				matching = append(matching, pools[j].Name)
			}
		}
		if pool, rivals := choosePool(matching); pool != "" {
			m.Pool[node.Name] = pool
			m.Nodes[pool] = append(m.Nodes[pool], *node)
		} else if rivals != nil {
			m.Ambiguous[node.Name] = rivals
		}
	}
	return m
}

// choosePool picks a node's pool among those that select it. If several custom pools do, it returns them as rivals.
func choosePool(matching []string) (pool string, rivals []string) {
	custom := slices.DeleteFunc(slices.Clone(matching), func(name string) bool {
		return name == Master || name == Worker
	})
	switch {
	case len(custom) > 1:
		slices.Sort(custom)
		return "", custom
	case slices.Contains(matching, Master):
		return Master, nil
	case len(custom) == 1:
		return custom[0], nil
	case len(matching) > 0:
		return Worker, nil
	}
	return "", nil
}
