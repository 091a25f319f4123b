package disruptionpolicy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// RecordAnnotation is where the operator records, on the MachineConfiguration, which config each entry came from. It is
// written in one request with the policy, so a crash of the operator cannot lose a deleted config's entries.
const RecordAnnotation = "daytwo.dev/policy-sources"

const (
	recordVersion = 1
	// maxRecordSize is half of what the API allows for all of an object's annotations.
	maxRecordSize = 128 << 10
)

type record struct {
	Version int      `json:"version"`
	Sources []source `json:"sources"`
}

// readRecord returns the recorded entries. It fails only for a newer release's record, and ignores a damaged one.
func readRecord(live *opv1.MachineConfiguration) ([]source, error) {
	var r record
	err := json.Unmarshal([]byte(live.Annotations[RecordAnnotation]), &r)
	if r.Version > recordVersion {
		return nil, fmt.Errorf("the annotation %s of MachineConfiguration %s has version %d, from a newer daytwo",
			RecordAnnotation, live.Name, r.Version)
	}
	if err != nil {
		return nil, nil // The next write fixes it.
	}
	return r.Sources, nil
}

func encodeRecord(sources []source) string {
	lasting := slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return s.transient })
	if len(lasting) == 0 {
		return ""
	}
	data, _ := json.Marshal(record{recordVersion, lasting}) // Strings and lists always encode.
	return string(data)
}

// retain returns the remembered entries that no annotation has any more, but that nodes still need.
func retain(remembered, present []source, needed func(source) bool) []source {
	type claim struct {
		mco.Subject
		by string
	}
	// An entry is superseded by a new entry of the same config, or by an equal entry of any config, as after a rename.
	claims := sets.New[claim]()
	for _, s := range present {
		claims.Insert(claim{s.Subject, s.Config}, claim{s.Subject, fmt.Sprint(s.Actions)})
	}
	return slices.DeleteFunc(slices.Clone(remembered), func(s source) bool {
		return s.transient || claims.HasAny(claim{s.Subject, s.Config}, claim{s.Subject, fmt.Sprint(s.Actions)}) ||
			!needed(s)
	})
}

// rollouts determines whether the removal of a config, file or unit has yet to reach all nodes.
type rollouts struct {
	state   *cluster.State
	configs map[string]*mcfgv1.MachineConfig
	// subjectsByPool caches removedSubjects, and unitsByPool caches removedUnits.
	subjectsByPool map[string]sets.Set[mco.Subject]
	unitsByPool    map[string]sets.Set[string]
}

func newRollouts(state *cluster.State) *rollouts {
	return &rollouts{
		state: state, configs: object.ByName(state.MachineConfigs),
		subjectsByPool: map[string]sets.Set[mco.Subject]{}, unitsByPool: map[string]sets.Set[string]{},
	}
}

// needsEntry reports whether a node may still have to apply a change that the entry covers.
func (r *rollouts) needsEntry(s source) (needed bool) {
	was := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: s.Config, Labels: s.Labels}}
	for i := range r.state.MachineConfigPools {
		pool := &r.state.MachineConfigPools[i]
		targeted := hasSource(pool.Spec.Configuration, s.Config)
		if !targeted && !hasSource(pool.Status.Configuration, s.Config) && !mco.Selects(pool, was) {
			continue
		}
		if s.restartsAny(r.removedUnits(pool)) {
			// A node would degrade, restarting a unit that is gone. Without the entry it reboots.
			return false
		}
		// For some seconds after a change, the pool looks settled on a target that is out of date.
		needed = needed || !settled(pool) ||
			targeted && (r.configs[s.Config] == nil || s.coversAny(r.removedSubjects(pool)))
	}
	return needed
}

func hasSource(configuration mcfgv1.MachineConfigPoolStatusConfiguration, name string) bool {
	return slices.ContainsFunc(configuration.Source, func(ref corev1.ObjectReference) bool { return ref.Name == name })
}

func settled(pool *mcfgv1.MachineConfigPool) bool {
	return pool.Status.ObservedGeneration >= pool.Generation &&
		pool.Status.UpdatedMachineCount >= pool.Status.MachineCount
}

// removedUnits returns the units that the pool's nodes have from a config, and that none of its configs defines any
// more.
func (r *rollouts) removedUnits(pool *mcfgv1.MachineConfigPool) sets.Set[string] {
	if units, ok := r.unitsByPool[pool.Name]; ok {
		return units
	}
	units := sets.New[string]()
	for _, name := range []string{pool.Spec.Configuration.Name, pool.Status.Configuration.Name} {
		if rendered := r.configs[name]; rendered != nil {
			maps.Copy(units, outlineOf(rendered).definedUnits())
		}
	}
	for _, config := range mco.Select(mco.Newest, pool, r.state.MachineConfigs) {
		units.Delete(outlineOf(config).definedUnits().UnsortedList()...)
	}
	r.unitsByPool[pool.Name] = units
	return units
}

// restartsAny reports whether the entry restarts or reloads one of the units.
func (e entry) restartsAny(units sets.Set[string]) bool {
	return slices.ContainsFunc(e.Actions, func(a mco.Action) bool { return units.Has(a.Service) })
}

// removedSubjects returns what the pool's target contains, but none of the pool's configs writes any more.
func (r *rollouts) removedSubjects(pool *mcfgv1.MachineConfigPool) sets.Set[mco.Subject] {
	if subjects, ok := r.subjectsByPool[pool.Name]; ok {
		return subjects
	}
	subjects := sets.New[mco.Subject]()
	if target := r.configs[pool.Spec.Configuration.Name]; target != nil {
		subjects = outlineOf(target).subjects()
	}
	for _, config := range mco.Select(mco.Newest, pool, r.state.MachineConfigs) {
		for s := range outlineOf(config).subjects() {
			subjects.Delete(s)
		}
	}
	r.subjectsByPool[pool.Name] = subjects
	return subjects
}
