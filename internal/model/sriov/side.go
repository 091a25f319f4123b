package sriov

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

var workers = labels.Set{model.WorkerLabel: ""}

// side is the operator's objects before or after the change.
type side struct {
	// policies are in order of priority.
	policies []policy
	pools    []pool
	// config is nil if there is none, or none is known.
	config *config
	// idle is set if the operator is known to lack its config, without which it does nothing.
	idle bool
}

func sideOf(state *cluster.State) side {
	s := side{
		// The operator ignores a policy of this name.
		policies: slices.DeleteFunc(model.Objects[policy](state, policies), func(p policy) bool {
			return p.Name == "default"
		}),
		pools: slices.DeleteFunc(model.Objects[pool](state, pools), func(p pool) bool {
			return p.Spec.Offload.Name != ""
		}),
	}
	if found := model.Objects[config](state, configs); len(found) > 0 {
		s.config = &found[0]
	}
	// A policy without a priority gets the lowest from the webhook, and has the highest if the webhook is off.
	unstated := 0
	if s.config != nil && s.config.Spec.Webhook {
		unstated = 99
	}
	for i := range s.policies {
		s.policies[i].priority = ptr.Deref(s.policies[i].Spec.Priority, unstated)
	}
	slices.SortFunc(s.policies, byPriority)
	return s
}

// daemonSelector returns the labels of the nodes that the operator configures. Without a config it matches all nodes.
func (s *side) daemonSelector() labels.Set {
	switch {
	case s.config == nil:
		return nil
	case len(s.config.Spec.ConfigDaemonNodeSelector) == 0:
		return workers
	}
	return s.config.Spec.ConfigDaemonNodeSelector
}

func (s *side) manages(node labels.Set) bool { return !s.idle && has(node, s.daemonSelector()) }

func has(node, wanted labels.Set) bool { return labels.ValidatedSetSelector(wanted).Matches(node) }

// policiesOn returns the policies that a node carries out, by priority.
func (s *side) policiesOn(node labels.Set) (found []*policy) {
	for i := range s.policies {
		if s.manages(node) && has(node, s.policies[i].Spec.NodeSelector) {
			found = append(found, &s.policies[i])
		}
	}
	return found
}

func (p *pool) selector() labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(&p.Spec.NodeSelector)
	if err != nil {
		return labels.Everything()
	}
	return selector
}

func (s *side) poolsOf(node labels.Set) (found []*pool) {
	for i := range s.pools {
		if s.pools[i].selector().Matches(node) {
			found = append(found, &s.pools[i])
		}
	}
	return found
}

// poolOf returns the node's pool, or nil if it is in none or in several.
func (s *side) poolOf(node labels.Set) *pool {
	if found := s.poolsOf(node); len(found) == 1 {
		return found[0]
	}
	return nil
}

func (p *pool) rdmaMode() string {
	if p == nil {
		return ""
	}
	return p.Spec.RdmaMode
}

func (c *config) systemd() bool { return c != nil && c.Spec.ConfigurationMode == "systemd" }

func (c *config) drains() bool { return c == nil || !c.Spec.DisableDrain }

func (c *config) bridges() bool { return c == nil || c.Spec.FeatureGates[bridgeGate] }

func (c *config) writesFirmware() bool {
	return c == nil || !slices.Contains(c.Spec.DisablePlugins, "mellanox")
}
