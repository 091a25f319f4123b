package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source"
)

// planFlags is the command line of plan.
type planFlags struct {
	paths, base, clusters []string
	snapshot, version     string
	baseRef, fleet        string
	libraryNamespace      string
	upgrade               string
	failOn, harmless      []string
	maxAge                age
	showSecrets, fetch    bool
	conn                  *connection
	output                *output
	reports               *reports
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Say which nodes a change will reboot, drain, degrade, create or delete",
		Long: `Say what applying PATH will do to the cluster's nodes, and why. PATH is a file, a directory,
a kustomization, a Helm chart, or - for standard input. Argo CD Applications, Flux objects, ACM
policies and Hive SyncSets in it are followed to what they deliver. With no PATH, the clusters of
.daytwo.yaml are planned. Nothing is written to the cluster.

The cluster comes from the kubeconfig, or from --snapshot. With a base and neither a snapshot nor
a connection flag, no cluster is contacted, and the nodes are taken to run the base.`,
		Example: `  # Against the cluster that you are logged in to
  daytwo plan chrony.yaml

  # The clusters of .daytwo.yaml, which daytwo init writes
  daytwo plan --base-ref origin/main

  # What happens if we upgrade now?
  daytwo plan --upgrade 4.22.1

  # One directory in a pull request, without credentials
  daytwo plan clusters/prod --snapshot prod.json --base-ref origin/main -o markdown --fail-on degrade,delete`,
	}
	f := &planFlags{conn: addConnection(cmd), output: addOutput(cmd, planFormats...), reports: addReports(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.snapshot, "snapshot", "", snapshotUsage)
	flags.Var(&f.maxAge, "max-snapshot-age", "refuse a snapshot that is older, such as 36h or 7d")
	flags.StringArrayVar(&f.base, "base", nil,
		"the previous state of the files; what this `path` has and PATH lacks is deleted (repeatable)")
	flags.StringVar(&f.baseRef, "base-ref", "", "take the base from the same paths at this Git `ref`")
	flags.StringVar(&f.version, "openshift-version", "",
		"follow the rules of this `release`, such as 4.18, instead of the cluster's")
	flags.StringVar(&f.upgrade, "upgrade", "",
		"plan the upgrade to this `release`, such as 4.22.1, and say what would block it; needs no PATH")
	flags.StringSliceVar(&f.failOn, "fail-on", nil,
		"exit with 2 on any of these `effects`: reboot, drain, degrade, delete, unknown")
	flags.StringSliceVar(&f.harmless, "harmless", nil,
		"more `kinds` that cannot affect nodes: Kind, Kind.group or *.group")
	flags.BoolVar(&f.showSecrets, "show-secrets", false, "show URL credentials and files that are not world-readable")
	flags.StringVar(&f.fleet, "fleet", "", "plan every cluster that this `file` lists")
	flags.StringSliceVar(&f.clusters, "cluster-name", nil,
		"plan only the clusters of these `names`, of .daytwo.yaml or --fleet")
	flags.StringVar(&f.libraryNamespace, "jsonnet-library-namespace", "",
		"the `namespace` of ManagedResources' shared libraries, if it is not the operator's")
	flags.BoolVar(&f.fetch, "fetch", false,
		"read remote bases, charts and other repositories, with your own credentials, and cache them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.paths = args
		fleet, err := f.run(cmd)
		if err != nil {
			return errors.Join(err, f.writeFailure(cmd.OutOrStdout(), err))
		}
		if err := f.write(cmd.OutOrStdout(), fleet); err != nil {
			return err
		}
		return f.resultError(fleet)
	}
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command) (plan.Fleet, error) {
	if err := f.validate(cmd); err != nil {
		return plan.Fleet{}, err
	}
	options := source.Options{
		Stdin:    cmd.InOrStdin(),
		Harmless: func(obj object.Manifest) bool { return plan.HarmlessWith(f.harmless, obj.Unstructured) },
	}
	options.AgainstCommit = f.baseRef != ""
	if f.fetch {
		cache, err := os.UserCacheDir()
		if err != nil {
			return plan.Fleet{}, fmt.Errorf("--fetch needs a directory for its cache: %w", err)
		}
		options.CacheDir = filepath.Join(cache, "daytwo")
	}
	p := &planner{planFlags: f, cmd: cmd, reader: source.NewReader(options)}
	settings, err := p.readSettings()
	if err != nil {
		return plan.Fleet{}, err
	}
	targets, err := p.targets(settings)
	if err != nil {
		return plan.Fleet{}, err
	}
	p.singleTarget = len(targets) == 1
	members, err := p.planAll(cmd.Context(), targets)
	if err != nil {
		return plan.Fleet{}, err
	}
	p.warnOfUndelivered(cmd.Context(), settings, members)
	return plan.NewFleet(members), nil
}

