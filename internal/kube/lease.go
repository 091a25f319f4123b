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

// The leader election Leases of daytwo and of Espejote. `daytwo controller` uses Espejote's.
const (
	OperatorLease = "daytwo"
	EspejoteLease = "f7157d46.espejote.io"
)

const (
	// defaultNamespace is assumed if the OperatorConfig's status does not name the operator's namespace.
	defaultNamespace = "daytwo"
	// freshFor allows for one missed renewal. A Lease stays held for twice as long after its holder has died.
	freshFor = time.Minute
)

// EspejotePermission is a permission that Espejote has in every namespace, and that no tenant has.
var EspejotePermission = rbacv1.PolicyRule{
	APIGroups: []string{"espejote.io"}, Resources: []string{"managedresources/status"}, Verbs: []string{"update"},
}

// EspejoteLeases returns the Leases named EspejoteLease in namespaces where a service account has EspejotePermission.
func EspejoteLeases(ctx context.Context, r client.Reader) ([]*coordinationv1.Lease, error) {
	leases, err := LeasesNamed(ctx, r, EspejoteLease)
	if err != nil {
		return nil, err
	}
	return FilterAuthorized(ctx, r, EspejotePermission, leases)
}

// LeasesNamed returns the Leases with this name in all namespaces. Any tenant may have created them.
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

// RecentlyRenewed reports whether somebody has just renewed the Lease.
func RecentlyRenewed(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Sub(spec.RenewTime.Time).Abs() < freshFor
}

// readLeases checks by their Leases whether daytwo and Espejote are running, since a status outlives its writer. A
// Forbidden read is not recorded as unread: without a Lease the plan assumes the worse outcome.
func (r *reader) readLeases(clock clock.PassiveClock) {
	s := r.state
	if s.OperatorConfig != nil {
		var lease coordinationv1.Lease
		key := client.ObjectKey{
			Namespace: cmp.Or(s.OperatorConfig.Status.Namespace, defaultNamespace), Name: OperatorLease,
		}
		s.OperatorAlive = r.found(r.client.Get(r.ctx, key, &lease)) && RecentlyRenewed(&lease, clock.Now())
	}
	byTemplate := func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "managed-resource:")
	}
	if s.MachineConfiguration != nil && slices.ContainsFunc(s.MachineConfiguration.ManagedFields, byTemplate) {
		leases, err := EspejoteLeases(r.ctx, r.client)
		s.EspejoteAlive = r.found(err) &&
			slices.ContainsFunc(leases,
				func(lease *coordinationv1.Lease) bool { return RecentlyRenewed(lease, clock.Now()) })
	}
}

func (r *reader) found(err error) bool {
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		r.fail(fmt.Errorf("cannot read a Lease: %w", err))
	}
	return err == nil
}
