package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/cli/argocd"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source"
)

const (
	unknownRepository = "https://git.example.com/CHANGE-ME.git"
	// autoscalerTimeout keeps an unreachable cluster in the kubeconfig from blocking a command that works without one.
	autoscalerTimeout = 5 * time.Second
)

type argoCDOptions struct {
	input argocd.Input
	// source holds what the flags override.
	source argocd.Source
	conn   *connection
	notes  []string
}

func newArgoCDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "argocd PATH",
		Short: "Print an Argo CD Application that stays Synced on those files",
		Long: `Print an Argo CD Application for a file, a directory or a kustomization. It does not take
replaced tokens, an autoscaler's counts, updated boot images or the rollout guard's pause for
drift, and it never prunes.

The repository and the path come from the Git checkout around PATH. If a cluster is
configured, its MachineAutoscalers are read. -n is the namespace of the Application.`,
		Example: `  daytwo argocd clusters/prod | oc apply -f -
  daytwo argocd clusters/prod --ignore-differences --revision main`,
		Args: cobra.ExactArgs(1),
	}
	o := &argoCDOptions{conn: addConnection(cmd)}
	out := addOutput(cmd, "yaml", "json")
	flags := cmd.Flags()
	flags.BoolVar(&o.input.LocalDiff, "ignore-differences", false,
		"list the paths that hold tokens, for an Argo CD without server-side diff")
	flags.StringSliceVar(&o.input.Autoscaled, "autoscaled", nil,
		"further MachineSets whose replicas an autoscaler decides")
	flags.StringSliceVar(&o.input.Guarded, "guarded", nil,
		"MachineConfigPools whose RolloutPolicy is not in these files")
	flags.BoolVar(&o.input.GitOwnsImages, "git-owns-images", false,
		"apply the boot images in Git, where the Machine Config Operator updates none")
	flags.StringVar(&o.input.Name, "name", "nodes", "name of the Application")
	flags.StringVar(&o.input.Project, "project", "default", "Argo CD project")
	flags.StringVar(&o.source.RepoURL, "repo", "", "URL of the repository (default: the remote origin)")
	flags.StringVar(&o.source.TargetRevision, "revision", "HEAD", "branch, tag or commit to follow")
	flags.StringVar(&o.source.Path, "path", "", "directory in the repository (default: that of PATH)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		app, err := o.application(cmd, args[0])
		if err != nil {
			return err
		}
		for _, note := range o.notes {
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "Note: "+safetext.Line(note))
		}
		return writeApplication(cmd.OutOrStdout(), app, out.format)
	}
	return cmd
}

func (o *argoCDOptions) application(cmd *cobra.Command, path string) (argocd.Application, error) {
	var err error
	if faults := validation.IsDNS1123Subdomain(o.input.Name); len(faults) > 0 {
		return argocd.Application{}, fmt.Errorf("--name %q: %s", o.input.Name, strings.Join(faults, "; "))
	}
	var unseen []object.Unseen
	if o.input.Objects, unseen, err = source.NewReader(source.Options{Stdin: cmd.InOrStdin()}).Objects(cmd.Context(),
		path); err != nil {
		return argocd.Application{}, err
	}
	for _, part := range unseen {
		o.notes = append(o.notes,
			fmt.Sprintf("%s: %s cannot be read here, so the Application has no rule for its objects",
				part.Source, part.Name))
	}
	if len(o.input.Objects)+len(unseen) == 0 {
		return argocd.Application{}, fmt.Errorf("%s holds no objects", path)
	}
	if err := errors.Join(o.findSource(path), o.findAutoscalers(cmd.Context())); err != nil {
		return argocd.Application{}, err
	}
	o.input.Namespace = cmp.Or(o.conn.namespaceFlag(), "openshift-gitops")
	app, notes, err := argocd.Make(o.input)
	o.notes = append(o.notes, notes...)
	return app, err
}

func (o *argoCDOptions) findSource(path string) error {
	from := argocd.Source{Path: "."}
	if path != source.Stdin {
		var err error
		if from, err = argocd.SourceOf(path); err != nil {
			return err
		}
	}
	from.RepoURL = cmp.Or(argocd.WithoutCredentials(o.source.RepoURL), from.RepoURL, unknownRepository)
	from.Path, from.TargetRevision = cmp.Or(o.source.Path, from.Path), o.source.TargetRevision
	if from.RepoURL == unknownRepository {
		o.notes = append(o.notes,
			"no Git remote named origin was found, so spec.source is a placeholder; give --repo and --path")
	}
	o.input.Source = from
	return nil
}

// findAutoscalers adds the MachineSets that the cluster autoscales. A failed read is an error only if the command line
// names the cluster.
func (o *argoCDOptions) findAutoscalers(ctx context.Context) error {
	autoscalers, err := o.listAutoscalers(ctx)
	switch {
	case err != nil && o.conn.given():
		return fmt.Errorf("listing MachineAutoscalers: %w", err)
	case err != nil:
		o.notes = append(o.notes, "no cluster was read, so only the MachineAutoscalers in the files are known; "+
			"name other autoscaled sets with --autoscaled")
		return nil
	}
	o.input.ClusterRead = true
	for _, autoscaler := range autoscalers {
		target := object.StringAt(autoscaler.Object, "spec", "scaleTargetRef", "name")
		o.input.Autoscaled = append(o.input.Autoscaled, target)
	}
	return nil
}

func (o *argoCDOptions) listAutoscalers(ctx context.Context) ([]unstructured.Unstructured, error) {
	if !o.conn.given() {
		o.conn.overrides.Timeout = autoscalerTimeout.String()
	}
	c, err := o.conn.client()
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("autoscaling.openshift.io/v1beta1")
	list.SetKind("MachineAutoscalerList")
	if err := c.List(ctx, list, client.InNamespace(cluster.MachineNamespace)); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return list.Items, nil
}

func writeApplication(w io.Writer, app argocd.Application, format string) error {
	if format == "json" {
		return writeJSON(w, app)
	}
	text, err := yaml.Marshal(app)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
