package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

// maxParallelPlans bounds memory, as each plan holds a whole snapshot.
const maxParallelPlans = 8

// planTarget is the files of one cluster, or of a hub, and what is known of that cluster.
type planTarget struct {
	// name is "" for the paths of the command line.
	name string
	source.Request
	version, destination string
	// snapshot is a file, at snapshotRef if that is set.
	snapshot, snapshotRef string
	// pathErr is set if a path leads outside the repository, so that the files must not be read.
	pathErr error
}

// planner makes the plans of one command line.
type planner struct {
	*planFlags
	cmd    *cobra.Command
	reader *source.Reader
	// singleTarget is set if there is only one target. Only then may the kubeconfig's cluster be read.
	singleTarget bool
	// live is set once the kubeconfig's cluster has been read.
	live bool
	// notes go into every plan.
	notes []object.Note
}

// planAll plans every target, even if some fail, so that one comment covers them all.
func (p *planner) planAll(ctx context.Context, targets []planTarget) ([]plan.Member, error) {
	for _, target := range targets {
		if len(targets) > 1 && target.destination == "" && target.BaseRef != "" {
			p.reader.PlannedPaths = slices.Concat(p.reader.PlannedPaths, target.Paths, target.Base)
		}
	}
	members := make([][]plan.Member, len(targets))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxParallelPlans))
	for i, target := range targets {
		group.Go(func() (err error) {
			if members[i], err = p.plan(ctx, target); err != nil {
				members[i] = []plan.Member{{Name: target.name, Error: err.Error()}}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.Concat(members...), err
}

// plan returns the plan of the target's own cluster, and of each cluster that its carriers deliver to.
func (p *planner) plan(ctx context.Context, target planTarget) ([]plan.Member, error) {
	if target.pathErr != nil {
		return nil, target.pathErr
	}
	in := plan.Input{
		HasBase: len(target.Base) > 0 || target.BaseRef != "", Harmless: p.harmless, ShowSecrets: p.showSecrets,
		Now: time.Now(),
	}
	if p.upgradeOnly() {
		return p.planUpgrade(target, in)
	}
	if !in.HasBase && p.cmd.Flags().Changed("fail-on") && slices.Contains(p.failOn, string(plan.Delete)) {
		return nil, errors.New("--fail-on delete needs --base or --base-ref: without a base, deletions cannot be seen")
	}
	var err error
	if target.version != "" {
		if in.Version, err = mco.ParseVersion(target.version); err != nil {
			return nil, err
		}
	}
	// An error in the files is reported before an error from the cluster, as it can be fixed without one.
	known := in
	stateErr := p.readState(target, &known)
	if target.destination == "" {
		target.Aliases = append(known.State.Aliases(), target.name)
	}
	// If the cluster's state is known, even files that the commit does not touch can differ from it.
	target.Lazy = func(name string) bool {
		return name != target.destination || target.name != "" && known.State == nil
	}
	changes, err := p.reader.Changes(ctx, target.Request)
	if err = cmp.Or(err, stateErr, p.checkUpgrade(known.State)); err != nil {
		return nil, err
	}
	known.Upgrade = p.upgrade
	if changes, err = p.selectChanges(target, changes); err != nil {
		return nil, err
	}
	var members []plan.Member
	for _, change := range changes {
		name, own := p.nameOf(target, change.Cluster), in
		if change.Cluster == target.destination {
			own = known
		}
		if own.Untouched = change.Untouched && own.HasBase && target.Lazy(change.Cluster); own.Untouched {
			change.Edit = source.Edit{Notes: change.Notes}
		}
		own.BaseTime = change.BaseTime
		made, err := p.planChange(own, change)
		if err != nil {
			return nil, err
		}
		if change.Cluster != "" {
			made.Cluster.Name = cmp.Or(made.Cluster.Name, change.Cluster)
		}
		members = append(members, plan.Member{Name: name, Plan: &made})
	}
	return members, nil
}

// selectChanges drops the clusters that are not the target's destination, and a hub that receives only carriers.
func (p *planner) selectChanges(target planTarget, changes []source.Change) ([]source.Change, error) {
	own := changes[0]
	switch {
	case target.destination != "":
		i := slices.IndexFunc(changes, func(c source.Change) bool { return c.Cluster == target.destination })
		if i < 0 {
			return nil, fmt.Errorf("nothing in %s delivers to the destination %s", strings.Join(target.Paths, ", "),
				target.destination)
		}
		// A part of the hub's files that cannot be read may deliver to any cluster.
		changes[i].Unseen = append(changes[i].Unseen, own.Unseen...)
		changes[i].Untouched = changes[i].Untouched && len(own.Unseen) == 0
		// A change for a group of clusters may reach the destination too, so it is kept.
		return slices.DeleteFunc(changes, func(c source.Change) bool {
			return c.Cluster != target.destination && !c.IsGroup()
		}), nil
	case own.Empty && len(target.Base) == 0 && target.BaseRef == "":
		return nil, fmt.Errorf("found no objects in %s; a directory is searched for .yaml, .yml and .json files",
			strings.Join(target.Paths, ", "))
	case len(changes) > 1 && len(own.Unseen)+len(own.Notes) == 0 && own.Pending == nil &&
		!slices.ContainsFunc(slices.Concat(own.Before, own.After), func(obj object.Manifest) bool {
			return !p.reader.Harmless(obj)
		}):
		return changes[1:], nil
	}
	return changes, nil
}

func (p *planner) nameOf(target planTarget, destination string) string {
	switch {
	case destination == target.destination:
		return cmp.Or(target.name, "in-cluster")
	case p.singleTarget:
		return destination
	}
	return target.name + "/" + destination
}

func (p *planner) planChange(in plan.Input, change source.Change) (plan.Plan, error) {
	now, err := p.planEdit(in, change.Edit)
	if err != nil || change.Pending == nil {
		return now, err
	}
	later, err := p.planEdit(in, *change.Pending)
	return now.WithPending(change.Condition, later), err
}

func (p *planner) planEdit(in plan.Input, edit source.Edit) (plan.Plan, error) {
	in.Objects, in.Base, in.Unseen, in.Notes = edit.After, edit.Before, edit.Unseen, slices.Concat(edit.Notes, p.notes)
	switch {
	case in.State == nil && !in.HasBase:
		for _, obj := range in.Objects {
			in.Unseen = append(in.Unseen, object.Unseen{Name: obj.String(), Source: obj.Source(),
				AffectedIDs: []object.ID{obj.ID()},
				Reason: "it goes to another cluster than the one that was read; give a base, " +
					"or name that destination and its snapshot in .daytwo.yaml"})
		}
		in.Objects = nil
	case in.State == nil:
		in.Objects, in.Base = slices.Concat(in.Objects, edit.Kept), slices.Concat(in.Base, edit.Kept)
	}
	if namespace := p.conn.namespaceFlag(); namespace != "" {
		for _, obj := range slices.Concat(in.Objects, in.Base) {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		}
		(&manifest.Output{Unseen: in.Unseen}).DefaultNamespace(namespace)
	}
	hidden, err := p.renderManaged(p.cmd.Context(), &in)
	if err != nil {
		return plan.Plan{}, err
	}
	made := plan.Make(in)
	hideCauses(&made, hidden)
	for _, fault := range made.Faults {
		err = errors.Join(err, errors.New(fault.String()))
	}
	return made, err
}

func (p *planner) readState(target planTarget, in *plan.Input) (err error) {
	switch {
	case target.snapshot != "":
	case in.HasBase && !p.conn.given():
		return nil
	case !p.singleTarget && p.upgradeOnly():
		return errors.New("it has no snapshot; give it one")
	case !p.singleTarget:
		return errors.New("it has no snapshot; give it one, or give --base-ref")
	default:
		p.live = true
		if in.State, err = readCluster(p.cmd, p.conn); err != nil && p.upgrade != "" {
			return fmt.Errorf("%w\nTo plan without a cluster, give --snapshot", err)
		} else if err != nil {
			return fmt.Errorf("%w\nTo plan without a cluster, give --snapshot or --base", err)
		}
		return nil
	}
	snapshot, err := p.readSnapshot(target)
	if err != nil {
		return err
	}
	in.State, in.TakenAt = snapshot.State, snapshot.TakenAt
	if old := in.Now.Sub(in.TakenAt); p.maxAge > 0 && old > time.Duration(p.maxAge) {
		return fmt.Errorf("%s: the snapshot of %s is %s old, and --max-snapshot-age is %s; take a new one",
			target.snapshot, cmp.Or(snapshot.Cluster, "the cluster"), duration.HumanDuration(old), &p.maxAge)
	}
	return nil
}

func (p *planner) readSnapshot(target planTarget) (*cluster.Snapshot, error) {
	if target.snapshotRef == "" {
		return openSnapshot(p.cmd.Context(), target.snapshot, 0)
	}
	data, err := p.reader.ReadFile(target.snapshotRef, target.snapshot)
	if err != nil {
		return nil, err
	}
	return parseSnapshot(target.snapshot, data)
}
