// Package nmstate models Kubernetes NMState, which changes the network of running nodes without a drain.
package nmstate

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for NodeNetworkConfigurationPolicies, and for the NMState that runs their handlers.
type Model struct{}

var (
	policies = cluster.Kind{
		GVK:      cluster.GVK("nmstate.io/v1", "NodeNetworkConfigurationPolicy"),
		Resource: "nodenetworkconfigurationpolicies",
	}
	instances = cluster.Kind{GVK: cluster.GVK("nmstate.io/v1", "NMState"), Resource: "nmstates"}
)

type policy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeSelector   labels.Set          `json:"nodeSelector"`
		MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
		// Parallel is what early releases had in place of MaxUnavailable.
		Parallel bool `json:"parallel"`
	} `json:"spec"`
}

type instance struct {
	Spec struct {
		NodeSelector labels.Set `json:"nodeSelector"`
	} `json:"spec"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{policies, instances, cluster.Nodes.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
	// handlers is the node selector of the NMState handlers after the change.
	handlers labels.Set
}

// Forecast implements model.Model. Deleting a policy, or taking a node out of it, undoes nothing.
func (Model) Forecast(change model.Change) model.Result {
	f := &forecast{Change: change, handlers: handlersOf(change.After)}
	f.MarkRelabelledUnknown(&f.Change, policies)
	applied := map[string]bool{}
	for _, p := range model.Decoded[policy](&f.Change, &f.Result, policies) {
		applied[p.Name] = p.Is != nil && f.editPolicy(p)
	}
	unchanged := slices.DeleteFunc(model.Objects[policy](f.After, policies), func(p policy) bool {
		return applied[p.Name]
	})
	for _, e := range model.Decoded[instance](&f.Change, &f.Result, instances) {
		if e.Is != nil {
			f.editInstance(e, unchanged)
		}
	}
	f.relabel(unchanged)
	return f.Result
}

func handlersOf(state *cluster.State) labels.Set {
	// Of several, the operator uses only one.
	if all := model.Objects[instance](state, instances); len(all) == 1 {
		return all[0].Spec.NodeSelector
	}
	return nil
}

// selector selects the nodes that the policy names and that have a handler.
func (p *policy) selector(handlers labels.Set) labels.Selector {
	more, _ := labels.SelectorFromValidatedSet(handlers).Requirements()
	more = slices.DeleteFunc(more, func(r labels.Requirement) bool { return r.Matches(p.Spec.NodeSelector) })
	return labels.SelectorFromValidatedSet(p.Spec.NodeSelector).Add(more...)
}

// editPolicy adds the effect of an edited policy, and reports whether it is applied again, as on any spec change.
func (f *forecast) editPolicy(p model.Versions[policy]) bool {
	fields := p.ChangedFields(nil)
	state, scope := fields.Extract("desiredState", "capture"),
		fields.Extract("nodeSelector", "maxUnavailable", "parallel")
	f.MarkChangedUnknown(p.Edit, fields)
	reach, reason := f.Select(p.Is.selector(f.handlers)),
		"it is applied to the running nodes, and the interfaces that it names may go down"
	switch {
	case len(state) == 0 && len(scope) == 0:
		return false
	case len(state) == 0:
		reach.AtMost, reason = true, "its desiredState is the same, but any change of its spec applies it again"
	case p.Was != nil:
		reason = state.Describe() + "; " + reason
	}
	f.interrupt(p.Edit, p.Is, reach, reason)
	return true
}

// editInstance adds the effect of the unchanged policies on nodes where a handler starts for the first time.
func (f *forecast) editInstance(e model.Versions[instance], unchanged []policy) {
	fields := e.ChangedFields(nil)
	fields.Extract("infraNodeSelector", "infraTolerations", "infraAffinity", "selfSignConfiguration",
		"probeConfiguration", "metricsConfiguration", "logLevel")
	selector, placement := fields.Extract("nodeSelector"), fields.Extract("affinity", "tolerations")
	f.MarkChangedUnknown(e.Edit, fields)
	if e.Was != nil && len(selector)+len(placement) == 0 {
		return
	}
	for i := range unchanged {
		p := &unchanged[i]
		reach := f.Select(p.selector(f.handlers))
		if e.Was != nil && len(placement) == 0 {
			_, reach = f.Moved(p.selector(e.Was.Spec.NodeSelector), p.selector(f.handlers))
		}
		reach.AtMost = true
		f.interrupt(e.Edit, p, reach, "a node that gets a handler applies NodeNetworkConfigurationPolicy "+p.Name)
	}
}

func (f *forecast) relabel(unchanged []policy) {
	nodes, had := f.Relabels(), handlersOf(f.Before)
	for i := range unchanged {
		p := &unchanged[i]
		was, is := p.selector(had), p.selector(f.handlers)
		for _, node := range nodes {
			if _, joins := node.Moves(was, is); joins {
				f.interrupt(*node.Relabel, p, node.Reach(),
					"its new labels bring it under NodeNetworkConfigurationPolicy "+p.Name)
			}
		}
	}
}

// interrupt adds the effect of applying a policy. The pace is based on all the policy's nodes, not only on reach.
func (f *forecast) interrupt(cause model.Edit, p *policy, reach model.Reach, reason string) {
	limit := *cmp.Or(p.Spec.MaxUnavailable, new(intstr.FromString("50%")))
	effect := model.Effect{Action: model.Interrupt, Reach: reach, Reason: reason}
	if !p.Spec.Parallel {
		effect.Pace = reach.Pace(intstr.Parse(f.Select(p.selector(f.handlers)).Pace(limit, true)), true)
	}
	f.Affect(cause, effect)
}
