package gitsync

import (
	"context"
	"maps"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// outageRetry is the retry interval of a syncer that cannot read its configuration or write its status.
const outageRetry = 2 * time.Second

// syncer does everything for one configuration, in one goroutine. So there is at most one run at a time, and
// whatever happens during a run takes effect when it ends.
type syncer struct {
	*leader
	name string
	log  logr.Logger
	// notified says that the configuration or its trigger may have changed. The leader's mutex guards notifiedAt.
	notified   chan struct{}
	notifiedAt time.Time

	// object is the configuration as last read, and nil if there is none. If it is invalid, config is not to be used.
	object  *corev1.ConfigMap
	config  gitsync.Config
	invalid error
	// due is when the next run starts, unless a webhook asks for one sooner.
	due time.Time

	checkout *git.Cache
	// manifests caches the last output of a path, so that an unchanged commit is not built again.
	manifests    *gitsync.Output
	manifestsKey manifestsKey
	runner       *gitsync.Runner
	account      apply.Account
	triggers     triggers
	statusWriter statusWriter
	poller       obstaclePoller
	repairs
}

func newSyncer(l *leader, name string) *syncer {
	s := &syncer{leader: l, name: name, log: l.log.WithValues("configuration", name), notified: make(chan struct{}, 1)}
	s.triggers = triggers{
		client: l.client, key: client.ObjectKey{Namespace: l.namespace, Name: name + "-" + gitsync.RoleTrigger},
	}
	s.statusWriter = statusWriter{
		client: l.client, clock: l.clock, key: client.ObjectKey{Namespace: l.namespace, Name: gitsync.StatusName(name)},
		podName: l.podName,
	}
	s.checkout = git.NewCache(filepath.Join(l.dir, name), l.limits)
	s.repairs = newRepairs(newDriftWatch(name, l.clock, s.log))
	return s
}

func (s *syncer) work(ctx context.Context) {
	defer s.watch.stop()
	var wake <-chan time.Time
	var lastFault string
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.notified:
		case <-wake:
		case <-s.driftSignal():
		}
		err := s.reconcile(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			if err.Error() != lastFault {
				s.log.Error(mask.Error(err), "Cannot follow the configuration")
			}
			lastFault, wake = err.Error(), s.clock.After(outageRetry)
			continue
		case s.object == nil && s.retire(s):
			return
		}
		lastFault, wake = "", nil
		if next := s.nextReconcile(); !next.IsZero() {
			wake = s.clock.After(next.Sub(s.clock.Now()))
		}
	}
}

// reconcile reads the configuration and its triggers, and does at most one of: a run, an obstacle check, a repair.
func (s *syncer) reconcile(ctx context.Context) error {
	if err := s.statusWriter.load(ctx); err != nil {
		return err
	}
	// Read the triggers before the configuration, so that a run sees any edit made before its webhook call.
	asked, err := s.triggers.pending(ctx)
	if err != nil {
		return err
	}
	shown := s.statusWriter.status
	if err := s.readConfig(ctx); err != nil {
		return err
	}
	if s.object == nil {
		return s.statusWriter.flush(ctx, nil)
	}
	s.noteApproval(ctx, shown)
	if !gitsync.BelongsTo(&asked.meta, s.object) {
		asked = request{}
	}
	switch now := s.clock.Now(); {
	case s.invalid != nil:
		s.triggers.use(asked)
	case s.config.Suspend:
	case len(asked.calls) > 0 || !now.Before(s.due):
		// A failure to write the status must not block the run; the flush below reports it.
		_ = s.statusWriter.flush(ctx, s.object)
		s.run(ctx, asked)
		if ctx.Err() != nil {
			return nil // The request stays recorded for the next leader.
		}
		s.triggers.use(asked)
	case s.poller.due(now):
		s.checkObstacles(ctx)
	case s.repairDue(now):
		s.repair(ctx)
	}
	// Write the status first, so that a caller who sees its trigger cleared can read the result.
	if err := s.statusWriter.flush(ctx, s.object); err != nil {
		return err
	}
	return s.triggers.flush(ctx)
}

