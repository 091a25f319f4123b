package operator

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

const (
	// predecessorInterval is how often to check for a predecessor while a feature is not writing.
	predecessorInterval = 5 * time.Second
	// checkFreshness is how long a check's result is reused, so that a burst of writes needs only one.
	checkFreshness = 500 * time.Millisecond
)

// A predecessorCheck looks for a feature's predecessor before each write, so that the feature does not overwrite the
// work of a predecessor that has just started.
type predecessorCheck struct {
	find  func(context.Context) (string, error)
	clock clock.PassiveClock
	// found is notified when a write was stopped.
	found signal

	mu      sync.Mutex
	clearAt time.Time
}

func (p *process) newPredecessorCheck(f feature.Feature) *predecessorCheck {
	return &predecessorCheck{clock: p.clock, find: func(ctx context.Context) (string, error) {
		if f.Predecessor == nil {
			return "", nil
		}
		return f.Predecessor(ctx, p.client, p.env(f, leadRole))
	}}
}

// wrap is a transport.WrapperFunc.
func (c *predecessorCheck) wrap(next http.RoundTripper) http.RoundTripper {
	return checkedTransport{c, next}
}

func (c *predecessorCheck) run(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clock.Since(c.clearAt) < checkFreshness {
		return nil
	}
	step, err := c.find(ctx)
	if err != nil {
		return err
	}
	if step != "" {
		c.found.notify()
		return errors.New(step)
	}
	c.clearAt = c.clock.Now()
	return nil
}

type checkedTransport struct {
	check *predecessorCheck
	next  http.RoundTripper
}

func (t checkedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		if err := t.check.run(r.Context()); err != nil {
			if r.Body != nil {
				_ = r.Body.Close()
			}
			return nil, err
		}
	}
	return t.next.RoundTrip(r)
}
