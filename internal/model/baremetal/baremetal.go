// Package baremetal models the Bare Metal Operator. It acts through a host's management controller, and drains nothing.
package baremetal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for BareMetalHosts.
type Model struct{}

var hosts = cluster.Kind{
	GVK: cluster.GVK("metal3.io/v1alpha1", "BareMetalHost"), Resource: "baremetalhosts", Namespaced: true,
	Status: []string{"provisioning"},
}

// The fields on the first line are modelled here. The rest matter only when a host is registered or provisioned.
var known = strings.Fields(`online externallyProvisioned image customDeploy bmc description taints raid firmware
	hardwareProfile rootDeviceHints bootMode bootMACAddress userData networkData metaData preprovisioningNetworkDataName
	automatedCleaningMode architecture disablePowerOff inspectionMode`)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{hosts, cluster.Machines.AsContext(), cluster.Nodes.AsContext()}
}

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	edits := model.Decoded[host](&c, &r, hosts)
	if len(edits) == 0 {
		return r
	}
	nodes := nodesByHost(c.Before)
	for _, e := range edits {
		h := cmp.Or(e.Was, e.Is)
		if h == nil {
			continue
		}
		node := nodes["host "+e.Namespace+"/"+e.Name]
		// A hub keeps other clusters' hosts in other namespaces, often with the same names as the hub's hosts.
		if e.Namespace == cluster.MachineNamespace || e.Namespace == "" {
			node = cmp.Or(node, nodes["machine "+h.Spec.ConsumerRef.Name], nodes["node "+e.Name])
		}
		fields := e.ChangedFields(nil)
		if fields.Extract(known...); e.Was == nil || e.Was.unprovisioned() {
			fields.Extract("consumerRef")
		}
		r.MarkChangedUnknown(e.Edit, fields)

		var effect model.Effect
		switch {
		case e.Was == nil:
			if effect = register(e.Is, node != "", c.Before.WasRead(hosts)); effect.Action == "" && !e.Is.ignored() {
				r.MarkUnknownIfNew(&c, hosts, e.Edit)
			}
		case e.Was.unprovisioned() && node == "":
		case e.Is == nil:
			effect = remove(e.Was)
		default:
			effect = edit(e.Was, e.Is)
			if effect.Action == "" && e.Was.ignored() && !e.Is.ignored() && e.Was.state() == "" {
				r.MarkUnknown(e.Source, "%s is managed again, and is wiped if it was provisioned with another image "+
					"than its spec has; plan against the cluster", e)
			}
		}
		if effect.Action == "" {
			continue
		}
		if effect.Nodes = []string{node}; node == "" {
			effect.Nodes, effect.Described = nil, "the nodes on host "+e.Name
		}
		r.Affect(e.Edit, effect)
	}
	return r
}

// nodesByHost indexes node names by the host in the provider ID, by Machine, and by name with or without the domain.
func nodesByHost(state *cluster.State) map[string]string {
	nodes := map[string]string{}
	for _, node := range state.Nodes {
		short, _, _ := strings.Cut(node.Name, ".")
		nodes["node "+node.Name], nodes["node "+short] = node.Name, node.Name
		if id, ok := strings.CutPrefix(node.Spec.ProviderID, "baremetalhost:///"); ok {
			parts := strings.Split(id, "/")
			nodes["host "+strings.Join(slices.Delete(parts, min(2, len(parts)), len(parts)), "/")] = node.Name
		}
	}
	for _, machine := range state.Machines {
		if ref := machine.Status.NodeRef; ref != nil {
			nodes["machine "+machine.Name] = ref.Name
		}
	}
	return nodes
}

func powerOff(reason string) model.Effect {
	return model.Effect{Action: model.PowerOff, Reason: reason}
}

// register returns the effect of a new BareMetalHost. The host may already be a running node and, if hosts were not
// read, the object may already exist.
func register(h *host, isNode, read bool) model.Effect {
	switch {
	case h.ignored():
	case isNode && read && !h.Spec.ExternallyProvisioned && h.Spec.BMC.Address != "":
		return powerOff("a new host is booted for inspection, and this one has a node's name; " +
			"set externallyProvisioned to adopt it")
	case isNode || h.Spec.ExternallyProvisioned || !read:
		return edit(&host{}, h)
	}
	return model.Effect{}
}

func remove(h *host) model.Effect {
	if h.annotated(detached) && !h.annotated(removeNode) || h.state() == "unmanaged" {
		return model.Effect{}
	}
	return powerOff("deleting it powers the host off, and wipes it if the operator provisioned it; annotate it " +
		detached + " first to keep it running")
}

// edit returns the effect of changing a host. What was requested while the operator ignored it counts as pending.
func edit(was, is *host) model.Effect {
	released := was.ignored()
	switch {
	case is.ignored():
	case !is.Spec.ExternallyProvisioned && was.Spec.ExternallyProvisioned:
		return powerOff("it is no longer externallyProvisioned, so the operator may inspect or wipe the host")
	case !is.Spec.ExternallyProvisioned && was.wipedBy(is.Spec.contents) &&
		(released || was.Spec.contents != is.Spec.contents):
		return powerOff("its image or customDeploy is no longer what the host runs, which wipes the host")
	case is.off() && (!was.off() || released):
		return powerOff("online is false")
	case is.powerOffAnnotation() != "" && (was.powerOffAnnotation() == "" || released):
		return powerOff("the host stays off until the annotation " + is.powerOffAnnotation() + " is removed")
	case is.annotated(reboot) && (!was.annotated(reboot) || released):
		return model.Effect{
			Action: model.Reset,
			Reason: "the operator removes the annotation " + reboot +
				" as it reboots the host, so each sync that restores it reboots again",
		}
	}
	return model.Effect{}
}
