package machineset

import (
	"context"
	"fmt"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
)

const fieldOwner = client.FieldOwner("daytwo")

var predecessor = feature.Predecessor{
	Lease: "123eec1d.openshift.io", Deployment: "gitops-friendly-machinesets-controller-manager",
	Permission: rbacv1.PolicyRule{
		APIGroups: []string{machinev1beta1.GroupName}, Resources: []string{"machinesets"}, Verbs: []string{"patch"},
	},
}

// Setup adds the controllers of the admission policy, the fail-closed webhook and the repairs.
func Setup(mgr manager.Manager, env feature.Env) error {
	if err := setupPolicy(mgr, env); err != nil {
		return err
	}
	if err := setupFailClosed(mgr, env); err != nil {
		return err
	}
	return setupRepair(mgr, env)
}

// Predecessor returns the administrator's next step while gitops-friendly-machinesets-operator runs, or "".
func Predecessor(ctx context.Context, r client.Reader, env feature.Env) (string, error) {
	sign, err := predecessor.Find(ctx, r, env.Clock.Now())
	if sign == nil {
		return "", err
	}
	return fmt.Sprintf("gitops-friendly-machinesets-operator is still running (%s %s); "+
		"delete its Subscription and ClusterServiceVersion, and daytwo takes over", sign.Kind, sign.ObjectKey), nil
}

// addCache adds a second cache to the manager, for objects that need other selectors than its main cache has.
func addCache(mgr manager.Manager, options cache.Options) (cache.Cache, error) {
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	options.DefaultTransform = cache.TransformStripManagedFields()
	c, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	return c, mgr.Add(cacheRunnable{c})
}

// cacheRunnable has the manager start a cache before its controllers.
type cacheRunnable struct{ cache.Cache }

func (c cacheRunnable) GetCache() cache.Cache { return c.Cache }
