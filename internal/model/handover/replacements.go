package handover

import (
	"cmp"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// replacements sums up the sets that take over from the installer's.
type replacements struct {
	sets     int
	machines []*machinev1.Machine
	// hasStarter says that one of the sets starts a handover with no mode set,
	// and starterUsable that such a set has a usable node.
	hasStarter, starterUsable bool

	usable         int
	added, largest capacity.Size
	// unusable describes the first Machine or set that has no usable node, failed the first Failed Machine, and short
	// the first set that has too few nodes.
	unusable, failed, short string

	// zones and architectures are those of the nodes; arriving says that some are not known yet.
	zones, architectures sets.Set[string]
	arriving             bool
}

// Replaces reports whether the set's nodes count as replacements: it is an
// opted-in worker set, or belongs to a pool that retires the installer's sets.
func Replaces(set *machinev1.MachineSet, pools []v1alpha1.WorkerPool) bool {
	if set.DeletionTimestamp != nil {
		return false
	}
	name, pooled := set.Labels[v1alpha1.PoolLabel]
	if !pooled {
		return machineapi.OptedIn(set) && role(set) == "worker"
	}
	for i := range pools {
		if pool := &pools[i]; pool.Name == name && pool.Namespace == set.Namespace {
			return pool.DeletionTimestamp == nil && pool.Spec.InstallerSets == v1alpha1.InstallerSetsRetire
		}
	}
	return false
}

func (h *handover) surveyReplacements(all []*machinev1.MachineSet) replacements {
	r := replacements{zones: sets.New[string](), architectures: sets.New[string]()}
	for _, set := range all {
		if Replaces(set, h.state.WorkerPools) {
			_, pooled := set.Labels[v1alpha1.PoolLabel]
			h.addReplacement(&r, set, pooled || h.createdInNewCluster(set))
		}
	}
	return r
}

// createdInNewCluster reports whether both the set and daytwo were added while the cluster was new. If daytwo was
// installed later, the user has kept the installer's workers on purpose.
func (h *handover) createdInNewCluster(set *machinev1.MachineSet) bool {
	if config := h.state.OperatorConfig; config != nil && !h.begun &&
		!h.install.endedAfter(config.CreationTimestamp.Time, NewClusterWindow) {
		return false
	}
	return h.install.endedAfter(set.CreationTimestamp.Time, NewClusterWindow)
}

func (h *handover) addReplacement(r *replacements, set *machinev1.MachineSet, starter bool) {
	members := h.cluster.Members(set)
	r.sets++
	r.machines = append(r.machines, members...)
	r.hasStarter = r.hasStarter || starter
	r.arriving = r.arriving || len(members) < capacity.Replicas(set)
	if len(members) == 0 {
		r.unusable = cmp.Or(r.unusable, fmt.Sprintf("MachineSet %s has no Machines", set.Name))
	}

	var nodes []*corev1.Node
	up := 0
	for _, machine := range members {
		if h.cluster.Unusable(machine, set.Spec.Template.Spec.Taints...) == "" {
			up++
		}
		if why := h.whyNotReplacement(set, machine); why != "" {
			r.noteUnusable(machine, why)
		} else {
			nodes = append(nodes, h.cluster.Node(machine))
		}
		r.noteZoneAndArchitecture(machine, h.cluster.Node(machine))
	}
	if want := capacity.Replicas(set); up < want {
		r.short = cmp.Or(r.short, fmt.Sprintf("MachineSet %s has %d of its %d nodes", set.Name, up, want))
	}
	for _, node := range dependableNodes(set, nodes) {
		r.usable++
		r.starterUsable = r.starterUsable || starter
		r.added = r.added.Plus(capacity.SizeOf(node))
		r.largest = r.largest.Max(capacity.SizeOf(node))
	}
}

func (h *handover) whyNotReplacement(set *machinev1.MachineSet, machine *machinev1.Machine) string {
	switch {
	case h.cluster.ControlPlane(machine):
		return "is part of the control plane"
	case MadeByInstaller(set, h.install) && h.install.endedAfter(machine.CreationTimestamp.Time, 0) &&
		!machine.CreationTimestamp.IsZero():
		// Opting one of the installer's own sets in adds no capacity.
		return "came with the install"
	}
	return h.cluster.Unusable(machine)
}

func (r *replacements) noteUnusable(machine *machinev1.Machine, why string) {
	if r.unusable == "" {
		r.unusable = fmt.Sprintf("Machine %s %s", machine.Name, why)
	}
	if r.failed == "" && capacity.Failed(machine) {
		r.failed = fmt.Sprintf("Machine %s %s", machine.Name, why)
	}
}

func (r *replacements) noteZoneAndArchitecture(machine *machinev1.Machine, node *corev1.Node) {
	switch {
	case capacity.Failed(machine) || capacity.HasBlockingTaint(machine.Spec.Taints):
	case node == nil:
		r.arriving = true
	default:
		insertKnown(r.zones, capacity.Zone(node))
		insertKnown(r.architectures, node.Labels[corev1.LabelArchStable])
	}
}

// dependableNodes drops the nodes that cannot be relied on: a surplus that the set is about to delete, and nodes within
// its minReadySeconds. It is not known which nodes those are, so the largest are dropped.
func dependableNodes(set *machinev1.MachineSet, nodes []*corev1.Node) []*corev1.Node {
	limit := capacity.Replicas(set)
	if set.Spec.MinReadySeconds > 0 {
		limit = min(limit, int(set.Status.AvailableReplicas)-(int(set.Status.ReadyReplicas)-len(nodes)),
			int(set.Status.AvailableReplicas))
	}
	if len(nodes) <= limit {
		return nodes
	}
	slices.SortStableFunc(nodes, func(a, b *corev1.Node) int {
		sizeA, sizeB := capacity.SizeOf(a), capacity.SizeOf(b)
		return cmp.Or(cmp.Compare(sizeA.MilliCPU, sizeB.MilliCPU), cmp.Compare(sizeA.Memory, sizeB.Memory))
	})
	return nodes[:max(limit, 0)]
}

// fault returns the most informative reason why there are no more usable nodes, or "".
func (r *replacements) fault() string {
	return cmp.Or(r.failed, r.unusable, r.short)
}

func insertKnown(set sets.Set[string], value string) {
	if value != "" {
		set.Insert(value)
	}
}
