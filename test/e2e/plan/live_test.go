package plan_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const canary = "canary-41c9e"

// reader runs daytwo as one account.
type reader struct {
	harness.Account
	env []string
}

func (r reader) run(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Args: args, Stdin: stdin, Kubeconfig: r.Kubeconfig, Env: r.env}.Run(t).Expect(t, 0)
}

// plan plans the files against the live cluster, and checks that a snapshot agrees.
func (r reader) plan(t *testing.T, files string) plan.Plan {
	t.Helper()
	snapshot := filepath.Join(harness.WriteFiles(t, map[string]string{"s.json": r.run(t, "", "snapshot").Stdout}),
		"s.json")
	live := decode(t, r.run(t, files, "plan", "-", "-o", "json").Stdout)
	saved := decode(t, reader{env: r.env}.run(t, files, "plan", "-", "-o", "json", "--snapshot", snapshot).Stdout)
	if diff := cmp.Diff([]any{live.Verdict, live.Warnings, live.Unknown}, []any{
		saved.Verdict, saved.Warnings, saved.Unknown,
	}); diff != "" {
		t.Errorf("-live +snapshot:\n%s", diff)
	}
	return live
}

func wantVerdict(t *testing.T, p plan.Plan, want string) {
	t.Helper()
	if p.Verdict != want+"; deletions were not checked" {
		t.Errorf("got %q, want %q\nwarnings: %v\nunknown: %v", p.Verdict, want, p.Warnings, p.Unknown)
	}
}

func wantNote(t *testing.T, notes []plan.Note, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(notes), part) {
		t.Errorf("no note holds %q: %v", part, notes)
	}
}

func workerPool() *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: mco.Worker}}
}

func awaitRender(t *testing.T, sb *harness.Sandbox, config string) string {
	t.Helper()
	pool := workerPool()
	harness.Await(t, sb, pool, "a render with "+config, func() bool {
		return slices.ContainsFunc(pool.Spec.Configuration.Source, func(s corev1.ObjectReference) bool {
			return s.Name == config
		})
	})
	return pool.Spec.Configuration.Name
}

func awaitRollout(t *testing.T, sb *harness.Sandbox, config string) {
	t.Helper()
	target, pool := awaitRender(t, sb, config), workerPool()
	harness.Await(t, sb, pool, "the end of the rollout", func() bool {
		return pool.Status.Configuration.Name == target
	})
}

const cart = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}, annotations: {note: ` + canary + `}}
    spec:
      containers: [{name: cart, image: cart, args: [` + canary + `], env: [{name: TOKEN, value: ` + canary + `}]}]
