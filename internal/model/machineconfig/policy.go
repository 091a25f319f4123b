package machineconfig

import (
	"cmp"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// rules returns the update settings that nodes follow now, and after the change is applied and its policy composed.
func (m *poolsPlan) rules() (was, is mco.UpdateSettings) {
	live := configurationOf(m.Before)
	present := live.Spec.NodeDisruptionPolicy
	if m.Assumed {
		present = disruptionpolicy.After(m.Version, m.Before, m.Before, true).Spec
	}
	forecast := disruptionpolicy.After(m.Version, m.Before, m.After, m.Assumed)
	for _, problem := range forecast.Problems {
		m.Warn(problem.Reason,
			cmp.Or(m.SourceOf(cluster.MachineConfigs, problem.Config),
				m.SourceOf(cluster.OperatorConfigs, cluster.Singleton)), "%s", problem.Message)
	}
	was, is = rulesOf(m.Version, m.Before, present), rulesOf(m.Version, m.After, forecast.Spec)

	// Prefer the status. It has the defaults of this exact patch release, which may lack some that the model has.
	status := live.Status.NodeDisruptionPolicyStatus.ClusterPolicies
	current := !m.VersionGiven && m.Version.HasPolicies() && len(status.Files) > 0 &&
		live.Status.ObservedGeneration == live.Generation
	if current && equality.Semantic.DeepEqual(was.Policy, is.Policy) {
		was.Policy, is.Policy = status, status
	}
	if !m.Version.HasPolicies() && !equality.Semantic.DeepEqual(present, forecast.Spec) {
		m.Warn("NoPolicies", m.SourceOf(cluster.MachineConfigurations, cluster.Singleton),
			"OpenShift %s ignores the node disruption policy; it counts from 4.17", m.Version)
	}
	return was, is
}

// Rules returns the update settings that a cluster's nodes follow now. An unknown version counts as the newest.
func Rules(state *cluster.State) mco.UpdateSettings {
	version, err := mco.RunningVersion(state.ClusterVersion)
	if version, _ = version.Nearest(); err != nil {
		version = mco.Newest
	}
	live := configurationOf(state)
	rules := rulesOf(version, state, live.Spec.NodeDisruptionPolicy)
	if status := live.Status.NodeDisruptionPolicyStatus.ClusterPolicies; version.HasPolicies() &&
		len(status.Files) > 0 {
		rules.Policy = status
	}
	return rules
}

func rulesOf(
	version mco.Version, state *cluster.State, policy operatorv1.NodeDisruptionPolicyConfig,
) mco.UpdateSettings {
	return mco.UpdateSettings{
		Version:   version,
		Policy:    mco.EffectivePolicy(version, policy),
		Overrides: configurationOf(state).Spec.IrreconcilableValidationOverrides.Storage,
		SingleReplica: state.Infrastructure != nil &&
			state.Infrastructure.Status.ControlPlaneTopology == configv1.SingleReplicaTopologyMode,
		SkipRegistryDrain: state.SkipRegistryDrain,
	}
}

func configurationOf(state *cluster.State) *operatorv1.MachineConfiguration {
	return cmp.Or(state.MachineConfiguration, &operatorv1.MachineConfiguration{})
}
