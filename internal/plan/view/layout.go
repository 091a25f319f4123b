// Package view shows plans to people and to tools.
package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// page is where a plan is written. It escapes whatever it is given.
type page interface {
	// title writes a heading one level above those of heading.
	title(text string)
	heading(text string)
	paragraph(text string)
	// item is an entry of a list, with lines that belong to it.
	item(text string, more ...string)
	code(language, text string)
	// diff shows a cause's diff below its item.
	diff(cause plan.Cause, lines int)
	// drainReason returns the full or the masked reason, depending on whether the page may show cluster contents.
	drainReason(update plan.Update) string
	waves(waves [][]string, limit int)
}

// detail is how much of each list a view shows.
type detail struct{ rows, pools, causes, diffLines, waves, notes int }

const all = 1 << 30

// layOutPlan writes all of a plan but its verdict.
func layOutPlan(p plan.Plan, out page, d detail) {
	out.paragraph(basis(p))
	layOutEffects(p, out, d)
	if p.Pending != nil {
		later := onlyPending(p)
		out.title(capitalized(p.Pending.Condition) + ": " + later.Verdict)
		layOutEffects(later, out, d)
	}
}

// onlyPending returns the pending plan without the entries that the main plan already has.
func onlyPending(now plan.Plan) plan.Plan {
	later := now.Pending.Plan
	later.Pools = slices.DeleteFunc(slices.Clone(later.Pools), func(pool plan.Pool) bool {
		return slices.ContainsFunc(now.Pools, func(same plan.Pool) bool {
			return same.Name == pool.Name && same.Summary(now.Cluster.Assumed) == pool.Summary(now.Cluster.Assumed) &&
				sameCauses(same, pool)
		})
	})
	later.MachineSets = slices.DeleteFunc(slices.Clone(later.MachineSets), func(set plan.MachineSet) bool {
		return slices.ContainsFunc(now.MachineSets, func(same plan.MachineSet) bool {
			return setLine(same) == setLine(set)
		})
	})
	later.Operators = slices.DeleteFunc(slices.Clone(later.Operators), func(effect model.Effect) bool {
		return slices.ContainsFunc(now.Operators, func(same model.Effect) bool {
			return effectLine(same) == effectLine(effect)
		})
	})
	if now.Upgrade != nil && later.Upgrade != nil && now.Upgrade.To == later.Upgrade.To {
		later.Upgrade = nil
	}
	later.Timings = slices.DeleteFunc(slices.Clone(later.Timings), func(t plan.Timing) bool {
		return slices.Contains(now.Timings, t)
	})
	later.Warnings, later.Unknown = without(later.Warnings, now.Warnings), without(later.Unknown, now.Unknown)
	return later
}