`

// startCart runs a Deployment with one replica, and returns its node.
func startCart(t *testing.T, sb *harness.Sandbox) (node string) {
	t.Helper()
	sb.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---"+cart)
	harness.Eventually(t, "a running cart", func() error {
		for _, pod := range harness.List(t, sb, &corev1.PodList{}).Items {
			if pod.Namespace == "shop" && pod.Status.Phase == corev1.PodRunning {
				node = pod.Spec.NodeName
				return nil
			}
		}
		return errors.New("no pod runs")
	})
	return node
}

// Each step starts from the state that the one before leaves.
func TestAgainstACluster(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{})
	sb.Apply(t, harness.ReadFile(t, example("ci", "snapshot-role.yaml")))
	account := reader{Account: sb.Account(t, "daytwo-snapshot", "snapshot")}
	cartNode := startCart(t, sb)
	chrony := harness.ReadFile(t, example("plan", "chrony.yaml"))
	start := harness.Now()

	t.Run("the example's snapshot is of such a cluster", func(t *testing.T) {
		if *update {
			harness.Must(t,
				os.WriteFile(example("plan", "snapshot.json"), []byte(account.run(t, "", "snapshot").Stdout), 0o644))
		}
		saved := harness.Run(t, "plan", example("plan", "chrony.yaml"), "--snapshot", example("plan", "snapshot.json"),
			"-o", "json").Expect(t, 0)
		wantVerdict(t, decode(t, saved.Stdout), "worker: 3 nodes reboot, 1 at a time")
		wantVerdict(t, account.plan(t, chrony), "worker: 3 nodes reboot, 1 at a time")
	})
	t.Run("a budget blocks the drain", func(t *testing.T) {
		sb.Apply(t, plantest.Document("policy/v1", "PodDisruptionBudget", "keep, namespace: shop",
			"minAvailable: 1, selector: {matchLabels: {app: cart}}"))
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "keep"}}
		harness.Await(t, sb, budget, "its status", func() bool { return budget.Status.CurrentHealthy == 1 })
		p := account.plan(t, chrony)
		wantNote(t, p.Warnings, "PodDisruptionBudget shop/keep blocks the drain of node "+cartNode)
		wantNote(t, p.Warnings, "Deployment shop/cart")
	})
	t.Run("an upgrade meets that budget", func(t *testing.T) {
		asked := decode(t, account.run(t, "", "plan", "--upgrade", "4.22.1", "-o", "json").Stdout)
		wantNote(t, asked.Upgrade.Blockers, "PodDisruptionBudget shop/keep")
		written := account.plan(t, plantest.Document("config.openshift.io/v1", "ClusterVersion", "version",
			"desiredUpdate: {version: 4.22.1}"))
		wantVerdict(t, written,
			"upgrade to 4.22.1 is blocked; master: 3 nodes reboot, 1 at a time; worker: 3 nodes reboot, 1 at a time")
		wantVerdict(t, written, asked.Verdict)
	})
	t.Run("generated configs", func(t *testing.T) { generatedConfigs(t, account) })
	t.Run("the suggested policy applies, and nodes go in the planned order", func(t *testing.T) {
		followTheSuggestion(t, sb, account, chrony)
	})
	t.Run("what the cluster exports changes nothing", func(t *testing.T) {
		export := sb.OC(t, "", "get", "machineconfigs,machineconfigpools,machineconfigurations,proxies,nodes", "-o",
			"yaml").Expect(t, 0).Stdout
		// Without a base, only a key lets a snapshot compare the files that may be secrets.
		keyed := reader{account.Account, []string{"DAYTWO_SNAPSHOT_KEY=" + strings.Repeat("0123456789abcdef", 4)}}
		wantVerdict(t, keyed.plan(t, export), "No node is affected")
	})
	t.Run("a field that leaves the file resumes a pool", func(t *testing.T) { resumeByOmission(t, sb, account) })
	t.Run("other operators' objects", func(t *testing.T) { otherOperators(t, sb, account) })
	t.Run("a snapshot holds no secret", func(t *testing.T) { snapshotIsClean(t, sb, account) })
	t.Run("the role suffices, and only reads", func(t *testing.T) {
		requests := sb.Requests(t, start).By(account.User)
		wrong := requests.Where(func(r harness.Request) bool {
			return r.Forbidden || r.Resource == "secrets" || r.Verb != "get" && r.Verb != "list"
		})
		if len(wrong) > 0 || len(requests) == 0 {
			t.Errorf("of %d requests:\n%s", len(requests), wrong)
		}
	})
	t.Run("a refused read is unknown", func(t *testing.T) {
		nobody := reader{Account: sb.Account(t, "shop", "nobody")}
		wantNote(t, nobody.plan(t, chrony).Unknown, "may not list machineconfigs")
	})
	t.Run("lists are read to their last page", func(t *testing.T) {
		const claims = 260
		for i := range claims {
			sb.Apply(t, plantest.Document("v1", "PersistentVolumeClaim", fmt.Sprint("claim-", i, ", namespace: shop"),
				"accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"))
		}
		if n := strings.Count(account.run(t, "", "snapshot").Stdout, `"name":"claim-`); n != claims {
			t.Errorf("the snapshot has %d claims", n)
		}
	})
}

func generatedConfigs(t *testing.T, account reader) {
	const rule = "[{source: registry.example.org/app, mirrors: [mirror.example.org/app]}]"
	for document, want := range map[string]string{
		plantest.Document("config.openshift.io/v1", "ImageDigestMirrorSet", "a",
			"imageDigestMirrors: "+rule): "[Special] false, [Special] false",
		plantest.Document("config.openshift.io/v1", "ImageTagMirrorSet", "a",
			"imageTagMirrors: "+rule): "[Special] true, [Special] true",
		plantest.Document("config.openshift.io/v1", "Proxy", "cluster",
			"httpProxy: 'http://example.org'"): "[Reboot] true, [Reboot] true",
		plantest.Document(mcfgv1.GroupVersion.String(), "KubeletConfig", "a", "kubeletConfig: {maxPods: 300}, "+
			`machineConfigPoolSelector: {matchLabels: `+
			`{pools.operator.machineconfiguration.openshift.io/worker: ""}}`): "[] false, [Reboot] true",
	} {
		p := account.plan(t, document)
		master, worker := poolOf(t, p, mco.Master), poolOf(t, p, mco.Worker)
		if got := fmt.Sprintf("%v %t, %v %t", master.Actions, master.Drain, worker.Actions,
			worker.Drain); got != want || len(p.Unknown) > 0 {
			t.Errorf("%sgot %s, want %s; unknown: %v", document, got, want, p.Unknown)
		}
	}
}

