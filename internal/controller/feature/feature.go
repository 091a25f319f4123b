// Package feature defines the interface between the operator and its controllers.
package feature

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// DefaultNamespace is where the operator runs unless it is told otherwise.
const DefaultNamespace = "daytwo"

// A Feature is a part of the operator that starts, stops and fails on its own.
// Only Name is required.
type Feature struct {
	// Name is how --features spells it.
	Name string
	// APIs must all be served before the feature starts.
	APIs []schema.GroupVersionKind
	// Flags adds the feature's own command-line flags.
	Flags func(*pflag.FlagSet)
	// Namespace returns the namespace of a feature that manages objects in only one.
	Namespace func(Env) string

	// Serve runs on every replica, in every management state: webhooks and HTTP routes.
	Serve Role
	// Lead runs on the leader, while the operator is Managed and no predecessor runs.
	Lead Role

	// Predecessor is called before Lead starts, before its manager writes, and every few seconds. While the tool that
	// this feature replaces is running, it returns the step that the administrator must take next; otherwise "". The
	// reader is uncached.
	Predecessor func(context.Context, client.Reader, Env) (string, error)
	// Remove deletes what the feature made for itself. It is called repeatedly
	// on the leader while the operator is Removed. The client is uncached.
	Remove func(context.Context, client.Client, Env) error
}

// A Role is the part of a feature that runs under one manager. It gets a new manager and cache each time that it
// starts: after a failure, a predecessor's exit, or a return to Managed.
type Role struct {
	// Cache narrows what the manager caches. Managed fields are stripped unless
	// it sets a transform of its own.
	Cache func(Env) cache.Options
	// Setup adds controllers and runnables to the manager, which has not started
	// yet. Informers that it asks for are synced before the role counts as ready.
	// The context ends when the role stops.
	Setup func(context.Context, manager.Manager, Env) error
	// Stopped, if set, is called once the manager's reconciles have ended, or its shutdown has timed out.
	Stopped func()
}

// Env is what the operator gives to a feature.
type Env struct {
	// Namespace is where the operator runs.
	Namespace string
	// Clock is where a feature gets the time.
	Clock clock.WithTickerAndDelayedExecution
	// Health feeds the operator's conditions. What a role set is cleared when it stops.
	Health Health
	// Proxy picks the proxy for a request that leaves the cluster, as http.Transport.Proxy does.
	Proxy func(*http.Request) (*url.URL, error)
	// Webhook serves handler on the operator's HTTPS webhook server for as long
	// as the role runs. A path that ends in "/" covers all below it.
	Webhook func(path string, handler http.Handler)
	// Signer signs values that a webhook has admitted.
	Signer Signer
}

// Health collects causes for the operator's conditions. A cause is a CamelCase
// word from a small fixed set, and an empty message clears it.
type Health interface {
	// Degraded reports a fault of the operator or the cluster, never a tenant's
	// mistake. It shows once it has lasted two minutes.
	Degraded(cause, message string)
	// Progressing reports a move between steady states, such as a handover.
	Progressing(cause, message string)
	// BlockUpgrade reports a step that an upgrade should not interrupt.
	BlockUpgrade(cause, message string)
}
