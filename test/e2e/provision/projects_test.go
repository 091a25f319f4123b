package provision_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/test/harness"
)

const roleBinding = "rbac.authorization.k8s.io/v1 RoleBinding "

func TestANewProjectIsRequestedAndFilled(t *testing.T) {
	n := newTenant(t, "edit")
	n.grant("create", "project.openshift.io", "projectrequests")
	n.configure(`
projects:
- name: NS-shop
  display_name: The shop
  service_accounts: [bot]
  imagestreams: [web]
  role_bindings:
  - {role: view, users: [ann, "system:serviceaccount:NS-shop:bot"], groups: [team]}
  resources: [{kind: ConfigMap, metadata: {name: a}}]`)
	n.converges("oc new-project NS-shop --display-name=The shop", "oc create serviceaccount bot -n NS-shop",
		"oc adm policy -n NS-shop add-role-to-user view ann",
		"oc adm policy -n NS-shop add-role-to-user view system:serviceaccount:NS-shop:bot",
		"oc adm policy -n NS-shop add-role-to-group view team", "oc create imagestream web -n NS-shop",
		"apply ConfigMap a")
	n.expect("v1 Namespace NS-shop", "metadata annotations openshift.io/display-name", "The shop")
	n.expect(roleBinding+"NS-shop/view", "subjects", `[{apiGroup: rbac.authorization.k8s.io, kind: User, name: ann},
  {kind: ServiceAccount, name: bot, namespace: NS-shop}, {apiGroup: rbac.authorization.k8s.io, kind: Group, name: team}]`)
}

func TestAProjectAmongResourcesComesBeforeItsObjects(t *testing.T) {
	n := newTenant(t, "edit")
	n.grant("create", "project.openshift.io", "projectrequests")
	n.configure(`
cluster_resources: [{apiVersion: v1, kind: ProjectRequest, metadata: {name: NS-shop}}]
resources: [{kind: ConfigMap, metadata: {name: a, namespace: NS-shop}}]`)
	n.converges("oc new-project NS-shop", "apply ConfigMap a")
}

func TestAProjectOfOthersIsNotTaken(t *testing.T) {
	n := newTenant(t, "edit")
	n.grant("create", "project.openshift.io", "projectrequests")
	n.configure("projects: [{name: " + n.sb.Namespace(t) + "}]")
	n.fails(nil, "already exists, and the account may not read it")
}

func TestNamespaceMetadata(t *testing.T) {
	n := newTenant(t, "admin")
	n.sb.Patch(t, n.get("v1 Namespace NS"),
		`{"metadata": {"labels": {"stale": "x", "pod-security.kubernetes.io/warn": "baseline"}}}`)
	n.configure(`
projects:
- {name: NS, description: Ours, node_selector: "", multicast_enabled: yes, labels: {tier: web}}
- {name: NS-direct, admin_create: yes, description: Direct, annotations: {a: b}}`)
	n.fails(nil, "main.yml:3: project NS", `cannot patch resource "namespaces"`)

	n.grant("patch, get", "", "namespaces")
	n.grant("create", "project.openshift.io", "projects")
	n.converges("oc annotate namespace NS --overwrite k8s.ovn.org/multicast-enabled=true",
		"oc annotate namespace NS --overwrite openshift.io/description=Ours",
		"oc annotate namespace NS --overwrite openshift.io/node-selector=",
		"oc label namespace NS --overwrite tier=web", "oc label namespace NS stale-",
		"oc adm new-project NS-direct --description=Direct", "oc annotate namespace NS-direct --overwrite a=b")
	n.expect("v1 Namespace NS", "metadata labels",
		"{tier: web, kubernetes.io/metadata.name: NS, pod-security.kubernetes.io/warn: baseline}")
	n.expect("v1 Namespace NS", "metadata annotations openshift.io/node-selector", `""`)
}

func TestOnPlainKubernetesAProjectIsANamespace(t *testing.T) {
	n := newTenantOn(t, harness.Options{Platform: "none"}, "edit")
	n.grant("create, get", "", "namespaces")
	n.grant("create, get", "", "configmaps")
	n.configure("projects: [{name: NS-shop, resources: [{kind: ConfigMap, metadata: {name: a}}]}]")
	n.converges("oc create namespace NS-shop", "apply ConfigMap a")
}

