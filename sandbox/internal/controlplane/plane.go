// Package controlplane runs the real parts of Kubernetes inside this process: etcd, the API
// server, the scheduler and a choice of controllers.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"

	"github.com/daytwo-dev/daytwo/sandbox/internal/pki"
)

// The users of the two static tokens.
const (
	adminUser   = "system:admin"
	sandboxUser = "system:sandbox"
)

// auditPolicy also logs a write when it is received, so that a reader of the log knows which are still in flight.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: None, users: ["system:apiserver"]}
- {level: None, users: ["system:sandbox"], verbs: [get, list, watch]}
- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
- {level: Metadata, omitStages: [RequestReceived]}
`

// Extension adds to the API server. It may edit the configuration, and returns a handler that sees
// each request after authorization and passes to next those that it does not serve.
type Extension func(config *genericapiserver.Config) (func(next http.Handler) http.Handler, error)

// Options says where the control plane keeps its files.
type Options struct {
	// Dir is private to this run.
	Dir           string
	AuditLog, Log string
	Extension     Extension
	Lacks         Lacks
	// OpenAPI serves the documents that oc apply needs. Building them is a good part of the start.
	OpenAPI bool
}

// Plane is a running etcd and API server. They end with the process.
type Plane struct {
	CA       *pki.CA
	Services *Services
	Replies  *Replies
	// AdminToken authenticates the user "system:admin".
	AdminToken string

	options      Options
	sandboxToken string
	etcd         *embed.Etcd
	port         *port

	mu     sync.Mutex
	server *apiServer
}

// Start returns once the API server is ready.
func Start(ctx context.Context, options Options) (*Plane, error) {
	p := &Plane{options: options, Services: &Services{}, AdminToken: rand.Text(), sandboxToken: rand.Text()}
	p.Replies = &Replies{spared: []string{p.AdminToken, p.sandboxToken}}
	p.options.Extension = p.withPromptRBAC(options.Extension)
	app.SetServiceResolverForTests(p.Services)
	var err error
	if p.CA, err = pki.New(); err != nil {
		return nil, err
	}
	if err = p.writeFiles(); err != nil {
		return nil, err
	}
	if p.port, err = listen(); err != nil {
		return nil, err
	}
	if p.etcd, err = startEtcd(ctx, options.Dir, options.Log); err != nil {
		return nil, err
	}
	return p, p.Restart(ctx)
}

func (p *Plane) file(name string) string { return filepath.Join(p.options.Dir, name) }

func (p *Plane) writeFiles() error {
	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	tokens := fmt.Sprintf("%s,%s,1,system:masters\n%s,%s,2,system:masters\n", p.AdminToken, adminUser,
		p.sandboxToken, sandboxUser)
	return errors.Join(
		p.CA.WriteServing(p.options.Dir),
		os.WriteFile(p.file("accounts.key"), accountKey, 0o600),
		os.WriteFile(p.file("tokens.csv"), []byte(tokens), 0o600),
		os.WriteFile(p.file("audit-policy.yaml"), []byte(auditPolicy), 0o600),
	)
}

// Restart cuts every connection to the API server, and starts another on the same port and data.
// The server runs until ctx ends.
func (p *Plane) Restart(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != nil {
		p.server.stop()
	}
	server, err := p.startAPIServer(ctx)
	if err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	p.server = server
	return nil
}

// URL returns the API server's address.
func (p *Plane) URL() string { return "https://" + p.port.Addr().String() }

// Config returns the connection of one of the sandbox's own parts, whose name becomes its field
// manager. All of them are the user "system:sandbox".
func (p *Plane) Config(name string) *rest.Config {
	return &rest.Config{
		Host: p.URL(), BearerToken: p.sandboxToken, UserAgent: name,
		TLSClientConfig: rest.TLSClientConfig{CAData: p.CA.PEM},
		QPS:             -1, DisableCompression: true, WarningHandler: rest.NoWarnings{},
	}
}

// WriteKubeconfig writes a kubeconfig that connects with a token.
func (p *Plane) WriteKubeconfig(path, token, namespace string) error {
	const name = "daytwo-sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: p.URL(), CertificateAuthorityData: p.CA.PEM, DisableCompression: true},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// Await polls until check returns nil. If ctx ends first, the error says what was still missing.
func Await(ctx context.Context, what string, check func() error) error {
	var last error
	backoff := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.2, Steps: 100, Cap: 500 * time.Millisecond}
	err := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		err := check()
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(context.Cause(ctx), last))
	}
	return nil
}
