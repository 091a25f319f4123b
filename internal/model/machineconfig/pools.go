package machineconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/layering"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// origin is an object in the files that changes a MachineConfig.
type origin struct {
	object string
	// source is "" for an object that is only on the cluster.
	source string
	// generator is set if the object is not the MachineConfig itself.
	generator *model.Edit
}

func (o origin) String() string {
	return o.object + " (" + cmp.Or(o.source, "already on the cluster") + ")"
}

// side is the Machine Config Operator's view, before or after the change.
type side struct {
	rules   mco.UpdateSettings
	pools   map[string]*mcfgv1.MachineConfigPool
	configs map[string]*mcfgv1.MachineConfig
	members mco.Membership
	// layered names the pools that build their own image.
	layered []string
}

// poolsPlan plans all pools.
type poolsPlan struct {
	*forecast
	was, is side
	// loaded and rendered cache, by name, the live rendered configs and what the live pools render.
	loaded, rendered map[string]*mco.Config
	own              *ownContents
	generated        generators.Result
	// coming holds the nodes that do not exist yet, by name.
	coming map[string]model.NewNode
}

func (c *forecast) machineConfigPools() {
	if !c.Before.WasRead(cluster.MachineConfigs, cluster.MachineConfigPools) {
		return
	}
	if !c.managesNodes() {
		return
	}
	m := &poolsPlan{
		forecast: c, generated: c.generate(), loaded: map[string]*mco.Config{}, rendered: map[string]*mco.Config{},
	}
	m.was = side{pools: object.ByName(c.Before.MachineConfigPools), configs: object.ByName(c.Before.MachineConfigs)}
	m.is = side{pools: object.ByName(c.After.MachineConfigPools), configs: object.ByName(c.After.MachineConfigs)}
	m.was.members = mco.Assign(c.Before.MachineConfigPools, c.Before.Nodes)
	m.is.members = mco.Assign(c.After.MachineConfigPools, c.After.Nodes)
	m.assignNewNodes()
	m.was.rules, m.is.rules = m.rules()
	m.was.layered, m.is.layered = layering.Pools(c.Before), layering.Pools(c.After)
	m.renderAsOtherRelease()
	for _, name := range slices.Sorted(maps.Keys(m.is.pools)) {
		c.Pools = append(c.Pools, m.planPool(name))
	}
	m.checkUnmatchedRewrites()
	m.checkMembership()
	m.checkRenderedConfigs()
	m.adviseConfigs()
}

// managesNodes reports whether there is a Machine Config Operator to model.
func (c *forecast) managesNodes() bool {
	if len(c.Before.MachineConfigPools) > 0 {
		return true
	}
	const unmanaged = "%s: the cluster has no MachineConfigPools. It is not OpenShift, or its nodes are managed " +
		"from elsewhere"
	for _, e := range c.Edits {
		if e.Changes() &&
			(e.Generates() || cluster.MachineConfigs.Includes(e.ID) || cluster.MachineConfigPools.Includes(e.ID)) {
			c.MarkUnknown(e.Source, unmanaged, e)
		}
	}
	for _, r := range c.Earlier.Rewrites {
		c.MarkUnknown(r.Cause.Source, unmanaged, r.Cause)
	}
	return false
}

// poolPlan plans one pool.
type poolPlan struct {
	*poolsPlan
	model.Pool
	// live is nil for a new pool.
	live, pool *mcfgv1.MachineConfigPool
	// inputs holds the objects in the files that change what the pool renders.
	inputs []origin
	// shown holds the generators whose diff is already part of a cause.
	shown []*model.Edit
}

func (m *poolsPlan) planPool(name string) model.Pool {
	p := &poolPlan{poolsPlan: m, live: m.was.pools[name], pool: m.is.pools[name]}
	p.Pool = model.Pool{Name: name, Paused: p.pool.Spec.Paused}
	p.inputs = p.findInputs()
	p.checkRender()
	resumed := p.live != nil && p.live.Spec.Paused && !p.pool.Spec.Paused
	nodes := m.is.members.Nodes[name]
	moved := slices.DeleteFunc(slices.Clone(nodes), func(n corev1.Node) bool {
		return m.was.members.Pool[n.Name] == name
	})
	p.Moves = p.moves(moved)
	newRules := !equality.Semantic.DeepEqual(m.was.rules, m.is.rules)

	var next *mco.Config
	if !p.blocked() && len(p.inputs) > 0 {
		next = p.rewritten(p.render())
	}
	switch {
	case next != nil && p.Assumed:
		// The pool's other nodes are not known, and "every node" covers the new ones.
		p.rollOut(next, slices.DeleteFunc(slices.Clone(nodes), p.isNew))
	case next != nil:
		p.rollOut(next, nodes)
	case resumed, p.unstalled(), newRules && p.backlogChanges(nodes):
		p.rollOut(m.target(name), nodes)
	case len(moved) > 0:
		p.rollOut(m.target(name), moved)
	case p.Paused && len(m.Edits) > 0:
		p.noteBacklog(nodes)
	}
	if p.generatorFixed() && p.Assumed {
		p.noteUnknownBacklog(next != nil && p.Reboot)
	}
	p.OnlyNew = len(p.Nodes) > 0 && (next == nil || !p.Assumed) &&
		!slices.ContainsFunc(p.Nodes, func(node string) bool { return m.coming[node].BootsIn == "" })
	p.checkMasterLimit(len(nodes))
	return p.Pool
}

