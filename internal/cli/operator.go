package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/operator"
)

func newOperatorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the operator",
		Long: `Run the operator's features: machinesets, workerpools, disruptionpolicy,
rollouts, managedresources and gitsync. Each starts once its APIs are served.`,
		Args: cobra.NoArgs,
	}
	conn := addConnection(cmd)
	options := operator.DefaultOptions()
	options.Features = operator.Features()
	options.AddFlags(cmd.Flags())
	names := cmd.Flags().StringSlice("features", nil, "the features to run, separated by commas (default all)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var err error
		if options.Features, err = operator.Select(options.Features, *names); err != nil {
			return err
		}
		config, err := conn.restConfig()
		if err != nil {
			return err
		}
		if options.Namespace, err = operatorNamespace(conn); err != nil {
			return err
		}
		return operator.Run(cmd.Context(), config, options)
	}
	return cmd
}

// operatorNamespace returns the namespace of -n, else of the pod, else of the kubeconfig's context. The default is
// daytwo.
func operatorNamespace(conn *connection) (string, error) {
	if named := cmp.Or(conn.namespaceFlag(), os.Getenv("POD_NAMESPACE")); named != "" {
		return named, nil
	}
	namespace, err := conn.namespace()
	if namespace == "default" {
		namespace = feature.DefaultNamespace
	}
	return namespace, err
}
