package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/upgrade"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// change holds the state of one run of Make.
type change struct {
	in Input
	model.Change
	// Result holds all that has been found so far.
	model.Result
	objects Objects
	faults  []Note
}

// Make returns the consequences of the change. The order of the objects plays no part.
func Make(in Input) Plan {
	c := newChange(in)
	fileReader{c}.readFiles()
	c.checkUnseenParts()
	if len(c.faults) > 0 {
		return c.finish(c.plan())
	}
	c.forecast()
	c.checkUnreadKinds()
	p := c.plan()
	c.checkSnapshot(&p)
	p.Timings = c.timings(p)
	return c.finish(p)
}

func newChange(in Input) *change {
	c := &change{in: in, objects: Objects{DeletionsChecked: in.HasBase || len(in.Base) > 0, Untouched: in.Untouched}}
	c.Change = model.Change{
		Before: cmp.Or(in.State, &cluster.State{}), Assumed: in.State == nil, Files: in.Objects, Base: in.Base,
		Complete: in.Complete, VersionGiven: in.Version != mco.Version{}, ShowSecrets: in.ShowSecrets, Now: in.Now,
		AskedUpgrade: in.Upgrade, Secrets: in.Secrets,
	}
	if !c.Assumed && !in.whatIf {
		c.ReadAt = cmp.Or(in.TakenAt, in.Now)
	}
	c.HasBase = c.objects.DeletionsChecked
	c.Version, c.OtherRelease = c.chooseVersion(), c.otherRelease()
	c.Renderer = mco.NewRenderer(c.Version)
	return c
}

// forecast runs each model in turn, and passes what it writes on to the later ones.
func (c *change) forecast() {
	for i, m := range models {
		c.Earlier = c.Result
		result := m.Forecast(c.Change)
		c.After = cmp.Or(result.State, c.After)
		c.Add(result)
		c.write(result.Writes, models[i+1:])
	}
}

// fault notes a file that cannot be planned at all.
func (c *change) fault(source, format string, args ...any) {
	c.MarkUnknown(source, format, args...)
	c.faults = append(c.faults, c.Unknown[len(c.Unknown)-1])
}

// plan builds a Plan from the results so far.
func (c *change) plan() Plan {
	p := Plan{
		Cluster: Cluster{
			Name: c.Before.Name(), Version: c.Version.String(), Assumed: c.Assumed, SnapshotTakenAt: c.in.TakenAt,
		},
		Objects: c.objects, Pools: c.Pools, MachineSets: c.MachineSets, Operators: c.Effects, Upgrade: c.Upgrade,
		Evicted: c.Evicted, DeletedNodes: c.DeletedNodes, Unmanaged: c.Unmanaged,
		Refused: c.Refused, Warnings: c.Warnings, Unknown: c.Unknown, Faults: c.faults,
	}
	p.Objects.Changed, p.Objects.Unchanged = p.Objects.Changed-c.Unchanged, p.Objects.Unchanged+c.Unchanged
	if !c.in.TakenAt.IsZero() {
		p.Cluster.SnapshotAge = duration.HumanDuration(max(c.Now.Sub(c.in.TakenAt), 0))
	}
	return p
}

// finish sorts a plan's lists, masks secrets, and sets the verdict.
func (c *change) finish(p Plan) Plan {
	for _, notes := range []*[]Note{&p.Refused, &p.Warnings, &p.Unknown, &p.Faults} {
		*notes = c.tidy(*notes)
	}
	for _, note := range p.Warnings {
		p.WarningCodes = append(p.WarningCodes, note.Code)
	}
	for _, names := range []*[]string{&p.WarningCodes, &p.Evicted, &p.DeletedNodes, &p.Unmanaged} {
		*names = model.Sorted(*names)
	}
	p.Pools, p.MachineSets, p.Operators = orEmpty(p.Pools), orEmpty(p.MachineSets), orEmpty(p.Operators)
	for i := range p.Pools {
		pool := &p.Pools[i]
		pool.Actions, pool.Nodes, pool.Waves = orEmpty(pool.Actions), orEmpty(pool.Nodes), orEmpty(pool.Waves)
		pool.Updates, pool.Causes = orEmpty(pool.Updates), orEmpty(pool.Causes)
	}
	slices.SortFunc(p.MachineSets, func(a, b MachineSet) int { return cmp.Compare(a.Name, b.Name) })
	for i := range p.MachineSets {
		p.MachineSets[i].Nodes = orEmpty(p.MachineSets[i].Nodes)
	}
	for i := range p.Operators {
		effect := &p.Operators[i]
		effect.Nodes, effect.Reason, effect.Described =
			orEmpty(effect.Nodes), c.Mask(effect.Reason), c.Mask(effect.Described)
	}
	if p.Upgrade != nil {
		p.Upgrade = upgrade.Completed(*p.Upgrade, p.Warnings)
	}
	p.Verdict = p.verdict()
	return p
}

func (c *change) tidy(notes []Note) []Note {
	for i := range notes {
		notes[i].Message = c.Mask(notes[i].Message)
	}
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Message, b.Message))
	})
	return orEmpty(slices.Compact(notes))
}

// orEmpty keeps null out of the JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
