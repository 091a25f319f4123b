package machineconfig

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Settle implements model.Settler.
func (Model) Settle(change model.Change) *cluster.State {
	c, state := &forecast{Change: change}, *change.After
	c.settlePolicy(&state)
	c.settlePools(&state)
	return &state
}

// settlePolicy marks the MachineConfiguration's status as stale if its spec changes, so that it is not used.
func (c *forecast) settlePolicy(state *cluster.State) {
	if !equality.Semantic.DeepEqual(configurationOf(c.Before).Spec, configurationOf(state).Spec) &&
		state.MachineConfiguration != nil {
		state.MachineConfiguration = state.MachineConfiguration.DeepCopy()
		state.MachineConfiguration.Generation = state.MachineConfiguration.Status.ObservedGeneration + 1
	}
}

// settlePools points each pool that changes at its new config, and marks its nodes as updated unless it is paused.
func (c *forecast) settlePools(state *cluster.State) {
	state.MachineConfigPools, state.Nodes = slices.Clone(state.MachineConfigPools), slices.Clone(state.Nodes)
	pools, nodes := object.ByName(state.MachineConfigPools), object.ByName(state.Nodes)
	for _, planned := range c.Earlier.Pools {
		if !planned.Changed || planned.Invalid || planned.Unreconcilable {
			continue
		}
		pool := pools[planned.Name]
		next, err := c.Renderer.Render(pool, c.After.MachineConfigs, c.releaseOf(pool, c.After))
		if err != nil {
			continue
		}
		if object.ByName(state.MachineConfigs)[next.Name] == nil {
			state.MachineConfigs = append(slices.Clip(state.MachineConfigs), next.MachineConfig())
		}
		pool.Spec.Configuration.Name, pool.Spec.Configuration.Source = next.Name, nil
		for _, name := range next.Sources {
			pool.Spec.Configuration.Source = append(pool.Spec.Configuration.Source, corev1.ObjectReference{Name: name})
		}
		if planned.Paused {
			continue
		}
		pool.Status.Configuration = pool.Spec.Configuration
		for _, name := range planned.Nodes {
			node := nodes[name]
			if node == nil {
				continue
			}
			node.ObjectMeta = *node.ObjectMeta.DeepCopy()
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, mco.CurrentConfigAnnotation, next.Name)
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, mco.DesiredConfigAnnotation, next.Name)
		}
	}
}
