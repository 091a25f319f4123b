// Package cluster puts the sandbox's parts together, in the order in which they need each other.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mc "github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/sandbox/internal/cloud"
	"github.com/daytwo-dev/daytwo/sandbox/internal/controlplane"
	"github.com/daytwo-dev/daytwo/sandbox/internal/crds"
	"github.com/daytwo-dev/daytwo/sandbox/internal/install"
	"github.com/daytwo-dev/daytwo/sandbox/internal/kubelet"
	"github.com/daytwo-dev/daytwo/sandbox/internal/machineapi"
	"github.com/daytwo-dev/daytwo/sandbox/internal/mco"
	"github.com/daytwo-dev/daytwo/sandbox/internal/objects"
	"github.com/daytwo-dev/daytwo/sandbox/internal/operator"
	"github.com/daytwo-dev/daytwo/sandbox/internal/projects"
	"github.com/daytwo-dev/daytwo/sandbox/internal/pullsecrets"
)

// Options describes a sandbox.
type Options struct {
	// OpenAPI has the API server publish its OpenAPI documents.
	OpenAPI bool
	install.Cluster
	mco.Timing
	Dir string
	// Operator.Binary is empty for a cluster without daytwo.
	Operator operator.Options
}

// sandbox is a cluster on its way up, or running.
type sandbox struct {
	Options
	private string
	fail    context.CancelCauseFunc

	manifests *operator.Manifests
	crds      []*crds.CRD
	plane     *controlplane.Plane
	client    client.Client // has no cache
	cloud     *cloud.Actuator
	mco       *mco.Operator
	completed time.Time // when the install did

	launching sync.Mutex
	replicas  []*operator.Replica
}

// Run brings a cluster up, calls ready, and keeps it running until ctx ends. The servers inside it
// cannot be stopped quickly, so the caller must then end the process.
func Run(ctx context.Context, options Options, ready func()) error {
	private, release, err := claim(options.Dir)
	if err != nil {
		return err
	}
	defer release()
	life, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	s := &sandbox{Options: options, private: private, fail: fail}
	defer s.stopOperator()
	go func() {
		if err := s.up(life); err != nil {
			fail(err)
			return
		}
		ready()
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-life.Done():
		return context.Cause(life)
	}
}

func (s *sandbox) openShift() bool { return s.Platform != cloud.None }

