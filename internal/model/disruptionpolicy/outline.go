package disruptionpolicy

import (
	"encoding/json"
	"path"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// outline is the part of an Ignition config that composing needs. It decodes every Ignition spec version.
type outline struct {
	Storage struct {
		Files []struct{ Path string }
	}
	Systemd struct {
		Units []struct{ Name, Contents string }
	}
	Passwd struct {
		Users []struct{ Name string }
	}
}

func outlineOf(config *mcfgv1.MachineConfig) outline {
	var o outline
	// An invalid config never reaches a node, so the part that did parse is the best guess.
	_ = json.Unmarshal(config.Spec.Config.Raw, &o)
	return o
}

// Trim drops, in place, all of a config that Compose does not read: every file's and unit's contents.
func Trim(config *mcfgv1.MachineConfig) {
	o := outlineOf(config)
	for i, unit := range o.Systemd.Units {
		if unit.Contents != "" {
			o.Systemd.Units[i].Contents = "#"
		}
	}
	raw, _ := json.Marshal(o) // Strings and lists always encode.
	config.Spec = mcfgv1.MachineConfigSpec{Config: runtime.RawExtension{Raw: raw}}
	config.ManagedFields = nil
	delete(config.Annotations, corev1.LastAppliedConfigAnnotation)
}

// subjects returns what the config writes, named as policy entries name it.
func (o outline) subjects() sets.Set[mco.Subject] {
	subjects := sets.New[mco.Subject]()
	for _, file := range o.Storage.Files {
		subjects.Insert(mco.Subject{Kind: mco.KindFile, Name: path.Clean(file.Path)})
	}
	for _, unit := range o.Systemd.Units {
		subjects.Insert(mco.Subject{Kind: mco.KindUnit, Name: unit.Name})
	}
	if len(o.Passwd.Users) > 0 {
		subjects.Insert(sshKey)
	}
	return subjects
}

// definedUnits returns the units that exist on a node only because of the config.
func (o outline) definedUnits() sets.Set[string] {
	units := sets.New[string]()
	for _, unit := range o.Systemd.Units {
		if unit.Contents != "" && !mco.IsStockUnit(unit.Name) {
			units.Insert(unit.Name)
		}
	}
	for _, file := range o.Storage.Files {
		if name, ok := strings.CutPrefix(file.Path, mco.UnitDir); ok && !mco.IsStockUnit(name) {
			units.Insert(name)
		}
	}
	return units.Delete("")
}

// coversAny reports whether the entry applies to one of the subjects.
func (e entry) coversAny(subjects sets.Set[mco.Subject]) bool {
	if e.Kind != mco.KindFile {
		return subjects.Has(e.Subject)
	}
	for s := range subjects {
		if s.Kind == mco.KindFile && mco.Covers(e.Name, s.Name) {
			return true
		}
	}
	return false
}
