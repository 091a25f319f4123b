package generators

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/BurntSushi/toml"
	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// editor applies the difference between two drafts to one live config.
type editor struct {
	*change
	name       string
	prev, next *draft
	ignition   ign.Config
	edited     bool
}

func (d *draft) newConfig(name string) mcfgv1.MachineConfig {
	config := mcfgv1.MachineConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: d.labels, Annotations: map[string]string{mco.GeneratedByAnnotation: "predicted"},
		},
	}
	if d.owner != nil {
		config.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(d.owner, d.owner.GroupVersionKind())}
	}
	return config
}

// sameOutput reports whether two drafts stand for the same config.
func (d *draft) sameOutput(other *draft) bool {
	return maps.EqualFunc(d.files, other.files, func(a, b file) bool { return a.text == b.text }) &&
		d.environment == other.environment && d.kernelType == other.kernelType && maps.Equal(d.labels, other.labels) &&
		slices.Equal(d.kernelArguments, other.kernelArguments) && reflect.DeepEqual(d.registries, other.registries)
}

func (e *editor) edit(live *mcfgv1.MachineConfig) (*mcfgv1.MachineConfig, bool) {
	missing := e.next.forceWrite && live == nil
	if e.prev.sameOutput(e.next) && !missing {
		return nil, false
	}
	config := e.next.newConfig(e.name)
	switch {
	case e.next.stock && live != nil:
		config = *live
	case live != nil && e.prev.labels != nil:
		owners := config.OwnerReferences
		config.ObjectMeta, config.Spec = live.ObjectMeta, live.Spec
		config.OwnerReferences = owners
		config.Labels, e.edited = e.next.labels, !maps.Equal(e.prev.labels, e.next.labels)
	case live != nil:
		// An existing config with this name is replaced entirely.
		config.ResourceVersion, e.edited = live.ResourceVersion, true
	case missing || !e.next.stock:
		e.prev, e.edited = &draft{}, true
	}
	var err error
	if e.ignition, err = e.renderer.Ignition(&config); err != nil {
		e.markOutOfSync(e.name)
		return nil, false
	}
	e.ignition.Storage.Files, e.ignition.Systemd.Units =
		slices.Clone(e.ignition.Storage.Files), slices.Clone(e.ignition.Systemd.Units)
	e.editFiles()
	e.editRegistries()
	e.editEnvironment()
	if !slices.Equal(e.prev.kernelArguments, e.next.kernelArguments) || e.prev.kernelType != e.next.kernelType {
		config.Spec.KernelArguments, config.Spec.KernelType, e.edited = e.next.kernelArguments, e.next.kernelType, true
	}
	e.ignition.Ignition.Version = e.Version.IgnitionVersion()
	config.Spec.Config = runtime.RawExtension{Raw: mco.MarshalIgnition(e.ignition)}
	return &config, e.edited
}

func findFile(config ign.Config, path string) *ign.File {
	if i := slices.IndexFunc(config.Storage.Files, func(f ign.File) bool { return f.Path == path }); i >= 0 {
		return &config.Storage.Files[i]
	}
	return nil
}

func (e *editor) editFiles() {
	for _, path := range sets.List(sets.KeySet(e.prev.files).Union(sets.KeySet(e.next.files))) {
		prev, had := e.prev.files[path]
		next, has := e.next.files[path]
		live := findFile(e.ignition, path)
		switch {
		case prev.text == next.text:
		case live == nil && (!has || next.ifPresent):
			if had && !prev.ifPresent && (!has || !e.next.stock) {
				e.markOutOfSync(e.name)
			}
		case !has:
			e.remove(path)
		case live != nil && slices.ContainsFunc(next.maybe, func(data []byte) bool {
			return mco.HasContents(live, data)
		}):
		default:
			e.write(e.fileFor(path, next.text))
		}
	}
}

// fileFor returns the live file if another config already has it with the same inputs, so that renaming or copying an
// object changes nothing. Otherwise it returns a stand-in.
func (e *editor) fileFor(path, text string) ign.File {
	for _, name := range slices.Sorted(maps.Keys(e.change.prev.drafts)) {
		if d := e.change.prev.drafts[name]; (!d.stock || path == mco.KubeletConf) && d.files[path].text == text {
			if live := e.liveFile(name, path); live != nil {
				return *live
			}
		}
	}
	return newFile(path, []byte(text))
}

// newFile returns an inline file. It sets no mode, because a user's later override of the path would inherit it.
func newFile(path string, data []byte) ign.File {
	return ign.File{Node: ign.Node{Path: path}, FileEmbedded1: ign.FileEmbedded1{Contents: mco.Inline(data)}}
}

func (e *editor) liveFile(config, path string) *ign.File {
	if e.live[config] == nil {
		return nil
	}
	// A config that does not parse has no files.
	ignition, _ := e.renderer.Ignition(e.live[config])
	return findFile(ignition, path)
}

func (e *editor) write(file ign.File) {
	e.edited = true
	if live := findFile(e.ignition, file.Path); live != nil {
		live.Contents = file.Contents
	} else {
		e.ignition.Storage.Files = append(e.ignition.Storage.Files, file)
	}
}

func (e *editor) remove(path string) {
	e.edited = true
	e.ignition.Storage.Files = slices.DeleteFunc(e.ignition.Storage.Files, func(f ign.File) bool {
		return f.Path == path
	})
}

func (e *editor) editRegistries() {
	prev, next := e.prev.registries, e.next.registries
	if next == nil || reflect.DeepEqual(prev, next) {
		return
	}
	// The MCO starts from its template.
	own := findFile(e.ignition, mco.RegistriesConf)
	live, err := mco.ParseRegistries(cmp.Or(own,
		e.liveFile(runtimeTemplate(e.next.labels[mco.RoleLabel]), mco.RegistriesConf)))
	shown := sets.New[string]()
	for _, registry := range live.Registries {
		shown.Insert(registry.Scope())
	}
	if err != nil ||
		prev != nil && slices.ContainsFunc(prev.entries, func(r mco.Registry) bool { return !shown.Has(r.Scope()) }) {
		e.markOutOfSync(e.name)
	}
	switch {
	case !next.written && own != nil:
		e.remove(mco.RegistriesConf)
	case next.written && (own == nil || !equality.Semantic.DeepEqual(live.Registries, next.entries)):
		// Strings, booleans and lists of them always encode.
		data, _ := toml.Marshal(mco.Registries{Search: live.Search, Registries: next.entries})
		e.write(newFile(mco.RegistriesConf, data))
	}
}

func (e *editor) editEnvironment() {
	if e.prev.environment == e.next.environment {
		return
	}
	e.edited = true
	for _, name := range proxyUnits {
		i := slices.IndexFunc(e.ignition.Systemd.Units, func(u ign.Unit) bool { return u.Name == name })
		if i < 0 {
			i, e.ignition.Systemd.Units =
				len(e.ignition.Systemd.Units), append(e.ignition.Systemd.Units, ign.Unit{Name: name})
		}
		unit := &e.ignition.Systemd.Units[i]
		others := slices.DeleteFunc(slices.Clone(unit.Dropins), func(d ign.Dropin) bool {
			return d.Name == proxyDropin
		})
		unit.Dropins = append(others, ign.Dropin{Name: proxyDropin, Contents: &e.next.environment})
	}
}
