package disruptionpolicy

import (
	"encoding/json"
	"slices"
	"strings"

	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Field managers of spec.nodeDisruptionPolicy.
const (
	// FieldManager is the operator's field manager.
	FieldManager = "daytwo-disruptionpolicy"
	// PredecessorManager is the field manager of the Espejote managed resource which does the same job.
	PredecessorManager = "managed-resource:nodedisruptionpolicies"
)

// ownership says who has written the entries of the live policy.
type ownership struct {
	managers map[mco.Subject][]string
	// predecessor is the position of PredecessorManager in managedFields, or -1 if it owns nothing of the policy.
	predecessor int
}

// fieldSet is a node of a managedFields entry.
type fieldSet map[string]fieldSet

func ownershipOf(live *opv1.MachineConfiguration) ownership {
	o := ownership{managers: map[mco.Subject][]string{}, predecessor: -1}
	for i, managed := range live.ManagedFields {
		var fields fieldSet
		if managed.FieldsV1 == nil || json.Unmarshal(managed.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		policy, owned := fields["f:spec"]["f:nodeDisruptionPolicy"]
		if owned && managed.Manager == PredecessorManager {
			o.predecessor = i
		}
		for _, s := range policy.subjects() {
			o.managers[s] = append(o.managers[s], managed.Manager)
		}
	}
	return o
}

// subjects returns the entries whose actions are in the set.
func (policy fieldSet) subjects() []mco.Subject {
	var subjects []mco.Subject
	for kind, list := range map[mco.SubjectKind]fieldSet{
		mco.KindFile: policy["f:files"], mco.KindUnit: policy["f:units"],
	} {
		for member, fields := range list {
			var key struct{ Path, Name string }
			if _, ok := fields["f:actions"]; ok &&
				json.Unmarshal([]byte(strings.TrimPrefix(member, "k:")), &key) == nil {
				subjects = append(subjects, mco.Subject{Kind: kind, Name: key.Path + key.Name})
			}
		}
	}
	if _, ok := policy["f:sshkey"]["f:actions"]; ok {
		subjects = append(subjects, sshKey)
	}
	return subjects
}

// other returns a manager of the entry that is not the given one, or "".
func (o ownership) other(s mco.Subject, manager string) string {
	if i := slices.IndexFunc(o.managers[s], func(name string) bool { return name != manager }); i >= 0 {
		return o.managers[s][i]
	}
	return ""
}

// split divides the live entries into the manager's own and all others.
func (o ownership) split(live *opv1.MachineConfiguration, manager string) (own, others table) {
	own, others = table{}, table{}
	// An empty list for the SSH keys is not an entry, but overwriting it would still conflict with its manager.
	if o.other(sshKey, manager) != "" {
		others[sshKey] = nil
	}
	for _, e := range entriesOf(live.Spec.NodeDisruptionPolicy) {
		if slices.Contains(o.managers[e.Subject], manager) && o.other(e.Subject, manager) == "" {
			own[e.Subject] = e.Actions
		} else {
			others[e.Subject] = e.Actions
		}
	}
	return own, others
}
