package explain

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

type scenario struct {
	cluster plantest.Cluster
	arrange func(*world)
	// object is pool/worker unless set.
	object string
	level  Level
	chain  string
	text   []string
}

func play(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, s.cluster)
			s.arrange(w)
			e := w.explain(cmp.Or(s.object, "pool/worker"))
			if e.Level != s.level || chain(e) != s.chain {
				t.Errorf("got %s with [%s], want %s with [%s]: %s", e.Level, chain(e), s.level, s.chain, e.Summary)
			}
			wantText(t, e, s.text...)
			if len(e.Causes) > 0 && e.Level == Problem && len(e.Causes[0].Root().Remedies) == 0 {
				t.Errorf("the problem has no remedy: %s", e.Summary)
			}
		})
	}
}

func draining(w *world) {
	w.change()
	w.drain("worker-0", ago(40*time.Minute))
}

func TestDrains(t *testing.T) {
	replacement := func(w *world, note evidence.Pod, condition corev1.PodCondition) {
		draining(w)
		w.pod("shop", "web", "worker-0")
		pod := w.pod("shop", "web", "")
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{condition}}
		w.evidence.Pods[object.Key("Pod", "shop", pod.Name)] = note
		w.budget("shop", "web", "web", 1, 1, 2)
	}
	unready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	play(t, map[string]scenario{
		"a young drain is work": {
			arrange: func(w *world) {
				w.change()
				w.drain("worker-0", ago(time.Minute))
				w.pod("shop", "web", "worker-0")
			},
			level: Working, chain: "Draining",
			text: []string{"pool/worker is updating, at 0 of 3 nodes; about 30 min left, at an assumed 10 min a node"},
		},
		"a budget that never lets go": {
			arrange: func(w *world) {
				draining(w)
				w.pod("shop", "web", "worker-0")
				w.budget("shop", "web", "web", 1, 1, 1).Annotations = map[string]string{
					"argocd.argoproj.io/tracking-id": "shop:policy/PodDisruptionBudget:shop/web",
				}
			},
			level: Problem, chain: "Draining BudgetBlocks BudgetTooTight",
			text: []string{
				"pool/worker is stuck at 0 of 3 nodes: PodDisruptionBudget shop/web never lets a pod of Deployment " +
					"web go (minAvailable: 1, with 1 pod)",
				"draining since 2026-03-01 11:20 UTC", "oc scale -n shop deployment/web --replicas 2",
				"Do it in Git, or Argo CD Application shop may put it back",
			},
		},
		"the platform's budgets are never to be relaxed": {
			arrange: func(w *world) {
				draining(w)
				w.pod("openshift-etcd", "guard", "worker-0")
				w.budget("openshift-etcd", "guard", "guard", 1, 1, 1)
			},
			level: Problem, chain: "Draining BudgetBlocks BudgetTooTight",
			text: []string{"do not relax it", "!oc patch", "!oc delete", "!oc scale"},
		},
		"an operator gets time to lift its own": {
			arrange: func(w *world) {
				w.change()
				w.drain("worker-0", ago(time.Minute))
				w.pod("vms", "db", "worker-0")
				w.budget("vms", "db", "db", 1, 1, 1).OwnerReferences = []metav1.OwnerReference{
					{Kind: "VirtualMachineInstance", Name: "db"},
				}
			},
			level: Waiting, chain: "Draining BudgetBlocks BudgetTooTight",
			text: []string{"It protects VirtualMachineInstance db", "!oc delete"},
		},
		"two budgets on one pod": {
			arrange: func(w *world) {
				draining(w)
				w.pod("shop", "web", "worker-0")
				w.budget("shop", "a", "web", 0, 1, 1)
				w.budget("shop", "b", "web", 0, 1, 1)
			},
			level: Problem, chain: "Draining SeveralBudgets", text: []string{"a and b both select it"},
		},
		"a replacement that fits nowhere": {
			arrange: func(w *world) {
				replacement(w, evidence.Pod{
					Since: ago(20 * time.Minute), Unscheduled: "0/4 nodes are available: 2 Insufficient cpu.",
				},
					corev1.PodCondition{
						Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
					})
			},
			level: Problem, chain: "Draining BudgetBlocks PodFitsNowhere",
			text: []string{"(Deployment web) fits on no node", "2 Insufficient cpu"},
		},
		"a replacement that is starting may pass": {
			arrange: func(w *world) { replacement(w, evidence.Pod{Since: ago(time.Minute)}, unready) },
			level:   Waiting, chain: "Draining BudgetBlocks PodNotReady",
		},
		"one that crashes does not": {
			arrange: func(w *world) {
				replacement(w, evidence.Pod{Since: ago(time.Minute), Waiting: "CrashLoopBackOff"}, unready)
			},
			level: Problem, chain: "Draining BudgetBlocks PodNotReady", text: []string{"CrashLoopBackOff"},
		},
		"a finalizer": {
			arrange: func(w *world) {
				draining(w)
				pod := w.pod("shop", "web", "worker-0")
				pod.DeletionTimestamp = new(metav1.NewTime(ago(20 * time.Minute)))
				w.evidence.Pods[object.Key("Pod", "shop", pod.Name)] = evidence.Pod{
					Finalizers: []string{"acme.example.com/flush"},
				}
			},
			level: Problem, chain: "Draining Finalizer", text: []string{"kept by the finalizer acme.example.com/flush"},
		},
		"a long grace period": {
			arrange: func(w *world) {
				draining(w)
				w.pod("shop", "web", "worker-0").DeletionTimestamp = new(metav1.NewTime(ago(-time.Hour)))
			},
			level: Waiting, chain: "Draining GracePeriod", text: []string{"until 2026-03-01 13:00 UTC"},
		},
		"an old drain with no cause to be seen says so": {
			arrange: func(w *world) { draining(w); w.pod("shop", "web", "worker-0") },
			level:   Problem, chain: "Draining Unrecognised", text: []string{"Still there: pod shop/web-"},
		},
		"without the pods, the MCO's report names them": {
			arrange: func(w *world) {
				draining(w)
				w.Unread = []cluster.Unread{{Kind: "Pod", Permission: "list pods"}}
				w.evidence.Reports[evidence.ReportKey("Node", "worker-0",
					evidence.DrainFailure)] = `error when evicting pods/"web-1" -n "shop": global timeout reached: 1m30s`
			},
			level: Problem, chain: "Draining EvictionFailed", text: []string{"could not evict pod shop/web-1"},
		},
		"after its hour, the budget is still the cause": {
			arrange: func(w *world) {
				draining(w)
				degrade(w.node("worker-0"), "failed to drain node: worker-0 after 1 hour. "+
					"Please see machine-config-controller logs for more information")
				w.pod("shop", "web", "worker-0")
				w.budget("shop", "web", "web", 1, 1, 1)
			},
			level: Problem, chain: "MaxUnavailable NodeDegraded Draining BudgetBlocks BudgetTooTight",
			text: []string{"!a revert alone"},
		},
		"other nodes may go on": {
			arrange: func(w *world) {
				draining(w)
				w.pool().Spec.MaxUnavailable = new(intstr.FromInt32(2))
				w.drained("worker-1", ago(time.Minute))
				w.pod("shop", "web", "worker-0")
				w.budget("shop", "web", "web", 1, 1, 1)
			},
			level: Problem, chain: "Draining BudgetBlocks BudgetTooTight",
			text: []string{"is at 0 of 3 nodes, and will not finish"},
		},
	})
}

