package hosted

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
)

// The fields of a NodePool.
var (
	inNodeConfig    = model.ParseFields("release config tuningConfig osImageStream")
	otherPoolFields = model.ParseFields(
		`platform replicas autoScaling nodeLabels taints nodeDrainTimeout nodeVolumeDetachTimeout pausedUntil
		management.replace management.inPlace management.autoRepair`)
	// templateAnnotations are in the Machines' template, as spec.platform is.
	templateAnnotations = []string{
		"kubevirt-vm-jsonpatch", "aws-machine-public-ips", "nodepool-supports-kubevirt-topology-spread-constraints",
	}
)

type nodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Cluster     string `json:"clusterName"`
		Replicas    *int   `json:"replicas"`
		AutoScaling *struct {
			Min int `json:"min"`
			Max int `json:"max"`
		} `json:"autoScaling"`
		Config      []corev1.LocalObjectReference `json:"config"`
		Tuning      []corev1.LocalObjectReference `json:"tuningConfig"`
		Taints      []corev1.Taint                `json:"taints"`
		PausedUntil string                        `json:"pausedUntil"`
		Management  struct {
			Type    string `json:"upgradeType"`
			InPlace limits `json:"inPlace"`
			Replace struct {
				Strategy string `json:"strategy"`
				Rolling  limits `json:"rollingUpdate"`
			} `json:"replace"`
		} `json:"management"`
	} `json:"spec"`
	Status struct {
		Replicas int `json:"replicas"`
	} `json:"status"`
}

type limits struct {
	Surge       *intstr.IntOrString `json:"maxSurge"`
	Unavailable *intstr.IntOrString `json:"maxUnavailable"`
}

func (p *nodePool) inPlace() bool { return p.Spec.Management.Type == "InPlace" }

// replacesOnDelete reports whether a node is replaced only once someone deletes its Machine.
func (p *nodePool) replacesOnDelete() bool {
	return !p.inPlace() && p.Spec.Management.Replace.Strategy == "OnDelete"
}

// unsized is the size of a pool whose file sets neither replicas nor autoScaling.
const unsized = math.MaxInt32

func (p *nodePool) sized() bool { return p.Spec.Replicas != nil || p.Spec.AutoScaling != nil }

// bounds returns the fewest and the most nodes that the pool may have.
func (p *nodePool) bounds() (floor, ceiling int) {
	if p.Spec.AutoScaling != nil {
		return p.Spec.AutoScaling.Min, p.Spec.AutoScaling.Max
	}
	return ptr.Deref(p.Spec.Replicas, 0), ptr.Deref(p.Spec.Replicas, 0)
}

// size returns how many nodes it has, and whether that is only an upper bound.
func (p *nodePool) size() (n int, atMost bool) {
	switch _, ceiling := p.bounds(); {
	case p.Status.Replicas > 0 && (p.Spec.AutoScaling != nil || !p.sized()):
		return p.Status.Replicas, false
	case p.sized():
		return ceiling, p.Spec.AutoScaling != nil
	}
	return unsized, false
}

// nodes describes n of the pool's nodes. They cannot be named, as its Machines are not read.
func (p *nodePool) nodes(n int, atMost bool) model.Reach {
	if n <= 0 {
		return model.Reach{}
	}
	reach := model.Reach{Described: "the nodes of the hosted pool " + p.Name, AtMost: atMost}
	if n != unsized {
		reach.Described += fmt.Sprintf(" (%d)", n)
	}
	return reach
}

func (p *nodePool) pace(size int) string {
	var share string
	scaled := func(limit *intstr.IntOrString, byDefault int32, roundUp bool) int {
		// The API server accepts only numbers and percentages.
		n, _ := intstr.GetScaledValueFromIntOrPercent(new(ptr.Deref(limit, intstr.FromInt32(byDefault))), size, roundUp)
		if limit != nil && n > 0 {
			share = cmp.Or(share, limit.StrVal)
		}
		return n
	}
	var n int
	if rolling := p.Spec.Management.Replace.Rolling; p.inPlace() {
		n = scaled(p.Spec.Management.InPlace.Unavailable, 1, false)
	} else {
		n = scaled(rolling.Surge, 1, true) + scaled(rolling.Unavailable, 0, false)
	}
	if size == unsized && share != "" {
		return share
	}
	return strconv.Itoa(max(min(n, size), 1))
}

