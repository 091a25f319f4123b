package guard

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// maxIntermediate is how many states between the first write and the last are planned.
const maxIntermediate = 8

// Gate says which changes to nodes may be made.
type Gate struct {
	Limit    Limit
	Approval Approval
	// Harmless names further kinds that cannot affect nodes, in the format of plan.Input.Harmless.
	Harmless []string
}

// Write is one request that changes an object.
type Write struct {
	ID object.ID
	// Source is the file and line that asks for it.
	Source string
	// Before is nil if the object is absent, and After if it is deleted. Both are whole objects.
	Before, After *unstructured.Unstructured
	// Server is set if the object is in another cluster.
	Server string
	// WeakensGate says how the write weakens a gate, if it does. All that the gate holds could then go ahead.
	WeakensGate string
	// NeedsConsent marks a deletion that waits for an approval under any limit.
	NeedsConsent bool
}

// MayAffectNodes says whether the write can bear on nodes.
func (w Write) MayAffectNodes() bool { return w.touchesNodes() || w.mayAffectIndirectly() }

// NeedsPrecondition reports whether the write could affect nodes differently if the object has changed since Before.
func (w Write) NeedsPrecondition() bool { return w.touchesNodes() || w.isBudget() }

func (w Write) touchesNodes() bool {
	if w.WeakensGate != "" {
		return true
	}
	if w.After == nil {
		return w.Before != nil && !plan.Harmless(w.Before)
	}
	return !plan.HarmlessToApply(w.After) || w.Before != nil && !plan.HarmlessToApply(w.Before)
}

// mayAffectIndirectly reports whether the cluster's state is needed to show that a write is harmless. For example, any
// namespace that is deleted can contain a NodePool or a BareMetalHost.
func (w Write) mayAffectIndirectly() bool {
	return w.changesBudget() || plan.MayBeOperatorInput(w.After) || plan.MayBeOperatorInput(w.Before) ||
		plan.DeletesOthers(w.ID) && w.Before != nil && w.After == nil
}

// changesBudget reports whether a write edits or deletes a PodDisruptionBudget, which may unblock a drain. Creating one
// cannot.
func (w Write) changesBudget() bool {
	return w.isBudget() && w.Before != nil &&
		(w.After == nil || !reflect.DeepEqual(w.Before.Object["spec"], w.After.Object["spec"]))
}

func (w Write) isBudget() bool { return w.ID.Group == "policy" && w.ID.Kind == "PodDisruptionBudget" }

// NeedsPlan says whether the writes need a plan, and so the state of the cluster.
func (g Gate) NeedsPlan(writes []Write) bool {
	// PodDisruptionBudgets and namespaces belong to applications, whose accounts should need no cluster-wide reads
	// unless a limit is set.
	return slices.ContainsFunc(writes, func(w Write) bool {
		return w.touchesNodes() || g.Limit != NoLimit && w.mayAffectIndirectly()
	})
}

// GateInput is the gate's input: the writes that are about to be made, in order.
type GateInput struct {
	// Output is the digest of the whole desired output, including the objects that need no write.
	Output string
	Writes []Write
	// State is the cluster. It may be nil if Gate.NeedsPlan is false for the writes.
	State *cluster.State
	// Open is the hold that an earlier judgement gave and that has not ended, or nil.
	Open *Hold
	// NeverHeldOrApplied says that no hold has ever been kept, and that the output has not been applied. Only then does
	// an approval of version 1 count, so it counts once.
	NeverHeldOrApplied bool
	Now                time.Time
}

// Judgement is the gate's decision. It is valid only for exactly the writes of the GateInput.
type Judgement struct {
	// Plan is what the writes mean for nodes. It is nil if none of them can bear on nodes.
	Plan *plan.Plan
	// Hold is set if they need an approval, and Released if they have it.
	Hold     *Hold
	Released bool
	// Expected describes the rollouts of guarded pools that the approval covers too.
	Expected map[rollout.Ref]v1alpha1.ExpectedRollout
}

// Passes says whether the writes may be made.
func (j Judgement) Passes() bool { return j.Hold == nil || j.Released }

// Judge works out what the cluster will do because of the writes, and whether that may happen.
func (g Gate) Judge(c GateInput) Judgement {
	var j Judgement
	wanted := &Hold{Output: c.Output, Removals: removalsOf(c.Writes)}
	if g.NeedsPlan(c.Writes) {
		j.Plan = g.forecast(c)
		wanted.Effects = g.Limit.NeedingApproval(j.Plan.Effects())
	}
	if len(wanted.Effects)+len(wanted.Removals) > 0 {
		wanted.From = startDigests(c.Writes)
		j.Hold, j.Released = resolveHold(wanted, c, g.Approval)
		j.Expected = expectedRollouts(c, j)
	}
	return j
}

