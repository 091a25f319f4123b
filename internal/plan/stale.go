package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// deliveryDelay is how long a commit is given to reach the cluster.
const deliveryDelay = 15 * time.Minute

// checkSnapshot handles a snapshot in which a changed object differs from the base. Either may be what the cluster has
// now, and compared with the wrong one a revert looks like no change. So the change is also planned against the cluster
// as the base would have left it, and the worse outcome counts.
func (c *change) checkSnapshot(p *Plan) {
	if c.Assumed || c.in.TakenAt.IsZero() || !c.objects.DeletionsChecked {
		return
	}
	past := newChange(c.revertInput())
	fileReader{past}.readFiles()
	var strays []string
	for _, e := range past.Edits {
		if e.Changes() {
			strays = append(strays, e.String())
		}
	}
	if len(strays) == 0 {
		return
	}
	in := c.in
	in.State, in.TakenAt, in.whatIf = past.finalState(), time.Time{}, true
	objects := safetext.List(strays, model.MaxListed)
	if len(past.Unknown) > 0 {
		p.AddUnknown("",
			"the snapshot differs from the base in "+objects+
				", and what the base did is not known; take a new snapshot")
	}
	if p.mergeWorse(Make(in)) {
		p.AddWarning(Note{Code: "SnapshotMayBeStale", Message: "the snapshot differs from the base in " + objects +
			". The base may have been applied since, so the worse outcome is shown; take a new snapshot, " +
			"or plan against the cluster"})
	}
}

// revertInput returns the input that resets the changed objects in the snapshot to the base.
func (c *change) revertInput() Input {
	// A snapshot taken well after the base already reflects the base's deletions. Any extra object in it was never in
	// the files, so a change that adds that object only brings it under Git.
	mayLackRemovals := c.in.BaseTime.IsZero() || c.in.BaseTime.Add(deliveryDelay).After(c.in.TakenAt)
	touched, removable := map[object.ID]bool{}, map[object.ID]bool{}
	for _, e := range c.Edits {
		// For a kind that is never read, Live is the base itself, so there is nothing to reset.
		if !object.SameSettings(e.File, e.Base) && e.By == "" && e.Live != e.Base && !isRendered(e.ID) &&
			c.Before.WasRead(kindOf(e.ID).Kind) {
			// One of the two may name no namespace.
			for _, id := range []object.ID{identify(cmp.Or(e.File, e.Base)), identify(cmp.Or(e.Base, e.File))} {
				touched[id], removable[id] = true, mayLackRemovals && (e.Base != nil || !comesWithCluster(e))
			}
		}
	}
	only := func(objects []object.Manifest, wanted map[object.ID]bool) []object.Manifest {
		return slices.DeleteFunc(slices.Clone(objects), func(obj object.Manifest) bool {
			return !wanted[identify(obj.Unstructured)]
		})
	}
	return Input{
		State: c.Before, Objects: only(c.in.Base, touched), Base: only(c.in.Objects, removable), Version: c.in.Version,
		Now:    c.Now.Add(-time.Second),
		whatIf: true,
	}
}

// finalState plans a change whose files have been read, and returns the cluster once all of it has happened.
func (c *change) finalState() *cluster.State {
	c.forecast()
	c.Earlier = c.Result
	// Settle in reverse order, so that nodes get their new config before any of them is deleted.
	for _, m := range slices.Backward(models) {
		if settler, ok := m.(model.Settler); ok {
			c.After = settler.Settle(c.Change)
		}
	}
	return c.After
}

// mergeWorse merges in the worse outcomes from another plan of the same change, and reports whether there were any.
func (p *Plan) mergeWorse(other Plan) (worse bool) {
	for _, pool := range other.Pools {
		i := slices.IndexFunc(p.Pools, func(own Pool) bool { return own.Name == pool.Name })
		if i < 0 {
			i, p.Pools = len(p.Pools), append(p.Pools, Pool{})
		}
		worse = mergeWorsePool(&p.Pools[i], pool) || worse
	}
	slices.SortFunc(p.Pools, func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) })
	for _, set := range other.MachineSets {
		switch i := slices.IndexFunc(p.MachineSets, func(own MachineSet) bool { return own.Name == set.Name }); {
		case i < 0:
			p.MachineSets, worse = append(p.MachineSets, set), true
		case slices.Compare(setHarm(set), setHarm(p.MachineSets[i])) > 0:
			p.MachineSets[i], worse = set, true
		}
	}
	for _, effect := range other.Operators {
		if !slices.ContainsFunc(p.Operators, func(own model.Effect) bool {
			return own.Object == effect.Object && own.Action == effect.Action &&
				sets.New(own.Nodes...).HasAll(effect.Nodes...)
		}) {
			p.Operators, worse = append(p.Operators, effect), true
		}
	}
	worse = slices.Contains([]bool{
		worse, addMissing(&p.Evicted, other.Evicted), addMissing(&p.DeletedNodes, other.DeletedNodes),
		addMissing(&p.Unmanaged, other.Unmanaged),
		addMissing(&p.Refused, other.Refused), addMissing(&p.Unknown, other.Unknown),
		addMissing(&p.Warnings,
			slices.DeleteFunc(slices.Clone(other.Warnings), func(n Note) bool { return !n.Harmful })),
	}, true)
	if worse {
		p.Upgrade = cmp.Or(other.Upgrade, p.Upgrade)
		addMissing(&p.Warnings, other.Warnings)
		if other.Objects.Unchanged < p.Objects.Unchanged {
			p.Objects = other.Objects
		}
	}
	return worse
}

// mergeWorsePool keeps the rollout that disrupts more, and the failures of both.
func mergeWorsePool(p *Pool, other Pool) bool {
	own := *p
	harsher := own.Name == "" || slices.Compare(poolHarm(other), poolHarm(own)) > 0
	if harsher {
		*p = other
	}
	p.Invalid, p.Unreconcilable = own.Invalid || other.Invalid, own.Unreconcilable || other.Unreconcilable
	p.WillDegrade, p.Reason = own.WillDegrade || other.WillDegrade, cmp.Or(own.Reason, other.Reason)
	return harsher && other.Changed || p.Invalid != own.Invalid || p.Unreconcilable != own.Unreconcilable ||
		p.WillDegrade != own.WillDegrade
}

// poolHarm returns a key for slices.Compare that ranks rollouts by how much they disrupt.
func poolHarm(p Pool) []int {
	nodesIf := func(applies bool) int {
		if applies {
			return len(p.Nodes)
		}
		return 0
	}
	return []int{nodesIf(p.Reboot), nodesIf(p.Drain), len(p.Nodes), len(p.Causes)}
}

func setHarm(s MachineSet) []int { return []int{s.Delete, s.Outdated, s.Create} }

func addMissing[T comparable](list *[]T, more []T) (added bool) {
	known := sets.New(*list...)
	for _, item := range more {
		if !known.Has(item) {
			*list, added = append(*list, item), true
		}
	}
	return added
}
