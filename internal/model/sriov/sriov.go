// Package sriov models the SR-IOV Network Operator: how its policies configure each node's cards, and whether the node
// is drained or rebooted for that.
package sriov

import (
	"cmp"
	"maps"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model answers for SriovNetworkNodePolicies, SriovNetworkPoolConfigs and the SriovOperatorConfig.
type Model struct{}

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind {
	return []cluster.Kind{policies, configs, pools, nodeStates, cluster.Nodes.AsContext()}
}

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
	was, is     side
	policyEdits []model.Versions[policy]
	poolEdits   []model.Versions[pool]
	configEdit  *model.Edit
	// reached gathers the nodes of each effect, and order has the effects as they were found.
	reached map[effectKey][]string
	order   []effectKey
}

// effectKey is an effect without its nodes.
type effectKey struct {
	cause *model.Edit
	outcome
	pool      *pool
	described string
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	if change.Replay || len(change.Changed(policies, configs, pools))+len(change.Earlier.Relabelled) == 0 {
		return model.Result{}
	}
	f := &forecast{
		Change: change, was: sideOf(change.Before), is: sideOf(change.After), reached: map[effectKey][]string{},
	}
	f.MarkRelabelledUnknown(&f.Change, policies, pools)
	f.readEdits()
	if nodes, known := f.NodesThatStay(); known {
		f.judgeNodes(nodes)
	} else {
		f.judgeSelectors()
	}
	for _, h := range f.order {
		f.report(h, model.Reach{Nodes: model.Sorted(f.reached[h]), Described: h.described, AtMost: h.maybe})
	}
	return f.Result
}

func (f *forecast) readEdits() {
	markOthersUnknown := func(e model.Edit, known []string) {
		fields := e.ChangedFields(map[string]string{"enableOvsOffload": "false"})
		fields.Extract(known...)
		f.MarkChangedUnknown(e, fields)
	}
	f.policyEdits, f.poolEdits =
		model.Decoded[policy](&f.Change, &f.Result, policies), model.Decoded[pool](&f.Change, &f.Result, pools)
	for _, p := range f.policyEdits {
		markOthersUnknown(p.Edit, policyFields)
		if p.Is != nil && p.Is.Spec.NumVfs <= 0 && f.MarkUnknownIfNew(&f.Change, policies, p.Edit) {
			continue
		}
		whole := p.Is == nil || object.Has(p.After.Object, "spec", "numVfs") && !p.Is.Spec.NicSelector.empty()
		if !whole && !f.Before.WasRead(policies) && len(p.ChangedFields(nil)) > 0 {
			f.MarkUnknown(p.Source, "%s lacks numVfs or a nicSelector, and what the cluster's has is not known; "+
				"state both, or plan against the cluster", p)
		}
	}
	for _, p := range f.poolEdits {
		markOthersUnknown(p.Edit, poolFields)
		f.MarkUnknownIfNew(&f.Change, pools, p.Edit)
		f.offload(p)
	}
	for _, c := range model.Decoded[config](&f.Change, &f.Result, configs) {
		markOthersUnknown(c.Edit, configFields)
		f.MarkUnknownIfNew(&f.Change, configs, c.Edit)
		f.switchMode(c)
		f.configEdit = &c.Edit
	}
	switch {
	case f.is.config == nil:
		// The daemons may act on deleted policies before they are deleted themselves.
		f.is.config = f.was.config
	case f.was.config == nil:
		f.was.config, f.was.idle = &config{}, f.Before.WasRead(configs)
	}
}

