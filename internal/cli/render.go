package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

type renderCommand struct {
	*templateRun
	out    *output
	inputs []string
	old    string
	diff   bool
}

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render FILE",
		Short: "Try the template of a ManagedResource or an Admission",
		Long: `Render the ManagedResource in FILE once in general, once for each interval, and
once for each object that a trigger watches. Nothing is written to the cluster.

An Admission or ClusterAdmission needs no cluster. It is asked about each object
or AdmissionReview of --input, and its libraries are those in FILE.`,
		Example: `  daytwo render resource.yaml
  daytwo render resource.yaml --input input.yaml   # needs no cluster
  daytwo render resource.yaml --diff
  daytwo render admission.yaml --input pod.yaml --as alice`,
		Args: cobra.ExactArgs(1),
	}
	r := &renderCommand{templateRun: newTemplateRun(cmd), out: addOutput(cmd, "yaml", "json")}
	cmd.Flags().StringArrayVarP(&r.inputs, "input", "I", nil,
		"take triggers, contexts and libraries from a file of collect-input, or an admission's requests; repeatable")
	cmd.Flags().StringVar(&r.old, "old", "", "for an admission, the objects before an update or a deletion")
	cmd.Flags().BoolVar(&r.diff, "diff", false,
		"show what applying would change, by a server-side dry run as the resource's service account")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := r.open(args[0]); err != nil {
			return err
		}
		defer r.pool.Close()
		if r.mr == nil {
			return r.tryAdmission(cmd.Context())
		}
		if r.old != "" {
			return fmt.Errorf(
				"--old is for an admission, and %s holds a ManagedResource; choose the admission with --name", args[0])
		}
		if r.diff || len(r.inputs) == 0 {
			if err := r.connect(); err != nil {
				return err
			}
		}
		if r.diff {
			return r.preview(cmd.Context())
		}
		return r.print(cmd.Context())
	}
	return cmd
}

// renderAll renders the files of --input, or else the cluster's live objects.
func (r *renderCommand) renderAll(ctx context.Context, use func(managedresource.View, jsonnet.Result) error) error {
	if len(r.inputs) == 0 {
		input, libraries, err := r.collect(ctx, r.config)
		if err != nil {
			return err
		}
		return r.renderEach(ctx, input, libraries, use)
	}
	for _, path := range r.inputs {
		var input managedresource.Input
		data, err := r.read(path)
		if err == nil {
			err = manifest.Decode(path, data, &input)
		}
		if err != nil {
			return err
		}
		libraries := managedresource.Files{Name: path, Texts: input.Libraries}
		if err := r.renderEach(ctx, &input, libraries, use); err != nil {
			if len(r.inputs) > 1 {
				err = fmt.Errorf("%w\nwith the input %s", err, path)
			}
			return err
		}
	}
	return nil
}

// rendered is one render for -o json.
type rendered struct {
	Trigger       string          `json:"trigger"`
	WatchResource watchedObject   `json:"watchResource,omitzero"`
	Result        json.RawMessage `json:"result"`
}

// watchedObject is spelt as in Espejote's comment line, where apiVersion is the bare version.
type watchedObject struct {
	Version   string `json:"apiVersion,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

func (r *renderCommand) print(ctx context.Context) error {
	renders := []rendered{}
	err := r.renderAll(ctx, func(view managedresource.View, result jsonnet.Result) error {
		one := rendered{Trigger: view.Trigger.Name, Result: result.JSON}
		if event := view.Trigger.Event; event != nil {
			kind := schema.FromAPIVersionAndKind(event.APIVersion, event.Kind)
			one.WatchResource = watchedObject{kind.Version, kind.Group, kind.Kind, event.Name, event.Namespace}
		}
		if r.out.format == "json" {
			renders = append(renders, one)
			return nil
		}
		return one.writeYAML(r.cmd.OutOrStdout())
	})
	if err != nil || r.out.format != "json" {
		return err
	}
	return writeJSON(r.cmd.OutOrStdout(), renders)
}

func (r rendered) writeYAML(w io.Writer) error {
	header := "---\n"
	if r.Trigger != "" {
		trigger, err := json.Marshal(struct {
			TriggerName   string
			WatchResource watchedObject
		}{r.Trigger, r.WatchResource})
		if err != nil {
			return err
		}
		header += "# Trigger: " + string(trigger) + "\n"
	}
	text, err := yaml.Marshal(r.Result)
	if err == nil {
		_, err = io.WriteString(w, header+string(text))
	}
	return err
}

// preview reads and writes as the resource's account, as the controller would.
func (r *renderCommand) preview(ctx context.Context) error {
	account := managedresource.AccountOf(r.mr)
	accounts, err := apply.NewAccounts(r.config, clock.RealClock{})
	if err == nil {
		err = accounts.Check(ctx, account)
	}
	if err != nil {
		return err
	}
	writer, err := accounts.Client(account, r.client.RESTMapper())
	if err != nil {
		return err
	}
	r.config, r.triedDeletion = accounts.Config(account), map[string]bool{}

	preview := managedresource.NewPreview(writer, r.client)
	var refusals []error
	seen := map[string]bool{}
	err = r.renderAll(ctx, func(view managedresource.View, result jsonnet.Result) error {
		if err := preview.Add(ctx, r.mr, view, result.JSON); err != nil && !seen[err.Error()] {
			seen[err.Error()] = true
			refusals = append(refusals, fmt.Errorf("%s%w", view.Trigger.Describe(), err))
		}
		return nil
	})
	var held []string
	// An input file covers only some of the renders, so pruning is previewed only without one.
	if err = errors.Join(errors.Join(refusals...), err); err == nil && len(r.inputs) == 0 {
		held, err = preview.Prune(ctx, r.mr)
	}
	for _, line := range held {
		r.note("Pruning waits for consent: " + line + "\n")
	}
	if r.out.format == "json" {
		return errors.Join(err, writeJSON(r.cmd.OutOrStdout(), preview.Changes))
	}
	for _, change := range preview.Changes {
		if _, err := io.WriteString(r.cmd.OutOrStdout(), safetext.Block(change.Diff)); err != nil {
			return err
		}
	}
	if err == nil && len(preview.Changes) == 0 {
		r.note("Nothing would change.\n")
	}
	return err
}
