package managedresource

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

// tenants holds the client and watches that the runners of each service account share. A source belongs to one tenant
// and reads with its token, so no account sees data through another account's watch.
type tenants struct {
	accounts *apply.Accounts
	clock    clock.Clock
	mapper   meta.RESTMapper
	hinted   func() bool

	mu        sync.Mutex
	byAccount map[apply.Account]*tenant
}

type tenant struct {
	account apply.Account
	client  client.Client
	reader  *managedresource.Reader
	users   int
	sources map[managedresource.Query]*source
}

func newTenants(config *rest.Config, clock clock.Clock, mapper meta.RESTMapper, hinted func() bool) (*tenants, error) {
	accounts, err := apply.NewAccounts(config, clock)
	return &tenants{
		accounts: accounts, clock: clock, mapper: mapper, hinted: hinted, byAccount: map[apply.Account]*tenant{},
	}, err
}

// join returns the account's tenant, which the caller must leave.
func (ts *tenants) join(account apply.Account) (*tenant, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byAccount[account]
	if t == nil {
		t = &tenant{account: account, sources: map[managedresource.Query]*source{}}
		config := ts.accounts.Config(account)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return replyTransport{next} })
		c, err := client.New(config, client.Options{Mapper: ts.mapper})
		if err != nil {
			return nil, fmt.Errorf("connecting as service account %s: %w", account, err)
		}
		t.client = replyClient{c}
		if t.reader, err = managedresource.NewReader(ts.accounts.Config(account)); err != nil {
			return nil, err
		}
		ts.byAccount[account] = t
	}
	t.users++
	return t, nil
}

func (ts *tenants) leave(t *tenant) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.users--; t.users == 0 {
		delete(ts.byAccount, t.account)
		ts.accounts.Forget(t.account)
	}
}

// subscribe attaches to the tenant's source for the selection, starting it if need be.
func (ts *tenants) subscribe(ctx context.Context, t *tenant, sub *subscription) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	query := sub.selection.Query
	if t.sources[query] == nil {
		// The source outlives this subscriber if others join it.
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		t.sources[query] = newSource(t.reader, query, ts.clock, ts.hinted, stop)
		go t.sources[query].run(ctx)
	}
	sub.source = t.sources[query]
	sub.source.attach(sub)
}

func (ts *tenants) unsubscribe(t *tenant, sub *subscription) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if sub.source.detach(sub) == 0 {
		sub.source.stop()
		delete(t.sources, sub.selection.Query)
	}
}

// invalidate stops events from the watches that an RBAC change may have left unauthorized. The API server authorizes a
// watch only when it opens.
func (ts *tenants) invalidate(h hint) {
	for account := range h.accounts {
		ts.accounts.Forget(account)
	}
	ts.eachSource(func(account apply.Account, s *source) {
		if h.mayForbid(account, s.query.Namespace) {
			s.revocations.Add(1)
		}
	})
}

// recheck reopens the watches that a change may have allowed or forbidden.
func (ts *tenants) recheck(h hint) {
	ts.eachSource(func(account apply.Account, s *source) {
		if h.mayForbid(account, s.query.Namespace) ||
			(s.health().err != nil && h.mayAllow(account, s.query.Namespace)) {
			signal(s.reopen)
		}
	})
}

func (ts *tenants) eachSource(visit func(apply.Account, *source)) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for account, t := range ts.byAccount {
		for _, s := range t.sources {
			visit(account, s)
		}
	}
}