func followTheSuggestion(t *testing.T, sb *harness.Sandbox, account reader, chrony string) {
	sb.Apply(t, poolOf(t, account.plan(t, chrony), mco.Worker).Suggestion.Policy)
	p := account.plan(t, chrony)
	wantVerdict(t, p, "worker: 3 nodes restart chronyd.service, 1 at a time")
	if len(p.Warnings) > 0 {
		t.Errorf("warnings without a drain: %v", p.Warnings)
	}

	var order []string
	var started atomic.Int64
	old := harness.Get(t, sb, workerPool()).Spec.Configuration.Name
	planned := poolOf(t, p, mco.Worker).Nodes
	stop := harness.Invariant(t, sb, "no node is drained", &corev1.NodeList{}, func(nodes *corev1.NodeList) error {
		for _, node := range nodes.Items {
			if node.Spec.Unschedulable {
				return fmt.Errorf("%s is cordoned", node.Name)
			}
			if slices.Contains(planned, node.Name) && mco.StateOf(&node).Desired != old &&
				!slices.Contains(order, node.Name) {
				order = append(order, node.Name)
				started.Add(1)
			}
		}
		return nil
	})
	sb.Apply(t, chrony, harness.ClientSide())
	awaitRollout(t, sb, "50-worker-chrony")
	// Only the watch has the order. stop would take the nodes that it has yet to deliver from a list.
	harness.Eventually(t, "the watch to deliver each node's start", func() error {
		if seen := int(started.Load()); seen < len(planned) {
			return fmt.Errorf("it has delivered %d of %d", seen, len(planned))
		}
		return nil
	})
	stop()
	if diff := cmp.Diff(planned, order); diff != "" {
		t.Errorf("-planned +seen:\n%s", diff)
	}
	wantVerdict(t, account.plan(t, chrony), "No node is affected")
}

func resumeByOmission(t *testing.T, sb *harness.Sandbox, account reader) {
	paused, resumed := plantest.PoolWith(mco.Worker, "paused: true, maxUnavailable: 2"),
		plantest.PoolWith(mco.Worker, "maxUnavailable: 2")
	sb.Apply(t, paused)
	sb.Apply(t, plantest.Config("60-worker-args", "kernelArguments: [nosmt]"))
	awaitRender(t, sb, "60-worker-args")
	wantVerdict(t, account.plan(t, paused), "No node is affected")
	wantVerdict(t, account.plan(t, resumed), "worker: 3 nodes reboot, 2 at a time")
	if _, stillPaused := sb.Apply(t, resumed,
		harness.DryRun()).Objects[0].Object["spec"].(map[string]any)["paused"]; stillPaused {
		t.Error("the API server would keep the field")
	}
}

func snapshotIsClean(t *testing.T, sb *harness.Sandbox, account reader) {
	sb.Apply(t, plantest.Config("70-worker-secrets", mctest.Ignition("3.4.0", fmt.Sprintf(
		`storage: {files: [%s]}, systemd: {units: [{name: a.service, contents: "# %s"}]}, passwd: {users: [{name: `+
			`core, passwordHash: %[2]s}]}`,
		mctest.File("/etc/a", canary), canary))), harness.ClientSide())
	awaitRender(t, sb, "70-worker-secrets")
	snapshot := sb.Run(t, "snapshot", "--as", account.User).Expect(t, 0).Stdout
	for _, leak := range []string{
		canary, base64.RawStdEncoding.EncodeToString([]byte(canary)), corev1.LastAppliedConfigAnnotation,
	} {
		if i := strings.Index(snapshot, leak); i >= 0 {
			t.Errorf("the snapshot holds %s: %s", leak, snapshot[max(i-200, 0):i])
		}
	}
	if !strings.Contains(snapshot, "70-worker-secrets") || !strings.Contains(snapshot, `"name":"cart-`) {
		t.Error("the snapshot lacks the objects that hold the secrets")
	}
}
