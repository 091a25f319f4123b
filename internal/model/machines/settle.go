package machines

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Settle implements model.Settler. It gives each set that changes as many Machines as it asks for.
func (Model) Settle(change model.Change) *cluster.State {
	c, state := &forecast{Change: change}, new(*change.After)
	f := (&setChanges{forecast: c, live: capacity.New(c.Before)}).newFuture(c.Before, nil)
	view, all, surplus := capacity.New(state), object.ByName(state.MachineSets), sets.New[string]()
	var machines []machinev1.Machine
	var nodes []corev1.Node
	for _, planned := range c.Earlier.MachineSets {
		set := all[planned.Name]
		if set == nil {
			continue
		}
		extra := len(view.Members(set)) - capacity.Replicas(set)
		going, _ := view.ScaleIn(set, extra)
		for _, machine := range going {
			surplus.Insert(machine.Name)
		}
		pattern := f.nodeFor(set)
		for range min(-extra, maxFutureNodes-f.simulated) {
			machine, node := f.simulateMachine(set, pattern)
			machines, nodes = append(machines, machine), append(nodes, node)
		}
	}
	state.Machines = slices.DeleteFunc(slices.Clone(state.Machines), func(m machinev1.Machine) bool {
		return surplus.Has(m.Name)
	})
	left, gone := object.ByName(state.Machines), sets.New[string]()
	for i := range c.Before.Machines {
		if machine := &c.Before.Machines[i]; left[machine.Name] == nil && machine.Status.NodeRef != nil {
			gone.Insert(machine.Status.NodeRef.Name)
		}
	}
	state.Machines = append(state.Machines, machines...)
	state.Nodes = append(slices.DeleteFunc(slices.Clone(state.Nodes), func(n corev1.Node) bool {
		return gone.Has(n.Name)
	}), nodes...)
	return state
}
