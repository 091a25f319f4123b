//go:build unix

package jsonnet

import (
	"syscall"
	"time"
)

// processorTime returns the CPU time that this process has used. Unlike wall-clock time, it does not make a quick
// template look slow on a busy machine.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
