package sriov

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const apiVersion = "sriovnetwork.openshift.io/v1"

var (
	policies = cluster.Kind{
		GVK: cluster.GVK(apiVersion, "SriovNetworkNodePolicy"), Resource: "sriovnetworknodepolicies", Namespaced: true,
	}
	// The config and the pools set the pace at which policies are carried out.
	configs = cluster.Kind{
		GVK: cluster.GVK(apiVersion, "SriovOperatorConfig"), Resource: "sriovoperatorconfigs", Namespaced: true,
		Name: "default", ApplyOrder: cluster.First,
	}
	pools = cluster.Kind{
		GVK: cluster.GVK(apiVersion, "SriovNetworkPoolConfig"), Resource: "sriovnetworkpoolconfigs", Namespaced: true,
		ApplyOrder: cluster.First,
	}
	nodeStates = cluster.Kind{
		GVK: cluster.GVK(apiVersion, "SriovNetworkNodeState"), Resource: "sriovnetworknodestates", Namespaced: true,
		Status: []string{"interfaces"}, Context: true,
	}
)

// The fields of each kind that are modelled, or that do nothing to a node.
var (
	policyFields = []string{
		"nodeSelector", "priority", "mtu", "numVfs", "deviceType", "isRdma", "linkType", "eSwitchMode", "vdpaType",
		"externallyManaged", "bridge",
		"nicSelector.vendor", "nicSelector.deviceID", "nicSelector.rootDevices", "nicSelector.pfNames",
		"nicSelector.netFilter",
		"resourceName", "needVhostNet", "excludeTopology",
	}
	configFields = []string{
		"configDaemonNodeSelector", "configurationMode", "disableDrain", "disablePlugins", "featureGates." + bridgeGate,
		"enableInjector", "enableOperatorWebhook", "logLevel", "useCDI", "featureGates.parallelNicConfig",
		"featureGates.metricsExporter",
		"featureGates.resourceInjectorMatchCondition", "featureGates.blockDevicePluginUntilConfigured",
		"featureGates.mellanoxFirmwareReset",
	}
	poolFields = []string{"nodeSelector", "maxUnavailable", "rdmaMode", "ovsHardwareOffloadConfig.name"}
)

const bridgeGate = "manageSoftwareBridges"

type policy struct {
	// priority is spec.priority after defaulting.
	priority          int
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ResourceName      string            `json:"resourceName"`
		NodeSelector      map[string]string `json:"nodeSelector"`
		NicSelector       nicSelector       `json:"nicSelector"`
		Priority          *int              `json:"priority"`
		MTU               int               `json:"mtu"`
		NumVfs            int               `json:"numVfs"`
		DeviceType        string            `json:"deviceType"`
		IsRdma            bool              `json:"isRdma"`
		LinkType          string            `json:"linkType"`
		ESwitchMode       string            `json:"eSwitchMode"`
		VdpaType          string            `json:"vdpaType"`
		ExternallyManaged bool              `json:"externallyManaged"`
		Bridge            struct {
			OVS json.RawMessage `json:"ovs"`
		} `json:"bridge"`
	} `json:"spec"`
}

type nicSelector struct {
	Vendor      string   `json:"vendor"`
	DeviceID    string   `json:"deviceID"`
	RootDevices []string `json:"rootDevices"`
	PfNames     []string `json:"pfNames"`
	NetFilter   string   `json:"netFilter"`
}

type config struct {
	Spec struct {
		ConfigDaemonNodeSelector map[string]string `json:"configDaemonNodeSelector"`
		Webhook                  bool              `json:"enableOperatorWebhook"`
		ConfigurationMode        string            `json:"configurationMode"`
		DisableDrain             bool              `json:"disableDrain"`
		DisablePlugins           []string          `json:"disablePlugins"`
		FeatureGates             map[string]bool   `json:"featureGates"`
	} `json:"spec"`
}

type pool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeSelector   metav1.LabelSelector `json:"nodeSelector"`
		MaxUnavailable *intstr.IntOrString  `json:"maxUnavailable"`
		RdmaMode       string               `json:"rdmaMode"`
		Offload        struct {
			Name string `json:"name"`
		} `json:"ovsHardwareOffloadConfig"`
	} `json:"spec"`
}

type nodeState struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Interfaces []card `json:"interfaces"`
	} `json:"status"`
}

// card is one port of a network card, as its node reports it.
type card struct {
	Name       string   `json:"name"`
	AltNames   []string `json:"altNames"`
	PCIAddress string   `json:"pciAddress"`
	Vendor     string   `json:"vendor"`
	DeviceID   string   `json:"deviceID"`
	NetFilter  string   `json:"netFilter"`
	LinkType   string   `json:"linkType"`
	NumVfs     int      `json:"numVfs"`
	TotalVfs   int      `json:"totalvfs"`
}
