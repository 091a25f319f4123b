package workerpool

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// A pool has no finalizer, since one would make an uninstall hang whenever the operator is not there to remove it. Its
// nodes are deleted after the pool, and only if the pool's last state before its deletion confirms that.

const deletedWithConsent = "its pool was deleted, with confirmation"

// DeletesNodes reports whether deleting the pool, as it is, removes its nodes.
func DeletesNodes(workerPool *v1alpha1.WorkerPool) bool {
	return workerPool.Namespace == Namespace && workerPool.Spec.DeletionPolicy == v1alpha1.DeletionDelete &&
		object.IsYes(workerPool.Annotations[v1alpha1.ConfirmDeleteAnnotation])
}

// OrphanedSets are what a deleted pool has left behind.
type OrphanedSets struct {
	sets    []*machinev1.MachineSet
	records []record
	// Confirmed is a resource version at which the pool's deletion was confirmed,
	// or "". It says where to look for the pool's last state, and proves nothing by itself.
	Confirmed string
}

// OrphanedSetsOf finds the MachineSets that a pool of that name has left behind.
func OrphanedSetsOf(state *cluster.State, poolName string) OrphanedSets {
	var remains OrphanedSets
	for _, set := range sortedByName(state.MachineSets) {
		if set.Namespace != Namespace || set.Labels[v1alpha1.PoolLabel] != poolName || set.DeletionTimestamp != nil {
			continue
		}
		// A set whose record cannot be read is not known to be the pool's, and stays.
		if r, own, _ := recordOf(set); own {
			remains.sets, remains.records = append(remains.sets, set), append(remains.records, r)
			remains.Confirmed = cmp.Or(remains.Confirmed, r.Confirmed)
		}
	}
	return remains
}

// DeletingPools names the pools that are gone, and whose nodes are being removed or may be about to be.
func DeletingPools(state *cluster.State) []string {
	return filter(PoolsWithOrphanedSets(state), func(name string) bool {
		return slices.ContainsFunc(OrphanedSetsOf(state, name).records, func(r record) bool {
			return r.DeletionStarted || r.Confirmed != ""
		})
	})
}

// PoolsWithOrphanedSets names the pools that are gone, and still have sets.
func PoolsWithOrphanedSets(state *cluster.State) []string {
	names := sets.New[string]()
	for i := range state.MachineSets {
		if _, own, _ := recordOf(&state.MachineSets[i]); own && state.MachineSets[i].DeletionTimestamp == nil {
			names.Insert(state.MachineSets[i].Labels[v1alpha1.PoolLabel])
		}
	}
	for i := range state.WorkerPools {
		if pool := &state.WorkerPools[i]; pool.Namespace == Namespace {
			names.Delete(pool.Name)
		}
	}
	return sets.List(names)
}

// Sets returns the MachineSets among the remains.
func (r OrphanedSets) Sets() []*machinev1.MachineSet { return r.sets }

// DeletionStarted reports whether the removal of the nodes has been decided. Every set must record that, because a
// later pool of the same name may have failed to clear the record of one set.
func (r OrphanedSets) DeletionStarted() bool {
	return len(r.sets) > 0 && !slices.ContainsFunc(r.records, func(of record) bool { return !of.DeletionStarted })
}

// StartDeletion returns the steps that record the decision on the sets. The removal may take days, and the API server
// keeps the pool's last state only for minutes.
func (r OrphanedSets) StartDeletion() []Step {
	var steps []Step
	for i, set := range r.sets {
		if next := r.records[i]; !next.DeletionStarted {
			after := set.DeepCopy()
			next.DeletionStarted = true
			next.storeOn(after)
			steps = append(steps, Step{Before: set, After: after})
		}
	}
	return steps
}

// DecideDeletion returns the next steps for the remains of a deleted pool: none unless DeletionStarted is true. It
// reads what Decide reads, and removes nodes with the same checks.
func DecideDeletion(state *cluster.State, poolName string) Decision {
	remains := OrphanedSetsOf(state, poolName)
	if !remains.DeletionStarted() {
		return Decision{}
	}
	return newPlanner(deletedPool(state, poolName)).removeAll(remains)
}

func deletedPool(state *cluster.State, poolName string) *pool {
	p := newPool(state, &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: poolName}})
	p.deleted = true
	return p
}

// removeAll removes a deleted pool's Machines and sets, by treating every zone as one that has left the pool.
func (p planner) removeAll(remains OrphanedSets) Decision {
	for i, set := range remains.sets {
		p.leaving = append(p.leaving, &zone{setName: set.Name, set: set, record: remains.records[i]})
	}
	p.findMachines()
	occupied := false
	for _, z := range p.leaving {
		z.otherScaler = p.otherScalerOf(z)
		occupied = occupied || z.count+len(z.machines())+len(z.deleting) > 0 ||
			z.set != nil && len(p.capacity.Owned(z.set)) > 0
	}
	switch p.updater().updateAutoscalers(); {
	case len(p.steps) > 0:
	case occupied:
		p.removeOrReplace()
	default:
		// The sets are deleted last, as their records let a restarted operator continue.
		for _, set := range remains.sets {
			p.write(set, nil, notef(ReasonSetDeleted, "deleted MachineSet %s: %s", set.Name, deletedWithConsent))
		}
	}
	p.risk = max(p.risk, Counted)
	return p.decision()
}

// CancelDeletion returns the steps that clear a deletion's confirmation from the sets, so that their nodes are kept for
// good.
func (r OrphanedSets) CancelDeletion(why string) []Step {
	var steps []Step
	for i, set := range r.sets {
		if next := r.records[i]; next.Confirmed != "" || next.DeletionStarted {
			after := set.DeepCopy()
			next.Confirmed, next.DeletionStarted = "", false
			next.storeOn(after)
			steps = append(steps, Step{
				Before: set, After: after,
				Note: notef(ReasonNodesKept, "kept MachineSet %s and its nodes: %s", set.Name, why),
			})
		}
	}
	return steps
}
