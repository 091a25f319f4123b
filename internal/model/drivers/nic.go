package drivers

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
)

const hasMellanox = "feature.node.kubernetes.io/pci-15b3.present"

// The fields of a NicClusterPolicy.
var (
	inNICDriverPod  = model.ParseFields("ofedDriver global tolerations nodeAffinity")
	besideNICDriver = model.ParseFields(
		`rdmaSharedDevicePlugin sriovDevicePlugin ibKubernetes secondaryNetwork nvIpam nicFeatureDiscovery
		docaTelemetryService nicConfigurationOperator deploymentNodeAffinity deploymentTolerations psp`)
)

type nicPolicy struct {
	Spec struct {
		Driver   *nicDriver          `json:"ofedDriver"`
		Affinity corev1.NodeAffinity `json:"nodeAffinity"`
	} `json:"spec"`
}

type nicDriver struct {
	driverFiles `json:",inline"`
	Policy      upgradePolicy `json:"upgradePolicy"`
}

func (p *nicPolicy) driver() *nicDriver {
	if p == nil {
		return nil
	}
	return p.Spec.Driver
}

func (c *forecast) nicPolicy(p model.Versions[nicPolicy]) {
	c.MarkOthersUnknown(p.Edit, inNICDriverPod, besideNICDriver)
	was, is, nodes := p.Was.driver(), p.Is.driver(), c.labelled(hasMellanox)
	if is == nil {
		if was != nil {
			c.reload(p.Edit, nodes, "the cards go back to the host's driver, and lose their links meanwhile")
		}
		return
	}
	auto := ptr.Deref(is.Policy.Auto, false)
	effect := model.Effect{Action: model.Reload, Reach: nodes, Pace: is.Policy.pace(nodes, "100%")}
	if is.Policy.drains(true) {
		effect.Action = model.Drain
	}
	if was == nil {
		if effect.Reason = "spec.ofedDriver takes the place of the host's driver, and the cards lose their links " +
			"meanwhile"; !auto || !is.Policy.SafeLoad {
			effect.Action, effect.Pace = model.Reload, ""
		}
		c.Affect(p.Edit, effect)
		return
	}
	changed := p.ChangedSettings()
	if changed.Has("nodeAffinity") {
		c.reload(p.Edit, nodes.AsUpperBound(), "those that enter or leave spec.nodeAffinity change drivers")
	}
	c.upgrade(p.Edit, changed.Under(inNICDriverPod...).Except("ofedDriver.upgradePolicy"),
		ptr.Deref(was.Policy.Auto, false), auto, effect)
}
