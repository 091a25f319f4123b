package guard

import (
	"slices"
	"strings"
	"time"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Hold is a change that waits for an approval: from these objects' current state, to this output, with these effects.
// The caller keeps at most one open, and closes it once the writes are made or no longer wanted.
type Hold struct {
	// ID is never given to another hold, not even to one for the same transition. So an approval cannot be used twice.
	ID string `json:"id"`
	// Output is the digest of what is to be written.
	Output string `json:"output"`
	// From has a digest of the judged state of each object to be written that can affect nodes or needs consent.
	From []string `json:"from"`
	// Effects are those beyond the limit.
	Effects []plan.Effect `json:"effects"`
	// Removals names the objects that are to be deleted, and need consent for that under any limit. It is sorted.
	Removals []string `json:"removals,omitempty"`
	// Since is when this output was first held.
	Since time.Time `json:"since,omitzero"`
}

// Prune is listed with the kinds of disruption in a hold's Needs if it has Removals.
const Prune plan.Disruption = "prune"

// Approval releases one hold.
type Approval struct {
	Version int `json:"version"`
	// Hold is the ID of the hold. An approval of version 1 has none; see matchesV1.
	Hold string `json:"hold,omitempty"`
	// Commit, Output and Allows tell the reader what was approved.
	Commit string            `json:"commit,omitempty"`
	Output string            `json:"output"`
	Allows []plan.Disruption `json:"allows"`
	// Reason is the approver's own words.
	Reason string `json:"reason,omitempty"`
}

// ApprovalVersion is the newest Approval that can be read, and the one that is written.
const ApprovalVersion = 2

// Releases says whether the approval was given for this hold, which may be nil.
func (a Approval) Releases(h *Hold) bool {
	return h != nil && (a.Hold == h.ID || a.Version == 1 && h.ID == v1HoldID)
}

// v1HoldID is the ID of the only hold that an approval of version 1 can release.
const v1HoldID = "version-1"

// matchesV1 reports whether this is an approval of version 1 that covers the hold. That version names only an output
// and kinds of disruption.
func (a Approval) matchesV1(h *Hold) bool {
	output, _, _ := strings.Cut(a.Output, "+")
	return a.Version == 1 && output == h.Output && isSubset(names(h.Needs()), names(a.Allows))
}

// Needs returns the kinds of disruption that the hold is for, and last Prune if it has Removals.
func (h *Hold) Needs() []plan.Disruption {
	if len(h.Removals) > 0 {
		return append(plan.KindsOf(h.Effects), Prune)
	}
	return plan.KindsOf(h.Effects)
}

// Reasons returns Needs as text, as in "reboot,drain".
func (h *Hold) Reasons() string {
	var names []string
	for _, need := range h.Needs() {
		names = append(names, string(need))
	}
	return strings.Join(names, ",")
}

// After returns what is left of the hold once some of its writes have been made, or nil if nothing is.
func (h *Hold) After(made []Write) *Hold {
	done, rest := startDigests(made), *h
	rest.From = slices.DeleteFunc(slices.Clone(h.From), func(from string) bool { return inSorted(done, from) })
	if len(rest.From) == 0 {
		return nil
	}
	return &rest
}

// covers says whether next is the same transition, or what an interrupted run has left of it.
func (h *Hold) covers(next *Hold) bool {
	isNew := func(from string) bool { return !inSorted(h.From, from) }
	isMore := func(e plan.Effect) bool {
		return !slices.ContainsFunc(h.Effects, func(named plan.Effect) bool {
			return named.Kind == e.Kind && named.On == e.On && named.Count >= e.Count
		})
	}
	return h.Output == next.Output && !slices.ContainsFunc(next.From, isNew) &&
		!slices.ContainsFunc(next.Effects, isMore) &&
		!slices.ContainsFunc(next.Removals, func(id string) bool { return !inSorted(h.Removals, id) })
}

// resolveHold returns the hold for a change that needs an approval, and whether it is released. It reuses the open hold
// if that still matches.
func resolveHold(wanted *Hold, c GateInput, approval Approval) (hold *Hold, released bool) {
	open := c.Open
	if wanted.Since = c.Now.UTC().Truncate(time.Second); open != nil && open.Output == wanted.Output &&
		!open.Since.IsZero() {
		wanted.Since = open.Since
	}
	switch {
	case c.NeverHeldOrApplied && approval.matchesV1(wanted):
		wanted.ID = v1HoldID
		return wanted, true
	case open == nil || !open.covers(wanted):
	case approval.Releases(open):
		return open, true
	case wanted.covers(open):
		return open, false
	}
	wanted.ID = short(object.Digest(wanted, open, c.Now))
	return wanted, false
}

// startDigests returns sorted digests of the identity and generation of the objects that a hold covers. They reveal no
// contents.
func startDigests(writes []Write) []string {
	var starts []string
	for _, w := range writes {
		switch {
		case !w.MayAffectNodes() && !w.NeedsConsent:
		case w.Before == nil:
			starts = append(starts, short(object.Digest(w.Server, w.ID)))
		default:
			starts = append(starts, short(object.Digest(w.Server, w.ID, w.Before.GetUID(), w.Before.GetGeneration())))
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

func removalsOf(writes []Write) (ids []string) {
	for _, w := range writes {
		if w.NeedsConsent {
			ids = append(ids, w.ID.String())
		}
	}
	slices.Sort(ids)
	return ids
}

func inSorted(sorted []string, text string) bool {
	_, found := slices.BinarySearch(sorted, text)
	return found
}

func short(digest string) string { return digest[:16] }
