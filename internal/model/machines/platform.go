package machines

import (
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// platformOf gives the platform that each kind of provider spec is for.
var platformOf = map[string]configv1.PlatformType{
	machineapi.AWSKind: configv1.AWSPlatformType, machineapi.AzureKind: configv1.AzurePlatformType,
	machineapi.GCPKind: configv1.GCPPlatformType, machineapi.VSphereKind: configv1.VSpherePlatformType,
	machineapi.NutanixKind: configv1.NutanixPlatformType, "PowerVSMachineProviderConfig": configv1.PowerVSPlatformType,
	machineapi.OpenStackKind: configv1.OpenStackPlatformType, machineapi.BareMetalKind: configv1.BareMetalPlatformType,
	"IBMCloudMachineProviderSpec": configv1.IBMCloudPlatformType,
}

// checkingPlatforms are those whose webhook decodes every provider spec as that platform's kind, and so refuses another
// platform's spec for its missing fields.
var checkingPlatforms = []configv1.PlatformType{
	configv1.AWSPlatformType, configv1.AzurePlatformType, configv1.GCPPlatformType,
	configv1.VSpherePlatformType, configv1.NutanixPlatformType, configv1.PowerVSPlatformType,
}

func clusterPlatform(state *cluster.State) configv1.PlatformType {
	if state.Infrastructure == nil || state.Infrastructure.Status.PlatformStatus == nil {
		return ""
	}
	return state.Infrastructure.Status.PlatformStatus.Type
}

// otherPlatform says why the cluster can make no Machine from the set, or returns "".
func otherPlatform(state *cluster.State, set *machinev1.MachineSet) string {
	wanted, own := platformOf[specOf(set).Kind()], clusterPlatform(state)
	if wanted == "" || own == "" || wanted == own {
		return ""
	}
	return fmt.Sprintf(
		"its provider spec is for %s, and the cluster runs on %s; start from one of the cluster's own sets", wanted,
		own)
}
