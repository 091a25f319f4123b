package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Pool is what happens in one MachineConfigPool.
type Pool struct {
	Name string `json:"name"`
	// Changed is set if the pool renders a new config, or some of its nodes start updating to one.
	Changed bool `json:"changed"`
	// Invalid is set if the pool's configs no longer render.
	Invalid bool `json:"invalid"`
	// Unreconcilable is set if they render, but running nodes cannot take the result.
	Unreconcilable bool `json:"unreconcilable"`
	// WillDegrade is set if the change renders but would fail on a node.
	WillDegrade bool `json:"willDegrade"`
	// Reason explains the three fields above.
	Reason string `json:"reason,omitempty"`
	// Actions is sorted, and keeps duplicates because a node runs them again.
	Actions []string `json:"actions"`
	Drain   bool     `json:"drain"`
	Reboot  bool     `json:"reboot"`
	// Nodes names the nodes that the change affects, in rollout order.
	Nodes []string   `json:"nodes"`
	Waves [][]string `json:"waves"`
	// MaxUnavailable is how many nodes update at a time.
	MaxUnavailable int  `json:"maxUnavailable"`
	Paused         bool `json:"paused"`
	Stalled        bool `json:"stalled"`
	// Moves lists the nodes that join the pool.
	Moves []Move `json:"moves"`
	// Updates splits the nodes by the config that they start from.
	Updates []Update `json:"updates"`
	Causes  []Cause  `json:"causes"`
	// OnlyNew is set if the change reaches only nodes that do not exist yet.
	OnlyNew bool `json:"onlyNew,omitempty"`
	// Suggestion is a policy that would spare the reboot.
	Suggestion *Suggestion `json:"suggestion,omitempty"`
}

// Move is the nodes that come from one other pool, or from none, because of one file.
type Move struct {
	From   string   `json:"from"`
	Source string   `json:"source"`
	Nodes  []string `json:"nodes"`
}

// Update is what the nodes do that start from the same rendered config.
type Update struct {
	From    string   `json:"from"`
	Nodes   []string `json:"nodes"`
	Actions []string `json:"actions"`
	Drain   bool     `json:"drain"`
	Reboot  bool     `json:"reboot"`
	// DrainReason says why the nodes drain, if the actions do not show it.
	DrainReason string `json:"drainReason,omitempty"`

	// OwnDrainReason is DrainReason with nothing in it that came from the cluster.
	OwnDrainReason string `json:"-"`
}

// Cause is one difference between what nodes run and what they will run.
type Cause struct {
	mco.Subject
	Op mco.Op `json:"op"`
	// Actions is what this difference alone requires, and Rule the policy entry that requires it.
	Actions []string `json:"actions"`
	Rule    string   `json:"rule,omitempty"`
	// From names the objects behind it, with their files.
	From []string `json:"from"`
	// Details holds what a diff cannot show, such as a new mode, or why there is no diff.
	Details []string `json:"details"`
	// Diff is a unified diff of the decoded contents, masked.
	Diff string `json:"diff,omitempty"`

	// OwnDiff is Diff with nothing in it that came from the cluster.
	OwnDiff string `json:"-"`
	// FixedRule is set in a release that has no policies.
	FixedRule bool `json:"-"`
}

// Suggestion is a node disruption policy, ready to paste.
type Suggestion struct {
	// Policy is YAML for the MachineConfiguration.
	Policy string `json:"policy"`
	// Annotation is the same as a MachineConfig's annotation, if the cluster composes those.
	Annotation string `json:"annotation,omitempty"`
	// Actions and Drain are what nodes do once it is in force.
	Actions []string `json:"actions"`
	Drain   bool     `json:"drain"`
}

// Severity ranks what happens in the pool. It is 0 for nothing. assumed is set if no cluster was read.
func (p Pool) Severity(assumed bool) int {
	reaches := p.Changed && (len(p.Nodes) > 0 || assumed)
	ranks := []bool{
		p.Changed, reaches, reaches && p.Drain, reaches && p.Reboot, p.Invalid || p.Unreconcilable, p.WillDegrade,
	}
	for i, applies := range slices.Backward(ranks) {
		if applies {
			return i + 1
		}
	}
	return 0
}

// Summary says in a phrase what happens in the pool. assumed is set if no cluster was read.
func (p Pool) Summary(assumed bool) string {
	var parts []string
	switch {
	case p.WillDegrade && p.Unreconcilable:
		parts = append(parts, "the first node turns Unreconcilable and the pool stalls")
	case p.WillDegrade && len(p.Updates) == 0:
		parts = append(parts, safetext.Count(len(p.Nodes), "node")+" will degrade")
	case p.WillDegrade:
		parts = append(parts, "the first node will degrade and the pool stalls")
	case p.Invalid:
		parts = append(parts, "the change is invalid and blocks the pool")
	case p.Unreconcilable:
		parts = append(parts, "the change is unreconcilable and blocks the pool")
	}
	if p.WillDegrade || len(parts) > 0 && len(p.Updates) == 0 {
		return parts[0]
	}
	switch {
	case assumed && len(p.Updates) > 0 && !p.OnlyNew:
		parts = append(parts, "every node "+DescribeActions(1, p.Actions, p.Drain))
	case assumed && !p.OnlyNew:
		return "a new config"
	case len(p.Nodes) == 0:
		return "a new config, which reaches no node"
	default:
		parts = append(parts, p.nodeWork()...)
	}
	if len(p.Nodes) > 1 {
		parts = append(parts, fmt.Sprintf("%d at a time", min(p.MaxUnavailable, len(p.Nodes))))
	}
	if p.Paused {
		parts = append(parts, "once the pool is resumed")
	} else if p.Stalled {
		parts = append(parts, "but the pool is stalled")
	}
	return strings.Join(parts, ", ")
}

// nodeWork describes what the nodes do, grouping the nodes with the same actions.
func (p Pool) nodeWork() []string {
	var kinds []Update
	for _, u := range p.Updates {
		i := slices.IndexFunc(kinds, func(k Update) bool {
			return DescribeActions(1, k.Actions, k.Drain) == DescribeActions(1, u.Actions, u.Drain)
		})
		if i < 0 {
			kinds = append(kinds, u)
		} else {
			kinds[i].Nodes = slices.Concat(kinds[i].Nodes, u.Nodes)
		}
	}
	var work []string
	for _, u := range kinds {
		work = append(work, safetext.Count(len(u.Nodes), "node")+" "+DescribeActions(len(u.Nodes), u.Actions, u.Drain))
	}
	return work
}