// resultError returns the error that sets the exit status: a plan failed, or has an effect listed in --fail-on.
func (f *planFlags) resultError(fleet plan.Fleet) error {
	single := len(fleet.Clusters) == 1 && f.fleet == ""
	var failed, hit []string
	for _, member := range fleet.Clusters {
		if member.Plan == nil && single {
			return errors.New(member.Error)
		} else if member.Plan == nil {
			failed = append(failed, "cannot plan "+member.Name+": "+member.Error)
		} else if kinds := strings.Join(f.failing(*member.Plan), ", "); kinds != "" && single {
			hit = append(hit, kinds)
		} else if kinds != "" {
			hit = append(hit, member.Name+" ("+kinds+")")
		}
	}
	if len(failed) > 0 {
		return errors.New(strings.Join(failed, "\n"))
	}
	if len(hit) > 0 {
		return gateFailure("The plan fails on: " + strings.Join(hit, ", "))
	}
	return nil
}

func checkEffects(setting string, effects []string) error {
	for _, name := range effects {
		if !slices.Contains(plan.AllDisruptions, plan.Disruption(name)) {
			return fmt.Errorf("%s has no effect %q; choose from reboot, drain, degrade, delete, unknown", setting, name)
		}
	}
	return nil
}

func (f *planFlags) validate(cmd *cobra.Command) error {
	if err := checkEffects("--fail-on", f.failOn); err != nil {
		return err
	}
	// An unset variable in a CI job must not turn into a plan of something else.
	for _, name := range []string{"snapshot", "base-ref", "fleet", "openshift-version", "upgrade"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	stdin := slices.DeleteFunc(slices.Concat(f.paths, f.base), func(path string) bool { return path != source.Stdin })
	switch {
	case f.fleet != "" && (len(f.paths)+len(f.base) > 0 || f.snapshot != "" || f.conn.given()):
		return errors.New("--fleet takes each cluster's paths, base and snapshot from its file; give no PATH, " +
			"--base, --snapshot or connection flag")
	case len(f.clusters) > 0 && len(f.paths) > 0:
		return errors.New("give PATH or --cluster-name, not both")
	case len(f.base) > 0 && f.baseRef != "":
		return errors.New("give --base or --base-ref, not both")
	case f.snapshot != "" && f.conn.given():
		return errors.New("give --snapshot or connection flags, not both")
	case f.maxAge > 0 && f.snapshot == "" && len(f.paths) > 0:
		return errors.New("--max-snapshot-age needs --snapshot")
	case len(stdin) > 1:
		return errors.New("standard input can be read only once")
	}
	return f.validateUpgrade()
}

// failing returns the effects of --fail-on that the plan has.
func (f *planFlags) failing(p plan.Plan) []string {
	var hit []string
	for _, kind := range p.Disruptions() {
		if slices.Contains(f.failOn, string(kind)) {
			hit = append(hit, string(kind))
		}
	}
	return hit
}

// age is a positive duration that may also be given in days.
type age time.Duration

func (a *age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return duration.HumanDuration(time.Duration(*a))
}

func (a *age) Set(text string) error {
	unit := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, unit = days+"h", 24
	}
	parsed, err := time.ParseDuration(text)
	if *a = age(parsed * unit); err != nil || *a <= 0 {
		return errors.New("write a positive duration, such as 36h or 7d")
	}
	return nil
}
