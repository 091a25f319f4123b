package plan

import (
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/autoscaler"
	"github.com/daytwo-dev/daytwo/internal/model/baremetal"
	"github.com/daytwo-dev/daytwo/internal/model/compliance"
	"github.com/daytwo-dev/daytwo/internal/model/controlplane"
	"github.com/daytwo-dev/daytwo/internal/model/drivers"
	"github.com/daytwo-dev/daytwo/internal/model/healthcheck"
	"github.com/daytwo-dev/daytwo/internal/model/hosted"
	"github.com/daytwo-dev/daytwo/internal/model/kata"
	"github.com/daytwo-dev/daytwo/internal/model/kernelmodules"
	"github.com/daytwo-dev/daytwo/internal/model/layering"
	"github.com/daytwo-dev/daytwo/internal/model/machineconfig"
	"github.com/daytwo-dev/daytwo/internal/model/machines"
	"github.com/daytwo-dev/daytwo/internal/model/maintenance"
	"github.com/daytwo-dev/daytwo/internal/model/network"
	"github.com/daytwo-dev/daytwo/internal/model/nmstate"
	"github.com/daytwo-dev/daytwo/internal/model/nodes"
	"github.com/daytwo-dev/daytwo/internal/model/numa"
	"github.com/daytwo-dev/daytwo/internal/model/olm"
	"github.com/daytwo-dev/daytwo/internal/model/rolloutpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/scheduler"
	"github.com/daytwo-dev/daytwo/internal/model/sriov"
	"github.com/daytwo-dev/daytwo/internal/model/upgrade"
	"github.com/daytwo-dev/daytwo/internal/model/virtualization"
	"github.com/daytwo-dev/daytwo/internal/model/workloads"
)

// models lists every model, in the order in which they run. Each sees what earlier ones write. So operators that work
// through the Machine API or the MCO come before those two, and models that select nodes come after all that relabel
// nodes.
var models = []model.Model{
	nodes.Model{},
	scheduler.Model{},
	maintenance.Model{},
	network.Model{},
	controlplane.Model{},
	baremetal.Model{},
	healthcheck.Model{},
	olm.Model{},
	compliance.Model{},
	virtualization.Model{},
	numa.Model{},
	layering.Model{},
	hosted.Model{},
	autoscaler.Model{},
	machines.Model{},
	sriov.Model{},
	nmstate.Model{},
	healthcheck.NodeModel{},
	kata.Model{},
	drivers.Model{},
	kernelmodules.Model{},
	rolloutpolicy.Model{},
	upgrade.Model{},
	machineconfig.Model{},
	upgrade.Progress{},
	workloads.Model{},
}
