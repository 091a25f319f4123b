package gitsync

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/kube/backoff"
)

const (
	checkTimeout = 15 * time.Second
	// maxReruns limits immediate reruns. A few are needed when runs race with an oc apply that creates roles; the limit
	// stops a loop if the API server's answers are inconsistent.
	maxReruns = 5
)

var obstacleBackoff = backoff.New(250*time.Millisecond, 10*time.Second)

// obstaclePoller starts a run once something that blocked the last run, such as a missing permission, is resolved. It
// polls as the service account, since neither that account nor the operator may watch roles.
type obstaclePoller struct {
	obstacles gitsync.Obstacles
	// noAccount says that the service account does not exist, or that the operator gets no token for it.
	noAccount bool
	// reruns counts consecutive runs that were denied a permission which had been granted by the time they ended.
	reruns int
	// checkAt is zero if there is nothing to wait for.
	checkAt time.Time
	backoff wait.Backoff
}

// watchObstacles starts to poll for the obstacles that a run has met.
func (s *syncer) watchObstacles(r report) {
	_, noAccount := errors.AsType[*apply.TokenError](r.err)
	reruns := 0
	if r.Obstacles.Granted {
		if reruns = s.poller.reruns + 1; reruns <= maxReruns {
			s.due = r.finished
		}
	}
	s.poller = obstaclePoller{obstacles: r.Obstacles, noAccount: noAccount, reruns: reruns, backoff: obstacleBackoff}
	if noAccount || len(r.Obstacles.MissingPermissions)+len(r.Obstacles.Unconsented) > 0 {
		s.poller.checkAt = r.finished.Add(s.poller.backoff.Step())
	}
}

func (p *obstaclePoller) due(now time.Time) bool {
	return !p.checkAt.IsZero() && !now.Before(p.checkAt)
}

// checkObstacles schedules a run now if an obstacle is resolved, and otherwise the next check.
func (s *syncer) checkObstacles(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	p := &s.poller
	if p.noAccount && s.accounts.Check(ctx, s.account) == nil || s.runner.ObstacleGone(ctx, &p.obstacles) {
		s.due, p.checkAt = s.clock.Now(), time.Time{}
		return
	}
	p.checkAt = s.clock.Now().Add(p.backoff.Step())
}