func without(notes, known []plan.Note) []plan.Note {
	isKnown := map[plan.Note]bool{}
	for _, note := range known {
		isKnown[note] = true
	}
	return slices.DeleteFunc(slices.Clone(notes), func(note plan.Note) bool { return isKnown[note] })
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func layOutEffects(p plan.Plan, out page, d detail) {
	if p.Upgrade != nil {
		layOutUpgrade(*p.Upgrade, out, d)
		p.Warnings = without(p.Warnings, slices.Concat(p.Upgrade.Blockers, p.Upgrade.Differences))
	}
	pools := p.AffectedPools()
	for i, pool := range limited(pools, d.pools) {
		layOutPool(pool, out, d, pools[:i], p.Cluster.Assumed)
	}
	if n := len(pools) - d.pools; n > 0 {
		out.paragraph("… and " + safetext.Count(n, "more pool"))
	}
	var sets []string
	for _, set := range p.MachineSets {
		sets = append(sets, setLine(set))
	}
	section(out, "MachineSets", sets, d.notes)
	var effects []string
	for _, effect := range p.Operators {
		effects = append(effects, effectLine(effect))
	}
	section(out, "Other operators", effects, d.notes)
	var timings []string
	for _, timing := range p.Timings {
		timings = append(timings, timing.String())
	}
	section(out, "When", timings, d.notes)
	layOutNotes(p, out, d)
}

func layOutUpgrade(u model.Upgrade, out page, d detail) {
	title := "Upgrade to " + u.Target()
	if u.From != "" {
		title = "Upgrade from " + u.From + " to " + u.Target()
	}
	section(out, title, u.Steps, all)
	lines := func(notes []plan.Note) (texts []string) {
		for _, note := range notes {
			texts = append(texts, note.String())
		}
		return texts
	}
	section(out, "What blocks the upgrade", lines(u.Blockers), d.notes)
	section(out, "What the upgrade means for your configs", lines(u.Differences), d.notes)
}

func layOutNotes(p plan.Plan, out page, d detail) {
	var harmful, mistakes, unknown []string
	for _, note := range p.Warnings {
		if note.Harmful {
			harmful = append(harmful, note.String())
		} else {
			mistakes = append(mistakes, note.String())
		}
	}
	for _, note := range p.Unknown {
		unknown = append(unknown, note.String())
	}
	section(out, "What will hurt", harmful, d.notes)
	section(out, "Warnings", mistakes, d.notes)
	section(out, "Unknown", unknown, d.notes)
}

func section(out page, title string, items []string, limit int) {
	if len(items) > 0 {
		out.heading(title)
	}
	for _, item := range limited(items, limit) {
		out.item(item)
	}
	if n := len(items) - limit; n > 0 {
		out.item(fmt.Sprintf("… and %d more", n))
	}
}

func limited[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }

// basis describes what the plan was made from: the cluster or snapshot, and the counts of objects.
func basis(p plan.Plan) string {
	c := p.Cluster
	where := strings.TrimSpace("Cluster "+c.Name) + ", OpenShift " + c.Version
	switch {
	case c.Assumed:
		where = "No cluster was read"
		if c.Name != "" {
			where = "Cluster " + c.Name + " was not read"
		}
		where += ": the nodes are assumed to run the base, in the stock pools, on OpenShift " + c.Version + "."
	case c.SnapshotTakenAt.IsZero():
		where += "."
	default:
		where += fmt.Sprintf(", from a snapshot that is %s old (%s).", c.SnapshotAge,
			c.SnapshotTakenAt.UTC().Format(time.DateTime+" MST"))
	}
	if p.Objects.Untouched {
		return where + " The change leaves its files alone."
	}
	var counts []string
	for i, n := range []int{p.Objects.Changed, p.Objects.Deleted, p.Objects.Unchanged, p.Objects.Harmless} {
		if n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", []string{"changed", "deleted", "unchanged", "harmless"}[i]))
		}
	}
	if len(counts) == 0 && (p.Upgrade != nil || slices.Contains(p.WarningCodes, "SameRelease")) {
		return where
	} else if len(counts) == 0 && p.Pending != nil {
		return where + " No object is applied now."
	} else if len(counts) == 0 {
		return where + " The files hold no objects."
	}
	return where + " Objects: " + strings.Join(counts, ", ") + "."
}

func layOutPool(p plan.Pool, out page, d detail, earlier []plan.Pool, assumed bool) {
	out.heading("Pool " + p.Name + ": " + p.Summary(assumed))
	for _, move := range limited(p.Moves, d.causes) {
		out.item(moveLine(move))
	}
	same := slices.IndexFunc(earlier, func(o plan.Pool) bool { return sameCauses(p, o) })
	if same >= 0 && len(p.Causes) > 0 {
		out.item("the same causes as in pool " + earlier[same].Name)
	} else {
		layOutCauses(p, out, d)
	}
	for _, update := range limited(p.Updates, d.causes) {
		if len(p.Updates) > 1 {
			n := len(update.Nodes)
			out.item(fmt.Sprintf("%s, now on %s, %s", safetext.List(update.Nodes, model.MaxListed), update.From,
				model.DescribeActions(n, update.Actions, update.Drain)))
		}
		if update.DrainReason != "" && same < 0 {
			out.item("it drains, as " + out.drainReason(update))
		}
	}
	if len(p.Waves) > 0 && d.waves > 0 {
		out.waves(p.Waves, d.waves)
	}
	sameSuggestion := func(o plan.Pool) bool {
		return o.Suggestion != nil && o.Suggestion.Policy == p.Suggestion.Policy
	}
	if s := p.Suggestion; s != nil && !slices.ContainsFunc(earlier, sameSuggestion) {
		out.paragraph("To spare the reboot, put this policy in force first. Nodes then only " + model.DescribeActions(2,
			s.Actions, s.Drain) + ".")
		out.code("yaml", s.Policy)
		if s.Annotation != "" {
			out.paragraph("Or annotate the MachineConfig, and daytwo composes the policy:")
			out.code("yaml", s.Annotation)
		}
	}
}

