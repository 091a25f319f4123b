package machineconfig

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/advice"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// adviseConfigs warns of likely mistakes in the configs that change.
func (m *poolsPlan) adviseConfigs() {
	if regenerated := slices.Sorted(maps.Keys(m.generated.Origins)); len(regenerated) > 0 {
		for _, w := range advice.OverriddenGenerated(m.Renderer, m.After.MachineConfigPools, m.After.MachineConfigs,
			m.Before.MachineConfigs, regenerated) {
			m.Warn(w.Code, m.sourceOfConfig(w.Config), "%s", w.Message)
		}
	}
	changed := slices.Sorted(maps.Keys(m.origins))
	// Skip generated configs, which OpenShift writes, unless a file defines them too.
	changed = slices.DeleteFunc(changed, func(name string) bool {
		return !slices.ContainsFunc(m.origins[name], func(o origin) bool {
			return o.generator == nil && o.source != ""
		})
	})
	if len(changed) == 0 {
		return
	}
	for _, w := range advice.Configs(m.Renderer, m.After.MachineConfigPools, m.After.MachineConfigs,
		m.Before.MachineConfigs, changed) {
		m.Warn(w.Code, m.sourceOfConfig(w.Config), "%s", w.Message)
	}
	m.checkUndefinedPools(changed)
}

// checkUndefinedPools marks as unknown each changed config whose role no pool in the files selects. Without a cluster,
// such a pool may well exist.
func (m *poolsPlan) checkUndefinedPools(changed []string) {
	for _, name := range changed {
		for _, config := range []*mcfgv1.MachineConfig{m.is.configs[name], m.was.configs[name]} {
			if !m.Assumed || config == nil || config.Labels[mco.RoleLabel] == "" {
				continue
			}
			selects := func(pool mcfgv1.MachineConfigPool) bool { return mco.Selects(&pool, config) }
			if !slices.ContainsFunc(m.After.MachineConfigPools, selects) &&
				!slices.ContainsFunc(m.Before.MachineConfigPools, selects) {
				m.MarkUnknown(m.sourceOfConfig(name), "MachineConfig %s is for the role %s, "+
					"and no file defines a pool for that. If the cluster has one, its nodes get the change; "+
					"add the MachineConfigPool to the files, or give a snapshot", name, config.Labels[mco.RoleLabel])
			}
		}
	}
}

// advise warns of what could go wrong in the pool's rollout, and suggests a policy that would avoid the reboot.
func (p *poolPlan) advise(cohorts []cohort, next *mco.Config) {
	for _, group := range cohorts {
		for _, w := range advice.Update(group.from, next, group.Outcome) {
			p.Warn(w.Code, p.sourceOfConfig(w.Config), "%s", w.Message)
		}
		p.checkPolicyOrder(group, next)
	}
	if n := len(p.inputs); n > 1 && (p.Reboot || p.Drain) && !p.Paused && p.live != nil {
		var objects []string
		for _, o := range p.inputs {
			objects = append(objects, o.object)
		}
		harm := "drain"
		if p.Reboot {
			harm = "reboot"
		}
		p.Warn("SeveralConfigs", "", "pool %s: %s change together. Configs applied more than about 5 seconds apart "+
			"start separate rollouts, and can %s a node twice; apply them back to back",
			p.Name, safetext.List(objects, model.MaxListed), harm)
	}
	// A single policy can be suggested only if all the nodes that reboot start from the same config.
	rebooting := slices.DeleteFunc(slices.Clone(cohorts), func(group cohort) bool { return !group.Reboot })
	if len(rebooting) != 1 {
		return
	}
	if s, ok := advice.Suggest(p.is.rules, rebooting[0].from, next); ok {
		p.Suggestion = &model.Suggestion{
			Policy: p.policyManifest(s.Policy), Actions: s.Outcome.ActionNames(), Drain: s.Outcome.Drain,
		}
		if disruptionpolicy.Composing(p.Before) {
			p.Suggestion.Annotation = toYAML(map[string]map[string]map[string]string{
				"metadata": {"annotations": {disruptionpolicy.Annotation: s.Annotation()}},
			})
		}
	}
}

// checkPolicyOrder warns if the outcome depends on a node disruption policy that is not in force yet.
func (p *poolPlan) checkPolicyOrder(group cohort, next *mco.Config) {
	if group.Reboot || group.Refusal != nil || p.Paused {
		return
	}
	without := mco.Update(p.was.rules, group.from, next)
	if without.Reboot || without.Drain && !group.Drain {
		p.Warn("PolicyArrivesWithChange", p.SourceOf(cluster.MachineConfigurations, cluster.Singleton),
			"pool %s: the policy arrives together with the change that needs it, and has to be in force first. "+
				"A node that starts before then %s; apply the policy on its own, ahead of the change",
			p.Name, model.DescribeActions(1, without.ActionNames(), without.Drain))
	}
}

// policyManifest returns a whole MachineConfiguration. It repeats the present
// entries, since oc apply replaces a list.
func (m *poolsPlan) policyManifest(added operatorv1.NodeDisruptionPolicyConfig) string {
	present := configurationOf(m.After).Spec.NodeDisruptionPolicy
	policy := struct {
		Files  []operatorv1.NodeDisruptionPolicySpecFile  `json:"files,omitempty"`
		Units  []operatorv1.NodeDisruptionPolicySpecUnit  `json:"units,omitempty"`
		SSHKey *operatorv1.NodeDisruptionPolicySpecSSHKey `json:"sshkey,omitempty"`
	}{Files: slices.Concat(present.Files, added.Files), Units: slices.Concat(present.Units, added.Units)}
	if len(present.SSHKey.Actions) > 0 {
		policy.SSHKey = &present.SSHKey
	}
	lines := []string{
		"apiVersion: " + operatorv1.GroupVersion.String(), "kind: MachineConfiguration",
		"metadata:", "  name: " + cluster.Singleton, "spec:", "  nodeDisruptionPolicy:",
	}
	for _, line := range safetext.Lines(toYAML(policy)) {
		lines = append(lines, "    "+line)
	}
	return strings.Join(lines, "\n") + "\n"
}

// toYAML writes plain data with its fields in the order of their declaration, which reads better than sorted.
func toYAML[T any](value T) string {
	// Strings, lists and maps of them always encode.
	data, _ := json.Marshal(value)
	var document yaml.Node
	_ = yaml.Unmarshal(data, &document)
	useBlockStyle(&document)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(&document)
	return text.String()
}

func useBlockStyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		useBlockStyle(child)
	}
}
