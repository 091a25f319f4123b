package disruptionpolicy

import (
	"context"
	"errors"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// observe reads the objects that the policy is composed from.
func observe(ctx context.Context, r client.Reader) (*cluster.State, error) {
	var configs mcfgv1.MachineConfigList
	state := &cluster.State{}
	err := errors.Join(
		r.List(ctx, &configs),
		kube.GetOptional(ctx, r, client.ObjectKey{Name: clusterVersionName}, &state.ClusterVersion),
		observePolicy(ctx, r, state),
	)
	state.MachineConfigs = configs.Items
	return state, err
}

// observePolicy reads the inputs that are small, and for which a stale cache could drop a policy entry too early.
func observePolicy(ctx context.Context, r client.Reader, state *cluster.State) error {
	var pools mcfgv1.MachineConfigPoolList
	err := errors.Join(
		r.List(ctx, &pools),
		kube.GetOptional(ctx, r, client.ObjectKey{Name: v1alpha1.OperatorConfigName}, &state.OperatorConfig),
		kube.GetOptional(ctx, r, client.ObjectKey{Name: disruptionpolicy.Name}, &state.MachineConfiguration),
	)
	state.MachineConfigPools = pools.Items
	return err
}

// versionOf returns the cluster's release, or the newest if it reports none.
func versionOf(version *configv1.ClusterVersion) mco.Version {
	if v, err := mco.RunningVersion(version); err == nil {
		return v
	}
	return mco.Newest
}
