package controlplane

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/klog/v2"
)

const rbacPoll = 2 * time.Millisecond

// withPromptRBAC adds [Plane.promptRBAC] to an extension, which may be nil.
func (p *Plane) withPromptRBAC(extension Extension) Extension {
	return func(config *genericapiserver.Config) (func(http.Handler) http.Handler, error) {
		if extension == nil {
			return p.promptRBAC, nil
		}
		extend, err := extension(config)
		return func(next http.Handler) http.Handler { return p.promptRBAC(extend(next)) }, err
	}
}

// promptRBAC delays the response to a write of a role or binding until the authorizer's cache has the change, so that
// the next request is authorized by it. It does so only for the administrator and the sandbox itself. The operator and
// other accounts see the delay of a real cluster.
func (p *Plane) promptRBAC(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		info, _ := request.RequestInfoFrom(r.Context())
		user, _ := request.UserFrom(r.Context())
		if r.Method == http.MethodGet || info == nil || info.APIGroup != rbacv1.GroupName ||
			user == nil || !slices.Contains([]string{adminUser, sandboxUser}, user.GetName()) {
			return
		}
		if err := wait.PollUntilContextCancel(r.Context(), rbacPoll, true, func(ctx context.Context) (bool, error) {
			return p.rbacCached(ctx, info.Resource, info.Namespace)
		}); err != nil {
			klog.ErrorS(err, "Waiting for the RBAC cache", "path", info.Path)
		}
	})
}

// rbacCached reports whether the API server's informer has the same objects as etcd, at the same resourceVersions.
func (p *Plane) rbacCached(ctx context.Context, resource, namespace string) (bool, error) {
	p.mu.Lock()
	informer, err := p.server.informers.ForResource(rbacv1.SchemeGroupVersion.WithResource(resource))
	p.mu.Unlock()
	if err != nil {
		return false, err
	}
	store := v3client.New(p.etcd.Server)
	defer func() { _ = store.Close() }()
	stored, err := store.Get(ctx, path.Join("/registry", resource, namespace)+"/", clientv3.WithPrefix(),
		clientv3.WithKeysOnly())
	if err != nil {
		return false, err
	}
	versions := map[string]bool{}
	for _, kv := range stored.Kvs {
		versions[strconv.FormatInt(kv.ModRevision, 10)] = true
	}
	cached, err := informer.Lister().ByNamespace(namespace).List(labels.Everything())
	for _, obj := range cached {
		if version, err := meta.NewAccessor().ResourceVersion(obj); err != nil || !versions[version] {
			return false, err
		}
	}
	return len(cached) == len(versions), err
}
