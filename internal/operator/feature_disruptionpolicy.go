package operator

import (
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	controller "github.com/daytwo-dev/daytwo/internal/controller/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
)

// disruptionPolicyFeature has no Predecessor hook. The controller sees the predecessor in the MachineConfiguration that
// it watches, stands by without being stopped, and keeps reporting the equivalent OperatorConfig.
func disruptionPolicyFeature() feature.Feature {
	return feature.Feature{
		Name: disruptionpolicy.Feature,
		APIs: []schema.GroupVersionKind{
			mcfgv1.GroupVersion.WithKind("MachineConfig"),
			mcfgv1.GroupVersion.WithKind("MachineConfigPool"),
			opv1.GroupVersion.WithKind("MachineConfiguration"),
			configv1.GroupVersion.WithKind("ClusterVersion"),
			configv1.GroupVersion.WithKind("Infrastructure"),
			v1alpha1.GroupVersion.WithKind("OperatorConfig"),
		},
		Serve: feature.Role{Cache: controller.WebhookCache, Setup: controller.SetupWebhook},
		Lead:  feature.Role{Cache: controller.Cache, Setup: controller.Setup, Stopped: controller.ResetMetrics},
	}
}
