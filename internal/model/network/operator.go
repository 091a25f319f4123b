package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const ovn = "defaultNetwork.ovnKubernetesConfig."

var (
	defaults = map[string]string{
		"managementState": "Managed", "deployKubeProxy": "false", "disableMultiNetwork": "false",
		"useMultiNetworkPolicy":      "false",
		"unsupportedConfigOverrides": "map[]", "observedConfig": "map[]", ovn + "routeAdvertisements": "Disabled",
		ovn + "gatewayConfig.routingViaHost": "false", ovn + "gatewayConfig.ipForwarding": "Restricted",
		ovn + "policyAuditConfig.rateLimit": "20", ovn + "policyAuditConfig.maxFileSize": "50",
		ovn + "policyAuditConfig.maxLogFiles": "5",
		ovn + "policyAuditConfig.destination": "null", ovn + "policyAuditConfig.syslogFacility": "local0",
	}
	// The operator overwrites the first three from the config.openshift.io Network.
	inert = []string{
		"clusterNetwork", "serviceNetwork", "defaultNetwork.type",
		"logLevel", "operatorLogLevel", "additionalNetworks", "additionalRoutingCapabilities",
		"disableNetworkDiagnostics",
	}
	// restarting holds the settings of ovnkube-node. Each has its full path, so that an empty parent map does not count
	// as a change.
	restarting = append(inOVN(`gatewayConfig.routingViaHost gatewayConfig.ipForwarding
		gatewayConfig.ipv4.internalMasqueradeSubnet gatewayConfig.ipv6.internalMasqueradeSubnet v4InternalSubnet
		v6InternalSubnet ipv4.internalJoinSubnet ipv4.internalTransitSwitchSubnet ipv6.internalJoinSubnet
		ipv6.internalTransitSwitchSubnet policyAuditConfig.rateLimit policyAuditConfig.maxFileSize
		policyAuditConfig.maxLogFiles policyAuditConfig.destination policyAuditConfig.syslogFacility
		egressIPConfig.reachabilityTotalTimeoutSeconds routeAdvertisements hybridOverlayConfig
		ipsecConfig.full.encapsulation`), "useMultiNetworkPolicy", "exportNetworkFlows")
)

func inOVN(names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, ovn+name)
	}
	return paths
}

// settings is an operator's spec without the pointers that may be nil.
type settings struct {
	operatorv1.OVNKubernetesConfig
	migration operatorv1.MTUMigration
	ipsec     operatorv1.IPsecMode
}

func settingsOf(network *operatorv1.Network) settings {
	spec := cmp.Or(network, &operatorv1.Network{}).Spec
	s := settings{
		OVNKubernetesConfig: *cmp.Or(spec.DefaultNetwork.OVNKubernetesConfig, &operatorv1.OVNKubernetesConfig{}),
		migration: *cmp.Or(cmp.Or(spec.Migration, &operatorv1.NetworkMigration{}).MTU,
			&operatorv1.MTUMigration{}),
		ipsec: operatorv1.IPsecModeDisabled,
	}
	if s.IPsecConfig != nil {
		s.ipsec = cmp.Or(s.IPsecConfig.Mode, operatorv1.IPsecModeFull)
	}
	return s
}

