package view

import (
	"io"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// MaxCommentBytes keeps Markdown under the 65,536 characters of a GitHub
// comment, with room for what a CI job adds.
const MaxCommentBytes = 60_000

// details are levels of detail, tried in turn until the Markdown fits. The last has only the table.
var details = []detail{
	{rows: 30, pools: all, causes: 100, diffLines: 100, waves: 100, notes: 100},
	{rows: 30, pools: 30, causes: 30, diffLines: 30, waves: 30, notes: 30},
	{rows: 30, pools: 10, causes: 10, diffLines: 8, waves: 10, notes: 10},
	{rows: 30, pools: 5, causes: 3, waves: 3, notes: 3},
	{rows: 30, notes: 1},
	{rows: 30},
}

// maxUngroupedRows is how many clusters get a row each. Past that, those with the same verdict and reason share one.
const maxUngroupedRows = 10

// Markdown writes the plan as a pull request comment: the verdict, its reason, and the rest folded. It never shows
// contents that came from the cluster.
func Markdown(w io.Writer, p plan.Plan) error {
	members := []plan.Member{{Name: p.Cluster.Name, Plan: &p}}
	return fitComment(w, func(out *markdownPage, d detail) {
		if p.Quiet() {
			var about string
			if p.Cluster.SnapshotAge != "" {
				about = "Cluster " + p.Cluster.Name + ", from a snapshot that is " + p.Cluster.SnapshotAge + " old."
			}
			oneLine(out, p.Verdict, about)
			return
		}
		out.title(p.Verdict)
		if p.Cluster.Name == "" {
			out.paragraph(safetext.Truncate(reason(members[0]), 2*longestCell))
		} else {
			table(out, members, d)
		}
		if d.notes > 0 {
			out.fold("", func() { layOutPlan(p, out, d) })
		}
	})
}

// FailureMarkdown writes the comment for a plan that could not be made. It takes the place of an earlier verdict.
func FailureMarkdown(w io.Writer, failed plan.Member) error {
	return fitComment(w, func(out *markdownPage, d detail) {
		out.title("Not planned: the effect on nodes is not known")
		layOutGroup([]plan.Member{failed}, out, d)
	})
}

// FleetMarkdown writes the fleet's plans as one pull request comment.
func FleetMarkdown(w io.Writer, f plan.Fleet) error {
	var told []plan.Member
	for _, group := range f.Groups {
		told = append(told, withoutQuiet(group.Members)...)
	}
	return fitComment(w, func(out *markdownPage, d detail) {
		var about string
		if list := snapshots(f.Clusters); len(list) > 0 {
			about = "From snapshots: " + safetext.List(list, model.MaxListed) + "."
		}
		if len(told) == 0 && len(f.Groups) == 1 {
			oneLine(out, f.Groups[0].Verdict, "Planned for "+safetext.Count(len(f.Clusters), "cluster")+". "+about)
			return
		}
		out.title(f.Verdict)
		table(out, told, d)
		for _, group := range limited(f.Groups, d.rows) {
			if members := withoutQuiet(group.Members); len(members) > 0 && d.notes > 0 {
				out.fold(nameOf(members), func() { layOutGroup(members, out, d) })
			}
		}
		if about != "" {
			out.paragraph(about)
		}
	})
}

func oneLine(out *markdownPage, verdict, about string) {
	out.block(strings.TrimSpace("**" + inline(verdict) + ".** " + inline(about)))
}

func table(out *markdownPage, members []plan.Member, d detail) {
	type answer struct{ verdict, reason string }
	type row struct {
		answer
		names []string
	}
	var rows []row
	shared := map[answer]int{}
	for _, m := range members {
		a := answer{"Not planned", reason(m)}
		if m.Plan != nil {
			a.verdict = m.Plan.Verdict
		}
		if _, known := shared[a]; !known || len(members) <= maxUngroupedRows {
			shared[a], rows = len(rows), append(rows, row{answer: a})
		}
		rows[shared[a]].names = append(rows[shared[a]].names, m.Name)
	}
	if len(rows) == 0 {
		return
	}
	out.block("| Cluster | What happens | Why |\n|---|---|---|")
	for _, r := range limited(rows, d.rows) {
		out.row(safetext.List(r.names, model.MaxListed), r.verdict, r.reason)
	}
	rest := 0
	for _, r := range rows[min(len(rows), d.rows):] {
		rest += len(r.names)
	}
	if rest > 0 {
		out.paragraph("… and " + safetext.Count(rest, "more cluster") + ", which daytwo plan lists")
	}
}

// reason gives the first thing to look at, and counts the warnings that are folded away.
func reason(m plan.Member) string {
	if m.Plan == nil {
		return safetext.Lines(m.Error)[0]
	}
	text, warnings := firstReason(*m.Plan), m.Plan.Warnings
	if text == "" && m.Plan.Pending != nil {
		text = firstReason(onlyPending(*m.Plan))
	}
	if text == "" && len(warnings) > 0 {
		text = warnings[0].String()
	} else if text == "" && m.Plan.Pending != nil && len(onlyPending(*m.Plan).Warnings) > 0 {
		text = m.Plan.Pending.Condition + ": " + onlyPending(*m.Plan).Warnings[0].String()
	}
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(note plan.Note) bool { return note.String() == text })
	harmful := len(slices.DeleteFunc(slices.Clone(warnings), func(note plan.Note) bool { return !note.Harmful }))
	parts := []string{safetext.Truncate(text, longestCell-60)}
	if harmful > 0 {
		parts = append(parts, safetext.Count(harmful, "thing")+" that will hurt")
	}
	if n := len(warnings) - harmful; n > 0 {
		parts = append(parts, safetext.Count(n, "warning"))
	}
	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

// firstReason returns the reason for the plan's first effect, looking at pools first, as the verdict does.
func firstReason(p plan.Plan) string {
	for _, pool := range p.AffectedPools() {
		switch {
		case pool.Reason != "":
			return pool.Reason
		case len(pool.Causes) > 0:
			first := pool.Causes[0]
			text := difference(first)
			if len(first.From) > 0 {
				text += " by " + first.From[0]
			}
			if n := len(pool.Causes) - 1; n > 0 {
				text += ", and " + safetext.Count(n, "more cause")
			}
			return text
		case len(pool.Moves) > 0:
			return moveLine(pool.Moves[0])
		}
	}
	if len(p.Operators) > 0 {
		return p.Operators[0].Object + ": " + p.Operators[0].Reason
	}
	if len(p.MachineSets) > 0 {
		return setLine(p.MachineSets[0])
	}
	if notes := slices.Concat(p.Refused, p.Unknown); len(notes) > 0 {
		return notes[0].String()
	}
	return ""
}

// fitComment writes the fullest version that fits a comment.
func fitComment(w io.Writer, write func(*markdownPage, detail)) error {
	const shortened = "\nShortened to fit a comment; `daytwo plan` prints it all.\n"
	var out *markdownPage
	for i, d := range details {
		out = &markdownPage{}
		if write(out, d); i > 0 {
			out.WriteString(shortened)
		}
		if out.Len() <= MaxCommentBytes {
			_, err := io.WriteString(w, out.String())
			return err
		}
	}
	// The last level has no code blocks and no folds, so any line's end is a safe place to stop.
	text := out.String()[:MaxCommentBytes-len(shortened)]
	_, err := io.WriteString(w, text[:strings.LastIndexByte(text, '\n')+1]+shortened)
	return err
}
