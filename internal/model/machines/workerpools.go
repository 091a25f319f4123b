package machines

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// workerPools simulates the operator's decisions for each pool that the files change.
func (c *forecast) workerPools() {
	before, after := object.ByName(c.Before.WorkerPools), object.ByName(c.After.WorkerPools)
	setsChange := len(c.Changed(cluster.MachineSets)) > 0
	edits := c.EditsOf(cluster.WorkerPools)
	// Deletions come first, so that a renamed pool releases its sets before the new pool adopts them.
	for _, e := range edits {
		if live := before[e.Name]; e.After == nil && live != nil {
			c.deleteWorkerPool(e, live)
		}
	}
	for _, e := range edits {
		if e.After == nil {
			continue
		}
		live, pool := before[e.Name], withNulls(after[e.Name], e.File)
		// A set in the same commit may be what a stalled pool was waiting for.
		if live == nil || !samePool(live, pool) ||
			setsChange && meta.IsStatusConditionTrue(live.Status.Conditions, v1alpha1.PoolStalled) {
			c.applyWorkerPool(e, live, pool)
		}
	}
}

func (c *forecast) applyWorkerPool(e model.Edit, live, pool *v1alpha1.WorkerPool) {
	if errs := workerpool.Validate(pool); len(errs) > 0 {
		c.Refuse(e.Source, "%s is invalid: %v", e, errs.ToAggregate())
		return
	}
	if c.Assumed {
		c.MarkUnknown(e.Source, "%s: its zones and Machines depend on the cluster; give --snapshot", e)
		return
	}
	outlook := workerpool.Forecast(c.After, pool, c.newNodes())
	for _, warning := range outlook.Status.Warnings {
		c.Warn("WorkerPool", e.Source, "%s: %s", e, warning)
	}
	if problem := outlook.Problem; problem.Reason != "" {
		c.Warn(problem.Reason, e.Source, "%s stalls: %s", e, problem.Message)
		c.MarkUnknown(e.Source, "%s: what it does once it no longer stalls", e)
	}
	// A relaxed budget may be what unblocks an earlier change's deletions, so they are then not subtracted.
	if live != nil && operatorActs(c.Before) && !c.EditsBudgets && len(workerpool.Validate(live)) == 0 {
		if n := outlook.Subtract(workerpool.Forecast(c.Before, live, c.newNodes())); n > 0 {
			c.Warn("RolloutUnderWay", e.Source,
				"%s has %s still to go from an earlier change, with or without this one",
				e, safetext.Count(n, "Machine"))
		}
	}
	c.applyOutlook(e, outlook)
}

// newNodes sizes a pool's new nodes as those of a handover are sized.
func (c *forecast) newNodes() workerpool.NodeOf {
	f := (&setChanges{forecast: c, live: capacity.New(c.Before)}).newFuture(c.Before, nil)
	known := map[string]corev1.Node{}
	return func(spec machinev1.MachineSpec) corev1.Node {
		key := string(cmp.Or(spec.ProviderSpec.Value, &runtime.RawExtension{}).Raw)
		if _, found := known[key]; !found {
			var set machinev1.MachineSet
			set.Spec.Template.Spec.ProviderSpec = spec.ProviderSpec
			known[key] = f.nodeFor(&set)
		}
		return known[key]
	}
}

func (c *forecast) deleteWorkerPool(e model.Edit, live *v1alpha1.WorkerPool) {
	switch {
	case c.Assumed && live.Spec.DeletionPolicy == v1alpha1.DeletionDelete:
		c.MarkUnknown(e.Source, "%s is deleted, and its nodes too if the live pool carries %s; give --snapshot", e,
			v1alpha1.ConfirmDeleteAnnotation)
	case workerpool.DeletesNodes(live):
		c.applyOutlook(e, workerpool.ForecastDeletion(c.After, e.Name))
	case live.Spec.DeletionPolicy == v1alpha1.DeletionDelete:
		c.Warn("NodesKept", e.Source,
			"%s is deleted, but its nodes stay, as the live pool lacks the annotation %s=true", e,
			v1alpha1.ConfirmDeleteAnnotation)
	default:
		c.Warn("NodesKept", e.Source, "%s is deleted; its MachineSets and nodes stay, and nothing manages them", e)
	}
}

