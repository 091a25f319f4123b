package workerpool

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// sources is all that a pool could inherit from. The maps are by zone.
type sources struct {
	infrastructure *configv1.Infrastructure
	install        handover.Install
	// sets are those of the Machine API's namespace, by name.
	sets []*machinev1.MachineSet
	// adoptable are the installer's sets that nothing else manages.
	adoptable map[string][]*machinev1.MachineSet
	// installer is inherited from the installer's sets that still exist, whoever manages them now.
	installer map[string]v1alpha1.Inheritance
	// own is what this pool has stored, and others what other pools have stored of the installer's sets.
	own, others map[string]v1alpha1.Inheritance
}

func newSources(state *cluster.State, workerPool *v1alpha1.WorkerPool) sources {
	s := sources{
		infrastructure: state.Infrastructure, install: handover.InstallOf(state),
		adoptable: map[string][]*machinev1.MachineSet{}, installer: map[string]v1alpha1.Inheritance{},
		own: map[string]v1alpha1.Inheritance{}, others: map[string]v1alpha1.Inheritance{},
	}
	for i := range state.MachineSets {
		if set := &state.MachineSets[i]; set.Namespace == Namespace {
			s.sets = append(s.sets, set)
		}
	}
	slices.SortFunc(s.sets, object.CompareNames)
	for _, stored := range workerPool.Status.Inherited {
		s.own[s.zoneOf(stored)] = stored
	}
	var pooled []*machinev1.MachineSet
	for _, set := range s.sets {
		switch owner := set.Labels[v1alpha1.PoolLabel]; {
		case owner == "":
			s.addLive(set)
		case owner == workerPool.Name || handover.MadeByInstaller(set, s.install) ||
			set.Annotations[handover.InstallerSetAnnotation] == "true":
			s.addStored(set, owner == workerPool.Name)
		default:
			pooled = append(pooled, set)
		}
	}
	// The records of all other pools are read only by a pool that may need them.
	lacking := slices.ContainsFunc(workerPool.Spec.Zones, func(name string) bool {
		return s.specInZone(s.canonical(name)) == nil
	})
	if len(s.installer) == 0 && (len(s.own) == 0 || workerPool.Spec.From != "") || lacking ||
		s.sourceDropped(workerPool) {
		for _, set := range pooled {
			s.addStored(set, false)
		}
	}
	return s
}

// sourceDropped reports whether the pool has gone back from a named set to the installer's.
func (s *sources) sourceDropped(workerPool *v1alpha1.WorkerPool) bool {
	return workerPool.Spec.From == "" && slices.ContainsFunc(slices.Collect(maps.Values(s.own)),
		func(i v1alpha1.Inheritance) bool { return i.From != "" })
}

// addLive adds a set that belongs to no pool. An installer's set that Hive or a file now manages cannot be adopted, but
// can still be inherited from.
func (s *sources) addLive(set *machinev1.MachineSet) {
	_, overridden := set.Annotations[handover.InstallerSetAnnotation]
	adoptable := handover.IsInstallerSet(set, s.install)
	if !adoptable && (overridden || !handover.MadeByInstaller(set, s.install)) {
		return
	}
	taken := s.inheritanceOf(set)
	taken.Installer = true
	if _, found := s.installer[taken.Zone]; !found {
		s.installer[taken.Zone] = taken
	}
	if adoptable {
		s.adoptable[taken.Zone] = append(s.adoptable[taken.Zone], set)
	}
}

func (s *sources) addStored(set *machinev1.MachineSet, own bool) {
	r, valid, _ := recordOf(set) // The set's own pool reports a damaged record.
	if !valid {
		return
	}
	name := s.zoneOf(r.Inherited)
	if own {
		s.own[name] = r.Inherited
	}
	if !r.Inherited.Installer {
		return
	}
	if r.Adopted != "" && r.Inherited.Source == set.Name {
		s.installer[name] = r.Inherited
	} else if _, found := s.others[name]; !found && !own {
		s.others[name] = r.Inherited
	}
}

