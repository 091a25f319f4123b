// Package advice finds likely mistakes in MachineConfigs, and the policy
// entries that would spare a reboot.
package advice

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Warning is one likely mistake.
type Warning struct {
	Code string
	// Config names the MachineConfig to look at, if one is known.
	Config  string
	Message string
}

// The values of Warning.Code.
const (
	Unselected      = "Unselected"
	Overridden      = "Overridden"
	HidesGenerated  = "HidesGenerated"
	DroppedKeys     = "DroppedKeys"
	DecimalMode     = "DecimalMode"
	DuplicateSSHKey = "DuplicateSSHKey"
	GeneratedEdited = "GeneratedEdited"
	SameBytes       = "SameBytes"
	Oversize        = "Oversize"
	StillEncoded    = "StillEncoded"
	WillNotRun      = "WillNotRun"
	AbsentUnit      = "AbsentUnit"
	SELinuxOff      = "SELinuxOff"
	Ignored         = "Ignored"
	// Vital is for a broken service that a node needs to become Ready after a reboot.
	Vital = "VitalService"
	// RejectedFile is for a file that the kubelet or CRI-O needs and rejects.
	RejectedFile = "Unreadable"
)

type warnings struct {
	list []Warning
	seen sets.Set[Warning]
}

func (w *warnings) add(code, config, format string, args ...any) {
	warning := Warning{code, config, fmt.Sprintf(format, args...)}
	if w.seen == nil {
		w.seen = sets.New[Warning]()
	}
	if !w.seen.Has(warning) {
		w.seen.Insert(warning)
		w.list = append(w.list, warning)
	}
}

// Configs looks for mistakes in the configs named in changed, which may include deleted ones. after holds the configs
// after the change, and live as they are now.
func Configs(
	r *mco.Renderer, pools []mcfgv1.MachineConfigPool, after, live []mcfgv1.MachineConfig, changed []string,
) []Warning {
	var w warnings
	names, next, prev := sets.New(changed...), object.ByName(after), object.ByName(live)
	selected := sets.New[string]()
	for i := range pools {
		if mco.Skipped(&pools[i]) {
			continue
		}
		configs := mco.Select(r.Version(), &pools[i], after)
		for _, config := range configs {
			selected.Insert(config.Name)
		}
		w.checkOverrides(r, configs, names)
		w.checkKeys(r, configs, names)
	}
	for _, name := range sets.List(names) {
		config := next[name]
		if old := prev[name]; old != nil && mco.IsGenerated(old) && !mco.IsRendered(old) && !sameSpec(r, old, config) {
			w.add(GeneratedEdited, name, "the Machine Config Operator owns MachineConfig %s and will undo this edit, "+
				"which means two rollouts; use %s instead",
				name, sourceObjectFor(name))
		}
		if config == nil || mco.IsRendered(config) {
			continue
		}
		if !selected.Has(name) {
			w.add(Unselected, name, "no pool selects MachineConfig %s, so it does nothing; %s", name, labelHint(config))
		}
		if dropped := mco.DroppedKeys(config.Spec.Config.Raw); len(dropped) > 0 {
			w.add(DroppedKeys, name, "Ignition silently drops these keys of MachineConfig %s: %s%s", name,
				strings.Join(dropped, ", "), droppedHint(dropped))
		}
		w.checkModes(config)
	}
	return w.list
}

func sameSpec(r *mco.Renderer, a, b *mcfgv1.MachineConfig) bool {
	if b == nil {
		return false
	}
	first, errA := r.Load(a)
	second, errB := r.Load(b)
	if errA != nil || errB != nil {
		return bytes.Equal(a.Spec.Config.Raw, b.Spec.Config.Raw)
	}
	return mco.Equal(first, second)
}

// sourceObjectFor names the object from which a generated config is made.
func sourceObjectFor(name string) string {
	switch {
	case strings.HasSuffix(name, "-registries"):
		return "an ImageDigestMirrorSet, an ImageTagMirrorSet or the cluster's Image configuration"
	case strings.Contains(name, "-kubelet"):
		return "a KubeletConfig"
	case strings.Contains(name, "-containerruntime"), strings.Contains(name, "-container-runtime"):
		return "a ContainerRuntimeConfig"
	}
	return "a MachineConfig of your own that sorts after it"
}

func labelHint(config *mcfgv1.MachineConfig) string {
	if role := config.Labels[mco.RoleLabel]; role != "" {
		return fmt.Sprintf("check its role, %q", role)
	}
	return "give it the label " + mco.RoleLabel
}

func droppedHint(dropped []string) string {
	if slices.ContainsFunc(dropped, func(key string) bool {
		return strings.HasSuffix(key, ".inline") || strings.HasSuffix(key, "local")
	}) {
		return "; inline and local belong to Butane, so run it first or write contents.source"
	}
	return "; its ignition.version does not have them"
}

// commonModes are common octal modes that stay below 0777 when read as decimal, but then make no sense.
var commonModes = []int{400, 440, 444, 500}

func (w *warnings) checkModes(config *mcfgv1.MachineConfig) {
	// Read the modes from the raw JSON, as parsing clears or refuses the bits that show the mistake.
	type entry struct {
		Path string
		Mode int
	}
	var written struct {
		Storage struct{ Files, Directories []entry }
	}
	if json.Unmarshal(config.Spec.Config.Raw, &written) != nil {
		return
	}
	for _, e := range slices.Concat(written.Storage.Files, written.Storage.Directories) {
		if meant, ok := mco.MeantAsOctal(e.Mode); ok && (e.Mode > 0o777 || slices.Contains(commonModes, e.Mode)) {
			w.add(DecimalMode, config.Name,
				"mode %d of %s in MachineConfig %s is decimal, and means %#o; write 0%d or %d",
				e.Mode, e.Path, config.Name, e.Mode, e.Mode, meant)
		}
	}
}
