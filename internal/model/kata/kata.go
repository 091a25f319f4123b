// Package kata models the operator of OpenShift sandboxed containers.
package kata

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for KataConfigs.
type Model struct{}

const (
	kataPool      = "kata-oc"
	eligibleLabel = "feature.node.kubernetes.io/runtime.kata"
)

var (
	configs = cluster.Kind{
		GVK: cluster.GVK("kataconfiguration.openshift.io/v1", "KataConfig"), Resource: "kataconfigs",
		ApplyOrder: cluster.WithRollout,
	}
	known = model.ParseFields("kataConfigPoolSelector checkNodeEligibility logLevel enablePeerPods")
)

type kataConfig struct {
	Spec struct {
		Selector         *metav1.LabelSelector `json:"kataConfigPoolSelector"`
		CheckEligibility bool                  `json:"checkNodeEligibility"`
		LogLevel         string                `json:"logLevel"`
		PeerPods         bool                  `json:"enablePeerPods"`
	} `json:"spec"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{configs, cluster.Nodes.AsContext()} }

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	changed := model.Decoded[kataConfig](&c, &r, configs)
	for _, k := range changed {
		r.MarkOthersUnknown(k.Edit, known)
		if isCompact(&c) {
			onMasters(&r, k)
		} else {
			onWorkers(&c, &r, k)
		}
	}
	if len(changed) == 0 && !isCompact(&c) {
		relabelled(&c, &r)
	}
	return r
}

// isCompact reports whether the cluster has only the default pools and no worker. Kata then runs on all masters.
func isCompact(c *model.Change) bool {
	return c.WasRead(cluster.Nodes) && len(c.After.MachineConfigPools) == 2 &&
		len(mco.Assign(c.After.MachineConfigPools, c.After.Nodes).Nodes[mco.Worker]) == 0
}

func onMasters(r *model.Result, k model.Versions[kataConfig]) {
	if k.Was == nil || k.Is == nil || k.Was.runtime() != k.Is.runtime() {
		r.Rewrites = append(r.Rewrites, model.Rewrite{
			Cause: k.Edit, Subject: mco.Subject{Kind: mco.KindOS, Name: "extensions"}, Pools: []string{mco.Master},
			Detail: "a cluster without workers has the Kata runtime on all masters",
		})
	}
}

func onWorkers(c *model.Change, r *model.Result, k model.Versions[kataConfig]) {
	was, _ := k.Was.selector()
	is, err := k.Is.selector()
	if err != nil {
		r.MarkUnknown(k.Source, "%s: spec.kataConfigPoolSelector cannot be read: %v", k, err)
		return
	}
	left, joined := c.Moved(was, is)
	reboot(c, r, k.Edit, left, mco.Worker, "they leave the pool kata-oc, and lose the Kata runtime")
	if k.Was != nil && k.Is != nil && k.Was.runtime() != k.Is.runtime() {
		reboot(c, r, k.Edit, c.Select(is), kataPool,
			"spec.logLevel and spec.enablePeerPods are settings of CRI-O in the pool kata-oc")
	} else {
		reboot(c, r, k.Edit, joined, kataPool, "they join the pool kata-oc, which installs the Kata runtime")
	}
}

// relabelled adds the reboots of nodes whose new labels make them start or stop matching an unchanged selector.
func relabelled(c *model.Change, r *model.Result) {
	r.MarkRelabelledUnknown(c, configs)
	nodes := c.Relabels()
	for _, config := range model.Objects[kataConfig](c.After, configs) {
		// An invalid selector matches no node.
		selector, _ := config.selector()
		for _, node := range nodes {
			if leaves, joins := node.Moves(selector, selector); leaves || joins {
				reboot(c, r, *node.Relabel, node.Reach(), kataPool,
					"its labels take it into or out of the KataConfig's pool")
			}
		}
	}
}

// reboot adds a reboot of the nodes, except for masters, which stay in their pool even if they have the worker label.
func reboot(c *model.Change, r *model.Result, cause model.Edit, nodes model.Reach, pool, reason string) {
	if len(nodes.Nodes) > 0 {
		nodes = nodes.Without(c.Select(labels.SelectorFromSet(labels.Set{model.MasterLabel: ""})))
	}
	r.Affect(cause, model.Effect{Action: model.Reboot, Reach: nodes, Pace: c.PoolPace(pool, nodes), Reason: reason})
}

// runtime sums up the settings that reach the nodes of the pool.
func (k *kataConfig) runtime() string {
	return fmt.Sprint(cmp.Or(k.Spec.LogLevel, "info"), k.Spec.PeerPods)
}

// selector returns nil for an absent config.
func (k *kataConfig) selector() (labels.Selector, error) {
	if k == nil {
		return nil, nil
	}
	s := cmp.Or(k.Spec.Selector, &metav1.LabelSelector{}).DeepCopy()
	if k.Spec.CheckEligibility {
		s = metav1.AddLabelToSelector(s, eligibleLabel, "true")
	}
	return metav1.LabelSelectorAsSelector(metav1.AddLabelToSelector(s, model.WorkerLabel, ""))
}
