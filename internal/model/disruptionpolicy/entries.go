// Package disruptionpolicy composes the cluster's node disruption policy from
// OperatorConfig's base entries and from annotations on MachineConfigs. The
// operator writes what it decides, and plan judges a change by it.
package disruptionpolicy

import (
	"cmp"
	"maps"
	"slices"

	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// entry is what one source asks for one path, one unit or the SSH keys.
type entry struct {
	mco.Subject
	Actions []mco.Action `json:"actions"`
}

var sshKey = mco.Subject{Kind: mco.KindPasswd, Name: "sshkey"}

func entriesOf(policy opv1.NodeDisruptionPolicyConfig) []entry {
	var entries []entry
	add := func(s mco.Subject, actions []opv1.NodeDisruptionPolicySpecAction) {
		e := entry{s, make([]mco.Action, len(actions))}
		for i, action := range actions {
			e.Actions[i] = mco.ActionOf(action)
		}
		entries = append(entries, e)
	}
	for _, file := range policy.Files {
		add(mco.Subject{Kind: mco.KindFile, Name: file.Path}, file.Actions)
	}
	for _, unit := range policy.Units {
		add(mco.Subject{Kind: mco.KindUnit, Name: string(unit.Name)}, unit.Actions)
	}
	if len(policy.SSHKey.Actions) > 0 {
		add(sshKey, policy.SSHKey.Actions)
	}
	return entries
}

func baseEntries(config *v1alpha1.OperatorConfig) []entry {
	if config == nil || config.Spec.NodeDisruptionPolicy == nil {
		return nil
	}
	return entriesOf(opv1.NodeDisruptionPolicyConfig(*config.Spec.NodeDisruptionPolicy))
}

// table is a policy: the actions for each subject.
type table map[mco.Subject][]mco.Action

func tableOf(entries []entry) table {
	t := table{}
	for _, e := range entries {
		t.add(e)
	}
	return t
}

// add combines the entry with the table's. Reboot overrides any other action, any other action overrides None, and the
// rest are concatenated, duplicates included.
func (t table) add(e entry) {
	starts := func(actions []mco.Action, kind string) bool { return len(actions) > 0 && actions[0].Type == kind }
	switch have := t[e.Subject]; {
	case len(have) == 0:
		t[e.Subject] = e.Actions
	case len(e.Actions) == 0, starts(have, mco.Reboot):
	case starts(e.Actions, mco.Reboot), starts(have, mco.None):
		t[e.Subject] = e.Actions
	case !starts(e.Actions, mco.None):
		// One action past the limit shows that it is exceeded; more would only cost time.
		joined := slices.Concat(have, e.Actions)
		t[e.Subject] = joined[:min(len(joined), mco.MaxPolicyActions+1)]
	}
}

func (t table) subjects() []mco.Subject {
	return slices.SortedFunc(maps.Keys(t), func(a, b mco.Subject) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

func (t table) equal(other table) bool { return maps.EqualFunc(t, other, slices.Equal) }

// spec returns the table in the API's shape, sorted by path and by name.
func (t table) spec() opv1.NodeDisruptionPolicyConfig {
	var policy opv1.NodeDisruptionPolicyConfig
	for _, s := range t.subjects() {
		switch actions := mco.SpecActions(t[s]...); s.Kind {
		case mco.KindFile:
			policy.Files = append(policy.Files, opv1.NodeDisruptionPolicySpecFile{Path: s.Name, Actions: actions})
		case mco.KindUnit:
			policy.Units = append(policy.Units, opv1.NodeDisruptionPolicySpecUnit{
				Name: opv1.NodeDisruptionPolicyServiceName(s.Name), Actions: actions,
			})
		default:
			policy.SSHKey.Actions = actions
		}
	}
	return policy
}