func (g Gate) forecast(c GateInput) *plan.Plan {
	local := slices.DeleteFunc(slices.Clone(c.Writes), func(w Write) bool {
		return w.Server != "" || w.Before == nil && w.After == nil
	})
	p := g.planOf(c, local)
	whole := Hold{Effects: p.Effects()}
	for n, i := range intermediateWrites(local) {
		w := local[i]
		if n >= maxIntermediate {
			p.AddUnknown(w.Source,
				"what happens between the write of "+w.ID.String()+
					" and the later ones is not planned; split the commit")
		} else if between := g.planOf(c, local[:i+1]); !whole.covers(&Hold{Effects: between.Effects()}) {
			p.AddUnknown(w.Source,
				fmt.Sprintf("between the write of %s and the later ones: %s; split the commit", w.ID, between.Verdict))
		}
	}
	for _, w := range c.Writes {
		switch {
		case !w.MayAffectNodes():
		case w.Server != "":
			p.AddUnknown(w.Source, w.ID.String()+" is in another cluster, which was not read")
		case w.WeakensGate != "":
			p.AddUnknown(w.Source, fmt.Sprintf("%s: %s, and what goes ahead then is not known", w.ID, w.WeakensGate))
		default:
			addUnknownIfUnread(&p, c.State, w)
		}
	}
	return &p
}

// planOf plans each written object from its first state to its last. The plan reads all other objects from the
// cluster's state.
func (g Gate) planOf(c GateInput, writes []Write) plan.Plan {
	input := plan.Input{State: c.State, HasBase: true, Complete: true, Harmless: g.Harmless, Now: c.Now}
	seen, last := map[object.ID]bool{}, lastWrites(writes)
	for i, w := range writes {
		if w.Before != nil && !seen[w.ID] {
			input.Base = append(input.Base, object.Manifest{Unstructured: w.Before.DeepCopy(), File: w.Source})
		}
		if seen[w.ID] = true; w.After != nil && last[w.ID] == i {
			input.Objects = append(input.Objects, object.Manifest{Unstructured: w.After.DeepCopy(), File: w.Source})
		}
	}
	return plan.Make(input)
}

func lastWrites(writes []Write) map[object.ID]int {
	last := map[object.ID]int{}
	for i, w := range writes {
		last[w.ID] = i
	}
	return last
}

// intermediateWrites returns the indexes of the writes after which controllers may act on an intermediate state. For
// example, a MachineSet that is deleted and recreated ends up the same but loses its Machines, and a disruption policy
// that moves between objects is briefly in neither.
func intermediateWrites(writes []Write) (indexes []int) {
	last := lastWrites(writes)
	for i, w := range writes {
		overwritten := writes[last[w.ID]].After != w.After && w.MayAffectNodes()
		if overwritten || w.editsPolicy() && slices.ContainsFunc(writes[i+1:], Write.MayAffectNodes) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (w Write) editsPolicy() bool {
	if w.Before == nil || w.After == nil {
		return false
	}
	was, had, _ := unstructured.NestedFieldNoCopy(w.Before.Object, "spec", "nodeDisruptionPolicy")
	is, _, _ := unstructured.NestedFieldNoCopy(w.After.Object, "spec", "nodeDisruptionPolicy")
	return had && !reflect.DeepEqual(was, is)
}

var (
	// protectingKinds can block a disruption, and waitingKinds must be read to see whether one is being blocked.
	protectingKinds = []string{"PodDisruptionBudget", "MachineAutoscaler", "MachineSet", "WorkerPool", "OperatorConfig"}
	waitingKinds    = []string{
		"Node", "Pod", "PodDisruptionBudget", "MachineConfig", "MachineConfigPool", "MachineSet", "Machine",
		"MachineAutoscaler",
		"WorkerPool", "OperatorConfig",
	}
)

// addUnknownIfUnread adds an unknown to the plan if a write may unblock a disruption and a read needed to check failed.
func addUnknownIfUnread(p *plan.Plan, state *cluster.State, w Write) {
	if !slices.Contains(protectingKinds, w.ID.Kind) {
		return
	}
	if i := slices.IndexFunc(state.Unread, func(u cluster.Unread) bool {
		return slices.Contains(waitingKinds, u.Kind)
	}); i >= 0 {
		p.AddUnknown(w.Source, fmt.Sprintf("whether %s holds a disruption back: %s", w.ID, state.Unread[i].Why()))
	}
}
