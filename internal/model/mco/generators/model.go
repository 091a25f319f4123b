package generators

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// model is what one set of objects generates.
type model struct {
	in   *Input
	live map[string]*mcfgv1.MachineConfig
	// past is the model from before the change. It is nil in that earlier model itself.
	past    *model
	pools   []mcfgv1.MachineConfigPool
	objects map[object.ID]*unstructured.Unstructured
	// byKind holds the objects from oldest to newest.
	byKind map[string][]*unstructured.Unstructured
	// names holds, for the numbered kinds, the name of each object's config in each pool. applied holds the slots in
	// which the MCO accepts the object's current spec.
	names   map[slot]string
	applied sets.Set[slot]
	drafts  map[string]*draft
	// blocks holds, by pool, the refused object that blocks the pool's render.
	blocks                   map[string]Note
	warnings, unknown, stuck []conditionalNote
}

// conditionalNote is a note that is reported only if its object, or another in about, has changed.
type conditionalNote struct {
	Note
	about []object.ID
	// always reports the note even if no object changed. If config is set, that config must also have changed.
	always bool
	config string
}

// draft is the part of one generated MachineConfig that the objects determine.
type draft struct {
	labels map[string]string
	files  map[string]file
	// environment stands for the drop-ins that pass the proxy to units.
	environment     string
	kernelArguments []string
	kernelType      string
	registries      *registriesConf
	// stock is set on a config that every cluster has, and that stays when its source objects are deleted.
	stock bool
	// forceWrite is set if the MCO writes the config now, whether or not anything in it differs.
	forceWrite bool
	// stuck is set if the MCO cannot write the config, which stays as it is.
	stuck bool
	// inherits is set if the config includes cluster-wide settings that are not the default.
	inherits bool
	// fatal says why the config's kubelet.conf or search registries keep a node from coming back after a reboot.
	fatal Note
	owner *unstructured.Unstructured
	ids   []object.ID
}

// file is one generated file.
type file struct {
	// text differs exactly when the real contents do.
	text string
	// ifPresent is set on a file that is updated if it exists, but is not created.
	ifPresent bool
	// maybe lists the possible real contents. A live file that matches one of them is left unchanged.
	maybe [][]byte
}

const predictionMarker = "# Predicted by daytwo: "

// IsPrediction reports whether the text of a file or unit has a stand-in from
// Apply in it, so that a diff of it would mean nothing.
func IsPrediction(text string) bool { return strings.Contains(text, predictionMarker) }

// predict returns a stand-in that depends on all the inputs and shows none.
func predict(inputs ...any) string {
	// They came from JSON, so they encode.
	data, _ := json.Marshal(inputs)
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%s%x\n", predictionMarker, sum[:8])
}

func newModel(c *change, objects []unstructured.Unstructured, pools []mcfgv1.MachineConfigPool, past *model) *model {
	m := &model{
		in: &c.Input, live: c.live, past: past, pools: pools,
		names: ownedNames(c.Configs), applied: sets.New[slot](), drafts: map[string]*draft{}, blocks: map[string]Note{},
		objects: map[object.ID]*unstructured.Unstructured{}, byKind: map[string][]*unstructured.Unstructured{},
	}
	if past != nil {
		m.names = maps.Clone(past.names)
	}
	for i := range objects {
		if obj := &objects[i]; Handles(obj) {
			m.objects[IDOf(obj)] = obj
		}
	}
	for _, obj := range slices.SortedFunc(maps.Values(m.objects), byAge) {
		m.byKind[obj.GetKind()] = append(m.byKind[obj.GetKind()], obj)
	}
	m.kubelet()
	m.containerRuntime()
	m.registries()
	m.templates()
	m.tuned(m.performanceProfiles())
	return m
}

func byAge(a, b *unstructured.Unstructured) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), byName(a, b))
}

func byName(a, b *unstructured.Unstructured) int {
	return cmp.Compare(IDOf(a).String(), IDOf(b).String())
}

// draft returns the named draft, creating it with the role if needed, and records the objects as its sources.
func (m *model) draft(name, role string, ids ...object.ID) *draft {
	if m.drafts[name] == nil {
		m.drafts[name] = newDraft(role)
	}
	m.drafts[name].ids = append(m.drafts[name].ids, ids...)
	return m.drafts[name]
}

func newDraft(role string, ids ...object.ID) *draft {
	return &draft{labels: map[string]string{mco.RoleLabel: role}, files: map[string]file{}, ids: ids}
}

func (m *model) hasPool(name string) bool {
	return slices.ContainsFunc(m.pools, func(pool mcfgv1.MachineConfigPool) bool { return pool.Name == name })
}

// specChanged reports whether the change creates or deletes the object, or edits its spec. Only then does the MCO sync.
func (m *model) specChanged(id object.ID) bool {
	was, is := m.past.objects[id], m.objects[id]
	if was == nil || is == nil {
		return was != is
	}
	return !reflect.DeepEqual(was.Object["spec"], is.Object["spec"])
}

// builtIn names the pools that have templates. Custom pools get the worker's.
func (m *model) builtIn() []string {
	var names []string
	for i := range m.pools {
		if name := m.pools[i].Name; !mco.IsCustom(name) {
			names = append(names, name)
		}
	}
	return names
}

func (m *model) warn(code string, id object.ID, format string, args ...any) {
	warning := note(id, format, args...)
	warning.Code = code
	m.warnings = append(m.warnings, conditionalNote{Note: warning})
}

// warnAlways is like warn, but the warning is reported even if the object itself has not changed.
func (m *model) warnAlways(code string, id object.ID, format string, args ...any) {
	m.warn(code, id, format, args...)
	m.warnings[len(m.warnings)-1].always = true
}

func (m *model) markUnknown(id object.ID, format string, args ...any) {
	m.unknown = append(m.unknown, conditionalNote{Note: note(id, format, args...)})
}

func note(id object.ID, format string, args ...any) Note {
	return Note{ID: id, Code: codeGenerated, Message: id.String() + " " + fmt.Sprintf(format, args...)}
}

// specOf decodes an object's spec. It returns the zero value for a nil object.
func specOf[T any](m *model, obj *unstructured.Unstructured) T {
	spec, err := decodeSpec[T](obj)
	if err != nil {
		m.markUnknown(IDOf(obj), "has a spec that cannot be read: %s", cmp.Or(WrongType(err), err.Error()))
	}
	return spec
}

func decodeSpec[T any](obj *unstructured.Unstructured) (T, error) {
	var spec T
	if obj == nil {
		return spec, nil
	}
	data, err := json.Marshal(obj.Object["spec"])
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	return spec, err
}

func clusterID(kind string) object.ID { return ID(kind, "", singleton) }