// switchMode adds or removes the MachineConfig of systemd mode, whose labels are the daemon's node selector.
func (f *forecast) switchMode(c model.Versions[config]) {
	labelsOf := func(c *config) map[string]string {
		switch {
		case !c.systemd():
			return nil
		case len(c.Spec.ConfigDaemonNodeSelector) == 0:
			return map[string]string{mco.RoleLabel: mco.Worker}
		}
		return c.Spec.ConfigDaemonNodeSelector
	}
	was, is := labelsOf(c.Was), labelsOf(c.Is)
	if maps.Equal(was, is) {
		return
	}
	rewrite := model.Rewrite{
		Cause: c.Edit, Subject: mco.Subject{Kind: mco.KindUnit, Name: "sriov-config.service"},
		Detail: "the units of systemd mode",
	}
	for i := range f.After.MachineConfigPools {
		pool := &f.After.MachineConfigPools[i]
		takes := func(labels map[string]string) bool {
			return labels != nil &&
				mco.Selects(pool, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
		}
		if takes(was) != takes(is) {
			rewrite.Pools = append(rewrite.Pools, pool.Name)
		}
	}
	if len(rewrite.Pools) == 0 {
		f.MarkUnknown(c.Source, "%s: the MachineConfig of systemd mode has configDaemonNodeSelector for its labels, "+
			"and no known pool gains or loses it; "+
			"what the nodes then do is not modelled", c)
		return
	}
	f.Rewrites = append(f.Rewrites, rewrite)
}

// offload adds or removes the MachineConfig for hardware offloading. Naming another pool leaves the first pool's
// MachineConfig in place.
func (f *forecast) offload(p model.Versions[pool]) {
	was, is := cmp.Or(p.Was, &pool{}).Spec.Offload.Name, cmp.Or(p.Is, &pool{}).Spec.Offload.Name
	role := is
	if p.Is == nil {
		role = was
	}
	if was != is && role != "" && role != mco.Master {
		f.Rewrites = append(f.Rewrites, model.Rewrite{
			Cause: p.Edit, Subject: mco.Subject{Kind: mco.KindUnit, Name: "ovs-vswitchd.service"},
			Detail: "hardware offloading", Roles: []string{role},
		})
		if !slices.ContainsFunc(f.After.MachineConfigPools, func(pool mcfgv1.MachineConfigPool) bool {
			return pool.Name == role
		}) {
			f.MarkUnknown(p.Source,
				"%s reboots the nodes of pool %s, which is not known; add that pool to the files, "+
					"or give --snapshot", p, role)
		}
	}
}

func (f *forecast) add(cause *model.Edit, o outcome, at target) {
	if o.action == "" || cause == nil {
		return
	}
	h := effectKey{cause, o, f.is.poolOf(at.is), at.described}
	if _, seen := f.reached[h]; !seen {
		f.order, f.reached[h] = append(f.order, h), nil
	}
	if at.name != "" {
		f.reached[h] = append(f.reached[h], at.name)
	}
	if in := f.is.poolsOf(at.is); len(in) > 1 && f.is.config.drains() {
		f.WarnOfHarm("SriovDrainBlocked", cause.Source, "the SriovNetworkPoolConfigs %s and %s select the same "+
			"nodes, which the operator then never drains; keep their selectors apart",
			in[0].Name, in[1].Name)
	}
}

func (f *forecast) report(h effectKey, reach model.Reach) {
	effect := model.Effect{Action: h.action, Reach: reach, Reason: h.reason}
	switch {
	case !f.is.config.drains() && h.action == model.Reboot:
		effect.Action, effect.Reason = model.Reset, h.reason+"; disableDrain is set"
	case !f.is.config.drains():
		effect.Action, effect.Reason = model.Interrupt, h.reason+"; with disableDrain they stay, and lose their devices"
	case h.pool == nil:
		effect.Pace = "1"
	case h.pool.Spec.MaxUnavailable != nil:
		effect.Pace = f.pace(h, reach)
	}
	f.Affect(*h.cause, effect)
}

// pace returns the pool's maxUnavailable as a pace. A percentage applies to the whole pool, and is rounded down.
func (f *forecast) pace(h effectKey, reach model.Reach) string {
	limit, members := *h.pool.Spec.MaxUnavailable, f.Select(h.pool.selector()).Nodes
	n, err := intstr.GetScaledValueFromIntOrPercent(&limit, len(members), false)
	if err != nil || len(members) == 0 {
		return limit.String()
	}
	if n < 1 {
		f.WarnOfHarm("SriovDrainBlocked", h.cause.Source, "the maxUnavailable of SriovNetworkPoolConfig %s comes to "+
			"0 of its %d nodes, so none is drained until it is raised",
			h.pool.Name, len(members))
	}
	return reach.Pace(intstr.FromInt(n), false)
}

// describe names the nodes with some labels, where the cluster's are not known.
func (f *forecast) describe(wanted labels.Set) string {
	return f.Select(labels.SelectorFromValidatedSet(wanted)).Described
}
