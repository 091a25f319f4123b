package gitsync_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func widgetDefinition(group string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group)
}

func TestPathOrdersAndPrunesWithCare(t *testing.T) {
	sb, s := parallelSync(t)
	group, fresh := s.Name+".example.com", s.Name+"-new"
	s.Grant("definitions",
		`- {apiGroups: ["", apiextensions.k8s.io, `+group+
			`], resources: [namespaces, customresourcedefinitions, widgets], verbs: ["*"]}`)
	widget := fmt.Sprintf("---\n{apiVersion: %s/v1, kind: Widget, metadata: {name: w, namespace: %s}}\n", group, fresh)
	namespace := fmt.Sprintf("---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", fresh)
	claim := fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: %s},\n"+
		"  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n", s.Name)
	s.Push(files{"all.yaml": widget + namespace + widgetDefinition(group) + claim + s.ConfigMap("stays", "1")})
	mark := harness.Now()
	wantText(t, wantState(t, s.Configure(keys{"path": ".", "prune": "true", "check_mode": "true"}),
		gitsync.ConfigCheckFailed).ChangeRecord, "kind: Widget")
	wantNoWrites(t, sb, mark, s)
	wantState(t, s.Configure(keys{"check_mode": "false"}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)

	sb.Patch(t, harness.Objects(t, namespace)[0], `metadata: {annotations: {daytwo.dev/prune: "true"}}`)
	s.Push(files{"all.yaml": widget + s.ConfigMap("stays", "1")})
	wantText(t, s.Run().Warnings,
		"Namespace "+fresh+" has left the files, and is not pruned as they still hold objects")
	s.Push(files{"all.yaml": s.ConfigMap("stays", "1")})
	status := wantState(t, s.Run(), gitsync.ConfigHeld)
	wantText(t, status.Warnings, "CustomResourceDefinition widgets."+group, "PersistentVolumeClaim "+s.Name+"/data",
		"daytwo approve")
	if exists(t, sb, namespace) || !exists(t, sb, claim) || !exists(t, sb, widgetDefinition(group)) {
		t.Errorf("only the namespace had consented to being pruned: %s", status.ChangeRecord)
	}
}

func TestPruning(t *testing.T) {
	sb, s := parallelSync(t)
	push := func(names ...string) {
		tree := files{"README.md": "no manifest"}
		for _, name := range names {
			tree[name+".yaml"] = s.ConfigMap(name, "git")
		}
		s.Push(tree)
	}
	push("stays", "early", "goes", "opted-out", "replaced", "shared")
	s.Configure(keys{"path": "."})
	push("stays", "goes", "opted-out", "replaced", "shared")
	s.Run()
	wantState(t, s.Configure(keys{"prune": "true", "check_mode": "true"}), gitsync.ConfigProvisioned)

	neighbour := gitsynctest.New(t, sb)
	neighbour.Bind(s.Name, "admin")
	neighbour.Push(files{"a.yaml": s.ConfigMap("shared", "git")})
	wantState(t, neighbour.Configure(keys{"path": "."}), gitsync.ConfigProvisioned)
	sb.Patch(t, s.Synced("opted-out"), `metadata: {annotations: {daytwo.dev/prune: "false"}}`)
	harness.Must(t, sb.Client.Delete(t.Context(), s.Synced("replaced")))
	sb.Apply(t, s.ConfigMap("replaced", "someone else's")+s.ConfigMap("unrelated", "someone else's"))

	push()
	wantText(t, s.Run().Warnings, "holds no objects")
	s.Push(files{"stays.yaml": s.ConfigMap("stays", "git"), "broken.yaml": "a: [\n"})
	wantFailure(t, s.Run(), "broken.yaml")
	push("stays")
	s.Trigger("check")
	wantText(t, s.Served().ChangeRecord, "action: delete\nkind: ConfigMap\nname: goes\n")
	wantValues(t, s, "goes", "git")
	wantState(t, s.Run(), gitsync.ConfigChanged)
	wantValues(t, s, "goes", "", "stays", "git", "early", "git", "opted-out", "git", "shared", "git", "replaced",
		"someone else's", "unrelated", "someone else's")

	inventory := harness.Get(t, sb, s.Object("-inventory"))
	inventory.Labels = nil
	harness.Must(t, sb.Client.Update(t.Context(), inventory))
	wantFailure(t, s.Run(), s.Name+"-inventory exists and is not daytwo's")
}

