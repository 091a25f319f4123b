package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// Needs is what an account must be allowed to do, to keep a cluster equal to an output.
type Needs struct {
	Permissions []access.Permission
	// NewNamespaces are created by the files, and must exist before a Role can be created in them. Only those known to
	// be absent are listed: on an existing one, oc apply would remove labels, and oc delete all its contents.
	NewNamespaces []string
	// Notes say where Permissions may fall short.
	Notes []string
}

type needsCollector struct {
	Needs
	resources *resources
	namespace string
	seen      map[access.Permission]bool
	// createdNamespaces has the namespaces that the files create. The value is true for a ProjectRequest.
	createdNamespaces map[string]bool
	// writes are all that a run could make, and modelled the objects among them whose effects the plan can predict.
	writes   []guard.Write
	modelled []unstructured.Unstructured
}

// NeedsOf returns the permissions that an output needs. They are per kind and namespace, so that another object of the
// same kind needs no new role. namespace is the default for objects without one. With a nil client, facts about the
// cluster are assumed, and listed in Notes.
func NeedsOf(ctx context.Context, c client.Client, output *Output, namespace string, gate guard.Gate) (Needs, error) {
	s := &needsCollector{
		resources: newResources(c, output), namespace: namespace, seen: map[access.Permission]bool{},
		createdNamespaces: map[string]bool{},
	}
	for _, m := range output.Manifests {
		s.manifest(m.Object, output.Prune)
	}
	if output.Provision != nil {
		for _, step := range output.Provision.Steps {
			s.step(step)
		}
		s.add(access.Permission{
			Resource: "configmaps", Namespace: "kube-public", Name: "cluster-vars", For: access.ToRender,
		}, "get")
		s.add(readOf(cluster.ClusterVersions, access.ToRender), "get")
	}
	// Without a limit, a plan of nothing but unknown kinds is not worth the right to list every pod.
	if gate.NeedsPlan(s.writes) && (gate.Limit != guard.NoLimit || len(s.modelled) > 0) {
		s.gateReads(ctx, c)
	}
	s.resolveNewNamespaces(ctx, c)
	s.Notes = append(s.Notes, s.resources.guesses...)
	return s.Needs, s.resources.err
}

func (s *needsCollector) add(p access.Permission, verbs ...string) {
	for _, p.Verb = range verbs {
		if !s.seen[p] {
			s.seen[p], s.Permissions = true, append(s.Permissions, p)
		}
	}
}

func (s *needsCollector) manifest(o *unstructured.Unstructured, prune bool) {
	if kind := o.GroupVersionKind(); kind == requestKind || kind == projectKind {
		project := access.Permission{Group: projectKind.Group, Resource: "projects", Name: o.GetName()}
		if o = converge.As(namespaceKind, projectOf(o)); prune {
			removal := project
			removal.For = access.ToPrune
			s.add(removal, "delete")
		}
		if kind == requestKind {
			// The account is no admin of a project that someone else has requested.
			s.add(s.object(o, "", false, prune), "get")
			s.add(project, "patch")
			s.request(project.Name)
			return
		}
	}
	p := s.object(o, "", true, prune)
	if s.add(p, "get", "create", "patch"); prune {
		p.For = access.ToPrune
		s.add(p, "delete")
	}
}

// actionVerbs are the requests of each action of a step, after a get.
var actionVerbs = map[ansible.Action][]string{
	ansible.Apply: {"create", "patch"}, ansible.Create: {"create"}, ansible.Replace: {"create", "update"},
	ansible.Patch: {"patch"}, ansible.Delete: {"delete"},
}

