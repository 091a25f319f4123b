package jsonnet

import (
	"context"
	"sync"
)

// turns shares a lane fairly: each tenant may hold, or wait for, only one of its slots at a time. However many requests
// a tenant sends, at most one of them is ahead of another tenant's request. The zero value is ready to use.
type turns struct {
	mu       sync.Mutex
	byTenant map[string]*turn
}

type turn struct {
	lane
	users int
}

// enter waits for the tenant's turn and then for a slot in shared. If wait is false, it fails unless both are free. A
// request without a tenant needs only the slot.
func (t *turns) enter(ctx context.Context, tenant string, shared lane, wait bool) (leave func(), err error) {
	if tenant == "" {
		return shared.leave, shared.enter(ctx, wait)
	}
	t.mu.Lock()
	if t.byTenant == nil {
		t.byTenant = map[string]*turn{}
	}
	own := t.byTenant[tenant]
	if own == nil {
		own = &turn{lane: make(lane, 1)}
		t.byTenant[tenant] = own
	}
	own.users++
	t.mu.Unlock()
	done := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if own.users--; own.users == 0 {
			delete(t.byTenant, tenant)
		}
	}
	if err = own.enter(ctx, wait); err == nil {
		if err = shared.enter(ctx, wait); err == nil {
			return func() { shared.leave(); own.leave(); done() }, nil
		}
		own.leave()
	}
	done()
	return nil, err
}
