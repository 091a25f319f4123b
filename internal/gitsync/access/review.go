package access

import (
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// MaxNamespaces is how many namespaces Lacking asks about, with a request for each.
	MaxNamespaces = 200
	// invalidNamespace cannot name a namespace, so a rules review in it returns only the cluster-wide rules.
	invalidNamespace = "-"
)

// Lacking returns the permissions that the client's account lacks. It uses rules reviews, which every account may
// create.
func Lacking(ctx context.Context, c client.Writer, needed []Permission) (lacking []Permission, err error) {
	held := map[string][]rbacv1.PolicyRule{}
	for _, p := range needed {
		has := false
		for _, namespace := range []string{invalidNamespace, p.ReviewNamespace()} {
			rules, known := held[namespace]
			switch {
			case has || namespace == "":
				continue
			case !known && len(held) > MaxNamespaces:
				has = true // A permission that was not checked is not reported as lacking.
				continue
			case !known:
				if rules, err = rulesIn(ctx, c, namespace); err != nil {
					return nil, err
				}
				held[namespace] = rules
			}
			has, _ = validation.Covers(rules, []rbacv1.PolicyRule{p.rule()})
		}
		if !has {
			lacking = append(lacking, p)
		}
	}
	return lacking, nil
}

// ReviewNamespace returns the namespace whose rules may grant p. A request for a Namespace is authorized in that
// namespace.
func (p Permission) ReviewNamespace() string {
	if p.Name != "" && (p.Resource == "namespaces" || p.Resource == "projects") {
		return p.Name
	}
	return p.Namespace
}

func rulesIn(ctx context.Context, c client.Writer, namespace string) (rules []rbacv1.PolicyRule, err error) {
	review := &authorizationv1.SelfSubjectRulesReview{}
	review.Spec.Namespace = namespace
	if err := c.Create(ctx, review); err != nil {
		return nil, fmt.Errorf("asking for the account's permissions: %w", err)
	}
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{
			Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames,
		})
	}
	return rules, nil
}

// Check uses an access review in place of a dry run, for a write that has none. Its error is worded like the API
// server's.
func Check(ctx context.Context, c client.Writer, p Permission) error {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: p.Group, Resource: p.Resource, Namespace: p.Namespace, Name: p.Name,
		},
	}}
	if err := c.Create(ctx, review); err != nil || review.Status.Allowed {
		return err
	}
	message := fmt.Sprintf("the account cannot %s resource %q in API group %q", p.Verb, p.Resource, p.Group)
	if p.Namespace != "" {
		message += fmt.Sprintf(" in the namespace %q", p.Namespace)
	}
	resource := schema.GroupResource{Group: p.Group, Resource: p.Resource}
	return apierrors.NewForbidden(resource, p.Name, errors.New(message))
}