func (s *sandbox) up(ctx context.Context) error {
	limit := 4*time.Minute + time.Duration(s.Workers)*2*time.Second
	patience, giveUp := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("not ready after %s; see %s", limit, filepath.Join(s.Dir, logFile)))
	defer giveUp()
	// Steps that start something get ctx. Those that only wait get patience, and say what they lacked.
	begun := time.Now()
	for _, step := range []struct {
		name string
		run  func(context.Context) error
		ctx  context.Context
	}{
		{"reading the manifests", s.readManifests, ctx},
		{"starting the control plane", s.startControlPlane, ctx},
		{"installing CRDs", s.installCRDs, patience},
		{"configuring the cluster", s.configure, patience},
		{"starting the controllers", s.startControllers, ctx},
		{"waiting for the nodes", s.awaitNodes, patience},
		{"starting the operator", s.startOperator, patience},
		{"opening the cluster", s.open, ctx},
	} {
		klog.InfoS("Sandbox: "+step.name, "elapsed", time.Since(begun))
		if err := step.run(step.ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	klog.InfoS("Sandbox: ready", "elapsed", time.Since(begun))
	return nil
}

func (s *sandbox) readManifests(context.Context) (err error) {
	if s.openShift() {
		if s.crds, err = crds.OpenShift(); err != nil {
			return err
		}
	}
	if s.Operator.Binary != "" {
		s.manifests, err = operator.Build(s.Operator.Deploy)
	}
	return err
}

func (s *sandbox) startControlPlane(ctx context.Context) error {
	options := controlplane.Options{
		Dir: s.private, AuditLog: filepath.Join(s.Dir, auditFile), Log: filepath.Join(s.Dir, logFile),
		OpenAPI: s.OpenAPI,
	}
	if s.openShift() {
		options.Extension = projects.Extension
		release := mc.Version{Major: int(s.Running.Major()), Minor: int(s.Running.Minor())}
		options.Lacks = controlplane.Lacks{
			MatchConditions: !release.AtLeast(4, 15), AdmissionPolicies: !release.AtLeast(4, 17),
		}
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, configv1.Install,
		machinev1.Install, mcfgv1.Install, operatorv1.Install)
	var err error
	if s.plane, err = controlplane.Start(ctx, options); err != nil {
		return err
	}
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	if s.client, err = client.New(s.plane.Config("cluster-bootstrap"), client.Options{
		Scheme: scheme, FieldOwner: "cluster-bootstrap",
	}); err != nil {
		return err
	}
	// The Machine API's webhooks find the cluster through the environment.
	kubeconfig := filepath.Join(s.private, kubeconfigFile)
	return errors.Join(s.plane.WriteKubeconfig(kubeconfig, s.plane.Config("").BearerToken, ""),
		os.Setenv("KUBECONFIG", kubeconfig))
}

func (s *sandbox) installCRDs(ctx context.Context) error {
	if s.manifests != nil {
		if err := objects.Apply(ctx, s.client, s.manifests.CRDs); err != nil {
			return err
		}
	}
	for _, crd := range s.crds {
		if err := s.client.Create(ctx, crd); err != nil {
			return fmt.Errorf("%s: %w", crd.Name, err)
		}
	}
	if err := controlplane.Await(ctx, "the CRDs to be served", func() error {
		return crds.Served(ctx, s.client)
	}); err != nil {
		return err
	}
	return crds.Age(ctx, s.client, "Machine", "MachineConfig", "MachineConfigPool", "OperatorConfig")
}

func (s *sandbox) configure(ctx context.Context) error {
	if !s.openShift() {
		return s.CreateNodes(ctx, s.client)
	}
	model, _ := mc.Version{Major: int(s.Running.Major()), Minor: int(s.Running.Minor())}.Nearest()
	s.mco = &mco.Operator{
		Client:  client.WithFieldOwner(s.client, "machine-config-controller"),
		Release: install.Release(s.Running), Version: model, Platform: s.Platform, Timing: s.Timing,
	}
	if err := s.Configure(ctx, s.client); err != nil {
		return err
	}
	if err := s.mco.Bootstrap(ctx); err != nil {
		return err
	}
	var err error
	s.completed, err = s.CreateMachines(ctx, s.client)
	return err
}

func (s *sandbox) startControllers(ctx context.Context) error {
	if err := s.plane.RunControllers(ctx, crds.Unowned(s.crds)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(s.plane.Config("machine-controller-manager"), ctrl.Options{
		Scheme:  s.client.Scheme(),
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         mco.Caches(),
		},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(kubelet.Add(mgr), s.plane.AddServiceCA(mgr)); err != nil {
		return err
	}
	if s.openShift() {
		if err := pullsecrets.Add(mgr); err != nil {
			return err
		}
		s.cloud = &cloud.Actuator{
			Account: s.Account, Client: mgr.GetClient(), Kubelet: s.Kubelet(), FirstBoot: s.mco.FirstBoot,
		}
		if err := errors.Join(machineapi.AddControllers(mgr, s.cloud), cloud.AddAnnotator(mgr, s.Account),
			cloud.AddARO(mgr, s.Account), s.mco.Add(mgr)); err != nil {
			return err
		}
	}
	go func() { s.fail(fmt.Errorf("the controllers stopped: %w", mgr.Start(ctx))) }()
	return nil
}

// open lets users in. Whatever they create from now on is younger than the install.
func (s *sandbox) open(ctx context.Context) error {
	time.Sleep(time.Until(s.completed.Add(time.Second)))
	return errors.Join(s.serveControl(ctx),
		s.plane.WriteKubeconfig(filepath.Join(s.Dir, kubeconfigFile), s.plane.AdminToken, "default"))
}
