package machineconfig

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// addCauses adds the differences that the pool does not list yet.
func (p *poolPlan) addCauses(prev, next *mco.Config, changes []mco.Change) {
	known := map[mco.Subject]bool{}
	for _, cause := range p.Causes {
		known[cause.Subject] = true
	}
	for _, change := range changes {
		if known[change.Subject] {
			continue
		}
		cause := model.Cause{
			Subject: change.Subject, Op: change.Op, Rule: change.Rule, Actions: []string{},
			From: p.from(change.Subject, prev, next), Details: []string{},
		}
		cause.FixedRule = !p.Version.HasPolicies()
		for _, action := range change.Actions {
			cause.Actions = append(cause.Actions, action.String())
		}
		switch {
		case p.describeRewrites(&cause), describeBuild(&cause, prev, next):
		case isPredicted(change.Subject, prev) && change.Op == mco.Removed || isPredicted(change.Subject, next):
			p.describeGenerated(&cause, p.blame(change.Subject, prev, next))
		default:
			p.describe(&cause, prev, next)
		}
		if p.Assumed && !p.Drain && change.Subject == (mco.Subject{Kind: mco.KindFile, Name: mco.RegistriesConf}) {
			cause.Details = append(cause.Details,
				"nodes also drain if the cluster has tag mirrors for the same source that are in no file")
		}
		p.Causes = append(p.Causes, cause)
	}
	// List the causes of a reboot first, as they matter most to the reader.
	rank := func(c model.Cause) int { return slices.Index(c.Actions, mco.Reboot) }
	slices.SortStableFunc(p.Causes, func(a, b model.Cause) int { return rank(b) - rank(a) })
}

// blame returns the objects in the files that cause a difference: those that set the subject now, or set it before.
func (p *poolPlan) blame(s mco.Subject, prev, next *mco.Config) []origin {
	writers := slices.Concat(next.Origins(s), prev.Origins(s))
	if before := p.renderedBefore(p.Name); before != nil {
		writers = append(writers, before.Origins(s)...)
	}
	var origins []origin
	for _, name := range model.Sorted(writers) {
		for _, o := range p.origins[name] {
			if !slices.Contains(origins, o) {
				origins = append(origins, o)
			}
		}
	}
	return origins
}

func (p *poolPlan) from(s mco.Subject, prev, next *mco.Config) []string {
	from := []string{}
	for _, o := range p.blame(s, prev, next) {
		from = append(from, o.String())
	}
	if len(from) > 0 || next.Rewrites(s) {
		return from
	}
	if writers := next.Origins(s); len(writers) > 0 {
		return []string{p.unchangedConfig(writers[len(writers)-1])}
	}
	if before := p.renderedBefore(p.Name); before != nil && len(before.Origins(s)) > 0 {
		return []string{p.unchangedConfig(before.Origins(s)[len(before.Origins(s))-1])}
	}
	return from
}

func (p *poolPlan) unchangedConfig(name string) string {
	return origin{object: "MachineConfig " + name, source: p.SourceOf(cluster.MachineConfigs, name)}.String()
}

// sourceOfSubject returns the file to look at for a subject, or "".
func (p *poolPlan) sourceOfSubject(s mco.Subject, prev, next *mco.Config) string {
	if origins := p.blame(s, prev, next); len(origins) > 0 {
		return origins[len(origins)-1].source
	}
	return ""
}
