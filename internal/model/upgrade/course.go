package upgrade

import (
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// The codes of the warnings.
const (
	codeSkipsMinor     = "SkipsMinor"
	codeDowngrade      = "Downgrade"
	codeNotUpgradeable = "NotUpgradeable"
	codeNotOffered     = "NotOffered"
	codePoolPaused     = "PoolPaused"
	codePoolDegraded   = "PoolDegraded"
	codeRefuses        = "ReleaseRefuses"
	codeDiffers        = "ReleaseDiffers"
	codeForced         = "UpgradeForced"
)

// blocking holds the codes of the warnings that block an upgrade, including those from other models.
var blocking = []string{
	codeSkipsMinor, codeDowngrade, codeNotUpgradeable, codeNotOffered, codePoolPaused, codePoolDegraded, codeRefuses,
	"Invalid", "Unreconcilable", "WillDegrade", "Stalled", "BudgetBlocksDrain",
}

// Completed returns the upgrade with its blockers and differences, which it picks from a plan's warnings.
func Completed(u model.Upgrade, warnings []model.Note) *model.Upgrade {
	u.Steps, u.Blockers, u.Differences = append([]string{}, u.Steps...), []model.Note{}, []model.Note{}
	for _, note := range warnings {
		if slices.Contains(blocking, note.Code) {
			u.Blockers = append(u.Blockers, note)
		} else if note.Code == codeDiffers {
			u.Differences = append(u.Differences, note)
		}
	}
	return &u
}

// Progress models how an upgrade proceeds, and runs after the pools are planned. It handles no kind.
type Progress struct{}

// Kinds implements model.Model.
func (Progress) Kinds() []cluster.Kind { return nil }

// course is one call of Forecast.
type course struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Progress) Forecast(change model.Change) model.Result {
	if change.Earlier.Upgrade == nil {
		return model.Result{}
	}
	c := &course{Change: change}
	c.Upgrade = new(*change.Earlier.Upgrade)
	c.differences()
	if slices.ContainsFunc(c.Earlier.Rewrites, func(r model.Rewrite) bool {
		return cluster.ClusterVersions.Includes(r.Cause.ID)
	}) {
		c.steps()
		c.heldPools()
	}
	return c.Result
}

func (c *course) steps() {
	var together, later []string
	lifted := func(name string) bool {
		return slices.ContainsFunc(c.After.MachineConfigPools, func(p mcfgv1.MachineConfigPool) bool {
			return p.Name == name && rollout.ResumesForUpgrade(&p)
		})
	}
	for _, pool := range c.Earlier.Pools {
		switch {
		case len(pool.Nodes) == 0 && !c.Assumed:
		case pool.Paused && !lifted(pool.Name):
			later = append(later, pool.Name)
		default:
			together = append(together, pool.Name)
		}
	}
	pools := func(names []string) string {
		return safetext.Plural(len(names), "pool ", "pools ") + safetext.List(names, 2*model.MaxListed)
	}
	c.Upgrade.Steps = []string{"the control plane and the other operators update, which reboots no node"}
	if len(together) > 0 {
		c.Upgrade.Steps = append(c.Upgrade.Steps,
			fmt.Sprintf("the Machine Config Operator comes last, and updates %s%s",
				pools(together), safetext.Plural(len(together), "", " side by side, each in its own order")))
	}
	if len(later) > 0 {
		c.Upgrade.Steps = append(c.Upgrade.Steps,
			pools(later)+safetext.Plural(len(later), " follows", " follow")+" once resumed")
	}
}

func (c *course) heldPools() {
	members := mco.Assign(c.After.MachineConfigPools, c.After.Nodes)
	for i := range c.After.MachineConfigPools {
		pool := &c.After.MachineConfigPools[i]
		source, nodes := c.SourceOf(cluster.MachineConfigPools, pool.Name), members.Nodes[pool.Name]
		switch {
		case !pool.Spec.Paused, rollout.ResumesForUpgrade(pool):
		case !mco.IsCustom(pool.Name) && pool.Name != mco.Worker:
			c.WarnOfHarm(codePoolPaused, source, "pool %s is paused, so the upgrade cannot complete, "+
				"and the operator machine-config degrades; resume it first", pool.Name)
		case len(nodes) > 0 || c.Assumed:
			c.WarnOfHarm(codePoolPaused, source, "pool %s is paused. The upgrade completes without it, "+
				"and its nodes keep the old release until it is resumed", pool.Name)
		}
		if why := degradation(pool, nodes); why != "" {
			c.WarnOfHarm(codePoolDegraded, source,
				"pool %s is degraded (%s), and an upgrade completes only while none is; fix it first", pool.Name, why)
		}
	}
}

// degradation names the conditions and nodes that make a pool degraded, or returns "".
func degradation(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) string {
	var signs []string
	for _, condition := range pool.Status.Conditions {
		if strings.HasSuffix(string(condition.Type), "Degraded") && condition.Status == corev1.ConditionTrue {
			signs = append(signs, string(condition.Type)+"=True")
		}
	}
	for i := range nodes {
		if mco.StateOf(&nodes[i]).Degraded() {
			signs = append(signs, "node "+nodes[i].Name)
		}
	}
	return safetext.List(model.Sorted(signs), model.MaxListed)
}
