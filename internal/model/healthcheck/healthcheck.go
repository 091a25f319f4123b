// Package healthcheck models NodeHealthChecks and MachineHealthChecks. They do nothing to healthy nodes, so the only
// effects are the remediations that a change causes in the cluster's current state.
package healthcheck

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model handles both kinds of health check. It checks the Machines as they are before other models add or delete any.
type Model struct{}

var (
	nodeChecks = cluster.Kind{
		GVK: cluster.GVK("remediation.medik8s.io/v1alpha1", "NodeHealthCheck"), Resource: "nodehealthchecks",
	}
	machineChecks = cluster.Kind{
		GVK: cluster.GVK("machine.openshift.io/v1beta1", "MachineHealthCheck"), Resource: "machinehealthchecks",
		Namespaced: true, Namespace: cluster.MachineNamespace,
	}
)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{nodeChecks, machineChecks, cluster.Machines.AsContext(), cluster.Nodes.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	f := &forecast{Change: change}
	if !f.Replay {
		f.machineChecks()
	}
	return f.Result
}

// NodeModel forecasts the NodeHealthChecks, once the nodes have their new labels.
type NodeModel struct{}

// Kinds implements model.Model.
func (NodeModel) Kinds() []cluster.Kind { return nil }

// Forecast implements model.Model.
func (NodeModel) Forecast(change model.Change) model.Result {
	f := &forecast{Change: change}
	if !f.Replay {
		f.nodeChecks()
	}
	return f.Result
}

// condition is a node condition that counts as unhealthy. The two kinds have different names for its duration.
type condition struct {
	Type     corev1.NodeConditionType `json:"type"`
	Status   corev1.ConditionStatus   `json:"status"`
	Duration metav1.Duration          `json:"duration"`
	Timeout  metav1.Duration          `json:"timeout"`
}

// unhealthyAt returns when the node counts as unhealthy if its conditions do not change, and whether it ever does.
func unhealthyAt(conditions []condition, node *corev1.Node) (at time.Time, ever bool) {
	for _, wanted := range conditions {
		for _, has := range node.Status.Conditions {
			end := has.LastTransitionTime.Add(max(wanted.Duration.Duration, wanted.Timeout.Duration))
			if has.Type == wanted.Type && has.Status == wanted.Status && (!ever || end.Before(at)) {
				at, ever = end, true
			}
		}
	}
	return at, ever
}

// matchHealthyNode reports whether a healthy node has one of the conditions.
func matchHealthyNode(conditions []condition) bool {
	return slices.ContainsFunc(conditions, func(c condition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue ||
			c.Type != corev1.NodeReady && c.Status == corev1.ConditionFalse
	})
}

const reasonMatchesHealthy = "healthy nodes meet one of its unhealthyConditions"

// schedule holds when a check remediates each node or Machine.
type schedule map[string]time.Time

// dueSooner returns the names that the change adds to the schedule or moves earlier. AtMost is set if some may recover.
func (f *forecast) dueSooner(was, is schedule) (reach model.Reach) {
	for name, at := range is {
		if before, had := was[name]; !had || at.Before(before) && before.After(f.Now) {
			reach.Nodes, reach.AtMost = append(reach.Nodes, name), reach.AtMost || at.After(f.Now)
		}
	}
	slices.Sort(reach.Nodes)
	return reach
}

// selectorOf selects nothing if the selector is invalid, as the check then fails.
func selectorOf(selector metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// actionOf returns what remediation templates do to a node. All known kinds reboot it, except for Machine deletion.
func actionOf(templates ...corev1.ObjectReference) model.Action {
	if slices.ContainsFunc(templates, func(t corev1.ObjectReference) bool {
		return t.Kind == "MachineDeletionRemediationTemplate"
	}) {
		return model.Replace
	}
	return model.Reset
}
