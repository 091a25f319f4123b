package jsonnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// TestMain lets the test binary be its own subprocess.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Command {
		if err := Serve(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	os.Exit(m.Run())
}

const endless = `local r = std.range(1, 100000); std.foldl(function(a, i) std.foldl(function(b, j) b + j, r, a), r, 0)`

func newTestPool(t *testing.T, timeout time.Duration) *Pool {
	p := NewPool(Limits{Timeout: timeout, Memory: 128 << 20})
	t.Cleanup(p.Close)
	return p
}

func (p *Pool) processes() (idle, busy int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle), p.busy
}

func want(t *testing.T, p *Pool, req Request, json string) Result {
	t.Helper()
	result, err := p.Evaluate(t.Context(), req)
	if err != nil || string(result.JSON) != json {
		t.Fatalf("%s gave %s, %v; want %s", req.Template, result.JSON, err, json)
	}
	return result
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs templates up to their real limits")
	}
	for name, tc := range map[string]struct {
		timeout           time.Duration
		template, message string
	}{
		"time":           {300 * time.Millisecond, endless, "the time limit of 300ms"},
		"one allocation": {time.Minute, `std.length(std.range(1, 2e9))`, "the memory limit of 128 MiB"},
		"a doubled string": {
			time.Minute, `std.foldl(function(s, i) s + s, std.range(1, 40), 'ab')[0]`, "the memory limit of 128 MiB",
		},
		"the stack":  {time.Minute, `local f(n) = f(n + 1) tailstrict; f(0)`, "memory limit"},
		"the parser": {time.Minute, strings.Repeat("[", 1<<20), "memory limit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newTestPool(t, tc.timeout).Evaluate(t.Context(), Request{Template: tc.template})
			if fault, ok := errors.AsType[*Error](err); !ok || !fault.Limit ||
				!strings.Contains(fault.Text, tc.message) {
				t.Errorf("got %v, want a limit error with %q", err, tc.message)
			}
		})
	}
}

func TestEndlessTemplatesLeaveRoomForOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps several subprocesses busy")
	}
	p := newTestPool(t, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for i := range 6 {
		running.Go(func() {
			if _, err := p.Evaluate(ctx, Request{Template: endless + " + " + strconv.Itoa(i)}); !errors.Is(err,
				context.Canceled) {
				t.Errorf("an endless template ended with %v", err)
			}
		})
	}
	harness.Eventually(t, "all of them to run or wait in the slow lane", func() error {
		if _, busy := p.processes(); len(p.slow) < slowProcesses || len(p.quick) > 0 || busy != slowProcesses {
			return fmt.Errorf("%d subprocesses are busy", busy)
		}
		return nil
	})
	want(t, p, Request{Template: "1 + 1"}, "2")
	cancel()
	running.Wait()
	if _, busy := p.processes(); busy != 0 {
		t.Errorf("%d subprocesses are still busy", busy)
	}
}

func TestOneTenantHoldsOnePlaceOfEachLane(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps several subprocesses busy")
	}
	p := newTestPool(t, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for i := range 3 {
		running.Go(func() {
			_, _ = p.Evaluate(ctx, Request{Template: endless + " + " + strconv.Itoa(i), Tenant: "noisy"})
		})
	}
	harness.Eventually(t, "one to run in the slow lane, and two to wait for their turn", func() error {
		p.slowTurns.mu.Lock()
		defer p.slowTurns.mu.Unlock()
		if own := p.slowTurns.byTenant["noisy"]; own == nil || own.users < 3 || len(p.quick) > 0 || len(p.slow) != 1 {
			return fmt.Errorf("%d quick and %d slow places are taken", len(p.quick), len(p.slow))
		}
		return nil
	})
	other := Request{Template: "1 + 1", Tenant: "quiet"}
	p.remember(keyOf(other), true, nil)
	want(t, p, other, "2")
	cancel()
	running.Wait()
	if left := len(p.quickTurns.byTenant) + len(p.slowTurns.byTenant) + len(p.slow); left > 0 {
		t.Errorf("%d turns or places are still held", left)
	}
}

