package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

var groupKind = schema.GroupVersionKind{Group: "user.openshift.io", Version: "v1", Kind: "Group"}

func (p *pass) project(ctx context.Context, project *ansible.Project) error {
	namespace, err := p.namespace(ctx, project.Name)
	if err != nil {
		return err
	}
	if namespace == nil && !p.cluster.newNamespaces[project.Name] {
		if namespace, err = p.createProject(ctx, project); err != nil {
			return err
		}
	}
	if namespace == nil && p.previewing {
		namespace = converge.Ref{GVK: converge.NamespaceKind, Name: project.Name}.EmptyObject()
	}
	if namespace == nil {
		// The project is new, and the account's rights in it have not arrived yet.
		return apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, project.Name)
	}
	annotations, labels, commands := namespaceEdits(project, namespace)
	if len(commands) == 0 {
		return nil
	}
	if p.previewing && p.cluster.newNamespaces[project.Name] {
		p.unreadable = "its project does not exist yet"
	}
	return p.edit(ctx, request{commands: commands, live: namespace}, func(obj *unstructured.Unstructured) {
		obj.SetAnnotations(annotations)
		obj.SetLabels(labels)
	})
}

// namespace returns nil if the account sees neither the Namespace nor the Project.
func (p *pass) namespace(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	namespace, err := p.get(ctx, converge.Ref{GVK: converge.NamespaceKind, Name: name})
	if !apierrors.IsForbidden(err) && p.unreadable == "" {
		return namespace, err
	}
	project, err := p.get(ctx, converge.Ref{GVK: converge.ProjectKind, Name: name})
	p.unreadable = ""
	if project == nil {
		if meta.IsNoMatchError(err) {
			err = nil
		}
		return nil, err
	}
	return converge.As(converge.NamespaceKind, project), nil
}

// createProject returns the new Namespace, if the account can see it yet. Plain Kubernetes gets a Namespace and nothing
// else.
func (p *pass) createProject(ctx context.Context, project *ansible.Project) (*unstructured.Unstructured, error) {
	obj, command := converge.Ref{GVK: converge.ProjectKind, Name: project.Name}.EmptyObject(), "oc adm new-project "
	_, err := p.client.RESTMapper().RESTMapping(converge.ProjectKind.GroupKind())
	switch {
	case meta.IsNoMatchError(err):
		obj.SetGroupVersionKind(converge.NamespaceKind)
		command = "oc create namespace "
	case err != nil:
		return nil, err
	case !project.AdminCreate:
		obj.SetKind("ProjectRequest")
		command = "oc new-project "
	}
	command += project.Name
	carried := map[string]string{}
	for _, d := range []struct{ annotation, field, flag string }{
		{ansible.DisplayNameAnnotation, "displayName", " --display-name="},
		{ansible.DescriptionAnnotation, "description", " --description="},
	} {
		if text, ok := project.Annotations[d.annotation]; ok {
			carried[d.annotation], command = text, command+d.flag+text
			if obj.GetKind() == "ProjectRequest" {
				obj.Object[d.field] = text
			} else {
				obj.SetAnnotations(carried)
			}
		}
	}
	switch err := p.write(ctx, request{commands: []string{command}, object: obj}); {
	case apierrors.IsAlreadyExists(err):
		return nil, fmt.Errorf("%w, and the account may not read it; give the account a role in it", err)
	case err != nil:
		return nil, err
	}
	if !p.previewing {
		return p.namespace(ctx, project.Name)
	}
	namespace := converge.Ref{GVK: converge.NamespaceKind, Name: project.Name}.EmptyObject()
	namespace.SetAnnotations(carried)
	p.cluster.forecast[converge.RefOf(namespace)] = namespace
	return namespace, nil
}

// namespaceEdits returns the annotations and labels that the Namespace is to have, and the commands that would set
// them.
func namespaceEdits(
	project *ansible.Project, namespace *unstructured.Unstructured,
) (annotations, labels map[string]string, commands []string) {
	set := func(verb string, live, wanted map[string]string) map[string]string {
		merged := map[string]string{}
		maps.Copy(merged, live)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			old, had := live[key]
			// An absent display name or description equals an empty one, but an empty node selector overrides the
			// cluster's default.
			descriptive := key == ansible.DisplayNameAnnotation || key == ansible.DescriptionAnnotation
			if old != wanted[key] || (!had && !descriptive) {
				merged[key] = wanted[key]
				commands = append(commands, "oc "+verb+" namespace "+project.Name+" --overwrite "+key+"="+wanted[key])
			}
		}
		return merged
	}
	annotations, labels = set("annotate", namespace.GetAnnotations(), project.Annotations),
		set("label", namespace.GetLabels(), project.Labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if _, listed := project.Labels[key]; project.Labels != nil && !listed && !converge.IsPlatformKey(key) {
			delete(labels, key)
			commands = append(commands, "oc label namespace "+project.Name+" "+key+"-")
		}
	}
	return annotations, labels, commands
}

func (p *pass) group(ctx context.Context, group *ansible.Group) error {
	live, err := p.get(ctx, converge.Ref{GVK: groupKind, Name: group.Name})
	if err != nil {
		return err
	}
	q := request{action: string(ansible.Apply), live: live}
	if live == nil {
		q.object = group.Object(nil)
		return p.write(ctx, q)
	}
	present, desired := usersOf(live), group.Object(usersOf(live))
	if slices.Equal(present, usersOf(desired)) {
		return nil
	}
	return p.edit(ctx, q, func(obj *unstructured.Unstructured) { obj.Object["users"] = desired.Object["users"] })
}

// usersOf returns a group's users as a sorted set.
func usersOf(group *unstructured.Unstructured) []string {
	users, _, _ := unstructured.NestedStringSlice(group.Object, "users")
	slices.Sort(users)
	return slices.Compact(users)
}

// writtenAsNamespace reports whether to write a Project through its Namespace: if the change needs that, or it was last
// applied that way.
func writtenAsNamespace(desired, live *unstructured.Unstructured) bool {
	merged := func(live, desired map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, live)
		maps.Copy(all, desired)
		return all
	}
	for key, record := range live.GetAnnotations() {
		if converge.IsLastApplied(key) && strings.Contains(record, `"kind":"Namespace"`) {
			return true
		}
	}
	after := live.DeepCopy()
	after.SetLabels(merged(live.GetLabels(), desired.GetLabels()))
	after.SetAnnotations(merged(live.GetAnnotations(), desired.GetAnnotations()))
	return converge.NeedsNamespace(live, after)
}
