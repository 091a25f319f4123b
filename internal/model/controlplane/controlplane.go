// Package controlplane models the operator that replaces control-plane Machines.
package controlplane

import (
	"cmp"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for the ControlPlaneMachineSet.
type Model struct{}

var sets = cluster.Kind{
	GVK: cluster.GVK("machine.openshift.io/v1", "ControlPlaneMachineSet"), Resource: "controlplanemachinesets",
	Namespaced: true, Namespace: cluster.MachineNamespace, Name: cluster.Singleton,
	Status: []string{"observedGeneration", "replicas", "updatedReplicas"},
}

const (
	template     = "template.machines_v1beta1_machine_openshift_io."
	providerSpec = template + "spec.providerSpec.value"
)

// inert holds the fields that affect only Machines created later.
var inert = []string{
	"machineNamePrefix", "template.machineType", template + "metadata", template + "spec.metadata",
	template + "spec.lifecycleHooks", template + "spec.taints",
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{sets, cluster.Nodes.AsContext()} }

// Forecast implements model.Model. Deleting the set leaves its Machines.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, e := range model.Decoded[machinev1.ControlPlaneMachineSet](&c, &r, sets) {
		if e.Is == nil {
			continue
		}
		fields := e.ChangedFields(map[string]string{"replicas": "3", providerSpec + ".metadata": "map[]"})
		fields.Extract(inert...)
		fields.Extract("state", "strategy.type")
		fixed, machine, zones :=
			fields.Extract("replicas", "selector"), fields.Extract(providerSpec),
			fields.Extract(template+"failureDomains")
		r.MarkChangedUnknown(e.Edit, fields)
		// A base that is only a patch does not show what the cluster has.
		if e.Was != nil && e.Was.Spec.Template.MachineType != "" {
			if active(e.Was) && !active(e.Is) {
				r.Refuse(e.Source, "the cluster refuses %s: its state cannot change once it is Active; "+
					"delete the set instead, which leaves its Machines", e)
				continue
			} else if len(fixed) > 0 {
				r.Refuse(e.Source, "the cluster refuses %s: %s, which is immutable", e, fixed.Describe())
				continue
			}
		}
		// If the cluster's set was not read, a file without spec.state may be meant for an active set.
		unstated := e.Is.Spec.State == "" && !c.Before.WasRead(sets)
		if !active(e.Is) && !unstated || e.Is.Spec.Strategy.Type == machinev1.OnDelete {
			continue
		}
		if reason, certain := replacementReason(e, machine, zones); reason != "" {
			masters := c.Select(labels.SelectorFromValidatedSet(labels.Set{model.MasterLabel: ""}))
			masters.AtMost = !certain || unstated
			r.Affect(e.Edit, model.Effect{Action: model.Replace, Reach: masters, Pace: "1", Reason: reason})
		}
	}
	return r
}

func active(set *machinev1.ControlPlaneMachineSet) bool {
	return set.Spec.State == machinev1.ControlPlaneMachineSetStateActive
}

// replacementReason returns why an active set replaces Machines, or "", and whether it is sure to replace them all.
func replacementReason(
	e model.Versions[machinev1.ControlPlaneMachineSet], machine, zones model.Fields,
) (reason string, certain bool) {
	was := cmp.Or(e.Was, &machinev1.ControlPlaneMachineSet{})
	// The operator counts the Machines that match, even while the set is inactive.
	known := was.Status.Replicas > 0 && was.Status.ObservedGeneration == was.Generation
	settled := known && was.Status.UpdatedReplicas == was.Status.Replicas
	starts := active(e.Is) && !active(was) || was.Spec.Strategy.Type == machinev1.OnDelete
	for i := range machine {
		machine[i] = strings.TrimPrefix(machine[i], providerSpec+".")
	}
	onlyImage := !slices.ContainsFunc(machine, func(field string) bool {
		name, _, _ := strings.Cut(field, ".")
		return name != "ami" && name != "image" && name != "disks"
	})
	switch {
	case e.Was == nil, starts && !settled:
		return "it starts to replace each Machine that differs from its template", false
	case len(machine) > 0 && onlyImage:
		return "in the provider spec " + machine.Describe() +
			"; newer releases replace no Machine for its boot image alone", false
	case len(machine) > 0:
		return "in the provider spec " + machine.Describe() + "; each new Machine joins before the old one goes",
			settled || !known
	case len(zones) > 0:
		return "failureDomains changes, and the Machines are spread anew", false
	}
	return "", false
}
