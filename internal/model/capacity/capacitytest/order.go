package capacitytest

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Reversed returns the state with its lists in reverse. A cache lists in any order and the API server by name, and a
// controller decides from both. So no decision may depend on the order.
func Reversed(state *cluster.State) *cluster.State {
	other := *state
	other.MachineSets, other.Machines = reversed(state.MachineSets), reversed(state.Machines)
	other.Nodes, other.Pods = reversed(state.Nodes), reversed(state.Pods)
	other.WorkerPools, other.MachineAutoscalers = reversed(state.WorkerPools), reversed(state.MachineAutoscalers)
	other.Budgets, other.MachineConfigPools = reversed(state.Budgets), reversed(state.MachineConfigPools)
	other.RolloutPolicies = reversed(state.RolloutPolicies)
	return &other
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}
