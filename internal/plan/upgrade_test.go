package plan_test

import (
	"slices"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

func clusterVersion(spec string) string {
	return plantest.Document("config.openshift.io/v1", "ClusterVersion", "version", spec)
}

func asksFor(version string) string {
	return clusterVersion("desiredUpdate: {version: " + version + "}")
}

// versionHas decodes some members over the cluster's ClusterVersion.
func versionHas(members string) func(*testing.T, *cluster.State) {
	return func(t *testing.T, s *cluster.State) {
		if _, err := plantest.Objects(t, "live.yaml",
			"{apiVersion: config.openshift.io/v1, kind: ClusterVersion, "+members+"}")[0].Into(
			s.ClusterVersion); err != nil {
			t.Fatal(err)
		}
		cluster.TrimClusterVersion(s.ClusterVersion)
	}
}

// upgrades completes the story of an upgrade that reaches every pool.
func upgrades(verdict string, s story) story {
	s.verdict, s.disruptions = "upgrade to "+verdict+"; master: 1 node reboots; "+workersReboot+s.verdict,
		"reboot drain "+s.disruptions
	s.pools = map[string]string{"master": reboots + " master-0", "worker": reboots + workers}
	return s
}

func TestWhatStartsAnUpgrade(t *testing.T) {
	const (
		waits   = "spec: {channel: stable-4.21, desiredUpdate: {version: 4.22.1}}"
		needAck = `status: {conditions: [{type: Upgradeable, status: "False", reason: AdminAckRequired, message: ` +
			`see the release notes}]}`
		acks = "{apiVersion: v1, kind: ConfigMap, metadata: {name: admin-acks, namespace: openshift-config}, " +
			"data: {ack: \"true\"}}"
	)
	offline := func(verdict string, s story) story {
		s.offline, s.disruptions = true, "reboot drain"
		s.verdict, s.pools = "upgrade to "+verdict+"; master: every node reboots; worker: every node reboots",
			map[string]string{"master": reboots, "worker": reboots}
		return s
	}
	heldBy := func(operator string) string {
		return `status: {conditions: [{type: Upgradeable, status: "False", message: Cluster operator ` + operator +
			` should not be upgraded}]}`
	}
	loki := func(channel string) string {
		return plantest.Document("operators.coreos.com/v1alpha1", "Subscription", "loki, namespace: a",
			"name: loki-operator, channel: "+channel)
	}
	pinned := func(channel, version string) string {
		return clusterVersion("channel: " + channel + ", desiredUpdate: {version: " + version + "}")
	}
	tell(t, map[string]story{
		"another version": upgrades("4.21.9", story{
			files: asksFor("4.21.9"), says: []string{"Upgrade from 4.21.3 to 4.21.9", "pools master and worker"},
		}),
		"an image that is on offer": upgrades("4.21.9", story{
			unsettle: versionHas(
				"status: {availableUpdates: [{version: 4.21.9, image: example.com/release@sha256:9}]}"),
			files: clusterVersion("desiredUpdate: {image: example.com/release@sha256:9}"),
		}),
		"any other image": upgrades("another release", story{
			files: clusterVersion("desiredUpdate: {image: example.com/release@sha256:9}"), codes: "ReleaseUnnamed",
		}),
		"another architecture": upgrades("4.21.3 (Multi)",
			story{files: clusterVersion("desiredUpdate: {version: 4.21.3, architecture: Multi}")}),
		"the running release": {files: asksFor("4.21.3"), verdict: quiet},
		"a channel":           {files: clusterVersion("channel: stable-4.22"), verdict: quiet},
		"a request that is undone": {
			unsettle: versionHas(waits), base: pinned("stable-4.21", "4.22.1"),
			files: clusterVersion("channel: stable-4.21"), verdict: quiet,
		},
		"a channel that releases a request": upgrades("4.22.1", story{
			unsettle: versionHas(waits), files: clusterVersion("channel: stable-4.22"), codes: "UpgradeReleased",
		}),
		"an acknowledgement that releases it": upgrades("4.22.1", story{
			unsettle: versionHas(waits + ", " + needAck), files: acks, codes: "UpgradeReleased",
		}),
		"a request that goes on waiting": {
			unsettle: versionHas(waits), files: kernelArg, verdict: workersReboot, disruptions: "reboot drain",
			pools: inWorker(reboots + workers), codes: "UpgradeWaits",
		},
		"a version beside the running image": {
			unsettle: versionHas(
				"spec: {desiredUpdate: {version: 4.21.3, image: a}}, status: {desired: {version: 4.21.3, image: a}}"),
			files: asksFor("4.21.9"), verdict: "1 item of unknown effect", disruptions: "unknown",
			says: []string{"stays that of 4.21.3"},
		},
		"an operator that held a request": {
			unsettle: versionHas(waits + ", " + heldBy("operator-lifecycle-manager")), base: loki("a"),
			files: loki("b"), verdict: "1 item of unknown effect", disruptions: "unknown",
		},
		"one that did not": {
			unsettle: versionHas(waits + ", " + needAck), base: loki("a"), files: loki("b"), verdict: quiet,
		},
		"a pool that held it": {
			unsettle: versionHas(waits + ", " + heldBy("machine-config")),
			files:    plantest.PoolWith("worker", "maxUnavailable: 2"),
			verdict:  "1 item of unknown effect", disruptions: "unknown",
		},
		"force, without a cluster": {
			offline: true, base: asksFor("4.21.9"), files: asksFor("4.21.9, force: true"),
			verdict: "1 item of unknown effect", disruptions: "unknown",
		},
		"force no longer": {
			offline: true, base: asksFor("4.21.9, force: true"), files: asksFor("4.21.9"), verdict: quiet,
		},
		"no version at all": {
			files: asksFor(`"4.22"`), verdict: "1 object refused by the cluster", disruptions: "degrade",
			codes: "Refused",
		},
		"it is pruned": {
			base: asksFor("4.21.3"), verdict: "the cluster loses its ClusterVersion", disruptions: "degrade",
			codes: "ClusterVersionPruned",
		},
		"an override that is lifted": {
			unsettle: versionHas(
				"spec: {overrides: [{kind: Deployment, group: apps, namespace: a, name: b, unmanaged: true}]}"),
			files: clusterVersion("overrides: []"), verdict: "1 item of unknown effect", disruptions: "unknown",
		},

		"files alone": offline("4.21.9", story{
			base: asksFor("4.21.3"), files: asksFor("4.21.9"), says: []string{"on OpenShift 4.21"},
		}),
		"a first request": offline("4.21.9", story{files: asksFor("4.21.9")}),
		"a gap that may not be there": offline("4.22.1 is blocked", story{
			base: asksFor("4.20.3"), files: asksFor("4.22.1"), codes: "SkipsMinor",
		}),
		"a channel that could not offer it": offline("4.22.1", story{
			base: pinned("stable-4.21", "4.22.1"), files: pinned("stable-4.22", "4.22.1"), codes: "UpgradeReleased",
		}),
		"the next channel": {
			offline: true, base: pinned("stable-4.21", "4.21.3"), files: pinned("stable-4.22", "4.21.3"),
			verdict: quiet,
		},
		"a faster channel": {
			offline: true, base: pinned("stable-4.21", "4.21.3"), files: pinned("fast-4.21", "4.21.3"),
			verdict: "1 item of unknown effect", disruptions: "unknown",
		},
	})
}

func TestWhatBlocksAnUpgrade(t *testing.T) {
	notUpgradeable := versionHas(`status: {conditions: [{type: Upgradeable, status: "False", reason: ` +
		`AdminAckRequired, message: see the release notes}]}`)
	never := func(version, code string, s story) story {
		s.files, s.verdict, s.disruptions, s.codes =
			asksFor(version), "upgrade to "+version+" is blocked", "degrade", code
		return s
	}
	earlier := versionHas(
		"status: {history: [{version: 4.21.3, state: Completed}, {version: 4.21.1, state: Completed}]}")
	tell(t, map[string]story{
		"Upgradeable=False": upgrades("4.22.1 is blocked", story{
			unsettle: notUpgradeable, files: asksFor("4.22.1"), codes: "NotUpgradeable",
			says: []string{"What blocks the upgrade", "AdminAckRequired: see the release notes"},
		}),
		"but no patch": upgrades("4.21.9", story{unsettle: notUpgradeable, files: asksFor("4.21.9")}),
		"nor by force": upgrades("4.22.1", story{
			unsettle: notUpgradeable, files: clusterVersion("desiredUpdate: {version: 4.22.1, force: true}"),
			codes: "UpgradeForced",
		}),

		"a skipped minor": never("4.21.1", "SkipsMinor", story{
			on: plantest.Cluster{Version: "4.19"}, says: []string{"4.20 first"},
		}),
		"a downgrade":          never("4.21.0", "Downgrade", story{unsettle: earlier}),
		"the previous release": upgrades("4.21.1", story{unsettle: earlier, files: asksFor("4.21.1")}),
		"the next major": upgrades("5.0.1", story{
			on: plantest.Cluster{Version: "4.22"}, files: asksFor("5.0.1"),
		}),
		"not on offer": upgrades("4.21.9 is blocked", story{
			unsettle: versionHas("status: {availableUpdates: [{version: 4.21.7, image: a}]}"), files: asksFor("4.21.9"),
			codes: "NotOffered", says: []string{"4.21.7"},
		}),
		"a known risk": upgrades("4.21.9 is blocked", story{files: asksFor("4.21.9"), codes: "NotOffered",
			says: []string{"SlowDisks"}, unsettle: versionHas(
				`status: {conditionalUpdates: [{release: {version: 4.21.9, image: a}, conditions: [{type: ` +
					`Recommended, ` +
					`status: "False", reason: SlowDisks}]}]}`)}),
		"a degraded pool": upgrades("4.21.9 is blocked", story{files: asksFor("4.21.9"), codes: "PoolDegraded",
			unsettle: func(_ *testing.T, s *cluster.State) {
				plantest.Pool(s, "worker").Status.Conditions = []mcfgv1.MachineConfigPoolCondition{
					{Type: mcfgv1.MachineConfigPoolDegraded, Status: corev1.ConditionTrue},
				}
			}}),
		"a budget": upgrades("4.21.9 is blocked", story{files: asksFor("4.21.9"), codes: "BudgetBlocksDrain",
			unsettle: func(_ *testing.T, s *cluster.State) {
				withRoom(s, plantest.Pod("shop", "web", "worker-0", 0), plantest.Pod("shop", "web", "worker-1", 1))
				s.Budgets = append(s.Budgets,
					mctest.Parse[policyv1.PodDisruptionBudget](
						"{metadata: {name: all, namespace: shop}, spec: {selector: {}}}"))
			}}),
		"a pod with nowhere to go": upgrades("4.21.9", story{
			files: asksFor("4.21.9"), codes: "NowhereToGo", says: []string{"Deployment shop/db", "worker-1"},
			omits: []string{"shop/web", "openshift-ingress"},
			unsettle: func(_ *testing.T, s *cluster.State) {
				withRoom(s, plantest.Pod("shop", "db", "worker-1", 0),
					plantest.Pod("openshift-ingress", "router", "worker-1", 0),
					plantest.Pod("shop", "db", "worker-0", 1),
					plantest.Pod("openshift-ingress", "router", "worker-0", 1),
					plantest.Pod("shop", "web", "worker-0", 0), plantest.Pod("shop", "web", "worker-1", 1))
				s.Pods[0].Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "zone-1"}
				s.Pods[1].Spec.NodeSelector = s.Pods[0].Spec.NodeSelector
			},
		}),
	})
}

