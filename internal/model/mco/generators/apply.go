package generators

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// Input is a change to the objects that generate MachineConfigs.
type Input struct {
	Version mco.Version
	// Before and After each hold all such objects. Others are ignored.
	Before, After      []unstructured.Unstructured
	PoolsBefore, Pools []mcfgv1.MachineConfigPool
	// Configs holds every MachineConfig, including those generated from Before.
	Configs []mcfgv1.MachineConfig
	// ReleaseImage is the image that the cluster runs, if that is known.
	ReleaseImage string
	// Assumed is set if there is no cluster, so that nothing can be checked against one.
	Assumed bool
}

// Result is the MachineConfigs once the generators have caught up.
type Result struct {
	Configs []mcfgv1.MachineConfig
	// Origins holds the objects behind each config that is added, edited or removed.
	Origins           map[string][]object.ID
	Warnings, Unknown []Note
	// Stuck holds the objects that stop the MCO from regenerating some configs, which stay as they are.
	Stuck []Note
	// BlockedBefore and Blocked hold, by pool, an object that the MCO refuses. Such a pool renders nothing new.
	BlockedBefore, Blocked map[string]Note
	// Fatal says, by config, why its kubelet.conf or SearchRegistries keeps a node from coming back after a reboot.
	Fatal map[string]Note
}

// change holds the state of one call of Apply.
type change struct {
	Input
	prev, next *model
	renderer   *mco.Renderer
	live       map[string]*mcfgv1.MachineConfig
	result     Result
}

