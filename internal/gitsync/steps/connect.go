package steps

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// requestTimeout bounds a request to a server that a repository names. Discovery heeds no context.
const requestTimeout = time.Minute

// maxReply bounds the size of such a server's response. Lists of bindings are the largest legitimate responses.
const maxReply = 8 << 20

type cappedReplies struct{ next http.RoundTripper }

func (c cappedReplies) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}

// connect returns the account's client or, for a step with its own token, a client that has only that credential.
func (r *Run) connect(c *ansible.Connection) (client.Client, error) {
	if c == nil {
		return r.opts.Client, nil
	}
	if known, ok := r.clients[*c]; ok {
		return known, nil
	}
	config := &rest.Config{Host: c.Server, BearerToken: c.Token, QPS: -1, Timeout: requestTimeout}
	config.CAData, config.ServerName = []byte(c.CA), c.ServerName
	switch own := r.opts.Config; {
	case c.Server != "":
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return cappedReplies{next} })
	case own == nil:
		return nil, errors.New("connection.token cannot be used without a connection.server here; " +
			"remove it to act as the configuration's service_account")
	case c.CA == "":
		config.Host, config.CAData, config.CAFile, config.ServerName, config.Insecure =
			own.Host, own.CAData, own.CAFile, own.ServerName, own.Insecure
	default:
		config.Host = own.Host
	}
	if c.Insecure {
		config.Insecure, config.CAData, config.CAFile = true, nil, ""
	}
	connected, err := client.New(config, client.Options{})
	if err != nil {
		return nil, fmt.Errorf("cannot use its connection: %w", err)
	}
	r.clients[*c] = connected
	return connected, nil
}