func (s *sources) installerHasWorkers() bool {
	return slices.ContainsFunc(s.sets, func(set *machinev1.MachineSet) bool {
		return capacity.Replicas(set) > 0 && handover.IsInstallerSet(set, s.install)
	})
}

func (s *sources) set(name string) *machinev1.MachineSet {
	i, found := slices.BinarySearchFunc(s.sets, name, func(set *machinev1.MachineSet, name string) int {
		return cmp.Compare(set.Name, name)
	})
	if !found {
		return nil
	}
	return s.sets[i]
}

// inheritanceOf returns what can be inherited from a live set: the provider spec and the OS labels, but none of the
// annotations, which describe that set's instance type and autoscaler.
func (s *sources) inheritanceOf(set *machinev1.MachineSet) v1alpha1.Inheritance {
	spec := specOf(&set.Spec.Template)
	taken := v1alpha1.Inheritance{
		Zone: zoneOf(spec, s.infrastructure), Source: set.Name, ProviderSpec: string(encode(spec)),
	}
	for key, value := range map[string]string{
		osLabel: set.Spec.Template.Labels[osLabel], machineapi.OSStreamLabel: set.Labels[machineapi.OSStreamLabel],
	} {
		if value != "" {
			taken.Labels = with(taken.Labels, key, value)
		}
	}
	return taken
}

// zoneOf returns the current name of a stored entry's zone. It can change, as an upgrade gives failure domains to a
// vSphere cluster that had none.
func (s *sources) zoneOf(stored v1alpha1.Inheritance) string {
	if stored.Zone != "" {
		return stored.Zone
	}
	return zoneOf(decode(stored.ProviderSpec), s.infrastructure)
}

// specInZone returns some provider spec that is known to work in a zone, or nil.
func (s *sources) specInZone(name string) machineapi.ProviderSpec {
	for _, known := range []map[string]v1alpha1.Inheritance{s.installer, s.own, s.others} {
		if stored, found := known[name]; found {
			return decode(stored.ProviderSpec)
		}
	}
	return nil
}

func (s *sources) knownZones() []string {
	names := slices.Concat(slices.Collect(maps.Keys(s.installer)), slices.Collect(maps.Keys(s.own)),
		slices.Collect(maps.Keys(s.others)))
	slices.Sort(names)
	return slices.Compact(names)
}

// canonical turns Azure's zones as Nodes and the installer spell them, eastus-1 and eastus1, into "1".
func (s *sources) canonical(name string) string {
	for _, known := range s.knownZones() {
		if prefix, found := strings.CutSuffix(name, known); found && prefix != "" && known != "" &&
			strings.TrimSuffix(prefix, "-") == text(s.specInZone(known), "location") {
			return known
		}
	}
	return name
}

// inherit determines what a zone inherits, and reports whether there is a source. The source is copied only once, so
// that an edit of another set replaces no node of this pool.
func (r resolver) inherit(z *zone) bool {
	token := r.Annotations[v1alpha1.InheritAnnotation]
	fresh, problem := r.freshInheritance(z)
	if stored := z.record.Inherited; z.set != nil && !z.adopting && stored.From == r.Spec.From &&
		stored.Token == token {
		z.next.Inherited = stored
		if problem == (Note{}) && fresh.Source == stored.Source &&
			!same(decode(fresh.ProviderSpec).WithoutImage(), decode(stored.ProviderSpec).WithoutImage()) {
			r.warn("MachineSet %s has changed since the pool inherited from it; to follow it, "+
				"give the pool's annotation %s a new value",
				stored.Source, v1alpha1.InheritAnnotation)
		}
		return true
	}
	if problem != (Note{}) {
		r.problems = append(r.problems, problem)
		return false
	}
	fresh.Zone, fresh.From, fresh.Token = z.name, r.Spec.From, token
	z.next.Inherited = fresh
	return true
}

