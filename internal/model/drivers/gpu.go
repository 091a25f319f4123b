package drivers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
)

// The labels that the GPU operator puts on nodes.
const (
	hasGPU     = "nvidia.com/gpu.present"
	runsDriver = "nvidia.com/gpu.deploy.driver"
	runsMIG    = "nvidia.com/gpu.deploy.mig-manager"
)

// The fields of a ClusterPolicy.
var (
	inDriverPod = slices.Concat(
		model.ParseFields("driver gds gdrcopy hostPaths operator.initContainer operator.use_ocp_driver_toolkit"),
		model.FieldsUnder("daemonsets", "labels annotations tolerations priorityClassName podSecurityContext"),
	)
	partitioning = model.FieldsUnder("migManager", "config env args")
	passthrough  = model.ParseFields("sandboxWorkloads vfioManager vgpuManager vgpuDeviceManager kataManager ccManager")
	besideDriver = model.ParseFields(
		`operator toolkit devicePlugin dcgm dcgmExporter nodeStatusExporter gfd mig migManager psp psa
		validator cdi sandboxDevicePlugin kataSandboxDevicePlugin daemonsets.updateStrategy daemonsets.rollingUpdate`)
)

type gpuPolicy struct {
	Spec struct {
		Driver struct {
			driverFiles `json:",inline"`
			Enabled     *bool         `json:"enabled"`
			Delegated   bool          `json:"useNvidiaDriverCRD"`
			Precompiled bool          `json:"usePrecompiled"`
			Policy      upgradePolicy `json:"upgradePolicy"`
		} `json:"driver"`
		MIG        partitionManager `json:"migManager"`
		VGPU       partitionManager `json:"vgpuDeviceManager"`
		VGPUDriver driverFiles      `json:"vgpuManager"`
		Sandbox    struct {
			Enabled bool `json:"enabled"`
		} `json:"sandboxWorkloads"`
	} `json:"spec"`
}

// hasDriver reports whether the ClusterPolicy runs the driver itself, rather than NVIDIADrivers or the host.
func (p *gpuPolicy) hasDriver() bool {
	return ptr.Deref(p.Spec.Driver.Enabled, true) && !p.Spec.Driver.Delegated
}

func (c *forecast) gpuPolicy(p model.Versions[gpuPolicy]) {
	c.MarkOthersUnknown(p.Edit, inDriverPod, partitioning, passthrough, besideDriver)
	if p.Was == nil {
		return
	}
	if p.Is == nil {
		c.reload(p.Edit, c.labelled(hasGPU), "the driver and the device plugin go with it")
		return
	}
	was, is, changed, nodes := p.Was.Spec.Driver, p.Is.Spec.Driver, p.ChangedSettings(), c.labelled(runsDriver)
	switch {
	case p.Was.hasDriver() && !p.Is.hasDriver(), was.Delegated && !is.Delegated,
		p.Was.hasDriver() && (was.Precompiled != is.Precompiled || changed.Has("operator.use_ocp_driver_toolkit")):
		c.reload(p.Edit, nodes, "the driver's DaemonSet is deleted, whatever the upgrade policy says")
	case p.Was.hasDriver():
		inPod := changed.Under(inDriverPod...).
			Except(model.FieldsUnder("driver", "upgradePolicy enabled useNvidiaDriverCRD usePrecompiled")...)
		c.upgrade(p.Edit, inPod, ptr.Deref(was.Policy.Auto, false), ptr.Deref(is.Policy.Auto, false),
			gpuUpgrade(is.Policy, nodes))
	}
	if !ptr.Deref(p.Was.Spec.MIG.Enabled, true) && ptr.Deref(p.Is.Spec.MIG.Enabled, true) {
		c.reload(p.Edit, c.labelled(hasGPU).AsUpperBound(),
			"the MIG manager starts: a GPU whose layout differs from its node's label is partitioned anew")
	} else if fields := changed.Under(partitioning...); len(fields) > 0 {
		c.reload(p.Edit, c.labelled(runsMIG).AsUpperBound(),
			fields.Describe()+": a GPU whose MIG layout then differs is partitioned anew")
	}
	if fields := changed.Under(passthrough...); len(fields) > 0 &&
		(p.Was.Spec.Sandbox.Enabled || p.Is.Spec.Sandbox.Enabled) {
		c.reload(p.Edit, c.labelled(hasGPU).AsUpperBound(),
			fields.Describe()+": GPUs for virtual machines may be bound to their driver anew")
	}
}