func TestRoleBindings(t *testing.T) {
	n := newTenant(t, "admin")
	bind := func(name, role, subjects string) {
		n.apply(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, "+
			"roleRef: {kind: ClusterRole, name: %s}, subjects: [%s]}",
			name, role, subjects))
	}
	bind("by-hand", "edit", "{kind: Group, name: old}, {kind: ServiceAccount, name: old}, {kind: User, name: ann}, "+
		"{kind: User, name: old}")
	bind("edit", "view", "{kind: User, name: reader}, {kind: Group, name: readers}")
	bind("emptied", "edit", "{kind: User, name: gone}")
	n.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: local}}")
	n.configure(`
projects:
- name: NS
  role_bindings:
  - {role: edit, users: [ann], remove_unlisted: "True"}
  - {role: edit, users: [bob]}
  - {role: view, remove_unlisted_groups: 1}
  - {role: NS/local, groups: team}`)
	const oc = "oc adm policy -n NS "
	n.converges(oc+"add-role-to-user edit bob", oc+"remove-role-from-user edit old",
		oc+"remove-role-from-user edit system:serviceaccount:NS:old",
		oc+"remove-role-from-group edit old", oc+"remove-role-from-user edit gone",
		oc+"remove-role-from-group view readers",
		oc+"add-role-to-group --role-namespace=NS local team")
	for name, user := range map[string]string{"by-hand": "ann", "edit": "reader", "edit-0": "bob"} {
		n.expect(roleBinding+name, "subjects", "[{apiGroup: rbac.authorization.k8s.io, kind: User, name: "+user+"}]")
	}
	n.expect(roleBinding+"NS-local", "roleRef kind", "Role")
	n.expectAbsent(roleBinding + "emptied")
}

func TestGroupsClusterBindingsAndClusterVars(t *testing.T) {
	n := newTenant(t, "edit")
	n.grant("get, create, patch", "user.openshift.io", "groups")
	n.grant("list, create", "rbac.authorization.k8s.io", "clusterrolebindings")
	n.grant("get", "", "configmaps")
	n.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-vars, namespace: kube-public}, data: " +
		"{owner: ann}}")
	n.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-empty}}")
	for _, name := range []string{"open", "closed"} {
		n.apply("{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: NS-" + name + "}, users: [old]}")
	}
	n.configure(`
groups:
- {name: NS-open, members: [zoe, "{{ openshift_provision_cluster_vars.owner }}"]}
- {name: NS-closed, members: [zoe, ann], remove_unlisted_members: on}
- {name: NS-new}
cluster_role_bindings: [{role: NS-empty, groups: NS-open}]`)
	n.converges("apply Group NS-open", "apply Group NS-closed", "apply Group NS-new",
		"oc adm policy add-cluster-role-to-group NS-empty NS-open")
	n.expect("user.openshift.io/v1 Group NS-open", "users", "[ann, old, zoe]")
	n.expect("user.openshift.io/v1 Group NS-closed", "users", "[zoe, ann]")
}

func TestTemplatesFromTheClusterAndFromAURL(t *testing.T) {
	n := newTenant(t, "edit")
	const template = `{apiVersion: v1, kind: Template, metadata: {name: app}, labels: {app: "${NAME}"},
  parameters: [{name: NAME}, {name: PASSWORD, generate: expression, from: "[a-z]{12}"}],
  objects: [{apiVersion: v1, kind: Secret, metadata: {name: "${NAME}"}, stringData: {password: "${PASSWORD}"}}]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			_, _ = fmt.Fprint(w, template)
		}
	}))
	defer server.Close()
	n.write("app.yml", template)
	n.configure(`
projects:
- name: NS
  resources: [app.yml]
  process_templates:
  - {name: app, action: create, parameters: {NAME: stored}}
  - {file: "` + server.URL + `/app.yml", action: create, parameters: {NAME: fetched}}`)
	n.converges("apply Template app", "create Secret stored", "create Secret fetched")
	n.expect("v1 Secret stored", "metadata labels", "{app: stored}")

	// With the action apply too, a parameter is generated only once. The rest of its object still follows the file.
	workload := func(env string) string {
		return strings.Replace(template, "objects: [",
			`objects: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {
  replicas: 0, paused: true, selector: {matchLabels: &l {a: b}}, template: {metadata: {labels: *l}, spec: {containers: [{name: c, image: i,
  env: [`+env+`{name: URL, value: "db://${PASSWORD}@db"}]}]}}}}, `, 1)
	}
	n.write("app.yml", workload(""))
	n.configure("projects: [{name: NS, templates: [{file: app.yml, parameters: {NAME: db}}]}]")
	n.converges("apply Deployment db", "apply Secret db")
	n.write("app.yml", workload("{name: FIRST, value: x}, "))
	n.converges("apply Deployment db")

	n.configure("projects: [{name: NS, templates: [{name: absent}]}]")
	n.fails(nil, "main.yml:2: Template NS/absent: it does not exist")
}
