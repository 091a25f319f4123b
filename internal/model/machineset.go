package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// MachineSet is what happens to one set's Machines.
type MachineSet struct {
	Name   string `json:"name"`
	Create int    `json:"create"`
	Delete int    `json:"delete"`
	// Outdated counts the Machines that stay but no longer match the template.
	Outdated int    `json:"outdated"`
	Reason   string `json:"reason,omitempty"`
	Source   string `json:"source,omitempty"`
	// Nodes names the nodes that are deleted.
	Nodes []string `json:"nodes"`
	// Exchanged counts the Machines that a WorkerPool deletes in exchange for Machines that this set does not create.
	Exchanged int `json:"-"`
}

// Drains reports whether any node is drained. Nodes is empty if the Machine API chooses which Machines to delete.
func (s MachineSet) Drains() bool { return s.Delete > 0 || len(s.Nodes) > 0 }

// Summary returns "3 Machines created, 2 deleted".
func (s MachineSet) Summary() string {
	var parts []string
	for i, n := range []int{s.Create, s.Delete, s.Outdated} {
		verb := []string{"created", "deleted", "outdated"}[i]
		if n > 0 && len(parts) == 0 {
			parts = append(parts, safetext.Count(n, "Machine")+" "+verb)
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verb))
		}
	}
	if len(parts) == 0 {
		return "no Machine changes"
	}
	return strings.Join(parts, ", ")
}

// AddMachineSet adds to what is known of a set.
func (r *Result) AddMachineSet(set MachineSet) {
	i := slices.IndexFunc(r.MachineSets, func(s MachineSet) bool { return s.Name == set.Name })
	if i < 0 {
		r.MachineSets = append(r.MachineSets, set)
		return
	}
	known := &r.MachineSets[i]
	known.Create, known.Delete, known.Outdated =
		known.Create+set.Create, known.Delete+set.Delete, max(known.Outdated, set.Outdated)
	known.Exchanged += set.Exchanged
	known.Source, known.Nodes = cmp.Or(known.Source, set.Source), slices.Concat(known.Nodes, set.Nodes)
	if known.Reason != "" && set.Reason != "" {
		known.Reason += "; "
	}
	known.Reason += set.Reason
}
