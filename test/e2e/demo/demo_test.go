// Package demo_test runs what "make demo" runs.
package demo_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestDemo(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "demo")
	harness.Command{
		Path: "go", Args: []string{"build", "-ldflags=-s -w", "-o", binary, "./test/demo"}, Dir: harness.Root(),
		Compiles: true,
	}.Run(t).Expect(t, 0)
	// Built here, so that the demo's time limit does not cover it.
	harness.Binary(t)
	harness.SandboxBinary(t)
	// Everything that the demo makes is in its temporary directory, and must go again.
	start := func(t *testing.T) *harness.Process {
		temp := t.TempDir()
		t.Cleanup(func() {
			if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
				t.Errorf("the demo left %v behind (%v)", left, err)
			}
		})
		return harness.Command{Path: binary, Env: []string{"TMPDIR=" + temp, "DAYTWO_KEEP="}}.Start(t)
	}

	t.Run("tells the whole story", func(t *testing.T) {
		// The demo checks its own claims. This checks that it makes them, in order.
		result := start(t).Wait(t).Expect(t, 0)
		rest := result.Stdout
		for _, want := range []string{
			"demo-x7k2p-worker-us-east-2a", "$ daytwo approve", "at least 3 workers were usable", "general-",
			"worker: 4 nodes reboot", "held for reboot", "Restart:chronyd.service",
			"AwaitingApproval: 4 nodes reboot", "$ daytwo approve pool/worker --now", "Soaking: the canary",
			"make sandbox",
		} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%q is missing, or comes too early: %s", want, result)
			}
		}
	})

	t.Run("cleans up when it is interrupted", func(t *testing.T) {
		demo := start(t)
		harness.Eventually(t, "the first chapter", func() error {
			if !strings.Contains(demo.Stdout(), "Starting a sandbox") {
				return errors.New("it has not begun")
			}
			return nil
		})
		demo.Stop()
		if result := demo.Wait(t).Expect(t, 1); !strings.Contains(result.Stderr, "Interrupted") {
			t.Error(result)
		}
	})
}
