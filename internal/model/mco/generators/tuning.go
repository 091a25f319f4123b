package generators

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// predictedArguments stands in for kernel arguments, which the tuning operator works out on the nodes.
func predictedArguments(inputs ...any) []string {
	return []string{
		"predicted-by-daytwo=" + strings.TrimSpace(strings.TrimPrefix(predict(inputs...), predictionMarker)),
	}
}

// poolsSelecting names the pools that would select a config with the labels.
func (m *model) poolsSelecting(labels map[string]string) []string {
	var names []string
	for i := range m.pools {
		if mco.Selects(&m.pools[i], &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Labels: labels}}) {
			names = append(names, m.pools[i].Name)
		}
	}
	return names
}

// The tuning operator makes a TuneD profile of each PerformanceProfile, and recommends it at this priority.
const (
	performancePrefix   = "openshift-node-performance-"
	performancePriority = 20
)

// performanceProfiles models any change to a profile's boot settings as a change of kernel arguments. It returns the
// profiles' configs, by the names of their TuneD profiles.
func (m *model) performanceProfiles() map[string]*draft {
	drafts := map[string]*draft{}
	for _, obj := range m.byKind["PerformanceProfile"] {
		spec := specOf[struct {
			MachineConfigLabel, NodeSelector map[string]string
			RealTimeKernel                   struct{ Enabled bool }
		}](m, obj)
		id, labels := IDOf(obj), spec.MachineConfigLabel
		for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			if _, role, ok := strings.Cut(key, "/"); ok && len(labels) == 0 {
				labels = map[string]string{mco.RoleLabel: role}
			}
		}
		if len(m.poolsSelecting(labels)) == 0 {
			m.markUnknown(id,
				"makes a MachineConfig that no pool selects; check its machineConfigLabel and nodeSelector")
			continue
		}
		name := "50-performance-" + id.Name
		d := m.draft(name, "", id)
		d.labels, d.owner, d.kernelArguments = labels, obj, predictedArguments(bootSpec(m, obj), tuningAnnotations(obj))
		if spec.RealTimeKernel.Enabled {
			d.kernelType = "realtime"
		}
		m.warnings = append(m.warnings, conditionalNote{config: name,
			Note: note(id,
				"goes into several MachineConfigs that are written one after another, so its nodes may reboot twice")})
		drafts[performancePrefix+id.Name] = d
	}
	return drafts
}

// bootSpec returns a profile's spec without the fields that TuneD applies to running nodes.
func bootSpec(m *model, profile *unstructured.Unstructured) map[string]json.RawMessage {
	spec := specOf[map[string]json.RawMessage](m, profile)
	delete(spec, "net")
	delete(spec, "globallyDisableIrqLoadBalancing")
	return spec
}

// tuningAnnotations returns the annotations of a PerformanceProfile that are settings, like its spec.
func tuningAnnotations(profile *unstructured.Unstructured) map[string]string {
	settings := map[string]string{}
	for key, value := range profile.GetAnnotations() {
		if key == "kubeletconfig.experimental" || strings.HasPrefix(key, "performance.openshift.io/") {
			settings[key] = value
		}
	}
	return settings
}

type tunedSpec struct {
	Profile   []struct{ Name, Data string }
	Recommend []recommendation
}

type recommendation struct {
	Profile             string
	Priority            int
	MachineConfigLabels map[string]string

	id object.ID
}

