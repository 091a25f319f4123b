package explain_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

var update = flag.Bool("update", false, "take examples/explain/snapshot.json again")

const commit = "4f1c9e07ab52d3e8c6b1f0a9d7e2c5b8a3f6d401"

// Each step starts from the state that the one before leaves.
func TestABadNight(t *testing.T) {
	sb := harness.Start(t, harness.Options{Workers: 2})
	sb.Apply(t, harness.ReadFile(t, filepath.Join(harness.Root(), "examples/ci/snapshot-role.yaml")))
	w := world{sb, sb.Account(t, "daytwo-snapshot", "snapshot")}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"all is well", w.isWell},
		{"a budget blocks the drain", w.budget},
		{"the reboot is traced to its commit", w.reboot},
		{"a cordon, a pause and a failed update", w.holdUps},
		{"the history has the revert", w.history},
		{"faults of nodes and configs", w.faults},
		{"a Machine fails", w.machine},
		{"it only reads", w.onlyReads},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (w world) isWell(t *testing.T) {
	wantText(t, w.run(t, "explain").Expect(t, 0).Stdout, "All is well: 2 pools, 5 nodes and 3 MachineSets",
		"!could not be read")
	wantText(t, w.run(t, "explain", "pool/workers").Expect(t, 1).Stderr, "the cluster has master and worker")
	nobody := world{w.Sandbox, w.Account(t, "default", "nobody")}
	wantText(t, nobody.run(t, "explain").Expect(t, 0).Stdout, "!All is well", "the account may not list nodes")
}

// syncChrony does what Argo CD would: it applies under its own field manager, and records the sync.
func (w world) syncChrony(t *testing.T) {
	w.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	began := time.Now().UTC().Format(time.RFC3339)
	w.Apply(t,
		strings.Replace(plantest.Config("50-worker-chrony",
			mctest.Files(mctest.File("/etc/chrony.conf", "pool ntp.example.com iburst\n"))),
			"labels:", `annotations: {argocd.argoproj.io/tracking-id: `+
				`"nodes:machineconfiguration.openshift.io/MachineConfig:/50-worker-chrony"}, labels:`, 1),
		harness.FieldManager("argocd-controller"))
	application := fmt.Sprintf(
		`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: nodes, namespace: default}, status: {history: [
		{revision: earlier, deployStartedAt: "2025-01-01T00:00:00Z", deployedAt: "2025-01-01T00:00:09Z"},
		{revision: %s, deployStartedAt: %q, deployedAt: %q, initiatedBy: {automated: true}}]}}`, commit, began,
		time.Now().UTC().Format(time.RFC3339))
	harness.Eventually(t, "the Application to be stored", func() error {
		_, err := w.TryApply(t, application)
		return err
	})
}

func (w world) budget(t *testing.T) {
	first, second, old :=
		w.WorkersInRolloutOrder(t)[0].Name, w.WorkersInRolloutOrder(t)[1].Name, w.pool(t).Spec.Configuration.Name
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: first}}
	w.Patch(t, node, "metadata: {labels: {shop: here}}")
	w.Apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template: {metadata: {labels: {app: cart}}, spec: {nodeSelector: {shop: here}, containers: [{name: cart, image: cart}]}}
