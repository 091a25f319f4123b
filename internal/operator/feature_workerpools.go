package operator

import (
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/machineset"
	"github.com/daytwo-dev/daytwo/internal/controller/workerpool"
)

func workerPoolsFeature() feature.Feature {
	return feature.Feature{
		Name: "workerpools",
		APIs: []schema.GroupVersionKind{
			v1alpha1.GroupVersion.WithKind("WorkerPool"),
			machinev1.GroupVersion.WithKind("MachineSet"),
			machinev1.GroupVersion.WithKind("Machine"),
			configv1.GroupVersion.WithKind("Infrastructure"),
		},
		Lead: feature.Role{Cache: workerpool.Cache, Setup: workerpool.Setup, Stopped: workerpool.ResetMetrics},
		// The predecessor mistakes a pool's MachineSets for the installer's, and would keep scaling them to zero.
		Predecessor: machineset.Predecessor,
	}
}