func TestFailedDeleteStaysListed(t *testing.T) {
	sb, s := parallelSync(t)
	elsewhere := sb.Namespace(t)
	role := func(verbs string) {
		sb.Apply(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [%s]}]}`, s.Name, verbs))
	}
	role("get, create, patch")
	s.Bind(elsewhere, s.Name)
	stubborn := fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: %s}}\n", elsewhere)
	s.Push(files{"a.yaml": stubborn + s.ConfigMap("b", "1")})
	s.Configure(keys{"path": ".", "prune": "true"})
	s.Push(files{"a.yaml": s.ConfigMap("b", "2")})
	wantText(t, wantFailure(t, s.Run(), "pruning ConfigMap "+elsewhere+"/a", "forbidden").PartialChanges, "name: b\n")

	t.Log("One that cannot be read stops no other write, and is neither a success nor a passed check.")
	role("create")
	s.Push(files{"a.yaml": s.ConfigMap("b", "3")})
	unread := "ConfigMap " + elsewhere + "/a has left the files, and is not pruned as it cannot be read"
	harness.Eventually(t, "the role to count", func() error {
		if status := s.Run(); !strings.Contains(status.Error, unread) {
			return fmt.Errorf("got %+v", status)
		}
		return nil
	})
	wantValues(t, s, "b", "3")
	wantFailure(t, s.Configure(keys{"check_mode": "true"}), unread)

	role("get, delete")
	s.Configure(keys{"retry_interval": "1", "check_mode": "false"})
	harness.AwaitGone(t, sb, harness.Objects(t, stubborn)[0])
}

func TestFieldsLeaveWithTheirLines(t *testing.T) {
	sb, s := parallelSync(t)
	secret := func(data string) files {
		return files{
			"base/kustomization.yaml": "resources: [secret.yaml]\n",
			"base/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {" + data +
				"}}",
			"prod/kustomization.yaml": "namespace: " + s.Name + "\nresources: [../base]\n",
		}
	}
	s.Push(secret("a: x, b: y2"))
	s.Configure(keys{"path": "/prod/"})
	s.Push(secret("a: x"))
	wantState(t, s.Run(), gitsync.ConfigChanged)
	if data := harness.Get(t, sb, &corev1.Secret{ObjectMeta: s.Synced("s").ObjectMeta}).Data; len(data) != 1 ||
		string(data["a"]) != "x" {
		t.Errorf("the Secret holds %q", data)
	}
	s.Push(files{"prod/a.yaml": s.ConfigMap("twice", "1"), "prod/b.yaml": s.ConfigMap("twice", "2")})
	wantFailure(t, s.Run(), "prod/b.yaml:2", "also at prod/a.yaml:2")
}

func TestAutoscaledDeploymentKeepsItsCount(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		deployment := func(name, image string) string {
			return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: %[2]s}, spec: {replicas: 0, paused: true, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: %[3]s}]}}}}
`, name, s.Name, image)
		}
		sb.Apply(t, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaled},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}}`,
			harness.InNamespace(s.Name))
		push(deployment("scaled", "v1") + deployment("fixed", "v1"))
		s.Configure(layout)
		scaled, fixed := &appsv1.Deployment{ObjectMeta: s.Synced("scaled").ObjectMeta},
			&appsv1.Deployment{ObjectMeta: s.Synced("fixed").ObjectMeta}
		sb.Patch(t, scaled, "spec: {replicas: 2}")
		sb.Patch(t, fixed, "spec: {replicas: 2}")
		harness.Await(t, sb, fixed, "its count to be repaired", func() bool { return *fixed.Spec.Replicas == 0 })
		push(deployment("scaled", "v2") + deployment("fixed", "v1"))
		wantState(t, s.Run(), gitsync.ConfigChanged)
		if spec := harness.Get(t, sb, scaled).Spec; *spec.Replicas != 2 ||
			spec.Template.Spec.Containers[0].Image != "v2" {
			t.Errorf("want 2 replicas of v2, got %d of %s", *spec.Replicas, spec.Template.Spec.Containers[0].Image)
		}
	})
}

func TestStatusUpdatesAreNoDrift(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{
		"a.yaml": s.ConfigMap("a", "1") + fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: web, "+
			"namespace: %s}, spec: {ports: [{port: 80}], selector: {app: web}}}", s.Name),
	})
	s.Configure(keys{"path": "."})
	service := &corev1.Service{ObjectMeta: s.Synced("web").ObjectMeta}
	report := func(message string) {
		sb.PatchStatus(t, service, `status: {conditions: [{type: Seen, status: "True", reason: Test, `+
			`lastTransitionTime: "2026-01-01T00:00:00Z", message: `+message+`}]}`)
	}
	report("first")
	sb.Patch(t, service, "spec: {selector: {app: other}}")
	harness.Await(t, sb, service, "its repair", func() bool { return service.Spec.Selector["app"] == "web" })
	s.Run()

	mark := harness.Now()
	report("second")
	report("third")
	sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
	s.AwaitValue("a", "1")
	if looks := sb.Requests(t, mark).By(s.User()).On("services"); len(looks) > 0 {
		t.Errorf("a new status made the account look at the Service:\n%s", looks)
	}
}

func TestObjectBeyondRepairStopsNoOther(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{"a.yaml": s.ConfigMap("frozen", "git") + s.ConfigMap("other", "git")})
	s.Configure(keys{"path": "."})
	sb.Patch(t, s.Synced("frozen"), "{immutable: true, data: {value: by hand}}")
	wantText(t, s.Await("a warning", func(s gitsync.Status) bool { return s.Warnings != "" }).Warnings, "a.yaml:2",
		"frozen", "immutable")
	sb.Patch(t, s.Synced("other"), "data: {value: by hand}")
	s.AwaitValue("other", "git")
	harness.Must(t, sb.Client.Delete(t.Context(), s.Synced("frozen")))
	s.AwaitValue("frozen", "git")
	s.Await("the warning to go", func(s gitsync.Status) bool { return s.Warnings == "" })
}

func TestPermissionThatComesWithTheRun(t *testing.T) {
	sb, s := parallelSync(t)
	elsewhere := sb.Namespace(t)
	s.Grant("bind", "- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterroles], verbs: "+
		"[get, create, patch, bind]}")
	existing := fmt.Sprintf(
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: %s}, data: {value: %%s}}\n", elsewhere)
	sb.Apply(t, fmt.Sprintf(existing, "before"))
	s.Push(files{"a.yaml": fmt.Sprintf(existing, "after") + fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: own, namespace: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, namespace: %s, name: %s}]}`, elsewhere, s.Namespace, s.Name)})
	wantText(t, wantState(t, s.Configure(keys{"path": "."}), gitsync.ConfigChanged).ChangeRecord, "kind: RoleBinding",
		`"value": "before"`, `"value": "after"`)
}

