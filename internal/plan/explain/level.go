package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// Level says how much attention something needs.
type Level string

// The levels, from most to least urgent.
const (
	// Problem does not resolve unless somebody acts.
	Problem Level = "Problem"
	// Waiting means blocked by something that may resolve by itself, or that is intended.
	Waiting Level = "Waiting"
	Working Level = "Working"
	OK      Level = "OK"
)

// Compare puts the more urgent level first.
func (l Level) Compare(other Level) int {
	order := []Level{Problem, Waiting, Working, OK}
	return cmp.Compare(slices.Index(order, l), slices.Index(order, other))
}

// Tally returns such as "1 problem, 2 waiting", or "" if all is OK.
func Tally(counts map[Level]int) string {
	var parts []string
	if n := counts[Problem]; n > 0 {
		parts = append(parts, safetext.Count(n, "problem"))
	}
	if n := counts[Waiting]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting", n))
	}
	if n := counts[Working]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d under way", n))
	}
	return strings.Join(parts, ", ")
}
