package machineconfig

import (
	"cmp"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// rewrites returns what other operators change in the pool's config.
func (p *poolPlan) rewrites() []model.Rewrite {
	return slices.DeleteFunc(slices.Clone(p.Earlier.Rewrites), func(r model.Rewrite) bool {
		return !reaches(r, p.pool)
	})
}

func reaches(r model.Rewrite, pool *mcfgv1.MachineConfigPool) bool {
	takes := func(role string) bool {
		return mco.Selects(pool,
			&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{mco.RoleLabel: role}}})
	}
	return len(r.Roles)+len(r.Pools) == 0 || slices.Contains(r.Pools, pool.Name) || slices.ContainsFunc(r.Roles, takes)
}

// checkUnmatchedRewrites marks as unknown each rewrite that matches no pool in the files. Without a cluster, its pool
// may well exist.
func (m *poolsPlan) checkUnmatchedRewrites() {
	if !m.Assumed {
		return
	}
	for _, r := range m.Earlier.Rewrites {
		if !slices.ContainsFunc(m.After.MachineConfigPools, func(pool mcfgv1.MachineConfigPool) bool {
			return reaches(r, &pool)
		}) {
			m.MarkUnknown(r.Cause.Source, "%s changes the config of pool %s, which no file defines. "+
				"If the cluster has it, its nodes get the change; "+
				"add the MachineConfigPool to the files, or give a snapshot", r.Cause,
				strings.Join(slices.Concat(r.Pools, r.Roles), " or "))
		}
	}
}

// rewritten applies other operators' rewrites to next, the pool's new target. Nil means no new target, in both the
// argument and the result.
func (p *poolPlan) rewritten(next *mco.Config) *mco.Config {
	var subjects []mco.Subject
	for _, r := range p.rewrites() {
		subjects = append(subjects, r.Subject)
	}
	if len(subjects) == 0 || p.Invalid || p.Unreconcilable || mco.Skipped(p.pool) {
		return next
	}
	if next = cmp.Or(next, p.unrendered(p.Name), p.target(p.Name)); next == nil {
		p.MarkUnknown("", "pool %s has no config that can be read, so what its nodes do is not known", p.Name)
		return nil
	}
	p.Changed = true
	return next.Rewritten(subjects)
}

// describeRewrites describes the cause if it is another operator's rewrite, and reports whether it is.
func (p *poolPlan) describeRewrites(cause *model.Cause) (found bool) {
	for _, r := range p.rewrites() {
		if r.Subject != cause.Subject {
			continue
		}
		cause.From, found = model.Sorted(append(cause.From, causeOf(r).String())), true
		if detail := p.Mask(r.Detail); detail != "" && !slices.Contains(cause.Details, detail) {
			cause.Details = append(cause.Details, detail)
		}
	}
	return found
}

func causeOf(r model.Rewrite) origin { return origin{object: r.Cause.String(), source: r.Cause.Source} }
