package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

const (
	// maxParallelReads bounds memory, as an explanation holds all pods of its cluster.
	maxParallelReads = 16
	maxRowMessage    = 160
)

// A Target is a cluster of a fleet. Connect returns once its API server has answered.
type Target struct {
	Name    string
	Connect func(context.Context) (Source, error)
}

// A Row is the state of one cluster of a fleet.
type Row struct {
	Name  string `json:"name"`
	Level Level  `json:"level"`
	// Summary is the first line of the cluster's own status, or Unreachable.
	Summary string `json:"summary"`
	// Error says why it is unreachable, and Report is nil then.
	Error  string  `json:"error,omitempty"`
	Report *Report `json:"report,omitempty"`
}

// A Fleet is the state of several clusters, problems first.
type Fleet struct {
	Clusters []Row `json:"clusters"`
}

// GatherFleet reads all clusters. Each has the timeout to connect, and the same again to be read. A cluster that does
// not answer uses none of the maxParallelReads slots.
func GatherFleet(ctx context.Context, targets []Target, timeout time.Duration) Fleet {
	rows, slots := make([]Row, len(targets)), make(chan struct{}, maxParallelReads)
	var group sync.WaitGroup
	for i, target := range targets {
		group.Go(func() {
			var report Report
			source, err := withTimeout(ctx, timeout, target.Connect)
			if err == nil {
				slots <- struct{}{}
				report, err = withTimeout(ctx, timeout, func(ctx context.Context) (Report, error) {
					return Gather(ctx, source)
				})
				<-slots
			}
			rows[i] = rowOf(target.Name, report, err)
		})
	}
	group.Wait()
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(a.Level.Compare(b.Level), cmp.Compare(a.Name, b.Name)) })
	return Fleet{Clusters: rows}
}

// withTimeout abandons work that outlasts the timeout, as discovery and credential plugins ignore the context.
func withTimeout[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func rowOf(name string, report Report, err error) Row {
	if err != nil {
		return Row{Name: name, Level: Problem, Summary: "Unreachable", Error: mask.Text(err.Error())}
	}
	row := Row{Name: name, Level: OK, Summary: summary(report), Report: &report}
	if report.Fault() != "" {
		row.Level = Problem
	} else if len(report.Items) > 0 {
		row.Level = report.Items[0].Level
	}
	return row
}

// Fault says why the fleet fails a check, or returns "".
func (f Fleet) Fault() string {
	if n := f.count(Problem); n > 0 {
		return fmt.Sprintf("%d of %s %s a problem", n, safetext.Count(len(f.Clusters), "cluster"),
			safetext.Plural(n, "has", "have"))
	}
	return ""
}

func (f Fleet) count(level Level) (n int) {
	for _, row := range f.Clusters {
		if row.Level == level {
			n++
		}
	}
	return n
}

// FleetText renders a fleet for a terminal: each cluster's summary, and the most urgent thing in it.
func FleetText(f Fleet) string {
	var tally []string
	for _, kind := range []struct {
		Level
		words string
	}{{Problem, "with a problem"}, {Waiting, "waiting"}, {Working, "under way"}, {OK, "well"}} {
		if n := f.count(kind.Level); n > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", n, kind.words))
		}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\n", safetext.Count(len(f.Clusters), "cluster"), strings.Join(tally, ", "))
	var nameWidth, summaryWidth int
	for _, row := range f.Clusters {
		nameWidth = max(nameWidth, min(utf8.RuneCountInString(safetext.Line(row.Name)), maxNameWidth))
		summaryWidth = max(summaryWidth, len(row.Summary))
	}
	for _, row := range f.Clusters {
		line := fmt.Sprintf("%s %-*s  %-*s  %s", marks[row.Level], nameWidth, safetext.Line(row.Name), summaryWidth,
			row.Summary, row.worst())
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

func (r Row) worst() string {
	switch {
	case r.Report == nil:
		return safetext.Line(r.Error)
	case r.Level == OK:
		return ""
	case len(r.Report.Items) == 0 || r.Report.Items[0].Level != r.Level:
		return safetext.Line(r.Report.Fault())
	}
	item := r.Report.Items[0]
	message, _, _ := strings.Cut(strings.TrimSpace(item.Message), "\n")
	text := title(item) + ": " + safetext.Truncate(safetext.Line(cmp.Or(message, item.State)), maxRowMessage)
	if !item.Since.IsZero() {
		text += " (since " + explain.FormatTime(item.Since) + ")"
	}
	return text
}
