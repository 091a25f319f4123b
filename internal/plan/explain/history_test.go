package explain

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

const (
	chrony = "/etc/chrony.conf"
	oldest = "Rendered 2025-11-21 12:00 UTC: the oldest config that is known"
)

func (w *world) wantSummaries(want ...string) []Rollout {
	w.t.Helper()
	rollouts := w.history()
	var got []string
	for _, r := range rollouts {
		got = append(got, r.Summary)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("summaries (-want +got):\n%s", diff)
	}
	return rollouts
}

func (w *world) record(rollouts ...rollout.Rollout) {
	text, err := rollout.Record{Rollouts: rollouts}.Encode()
	if err != nil {
		w.t.Fatal(err)
	}
	w.RolloutRecord = &corev1.ConfigMap{Data: map[string]string{rollout.RecordKey: text}}
}

func TestRenderedConfigsProveNoRollout(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	w.apply("50-time", file(chrony, "pool a\n"), "kubectl", ago(9*day))
	w.apply("50-time", file(chrony, "pool b\n"), "kubectl", ago(2*day))
	w.finish()
	rollouts := w.wantSummaries(
		"Rendered 2026-02-27 12:00 UTC: 3 nodes reboot; finished",
		"Rendered 2026-02-20 12:00 UTC: nodes reboot; nothing says whether or when they did", oldest)
	wantText(t, rollouts[0], `-pool a\n+pool b`,
		"from MachineConfig 50-time, applied by oc apply --server-side at 2026-02-27 12:00 UTC",
		"Nothing says that nodes ran that one", "today's node disruption policy")
	wantText(t, rollouts[1], "it has changed again since", "!50-time")
}

func TestEventsDateARolloutAndItsRevert(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	w.apply("50-time", file(chrony, "pool a\n"), "kubectl", ago(2*time.Hour))
	w.rollOut(ago(119*time.Minute), true)
	w.apply("50-typo", file("/etc/typo", "a"), "kubectl", ago(90*time.Minute))
	w.store("50-typo", "", "", time.Time{})
	w.apply("50-time", "", "", ago(time.Hour))
	w.rollOut(ago(59*time.Minute), true)
	rollouts := w.wantSummaries(
		"2026-03-01 11:01 UTC: 3 nodes reboot, back to an earlier config; finished in 15m",
		"Rendered 2026-03-01 10:30 UTC: nodes reboot; replaced before any node took it",
		"2026-03-01 10:01 UTC: 3 nodes reboot; finished in 15m", oldest)
	wantText(t, rollouts[0].Changes, chrony, `"op":"removed"`, "leaves no trace", "!/etc/typo")
}

func TestARevertWithoutEventsHasNoTime(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	w.apply("50-time", file(chrony, "pool a\n"), "kubectl", ago(9*day))
	w.finish()
	w.apply("50-time", "", "", ago(day))
	wantText(t, w.history()[0],
		"At a time that is not known: 3 nodes reboot, back to an earlier config; not started yet",
		"with this rollout 50-time left the pool")
}

func TestWhatWasSeenOverrulesTodaysPolicy(t *testing.T) {
	w := newWorld(t,
		plantest.Cluster{Objects: plantest.Policy("files: [{path: " + chrony + ", actions: [{type: None}]}]")})
	w.change()
	w.rollOut(ago(59*time.Minute), true)
	wantText(t, w.history()[0], "3 nodes reboot", "!None")

	w = newWorld(t, plantest.Cluster{})
	w.change()
	w.rollOut(ago(59*time.Minute), false)
	wantText(t, w.history()[0], "3 nodes update; finished", "Its events show no reboot", "!Reboot")
}

