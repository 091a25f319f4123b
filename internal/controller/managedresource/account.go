package managedresource

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
)

// account makes requests as the resource's service account.
type account struct {
	*resource
	tenants   *tenants
	ownWrites *apply.OwnWrites

	// These are nil until the first join.
	tenant *tenant
	writer *apply.Writer
}

// joined reports whether the client is for the service account that the resource currently names.
func (a *account) joined() bool {
	return a.tenant != nil && a.tenant.account == managedresource.AccountOf(a.mr)
}

// join gets a client and a token for the service account. If the account has changed, the caller must have stopped the
// previous account's watches.
func (a *account) join(ctx context.Context) (err error) {
	name := managedresource.AccountOf(a.mr)
	if !a.joined() {
		a.leave()
		if a.tenant, err = a.tenants.join(name); err != nil {
			return err
		}
		a.writer = apply.NewWriter(a.tenant.client, a.ownWrites)
	}
	checking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return a.tenants.accounts.Check(checking, name)
}

func (a *account) leave() {
	if a.tenant != nil {
		a.tenants.leave(a.tenant)
		a.tenant = nil
	}
}

// freshToken requests a new token. A cached one would hide that the account is deleted or its namespace terminating.
func (a *account) freshToken(ctx context.Context) error {
	a.tenants.accounts.Forget(managedresource.AccountOf(a.mr))
	return a.join(ctx)
}

func (a *account) readMetadata(ctx context.Context, record managedresource.Record) (metav1.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: record.APIVersion, Kind: record.Kind}}
	return live, a.tenant.client.Get(ctx, client.ObjectKey{Namespace: record.Namespace, Name: record.Name}, live)
}
