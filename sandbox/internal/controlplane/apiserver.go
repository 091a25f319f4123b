package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/compatibility"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/daytwo-dev/daytwo/sandbox/internal/pki"
)

// apiServer is one life of kube-apiserver.
type apiServer struct {
	stop      func()
	ready     atomic.Bool
	informers informers.SharedInformerFactory
}

func (p *Plane) flags() []string {
	return []string{
		"--etcd-servers=http://" + p.etcd.Clients[0].Addr().String(),
		"--advertise-address=127.0.0.1",
		"--bind-address=127.0.0.1",
		"--tls-cert-file=" + p.file(pki.CertFile),
		"--tls-private-key-file=" + p.file(pki.KeyFile),
		"--token-auth-file=" + p.file("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.file("accounts.key"),
		"--service-account-signing-key-file=" + p.file("accounts.key"),
		"--service-cluster-ip-range=172.30.0.0/16",
		"--allow-privileged",
		"--audit-policy-file=" + p.file("audit-policy.yaml"),
		"--audit-log-path=" + p.options.AuditLog,
		"--audit-log-maxsize=1000000",
		// OpenShift turns this plug-in on.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		// No controller here would remove this plug-in's finalizers.
		"--disable-admission-plugins=StorageObjectInUseProtection",
		// The rest only saves CPU.
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
		"--endpoint-reconciler-type=none",
		"--etcd-count-metric-poll-period=0",
		"--etcd-db-metric-poll-interval=0",
		"--feature-gates=APIServerIdentity=false,UnknownVersionInteroperabilityProxy=false",
	}
}

func (p *Plane) configure(ctx context.Context, listener net.Listener) (*app.Config, error) {
	opts := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range opts.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := flags.Parse(append(p.flags(), p.options.Lacks.flags()...)); err != nil {
		return nil, err
	}
	opts.SecureServing.Listener = listener
	opts.SecureServing.BindPort = listener.Addr().(*net.TCPAddr).Port
	if err := opts.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return nil, err
	}
	completed, err := opts.Complete(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(completed.Validate()...); err != nil {
		return nil, err
	}
	return app.NewConfig(completed)
}

func (p *Plane) startAPIServer(parent context.Context) (*apiServer, error) {
	ctx, cancel := context.WithCancelCause(parent)
	listener := p.port.open()
	s := &apiServer{stop: func() {
		cancel(nil)
		listener.cut()
	}}
	config, err := p.configure(ctx, listener)
	if err != nil {
		return nil, err
	}
	s.informers = config.KubeAPIs.ControlPlane.VersionedInformers
	generic := config.KubeAPIs.ControlPlane.Generic
	generic.AdmissionControl = p.options.Lacks.admission(generic.AdmissionControl)
	generic.EffectiveVersion = releaseVersion{generic.EffectiveVersion, p.options.Lacks}
	generic.SkipOpenAPIInstallation = !p.options.OpenAPI
	config.ApiExtensions.GenericConfig.SkipOpenAPIInstallation = !p.options.OpenAPI
	front := &config.Aggregator.GenericConfig.Config
	front.EffectiveVersion = generic.EffectiveVersion
	if err := p.wrapHandlers(s, front); err != nil {
		return nil, err
	}
	completed, err := config.Complete()
	if err != nil {
		return nil, err
	}
	chain, err := app.CreateServerChain(completed)
	if err != nil {
		return nil, err
	}
	prepared, err := chain.PrepareRun()
	if err != nil {
		return nil, err
	}
	go func() { cancel(prepared.Run(ctx)) }()
	return s, s.awaitReady(ctx, front.LoopbackClientConfig)
}

// wrapHandlers puts the extension behind authorization, and the sandbox's faults in front of all.
func (p *Plane) wrapHandlers(s *apiServer, config *genericapiserver.Config) error {
	extend := func(next http.Handler) http.Handler { return next }
	if p.options.Extension != nil {
		var err error
		if extend, err = p.options.Extension(config); err != nil {
			return err
		}
	}
	build, self := config.BuildHandlerChainFunc, "Bearer "+config.LoopbackClientConfig.BearerToken
	config.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		chain := build(extend(api), c)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Authorization") == self:
				chain.ServeHTTP(w, r)
			case s.ready.Load():
				p.Replies.serve(chain, w, r)
			default:
				// A load balancer would send nothing here yet: RBAC refuses all until its cache fills.
				w.Header().Set("Retry-After", "1")
				http.Error(w, "the API server is starting", http.StatusServiceUnavailable)
			}
		})
	}
	return nil
}

func (s *apiServer) awaitReady(ctx context.Context, loopback *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(loopback)
	if err != nil {
		return err
	}
	err = Await(ctx, "/readyz", func() error { return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
	s.ready.Store(err == nil)
	return err
}

// WebhooksInForce returns nil once the API server's own cache holds the named webhook
// configurations, with their CA bundles.
func (p *Plane) WebhooksInForce(mutating, validating []string) error {
	p.mu.Lock()
	cache := p.server.informers.Admissionregistration().V1()
	p.mu.Unlock()
	missing := map[string]bool{}
	for _, name := range mutating {
		missing["mutating "+name] = true
	}
	for _, name := range validating {
		missing["validating "+name] = true
	}
	mutators, mutatorsErr := cache.MutatingWebhookConfigurations().Lister().List(labels.Everything())
	for _, c := range mutators {
		if len(c.Webhooks) == 0 || len(c.Webhooks[0].ClientConfig.CABundle) > 0 {
			delete(missing, "mutating "+c.Name)
		}
	}
	validators, validatorsErr := cache.ValidatingWebhookConfigurations().Lister().List(labels.Everything())
	for _, c := range validators {
		if len(c.Webhooks) == 0 || len(c.Webhooks[0].ClientConfig.CABundle) > 0 {
			delete(missing, "validating "+c.Name)
		}
	}
	for name := range missing {
		return fmt.Errorf("the %s webhook configuration has no CA bundle; does it ask for one by annotation?", name)
	}
	return errors.Join(mutatorsErr, validatorsErr)
}

// releaseVersion fills in the version that Kubernetes' own build sets by linker flag. Without it,
// "kubectl version" fails.
type releaseVersion struct {
	compatibility.EffectiveVersion
	lacks Lacks
}

func (v releaseVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	if v.lacks.MatchConditions {
		info.Minor = "27"
	}
	info.GitVersion = fmt.Sprintf("v%s.%s.0+sandbox", info.Major, info.Minor)
	return info
}
