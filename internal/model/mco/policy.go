package mco

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	opv1 "github.com/openshift/api/operator/v1"
)

// Policy is the node disruption policy that nodes follow: the defaults and the
// user's entries, as MachineConfiguration's status holds them.
type Policy = opv1.NodeDisruptionPolicyClusterStatus

// The API's limits on spec.nodeDisruptionPolicy.
const (
	// MaxPolicyEntries applies to files and to units separately.
	MaxPolicyEntries = 50
	// MaxPolicyActions applies to each entry.
	MaxPolicyActions = 10

	maxServiceName = 255
)

// The types of Action.
const (
	None         = "None"
	Reboot       = "Reboot"
	Drain        = "Drain"
	Reload       = "Reload"
	Restart      = "Restart"
	DaemonReload = "DaemonReload"
	// Special reloads CRI-O, and drains if registries.conf changed unsafely. Only a default can use it.
	Special = "Special"
)

// Action is one step that a node takes to apply a change.
type Action struct {
	Type string `json:"type"`
	// Service is set for Reload and Restart.
	Service string `json:"service,omitempty"`
}

// String returns "Reboot" or "Restart:chronyd.service".
func (a Action) String() string {
	if a.Service == "" {
		return a.Type
	}
	return a.Type + ":" + a.Service
}

// ActionOf converts from the API's shape.
func ActionOf(a opv1.NodeDisruptionPolicySpecAction) Action {
	switch {
	case a.Type == Reload && a.Reload != nil:
		return Action{Reload, string(a.Reload.ServiceName)}
	case a.Type == Restart && a.Restart != nil:
		return Action{Restart, string(a.Restart.ServiceName)}
	}
	return Action{Type: string(a.Type)}
}

// SpecActions converts to the API's shape. The result is never nil, as the API requires the list.
func SpecActions(actions ...Action) []opv1.NodeDisruptionPolicySpecAction {
	list := make([]opv1.NodeDisruptionPolicySpecAction, len(actions))
	for i, a := range actions {
		list[i].Type = opv1.NodeDisruptionPolicySpecActionType(a.Type)
		switch service := opv1.NodeDisruptionPolicyServiceName(a.Service); a.Type {
		case Reload:
			list[i].Reload = &opv1.ReloadService{ServiceName: service}
		case Restart:
			list[i].Restart = &opv1.RestartService{ServiceName: service}
		}
	}
	return list
}

func statusActions(actions []opv1.NodeDisruptionPolicySpecAction) []opv1.NodeDisruptionPolicyStatusAction {
	list := make([]opv1.NodeDisruptionPolicyStatusAction, len(actions))
	for i, a := range actions {
		list[i] = opv1.NodeDisruptionPolicyStatusAction{
			Type: opv1.NodeDisruptionPolicyStatusActionType(a.Type), Reload: a.Reload, Restart: a.Restart,
		}
	}
	return list
}

func actionsOf(actions []opv1.NodeDisruptionPolicyStatusAction) []Action {
	list := make([]Action, len(actions))
	for i, a := range actions {
		list[i] = ActionOf(opv1.NodeDisruptionPolicySpecAction{
			Type: opv1.NodeDisruptionPolicySpecActionType(a.Type), Reload: a.Reload, Restart: a.Restart,
		})
	}
	return list
}

var (
	nothing        = Action{Type: None}
	reboot         = Action{Type: Reboot}
	daemonReload   = Action{Type: DaemonReload}
	reloadCRIO     = Action{Reload, "crio.service"}
	restartCRIO    = Action{Restart, "crio.service"}
	restartKubelet = Action{Restart, "kubelet.service"}
	restartIRI     = Action{Restart, "iri-registry.service"}
	refreshTrust   = Action{Restart, "coreos-update-ca-trust.service"}
)

