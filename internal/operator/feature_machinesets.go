package operator

import (
	"context"

	configv1 "github.com/openshift/api/config/v1"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/handover"
	"github.com/daytwo-dev/daytwo/internal/controller/machineset"
)

func machineSetsFeature() feature.Feature {
	return feature.Feature{
		Name: "machinesets",
		APIs: []schema.GroupVersionKind{
			machinev1beta1.GroupVersion.WithKind("MachineSet"),
			machinev1beta1.GroupVersion.WithKind("Machine"),
			configv1.GroupVersion.WithKind("Infrastructure"),
		},
		Serve: feature.Role{Cache: machineset.WebhookCache, Setup: machineset.SetupWebhook},
		Lead: feature.Role{Cache: handover.Cache, Stopped: handover.ResetMetrics,
			Setup: func(ctx context.Context, mgr manager.Manager, env feature.Env) error {
				if err := machineset.Setup(mgr, env); err != nil {
					return err
				}
				return handover.Setup(ctx, mgr, env)
			}},
		Predecessor: machineset.Predecessor,
		Remove:      machineset.RemovePolicy,
	}
}
