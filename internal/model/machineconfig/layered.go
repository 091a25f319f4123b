package machineconfig

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/layering"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// start is what a node runs before its update.
type start struct {
	config *mco.Config
	// otherImage is set if the node runs a different OS image than its pool does, even if their configs are equal.
	otherImage bool
}

// changesImage reports whether a node comes from another pool, and one of the two pools builds its own image.
func (p *poolPlan) changesImage(node string) bool {
	from := p.was.members.Pool[node]
	return from != p.Name && (slices.Contains(p.was.layered, from) || slices.Contains(p.is.layered, p.Name))
}

// update is like mco.Update, but also counts the change of OS image that on-cluster layering causes.
func (p *poolPlan) update(from start, next *mco.Config) mco.Outcome {
	builds := slices.Contains(p.is.layered, p.Name) && layering.BuildsEveryConfig(p.Version) &&
		!mco.Equal(from.config, next)
	if builds || from.otherImage {
		next = next.Rewritten([]mco.Subject{mco.OSImage})
	}
	return mco.Update(p.is.rules, from.config, next)
}

// describeBuild describes the cause if it is an OS image that the cluster builds, and reports whether it is.
func describeBuild(cause *model.Cause, prev, next *mco.Config) bool {
	if cause.Subject != mco.OSImage || prev.OSImageURL != next.OSImageURL {
		return false
	}
	cause.Details = append(cause.Details,
		"a pool with a MachineOSConfig builds its own image, and a node reboots into or out of it")
	return true
}
