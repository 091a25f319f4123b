// Package mco models what OpenShift's Machine Config Operator (MCO)
// does with a change, as pure functions: which pool a node follows, what a pool
// renders, whether running nodes can take it, what each node does to apply it,
// and in which order they go.
//
// No function changes its arguments. Results may share memory with them, so
// treat both as read-only.
package mco

// Labels, annotations and taints that the MCO reads or writes.
const (
	RoleLabel                  = "machineconfiguration.openshift.io/role"
	GeneratedByAnnotation      = "machineconfiguration.openshift.io/generated-by-controller-version"
	CurrentConfigAnnotation    = "machineconfiguration.openshift.io/currentConfig"
	DesiredConfigAnnotation    = "machineconfiguration.openshift.io/desiredConfig"
	StateAnnotation            = "machineconfiguration.openshift.io/state"
	ReasonAnnotation           = "machineconfiguration.openshift.io/reason"
	DesiredDrainAnnotation     = "machineconfiguration.openshift.io/desiredDrain"
	LastAppliedDrainAnnotation = "machineconfiguration.openshift.io/lastAppliedDrain"
	BuiltInLabel               = "machineconfiguration.openshift.io/mco-built-in"
	PoolLabelPrefix            = "pools.operator.machineconfiguration.openshift.io/"
	UpdateTaint                = "UpdateInProgress"
)

// Values of StateAnnotation.
const (
	StateDone           = "Done"
	StateWorking        = "Working"
	StateDegraded       = "Degraded"
	StateUnreconcilable = "Unreconcilable"
)

// The pools that come with a cluster. Only two-node clusters have an arbiter.
const (
	Master  = "master"
	Worker  = "worker"
	Arbiter = "arbiter"
)

const (
	// Namespace is where the MCO runs.
	Namespace = "openshift-machine-config-operator"
	// DrainOverrideConfigMap skips the drain for unsafe registry changes if it exists in Namespace. It works up to
	// 4.19.
	DrainOverrideConfigMap = "image-registry-override-drain"
)

// Paths on a node that the MCO treats specially.
const (
	RegistriesConf = "/etc/containers/registries.conf"
	RegistriesDir  = "/etc/containers/registries.d"
	ImagePolicy    = "/etc/containers/policy.json"
	CRIOPolicyDir  = "/etc/crio/policies"
	CRIOConfDir    = "/etc/crio/crio.conf.d"
	PullSecret     = "/var/lib/kubelet/config.json"
	UserCABundle   = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"
	KubeletConf    = "/etc/kubernetes/kubelet.conf"
	UnitDir        = "/etc/systemd/system/"

	gpgKey     = "/etc/machine-config-daemon/no-reboot/containers-gpg.pub"
	nmstateDir = "/etc/nmstate/openshift"
	forceFile  = "/run/machine-config-daemon-force"
)
