// Package workerpool decides what a WorkerPool means for a cluster's
// MachineSets, Machines and Nodes. The reconciler carries the decisions out and
// plan plays them through, so the two cannot disagree. It has no client and no
// clock, and never modifies its input.
//
// All progress is read back from the objects themselves. Any prefix of a
// decision's steps therefore leaves a state from which the next decision goes on.
package workerpool

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Risk says how fresh the facts behind a step must be.
type Risk int

const (
	// Safe steps may rest on a cache, as their precondition covers a stale read.
	Safe Risk = iota
	// Counted steps depend on how many Machines there are, so these must be read live.
	Counted
	// Checked steps also depend on pods, budgets and volumes.
	Checked
)

// A Step is one write. Its objects are a MachineSet, a Machine, a Node or a
// cluster.MachineAutoscaler. Before is nil for a creation, and After for a
// deletion. It must be refused if the live object is no longer Before.
type Step struct {
	Before, After metav1.Object
	// Note is what to tell the user. Bookkeeping has none.
	Note
	// ReliesOnMarks means a lower count, with marks to say which Machines it takes.
	// The Machine API watches sets and Machines apart, so time must pass between the two.
	ReliesOnMarks bool
}

// Object returns the object that the step writes.
func (s Step) Object() metav1.Object { return cmp.Or(s.Before, s.After) }

// A Note is a reason from this package's list, and a sentence.
type Note struct {
	Reason, Message string
}

func notef(reason, format string, args ...any) Note {
	return Note{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// A Decision is what to do next for one pool, and how the pool stands.
type Decision struct {
	// Steps are taken in order, up to the first that fails.
	Steps []Step
	Risk  Risk
	// Blocked means that a removal waits for something outside the pool, such as
	// a disruption budget, so the decision is worth taking again after a while.
	Blocked bool
	// Status has no transition times in its conditions.
	Status v1alpha1.WorkerPoolStatus
}

// Waiting returns what a decision is doing or waiting for, or the zero Note at rest.
func (d Decision) Waiting() Note {
	if c := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.PoolReconciling); c != nil &&
		c.Status == metav1.ConditionTrue {
		return Note{Reason: c.Reason, Message: c.Message}
	}
	return Note{}
}

// Decide returns the next steps for a pool. Pods, budgets and volumes matter
// only to a decision whose Risk is Checked, so a caller may leave them out of
// state, and decide again with them when it gets such a one.
func Decide(state *cluster.State, workerPool *v1alpha1.WorkerPool) Decision {
	return newPlanner(newPool(state, workerPool)).decide()
}

// A planner takes one decision. It runs the parts in their order, and each adds to the draft.
type planner struct {
	*pool
	*draft
}

func newPlanner(p *pool) planner { return planner{p, &draft{}} }

func (p planner) shaper() shaper { return shaper{p.pool, p.draft, nodeSettingsOf(p.WorkerPool)} }

func (p planner) decide() Decision {
	valid := resolver(p).resolve()
	p.findMachines()
	if valid && p.DeletionTimestamp == nil {
		sizer(p).size()
		if p.surge().grow(p.zones) {
			p.risk = Counted
		}
		p.shaper().shape()
		// Capacity moves only once everything says what the pool says.
		if len(p.steps) == 0 && len(p.problems) == 0 {
			p.move()
		}
	}
	return p.decision()
}

func (p planner) decision() Decision {
	return Decision{Steps: p.steps, Risk: p.risk, Blocked: p.blocked && len(p.steps) == 0, Status: reporter(p).status()}
}

// move takes the steps of the first concern that has any.
func (p planner) move() {
	if !p.setsCaughtUp() {
		return
	}
	remove := remover(p)
	shrink, replace := shrinker{remove}, replacer{remove}
	// A released Machine has the first claim on the room that its replacement brings.
	concerns := []func(){
		replace.undoReplacement, replace.dropNodeless, replace.removeReleased,
		shrink.shrink, shrink.rebalance, shrink.drainLeaving,
		replace.release, replace.replaceDown,
	}
	if p.Spec.Rollout.Paused {
		concerns = nil
	} else if obstacle := p.capacity.AROMinimum(targetsOf(p.allZones())); obstacle != nil && !p.unchecked {
		concerns, p.blocked = nil, true
		p.wait(obstacle.Reason, "%s", obstacle.Message)
	}
	for _, concern := range append(concerns, remove.unmark) {
		if concern(); len(p.steps) > 0 {
			p.risk = max(p.risk, Counted)
			return
		}
	}
}

// setsCaughtUp reports whether the Machine API has acted on all that the sets
// say. Until then it may be about to delete a Machine that looks like capacity,
// or to make one from a template that has been replaced.
func (p planner) setsCaughtUp() bool {
	for _, z := range p.allZones() {
		if z.set != nil &&
			(len(z.members) > z.count || z.set.Status.ObservedGeneration < z.set.Generation ||
				z.set.DeletionTimestamp != nil) {
			p.wait(ReasonWaitingForMachineAPI, "the Machine API has not caught up with MachineSet %s yet", z.setName)
			return false
		}
	}
	return true
}

// targetsOf gives the count that each set ends with, whether it is one of the zones' or not.
func targetsOf(zones []*zone) func(*machinev1.MachineSet) int {
	return func(set *machinev1.MachineSet) int {
		if i := slices.IndexFunc(zones, func(z *zone) bool { return z.setName == set.Name }); i >= 0 {
			return zones[i].target
		}
		return capacity.Replicas(set)
	}
}

// WithDefaults returns a copy of a pool with the CRD's defaults, which one read from a file lacks.
func WithDefaults(workerPool *v1alpha1.WorkerPool) *v1alpha1.WorkerPool {
	workerPool = workerPool.DeepCopy()
	spec := &workerPool.Spec
	spec.Role = cmp.Or(spec.Role, workerRole)
	spec.Rollout.Strategy = cmp.Or(spec.Rollout.Strategy, v1alpha1.RolloutOnDelete)
	spec.Rollout.MaxSurge = cmp.Or(spec.Rollout.MaxSurge, 1)
	spec.InstallerSets = cmp.Or(spec.InstallerSets, v1alpha1.InstallerSetsKeep)
	spec.DeletionPolicy = cmp.Or(spec.DeletionPolicy, v1alpha1.DeletionOrphan)
	return workerPool
}
