package advice

import (
	"encoding/json"
	"slices"

	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

func restart(service string) mco.Action {
	return mco.Action{Type: mco.Restart, Service: service + ".service"}
}
func reload(service string) mco.Action {
	return mco.Action{Type: mco.Reload, Service: service + ".service"}
}

// knownPaths lists the files and directories for which an action other than a reboot is known to be enough. The
// configuration of the kubelet and CRI-O is left out on purpose: much of it takes effect only in new pods.
var knownPaths = []struct {
	paths   []string
	actions []mco.Action
	// additive is set if the service applies the files that exist, but does not undo one that was removed.
	additive bool
}{
	{
		paths:   []string{"/etc/chrony.conf", "/etc/chrony.keys", "/etc/chrony.d", "/etc/sysconfig/chronyd"},
		actions: []mco.Action{restart("chronyd")},
	},
	{paths: []string{"/etc/ssh/sshd_config", "/etc/ssh/sshd_config.d"}, actions: []mco.Action{reload("sshd")}},
	{
		paths:   []string{"/etc/systemd/journald.conf", "/etc/systemd/journald.conf.d"},
		actions: []mco.Action{restart("systemd-journald")},
	},
	{paths: []string{"/etc/containers/registries.conf.d"}, actions: []mco.Action{reload("crio")}},
	{
		paths:   []string{"/etc/pki/ca-trust/source/anchors"},
		actions: []mco.Action{restart("coreos-update-ca-trust"), restart("crio")},
	},
	{
		paths: []string{"/etc/sysctl.d", "/etc/sysctl.conf"}, actions: []mco.Action{restart("systemd-sysctl")},
		additive: true,
	},
	{paths: []string{"/etc/modules-load.d"}, actions: []mco.Action{restart("systemd-modules-load")}, additive: true},
	// These are read afresh on each use.
	{paths: []string{
		"/etc/motd", "/etc/motd.d", "/etc/issue", "/etc/issue.d", "/etc/issue.net", "/etc/profile.d",
		"/etc/sudoers.d", "/etc/logrotate.d", "/etc/containers/certs.d",
	}, actions: []mco.Action{{Type: mco.None}}},
}

// knownUnits can be restarted without harm to workloads.
var knownUnits = []string{"chronyd.service", "sshd.service"}

func knownActions(change mco.Change) []mco.Action {
	if change.Kind == mco.KindUnit && slices.Contains(knownUnits, change.Name) {
		return []mco.Action{{Type: mco.DaemonReload}, {Type: mco.Restart, Service: change.Name}}
	}
	for _, known := range knownPaths {
		covered := slices.ContainsFunc(known.paths, func(path string) bool { return mco.Covers(path, change.Name) })
		if change.Kind == mco.KindFile && covered && (!known.additive || change.Op != mco.Removed) {
			return known.actions
		}
	}
	return nil
}

// Suggestion is a set of policy entries that spares a reboot.
type Suggestion struct {
	Policy opv1.NodeDisruptionPolicyConfig
	// Outcome is what a node does once they are in force.
	Outcome mco.Outcome
}

// Suggest returns the policy entries that avoid the reboot from prev to next. It suggests nothing unless it knows an
// action for every cause of the reboot, and never overrides an existing entry that asks for a reboot.
func Suggest(cluster mco.UpdateSettings, prev, next *mco.Config) (Suggestion, bool) {
	now := mco.Update(cluster, prev, next)
	if !now.Reboot || !cluster.Version.HasPolicies() {
		return Suggestion{}, false
	}
	var s Suggestion
	for _, change := range now.Changes {
		if !slices.Contains(change.Actions, mco.Action{Type: mco.Reboot}) {
			continue
		}
		actions := mco.SpecActions(knownActions(change)...)
		switch {
		case len(actions) == 0 || change.Rule != "":
			return Suggestion{}, false
		case change.Kind == mco.KindUnit:
			s.Policy.Units = append(s.Policy.Units, opv1.NodeDisruptionPolicySpecUnit{
				Name: opv1.NodeDisruptionPolicyServiceName(change.Name), Actions: actions,
			})
		default:
			s.Policy.Files = append(s.Policy.Files, opv1.NodeDisruptionPolicySpecFile{
				Path: change.Name, Actions: actions,
			})
		}
	}
	cluster.Policy = mco.OverlayPolicy(cluster.Policy, s.Policy)
	s.Outcome = mco.Update(cluster, prev, next)
	if s.Outcome.Reboot || len(s.Outcome.Failures) > 0 || mco.ValidatePolicy(s.Policy) != nil {
		return Suggestion{}, false
	}
	return s, true
}

// Annotation returns the entries as the JSON for a MachineConfig's annotation.
func (s Suggestion) Annotation() string {
	// The API's own type would write null for each list that is empty. Strings and lists always encode.
	data, _ := json.Marshal(struct {
		Files []opv1.NodeDisruptionPolicySpecFile `json:"files,omitempty"`
		Units []opv1.NodeDisruptionPolicySpecUnit `json:"units,omitempty"`
	}{s.Policy.Files, s.Policy.Units})
	return string(data)
}