func TestNodes(t *testing.T) {
	failed := func(reason string) func(*world) {
		return func(w *world) { w.change(); degrade(w.drained("worker-0", ago(time.Hour)), reason) }
	}
	play(t, map[string]scenario{
		"a pool at rest": {
			arrange: func(*world) {}, level: OK,
			text: []string{"pool/worker is up to date: 3 nodes run rendered-worker-"},
		},
		"a cordoned node uses up maxUnavailable": {
			arrange: func(w *world) {
				w.change()
				w.node("worker-2").Spec.Unschedulable = true
				w.wrote("Node", "", "worker-2", "kubectl-cordon", ago(day), evidence.Unschedulable)
			},
			level: Problem, chain: "MaxUnavailable Cordoned",
			text: []string{
				"node worker-2 was cordoned by oc adm cordon at 2026-02-28 12:00 UTC", "oc adm uncordon worker-2",
				`{"spec":{"maxUnavailable":2}}`,
			},
		},
		"with nothing to roll out, it only waits": {
			arrange: func(w *world) { w.node("worker-2").Spec.Unschedulable = true }, level: Waiting, chain: "Cordoned",
			text: []string{"has nothing to roll out"},
		},
		"a node that is not Ready": {
			arrange: func(w *world) { w.change(); takeDown(w.node("worker-1"), ago(day)) },
			level:   Problem, chain: "MaxUnavailable NotReady",
			text: []string{"not been Ready since 2026-02-28 12:00 UTC"},
		},
		"a waiting node has its pool's cause": {
			arrange: func(w *world) { w.change(); takeDown(w.node("worker-1"), ago(day)) }, object: "node/worker-0",
			level: Waiting, chain: "MaxUnavailable NotReady",
			text: []string{"node/worker-0 waits its turn to update: node worker-1"},
		},
		"the control plane's maxUnavailable is not to be raised": {
			cluster: plantest.Cluster{Roles: map[string]string{"worker-0": mco.Master}}, object: "pool/master",
			arrange: func(w *world) {
				plantest.Pool(w.State, mco.Master).Spec.Configuration.Name = w.target()
				takeDown(w.node("worker-0"), ago(day))
			},
			level: Problem, chain: "MaxUnavailable NotReady", text: []string{"!oc patch"},
		},
		"a reboot": {
			arrange: func(w *world) {
				w.change()
				takeDown(w.drained("worker-0", ago(9*time.Minute)), ago(5*time.Minute))
			}, object: "node/worker-0",
			level: Working, chain: "Rebooting",
			text: []string{
				"node/worker-0 is rebooting", "/etc/chrony.conf",
				"from MachineConfig 50-time, applied by oc apply at 2026-03-01 11:00 UTC",
			},
		},
		"a failed boot": {
			arrange: func(w *world) {
				w.change()
				takeDown(w.drained("worker-0", ago(time.Hour)), ago(50*time.Minute))
			}, level: Problem, chain: "NotBack",
		},
		"an update with no sign of life": {
			arrange: func(w *world) { w.change(); w.drained("worker-0", ago(2*time.Hour)) }, level: Problem,
			chain: Unrecognised, text: []string{"no progress since"},
		},
		"drift": {
			arrange: func(w *world) {
				degrade(w.node("worker-1"), `unexpected on-disk state validating against rendered-worker-1: `+
					`mode mismatch for file: "/etc/stock.conf"; expected: -rw-r--r--/420/0644`)
			},
			level: Problem, chain: "NodeDegraded Drift",
			text: []string{
				"/etc/stock.conf on node worker-1 has another mode", "MachineConfig 00-worker sets it",
				"machine-config-daemon-force",
			},
		},
		"an image that does not come": {
			arrange: failed("failed to update OS to example.com/os after retries"), level: Problem,
			chain: "MaxUnavailable NodeDegraded OSUpdateFailed", text: []string{"a revert alone", "!oc patch"},
		},
		"an install that never matched": {
			arrange: failed(
				"bootstrap generated MC rendered-worker-1 does not match in-cluster MC generated by the controller"),
			level: Problem, chain: "MaxUnavailable NodeDegraded InstallMismatch",
		},
		"a unit that cannot be enabled": {
			arrange: func(w *world) {
				w.apply("50-acme", mctest.Units("{name: acme.service, enabled: true}"), "kubectl", ago(time.Hour))
				degrade(w.drained("worker-0", ago(time.Hour)),
					"error enabling units: Failed to enable unit: Unit file acme.service does not exist.")
			},
			level: Problem, chain: "MaxUnavailable NodeDegraded UnitFailed",
			text: []string{"in MachineConfig 50-acme, acme.service cannot be enabled"},
		},
		"a file that cannot be written": {
			arrange: func(w *world) {
				w.apply("50-acme", file("/usr/share/a", "a"), "kubectl", ago(time.Hour))
				degrade(w.drained("worker-0", ago(time.Hour)), "open /usr/share/.a123: read-only file system")
			},
			level: Problem, chain: "MaxUnavailable NodeDegraded FailsOnNode",
			text: []string{"in MachineConfig 50-acme, /usr/share/a cannot be written"},
		},
		"a change that the node refuses": {
			cluster: plantest.Cluster{Version: "4.14"},
			arrange: func(w *world) {
				node := w.node("worker-0")
				node.Annotations[mco.DesiredConfigAnnotation] = w.apply("50-acme",
					mctest.Storage("directories: [{path: /etc/a}]"), "kubectl", ago(time.Hour))
				node.Annotations[mco.StateAnnotation], node.Annotations[mco.ReasonAnnotation] =
					mco.StateUnreconcilable, "can't reconcile config a with b"
			},
			level: Problem, chain: "NodeUnreconcilable Unreconcilable",
			text: []string{"in MachineConfig 50-acme, storage.directories cannot change"},
		},
		"an unknown error is quoted, without its secrets": {
			arrange: failed("the moon is down at http://bob:hunter2@proxy\nsecond line"), level: Problem,
			chain: "MaxUnavailable NodeDegraded Unrecognised",
			text:  []string{"the moon is down", "does not recognise", "!hunter2", "!second line"},
		},
		"a config that is gone": {
			arrange: func(w *world) { old := w.target(); w.change(); w.store(old, "", "", time.Time{}) },
			level:   Problem, chain: "ConfigGone",
			text: []string{"currentconfig | oc create -f -", "is gone, so no contents can be compared"},
		},
		"one that was not read is not gone": {
			arrange: func(w *world) { w.MachineConfigs, w.Unread = nil, []cluster.Unread{{Kind: "MachineConfig"}} },
			level:   OK,
		},
		"a node in two pools": {
			cluster: plantest.Cluster{
				Objects: plantest.CustomPool("infra", "worker", "infra") + plantest.CustomPool("gpu", "worker", "gpu"),
				Roles:   map[string]string{"worker-0": "infra"},
			},
			arrange: func(w *world) { w.node("worker-0").Labels["node-role.kubernetes.io/gpu"] = "" },
			object:  "pool/infra",
			level:   Problem, chain: "SeveralPools",
			text: []string{
				"the pools gpu and infra all select it", "oc label node worker-0 node-role.kubernetes.io/gpu-",
			},
		},
		"a controller that starts nothing": {
			arrange: func(w *world) {
				w.change()
				w.wrote("MachineConfigPool", "", mco.Worker, "machine-config-controller", ago(time.Hour),
					evidence.Content)
			},
			level: Waiting, chain: "NotStarted",
		},
		"many nodes are counted": {
			cluster: plantest.Cluster{Workers: 40},
			arrange: func(w *world) {
				for i := range 30 {
					takeDown(w.node(fmt.Sprint("worker-", i)), ago(day))
				}
			},
			level: Problem, chain: "NotReady", text: []string{"and 20 more"},
		},
	})
}

