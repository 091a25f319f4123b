// Package backoff provides exponential delays for retries.
package backoff

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
)

// New returns delays that double from first up to limit, and stay there.
func New(first, limit time.Duration) wait.Backoff {
	return wait.Backoff{Duration: min(first, limit), Factor: 2, Cap: limit, Steps: math.MaxInt}
}

// After returns the delay that New gives after that many failures in a row.
func After(failures int, first, limit time.Duration) time.Duration {
	delays := New(first, limit)
	for ; failures > 1 && delays.Duration < limit; failures-- {
		delays.Step()
	}
	return delays.Duration
}

// Sleep returns after the delay, at a signal on wake, or when ctx ends.
func Sleep(ctx context.Context, clock clock.Clock, delay time.Duration, wake <-chan struct{}) {
	timer := clock.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C():
	case <-wake:
	}
}
