package apply

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tokenLifetime is long so that an idle operator makes few token requests. Tokens stay in memory, and are invalid once
// their service account is deleted.
const tokenLifetime = 24 * time.Hour

// Account names a service account.
type Account struct {
	Namespace, Name string
}

func (a Account) String() string { return a.Namespace + "/" + a.Name }

// TokenError is a failure to get a token for a service account.
type TokenError struct {
	Account Account
	Err     error
}

func (e *TokenError) Error() string {
	switch {
	case e.Missing():
		return fmt.Sprintf("service account %s does not exist; create it, or name another", e.Account)
	case apierrors.IsForbidden(e.Err):
		return fmt.Sprintf("no token for service account %s: %v; grant create on serviceaccounts/token",
			e.Account, e.Err)
	}
	return fmt.Sprintf("no token for service account %s: %v", e.Account, e.Err)
}

// Missing reports whether the account does not exist. TokenError has no Unwrap on purpose: a missing account must never
// be mistaken for a missing object.
func (e *TokenError) Missing() bool { return apierrors.IsNotFound(e.Err) }

// Accounts hands out connections that act as service accounts. It is safe for
// concurrent use.
type Accounts struct {
	anonymous *rest.Config
	issuer    corev1client.ServiceAccountsGetter
	clock     clock.PassiveClock

	mu     sync.Mutex
	tokens map[Account]*token
}

// NewAccounts uses the given credentials to request tokens, and for nothing else.
func NewAccounts(own *rest.Config, c clock.PassiveClock) (*Accounts, error) {
	own = rest.CopyConfig(own)
	own.QPS, own.RateLimiter = -1, nil // one tenant's retries must not make another wait
	issuer, err := corev1client.NewForConfig(own)
	if err != nil {
		return nil, fmt.Errorf("connecting to request tokens: %w", err)
	}
	// A client certificate would take precedence over the token, and impersonation would replace its identity.
	anonymous := rest.AnonymousClientConfig(own)
	anonymous.ContentConfig = rest.ContentConfig{}
	// Warnings can quote what was sent, which may be secret.
	anonymous.WarningHandler, anonymous.WarningHandlerWithContext = nil, rest.NoWarnings{}
	return &Accounts{anonymous: anonymous, issuer: issuer, clock: c, tokens: map[Account]*token{}}, nil
}

// Config returns a configuration whose requests are made as the account. The
// token is requested on first use, renewed before it expires, and replaced when
// the server refuses it, as it does once the account has been recreated. A
// request for which there is no token fails with a *TokenError.
func (a *Accounts) Config(account Account) *rest.Config {
	config := rest.CopyConfig(a.anonymous)
	config.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
		return &bearer{accounts: a, account: account, next: next}
	}
	return config
}

// Client returns an uncached client that acts as the account. Connections and
// tokens are shared, so clients are cheap.
func (a *Accounts) Client(account Account, mapper meta.RESTMapper) (client.Client, error) {
	c, err := client.New(a.Config(account), client.Options{Mapper: mapper})
	if err != nil {
		return nil, fmt.Errorf("connecting as service account %s: %w", account, err)
	}
	return c, nil
}

// Check makes sure that there is a token for the account, or returns a *TokenError.
func (a *Accounts) Check(ctx context.Context, account Account) error {
	_, err := a.token(ctx, account, "")
	return err
}

// Forget drops the account's token. Call it when the account is known to be
// gone or is no longer used.
func (a *Accounts) Forget(account Account) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tokens, account)
}

type token struct {
	lock    chan struct{} // taken while reading or renewing, so that concurrent users share one request
	value   string
	renewAt time.Time
}

// token returns the account's token. It requests a new one if the cached token is due for renewal or equals refused.
func (a *Accounts) token(ctx context.Context, account Account, refused string) (string, error) {
	a.mu.Lock()
	t := a.tokens[account]
	if t == nil {
		t = &token{lock: make(chan struct{}, 1)}
		a.tokens[account] = t
	}
	a.mu.Unlock()

	select {
	case t.lock <- struct{}{}:
		defer func() { <-t.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if t.value != "" && t.value != refused && a.clock.Now().Before(t.renewAt) {
		return t.value, nil
	}
	t.value = ""
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	issued, err := a.issuer.ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request,
		metav1.CreateOptions{})
	if err != nil {
		return "", &TokenError{Account: account, Err: err}
	}
	// The server may grant less time than was asked for.
	now := a.clock.Now()
	t.value, t.renewAt = issued.Status.Token, now.Add(issued.Status.ExpirationTimestamp.Sub(now)*9/10)
	return t.value, nil
}

// bearer authenticates requests with an account's token.
type bearer struct {
	accounts *Accounts
	account  Account
	next     http.RoundTripper
}

func (b *bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Response != nil && req.Response.Request.URL.Host != req.URL.Host {
		return nil, fmt.Errorf("refusing to follow a redirect to %s as service account %s", req.URL.Host, b.account)
	}
	resp, used, err := b.send(req.Clone(req.Context()), "")
	if err != nil || resp.StatusCode != http.StatusUnauthorized || (req.Body != nil && req.GetBody == nil) {
		return resp, err
	}
	_ = resp.Body.Close() // the body of the 401 is not needed
	again := req.Clone(req.Context())
	if req.Body != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, _, err = b.send(again, used)
	return resp, err
}

func (b *bearer) send(req *http.Request, refused string) (*http.Response, string, error) {
	value, err := b.accounts.token(req.Context(), b.account, refused)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("Authorization", "Bearer "+value)
	resp, err := b.next.RoundTrip(req)
	return resp, value, err
}
