package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/checkout"
)

// syncCommand is the flags of daytwo sync.
type syncCommand struct {
	conn          *connection
	out           *output
	dir           string
	files         gitsync.Files
	gate          guard.Gate
	limit, config string
	check, render bool
}

func newSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Make one Git sync run from a local checkout",
		Long: `Make one Git sync run from a local checkout, as yourself, with the operator's code.

The checkout holds either variables (--config-path, --vars) or plain manifests
(--path). Nothing outside --dir is read, and nothing is pruned. --check also
lists what the configuration that applies these files has yet to prune.

Exits with 2 if --check finds a difference, or --max-disruption holds the run.`,
		Example: `  daytwo sync --path clusters/prod --check
  daytwo sync --config-path vars/prod.yml --render -o json`,
		Args: cobra.NoArgs,
	}
	s := &syncCommand{conn: addConnection(cmd), out: addOutput(cmd, "text", "json", "yaml")}
	flags := cmd.Flags()
	flags.StringVar(&s.dir, "dir", ".", "the root of the checkout")
	flags.StringArrayVar(&s.files.ConfigPath, "config-path", nil,
		"a variable file or directory below --dir; may be repeated")
	flags.StringVar(&s.files.Vars, "vars", "", "variables, as a YAML or JSON mapping")
	flags.StringVar(&s.files.Path, "path", "", "a directory of manifests, a kustomization or a chart, below --dir")
	flags.StringVar(&s.limit, "max-disruption", "",
		"apply nothing if nodes would need more than this: none, drain or reboot")
	flags.StringSliceVar(&s.gate.Harmless, "harmless", nil,
		"further kinds that cannot affect nodes: Kind, Kind.group or *.group")
	flags.StringVar(&s.config, "configuration", "", "write as the field manager of this configuration, "+
		"as NAMESPACE/NAME (default: the one that applied each object)")
	flags.BoolVar(&s.check, "check", false, "print the differences, and write nothing")
	flags.BoolVar(&s.render, "render", false, "print the objects, Secrets included, and contact no cluster")
	cmd.MarkFlagsMutuallyExclusive("check", "render")
	cmd.RunE = s.run
	return cmd
}

func (s *syncCommand) run(cmd *cobra.Command, _ []string) error {
	root, err := s.openCheckout()
	if err != nil {
		return err
	}
	defer root.Close()
	if err := s.validate(cmd); err != nil {
		return err
	}
	site := s.site(cmp.Or(s.conn.namespaceFlag(), "default"))
	if s.render {
		output, err := gitsync.Render(cmd.Context(), root.FS(), s.files, site)
		if err != nil {
			return err
		}
		return s.printRendered(cmd, output)
	}
	runner, err := s.connect()
	if err != nil {
		return err
	}
	site.Namespace, site.Server, site.Cluster = runner.Namespace, runner.Config.Host, runner.Client
	output, err := gitsync.Render(cmd.Context(), root.FS(), s.files, site)
	if err != nil {
		return err
	}
	result, err := runner.Run(cmd.Context(), gitsync.Request{
		Output: output, Check: s.check, Gate: s.gate, Path: s.files.Path,
	})
	return s.report(cmd, result, err)
}

// site returns the settings for rendering the checkout, without a cluster.
func (s *syncCommand) site(namespace string) gitsync.RenderEnv {
	return gitsync.RenderEnv{
		Namespace: namespace, Dir: s.dir, Environ: os.Environ(),
		CommitTime: sync.OnceValue(func() time.Time { return commitTime(s.dir) }),
	}
}

// commitTime returns the time of the commit that is checked out around dir, or the zero time if there is none.
func commitTime(dir string) time.Time {
	if root, found := checkout.Enclosing(dir); found {
		if repository, err := checkout.Open(root); err == nil {
			if head, err := repository.Resolve("HEAD"); err == nil {
				return head.Time()
			}
		}
	}
	return time.Time{}
}

