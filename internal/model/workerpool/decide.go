// Package workerpool decides what a WorkerPool means for a cluster's MachineSets, Machines and Nodes. The reconciler
// carries the decisions out and plan simulates them, so the two cannot disagree. It has no client and no clock, and
// never modifies its input.
//
// All progress is read back from the objects themselves. Any prefix of a decision's steps therefore leaves a state from
// which the next decision can continue.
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

// Risk says how fresh the data behind a step must be.
type Risk int

const (
	// Safe steps may be based on a cache, as their precondition catches a stale read.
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
	// ReliesOnMarks is set if the step lowers replicas and delete-machine annotations choose the Machines. The Machine
	// API watches sets and Machines separately, so the step must wait a while after the annotations.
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

// A Decision is what to do next for one pool, and the pool's status.
type Decision struct {
	// Steps are taken in order, up to the first that fails.
	Steps []Step
	Risk  Risk
	// Blocked means that a removal waits for something outside the pool, such as a disruption budget, so the caller
	// should decide again after a while.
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

// Decide returns the next steps for a pool. Pods, budgets and volumes matter only to a decision whose Risk is Checked,
// so a caller may leave them out of state, and call again with them if it gets such a decision.
func Decide(state *cluster.State, workerPool *v1alpha1.WorkerPool) Decision {
	return newPlanner(newPool(state, workerPool)).decide()
}

// A planner makes one decision. It runs the stages in order, and each adds to the draft.
type planner struct {
	*pool
	*draft
}

func newPlanner(p *pool) planner { return planner{p, &draft{}} }

func (p planner) updater() updater { return updater{p.pool, p.draft, nodeSettingsOf(p.WorkerPool)} }

func (p planner) decide() Decision {
	valid := resolver(p).resolve()
	p.findMachines()
	if valid && p.DeletionTimestamp == nil {
		sizer(p).size()
		if p.surge().grow(p.zones) {
			p.risk = Counted
		}
		p.updater().update()
		// Machines are removed or replaced only once all objects match the pool's spec.
		if len(p.steps) == 0 && len(p.problems) == 0 {
			p.removeOrReplace()
		}
	}
	return p.decision()
}

func (p planner) decision() Decision {
	return Decision{Steps: p.steps, Risk: p.risk, Blocked: p.blocked && len(p.steps) == 0, Status: reporter(p).status()}
}

// removeOrReplace tries each way to remove or replace Machines in order of priority, until one yields steps.
func (p planner) removeOrReplace() {
	if !p.setsCaughtUp() {
		return
	}
	remove := remover(p)
	shrink, replace := shrinker{remove}, replacer{remove}
	// When a replacement adds capacity, the released Machine is removed before any other.
	concerns := []func(){
		replace.undoReplacement, replace.dropNodeless, replace.removeReleased,
		shrink.shrink, shrink.rebalance, shrink.drainLeaving,
		replace.release, replace.deleteNotReady,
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

// setsCaughtUp reports whether the Machine API has acted on every set's current spec. Until then it may be about to
// delete a Machine that looks like capacity, or to create one from a template that has been replaced.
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

// targetsOf returns a function that gives any set's final replicas: its zone's target, or else its current replicas.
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
