// Package network models the Cluster Network Operator with OVN-Kubernetes. It has two objects named Network: the
// cluster's address ranges, and the operator's own settings.
package network

import (
	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for both Networks.
type Model struct{}

var (
	configs = cluster.Kind{
		GVK: cluster.GVK("config.openshift.io/v1", "Network"), Resource: "networks", Name: cluster.Singleton,
		ApplyOrder: cluster.WithRollout,
	}
	operators = cluster.Kind{
		GVK: cluster.GVK("operator.openshift.io/v1", "Network"), Resource: "networks", Name: cluster.Singleton,
		ApplyOrder: cluster.WithRollout,
	}
)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{configs, operators, cluster.Nodes.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

const keep = "keep the object, and take out the settings instead"

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	f := &forecast{Change: change}
	for _, e := range model.Decoded[configv1.Network](&f.Change, &f.Result, configs) {
		if e.After == nil {
			f.MarkUnknown(e.Source, "%s is deleted, but the cluster cannot do without it; %s", e, keep)
			continue
		}
		f.editConfig(e)
	}
	for _, e := range model.Decoded[operatorv1.Network](&f.Change, &f.Result, operators) {
		if e.After == nil {
			f.Affect(e.Edit, model.Effect{
				Action: model.Degrade, Reach: f.Select(labels.Everything()),
				Reason: "it owns the pods that carry their network, which are deleted with it; " + keep,
			})
			continue
		}
		f.MarkUnknownIfNew(&f.Change, operators, e.Edit)
		f.editOperator(e)
	}
	return f.Result
}

// restart adds the rolling restart of ovnkube-node, which carries each node's traffic, if any of the fields change.
func (f *forecast) restart(e model.Edit, fields model.Fields) {
	if len(fields) > 0 {
		all := f.Select(labels.Everything())
		f.Affect(e, model.Effect{
			Action: model.Interrupt, Reach: all, Pace: all.Pace(intstr.FromString("10%"), true),
			Reason: fields.Describe() + ", which restarts ovnkube-node",
		})
	}
}

func (f *forecast) rewrite(e model.Edit, kind mco.SubjectKind, name, detail string) {
	f.Rewrites = append(f.Rewrites, model.Rewrite{
		Cause: e, Subject: mco.Subject{Kind: kind, Name: name}, Detail: detail,
	})
}

// refuse reports an invalid edit. Its other effects stay in the plan, as they happen once the fault is fixed.
func (f *forecast) refuse(e model.Edit, why string) {
	f.Refuse(e.Source, "the network operator degrades, and carries out nothing of %s: %s", e, why)
}

// markUnreadUnknown lists as unknown the fields that every cluster sets, but whose current values are not known.
func (f *forecast) markUnreadUnknown(e model.Edit, fields model.Fields) {
	for _, field := range fields {
		f.MarkUnknown(e.Source,
			"%s: whether the cluster has this %s already is not known; plan against it, or a new snapshot", e, field)
	}
}
