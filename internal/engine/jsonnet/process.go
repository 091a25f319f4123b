package jsonnet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/subprocess"
)

// maxUnusedCache is how many bytes of JSON a subprocess may cache beyond what the current job needs.
const maxUnusedCache = 4 << 20

var errSlowLaneFull = errors.New("no room for a slow evaluation")

// process is a subprocess, with the parent's record of which objects it has cached.
type process struct {
	*subprocess.Process

	cached      map[uint64]cachedObject
	cachedBytes int
	jobs        uint64
	expiry      *time.Timer
}

type cachedObject struct {
	size    int
	lastJob uint64
}

// startProcess takes no context: if the request that asked for the start gives up, the next one can use the process.
func startProcess(limits Limits) (*process, error) {
	started, err := subprocess.Start(context.Background(), Command, limits.Memory)
	if err != nil {
		return nil, err
	}
	return &process{Process: started, cached: map[uint64]cachedObject{}}, nil
}

// run evaluates one request. If the evaluation becomes slow, it continues only if mayContinue returns true.
func (p *process) run(ctx context.Context, req Request, limits Limits, mayContinue func() bool) (Result, error) {
	var result Result
	var done *outcome
	began := time.Now()
	err := p.Run(ctx, limits.Timeout, func() (err error) {
		done, err = p.exchange(req, &result, mayContinue)
		result.Took = time.Since(began)
		return err
	})
	switch {
	case err == nil:
		result.JSON, result.Trace = done.JSON, done.Trace
		if done.Err != nil {
			err = done.Err
		}
	case errors.Is(err, subprocess.ErrTimeLimit):
		err = limitError("the time limit of " + limits.Timeout.String())
	case errors.Is(err, subprocess.ErrMemoryLimit):
		err = limitError(fmt.Sprintf("the memory limit of %d MiB", limits.Memory>>20))
	case errors.Is(err, subprocess.ErrStackLimit):
		err = limitError(fmt.Sprintf("the stack limit of %d MiB (half of the memory limit)", limits.Memory>>21))
	case ctx.Err() != nil:
		err = ctx.Err()
	}
	return result, err
}

func (p *process) exchange(req Request, result *Result, mayContinue func() bool) (*outcome, error) {
	if err := p.Send(parentMessage{Job: p.job(req)}); err != nil {
		return nil, err
	}
	for {
		var r report
		if err := p.Receive(&r); err != nil {
			return nil, err
		}
		result.Used = max(result.Used, r.Used)
		if r.Import != "" && !slices.Contains(result.Imports, r.Import) {
			result.Imports = append(result.Imports, r.Import)
		}
		switch {
		case r.Done != nil:
			return r.Done, nil
		case r.Slow && !mayContinue():
			return nil, errSlowLaneFull
		case r.Fetch:
			if err := p.Send(parentMessage{File: fileAt(req.Libraries, r.Import)}); err != nil {
				return nil, err
			}
		}
	}
}

func fileAt(libraries Libraries, path string) *file {
	if libraries == nil {
		return &file{Err: "there are no libraries"}
	}
	text, err := libraries.File(path)
	if err != nil {
		return &file{Err: err.Error()}
	}
	return &file{Text: text}
}

// job builds the job for a request: the objects that the subprocess lacks, and those to evict from its cache.
func (p *process) job(req Request) *job {
	p.jobs++
	j := &job{Template: req.Template, Trigger: req.Trigger, Admission: req.Admission}
	if req.Libraries != nil {
		j.Scope, j.Revision = req.Libraries.Scope(), req.Libraries.Revision()
	}
	needed := 0
	for _, c := range req.Context {
		ids := make([]uint64, len(c.Objects))
		for i, object := range c.Objects {
			ids[i] = object.id
			last, known := p.cached[object.id]
			if !known {
				j.Add = append(j.Add, document{ID: object.id, JSON: object.json})
				p.cachedBytes += len(object.json)
			}
			if last.lastJob != p.jobs {
				needed += len(object.json)
			}
			p.cached[object.id] = cachedObject{size: len(object.json), lastJob: p.jobs}
		}
		j.Context = append(j.Context, collection{Name: c.Name, IDs: ids})
	}
	if p.cachedBytes-needed > maxUnusedCache {
		for id, object := range p.cached {
			if object.lastJob != p.jobs {
				j.Drop = append(j.Drop, id)
				delete(p.cached, id)
			}
		}
		p.cachedBytes = needed
	}
	return j
}

func limitError(limit string) error {
	return &Error{
		Limit: true,
		Text:  "evaluation stopped at " + limit + "; look for a loop or a recursion without end, or raise the limit",
	}
}
