package generators

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// defaultHardSignals are the signals for which the kubelet has a hard threshold, unless evictionHard is set.
var defaultHardSignals = []string{"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available"}

// checkKubelet finds settings that the MCO accepts, but that are dropped or keep the kubelet from starting.
func (m *model) checkKubelet(id object.ID, spec kubeletSpec, d *draft) {
	for _, key := range slices.Sorted(maps.Keys(spec.KubeletConfig)) {
		one := kubeletSpec{KubeletConfig: map[string]json.RawMessage{key: spec.KubeletConfig[key]}}
		strict := json.NewDecoder(bytes.NewReader(one.raw()))
		strict.DisallowUnknownFields()
		if err := strict.Decode(&kubeletv1.KubeletConfiguration{}); err != nil {
			m.warn(codeDroppedSetting, id,
				"has the %s in its kubeletConfig, which is dropped in silence; check its spelling and its place",
				strings.TrimPrefix(err.Error(), "json: "))
		}
	}
	m.checkZeros(id, spec)
	settings, _ := spec.settings() // An object that does not decode is refused.
	lost := slices.DeleteFunc(slices.Clone(defaultHardSignals), func(signal string) bool {
		return settings.EvictionHard[signal] != ""
	})
	if len(settings.EvictionHard) > 0 && len(lost) > 0 && !ptr.Deref(settings.MergeDefaultEvictionSettings, false) {
		m.warn(codeEvictionLost, id,
			"sets evictionHard in part, which switches off the default thresholds for %s; list them too",
			strings.Join(lost, ", "))
	}
	if m.in.Version.AtLeast(4, 22) && settings.SystemReservedCgroup == "" && len(settings.EnforceNodeAllocatable) > 0 {
		// The template sets systemReservedCgroup, and the MCO removes it wherever it would conflict.
		settings.SystemReservedCgroup = "/system.slice"
	}
	if faults := KubeletFaults(settings); len(faults) > 0 {
		d.fatal = note(id, "keeps the kubelet from starting: %s", strings.Join(faults, "; "))
	}
}

// checkZeros finds the settings that are given as false or 0, and that the MCO's merge treats as unset.
func (m *model) checkZeros(id object.ID, spec kubeletSpec) {
	// A struct of plain values encodes, and decodes as a map.
	data, _ := json.Marshal(spec.merged(""))
	var merged map[string]json.RawMessage
	_ = json.Unmarshal(data, &merged)
	for _, key := range slices.Sorted(maps.Keys(spec.KubeletConfig)) {
		given, kept := string(spec.KubeletConfig[key]), string(merged[key])
		if (given == "false" || given == "0") && kept != "" && kept != given {
			m.warn(codeDroppedSetting, id, "sets %s to %s, which is dropped in silence, so it stays %s; take it out",
				key, given, kept)
		}
	}
}