func (s *syncer) active() bool { return s.object != nil && s.invalid == nil && !s.config.Suspend }

// nextReconcile returns when the syncer next has work, or zero if it only waits for an event.
func (s *syncer) nextReconcile() time.Time {
	if !s.active() {
		return time.Time{}
	}
	next := s.due
	for _, at := range []time.Time{s.nextRepair(), s.poller.checkAt} {
		if !at.IsZero() && at.Before(next) {
			next = at
		}
	}
	return next
}

func (s *syncer) readConfig(ctx context.Context) error {
	current := &corev1.ConfigMap{}
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.name},
		current); client.IgnoreNotFound(err) != nil {
		return err
	}
	switch {
	case current.Labels[gitsync.ConfigLabel] != "true":
		s.removed()
	case s.object == nil || s.object.ResourceVersion != current.ResourceVersion:
		return s.updated(current)
	}
	return nil
}

func (s *syncer) removed() {
	if s.object != nil || s.statusWriter.exists && s.statusWriter.status.ConfigState != gitsync.ConfigRemoved {
		s.statusWriter.set(removedStatus(s.statusWriter.status))
		forgetRuns(s.name)
		setStates(s.name, gitsync.ConfigRemoved, gitsync.RunDisabled)
		s.log.Info("Configuration removed; what it applied stays")
	}
	s.object = nil
	s.forget()
}

// forget drops all that the syncer knows of earlier runs.
func (s *syncer) forget() {
	s.watch.stop()
	s.repairs, s.runner, s.manifests = newRepairs(s.watch), nil, nil
	if err := s.checkout.Close(); err != nil {
		s.log.Error(err, "Cannot remove the checkout")
	}
}

func (s *syncer) updated(current *corev1.ConfigMap) error {
	previous, runState := s.object, gitsync.RunConfigUpdated
	if previous == nil || previous.UID != current.UID {
		previous, runState = nil, gitsync.RunNew
		s.forget()
	}
	config, invalid := gitsync.ParseConfig(current, s.timers)
	if invalid == nil {
		if err := s.connect(current, config.ServiceAccount); err != nil {
			return err
		}
	}
	if config.CheckMode != s.config.CheckMode || invalid != nil || config.Suspend {
		s.stopRepairs()
	}
	s.object, s.config, s.invalid, s.behind = current, config, invalid, true
	s.due, s.poller = s.lastNotified(s).Add(config.InitialDelay), obstaclePoller{}
	if previous != nil && maps.Equal(previous.Data, current.Data) && newApproval(previous, current) {
		s.due = s.clock.Now()
	}

	status := updatedStatus(s.statusWriter.status, current.ResourceVersion, runState, invalid, config.Suspend)
	setStates(s.name, status.ConfigState, status.RunState)
	// After a restart, the status of an unchanged configuration is still valid, and is left as it is.
	if s.statusWriter.status.ConfigVersion != current.ResourceVersion || invalid != nil {
		s.statusWriter.set(status)
	}
	return nil
}

func newApproval(previous, current *corev1.ConfigMap) bool {
	approval := current.Annotations[gitsync.ApprovalAnnotation]
	return approval != "" && approval != previous.Annotations[gitsync.ApprovalAnnotation]
}

// connect makes the runner and the drift watches act as the named service account.
func (s *syncer) connect(object *corev1.ConfigMap, name string) error {
	account := apply.Account{Namespace: s.namespace, Name: name}
	if s.runner != nil && account == s.account {
		return nil
	}
	config := s.accounts.Config(account)
	c, err := client.NewWithWatch(config, client.Options{Scheme: s.scheme, Mapper: s.mapper})
	if err != nil {
		return err
	}
	s.stopRepairs()
	s.account, s.watch.client = account, c
	s.runner = &gitsync.Runner{
		Client: c, Clock: s.clock, Config: config, Namespace: s.namespace,
		Manager: gitsync.ManagerOf(s.namespace, s.name), Store: gitsync.NewStore(s.client, object),
	}
	return nil
}
