package drivers_test

import (
	"maps"
	"testing"

	"github.com/daytwo-dev/daytwo/internal/plan/changetest"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

const gpuNodes = "the nodes labelled nvidia.com/gpu.deploy.driver=true"

func run(t *testing.T, cases map[string]changetest.Case) {
	t.Helper()
	cards := map[string]string{
		"nvidia.com/gpu.present": "true", "nvidia.com/gpu.deploy.driver": "true",
		"feature.node.kubernetes.io/pci-15b3.present": "true",
	}
	mig := maps.Clone(cards)
	mig["nvidia.com/gpu.deploy.mig-manager"], mig["card"] = "true", "a100"
	for name, tc := range cases {
		tc.Setup = changetest.Labels(map[string]map[string]string{
			"worker-0": mig, "worker-1": cards, "worker-2": cards,
		})
		cases[name] = tc
	}
	changetest.RunBoth(t, cases)
}

func TestClusterPolicy(t *testing.T) {
	policy := func(spec string) string { return plantest.Document("nvidia.com/v1", "ClusterPolicy", "gpu", spec) }
	driver := func(version, upgrades string) string {
		return policy("driver: {version: v" + version + ", upgradePolicy: {" + upgrades + "}}")
	}
	const auto, fast = "autoUpgrade: true",
		"autoUpgrade: true, maxParallelUpgrades: 0, maxUnavailable: 50%, drain: {enable: true}"
	run(t, map[string]changetest.Case{
		"a first one": {Files: driver("1", auto), Want: changetest.Quiet},
		"one that only seems new": {
			NoBase: true, Files: driver("1", auto), Want: changetest.Quiet, Bare: changetest.Unknown,
		},
		"a driver that waits": {
			Base: driver("1", ""), Files: driver("2", ""), Want: changetest.Quiet, Says: "DriverWaits",
		},
		"another pace": {Base: driver("1", auto), Files: driver("1", fast), Want: changetest.Quiet},
		"a metrics setting": {
			Base: policy("dcgmExporter: {enabled: true}"), Files: policy("dcgmExporter: {enabled: false}"),
			Want: changetest.Quiet,
		},
		"a new component": {
			Base: policy(""), Files: policy("firmware: {enabled: true}"), Want: changetest.Unknown,
			Says: "firmware.enabled",
		},
		"a driver that is not its": {
			Base:  policy("driver: {enabled: false}"),
			Files: policy("driver: {enabled: false, version: v2, upgradePolicy: {autoUpgrade: true}}"),
			Want:  changetest.Quiet,
		},
		"a new driver": {
			Base: driver("1", auto), Files: driver("2", auto), Says: "driver.version changes",
			Want: "ClusterPolicy: 3 nodes lose some pods, 1 at a time",
			Bare: "ClusterPolicy: " + gpuNodes + " lose some pods, 1 at a time",
		},
		"with a drain": {
			Base: driver("1", fast), Files: driver("2", fast),
			Want: "ClusterPolicy: 3 nodes drain, 2 at a time",
			Bare: "ClusterPolicy: " + gpuNodes + " drain, 50% at a time",
		},
		"a toleration is in the driver's pod": {
			Base: driver("1", auto),
			Files: policy("daemonsets: {tolerations: [{key: a}]}, driver: {version: v1, upgradePolicy: {" + auto +
				"}}"),
			Want: "ClusterPolicy: 3 nodes lose some pods, 1 at a time",
			Bare: "ClusterPolicy: " + gpuNodes + " lose some pods, 1 at a time",
		},
		"upgrades are switched on": {
			Base: driver("1", ""), Files: driver("1", auto),
			Want: "ClusterPolicy: up to 3 nodes lose some pods, 1 at a time",
			Bare: "ClusterPolicy: some of " + gpuNodes + " lose some pods, 1 at a time",
		},
		"the driver is switched off": {
			Base: policy(""), Files: policy("driver: {enabled: false}"),
			Want: "ClusterPolicy: 3 nodes reload a driver, all at once",
			Bare: "ClusterPolicy: " + gpuNodes + " reload a driver, all at once",
		},
		"another MIG layout": {
			Base: policy(""), Files: policy("migManager: {config: {name: own}}"),
			Want: "ClusterPolicy: up to 1 node reloads a driver",
			Bare: "ClusterPolicy: some of the nodes labelled nvidia.com/gpu.deploy.mig-manager=true reload a " +
				"driver, all at once",
		},
		"the MIG manager starts": {
			Base: policy("migManager: {enabled: false}"), Files: policy(""),
			Want: "ClusterPolicy: up to 3 nodes reload a driver, all at once",
			Bare: "ClusterPolicy: some of the nodes labelled nvidia.com/gpu.present=true reload a driver, all at once",
		},
		"its deletion": {
			Base: policy(""), Want: "ClusterPolicy: 3 nodes reload a driver, all at once",
			Bare: "ClusterPolicy: the nodes labelled nvidia.com/gpu.present=true reload a driver, all at once",
		},
	})
}

func TestNVIDIADriver(t *testing.T) {
	driver := func(spec string) string { return plantest.Document("nvidia.com/v1alpha1", "NVIDIADriver", "a", spec) }
	const held, a100 = ", upgradePolicy: {autoUpgrade: false}",
		"the nodes labelled card=a100,nvidia.com/gpu.deploy.driver=true"
	run(t, map[string]changetest.Case{
		"a first one": {Files: driver("version: v1"), Want: changetest.Quiet},
		"a driver that waits": {
			Base: driver("version: v1" + held), Files: driver("version: v2" + held), Want: changetest.Quiet,
		},
		"a new driver": {
			Base:  driver("nodeSelector: {card: a100}, version: v1"),
			Files: driver("nodeSelector: {card: a100}, version: v2"),
			Want:  "NVIDIADriver: 1 node loses some pods",
			Bare:  "NVIDIADriver: " + a100 + " lose some pods, 1 at a time",
		},
		"under a policy that drains": {
			Others: plantest.Document("nvidia.com/v1", "ClusterPolicy", "gpu",
				"driver: {upgradePolicy: {autoUpgrade: true, drain: {enable: true}}}"),
			Base: driver("version: v1"), Files: driver("version: v2"),
			Want: "NVIDIADriver: 3 nodes drain, 1 at a time",
			Bare: "NVIDIADriver: " + gpuNodes + " lose some pods, 1 at a time",
		},
		"a narrower selector": {
			Base: driver("version: v1" + held), Files: driver("version: v1, nodeSelector: {card: a100}" + held),
			Want: "NVIDIADriver: 2 nodes reload a driver, all at once",
			Bare: "NVIDIADriver: some of " + gpuNodes + " reload a driver, all at once",
		},
	})
}

func TestNicClusterPolicy(t *testing.T) {
	policy := func(spec string) string {
		return plantest.Document("mellanox.com/v1alpha1", "NicClusterPolicy", "nic", spec)
	}
	driver := func(version, upgrades string) string {
		return policy("ofedDriver: {version: v" + version + ", upgradePolicy: {" + upgrades + "}}")
	}
	const auto, cards = "autoUpgrade: true, drain: {}",
		"NicClusterPolicy: the nodes labelled feature.node.kubernetes.io/pci-15b3.present=true "
	reloads := func(tc changetest.Case) changetest.Case {
		tc.Want, tc.Bare =
			"NicClusterPolicy: 3 nodes reload a driver, all at once", cards+"reload a driver, all at once"
		return tc
	}
	drains := func(tc changetest.Case) changetest.Case {
		tc.Want, tc.Bare = "NicClusterPolicy: 3 nodes drain, 1 at a time", cards+"drain, 1 at a time"
		return tc
	}
	run(t, map[string]changetest.Case{
		"a device plugin": {Files: policy("rdmaSharedDevicePlugin: {version: v1}"), Want: changetest.Quiet},
		"a first driver":  reloads(changetest.Case{Files: driver("1", auto)}),
		"loaded safely":   drains(changetest.Case{Files: driver("1", auto+", safeLoad: true")}),
		"a new driver":    drains(changetest.Case{Base: driver("1", auto), Files: driver("2", auto)}),
		"a driver that waits": {
			Base: driver("1", ""), Files: driver("2", ""), Want: changetest.Quiet, Says: "DriverWaits",
		},
		"its removal": reloads(changetest.Case{Base: driver("1", ""), Files: policy("")}),
	})
}

func TestTheLabelsOfANode(t *testing.T) {
	policy := plantest.Document("nvidia.com/v1", "ClusterPolicy", "gpu", "")
	driver := plantest.Document("nvidia.com/v1alpha1", "NVIDIADriver", "a", "nodeSelector: {card: a100}")
	nic := plantest.Document("mellanox.com/v1alpha1", "NicClusterPolicy", "nic",
		"ofedDriver: {version: v1}, nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"{nodeSelectorTerms: [{matchExpressions: [{key: card}]}]}}")
	label := func(others, label, want string) changetest.Case {
		return changetest.Case{
			Others: others, Files: changetest.Labelled("worker-0", label), Want: want, Bare: changetest.Unknown,
		}
	}
	const reloads = "Node: 1 node reloads a driver"
	run(t, map[string]changetest.Case{
		"a MIG layout":         label(policy, "nvidia.com/mig.config: all-1g.5gb", reloads),
		"without the operator": label("", "nvidia.com/mig.config: all-1g.5gb", changetest.Quiet),
		"no driver":            label(policy, "nvidia.com/gpu.deploy.driver: 'false'", reloads),
		"no operands":          label(policy, "nvidia.com/gpu.deploy.operands: 'false'", reloads),
		"time slicing":         label(policy, "nvidia.com/device-plugin.config: a", changetest.Quiet),
		"the state of its upgrade": label(policy, "nvidia.com/gpu-driver-upgrade-state: upgrade-required",
			changetest.Unknown),
		"out of an NVIDIADriver":    label(driver, "card: h100", reloads),
		"that a NIC policy goes by": label(nic, "card: h100", "Node: up to 1 node reloads a driver"),
	})
}

func TestTheConfigMapsOfADriver(t *testing.T) {
	edit := func(user, want string) changetest.Case {
		configMap := func(text string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: nvidia-gpu-operator}, data: {a: " +
				text + "}}\n---\n"
		}
		return changetest.Case{Base: user + configMap("a"), Files: user + configMap("b"), Want: want}
	}
	policy := func(spec string) string { return plantest.Document("nvidia.com/v1", "ClusterPolicy", "gpu", spec) }
	unseen := edit("", changetest.Quiet)
	unseen.Bare = changetest.Unknown
	run(t, map[string]changetest.Case{
		"a module's parameters": edit(policy("driver: {kernelModuleConfig: {name: c}}"), changetest.Unknown),
		"MIG layouts":           edit(policy("migManager: {config: {name: c}}"), changetest.Unknown),
		"an NVIDIADriver's": edit(policy("")+plantest.Document("nvidia.com/v1alpha1", "NVIDIADriver", "a",
			"repoConfig: {name: c}"), changetest.Unknown),
		"a NIC driver's": edit(policy("")+plantest.Document("mellanox.com/v1alpha1", "NicClusterPolicy", "a",
			"ofedDriver: {certConfig: {name: c}}"), changetest.Unknown),
		"time slicing":        edit(policy("devicePlugin: {config: {name: c}}"), changetest.Quiet),
		"no policy in a file": unseen,
	})
}
