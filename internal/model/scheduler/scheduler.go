// Package scheduler models the cluster's Scheduler, of which only mastersSchedulable touches nodes.
package scheduler

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Model answers for the Scheduler.
type Model struct{}

var (
	kind = cluster.Kind{
		GVK: cluster.GVK("config.openshift.io/v1", "Scheduler"), Resource: "schedulers", Name: cluster.Singleton,
	}
	known = model.ParseFields("mastersSchedulable policy profile profileCustomizations defaultNodeSelector")
)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{kind, cluster.Nodes.AsContext()} }

// Forecast implements model.Model. The masters' taint is NoSchedule, which evicts nothing, and they stay in their pool.
func (Model) Forecast(c model.Change) (r model.Result) {
	for _, s := range model.Decoded[configv1.Scheduler](&c, &r, kind) {
		r.MarkOthersUnknown(s.Edit, known)
		was, is := s.Was != nil && s.Was.Spec.MastersSchedulable, s.Is != nil && s.Is.Spec.MastersSchedulable
		masters := c.Select(labels.SelectorFromSet(labels.Set{model.MasterLabel: ""}))
		others := c.Select(labels.SelectorFromSet(labels.Set{model.WorkerLabel: ""})).Without(masters)
		if len(masters.Nodes) > 0 && !c.WasRead(kind) {
			was = len(masters.Without(c.Select(labels.SelectorFromSet(labels.Set{model.WorkerLabel: ""}))).Nodes) == 0
		}
		if was == is {
			continue
		}
		if c.WasRead(cluster.Nodes) {
			relabel(*c.After, &r, s.Source, is)
		} else if names := model.MaySelect(c.After, model.WorkerLabel); len(names) > 0 {
			r.MarkUnknown(s.Source, "%s: spec.mastersSchedulable gives or takes the masters' worker label, "+
				"and what %s then %s to them is not known; give --snapshot",
				s, safetext.List(names, model.MaxListed), safetext.Plural(len(names), "does", "do"))
		}
		if !is && !others.Reaches() {
			r.WarnOfHarm("NoWorkers", s.Source, "%s: the cluster has only masters, so no new pod of a workload can "+
				"start; keep spec.mastersSchedulable true", s)
		}
	}
	return r
}

// relabel gives the masters the worker label if they are schedulable, and otherwise the NoSchedule taint instead.
func relabel(state cluster.State, r *model.Result, source string, schedulable bool) {
	taint := corev1.Taint{Key: model.MasterLabel, Effect: corev1.TaintEffectNoSchedule}
	state.Nodes, r.State = slices.Clone(state.Nodes), &state
	for i := range state.Nodes {
		node := &state.Nodes[i]
		if !metav1.HasLabel(node.ObjectMeta, model.MasterLabel) ||
			metav1.HasLabel(node.ObjectMeta, model.WorkerLabel) == schedulable {
			continue
		}
		*node = *node.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.MatchTaint(&taint)
		})
		if node.Labels[model.WorkerLabel] = ""; !schedulable {
			delete(node.Labels, model.WorkerLabel)
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
		r.Relabel(node.Name, source)
	}
}
