package feature

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube"
)

// leaseGrace covers clock skew, and the restart of a predecessor's only pod,
// during which its Lease is expired although it is still installed.
const leaseGrace = 30 * time.Second

// A Predecessor is a cluster-wide operator that a feature replaces. It can run in any namespace, and any tenant can
// create a Lease or Deployment with the same name. So these count only in a namespace where a service account has
// Permission, which only a cluster administrator can grant.
type Predecessor struct {
	Lease, Deployment string
	Permission        rbacv1.PolicyRule
}

// Evidence is an object that shows that a predecessor is running.
type Evidence struct {
	// Kind is Lease or Deployment.
	Kind string
	client.ObjectKey
}

// Find returns a held Lease or a Deployment with replicas, or nil. It needs an uncached reader that may list those
// two by name, list ClusterRoleBindings and get ClusterRoles.
func (p Predecessor) Find(ctx context.Context, r client.Reader, now time.Time) (*Evidence, error) {
	candidates, err := p.candidates(ctx, r, now)
	if err != nil {
		return nil, err
	}
	signs, err := kube.FilterAuthorized(ctx, r, p.Permission, candidates)
	if len(signs) == 0 {
		return nil, err
	}
	sign := &Evidence{"Deployment", client.ObjectKeyFromObject(signs[0])}
	if _, isLease := signs[0].(*coordinationv1.Lease); isLease {
		sign.Kind = "Lease"
	}
	return sign, nil
}

func (p Predecessor) candidates(ctx context.Context, r client.Reader, now time.Time) (found []client.Object, _ error) {
	leases, err := kube.LeasesNamed(ctx, r, p.Lease)
	if err != nil {
		return nil, fmt.Errorf("looking for the Lease %s: %w", p.Lease, err)
	}
	var deployments appsv1.DeploymentList
	if err := r.List(ctx, &deployments, kube.FromCache(),
		client.MatchingFields{"metadata.name": p.Deployment}); err != nil {
		return nil, fmt.Errorf("looking for the Deployment %s: %w", p.Deployment, err)
	}
	for _, lease := range leases {
		if held(lease.Spec, now) {
			found = append(found, lease)
		}
	}
	for _, d := range deployments.Items {
		if ptr.Deref(d.Spec.Replicas, 1) > 0 && !slices.ContainsFunc(d.Spec.Template.Spec.Containers, runsOperator) {
			found = append(found, &d)
		}
	}
	return found, nil
}

// held reports whether a Lease has a holder and has not expired, allowing for leaseGrace.
func held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if ptr.Deref(lease.HolderIdentity, "") == "" {
		return false
	}
	if lease.RenewTime == nil {
		return true
	}
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return now.Before(lease.RenewTime.Add(duration + leaseGrace))
}

// runsOperator reports whether the container is daytwo itself, swapped into the predecessor's Deployment.
func runsOperator(c corev1.Container) bool { return len(c.Args) > 0 && c.Args[0] == "operator" }
