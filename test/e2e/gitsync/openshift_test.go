package gitsync_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func project(name, metadata string) string {
	return fmt.Sprintf("---\n{apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: %s, %s}}\n",
		name, metadata)
}

func namespaceOf(t *testing.T, sb *harness.Sandbox, name string) *corev1.Namespace {
	return harness.Get(t, sb, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func TestAProjectIsMadeAndRelabelled(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		s.Grant("projects",
			`- {apiGroups: ["", project.openshift.io], resources: [namespaces, projects, configmaps], verbs: ["*"]}`)
		name := s.Name + "-new"
		inside := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: " + name + "}}\n"
		push(project(name, "labels: {tier: web}") + inside)
		wantState(t, s.Configure(layout), gitsync.ConfigChanged)
		wantState(t, s.Run(), gitsync.ConfigProvisioned)

		push(project(name, "labels: {tier: db, team: a}, annotations: {openshift.io/node-selector: gpu=true}") + inside)
		wantText(t, wantState(t, s.Run(), gitsync.ConfigChanged).ChangeRecord, "/metadata/labels/tier")
		push(project(name, "labels: {tier: db}, annotations: {openshift.io/node-selector: gpu=true}") + inside)
		wantState(t, s.Run(), gitsync.ConfigChanged)
		namespace := namespaceOf(t, sb, name)
		if len(namespace.Labels) != 2 || namespace.Annotations["openshift.io/node-selector"] != "gpu=true" {
			t.Errorf("the Namespace has %v and %v", namespace.Labels, namespace.Annotations)
		}
		mark := harness.Now()
		wantState(t, s.Run(), gitsync.ConfigProvisioned)
		wantNoWrites(t, sb, mark, s)

		sb.Patch(t, namespace, "metadata: {labels: {tier: by-hand}}")
		harness.Await(t, sb, namespace, "its repair", func() bool { return namespace.Labels["tier"] == "db" })
	})
}

func TestProjectsOfAnAccountThatMayNotWriteNamespaces(t *testing.T) {
	sb, s := parallelSync(t)
	s.Bind("", "self-provisioner")
	s.Grant("projects", `- {apiGroups: [project.openshift.io], resources: [projects], verbs: [get, create]}`)
	asked, direct := s.Name+"-asked", s.Name+"-direct"
	push := func(displayName, labels string) {
		s.Push(files{"a.yaml": fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: %[1]s}}
---
{apiVersion: project.openshift.io/v1, kind: ProjectRequest, metadata: {name: %[1]s}, displayName: %[2]s}
`, asked, displayName) + project(direct, "labels: {"+labels+"}")})
	}
	push("Shop", "tier: web")
	mark := harness.Now()
	wantState(t, s.Configure(keys{"path": ".", "check_mode": "true"}), gitsync.ConfigCheckFailed)
	wantNoWrites(t, sb, mark, s)
	wantState(t, s.Configure(keys{"check_mode": "false"}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)

	push("Bakery", "tier: web")
	wantState(t, s.Run(), gitsync.ConfigChanged)
	got := namespaceOf(t, sb, asked).Annotations
	if got["openshift.io/display-name"] != "Bakery" || got["openshift.io/requester"] != s.User() {
		t.Errorf("the requested project has %v", got)
	}
	push("Later", "tier: db")
	mark = harness.Now()
	wantFailure(t, s.Run(), "Project "+direct, "only through its Namespace", `cannot patch resource "namespaces"`)
	wantNoWrites(t, sb, mark, s)
}

func TestAProjectIsTheNamespaceOfAnotherConfiguration(t *testing.T) {
	sb, a := parallelSync(t)
	b, name := gitsynctest.New(t, sb), a.Name+"-shared"
	for _, s := range []*gitsynctest.Sync{a, b} {
		s.Grant("projects",
			`- {apiGroups: ["", project.openshift.io], resources: [namespaces, projects], verbs: ["*"]}`)
	}
	a.Push(files{
		"a.yaml": a.ConfigMap("a", "1") + project(name, `labels: {a: a}, annotations: {daytwo.dev/prune: "true"}`),
	})
	wantState(t, a.Configure(keys{"path": ".", "prune": "true"}), gitsync.ConfigChanged)
	b.Push(files{"b.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {b: b}}}"})
	if record := wantState(t, b.Configure(keys{"path": "."}),
		gitsync.ConfigChanged).ChangeRecord; strings.Contains(record, "remove") {
		t.Errorf("the other's fields were taken away:\n%s", record)
	}
	a.Push(files{"a.yaml": a.ConfigMap("a", "1")})
	wantState(t, a.Run(), gitsync.ConfigProvisioned)
	if got := namespaceOf(t, sb, name); got.DeletionTimestamp != nil || got.Labels["a"]+got.Labels["b"] != "ab" {
		t.Errorf("the Namespace has %+v", got.ObjectMeta)
	}
}

func TestPrintedRolesCoverRequestsOfNewAndOldProjects(t *testing.T) {
	sb, s := parallelSync(t)
	fresh, old := s.Name+"-new", sb.Namespace(t)
	tree := files{"a.yaml": fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {a: b}}}
---
{apiVersion: project.openshift.io/v1, kind: ProjectRequest, metadata: {name: %[1]s}}
---
{apiVersion: project.openshift.io/v1, kind: ProjectRequest, metadata: {name: %[2]s}, displayName: Old}
`, fresh, old)}
	grantPrinted(t, sb, s, tree, ".")
	s.Push(tree)
	wantState(t, s.Configure(keys{"path": "."}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	if got := namespaceOf(t, sb, fresh); got.Annotations["openshift.io/requester"] != s.User() ||
		got.Labels["a"] != "b" {
		t.Errorf("the new project has %+v", got.ObjectMeta)
	}
	if got := namespaceOf(t, sb, old).Annotations; got["openshift.io/display-name"] != "Old" {
		t.Errorf("the old project has %v", got)
	}
}

func TestOpenShiftsOwnRoleBindings(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		s.Grant("legacy", `- {apiGroups: [authorization.openshift.io], resources: [rolebindings], verbs: ["*"]}`)
		s.Set(keys{"initial_delay": "1h"})
		s.Set(layout)
		for _, step := range [][2]string{
			{"userNames: [ann], groupNames: [team]", "User ann, Group team"},
			// OpenShift's API would prefer the userNames of the live object, and ignore these subjects.
			{"subjects: [{kind: SystemGroup, name: system:masters}]", "Group system:masters"},
		} {
			push(fmt.Sprintf("{apiVersion: authorization.openshift.io/v1, kind: RoleBinding,\n"+
				"  metadata: {name: b, namespace: %s}, roleRef: {name: view}, %s}", s.Name, step[0]))
			wantState(t, s.Run(), gitsync.ConfigChanged)
			var got []string
			for _, subject := range harness.Get(t, sb,
				&rbacv1.RoleBinding{ObjectMeta: s.Synced("b").ObjectMeta}).Subjects {
				got = append(got, subject.Kind+" "+subject.Name)
			}
			if strings.Join(got, ", ") != step[1] {
				t.Errorf("%s binds %v", step[0], got)
			}
		}
		wantState(t, s.Run(), gitsync.ConfigProvisioned)
	})
}