func TestTheRecordOutlivesTheConfigs(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	first, start := w.target(), ago(5*day)
	second := w.apply("50-time", file(chrony, "pool a\n"), "kubectl", ago(6*day))
	w.finish()
	w.store(first, "", "", time.Time{})
	w.record(rollout.Rollout{
		Pool: mco.Worker, Target: second, From: []string{first}, Started: start,
		Ended: start.Add(140 * time.Minute), Total: 3,
		Action: rollout.Reboot, Actions: []string{mco.Reboot},
		Approval: &v1alpha1.RolloutConsent{By: "system:admin", Now: true},
		Causes:   []v1alpha1.RolloutCause{{Subject: chrony, Op: "added", Objects: []string{"MachineConfig 50-time"}}},
		Nodes:    []rollout.NodeUpdate{{Name: "worker-0", Start: start, End: start.Add(7 * time.Minute)}},
	})
	rollouts := w.wantSummaries(
		"2026-02-24 12:00 UTC: 3 nodes reboot; finished in 140m; approved by system:admin, overriding the windows")
	wantText(t, rollouts[0], "from MachineConfig 50-time, by the operator's record", first+" is gone")
	wantText(t, w.explain("node/worker-0"), "last rebooted it, at 2026-02-24 12:07 UTC", chrony)

	w.change()
	w.apply("50-more", file("/etc/more", "a"), "kubectl", ago(time.Minute))
	wantText(t, w.explain("pool/worker").Summary, "about 21 min left", "!assumed")
}

func TestOlderConfigsThatWereNotRead(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	skipped := w.apply("50-time", file(chrony, "pool a\n"), "kubectl", ago(9*day))
	w.apply("50-more", file("/etc/more", "a"), "kubectl", ago(5*day))
	w.apply("50-last", file("/etc/last", "a"), "kubectl", ago(day))
	w.store(skipped, "", "", time.Time{})
	w.evidence.Older[mco.Worker] = ago(9 * day)
	rollouts := w.history()
	// The nodes still run the first config, which must not pass for the one before the second that is left.
	if len(rollouts) != 2 || len(rollouts[1].Changes) > 0 || len(rollouts[0].Changes) != 3 {
		t.Errorf("got %s", asJSON(t, rollouts))
	}
}

