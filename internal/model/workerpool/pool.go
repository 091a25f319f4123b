package workerpool

import (
	"cmp"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// pool is the inventory that one decision works on: a WorkerPool, its zones and their Machines.
type pool struct {
	*v1alpha1.WorkerPool
	state    *cluster.State
	capacity *capacity.Cluster
	// unpaced lifts the surge limit and the rule of one drain at a time. The
	// outcome is the same, and a forecast reaches it in a few rounds.
	unpaced bool
	// unchecked assumes that every drain is possible. A forecast sets it once it has noted the obstacle.
	unchecked bool
	// deleted means that the pool is gone, and the deletion of its nodes was confirmed.
	deleted bool

	// zones are those that the pool wants, and leaving those that it has left.
	zones, leaving []*zone
	sources        sources
}

// zone is a pool's share of one zone.
type zone struct {
	name, setName string
	// set is nil until it has been created.
	set *machinev1.MachineSet
	// record is the set's stored record, and next the record to store.
	record, next record
	adopting     bool
	// faulty means that a problem keeps the set from being written.
	faulty bool
	declared

	// count is the set's current replicas, and target its final replicas.
	count, target int
	// raised is the replicas that the surge limit allows now.
	raised int
	// moving is the up-to-date value of the record's Moving. undone is set if this decision deletes a replacement that
	// already has a node.
	moving int
	undone bool
	// otherScaler names another writer of the count, which the pool then leaves alone.
	otherScaler string
	min, max    int

	// members count towards the set; released have left it and await their replacement.
	members, released, deleting []*machinev1.Machine
	stamps                      map[*machinev1.Machine]string
}

func newPool(state *cluster.State, workerPool *v1alpha1.WorkerPool) *pool {
	return &pool{WorkerPool: WithDefaults(workerPool), state: state, capacity: capacity.New(state)}
}

// findMachines sorts the pool's Machines into its zones.
func (p *pool) findMachines() {
	bySet, member := map[string]*zone{}, map[*machinev1.Machine]bool{}
	for _, z := range p.allZones() {
		bySet[z.setName] = z
		switch {
		case z.set != nil:
			z.members, z.count = p.capacity.Members(z.set), capacity.Replicas(z.set)
			z.deleting = filter(p.capacity.Owned(z.set), isDeleting)
		case !z.faulty:
			// A set that was deleted without its Machines adopts them when it is created again.
			z.members = p.capacity.Members(p.emptySet(z))
			z.count = len(z.members)
		}
		z.target, z.moving = z.count, z.record.Moving
		for _, m := range z.members {
			member[m] = true
		}
	}
	for _, m := range releasedMachines(p.state.Machines, p.Name) {
		if member[m] || p.Namespace != Namespace {
			continue
		}
		from := m.Annotations[ReleasedAnnotation]
		if bySet[from] == nil {
			bySet[from] = &zone{setName: from}
			p.leaving = append(p.leaving, bySet[from])
		}
		if z := bySet[from]; isDeleting(m) {
			z.deleting = append(z.deleting, m)
		} else {
			z.released = append(z.released, m)
		}
	}
	for _, z := range p.leaving {
		z.target = 0
	}
	for _, z := range p.allZones() {
		z.readStamps(p.Name)
	}
}

// releasedMachines returns, by name, the Machines that a pool's rollout has taken out of their sets.
func releasedMachines(machines []machinev1.Machine, poolName string) []*machinev1.Machine {
	var released []*machinev1.Machine
	for i := range machines {
		m := &machines[i]
		if m.Namespace == Namespace && m.Labels[v1alpha1.PoolLabel] == poolName &&
			m.Annotations[ReleasedAnnotation] != "" && metav1.GetControllerOfNoCopy(m) == nil {
			released = append(released, m)
		}
	}
	slices.SortFunc(released, object.CompareNames)
	return released
}

func isDeleting(m *machinev1.Machine) bool { return m.DeletionTimestamp != nil }
func hasNode(m *machinev1.Machine) bool    { return m.Status.NodeRef != nil }

// machines returns the zone's Machines that are not being deleted.
func (z *zone) machines() []*machinev1.Machine { return slices.Concat(z.members, z.released) }

// upToDate counts the members that a rollout would not replace.
func (z *zone) upToDate() int { return count(z.members, not(z.outdated)) }

func (p *pool) allZones() []*zone { return slices.Concat(p.zones, p.leaving) }

func (p *pool) rolling() bool { return p.Spec.Rollout.Strategy == v1alpha1.RolloutRollingUpdate }

func (p *pool) owns(obj metav1.Object) bool {
	return obj.GetNamespace() == Namespace && obj.GetLabels()[v1alpha1.PoolLabel] == p.Name
}

// wanted is the size that the pool should have.
func (p *pool) wanted() int {
	total := 0
	for _, z := range p.zones {
		total += z.target
	}
	return total
}

// total counts the pool's Machines that match and are not being deleted.
func (p *pool) total(match func(*machinev1.Machine) bool) int {
	n := 0
	for _, z := range p.allZones() {
		n += count(z.machines(), match)
	}
	return n
}

// ready reports whether the Machine has a Ready node, whatever its taints.
func (p *pool) ready(m *machinev1.Machine) bool {
	node := p.capacity.Node(m)
	return node != nil && capacity.Ready(node) && !capacity.Failed(m)
}

// unusable says why a Machine cannot stand in for another of the pool, or returns "".
func (p *pool) unusable(m *machinev1.Machine) string {
	// A Machine that is marked for deletion still runs pods until it is deleted, so the mark is ignored.
	unmarked := *m
	unmarked.Annotations = nil
	return p.capacity.Unusable(&unmarked, m.Spec.Taints...)
}

func (p *pool) usable(m *machinev1.Machine) bool { return p.unusable(m) == "" }

// deletionOrder sorts a set's members, the best to delete first. Those with delete priority lead, and since the Machine
// API picks any of them, the worst case is assumed: Ready ones first.
func (p *pool) deletionOrder(z *zone) []*machinev1.Machine {
	rank := make(map[*machinev1.Machine]int, len(z.members))
	for _, m := range z.members {
		rank[m] = slices.Index([]bool{
			capacity.HasDeletePriority(m) && p.ready(m), capacity.HasDeletePriority(m),
			!hasNode(m), !p.ready(m), !p.usable(m),
			z.outdated(m), true,
		}, true)
	}
	return slices.SortedStableFunc(slices.Values(z.members), func(a, b *machinev1.Machine) int {
		return cmp.Compare(rank[a], rank[b])
	})
}

// emptySet is a new set as the installer would label it. It has no owner reference, which would stop the MCO's boot
// image updates, and make deleting the CRD delete the nodes.
func (p *pool) emptySet(z *zone) *machinev1.MachineSet {
	identity := func() map[string]string {
		return map[string]string{machineapi.ClusterLabel: p.state.Name(), machineapi.SetLabel: z.setName}
	}
	return &machinev1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: z.setName,
			Labels: map[string]string{machineapi.ClusterLabel: p.state.Name(), v1alpha1.PoolLabel: p.Name},
		},
		Spec: machinev1.MachineSetSpec{
			Selector: metav1.LabelSelector{MatchLabels: identity()},
			Template: machinev1.MachineTemplateSpec{ObjectMeta: machinev1.ObjectMeta{Labels: identity()}},
		},
	}
}
