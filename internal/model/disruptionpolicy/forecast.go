package disruptionpolicy

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Feature is the name of the operator's feature that composes the policy.
const Feature = "disruptionpolicy"

// templatesFeature is the feature that runs ManagedResources, including the predecessor's.
const templatesFeature = "managedresources"

// Forecast is the policy once a change has been applied and composed.
type Forecast struct {
	Spec opv1.NodeDisruptionPolicyConfig
	// Problems holds the problems that the change introduces.
	Problems []Problem
}

// After forecasts spec.nodeDisruptionPolicy. Annotations and base entries count only if the operator or its predecessor
// composes them. If assumed is set there is no cluster, and the operator is assumed to run. Otherwise, unless the
// composer is known to be running, each entry is the more disruptive of its composed and its stored version.
func After(v mco.Version, before, after *cluster.State, assumed bool) Forecast {
	f, old := forecast(v, before, after, assumed), forecast(v, before, before, assumed)
	was, is := object.ByName(before.MachineConfigs), object.ByName(after.MachineConfigs)
	// An old problem is worth repeating when its config changes.
	f.Problems = slices.DeleteFunc(f.Problems, func(p Problem) bool {
		return slices.Contains(old.Problems, p) && sameConfig(was[p.Config], is[p.Config])
	})
	return f
}

func sameConfig(a, b *mcfgv1.MachineConfig) bool {
	return a == nil || b == nil || slices.Equal(a.Spec.Config.Raw, b.Spec.Config.Raw)
}

func forecast(v mco.Version, before, after *cluster.State, assumed bool) Forecast {
	live := cmp.Or(before.MachineConfiguration, &opv1.MachineConfiguration{})
	owners, edited := ownershipOf(live), specOf(after.MachineConfiguration)
	previous, _ := readAnnotations(before.MachineConfigs)
	present, problems := readAnnotations(after.MachineConfigs)
	base := baseEntries(after.OperatorConfig)
	remembered, newer := readRecord(live)

	var written table
	var retained []source
	alive := true
	switch {
	case !v.HasPolicies():
		return Forecast{edited, notComposed(base, present, "OpenShift "+v.String()+" has no node disruption policies")}
	case owners.predecessor >= 0:
		written, _ = owners.split(live, PredecessorManager)
		if slices.ContainsFunc(problems, func(p Problem) bool { return p.Reason == InvalidAnnotation }) {
			// One bad annotation stops the predecessor altogether.
			return Forecast{
				edited, append(problems, notComposed(nil, present, "a bad annotation stops "+PredecessorManager)...),
			}
		}
		problems = append(problems, notComposed(base, nil, PredecessorManager+" still owns the policy")...)
		base = entriesOf(inferBase(written, previous).spec())
		alive = before.EspejoteAlive ||
			before.OperatorAlive && featureRuns(templatesFeature, before.OperatorConfig, after.OperatorConfig)
	case assumed:
		retained = retain(previous, present, removedBy(before, after))
		problems = append(problems, unverifiedProblems(present)...)
	case !featureRuns(Feature, before.OperatorConfig, after.OperatorConfig) ||
		before.MachineConfiguration == nil || newer != nil:
		return Forecast{
			edited,
			append(problems,
				notComposed(base, present, "daytwo's feature "+Feature+" is not running in this cluster")...),
		}
	default:
		written, _ = owners.split(live, FieldManager)
		retained = retain(remembered, present, newRollouts(after).needsEntry)
		alive = before.OperatorAlive
	}

	others := othersAfter(live, edited, written, owners)
	c := compose(base, present, retained, others, owners)
	if c.excess != nil {
		problem := Problem{
			Reason:  OverLimit,
			Message: "the composed policy would be over a limit, so the last good one stays: " + c.excess.Error(),
		}
		return Forecast{edited, append(problems, problem)}
	}
	policy := c.whole()
	// A retained entry is removed as soon as its own rollout ends, which may be before the change reaches a node.
	if lasting := notForNewWrites(retained, before, after); !assumed && len(lasting) < len(retained) {
		policy, _ = worseOf(compose(base, present, lasting, others, owners).whole(), policy, nil)
	}
	if !alive {
		var more []Problem
		policy, more = worseOf(tableOf(entriesOf(edited)), policy, present)
		problems = append(problems, more...)
	}
	return Forecast{inOrderOf(edited, policy.spec()), append(problems, c.problems...)}
}

// notForNewWrites leaves out the entries that cover something in a config that is new or changed.
func notForNewWrites(retained []source, before, after *cluster.State) []source {
	was, written := object.ByName(before.MachineConfigs), sets.New[mco.Subject]()
	for i := 0; len(retained) > 0 && i < len(after.MachineConfigs); i++ {
		if config := &after.MachineConfigs[i]; was[config.Name] == nil || !sameConfig(was[config.Name], config) {
			maps.Copy(written, outlineOf(config).subjects())
		}
	}
	return slices.DeleteFunc(slices.Clone(retained), func(s source) bool { return s.coversAny(written) })
}

