package rollouts

import (
	"context"
	"errors"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// canaryPauser pauses a pool once its canaries have started, which must happen before the first of them finishes. For
// speed it has its own queue, reads only the cache and writes without a precondition; a needless pause is undone later.
type canaryPauser struct {
	client client.Client
	cached workloads.Observer
}

// Reconcile implements reconcile.Reconciler.
func (c *canaryPauser) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var state cluster.State
	open := func(pool mcfgv1.MachineConfigPool) bool { return pool.Annotations[rollout.CanaryAnnotation] != "" }
	if err := c.cached.Observe(ctx, &state, "MachineConfigPool", "Node"); err != nil ||
		!slices.ContainsFunc(state.MachineConfigPools, open) {
		return reconcile.Result{}, err
	}
	members := mco.Assign(state.MachineConfigPools, state.Nodes)
	var errs []error
	for _, pool := range state.MachineConfigPools {
		if paused := guard.PauseBehindCanary(&pool, members.Nodes[pool.Name]); paused != nil {
			if err := c.client.Patch(ctx, paused, client.MergeFrom(&pool)); err != nil {
				errs = append(errs, fmt.Errorf("pausing MachineConfigPool %s behind its canary: %w", pool.Name, err))
			}
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}
