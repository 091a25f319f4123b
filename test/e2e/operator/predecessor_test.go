package operator

import (
	"fmt"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// lookalikes returns the Leases and Deployments by which daytwo detects its predecessors, with the most RBAC that a
// RoleBinding can give them.
func lookalikes() string {
	text := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: all},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: default}]}`
	for _, name := range []string{"123eec1d.openshift.io", "f7157d46.espejote.io"} {
		text += fmt.Sprintf("\n---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: "+
			"{holderIdentity: a}}", name)
	}
	for _, name := range []string{
		"gitops-friendly-machinesets-controller-manager", "espejote-controller-manager", "openshift-provision-manager",
	} {
		text += fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: manager, image: %[1]s}]}}}}`, name)
	}
	return text
}

func TestOnlyAPredecessorWithItsRightsStopsAFeature(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Operator: true, OperatorStopped: true, Workers: harness.NoWorkers})
	features, team := []string{"machinesets", "workerpools", "managedresources"}, sb.Namespace(t)
	bind := func(role string) *rbacv1.ClusterRoleBinding {
		binding := &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "team-" + role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: team, Name: "default"}},
		}
		harness.Must(t, sb.Client.Create(t.Context(), binding))
		return binding
	}
	sb.Apply(t, lookalikes(), harness.InNamespace(team))
	bind("system:auth-delegator") // as many tenants' workloads have it
	sb.Operator.Start(t)
	awaitFeatures(t, sb, v1alpha1.FeatureRunning, append(features, "gitsync")...)

	binding := bind("cluster-admin")
	awaitFeatures(t, sb, v1alpha1.FeatureStandingBy, features...)
	awaitFeatures(t, sb, v1alpha1.FeatureRunning, "gitsync")
	harness.Must(t, sb.Client.Delete(t.Context(), binding))
	awaitFeatures(t, sb, v1alpha1.FeatureRunning, features...)
}
