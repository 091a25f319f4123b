package jsonnet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/subprocess"
)

const (
	quickProcesses     = 2
	slowProcesses      = 2
	maxWaitForIdle     = 300 * time.Millisecond
	defaultIdleTimeout = 30 * time.Second
	maxRecords         = 4096
)

// Pool evaluates requests in at most four subprocesses, which it starts on demand and ends when idle. It is safe for
// concurrent use.
//
// Two subprocesses are reserved for quick evaluations, so that slow or endless templates cannot block the rest. An
// evaluation that becomes slow moves to the slow lane. If that is full, it is killed and restarted when a slot is free,
// which is safe because Jsonnet has no side effects. Templates that have hit a limit before run one at a time, which
// leaves a slot in the slow lane for templates that are merely slow.
type Pool struct {
	limits               Limits
	idleTimeout          time.Duration
	quick, slow, runaway lane
	freed                chan struct{}

	quickTurns, slowTurns, runawayTurns turns

	mu      sync.Mutex
	idle    []*process
	busy    int
	records map[templateKey]record
	closed  bool
}

// templateKey is a hash of a template's text and scope.
type templateKey [sha256.Size]byte

func keyOf(req Request) templateKey {
	scope := ""
	if req.Libraries != nil {
		scope = req.Libraries.Scope()
	}
	return sha256.Sum256([]byte(scope + "\x00" + req.Template))
}

// record is how a template behaved last time.
type record int

const (
	wasQuick record = iota
	wasSlow
	hitLimit
)

type lane chan struct{}

func (l lane) enter(ctx context.Context, wait bool) error {
	if !wait {
		select {
		case l <- struct{}{}:
			return nil
		default:
			return errSlowLaneFull
		}
	}
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lane) leave() { <-l }

// NewPool returns an empty pool. Subprocesses start on demand.
func NewPool(limits Limits) *Pool {
	return &Pool{
		limits: limits, idleTimeout: defaultIdleTimeout,
		quick: make(lane, quickProcesses), slow: make(lane, slowProcesses), runaway: make(lane, 1),
		freed: make(chan struct{}, 1), records: map[templateKey]record{},
	}
}

// Evaluate runs a template. An error that the template causes, including reaching a limit, is an *Error. Cancelling ctx
// stops the evaluation.
func (p *Pool) Evaluate(ctx context.Context, req Request) (Result, error) {
	key := keyOf(req)
	past := p.recordOf(key)
	if past == hitLimit {
		leave, err := p.runawayTurns.enter(ctx, req.Tenant, p.runaway, true)
		if err != nil {
			return Result{}, err
		}
		defer leave()
	}
	result, slow, err := p.attempt(ctx, key, req, past != wasQuick)
	// A subprocess can also be lost through no fault of this template, for example while idle.
	if errors.Is(err, errSlowLaneFull) || errors.Is(err, subprocess.ErrCrashed) {
		result, slow, err = p.attempt(ctx, key, req, true)
	}
	if errors.Is(err, subprocess.ErrCrashed) {
		err = &Error{Text: err.Error(), Limit: true}
	}
	if ctx.Err() == nil || slow {
		p.remember(key, slow, err)
	}
	return result, err
}

func (p *Pool) attempt(
	ctx context.Context, key templateKey, req Request, expectSlow bool,
) (result Result, slow bool, err error) {
	current, turns := p.quick, &p.quickTurns
	if expectSlow {
		current, turns = p.slow, &p.slowTurns
	}
	leave, err := turns.enter(ctx, req.Tenant, current, true)
	if err != nil {
		return Result{}, false, err
	}
	defer func() { leave() }()
	// The template may have been marked slow during the wait. Without this check, every queued request for one endless
	// template would occupy a quick subprocess.
	if !expectSlow && p.recordOf(key) != wasQuick {
		return Result{}, false, errSlowLaneFull
	}
	proc, err := p.acquire()
	defer p.release(proc)
	if err != nil {
		return Result{}, false, fmt.Errorf("evaluating Jsonnet: %w", err)
	}
	result, err = proc.run(ctx, req, p.limits, func() bool {
		if slow = true; current == p.slow {
			return true
		}
		p.remember(key, true, nil)
		leaveSlow, err := p.slowTurns.enter(ctx, req.Tenant, p.slow, false)
		if err == nil {
			leave()
			current, leave = p.slow, leaveSlow
		}
		return err == nil
	})
	return result, slow, err
}

func (p *Pool) recordOf(key templateKey) record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.records[key]
}

func (p *Pool) remember(key templateKey, slow bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.records) >= maxRecords {
		clear(p.records)
	}
	if fault, ok := errors.AsType[*Error](err); ok && fault.Limit {
		p.records[key] = hitLimit
	} else if slow {
		p.records[key] = wasSlow
	} else {
		delete(p.records, key)
	}
}

// acquire returns an idle subprocess, and starts one only if none is about to become free. Most evaluations finish
// faster than a process starts, and each process holds its own copy of the context.
func (p *Pool) acquire() (*process, error) {
	timeout := time.NewTimer(maxWaitForIdle)
	defer timeout.Stop()
	for {
		proc, worthWaiting := p.acquireIdle()
		if proc != nil {
			proc.expiry.Stop()
			return proc, nil
		}
		if !worthWaiting {
			return startProcess(p.limits)
		}
		select {
		case <-p.freed:
		case <-timeout.C:
			p.mu.Lock()
			p.busy++
			p.mu.Unlock()
			return startProcess(p.limits)
		}
	}
}

// acquireIdle returns the most recently used idle subprocess, if any: its caches are warm, and the other can expire.
// Unless worthWaiting is true, it increments p.busy for the caller.
func (p *Pool) acquireIdle() (proc *process, worthWaiting bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		proc = p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
	} else if p.busy > len(p.slow) {
		return nil, true
	}
	p.busy++
	return proc, false
}

// release returns a subprocess from acquire to the pool, or kills it. proc is nil if it could not be started.
func (p *Pool) release(proc *process) {
	p.mu.Lock()
	p.busy--
	keep := proc != nil && !proc.Ended() && !p.closed && len(p.idle) < quickProcesses
	if keep {
		p.idle = append(p.idle, proc)
		proc.expiry = time.AfterFunc(p.idleTimeout, func() { p.expire(proc) })
	}
	p.mu.Unlock()
	select {
	case p.freed <- struct{}{}:
	default:
	}
	if !keep && proc != nil {
		proc.Kill()
	}
}

func (p *Pool) expire(proc *process) {
	p.mu.Lock()
	at := slices.Index(p.idle, proc)
	if at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	p.mu.Unlock()
	if at >= 0 {
		proc.Kill()
	}
}

// Close ends the idle subprocesses. Busy ones end with their evaluation.
func (p *Pool) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, proc := range idle {
		proc.expiry.Stop()
		proc.Kill()
	}
}
