package operator

import (
	"context"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
)

const clusterOperatorName = "daytwo"

// syncClusterOperator mirrors config's health on a ClusterOperator, or deletes the ClusterOperator if it is not wanted.
func (p *process) syncClusterOperator(
	ctx context.Context, tracked *singleton[*configv1.ClusterOperator], config *v1alpha1.OperatorConfig,
) error {
	live, _, watched := tracked.get()
	if !watched {
		return nil
	}
	if !config.Spec.ClusterOperator || config.Spec.ManagementState == v1alpha1.Removed {
		if live == nil {
			return nil
		}
		return client.IgnoreNotFound(p.client.Delete(ctx, live.DeepCopy()))
	}
	if live == nil || !slices.ContainsFunc(live.OwnerReferences, func(o metav1.OwnerReference) bool {
		return o.UID == config.UID
	}) {
		var err error
		if live, err = p.applyClusterOperator(ctx, config); err != nil {
			return fmt.Errorf("creating ClusterOperator %s: %w", clusterOperatorName, err)
		}
	}
	updated := live.DeepCopy()
	updated.Status = clusterOperatorStatus(config.Status, p.Namespace, p.Features)
	if equality.Semantic.DeepEqual(live.Status, updated.Status) {
		return nil
	}
	// A missing condition raises alerts, and the schema wants every field: write the status whole.
	return p.client.Status().Update(ctx, updated)
}

// applyClusterOperator creates the object by an apply, which RBAC can confine to its name. The owner reference gets it
// garbage-collected in an uninstall; otherwise its last status would stay in force.
func (p *process) applyClusterOperator(
	ctx context.Context, config *v1alpha1.OperatorConfig,
) (*configv1.ClusterOperator, error) {
	object := &configv1.ClusterOperator{ObjectMeta: metav1.ObjectMeta{
		Name: clusterOperatorName,
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "OperatorConfig", Name: config.Name, UID: config.UID,
		}},
	}}
	fields := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta            `json:"metadata"`
		Spec     configv1.ClusterOperatorSpec `json:"spec"`
	}{
		TypeMeta: metav1.TypeMeta{APIVersion: configv1.GroupVersion.String(), Kind: "ClusterOperator"},
		Metadata: object.ObjectMeta,
	}
	return object, apply.Applier{Client: p.client, Force: true}.ApplyFields(ctx, object, fields)
}

func clusterOperatorStatus(
	status v1alpha1.OperatorConfigStatus, namespace string, features []feature.Feature,
) configv1.ClusterOperatorStatus {
	result := configv1.ClusterOperatorStatus{
		Versions: []configv1.OperandVersion{{Name: "operator", Version: status.Version}},
		RelatedObjects: []configv1.ObjectReference{
			{Resource: "namespaces", Name: namespace},
			{Group: v1alpha1.GroupVersion.Group, Resource: "operatorconfigs", Name: v1alpha1.OperatorConfigName},
		},
	}
	for _, f := range features {
		result.RelatedObjects = append(result.RelatedObjects, relatedObjects[f.Name]...)
	}
	for _, c := range status.Conditions {
		result.Conditions = append(result.Conditions, configv1.ClusterOperatorStatusCondition{
			Type: configv1.ClusterStatusConditionType(c.Type), Status: configv1.ConditionStatus(c.Status),
			Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return result
}

// relatedObjects is what must-gather should collect for each feature. Git
// sync's ConfigMaps come with the namespace.
var relatedObjects = map[string][]configv1.ObjectReference{
	"machinesets": {{Group: "machine.openshift.io", Resource: "machinesets", Namespace: "openshift-machine-api"}},
	"workerpools": {
		{Group: v1alpha1.GroupVersion.Group, Resource: "workerpools", Namespace: "openshift-machine-api"},
	},
	"rollouts": {
		{Group: v1alpha1.GroupVersion.Group, Resource: "rolloutpolicies"},
		{Group: v1alpha1.GroupVersion.Group, Resource: "rolloutapprovals"},
	},
	"disruptionpolicy": {{Group: "operator.openshift.io", Resource: "machineconfigurations", Name: "cluster"}},
	"managedresources": {{Group: "espejote.io", Resource: "managedresources"}},
}
