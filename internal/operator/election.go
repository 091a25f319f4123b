package operator

import (
	"context"
	"fmt"
	"os"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// releaseTimeout keeps an unresponsive API server from delaying a shutdown.
const releaseTimeout = 5 * time.Second

// whileLeading runs work once this replica holds the Lease. It releases the
// Lease only after work has returned, so that two replicas never act at once.
func (p *process) whileLeading(ctx context.Context, work func(context.Context)) error {
	e := p.Election
	if !e.Enabled {
		work(ctx)
		return nil
	}
	e = p.forTopology(ctx, e)
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, p.Namespace, e.Lease,
		resourcelock.ResourceLockConfig{Identity: identity()}, p.restConfig, e.RenewDeadline)
	if err != nil {
		return err
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: e.Lease, Lock: lock,
		LeaseDuration: e.Duration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryEvery,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("the --leader-elect times do not fit together: %w", err)
	}

	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() { elector.Run(campaign); close(ended) }()
	defer func() {
		resign()
		<-ended
		if !elector.IsLeader() {
			return
		}
		if err := p.release(ctx, lock); err != nil {
			p.log.Error(err, "Cannot release the Lease, so the next leader waits for it to run out")
		}
	}()

	select {
	case <-ctx.Done():
	case term := <-elected:
		term, stop := context.WithCancel(term)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		work(term)
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("lost the Lease %s/%s", p.Namespace, e.Lease)
}

// forTopology replaces the default election times with OpenShift's longer ones on a single node, where API outages last
// longer. The renewal interval is unchanged, since others use the Lease's age to see that the operator is alive.
func (p *process) forTopology(ctx context.Context, e Election) Election {
	if usual := DefaultOptions().Election; p.Standalone || e.Duration != usual.Duration ||
		e.RenewDeadline != usual.RenewDeadline {
		return e
	}
	var infrastructure configv1.Infrastructure
	// If the read fails, keep the usual times; at worst an outage then restarts the operator.
	if p.client.Get(ctx, client.ObjectKey{Name: "cluster"}, &infrastructure) == nil &&
		infrastructure.Status.ControlPlaneTopology == configv1.SingleReplicaTopologyMode {
		e.Duration, e.RenewDeadline = 270*time.Second, 240*time.Second
	}
	return e
}

// release gives up the Lease if this replica still holds it. The elector's ReleaseOnCancel is unsafe: after a failed
// renewal it tries to release before it stops the leader's work, which can then continue past the Lease's expiry.
func (p *process) release(ctx context.Context, lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		held, _, err := lock.Get(ctx)
		if err != nil || held.HolderIdentity != lock.Identity() {
			return client.IgnoreNotFound(err)
		}
		now := metav1.NewTime(p.clock.Now())
		return lock.Update(ctx, resourcelock.LeaderElectionRecord{
			LeaderTransitions: held.LeaderTransitions, LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now,
		})
	})
}

// identity is the pod's name where it is known. A pod runs one container of a
// name at a time, so a restarted operator may resume its Lease without waiting it out.
func identity() string {
	if pod := os.Getenv("POD_NAME"); pod != "" {
		return pod
	}
	host, _ := os.Hostname()
	return host + "_" + string(uuid.NewUUID())
}
