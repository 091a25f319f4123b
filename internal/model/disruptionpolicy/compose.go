package disruptionpolicy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Name is the name of the cluster's only MachineConfiguration.
const Name = "cluster"

// Decision is what the operator does about the policy.
type Decision struct {
	// Write is nil if the cluster needs no write.
	Write *Write
	// Status is nil if there is nothing to compose and nothing to report.
	Status *v1alpha1.NodeDisruptionPolicyStatus
}

// Write is all that FieldManager applies to the MachineConfiguration.
type Write struct {
	Policy v1alpha1.NodeDisruptionPolicy
	// Record is the value of RecordAnnotation, or "" for none.
	Record string
}

// composition is the policy that follows from a set of entries.
type composition struct {
	own, others table
	retained    []source
	record      string
	problems    []Problem
	// excess says which limit is exceeded, if one is.
	excess error
}

// compose combines the entries: the base first, then by config name. Entries of other field managers are left alone.
func compose(base []entry, present, retained []source, others table, owners ownership) composition {
	sources := slices.Concat(present, retained)
	slices.SortStableFunc(sources, func(a, b source) int { return cmp.Compare(a.Config, b.Config) })
	c := composition{own: tableOf(base), others: others, retained: retained, record: encodeRecord(sources)}
	author := map[mco.Subject]string{}
	for _, s := range sources {
		c.own.add(s.entry)
		author[s.Subject] = s.Config
	}
	for _, s := range others.subjects() {
		if wanted, ok := c.own[s]; ok && !slices.Equal(wanted, others[s]) {
			c.problems = append(c.problems, Problem{Config: author[s], Reason: OwnedByOther, Message: fmt.Sprintf(
				"the policy entry for %s stays as %s wrote it, %v instead of %v; remove it from MachineConfiguration "+
					"%s to have it composed",
				s.Name, cmp.Or(owners.other(s, FieldManager), "somebody else"), others[s], wanted, Name)})
		}
		delete(c.own, s)
	}
	if c.excess = mco.ValidatePolicy(c.whole().spec()); c.excess == nil && len(c.record) > maxRecordSize {
		c.excess = fmt.Errorf("the annotations' entries take %d KiB to record, and the limit is %d", len(c.record)>>10,
			maxRecordSize>>10)
	}
	return c
}

func (c composition) whole() table { return union(c.own, c.others) }

func union(a, b table) table {
	t := maps.Clone(a)
	maps.Copy(t, b)
	return t
}

// Compose decides what the policy should hold. It reads the state's
// OperatorConfig, MachineConfiguration, MachineConfigs and MachineConfigPools.
func Compose(v mco.Version, state *cluster.State) Decision {
	base := baseEntries(state.OperatorConfig)
	present, problems := readAnnotations(state.MachineConfigs)
	idle := len(base)+len(present)+len(problems) == 0
	held := func(s v1alpha1.NodeDisruptionPolicyState, message, remedy string) Decision {
		return Decision{
			Status: &v1alpha1.NodeDisruptionPolicyStatus{
				State: s, Message: message, Remedy: remedy, Problems: problems,
			},
		}
	}

	live := state.MachineConfiguration
	switch {
	case idle && (live == nil || !v.HasPolicies()):
		return Decision{}
	case !v.HasPolicies():
		return held(v1alpha1.PolicyUnavailable, fmt.Sprintf("OpenShift %s has no node disruption policies", v),
			"upgrade to 4.17 or later")
	case live == nil:
		return held(v1alpha1.PolicyUnavailable, "there is no MachineConfiguration named "+Name,
			"check that the Machine Config Operator runs; it makes that object")
	}
	owners := ownershipOf(live)
	if owners.predecessor >= 0 {
		d := held(v1alpha1.PolicyStandingBy,
			PredecessorManager+" owns spec.nodeDisruptionPolicy, so daytwo writes nothing",
			takeoverSteps(owners.predecessor))
		own, _ := owners.split(live, PredecessorManager)
		d.Status.Equivalent = equivalent(inferBase(own, present))
		return d
	}
	remembered, err := readRecord(live)
	if err != nil {
		return held(v1alpha1.PolicyUnavailable, err.Error(), "upgrade daytwo again, or remove the annotation")
	}

	written, others := owners.split(live, FieldManager)
	c := compose(base, present, retain(remembered, present, newRollouts(state).needsEntry), others, owners)
	problems = append(problems, c.problems...)
	if c.excess != nil {
		return held(v1alpha1.PolicyOverLimit,
			"the last good policy stays, as the new one is over a limit: "+c.excess.Error(), overLimitRemedy)
	}
	var d Decision
	if !idle || len(c.retained) > 0 {
		d = held(v1alpha1.PolicyComposed, c.summary(), "")
		d.Status.Retained = c.retainedLines()
	}
	if !c.own.equal(written) || c.record != live.Annotations[RecordAnnotation] {
		d.Write = &Write{Policy: v1alpha1.NodeDisruptionPolicy(c.own.spec()), Record: c.record}
	}
	return d
}

const overLimitRemedy = "cover several files with one entry for their directory, and give a shared path its actions " +
	"once, in OperatorConfig"

func (c composition) summary() string {
	entries := "entries"
	if len(c.own) == 1 {
		entries = "entry"
	}
	return fmt.Sprintf("%d %s composed", len(c.own), entries)
}

func (c composition) retainedLines() []string {
	var lines []string
	for _, s := range c.retained {
		lines = append(lines, fmt.Sprintf("%s, from MachineConfig %s", s.Name, s.Config))
	}
	return slices.Compact(lines)
}

// Pending returns what must still happen before nodes follow the policy that the cluster's objects declare, or "". Call
// it before applying MachineConfigs that rely on the policy. It reads what Compose reads.
func Pending(v mco.Version, state *cluster.State) string {
	live := state.MachineConfiguration
	if live == nil || !v.HasPolicies() {
		return ""
	}
	if featureRuns(Feature, state.OperatorConfig, state.OperatorConfig) && Compose(v, state).Write != nil {
		return "daytwo has yet to write the entries to MachineConfiguration " + Name
	}
	if live.Status.ObservedGeneration < live.Generation {
		return "the Machine Config Operator has yet to put the new policy in force"
	}
	return ""
}

func specOf(live *opv1.MachineConfiguration) opv1.NodeDisruptionPolicyConfig {
	if live == nil {
		return opv1.NodeDisruptionPolicyConfig{}
	}
	return live.Spec.NodeDisruptionPolicy
}
