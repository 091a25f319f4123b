package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

func newCollectInputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect-input FILE",
		Short: "Print what a ManagedResource reads from the cluster, for render --input",
		Long: `Print the triggers, contexts and libraries of the ManagedResource in FILE, read
with your own credentials. The output holds the selected objects whole, Secrets too.`,
		Example: "  daytwo collect-input resource.yaml > input.yaml",
		Args:    cobra.ExactArgs(1),
	}
	run := newTemplateRun(cmd)
	out := addOutput(cmd, "yaml", "json")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := run.open(args[0]); err != nil {
			return err
		}
		defer run.pool.Close()
		if run.mr == nil {
			return fmt.Errorf("%s: an admission reads nothing from the cluster; try it with daytwo render --input",
				args[0])
		}
		if err := run.connect(); err != nil {
			return err
		}
		input, libraries, err := run.collect(cmd.Context(), run.config)
		if err != nil {
			return err
		}
		err = run.renderEach(cmd.Context(), input, libraries, func(
			_ managedresource.View, result jsonnet.Result,
		) (err error) {
			for _, path := range result.Imports {
				if input.Libraries[path], err = libraries.File(path); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if out.format == "json" {
			return writeJSON(cmd.OutOrStdout(), input)
		}
		text, err := yaml.Marshal(input)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	return cmd
}

// templateRun is what render and collect-input share.
type templateRun struct {
	cmd              *cobra.Command
	conn             *connection
	libraryNamespace string
	limits           jsonnet.Limits
	name             string
	// triedDeletion records the triggers that were also rendered as if their object were deleted. Nil turns that off.
	triedDeletion map[string]bool

	file   *managedresource.File
	mr     *v1alpha1.ManagedResource
	pool   *jsonnet.Pool
	config *rest.Config
	client client.Client
}

func newTemplateRun(cmd *cobra.Command) *templateRun {
	run := &templateRun{cmd: cmd, conn: addConnection(cmd), limits: jsonnet.DefaultLimits()}
	cmd.Flags().StringVar(&run.libraryNamespace, "jsonnet-library-namespace",
		cmp.Or(os.Getenv("POD_NAMESPACE"), metav1.NamespaceDefault),
		"namespace of the libraries imported as lib/NAME/KEY")
	cmd.Flags().StringVar(&run.name, "name", "", "NAME or NAMESPACE/NAME of the resource, if FILE holds several")
	run.limits.AddFlags(cmd.Flags())
	return run
}

// open reads the ManagedResource or admission in a file. The caller must close r.pool.
func (r *templateRun) open(path string) error {
	data, err := r.read(path)
	if err != nil {
		return err
	}
	if r.file, err = managedresource.Parse(path, data, r.name); err != nil {
		return err
	}
	if r.mr = r.file.Resource; r.mr != nil && strings.TrimSpace(r.mr.Spec.Template) == "" {
		return r.file.LocateError(managedresource.ErrEmptyTemplate, nil)
	}
	r.pool = jsonnet.NewPool(r.limits)
	return nil
}

// read returns a file, or standard input for "-". It stops one byte past the size limit, so that the parser rejects it.
func (r *templateRun) read(path string) ([]byte, error) {
	input := r.cmd.InOrStdin()
	if path != source.Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	return io.ReadAll(io.LimitReader(input, tree.MaxFileBytes+1))
}

func (r *templateRun) connect() (err error) {
	if r.mr.Namespace = cmp.Or(r.conn.namespaceFlag(), r.mr.Namespace); r.mr.Namespace == "" {
		r.mr.Namespace = metav1.NamespaceDefault
		r.note("Warning: the ManagedResource has no namespace, so \"default\" is used; set one with --namespace\n")
	}
	if r.config, err = r.conn.restConfig(); err == nil {
		r.client, err = r.conn.client()
	}
	return err
}

// collect reads the selected objects with the given credentials, and libraries with the caller's.
func (r *templateRun) collect(
	ctx context.Context, config *rest.Config,
) (*managedresource.Input, jsonnet.Libraries, error) {
	reader, err := managedresource.NewReader(config)
	if err != nil {
		return nil, nil, err
	}
	input, err := managedresource.Collect(ctx, r.mr, reader, r.client.RESTMapper())
	return input, managedresource.LiveLibraries(ctx, r.client, r.mr.Namespace, r.libraryNamespace), err
}

// renderEach renders every trigger of the input in order, and stops at the first error.
func (r *templateRun) renderEach(
	ctx context.Context, input *managedresource.Input, libraries jsonnet.Libraries,
	use func(managedresource.View, jsonnet.Result) error,
) error {
	views, err := input.Views(r.mr)
	if file, offline := libraries.(managedresource.Files); offline && err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	} else if err != nil {
		return err
	}
	renderer := managedresource.Renderer{Pool: r.pool, Libraries: libraries}
	for _, view := range views {
		rendering := renderer.Render(ctx, r.mr, view)
		r.note(rendering.Trace)
		err := rendering.Err
		if rendering.JSON != nil {
			if err != nil {
				located := r.file.LocateError(fmt.Errorf("%s%w", view.Trigger.Describe(), err), libraries)
				r.note("Warning: " + located.Error() + "\n")
			}
			err = use(view, rendering.Result)
		}
		if err != nil {
			return r.file.LocateError(fmt.Errorf("%s%w", view.Trigger.Describe(), err), libraries)
		}
		if name := view.Trigger.Name; r.triedDeletion != nil && !r.triedDeletion[name] && view.Trigger.Resource != nil {
			r.triedDeletion[name] = true
			secrets := view.Secrets(managedresource.Output{})
			view.Trigger.Resource = nil
			if err := secrets.MaskError(renderer.Render(ctx, r.mr, view).Err); err != nil {
				first, _, _ := strings.Cut(r.file.LocateError(err, libraries).Error(), "\n")
				r.note(fmt.Sprintf("Warning: the resource will fail once an object of trigger %q goes, "+
					"as triggerData().resource is then null: %s\n", name, first))
			}
		}
	}
	return nil
}

func (r *templateRun) note(text string) {
	_, _ = io.WriteString(r.cmd.ErrOrStderr(), safetext.Block(text))
}
