// Package drivers models NVIDIA's GPU and network operators. Both run a driver in a DaemonSet that never replaces its
// own pods, so the operator's upgrade policy decides when a new driver rolls out.
package drivers

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for ClusterPolicies, NVIDIADrivers and NicClusterPolicies.
type Model struct{}

var (
	gpuPolicies = cluster.Kind{GVK: cluster.GVK("nvidia.com/v1", "ClusterPolicy"), Resource: "clusterpolicies"}
	gpuDrivers  = cluster.Kind{GVK: cluster.GVK("nvidia.com/v1alpha1", "NVIDIADriver"), Resource: "nvidiadrivers"}
	nicPolicies = cluster.Kind{
		GVK: cluster.GVK("mellanox.com/v1alpha1", "NicClusterPolicy"), Resource: "nicclusterpolicies",
	}
)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{gpuPolicies, gpuDrivers, nicPolicies, cluster.Nodes.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	c := &forecast{Change: change}
	forEachChanged(c, gpuPolicies, c.gpuPolicy)
	forEachChanged(c, gpuDrivers, c.gpuDriver)
	forEachChanged(c, nicPolicies, c.nicPolicy)
	c.relabels()
	model.MarkConfigMapsUnknown[gpuPolicy](&c.Change, &c.Result, gpuPolicies, inNamespace(gpuOperator))
	model.MarkConfigMapsUnknown[gpuDriver](&c.Change, &c.Result, gpuDrivers, func(obj *unstructured.Unstructured) bool {
		// Most clusters have no NVIDIADriver, so this is unknown only if reading them was forbidden.
		return c.Before.Refused(gpuDrivers.ReadName()) && inNamespace(gpuOperator)(obj)
	})
	model.MarkConfigMapsUnknown[nicPolicy](&c.Change, &c.Result, nicPolicies, inNamespace(nicOperator))
	return c.Result
}

func forEachChanged[T any](c *forecast, kind cluster.Kind, judge func(model.Versions[T])) {
	for _, v := range model.Decoded[T](&c.Change, &c.Result, kind) {
		if !c.MarkUnknownIfNew(&c.Change, kind, v.Edit) {
			judge(v)
		}
	}
}

// upgradePolicy has the fields of both operators. Their defaults differ.
type upgradePolicy struct {
	Auto           *bool               `json:"autoUpgrade"`
	MaxParallel    *int                `json:"maxParallelUpgrades"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
	SafeLoad       bool                `json:"safeLoad"`
	Drain          *struct {
		Enable *bool `json:"enable"`
	} `json:"drain"`
}

func (p upgradePolicy) drains(byDefault bool) bool {
	return p.Drain != nil && ptr.Deref(p.Drain.Enable, byDefault)
}

// pace returns the lower of maxParallelUpgrades and maxUnavailable. A maxParallelUpgrades of 0 means no limit.
func (p upgradePolicy) pace(nodes model.Reach, maxUnavailable string) string {
	parallel := ptr.Deref(p.MaxParallel, 1)
	share := nodes.Pace(ptr.Deref(p.MaxUnavailable, intstr.FromString(maxUnavailable)), true)
	if n, err := strconv.Atoi(share); parallel > 0 && (err != nil || parallel < n) {
		return strconv.Itoa(parallel)
	}
	if share == "100%" {
		return ""
	}
	return share
}

// upgrade adds the rollout of a changed driver, or of an earlier change that enabling autoUpgrade releases.
func (c *forecast) upgrade(e model.Edit, changed model.Fields, wasAuto, isAuto bool, effect model.Effect) {
	switch {
	case !isAuto:
		if len(changed) > 0 {
			c.Warn("DriverWaits", e.Source, "%s: %s. Without autoUpgrade, a node takes the new driver only when its "+
				"driver pod is deleted or it reboots", e, changed.Describe())
		}
		return
	case len(changed) > 0:
		effect.Reason = changed.Describe() + ", and the driver is upgraded automatically"
	case !wasAuto:
		effect.AtMost, effect.Reason = true, "autoUpgrade releases any change of the driver that has waited"
	default:
		return
	}
	c.Affect(e, effect)
}

func (c *forecast) reload(e model.Edit, nodes model.Reach, reason string) {
	c.Affect(e, model.Effect{Action: model.Reload, Reach: nodes, Reason: reason})
}

// labelled returns the nodes that have a label set to true.
func (c *forecast) labelled(label string) model.Reach {
	return c.Select(labels.SelectorFromSet(labels.Set{label: "true"}))
}