// shrink adds the nodes that the pool's new bounds remove, and returns how many it keeps at most.
func (c *forecast) shrink(p model.Versions[nodePool]) int {
	size, atMost := p.Was.size()
	oldFloor, _ := p.Was.bounds()
	floor, ceiling := p.Is.bounds()
	effect := model.Effect{
		Action: model.Delete, Reach: p.Was.nodes(size, true), Reason: fmt.Sprintf("the pool may have only %d", ceiling),
	}
	switch {
	case !p.Was.sized() && !p.Is.sized():
		return size
	case size == unsized:
	case size > ceiling:
		effect.Reach = model.Reach{
			Described: fmt.Sprintf("the surplus nodes of the hosted pool %s (%d)", p.Name, size-ceiling),
			AtMost:    atMost,
		}
	case floor < min(oldFloor, size):
		effect.Pace, effect.Reason = "1", fmt.Sprintf("the autoscaler may take the pool down to %d", floor)
	default:
		return size
	}
	c.Affect(p.Edit, effect)
	return min(size, ceiling)
}

func (c *forecast) nodePool(p model.Versions[nodePool]) {
	c.MarkOthersUnknown(p.Edit, inNodeConfig, otherPoolFields)
	size, atMost := p.Was.size()
	if p.Is == nil {
		c.Affect(p.Edit, model.Effect{
			Action: model.Delete, Reach: p.Was.nodes(size, atMost), Reason: "the pool is deleted",
		})
		return
	}
	c.checkResumption(p.Edit, p.Was.Spec.PausedUntil, p.Is.Spec.PausedUntil)
	if slices.ContainsFunc(p.Is.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoExecute && !slices.Contains(p.Was.Spec.Taints, t)
	}) {
		c.Affect(p.Edit, model.Effect{
			Action: model.Evict, Reach: p.Was.nodes(size, true), Reason: "spec.taints gains a NoExecute taint",
		})
	}
	// Only the existing nodes that the pool keeps are rolled.
	kept := *p.Is
	kept.Spec.AutoScaling, kept.Spec.Replicas = nil, new(c.shrink(p))
	switch changed := rollingFields(p); {
	case len(changed) > 0:
		c.roll(p.Edit, &kept, changed.Describe(), atMost)
	case p.Was.replacesOnDelete():
		c.roll(p.Edit, &kept, "the strategy is no longer OnDelete, which releases any change that has waited", true)
	}
}

// rollingFields returns the changed fields that affect existing nodes. A change of platform does not affect a pool that
// is updated in place.
func rollingFields(p model.Versions[nodePool]) model.Fields {
	changed, annotations := p.ChangedSettings().Under(inNodeConfig...), []string{"haproxy-image"}
	if !p.Is.inPlace() {
		changed = append(changed, p.ChangedSettings().Under("platform").Except("platform.aws.resourceTags")...)
		annotations = append(annotations, templateAnnotations...)
	}
	for _, name := range annotations {
		if was, is := p.Annotation(annotationPrefix + name); was != is {
			changed = append(changed, annotationPrefix+name)
		}
	}
	return changed
}

// roll adds the rollout of a new config to a pool.
func (c *forecast) roll(cause model.Edit, p *nodePool, reason string, atMost bool) {
	if p.replacesOnDelete() {
		return
	}
	size, bound := p.size()
	effect := model.Effect{
		Action: model.Replace, Reach: p.nodes(size, atMost || bound), Pace: p.pace(size), Reason: reason,
	}
	if p.inPlace() {
		effect.Action = model.Reboot
	}
	if c.paused(p.Spec.PausedUntil) {
		effect.Reason += ". It starts once the NodePool's pausedUntil allows"
	}
	c.Affect(cause, effect)
}

// paused reads a pausedUntil, which is a boolean or a time.
func (c *forecast) paused(until string) bool {
	end, _ := time.Parse(time.RFC3339, until)
	return strings.EqualFold(until, "true") || end.After(c.Now)
}

func (c *forecast) checkResumption(e model.Edit, was, is string) {
	if c.paused(was) && !c.paused(is) {
		c.MarkUnknown(e.Source,
			"%s is resumed: spec.pausedUntil was %s, and what has piled up for its nodes is not known", e, was)
	}
}
