// Package layering models on-cluster image builds: a pool with a MachineOSConfig boots an image that the cluster
// builds.
package layering

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for MachineOSConfigs.
type Model struct{}

const rebuildAnnotation = "machineconfiguration.openshift.io/rebuild"

type osConfig struct {
	Spec struct {
		Pool struct {
			Name string `json:"name"`
		} `json:"machineConfigPool"`
	} `json:"spec"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{cluster.MachineOSConfigs} }

// Forecast implements model.Model. Any change of the spec starts a build, so no field is unknown.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, m := range model.Decoded[osConfig](&c, &r, cluster.MachineOSConfigs) {
		if m.Was != nil && (m.Is == nil || m.Was.Spec != m.Is.Spec) {
			reimage(&c, &r, m.Edit, m.Was.Spec.Pool.Name, "the nodes go back to the release's own image")
		}
		if m.Is != nil && (m.Was == nil || m.AddsAnnotation(rebuildAnnotation) || len(m.ChangedSettings()) > 0) {
			reimage(&c, &r, m.Edit, m.Is.Spec.Pool.Name, "the cluster builds a new image first")
		}
	}
	return r
}

func reimage(c *model.Change, r *model.Result, e model.Edit, pool, detail string) {
	switch {
	case object.ByName(c.After.MachineConfigPools)[pool] != nil:
		r.Rewrites = append(r.Rewrites, model.Rewrite{
			Cause: e, Subject: mco.OSImage, Detail: detail, Pools: []string{pool},
		})
	case c.Assumed:
		r.MarkUnknown(e.Source,
			"%s is for the pool %q, which no file defines. If the cluster has it, its nodes reboot; give --snapshot", e,
			pool)
	case e.After != nil:
		r.Warn("SelectsNoPool", e.Source,
			"%s builds nothing, as there is no pool %q; set spec.machineConfigPool.name to one", e, pool)
	}
}

// Pools names the pools that build their own image. A snapshot of format 1 has their names, but no MachineOSConfig.
func Pools(state *cluster.State) []string {
	pools := slices.Clone(state.LayeredPools)
	for _, config := range model.Objects[osConfig](state, cluster.MachineOSConfigs) {
		pools = append(pools, config.Spec.Pool.Name)
	}
	return pools
}

// BuildsEveryConfig reports whether a release builds for any new config. Later ones build only for the OS image, the
// kernel, its arguments and extensions, which reboot a node in any pool.
func BuildsEveryConfig(v mco.Version) bool { return !v.AtLeast(4, 20) }
