package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/daytwo-dev/daytwo/test/freeport"
)

// defaultGC clears the GOGC that make sets for the tests, so that daytwo runs with its own default.
const defaultGC = "GOGC="

// Command is one run of a program, by default daytwo.
type Command struct {
	// Path is the program. Empty means daytwo.
	Path string
	Args []string
	// Env holds NAME=value pairs that are added to the test's environment.
	Env   []string
	Dir   string
	Stdin string
	// Kubeconfig becomes KUBECONFIG. Empty means no cluster, whatever the developer has configured.
	Kubeconfig string
	// Compiles is set for a command that builds Go code. That takes as long as the build cache makes it,
	// so only go test's own time limit bounds it.
	Compiles bool
}

// Result is what a finished program left. Code is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// String gives the whole result, for a failure message.
func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Expect ends the test unless the program exited with code.
func (r Result) Expect(t testing.TB, code int) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit status %d, got %s", code, r)
	}
	return r
}

// Run runs daytwo with no cluster to reach.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Command{Args: args}.Run(t)
}

// Run runs daytwo as the sandbox's administrator.
func (sb *Sandbox) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Command{Args: args, Kubeconfig: sb.Kubeconfig}.Run(t)
}

// OC runs oc as the sandbox's administrator, and skips the test where oc is not installed.
func (sb *Sandbox) OC(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	path, err := exec.LookPath("oc")
	if err != nil {
		t.Skip("oc is not installed")
	}
	return Command{
		Path: path, Args: args, Stdin: stdin, Kubeconfig: sb.Kubeconfig,
		Env: []string{"KUBECACHEDIR=" + sb.Dir + "/cache"},
	}.Run(t)
}

// Run runs the command to its end.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	p, err := c.resolved(t).start()
	Must(t, err)
	defer p.Kill()
	if c.Compiles {
		<-p.done
	}
	return p.Wait(t)
}

// Start runs the command in the background until it is stopped or the test ends. If the test
// fails, the end of its output is logged.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p, err := c.resolved(t).start()
	Must(t, err)
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			t.Logf("end of the output of %v:\n%s", c.Args, tail(p.Stdout()+p.Stderr()))
		}
	})
	return p
}

func (c Command) resolved(t testing.TB) Command {
	t.Helper()
	if c.Path == "" {
		c.Path, c.Env = Binary(t), append([]string{defaultGC}, c.Env...)
	}
	return c
}

func (c Command) start() (*Process, error) {
	if c.Kubeconfig == "" {
		c.Kubeconfig = os.DevNull
	}
	p := &Process{cmd: exec.Command(c.Path, c.Args...), done: make(chan struct{})}
	p.cmd.Env = append(append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBERNETES_SERVICE_HOST="), c.Env...)
	p.cmd.Dir = c.Dir
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	p.cmd.WaitDelay = 5 * time.Second
	p.cmd.SysProcAttr = endWithParent()
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // The outcome is in ProcessState.
			close(p.done)
		}
	}()
	return p, <-started
}

// Process is a running program.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end by itself.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(Timeout):
		t.Fatalf("%v is still running after %s:\n%s", p.cmd.Args, Timeout, tail(p.Stdout()+p.Stderr()))
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode()}
}

// Stop sends SIGTERM and waits for the process to end, killing it if that takes too long.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.done:
	case <-time.After(time.Minute):
		p.Kill()
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

// FreeAddress returns a loopback host:port for a program's bind address. No other test or sandbox gets the same one.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeport.Reserve()
	Must(t, err)
	return address
}

// awaitLine waits for a line on the standard output of a program that has a time limit of its own.
func (p *Process) awaitLine(line string) error {
	for ; ; time.Sleep(2 * firstPoll) {
		if strings.Contains("\n"+p.Stdout(), "\n"+line+"\n") {
			return nil
		}
		if p.Exited() {
			return errors.New(p.cmd.ProcessState.String())
		}
	}
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

var (
	complaint = regexp.MustCompile(`(?i)\b(warn|warning|error|panic|fatal)\b|^[EWF]\d{4} `)
	routine   = regexp.MustCompile(`Starting (EventSource|Controller|workers)`)
)

// tail picks from a log what may explain a failure: its last complaints, then its last lines.
func tail(text string) string {
	const each = 15
	lines := slices.DeleteFunc(strings.Split(strings.TrimRight(text, "\n"), "\n"), routine.MatchString)
	end := max(0, len(lines)-each)
	complaints := slices.DeleteFunc(slices.Clone(lines[:end]), func(line string) bool {
		return !complaint.MatchString(line)
	})
	if end > 0 {
		complaints = append(complaints[max(0, len(complaints)-each):], "...")
	}
	return strings.Join(append(complaints, lines[end:]...), "\n")
}
