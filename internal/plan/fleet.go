package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Member is one cluster of a fleet, with its plan or the reason why it has none.
type Member struct {
	Name  string `json:"name"`
	Plan  *Plan  `json:"plan,omitempty"`
	Error string `json:"error,omitempty"`
}

// Fleet is the plans of several clusters.
type Fleet struct {
	Verdict string `json:"verdict"`
	// Groups has the worst first.
	Groups   []Group  `json:"groups"`
	Clusters []Member `json:"clusters"`
}

// Group is the clusters that share a verdict.
type Group struct {
	Verdict  string   `json:"verdict"`
	Clusters []string `json:"clusters"`

	Members []Member `json:"-"`
}

// NewFleet groups the members by verdict.
func NewFleet(members []Member) Fleet {
	f := Fleet{Groups: []Group{}, Clusters: orEmpty(slices.Clone(members))}
	slices.SortFunc(f.Clusters, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	groups := map[string]int{}
	for _, member := range f.Clusters {
		verdict := "Not planned"
		if member.Plan != nil {
			verdict = member.Plan.Verdict
		}
		if _, known := groups[verdict]; !known {
			groups[verdict] = len(f.Groups)
			f.Groups = append(f.Groups, Group{Verdict: verdict})
		}
		group := &f.Groups[groups[verdict]]
		group.Clusters, group.Members = append(group.Clusters, member.Name), append(group.Members, member)
	}
	slices.SortStableFunc(f.Groups, func(a, b Group) int { return b.Members[0].severity() - a.Members[0].severity() })
	f.Verdict = f.verdict()
	return f
}

// worstFirst ranks disruptions, each with its phrase in the fleet's verdict.
var worstFirst = []struct {
	Disruption
	words string
}{
	{Degrade, "a pool degrades or an object is refused"}, {Delete, "Machines are deleted"}, {Reboot, "nodes reboot"},
	{Drain, "nodes drain"}, {Unknown, "effects are unknown"},
}

// The severities below those of worstFirst.
const (
	untouched = iota
	onlyPending
	undisrupted
)

func (m Member) severity() int {
	if m.Plan == nil {
		return undisrupted + len(worstFirst) + 1
	}
	for i, kind := range worstFirst {
		if slices.Contains(m.Plan.Disruptions(), kind.Disruption) {
			return undisrupted + len(worstFirst) - i
		}
	}
	switch {
	case len(m.Plan.effects()) > 0:
		return undisrupted
	case len(m.Plan.pendingEffects()) > 0:
		return onlyPending
	}
	return untouched
}

// outcomes describes what a plan does, the worst first. Drains are left out if nodes reboot.
func (p Plan) outcomes() []string {
	var words []string
	kinds := p.Disruptions()
	for _, kind := range worstFirst {
		if slices.Contains(kinds, kind.Disruption) && (kind.Disruption != Drain || !slices.Contains(kinds, Reboot)) {
			words = append(words, kind.words)
		}
	}
	if len(words) == 0 && len(p.effects()) > 0 {
		return []string{withoutDisruption}
	}
	return words
}

const withoutDisruption = "nodes change without disruption"

// pendingEffects returns the effects of the pending plan, if they differ from the plan's own.
func (p Plan) pendingEffects() []string {
	if p.Pending == nil || slices.Equal(p.effects(), p.Pending.Plan.effects()) {
		return nil
	}
	return p.Pending.Plan.effects()
}

func (f Fleet) verdict() string {
	const failed, nothingNow, nothing, unchecked = "planning failed", "no node is affected now", "no node is affected",
		"deletions were not checked"
	counts := map[string]int{}
	var conditions []string
	for _, m := range f.Clusters {
		if m.Plan == nil {
			counts[failed]++
			continue
		}
		for _, words := range m.Plan.outcomes() {
			counts[words]++
		}
		if len(m.Plan.pendingEffects()) > 0 {
			conditions = append(conditions, m.Plan.Pending.Condition)
			for _, words := range m.Plan.Pending.Plan.outcomes() {
				counts[m.Plan.Pending.Condition+", "+words]++
			}
		}
		switch m.severity() {
		case untouched:
			counts[nothing]++
		case onlyPending:
			counts[nothingNow]++
		}
		if !m.Plan.Objects.DeletionsChecked {
			counts[unchecked]++
		}
	}
	var outcomes []string
	for _, kind := range worstFirst {
		outcomes = append(outcomes, kind.words)
	}
	outcomes = append(outcomes, withoutDisruption)
	order := slices.Concat([]string{failed}, outcomes, []string{nothingNow})
	for _, condition := range model.Sorted(conditions) {
		for _, words := range outcomes {
			order = append(order, condition+", "+words)
		}
	}
	var parts []string
	for _, words := range append(order, nothing, unchecked) {
		if counts[words] > 0 {
			parts = append(parts, fmt.Sprintf("%s on %d", words, counts[words]))
		}
	}
	return safetext.Count(len(f.Clusters), "cluster") + ": " + strings.Join(parts, "; ")
}
