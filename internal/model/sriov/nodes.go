package sriov

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// target is a node or, without a cluster, all nodes with some labels.
type target struct {
	name, described string
	was, is         labels.Set
	// cards is nil where they are not known.
	cards []card
	// iommu is set if the node is known to boot with the kernel arguments that vfio-pci needs.
	iommu bool
	// before and after are the policies that select the node.
	before, after []*policy
}

func (f *forecast) judgeNodes(nodes []model.Node) {
	states, rendered :=
		object.ByName(model.Objects[nodeState](f.Before, nodeStates)), object.ByName(f.Before.MachineConfigs)
	for _, node := range nodes {
		at := target{name: node.Is.Name, was: node.Was.Labels, is: node.Is.Labels}
		if !f.is.manages(at.is) {
			continue
		}
		if state := states[at.name]; state != nil {
			at.cards = append([]card{}, state.Status.Interfaces...)
		}
		arguments := cmp.Or(rendered[mco.StateOf(node.Was).Current], &mcfgv1.MachineConfig{}).Spec.KernelArguments
		arguments = strings.Fields(strings.Join(arguments, " "))
		at.iommu = slices.Contains(arguments, "iommu=pt") && slices.Contains(arguments, "intel_iommu=on")
		at.before, at.after = f.was.policiesOn(at.was), f.is.policiesOn(at.is)
		for _, name := range namesOf(at.before, at.after) {
			f.add(cmp.Or(f.editOfPolicy(name), node.Relabel, f.configEdit), f.judge(name, at), at)
		}
		was, is := f.was.poolOf(at.was), f.is.poolOf(at.is)
		if !f.was.manages(at.was) {
			was = nil
		}
		if was.rdmaMode() != is.rdmaMode() {
			f.add(cmp.Or(f.editOfPool(at), node.Relabel, f.configEdit), rdmaReboot, at)
		}
	}
}

var rdmaReboot = outcome{action: model.Reboot, reason: "the node's rdmaMode changes, which is a kernel argument"}

// judgeSelectors is judgeNodes for when the nodes are not known: each selector represents the nodes that it matches.
func (f *forecast) judgeSelectors() {
	for _, p := range slices.Concat(f.is.policies, f.was.policies) {
		node := labels.Merge(p.Spec.NodeSelector, f.is.daemonSelector())
		at := target{
			described: f.describe(p.Spec.NodeSelector), was: node, is: node, before: f.was.policiesOn(node),
			after: f.is.policiesOn(node),
		}
		f.add(cmp.Or(f.editOfPolicy(p.Name), f.configEdit), f.judge(p.Name, at), at)
	}
	for i, p := range f.poolEdits {
		was, is := cmp.Or(p.Was, &pool{}), cmp.Or(p.Is, &pool{})
		moved := !equality.Semantic.DeepEqual(was.Spec.NodeSelector, is.Spec.NodeSelector) &&
			p.Was != nil && p.Is != nil
		for _, version := range []*pool{p.Was, p.Is} {
			if version != nil && (was.rdmaMode() != is.rdmaMode() || moved && is.rdmaMode() != "") {
				o := rdmaReboot
				o.maybe = moved
				f.add(&f.poolEdits[i].Edit, o, target{
					described: f.Select(version.selector()).Described, is: version.Spec.NodeSelector.MatchLabels,
				})
			}
		}
	}
	if !maps.Equal(f.was.daemonSelector(), f.is.daemonSelector()) && slices.ContainsFunc(f.is.pools, func(p pool) bool {
		return p.rdmaMode() != ""
	}) {
		f.add(f.configEdit, outcome{model.Reboot, rdmaReboot.reason, true}, target{
			described: f.describe(f.is.daemonSelector()), is: f.is.daemonSelector(),
		})
	}
}

func namesOf(before, after []*policy) (names []string) {
	for _, p := range slices.Concat(before, after) {
		names = append(names, p.Name)
	}
	return model.Sorted(names)
}

func named(policies []*policy, name string) *policy {
	if i := slices.IndexFunc(policies, func(p *policy) bool { return p.Name == name }); i >= 0 {
		return policies[i]
	}
	return nil
}

// editOfPolicy returns the edit that changes a policy's spec, or nil.
func (f *forecast) editOfPolicy(name string) *model.Edit {
	for i, p := range f.policyEdits {
		if p.Name == name && (p.Was == nil || p.Is == nil || !equality.Semantic.DeepEqual(p.Was.Spec, p.Is.Spec)) {
			return &f.policyEdits[i].Edit
		}
	}
	return nil
}

