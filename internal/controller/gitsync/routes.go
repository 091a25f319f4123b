package gitsync

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
)

// maxCalls limits concurrent webhook calls. Each may keep a payload in memory, and makes requests to the API server.
const maxCalls = 32

// Serve sets up the webhook routes and the metrics port.
func (s *Settings) Serve(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	c, err := ownClient(mgr)
	if err != nil {
		return err
	}
	env.Webhook(approvalPath, signApprovals(env.Signer, env.Clock, s.WatchedNamespace(env)))
	r := &routes{
		client: c, namespace: s.WatchedNamespace(env), log: mgr.GetLogger(), calls: make(chan struct{}, maxCalls),
	}
	return errors.Join(
		listen(ctx, mgr, "gitsync", s.Address, r.handler()),
		listen(ctx, mgr, "gitsync-metrics", s.MetricsAddress, promhttp.HandlerFor(ownRegistry, promhttp.HandlerOpts{})),
	)
}

func listen(ctx context.Context, mgr manager.Manager, name, address string, handler http.Handler) error {
	if address == "" || address == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--%s-bind-address: %w", name, err)
	}
	// The role may end before its manager has started the server.
	closeUnstarted := context.AfterFunc(ctx, func() { _ = listener.Close() })
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		closeUnstarted()
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second,
			IdleTimeout: time.Minute,
		}
		return (&manager.Server{
			Name: name, Listener: listener, Server: server, ShutdownTimeout: new(5 * time.Second),
		}).Start(ctx)
	}))
}

type routes struct {
	client    client.Client
	namespace string
	log       logr.Logger
	calls     chan struct{}
}

// answer is the reply to a webhook call. Its text reveals no more than its status code.
type answer struct {
	code   int
	status string
}

var (
	accepted  = answer{http.StatusOK, "ok"}
	ignored   = answer{http.StatusOK, "ignored"}
	forbidden = answer{http.StatusForbidden, "forbidden"}
	notFound  = answer{http.StatusNotFound, "not found"}
	tooLarge  = answer{http.StatusRequestEntityTooLarge, "too large"}
	broken    = answer{http.StatusInternalServerError, "error"}
)

func (r *routes) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range []string{provisionKey, checkKey, "callback"} {
		serve := func(w http.ResponseWriter, req *http.Request) {
			select {
			case r.calls <- struct{}{}:
				defer func() { <-r.calls }()
			case <-req.Context().Done():
				return
			}
			a, err := r.call(req, route)
			if err != nil {
				// The path is not logged: it may hold the key.
				r.log.Error(err, "Cannot serve a webhook", "configuration", req.PathValue("name"))
			}
			webhookCalls.WithLabelValues(route, a.status).Inc()
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(a.code)
			_ = json.NewEncoder(w).Encode(map[string]string{"status": a.status})
		}
		mux.HandleFunc("POST /"+route+"/{name}", serve)
		mux.HandleFunc("POST /"+route+"/{name}/{key...}", serve)
	}
	return mux
}

func (r *routes) call(req *http.Request, route string) (answer, error) {
	ctx, name := req.Context(), req.PathValue("name")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return notFound, nil
	}
	var config corev1.ConfigMap
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name},
		&config); client.IgnoreNotFound(err) != nil {
		return broken, err
	}
	switch {
	case config.Labels[gitsync.ConfigLabel] != "true":
		return notFound, nil
	case route == "callback":
		// The predecessor's runner pods used this route. daytwo has none, so no callback key is ever valid.
		return forbidden, nil
	}
	key, err := r.webhookKey(ctx, &config)
	if err != nil {
		return broken, err
	}
	if verdict := admit(req, key, gitsync.RefOf(&config)); verdict != accepted {
		return verdict, nil
	}
	if err := recordTrigger(ctx, r.client, &config, route); err != nil {
		return broken, err
	}
	return accepted, nil
}

// webhookKey returns the configuration's webhook key. If the Secret is missing it is empty, which rejects every call.
func (r *routes) webhookKey(ctx context.Context, config *corev1.ConfigMap) ([]byte, error) {
	if key, literal := config.Data["webhook_key"]; literal {
		return []byte(key), nil
	}
	name := cmp.Or(strings.TrimSpace(config.Data["webhook_secret"]), config.Name+"-webhook")
	var secret corev1.Secret
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name},
		&secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	key, ok := secret.Data["key"]
	if !ok {
		return nil, fmt.Errorf("the Secret %s has no field key", name)
	}
	return key, nil
}
