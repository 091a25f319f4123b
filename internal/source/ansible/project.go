package ansible

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
)

func (r *clusterRenderer) project(s scope, cluster, p field) {
	p.key("join_pod_network").refuse(insteadOfPodJoin)
	p.warnUnknownKeys(
		`name admin_create display_name description node_selector annotations labels join_pod_network multicast_enabled
		service_accounts role_bindings imagestreams resources resource_path process_templates templates helm_charts`)
	name := p.required("name")
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		r.failf(p.key("name").pos, "%q cannot be the name of a project: %s", name, problems[0])
	}
	s.project, s.namespace = name, name
	s.extra = jinja.NewDict().Set("openshift_cluster", cluster.value).Set("project", p.value)
	if path := p.key("resource_path"); path.isSet() {
		s.resourcePath = searchPath(path)
	}

	r.steps.add(s, p.pos, Step{Project: projectOf(name, p)})
	r.createByName(s, p.key("service_accounts"), "v1", "ServiceAccount")
	r.bindings(s, p.key("role_bindings"))
	r.createByName(s, p.key("imagestreams"), "image.openshift.io/v1", "ImageStream")
	r.resources(s, p.key("resources"))
	r.templates.addAll(s, p.key("process_templates"), p.key("templates"))
	r.charts.addAll(s, p.key("helm_charts"))
}

func projectOf(name string, p field) *Project {
	project := &Project{Name: name, AdminCreate: p.key("admin_create").flag(), Annotations: map[string]string{}}
	for _, pair := range [][2]string{
		{"display_name", DisplayNameAnnotation}, {"description", DescriptionAnnotation},
		{"node_selector", NodeSelectorAnnotation},
	} {
		if f := p.key(pair[0]); f.isSet() {
			project.Annotations[pair[1]] = f.text()
		}
	}
	maps.Copy(project.Annotations, p.key("annotations").textMap())
	if f := p.key("multicast_enabled"); f.isSet() {
		project.Annotations[MulticastAnnotation] = strconv.FormatBool(f.flag())
	}
	if f := p.key("labels"); f.isSet() {
		project.Labels = f.textMap()
	}
	return project
}

// createByName adds objects that are created empty if they are absent, and never altered.
func (r *clusterRenderer) createByName(s scope, list field, apiVersion, kind string) {
	for _, entry := range list.items() {
		var name string
		if _, isMapping := entry.value.(*jinja.Dict); isMapping {
			entry.warnUnknownKeys("name")
			name = entry.required("name")
		} else if name = entry.text(); name == "" {
			continue
		}
		r.steps.add(s, entry.pos, Step{Resource: &Resource{
			ApplyOptions: ApplyOptions{Action: Create},
			Object:       NewObject(apiVersion, kind, s.project, name),
			Command:      "oc create " + strings.ToLower(kind) + " " + name + " -n " + s.project,
		}})
	}
}

// NewObject returns an object with only its apiVersion, kind, namespace and name.
func NewObject(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// bindings adds one step per role. Entries for the same role are merged, because with remove_unlisted they would
// otherwise remove each other's subjects on alternate runs.
func (r *clusterRenderer) bindings(s scope, list field) {
	byRole := map[rbacv1.RoleRef]*Binding{}
	listed := map[rbacv1.RoleRef]map[rbacv1.Subject]bool{}
	for _, entry := range list.items() {
		entry.warnUnknownKeys("role users groups remove_unlisted remove_unlisted_users remove_unlisted_groups")
		name := entry.required("role")
		role := roleRef(s, entry.key("role"))
		b := byRole[role]
		if b == nil {
			b = &Binding{Role: role, Name: strings.ReplaceAll(name, "/", "-")}
			byRole[role], listed[role] = b, map[rbacv1.Subject]bool{}
			r.steps.add(s, entry.pos, Step{Binding: b})
		}
		for _, subject := range subjects(entry.key("users").texts(), entry.key("groups").texts()) {
			if !listed[role][subject] {
				listed[role][subject], b.Subjects = true, append(b.Subjects, subject)
			}
		}
		all := entry.key("remove_unlisted").flag()
		b.RemoveUsers = b.RemoveUsers || all || entry.key("remove_unlisted_users").flag()
		b.RemoveGroups = b.RemoveGroups || all || entry.key("remove_unlisted_groups").flag()
	}
}

func roleRef(s scope, f field) rbacv1.RoleRef {
	namespace, name, local := strings.Cut(f.text(), "/")
	if !local {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: f.text()}
	}
	if namespace != s.project || s.project == "" {
		f.failf("%q is a Role of the project %q, and can be bound only under that project's role_bindings",
			f.text(), namespace)
	}
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
}

const serviceAccountPrefix = "system:serviceaccount:"

func subjects(users, groups []string) (all []rbacv1.Subject) {
	for _, user := range users {
		all = append(all, UserSubject(user))
	}
	for _, group := range groups {
		all = append(all, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group})
	}
	return all
}

// UserSubject returns the subject for a user name, which may be that of a service account.
func UserSubject(user string) rbacv1.Subject {
	rest, isAccount := strings.CutPrefix(user, serviceAccountPrefix)
	if parts := strings.Split(rest, ":"); isAccount && len(parts) == 2 && !slices.Contains(parts, "") {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: parts[0], Name: parts[1]}
	}
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}
}

// SubjectName is the name by which a subject is listed under users or groups.
func SubjectName(s rbacv1.Subject) string {
	if s.Kind == rbacv1.ServiceAccountKind {
		return serviceAccountPrefix + s.Namespace + ":" + s.Name
	}
	return s.Name
}
