package olm

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// nodeOperatorWords are in the package names of the operators that act on nodes. A new version of one may bring
// drivers or MachineConfigs for the objects that it already has.
var nodeOperatorWords = strings.Fields(`
	sriov nmstate ptp dpu network-operator gpu nvidia habana gaudi kernel-module kmm
	performance-addon numaresources node-tuning sandboxed-containers kata hyperconverged compliance-operator
	node-healthcheck node-maintenance remediation poison-pill machine-config lifecycle-agent
	portworx spectrum-scale fusion-access isf-operator daytwo
`)

// ActsOnNodes reports whether an operator's package or namespace has the name of one that acts on nodes.
func ActsOnNodes(name string) bool {
	return slices.ContainsFunc(nodeOperatorWords, func(word string) bool {
		return strings.Contains("-"+name+"-", "-"+word+"-")
	})
}

// operands holds, by package, the kinds that make an operator act on nodes. The operators' models read these kinds.
var operands = map[string]string{
	"compliance-operator": "ScanSettingBinding.compliance.openshift.io ComplianceSuite.compliance.openshift.io " +
		"ComplianceRemediation.compliance.openshift.io",
	"gpu-operator-certified":        "ClusterPolicy.nvidia.com NVIDIADriver.nvidia.com",
	"kernel-module-management":      "Module.kmm.sigs.x-k8s.io",
	"kubernetes-nmstate-operator":   "NodeNetworkConfigurationPolicy.nmstate.io",
	"kubevirt-hyperconverged":       "HyperConverged.hco.kubevirt.io",
	"node-healthcheck-operator":     "NodeHealthCheck.remediation.medik8s.io",
	"node-maintenance-operator":     "NodeMaintenance.nodemaintenance.medik8s.io",
	"numaresources-operator":        "NUMAResourcesOperator.nodetopology.openshift.io",
	"nvidia-network-operator":       "NicClusterPolicy.mellanox.com",
	"sandboxed-containers-operator": "KataConfig.kataconfiguration.openshift.io",
	"sriov-network-operator": "SriovNetworkNodePolicy.sriovnetwork.openshift.io " +
		"SriovNetworkPoolConfig.sriovnetwork.openshift.io",
}

// objectsOf returns an operator's objects in a state, and whether that list is known to be complete.
func objectsOf(state *cluster.State, operator string) (names []string, all bool) {
	all = operands[operator] != ""
	for _, name := range strings.Fields(operands[operator]) {
		kind := cluster.Kind{GVK: schema.ParseGroupKind(name).WithVersion("")}
		all = all && state.WasRead(kind)
		for i := range state.Objects {
			if id := object.IDOf(&state.Objects[i]); kind.Includes(id) {
				names = append(names, id.String())
			}
		}
	}
	slices.Sort(names)
	return names, all
}
