package drivers

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
)

var (
	// layoutLabels say how a node's GPUs are split or bound, and a node without one of neededLabels runs no driver.
	layoutLabels = strings.Fields(
		"nvidia.com/mig.config nvidia.com/vgpu.config nvidia.com/gpu.workload.config nvidia.com/cc.mode")
	neededLabels = []string{
		hasGPU, runsDriver, "feature.node.kubernetes.io/pci-10de.present",
		"feature.node.kubernetes.io/pci-0302_10de.present",
	}
)

// relabels forecasts changes to the node labels that control the operators.
func (c *forecast) relabels() {
	c.MarkRelabelledUnknown(&c.Change, gpuDrivers, nicPolicies)
	nodes := c.Relabels()
	if len(nodes) == 0 {
		return
	}
	gpus := !c.WasRead(gpuPolicies) || len(model.Objects[gpuPolicy](c.Before, gpuPolicies)) > 0
	nics := slices.DeleteFunc(model.Objects[nicPolicy](c.Before, nicPolicies), func(p nicPolicy) bool {
		return p.Spec.Driver == nil
	})
	// A changed NVIDIADriver has already reported its nodes.
	unchanged := slices.DeleteFunc(model.Objects[gpuDriver](c.After, gpuDrivers), func(d gpuDriver) bool {
		e := c.EditOf(gpuDrivers.ID("", d.Name))
		return e != nil && e.Changes()
	})
	for _, node := range nodes {
		for _, key := range node.ChangedLabels() {
			switch {
			case strings.HasPrefix(key, "nvidia.com/") && strings.Contains(key, "driver-upgrade"),
				key == "network.nvidia.com/operator.mofed.wait":
				c.MarkUnknown(node.Relabel.Source,
					"%s: the label %s steers the upgrade of its driver, and what follows is not modelled",
					node.Relabel, key)
			case gpus && slices.Contains(layoutLabels, key):
				c.reload(*node.Relabel, node.Reach(), "the label "+key+" changes, so its GPUs are set up anew")
			case gpus &&
				(slices.Contains(neededLabels, key) && node.Was.Labels[key] == "true" ||
					key == "nvidia.com/gpu.deploy.operands" && node.Is.Labels[key] == "false"):
				c.reload(*node.Relabel, node.Reach(), "the label "+key+" changes, so it no longer runs the GPU driver")
			case slices.ContainsFunc(nics, func(p nicPolicy) bool { return p.selectsBy(key) }):
				c.reload(*node.Relabel, node.Reach().AsUpperBound(),
					"the NicClusterPolicy selects by the label "+key+", so its cards may change drivers")
			}
		}
		for _, d := range unchanged {
			if leaves, joins := node.Moves(d.selector(), d.selector()); leaves {
				c.move(*node.Relabel, node.Reach(), model.Reach{}, "NVIDIADriver "+d.Name)
			} else if joins {
				c.move(*node.Relabel, model.Reach{}, node.Reach(), "NVIDIADriver "+d.Name)
			}
		}
	}
}

func (p nicPolicy) selectsBy(key string) bool {
	required := p.Spec.Affinity.RequiredDuringSchedulingIgnoredDuringExecution
	return key == hasMellanox ||
		required != nil && slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
				return r.Key == key
			})
		})
}
