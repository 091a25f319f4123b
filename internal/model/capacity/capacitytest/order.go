package capacitytest

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Reversed returns the state with its lists in reverse. A cache lists in any order and the API server by name, and a
// controller acts only when the decisions from both agree. So no decision may depend on the order.
func Reversed(state *cluster.State) *cluster.State {
	other := *state
	other.MachineSets, other.Machines = reversed(state.MachineSets), reversed(state.Machines)
	other.Nodes, other.Pods = reversed(state.Nodes), reversed(state.Pods)
	other.WorkerPools, other.MachineAutoscalers = reversed(state.WorkerPools), reversed(state.MachineAutoscalers)
	return &other
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}
