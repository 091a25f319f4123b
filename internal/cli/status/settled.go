package status

import (
	"context"
	"slices"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const (
	// nodeTimeout is how long a node may be down, as for a reboot or while it joins, before that is a problem.
	nodeTimeout = 10 * time.Minute
	readMCOLog  = "if this lasts: oc logs -n " + mco.Namespace + " deploy/machine-config-controller"
)

// configMetadata returns the MachineConfigs without their specs, or none if the user may not list them. Few users may,
// as MachineConfigs contain the pull secret.
func configMetadata(ctx context.Context, source Source) ([]mcfgv1.MachineConfig, error) {
	list := metadataList(cluster.MachineConfigs.GVK)
	if err := source.List(ctx, list); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var configs []mcfgv1.MachineConfig
	for _, config := range list.Items {
		configs = append(configs, mcfgv1.MachineConfig{ObjectMeta: config.ObjectMeta})
	}
	return configs, nil
}

// checkUpdatedPool looks for problems in a pool whose nodes all run its target: a Degraded condition, nodes that are
// not Ready, or a change that the MCO has not processed yet.
func checkUpdatedPool(
	item Item, pool *mcfgv1.MachineConfigPool, nodes []corev1.Node, configs []mcfgv1.MachineConfig, now time.Time,
) Item {
	if item.Level != OK {
		return item
	}
	down, downSince := notReady(nodes)
	added, removed := unrendered(pool, configs)
	switch degraded := poolCondition(pool, mcfgv1.MachineConfigPoolDegraded); {
	case degraded.Status == corev1.ConditionTrue:
		item.Level, item.State, item.Since = Problem, "Degraded", degraded.LastTransitionTime.Time
		item.Remedy = "oc describe machineconfigpool " + pool.Name
	case len(down) > 0:
		item.Level, item.State, item.Since = Waiting, "NodeNotReady", downSince
		item.Message += ", but " + safetext.List(down, model.MaxListed) + safetext.Plural(len(down), " is",
			" are") + " not Ready"
		if now.Sub(downSince) > nodeTimeout {
			item.Level, item.Remedy = Problem, "daytwo explain node/"+down[0]
		}
	case added != nil:
		item.Level, item.State, item.Since, item.Remedy = Waiting, pending, lastWritten(added), readMCOLog
		// An existing MachineConfig joins a pool when the pool's selector is edited.
		if edited := lastWritten(pool); edited.After(item.Since) {
			item.Since = edited
		}
		item.Message += ", which lacks MachineConfig " + added.Name
	case removed != "":
		// Since stays unset, as nothing records when the MachineConfig was removed.
		item.Level, item.State, item.Remedy = Working, "Rendering", readMCOLog
		item.Message += ", which still has MachineConfig " + removed
	case pool.Status.ObservedGeneration < pool.Generation:
		item.Level, item.State, item.Since, item.Remedy = Waiting, pending, lastWritten(pool), readMCOLog
		item.Message += ", but the Machine Config Operator has not seen the pool's latest edit"
	}
	return item
}

// notReady returns the nodes that are not Ready, and the earliest time at which one of them went down.
func notReady(nodes []corev1.Node) (names []string, since time.Time) {
	for _, node := range nodes {
		for _, c := range node.Status.Conditions {
			if c.Type != corev1.NodeReady || c.Status == corev1.ConditionTrue {
				continue
			}
			if names = append(names, node.Name); since.IsZero() || c.LastTransitionTime.Time.Before(since) {
				since = c.LastTransitionTime.Time
			}
		}
	}
	return names, since
}

// unrendered returns a config that the pool selects and its target lacks, and the name of one that only its target has.
func unrendered(
	pool *mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig,
) (added *mcfgv1.MachineConfig, removed string) {
	if len(configs) == 0 || mco.Skipped(pool) {
		return nil, ""
	}
	selected, used := mco.Select(mco.Newest, pool, configs), map[string]bool{}
	for _, source := range pool.Spec.Configuration.Source {
		used[source.Name] = true
	}
	for _, config := range selected {
		if !used[config.Name] {
			added = config
		}
		delete(used, config.Name)
	}
	for name := range used {
		removed = max(removed, name)
	}
	return added, removed
}

// poolCondition returns the pool's condition of that type, or a zero one.
func poolCondition(
	pool *mcfgv1.MachineConfigPool, conditionType mcfgv1.MachineConfigPoolConditionType,
) mcfgv1.MachineConfigPoolCondition {
	conditions := pool.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == conditionType
	}); i >= 0 {
		return conditions[i]
	}
	return mcfgv1.MachineConfigPoolCondition{}
}

// behindSince returns the time since which a pool has had nodes to update. Its Updated condition may lag behind.
func behindSince(pool *mcfgv1.MachineConfigPool) time.Time {
	if updated := poolCondition(pool, mcfgv1.MachineConfigPoolUpdated); updated.Status == corev1.ConditionFalse {
		return updated.LastTransitionTime.Time
	}
	return lastWritten(pool)
}
