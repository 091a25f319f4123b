package handover

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	// markDelay is the wait between seeing a Machine's delete annotation and scaling its set down. The Machine API
	// watches Machines and MachineSets separately, and would delete another Machine if it saw the new count first.
	markDelay = time.Second
	// staleCacheDelay is how long to let a stale cache catch up.
	staleCacheDelay = 250 * time.Millisecond
)

// observed lists the kinds in the order in which they are read. Those that can block a step at short notice come last,
// to be freshest: the nodes' health, the policies, and the mode.
var observed = []string{
	"Infrastructure", "ClusterVersion", "MachineConfigPool", "MachineAutoscaler", "WorkerPool", "MachineSet", "Machine",
	"Node", "RolloutPolicy", "OperatorConfig",
	cluster.AROClusters.GVK.Kind,
}

type reconciler struct {
	client       client.Client
	cached, live workloads.Observer
	workloads    *workloads.Reader
	events       record.EventRecorder
	health       feature.Health
	clock        clock.PassiveClock

	// marked is the Machine annotated for deletion, first seen at markedSince. Losing this only restarts markDelay.
	marked      types.UID
	markedSince time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	again, err := r.reconcile(ctx)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// A precondition failed: the object has changed since it was read.
		again, err = staleCacheDelay, nil
	}
	if err != nil {
		r.health.Degraded(healthCause, "The handover cannot go on: "+err.Error())
		return reconcile.Result{}, err
	}
	r.health.Degraded(healthCause, "")
	return reconcile.Result{RequeueAfter: again}, nil
}

// reconcile uses the cache only to find out whether there is work. It decides the steps from a live read.
func (r *reconciler) reconcile(ctx context.Context) (time.Duration, error) {
	state, decision, err := r.decide(ctx, r.cached, false)
	if err != nil || !managed(state) {
		return 0, err
	}
	victim := machineToRetire(decision)
	if wait := r.markDelayLeft(victim); wait > 0 || len(decision.Steps) == 0 {
		return wait, r.report(ctx, state.OperatorConfig, decision.Status)
	}

	workloads.RemovalLock.Lock()
	defer workloads.RemovalLock.Unlock()
	state, decision, err = r.decide(ctx, r.live, victim != "")
	if err != nil || !managed(state) {
		return 0, err
	}
	if live := machineToRetire(decision); live != "" && live != victim {
		return staleCacheDelay, nil
	}
	// Do the steps before reporting, to keep the time between the read and the write short.
	stepErr := r.carryOut(ctx, decision.Steps)
	reportErr := r.report(ctx, state.OperatorConfig, decision.Status)
	if apierrors.IsConflict(reportErr) {
		reportErr = nil
	}
	return markDelay, errors.Join(stepErr, reportErr)
}

// decide reads the cluster and returns the decision. Workloads are watched only while the decision depends on them, and
// are read live when a Machine is about to be deleted.
func (r *reconciler) decide(
	ctx context.Context, from workloads.Observer, liveWorkloads bool,
) (*cluster.State, handover.Decision, error) {
	state, have := &cluster.State{}, handover.WithWorkloads
	var err error
	switch {
	case liveWorkloads:
		err = r.workloads.Live(ctx, state)
	case r.workloads.Watching(handoverRequest):
		err = r.workloads.Cached(ctx, handoverRequest, state)
	default:
		have = handover.WithoutWorkloads
	}
	if err == nil {
		err = from.Observe(ctx, state, observed...)
	}
	if err != nil {
		return nil, handover.Decision{}, err
	}
	decision := handover.Decide(state, have)
	switch {
	case decision.NeedsWorkloads && have == handover.WithoutWorkloads:
		if err := r.workloads.Watch(handoverRequest); err != nil {
			return nil, handover.Decision{}, err
		}
		return r.decide(ctx, from, false)
	case !decision.NeedsWorkloads && !from.Live:
		r.workloads.Release(handoverRequest)
	}
	return state, decision, nil
}

// managed reports whether the operator is Managed. It is false without an OperatorConfig, as the deleted one may have
// disabled the handover.
func managed(state *cluster.State) bool {
	config := state.OperatorConfig
	return config != nil && config.DeletionTimestamp == nil &&
		cmp.Or(config.Spec.ManagementState, v1alpha1.Managed) == v1alpha1.Managed
}

// machineToRetire returns the Machine that the decision's Decrement step removes, or "".
func machineToRetire(decision handover.Decision) types.UID {
	for _, step := range decision.Steps {
		if step.Action == handover.Decrement {
			return step.Machine.UID
		}
	}
	return ""
}

func (r *reconciler) markDelayLeft(victim types.UID) time.Duration {
	if victim != r.marked {
		r.marked, r.markedSince = victim, r.clock.Now()
	}
	if victim == "" {
		return 0
	}
	return max(0, markDelay-r.clock.Since(r.markedSince))
}