// openCheckout opens --dir and makes the file flags relative to it. It also accepts paths relative to the working
// directory, as shell completion produces.
func (s *syncCommand) openCheckout() (root *os.Root, err error) {
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return nil, err
	}
	if root, err = os.OpenRoot(s.dir); err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	relative := func(name string) string {
		if _, err := root.Lstat(name); err == nil || name == "" {
			return filepath.ToSlash(name)
		}
		absolute, absErr := filepath.Abs(name)
		if inside, err := filepath.Rel(s.dir, absolute); absErr == nil && err == nil && filepath.IsLocal(inside) {
			name = inside
		}
		return filepath.ToSlash(name)
	}
	s.files.Path = relative(s.files.Path)
	for i, name := range s.files.ConfigPath {
		s.files.ConfigPath[i] = relative(name)
	}
	return root, nil
}

func (s *syncCommand) validate(cmd *cobra.Command) (err error) {
	if s.out.format == "yaml" && !s.render {
		return errors.New("-o yaml needs --render")
	}
	// An empty value, as from a variable that is not set, must not turn the gate off.
	if cmd.Flags().Changed("max-disruption") {
		if s.gate.Limit, err = guard.ParseLimit(s.limit); err != nil {
			return fmt.Errorf("--max-disruption: %w", err)
		}
	}
	if s.config != "" && strings.Count(s.config, "/") != 1 {
		return errors.New("--configuration: write it as NAMESPACE/NAME")
	}
	if s.files.Path == "" && len(s.files.ConfigPath) == 0 && s.files.Vars == "" {
		printWarnings(cmd.ErrOrStderr(), "none of --path, --config-path and --vars is given")
	}
	return s.files.Validate()
}

func (s *syncCommand) connect() (runner *gitsync.Runner, err error) {
	runner = &gitsync.Runner{Clock: clock.RealClock{}}
	if namespace, name, given := strings.Cut(s.config, "/"); given {
		runner.Manager = gitsync.ManagerOf(namespace, name)
	}
	if runner.Config, err = s.conn.restConfig(); err != nil {
		return nil, err
	}
	if runner.Namespace, err = s.conn.namespace(); err != nil {
		return nil, err
	}
	runner.Client, err = s.conn.client()
	return runner, err
}

func (s *syncCommand) printRendered(cmd *cobra.Command, output *gitsync.Output) error {
	if p := output.Provision; p != nil {
		printWarnings(cmd.ErrOrStderr(), p.Warnings...)
		printWarnings(cmd.ErrOrStderr(), p.OmittedNotes()...)
	}
	list := output.List()
	if s.out.format == "json" {
		return writeJSON(cmd.OutOrStdout(), list)
	}
	text, err := yaml.Marshal(list)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

func (s *syncCommand) report(cmd *cobra.Command, result gitsync.Result, runErr error) error {
	printWarnings(cmd.ErrOrStderr(), result.Warnings...)
	summary := gitsync.Summarize(result, s.check, runErr)
	var err error
	if s.out.format == "json" {
		err = writeJSON(cmd.OutOrStdout(), summary)
	} else {
		err = summary.Text(cmd.OutOrStdout())
	}
	switch {
	case runErr != nil || err != nil:
		return errors.Join(runErr, err)
	case result.Hold != nil && len(result.Hold.Effects) > 0:
		return gateFailure(fmt.Sprintf("Nothing %s applied: --max-disruption %s does not allow %s.",
			safetext.Plural(len(result.Written)+1, "was", "more was"), s.gate.Limit, result.Hold.Reasons()))
	case s.check && len(result.Changes) > 0:
		return gateFailure("The cluster differs from the files.")
	}
	return nil
}

func printWarnings(stderr io.Writer, warnings ...string) {
	for _, warning := range warnings {
		_, _ = fmt.Fprintln(stderr, "Warning: "+safetext.Line(mask.Text(warning)))
	}
}