func (f *forecast) editOperator(e model.Versions[operatorv1.Network]) {
	was, is, fields := settingsOf(e.Was), settingsOf(e.Is), e.ChangedFields(defaults)
	fields.Extract(inert...)
	restarts := fields.Extract(restarting...)
	if len(fields.Extract("migration.mtu.network", "migration.mtu.machine")) > 0 {
		restarts = append(restarts, "migration.mtu")
		f.migrate(e.Edit, was, is)
	}
	if fields.Extract(ovn + "ipsecConfig.mode"); was.ipsec != is.ipsec {
		f.switchIPsec(e.Edit, was.ipsec, is.ipsec)
		if was.ipsec == operatorv1.IPsecModeFull || is.ipsec == operatorv1.IPsecModeFull {
			restarts = append(restarts, "ipsecConfig.mode")
		}
	}
	fields.Extract(ovn+"mtu", ovn+"genevePort")
	f.checkMTU(e.Edit, was, is)
	f.checkPort(e.Edit, was, is)
	if len(fields.Extract("disableMultiNetwork")) > 0 {
		if e.Was == nil {
			f.markUnreadUnknown(e.Edit, model.Fields{"disableMultiNetwork"})
		} else {
			f.refuse(e.Edit, "disableMultiNetwork cannot change after the installation")
		}
	}
	// Only the switch to Unmanaged is known to be harmless: switching back applies whatever changed meanwhile.
	if e.Is.Spec.ManagementState == operatorv1.Unmanaged {
		fields.Extract("managementState")
	}
	for i := range restarts {
		restarts[i] = strings.TrimPrefix(restarts[i], ovn)
	}
	f.restart(e.Edit, restarts)
	f.MarkChangedUnknown(e.Edit, fields)
}

func (s settings) migrating() bool { return s.migration != operatorv1.MTUMigration{} }

// appliedMTU returns the MTU that the operator has carried out, or nil if it is not known.
func (s settings) appliedMTU() *uint32 {
	if s.migration.Network != nil {
		return s.migration.Network.To
	}
	return s.MTU
}

func (f *forecast) migrate(e model.Edit, was, is settings) {
	detail := "an MTU migration ends"
	if is.migrating() {
		detail = "an MTU migration starts; ending it takes another rollout"
	}
	f.rewrite(e, mco.KindUnit, "mtu-migration.service", detail)
	if was.migrating() != is.migrating() {
		f.rewrite(e, mco.KindFile, "/usr/local/bin/mtu-migration.sh", "")
	}
	switch network, machine := is.migration.Network, is.migration.Machine; {
	case !is.migrating():
	case network == nil || machine == nil || network.From == nil || network.To == nil || machine.To == nil:
		f.refuse(e, "migration.mtu needs network.from, network.to and machine.to")
	case !was.migrating() && was.MTU != nil && *network.From != *was.MTU:
		f.refuse(e, fmt.Sprintf("migration.mtu.network.from must be the present MTU, %d", *was.MTU))
	}
}

func (f *forecast) checkMTU(e model.Edit, was, is settings) {
	switch applied := was.appliedMTU(); {
	case is.MTU == nil || is.migrating():
	case applied == nil:
		f.markUnreadUnknown(e, model.Fields{"mtu"})
	case *applied != *is.MTU:
		f.refuse(e, fmt.Sprintf("mtu must stay %d, as only migration.mtu changes it", *applied))
	}
}

func (f *forecast) checkPort(e model.Edit, was, is settings) {
	stock := new(uint32(6081))
	switch {
	case *cmp.Or(was.GenevePort, stock) == *cmp.Or(is.GenevePort, stock):
	case was.GenevePort == nil:
		f.markUnreadUnknown(e, model.Fields{"genevePort"})
	default:
		f.refuse(e, "genevePort cannot change after the installation")
	}
}

// switchIPsec adds or removes the operator's IPsec MachineConfigs, unless the user supplies them for both roles.
func (f *forecast) switchIPsec(e model.Edit, was, is operatorv1.IPsecMode) {
	supplied := func(role string) bool {
		return slices.ContainsFunc(f.After.MachineConfigs, func(config mcfgv1.MachineConfig) bool {
			return config.Labels[mco.RoleLabel] == role && config.Annotations["user-ipsec-machine-config"] == "true"
		})
	}
	if was != operatorv1.IPsecModeDisabled && is != operatorv1.IPsecModeDisabled ||
		supplied(mco.Master) && supplied(mco.Worker) {
		return
	}
	f.Rewrites = append(f.Rewrites, model.Rewrite{
		Cause: e, Subject: mco.Subject{Kind: mco.KindOS, Name: "extensions"}, Roles: []string{mco.Master, mco.Worker},
		Detail: fmt.Sprintf("IPsec goes from %s to %s", was, is),
	})
}
