package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrRBACUnreadable is wrapped by every error of FilterAuthorized.
var ErrRBACUnreadable = errors.New(
	"cannot read the ClusterRoleBindings and ClusterRoles that tell it from a tenant's copy")

// FilterAuthorized returns the objects in whose namespace a ClusterRoleBinding grants right to a service account. Any
// tenant can create an object with an operator's name, but only a cluster administrator can create such a binding. It
// writes nothing, and reads only the bindings and the ClusterRoles that they refer to.
func FilterAuthorized[T client.Object](
	ctx context.Context, r client.Reader, right rbacv1.PolicyRule, objects []T,
) ([]T, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	var bindings rbacv1.ClusterRoleBindingList
	if err := r.List(ctx, &bindings, FromCache()); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", objects[0].GetName(), ErrRBACUnreadable, err)
	}
	roles := rolesByNamespace(bindings.Items)
	var entitled []T
	for _, obj := range objects {
		for _, name := range roles[obj.GetNamespace()] {
			var role rbacv1.ClusterRole
			if err := r.Get(ctx, client.ObjectKey{Name: name}, &role); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("%s: %w: %w", obj.GetName(), ErrRBACUnreadable, err)
			}
			if covers, _ := validation.Covers(role.Rules, []rbacv1.PolicyRule{right}); covers {
				entitled = append(entitled, obj)
				break
			}
		}
	}
	return entitled, nil
}

// FromCache lists from the API server's cache, or older releases read every object from etcd to find one by name.
func FromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// rolesByNamespace returns the roles that are bound to the service accounts of each namespace.
func rolesByNamespace(bindings []rbacv1.ClusterRoleBinding) map[string][]string {
	roles := map[string][]string{}
	for i := range bindings {
		role := bindings[i].RoleRef.Name
		for _, subject := range bindings[i].Subjects {
			if namespace := namespaceOf(subject); namespace != "" && !slices.Contains(roles[namespace], role) {
				roles[namespace] = append(roles[namespace], role)
			}
		}
	}
	return roles
}

// namespaceOf returns the one namespace whose service accounts a subject names, or "".
func namespaceOf(subject rbacv1.Subject) string {
	if subject.Kind == rbacv1.ServiceAccountKind {
		return subject.Namespace
	}
	prefix := "system:serviceaccount:"
	if subject.Kind == rbacv1.GroupKind {
		prefix = "system:serviceaccounts:"
	}
	rest, found := strings.CutPrefix(subject.Name, prefix)
	if !found {
		return ""
	}
	namespace, _, _ := strings.Cut(rest, ":")
	return namespace
}
