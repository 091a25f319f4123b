package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

// machineConfigPoolItems shows each pool's rollout.
func machineConfigPoolItems(ctx context.Context, source Source) ([]Item, error) {
	var pools mcfgv1.MachineConfigPoolList
	if err := source.List(ctx, &pools); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	if err := source.List(ctx, &nodes); err != nil {
		return nil, err
	}
	configs, err := configMetadata(ctx, source)
	if err != nil {
		return nil, err
	}
	members := mco.Assign(pools.Items, nodes.Items)
	var items []Item
	for i := range pools.Items {
		pool, own := &pools.Items[i], members.Nodes[pools.Items[i].Name]
		items = append(items, checkUpdatedPool(machineConfigPoolItem(pool, own), pool, own, configs, time.Now()))
	}
	for _, node := range nodes.Items {
		if rivals := members.Ambiguous[node.Name]; rivals != nil {
			items = append(items, Item{
				Kind: "Node", Name: node.Name, Level: Problem, State: "InSeveralPools",
				Message: "the custom pools " + strings.Join(rivals, " and ") + " all select it, so it gets no update",
				Remedy:  "remove labels from the node until one of them is left",
			})
		}
	}
	return items, nil
}

func machineConfigPoolItem(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) Item {
	target := pool.Spec.Configuration.Name
	counts, schedule := mco.Count(nodes, target), mco.Schedule(pool, nodes, target, "")
	progress := fmt.Sprintf("%d of %d nodes run %s", counts.Updated, counts.Machines, target)
	item := Item{Kind: "MachineConfigPool", Name: pool.Name, Level: OK, State: "Updated", Message: progress}
	for _, blocker := range schedule.Blockers {
		item.Details = append(item.Details, fmt.Sprintf("node %s is %s", blocker.Node, mask.Report(blocker.Reason)))
	}
	behind := counts.Updated < counts.Machines
	if behind {
		item.Progress = &Progress{Done: counts.Updated, Total: counts.Machines}
		item.Nodes, item.Since = nodeSteps(nodes, target, schedule), behindSince(pool)
	}
	switch render := poolCondition(pool, mcfgv1.MachineConfigPoolRenderDegraded); {
	case render.Status == corev1.ConditionTrue:
		item.Level, item.State, item.Message =
			Problem, "RenderDegraded", cmp.Or(mask.Report(render.Message), "it does not render")
		item.Since = render.LastTransitionTime.Time
		item.Remedy = "fix or delete the MachineConfig at fault; until then no change reaches this pool"
	case target == "":
		item.Level, item.State, item.Message = Waiting, "NotRendered", "it has no rendered config yet"
		item.Since = pool.CreationTimestamp.Time
	case counts.Degraded > 0:
		item.Level, item.State = Problem, "Degraded"
		item.Remedy = "fix the cause that the node reports; a node that failed after its drain does not recover by " +
			"a revert alone"
	case behind && rollout.PausedByGuard(pool):
		item.Level, item.State, item.Message =
			Waiting, "Guarded", progress+"; no other starts until its RolloutPolicy releases it"
	case behind && rollout.LeftPaused(pool):
		item.Level, item.State, item.Message =
			Problem, "LeftPaused", progress+"; the guard left it paused when its RolloutPolicy went"
		item.Remedy = "put it under a policy again, or start the rollout with " + rollout.ResumeCommand(pool.Name)
	case behind && schedule.Paused:
		item.Level, item.State, item.Message =
			Waiting, "Paused", progress+"; no other starts until spec.paused is false"
	case behind && schedule.Stalled:
		item.Level, item.State = Problem, "Stalled"
		item.Remedy = "uncordon or repair the nodes that hold it up"
		// On the control plane, one more node down loses etcd's quorum.
		if mco.IsCustom(pool.Name) || pool.Name == mco.Worker {
			item.Remedy += ", or raise spec.maxUnavailable"
		}
	case behind:
		item.Level, item.State, item.Message =
			Working, "Updating", fmt.Sprintf("%s, %d at a time", progress, schedule.Limit)
	case schedule.Paused:
		item.Message += "; the pool is paused"
	}
	return item
}

// nodeSteps lists the nodes that are done, then those that are updating, then the rest in the order in which they will
// start.
func nodeSteps(nodes []corev1.Node, target string, schedule mco.Rollout) []NodeStep {
	var done, started, waiting []NodeStep
	later := map[string]bool{}
	for i := range nodes {
		switch node, s := &nodes[i], mco.StateOf(&nodes[i]); {
		case s.Degraded():
			started = append(started, NodeStep{node.Name, stepDegraded})
		case !s.Done():
			started = append(started, NodeStep{node.Name, explain.Step(node)})
		case s.Current == target:
			done = append(done, NodeStep{node.Name, stepDone})
		default:
			later[node.Name] = true
		}
	}
	for _, name := range slices.Concat(schedule.Waves...) {
		if later[name] {
			waiting = append(waiting, NodeStep{name, stepWaiting})
		}
	}
	return slices.Concat(done, started, waiting)
}
