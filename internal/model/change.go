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
	// Edits holds, in order of ID, the modelled objects of the files and the base, changed or not, and what earlier
	// models have written.
	Edits []Edit
	// Earlier is all that the earlier models have found.
	Earlier Result
	// Files and Base are all the objects as written, harmless ones included.
	Files, Base []object.Manifest

	// HasBase is set if Base holds the files before the change. Without it, an object that seems new may exist already.
	HasBase bool
	// Assumed is set if there is no cluster. Before is then a default cluster without nodes, with the base applied.
	Assumed bool
	// Replay is set while that base is being applied. Only a result's Writes and State are then used.
	Replay bool
	// Complete is set if the files are whole objects, like the results of a dry run.
	Complete bool
	// EditsBudgets is set if the files or the base have PodDisruptionBudgets. After has them applied.
	EditsBudgets bool

	// AskedUpgrade is the release that the user asks about, whatever the ClusterVersion says.
	AskedUpgrade string

	// Version is the release whose rules apply. VersionGiven is set if the user chose it, and OtherRelease if the
	// cluster runs a different release.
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

// Changed returns the edits of some kinds that actually change the cluster's object.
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

// SourceOf returns the file and line of an object that is identified by kind and name alone, or "".
func (c *Change) SourceOf(kind cluster.Kind, name string) string {
	if e := c.EditOf(kind.ID("", name)); e != nil {
		return e.Source
	}
	return ""
}

// Mask hides the secrets in a text, unless the user asked to see them. Notes and effects are masked elsewhere.
func (c *Change) Mask(text string) string {
	if c.ShowSecrets {
		return mask.Hashes(text)
	}
	if c.Secrets != nil {
		text = c.Secrets.Mask(text)
	}
	return mask.Text(text)
}

// FreedNodes maps each node with a pod that only the change makes evictable to the budget that blocked the eviction.
func (c *Change) FreedNodes() map[string]string {
	if !c.EditsBudgets {
		return nil
	}
	return capacity.UnblockedNodes(c.Before, c.After.Budgets)
}

// WasRead reports whether the objects of a kind were read from the cluster, rather than taken only from the base.
func (c *Change) WasRead(kind cluster.Kind) bool { return !c.Assumed && c.Before.WasRead(kind) }
