// Package guard says whether a change to nodes may go ahead. It is pure: a cluster, some writes and the time in, a
// judgement out.
package guard

import (
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Limit is the worst that may happen to nodes without an approval.
type Limit string

// The values of Limit.
const (
	// NoLimit allows every disruption.
	NoLimit Limit = ""
	None    Limit = "none"
	Drain   Limit = "drain"
	Reboot  Limit = "reboot"
)

var allowedBy = map[Limit][]plan.Disruption{None: {}, Drain: {plan.Drain}, Reboot: {plan.Drain, plan.Reboot}}

// ParseLimit parses none, drain or reboot. It rejects the empty string.
func ParseLimit(text string) (Limit, error) {
	if _, known := allowedBy[Limit(text)]; !known {
		return None, fmt.Errorf("%.40q is none of none, drain and reboot", text)
	}
	return Limit(text), nil
}

// Exceeds says whether the limit lets more pass than another.
func (l Limit) Exceeds(other Limit) bool {
	return other != NoLimit && (l == NoLimit || len(allowedBy[l]) > len(allowedBy[other]))
}

// NeedingApproval returns the effects that need an approval.
func (l Limit) NeedingApproval(effects []plan.Effect) []plan.Effect {
	return slices.DeleteFunc(slices.Clone(effects), func(e plan.Effect) bool {
		return l == NoLimit || slices.Contains(allowedBy[l], e.Kind)
	})
}
