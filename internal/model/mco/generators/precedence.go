package generators

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// warnOfPrecedence warns where one config's kubelet.conf replaces another's, given the configs after the change.
func (m *model) warnOfPrecedence(configs []mcfgv1.MachineConfig) {
	told := map[[2]object.ID]bool{}
	for i := range m.pools {
		var writers []*draft
		var owners []*unstructured.Unstructured
		for _, name := range m.mergeOrder(&m.pools[i], configs) {
			d := m.drafts[name]
			if d == nil || d.files[mco.KubeletConf].text == "" {
				continue
			}
			if writers = append(writers, d); d.owner != nil {
				owners = append(owners, d.owner)
			}
		}
		if mco.IsCustom(m.pools[i].Name) {
			m.warnOfOwnLayers(m.pools[i].Name, writers)
		}
		for j := range max(len(owners)-1, 0) {
			loser, winner := owners[j], owners[len(owners)-1]
			pair := [2]object.ID{IDOf(loser), IDOf(winner)}
			if lost := lostSettings(specOf[kubeletSpec](m, loser), specOf[kubeletSpec](m, winner)); len(lost) > 0 &&
				!told[pair] {
				told[pair] = true
				m.warnings = append(m.warnings, conditionalNote{about: pair[:], Note: note(pair[1],
					"replaces %s in pool %s, as KubeletConfigs do not combine: %s will be lost; "+
						"put all settings in one object%s",
					pair[0], m.pools[i].Name, strings.Join(lost, ", "), m.orderCaveat(pair))})
			}
		}
	}
}

func (m *model) orderCaveat(pair [2]object.ID) string {
	if m.in.Assumed && m.past.objects[pair[0]] != nil && m.past.objects[pair[1]] != nil {
		return ". Files do not show which was made last and so counts, and the plan takes the worse order"
	}
	return ""
}

// warnOfOwnLayers warns that a custom pool inherits the worker pool's kubelet settings only until the MCO writes that
// pool's own stock kubelet configs.
func (m *model) warnOfOwnLayers(pool string, writers []*draft) {
	ownName := fmt.Sprintf(nodeLayer, pool)
	var inherited *draft
	for _, d := range writers {
		switch {
		case d.labels[mco.RoleLabel] == mco.Worker:
			inherited = d
		case d.owner != nil:
			return
		}
	}
	own := m.drafts[ownName]
	if inherited == nil || m.live[ownName] != nil || m.live[fmt.Sprintf(nodeLayer, mco.Worker)] == nil ||
		inherited.files[mco.KubeletConf].text == own.files[mco.KubeletConf].text {
		return
	}
	id := clusterID("Node")
	if inherited.owner != nil {
		id = IDOf(inherited.owner)
	}
	const remedy = "give the pool a KubeletConfig of its own"
	switch {
	case own.forceWrite && m.in.Assumed:
		m.warnAlways(codeGenerated, id,
			"stops reaching pool %s, as the change makes the Machine Config Operator write "+
				"that pool's own kubelet.conf. "+
				"Files do not show whether it has done so before, and the plan takes the worse case; %s", pool, remedy)
	case own.forceWrite:
		m.warnAlways(codeGenerated, id,
			"stops reaching pool %s, as the change makes the Machine Config Operator write "+
				"that pool's own kubelet.conf; %s", pool, remedy)
	case !m.past.hasPool(pool):
		m.warnAlways(codeGenerated, id,
			"reaches the new pool %s only until the Machine Config Operator next restarts, "+
				"and its nodes then reboot; %s", pool, remedy)
	case m.in.Assumed:
		m.warn(codeGenerated, id,
			"reaches pool %s only if the Machine Config Operator has not restarted since that pool was made. "+
				"Files do not show that, and the plan takes the worse case; %s", pool, remedy)
	}
}

// mergeOrder names the pool's configs in order, those that are yet to be generated included.
func (m *model) mergeOrder(pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig) []string {
	all := slices.Clone(configs)
	for name, d := range m.drafts {
		if d.owner != nil {
			all = append(all, d.newConfig(name))
		}
	}
	var names []string
	for _, config := range mco.Select(m.in.Version, pool, all) {
		names = append(names, config.Name)
	}
	return slices.Compact(names)
}

func lostSettings(loser, winner kubeletSpec) []string {
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(loser.KubeletConfig)) {
		// Reserved resources go into a file of their own, which stays.
		if key != "systemReserved" && !slices.Equal(loser.KubeletConfig[key], winner.KubeletConfig[key]) {
			lost = append(lost, key)
		}
	}
	if loser.TLSSecurityProfile != nil && winner.TLSSecurityProfile == nil {
		lost = append(lost, "tlsSecurityProfile")
	}
	return lost
}
