// Package machineconfig models the Machine Config Operator (MCO): the configs that it generates, what each pool then
// renders, and how that reaches the nodes. Its rules are in package mco.
package machineconfig

import (
	"cmp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model covers MachineConfigs, their pools, and the objects from which they are generated.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return append([]cluster.Kind{
		cluster.MachineConfigs, cluster.MachineConfigPools, cluster.MachineConfigurations,
		cluster.ClusterVersions.AsContext(), cluster.MachineOSConfigs.AsContext(), generators.PullSecret,
	}, generators.Kinds...)
}

// forecast holds the state of one call of Forecast.
type forecast struct {
	model.Change
	model.Result
	// origins holds, for each MachineConfig that changes, the objects that change it.
	origins map[string][]origin
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	c, state := &forecast{Change: change, origins: map[string][]origin{}}, *change.After
	c.After, c.State = &state, &state
	for _, e := range c.Changed(cluster.MachineConfigs) {
		c.origins[e.Name] = []origin{{object: cmp.Or(e.By, e.String()), source: e.Source}}
	}
	c.remakeStockPools()
	if c.Replay {
		c.generate()
	} else {
		c.machineConfigPools()
	}
	return c.Result
}

// remakeStockPools recreates a deleted master or worker pool, as OpenShift does.
func (c *forecast) remakeStockPools() {
	for _, pool := range mco.StockPools() {
		if e := c.EditOf(cluster.MachineConfigPools.ID("", pool.Name)); e != nil && e.Live != nil && e.After == nil {
			c.MarkUnknown(e.Source, "%s is no longer in the files. If that prunes it, its rendered configs go with "+
				"it before OpenShift makes it again; keep it from being pruned", e)
			c.After.MachineConfigPools = append(slices.Clip(c.After.MachineConfigPools), pool)
		}
	}
}

// Stock returns the state to assume when there is no cluster: the stock pools and configs, and no nodes.
func Stock(version mco.Version) *cluster.State {
	stock := &cluster.State{MachineConfigPools: mco.StockPools(), MachineConfigs: generators.Stock(version)}
	for _, pool := range stock.MachineConfigPools {
		// It stands in for all else that OpenShift itself puts on a node.
		stock.MachineConfigs = append(stock.MachineConfigs, mcfgv1.MachineConfig{
			ObjectMeta: metav1.ObjectMeta{
				Name: "00-" + pool.Name, Labels: map[string]string{mco.RoleLabel: pool.Name},
				Annotations: map[string]string{mco.GeneratedByAnnotation: "predicted"},
			},
			Spec: mcfgv1.MachineConfigSpec{
				Config: runtime.RawExtension{Raw: []byte(`{"ignition":{"version":"3.2.0"}}`)},
			},
		})
	}
	return stock
}
