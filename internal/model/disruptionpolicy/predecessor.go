package disruptionpolicy

import (
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// inferBase returns the base entries that, with the annotations, give the written policy.
func inferBase(written table, annotations []source) table {
	annotated := table{}
	for _, s := range annotations {
		annotated.add(s.entry)
	}
	base := table{}
	for subject, actions := range written {
		// The predecessor appends the annotations' actions in no fixed order, but always after its own entries.
		rest := slices.Clone(actions)
		for _, action := range slices.Backward(annotated[subject]) {
			rest = withoutLast(rest, action)
		}
		if _, ok := annotated[subject]; !ok || len(rest) > 0 {
			base[subject] = rest
		}
	}
	return base
}

func withoutLast(actions []mco.Action, action mco.Action) []mco.Action {
	for i := range slices.Backward(actions) {
		if actions[i] == action {
			return slices.Delete(actions, i, i+1)
		}
	}
	return actions
}

// equivalent returns an OperatorConfig with the base entries, as YAML.
func equivalent(base table) string {
	policy := v1alpha1.NodeDisruptionPolicy(base.spec())
	config := v1alpha1.OperatorConfig{Spec: v1alpha1.OperatorConfigSpec{NodeDisruptionPolicy: &policy}}
	config.APIVersion, config.Kind, config.Name =
		v1alpha1.GroupVersion.String(), "OperatorConfig", v1alpha1.OperatorConfigName
	text, _ := yaml.Marshal(config) // Strings and lists always encode.
	return string(text)
}

// takeoverSteps returns the instructions for taking the entries over by renaming their field manager. Releasing them
// instead would leave the cluster without a policy for a moment.
func takeoverSteps(position int) string {
	path := fmt.Sprintf("/metadata/managedFields/%d/manager", position)
	return fmt.Sprintf(
		"apply the equivalent OperatorConfig, delete the ManagedResource nodedisruptionpolicies, then run: "+
			`oc patch machineconfiguration %s --type=json -p `+
			`'[{"op":"test","path":%q,"value":%q},{"op":"replace","path":%[2]q,"value":%[4]q}]'`,
		Name, path, PredecessorManager, FieldManager)
}
