package advice

import (
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// setting is a value of which only the last in merge order counts.
type setting struct{ what, value string }

func settingsOf(r *mco.Renderer, config *mcfgv1.MachineConfig) []setting {
	var settings []setting
	add := func(what string, value *string) {
		if value != nil {
			settings = append(settings, setting{what, *value})
		}
	}
	// A config that does not parse is reported as invalid, and sets nothing.
	ignition, _ := r.Ignition(config)
	for _, file := range ignition.Storage.Files {
		add(file.Path, file.Contents.Source)
	}
	for _, unit := range ignition.Systemd.Units {
		add("unit "+unit.Name, unit.Contents)
		for _, dropin := range unit.Dropins {
			add("drop-in "+dropin.Name+" of "+unit.Name, dropin.Contents)
		}
	}
	for _, user := range ignition.Passwd.Users {
		add("the passwordHash of "+user.Name, user.PasswordHash)
	}
	if config.Spec.OSImageURL != "" && (!mco.IsGenerated(config) || !r.Version().AtLeast(4, 21)) {
		add("osImageURL", &config.Spec.OSImageURL)
	}
	return settings
}

// managedFiles are generated from other objects. A user's copy of such a file hides all changes to those objects.
var managedFiles = []string{mco.KubeletConf, mco.RegistriesConf, mco.ImagePolicy, mco.PullSecret, mco.UserCABundle}

// checkOverrides warns of settings that a later config overrides. It needs a pool's configs in merge order.
func (w *warnings) checkOverrides(r *mco.Renderer, configs []*mcfgv1.MachineConfig, changed sets.Set[string]) {
	type winner struct {
		config *mcfgv1.MachineConfig
		value  string
	}
	winners := map[string]winner{}
	var kernel *mcfgv1.MachineConfig
	for _, config := range configs {
		for _, s := range settingsOf(r, config) {
			winners[s.what] = winner{config, s.value}
		}
		if t := config.Spec.KernelType; t != "" && t != "default" {
			kernel = config
		}
	}
	for _, config := range configs {
		for _, s := range settingsOf(r, config) {
			switch last := winners[s.what]; {
			case last.value == s.value:
			case changed.Has(config.Name):
				w.add(Overridden, config.Name,
					"%s in MachineConfig %s has no effect, as %s sets it too and merges later%s",
					s.what, config.Name, last.config.Name, orderHint(config.Name, last.config.Name))
			case changed.Has(last.config.Name) && mco.IsGenerated(config) && !mco.IsGenerated(last.config) &&
				slices.Contains(managedFiles, s.what):
				w.add(HidesGenerated, last.config.Name, "MachineConfig %s hides the generated %s, "+
					"so the cluster's own settings for it stop reaching the nodes",
					last.config.Name, s.what)
			}
		}
		if t := config.Spec.KernelType; changed.Has(config.Name) && t != "" && kernel != nil &&
			t != kernel.Spec.KernelType {
			w.add(Overridden, config.Name, "kernelType %s in MachineConfig %s has no effect, as %s sets %s", t,
				config.Name, kernel.Name, kernel.Spec.KernelType)
		}
	}
}

// OverriddenGenerated finds changes to generated configs that never reach the nodes, because a user's config overrides
// them. live holds the configs as they are now.
func OverriddenGenerated(
	r *mco.Renderer, pools []mcfgv1.MachineConfigPool, after, live []mcfgv1.MachineConfig, regenerated []string,
) []Warning {
	var w warnings
	prev := object.ByName(live)
	for i := range pools {
		changed, winners := map[string]string{}, map[string]*mcfgv1.MachineConfig{}
		for _, config := range mco.Select(r.Version(), &pools[i], after) {
			var old []setting
			fresh := slices.Contains(regenerated, config.Name)
			if fresh && prev[config.Name] != nil {
				old = settingsOf(r, prev[config.Name])
			}
			for _, s := range settingsOf(r, config) {
				if winners[s.what] = config; fresh && !slices.Contains(old, s) {
					changed[s.what] = config.Name
				}
			}
		}
		for _, what := range sets.List(sets.KeySet(changed)) {
			if last := winners[what]; !mco.IsGenerated(last) {
				w.add(HidesGenerated, changed[what], "the change to %s does not reach pool %s, "+
					"as MachineConfig %s sets it too and merges later; take it out of that config",
					what, pools[i].Name, last.Name)
			}
		}
	}
	return w.list
}

func orderHint(loser, winner string) string {
	digits := func(name string) int { return len(name) - len(strings.TrimLeft(name, "0123456789")) }
	switch {
	case loser > winner:
		return " (worker configs merge before all others)"
	case digits(loser) > digits(winner) && digits(winner) > 0:
		return " (names sort as text, so 100 comes before 99)"
	}
	return ""
}

// checkKeys finds an SSH key that a pool has twice. The merge drops only exact repeats.
func (w *warnings) checkKeys(r *mco.Renderer, configs []*mcfgv1.MachineConfig, changed sets.Set[string]) {
	type sighting struct{ config, text string }
	first := map[string]sighting{}
	for _, config := range configs {
		ignition, _ := r.Ignition(config)
		for _, user := range ignition.Passwd.Users {
			for _, text := range user.SSHAuthorizedKeys {
				for _, key := range keysIn(string(text)) {
					earlier, seen := first[key]
					if !seen {
						first[key] = sighting{config.Name, string(text)}
					} else if earlier.text != string(text) && changed.HasAny(earlier.config, config.Name) {
						w.duplicateKey(key, earlier.config, config.Name, changed)
					}
				}
			}
		}
	}
}

func (w *warnings) duplicateKey(key, first, second string, changed sets.Set[string]) {
	const shown = 8
	where, blamed := "MachineConfig "+first, first
	if second != first {
		where = "MachineConfigs " + first + " and " + second
	}
	if changed.Has(second) {
		blamed = second
	}
	w.add(DuplicateSSHKey, blamed,
		"the SSH key ending in %s is in %s twice under different text, so removing one will not revoke it",
		key[max(len(key)-shown, 0):], where)
}

// keysIn returns the key material in an entry, which may hold several lines.
// Every SSH public key opens with a small length, which is AAAA in base64.
func keysIn(entry string) []string {
	return slices.DeleteFunc(strings.Fields(entry), func(word string) bool { return !strings.HasPrefix(word, "AAAA") })
}
