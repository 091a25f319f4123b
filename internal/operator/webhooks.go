package operator

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// webhooks is the HTTPS server on which features add and remove their handlers at run time.
type webhooks struct {
	// server is nil if the process serves no webhooks.
	server       webhook.Server
	certificates certificates

	mu sync.RWMutex
	// handlers has every path that was ever registered; nil marks one that is not served now.
	handlers map[string]http.Handler
}

// newWebhooks prepares the server. With no address or no certificate, there is none.
func newWebhooks(l Listener, tlsOptions []func(*tls.Config)) (*webhooks, error) {
	w := &webhooks{handlers: map[string]http.Handler{}}
	if off(l.Address) {
		return w, nil
	}
	var err error
	if w.certificates, err = loadCertificates(l); len(w.certificates) == 0 {
		return w, err
	}
	host, portText, err := net.SplitHostPort(l.Address)
	if err != nil {
		return nil, fmt.Errorf("--webhook-bind-address: %w", err)
	}
	port, err := strconv.Atoi(portText)
	if err != nil || port <= 0 {
		return nil, fmt.Errorf("--webhook-bind-address: %q is not a port", portText)
	}
	withCertificates := func(config *tls.Config) { config.GetCertificate = w.certificates.pick }
	w.server = webhook.NewServer(webhook.Options{
		Host: host, Port: port, TLSOpts: append(slices.Clip(tlsOptions), withCertificates),
	})
	return w, nil
}

// serve routes to the handlers until the returned function is called.
func (w *webhooks) serve(handlers map[string]http.Handler) (withdraw func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path, handler := range handlers {
		if _, registered := w.handlers[path]; !registered && w.server != nil {
			w.server.Register(path, w.dispatch(path))
		}
		w.handlers[path] = handler
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for path := range handlers {
			w.handlers[path] = nil
		}
	}
}

func (w *webhooks) dispatch(path string) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.RLock()
		handler := w.handlers[path]
		w.mu.RUnlock()
		if handler == nil {
			http.Error(rw, "this daytwo feature is restarting", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(rw, r)
	})
}

// started is the readiness check of the server.
func (w *webhooks) started(r *http.Request) error {
	if w.server == nil {
		return nil
	}
	return w.server.StartedChecker()(r)
}