func withRoom(s *cluster.State, pods ...*corev1.Pod) {
	s.Pods = pods
	for i := range s.Nodes {
		s.Nodes[i].Status.Allocatable = corev1.ResourceList{
			"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("250"),
		}
	}
}

func TestAnUpgradeOutsideTheModelledReleases(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		unknown  bool
	}{{"4.10.60", "4.11.49", false}, {"5.0.3", "5.1.0", true}} {
		p := plan.Make(story{offline: true, base: asksFor(tc.from), files: asksFor(tc.to)}.input(t))
		if !slices.Contains(p.Disruptions(), plan.Reboot) || len(p.Unknown) > 0 != tc.unknown ||
			slices.Contains(p.WarningCodes, "OldRelease") == tc.unknown {
			t.Errorf("to %s, got:\n%s", tc.to, textOf(t, p))
		}
	}
}

// The stock configs that stand in for a cluster's are those of the assumed release, which an older one would refuse.
func TestAnUpgradeIsNotRefusedForTheAssumedConfigs(t *testing.T) {
	for _, tc := range []struct{ release, from, to, rules, blocker string }{
		{from: "4.12.30", to: "4.13.13", rules: "4.14"},
		{from: "4.13.45", to: "4.14.30", rules: "4.14"},
		{from: "4.15.20", to: "4.16.3", rules: "4.15"},
		{release: "4.21", from: "4.15.20", to: "4.16.3", rules: "4.21", blocker: "Downgrade"},
	} {
		s := story{offline: true, release: tc.release, base: asksFor(tc.from), files: asksFor(tc.to)}
		p := plan.Make(s.input(t))
		var blockers string
		for _, note := range p.Upgrade.Blockers {
			blockers += note.Code
		}
		if blockers != tc.blocker || slices.Contains(p.Disruptions(), plan.Degrade) ||
			!slices.Contains(p.Disruptions(), plan.Reboot) || p.Cluster.Version != tc.rules {
			t.Errorf("%+v: got, under the rules of %s:\n%s", tc, p.Cluster.Version, textOf(t, p))
		}
	}
}