func TestTheRegistrysPullSecretStays(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		account := &corev1.ServiceAccount{ObjectMeta: s.Synced("bot").ObjectMeta}
		pushList := func(list string) {
			push(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, "+
				"metadata: {name: bot, namespace: %s, labels: {a: b}}, %s}", s.Name, list))
		}
		pushList("imagePullSecrets: [{name: quay-token-pull}]")
		wantState(t, s.Configure(layout), gitsync.ConfigChanged)
		harness.Await(t, sb, account, "OpenShift's entry", func() bool { return len(account.Secrets) > 0 })
		generated := account.Secrets[0].Name
		wantState(t, s.Run(), gitsync.ConfigProvisioned)

		for _, step := range []struct {
			list string
			want []string
		}{{"", []string{generated}}, {"imagePullSecrets: [{name: other}]", []string{generated, "other"}}} {
			pushList(step.list)
			mark := harness.Now()
			record := wantState(t, s.Run(), gitsync.ConfigChanged).ChangeRecord
			wantState(t, s.Run(), gitsync.ConfigProvisioned)
			var got []string
			for _, secret := range harness.Get(t, sb, account).ImagePullSecrets {
				got = append(got, secret.Name)
			}
			if writes := sb.Writes(t, mark, s.User()); !slices.Equal(got, step.want) || len(writes) != 1 {
				t.Errorf("with %q the account lists %v, after:\n%s\n%s", step.list, got, writes, record)
			}
		}
	})
}

func TestAggregatedRulesStay(t *testing.T) {
	sb, s := parallelSync(t)
	s.Grant("roles", `- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: ["*"]}`)
	sb.Apply(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: %[1]s-part, labels: {of: %[1]s}},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`, s.Name))
	s.Push(files{"a.yaml": fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: %[1]s},
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {of: %[1]s}}]}, rules: []}`, s.Name)})
	wantState(t, s.Configure(keys{"path": "."}), gitsync.ConfigChanged)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}
	harness.Await(t, sb, role, "its rules", func() bool { return len(role.Rules) == 1 })
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
}
