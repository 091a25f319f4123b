package mco

import (
	"context"

	opv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mc "github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/sandbox/internal/cloud"
)

// settingsName is the name of the one MachineConfiguration.
const settingsName = "cluster"

func (o *Operator) addSettings(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("mco-settings").Watches(&opv1.MachineConfiguration{}, everything).
		Complete(whole(func(ctx context.Context) error {
			settings, err := o.settings(ctx)
			if err != nil || settings.Name == "" {
				return err
			}
			return o.publish(ctx, settings)
		}))
}

// settings reads the MachineConfiguration. If there is none, the result is empty.
func (o *Operator) settings(ctx context.Context) (*opv1.MachineConfiguration, error) {
	settings := &opv1.MachineConfiguration{}
	return settings, client.IgnoreNotFound(o.Client.Get(ctx, client.ObjectKey{Name: settingsName}, settings))
}

// publish writes into the status what is in force: the user's settings over the release's defaults.
func (o *Operator) publish(ctx context.Context, settings *opv1.MachineConfiguration) error {
	before := settings.DeepCopy()
	settings.Status.ObservedGeneration = settings.Generation
	settings.Status.NodeDisruptionPolicyStatus.ClusterPolicies = mc.EffectivePolicy(o.Version,
		settings.Spec.NodeDisruptionPolicy)
	settings.Status.ManagedBootImagesStatus = settings.Spec.ManagedBootImages
	if settings.Spec.ManagedBootImages.MachineManagers == nil && o.managesBootImagesByDefault() {
		settings.Status.ManagedBootImagesStatus.MachineManagers = []opv1.MachineManager{{
			Resource: opv1.MachineSets, APIGroup: opv1.MachineAPI,
			Selection: opv1.MachineManagerSelector{Mode: opv1.All},
		}}
	}
	if equality.Semantic.DeepEqual(before.Status, settings.Status) {
		return nil
	}
	return o.Client.Status().Patch(ctx, settings, client.MergeFrom(before))
}

func (o *Operator) managesBootImagesByDefault() bool {
	if o.Platform == cloud.AWS || o.Platform == cloud.GCP {
		return o.Version.AtLeast(4, 19)
	}
	return o.Version.AtLeast(4, 22)
}

// cluster returns what bears on a node's update. The policy is the status's, as on a real node.
func (o *Operator) cluster(settings *opv1.MachineConfiguration) mc.UpdateSettings {
	return mc.UpdateSettings{
		Version:   o.Version,
		Policy:    settings.Status.NodeDisruptionPolicyStatus.ClusterPolicies,
		Overrides: settings.Spec.IrreconcilableValidationOverrides.Storage,
	}
}
