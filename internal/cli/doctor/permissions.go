package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/deploy"
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const parallelReviews = 8

// userPermissions reports the reads that were forbidden, or failed, when the cluster's state was read.
func (e *checker) userPermissions(context.Context) []Finding {
	if e.readErr != nil {
		return []Finding{
			problem("plan cannot read this cluster: %s", causeOf(e.readErr)).
				remedy("daytwo snapshot prints the error in full"),
		}
	}
	var refused, broken []string
	for _, read := range e.state.Unread {
		if read.Kind == "ConfigMap" {
			read.Permission = "get the CA bundles' configmaps in " + cluster.ConfigNamespace
		}
		if read.Failed {
			broken = append(broken, read.Permission)
		} else if !slices.Contains(refused, read.Permission) {
			refused = append(refused, read.Permission)
		}
	}
	findings := []Finding{ok("you may read all that plan reads")}
	if len(refused) > 0 {
		findings[0] = warning("you lack %s, and plans that need one list it as unknown",
			safetext.Count(len(refused), "permission")).
			with(refused).remedy("bind the ClusterRole of examples/ci/snapshot-role.yaml to your account")
	}
	if len(broken) > 0 {
		findings = append(findings,
			warning("the API server fails %s, and plans that need one list it as unknown",
				safetext.Count(len(broken), "read")).
				with(broken).remedy("fix the operator that serves that kind, or its conversion webhook"))
	}
	return findings
}

// A grant is one request that the operator must be allowed.
type grant = authorizationv1.ResourceAttributes

// operatorPermissions asks the API server about every grant of deploy/ that the running features need.
// It does not compare roles, as OLM and administrators give the same rights through others.
func (e *checker) operatorPermissions(ctx context.Context) []Finding {
	if lack := e.findingIfUnread(cluster.OperatorConfigs); lack != nil {
		return lack
	}
	if installed, err := e.installed(ctx); err != nil {
		return []Finding{failed("its account", err)}
	} else if !installed {
		return nil
	}
	dirs := map[string]string{"operator": e.Namespace}
	for _, f := range e.features {
		if e.started(f.Name) {
			dirs["features/"+f.Name] = e.Namespace
		}
	}
	if own := e.flags.Lookup("gitsync-namespace").Value.String(); own != "" && e.started("gitsync") {
		dirs["features/gitsync"] = own
	}
	var findings []Finding
	total := 0
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		grants, err := grantsIn(dir, dirs[dir])
		if err != nil {
			return []Finding{notChecked("deploy/%s cannot be read: %v", dir, err).remedy("report this as a bug")}
		}
		missing, err := e.denied(ctx, grants)
		if err != nil {
			return []Finding{failed("access reviews for its account", err)}
		}
		if total += len(grants); len(missing) > 0 {
			findings = append(findings,
				problem("it lacks %d of the %d grants of deploy/%s", len(missing), len(grants), dir).
					with(missing).remedy("apply deploy/ of this release again, or approve the bundle's InstallPlan"))
		}
	}
	if len(findings) == 0 {
		return []Finding{ok("it has all %d grants that its features need", total)}
	}
	return findings
}

// installed reports whether the cluster has daytwo's API and account, even if no replica has ever reported.
func (e *checker) installed(ctx context.Context) (bool, error) {
	if e.state.OperatorConfig != nil {
		return true, nil
	}
	kind := cluster.OperatorConfigs.GVK
	if _, err := e.client.RESTMapper().RESTMapping(kind.GroupKind()); meta.IsNoMatchError(err) {
		return false, nil
	}
	err := e.client.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: operatorName}, &corev1.ServiceAccount{})
	return err == nil, client.IgnoreNotFound(err)
}

// grantsIn returns what a directory of deploy/ binds to the operator's account, with namespace in place of the usual
// one.
func grantsIn(dir, namespace string) ([]grant, error) {
	names, err := fs.Glob(deploy.FS, dir+"/*rbac.yaml")
	if err != nil {
		return nil, err
	}
	roles, bindings := map[rbacv1.RoleRef][]rbacv1.PolicyRule{}, []rbacv1.RoleBinding(nil)
	for _, name := range names {
		data, err := deploy.FS.ReadFile(name)
		if err != nil {
			return nil, err
		}
		objects, err := manifest.Parse(name, data)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects {
			// ClusterRole and ClusterRoleBinding have the same fields as Role and RoleBinding.
			var role rbacv1.Role
			var binding rbacv1.RoleBinding
			if kind := obj.GetKind(); strings.HasSuffix(kind, "Role") {
				_, err = obj.Into(&role)
				roles[rbacv1.RoleRef{
					APIGroup: rbacv1.GroupName, Kind: kind, Name: role.Namespace + "/" + role.Name,
				}] = role.Rules
			} else if strings.HasSuffix(kind, "RoleBinding") {
				_, err = obj.Into(&binding)
				bindings = append(bindings, binding)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	var grants []grant
	for _, binding := range bindings {
		ref, where := binding.RoleRef, binding.Namespace
		if ref.Name = "/" + ref.Name; ref.Kind == "Role" {
			ref.Name = where + ref.Name
		}
		if where == feature.DefaultNamespace {
			where = namespace
		}
		for _, rule := range roles[ref] {
			grants = append(grants, grantsOf(rule, where)...)
		}
	}
	return grants, nil
}

func grantsOf(rule rbacv1.PolicyRule, namespace string) (grants []grant) {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, name := range names {
				for _, verb := range rule.Verbs {
					grants = append(grants, grant{
						Namespace: namespace, Verb: verb, Group: group, Resource: resource,
						Subresource: subresource, Name: name,
					})
				}
			}
		}
	}
	return grants
}

// denied describes the grants that the operator's account lacks.
func (e *checker) denied(ctx context.Context, grants []grant) ([]string, error) {
	missing := make([]string, len(grants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i := range grants {
		group.Go(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + e.Namespace + ":" + operatorName,
				Groups: []string{
					"system:serviceaccounts", "system:serviceaccounts:" + e.Namespace, "system:authenticated",
				},
				ResourceAttributes: &grants[i],
			}}
			err := e.client.Create(ctx, review)
			if !review.Status.Allowed {
				missing[i] = describeGrant(grants[i])
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(missing, func(text string) bool { return text == "" }), err
}

// describeGrant returns a text such as "patch machinesets.machine.openshift.io in openshift-machine-api".
func describeGrant(g grant) string {
	resource := strings.TrimSuffix(strings.TrimSuffix(g.Resource+"."+g.Group, ".")+"/"+g.Subresource, "/")
	return fmt.Sprintf("%s %s in %s", g.Verb, strings.TrimSpace(resource+" "+g.Name),
		cmp.Or(g.Namespace, "the cluster"))
}
