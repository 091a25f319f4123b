package gather

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/kube/collect"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// byNamespace lists the kinds that are gathered for some namespaces only, by default OpenShift's own.
var byNamespace = []cluster.Kind{cluster.Pods, cluster.Budgets, cluster.Claims}

// Read returns the cluster in a must-gather, with the newest keep rendered configs of each pool. Unlike in a saved
// snapshot, secrets are not masked.
func Read(
	ctx context.Context, files fs.FS, clock clock.PassiveClock, kinds []cluster.Kind, keep int,
) (*cluster.Snapshot, error) {
	d, err := open(files)
	if err != nil {
		return nil, err
	}
	state, found, err := collect.Read(ctx, d, clock, kinds, keep)
	if err != nil {
		return nil, err
	}
	if len(state.MachineConfigPools)+len(state.Nodes)+len(state.MachineSets) == 0 {
		return nil, errors.New("it holds no MachineConfigPool, Node or MachineSet; gather them with: " +
			"oc adm inspect clusteroperator/machine-config clusteroperator/machine-api")
	}
	collect.AddDrainErrors(found, d.failedDrains())
	for _, kind := range byNamespace {
		state.Unread = slices.DeleteFunc(state.Unread, func(u cluster.Unread) bool { return u.Kind == kind.ReadName() })
		state.Unread = append(state.Unread, cluster.Unread{
			Kind: kind.ReadName(), Permission: "list " + kind.Resource + " of all namespaces",
		})
	}
	if slices.ContainsFunc(state.MachineConfigs, isSanitized) {
		state.MachineConfigs, found.Rendered = nil, nil
		state.Unread = append(state.Unread, cluster.Unread{
			Kind:       cluster.MachineConfigs.ReadName(),
			Permission: "list the MachineConfigs' contents, which mco-sanitize has removed",
		})
	}
	state.Unread = append(state.Unread, incomplete(state)...)
	for i := range state.Unread {
		state.Unread[i].NotGathered = true
	}
	snapshot := cluster.NewSnapshot(state, d.takenAt)
	snapshot.Evidence = found
	return snapshot, nil
}

// isSanitized reports whether mco-sanitize has redacted the config's contents. Such a config would otherwise look
// invalid, or as if all its files were empty.
func isSanitized(config mcfgv1.MachineConfig) bool {
	return bytes.Contains(config.Spec.Config.Raw, []byte(`{"_REDACTED":`))
}

// incomplete returns Unread entries if nodes or MachineConfigs that the pools refer to were not gathered.
func incomplete(state *cluster.State) []cluster.Unread {
	configs, nodes, lacksConfig := map[string]bool{}, 0, false
	for i := range state.MachineConfigs {
		configs[state.MachineConfigs[i].Name] = true
	}
	for _, pool := range state.MachineConfigPools {
		nodes += int(pool.Status.MachineCount)
		for _, source := range pool.Spec.Configuration.Source {
			lacksConfig = lacksConfig || !configs[source.Name]
		}
	}
	var unread []cluster.Unread
	if len(state.Nodes) < nodes && state.WasRead(cluster.Nodes) {
		unread = append(unread, cluster.Unread{
			Kind: cluster.Nodes.ReadName(), Permission: "list all the nodes that its pools count",
		})
	}
	if lacksConfig && state.WasRead(cluster.MachineConfigs) {
		unread = append(unread, cluster.Unread{
			Kind: cluster.MachineConfigs.ReadName(), Permission: "list all the MachineConfigs that its pools name",
		})
	}
	return unread
}
