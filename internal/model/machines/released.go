package machines

import (
	"cmp"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

var (
	autoscalerFreed = model.Harm{
		Code: "AutoscalerFreed", Action: model.Delete, Phrase: "the autoscaler may delete Machines",
	}
	deletionFreed = model.Harm{
		Code: "DeletionFreed", Action: model.Delete, Phrase: "a waiting deletion of Machines goes ahead",
	}
)

// keepNodeAnnotation keeps the cluster autoscaler from removing a node, if it is exactly "true".
const keepNodeAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// autoscalerMarks are the annotations that OpenShift keeps on a set for as long as a MachineAutoscaler targets it.
var autoscalerMarks = []string{
	"autoscaling.openshift.io/machineautoscaler",
	"machine.openshift.io/cluster-api-autoscaler-node-group-min-size",
	"machine.openshift.io/cluster-api-autoscaler-node-group-max-size",
}

// releasedMachines adds the Machines that the operator, the Machine API and the autoscaler are now free to delete.
func (c *forecast) releasedMachines(freed map[string]string) {
	edits, source := c.Changed(cluster.MachineAutoscalers, cluster.OperatorConfigs, cluster.MachineSets,
		cluster.WorkerPools, cluster.Nodes), ""
	if len(edits) == 0 && len(freed) == 0 {
		return
	}
	for _, e := range edits {
		source = cmp.Or(source, e.Source)
	}
	c.freedAutoscalers(source)
	if c.Assumed {
		return
	}
	c.freedDeletions(freed)
	unmarked := c.unmarkSets()
	if operatorActs(c.After) {
		live, wanted := object.ByName(c.Before.WorkerPools), object.ByName(c.After.WorkerPools)
		for i := range c.After.WorkerPools {
			if pool := &c.After.WorkerPools[i]; live[pool.Name] != nil && len(workerpool.Validate(pool)) == 0 {
				c.freedWorkerPool(pool.Name, freed, source)
			}
		}
		for _, name := range workerpool.DeletingPools(c.Before) {
			if wanted[name] == nil {
				c.freedWorkerPool(name, freed, source)
			}
		}
	}
	if (unmarked || len(freed) > 0) && !handover.FeatureDisabled(c.Before.OperatorConfig) {
		c.freedHandover(source)
	}
}

func operatorActs(state *cluster.State) bool {
	return state.OperatorConfig == nil ||
		cmp.Or(state.OperatorConfig.Spec.ManagementState, v1alpha1.Managed) == v1alpha1.Managed
}

func autoscalerOf(state *cluster.State, set string) *cluster.MachineAutoscaler {
	var lowest *cluster.MachineAutoscaler
	for i := range state.MachineAutoscalers {
		if a := &state.MachineAutoscalers[i]; a.Spec.ScaleTargetRef.Name == set &&
			(lowest == nil || a.Spec.MinReplicas < lowest.Spec.MinReplicas) {
			lowest = a
		}
	}
	return lowest
}

// unmarkSets removes autoscalerMarks from the sets that lose their autoscaler, as OpenShift will. It reports whether
// there are any.
func (c *forecast) unmarkSets() (found bool) {
	c.After.MachineSets = slices.Clone(c.After.MachineSets)
	for i := range c.After.MachineSets {
		if set := &c.After.MachineSets[i]; autoscalerOf(c.Before, set.Name) != nil &&
			autoscalerOf(c.After, set.Name) == nil {
			set.Annotations, found = maps.Clone(set.Annotations), true
			maps.DeleteFunc(set.Annotations, func(key, _ string) bool { return slices.Contains(autoscalerMarks, key) })
		}
	}
	return found
}

// freedAutoscalers warns of the sets that the cluster autoscaler may now scale lower than before.
func (c *forecast) freedAutoscalers(source string) {
	live, sets := capacity.New(c.Before), object.ByName(c.After.MachineSets)
	floor := func(state *cluster.State, set *machinev1.MachineSet) int {
		autoscaler, nodes, kept := autoscalerOf(state, set.Name), object.ByName(state.Nodes), 0
		if autoscaler == nil {
			return capacity.Replicas(set)
		}
		for _, machine := range live.Members(set) {
			if node := live.Node(machine); node != nil && nodes[node.Name] != nil &&
				nodes[node.Name].Annotations[keepNodeAnnotation] == "true" {
				kept++
			}
		}
		return min(capacity.Replicas(set), max(int(autoscaler.Spec.MinReplicas), kept))
	}
	for i := range c.Before.MachineSets {
		old := &c.Before.MachineSets[i]
		set := sets[old.Name]
		if set == nil || autoscalerOf(c.After, set.Name) == nil {
			continue
		}
		if was, is := min(floor(c.Before, old), capacity.Replicas(set)), floor(c.After, set); is < was {
			c.Disrupt(autoscalerFreed, source,
				"the cluster autoscaler had to leave MachineSet %s %s, and may now take it down to %d",
				set.Name, safetext.Count(was, "Machine"), is)
		}
	}
}

// freedDeletions warns of the Machines that are being deleted, and whose drain a budget no longer blocks.
func (c *forecast) freedDeletions(freed map[string]string) {
	for i := range c.Before.Machines {
		machine := &c.Before.Machines[i]
		if node := machine.Status.NodeRef; machine.DeletionTimestamp != nil && node != nil && freed[node.Name] != "" {
			c.Disrupt(deletionFreed, "", "Machine %s is being deleted, and %s no longer blocks its drain", machine.Name,
				freed[node.Name])
		}
	}
}

// freedWorkerPool adds what a pool does after the change, and could not have done without it.
func (c *forecast) freedWorkerPool(name string, freed map[string]string, source string) {
	anyway := map[string]bool{}
	if operatorActs(c.Before) {
		blocked := false
		for _, set := range c.outlookOf(c.Before, name).Sets {
			for _, machine := range set.Deleted {
				anyway[machine.Name] = true
				blocked = blocked || machine.Status.NodeRef != nil && freed[machine.Status.NodeRef.Name] != ""
			}
		}
		if blocked {
			clear(anyway)
		}
	}
	// If the pool itself is edited, c.After already includes the result of its work, and little is left here.
	outlook := c.outlookOf(c.After, name)
	for i := range outlook.Sets {
		set := &outlook.Sets[i]
		set.Deleted = slices.DeleteFunc(set.Deleted, func(m *machinev1.Machine) bool { return anyway[m.Name] })
	}
	outlook.Sets = slices.DeleteFunc(outlook.Sets, func(set workerpool.SetOutlook) bool {
		return len(set.Deleted) == 0
	})
	if len(outlook.Sets) == 0 && operatorActs(c.Before) {
		return
	}
	e, relabelled := model.Edit{ID: cluster.WorkerPools.ID("", name), Source: source}, len(c.Relabelled)
	if c.applyOutlook(e, outlook); len(c.Relabelled) > relabelled {
		c.MarkUnknown(source, "%s goes on to relabel its nodes, which may move them to another MachineConfigPool", e)
	}
}

func (c *forecast) outlookOf(state *cluster.State, name string) workerpool.ForecastResult {
	pool := object.ByName(state.WorkerPools)[name]
	if pool == nil || pool.DeletionTimestamp != nil && workerpool.DeletesNodes(pool) {
		return workerpool.ForecastDeletion(state, name)
	}
	return workerpool.Forecast(state, pool, c.newNodes())
}

// freedHandover adds the removals that the plan does not list yet.
func (c *forecast) freedHandover(source string) {
	s := &setChanges{forecast: c, live: capacity.New(c.Before), cause: source}
	known, _ := s.outlook(c.Before, nil)
	after, future := s.outlook(c.After, nil)
	for _, set := range c.MachineSets {
		known.Removals = append(known.Removals, slices.Repeat([]handover.Removal{{Set: set.Name}}, set.Delete)...)
	}
	s.addRemovals(known, after, future)
}