func TestAnUpgradeWithoutFiles(t *testing.T) {
	const mcfg = "machineconfiguration.openshift.io/v1"
	kubelet := plantest.Document(mcfg, "KubeletConfig", "swap",
		`machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}, `+
			`kubeletConfig: {failSwapOn: false}`)
	for name, tc := range map[string]struct {
		from, to, objects string
		unsettle          func(*testing.T, *cluster.State)
		// says is in the one blocker, or else in the one difference.
		says    string
		blocked bool
	}{
		"nothing special": {from: "4.21", to: "4.22.1", objects: chrony + infraPool},
		"a paused master": {
			from: "4.21", to: "4.21.9", objects: plantest.PoolWith("master", "paused: true"), blocked: true,
			says: "cannot complete",
		},
		"paused workers": {
			from: "4.21", to: "4.21.9", objects: plantest.PoolWith("worker", "paused: true"), blocked: true,
			says: "completes without",
		},
		"a request that waits already": {from: "4.21", to: "4.22.1", blocked: true, says: "Pinned",
			unsettle: versionHas(
				`spec: {desiredUpdate: {version: 4.22.1}}, status: {conditions: [{type: Upgradeable, ` +
					`status: "False", ` +
					`reason: Pinned}]}`)},
		"an extension that goes": {
			from: "4.21", to: "4.22.1", objects: plantest.Config("50-worker-wasm", "extensions: [wasm]") + infraPool,
			blocked: true, says: "50-worker-wasm",
		},
		"but not within the minor": {
			from: "4.21", to: "4.21.9", objects: plantest.Config("50-worker-wasm", "extensions: [wasm]"),
		},
		"a decimal mode": {from: "4.22", to: "5.0.0", blocked: true, says: "50-worker-mode",
			objects: plantest.Config("50-worker-mode",
				mctest.Ignition("3.2.0",
					`storage: {files: [{path: /etc/a, mode: 644, contents: {source: "data:,a"}}]}`))},
		"a kubelet setting": {from: "4.20", to: "4.21.0", objects: kubelet, blocked: true, says: "failSwapOn"},
		"cgroup v1": {
			from: "4.18", to: "4.19.0",
			objects: plantest.Document("config.openshift.io/v1", "Node", "cluster", "cgroupMode: v1"),
			says:    "cgroupMode",
		},
		"the order of the merge": {from: "4.14", to: "4.15.0", says: "/etc/a",
			objects: infraPool + fileConfig("10-infra-a", "/etc/a", "infra") + fileConfig("50-worker-a",
				"/etc/a", "worker")},
		"a policy that starts to count": {
			from: "4.16", to: "4.17.0", objects: chronyPolicy, says: "nodeDisruptionPolicy",
		},
		"the TLS profile": {from: "4.16", to: "4.17.0", says: "tlsSecurityProfile",
			objects: plantest.Document("config.openshift.io/v1", "APIServer", "cluster",
				"tlsSecurityProfile: {type: Old, old: {}}")},
		"a pool without the worker configs": {
			from: "4.17", to: "4.18.0", objects: plantest.CustomPool("infra", "infra") + infraArgs,
			says: "MachineConfigPool infra",
		},
		"the drain override": {from: "4.19", to: "4.20.0", says: "image-registry-override-drain",
			unsettle: func(_ *testing.T, s *cluster.State) { s.SkipRegistryDrain = true }},
		"an OS image of one's own": {
			from: "4.21", to: "4.21.9", objects: plantest.Config("99-worker-os", "osImageURL: example.com/os@sha256:1"),
			says: "99-worker-os",
		},
		"an inherited stream": {from: "4.21", to: "4.22.0", says: "rhel-10", objects: infraPool,
			unsettle: func(_ *testing.T, s *cluster.State) {
				plantest.Pool(s, "worker").Spec.OSImageStream.Name = "rhel-10"
			}},
		"a config that was left behind": {from: "4.20", to: "4.20.9", objects: kubelet,
			says:     "99-worker-generated-kubelet",
			unsettle: func(_ *testing.T, s *cluster.State) { plantest.Pool(s, "worker").Labels = nil }},
		"boot images": {from: "4.18", to: "4.19.0", says: "MachineSet", unsettle: func(t *testing.T, s *cluster.State) {
			s.Infrastructure.Status.PlatformStatus = &configv1.PlatformStatus{Type: configv1.AWSPlatformType}
			s.MachineSets = newSetCluster(t).MachineSets
		}},
	} {
		t.Run(name, func(t *testing.T) {
			live := story{
				on: plantest.Cluster{Version: tc.from, Objects: tc.objects}, unsettle: tc.unsettle,
			}.input(t).State
			for _, state := range []*cluster.State{live, throughSnapshot(t, live)} {
				p := plan.Make(plan.Input{State: state, Upgrade: tc.to, HasBase: true, Now: plantest.Now})
				notes := slices.Concat(p.Upgrade.Blockers, p.Upgrade.Differences)
				if len(notes) != min(len(tc.says), 1) ||
					len(notes) == 1 && !strings.Contains(notes[0].Message, tc.says) ||
					tc.blocked != (len(p.Upgrade.Blockers) > 0) || len(p.Unknown) > 0 ||
					!slices.Contains(p.Disruptions(), plan.Reboot) {
					t.Fatalf("want %q and blocked=%t, got:\n%s", tc.says, tc.blocked, textOf(t, p))
				}
			}
		})
	}
}