// Apply returns the MachineConfigs after the change. Objects that do not change leave their configs as they are.
func Apply(in Input) Result {
	c := change{Input: in, renderer: mco.NewRenderer(in.Version), live: map[string]*mcfgv1.MachineConfig{}}
	for i := range in.Configs {
		c.live[in.Configs[i].Name] = &in.Configs[i]
	}
	c.prev = newModel(&c, in.Before, in.PoolsBefore, nil)
	c.next = newModel(&c, in.After, in.Pools, c.prev)
	c.result = Result{
		Origins: map[string][]object.ID{}, Fatal: map[string]Note{}, BlockedBefore: c.prev.blocks,
		Blocked: c.next.blocks,
	}
	c.addNewPools()

	edits := map[string]*mcfgv1.MachineConfig{} // Nil for a config that is deleted.
	for _, name := range sets.List(sets.KeySet(c.prev.drafts).Union(sets.KeySet(c.next.drafts))) {
		if config, edited := c.regenerate(name); edited {
			edits[name], c.result.Origins[name] = config, c.causes(name)
		}
		if d := c.next.drafts[name]; d != nil && d.fatal.Message != "" {
			c.result.Fatal[name] = d.fatal
		}
	}
	for i := range in.Configs {
		if _, edited := edits[in.Configs[i].Name]; !edited {
			c.result.Configs = append(c.result.Configs, in.Configs[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		if edits[name] != nil {
			c.result.Configs = append(c.result.Configs, *edits[name])
		}
	}
	c.next.warnOfPrecedence(c.result.Configs)
	c.result.Stuck = c.relevant(c.next.stuck, nil)
	c.result.Warnings = c.relevant(c.next.warnings, nil)
	c.result.Unknown = c.relevant(slices.Concat(c.next.unknown, c.removedUnknowns()), c.result.Unknown)
	return c.result
}

// addNewPools adds a new pool's stock configs to the model from before the change, so that creating the pool does not
// by itself count as a change to them.
func (c *change) addNewPools() {
	if !slices.ContainsFunc(c.Pools, func(pool mcfgv1.MachineConfigPool) bool { return !c.prev.hasPool(pool.Name) }) {
		return
	}
	for name, d := range newModel(c, c.Before, c.Pools, nil).drafts {
		if d.stock && c.prev.drafts[name] == nil {
			c.prev.drafts[name] = d
		}
	}
}

// regenerate returns the config after the change, or nil if it is deleted, and whether it changes.
func (c *change) regenerate(name string) (config *mcfgv1.MachineConfig, edited bool) {
	prev, next, live := c.prev.drafts[name], c.next.drafts[name], c.live[name]
	if next == nil {
		if !prev.stock && live == nil {
			c.markOutOfSync(name)
		}
		return nil, !prev.stock && live != nil
	}
	if next.stuck {
		return nil, false
	}
	if prev != nil && prev.stuck {
		prev = c.placeholderFor(name, prev)
	}
	e := editor{change: c, name: name, prev: cmp.Or(prev, &draft{}), next: next}
	return e.edit(live)
}

// placeholderFor returns a draft for a config that the MCO could not regenerate: its files, with unknown contents.
func (c *change) placeholderFor(name string, prev *draft) *draft {
	d := &draft{labels: prev.labels, files: map[string]file{}}
	if live := c.live[name]; live != nil {
		// A config that does not parse has no files.
		ignition, _ := c.renderer.Ignition(live)
		for _, f := range ignition.Storage.Files {
			d.files[f.Path] = file{text: predict(name)}
		}
		delete(d.files, mco.RegistriesConf)
	}
	if causes := c.causes(name); c.Assumed && len(causes) > 0 {
		c.result.Unknown = append(c.result.Unknown,
			note(causes[0], "lets through all the changes to registries that have piled up, "+
				"which cannot be known without a cluster; give a snapshot"))
	}
	return d
}

// causes returns the changed objects that a config is generated from. If only a pool changed, it returns them all.
func (c *change) causes(name string) []object.ID {
	var all []object.ID
	for _, m := range []*model{c.prev, c.next} {
		if d := m.drafts[name]; d != nil {
			all = append(all,
				slices.DeleteFunc(slices.Clone(d.ids), func(id object.ID) bool { return m.objects[id] == nil })...)
		}
	}
	slices.SortFunc(all, func(a, b object.ID) int { return cmp.Compare(a.String(), b.String()) })
	all = slices.Compact(all)
	if changed := slices.DeleteFunc(slices.Clone(all), func(id object.ID) bool {
		return !c.changed(id)
	}); len(changed) > 0 {
		return changed
	}
	return all
}

func (c *change) changed(id object.ID) bool {
	prev, next := c.prev.objects[id], c.next.objects[id]
	if prev == nil || next == nil {
		return prev != next
	}
	return !maps.Equal(tuningAnnotations(prev), tuningAnnotations(next)) ||
		slices.ContainsFunc([]string{"spec", "data", "stringData"}, func(field string) bool {
			return !reflect.DeepEqual(prev.Object[field], next.Object[field])
		})
}

// markOutOfSync marks a change as unknown because the live config lacks something that the model expects in it, so the
// model cannot be trusted for that config.
func (c *change) markOutOfSync(name string) {
	if causes := c.causes(name); len(causes) > 0 && !c.Assumed {
		c.result.Unknown = append(c.result.Unknown,
			note(causes[0],
				"has not gone into MachineConfig %s as expected, so what its change does is not known; "+
					"see its status", name))
	}
}

// removedUnknowns returns the unknowns about objects that the change deletes.
func (c *change) removedUnknowns() []conditionalNote {
	return slices.DeleteFunc(slices.Clone(c.prev.unknown), func(r conditionalNote) bool {
		return c.next.objects[r.ID] != nil
	})
}

// relevant appends to notes the remarks that concern changed objects, without duplicates.
func (c *change) relevant(remarks []conditionalNote, notes []Note) []Note {
	for _, r := range remarks {
		if _, edited := c.result.Origins[r.config]; r.config != "" && !edited {
			continue
		}
		if r.always || c.changed(r.ID) || slices.ContainsFunc(r.about, c.changed) {
			notes = append(notes, r.Note)
		}
	}
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Compare(a.Message, b.Message) })
	return slices.Compact(notes)
}
