package mco

import (
	"path"
	"slices"

	opv1 "github.com/openshift/api/operator/v1"
)

// UpdateSettings holds the settings that affect every node's update.
type UpdateSettings struct {
	Version Version
	// Policy is what EffectivePolicy returns, or MachineConfiguration's status.
	Policy Policy
	// Overrides is MachineConfiguration's spec.irreconcilableValidationOverrides.storage.
	Overrides []opv1.IrreconcilableValidationOverridesStorage
	// SingleReplica is set for that control plane topology, where nothing is drained.
	SingleReplica bool
	// SkipRegistryDrain is set if DrainOverrideConfigMap exists.
	SkipRegistryDrain bool
}

// Outcome is what a node does to get from one rendered config to another.
type Outcome struct {
	// Changed is set if the configs differ at all. The node then takes its turn
	// in the rollout, even if it has nothing to do.
	Changed bool
	// Refusal is set if the new config is unreconcilable. The node then does nothing.
	Refusal *Refusal
	Changes []Change
	// Actions keeps repeats, as the node does. It can be empty, which is like None.
	Actions []Action
	Drain   bool
	Reboot  bool
	// DrainReason says why the node drains, if the actions do not show it.
	DrainReason string
	// Failures lists what would leave the node Degraded, earliest first.
	Failures []Failure
	// Unknown lists what could not be judged.
	Unknown []string
}

// ActionNames returns the actions as sorted strings. It is never nil.
func (o Outcome) ActionNames() []string {
	names := make([]string, len(o.Actions))
	for i, action := range o.Actions {
		names[i] = action.String()
	}
	slices.Sort(names)
	return names
}

// Update works out what a node that runs prev does when next becomes its desired config.
func Update(cluster UpdateSettings, prev, next *Config) Outcome {
	if Equal(prev, next) {
		return Outcome{}
	}
	o := Outcome{Changed: true, Changes: Diff(prev, next), Refusal: Reconcilable(cluster, prev, next)}
	if o.Refusal != nil {
		return o
	}
	if cluster.Version.HasPolicies() {
		o.Actions = followPolicy(cluster.Policy, o.Changes)
	} else {
		o.Actions = followFixedRules(cluster.Version, o.Changes)
	}
	o.Reboot = slices.Contains(o.Actions, reboot)
	o.decideDrain(cluster, prev, next)
	o.findFailures(cluster.Version, prev, next)
	return o
}

// followPolicy fills in each change's actions, and returns the combined actions of the node.
func followPolicy(policy Policy, changes []Change) []Action {
	actions, consulted := []Action{}, false
	for i := range changes {
		c := &changes[i]
		c.Actions, c.Rule = ActionsFor(policy, c.Subject)
		actions = append(actions, c.Actions...)
		consulted = consulted || c.Kind == KindFile || c.Kind == KindUnit || c.Kind == KindPasswd ||
			c.Subject == fileOrder || c.Subject == unitOrder
	}
	if slices.Contains(actions, reboot) {
		return []Action{reboot}
	}
	work := slices.DeleteFunc(slices.Clone(actions), func(a Action) bool { return a == nothing })
	if len(work) == 0 && (len(actions) > 0 || !consulted) {
		return []Action{nothing}
	}
	return work
}

// fixedActions lists the possible actions in a release without policies, from least to most disruptive.
var fixedActions = [][]Action{{nothing}, {reloadCRIO}, {refreshTrust, restartCRIO}, {reboot}}

// Positions in fixedActions.
const (
	fixedNothing = iota
	fixedReload
	fixedRestart
	fixedReboot
)

// followFixedRules is followPolicy for a release without policies: the most disruptive change wins.
func followFixedRules(v Version, changes []Change) []Action {
	strongest := fixedNothing
	for i := range changes {
		strength := fixedRule(v, changes[i].Subject)
		changes[i].Actions = slices.Clone(fixedActions[strength])
		strongest = max(strongest, strength)
	}
	return slices.Clone(fixedActions[strongest])
}

func fixedRule(v Version, s Subject) int {
	if s.Kind == KindOS || s.Kind == KindUnit || s == unitOrder {
		return fixedReboot
	}
	is416, dir := v.AtLeast(4, 16), path.Dir(s.Name)
	switch {
	case s.Kind != KindFile, s.Name == PullSecret, s.Name == "/etc/kubernetes/kubelet-ca.crt",
		!is416 && s.Name == "/etc/mco/internal-registry-pull-secret.json", is416 && dir == nmstateDir:
		return fixedNothing
	case s.Name == RegistriesConf, s.Name == ImagePolicy, s.Name == gpgKey, is416 && dir == RegistriesDir:
		return fixedReload
	case s.Name == UserCABundle:
		return fixedRestart
	}
	return fixedReboot
}

func (o *Outcome) decideDrain(cluster UpdateSettings, prev, next *Config) {
	registries := Subject{KindFile, RegistriesConf}
	tested := slices.Contains(o.Actions, Action{Type: Special}) ||
		!cluster.Version.HasPolicies() && slices.ContainsFunc(o.Changes, func(c Change) bool {
			return c.Subject == registries
		})
	switch {
	case o.Reboot || slices.Contains(o.Actions, Action{Type: Drain}):
		o.Drain = true
	case tested && (!cluster.SkipRegistryDrain || !cluster.Version.HasDrainOverride()):
		o.checkRegistriesDrain(prev.File(RegistriesConf), next.File(RegistriesConf))
	}
	if cluster.SingleReplica {
		o.Drain, o.DrainReason = false, ""
	}
}
