package gitsync_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func wantNoRefusals(t *testing.T, sb *harness.Sandbox, since harness.Mark, user string) {
	t.Helper()
	// Every plan tries to read the operator's Lease, but the operator's own runs do not need it.
	needed := func(r harness.Request) bool { return r.Forbidden && r.Resource != "leases" }
	if refused := sb.Requests(t, since).By(user).Where(needed); len(refused) > 0 {
		t.Errorf("the printed roles did not allow:\n%s", refused)
	}
}

// This test runs the commands of the manual. They replace the workers, so it needs its own sandbox.
func TestTheFirstSyncOfTheManual(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Operator: true})
	repo := gitserver.ForTest(t, gitserver.Options{}).TestRepo(t, "cluster")
	tree, err := gitserver.ReadFiles(filepath.Join(harness.Root(), "examples", "cluster"))
	harness.Must(t, err)
	commit := repo.Push(tree)
	manual := harness.ReadFile(t, filepath.Join(harness.Root(), "docs", "guides", "git-sync.md"))
	_, section, _ := strings.Cut(manual, "## The first sync")
	_, script, _ := strings.Cut(section, "```sh\n")
	script, _, _ = strings.Cut(script, "\n```")

	mark := harness.Now()
	var results []harness.Result
	for line := range strings.Lines(strings.ReplaceAll(script, "COMMIT", commit)) {
		line, _, _ = strings.Cut(line, "#")
		command, piped := strings.CutSuffix(strings.TrimSpace(line), "| oc apply -f -")
		if file, isApply := strings.CutPrefix(command, "oc apply -f "); isApply {
			text := harness.ReadFile(t, filepath.Join(harness.Root(), file))
			sb.Apply(t, strings.ReplaceAll(text, "https://git.example.com/platform/cluster.git", repo.URL("http")))
			continue
		}
		result := harness.Command{
			Args: strings.Fields(command)[1:], Dir: harness.Root(), Kubeconfig: sb.Kubeconfig,
		}.Run(t)
		if results = append(results, result); piped {
			sb.Apply(t, result.Expect(t, 0).Stdout)
		}
	}
	if len(results) != 4 {
		t.Fatalf("the manual has %d commands of daytwo's: %v", len(results), results)
	}
	wantText(t, results[1].Expect(t, 2).Stderr, "Held for", "delete", "daytwo approve -n daytwo cluster "+commit[:12])
	wantText(t, results[1].Stdout, "apply WorkerPool openshift-machine-api/gpu")
	results[2].Expect(t, 0)
	wantText(t, results[3].Expect(t, 0).Stdout, "commit "+commit[:12])
	if !exists(t, sb, tree["gpu.yaml"]) || strings.Contains(results[1].Stderr, "unknown") {
		t.Errorf("the run went otherwise: %v", results)
	}
	wantNoRefusals(t, sb, mark, harness.User(harness.OperatorNamespace, "cluster"))
}

// application returns objects that each need different permissions, for a namespace where the test's account has no
// role.
func application(namespace string) string {
	return strings.ReplaceAll(`---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {a: b}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NS},
  spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: web}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: NS},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, namespace: NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: Group, name: team}]}
`, "NS", namespace)
}

// grantPrinted applies what daytwo rbac prints for some files, and returns it.
func grantPrinted(t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, tree files, args ...string) string {
	t.Helper()
	args = append([]string{"rbac", "--service-account", s.Name}, args...)
	command := harness.Command{Args: args, Dir: harness.WriteFiles(t, tree), Kubeconfig: sb.Kubeconfig}
	printed := command.Run(t).Expect(t, 0).Stdout
	sb.Apply(t, printed)
	return printed
}