// defaultFiles lists the built-in entries, each with the 4.x release that added it.
var defaultFiles = []struct {
	since   int
	path    string
	actions []Action
}{
	{16, PullSecret, []Action{nothing}},
	{16, gpgKey, []Action{reloadCRIO}},
	{16, ImagePolicy, []Action{reloadCRIO}},
	{16, RegistriesConf, []Action{{Type: Special}}},
	{17, RegistriesDir, []Action{reloadCRIO}},
	{17, nmstateDir, []Action{nothing}},
	{17, UserCABundle, []Action{refreshTrust, restartCRIO}},
	{18, CRIOPolicyDir, []Action{reloadCRIO}},
	{22, "/etc/kubernetes/credential-providers", []Action{restartKubelet}},
	{
		22, UnitDir + "kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
		[]Action{daemonReload, restartKubelet},
	},
	{22, "/etc/iri-registry", []Action{restartIRI}},
	{22, "/usr/local/bin/load-registry-image.sh", []Action{restartIRI}},
	{22, "/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", []Action{refreshTrust}},
}

// EffectivePolicy adds the user's entries to the release's defaults. It is empty for a release without policies.
func EffectivePolicy(v Version, user opv1.NodeDisruptionPolicyConfig) Policy {
	if !v.HasPolicies() {
		return Policy{}
	}
	var defaults opv1.NodeDisruptionPolicyConfig
	defaults.SSHKey.Actions = SpecActions(nothing)
	for _, entry := range defaultFiles {
		if v.AtLeast(4, entry.since) {
			defaults.Files = append(defaults.Files, opv1.NodeDisruptionPolicySpecFile{
				Path: entry.path, Actions: SpecActions(entry.actions...),
			})
		}
	}
	if v.AtLeast(4, 22) {
		defaults.Units = []opv1.NodeDisruptionPolicySpecUnit{
			{Name: "iri-registry.service", Actions: SpecActions(daemonReload, restartIRI)},
		}
	}
	return OverlayPolicy(OverlayPolicy(Policy{}, defaults), user)
}

// OverlayPolicy returns base with the entries added. An entry replaces, in place, one with the same path or name.
func OverlayPolicy(base Policy, entries opv1.NodeDisruptionPolicyConfig) Policy {
	var files keyed[opv1.NodeDisruptionPolicyStatusFile]
	for _, f := range base.Files {
		*files.at(f.Path) = f
	}
	for _, f := range entries.Files {
		*files.at(f.Path) = opv1.NodeDisruptionPolicyStatusFile{Path: f.Path, Actions: statusActions(f.Actions)}
	}
	var units keyed[opv1.NodeDisruptionPolicyStatusUnit]
	for _, u := range base.Units {
		*units.at(string(u.Name)) = u
	}
	for _, u := range entries.Units {
		*units.at(string(u.Name)) = opv1.NodeDisruptionPolicyStatusUnit{Name: u.Name, Actions: statusActions(u.Actions)}
	}
	policy := Policy{Files: files.values(), Units: units.values(), SSHKey: base.SSHKey}
	if len(entries.SSHKey.Actions) > 0 {
		policy.SSHKey.Actions = statusActions(entries.SSHKey.Actions)
	}
	return policy
}

// Covers reports whether a policy entry's path applies to a file.
func Covers(policyPath, file string) bool {
	return policyPath == file || strings.HasPrefix(file, path.Clean(policyPath)+"/")
}

// ActionsFor returns the policy's actions for a change to the subject, and the entry that they come from. A file or
// unit that no entry covers means a reboot.
func ActionsFor(policy Policy, s Subject) (actions []Action, rule string) {
	switch s.Kind {
	case KindFile:
		actions = []Action{reboot}
		for _, entry := range policy.Files {
			if len(entry.Path) > len(rule) && Covers(entry.Path, s.Name) {
				actions, rule = actionsOf(entry.Actions), entry.Path
			}
		}
		return actions, rule
	case KindUnit:
		if i := slices.IndexFunc(policy.Units, func(u opv1.NodeDisruptionPolicyStatusUnit) bool {
			return string(u.Name) == s.Name
		}); i >= 0 {
			return actionsOf(policy.Units[i].Actions), s.Name
		}
		return []Action{reboot}, ""
	case KindPasswd:
		return actionsOf(policy.SSHKey.Actions), "sshkey"
	case KindOS:
		return []Action{reboot}, ""
	default:
		return nil, ""
	}
}

