package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

// maxChanges is how many of a rollout's differences are shown. An upgrade has hundreds, and JSON has them all.
const maxChanges = 20

// outline is a page that also supports nested lists.
type outline interface {
	page
	// link writes one cause of a chain at a depth, counted from 0, followed by its detail lines.
	link(depth int, text string, more ...string)
	commands(lines []string)
}

func (t *textPage) link(depth int, text string, more ...string) {
	indent := strings.Repeat("  ", depth+1)
	t.line(plain, indent+"* ", text)
	for _, line := range more {
		t.line(faint, indent+"  ", line)
	}
}

func (t *textPage) commands(lines []string) {
	for _, line := range lines {
		t.line(bold, "      ", line)
	}
}

func (m *markdownPage) link(depth int, text string, more ...string) {
	if !m.inList {
		m.WriteString("\n")
	}
	m.inList = true
	indent := strings.Repeat("  ", depth)
	m.WriteString(indent + "- " + inline(text) + "\n")
	for _, line := range more {
		m.WriteString(indent + "  - " + inline(line) + "\n")
	}
}

func (m *markdownPage) commands(lines []string) {
	if len(lines) > 0 {
		m.code("sh", strings.Join(mapped(lines, safetext.Line), "\n"))
	}
}

func mapped[T any](values []T, text func(T) string) []string {
	lines := make([]string, len(values))
	for i, value := range values {
		lines[i] = text(value)
	}
	return lines
}

// ExplanationText writes explanations for a terminal. The first line is the verdict.
func ExplanationText(w io.Writer, r explain.Report, options TextOptions) error {
	return asText(w, r.Verdict, options, func(out outline) { layOutReport(r, out) })
}

// ExplanationMarkdown writes explanations for a ticket or a chat. Like Markdown, it shows no contents from the cluster.
func ExplanationMarkdown(w io.Writer, r explain.Report) error {
	return asMarkdown(w, r.Verdict, func(out outline) { layOutReport(r, out) })
}

// HistoryText writes a pool's rollouts for a terminal.
func HistoryText(w io.Writer, h explain.History, options TextOptions) error {
	return asText(w, h.Verdict, options, func(out outline) { layOutHistory(h, out) })
}

// HistoryMarkdown is HistoryText in Markdown, without contents.
func HistoryMarkdown(w io.Writer, h explain.History) error {
	return asMarkdown(w, h.Verdict, func(out outline) { layOutHistory(h, out) })
}

func asText(w io.Writer, verdict string, options TextOptions, layOut func(outline)) error {
	out := &textPage{color: options.Color}
	out.line(bold, "", verdict)
	layOut(out)
	_, err := io.WriteString(w, out.String())
	return err
}

func asMarkdown(w io.Writer, verdict string, layOut func(outline)) error {
	out := &markdownPage{unbounded: true}
	out.line("## ", verdict)
	layOut(out)
	_, err := io.WriteString(w, out.String())
	return err
}

func layOutReport(r explain.Report, out outline) {
	layOutSource(r.Basis, out)
	for _, e := range r.Explanations {
		if e.Summary != r.Verdict {
			out.title(e.Summary)
		}
		if len(e.Causes) > 0 {
			out.heading(cmp.Or(map[explain.Level]string{explain.Working: "Now", explain.OK: "Worth knowing"}[e.Level],
				"Why"))
			layOutChain(e.Causes, 0, out)
		}
		layOutRemedies(e.Causes, out)
		if len(e.Notes) > 0 {
			out.heading("Notes")
		}
		for _, note := range e.Notes {
			out.link(0, note)
		}
		for _, change := range e.Rollouts {
			out.heading(change.Title)
			layOutRollout(change, out, change.Summary)
		}
	}
	layOutGaps(r.Basis, out)
}

func layOutSource(b explain.Basis, out outline) {
	if !b.TakenAt.IsZero() {
		out.paragraph("This is cluster " + cmp.Or(b.Cluster, "(unnamed)") + " as it was at " +
			explain.FormatTime(b.TakenAt) + ".")
	}
}

