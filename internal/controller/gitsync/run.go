package gitsync

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// run fetches, renders and applies or checks the configuration, and sets the time of the next run.
func (s *syncer) run(ctx context.Context, asked request) {
	onlyCheck := asked.has(checkKey) && !asked.has(provisionKey) && !asked.has(refreshKey)
	setRunState(s.name, gitsync.RunRunning)
	r := report{check: onlyCheck || s.config.CheckMode && !asked.has(provisionKey), started: s.clock.Now()}
	var output *gitsync.Output
	r.err = s.runGuarded(ctx, func(ctx context.Context) (err error) {
		if output, err = s.render(ctx, &r); err != nil {
			return err
		}
		r.digest = output.Digest
		if !onlyCheck && s.statusWriter.status.HeldWrite == r.digest && s.approved(ctx) {
			r.check = false
		}
		r.Result, err = s.runner.Run(ctx, gitsync.Request{Output: output, Check: r.check, Gate: s.config.Gate})
		return err
	})
	if ctx.Err() != nil {
		return
	}
	r.finished = s.clock.Now()
	status := statusAfterRun(s.statusWriter.status, r, s.config.CheckMode)
	s.statusWriter.set(status)
	s.record(r, status)

	next := r.finished.Add(s.waitAfter(status))
	// A requested check must not postpone a run that would write.
	if !onlyCheck || s.config.CheckMode && (status.HeldWrite == "" || !s.approved(ctx)) || next.Before(s.due) {
		s.due = next
	}
	s.updateRepairTarget(output, r, onlyCheck)
	if !onlyCheck || s.config.CheckMode {
		// Fixing what a check has found must not start a run that writes.
		s.watchObstacles(r)
	}
}

// approved reports whether the approval is for the open hold. A read error gives false; the run itself reports it.
func (s *syncer) approved(ctx context.Context) bool {
	hold, err := s.runner.Store.OpenHold(ctx)
	return err == nil && s.config.Gate.Approval.Releases(hold)
}

func (s *syncer) waitAfter(status gitsync.Status) time.Duration {
	wait := s.config.RecheckInterval
	switch {
	case status.RunState == gitsync.RunFailed:
		wait = s.config.RetryInterval
	case status.ConfigState == gitsync.ConfigProvisioned:
		wait = s.config.RunInterval
	}
	if wait == 0 {
		return s.poll
	}
	return wait
}

// runGuarded calls work within run_timeout, and recovers from a panic, so that a bad repository breaks only its own
// configuration.
func (s *syncer) runGuarded(ctx context.Context, work func(context.Context) error) (err error) {
	timedOut := fmt.Errorf("the run took longer than its run_timeout of %s", s.config.RunTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.RunTimeout, timedOut)
	defer cancel()
	defer func() {
		if recover() != nil {
			// The value of a panic could quote a Secret.
			err = errors.New("daytwo failed internally; please report this, with the operator's log")
			s.log.Error(err, "Panic in a run", "stack", string(debug.Stack()))
		}
	}()
	if err = s.accounts.Check(ctx, s.account); err == nil {
		err = work(ctx)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, timedOut) {
		err = fmt.Errorf("%w: %w", timedOut, err)
	}
	return mask.Error(err)
}

// render fetches and renders the files. It sets r.commit early, so that the status of a broken commit names it.
func (s *syncer) render(ctx context.Context, r *report) (*gitsync.Output, error) {
	var files fs.FS
	site := gitsync.RenderEnv{
		Namespace: s.namespace, Server: s.server, Cluster: s.runner.Client, Environ: os.Environ(), Proxy: s.proxy,
	}
	if s.config.GitURL != "" {
		checkout, err := s.fetch(ctx)
		if err != nil {
			return nil, err
		}
		files, site.OnDisk, r.commit = checkout.FS(), checkout.Dir(), checkout.Commit
		r.subject, r.author = quoted(checkout.Subject), quoted(checkout.Author)
		site.CommitTime = func() time.Time { return checkout.Time }
	}
	if s.config.Path == "" {
		return gitsync.Render(ctx, files, s.config.Files, site)
	}
	of := manifestsKey{r.commit, s.config.Path, s.config.Prune}
	if s.manifests == nil || s.manifestsKey != of {
		var err error
		if s.manifests, err = gitsync.Render(ctx, files, s.config.Files, site); err != nil {
			s.manifests = nil
			return nil, err
		}
		s.manifestsKey = of
	}
	return s.manifests, nil
}

// manifestsKey is the cache key for the output of a path: everything that the output depends on.
type manifestsKey struct {
	commit, path string
	prune        bool
}

func (s *syncer) fetch(ctx context.Context) (*git.Checkout, error) {
	source := git.Source{URL: s.config.GitURL, Ref: s.config.GitRef}
	if s.config.GitSecret != "" {
		var secret corev1.Secret
		if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.config.GitSecret},
			&secret); err != nil {
			return nil, fmt.Errorf("git_secret: %w", err)
		}
		source.Credentials = git.CredentialsFrom(secret.Data)
	}
	source.Credentials.DefaultProxy = s.proxy
	checkout, err := s.checkout.Fetch(ctx, source)
	if errors.Is(err, git.ErrTooLarge) {
		err = fmt.Errorf("%w; move large files out of the repository, or for a cap in MiB raise the operator's "+
			"--gitsync-max-checkout-mib", err)
	}
	return checkout, err
}

// record updates the metrics and logs the result of a run.
func (s *syncer) record(r report, status gitsync.Status) {
	setStates(s.name, status.ConfigState, status.RunState)
	observeRun(s.name, r, status)
	if r.err != nil {
		s.log.Error(errors.New(safetext.Line(status.Error)), "Run failed", "commit", r.commit)
	} else if len(r.Changes) > 0 {
		s.log.V(s.runVerbosity).Info("Run ended", "state", status.ConfigState, "commit", r.commit, "changes",
			len(r.Changes))
	}
	if log := s.log.V(s.changeVerbosity); log.Enabled() {
		for _, change := range r.Written {
			log.Info("Changed", "change", safetext.Line(gitsync.Describe(change)))
		}
	}
}
