package model

// Upgrade is a move to another release.
type Upgrade struct {
	// From is empty if it is not known, and To if only an image is named.
	From string `json:"from"`
	To   string `json:"to"`
	// Architecture is set if that changes.
	Architecture string `json:"architecture,omitempty"`
	// Steps is what happens, in order. It is empty for a request that the cluster never accepts.
	Steps []string `json:"steps"`
	// Blockers and Differences repeat some of the plan's warnings: what blocks the upgrade of the cluster or of a pool,
	// and the cluster's own configs that the new release treats differently.
	Blockers    []Note `json:"blockers"`
	Differences []Note `json:"differences"`
}

// Target names the new release.
func (u Upgrade) Target() string {
	switch {
	case u.To == "":
		return "another release"
	case u.Architecture != "":
		return u.To + " (" + u.Architecture + ")"
	}
	return u.To
}

// Summary returns "upgrade to 4.22.1 is blocked".
func (u Upgrade) Summary() string {
	if len(u.Blockers) > 0 {
		return "upgrade to " + u.Target() + " is blocked"
	}
	return "upgrade to " + u.Target()
}
