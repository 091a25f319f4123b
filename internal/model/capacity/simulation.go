package capacity

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// simulation takes one node out of the cluster and finds room for its pods. It
// packs greedily, so it may miss an arrangement that exists, which only makes
// the caller wait.
type simulation struct {
	cluster *Cluster
	removed *node
	// originalPods are the pods that were on the node.
	originalPods []*pod
}

// evacuate moves the node's pods to the targets, and returns those that fit on none.
func (s *simulation) evacuate(targets *targets) []*pod {
	s.cluster.setGone(s.removed, true)
	s.originalPods = slices.Clone(s.removed.pods)
	var unplaced []*pod
	for _, p := range s.originalPods {
		p.moveTo(nil)
		if Evictable(p.Pod) {
			unplaced = append(unplaced, p)
		}
	}
	slices.SortFunc(unplaced, hardestFirst)

	// Placing one pod can make another schedulable, through affinity or spread.
	for before := 0; len(unplaced) > 0 && len(unplaced) != before; {
		before = len(unplaced)
		unplaced = slices.DeleteFunc(unplaced, func(p *pod) bool {
			p.moveTo(s.cluster.placementOf(p).firstFit(targets))
			return p.node != nil
		})
	}
	return unplaced
}

func (s *simulation) undo() {
	s.cluster.setGone(s.removed, false)
	for _, p := range s.originalPods {
		p.moveTo(s.removed)
	}
}

// explain counts the nodes by the reason why the pod does not fit. It is slow, as it checks every node.
func (pl *placement) explain(targets *targets) string {
	counts := map[string]int{}
	for _, n := range targets.nodes {
		if !n.gone {
			counts[pl.whyUnfit(n)]++
		}
	}
	if len(counts) == 0 {
		return "none of them is Ready and uncordoned"
	}
	var parts []string
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s on %d", why, counts[why]))
	}
	return strings.Join(parts, ", ")
}
