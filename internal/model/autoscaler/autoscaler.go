// Package autoscaler models the ClusterAutoscaler: the changes that let it start removing nodes, or remove more.
package autoscaler

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for the ClusterAutoscaler.
type Model struct{}

var (
	kind  = cluster.ClusterAutoscalers
	known = slices.Concat(
		model.ParseFields(
			`resourceLimits scaleUp maxPodGracePeriod maxNodeProvisionTime podPriorityThreshold balanceSimilarNodeGroups
			balancingIgnoredLabels ignoreDaemonsetsUtilization skipNodesWithLocalStorage logVerbosity expanders
			enforceNodeGroupMinSize startupTaints`),
		model.FieldsUnder("scaleDown", "enabled delayAfterAdd delayAfterDelete delayAfterFailure unneededTime "+
			"utilizationThreshold cordonNodeBeforeTerminating"),
	)
)

type clusterAutoscaler struct {
	Spec struct {
		ScaleDown *struct {
			Enabled   bool   `json:"enabled"`
			Threshold string `json:"utilizationThreshold"`
		} `json:"scaleDown"`
		Limits struct {
			Cores  floor   `json:"cores"`
			Memory floor   `json:"memory"`
			GPUs   []floor `json:"gpus"`
		} `json:"resourceLimits"`
		Priority         *int  `json:"podPriorityThreshold"`
		IgnoreDaemonSets bool  `json:"ignoreDaemonsetsUtilization"`
		SkipLocalStorage *bool `json:"skipNodesWithLocalStorage"`
	} `json:"spec"`
}

type floor struct {
	Type string `json:"type"`
	Min  int    `json:"min"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{kind, cluster.MachineAutoscalers.AsContext(), cluster.Machines.AsContext()}
}

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, a := range model.Decoded[clusterAutoscaler](&c, &r, kind) {
		r.MarkOthersUnknown(a.Edit, known)
		if reason := scaleDownReason(a.Was, a.Is); reason != "" {
			r.Affect(a.Edit, model.Effect{
				Action: model.Delete, Reach: removableNodes(&c).AsUpperBound(), Pace: "1",
				Reason: reason + ", and underused nodes go",
			})
		}
	}
	return r
}

// scaleDownReason returns why a node that the autoscaler has kept so far may now be removed, or "". Unset fields get
// the autoscaler's defaults.
func scaleDownReason(was, is *clusterAutoscaler) string {
	switch {
	case !is.scalesDown():
		return ""
	case !was.scalesDown():
		return "scaling down starts"
	case is.threshold() > was.threshold():
		return "spec.scaleDown.utilizationThreshold rises"
	case ptr.Deref(is.Spec.Priority, -10) > ptr.Deref(was.Spec.Priority, -10):
		return "spec.podPriorityThreshold rises"
	case is.Spec.IgnoreDaemonSets && !was.Spec.IgnoreDaemonSets:
		return "DaemonSets no longer count as use"
	case !ptr.Deref(is.Spec.SkipLocalStorage, true) && ptr.Deref(was.Spec.SkipLocalStorage, true):
		return "local storage no longer keeps a node"
	case is.Spec.Limits.Cores.Min < was.Spec.Limits.Cores.Min, is.Spec.Limits.Memory.Min < was.Spec.Limits.Memory.Min,
		slices.ContainsFunc(was.Spec.Limits.GPUs, func(old floor) bool {
			return old.Min > 0 && !slices.ContainsFunc(is.Spec.Limits.GPUs, func(f floor) bool {
				return f.Type == old.Type && f.Min >= old.Min
			})
		}):
		return "a minimum in spec.resourceLimits falls"
	}
	return ""
}

func (a *clusterAutoscaler) scalesDown() bool {
	return a != nil && (a.Spec.ScaleDown == nil || a.Spec.ScaleDown.Enabled)
}

func (a *clusterAutoscaler) threshold() (share float64) {
	if a.Spec.ScaleDown != nil {
		// The API server accepts only numbers.
		share, _ = strconv.ParseFloat(a.Spec.ScaleDown.Threshold, 64)
	}
	return cmp.Or(share, 0.5)
}

// removableNodes returns the nodes of the autoscaled sets that are above their minimum.
func removableNodes(c *model.Change) (r model.Reach) {
	if c.Assumed {
		return model.Reach{Described: "the nodes of autoscaled MachineSets"}
	}
	machines, nodes := map[string]int32{}, map[string][]string{}
	for i := range c.After.Machines {
		machine := &c.After.Machines[i]
		set := machine.Labels[machineapi.SetLabel]
		if machines[set]++; machine.Status.NodeRef != nil {
			nodes[set] = append(nodes[set], machine.Status.NodeRef.Name)
		}
	}
	for _, a := range c.After.MachineAutoscalers {
		if set := a.Spec.ScaleTargetRef.Name; machines[set] > a.Spec.MinReplicas {
			r.Nodes = append(r.Nodes, nodes[set]...)
		}
	}
	r.Nodes = model.Sorted(r.Nodes)
	return r
}