// noteUnknownBacklog reports that a pool renders again, and that its backlog cannot be known without a cluster. That is
// only a warning if the plan reboots all nodes anyway.
func (p *poolPlan) noteUnknownBacklog(allReboot bool) {
	if allReboot {
		p.Warn("PiledUp", "", "pool %s renders again, so the reboot also brings all that has piled up for its nodes; "+
			"give --snapshot to see that", p.Name)
		return
	}
	p.MarkUnknown("",
		"pool %s renders again: what has piled up for its nodes cannot be known without a cluster; give --snapshot",
		p.Name)
}

func (p *poolPlan) findInputs() []origin {
	var inputs []origin
	selects := func(pool *mcfgv1.MachineConfigPool, config *mcfgv1.MachineConfig) bool {
		return pool != nil && config != nil && mco.Selects(pool, config)
	}
	for name, origins := range p.origins {
		if selects(p.live, p.was.configs[name]) || selects(p.pool, p.is.configs[name]) {
			inputs = append(inputs, origins...)
		}
	}
	if p.live == nil || mco.Skipped(p.live) != mco.Skipped(p.pool) ||
		p.live.Spec.OSImageStream != p.pool.Spec.OSImageStream ||
		!equality.Semantic.DeepEqual(p.live.Spec.MachineConfigSelector, p.pool.Spec.MachineConfigSelector) {
		inputs = append(inputs, origin{
			object: "MachineConfigPool " + p.Name, source: p.SourceOf(cluster.MachineConfigPools, p.Name),
		})
	}
	if p.live != nil && p.live.Spec.OSImageStream == p.pool.Spec.OSImageStream &&
		mco.StreamOf(p.Version, p.live, p.Before.MachineConfigPools) != mco.StreamOf(p.Version, p.pool,
			p.After.MachineConfigPools) {
		inputs = append(inputs, origin{
			object: "MachineConfigPool " + mco.Worker, source: p.SourceOf(cluster.MachineConfigPools, mco.Worker),
		})
	}
	for _, r := range p.rewrites() {
		inputs = append(inputs, causeOf(r))
	}
	if p.generatorFixed() {
		inputs = append(inputs, p.originOf(p.generated.BlockedBefore[p.Name].ID))
	}
	if p.allowedByOverrides() {
		inputs = append(inputs, origin{
			object: "MachineConfiguration " + cluster.Singleton,
			source: p.SourceOf(cluster.MachineConfigurations, cluster.Singleton),
		})
	}
	slices.SortFunc(inputs, func(a, b origin) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(inputs)
}

// blocked reports whether an object that the MCO refuses blocks the pool's render. It also marks the pool invalid if
// the change introduces that object, or changes anything else that the pool should render.
func (p *poolPlan) blocked() bool {
	block, blocked := p.generated.Blocked[p.Name]
	if blocked && (len(p.inputs) > 0 || block != p.generated.BlockedBefore[p.Name]) {
		p.Invalid = true
		p.fail("Invalid", p.originOf(block.ID).source,
			"%s. No node is touched, and every other change to the pool is blocked until this is fixed", block.Message)
	}
	return blocked
}

// generatorFixed reports whether the change removes such a block, so that the pool renders its whole backlog.
func (p *poolPlan) generatorFixed() bool {
	_, was := p.generated.BlockedBefore[p.Name]
	_, is := p.generated.Blocked[p.Name]
	return was && !is
}

// allowedByOverrides reports whether new validation overrides allow a render that is unreconcilable now.
func (p *poolPlan) allowedByOverrides() bool {
	if slices.Equal(p.was.rules.Overrides, p.is.rules.Overrides) {
		return false
	}
	target, held := p.target(p.Name), p.renderedBefore(p.Name)
	return target != nil && held != nil && !mco.Equal(target, held) &&
		mco.Reconcilable(p.was.rules, target, held) != nil && mco.Reconcilable(p.is.rules, target, held) == nil
}

// render returns the pool's new target, or nil if the target does not change.
func (p *poolPlan) render() *mco.Config {
	next, err := p.Renderer.Render(p.pool, p.After.MachineConfigs, p.releaseOf(p.pool, p.After))
	if errors.Is(err, mco.ErrSkipped) {
		p.Warn("EmptySelector", p.SourceOf(cluster.MachineConfigPools, p.Name), "pool %s: %v", p.Name, err)
		return nil
	}
	if err != nil {
		p.invalid(err)
		return nil
	}
	prev, target := p.renderedBefore(p.Name), p.target(p.Name)
	if prev == nil && p.live != nil && p.Assumed {
		p.MarkUnknown("", "pool %s: the base does not render, so what its nodes run is not known; give --snapshot",
			p.Name)
	}
	if prev != nil && mco.Equal(prev, next) && !p.allowedByOverrides() && !p.generatorFixed() {
		return nil
	}
	p.Changed = target == nil || !mco.Equal(target, next)
	if !p.Changed {
		// The change fixes a pool that could not render, and no new rollout comes of it.
		return nil
	}
	p.checkStream(target, next)
	if target == nil || !p.Version.ChecksAtRender() {
		return next
	}
	if refusal := mco.Reconcilable(p.is.rules, target, next); refusal != nil {
		p.Unreconcilable = true
		p.addCauses(target, next, mco.Diff(target, next))
		p.fail("Unreconcilable", p.sourceOfSubject(refusal.Subject, target, next),
			"%s. No node is touched, and every other change to the pool is blocked until this is undone",
			refusal.Reason)
		return nil
	}
	return next
}

// checkStream handles a pool whose RHEL version is not known. If the change renders only on RHEL 9, the plan shows both
// outcomes: blocked and rolled out.
func (p *poolPlan) checkStream(prev, next *mco.Config) {
	if !p.Assumed || prev == nil || p.releaseOf(p.pool, p.After).Stream != "" ||
		prev.ValidateForStream(mco.RHEL10) != nil {
		return
	}
	if invalid, ok := errors.AsType[*mco.InvalidError](next.ValidateForStream(mco.RHEL10)); ok {
		p.Invalid = true
		p.fail("Invalid", p.sourceOfConfig(invalid.Config),
			"%v. Files do not show which RHEL the pool runs: on 10 it is blocked, and on 9 it takes the change",
			invalid)
	}
}

func (p *poolPlan) invalid(err error) {
	p.Invalid = true
	source := p.inputs[0].source
	if invalid, ok := errors.AsType[*mco.InvalidError](err); ok && invalid.Config != "" {
		source = p.sourceOfConfig(invalid.Config)
		if invalid.NewerIgnition {
			p.MarkUnknown(source,
				"MachineConfig %s has a newer Ignition version than is modelled; a later release may accept it",
				invalid.Config)
		}
	}
	p.fail("Invalid", source,
		"%v. No node is touched, and every other change to the pool is blocked until this is fixed", err)
}

// fail records why the pool is invalid, unreconcilable or will degrade.
func (p *poolPlan) fail(code, source, format string, args ...any) {
	p.WarnOfHarm(code, source, "pool %s: "+format, append([]any{p.Name}, args...)...)
	if p.Reason == "" {
		p.Reason = p.Mask(model.Note{Source: source, Message: fmt.Sprintf(format, args...)}.String())
	}
}

// renderedBefore renders a live pool's configs as they are before the change. It returns nil if that fails.
func (m *poolsPlan) renderedBefore(name string) *mco.Config {
	config, known := m.rendered[name]
	if pool := m.was.pools[name]; !known && pool != nil {
		config, _ = m.Renderer.Render(pool, m.Before.MachineConfigs, m.releaseOf(pool, m.Before))
		m.rendered[name] = config
	}
	return config
}

// releaseOf returns the images for a pool of the state before or after the change.
func (c *forecast) releaseOf(pool *mcfgv1.MachineConfigPool, state *cluster.State) mco.Release {
	return mco.PoolRelease(c.Version, pool, state.MachineConfigPools, c.Before.MachineConfigPools,
		c.Before.MachineConfigs)
}

// target returns the rendered config that a live pool is rolling out or has rolled out, or nil.
func (m *poolsPlan) target(name string) *mco.Config {
	if pool := m.was.pools[name]; pool != nil && !m.Assumed {
		if config := m.load(pool.Spec.Configuration.Name); config != nil {
			return config
		}
	}
	return m.renderedBefore(name)
}

// load returns a rendered config of the cluster, or nil if it is gone or cannot be read.
func (m *poolsPlan) load(name string) *mco.Config {
	config, known := m.loaded[name]
	if live := m.was.configs[name]; !known && live != nil {
		config, _ = m.Renderer.Load(live)
		m.loaded[name] = config
	}
	return config
}

// sourceOfConfig returns the file behind a MachineConfig, generated or not, or "".
func (c *forecast) sourceOfConfig(name string) string {
	if origins := c.origins[name]; len(origins) > 0 {
		return origins[0].source
	}
	return c.SourceOf(cluster.MachineConfigs, name)
}

// renderAsOtherRelease replaces each pool's target with the render of the release that the user asked for, so that
// differences in how releases merge configs do not show as part of the change.
func (m *poolsPlan) renderAsOtherRelease() {
	if !m.OtherRelease {
		return
	}
	stuck := func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == mcfgv1.MachineConfigPoolRenderDegraded && c.Status == corev1.ConditionTrue
	}
	for name, pool := range m.was.pools {
		if config := m.renderedBefore(name); config != nil && pool.Spec.Configuration.Name != "" &&
			!slices.ContainsFunc(pool.Status.Conditions, stuck) {
			target := *config
			target.Name = pool.Spec.Configuration.Name
			m.loaded[target.Name] = &target
		}
	}
}
