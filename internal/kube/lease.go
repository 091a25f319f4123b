package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The Leases by which the replicas of daytwo and of Espejote choose their leader. `daytwo controller` holds Espejote's.
const (
	OperatorLease = "daytwo"
	EspejoteLease = "f7157d46.espejote.io"
)

const (
	// releasedNamespace is taken for an operator whose status does not name its own.
	releasedNamespace = "daytwo"
	// freshFor allows for one missed renewal. A Lease stays held for twice as long after its holder has died.
	freshFor = time.Minute
)

// EspejoteRight is one that Espejote has in every namespace, and no tenant has.
var EspejoteRight = rbacv1.PolicyRule{
	APIGroups: []string{"espejote.io"}, Resources: []string{"managedresources/status"}, Verbs: []string{"update"},
}

// EspejoteLeases returns the Leases of Espejote's name that stand beside an account with its right.
func EspejoteLeases(ctx context.Context, r client.Reader) ([]*coordinationv1.Lease, error) {
	leases, err := LeasesNamed(ctx, r, EspejoteLease)
	if err != nil {
		return nil, err
	}
	return FilterAuthorized(ctx, r, EspejoteRight, leases)
}

// LeasesNamed returns those of every namespace, so anyone may have made them.
func LeasesNamed(ctx context.Context, r client.Reader, name string) ([]*coordinationv1.Lease, error) {
	var list coordinationv1.LeaseList
	if err := r.List(ctx, &list, FromCache(), client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, err
	}
	leases := make([]*coordinationv1.Lease, len(list.Items))
	for i := range list.Items {
		leases[i] = &list.Items[i]
	}
	return leases, nil
}

// Fresh reports whether somebody has just renewed the Lease.
func Fresh(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Sub(spec.RenewTime.Time).Abs() < freshFor
}

// readLeases looks at the Leases of whatever composes the node disruption policy, since a status outlives its
// writer. A refused read is not recorded as unread: without a Lease the plan assumes the worse outcome.
func (r *reader) readLeases(clock clock.PassiveClock) {
	s := r.state
	if s.OperatorConfig != nil {
		var lease coordinationv1.Lease
		key := client.ObjectKey{
			Namespace: cmp.Or(s.OperatorConfig.Status.Namespace, releasedNamespace), Name: OperatorLease,
		}
		s.OperatorAlive = r.found(r.client.Get(r.ctx, key, &lease)) && Fresh(&lease, clock.Now())
	}
	byTemplate := func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "managed-resource:")
	}
	if s.MachineConfiguration != nil && slices.ContainsFunc(s.MachineConfiguration.ManagedFields, byTemplate) {
		leases, err := EspejoteLeases(r.ctx, r.client)
		s.EspejoteAlive = r.found(err) &&
			slices.ContainsFunc(leases, func(lease *coordinationv1.Lease) bool { return Fresh(lease, clock.Now()) })
	}
}

func (r *reader) found(err error) bool {
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		r.fail(fmt.Errorf("cannot read a Lease: %w", err))
	}
	return err == nil
}