// worseOf returns a policy at least as disruptive as both, with a problem for each entry in which they differ.
func worseOf(stored, composed table, sources []source) (table, []Problem) {
	worse, author := union(stored, composed), map[mco.Subject]string{}
	for _, s := range sources {
		author[s.Subject] = s.Config
	}
	var problems []Problem
	for _, s := range worse.subjects() {
		if slices.Equal(stored[s], composed[s]) {
			continue
		}
		if worse.add(entry{s, stored[s]}); stored[s] == nil || composed[s] == nil {
			worse[s] = []mco.Action{{Type: mco.Reboot}}
		}
		problems = append(problems, Problem{Config: author[s], Reason: NotComposed,
			Message: "the policy entry for " + s.Name +
				" is not counted on, as no fresh Lease shows that its composer runs; start the operator, " +
				"let the account read its Lease, or take a new snapshot"})
	}
	return worse, problems
}

// inOrderOf sorts the policy's files as they are in written, with new ones last. The order matters because, among
// matching paths of equal length, a node uses the first.
func inOrderOf(written, policy opv1.NodeDisruptionPolicyConfig) opv1.NodeDisruptionPolicyConfig {
	position := func(file opv1.NodeDisruptionPolicySpecFile) int {
		if i := slices.IndexFunc(written.Files, func(f opv1.NodeDisruptionPolicySpecFile) bool {
			return f.Path == file.Path
		}); i >= 0 {
			return i
		}
		return len(written.Files)
	}
	slices.SortStableFunc(policy.Files, func(a, b opv1.NodeDisruptionPolicySpecFile) int {
		return position(a) - position(b)
	})
	return policy
}

// othersAfter returns the entries that the composer will not own: all but those it wrote and the change leaves alone.
func othersAfter(
	live *opv1.MachineConfiguration, edited opv1.NodeDisruptionPolicyConfig, written table, owners ownership,
) table {
	others := table{}
	if owners.predecessor < 0 && owners.other(sshKey, FieldManager) != "" &&
		len(live.Spec.NodeDisruptionPolicy.SSHKey.Actions) == 0 {
		others[sshKey] = nil
	}
	for _, e := range entriesOf(edited) {
		if actions, ok := written[e.Subject]; !ok || !slices.Equal(actions, e.Actions) {
			others[e.Subject] = e.Actions
		}
	}
	return others
}

// removedBy replaces rollouts.needsEntry if there is no cluster, and so no pool status: an entry is needed if the
// change removes its config, or something that it covers.
func removedBy(before, after *cluster.State) func(source) bool {
	was, is := object.ByName(before.MachineConfigs), object.ByName(after.MachineConfigs)
	vanishing := sync.OnceValue(func() sets.Set[string] { return unitsOf(before).Difference(unitsOf(after)) })
	return func(s source) bool {
		needed := is[s.Config] == nil ||
			s.coversAny(outlineOf(was[s.Config]).subjects().Difference(outlineOf(is[s.Config]).subjects()))
		return needed && !s.restartsAny(vanishing())
	}
}

func unitsOf(state *cluster.State) sets.Set[string] {
	units := sets.New[string]()
	for i := range state.MachineConfigs {
		maps.Copy(units, outlineOf(&state.MachineConfigs[i]).definedUnits())
	}
	return units
}

// featureRuns reports whether the live status shows the feature running, and the next OperatorConfig is still managed.
func featureRuns(feature string, live, next *v1alpha1.OperatorConfig) bool {
	return live != nil && next != nil && managed(next) &&
		slices.ContainsFunc(live.Status.Features, func(f v1alpha1.FeatureStatus) bool {
			return f.Name == feature && (f.State == v1alpha1.FeatureRunning || f.State == v1alpha1.FeatureStarting)
		})
}

func managed(config *v1alpha1.OperatorConfig) bool {
	return cmp.Or(config.Spec.ManagementState, v1alpha1.Managed) == v1alpha1.Managed
}

// Composing reports whether the operator is known to compose annotations.
func Composing(state *cluster.State) bool {
	return state.OperatorAlive && featureRuns(Feature, state.OperatorConfig, state.OperatorConfig)
}

// ComposerMissing reports whether the operator is meant to compose annotations, and is not known to.
func ComposerMissing(state *cluster.State) bool {
	return state.OperatorConfig != nil && managed(state.OperatorConfig) && !Composing(state)
}

func notComposed(base []entry, sources []source, why string) []Problem {
	var problems []Problem
	if len(base) > 0 {
		problems = append(problems, Problem{
			Reason: NotComposed, Message: "the nodeDisruptionPolicy of OperatorConfig has no effect: " + why,
		})
	}
	for _, s := range sources {
		problems = append(problems, Problem{Config: s.Config, Reason: NotComposed,
			Message: "the policy annotation of MachineConfig " + s.Config + " has no effect: " + why})
	}
	return slices.Compact(problems)
}

func unverifiedProblems(sources []source) []Problem {
	var problems []Problem
	for _, s := range sources {
		problems = append(problems, Problem{Config: s.Config, Reason: AssumedComposed,
			Message: "the policy annotation of MachineConfig " + s.Config +
				" is taken to be in force, which it is only where daytwo's feature " + Feature + " runs"})
	}
	return slices.Compact(problems)
}