func TestOneSlowEvaluationKeepsItsLikeOffTheQuickSubprocesses(t *testing.T) {
	p, req := newTestPool(t, time.Hour), Request{Template: endless}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _, _ = p.Evaluate(ctx, req) })
	harness.Eventually(t, "it to turn slow", func() error {
		if len(p.slow) == 0 {
			return errors.New("the slow lane is empty")
		}
		return nil
	})
	// This is a request that was waiting for a quick subprocess meanwhile.
	waiting, giveUp := context.WithTimeout(ctx, time.Minute)
	defer giveUp()
	if result, _, err := p.attempt(waiting, keyOf(req), req, false); !errors.Is(err, errSlowLaneFull) ||
		result.Took != 0 {
		t.Errorf("it ran for %s, and gave %v", result.Took, err)
	}
}

func TestIdleSubprocessesGoAndLostOnesAreReplaced(t *testing.T) {
	p := newTestPool(t, time.Minute)
	want(t, p, Request{Template: "1"}, "1")
	p.idle[0].Kill()
	p.idleTimeout = time.Millisecond
	want(t, p, Request{Template: "2"}, "2")
	harness.Eventually(t, "no subprocess", func() error {
		if idle, _ := p.processes(); idle > 0 {
			return errors.New("one is idle")
		}
		return nil
	})
}

type files struct {
	revision uint64
	texts    map[string]string
	reads    int
}

func (*files) Scope() string      { return "test" }
func (f *files) Revision() uint64 { return f.revision }
func (f *files) File(path string) (string, error) {
	f.reads++
	return f.texts[path], nil
}

func TestImportsAreParsedOncePerRevisionAndEvaluatedEachTime(t *testing.T) {
	p := newTestPool(t, time.Minute)
	libraries := &files{
		texts: map[string]string{"a/b": `std.trace('seen', (import 'espejote.libsonnet').triggerName())`},
	}
	for _, name := range []string{"one", "two"} {
		result := want(t, p, Request{Template: "import 'a/b'", Libraries: libraries, Trigger: Trigger{Name: name}},
			strconv.Quote(name))
		if !slices.Equal(result.Imports, []string{"a/b"}) || result.Used != UsedName ||
			!strings.Contains(result.Trace, "seen") || libraries.reads != 1 {
			t.Errorf("after %d reads: %+v", libraries.reads, result)
		}
	}
	libraries.revision, libraries.texts["a/b"] = 1, "3"
	want(t, p, Request{Template: "import 'a/b'", Libraries: libraries}, "3")
}

func TestSubprocessIsSentEachObjectOnceAndForgetsOldOnes(t *testing.T) {
	small, large := NewObject([]byte("1")), NewObject([]byte(strconv.Quote(strings.Repeat("x", maxUnusedCache))))
	request := func(objects ...*Object) Request {
		return Request{
			Template: prelude + "std.map(std.type, esp.context().c)",
			Context:  []Collection{{Name: "c", Objects: objects}},
		}
	}
	proc := &process{cached: map[uint64]cachedObject{}}
	var got [][2]int
	p := newTestPool(t, time.Minute)
	for _, objects := range [][]*Object{{small, large}, {small, large}, {small}, {small, large}} {
		j := proc.job(request(objects...))
		got = append(got, [2]int{len(j.Add), len(j.Drop)})
		want(t, p, request(objects...), []string{`["number"]`, `["number","string"]`}[len(objects)-1])
	}
	if !slices.Equal(got, [][2]int{{2, 0}, {0, 0}, {0, 1}, {1, 0}}) {
		t.Errorf("objects added and dropped: %v", got)
	}
}

func TestFlags(t *testing.T) {
	limits := DefaultLimits()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	limits.AddFlags(flags)
	harness.Must(t, flags.Parse([]string{"--jsonnet-timeout=1m", "--jsonnet-memory-limit=1Gi"}))
	if flags.Set("jsonnet-timeout", "0s") == nil || flags.Set("jsonnet-memory-limit", "512") == nil ||
		limits != (Limits{time.Minute, 1 << 30}) {
		t.Errorf("limits: %+v", limits)
	}
}
