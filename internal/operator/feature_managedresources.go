package operator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/admission"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/managedresource"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/kube"
)

// espejote is detected by its Deployment too, as Espejote holds no Lease without --leader-elect.
var espejote = feature.Predecessor{
	Lease: kube.EspejoteLease, Deployment: "espejote-controller-manager", Permission: kube.EspejotePermission,
}

// managedResources is the settings of the feature. An empty namespace is the operator's own.
type managedResources struct {
	libraryNamespace string
	limits           jsonnet.Limits

	admissions       bool
	admissionTimeout jsonnet.TimeoutFlag
	webhookName      string
	service          admission.Service
}

func managedResourcesFeature() feature.Feature { return managedResourcesIn("") }

// managedResourcesIn returns the feature, with a default for the namespaces of shared libraries and of the Service.
func managedResourcesIn(namespace string) feature.Feature {
	m := &managedResources{
		libraryNamespace: namespace, limits: jsonnet.DefaultLimits(),
		admissions: true, admissionTimeout: jsonnet.TimeoutFlag(jsonnet.DefaultAdmissionTimeout),
		webhookName: "espejote-dynamic-webhook",
		service:     admission.Service{Namespace: namespace, Name: "espejote-webhook-service", Port: 9443},
	}
	return feature.Feature{
		Name: "managedresources",
		APIs: []schema.GroupVersionKind{
			v1alpha1.GroupVersion.WithKind("ManagedResource"), v1alpha1.GroupVersion.WithKind("JsonnetLibrary"),
		},
		Flags:       m.addFlags,
		Serve:       feature.Role{Setup: m.serve},
		Lead:        feature.Role{Cache: m.cache, Setup: m.lead},
		Predecessor: runningEspejote,
		Remove:      m.remove,
	}
}

// ControllerOptions returns the settings of `daytwo controller`, a drop-in replacement for Espejote's process: only
// this feature, with Espejote's Lease and defaults.
func ControllerOptions() Options {
	f := managedResourcesIn(cmp.Or(os.Getenv("POD_NAMESPACE"), "default"))
	f.Predecessor = nil // the shared Lease keeps daytwo and Espejote from acting at once
	o := DefaultOptions()
	o.Features, o.Standalone, o.MetricsSecure = []feature.Feature{f}, true, true
	// Use Espejote's times, so that a rolling update from or to Espejote is as fast as one between its releases.
	o.Election = Election{
		Lease: kube.EspejoteLease, Duration: 15 * time.Second, RenewDeadline: 10 * time.Second,
		RetryEvery: 2 * time.Second,
	}
	return o
}

func (m *managedResources) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&m.libraryNamespace, "jsonnet-library-namespace", m.libraryNamespace,
		"namespace of the libraries imported as lib/NAME/KEY; empty means the operator's own")
	m.limits.AddFlags(fs)
	fs.BoolVar(&m.admissions, "enable-dynamic-admission-webhook", m.admissions,
		"serve Admissions and ClusterAdmissions")
	fs.Var(&m.admissionTimeout, "jsonnet-admission-timeout", "how long an admission's template may run")
	fs.StringVar(&m.webhookName, "dynamic-admission-webhook-name", m.webhookName,
		"name of the two webhook configurations for admissions")
	fs.StringVar(&m.service.Namespace, "controller-namespace", m.service.Namespace,
		"namespace of the Service for admissions; empty means the operator's own")
	fs.StringVar(&m.service.Name, "dynamic-admission-webhook-service-name", m.service.Name,
		"name of the Service for admissions")
	fs.Int32Var(&m.service.Port, "dynamic-admission-webhook-port", m.service.Port,
		"port of the Service for admissions")
	fs.BoolVar(&m.service.SignedByServiceCA, "dynamic-admission-webhook-service-ca", false,
		"have OpenShift's service CA fill in the caBundle of the webhooks for admissions")
}

func (m *managedResources) serve(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	if !m.admissions {
		return nil
	}
	limits := jsonnet.Limits{Timeout: time.Duration(m.admissionTimeout), Memory: m.limits.Memory}
	return admission.Serve(ctx, mgr, env.Webhook, cmp.Or(m.libraryNamespace, env.Namespace), limits)
}

func (m *managedResources) cache(feature.Env) cache.Options {
	if !m.admissions {
		return cache.Options{}
	}
	return admission.Cache(m.webhookName)
}

func (m *managedResources) lead(ctx context.Context, mgr manager.Manager, env feature.Env) error {
	options := managedresource.Options{
		LibraryNamespace: cmp.Or(m.libraryNamespace, env.Namespace), Limits: m.limits, Clock: env.Clock,
	}
	if err := managedresource.Setup(ctx, mgr, options); err != nil || !m.admissions {
		return err
	}
	service := m.service
	service.Namespace = cmp.Or(service.Namespace, env.Namespace)
	var err error
	if service.NoMatchConditions, err = dropsMatchConditions(mgr.GetConfig()); err != nil {
		return err
	}
	return admission.Publish(mgr, env, m.webhookName, service)
}

// dropsMatchConditions reports whether the API server is older than Kubernetes 1.28, as on OpenShift 4.14.
func dropsMatchConditions(config *rest.Config) (bool, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return false, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return false, fmt.Errorf("asking for the API server's version: %w", err)
	}
	running, err := utilversion.ParseGeneric(info.GitVersion)
	return err == nil && running.LessThan(utilversion.MajorMinor(1, 28)), err
}

func (m *managedResources) remove(ctx context.Context, c client.Client, env feature.Env) error {
	if err := managedresource.RemoveFinalizers(ctx, c); err != nil {
		return err
	}
	// While Espejote runs, the webhook entries belong to it.
	if next, err := runningEspejote(ctx, c, env); !m.admissions || next != "" || err != nil {
		return err
	}
	return admission.Withdraw(ctx, c, env.Clock, m.webhookName)
}

func runningEspejote(ctx context.Context, r client.Reader, env feature.Env) (string, error) {
	switch sign, err := espejote.Find(ctx, r, env.Clock.Now()); {
	case sign == nil:
		return "", err
	case sign.Kind == "Lease":
		return fmt.Sprintf(
			"Espejote holds the Lease %s; scale its Deployment to 0, and keep its CustomResourceDefinitions",
			sign.ObjectKey), nil
	default:
		return fmt.Sprintf("Espejote runs as the Deployment %s; scale it to 0, and keep its CustomResourceDefinitions",
			sign.ObjectKey), nil
	}
}
