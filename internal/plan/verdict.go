package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const noEffect = "No node is affected"

func (p Plan) verdict() string {
	effects := p.effects()
	if len(effects) == 0 {
		effects = []string{noEffect}
	}
	if !p.Objects.DeletionsChecked {
		effects = append(effects, "deletions were not checked")
	}
	return safetext.Line(strings.Join(effects, "; "))
}

// effects returns the parts of the verdict, the worst first.
func (p Plan) effects() []string {
	var effects []string
	add := func(n int, format string, args ...any) {
		if n > 0 {
			effects = append(effects, fmt.Sprintf(format, args...))
		}
	}
	if p.Upgrade != nil {
		effects = append(effects, p.Upgrade.Summary())
	}
	for _, pool := range p.AffectedPools() {
		effects = append(effects, pool.Name+": "+pool.Summary(p.Cluster.Assumed))
	}
	var sum MachineSet
	for _, set := range p.MachineSets {
		sum.Create, sum.Delete, sum.Outdated = sum.Create+set.Create, sum.Delete+set.Delete, sum.Outdated+set.Outdated
	}
	add(sum.Create+sum.Delete+sum.Outdated, "%s", sum.Summary())
	effects = append(effects, p.operatorEffects()...)
	add(len(p.DeletedNodes), "%s deleted", safetext.Count(len(p.DeletedNodes), "Node"))
	add(len(p.Evicted), "pods evicted from %s", safetext.Count(len(p.Evicted), "node"))
	add(len(p.Unmanaged), "%s left without a pool", safetext.Count(len(p.Unmanaged), "node"))
	for _, note := range p.Warnings {
		if note.Phrase != "" && !slices.Contains(effects, note.Phrase) {
			effects = append(effects, note.Phrase)
		}
	}
	add(len(p.Refused), "%s refused by the cluster", safetext.Count(len(p.Refused), "object"))
	add(len(p.Unknown), "%s of unknown effect", safetext.Count(len(p.Unknown), "item"))
	if len(effects) == 0 && slices.ContainsFunc(p.Warnings, func(n Note) bool { return n.Harmful }) {
		return []string{"nodes or workloads may be harmed"}
	}
	return effects
}

// operatorEffects summarises other operators' effects, grouped by object kind and action, the worst first.
func (p Plan) operatorEffects() []string {
	type key struct {
		kind   string
		action model.Action
	}
	var order []key
	groups := map[key][]model.Effect{}
	for _, effect := range p.Operators {
		kind, _, _ := strings.Cut(effect.Object, " ")
		k := key{kind, effect.Action}
		if groups[k] = append(groups[k], effect); len(groups[k]) == 1 {
			order = append(order, k)
		}
	}
	slices.SortStableFunc(order, func(a, b key) int { return len(disruptions[b.action]) - len(disruptions[a.action]) })
	var words []string
	for _, k := range order {
		words = append(words, k.kind+": "+model.Summary(groups[k]))
	}
	return words
}

// AddUnknown adds an unknown to a finished plan, and updates the verdict. The message must contain no secret.
func (p *Plan) AddUnknown(source, message string) {
	p.Unknown = append(slices.Clip(p.Unknown), Note{Source: source, Message: message})
	p.Verdict = p.verdict()
}

// AffectedPools returns the pools to which something happens, the worst first.
func (p Plan) AffectedPools() []Pool {
	pools := slices.DeleteFunc(slices.Clone(p.Pools), func(pool Pool) bool {
		return pool.Severity(p.Cluster.Assumed) == 0
	})
	slices.SortStableFunc(pools, func(a, b Pool) int {
		return b.Severity(p.Cluster.Assumed) - a.Severity(p.Cluster.Assumed)
	})
	return pools
}

// reachesNodes reports whether the pool may have nodes to update. Without a cluster it is assumed to.
func (p Plan) reachesNodes(pool Pool) bool { return len(pool.Nodes) > 0 || p.Cluster.Assumed }
