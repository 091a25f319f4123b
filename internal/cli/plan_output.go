package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/daytwo-dev/daytwo/internal/operator/version"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/view"
)

// planFormats are the values of plan's -o.
var planFormats = []string{"text", "markdown", "json", "sarif", "codequality", "github"}

// reports is the value of --report.
type reports []report

type report struct{ format, file string }

func addReports(cmd *cobra.Command) *reports {
	r := &reports{}
	cmd.Flags().Var(r, "report", "also write the plan in another of -o's formats, as in markdown=plan.md (repeatable)")
	return r
}

func (r *reports) String() string { return "" }

func (r *reports) Type() string { return "format=file" }

func (r *reports) Set(text string) error {
	format, file, _ := strings.Cut(text, "=")
	switch {
	case !slices.Contains(planFormats, format) || file == "":
		return fmt.Errorf("write FORMAT=FILE, with a format from %s", strings.Join(planFormats, ", "))
	case slices.ContainsFunc(*r, func(other report) bool { return other.file == file }):
		return errors.New("another report goes to that file")
	}
	*r = append(*r, report{format, file})
	return nil
}

// write prints the plans, and writes the reports. It uses the fleet views unless there is one cluster and no --fleet.
func (f *planFlags) write(out io.Writer, fleet plan.Fleet) error {
	if len(fleet.Clusters) == 1 && f.fleet == "" {
		return f.writeAll(out, func(w io.Writer, format string) error {
			return f.writeOne(w, format, fleet.Clusters[0])
		})
	}
	return f.writeAll(out, func(w io.Writer, format string) error {
		switch format {
		case "text":
			return view.FleetText(w, fleet, textOptions(w))
		case "markdown":
			return view.FleetMarkdown(w, fleet)
		case "json":
			return writeJSON(w, fleet)
		}
		return f.writeFindings(w, format, fleet.Clusters)
	})
}

// writeFailure reports that no plan was made, so that a pull request does not keep the verdict of an earlier commit.
func (f *planFlags) writeFailure(out io.Writer, cause error) error {
	return f.writeAll(out, func(w io.Writer, format string) error {
		return f.writeOne(w, format, plan.Member{Error: cause.Error()})
	})
}

func (f *planFlags) writeAll(out io.Writer, write func(w io.Writer, format string) error) error {
	err := write(out, f.output.format)
	for _, r := range *f.reports {
		var text bytes.Buffer
		//nolint:gosec // A report is for others to read.
		err = errors.Join(err, write(&text, r.format), os.WriteFile(r.file, text.Bytes(), 0o644))
	}
	return err
}

// writeOne prints one cluster's plan. If the plan failed, it prints nothing in the text and JSON formats.
func (f *planFlags) writeOne(out io.Writer, format string, m plan.Member) error {
	if len(f.paths) > 0 {
		// A cluster planned from paths has no configured name. The plan may still have the name that the cluster
		// reports.
		m.Name = ""
	}
	switch {
	case format == "markdown" && m.Plan == nil:
		return view.FailureMarkdown(out, m)
	case !slices.Contains([]string{"text", "markdown", "json"}, format):
		return f.writeFindings(out, format, []plan.Member{m})
	case m.Plan == nil:
		return nil
	case format == "json":
		return writeJSON(out, m.Plan)
	}
	named := *m.Plan
	named.Cluster.Name = cmp.Or(named.Cluster.Name, m.Name)
	if format == "markdown" {
		return view.Markdown(out, named)
	}
	return view.Text(out, named, textOptions(out))
}

func (f *planFlags) writeFindings(out io.Writer, format string, members []plan.Member) error {
	options := view.FindingOptions{Locate: f.newLocator().locate}
	for _, effect := range f.failOn {
		options.FailOn = append(options.FailOn, plan.Disruption(effect))
	}
	findings := view.Findings(members, options)
	switch format {
	case "sarif":
		return writeJSON(out, view.SARIF(findings, version.String()))
	case "codequality":
		return writeJSON(out, view.CodeQuality(findings))
	}
	return view.GitHubCommands(out, findings)
}

func textOptions(out io.Writer) view.TextOptions {
	file, ok := out.(*os.File)
	return view.TextOptions{
		Color: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
}
