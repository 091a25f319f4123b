// Package machineapi runs OpenShift's real Machine API controllers and webhooks.
package machineapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/openshift/api/features"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"github.com/openshift/machine-api-operator/pkg/controller/machineset"
	"github.com/openshift/machine-api-operator/pkg/controller/nodelink"
	"github.com/openshift/machine-api-operator/pkg/webhooks"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/component-base/featuregate"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/daytwo-dev/daytwo/sandbox/internal/controlplane"
	"github.com/daytwo-dev/daytwo/sandbox/internal/kubelet"
)

// WebhookConfiguration is the name of both the mutating and the validating configuration.
const WebhookConfiguration = "machine-api"

// The webhooks decode with client-go's global scheme. It has no lock, and every client in the process reads it, so it
// must be complete before the first one starts.
func init() { utilruntime.Must(machinev1.Install(scheme.Scheme)) }

func gates() (featuregate.MutableFeatureGate, error) {
	gate := featuregate.NewFeatureGate()
	return gate, gate.Add(map[featuregate.Feature]featuregate.FeatureSpec{
		featuregate.Feature(features.FeatureGateMachineAPIMigration):     {Default: false},
		featuregate.Feature(features.FeatureGateVSphereHostVMGroupZonal): {Default: false},
		featuregate.Feature(features.FeatureGateVSphereMultiDisk):        {Default: true},
	})
}

// AddControllers adds the MachineSet, Machine, drain and node-link controllers to a manager.
func AddControllers(mgr ctrl.Manager, actuator machine.Actuator) error {
	gate, err := gates()
	if err != nil {
		return err
	}
	return errors.Join(
		machineset.Add(watchingNodes{mgr}, ctrl.Options{}, gate),
		machine.AddWithActuatorOpts(mgr, actuator, controller.Options{MaxConcurrentReconciles: 4}, gate),
		nodelink.Add(mgr, ctrl.Options{}),
	)
}

// watchingNodes has the MachineSet controller watch Nodes too. By itself it hears of a Node's
// readiness only through a timestamp on the Machine, and so misses a change within one second. Real
// nodes are never that quick.
type watchingNodes struct{ ctrl.Manager }

func (m watchingNodes) Add(runnable manager.Runnable) error {
	sets, ok := runnable.(controller.Controller)
	if !ok {
		return fmt.Errorf("the MachineSet controller is a %T", runnable)
	}
	changed := predicate.TypedFuncs[*corev1.Node]{UpdateFunc: func(e event.TypedUpdateEvent[*corev1.Node]) bool {
		return kubelet.IsReady(e.ObjectOld) != kubelet.IsReady(e.ObjectNew)
	}}
	return errors.Join(
		sets.Watch(source.Kind(m.GetCache(), &corev1.Node{},
			handler.TypedEnqueueRequestsFromMapFunc(m.setOf), changed)),
		m.Manager.Add(runnable),
	)
}

func (m watchingNodes) setOf(ctx context.Context, node *corev1.Node) []ctrl.Request {
	var linked machinev1.Machine
	namespace, name, _ := strings.Cut(node.Annotations["machine.openshift.io/machine"], "/")
	if m.GetCache().Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &linked) != nil {
		return nil
	}
	if owner := metav1.GetControllerOf(&linked); owner != nil {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: owner.Name}}}
	}
	return nil
}

// ServeWebhooks serves the four webhooks and registers them. They read the Infrastructure and DNS
// objects once, through $KUBECONFIG.
func ServeWebhooks(ctx context.Context, plane *controlplane.Plane, c client.Client) error {
	gate, err := gates()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	for path, build := range map[string]func() (*admission.Webhook, error){
		webhooks.DefaultMachineMutatingHookPath:    webhooks.NewMachineDefaulter,
		webhooks.DefaultMachineSetMutatingHookPath: webhooks.NewMachineSetDefaulter,
		webhooks.DefaultMachineValidatingHookPath: func() (*admission.Webhook, error) {
			return webhooks.NewMachineValidator(c, gate)
		},
		webhooks.DefaultMachineSetValidatingHookPath: func() (*admission.Webhook, error) {
			return webhooks.NewMachineSetValidator(c, gate)
		},
	} {
		hook, err := build()
		if err != nil {
			return err
		}
		mux.Handle(path, hook)
	}
	mutating, validating :=
		webhooks.NewMachineMutatingWebhookConfiguration(), webhooks.NewMachineValidatingWebhookConfiguration()
	service := mutating.Webhooks[0].ClientConfig.Service
	if err := plane.Serve(controlplane.ServicePort{
		Namespace: service.Namespace, Name: service.Name, Port: *service.Port,
	}, mux); err != nil {
		return err
	}
	// If the service CA added the bundle a moment later, the API server could keep using the version without it, and
	// would then skip these webhooks, whose failurePolicy is Ignore.
	for i := range mutating.Webhooks {
		mutating.Webhooks[i].ClientConfig.CABundle = plane.CA.PEM
	}
	for i := range validating.Webhooks {
		validating.Webhooks[i].ClientConfig.CABundle = plane.CA.PEM
	}
	return errors.Join(c.Create(ctx, mutating), c.Create(ctx, validating))
}
