package cluster

// Singleton is the name of the one object that counts, for most kinds that have only one.
const Singleton = "cluster"

const mcoVersion = "machineconfiguration.openshift.io/v1"

// The kinds that have a field in State.
var (
	Infrastructures = Kind{
		GVK: GVK("config.openshift.io/v1", "Infrastructure"), Resource: "infrastructures", Name: Singleton,
		Place: InField,
	}
	ClusterVersions = Kind{
		GVK: GVK("config.openshift.io/v1", "ClusterVersion"), Resource: "clusterversions", Name: "version",
		Place: InField,
	}
	OperatorConfigs = Kind{
		GVK: GVK("daytwo.dev/v1alpha1", "OperatorConfig"), Resource: "operatorconfigs", Name: Singleton,
		Place: InField, ApplyOrder: First,
	}
	RolloutPolicies = Kind{
		GVK: GVK("daytwo.dev/v1alpha1", "RolloutPolicy"), Resource: "rolloutpolicies", Place: InField,
		ApplyOrder: First,
	}

	WorkerPools        = ofMachineAPI("daytwo.dev/v1alpha1", "WorkerPool", "workerpools")
	MachineSets        = ofMachineAPI("machine.openshift.io/v1beta1", "MachineSet", "machinesets")
	Machines           = ofMachineAPI("machine.openshift.io/v1beta1", "Machine", "machines")
	MachineAutoscalers = ofMachineAPI("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", "machineautoscalers")

	MachineConfigurations = Kind{
		GVK: GVK("operator.openshift.io/v1", "MachineConfiguration"), Resource: "machineconfigurations",
		Name: Singleton, Place: InField,
	}
	MachineConfigPools = Kind{
		GVK: GVK(mcoVersion, "MachineConfigPool"), Resource: "machineconfigpools", Place: InField,
		ApplyOrder: BeforeRollout,
	}
	MachineConfigs = Kind{
		GVK: GVK(mcoVersion, "MachineConfig"), Resource: "machineconfigs", Place: InField, ApplyOrder: WithRollout,
	}
	// MachineOSConfigs are kept in State.Objects, and their pools in LayeredPools.
	MachineOSConfigs = Kind{
		GVK: GVK(mcoVersion, "MachineOSConfig"), Resource: "machineosconfigs", ApplyOrder: WithRollout,
	}

	Nodes   = Kind{GVK: GVK("v1", "Node"), Resource: "nodes", Place: InField, ApplyOrder: WithRollout}
	Pods    = Kind{GVK: GVK("v1", "Pod"), Resource: "pods", Namespaced: true, Place: InField}
	Budgets = Kind{
		GVK: GVK("policy/v1", "PodDisruptionBudget"), Resource: "poddisruptionbudgets", Namespaced: true,
		Place: InField,
	}
	Claims = Kind{
		GVK: GVK("v1", "PersistentVolumeClaim"), Resource: "persistentvolumeclaims", Namespaced: true, Place: InField,
	}
	Volumes = Kind{GVK: GVK("v1", "PersistentVolume"), Resource: "persistentvolumes", Place: InField}
)

func ofMachineAPI(apiVersion, kind, resource string) Kind {
	return Kind{
		GVK: GVK(apiVersion, kind), Resource: resource, Namespaced: true, Namespace: MachineNamespace, Place: InField,
	}
}

// Kinds of other operators that affect the replicas of MachineSets. A State keeps them in Objects.
var (
	ClusterAutoscalers = Kind{
		GVK: GVK("autoscaling.openshift.io/v1", "ClusterAutoscaler"), Resource: "clusterautoscalers",
	}
	AROClusters = Kind{GVK: GVK("aro.openshift.io/v1alpha1", "Cluster"), Resource: "clusters"}
)
