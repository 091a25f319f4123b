package model

import (
	"slices"
	"time"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// Change is a cluster before and after some objects are applied.
type Change struct {
	// After has the edits, and whatever earlier models have written.
	Before, After *cluster.State
	// Edits holds the modelled objects of the files and the base, changed or not, and earlier models' writes, in order
	// of ID.
	Edits []Edit
	// Earlier is all that the earlier models have found.
	Earlier Result
	// Files and Base are all the objects as written, harmless ones included.
	Files, Base []object.Manifest

	// HasBase is set if Base is how the files were. Without it, an object that only seems new may be changed.
	HasBase bool
	// Assumed is set if there is no cluster. Before is then a stock one without nodes, to which the base has been
	// applied.
	Assumed bool
	// Replay is set while that base is applied. Of a result, only Writes and State then count.
	Replay bool
	// Complete is set if the files are whole objects, like the results of a dry run.
	Complete bool
	// EditsBudgets is set if the files or the base have PodDisruptionBudgets. After has them applied.
	EditsBudgets bool

	// AskedUpgrade is the release that the user asks about, whatever the ClusterVersion says.
	AskedUpgrade string

	// Version is the release whose rules hold. VersionGiven is set if the user chose it, and OtherRelease if the
	// cluster runs another.
	Version                    mco.Version
	VersionGiven, OtherRelease bool
	Renderer                   *mco.Renderer

	ShowSecrets bool
	// Secrets, unless nil, holds more values to mask.
	Secrets *mask.Secrets
	Now     time.Time
	// ReadAt is when Before was read from a cluster. It is zero for a state that was assumed or worked out.
	ReadAt time.Time
}

// EditsOf returns the edits of some kinds, changed or not, one kind after the other.
func (c *Change) EditsOf(kinds ...cluster.Kind) []Edit {
	var found []Edit
	for _, kind := range kinds {
		for _, e := range c.Edits {
			if kind.Includes(e.ID) {
				found = append(found, e)
			}
		}
	}
	return found
}

// Changed returns the edits of some kinds that leave the cluster's object different.
func (c *Change) Changed(kinds ...cluster.Kind) []Edit {
	return slices.DeleteFunc(c.EditsOf(kinds...), func(e Edit) bool { return !e.Changes() })
}

// EditOf returns the edit of one object, or nil.
func (c *Change) EditOf(id object.ID) *Edit {
	if i, found := slices.BinarySearchFunc(c.Edits, id, func(e Edit, id object.ID) int {
		return e.Compare(id)
	}); found {
		return &c.Edits[i]
	}
	return nil
}

// SourceOf returns the file and line of an object whose name is all that it takes to find it, or "".
func (c *Change) SourceOf(kind cluster.Kind, name string) string {
	if e := c.EditOf(kind.ID("", name)); e != nil {
		return e.Source
	}
	return ""
}

// Mask hides the secrets in a text, unless the user asked to see them. Notes and effects are masked without it.
func (c *Change) Mask(text string) string {
	if c.ShowSecrets {
		return mask.Hashes(text)
	}
	if c.Secrets != nil {
		text = c.Secrets.Mask(text)
	}
	return mask.Text(text)
}

// FreedNodes returns, for each node with a pod that may be evicted only after the change, the budget that kept it.
func (c *Change) FreedNodes() map[string]string {
	if !c.EditsBudgets {
		return nil
	}
	return capacity.UnblockedNodes(c.Before, c.After.Budgets)
}

// Sees reports whether the cluster's objects of a kind are known, and not only those of the base.
func (c *Change) Sees(kind cluster.Kind) bool { return !c.Assumed && c.Before.WasRead(kind) }