// applyOutlook reports a pool's outlook, and makes its final state the cluster that later steps see.
func (c *forecast) applyOutlook(e model.Edit, outlook workerpool.ForecastResult) {
	if outlook.Wait.Reason != "" {
		c.Warn("WorkerPoolWaits", e.Source, "%s waits as things stand, and the plan assumes that this passes: %s", e,
			outlook.Wait.Message)
	}
	if outlook.Paused {
		c.Warn("WorkerPoolPaused", e.Source,
			"%s is paused, so it replaces, moves and removes no Machine until it is resumed", e)
	}
	if outlook.Unfinished {
		c.MarkUnknown(e.Source, "%s: its changes do not come to rest", e)
	}
	for _, set := range outlook.Sets {
		entry := model.MachineSet{
			Name: set.Name, Create: set.Create, Delete: len(set.Deleted), Outdated: set.Outdated,
			Exchanged: set.Moved + set.Undone, Source: e.Source,
		}
		for _, machine := range set.Deleted {
			if machine.Status.NodeRef != nil {
				entry.Nodes = append(entry.Nodes, machine.Status.NodeRef.Name)
			}
		}
		c.DrainChecked = append(c.DrainChecked, entry.Nodes...)
		if what := describeSetChanges(set, outlook.Paused); what != "" {
			entry.Reason = e.String() + " " + what
			c.AddMachineSet(entry)
		}
	}
	tainted := map[string][]string{}
	taints := map[string]corev1.Taint{}
	for i, node := range outlook.State.Nodes {
		old := &c.After.Nodes[i]
		if !maps.Equal(old.Labels, node.Labels) {
			c.Relabel(node.Name, e.Source)
		}
		for _, taint := range node.Spec.Taints {
			name := taint.ToString()
			if taint.Effect == corev1.TaintEffectNoExecute &&
				!slices.ContainsFunc(old.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == name }) {
				tainted[name], taints[name] = append(tainted[name], node.Name), taint
			}
		}
	}
	for name, nodes := range tainted {
		c.noExecute(e, taints[name], model.Sorted(nodes))
	}
	*c.After = *outlook.State
}

func describeSetChanges(set workerpool.SetOutlook, paused bool) string {
	var verbs []string
	add := func(applies bool, verb string) {
		if applies {
			verbs = append(verbs, verb)
		}
	}
	add(set.New, "creates the set")
	add(set.Adopted, "adopts the set in place")
	add(set.Removed, "removes the set")
	add(set.To > set.From && !set.New, "scales the set up")
	add(set.To < set.From && !set.Removed, "scales the set down, one node at a time")
	add(len(set.Deleted) > max(set.From-set.To, 0), "replaces Machines, each once its replacement is usable")
	add(set.Outdated > 0 && !paused, "replaces an outdated Machine only when it is deleted")
	add(set.Outdated > 0 && paused, "replaces no outdated Machine while it is paused")
	add(set.Create > 0 && len(verbs) == 0, "makes the Machines that the set lacks")
	return strings.Join(verbs, " and ")
}

// noExecute names the pods that a new taint evicts from existing nodes.
func (c *forecast) noExecute(e model.Edit, taint corev1.Taint, nodes []string) {
	var pods []string
	for _, pod := range c.Before.Pods {
		if _, there := slices.BinarySearch(nodes, pod.Spec.NodeName); there &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
				return t.TolerationSeconds == nil && t.ToleratesTaint(klog.Background(), &taint, false)
			}) {
			pods = append(pods, pod.Namespace+"/"+pod.Name)
		}
	}
	c.Evicted = append(c.Evicted, nodes...)
	c.WarnOfHarm("NoExecute", e.Source, "%s: the taint %s evicts the pods that do not tolerate it from %s %s, "+
		"all at once and whatever their budgets say; today: %s",
		e, taint.ToString(), safetext.Plural(len(nodes), "node", "nodes"), safetext.List(nodes, model.MaxListed),
		cmp.Or(safetext.List(model.Sorted(pods), 2*model.MaxListed), "none"))
}

// samePool compares what the operator acts on, with defaults filled in.
func samePool(a, b *v1alpha1.WorkerPool) bool {
	a, b = workerpool.WithDefaults(a), workerpool.WithDefaults(b)
	patchA, patchB := patchOf(a), patchOf(b)
	a.Spec.ProviderSpec, b.Spec.ProviderSpec = nil, nil
	return equality.Semantic.DeepEqual(a.Spec, b.Spec) && equality.Semantic.DeepEqual(patchA, patchB) &&
		a.Annotations[v1alpha1.InheritAnnotation] == b.Annotations[v1alpha1.InheritAnnotation] &&
		workerpool.DeletesNodes(a) == workerpool.DeletesNodes(b)
}

func patchOf(pool *v1alpha1.WorkerPool) (patch map[string]any) {
	if pool.Spec.ProviderSpec != nil {
		_ = json.Unmarshal(pool.Spec.ProviderSpec.Raw, &patch) // The forecast reports a patch that is no object.
	}
	return patch
}

// withNulls restores the nulls of spec.providerSpec, which remove inherited fields. Merging the file over the live pool
// drops them, as a merge reads a null as a deletion.
func withNulls(pool *v1alpha1.WorkerPool, file *unstructured.Unstructured) *v1alpha1.WorkerPool {
	written, _, _ := unstructured.NestedMap(file.Object, "spec", "providerSpec")
	if patch := patchOf(pool); patch != nil && restoreNulls(patch, written) {
		pool = pool.DeepCopy()
		raw, _ := json.Marshal(patch) // It came from JSON.
		pool.Spec.ProviderSpec = &runtime.RawExtension{Raw: raw}
	}
	return pool
}

func restoreNulls(merged, written map[string]any) (found bool) {
	for key, value := range written {
		inner, isMap := merged[key].(map[string]any)
		switch writtenInner, _ := value.(map[string]any); {
		case value == nil:
			merged[key], found = nil, true
		case isMap:
			found = restoreNulls(inner, writtenInner) || found
		}
	}
	return found
}
