package explain

import (
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

func workerPoolOf(set *machinev1.MachineSet) string { return set.Labels[v1alpha1.PoolLabel] }

func editWorkerPool(pool *v1alpha1.WorkerPool) string {
	return command("oc edit workerpool -n %s %s", pool.Namespace, pool.Name)
}

func (q *explainer) explainWorkerPool(pool *v1alpha1.WorkerPool) Explanation {
	var ofSets []*Cause
	var machines []*machinev1.Machine
	for _, set := range inOrder(object.ByName(q.State.MachineSets)) {
		if workerPoolOf(set) == pool.Name {
			ofSets, machines = append(ofSets, q.setCauses(set)...), append(machines, q.capacity.Owned(set)...)
		}
	}
	// A rollout takes a Machine out of its set before it deletes it.
	for _, machine := range inOrder(object.ByName(q.State.Machines)) {
		if setOf(machine) == "" && machine.Labels[v1alpha1.PoolLabel] == pool.Name {
			ofSets, machines = append(ofSets, q.diagnose.machineCause(machine)), append(machines, machine)
		}
	}
	held := q.guardCause(rollout.WorkerPoolRef(pool.Name))
	causes := ranked(append([]*Cause{held, q.workerPoolCause(pool, machines, worst(OK, ranked(ofSets...)))},
		ofSets...)...)
	level := worst(OK, causes)
	e := newExplanation(Ref{KindWorkerPool, pool.Name}, level,
		replicaSummary(level, int(pool.Status.ReadyReplicas), int(pool.Status.DesiredReplicas)), causes)
	if c := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.PoolUpToDate); c != nil &&
		c.Status == metav1.ConditionFalse {
		e.Notes = append(e.Notes, quote(c.Message))
	}
	for _, warning := range pool.Status.Warnings {
		e.Notes = append(e.Notes, "Warning: "+quote(warning))
	}
	return e
}

// workerPoolCause returns a cause from the WorkerPool's conditions, unless its Machines already explain the problem.
// below is the most urgent level of those Machines.
func (q *explainer) workerPoolCause(pool *v1alpha1.WorkerPool, machines []*machinev1.Machine, below Level) *Cause {
	ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.PoolReady)
	if ready == nil || pool.Status.ObservedGeneration != pool.Generation {
		written := q.lastWrite("WorkerPool", pool, evidence.Content).Time
		return newCause(q.levelAfter(written, stepTimeout, Waiting), "NotSeen",
			"daytwo's operator has not seen the present spec of WorkerPool %s", pool.Name).
			remedy("See whether it runs, with the feature workerpools", "daytwo status")
	}
	message := quote(workerpool.WithoutWarning(ready.Message, pool.Status.Warnings))
	cause := newCause(Waiting, ready.Reason, "%s", message)
	switch {
	case ready.Status == metav1.ConditionTrue, ready.Reason == workerpool.ReasonMachineFailed && below == Problem:
		return nil
	case meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.PoolStalled):
		cause.Level = Problem
		return cause.remedy("Correct or revert the pool. Its nodes stay as they are meanwhile"+q.gitHint("WorkerPool",
			pool), editWorkerPool(pool))
	case workerpool.UnderWay(ready.Reason):
		cause.Level = Working
	case ready.Reason == workerpool.ReasonPaused:
		cause.remedy("Resume it"+q.gitHint("WorkerPool", pool), workerpool.ResumeCommand(pool.Name))
	case ready.Reason == capacity.ReasonPoolUpdating:
		cause.remedy("See how that pool stands", "daytwo explain")
	case ready.Reason == capacity.ReasonDisruptionBudget:
		for _, machine := range machines {
			if node := q.capacity.Node(machine); node != nil &&
				strings.Contains(strings.NewReplacer(";", " ", ",", " ").Replace(message)+" ", " node "+node.Name+" ") {
				return cause.because(q.diagnose.budgetCauses(node, ready.LastTransitionTime.Time)...)
			}
		}
	}
	return cause
}
