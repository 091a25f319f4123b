package machineconfig

import (
	"fmt"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// CompareRenders compares daytwo's render of each pool with the cluster's. The state was read at the given time.
func CompareRenders(state *cluster.State, at time.Time) []mco.Comparison {
	version, pools := runningVersion(state), state.MachineConfigPools
	renderer := mco.NewRenderer(version)
	blocked := generators.Apply(generators.Input{
		Version: version, Before: state.Generators, After: state.Generators,
		PoolsBefore: pools, Pools: pools, Configs: state.MachineConfigs,
	}).BlockedBefore
	var all []mco.Comparison
	for i := range pools {
		all = append(all, compareRender(renderer, state, &pools[i], blocked, at))
	}
	return all
}

// runningVersion returns the modelled release that is nearest to the cluster's.
func runningVersion(state *cluster.State) mco.Version {
	version, err := mco.RunningVersion(state.ClusterVersion)
	if err != nil {
		return mco.Newest
	}
	version, _ = version.Nearest()
	return version
}

func compareRender(
	r *mco.Renderer, state *cluster.State, pool *mcfgv1.MachineConfigPool,
	blocked map[string]generators.Note, at time.Time,
) mco.Comparison {
	c := r.Compare(pool, mco.LiveConfigs{Configs: state.MachineConfigs, Written: state.Written, At: at})
	_, waits := blocked[pool.Name]
	undecided := mco.Comparison{Pool: pool.Name, Agreement: mco.Undecided}
	switch {
	case c.Agreement != mco.Differs:
		return c
	case waits:
		undecided.Reason = "its render waits for a KubeletConfig or ContainerRuntimeConfig that is refused"
	case rollout.Upgrading(state.ClusterVersion):
		undecided.Reason = "an upgrade is under way, so either release may have rendered it"
	case state.ClusterVersion == nil:
		undecided.Reason = "the cluster's release is not known"
	default:
		return c
	}
	return undecided
}

// checkRender reports a pool whose rendered config differs from what daytwo renders. A change to that pool's inputs is
// then unknown. Any other change only gets a warning, so that one such pool does not hold every commit.
func (p *poolPlan) checkRender() {
	if p.ReadAt.IsZero() || p.live == nil {
		return
	}
	renderer := p.Renderer
	if p.OtherRelease {
		renderer = mco.NewRenderer(runningVersion(p.Before))
	} else if p.renderMatches() {
		return
	}
	c := compareRender(renderer, p.Before, p.live, p.generated.BlockedBefore, p.ReadAt)
	if c.Agreement != mco.Differs {
		return
	}
	var subjects []string
	for _, change := range c.Changes {
		subjects = append(subjects, change.Name)
	}
	how := "differs from the cluster's in " + safetext.List(subjects, model.MaxListed)
	if c.Err != nil {
		how = fmt.Sprintf("fails where the cluster's does not (%v)", c.Err)
	}
	const message = "pool %s: daytwo's render of its present MachineConfigs %s, so what %s does to it is not known; " +
		"run daytwo doctor"
	if len(p.inputs) > 0 {
		p.MarkUnknown("", message, p.Name, how, "this change")
	} else {
		p.Warn("RenderDiffers", "", message, p.Name, how, "a change to them")
	}
}

// renderMatches is a shortcut for the usual case: it compares the two renders that the plan has already cached.
func (p *poolPlan) renderMatches() bool {
	own, target := p.renderedBefore(p.Name), p.load(p.live.Spec.Configuration.Name)
	return own != nil && target != nil && mco.Equal(own, target)
}