// editOfPool returns the edit of a pool that has the node before or after, or nil.
func (f *forecast) editOfPool(at target) *model.Edit {
	for i, p := range f.poolEdits {
		if p.Was != nil && p.Was.selector().Matches(at.was) || p.Is != nil && p.Is.selector().Matches(at.is) {
			return &f.poolEdits[i].Edit
		}
	}
	return nil
}

// judge returns the most disruptive outcome on a node for the cards of one policy.
func (f *forecast) judge(name string, at target) (o outcome) {
	was, is := named(at.before, name), named(at.after, name)
	if was == nil && is == nil {
		return o
	}
	if at.cards == nil {
		return f.judgeWithoutCards(was, is, at)
	}
	for _, c := range at.cards {
		if (was == nil || !was.Spec.NicSelector.selects(c)) && (is == nil || !is.Spec.NicSelector.selects(c)) {
			continue
		}
		before, after := f.setups(at, c)
		o = worse(worse(o, reconfigure(before, after, c.NumVfs > 0, f.is.config.systemd())), f.firmware(at, c))
		if after.usesVfio() && !slices.ContainsFunc(at.cards, func(c card) bool {
			return merge(at.before, c, false).usesVfio()
		}) {
			o = worse(o, at.firstVfio())
		}
	}
	return o
}

func (f *forecast) setups(at target, c card) (before, after setup) {
	return merge(at.before, c, f.was.config.bridges()), merge(at.after, c, f.is.config.bridges())
}

func (at target) firstVfio() outcome {
	if at.iommu {
		return outcome{}
	}
	return outcome{
		model.Reboot, "deviceType vfio-pci takes a reboot where the kernel arguments for the IOMMU are missing", true,
	}
}

// firmware returns the reboot that a Mellanox card needs for new firmware settings. Its ports share the larger numVfs.
func (f *forecast) firmware(at target, c card) outcome {
	if c.Vendor != mellanox || !f.is.config.writesFirmware() {
		return outcome{}
	}
	var had, wants int
	slot, _, _ := strings.Cut(c.PCIAddress, ".")
	for _, port := range at.cards {
		if before, after := f.setups(at, port); strings.HasPrefix(port.PCIAddress, slot+".") {
			if had = max(had, before.numVfs); !after.external {
				wants = max(wants, after.numVfs)
			}
		}
	}
	before, after := f.setups(at, c)
	// Unless the operator has written the firmware, only the card's status shows its settings.
	if !f.was.config.writesFirmware() || had == 0 || before.external {
		had, before.linkType = c.TotalVfs, ""
	}
	switch {
	case wants == 0:
	case wants != had:
		return outcome{action: model.Reboot, reason: "numVfs changes, which a Mellanox card keeps in its firmware"}
	case after.linkType != "" && after.linkType != cmp.Or(before.linkType, strings.ToLower(c.LinkType)):
		return outcome{action: model.Reboot, reason: "linkType changes, which a Mellanox card keeps in its firmware"}
	}
	return outcome{}
}

// judgeWithoutCards is judge for a node whose cards are not known. It looks at one policy, and assumes the worst.
func (f *forecast) judgeWithoutCards(was, is *policy, at target) (o outcome) {
	before, after := was.setupFor("", f.was.config.bridges()), is.setupFor("", f.is.config.bridges())
	systemd := f.is.config.systemd()
	o = reconfigure(before, after, true, systemd)
	moved := ""
	if before.numVfs > 0 && after.numVfs > 0 {
		if !was.Spec.NicSelector.same(is.Spec.NicSelector) {
			moved = "nicSelector"
		} else if was.priority != is.priority && (len(f.is.policies) > 1 || !f.Before.WasRead(policies)) {
			moved = "priority"
		}
	}
	if moved != "" {
		o = worse(o, reconfigure(setup{}, after, true, systemd))
		o.reason = moved + " changes; " + o.reason
	}
	firmware := moved != "" || before.numVfs != after.numVfs || before.linkType != after.linkType || before.external ||
		!f.was.config.writesFirmware()
	// A card that a policy no longer selects keeps its firmware until the next boot, unless another policy selects it.
	taken := after.numVfs > 0 || before.numVfs > 0 && len(at.after) > 0
	if firmware && taken && !after.external && f.is.config.writesFirmware() &&
		cmp.Or(is, was).Spec.NicSelector.maySelectMellanox() {
		o = worse(o, outcome{
			action: model.Reboot,
			reason: "a Mellanox card takes a reboot for another numVfs or linkType, and the node's cards are not known",
		})
	}
	if after.usesVfio() && !before.usesVfio() {
		o = worse(o, at.firstVfio())
	}
	// The node may have no such card.
	o.maybe = true
	return o
}