func sameCauses(p plan.Pool, other plan.Pool) bool {
	return slices.EqualFunc(p.Causes, other.Causes, func(a, b plan.Cause) bool {
		return causeLine(a) == causeLine(b) && a.Diff == b.Diff && slices.Equal(a.From, b.From) &&
			slices.Equal(a.Details, b.Details)
	})
}

func layOutCauses(p plan.Pool, out page, d detail) {
	for _, cause := range limited(p.Causes, d.causes) {
		var more []string
		if len(cause.From) > 0 {
			more = append(more, "from "+safetext.List(cause.From, model.MaxListed))
		}
		out.item(causeLine(cause), append(more, cause.Details...)...)
		if d.diffLines > 0 {
			out.diff(cause, d.diffLines)
		}
	}
	if n := len(p.Causes) - d.causes; n > 0 {
		out.item("… and " + safetext.Count(n, "more cause"))
	}
}

// difference returns "/etc/chrony.conf is modified".
func difference(c plan.Cause) string {
	line := c.Name + " is " + string(c.Op)
	if c.Kind == mco.KindUnit {
		return "unit " + line
	} else if c.Kind != mco.KindFile {
		return c.Name + " changes"
	}
	return line
}

// causeLine returns "/etc/chrony.conf is modified: reboot, as no policy covers it".
func causeLine(c plan.Cause) string {
	line := difference(c)
	if len(c.Actions) == 0 && c.Rule == "" {
		return line
	}
	line += ": " + model.DescribeActions(2, c.Actions, slices.Contains(c.Actions, mco.Drain))
	switch {
	case c.Rule == c.Name:
		return line + ", by its policy"
	case c.Rule != "":
		return line + ", by the policy for " + c.Rule
	case c.FixedRule:
		return line + ", by this release's fixed rules"
	case c.Kind == mco.KindOS:
		return line + ", which no policy can prevent"
	case slices.Contains(c.Actions, mco.Reboot):
		return line + ", as no policy covers it"
	}
	return line
}

func moveLine(m plan.Move) string {
	line := safetext.List(m.Nodes, model.MaxListed) + safetext.Plural(len(m.Nodes), " joins", " join") + " the pool"
	if m.From != "" {
		line += ", from pool " + m.From
	}
	if m.Source != "" {
		line += " (" + m.Source + ")"
	}
	return line
}

func setLine(s plan.MachineSet) string {
	line := s.Name + ": " + s.Summary()
	if s.Reason != "" {
		line += "; " + s.Reason
	}
	if len(s.Nodes) > 0 {
		line += "; " + safetext.List(s.Nodes, model.MaxListed) + safetext.Plural(len(s.Nodes), " goes", " go")
	}
	if s.Source != "" {
		line += " (" + s.Source + ")"
	}
	return line
}

// effectLine returns "NodeMaintenance fan: 1 node drains (worker-0), as it is created (fan.yaml:1)".
func effectLine(e model.Effect) string {
	line := e.Object + ": " + e.Summary()
	if len(e.Nodes) > 0 {
		line += " (" + safetext.List(e.Nodes, model.MaxListed) + ")"
	}
	if line += ", as " + e.Reason; e.Source != "" {
		line += " (" + e.Source + ")"
	}
	return line
}

// laterWaves counts what a list of the first waves leaves out, or returns "".
func laterWaves(waves [][]string, limit int) string {
	if len(waves) <= limit {
		return ""
	}
	return safetext.Count(len(waves)-limit, "more wave") + " with " +
		safetext.Count(len(slices.Concat(waves[limit:]...)), "node")
}
