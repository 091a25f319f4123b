// Package bounded renders checkouts within the memory of a process that many Git sync configurations share.
// It refuses files that are too large before they are parsed, lets one large render run at a time, and builds
// kustomizations and charts in a subprocess.
package bounded

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
)

// largeRenders lets one large render run at a time, since one push can reach many configurations.
// Small ones never wait.
var largeRenders = semaphore.NewWeighted(1)

// Slot is one render's hold on the semaphore for large renders. The zero value does not hold it.
type Slot struct{ taken bool }

// Take waits until no other large render runs. Further calls do nothing.
func (s *Slot) Take(ctx context.Context) error {
	if s.taken {
		return nil
	}
	if largeRenders.Acquire(ctx, 1) != nil {
		return fmt.Errorf("waiting for the large render of another configuration: %w", context.Cause(ctx))
	}
	s.taken = true
	return nil
}

// Release undoes Take, if that was called.
func (s *Slot) Release() {
	if s.taken {
		s.taken = false
		largeRenders.Release(1)
	}
}
