package ansible

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// List returns, in order, the objects that the steps would create in an empty cluster. It includes Secret values.
func (r *Result) List() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	defined := map[schema.GroupKind]bool{}
	for _, step := range r.Steps {
		switch {
		case step.Resource != nil && step.Resource.Action != Delete && step.Resource.Action != Ignore:
			obj := step.Resource.Object.DeepCopy()
			if kind, namespaced, ok := DefinedKind(obj); ok {
				defined[kind] = namespaced
			}
			if namespaced, ok := defined[obj.GroupVersionKind().GroupKind()]; namespaced ||
				(!ok && !isClusterScoped(obj)) {
				obj.SetNamespace(cmp.Or(obj.GetNamespace(), step.Namespace))
			}
			list.Items = append(list.Items, *obj)
		case step.Project != nil:
			obj := NewObject("project.openshift.io/v1", "Project", "", step.Project.Name)
			if len(step.Project.Annotations) > 0 {
				obj.SetAnnotations(step.Project.Annotations)
			}
			obj.SetLabels(step.Project.Labels)
			list.Items = append(list.Items, *obj)
		case step.Group != nil:
			list.Items = append(list.Items, *step.Group.Object(nil))
		case step.Binding != nil && len(step.Binding.Subjects) > 0:
			list.Items = append(list.Items, *step.Binding.Object(step.Namespace))
		}
	}
	return list
}

// OmittedNotes says what List leaves out, in a sentence for each step.
func (r *Result) OmittedNotes() (notes []string) {
	for _, step := range r.Steps {
		if t := step.Template; t != nil {
			notes = append(notes,
				fmt.Sprintf("%s: the Template %s/%s lives in the cluster, so its objects are not shown", step.Source,
					t.Namespace, t.Name))
		}
		if b := step.Binding; b != nil && (b.RemoveUsers || b.RemoveGroups) {
			notes = append(notes, step.Source+": "+b.removal(step.Namespace))
		}
		if g := step.Group; g != nil && g.RemoveUnlisted {
			notes = append(notes,
				fmt.Sprintf("%s: the group %s loses every member%s", step.Source, g.Name, except(g.Members)))
		}
		if res := step.Resource; res != nil && (res.Action == Delete || res.Action == Ignore) {
			notes = append(notes, fmt.Sprintf("%s: %s %s has the action %s, so it is not shown", step.Source,
				res.Object.GetKind(), res.Object.GetName(), res.Action))
		}
	}
	return notes
}

// removal describes which subjects lose the role, since the objects of List cannot show that.
func (b *Binding) removal(namespace string) string {
	var users, groups, from []string
	for _, s := range b.Subjects {
		if s.Kind == rbacv1.GroupKind {
			groups = append(groups, s.Name)
		} else {
			users = append(users, SubjectName(s))
		}
	}
	if b.RemoveUsers {
		from = append(from, "every user and service account"+except(users))
	}
	if b.RemoveGroups {
		from = append(from, "every group"+except(groups))
	}
	where := "across the cluster"
	if namespace != "" {
		where = "in the project " + namespace
	}
	return fmt.Sprintf("the role %s is taken %s from %s, whichever binding gives it; --check lists them",
		b.Role.Name, where, strings.Join(from, ", and from "))
}

func except(names []string) string {
	const shown = 5
	switch {
	case len(names) == 0:
		return ""
	case len(names) > shown:
		return fmt.Sprintf(" but the %d listed", len(names))
	}
	return " but " + strings.Join(names, " and ")
}

// Object returns the desired Group, given its current users.
func (g *Group) Object(present []string) *unstructured.Unstructured {
	users := g.Members
	if !g.RemoveUnlisted {
		users = slices.Compact(slices.Sorted(slices.Values(slices.Concat(present, g.Members))))
	}
	list := make([]any, len(users))
	for i, user := range users {
		list[i] = user
	}
	obj := NewObject("user.openshift.io/v1", "Group", "", g.Name)
	obj.Object["users"] = list
	return obj
}

// Object returns a binding of the role to all the subjects, in a namespace or, if that is empty, in the cluster.
func (b *Binding) Object(namespace string) *unstructured.Unstructured {
	kind := "RoleBinding"
	if namespace == "" {
		kind = "ClusterRoleBinding"
	}
	obj := NewObject(rbacv1.SchemeGroupVersion.String(), kind, namespace, b.Name)
	obj.Object["roleRef"] = map[string]any{"apiGroup": b.Role.APIGroup, "kind": b.Role.Kind, "name": b.Role.Name}
	obj.Object["subjects"] = SubjectList(b.Subjects)
	return obj
}

// DefinedKind returns the kind that obj defines, if it is a CustomResourceDefinition.
func DefinedKind(obj *unstructured.Unstructured) (kind schema.GroupKind, namespaced, ok bool) {
	spec := object.MapAt(obj.Object, "spec")
	kind.Group, _ = spec["group"].(string)
	kind.Kind, _ = object.MapAt(spec, "names")["kind"].(string)
	return kind, spec["scope"] != "Cluster", obj.GroupVersionKind().GroupKind().
		String() == "CustomResourceDefinition.apiextensions.k8s.io"
}

// isClusterScoped uses built-in lists of kinds, because List, unlike a run, has no cluster to query.
func isClusterScoped(obj *unstructured.Unstructured) bool {
	return object.ClusterScoped(obj.GroupVersionKind().GroupKind()) ||
		openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind()})
}
