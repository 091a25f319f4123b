// Package subprocess runs work that can be neither cancelled nor held to a memory limit from inside, such as
// go-jsonnet's and kustomize's, in another process of this binary.
//
// The parent calls Start, and the hidden command that this runs calls Attach and Serve. The two exchange gob values
// over standard input and output. Both are the same binary, so the format needs no version.
package subprocess

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// startTimeout is separate from the timeout of the work, since starting can be slow on a busy node.
	startTimeout = time.Minute
	exitTimeout  = time.Second
	maxStderr    = 4 << 10
)

// The errors that Run returns, besides those of its context and of exchange.
var (
	ErrTimeLimit   = errors.New("the subprocess reached its time limit")
	ErrMemoryLimit = errors.New("the subprocess reached its memory limit")
	ErrStackLimit  = errors.New("the subprocess reached its stack limit")
	ErrCrashed     = errors.New("the subprocess ended unexpectedly")
)

// errPipe marks a failed read or write, as opposed to an error of the caller's own.
var errPipe = errors.New("no connection")

// Process is the parent's handle on a subprocess. Only Kill may be called concurrently.
type Process struct {
	cmd     *exec.Cmd
	stdin   io.Closer
	encoder *gob.Encoder
	decoder *gob.Decoder
	stderr  LimitedBuffer
	wait    func()
	ended   bool
}

// Start runs a hidden command of this binary with a memory limit in bytes, and waits until it is ready.
func Start(ctx context.Context, command string, memory int64) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self, command), stderr: LimitedBuffer{Limit: maxStderr}}
	// A subprocess gets none of the parent's settings or credentials, and one core.
	p.cmd.Env = []string{"GOMAXPROCS=1", "GOTRACEBACK=none"}
	for _, name := range []string{"GOCOVERDIR", "GORACE"} {
		if value := os.Getenv(name); value != "" {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	p.cmd.Stderr = &p.stderr
	in, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.stdin, p.encoder, p.decoder = in, gob.NewEncoder(in), gob.NewDecoder(out)
	p.wait = sync.OnceFunc(func() { _ = p.cmd.Wait() }) // failure reads the exit status

	err = p.Run(ctx, startTimeout, func() error {
		if err := p.Send(memory); err != nil {
			return err
		}
		return p.Receive(new(bool))
	})
	switch {
	case ctx.Err() != nil:
		p.Kill()
		return nil, context.Cause(ctx)
	case err != nil:
		// The cause is not wrapped, so that callers do not blame a failed start on the work, such as a template.
		return nil, fmt.Errorf("the subprocess did not start (%s)", p.cmd.ProcessState)
	}
	return p, nil
}

// Run calls exchange, which talks to the subprocess through Send and Receive. The subprocess is killed if exchange
// fails, the time is up or ctx ends.
func (p *Process) Run(ctx context.Context, timeout time.Duration, exchange func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrTimeLimit)
	defer cancel()
	stop := context.AfterFunc(ctx, p.Kill)
	err := exchange()
	if p.ended = !stop() || err != nil; p.ended {
		p.Kill()
	}
	switch {
	case !errors.Is(err, errPipe):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return p.failure()
}

// failure returns why the subprocess exited by itself. The Go runtime uses one exit status for every fatal error, so
// only stderr distinguishes a limit from a panic. Any unrecognized output counts as a crash.
func (p *Process) failure() error {
	switch report := p.stderr.String(); {
	case p.cmd.ProcessState.ExitCode() == exitMemoryLimit:
		return ErrMemoryLimit
	case strings.Contains(report, "stack overflow"), strings.Contains(report, "stack exceeds"):
		return ErrStackLimit
	case strings.Contains(report, "out of memory"), strings.Contains(report, "cannot allocate memory"):
		return ErrMemoryLimit
	}
	return fmt.Errorf("%w (%s); the container may be short of memory", ErrCrashed, p.cmd.ProcessState)
}

// Send sends a message to the subprocess.
func (p *Process) Send(message any) error { return pipeError(p.encoder.Encode(message)) }

// Receive waits for the subprocess's next message.
func (p *Process) Receive(message any) error { return pipeError(p.decoder.Decode(message)) }

func pipeError(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", errPipe, err)
	}
	return nil
}

// Ended reports whether the last Run has killed the subprocess.
func (p *Process) Ended() bool { return p.ended }

// Kill ends the subprocess at once, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended by itself
	p.wait()
}

// Close lets the subprocess exit by itself, and kills it if it does not.
func (p *Process) Close() {
	defer time.AfterFunc(exitTimeout, p.Kill).Stop()
	_ = p.stdin.Close() // it is closed already if the subprocess has ended
	p.wait()
}

// LimitedBuffer is a writer that keeps the first Limit bytes of what it is given.
type LimitedBuffer struct {
	Limit int
	kept  []byte
}

func (p *LimitedBuffer) Write(text []byte) (int, error) {
	p.kept = append(p.kept, text[:min(len(text), p.Limit-len(p.kept))]...)
	return len(text), nil
}

func (p *LimitedBuffer) String() string { return string(p.kept) }
