package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

func (e *checker) release(context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.ClusterVersions); lack != nil {
		return lack
	}
	live := e.state.ClusterVersion
	if live == nil {
		return []Finding{ok("Kubernetes %s without OpenShift: Git sync and managed resources work here", e.kubernetes)}
	}
	running, err := mco.RunningVersion(live)
	if err != nil {
		return []Finding{problem("ClusterVersion names no release, so plans use the rules of %s", mco.Newest).
			remedy("oc get clusterversion; until it has one, give plan --openshift-version")}
	}
	name := fmt.Sprintf("OpenShift %s on Kubernetes %s", live.Status.Desired.Version, e.kubernetes)
	if history := live.Status.History; len(history) > 1 {
		name += ", installed as " + history[len(history)-1].Version
	}
	findings := []Finding{ok("%s", name)}
	switch nearest, exact := running.Nearest(); {
	case !exact && nearest == mco.Oldest:
		findings[0] = problem("%s is older than %s, the first release that daytwo supports", name, nearest).
			remedy("upgrade the cluster")
	case !exact:
		findings[0] = warning("%s is not modelled, so plans use the rules of %s", name, nearest).
			remedy("upgrade daytwo; until then, see whether the renders below agree")
	case !running.HasPolicies():
		findings = append(findings,
			warning("%s has no node disruption policies, so most changes reboot nodes", running).
				remedy("upgrade to 4.17 or later to use them"))
	}
	if rollout.Upgrading(live) {
		findings = append(findings,
			warning("an upgrade is under way, and plans use the rules of %s until it ends", running).
				remedy("run daytwo doctor again afterwards"))
	}
	return findings
}

func (e *checker) platform(context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.Infrastructures, cluster.Nodes, cluster.MachineSets,
		cluster.MachineConfigPools); lack != nil {
		return lack
	}
	s := e.state
	if s.Infrastructure == nil {
		return []Finding{ok("%s", describeNodes(s.Nodes))}
	}
	infra, platform := s.Infrastructure.Status, configv1.NonePlatformType
	if infra.PlatformStatus != nil {
		platform = infra.PlatformStatus.Type
	}
	findings := []Finding{
		ok("%s, control plane %s; %s, %s, %s", platform,
			cmp.Or(infra.ControlPlaneTopology, configv1.HighlyAvailableTopologyMode),
			describeNodes(s.Nodes), safetext.Count(len(s.MachineSets), "MachineSet"),
			safetext.Count(len(s.MachineConfigPools), "MachineConfigPool")),
	}
	switch {
	case infra.ControlPlaneTopology == configv1.ExternalTopologyMode:
		findings = append(findings,
			warning("the control plane is hosted, so NodePools on the management cluster configure these nodes").
				remedy(
					"plan changes to nodes against the management cluster; Git sync and managed resources work here"))
	case len(s.MachineSets) == 0:
		findings = append(findings, warning("there is no MachineSet, so a WorkerPool has none to start from").
			remedy("nothing, if the Machine API does not make this cluster's nodes; "+
				"otherwise create one MachineSet first"))
	}
	if infra.ControlPlaneTopology == configv1.SingleReplicaTopologyMode {
		findings = append(findings,
			warning("the control plane has one node, so its reboot takes the API and the operator down").
				remedy("put the pool master under a RolloutPolicy, to choose when"))
	}
	return findings
}

// describeNodes returns a text such as "6 nodes (4 amd64, 2 arm64)".
func describeNodes(nodes []corev1.Node) string {
	counts := map[string]int{}
	for _, node := range nodes {
		kind := cmp.Or(node.Labels[corev1.LabelArchStable], "unlabelled")
		if node.Labels[corev1.LabelOSStable] == string(corev1.Windows) {
			kind = "Windows"
		}
		counts[kind]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	return strings.TrimSuffix(fmt.Sprintf("%s (%s)", safetext.Count(len(nodes), "node"), strings.Join(kinds, ", ")),
		" ()")
}
