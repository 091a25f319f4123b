package cluster

import (
	"fmt"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// Limits on what a snapshot holds. A simple pod weighs about 160.
const (
	maxSnapshotWeight = 3 * object.MaxTotalWeight
	// Each list item decodes to a whole struct, even if it is empty: a pod takes over a kilobyte.
	maxListLength  = 200_000
	maxListMembers = 3_000_000
)

// checkCost refuses a snapshot that would cost far more to decode than its size suggests.
func checkCost(data []byte) error {
	over := func(what string, limit int) error {
		return fmt.Errorf("%w: the snapshot is over the limit of %d %s; take it again with daytwo snapshot",
			object.ErrTooHeavy, limit, what)
	}
	switch longest, members := countLists(data); {
	case longest > maxListLength:
		return over("members of one list", maxListLength)
	case members > maxListMembers:
		return over("members of all lists", maxListMembers)
	}
	if weight, _ := object.Weigh(data); weight > maxSnapshotWeight {
		return over("keys and values", maxSnapshotWeight)
	}
	return nil
}

// countLists returns the length of the longest list in some JSON, and that of all together. An empty one counts as 1.
func countLists(data []byte) (longest, members int) {
	// The decoder refuses deeper nesting before it builds anything.
	const maxDepth = 10_000
	// open holds the length so far of each list that is open, and 0 for each object.
	var open []int
	for i := 0; i < len(data) && len(open) <= maxDepth; i++ {
		switch top := len(open) - 1; data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '{':
			open = append(open, 0)
		case '[':
			open, longest, members = append(open, 1), max(longest, 1), members+1
		case '}', ']':
			open = open[:max(top, 0)]
		case ',':
			if top >= 0 && open[top] > 0 {
				open[top]++
				longest, members = max(longest, open[top]), members+1
			}
		}
	}
	return longest, members
}
