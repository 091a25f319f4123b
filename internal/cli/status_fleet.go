package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/daytwo-dev/daytwo/internal/cli/status"
	"github.com/daytwo-dev/daytwo/internal/source/project"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// fleetTimeout is how long a cluster has to answer, unless --request-timeout says otherwise.
const fleetTimeout = time.Minute

// fleetFlags are the connection flags that can apply to every cluster. A token or a server applies to only one.
var fleetFlags = []string{
	clientcmd.RecommendedConfigPathFlag, clientcmd.FlagNamespace, clientcmd.FlagTimeout, clientcmd.FlagImpersonate,
	clientcmd.FlagImpersonateGroup,
}

// showFleetStatus prints a row for each cluster of the file, and returns why they fail a check, if they do.
func showFleetStatus(cmd *cobra.Command, conn *connection, name, format string) (fault string, err error) {
	conn.flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && !slices.Contains(fleetFlags, f.Name) {
			err = fmt.Errorf(
				"--%s is for one cluster; with --fleet, give each cluster a context or a kubeconfig in the file",
				f.Name)
		}
	})
	timeout, badTimeout := clientcmd.ParseTimeout(cmp.Or(conn.overrides.Timeout, "0"))
	if err = errors.Join(err, badTimeout); err != nil {
		return "", err
	}
	data, err := readLimited(name, tree.MaxFileBytes)
	if err != nil {
		return "", err
	}
	clusters, err := project.ParseClusters(name, data)
	if err != nil {
		return "", err
	}
	var targets []status.Target
	for _, cluster := range clusters {
		targets = append(targets, status.Target{
			Name: cluster.Name, Connect: conn.forCluster(cluster, filepath.Dir(name)).connectForStatus,
		})
	}
	fleet := status.GatherFleet(cmd.Context(), targets, cmp.Or(timeout, fleetTimeout))
	if err := cmd.Context().Err(); err != nil {
		return "", err
	}
	if format == "json" {
		return fleet.Fault(), writeJSON(cmd.OutOrStdout(), fleet)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), status.FleetText(fleet))
	return fleet.Fault(), err
}

// forCluster returns the connection to a cluster of a fleet file in dir. It never falls back to the current context of
// the user's kubeconfig.
func (c *connection) forCluster(cluster project.Cluster, dir string) *connection {
	own := &connection{rules: clientcmd.NewDefaultClientConfigLoadingRules(), overrides: c.overrides}
	own.rules.ExplicitPath, own.overrides.CurrentContext = c.rules.ExplicitPath, cmp.Or(cluster.Context, cluster.Name)
	if cluster.Kubeconfig != "" {
		own.rules.ExplicitPath, own.overrides.CurrentContext = cluster.Kubeconfig, cluster.Context
		if !filepath.IsAbs(cluster.Kubeconfig) {
			own.rules.ExplicitPath = filepath.Join(dir, cluster.Kubeconfig)
		}
	}
	return own
}

// connectForStatus checks that the API server answers, and returns the source that status reads from.
func (c *connection) connectForStatus(ctx context.Context) (status.Source, error) {
	// Without this check, the loader would fall back to the in-cluster config if the kubeconfig lacks the cluster.
	raw, err := c.loader().RawConfig()
	if err != nil {
		return status.Source{}, err
	}
	if name := cmp.Or(c.overrides.CurrentContext, raw.CurrentContext); raw.Contexts[name] == nil ||
		raw.Clusters[raw.Contexts[name].Cluster] == nil {
		return status.Source{},
			fmt.Errorf("the kubeconfig has no context %q; log in, or set context or kubeconfig in the fleet file", name)
	}
	config, err := c.restConfig()
	if err != nil {
		return status.Source{}, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return status.Source{}, err
	}
	if err := server.RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return status.Source{}, err
	}
	return c.statusSource()
}