func TestOrigins(t *testing.T) {
	at := ago(time.Hour)
	argo := func(syncs ...evidence.Sync) func(*world) {
		return func(w *world) {
			w.apply("50-time", file(chrony, "a"), "argocd-controller", at)
			object.ByName(w.MachineConfigs)["50-time"].Annotations = map[string]string{
				"argocd.argoproj.io/tracking-id": "nodes:machineconfiguration.openshift.io/MachineConfig:/50-time",
			}
			w.evidence.Deliveries = []evidence.Delivery{
				{
					Deliverer: evidence.Deliverer{Tool: evidence.ArgoCD, Namespace: "gitops", Name: "nodes"},
					Syncs:     syncs,
				},
			}
		}
	}
	sync := func(commit string, from time.Time) evidence.Sync {
		return evidence.Sync{Commit: commit, From: from, To: from.Add(10 * time.Second), User: "admin"}
	}
	generated := func(w *world, name, path string, owners ...metav1.OwnerReference) {
		w.apply(name, file(path, "a = 1\n"), "machine-config-controller", at.Add(time.Second))
		config := object.ByName(w.MachineConfigs)[name]
		config.Annotations, config.OwnerReferences = map[string]string{mco.GeneratedByAnnotation: "x"}, owners
	}
	generator := func(w *world, kind, name string, written time.Time) {
		w.Generators = append(w.Generators,
			*plantest.Objects(w.t, "a.yaml", plantest.Document("example.com/v1", kind, name, ""))[0].Unstructured)
		w.wrote(kind, "", name, "Mozilla", written, evidence.Content)
	}
	const byArgo = "from MachineConfig 50-time, applied by Argo CD Application nodes at 2026-03-01 11:00 UTC"
	for name, tc := range map[string]struct {
		arrange func(*world)
		want    []string
	}{
		"the sync that was running": {
			argo(sync("aaa", ago(day)), sync("0123456789abcdef0123456789abcdef01234567", at.Add(-time.Second)),
				sync("ccc", ago(time.Minute))),
			[]string{byArgo + ", as of commit 0123456789ab, in a sync that admin started"},
		},
		"a sync that is forgotten": {
			argo(sync("ccc", ago(time.Minute))),
			[]string{byArgo + "; the record of that sync is gone, and the first that is left since is of commit ccc"},
		},
		"two at once": {
			argo(sync("aaa", at), sync("bbb", at)), []string{byArgo + "; its record has several commits for that time"},
		},
		"a later write hides the first": {
			func(w *world) {
				w.change()
				w.wrote("MachineConfig", "", "50-time", "kubectl-edit", ago(time.Minute), evidence.Content)
			},
			[]string{
				"from MachineConfig 50-time, written again by oc edit at 2026-03-01 11:59 UTC, " +
					"so who applied it then is not known",
			},
		},
		"an override that went is not blamed on what it hid": {
			func(w *world) {
				w.apply("50-over", file("/etc/stock.conf", "b"), "kubectl", ago(9*day))
				w.finish()
				w.store("50-over", "", "", at)
				w.apply("50-args", "kernelArguments: [quiet]", "kubectl", at)
			},
			[]string{
				"MachineConfig 00-worker sets it, and has not changed; with this rollout 50-over left the pool",
				"from MachineConfig 50-args, applied by oc apply --server-side at 2026-03-01 11:00 UTC",
			},
		},
		"a config that is overridden brought nothing": {
			func(w *world) {
				w.apply("50-over", file("/etc/stock.conf", "b"), "kubectl", ago(9*day))
				w.apply("60-over", file("/etc/stock.conf", "c"), "kubectl", ago(8*day))
				w.finish()
				w.apply("40-under", file("/etc/stock.conf", "d"), "kubectl", ago(day))
				w.store("60-over", "", "", at)
				w.apply("50-args", "kernelArguments: [quiet]", "kubectl", at)
			},
			[]string{
				"MachineConfig 50-over sets it, and has not changed; with this rollout 60-over left the pool",
				"from MachineConfig 50-args, applied by oc apply --server-side at 2026-03-01 11:00 UTC",
			},
		},
		"nor did one that came later": {
			func(w *world) {
				w.change()
				w.store("50-time", "", "", at)
				w.store("51-renamed", file(chrony, "pool a\n"), "kubectl",
					ago(time.Minute)).CreationTimestamp = metav1.NewTime(ago(time.Minute))
			},
			[]string{
				"MachineConfig 51-renamed sets it now, but was created later, so nothing shows which object brought it",
			},
		},
		"Flux's commit may be a later one": {
			func(w *world) {
				w.apply("50-time", file(chrony, "a"), "kustomize-controller", at)
				labels := object.ByName(w.MachineConfigs)["50-time"].Labels
				labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"] =
					"flux", "nodes"
				w.evidence.Deliveries = []evidence.Delivery{{
					Deliverer: evidence.Deliverer{Tool: evidence.Flux, Namespace: "flux", Name: "nodes"},
					Syncs:     []evidence.Sync{{Commit: "ccc", From: at, To: ago(0)}},
				}}
			},
			[]string{
				"from MachineConfig 50-time, applied by Flux Kustomization flux/nodes at 2026-03-01 11:00 UTC, " +
					"as of commit ccc or an earlier one with the same objects",
			},
		},
		"only the config that changed the kernel's arguments": {
			func(w *world) {
				w.apply("90-old", "kernelArguments: [quiet]", "kubectl", ago(9*day))
				w.finish()
				w.apply("50-new", "kernelArguments: [nosmt]", "acme-tool", at)
			},
			[]string{"from MachineConfig 50-new, applied by the field manager acme-tool at 2026-03-01 11:00 UTC"},
		},
		"a KubeletConfig": {
			func(w *world) {
				generator(w, "KubeletConfig", "pods", at)
				generated(w, "99-worker-generated-kubelet", mco.KubeletConf, metav1.OwnerReference{
					Kind: "KubeletConfig", Name: "pods",
				})
			},
			[]string{
				"from KubeletConfig pods (through MachineConfig 99-worker-generated-kubelet), " +
					"applied by the web console at 2026-03-01 11:00 UTC",
			},
		},
		"the mirror set that was written then": {
			func(w *world) {
				generator(w, "Image", "cluster", ago(200*day))
				generator(w, "ImageDigestMirrorSet", "shop", at)
				generated(w, "99-worker-generated-registries", mco.RegistriesConf, metav1.OwnerReference{
					Kind: "Image", Name: "cluster",
				})
			},
			[]string{
				"from ImageDigestMirrorSet shop (through MachineConfig 99-worker-generated-registries), " +
					"applied by the web console at 2026-03-01 11:00 UTC",
			},
		},
		"an upgrade": {
			func(w *world) {
				object.ByName(w.MachineConfigs)[w.target()].Annotations = map[string]string{releaseAnnotation: "4.21.2"}
				generated(w, "00-worker", "/etc/stock.conf")
				object.ByName(w.MachineConfigs)[w.target()].Annotations = map[string]string{releaseAnnotation: "4.21.3"}
			},
			[]string{"from MachineConfig 00-worker, which OpenShift wrote anew in the upgrade from 4.21.2 to 4.21.3"},
		},
		"a snapshot without evidence": {
			func(w *world) { w.change(); w.evidence = nil },
			[]string{"from MachineConfig 50-time; nothing records who applied it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, plantest.Cluster{})
			tc.arrange(w)
			var got []string
			for _, change := range w.explain("pool/worker").Rollouts[0].Changes {
				for _, origin := range change.Origins {
					got = append(got, origin.Text)
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got  %q\nwant %q", got, tc.want)
			}
		})
	}
}

func TestWhyANodeRebooted(t *testing.T) {
	const node = "node/worker-1"
	play(t, map[string]scenario{
		"by its events, and not for a later change that needed none": {
			cluster: plantest.Cluster{Objects: plantest.Policy("files: [{path: /etc/soft, actions: [{type: None}]}]")},
			object:  node, level: OK,
			arrange: func(w *world) {
				w.change()
				w.rollOut(ago(59*time.Minute), true)
				w.event(evidence.EventBooted, "worker-1", "", ago(50*time.Minute))
				w.apply("50-soft", file("/etc/soft", "a"), "kubectl", ago(30*time.Minute))
				w.rollOut(ago(29*time.Minute), false)
			},
			text: []string{"last rebooted it, at 2026-03-01 11:07 UTC", chrony, "!/etc/soft", "!journalctl"},
		},
		"not by the MCO": {
			object: node, level: OK,
			arrange: func(w *world) { w.event(evidence.EventBooted, "worker-1", "", ago(time.Hour)) },
			text:    []string{"Its kubelet reported a reboot at 2026-03-01 11:00 UTC", "journalctl -b -1", "!rollouts"},
		},
		"with the events gone, it is only the last change that would have": {
			object: node, level: OK,
			arrange: func(w *world) { w.apply("50-time", file(chrony, "a"), "kubectl", ago(9*day)); w.finish() },
			text: []string{
				"No event or record tells of a reboot", "The last change in its life that reboots a node", chrony,
				"!last rebooted it",
			},
		},
		"a change from before the node is none of its own": {
			object: node, level: OK, arrange: func(w *world) {
				w.apply("50-time", file(chrony, "a"), "kubectl", ago(90*day))
				w.finish()
			}, text: []string{"!" + chrony},
		},
	})
}

func TestEventsThatWereNotReadProveNothing(t *testing.T) {
	w := newWorld(t, plantest.Cluster{})
	w.event(evidence.EventBooted, "worker-1", "", ago(2*time.Hour))
	w.change()
	w.apply("50-more", file("/etc/more", "a"), "kubectl", ago(time.Minute))
	wantText(t, w.history()[1].State, NeverStarted)

	w.evidence.Failed = []string{"list events in namespace " + mco.Namespace}
	wantText(t, w.history()[1].State, Unproven)
	wantText(t, w.explain("node/worker-1"), "!no update near that time")
	wantText(t, newIndex(w.input()).basis(), "the API server fails to list events")
}
