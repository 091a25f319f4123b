//go:build !unix

package jsonnet

import "time"

var started = time.Now()

// processorTime falls back to wall-clock time.
func processorTime() time.Duration { return time.Since(started) }
