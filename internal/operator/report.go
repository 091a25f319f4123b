package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/operator/version"
)

// startupGrace is how long a new leader delays its report while features are still starting, so that the restart of a
// healthy operator writes nothing.
const startupGrace = 30 * time.Second

// report publishes the operator's health until ctx ends.
func (p *process) report(ctx context.Context) {
	clusterOperator := newSingleton(clusterOperatorName, func() *configv1.ClusterOperator {
		return &configv1.ClusterOperator{}
	})
	go func() {
		if err := clusterOperator.follow(ctx, p); err != nil && ctx.Err() == nil {
			p.log.Error(err, "Cannot watch the ClusterOperator")
		}
	}()
	olm := newOperatorCondition(p.Namespace)
	quietUntil := p.clock.Now().Add(startupGrace)
	for {
		healthChanged, configChanged, operatorChanged :=
			p.health.changed.next(), p.config.changed.next(), clusterOperator.changed.next()
		wait, err := p.reportOnce(ctx, clusterOperator, olm, quietUntil)
		if err != nil && ctx.Err() == nil {
			wait = pollInterval
			if !apierrors.IsConflict(err) {
				p.log.Error(err, "Cannot report the operator's health")
			}
		}
		if wait <= 0 {
			wait = time.Hour
		}
		select {
		case <-ctx.Done():
			return
		case <-healthChanged:
		case <-configChanged:
		case <-operatorChanged:
		case <-p.clock.After(wait):
		}
	}
}

// reportOnce writes the operator's health wherever it is out of date, and returns when to check again.
func (p *process) reportOnce(
	ctx context.Context, clusterOperator *singleton[*configv1.ClusterOperator], olm *operatorCondition,
	quietUntil time.Time,
) (time.Duration, error) {
	features, causes := p.health.snapshot()
	now := p.clock.Now()
	conditions, wait := mergeConditions(p.settings().ManagementState, causes, now)
	exportHealth(features, conditions)

	config, _, watched := p.config.get()
	if !watched {
		return wait, nil
	}
	if config == nil {
		return wait, p.createConfig(ctx)
	}
	starting := slices.ContainsFunc(features, func(f v1alpha1.FeatureStatus) bool {
		return f.State == v1alpha1.FeatureStarting
	})
	if left := quietUntil.Sub(now); starting && left > 0 {
		return left, nil
	}

	updated := withHealth(config, p.withNamespaces(features), conditions, metav1.NewTime(now).Rfc3339Copy())
	updated.Status.Namespace = p.Namespace
	var err error
	if !equality.Semantic.DeepEqual(config.Status, updated.Status) {
		err = p.client.Status().Patch(ctx, updated.DeepCopy(),
			client.MergeFromWithOptions(config, client.MergeFromWithOptimisticLock{}))
	}
	return wait, errors.Join(client.IgnoreNotFound(err),
		p.syncClusterOperator(ctx, clusterOperator, updated),
		olm.sync(ctx, p.client, *meta.FindStatusCondition(updated.Status.Conditions, v1alpha1.OperatorUpgradeable)))
}

func (p *process) createConfig(ctx context.Context) error {
	err := p.client.Create(ctx,
		&v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}})
	// MethodNotSupported and NotFound mean that the CRD is being deleted or is gone, as in an uninstall.
	if err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsMethodNotSupported(err) ||
		apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("creating OperatorConfig %s: %w", v1alpha1.OperatorConfigName, err)
}

// withHealth returns a copy of config whose status shows the features and conditions.
func withHealth(config *v1alpha1.OperatorConfig, features []v1alpha1.FeatureStatus, conditions []metav1.Condition,
	now metav1.Time,
) *v1alpha1.OperatorConfig {
	updated := config.DeepCopy()
	updated.Status.ObservedGeneration = config.Generation
	updated.Status.Version = version.String()
	updated.Status.Features = withSince(features, config.Status.Features, now)
	for _, c := range conditions {
		c.ObservedGeneration = config.Generation
		c.LastTransitionTime = now
		meta.SetStatusCondition(&updated.Status.Conditions, c)
	}
	return updated
}

// withNamespaces sets Namespace in the status of each feature that is limited to one namespace.
func (p *process) withNamespaces(features []v1alpha1.FeatureStatus) []v1alpha1.FeatureStatus {
	features = slices.Clone(features)
	for _, f := range p.Features {
		at := slices.IndexFunc(features, func(s v1alpha1.FeatureStatus) bool { return s.Name == f.Name })
		if at >= 0 && f.Namespace != nil {
			features[at].Namespace = f.Namespace(p.env(f, leadRole))
		}
	}
	return features
}

// withSince sets Since for each feature that is not running. The stored time is kept if the state has not changed.
func withSince(features, stored []v1alpha1.FeatureStatus, now metav1.Time) []v1alpha1.FeatureStatus {
	features = slices.Clone(features)
	for i, f := range features {
		at := slices.IndexFunc(stored, func(s v1alpha1.FeatureStatus) bool {
			return s.Name == f.Name && s.State == f.State
		})
		if at >= 0 {
			features[i].Since = stored[at].Since
		} else if f.State != v1alpha1.FeatureRunning {
			features[i].Since = now
		}
	}
	return features
}
