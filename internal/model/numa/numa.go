// Package numa models the NUMA Resources Operator, which affects nodes only by installing a custom SELinux policy.
package numa

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for the NUMAResourcesOperator.
type Model struct{}

const policyAnnotation = "config.node.openshift-kni.io/selinux-policy"

var (
	operators = cluster.Kind{
		GVK: cluster.GVK("nodetopology.openshift.io/v1", "NUMAResourcesOperator"), Resource: "numaresourcesoperators",
		ApplyOrder: cluster.WithRollout,
	}
	known = model.ParseFields("nodeGroups imageSpec logLevel podExcludes")
)

type operator struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Groups []struct {
			target
			Annotations map[string]string `json:"annotations"`
		} `json:"nodeGroups"`
	} `json:"spec"`
}

// target is how a node group names its pools.
type target struct {
	Pool     string                `json:"poolName"`
	Selector *metav1.LabelSelector `json:"machineConfigPoolSelector"`
}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{operators} }

// Forecast implements model.Model.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, o := range model.Decoded[operator](&c, &r, operators) {
		r.MarkOthersUnknown(o.Edit, known)
		was, is := o.Was.withOwnPolicy(c.Version), o.Is.withOwnPolicy(c.Version)
		if equality.Semantic.DeepEqual(was, is) {
			r.MarkUnknownIfNew(&c, operators, o.Edit)
			continue
		}
		if c.Assumed && slices.ContainsFunc(slices.Concat(was, is), func(t target) bool {
			return len(pools(c.After, t)) == 0
		}) {
			r.MarkUnknown(o.Source, "%s has a node group whose pool no file defines. If it gains or loses the "+
				"SELinux policy, its nodes reboot; give --snapshot", o)
		}
		if changed := pools(c.Before, was...).SymmetricDifference(pools(c.After, is...)); len(changed) > 0 {
			r.Rewrites = append(r.Rewrites, model.Rewrite{
				Cause: o.Edit, Subject: mco.Subject{Kind: mco.KindUnit, Name: "rte-selinux-policy-install.service"},
				Pools:  sets.List(changed),
				Detail: "the operator's own SELinux policy is installed or removed",
			})
		}
	}
	return r
}

// withOwnPolicy returns the node groups that get the custom SELinux policy. From 4.18 OpenShift has a built-in policy,
// and the custom one requires an annotation.
func (o *operator) withOwnPolicy(v mco.Version) (targets []target) {
	if o == nil {
		return nil
	}
	for _, group := range o.Spec.Groups {
		if !v.AtLeast(4, 18) || group.Annotations[policyAnnotation] == "custom" ||
			o.Annotations[policyAnnotation] == "custom" {
			targets = append(targets, group.target)
		}
	}
	return targets
}

func pools(state *cluster.State, targets ...target) sets.Set[string] {
	names := sets.New[string]()
	for _, t := range targets {
		selector, err := metav1.LabelSelectorAsSelector(t.Selector)
		for i := range state.MachineConfigPools {
			if pool := &state.MachineConfigPools[i]; pool.Name == t.Pool ||
				err == nil && selector.Matches(labels.Set(pool.Labels)) {
				names.Insert(pool.Name)
			}
		}
	}
	return names
}