---
`+plantest.Document("policy/v1", "PodDisruptionBudget", "cart, namespace: shop",
		"minAvailable: 1, selector: {matchLabels: {app: cart}}"))
	cart := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}}
	harness.Await(t, w.Sandbox, cart, "to run", func() bool { return cart.Status.AvailableReplicas == 1 })
	w.syncChrony(t)

	stuck := w.await(t, "pool/worker", "Draining BudgetBlocks BudgetTooTight")
	const verdict = "pool/worker is stuck at 0 of 2 nodes: PodDisruptionBudget shop/cart never lets a pod of " +
		"Deployment cart go"
	origin := []string{
		verdict, "/etc/chrony.conf is added: reboot", "applied by Argo CD Application nodes at ",
		"as of commit " + commit[:12],
	}
	wantText(t, w.run(t, "explain").Stdout, append(origin, "1 problem", "+pool ntp.example.com")...)
	wantText(t, w.run(t, "explain", "pool/worker", "-o", "markdown").Stdout,
		"```sh\noc scale -n shop deployment/cart --replicas 2\n```", "!ntp.example.com")
	wantText(t, w.Run(t, "status").Expect(t, 0).Stdout, "1 problem", "Blocked", verdict, "node "+first+" is draining",
		"Remedy: daytwo explain pool/worker")
	saved := w.snapshot(t)
	wantText(t, harness.Run(t, "explain", "pool/worker", "--snapshot", saved).Expect(t, 0).Stdout,
		append(origin, "as it was at", "!ntp.example.com")...)
	if *update {
		harness.Must(t, os.WriteFile(filepath.Join(harness.Root(), "examples/explain/snapshot.json"),
			[]byte(harness.ReadFile(t, saved)), 0o644))
	}
	t.Run("in what oc adm inspect writes", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "inspect.local")
		for _, what := range [][]string{
			{"nodes,machineconfigpools,machineconfigs,clusterversions,infrastructures,machineconfigurations"},
			{"pods,poddisruptionbudgets,events,applications", "-A"},
		} {
			w.OC(t, "", append([]string{"adm", "inspect", "--dest-dir", dir}, what...)...).Expect(t, 0)
		}
		wantText(t, harness.Run(t, "explain", "pool/worker", "--snapshot", dir).Expect(t, 0).Stdout,
			append(origin, "+pool ntp.example.com", "the directory does not")...)
		wantText(t, harness.Run(t, "history", "pool/worker", "--snapshot", filepath.Dir(dir)).Expect(t, 0).Stdout,
			"2 nodes reboot; under way")
		change := plantest.Config("50-master-a", mctest.Files(mctest.File("/etc/a", "a")))
		planned := harness.Command{Args: []string{"plan", "-", "--snapshot", dir}, Stdin: change}.Run(t).Expect(t, 0)
		wantText(t, planned.Stdout, "master: 3 nodes reboot", "the directory does not", "!the account may not")
	})

	// The remedy adds a replica, whose nodeSelector matches only the node that is being drained.
	w.follow(t, stuck, cart, "spec: {replicas: 2}")
	wantText(t, w.await(t, "node/"+first, "Draining BudgetBlocks PodFitsNowhere").Causes[0].Root().Quote,
		"nodes are available")
	node.Name = second
	w.Patch(t, node, "metadata: {labels: {shop: here}}")
	w.awaitRollout(t, old)
	harness.Must(t,
		w.Client.Delete(t.Context(),
			&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}}))
}

func (w world) reboot(t *testing.T) {
	for _, node := range w.Workers(t) {
		var e explain.Explanation
		harness.Eventually(t, "the event of the reboot", func() error {
			if e = w.await(t, "node/"+node.Name, ""); len(e.Rollouts) != 1 || len(e.Rollouts[0].Changes) != 1 ||
				!strings.Contains(e.Rollouts[0].Title, "last rebooted it") {
				return fmt.Errorf("got %+v", e)
			}
			return nil
		})
		if change := e.Rollouts[0].Changes[0]; change.Name != "/etc/chrony.conf" ||
			change.Origins[0].Object != "MachineConfig 50-worker-chrony" || change.Origins[0].Commit != commit {
			t.Errorf("got %+v", change)
		}
	}
}

func (w world) holdUps(t *testing.T) {
	nodes, old := w.WorkersInRolloutOrder(t), w.pool(t).Spec.Configuration.Name
	w.patchAs(t, "oc", &nodes[1], `{"spec":{"unschedulable":true}}`)
	w.patchAs(t, "kubectl-patch", w.pool(t), `{"spec":{"paused":true}}`)
	repair := w.FailUpdates(t, nodes[0].Name, "os")
	harness.Must(t,
		w.Client.Delete(t.Context(), &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "50-worker-chrony"}}))

	cordoned := w.await(t, "pool/worker", "MaxUnavailable Cordoned")
	wantText(t, cordoned.Summary, "node "+nodes[1].Name+" was cordoned by oc")
	wantText(t, cordoned.Rollouts[0].Changes[0].Origins[0].Text, "with this rollout 50-worker-chrony left the pool")
	w.follow(t, cordoned, &nodes[1], "spec: {unschedulable: null}")
	paused := w.await(t, "pool/worker", "Paused")
	wantText(t, paused.Summary, "waits at 0 of 2 nodes: pool worker was paused by oc patch at ")
	w.follow(t, paused, w.pool(t), "spec: {paused: false}")
	w.await(t, "pool/worker", "MaxUnavailable NodeDegraded OSUpdateFailed")
	repair()
	w.awaitRollout(t, old)
}

func (w world) history(t *testing.T) {
	harness.Eventually(t, "the last event", func() error {
		if newest := decode[explain.History](t,
			w.run(t, "history", "pool/worker", "-o", "json")).Rollouts[0]; newest.Ended.IsZero() {
			return fmt.Errorf("the newest is %s", newest.Summary)
		}
		return nil
	})
	for _, result := range []harness.Result{
		w.run(t, "history", "pool/worker"), harness.Run(t, "history", "pool/worker", "--snapshot", w.snapshot(t)),
	} {
		wantText(t, result.Expect(t, 0).Stdout, "3 configs", "2 nodes reboot, back to an earlier config; finished in ",
			"/etc/chrony.conf is removed",
			"2 nodes reboot; finished in ", "/etc/chrony.conf is added", "it has changed again since",
			"the oldest config that is known")
	}
	wantText(t, w.run(t, "history", "pool/worker", "--limit", "1").Stdout, "There are older ones", "!is added")
}

func (w world) faults(t *testing.T) {
	node := &w.Workers(t)[0]
	w.Patch(t, node,
		fmt.Sprintf("metadata: {annotations: {%s: /etc/kubernetes/kubelet.conf}}", harness.DriftAnnotation))
	wantText(t, w.await(t, "node/"+node.Name, "NodeDegraded Drift").Summary, "/etc/kubernetes/kubelet.conf on node")
	w.Patch(t, node, fmt.Sprintf("metadata: {annotations: {%s: null}}", harness.DriftAnnotation))

	w.Apply(t, plantest.Config("60-worker-directory", mctest.Storage("directories: [{path: /etc/acme}]")))
	live := w.await(t, "pool/worker", "RenderFailed Unreconcilable")
	wantText(t, live.Causes[0].Quote, "ignition directories section contains changes")
	saved := decode[explain.Report](t,
		harness.Run(t, "explain", "pool/worker", "-o", "json", "--snapshot", w.snapshot(t)))
	if wantText(t, live.Summary, "in MachineConfig 60-worker-directory"); saved.Verdict != live.Summary {
		t.Errorf("a snapshot says %q, and the cluster %q", saved.Verdict, live.Summary)
	}
}

func (w world) machine(t *testing.T) {
	const set = harness.InfraName + "-worker-us-east-2c"
	w.FailNewMachines(t, set)
	w.Patch(t, &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: set}},
		"spec: {replicas: 1}")
	wantText(t, w.await(t, "machineset/"+set, "MachineFailed").Summary, "is stuck with 0 of 1 node Ready: Machine "+set)
	wantText(t, w.run(t, "explain").Stdout, "2 problems", "== pool/worker takes no changes", "== machineset/"+set)
}

func (w world) onlyReads(t *testing.T) {
	requests := w.Requests(t, 0).By(w.reader.User)
	wrong := requests.Where(func(r harness.Request) bool {
		return r.Forbidden || r.Resource == "secrets" || r.Verb != "get" && r.Verb != "list"
	})
	if len(wrong) > 0 || len(requests) == 0 {
		t.Errorf("of %d requests:\n%s", len(requests), wrong)
	}
}
