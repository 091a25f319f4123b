package plan

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Effect is one kind of disruption in one place. An approval lists the effects that it allows.
type Effect struct {
	Kind Disruption `json:"kind"`
	// On is a pool, a set or a node, as in "pool/worker", or else the digest of the note that reports it.
	On string `json:"on"`
	// Count is how many Machines are deleted.
	Count int `json:"count,omitempty"`
}

// disruptions maps each action to the kinds of disruption that it counts as for a gate.
var disruptions = map[model.Action][]Disruption{
	model.Interrupt: {Drain}, model.Reload: {Drain}, model.Evict: {Drain}, model.Drain: {Drain},
	model.Reboot: {Reboot, Drain}, model.Reset: {Reboot, Drain},
	model.Replace: {Drain, Delete}, model.Delete: {Drain, Delete}, model.PowerOff: {Reboot, Drain, Delete},
	model.Degrade: {Degrade},
}

// DisruptionsOf returns the kinds that an action counts as.
func DisruptionsOf(action model.Action) []Disruption { return disruptions[action] }

// Effects lists every disruption in the plan.
func (p Plan) Effects() []Effect {
	var effects []Effect
	add := func(applies bool, kind Disruption, on string) {
		if applies {
			effects = append(effects, Effect{Kind: kind, On: on})
		}
	}
	for _, pool := range p.Pools {
		add(pool.Reboot && p.reachesNodes(pool), Reboot, "pool/"+pool.Name)
		add(pool.Drain && p.reachesNodes(pool), Drain, "pool/"+pool.Name)
		add(pool.Invalid || pool.Unreconcilable || pool.WillDegrade, Degrade, "pool/"+pool.Name)
	}
	for _, set := range p.MachineSets {
		add(set.Drains(), Drain, "machineset/"+set.Name)
		if set.Delete > 0 {
			effects = append(effects, Effect{Kind: Delete, On: "machineset/" + set.Name, Count: set.Delete})
		}
	}
	for _, effect := range p.Operators {
		for _, kind := range disruptions[effect.Action] {
			for _, name := range effect.Nodes {
				add(true, kind, "node/"+name)
			}
			add(effect.Described != "", kind, digest(Note{Message: effect.Object + effect.Described}))
		}
	}
	for _, nodes := range []struct {
		kind  Disruption
		names []string
	}{{Drain, p.Evicted}, {Delete, p.DeletedNodes}, {Degrade, p.Unmanaged}} {
		for _, name := range nodes.names {
			add(true, nodes.kind, "node/"+name)
		}
	}
	for _, note := range p.Refused {
		add(true, Degrade, digest(note))
	}
	for _, note := range p.Unknown {
		add(true, Unknown, digest(note))
	}
	return append(effects, p.harmEffects(len(effects) == 0)...)
}

// harmEffects returns the effects that only warnings report. If nothing else disrupts, a harmful warning without an
// action counts as unknown.
func (p Plan) harmEffects(quiet bool) (effects []Effect) {
	for _, note := range p.Warnings {
		for _, kind := range disruptions[note.Action] {
			effects = append(effects, Effect{Kind: kind, On: digest(note)})
		}
	}
	if i := slices.IndexFunc(p.Warnings, harmfulByItself); i >= 0 && quiet && len(effects) == 0 {
		return []Effect{{Kind: Unknown, On: digest(p.Warnings[i])}}
	}
	return effects
}

// harmfulByItself reports whether a warning is a harm in its own right. The excepted codes only qualify a change that
// the plan already lists, and which may disrupt nothing.
func harmfulByItself(n Note) bool {
	return n.Harmful && !slices.Contains([]string{"Paused", "Stalled", "Slowed", "ReplicasAutoscaled"}, n.Code)
}

// digest identifies a note by its message. It omits the source, as adding even a comment changes line numbers.
func digest(n Note) string { return "note/" + object.Digest(n.Message)[:16] }

// KindsOf returns the kinds of some effects, in the order of AllDisruptions.
func KindsOf(effects []Effect) []Disruption {
	return slices.DeleteFunc(slices.Clone(AllDisruptions), func(kind Disruption) bool {
		return !slices.ContainsFunc(effects, func(e Effect) bool { return e.Kind == kind })
	})
}
