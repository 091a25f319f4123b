package machineapi

import (
	"fmt"
	"slices"
	"strings"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// A spelling is how the AWS installer of some releases names what it creates,
// after the infrastructure name. A cluster keeps its spelling through upgrades.
type spelling struct {
	releases string
	groups   []string
	// subnets precedes "private-<zone>" and "public-<zone>".
	subnets string
}

var spellings = []spelling{
	{"up to 4.15", []string{"-worker-sg"}, "-"},
	{"at 4.16 or later", []string{"-node", "-lb"}, "-subnet-"},
}

// awsNames are the resource names that a spec filters by, without their infrastructure name prefix.
type awsNames struct{ groups, subnets []string }

func namesIn(spec ProviderSpec, infraName string) awsNames {
	var names awsNames
	groups, _ := spec["securityGroups"].([]any)
	for _, group := range groups {
		names.groups = append(names.groups, filterNames(group, infraName)...)
	}
	names.subnets = filterNames(spec["subnet"], infraName)
	return names
}

func filterNames(reference any, infraName string) []string {
	var names []string
	object, _ := reference.(map[string]any)
	filters, _ := object["filters"].([]any)
	for _, item := range filters {
		filter, _ := item.(map[string]any)
		values, _ := filter["values"].([]any)
		for _, value := range values {
			text, _ := value.(string)
			if rest, ok := strings.CutPrefix(text, infraName); ok && filter["name"] == "tag:Name" {
				names = append(names, rest)
			}
		}
	}
	return names
}

// hasGroup tells whether the names include one of the spelling's security groups.
func (s spelling) hasGroup(names awsNames) bool {
	return slices.ContainsFunc(s.groups, func(group string) bool { return slices.Contains(names.groups, group) })
}

// subnet returns the "private-<zone>" of the first subnet that is named in this spelling, or "".
func (s spelling) subnet(names awsNames) string {
	for _, name := range names.subnets {
		if rest, ok := strings.CutPrefix(name, s.subnets); ok &&
			(strings.HasPrefix(rest, "private-") || strings.HasPrefix(rest, "public-")) {
			return rest
		}
	}
	return ""
}

// spellingWarnings warns if a set filters for security groups or a subnet only by the names that another release's
// installer uses, and gives the right names.
func spellingWarnings(state *cluster.State, name string, spec ProviderSpec) []string {
	infraName := state.Infrastructure.Status.InfrastructureName
	names := namesIn(spec, infraName)
	if spec.Kind() != AWSKind || len(names.groups)+len(names.subnets) == 0 {
		return nil
	}
	installed := installedNames(state.MachineSets, infraName)
	var warnings []string
	for i, right := range spellings {
		wrong := spellings[1-i]
		intro := fmt.Sprintf("MachineSet %s: this cluster has the names of one installed %s", name, right.releases)
		lacksGroup := slices.ContainsFunc(right.groups, func(group string) bool {
			return !slices.Contains(names.groups, group)
		})
		if right.hasGroup(installed) && !wrong.hasGroup(installed) && lacksGroup &&
			(wrong.hasGroup(names) || right.hasGroup(names)) {
			warnings = append(warnings, fmt.Sprintf("%s; securityGroups should name %s%s", intro, infraName,
				strings.Join(right.groups, " and "+infraName)))
		}
		if right.subnet(installed) != "" && wrong.subnet(installed) == "" && right.subnet(names) == "" &&
			wrong.subnet(names) != "" {
			warnings = append(warnings,
				fmt.Sprintf("%s; subnet should name %s", intro, infraName+right.subnets+wrong.subnet(names)))
		}
	}
	return warnings
}

// installedNames returns the names in the oldest set that has the cluster's name as its prefix and is not opted in.
// That is one of the installer's sets, as long as any is left.
func installedNames(sets []machinev1beta1.MachineSet, infraName string) awsNames {
	var oldest *machinev1beta1.MachineSet
	for i := range sets {
		set := &sets[i]
		if !strings.HasPrefix(set.Name, infraName) || OptedIn(set) {
			continue
		}
		if oldest == nil || set.CreationTimestamp.Before(&oldest.CreationTimestamp) ||
			set.CreationTimestamp.Equal(&oldest.CreationTimestamp) && set.Name < oldest.Name {
			oldest = set
		}
	}
	if oldest == nil {
		return awsNames{}
	}
	return namesIn(DecodeProviderSpec(oldest.Spec.Template.Spec), infraName)
}
