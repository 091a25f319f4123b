package plan

import (
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// checkUnreadKinds marks as unknown each kind that could not be read and that this change depends on.
func (c *change) checkUnreadKinds() {
	for _, read := range c.Before.Unread {
		if missing := c.unknownWithout(read.Kind); missing != "" {
			c.MarkUnknown("", "%s: %s", missing, read.Why())
		}
	}
}

// unknownWithout says what cannot be known without the kind, or returns "" if this change does not need it.
func (c *change) unknownWithout(kind string) string {
	edited := func(kinds ...string) bool {
		return slices.ContainsFunc(c.Edits, func(e model.Edit) bool { return slices.Contains(kinds, e.Kind) })
	}
	generators := slices.ContainsFunc(c.Edits, model.Edit.Generates)
	machines := edited("MachineSet", "Machine", "WorkerPool", "MachineAutoscaler", "OperatorConfig")
	configs := len(c.Relabelled)+len(c.Rewrites) > 0 || generators ||
		edited("MachineConfig", "MachineConfigPool", "MachineConfiguration", "Node")
	when := func(condition bool, missing string) string {
		if condition {
			return missing
		}
		return ""
	}
	if c.operatorNeeds(kind) {
		return "what the cluster's " + kind + " objects mean for this change"
	} else if strings.Contains(kind, ".") {
		return ""
	}
	drains := len(c.Drained()) > 0
	switch kind {
	case "Pod":
		return when(drains || machines, "which workloads a drain disrupts, and whether PodDisruptionBudgets block it")
	case "PodDisruptionBudget":
		return when(drains, "whether PodDisruptionBudgets block a drain")
	case "PersistentVolume", "PersistentVolumeClaim":
		return when(drains && (machines || c.Upgrade != nil), "whether pods with volumes fit on the nodes that stay")
	case "MachineSet", "Machine", "WorkerPool", "MachineAutoscaler", cluster.BootImagesRead:
		return when(machines, "which Machines come and go")
	case "RolloutPolicy":
		return when(edited(kind), "what an edit of a RolloutPolicy lets go ahead")
	case "DrainOverride":
		return when(slices.ContainsFunc(c.Pools, func(p Pool) bool { return p.Drain && !p.Reboot }),
			"whether the drain for registries is switched off")
	case "ConfigMap":
		return when(edited("ConfigMap", "Proxy"), "whether the CA bundle of the nodes changes")
	case "MachineConfig", "MachineConfigPool", "MachineConfiguration", "MachineOSConfig":
		return when(configs, "what nodes do for a new config")
	}
	if isGeneratorKind(kind) {
		return when(edited("MachineConfigPool") || generators || kind == "Node" && (configs || machines),
			"what the cluster's "+kind+" objects mean for this change")
	}
	return when(configs || machines, "what the cluster's "+kind+" means for this change")
}

func isGeneratorKind(kind string) bool {
	return slices.ContainsFunc(generators.Kinds, func(k cluster.Kind) bool { return k.ReadName() == kind })
}

// operatorNeeds reports whether a model reads the kind, and one of its objects in State.Objects changes.
func (c *change) operatorNeeds(readName string) bool {
	return slices.ContainsFunc(models, func(m model.Model) bool {
		return slices.ContainsFunc(m.Kinds(), func(k cluster.Kind) bool { return k.ReadName() == readName }) &&
			slices.ContainsFunc(m.Kinds(), func(k cluster.Kind) bool {
				return k.Place == cluster.InObjects && !k.Context && len(c.Changed(k)) > 0
			})
	})
}