func layOutGaps(b explain.Basis, out outline) {
	if len(b.Gaps) > 0 {
		out.heading("What could not be read")
	}
	for _, gap := range b.Gaps {
		out.link(0, gap)
	}
}

func layOutChain(causes []explain.Cause, depth int, out outline) {
	for _, cause := range causes {
		more := slices.Clone(cause.Details)
		if cause.Quote != "" {
			more = append(more, "Reported: "+cause.Quote)
		}
		out.link(depth, cause.Text, more...)
		layOutChain(cause.Causes, depth+1, out)
	}
}

// withRemedies returns the causes that have remedies, the deepest first, and each set of remedies once.
func withRemedies(causes, found []explain.Cause) []explain.Cause {
	for _, cause := range causes {
		found = withRemedies(cause.Causes, found)
		same := func(other explain.Cause) bool {
			return slices.EqualFunc(cause.Remedies, other.Remedies, func(a, b explain.Remedy) bool {
				return a.Text == b.Text && slices.Equal(a.Commands, b.Commands)
			})
		}
		if len(cause.Remedies) > 0 && !slices.ContainsFunc(found, same) {
			found = append(found, cause)
		}
	}
	return found
}

func layOutRemedies(causes []explain.Cause, out outline) {
	causes = withRemedies(causes, nil)
	for _, cause := range causes {
		if len(causes) == 1 {
			out.heading("What to do")
		} else {
			out.heading("What to do, as " + safetext.Truncate(cause.Text, 120))
		}
		for _, remedy := range cause.Remedies {
			out.link(0, strings.TrimSuffix(remedy.Text, ".")+safetext.Plural(min(len(remedy.Commands), 1), ":", "."))
			out.commands(remedy.Commands)
		}
	}
}

func layOutHistory(h explain.History, out outline) {
	layOutSource(h.Basis, out)
	for _, r := range h.Rollouts {
		out.heading(r.Summary)
		layOutRollout(r, out, "")
	}
	if h.More {
		out.title("There are older ones")
		out.paragraph("A higher --limit lists them, but for those that a snapshot has left out.")
	}
	layOutGaps(h.Basis, out)
}

func layOutRollout(r explain.Rollout, out outline, summary string) {
	configs := r.To
	if len(r.From) > 0 {
		configs = r.From[0] + " to " + r.To
	}
	if summary == "" {
		out.link(0, configs, slices.Concat(nodeTimes(r), r.Notes)...)
	} else {
		out.link(0, summary, slices.Concat([]string{configs}, nodeTimes(r), r.Notes)...)
	}
	for _, change := range limited(r.Changes, maxChanges) {
		cause := model.Cause{Subject: change.Subject, Op: change.Op, Diff: change.Diff}
		line := difference(cause)
		if len(change.Actions) > 0 {
			line += ": " + model.DescribeActions(2, change.Actions, slices.Contains(change.Actions, mco.Drain))
		}
		out.link(0, line,
			slices.Concat(mapped(change.Origins, func(o explain.Origin) string { return o.Text }), change.Details)...)
		out.diff(cause, all)
	}
	if n := len(r.Changes) - maxChanges; n > 0 {
		out.link(0, "… and "+safetext.Count(n, "more change")+"; -o json has them all")
	}
}

// nodeTimes sums up what the operator has measured.
func nodeTimes(r explain.Rollout) []string {
	nodes := slices.DeleteFunc(slices.Clone(r.NodeTimes), func(node rollout.NodeUpdate) bool {
		return node.End.IsZero() || node.Inexact
	})
	if len(nodes) == 0 {
		return nil
	}
	took := func(node rollout.NodeUpdate) time.Duration { return node.End.Sub(node.Start) }
	slices.SortStableFunc(nodes, func(a, b rollout.NodeUpdate) int { return cmp.Compare(took(a), took(b)) })
	median, slowest := nodes[len(nodes)/2], nodes[len(nodes)-1]
	return []string{fmt.Sprintf("A node took %s (median of %d); the slowest was %s, with %s.",
		duration.HumanDuration(took(median)), len(nodes), slowest.Name, duration.HumanDuration(took(slowest)))}
}
