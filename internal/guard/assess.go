package guard

import (
	"cmp"
	"maps"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/advice"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// maxCauses bounds the causes in a status and in the record, and maxSubject the name of each.
const maxCauses, maxSubject = 20, 200

// progress groups the nodes of a pool that do not run its target yet.
type progress struct {
	// pending nodes have not started to update to the target. working nodes have started, and not finished.
	pending, working []*corev1.Node
}

func progressOf(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) (p progress) {
	target := pool.Spec.Configuration.Name
	for i := range nodes {
		switch state := mco.StateOf(&nodes[i]); {
		case target == "" || state.Current == "": // The MCO passes over a node whose daemon has not reported yet.
		case state.Desired != target:
			p.pending = append(p.pending, &nodes[i])
		case state.Current != target:
			p.working = append(p.working, &nodes[i])
		}
	}
	return p
}

// starts counts the pending nodes by the config that they will update from. An update in progress finishes first.
func (p progress) starts() map[string]int {
	starts := map[string]int{}
	for _, node := range p.pending {
		if state := mco.StateOf(node); state.Degraded() {
			starts[state.Current]++
		} else {
			starts[cmp.Or(state.Desired, state.Current)]++
		}
	}
	return starts
}

// allStarts is starts, plus the nodes that are already updating to the target.
func (p progress) allStarts() map[string]int {
	starts := p.starts()
	for _, node := range p.working {
		starts[mco.StateOf(node).Current]++
	}
	return starts
}

// StartConfigs returns the rendered configs from which a pool's nodes are updating, or will update, to its target.
func StartConfigs(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) []string {
	return slices.Sorted(maps.Keys(progressOf(pool, nodes).allStarts()))
}

// Assessment is the effect of updating a node to the pool's target, for each config that it may start from.
type Assessment struct {
	updates map[string]update
	// sources is a digest of the pool's user-written MachineConfigs, or "" if its MachineConfigs no longer render to
	// the target.
	sources string
	// Complete is false if a rendered config was missing, and may yet be restored.
	Complete bool
}

type update struct {
	actions                 []string
	drain, reboot, degrades bool
	// unknown says why the update cannot be judged.
	unknown string
	causes  []v1alpha1.RolloutCause
	changes []v1alpha1.FieldChange
}

// Assess evaluates the updates from the given configs to the pool's target. state must have those configs, the target,
// and the MachineConfigs that it was rendered from.
func Assess(state *cluster.State, pool *mcfgv1.MachineConfigPool, starts []string) Assessment {
	rules := nodeRules(state)
	renderer := mco.NewRenderer(rules[0].Version)
	a := Assessment{updates: map[string]update{}, Complete: true}
	load := func(name string) *mco.Config {
		i := slices.IndexFunc(state.MachineConfigs, func(c mcfgv1.MachineConfig) bool { return c.Name == name })
		if a.Complete = a.Complete && i >= 0; i < 0 {
			return nil
		}
		config, _ := renderer.Load(&state.MachineConfigs[i])
		return config
	}
	target := load(pool.Spec.Configuration.Name)
	if target == nil {
		return a
	}
	// A rendered config lists no origins, so the sources are merged again.
	merged, err := renderer.Render(pool, state.MachineConfigs, mco.Release{
		OSImageURL: target.OSImageURL, ExtensionsImage: target.ExtensionsImage,
	})
	if err == nil && mco.Equal(merged, target) {
		a.sources = sourcesDigest(pool, state.MachineConfigs)
	}
	for _, name := range starts {
		if from := load(name); from != nil {
			u := judgeUpdate(rules, from, target, func(c mco.Change) []string {
				return responsibleObjects(state, pool, from, merged, c)
			})
			if slices.Contains(state.LayeredPools, pool.Name) && !mco.Equal(from, target) {
				u.unknown = "the pool builds its own image"
			}
			a.updates[name] = u
		}
	}
	return a
}

// nodeRules returns the update rules in force on nodes, followed by the new ones if the MCO has yet to publish a policy
// change.
func nodeRules(state *cluster.State) []mco.UpdateSettings {
	version := mco.Newest
	if running, err := mco.RunningVersion(state.ClusterVersion); err == nil {
		version, _ = running.Nearest()
	}
	live := cmp.Or(state.MachineConfiguration, &operatorv1.MachineConfiguration{})
	coming := mco.UpdateSettings{
		Version: version, Policy: mco.EffectivePolicy(version, live.Spec.NodeDisruptionPolicy),
		Overrides: live.Spec.IrreconcilableValidationOverrides.Storage,
		SingleReplica: state.Infrastructure != nil &&
			state.Infrastructure.Status.ControlPlaneTopology == configv1.SingleReplicaTopologyMode,
		SkipRegistryDrain: state.SkipRegistryDrain,
	}
	present := coming
	switch present.Policy = live.Status.NodeDisruptionPolicyStatus.ClusterPolicies; {
	case !version.HasPolicies():
		return []mco.UpdateSettings{coming}
	case live.Status.ObservedGeneration == live.Generation && len(present.Policy.Files) > 0:
		return []mco.UpdateSettings{present}
	}
	return []mco.UpdateSettings{present, coming}
}

func judgeUpdate(
	rules []mco.UpdateSettings, from, target *mco.Config, responsibleObjects func(mco.Change) []string,
) update {
	var worst mco.Outcome
	for i, r := range rules {
		if o := mco.Update(r, from, target); i == 0 || o.Reboot && !worst.Reboot || o.Drain && !worst.Drain {
			worst = o
		}
	}
	unreadable := slices.ContainsFunc(advice.Contents(rules[0].Version, from, target, worst),
		func(w advice.Warning) bool { return w.Code == advice.RejectedFile })
	u := update{
		actions: worst.ActionNames(), drain: worst.Drain, reboot: worst.Reboot,
		degrades: worst.Refusal != nil || len(worst.Failures) > 0 || unreadable,
	}
	if len(worst.Unknown) > 0 {
		u.unknown = "a part of the change cannot be judged"
	}
	u.changes = settingChanges(from, target, worst.Changes)
	for _, change := range worst.Changes {
		cause := v1alpha1.RolloutCause{Subject: change.Name, Op: string(change.Op), Objects: responsibleObjects(change)}
		for _, action := range change.Actions {
			cause.Actions = append(cause.Actions, action.String())
		}
		u.causes = append(u.causes, cause)
	}
	return u
}

// responsibleObjects names the objects that now set the changed subject. If there are none, it names the MachineConfigs
// that were removed from the pool.
func responsibleObjects(
	state *cluster.State, pool *mcfgv1.MachineConfigPool, from, merged *mco.Config, change mco.Change,
) (objects []string) {
	var writers []string
	if merged != nil {
		writers = merged.Origins(change.Subject)
	}
	if change.Kind == mco.KindFile && len(writers) > 1 {
		writers = writers[len(writers)-1:]
	}
	for _, config := range state.MachineConfigs {
		if !slices.Contains(writers, config.Name) || addsNothing(config.Spec, from, change.Subject) {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(&config); owner != nil && owner.Kind != "ControllerConfig" {
			objects = append(objects, owner.Kind+" "+owner.Name)
		} else {
			objects = append(objects, "MachineConfig "+config.Name)
		}
	}
	unexplained := len(objects) == 0
	for _, was := range pool.Status.Configuration.Source {
		if unexplained && !slices.ContainsFunc(pool.Spec.Configuration.Source, func(is corev1.ObjectReference) bool {
			return is.Name == was.Name
		}) {
			objects = append(objects, "MachineConfig "+was.Name+" (gone)")
		}
	}
	return objects[max(len(objects)-model.MaxListed, 0):]
}

// addsNothing reports whether the subject is a list that MachineConfigs append to, and the nodes already have all the
// entries of this spec.
func addsNothing(spec mcfgv1.MachineConfigSpec, from *mco.Config, subject mco.Subject) bool {
	switch subject {
	case mco.Subject{Kind: mco.KindOS, Name: "kernelArguments"}:
		return isSubset(spec.KernelArguments, from.KernelArguments)
	case mco.Subject{Kind: mco.KindOS, Name: "extensions"}:
		return isSubset(spec.Extensions, from.Extensions)
	}
	return false
}

// updateSummary sums up the updates of some nodes.
type updateSummary struct {
	effects []plan.Effect
	action  rollout.Action
	actions []string
	// summary is worded as in daytwo plan.
	summary string
	causes  []v1alpha1.RolloutCause
	changes []v1alpha1.FieldChange
}

func (a Assessment) summarize(starts map[string]int, pool string) updateSummary {
	planned := plan.Pool{Name: pool, Changed: true}
	var f updateSummary
	var unknown string
	for _, from := range slices.Sorted(maps.Keys(starts)) {
		u, known := a.updates[from]
		if !known {
			u.unknown = "a rendered config is gone or cannot be read"
		}
		nodes := make([]string, starts[from])
		planned.Nodes, unknown = append(planned.Nodes, nodes...), cmp.Or(unknown, u.unknown)
		if known {
			planned.Updates = append(planned.Updates, plan.Update{
				Nodes: nodes, Actions: u.actions, Drain: u.drain, Reboot: u.reboot,
			})
		}
		planned.Drain, planned.Reboot, planned.WillDegrade = planned.Drain || u.drain, planned.Reboot ||
			u.reboot, planned.WillDegrade || u.degrades
		f.actions, f.causes = append(f.actions, u.actions...), append(f.causes, u.causes...)
		f.changes = fielddiff.Join(f.changes, u.changes)
	}
	whole := plan.Plan{Pools: []plan.Pool{planned}}
	// Keep one node, so that the summary omits how many update at a time. The estimate reports that.
	planned.Nodes = planned.Nodes[:min(len(planned.Nodes), 1)]
	f.summary, f.action = planned.Summary(false), rollout.ActionOf(planned.Reboot, planned.Drain)
	if unknown != "" {
		whole.Unknown = []plan.Note{{Message: unknown}}
		if f.summary = "unknown, as " + unknown; !planned.Reboot {
			f.action = rollout.Unknown
		}
	}
	f.effects, f.actions = whole.Effects(), slices.Compact(slices.Sorted(slices.Values(f.actions)))
	f.causes = tidyCauses(f.causes)
	return f
}

// tidyCauses keeps one cause for each subject, and puts first what forces a reboot.
func tidyCauses(causes []v1alpha1.RolloutCause) []v1alpha1.RolloutCause {
	slices.SortStableFunc(causes, func(a, b v1alpha1.RolloutCause) int { return cmp.Compare(a.Subject, b.Subject) })
	causes = slices.CompactFunc(causes, func(a, b v1alpha1.RolloutCause) bool { return a.Subject == b.Subject })
	rank := func(c v1alpha1.RolloutCause) int { return min(slices.Index(c.Actions, mco.Reboot), 0) }
	slices.SortStableFunc(causes, func(a, b v1alpha1.RolloutCause) int { return rank(b) - rank(a) })
	return causes
}

// listed returns the causes, cut to the number and length that a status stores.
func (f updateSummary) listed() []v1alpha1.RolloutCause {
	causes := slices.Clone(f.causes[:min(len(f.causes), maxCauses)])
	for i := range causes {
		causes[i].Subject = safetext.Truncate(safetext.Line(causes[i].Subject), maxSubject)
	}
	return causes
}
