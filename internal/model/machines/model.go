// Package machines models the creation and deletion of Machines: by the Machine API, the cluster autoscaler, and
// daytwo's own WorkerPools and handover, whose decisions it simulates.
package machines

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for whatever sets the number of Machines.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{
		cluster.OperatorConfigs, cluster.WorkerPools, cluster.MachineSets, cluster.Machines, cluster.MachineAutoscalers,
		cluster.Infrastructures.AsContext(), cluster.Claims.AsContext(), cluster.Volumes.AsContext(),
		cluster.AROClusters.AsContext(),
	}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	if change.Replay {
		return model.Result{}
	}
	c, state := &forecast{Change: change}, *change.After
	// Each step updates the state for the next step.
	state.MachineSets = slices.Clone(state.MachineSets)
	c.After, c.State = &state, &state
	c.workerPools()
	c.machineSets()
	c.releasedMachines(c.FreedNodes())
	c.addNewNodes()
	return c.Result
}