func (r resolver) freshInheritance(z *zone) (v1alpha1.Inheritance, Note) {
	if r.Spec.From != "" {
		return r.inheritFrom(z)
	}
	s := &r.sources
	if z.adopting {
		taken := s.inheritanceOf(z.set)
		taken.Installer = handover.IsInstallerSet(z.set, s.install)
		return taken, Note{}
	}
	own, stored := s.own[z.name]
	stored = stored && own.From == ""
	// A set that was adopted by name inherits from itself, not from the installer's set in its zone.
	if installer, found := s.installer[z.name]; found && (!stored || own.Installer) {
		return installer, Note{}
	}
	if stored {
		return own, Note{}
	}
	if other, found := s.others[z.name]; found {
		return other, Note{}
	}
	if own.From != "" {
		return own, notef(ReasonNoSource,
			"the installer's MachineSet in zone %s is gone; name a MachineSet to inherit from in spec.from", z.name)
	}
	return own, r.unknownZone(z.name)
}

func (r resolver) unknownZone(name string) Note {
	known := r.sources.knownZones()
	if slices.Equal(known, []string{""}) {
		return notef(ReasonUnsupportedField,
			"spec.zones has no meaning here, as the cluster's MachineSets are in no zone; remove it")
	}
	return notef(ReasonUnknownZone, "no installer's MachineSet covers zone %q, only %q; for another zone, "+
		"make one MachineSet there and name it in spec.from",
		name, known)
}

// inheritFrom adapts the set named in spec.from, or the stored copy of it, to a zone.
func (r resolver) inheritFrom(z *zone) (v1alpha1.Inheritance, Note) {
	s := &r.sources
	var source v1alpha1.Inheritance
	if set := s.set(r.Spec.From); set != nil {
		source = s.inheritanceOf(set)
		// The live spec of the pool's own set has the pool's changes in it.
		if stored, own, _ := recordOf(set); own && r.owns(set) {
			source.ProviderSpec = stored.Inherited.ProviderSpec
		}
	} else {
		for _, name := range append([]string{z.name}, slices.Sorted(maps.Keys(s.own))...) {
			if source = s.own[name]; source.From == r.Spec.From {
				break
			}
		}
		if source.From != r.Spec.From {
			return source, notef(ReasonNoSource, "spec.from names MachineSet %s, which does not exist in %s",
				r.Spec.From, Namespace)
		}
	}
	spec, home := decode(source.ProviderSpec), s.zoneOf(source)
	if len(spec) == 0 {
		return source, notef(ReasonNoSource, "spec.from names MachineSet %s, which has no provider spec", r.Spec.From)
	}
	if home == z.name {
		return source, Note{}
	}
	there := s.specInZone(z.name)
	if z.adopting {
		there = specOf(&z.set.Spec.Template)
	}
	if there == nil {
		return source, r.unknownZone(z.name)
	}
	if !moveToZone(spec, s.specInZone(home), there) {
		return source, notef(ReasonUnknownZone, "MachineSet %s has a subnet of its own in zone %s, "+
			"and its counterpart in %s cannot be told; set spec.zones to [%s]",
			r.Spec.From, home, z.name, home)
	}
	source.ProviderSpec = string(encode(spec))
	return source, Note{}
}

// moveToZone moves a spec, in place, to the zone of the spec there. The spec here is the usual one of the original
// zone, or nil; where spec differs from it, the difference is kept.
func moveToZone(spec, here, there machineapi.ProviderSpec) bool {
	platform := platforms[spec.Kind()]
	from, to := text(spec, platform.zone), text(there, platform.zone)
	for _, path := range platform.local {
		switch value := get(spec, path); {
		case here == nil || reflect.DeepEqual(value, get(here, path)):
			put(spec, path, get(there, path))
		case spec.Kind() == machineapi.AWSKind:
			// A subnet lies in one zone. One that is picked by name usually has the zone in its name.
			renamed := machineapi.Replace(value, from, to)
			if from == "" || reflect.DeepEqual(renamed, value) {
				return false
			}
			put(spec, path, renamed)
		}
	}
	for _, path := range append([]string{platform.zone}, platform.place...) {
		put(spec, path, get(there, path))
	}
	return true
}