func TestARunNamesAllThatItLacksAndGoesOnOnceItHasIt(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"path": "k8s", "variables": "--config-path=vars"} {
		t.Run(name, func(t *testing.T) {
			sb, s := parallelSync(t)
			namespace := sb.Namespace(t)
			tree := layouts[name].files(application(namespace))
			s.Push(tree)
			wantFailure(t, s.Configure(layouts[name].keys), "daytwo rbac",
				"to apply: create, get, patch on secrets, deployments.apps, rolebindings.rbac.authorization.k8s.io, "+
					"roles.rbac.authorization.k8s.io in namespace "+namespace,
				"to grant more than it has: bind", "escalate", "horizontalpodautoscalers",
				"to notice drift: list, watch")
			refused := sb.Run(t, "refresh", s.Name).Expect(t, 1)
			wantText(t, refused.Stderr, "forbidden", "to apply: ")

			printed := grantPrinted(t, sb, s, tree, flag)
			if strings.Contains(printed, "delete") || strings.Contains(printed, "nodes") {
				t.Errorf("files that neither prune nor reach nodes get:\n%s", printed)
			}
			s.Await("a run that nobody asked for", func(s gitsync.Status) bool {
				return s.RunState == gitsync.RunSucceeded
			})
			mark := harness.Now()
			wantText(t, sb.Run(t, "refresh", s.Name).Expect(t, 0).Stdout, "Nothing to change")
			secret := &corev1.Secret{ObjectMeta: s.Synced("s").ObjectMeta}
			secret.Namespace = namespace
			awaitMetric(t, sb, 4, "daytwo_gitsync_watched_objects", "name="+s.Name)
			sb.Patch(t, secret, "stringData: {a: by hand}")
			harness.Await(t, sb, secret, "its repair", func() bool { return string(secret.Data["a"]) == "b" })
			wantNoRefusals(t, sb, mark, s.User())
		})
	}
}

func TestPrintedRolesCoverNewNamespacesKindsAndPruning(t *testing.T) {
	sb, s := parallelSync(t)
	fresh, group := s.Name+"-new", s.Name+".example.com"
	stays := project(fresh, "labels: {a: b}") + strings.ReplaceAll(widgetDefinition(group), "widgets", "widgetry") +
		application(fresh)
	goes := fmt.Sprintf("---\n{apiVersion: %s/v1, kind: Widget, metadata: {name: w, namespace: %s}}\n", group, fresh)
	dir := harness.WriteFiles(t, files{"a.yaml": stays + goes})
	offline := harness.Run(t, "rbac", dir, "--prune", "--service-account", s.Name).Expect(t, 0)
	if wantText(t, offline.Stderr, "create the namespaces "+fresh); strings.Contains(offline.Stdout,
		"kind: Namespace") {
		t.Errorf("a namespace that may exist is printed:\n%s", offline.Stdout)
	}
	wantText(t, grantPrinted(t, sb, s, files{"a.yaml": stays + goes}, ".", "--prune"), "kind: Namespace", "- widgetry")
	if again := grantPrinted(t, sb, s, files{"a.yaml": stays + goes}, ".", "--prune"); again != offline.Stdout {
		t.Errorf("with a cluster:\n%s\nwithout:\n%s", again, offline.Stdout)
	}
	s.Push(files{"a.yaml": stays + goes})
	wantState(t, s.Configure(keys{"path": ".", "prune": "true"}), gitsync.ConfigChanged)
	s.Push(files{"a.yaml": strings.Replace(stays, "{name: s,", "{name: renamed,", 1) + goes})
	wantText(t, sb.Run(t, "refresh", s.Name).Expect(t, 0).Stdout, "delete Secret "+fresh+"/s", "Applied commit")
}

func TestRBACNeedsNothingButAPath(t *testing.T) {
	t.Parallel()
	printed := harness.Run(t, "rbac", example("repository/manifests")).Expect(t, 0)
	wantText(t, printed.Stderr, "the account is daytwo/manifests")
	wantText(t, printed.Stdout, "name: daytwo-sync:daytwo:manifests\n  namespace: shop", "- configmaps\n  - services")
	wantText(t, harness.Run(t, "rbac").Expect(t, 1).Stderr, "PATH")
	// A path that is missing is not looked for in the working directory.
	harness.Command{Args: []string{"rbac", "../cluster"}, Dir: filepath.Join(harness.Root(), "examples")}.Run(t).
		Expect(t, 1)
}