func gpuUpgrade(policy upgradePolicy, nodes model.Reach) model.Effect {
	effect := model.Effect{Action: model.Evict, Reach: nodes, Pace: policy.pace(nodes, "25%")}
	if policy.drains(false) {
		effect.Action = model.Drain
	}
	return effect
}

// The fields of an NVIDIADriver.
var (
	driverFields = model.ParseFields(
		`driverType usePrecompiled useOpenKernelModules kernelModuleType startupProbe livenessProbe readinessProbe rdma
		gds gdrcopy repository image version imagePullPolicy imagePullSecrets manager resources args env repoConfig
		certConfig licensingConfig virtualTopologyConfig kernelModuleConfig secretEnv nodeAffinity labels annotations
		tolerations priorityClassName podSecurityContext hostNetwork`)
	rolloutFields = model.ParseFields("upgradePolicy nodeSelector default")
)

type gpuDriver struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		driverFiles `json:",inline"`
		// Default makes this the driver of the nodes that no other NVIDIADriver selects.
		Default      bool              `json:"default"`
		NodeSelector map[string]string `json:"nodeSelector"`
		Policy       *upgradePolicy    `json:"upgradePolicy"`
	} `json:"spec"`
}

// selector selects the nodes that run the driver. It is nil for a nil driver.
func (d *gpuDriver) selector() labels.Selector {
	if d == nil {
		return nil
	}
	return labels.SelectorFromSet(labels.Merge(d.Spec.NodeSelector, labels.Set{runsDriver: "true"}))
}

// move adds what happens to the nodes that leave and join an NVIDIADriver.
func (c *forecast) move(cause model.Edit, left, joined model.Reach, driver string) {
	c.reload(cause, left, driver+" no longer runs their driver")
	if joined.Reaches() && slices.ContainsFunc(model.Objects[gpuDriver](c.Before, gpuDrivers),
		func(other gpuDriver) bool { return other.Spec.Default }) {
		c.reload(cause, joined, driver+" takes them over from the default NVIDIADriver")
	}
}

func (c *forecast) gpuDriver(d model.Versions[gpuDriver]) {
	c.MarkOthersUnknown(d.Edit, driverFields, rolloutFields)
	left, joined := c.Moved(d.Was.selector(), d.Is.selector())
	c.move(d.Edit, left, joined, "it")
	if d.Was == nil || d.Is == nil {
		return
	}
	if d.Was.Spec.Default != d.Is.Spec.Default {
		c.reload(d.Edit, c.Select(d.Was.selector()).AsUpperBound(),
			"spec.default decides which NVIDIADriver runs their driver")
	}
	before, policy := c.policyOf(d.Was), c.policyOf(d.Is)
	changed := d.ChangedSettings().Under(append(model.Fields{"nodeSelector"}, driverFields...)...)
	c.upgrade(d.Edit, changed, ptr.Deref(before.Auto, true), ptr.Deref(policy.Auto, true),
		gpuUpgrade(policy, c.Select(d.Is.selector())))
}

// policyOf returns the driver's upgrade policy. If it has none, the more disruptive case is assumed: older operators
// follow the ClusterPolicy's upgrade policy, and newer ones always upgrade.
func (c *forecast) policyOf(d *gpuDriver) (policy upgradePolicy) {
	if d.Spec.Policy != nil {
		return *d.Spec.Policy
	}
	for _, p := range model.Objects[gpuPolicy](c.After, gpuPolicies) {
		if ptr.Deref(p.Spec.Driver.Policy.Auto, false) {
			policy = p.Spec.Driver.Policy
		}
	}
	return policy
}
