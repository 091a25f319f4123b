package gitsync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

const (
	// TurnName names the ConfigMap that serves as the gate's lock in a configuration's namespace. It is not a Lease, as
	// Git sync may have only the edit role.
	TurnName = SharedManager + "-" + roleTurn
	roleTurn = "turn"

	heldByOperator, heldByCLI = "operator", "daytwo sync"
	// The holder renews the lock, and is presumed dead once a waiter has seen no renewal for turnExpiry.
	turnRenewal, turnExpiry = 10 * time.Second, 30 * time.Second
	turnPoll                = 250 * time.Millisecond
	// turnTimeout bounds the wait of daytwo sync, which has no run_timeout.
	turnTimeout = 5 * time.Minute
)

// processTurn lets one run of this process at a time have a gateTurn.
var processTurn = make(chan struct{}, 1)

// observed has the last resourceVersion seen of each namespace's lock, and when it was first seen. It is kept across
// runs, or each run that is held or times out would wait for the same dead holder again. processTurn guards it.
var observed = turnObservations{}

type turnObservations map[string]turnObservation

type turnObservation struct {
	version string
	at      time.Time
}

// expired notes that a record has been seen, and says whether it has not been renewed for turnExpiry.
func (s turnObservations) expired(record *corev1.ConfigMap, now time.Time) bool {
	if seen, known := s[record.Namespace]; !known || seen.version != record.ResourceVersion {
		s[record.Namespace] = turnObservation{record.ResourceVersion, now}
	}
	return now.Sub(s[record.Namespace].at) > turnExpiry
}

var errForeignTurn = errors.New("is not daytwo's; rename it")

// gateTurn is a lock that a run holds from the gate's decision to its last write. Two runs that each pass the gate can
// be disruptive together, as when one removes the disruption policy that the other relies on.
//
// Across processes, a run waits until the lock is free, is judged, and then claims the lock at the resourceVersion that
// it read. So a held run writes nothing. A run that needs no lock has a nil gateTurn.
type gateTurn struct {
	client   client.Client
	clock    clock.Clock
	holder   string
	records  []*corev1.ConfigMap
	warnings []string

	renewals sync.WaitGroup
	ended    chan struct{}
}

// awaitTurn waits until the lock is free. It returns nil if the run writes nothing that max_disruption applies to.
func (r *Runner) awaitTurn(ctx context.Context, req Request, preview converge.Outcome) (*gateTurn, error) {
	if req.Check || req.Gate.Limit == guard.NoLimit || !req.Gate.NeedsPlan(writesOf(preview.Changes)) {
		return nil, nil
	}
	select {
	case processTurn <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for another configuration to pass the gate: %w", context.Cause(ctx))
	}
	t := &gateTurn{client: r.Client, clock: r.Clock, holder: heldByCLI, ended: make(chan struct{})}
	var err error
	if r.Store != nil {
		t.client, t.holder = r.Store.client, heldByOperator
		err = t.await(ctx, &r.Store.owner)
	} else {
		err = t.skipIfDenied(t.awaitEverywhere(ctx))
	}
	if err != nil {
		t.end()
		return nil, fmt.Errorf("waiting for the turn at the gate: %w", err)
	}
	return t, nil
}

// skipIfDenied lets daytwo sync continue, with a warning, if the lock is forbidden or is a foreign ConfigMap. Anyone
// may create ConfigMaps in their own namespace, and that must not block the run.
func (t *gateTurn) skipIfDenied(err error) error {
	if t.holder != heldByCLI || !apierrors.IsForbidden(err) && !errors.Is(err, errForeignTurn) {
		return err
	}
	t.warnings = append(t.warnings, "this run takes no turn with the operator's gated runs: "+err.Error())
	return nil
}

// awaitEverywhere waits in each namespace that has a configuration with a limit.
func (t *gateTurn) awaitEverywhere(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	var configs corev1.ConfigMapList
	if err := t.client.List(ctx, &configs, client.MatchingLabels{ConfigLabel: "true"}); err != nil {
		return err
	}
	byNamespace := map[string]*metav1.ObjectMeta{}
	for i, config := range configs.Items {
		if _, limited := config.Data["max_disruption"]; limited {
			byNamespace[config.Namespace] = &configs.Items[i].ObjectMeta
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		if err := t.skipIfDenied(t.await(ctx, byNamespace[namespace])); err != nil {
			return err
		}
	}
	return nil
}

// await polls the lock in a configuration's namespace until it is free. A missing lock is created later, owned by that
// configuration.
func (t *gateTurn) await(ctx context.Context, config *metav1.ObjectMeta) error {
	for {
		record := &corev1.ConfigMap{}
		switch err := t.client.Get(ctx, client.ObjectKey{Namespace: config.Namespace, Name: TurnName}, record); {
		case apierrors.IsNotFound(err):
			record.ObjectMeta = OwnedObjectMeta(config, roleTurn)
			record.Name = TurnName
		case err != nil:
			return fmt.Errorf("ConfigMap %s/%s: %w", config.Namespace, TurnName, err)
		case record.Labels[RoleLabel] != roleTurn:
			return fmt.Errorf("ConfigMap %s/%s %w", config.Namespace, TurnName, errForeignTurn)
		}
		// Only the leader runs syncs, so a lock that the operator finds in its own name is left from an earlier run.
		holder := record.Data["holder"]
		if holder == "" || holder == heldByOperator && t.holder == holder || observed.expired(record, t.clock.Now()) {
			t.records = append(t.records, record)
			return nil
		}
		if backoff.Sleep(ctx, t.clock, turnPoll, nil); ctx.Err() != nil {
			return fmt.Errorf("ConfigMap %s/%s says that %.40q has it: %w",
				config.Namespace, TurnName, holder, context.Cause(ctx))
		}
	}
}

// claim takes the lock. It returns apply.ErrChanged if another process has taken it since this run waited for it.
func (t *gateTurn) claim(ctx context.Context) (warnings []string, err error) {
	if t == nil {
		return nil, nil
	}
	for _, record := range t.records {
		switch err := t.write(ctx, record, t.holder); {
		case err == nil:
			t.renewals.Go(func() { t.renew(context.WithoutCancel(ctx), record) })
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
			return nil, fmt.Errorf("taking the turn at the gate: %w", apply.ErrChanged)
		case t.skipIfDenied(err) != nil:
			return nil, fmt.Errorf("taking the turn at the gate: %w", err)
		}
	}
	return t.warnings, nil
}

// renew renews the lock until the turn ends, and then releases it. If either write fails, the lock expires.
func (t *gateTurn) renew(ctx context.Context, record *corev1.ConfigMap) {
	for holder := t.holder; holder != ""; {
		select {
		case <-t.ended:
			holder = ""
		case <-t.clock.After(turnRenewal):
		}
		bounded, cancel := context.WithTimeout(ctx, turnRenewal/2)
		_ = t.write(bounded, record, holder)
		cancel()
	}
}

func (t *gateTurn) write(ctx context.Context, record *corev1.ConfigMap, holder string) error {
	record.Data = map[string]string{
		"version": "1", "holder": holder, "at": t.clock.Now().UTC().Format(time.RFC3339Nano),
	}
	if record.ResourceVersion == "" {
		return t.client.Create(ctx, record)
	}
	return t.client.Update(ctx, record)
}

func (t *gateTurn) end() {
	if t != nil {
		close(t.ended)
		t.renewals.Wait()
		<-processTurn
	}
}