func TestRendersAndPauses(t *testing.T) {
	const failed = "Failed to render configuration for pool worker: "
	paused := func(annotations map[string]string, manager string) func(*world) {
		return func(w *world) {
			w.change()
			w.pool().Spec.Paused, w.pool().Annotations = true, annotations
			if manager != "" {
				w.wrote("MachineConfigPool", "", mco.Worker, manager, ago(day), evidence.Paused)
			}
		}
	}
	guarded := func(state v1alpha1.RolloutState) func(*world) {
		return func(w *world) {
			paused(map[string]string{rollout.PausedAnnotation: "2026-03-01T11:00:05Z"}, "")(w)
			w.RolloutPolicies = []v1alpha1.RolloutPolicy{{
				ObjectMeta: metav1.ObjectMeta{Name: "workers"},
				Spec:       v1alpha1.RolloutPolicySpec{Pools: []string{mco.Worker}},
				Status: v1alpha1.RolloutPolicyStatus{
					Pools: []v1alpha1.GuardedPool{
						{Pool: "pool/worker", State: state, Message: "its message", Remedy: "its remedy"},
					},
				},
			}}
		}
	}
	play(t, map[string]scenario{
		"an invalid config is named, though the MCO does not": {
			arrange: func(w *world) {
				w.store("50-bad", file("etc/relative", "a"), "kubectl-edit", ago(time.Hour))
				w.condition(mcfgv1.MachineConfigPoolRenderDegraded, failed+"parsing Ignition config failed")
			},
			level: Problem, chain: "RenderFailed InvalidConfig",
			text: []string{
				"takes no changes: MachineConfig 50-bad is invalid",
				"It was applied by oc edit at 2026-03-01 11:00 UTC", "parsing Ignition config failed", "!oc delete",
			},
		},
		"an unreconcilable one too": {
			arrange: func(w *world) {
				w.store("50-dir", mctest.Storage("directories: [{path: /etc/a}]"), "kubectl", ago(time.Hour))
				w.condition(mcfgv1.MachineConfigPoolRenderDegraded, failed+"render reconciliation error")
			},
			level: Problem, chain: "RenderFailed Unreconcilable", text: []string{"in MachineConfig 50-dir"},
		},
		"a webhook that is down": {
			arrange: func(w *world) {
				w.condition(mcfgv1.MachineConfigPoolRenderDegraded,
					failed+`Internal error occurred: failed calling webhook "pools.rollouts.daytwo.dev": no endpoints`)
			},
			level: Problem, chain: "RenderFailed AdmissionRefused", text: []string{"Bring daytwo's operator back"},
		},
		"a render that fails otherwise": {
			arrange: func(w *world) { w.condition(mcfgv1.MachineConfigPoolRenderDegraded, failed+"something new") },
			level:   Problem, chain: "RenderFailed Unrecognised", text: []string{"something new"},
		},
		"a condition that daytwo has not heard of": {
			arrange: func(w *world) { w.condition("FirmwareDegraded", "out of flux") }, level: Problem,
			chain: Unrecognised, text: []string{"FirmwareDegraded", "out of flux"},
		},
		"a person's pause": {
			arrange: paused(nil, "kubectl-patch"), level: Waiting, chain: "Paused",
			text: []string{
				"pool/worker waits at 0 of 3 nodes: pool worker was paused by oc patch at 2026-02-28 12:00 UTC",
				`"paused":false`, "not started yet",
			},
		},
		"Git's pause": {
			arrange: paused(nil, "daytwo-gitsync:daytwo/prod"), level: Waiting, chain: "Paused",
			text: []string{"Do it in Git, or Git sync configuration daytwo/prod"},
		},
		"nobody's pause": {
			arrange: paused(nil, ""), level: Waiting, chain: "Paused", text: []string{"nothing records by whom"},
		},
		"SR-IOV's pause": {
			arrange: paused(map[string]string{rollout.SRIOVAnnotation: "Paused"}, "manager"), level: Waiting,
			chain: "PausedBySRIOV", text: []string{`!"paused":false`},
		},
		"the guard's pause": {
			arrange: guarded(v1alpha1.RolloutAwaitingApproval), level: Waiting, chain: "Guarded AwaitingApproval",
			text: []string{
				"held pool worker since 2026-03-01 11:00 UTC", "daytwo approve pool/worker", `!"paused":false`,
			},
		},
		"a failed canary": {
			arrange: guarded(v1alpha1.RolloutCanaryFailed), level: Problem, chain: "Guarded CanaryFailed",
			text: []string{"its remedy"},
		},
		"a pause that holds nothing": {
			arrange: func(w *world) { w.pool().Spec.Paused = true }, level: OK, chain: "Paused",
			text: []string{"and it is paused"},
		},
	})
}