func TestPrintedRolesCoverProjectsOfVariables(t *testing.T) {
	sb, s := parallelSync(t)
	tree := files{"vars/main.yml": strings.ReplaceAll(`openshift_provision:
  groups: [{name: NS, members: [ann]}]
  projects:
  - {name: NS-asked, labels: {a: b}, service_accounts: [bot]}
  - {name: NS-direct, admin_create: yes, service_accounts: [bot],
    role_bindings: [{role: view, groups: [NS], remove_unlisted: yes}]}
`, "NS", s.Name)}
	printed := grantPrinted(t, sb, s, tree, "--config-path=vars")
	if strings.Contains(printed, "namespace: "+s.Name+"-asked") {
		t.Errorf("a project that is yet to be requested has a Role:\n%s", printed)
	}
	s.Push(tree)
	wantState(t, s.Configure(keys{"config_path": "vars"}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
}

func TestTheGatesReadsAreNamedAndMendingThemEndsTheHold(t *testing.T) {
	sb, s := parallelSync(t)
	s.Grant("nodes", writeNodeConfig)
	tree := files{"a.yaml": unselected(s.Name, "x")}
	s.Push(tree)
	held := wantState(t, s.Configure(keys{"path": ".", "max_disruption": "none"}), gitsync.ConfigHeld)
	wantText(t, held.Warnings, "for the gate", "pods", "machineconfigpools.machineconfiguration.openshift.io")
	if strings.Contains(held.Warnings, "hypershift") {
		t.Errorf("an API that the cluster does not serve is asked for: %s", held.Warnings)
	}
	grantPrinted(t, sb, s, tree, ".")
	s.Await("the run to pass", func(s gitsync.Status) bool { return s.AppliedCommit != "" })
}

func TestConsentAndANewAccountStartARun(t *testing.T) {
	sb, s := parallelSync(t)
	claim := "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: " + s.Name + "},\n" +
		"  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
	s.Push(files{"a.yaml": s.ConfigMap("a", "1") + claim})
	wantFailure(t, s.Configure(keys{"path": ".", "prune": "true", "service_account": s.Name + "-late"}),
		"does not exist")
	dir := harness.WriteFiles(t, files{"a.yaml": s.ConfigMap("a", "1") + claim})
	sb.Apply(t, sb.Run(t, "rbac", dir, "--prune", "--service-account", s.Name+"-late").Expect(t, 0).Stdout)
	s.Await("the first run", func(s gitsync.Status) bool { return s.AppliedCommit != "" })

	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	if s.Run(); !exists(t, sb, claim) {
		t.Fatal("the claim went without consent")
	}
	sb.Patch(t, harness.Objects(t, claim)[0], `metadata: {annotations: {daytwo.dev/prune: "true"}}`)
	harness.AwaitGone(t, sb, harness.Objects(t, claim)[0])
}

func TestRefresh(t *testing.T) {
	sb, s := parallelSync(t)
	refresh := func(code int, args ...string) harness.Result {
		t.Helper()
		return sb.Run(t, append([]string{"refresh", s.Name}, args...)...).Expect(t, code)
	}
	wantText(t, refresh(1).Stderr, "has no configuration")
	commit := s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	s.Set(keys{"path": ".", "initial_delay": "1h", "check_mode": "true"})
	wantText(t, refresh(2).Stdout, "apply ConfigMap "+s.Name+"/a")
	s.Set(keys{"check_mode": "false"})
	wantText(t, refresh(2, "--check").Stderr, "differs from commit "+commit[:12])
	wantValues(t, s, "a", "")
	wantText(t, refresh(0).Stdout, "apply ConfigMap "+s.Name+"/a\nApplied commit "+commit[:12])
	wantText(t, refresh(0, "-o", "json").Stdout, `"config_state": "provisioned"`)

	s.Push(files{"a.yaml": "a: ["})
	wantText(t, refresh(1).Stderr, "a.yaml")
	s.Set(keys{"prune": "perhaps"})
	wantText(t, refresh(1).Stderr, "prune: ")
	s.Set(keys{"prune": "false", "suspend": "true"})
	wantText(t, refresh(1).Stderr, "suspended")

	unwatched := sb.Namespace(t)
	sb.Apply(t, `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: `+s.Name+`, labels: {`+gitsync.ConfigLabel+`: "true"}}}`,
		harness.InNamespace(unwatched))
	wantText(t, refresh(1, "-n", unwatched, "--timeout=1s").Stderr, "no run has ended within 1s")
}

func TestRefreshNeverReportsAnEarlierRun(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	wantState(t, s.Configure(keys{"path": "."}), gitsync.ConfigChanged)
	// The operator does not update a status ConfigMap that has lost its label, so it still reports the earlier success.
	sb.Patch(t, s.Object("-status"), "metadata: {labels: null}")
	s.Push(files{"a.yaml": "a: ["})
	wantText(t, sb.Run(t, "refresh", s.Name, "--timeout=2s").Expect(t, 1).Stderr, "no run has ended")
}