func TestARevertOfAnUpgradeThatTheSnapshotHasNotSeen(t *testing.T) {
	state := plantest.Cluster{}.State(t)
	versionHas("spec: {desiredUpdate: {version: 4.21.3}}, status: {history: [{version: 4.21.3, state: Completed}]}")(t,
		state)
	p := plan.Make(plan.Input{
		State: state, TakenAt: plantest.Now, Now: plantest.Now,
		Base:    plantest.Objects(t, "old.yaml", asksFor("4.21.9")),
		Objects: plantest.Objects(t, "new.yaml", asksFor("4.21.3")),
	})
	if want := "upgrade to 4.21.3; master: 1 node reboots; " + workersReboot; p.Verdict != want {
		t.Errorf("want %q, got:\n%s", want, textOf(t, p))
	}
}

func TestAnUpgradeToTheRunningRelease(t *testing.T) {
	p := plan.Make(plan.Input{State: plantest.Cluster{}.State(t), Upgrade: "4.21.3", HasBase: true, Now: plantest.Now})
	if p.Verdict != quiet || !slices.Equal(p.WarningCodes, []string{"SameRelease"}) ||
		strings.Contains(textOf(t, p), "files") {
		t.Errorf("got:\n%s", textOf(t, p))
	}
}

func TestASnapshotLacksTheUpdateService(t *testing.T) {
	state, file := plantest.Cluster{}.State(t),
		plantest.Objects(t, "a.yaml", clusterVersion("upstream: https://updates.example.com/graph"))
	state.ClusterVersion.Spec.Upstream = "https://updates.example.com/graph"
	if p := plan.Make(plan.Input{
		State: throughSnapshot(t, state), TakenAt: plantest.Now, Now: plantest.Now, Base: file, Objects: file,
	}); !p.Quiet() {
		t.Errorf("got:\n%s", textOf(t, p))
	}
}
