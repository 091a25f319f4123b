package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

// binding grants first and revokes afterwards, so that a role that moves between subjects is always bound to one.
func (p *pass) binding(ctx context.Context, b *ansible.Binding) error {
	all, err := p.bindings(ctx, converge.RefOf(b.Object(p.step.Namespace)))
	if err != nil {
		return err
	}
	if err := p.grant(ctx, b, all); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !grants(all[name], b) || len(unlisted(b, all[name])) == 0 {
			continue
		}
		// The grant may have changed this very binding.
		live, err := p.get(ctx, converge.RefOf(all[name]))
		if err == nil && live != nil {
			err = p.revoke(ctx, b, live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bindings returns, by name, all the bindings of the same kind and namespace as the given one.
func (p *pass) bindings(ctx context.Context, like converge.Ref) (map[string]*unstructured.Unstructured, error) {
	all := map[string]*unstructured.Unstructured{}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(like.GVK.GroupVersion().WithKind(like.GVK.Kind + "List"))
	if p.previewing && p.cluster.newNamespaces[like.Namespace] {
		p.dependent = true
	} else if err := p.client.List(ctx, list, client.InNamespace(like.Namespace)); err != nil {
		if err := p.tolerateReadError(like, err); err != nil {
			return nil, err
		}
	}
	for i := range list.Items {
		obj := &list.Items[i]
		if all[obj.GetName()] = obj; grants(obj, p.step.Binding) {
			p.watch(converge.RefOf(obj), obj)
		}
	}
	for _, ref := range p.cluster.forecastBindings[like.Namespace] {
		if all[ref.Name], p.dependent = p.cluster.forecast[ref], true; all[ref.Name] == nil {
			delete(all, ref.Name)
		}
	}
	return all, nil
}

func grants(binding *unstructured.Unstructured, b *ansible.Binding) bool {
	role := object.MapAt(binding.Object, "roleRef")
	return role["kind"] == b.Role.Kind && role["name"] == b.Role.Name
}

// subjectsOf returns a binding's subjects in the form that a configuration lists them.
func subjectsOf(binding *unstructured.Unstructured) (subjects []rbacv1.Subject) {
	for _, entry := range object.MapsAt(binding.Object, "subjects") {
		name, _ := entry["name"].(string)
		switch namespace, _ := entry["namespace"].(string); entry["kind"] {
		case rbacv1.GroupKind:
			subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name})
		case rbacv1.ServiceAccountKind:
			subjects = append(subjects, rbacv1.Subject{
				Kind: rbacv1.ServiceAccountKind, Namespace: cmp.Or(namespace, binding.GetNamespace()), Name: name,
			})
		default:
			subjects = append(subjects, ansible.UserSubject(name))
		}
	}
	return subjects
}

func subjectSet(subjects []rbacv1.Subject) map[rbacv1.Subject]bool {
	set := make(map[rbacv1.Subject]bool, len(subjects))
	for _, s := range subjects {
		set[s] = true
	}
	return set
}

func (p *pass) grant(ctx context.Context, b *ansible.Binding, all map[string]*unstructured.Unstructured) error {
	holders := map[rbacv1.Subject]bool{}
	for _, binding := range all {
		if grants(binding, b) {
			maps.Copy(holders, subjectSet(subjectsOf(binding)))
		}
	}
	missing := *b
	missing.Subjects = slices.DeleteFunc(slices.Clone(b.Subjects), func(s rbacv1.Subject) bool { return holders[s] })
	if len(missing.Subjects) == 0 {
		return nil
	}
	// A binding's roleRef is immutable, so if a binding to another role has the name, a number is appended.
	for i := 0; all[missing.Name] != nil && !grants(all[missing.Name], b); i++ {
		missing.Name = fmt.Sprintf("%s-%d", b.Name, i)
	}
	q := request{commands: p.commands("add-%s-to-%s", b, missing.Subjects), live: all[missing.Name]}
	if q.live == nil {
		q.object = missing.Object(p.step.Namespace)
		return p.write(ctx, q)
	}
	return p.edit(ctx, q, func(obj *unstructured.Unstructured) {
		present, _ := obj.Object["subjects"].([]any)
		obj.Object["subjects"] = append(present, ansible.SubjectList(missing.Subjects)...)
	})
}

// unlisted returns the subjects that are to be taken out of a binding: users, then service accounts, then groups.
func unlisted(b *ansible.Binding, binding *unstructured.Unstructured) []rbacv1.Subject {
	listed := subjectSet(b.Subjects)
	remove := map[string]bool{
		rbacv1.UserKind: b.RemoveUsers, rbacv1.ServiceAccountKind: b.RemoveUsers, rbacv1.GroupKind: b.RemoveGroups,
	}
	subjects := slices.DeleteFunc(subjectsOf(binding), func(s rbacv1.Subject) bool {
		return listed[s] || !remove[s.Kind]
	})
	slices.SortStableFunc(subjects, func(x, y rbacv1.Subject) int { return strings.Compare(y.Kind, x.Kind) })
	return subjects
}

func (p *pass) revoke(ctx context.Context, b *ansible.Binding, live *unstructured.Unstructured) error {
	removed := unlisted(b, live)
	if len(removed) == 0 {
		return nil
	}
	gone, written, staying := subjectSet(removed), object.MapsAt(live.Object, "subjects"), []any{}
	for i, s := range subjectsOf(live) {
		if !gone[s] {
			staying = append(staying, written[i])
		}
	}
	q := request{commands: p.commands("remove-%s-from-%s", b, removed), live: live}
	// As oc does, delete an empty binding, unless its autoupdate annotation keeps the platform from recreating it.
	if len(staying) == 0 && live.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] != "false" {
		return p.write(ctx, q)
	}
	return p.edit(ctx, q, func(obj *unstructured.Unstructured) { obj.Object["subjects"] = staying })
}

// commands formats an `oc adm policy` command for each subject. verb is a format for the type of role and of subject.
func (p *pass) commands(verb string, b *ansible.Binding, subjects []rbacv1.Subject) []string {
	prefix, sort, role := "oc adm policy ", "cluster-role", b.Role.Name
	if p.step.Namespace != "" {
		prefix, sort = prefix+"-n "+p.step.Namespace+" ", "role"
	}
	if b.Role.Kind == "Role" {
		role = "--role-namespace=" + p.step.Namespace + " " + role
	}
	commands := make([]string, len(subjects))
	for i, s := range subjects {
		holder := "user"
		if s.Kind == rbacv1.GroupKind {
			holder = "group"
		}
		commands[i] = prefix + fmt.Sprintf(verb, sort, holder) + " " + role + " " + ansible.SubjectName(s)
	}
	return commands
}