// tuned models boot parameters, which only a profile that is recommended by machineConfigLabels can set.
func (m *model) tuned(performance map[string]*draft) {
	profiles := map[string]tunedProfile{}
	var recommended []recommendation
	for _, obj := range m.ofKinds("Tuned") {
		spec := specOf[tunedSpec](m, obj)
		for _, profile := range spec.Profile {
			profiles[profile.Name] = parseProfile(IDOf(obj), profile.Data)
		}
		for _, r := range spec.Recommend {
			r.id = IDOf(obj)
			recommended = append(recommended, r)
		}
	}
	slices.SortStableFunc(recommended, func(a, b recommendation) int { return cmp.Compare(a.Priority, b.Priority) })
	// ahead holds, by pool, the objects whose profile has no boot parameters but outranks the later recommendations.
	ahead := map[string][]object.ID{}
	// settled holds the pools that an earlier recommendation already matches.
	settled := map[string]bool{}
	for _, r := range recommended {
		if len(r.MachineConfigLabels) == 0 {
			continue
		}
		boot := bootSettings{ids: []object.ID{r.id}, seen: map[string]bool{}}
		boot.gather(profiles, r.Profile)
		for _, name := range boot.undefined {
			if performance[name] != nil {
				// Its boot parameters are made of variables, which a profile that includes it can set.
				boot.setsParameters = boot.setsParameters || boot.setsVariables
			} else {
				m.unknown = append(m.unknown, conditionalNote{
					about: boot.ids,
					Note:  note(r.id, "uses the TuneD profile %s, whose boot parameters are not known", name),
				})
			}
		}
		pools := m.poolsSelecting(r.MachineConfigLabels)
		m.displace(performance, r, boot,
			slices.DeleteFunc(slices.Clone(pools), func(pool string) bool { return settled[pool] }))
		if len(pools) == 0 && boot.setsParameters {
			m.unknown = append(m.unknown, conditionalNote{about: boot.ids, Note: note(r.id,
				"has boot parameters for machineConfigLabels that no known pool selects; check them, "+
					"add the MachineConfigPool to the files, or give a snapshot")})
		}
		for _, pool := range pools {
			if settled[pool] = true; !boot.setsParameters {
				ahead[pool] = append(ahead[pool], r.id)
				continue
			}
			d := m.draft("50-nto-"+pool, pool, slices.Concat(boot.ids, ahead[pool])...)
			d.labels, d.kernelArguments =
				r.MachineConfigLabels, predictedArguments(d.kernelArguments, boot.lines, len(ahead[pool]) > 0)
			if r.Priority >= performancePriority && m.anyReaches(performance, pool) {
				d.kernelArguments = predictedArguments(d.kernelArguments, "behind", r.Priority > performancePriority)
			}
		}
	}
}

func (m *model) anyReaches(drafts map[string]*draft, pool string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(drafts)), func(d *draft) bool {
		return slices.Contains(m.poolsSelecting(d.labels), pool)
	})
}

// displace changes the kernel arguments of each PerformanceProfile that a recommendation outranks and does not include.
// pools lists the pools in which the recommendation is the first match.
func (m *model) displace(performance map[string]*draft, r recommendation, boot bootSettings, pools []string) {
	for _, name := range slices.Sorted(maps.Keys(performance)) {
		shared := slices.ContainsFunc(m.poolsSelecting(performance[name].labels), func(pool string) bool {
			return slices.Contains(pools, pool)
		})
		if !shared || r.Priority > performancePriority {
			continue
		}
		// A Tuned that includes the profile is a source too, as it keeps later recommendations from displacing it.
		profile := strings.TrimPrefix(name, performancePrefix)
		if d := m.draft("50-performance-"+profile, "", boot.ids...); !boot.seen[name] {
			d.kernelArguments = predictedArguments(d.kernelArguments, "displaced")
			m.warn(codeGenerated, r.id, "comes ahead of PerformanceProfile %s, whose tuning and kernel arguments its "+
				"nodes then lose; add include=%s to its [main]", profile, name)
		}
	}
}

// tunedProfile holds the parts of one TuneD profile that affect boot parameters.
type tunedProfile struct {
	id                              object.ID
	includes, bootloader, variables []string
}

func parseProfile(id object.ID, data string) tunedProfile {
	profile, section := tunedProfile{id: id}, ""
	for line := range strings.Lines(data) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, "=")
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			section = line
		case section == "[main]" && strings.TrimSpace(key) == "include":
			profile.includes = strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(",; ", r) })
		case section == "[variables]":
			profile.variables = append(profile.variables, line)
		case section == "[bootloader]" || strings.HasPrefix(key, "cmdline"):
			profile.bootloader = append(profile.bootloader, line)
		}
	}
	return profile
}

// bootSettings collects the boot settings of a profile and of all the profiles that it includes.
type bootSettings struct {
	lines                         []string
	setsParameters, setsVariables bool
	// undefined names the included profiles that no object defines.
	undefined []string
	ids       []object.ID
	seen      map[string]bool
}

func (b *bootSettings) gather(profiles map[string]tunedProfile, name string) {
	if b.seen[name] || slices.Contains([]string{"openshift", "openshift-node", "openshift-control-plane"}, name) {
		return
	}
	b.seen[name] = true
	profile, ok := profiles[name]
	if !ok {
		b.undefined, b.lines = append(b.undefined, name), append(b.lines, name)
		return
	}
	for _, included := range profile.includes {
		b.gather(profiles, included)
	}
	b.ids, b.lines = append(b.ids, profile.id), slices.Concat(b.lines, profile.variables, profile.bootloader)
	b.setsParameters = b.setsParameters || len(profile.bootloader) > 0
	b.setsVariables = b.setsVariables || len(profile.variables) > 0
}
