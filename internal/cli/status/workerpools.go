package status

import (
	"cmp"
	"context"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

func workerPoolItems(ctx context.Context, source Source) ([]Item, error) {
	var pools v1alpha1.WorkerPoolList
	// WorkerPools concern the whole cluster, so -n does not apply.
	source.Namespace, source.HomeNamespace = "", machineapi.Namespace
	if err := source.listNamespaced(ctx, &pools); err != nil {
		return nil, err
	}
	var items []Item
	for i := range pools.Items {
		items = append(items, workerPoolItem(&pools.Items[i]))
	}
	var sets machinev1.MachineSetList
	err := source.List(ctx, &sets, client.InNamespace(machineapi.Namespace), client.HasLabels{v1alpha1.PoolLabel})
	state := &cluster.State{WorkerPools: pools.Items, MachineSets: sets.Items}
	for _, name := range workerpool.PoolsWithOrphanedSets(state) {
		items = append(items, leftBehindItem(name, workerpool.OrphanedSetsOf(state, name)))
	}
	return items, err
}

// leftBehindItem describes a deleted WorkerPool whose MachineSets still exist.
func leftBehindItem(name string, remains workerpool.OrphanedSets) Item {
	var names []string
	machines := 0
	for _, set := range remains.Sets() {
		names, machines = append(names, set.Name), machines+capacity.Replicas(set)
	}
	item := Item{Kind: "WorkerPool", Namespace: machineapi.Namespace, Name: name}
	left := safetext.Count(machines, "Machine") + " in " + safetext.Count(len(names), "MachineSet")
	if remains.DeletionStarted() {
		item.Level, item.State, item.Message =
			Working, "Deleting", "The pool was deleted with its nodes, and has "+left+" left."
		return item
	}
	item.Level, item.State, item.Message =
		Problem, "SetsLeftBehind", "The pool was deleted, and nothing manages its "+left+"."
	item.Remedy = "create the pool again, or delete the sets; or put the output of daytwo export workerpool " + name +
		" in Git, and run " + workerpool.UnlabelCommand(name)
	item.Details = names
	return item
}

func workerPoolItem(pool *v1alpha1.WorkerPool) Item {
	status := pool.Status
	item := Item{Kind: "WorkerPool", Namespace: pool.Namespace, Name: pool.Name, Level: OK}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.PoolReady)
	if ready == nil || status.ObservedGeneration != pool.Generation {
		item.Level, item.State, item.Message = Waiting, "Pending", "The operator has not seen this spec yet."
		item.Since = lastWritten(pool)
		return item
	}
	item.State, item.Message = ready.Reason, workerpool.WithoutWarning(ready.Message, status.Warnings)
	switch {
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.PoolStalled):
		item.Level, item.Remedy = Problem, fmt.Sprintf("oc describe workerpool %s -n %s", pool.Name, pool.Namespace)
	case ready.Status == metav1.ConditionTrue:
	case workerpool.UnderWay(ready.Reason):
		item.Level = Working
	case ready.Reason == workerpool.ReasonPaused:
		item.Level, item.Remedy = Waiting, workerpool.ResumeCommand(pool.Name)
	default:
		item.Level = Waiting
	}
	if item.Level != OK {
		item.Since = cmp.Or(status.Since, ready.LastTransitionTime).Time
	}
	if item.Level != OK && status.DesiredReplicas > 0 && ready.Reason != workerpool.ReasonNoAutoscaler {
		item.Progress = &Progress{Done: int(status.DoneReplicas), Total: int(status.DesiredReplicas)}
	}
	if upToDate := meta.FindStatusCondition(status.Conditions, v1alpha1.PoolUpToDate); upToDate != nil &&
		upToDate.Status == metav1.ConditionFalse {
		item.Details = append(item.Details, upToDate.Message)
	}
	for _, warning := range status.Warnings {
		item.Details = append(item.Details, "Warning: "+warning)
	}
	return item
}
