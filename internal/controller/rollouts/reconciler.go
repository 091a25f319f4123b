package rollouts

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

// retryDelay is the wait after a write conflict, or after a probe that came before the API server loaded the webhook.
const retryDelay = 200 * time.Millisecond

type reconciler struct {
	client       client.Client
	cached, live workloads.Observer
	namespace    string
	// events is nil while the operator is Removed.
	events events.EventRecorder
	health feature.Health
	signer feature.Signer
	clock  clock.PassiveClock

	// These fields only save reads and writes, or mark times as inexact. No decision depends on them.
	assessed       map[string]assessed
	applied        string
	watching       bool
	reloadRepeated time.Time
}

func newReconciler(c client.Client, live client.Reader, env feature.Env) *reconciler {
	return &reconciler{
		client:    client.WithFieldOwner(c, fieldManager),
		live:      workloads.Observer{Reader: live, Clock: env.Clock, Live: true},
		namespace: env.Namespace, health: env.Health, signer: env.Signer, clock: env.Clock,
		assessed: map[string]assessed{},
	}
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	again, err := r.reconcile(ctx)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	if err == nil {
		r.health.Degraded("RolloutGuard", "")
		return reconcile.Result{RequeueAfter: again}, nil
	}
	r.health.Degraded("RolloutGuard", err.Error())
	log.FromContext(ctx).Info("Trying again", "cause", err.Error())
	// No backoff, as a window may be about to close, and an error in one pool must not delay pausing another.
	if again == 0 || again > 5*retryDelay {
		again = 5 * retryDelay
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// reconcile uses the cache only to find out whether there is work. It decides what to write from a live read.
func (r *reconciler) reconcile(ctx context.Context) (time.Duration, error) {
	d, err := r.decideFrom(ctx, r.cached)
	if err == nil && (d.writes() || !r.registered(d.observation) || d.needsReload()) {
		if d, err = r.decideFrom(ctx, r.live); err == nil {
			err = r.carryOut(ctx, d)
		}
	}
	if d == nil {
		return 0, err
	}
	r.watching = true
	recordMetrics(d)
	unreadable := ""
	if d.unreadable != nil {
		unreadable = d.unreadable.Error()
	}
	r.health.Degraded("RolloutRecord", unreadable)
	return d.recheck(r.clock.Now()), errors.Join(err, d.assessErr)
}

func (r *reconciler) decideFrom(ctx context.Context, from workloads.Observer) (*decisions, error) {
	w, err := r.observe(ctx, from)
	if err != nil {
		return nil, err
	}
	return r.decide(ctx, w), nil
}

// carryOut pauses pools first, and releases a pool only once its approval and its canary are stored.
func (r *reconciler) carryOut(ctx context.Context, d *decisions) error {
	errs := []error{
		r.register(ctx, d.observation), r.writePools(ctx, d, func(p *poolDecision) bool { return !p.releases() }),
	}
	for _, verdict := range d.verdicts {
		if verdict.Bound != nil {
			verdict.Bound.Spec.Signature = r.signer.Sign(signedTexts(verdict.Bound)...)
			if err := r.client.Update(ctx, verdict.Bound); err != nil {
				return errors.Join(append(errs,
					fmt.Errorf("writing RolloutApproval %s: %w", verdict.Bound.Name, err))...)
			}
		}
	}
	unreported := map[rollout.Ref]bool{}
	for i := range d.RolloutPolicies {
		if err := r.report(ctx, &d.RolloutPolicies[i], d.status(&d.RolloutPolicies[i])); err != nil {
			errs = append(errs, err)
			for _, ref := range rollout.RefsOf(&d.RolloutPolicies[i]) {
				unreported[ref] = true
			}
		}
	}
	errs = append(errs, r.writePools(ctx, d, func(p *poolDecision) bool {
		return p.releases() && !unreported[rollout.PoolRef(p.Pool.Name)]
	}))
	return errors.Join(append(errs, r.writeRecord(ctx, d))...)
}

func (r *reconciler) writePools(ctx context.Context, d *decisions, chosen func(*poolDecision) bool) error {
	var errs []error
	for _, p := range d.pools {
		if p.changes() && chosen(p) {
			if err := r.writePool(ctx, d.observation, p); err != nil {
				errs = append(errs, fmt.Errorf("MachineConfigPool %s: %w", p.Pool.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (r *reconciler) writePool(ctx context.Context, w *observation, p *poolDecision) error {
	if !rollout.Guarded(p.Pool) {
		if err := r.probe(ctx, p.Pool, p.wanted); err != nil {
			return errors.Join(fmt.Errorf("the guard's webhook does not answer: %w", err), r.repeatReload(ctx, w))
		}
	}
	patch := client.MergeFromWithOptions(p.Pool, client.MergeFromWithOptimisticLock{})
	if rollout.Guarded(p.Pool) && rollout.Guarded(p.wanted) && rollout.Released(p.Pool) && !rollout.Released(p.wanted) {
		// Revoking a release is safe on any version, and must not keep conflicting with a busy pool's status updates.
		patch = client.MergeFrom(p.Pool)
	}
	if err := r.client.Patch(ctx, p.wanted, patch); err != nil {
		return err
	}
	p.Pool = p.wanted
	log.FromContext(ctx).Info("Wrote a pool", "pool", p.Pool.Name, "target", p.Pool.Spec.Configuration.Name, "guarded",
		rollout.Guarded(p.Pool), "paused", p.Pool.Spec.Paused)
	if rollout.LeftPaused(p.Pool) && r.events != nil {
		r.events.Eventf(p.Pool, nil, corev1.EventTypeWarning, "LeftPaused", "Guard",
			"No RolloutPolicy names the pool any more, and its rollout would disrupt nodes, so it stays paused. "+
				"To resume it: %s", rollout.ResumeCommand(p.Pool.Name))
	}
	return nil
}

func (r *reconciler) writeRecord(ctx context.Context, d *decisions) error {
	record, changed := d.updatedRecord()
	if !changed {
		return nil
	}
	text, err := record.Encode()
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: rollout.RecordName},
		Data:       map[string]string{rollout.RecordKey: text},
	}
	if d.RolloutRecord != nil {
		if stored.ResourceVersion = d.RolloutRecord.ResourceVersion; text == d.RolloutRecord.Data[rollout.RecordKey] {
			return nil // The record is full, and Encode has dropped the change.
		}
	}
	if err := r.apply(ctx, stored); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", rollout.RecordName, err)
	}
	return nil
}
