// Package maintenance models the Node Maintenance Operator.
package maintenance

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for NodeMaintenances.
type Model struct{}

var kinds = []cluster.Kind{
	{GVK: cluster.GVK("nodemaintenance.medik8s.io/v1beta1", "NodeMaintenance"), Resource: "nodemaintenances"},
	// The operator first came with OpenShift Virtualization.
	{GVK: cluster.GVK("nodemaintenance.kubevirt.io/v1beta1", "NodeMaintenance"), Resource: "nodemaintenances"},
}

type nodeMaintenance struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return kinds }

// Forecast implements model.Model. Deleting a NodeMaintenance only uncordons its node.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, kind := range kinds {
		for _, m := range model.Decoded[nodeMaintenance](&c, &r, kind) {
			fields := m.ChangedFields(nil)
			fields.Extract("nodeName", "reason")
			r.MarkChangedUnknown(m.Edit, fields)
			switch {
			case m.Is == nil || m.Was != nil && m.Was.Spec == m.Is.Spec:
			case m.Was != nil:
				r.Refuse(m.Source, "the cluster refuses %s: its nodeName cannot change; give it a new name", m)
			case !c.MayHaveNode(m.Is.Spec.NodeName):
				r.Refuse(m.Source, "the cluster refuses %s: there is no node %q; set spec.nodeName to one", m,
					m.Is.Spec.NodeName)
			case nodeInMaintenance(&c, kind, m.Is):
				r.Refuse(m.Source, "the cluster refuses %s: node %s has a NodeMaintenance already; keep one", m,
					m.Is.Spec.NodeName)
			default:
				reach := model.Reach{Nodes: []string{m.Is.Spec.NodeName}}
				r.Affect(m.Edit, model.Effect{
					Action: model.Drain, Reach: reach, Reason: "the node stays cordoned until this object is deleted",
				})
			}
		}
	}
	return r
}

// nodeInMaintenance reports whether an existing NodeMaintenance that is not deleted names the same node as m.
func nodeInMaintenance(c *model.Change, kind cluster.Kind, m *nodeMaintenance) bool {
	return slices.ContainsFunc(model.Objects[nodeMaintenance](c.Before, kind), func(other nodeMaintenance) bool {
		e := c.EditOf(kind.ID("", other.Name))
		return other.Spec == m.Spec && (e == nil || e.After != nil)
	})
}
