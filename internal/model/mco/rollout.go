package mco

import (
	"cmp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// NodeState is a node's update state, as the MCO sees it.
type NodeState struct {
	Current, Desired, State, Reason string
	// Ready is set if the node is not cordoned and its conditions are healthy.
	Ready bool
}

// StateOf reads a node's state.
func StateOf(node *corev1.Node) NodeState {
	return NodeState{
		Current: node.Annotations[CurrentConfigAnnotation],
		Desired: node.Annotations[DesiredConfigAnnotation],
		State:   node.Annotations[StateAnnotation],
		Reason:  node.Annotations[ReasonAnnotation],
		Ready:   notReadyReason(node) == "",
	}
}

func notReadyReason(node *corev1.Node) string {
	for _, c := range node.Status.Conditions {
		switch {
		case c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue:
			return "not Ready"
		case c.Type == corev1.NodeDiskPressure && c.Status != corev1.ConditionFalse:
			return "under disk pressure"
		case c.Type == corev1.NodeNetworkUnavailable && c.Status != corev1.ConditionFalse:
			return "without a network"
		}
	}
	if node.Spec.Unschedulable {
		return "cordoned"
	}
	return ""
}

// Done reports whether the node has finished its last update.
func (s NodeState) Done() bool {
	return s.Current != "" && s.Current == s.Desired && s.State == StateDone
}

// Degraded reports whether the node's daemon has reported an error.
func (s NodeState) Degraded() bool { return s.State == StateDegraded || s.State == StateUnreconcilable }

// Failing reports whether the node has failed in the middle of an update.
func (s NodeState) Failing() bool { return s.Current != s.Desired && s.Degraded() }

// Unavailable reports whether the node counts against its pool's maxUnavailable.
func (s NodeState) Unavailable() bool { return !s.Ready || !s.Done() && !s.Failing() }

// updating reports whether the node is in an update and has not failed.
func (s NodeState) updating() bool { return !s.Done() && !s.Degraded() }

// Counts holds the numbers in a pool's status.
type Counts struct{ Machines, Updated, Ready, Unavailable, Degraded int }

// Count counts a pool's nodes against its target.
func Count(nodes []corev1.Node, target string) Counts {
	counts := Counts{Machines: len(nodes)}
	for i := range nodes {
		s := StateOf(&nodes[i])
		updated := s.Done() && s.Current == target
		counts.Updated += boolToInt(updated)
		counts.Ready += boolToInt(updated && s.Ready)
		counts.Unavailable += boolToInt(s.Unavailable())
		counts.Degraded += boolToInt(s.Degraded())
	}
	return counts
}

// CountDue counts the nodes that should be updating to the pool's target. In a paused pool, only nodes that have
// already started count.
func CountDue(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) int {
	due := 0
	for i := range nodes {
		s := StateOf(&nodes[i])
		due += boolToInt(!s.Done() || !pool.Spec.Paused && s.Current != pool.Spec.Configuration.Name)
	}
	return due
}

func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Blocker is a node that cannot start or finish its update until someone fixes it.
type Blocker struct {
	Node string `json:"node"`
	// Reason completes "the node is ...".
	Reason string `json:"reason"`
}

// Rollout is the order in which a pool updates its nodes to a target.
type Rollout struct {
	// Limit is the pool's maxUnavailable as a number of nodes.
	Limit int
	// Capacity is how many more nodes may start now. It can be negative.
	Capacity int
	// Start names the nodes that the MCO picks now.
	Start []string
	// InProgress names the nodes whose desired config is the target, and that are not done.
	InProgress []string
	// Waves holds every other node that is not at the target, in order. A node
	// starts as soon as any other finishes, so real waves overlap. Blockers come last.
	Waves    [][]string
	Blockers []Blocker
	Paused   bool
	// Stalled is set if blockers use up maxUnavailable while other nodes wait, or if only blockers are left.
	Stalled bool
}

// Schedule orders the pool's nodes for a rollout of the target. operatorNode
// is where the MCO's own pod runs, or "" if that is not known.
func Schedule(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node, target, operatorNode string) Rollout {
	r := Rollout{Limit: MaxUnavailable(pool, len(nodes)), Paused: pool.Spec.Paused}
	r.Capacity = r.Limit
	lasting := r.Limit // The capacity once all that can finish has finished.
	var candidates, waiting, blocked []string
	for _, node := range inRolloutOrder(nodes) {
		s := StateOf(node)
		cost := boolToInt(s.Unavailable()) + boolToInt(s.Failing() && s.Desired == target)
		r.Capacity -= cost
		stuck := cost > 0 && !s.updating()
		if stuck {
			lasting -= cost
			r.Blockers = append(r.Blockers, Blocker{node.Name, blockerReason(node, s)})
		}
		switch {
		case s.Desired == target && !s.Done():
			r.InProgress = append(r.InProgress, node.Name)
		case s.Desired == target:
		case s.Ready:
			candidates, waiting = append(candidates, node.Name), append(waiting, node.Name)
		case stuck:
			blocked = append(blocked, node.Name)
		default:
			waiting = append(waiting, node.Name)
		}
	}
	var last []string
	if pool.Name == Master {
		candidates, _ = splitOff(candidates, operatorNode)
		waiting, last = splitOff(waiting, operatorNode)
	}
	if !r.Paused && r.Capacity > 0 && len(candidates) > 0 {
		r.Start = candidates[:min(r.Capacity, len(candidates))]
	}
	for _, names := range [][]string{waiting, last, blocked} {
		r.Waves = slices.AppendSeq(r.Waves, slices.Chunk(names, max(lasting, 1)))
	}
	r.Stalled = len(waiting) > 0 && lasting <= 0 ||
		len(waiting) == 0 && len(blocked)+len(r.InProgress) > 0 && r.onlyBlockersLeft()
	return r
}

func (r Rollout) onlyBlockersLeft() bool {
	blockers := make(map[string]bool, len(r.Blockers))
	for _, blocker := range r.Blockers {
		blockers[blocker.Node] = true
	}
	return !slices.ContainsFunc(r.InProgress, func(name string) bool { return !blockers[name] })
}

// splitOff takes the named node out of the list, unless it is the only one.
func splitOff(names []string, name string) (rest, held []string) {
	i := slices.Index(names, name)
	if i < 0 || len(names) == 1 {
		return names, nil
	}
	return slices.Delete(names, i, i+1), []string{name}
}

func blockerReason(node *corev1.Node, s NodeState) string {
	switch {
	case !s.Degraded():
		return notReadyReason(node)
	case s.Reason == "":
		return s.State
	}
	return s.State + ": " + s.Reason
}

// MaxUnavailable returns how many of that many nodes the pool updates at a time.
func MaxUnavailable(pool *mcfgv1.MachineConfigPool, nodes int) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(pool.Spec.MaxUnavailable, nodes, false)
	if err != nil {
		return 1
	}
	return max(n, 1)
}

// inRolloutOrder sorts by zone, then age. The MCO leaves ties unordered; here they sort by name.
func inRolloutOrder(nodes []corev1.Node) []*corev1.Node {
	sorted := make([]*corev1.Node, len(nodes))
	for i := range nodes {
		sorted[i] = &nodes[i]
	}
	slices.SortFunc(sorted, func(a, b *corev1.Node) int {
		zoneA, hasA := a.Labels[corev1.LabelTopologyZone]
		zoneB, hasB := b.Labels[corev1.LabelTopologyZone]
		return cmp.Or(boolToInt(hasB)-boolToInt(hasA), cmp.Compare(zoneA, zoneB),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

// ShortReason shortens a node's error to the start of its first line, to leave out any file contents that it quotes. It
// masks first, as truncating could cut off the @ by which a password in a URL is recognised.
func ShortReason(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return safetext.Truncate(mask.Text(line), 200)
}