func (s *needsCollector) step(step ansible.Step) {
	switch {
	case step.Connection != nil, step.Resource != nil && step.Resource.Action == ansible.Ignore:
	case step.Template != nil:
		s.add(access.Permission{
			Group: "template.openshift.io", Resource: "templates", Namespace: step.Template.Namespace,
		}, "get")
		s.Notes = append(s.Notes,
			fmt.Sprintf("%s: the Template %s/%s lives in the cluster, so its objects are not covered",
				step.Source, step.Template.Namespace, step.Template.Name))
	case step.Project != nil:
		s.project(step.Project)
	case step.Group != nil:
		s.add(s.object(step.Group.Object(nil), "", false, false), "get", "create", "patch")
	case step.Binding != nil:
		p := s.object(step.Binding.Object(step.Namespace), step.Namespace, false, false)
		if s.add(p, "get", "list", "create", "patch"); step.Binding.RemoveUsers || step.Binding.RemoveGroups {
			s.add(p, "delete")
		}
	case step.Resource != nil:
		o, action := step.Resource.Object, step.Resource.Action
		p := s.object(o, step.Namespace, false, action == ansible.Delete)
		s.add(p, "get")
		for _, verb := range actionVerbs[action] {
			write := p
			if verb == "create" {
				write.Name = "" // RBAC knows no name for a POST.
			}
			s.add(write, verb)
		}
		if o.GroupVersionKind() == projectKind && action != ansible.Delete && action != ansible.Create {
			s.add(s.object(converge.As(namespaceKind, o), "", false, false), "patch")
		}
		if carriesPolicy(*o) && action != ansible.Delete {
			s.add(p, "patch")
		}
	}
}

func (s *needsCollector) project(project *ansible.Project) {
	p := s.object(converge.Ref{GVK: namespaceKind, Name: project.Name}.EmptyObject(), "", false, false)
	if s.add(p, "get"); project.Labels != nil || len(project.Annotations) > 0 {
		s.add(p, "patch")
	}
	switch {
	case !s.resources.served(projectKind.GroupKind()):
		s.add(access.Permission{Resource: "namespaces"}, "create")
	case project.AdminCreate:
		s.add(access.Permission{Group: projectKind.Group, Resource: "projects"}, "create")
	default:
		s.request(project.Name)
	}
}

func (s *needsCollector) request(project string) {
	s.createdNamespaces[project] = true
	s.add(access.Permission{Group: projectKind.Group, Resource: "projectrequests"}, "create")
}

// object adds the other permissions that writing an object needs, and returns the write's permission without a verb.
func (s *needsCollector) object(
	o *unstructured.Unstructured, stepNamespace string, applied, deleted bool,
) access.Permission {
	kind := kindOf(o)
	resource, namespaced := s.resources.of(o.GroupVersionKind())
	p := access.Permission{Group: kind.Group, Resource: resource}
	if namespaced {
		p.Namespace = cmp.Or(o.GetNamespace(), stepNamespace, s.namespace)
	}
	if o.GetNamespace() != p.Namespace {
		o = o.DeepCopy()
		o.SetNamespace(p.Namespace)
	}
	with := func(purpose access.Purpose, group, resource, name string) access.Permission {
		return access.Permission{Group: group, Resource: resource, Namespace: p.Namespace, Name: name, For: purpose}
	}
	if kind.Group != projectKind.Group {
		s.add(with(access.ToWatch, p.Group, p.Resource, ""), "list", "watch")
	}
	_, counted, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "replicas")
	switch {
	case kind == namespaceKind.GroupKind() || kind == projectKind.GroupKind():
		// The labels of a namespace decide what its pods may do, so no other namespace is covered.
		if p.Name = o.GetName(); (applied || !deleted) && !s.createdNamespaces[p.Name] {
			s.createdNamespaces[p.Name] = false
		}
	case kind == machineSetKind:
		s.add(access.Permission{
			Group: machineAutoscalerKind.Group, Resource: "machineautoscalers", Namespace: machineapi.Namespace,
			For: access.ToKeep,
		}, "list")
	case kind.Group == rbacGroup && object.StringAt(o.Object, "roleRef", "name") != "":
		roles := strings.ToLower(cmp.Or(object.StringAt(o.Object, "roleRef", "kind"), "ClusterRole")) + "s"
		s.add(with(access.ToGrant, rbacGroup, roles, object.StringAt(o.Object, "roleRef", "name")), "bind")
	case kind.Group == rbacGroup && applied:
		s.add(with(access.ToGrant, rbacGroup, resource, o.GetName()), "escalate")
	case kind.Group == rbacGroup && !deleted:
		s.add(with(access.ToGrant, rbacGroup, resource, ""), "escalate")
	case kind == schema.GroupKind{Group: "route.openshift.io", Kind: "Route"}:
		if object.StringAt(o.Object, "spec", "host")+object.StringAt(o.Object, "spec", "subdomain")+
			object.StringAt(o.Object, "spec", "tls", "termination") != "" {
			s.add(with(access.ToApply, kind.Group, "routes/custom-host", ""), "create", "update")
		}
	case counted && namespaced:
		s.add(with(access.ToKeep, "autoscaling", "horizontalpodautoscalers", ""), "list")
	}

	s.writes = append(s.writes, guard.Write{ID: object.IDOf(o), After: o})
	if deleted || kind == cluster.Budgets.GVK.GroupKind() {
		s.writes = append(s.writes, guard.Write{ID: object.IDOf(o), Before: o})
	}
	if plan.Modelled(o) {
		s.modelled = append(s.modelled, *o)
	}
	return p
}

