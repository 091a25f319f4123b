package status

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

const (
	// maxSettled is how many OK items of one kind get a line each. Above that, they share one line.
	maxSettled = 6
	// maxNameWidth keeps one long name from pushing every row off the screen.
	maxNameWidth = 44
	barWidth     = 20
	// maxIdleNodes is how many of a rollout's finished nodes get a line each, and as many of those that wait.
	maxIdleNodes = 6
)

var marks = map[Level]string{Problem: "✗", Waiting: "…", Working: "▸", OK: "✓"}

// Text renders a report for a terminal. With bars, progress is drawn as well as counted, and rollouts go node by node.
func Text(report Report, bars bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n", summary(report))
	items := foldSettled(report.Items)
	var nameWidth, stateWidth int
	for _, item := range items {
		nameWidth = max(nameWidth, min(utf8.RuneCountInString(title(item)), maxNameWidth))
		stateWidth = max(stateWidth, utf8.RuneCountInString(safetext.Line(item.State)))
	}
	for i, item := range items {
		if i == 0 || items[i-1].Level != item.Level {
			b.WriteString("\n")
		}
		message, more, _ := strings.Cut(strings.TrimSpace(item.Message), "\n")
		if item.Level != OK && !item.Since.IsZero() {
			message = strings.TrimSpace(message + " (since " + explain.FormatTime(item.Since) + ")")
		}
		if item.TimeLeft != "" {
			message += "; " + item.TimeLeft
		}
		row := fmt.Sprintf("%s %-*s  %-*s  %s%s", marks[item.Level], nameWidth, title(item), stateWidth,
			safetext.Line(item.State),
			progress(item.Progress, bars), safetext.Line(message))
		b.WriteString(strings.TrimRight(row, " ") + "\n")
		writeIndented(&b, more)
		writeIndented(&b, safetext.Line(item.Explanation))
		for _, line := range nodeLines(item.Nodes, bars) {
			writeIndented(&b, line)
		}
		for _, detail := range item.Details {
			writeIndented(&b, detail)
		}
		if item.Remedy != "" {
			writeIndented(&b, "Remedy: "+item.Remedy)
		}
	}
	if report.Unexplained != "" {
		fmt.Fprintf(&b, "\nNo explanations, so what is under way may be blocked: %s\n",
			safetext.Line(report.Unexplained))
	}
	if len(report.Unread) > 0 {
		fmt.Fprintf(&b, "\nYou may not read: %s.\n", strings.Join(report.Unread, ", "))
	}
	return b.String()
}

// nodeLines describes the nodes that are updating or, if all is set, every node.
func nodeLines(nodes []NodeStep, all bool) []string {
	var lines []string
	counts, width := map[string]int{}, 0
	for _, node := range nodes {
		width = max(width, len(node.Name))
	}
	for i, node := range nodes {
		name, level := safetext.Line(node.Name),
			cmp.Or(map[string]Level{stepDone: OK, stepWaiting: Waiting, stepDegraded: Problem}[node.Step], Working)
		counts[node.Step]++
		switch beyond := counts[node.Step] - maxIdleNodes; {
		case !all && level == Working:
			lines = append(lines, "node "+name+" is "+node.Step)
		case !all:
		case beyond <= 0 || level == Working || level == Problem:
			lines = append(lines, fmt.Sprintf("%s %-*s  %s", marks[level], width, name, node.Step))
		case i+1 == len(nodes) || nodes[i+1].Step != node.Step:
			lines = append(lines,
				fmt.Sprintf("%s %-*s  %s", marks[level], width, fmt.Sprintf("%d more", beyond), node.Step))
		}
	}
	return lines
}

func summary(report Report) string {
	counts := map[Level]int{}
	for _, item := range report.Items {
		counts[item.Level]++
	}
	switch tally := explain.Tally(counts); {
	case tally != "":
		return tally
	case len(report.Unread) > 0:
		return "No problem in what you may read"
	case len(report.Items) == 0:
		return "Nothing of daytwo's is to be seen on this cluster"
	}
	return "All is well"
}

// foldSettled replaces the settled items of a kind that has many by their count.
func foldSettled(items []Item) []Item {
	settled := map[string]int{}
	for _, item := range items {
		if item.Level == OK {
			settled[item.Kind]++
		}
	}
	var result []Item
	folded := map[string]bool{}
	for _, item := range items {
		switch {
		case item.Level != OK || settled[item.Kind] <= maxSettled:
			result = append(result, item)
		case !folded[item.Kind]:
			folded[item.Kind] = true
			result = append(result, Item{
				Kind: item.Kind, Level: OK, State: "Settled",
				Message: fmt.Sprintf("%d of them; -o json lists each", settled[item.Kind]),
			})
		}
	}
	return result
}

func title(item Item) string {
	name := item.Name
	if item.Namespace != "" {
		name = item.Namespace + "/" + name
	}
	return safetext.Line(strings.TrimSpace(item.Kind + " " + name))
}

func progress(p *Progress, bar bool) string {
	if p == nil || p.Total <= 0 {
		return ""
	}
	if !bar {
		return fmt.Sprintf("[%d/%d] ", p.Done, p.Total)
	}
	filled := min(max(p.Done, 0), p.Total) * barWidth / p.Total
	return fmt.Sprintf("%s%s %d/%d  ", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		p.Done, p.Total)
}

func writeIndented(b *strings.Builder, text string) {
	for line := range strings.Lines(safetext.Block(text)) {
		b.WriteString(strings.TrimRight("    "+line, " \n") + "\n")
	}
}
