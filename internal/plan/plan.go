// Package plan works out what applying some objects does to a cluster's nodes.
// Make is a pure function. What it does not model it lists as unknown.
package plan

import (
	"time"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// Input is a cluster and a change to it. Make modifies none of it.
type Input struct {
	// State is the cluster. If it is nil, the nodes are assumed to run Base, in the stock pools.
	State *cluster.State
	// TakenAt is set if State comes from a snapshot.
	TakenAt time.Time
	// Objects are applied over the live ones, as oc apply would.
	Objects []object.Manifest
	// Base is the previous state of the files. What it has and Objects lacks is deleted.
	Base []object.Manifest
	// Unseen holds the parts of the files that change and cannot be read, and Notes the warnings from reading them.
	Unseen []object.Unseen
	Notes  []object.Note
	// Untouched says that the files were not built, as the commit leaves all of them alone.
	Untouched bool
	// BaseTime is when the base was committed, if that is known.
	BaseTime time.Time
	// HasBase distinguishes an empty base from no base.
	HasBase bool
	// Complete says that Objects are whole, like the results of a dry run, and replace the live ones.
	Complete bool
	// Version, unless zero, is used in place of the cluster's.
	Version mco.Version
	// Upgrade, unless empty, is a release that the cluster is asked to go to, as in "4.22.1".
	Upgrade string
	// Harmless extends the kinds that are only counted: "Kind", "Kind.group" or "*.group".
	Harmless []string
	// ShowSecrets turns masking off.
	ShowSecrets bool
	// Secrets, unless nil, holds values that may have been copied into the objects.
	Secrets *mask.Secrets
	Now     time.Time

	// whatIf is set for the extra plans that Make runs internally. They skip the check of the cluster's renders.
	whatIf bool
}

// Plan is the consequences of a change. In JSON its lists are never null.
type Plan struct {
	// Verdict is the whole plan in one line.
	Verdict     string       `json:"verdict"`
	Cluster     Cluster      `json:"cluster"`
	Objects     Objects      `json:"objects"`
	Pools       []Pool       `json:"pools"`
	MachineSets []MachineSet `json:"machineSets"`
	// Operators holds what other operators do to nodes, each at its own pace.
	Operators []model.Effect `json:"operators"`
	// Timings says which pools a RolloutPolicy will hold, and how long they take.
	Timings []Timing `json:"timings,omitempty"`
	// Upgrade is set if the cluster is asked to go to another release.
	Upgrade *model.Upgrade `json:"upgrade,omitempty"`
	// Evicted names the nodes that lose pods without an update, such as through a NoExecute taint.
	Evicted []string `json:"evicted"`
	// DeletedNodes names the Node objects that the change itself deletes.
	DeletedNodes []string `json:"deletedNodes"`
	// Unmanaged names the nodes that no longer follow any pool.
	Unmanaged []string `json:"unmanaged"`
	// Refused lists the objects that the cluster will not admit. The rest is planned without them.
	Refused  []Note `json:"refused"`
	Warnings []Note `json:"warnings"`
	// WarningCodes names the kinds of Warnings, for scripts.
	WarningCodes []string `json:"warningCodes"`
	Unknown      []Note   `json:"unknown"`
	// Pending is set if more happens once the deliveries that wait are applied.
	Pending *Pending `json:"pending,omitempty"`
	// Faults lists what is wrong with the files themselves. Each is in Unknown too.
	Faults []Note `json:"-"`
}

// Pool and the rest are the parts of a plan that models make.
type (
	// Pool is what happens to a MachineConfigPool.
	Pool = model.Pool
	// Move is some nodes that change pool.
	Move = model.Move
	// Update is what the nodes that run one config do.
	Update = model.Update
	// Cause is one difference between two configs.
	Cause = model.Cause
	// MachineSet is what happens to the Machines of a set.
	MachineSet = model.MachineSet
	// Note is one thing to tell the reader.
	Note = model.Note
)

// Cluster says what a plan was made against.
type Cluster struct {
	Name string `json:"name,omitempty"`
	// Version is the release whose rules were used.
	Version string `json:"version"`
	// Assumed is set if no cluster was read.
	Assumed bool `json:"assumed"`
	// SnapshotTakenAt and SnapshotAge are set for a snapshot.
	SnapshotTakenAt time.Time `json:"snapshotTakenAt,omitzero"`
	SnapshotAge     string    `json:"snapshotAge,omitempty"`
}

// Objects counts what was read.
type Objects struct {
	// Changed and Deleted count objects that can affect nodes.
	Changed   int `json:"changed"`
	Deleted   int `json:"deleted"`
	Unchanged int `json:"unchanged"`
	Harmless  int `json:"harmless"`
	// Untouched is set if nothing was counted, as the commit leaves the files alone.
	Untouched bool `json:"untouched,omitempty"`
	// DeletionsChecked is false without a base.
	DeletionsChecked bool `json:"deletionsChecked"`
}

// Disruption is a kind of consequence that a gate can stop at.
type Disruption string

// The kinds of Disruption.
const (
	Reboot Disruption = "reboot"
	Drain  Disruption = "drain"
	// Degrade also covers changes that are invalid, unreconcilable or refused.
	Degrade Disruption = "degrade"
	// Delete is the deletion of Machines or Nodes.
	Delete  Disruption = "delete"
	Unknown Disruption = "unknown"
)

// AllDisruptions lists every kind of Disruption.
var AllDisruptions = []Disruption{Reboot, Drain, Degrade, Delete, Unknown}

// Disruptions returns the kinds that apply, in the order of AllDisruptions.
func (p Plan) Disruptions() []Disruption { return KindsOf(p.Effects()) }

// Quiet reports whether the change does nothing to nodes, and has no warnings and no pending plan.
func (p Plan) Quiet() bool { return len(p.effects()) == 0 && len(p.Warnings) == 0 && p.Pending == nil }