// ValidatePolicy returns the first reason for which the API server would refuse the policy, or nil.
func ValidatePolicy(policy opv1.NodeDisruptionPolicyConfig) error {
	if len(policy.Files) > MaxPolicyEntries || len(policy.Units) > MaxPolicyEntries {
		return fmt.Errorf("it has %d files and %d units, and the API takes at most %d of each", len(policy.Files),
			len(policy.Units), MaxPolicyEntries)
	}
	seen := map[Subject]bool{}
	check := func(s Subject, actions []opv1.NodeDisruptionPolicySpecAction) error {
		if seen[s] {
			return fmt.Errorf("%s %s is listed twice", s.Kind, s.Name)
		}
		seen[s] = true
		if err := ValidateActions(actions); err != nil {
			return fmt.Errorf("%s %s: %w", s.Kind, s.Name, err)
		}
		return nil
	}
	for _, file := range policy.Files {
		if err := check(Subject{KindFile, file.Path}, file.Actions); err != nil {
			return err
		}
	}
	for _, unit := range policy.Units {
		if err := errors.Join(ValidateServiceName(string(unit.Name)),
			check(Subject{KindUnit, string(unit.Name)}, unit.Actions)); err != nil {
			return err
		}
	}
	if policy.SSHKey.Actions == nil {
		return nil
	}
	if err := ValidateActions(policy.SSHKey.Actions); err != nil {
		return fmt.Errorf("sshkey: %w", err)
	}
	return nil
}

// ValidateActions applies the API's rules to one entry's actions. Nil counts as absent.
func ValidateActions(actions []opv1.NodeDisruptionPolicySpecAction) error {
	if actions == nil {
		return errors.New("actions is required")
	}
	if len(actions) > MaxPolicyActions {
		return fmt.Errorf("it has %d actions, and the API takes at most %d", len(actions), MaxPolicyActions)
	}
	for _, a := range actions {
		switch {
		case !slices.Contains([]string{Reboot, Drain, Reload, Restart, DaemonReload, None}, string(a.Type)):
			return fmt.Errorf("action type %q is not one of Reboot, Drain, Reload, Restart, DaemonReload, None", a.Type)
		case (a.Type == Reboot || a.Type == None) && len(actions) > 1:
			return fmt.Errorf("%s must be the only action in its list", a.Type)
		case (a.Type == Reload) != (a.Reload != nil):
			return errors.New("reload.serviceName is required with type Reload, and forbidden with any other")
		case (a.Type == Restart) != (a.Restart != nil):
			return errors.New("restart.serviceName is required with type Restart, and forbidden with any other")
		case a.Type == Reload || a.Type == Restart:
			if err := ValidateServiceName(ActionOf(a).Service); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	serviceSuffix = regexp.MustCompile(
		`\.(service|socket|device|mount|automount|swap|target|path|timer|snapshot|slice|scope)$`)
	servicePrefix = regexp.MustCompile(`^[a-zA-Z0-9:._\\-]+\..`)
)

// ValidateServiceName applies the API's rules to the name of a unit or service.
func ValidateServiceName(name string) error {
	switch {
	case len([]rune(name)) > maxServiceName:
		return fmt.Errorf("a unit name has at most %d characters", maxServiceName)
	case !serviceSuffix.MatchString(name):
		return fmt.Errorf("the unit name %q lacks a suffix such as .service", name)
	case !servicePrefix.MatchString(name):
		return fmt.Errorf(`the unit name %q may have only letters, digits and : . _ \ - before its first dot, `+
			`which rules out templates`, name)
	}
	return nil
}
