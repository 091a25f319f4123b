package generators

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
)

const (
	// suffixAnnotation is where the MCO notes the number that it gave to an object.
	suffixAnnotation = "machineconfiguration.openshift.io/mc-name-suffix"
	highestSuffix    = 9
)

// slot identifies one object in one pool.
type slot struct {
	object.ID
	pool string
}

// numberedKind is a kind whose objects each get a config 99-<pool>-generated-<stem>[-N] in the pools that they select.
type numberedKind struct {
	kind, stem string
	// refusal says why the MCO writes nothing for the object, or returns "".
	refusal func(obj *unstructured.Unstructured, pools []*mcfgv1.MachineConfigPool) string
	fill    func(obj *unstructured.Unstructured, pool string, d *draft)
	// createsMissing is set if the MCO resyncs every object and writes the configs that are missing. outdated is set if
	// it rewrites the existing configs too.
	createsMissing, outdated bool
}

// ownedNames reads from the live configs which object each was generated for.
func ownedNames(configs []mcfgv1.MachineConfig) map[slot]string {
	names := map[slot]string{}
	for i := range configs {
		pool := configs[i].Labels[mco.RoleLabel]
		for _, owner := range configs[i].OwnerReferences {
			if strings.HasPrefix(configs[i].Name, "99-"+pool+"-generated-") {
				names[slot{ID(owner.Kind, "", owner.Name), pool}] = configs[i].Name
			}
		}
	}
	return names
}

func (m *model) numbered(k numberedKind) {
	m.keepConfigs(k.kind)
	byPool := map[string][]*unstructured.Unstructured{}
	for _, obj := range m.byKind[k.kind] {
		pools := m.selectedPools(obj)
		m.warnOfLeftovers(obj, pools)
		reason := k.refusal(obj, pools)
		for _, pool := range pools {
			if reason == "" {
				byPool[pool.Name] = append(byPool[pool.Name], obj)
			} else {
				m.block(pool.Name, IDOf(obj), reason)
			}
		}
	}
	for i := range m.pools {
		pool := &m.pools[i]
		m.assignNames(byPool[pool.Name], pool.Name, fmt.Sprintf("99-%s-generated-%s", pool.Name, k.stem))
		for _, obj := range byPool[pool.Name] {
			m.writeNumbered(k, obj, pool)
		}
	}
}

// keepConfigs starts from the configs that objects have already. The MCO deletes a config only when its object is
// deleted, and not when the object stops selecting the pool or turns invalid.
func (m *model) keepConfigs(kind string) {
	if m.past == nil {
		for s, name := range m.names {
			// A draft without labels stands for contents that are not known.
			if owner := m.objects[s.ID]; owner != nil && s.Kind == kind {
				m.drafts[name] = &draft{owner: owner, ids: []object.ID{s.ID}}
			}
		}
		return
	}
	// Deleting an object deletes every config that it ever wrote, even one that another object has overwritten since.
	deleted := sets.New[string]()
	for _, obj := range m.past.byKind[kind] {
		if m.objects[IDOf(obj)] == nil {
			deleted.Insert(obj.GetFinalizers()...)
		}
	}
	for name, d := range m.past.drafts {
		if d.owner != nil && d.owner.GetKind() == kind && m.objects[IDOf(d.owner)] != nil && !deleted.Has(name) {
			m.drafts[name] = d
		}
	}
}

func (m *model) writeNumbered(k numberedKind, obj *unstructured.Unstructured, pool *mcfgv1.MachineConfigPool) {
	s := slot{IDOf(obj), pool.Name}
	name := m.names[s]
	if name == "" {
		return
	}
	m.applied.Insert(s)
	d, kept := newDraft(pool.Name, s.ID), m.drafts[name]
	d.owner, d.forceWrite = obj, m.past != nil
	k.fill(obj, pool.Name, d)
	own := kept != nil && IDOf(kept.owner) == s.ID
	switch {
	case m.past == nil && kept != nil && !own:
		return
	case m.past == nil:
	case m.past.applied.Has(s) && !m.specChanged(s.ID) && !k.outdated && (!k.createsMissing || m.live[name] != nil):
		if own && !kept.sameOutput(d) {
			m.warnAlways(codeGenerated, s.ID,
				"hides the cluster's new kubelet settings from pool %s until its own spec next changes; edit it too",
				pool.Name)
		}
		return
	case own && d.inherits && kept.sameOutput(d):
		m.markUnknown(s.ID,
			"is written anew with the cluster's TLS and latency profiles. If it is older than those, "+
				"pool %s reboots", pool.Name)
	}
	m.drafts[name] = d
	if !mco.Selects(pool, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Labels: d.labels}}) {
		m.warn(codeNeverArrives, s.ID, "never reaches pool %s: its MachineConfig gets the pool's name as its role; "+
			"add %s to the pool's machineConfigSelector",
			pool.Name, pool.Name)
	}
}

// warnOfLeftovers warns of each pool that the object no longer selects, as its config stays in that pool.
func (m *model) warnOfLeftovers(obj *unstructured.Unstructured, selected []*mcfgv1.MachineConfigPool) {
	for i := 0; m.past != nil && i < len(m.pools); i++ {
		if s := (slot{IDOf(obj), m.pools[i].Name}); m.past.applied.Has(s) && !slices.Contains(selected, &m.pools[i]) {
			m.warnAlways(codeLeftBehind, s.ID, "no longer selects pool %s, but MachineConfig %s stays, "+
				"and the nodes keep its settings until the next upgrade; "+
				"to take them away now, delete the object and make a new one", s.pool, m.names[s])
		}
	}
}

// block notes that the MCO refuses an object. It then renders nothing for the pools that the object selects.
func (m *model) block(pool string, id object.ID, reason string) {
	if _, blocked := m.blocks[pool]; !blocked {
		m.blocks[pool] = note(id, "is refused by the Machine Config Operator of %s: %s", m.in.Version, reason)
	}
}

// assignNames lets each object keep the name it has; a new one gets the number after the highest.
func (m *model) assignNames(objects []*unstructured.Unstructured, pool, first string) {
	nameFor := func(suffix string) string { return strings.TrimSuffix(first+"-"+strings.TrimPrefix(suffix, "0"), "-") }
	next := 0
	for _, obj := range objects {
		s := slot{IDOf(obj), pool}
		if suffix, ok := obj.GetAnnotations()[suffixAnnotation]; ok && m.names[s] == "" {
			m.names[s] = nameFor(suffix)
		}
		if name := m.names[s]; name != "" {
			n, _ := strconv.Atoi(strings.TrimPrefix(name, first+"-"))
			next = max(next, n+1)
		}
	}
	for _, obj := range objects {
		switch s := (slot{IDOf(obj), pool}); {
		case m.names[s] != "":
		case next > highestSuffix:
			m.block(pool, s.ID,
				fmt.Sprintf("the pool has used up the numbers to %d; merge the objects of this kind", highestSuffix))
		default:
			m.names[s] = nameFor(strconv.Itoa(next))
			next++
		}
	}
}
