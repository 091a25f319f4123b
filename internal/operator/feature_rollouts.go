package operator

import (
	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/rollouts"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

func rolloutsFeature() feature.Feature {
	return feature.Feature{
		Name: rollout.Feature,
		APIs: []schema.GroupVersionKind{
			mcfgv1.GroupVersion.WithKind("MachineConfigPool"),
			configv1.GroupVersion.WithKind("ClusterVersion"),
			v1alpha1.GroupVersion.WithKind("RolloutPolicy"),
			v1alpha1.GroupVersion.WithKind("RolloutApproval"),
			v1alpha1.GroupVersion.WithKind("WorkerPool"),
		},
		Serve:  feature.Role{Setup: rollouts.SetupWebhook},
		Lead:   feature.Role{Cache: rollouts.Cache, Setup: rollouts.Setup, Stopped: rollouts.ResetMetrics},
		Remove: rollouts.Remove,
	}
}