func TestWithNoArgument(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	all := func() Report {
		report, err := Explain(w.input(), Ref{})
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
	wantText(t, all(), "All is well: 2 pools, 4 nodes and 0 MachineSets", `"explanations":[]`)

	w.node("master-0").Spec.Unschedulable = true
	takeDown(w.node("worker-1"), ago(day))
	report := all()
	var objects []string
	for _, e := range report.Explanations {
		objects = append(objects, e.Object)
	}
	if report.Verdict != "1 problem, 1 waiting" || !slices.Equal(objects, []string{"pool/worker", "pool/master"}) {
		t.Errorf("%s: %v", report.Verdict, objects)
	}

	w.Nodes, w.Unread = nil, []cluster.Unread{{Kind: "Node", Permission: "list nodes"}}
	wantText(t, all(), "!All is well", "the account may not list nodes")
}

func TestRefs(t *testing.T) {
	for text, want := range map[string]string{
		"pool/worker": "pool/worker", "mcp/worker": "pool/worker", "Nodes/a.b": "node/a.b", "wp/gpu": "workerpool/gpu",
		"machineset.machine.openshift.io/a": "machineset/a", "worker": "/", "pod/a": "/", "node/": "/",
	} {
		if ref, err := ParseRef(text); ref.String() != want || (err != nil) != (want == "/") {
			t.Errorf("%s: got %s, %v", text, ref, err)
		}
	}
	_, err := Explain(newWorld(t, plantest.Cluster{}).input(), Ref{KindPool, "workers"})
	if want := "there is no MachineConfigPool workers; the cluster has master and worker"; err == nil ||
		err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestArgumentsStayOneWord(t *testing.T) {
	for _, arg := range []string{"plain", "two words", `it's "$(echo x)"; echo y`, "`echo z`", "*", ""} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", command("printf '[%%s]' %s", arg)).Output()
		if err != nil || string(out) != "["+arg+"]" {
			t.Errorf("%q came out as %q: %v", arg, out, err)
		}
	}
}