func TestAKustomizationCannotTakeTheOperatorsMemory(t *testing.T) {
	sb, s := parallelSync(t)
	var doubling strings.Builder
	for i := range 30 {
		fmt.Fprintf(&doubling, "    - {op: copy, from: /data, path: /data/k%d}\n", i)
	}
	s.Push(files{
		"a.yaml": s.ConfigMap("a", strings.Repeat("x", 500_000)),
		"kustomization.yaml": "resources: [a.yaml]\npatches:\n- target: {kind: ConfigMap}\n  patch: |\n" +
			doubling.String(),
	})
	mark := harness.Now()
	wantFailure(t, s.Configure(keys{"path": "."}), "160 MiB")
	wantNoWrites(t, sb, mark, s)
}

func TestARepairPrunesNothing(t *testing.T) {
	sb, s := parallelSync(t)
	claim := "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: " + s.Name + "},\n" +
		"  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
	s.Push(files{"a.yaml": s.ConfigMap("a", "1") + claim})
	wantState(t, s.Configure(keys{"path": ".", "prune": "true"}), gitsync.ConfigChanged)
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	wantText(t, s.Run().Warnings, "without consent")

	s.Push(files{"a.yaml": "a: ["})
	sb.Patch(t, harness.Objects(t, claim)[0], `metadata: {annotations: {daytwo.dev/prune: "true"}}`)
	wantFailure(t, s.Run(), "a.yaml")
	// The second edit is undone only once the repair that follows the failure has ended.
	for range 2 {
		sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
		s.AwaitValue("a", "1")
	}
	if !exists(t, sb, claim) {
		t.Fatal("the claim was pruned after a failed render")
	}
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	wantText(t, wantState(t, s.Run(), gitsync.ConfigChanged).ChangeRecord, "action: delete")
}