func readOf(kind cluster.Kind, purpose access.Purpose) access.Permission {
	p := access.Permission{Group: kind.GVK.Group, Resource: kind.Resource, For: purpose}
	if kind.Verb() == "get" {
		p.Name = kind.Name
	}
	return p
}

// gateReads adds the permissions that kube.ReadCluster needs.
func (s *needsCollector) gateReads(ctx context.Context, c client.Reader) {
	for _, kind := range plan.Kinds() {
		if kind.Verb() != "" {
			s.add(readOf(kind, access.ToPlan), kind.Verb())
		}
	}
	proxies := cluster.State{Generators: s.modelled}
	if c != nil {
		// If the Proxy cannot be read, its CA bundle is left out, and the plan later reports the missing permission.
		proxy := converge.Ref{GVK: cluster.GVK("config.openshift.io/v1", "Proxy"), Name: cluster.Singleton}
		if live, _ := get(ctx, c, proxy); live != nil {
			proxies.Generators = append(proxies.Generators, *live)
		}
	}
	named := []string{"coreos-bootimages", "image-registry-override-drain", cluster.RolloutRecordName}
	for _, name := range append(named, proxies.CABundles()...) {
		s.add(access.Permission{Resource: "configmaps", Name: name, For: access.ToPlan}, "get")
	}
}

// resolveNewNamespaces handles permissions in namespaces that the files have yet to create. It lists the namespaces to
// create first, and drops the permissions in requested projects, where the account becomes admin.
func (s *needsCollector) resolveNewNamespaces(ctx context.Context, c client.Reader) {
	used, requested := map[string]bool{}, map[string]bool{}
	for _, p := range s.Permissions {
		used[p.Namespace] = true
	}
	var unseen []string
	for _, name := range slices.Sorted(maps.Keys(s.createdNamespaces)) {
		if !used[name] {
			continue
		}
		absent := false
		if c != nil {
			live, err := getObject(ctx, c, converge.Ref{GVK: namespaceKind, Name: name})
			if absent = err == nil; live != nil {
				continue
			}
		}
		switch requested[name] = s.createdNamespaces[name]; {
		case requested[name]:
			s.Notes = append(s.Notes,
				fmt.Sprintf("project %s gets no Role: the account requests it, and so becomes its admin. "+
					"If that is too little, print the roles again once it exists", name))
		case absent:
			s.NewNamespaces = append(s.NewNamespaces, name)
		default:
			unseen = append(unseen, name)
		}
	}
	if len(unseen) > 0 {
		s.Notes = append(s.Notes, "before these roles are applied, create the namespaces "+safetext.List(unseen, 20))
	}
	s.Permissions = slices.DeleteFunc(s.Permissions, func(p access.Permission) bool { return requested[p.Namespace] })
}
