package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

type httpConversation struct {
	client *http.Client
	// origin is the only scheme and host that credentials are sent to.
	origin, repository *url.URL
	creds              Credentials
	// last is the latest response, whose body stays open until the next request.
	last *http.Response
}

func newHTTPConversation(e *transport.Endpoint, creds Credentials) (conversation, error) {
	if e.User != "" || e.Password != "" {
		creds.Username = e.User
		creds.Password = cmp.Or(e.Password, creds.Password)
	}
	host := e.Host
	if e.Port != 0 && e.Port != defaultPorts[e.Protocol] {
		host = address(e)
	}
	repository := &url.URL{Scheme: e.Protocol, Host: host, Path: strings.TrimSuffix(e.Path, "/")}
	roundTripper, err := NewHTTPTransport(creds)
	if err != nil {
		return nil, err
	}
	c := &httpConversation{origin: repository, repository: repository, creds: creds}
	c.client = &http.Client{Transport: roundTripper, CheckRedirect: c.checkRedirect}
	return c, nil
}

// NewHTTPTransport returns a transport with the proxy and CA certificates of creds. It sends no credentials.
func NewHTTPTransport(creds Credentials) (*http.Transport, error) {
	roots := systemRoots()
	if len(creds.CA) > 0 {
		if roots = roots.Clone(); !roots.AppendCertsFromPEM(creds.CA) {
			return nil, errors.New("the field ca.crt of the Secret holds no PEM certificate")
		}
	}
	proxy := creds.DefaultProxy
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	if creds.Proxy != "" {
		u, err := url.Parse(creds.Proxy)
		if err != nil || u.Host == "" {
			return nil, errors.New("the field proxy of the Secret is not a URL such as http://proxy.example.com:3128")
		}
		proxy = http.ProxyURL(u)
	}
	return &http.Transport{
		Proxy:               proxy,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout,
	}, nil
}

func (c *httpConversation) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("refusing a redirect from https to http")
	}
	c.authorize(next)
	return nil
}

func (c *httpConversation) authorize(req *http.Request) {
	req.Header.Del("Authorization")
	upgraded := req.URL.Scheme == "https"
	if req.URL.Host != c.origin.Host || (req.URL.Scheme != c.origin.Scheme && !upgraded) {
		return
	}
	if value := c.creds.authorization(req.URL.Hostname()); value != "" {
		req.Header.Set("Authorization", value)
	}
}

func (c *httpConversation) advertisedRefs(ctx context.Context) (io.Reader, error) {
	if err := c.do(ctx, http.MethodGet, "/info/refs?service=git-upload-pack", nil); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(c.last.Header.Get("Content-Type"), "application/x-git-upload-pack-advertisement") {
		if found := c.last.Request.URL; !strings.HasSuffix(found.Path, "/info/refs") {
			return nil,
				errors.New("the server redirects to a web page, perhaps to sign in; check the URL and the credentials")
		}
		return nil,
			errors.New("the server does not speak Git's smart HTTP protocol there; use the repository's clone URL")
	}
	// A repository that has moved is downloaded from where its references were found.
	found := c.last.Request.URL
	c.repository = &url.URL{Scheme: found.Scheme, Host: found.Host, Path: strings.TrimSuffix(found.Path, "/info/refs")}
	return bufio.NewReader(c.last.Body), nil
}

func (c *httpConversation) send(ctx context.Context, request []byte) (io.Reader, error) {
	if err := c.do(ctx, http.MethodPost, "/git-upload-pack", request); err != nil {
		return nil, err
	}
	return c.last.Body, nil
}

// do sends a request. Its errors never quote the response body: a tenant chooses the URL, so it could be any server's.
func (c *httpConversation) do(ctx context.Context, method, path string, body []byte) error {
	c.closeBody()
	req, err := http.NewRequestWithContext(ctx, method, c.repository.String()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "git/daytwo")
	if body != nil {
		req.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		req.Header.Set("Accept", "application/x-git-upload-pack-result")
	}
	c.authorize(req)
	resp, err := c.client.Do(req) //nolint:bodyclose // closeBody does, once the caller has read it.
	if err != nil {
		return explainHTTPError(err)
	}
	c.last = resp
	status := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
		// Azure DevOps answers 203 with its sign-in page.
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNonAuthoritativeInfo:
		return fmt.Errorf(
			"the server answered %s; give a username and password, or a token, that may read the repository", status)
	case http.StatusNotFound:
		return fmt.Errorf("the server answered %s; check the URL, and the credentials if the repository is private",
			status)
	}
	return fmt.Errorf("the server answered %s", status)
}

func explainHTTPError(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if errors.As(err, &x509.UnknownAuthorityError{}) {
		return fmt.Errorf("%w; put its certificate into the field ca.crt of the Secret", err)
	}
	return err
}

func (c *httpConversation) closeBody() {
	if c.last != nil {
		_ = c.last.Body.Close()
	}
}

func (c *httpConversation) close() {
	c.closeBody()
	c.client.CloseIdleConnections()
}

// clusterBundle is where OpenShift mounts the certificates that the cluster trusts.
const clusterBundle = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"

var parsedBundle struct {
	sync.Mutex
	pem  []byte
	pool *x509.CertPool
}

// systemRoots reads the bundle on every call, because Go reads it once per process and a cluster replaces it in place.
func systemRoots() *x509.CertPool {
	pem, _ := os.ReadFile(cmp.Or(os.Getenv("SSL_CERT_FILE"), clusterBundle)) // Without it, Go's own roots remain.
	parsedBundle.Lock()
	defer parsedBundle.Unlock()
	if parsedBundle.pool == nil || !bytes.Equal(pem, parsedBundle.pem) {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(pem)
		parsedBundle.pem, parsedBundle.pool = pem, pool
	}
	return parsedBundle.pool
}
