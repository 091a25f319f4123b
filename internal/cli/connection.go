package cli

import (
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/daytwo-dev/daytwo/internal/kube/scheme"
	"github.com/daytwo-dev/daytwo/internal/operator/version"
)

// connection holds kubectl's connection flags, -n included, and builds clients from them.
type connection struct {
	flags     *pflag.FlagSet
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

// addConnection gives cmd the connection flags.
func addConnection(cmd *cobra.Command) *connection {
	c := &connection{
		flags: pflag.NewFlagSet("", pflag.ContinueOnError), rules: clientcmd.NewDefaultClientConfigLoadingRules(),
	}
	c.flags.StringVar(&c.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&c.overrides, c.flags, names)
	cmd.Flags().AddFlagSet(c.flags)
	groupConnectionFlags(cmd, c.flags)
	return c
}

// groupConnectionFlags folds all but the common connection flags into one line
// of the help, where they would bury the command's own.
func groupConnectionFlags(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		f.Hidden = f.Name != clientcmd.RecommendedConfigPathFlag && f.Name != clientcmd.FlagContext &&
			f.Name != clientcmd.FlagNamespace
	})
	cmd.SetUsageTemplate(cmd.UsageTemplate() +
		"\nkubectl's other connection flags work too: --server, --token, --as, --request-timeout and so on.\n")
}

// given reports whether the command line names a cluster or an identity. A namespace alone does not count.
func (c *connection) given() bool {
	var given bool
	c.flags.VisitAll(func(f *pflag.Flag) { given = given || f.Changed && f.Name != clientcmd.FlagNamespace })
	return given
}

// namespaceFlag returns the value of -n, or "".
func (c *connection) namespaceFlag() string { return c.overrides.Context.Namespace }

// namespace returns the namespace of -n, else of the kubeconfig's context or the pod, else "default".
func (c *connection) namespace() (string, error) {
	namespace, _, err := c.loader().Namespace()
	return namespace, explainNoConfig(err)
}

func (c *connection) loader() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.rules, &c.overrides)
}

// restConfig returns the connection's settings, with no client-side rate limit.
func (c *connection) restConfig() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if err != nil {
		return nil, explainNoConfig(err)
	}
	config.QPS = -1
	config.UserAgent = "daytwo/" + version.String()
	return config, nil
}

// client returns an uncached client that knows all of daytwo's kinds.
func (c *connection) client() (client.WithWatch, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	logf.SetLogger(logr.Discard())
	result, err := client.NewWithWatch(config, client.Options{Scheme: scheme.New()})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return result, nil
}

func explainNoConfig(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; log in with oc, set KUBECONFIG or pass --kubeconfig")
	}
	return err
}
