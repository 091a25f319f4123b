package sandbox_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func kill(t *testing.T, pid int) {
	t.Helper()
	process, err := os.FindProcess(pid)
	harness.Must(t, err)
	harness.Must(t, process.Kill())
}

// alive reports whether a process runs. One that has ended and awaits its parent does not.
func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	process, err := os.FindProcess(pid)
	return err == nil && process.Signal(syscall.Signal(0)) == nil
}

func TestBadFlagsAreRefused(t *testing.T) {
	t.Parallel()
	dir := "--dir=" + t.TempDir()
	for want, args := range map[string][]string{
		"--dir is required":          {},
		"choose aws, azure":          {dir, "--platform=openstack"},
		"is newer than --version":    {dir, "--version=4.16", "--installed-version=4.18"},
		"such as 4.21":               {dir, "--version=latest"},
		"choose from 0 to 2000":      {dir, "--workers=2001"},
		"lower-case letters":         {dir, "--infra-name=Demo"},
		`"make build" writes`:        {dir, "--operator=./missing"},
		"another sandbox is running": {"--dir=" + harness.Shared(t, harness.Options{}).Dir},
	} {
		got := harness.Command{Path: harness.SandboxBinary(t), Args: append([]string{"up"}, args...)}.Run(t)
		if got.Code != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("up %v: want %q, got %s", args, want, got)
		}
	}
}

// TestNothingOutlivesTheSandbox also uses the manifests that are compiled in, and one directory twice.
func TestNothingOutlivesTheSandbox(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	up := func() (*harness.Process, int) {
		sandbox := harness.Command{
			Path: harness.SandboxBinary(t),
			Args: []string{
				"up", "--dir", dir, "--platform=none", "--workers=0", "--openapi=false",
				"--operator", harness.Binary(t),
			},
		}.Start(t)
		harness.Eventually(t, "the line ready", func() error {
			if sandbox.Exited() {
				t.Fatal(sandbox.Stderr())
			}
			if sandbox.Stdout() != "ready\n" {
				return fmt.Errorf("it has printed %q", sandbox.Stdout())
			}
			return nil
		})
		pid, err := strconv.Atoi(strings.TrimSpace(harness.ReadFile(t, filepath.Join(dir, "operator.pid"))))
		harness.Must(t, err)
		return sandbox, pid
	}

	if runtime.GOOS == "linux" {
		sandbox, operator := up()
		sandbox.Kill()
		harness.Eventually(t, "the operator to die with the sandbox", func() error {
			if alive(operator) {
				return errors.New("it runs")
			}
			return nil
		})
	}

	sandbox, operator := up()
	sandbox.Stop()
	if result := sandbox.Wait(t); result.Code != 0 || alive(operator) {
		t.Errorf("after SIGTERM the operator runs: %t; %s", alive(operator), result)
	}
	if _, err := os.Stat(filepath.Join(dir, "sandbox.data")); err == nil {
		t.Error("etcd's data and the keys were left behind")
	}
}
