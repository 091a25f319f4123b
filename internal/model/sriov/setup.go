package sriov

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
)

const (
	mellanox = "15b3"
	vfio     = "vfio-pci"
)

// setup is the configuration that policies give one card. The zero value means that none configures it.
type setup struct {
	numVfs, mtu                   int
	linkType, eSwitchMode, bridge string
	external                      bool
	groups                        []group
}

// group is the virtual functions that one policy gets.
type group struct {
	policy, resource     string
	first, last, mtu     int
	deviceType, vdpaType string
	rdma                 bool
}

func (s nicSelector) empty() bool {
	return s.Vendor+s.DeviceID+s.NetFilter == "" && len(s.RootDevices)+len(s.PfNames) == 0
}

func (s nicSelector) selects(c card) bool {
	agrees := func(wanted, value string) bool { return wanted == "" || wanted == value }
	named := slices.ContainsFunc(s.PfNames, func(pf string) bool {
		name, _, _ := strings.Cut(pf, "#")
		return name == c.Name || slices.Contains(c.AltNames, name)
	})
	return !s.empty() && agrees(s.Vendor, c.Vendor) && agrees(s.DeviceID, c.DeviceID) &&
		(named || len(s.PfNames) == 0) &&
		agrees(strings.ReplaceAll(s.NetFilter, " ", ""), strings.ReplaceAll(c.NetFilter, " ", "")) &&
		(len(s.RootDevices) == 0 || slices.Contains(s.RootDevices, c.PCIAddress))
}

// same reports whether two selectors are equal, ignoring the order of their lists.
func (s nicSelector) same(other nicSelector) bool {
	return s.Vendor == other.Vendor && s.DeviceID == other.DeviceID && s.NetFilter == other.NetFilter &&
		slices.Equal(model.Sorted(s.RootDevices), model.Sorted(other.RootDevices)) &&
		slices.Equal(model.Sorted(s.PfNames), model.Sorted(other.PfNames))
}

// maySelectMellanox checks the vendor, or else whether the device ID is in a range of ConnectX and BlueField cards.
func (s nicSelector) maySelectMellanox() bool {
	if s.Vendor != "" {
		return s.Vendor == mellanox
	}
	return s.DeviceID == "" || strings.HasPrefix(s.DeviceID, "10") || strings.HasPrefix(s.DeviceID, "a2")
}

// setupFor returns the setup that this policy alone gives the named card. A nil policy gives the zero setup.
func (p *policy) setupFor(name string, bridges bool) setup {
	if p == nil || p.Spec.NumVfs <= 0 || p.Spec.NicSelector.empty() {
		return setup{}
	}
	spec := p.Spec
	g := group{
		policy: p.Name, resource: spec.ResourceName, last: spec.NumVfs - 1, mtu: spec.MTU,
		deviceType: cmp.Or(spec.DeviceType, "netdevice"), vdpaType: spec.VdpaType, rdma: spec.IsRdma,
	}
	for _, pf := range spec.NicSelector.PfNames {
		if span, ok := strings.CutPrefix(pf, name+"#"); ok {
			// The operator's webhook refuses a range that is not numeric.
			first, last, _ := strings.Cut(span, "-")
			g.first, _ = strconv.Atoi(first)
			g.last, _ = strconv.Atoi(last)
			break
		}
	}
	s := setup{
		numVfs: spec.NumVfs, mtu: spec.MTU, linkType: strings.ToLower(spec.LinkType),
		eSwitchMode: cmp.Or(spec.ESwitchMode, "legacy"),
		external:    spec.ExternallyManaged, groups: []group{g},
	}
	if bridges {
		s.bridge = string(spec.Bridge.OVS)
	}
	return s
}

// byPriority puts the policy that wins last.
func byPriority(a, b policy) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.Name, b.Name))
}

// merge returns the setup that a node's policies, in priority order, give a card. A later policy replaces the groups
// that it overlaps. Policies that share the card, or have equal priority, get the larger MTU and numVfs.
func merge(ordered []*policy, c card, bridges bool) (merged setup) {
	for i, p := range ordered {
		next := p.setupFor(c.Name, bridges)
		if next.numVfs == 0 || !p.Spec.NicSelector.selects(c) {
			continue
		}
		own := next.groups[0]
		for _, g := range merged.groups {
			if g.resource != own.resource && (g.last < own.first || own.last < g.first) {
				next.groups = append(next.groups, g)
			}
		}
		if len(next.groups) > 1 || i > 0 && ordered[i-1].priority == p.priority {
			next.mtu, next.numVfs = max(next.mtu, merged.mtu), max(next.numVfs, merged.numVfs)
		}
		merged = next
	}
	slices.SortFunc(merged.groups, func(a, b group) int { return cmp.Compare(a.first, b.first) })
	return merged
}

func (s setup) usesVfio() bool {
	return slices.ContainsFunc(s.groups, func(g group) bool { return g.deviceType == vfio })
}

// differences names the settings of the card itself that differ.
func (s setup) differences(other setup) (fields model.Fields) {
	add := func(differs bool, field string) {
		if differs {
			fields = append(fields, field)
		}
	}
	inGroups := func(same func(a, b group) bool) bool {
		return len(s.groups) == len(other.groups) && !slices.EqualFunc(s.groups, other.groups, same)
	}
	add(s.numVfs != other.numVfs, "numVfs")
	add(len(s.groups) != len(other.groups) ||
		s.numVfs == other.numVfs && inGroups(func(a, b group) bool { return a.first == b.first && a.last == b.last }),
		"the split of the card")
	add(s.mtu != other.mtu || inGroups(func(a, b group) bool { return a.mtu == b.mtu }), "mtu")
	add(inGroups(func(a, b group) bool { return a.deviceType == b.deviceType }), "deviceType")
	add(inGroups(func(a, b group) bool { return a.vdpaType == b.vdpaType }), "vdpaType")
	add(inGroups(func(a, b group) bool { return a.rdma == b.rdma }), "isRdma")
	add(s.linkType != other.linkType, "linkType")
	add(s.eSwitchMode != other.eSwitchMode, "eSwitchMode")
	add(s.external != other.external, "externallyManaged")
	add(s.bridge != other.bridge, "bridge")
	return fields
}

// outcome is what a node does for one card. The zero value is nothing.
type outcome struct {
	action model.Action
	reason string
	maybe  bool
}

// worse prefers a reboot, and then what is certain.
func worse(a, b outcome) outcome {
	if a.action == "" || b.action == model.Reboot && a.action != model.Reboot ||
		a.action == b.action && a.maybe && !b.maybe {
		return b
	}
	return a
}

// reconfigure returns the eviction or reboot, if any, that changing a card from one setup to another causes.
func reconfigure(was, is setup, hasVfs, systemd bool) outcome {
	const evicts = ", which evicts the pods that use SR-IOV"
	fields := was.differences(is)
	switch {
	case len(fields) == 0 && slices.Equal(was.groups, is.groups):
	case systemd:
		return outcome{action: model.Reboot, reason: "in systemd mode, any change to a card takes a reboot"}
	case is.numVfs == 0 && was.external, was.numVfs == 0 && !hasVfs:
	case is.numVfs == 0:
		return outcome{action: model.Evict, reason: "a card loses its virtual functions" + evicts}
	case was.numVfs == 0:
		return outcome{model.Evict, "a card that has virtual functions already is set up anew" + evicts, true}
	case len(fields) > 0:
		return outcome{action: model.Evict, reason: fields.Describe() + evicts}
	case is.external:
		return outcome{model.Evict, "an externally managed card is set up anew for any change" + evicts, true}
	}
	return outcome{}
}
