package capacity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	//nolint:revive // The builders read as the test's own.
	. "github.com/daytwo-dev/daytwo/internal/model/capacity/capacitytest"
)

// twoNodes has old-0, which goes, in zone a, and new-0 in zone b.
func twoNodes() *Cluster {
	c := New()
	c.AddSet("old", "a", 1)
	c.AddSet("new", "b", 1)
	return c
}

func term(app, topologyKey string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{LabelSelector: App(app), TopologyKey: topologyKey}}
}

func avoids(app, topologyKey string) *corev1.Affinity {
	return &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: term(app, topologyKey),
		},
	}
}

func joins(app string) *corev1.Affinity {
	return &corev1.Affinity{
		PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: term(app, corev1.LabelHostname),
		},
	}
}

func inZone(zone string) *corev1.NodeSelector {
	return &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
		}}},
	}
}

func spread(app string, when corev1.UnsatisfiableConstraintAction) []corev1.TopologySpreadConstraint {
	return []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: when, LabelSelector: App(app)},
	}
}

// claim gives a pod on old-0 a claim, and returns the volume behind it.
func claim(c *Cluster) *corev1.PersistentVolume {
	c.AddPod("db", "old-0", "1").Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	c.Claims = []corev1.PersistentVolumeClaim{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "pv-1"},
	}}
	c.Volumes = []corev1.PersistentVolume{{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}}}
	return &c.Volumes[0]
}

// crowdedZones leaves room only in zone b, which has more web pods than zone c.
func crowdedZones(c *Cluster, when corev1.UnsatisfiableConstraintAction) *corev1.TopologySpreadConstraint {
	c.AddSet("full", "c", 1)
	c.AddPod("hog", "full-0", "4")
	c.AddPod("web", "new-0", "1")
	pod := c.AddPod("web", "old-0", "1")
	pod.Spec.TopologySpreadConstraints = spread("web", when)
	return &pod.Spec.TopologySpreadConstraints[0]
}

var gpuTaint = corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}

func TestWouldFit(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange func(*Cluster)
		// want is part of the message, or "" if the node may go.
		want string
	}{
		"exactly enough cpu": {func(c *Cluster) { c.AddPod("web", "old-0", "3"); c.AddPod("db", "new-0", "1") }, ""},
		"too little cpu": {
			func(c *Cluster) { c.AddPod("web", "old-0", "3001m"); c.AddPod("db", "new-0", "1") },
			"pod shop/web-0 on node old-0 would not fit on the nodes that stay (too little cpu on 1)",
		},
		"pods that fit only one by one": {
			func(c *Cluster) { c.AddPod("web", "old-0", "3"); c.AddPod("web", "old-0", "2") }, "web-1",
		},
		"too little memory": {func(c *Cluster) {
			c.AddPod("web", "old-0",
				"1").Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("17Gi")
		}, "too little memory"},
		"a large init container": {func(c *Cluster) {
			c.AddPod("web", "old-0", "5")
			pod := c.Pods[0]
			pod.Spec.InitContainers, pod.Spec.Containers = pod.Spec.Containers, nil
		}, "too little cpu"},
		"a sidecar adds to the containers": {func(c *Cluster) {
			pod := c.AddPod("web", "old-0", "3")
			pod.Spec.InitContainers = []corev1.Container{
				{RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: pod.Spec.Containers[0].Resources},
			}
		}, "too little cpu"},
		"a missing extended resource": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse(
				"1")
		}, "too little example.com/gpu"},
		"a free extended resource": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse(
				"1")
			c.Node("new-0").Status.Allocatable["example.com/gpu"] = resource.MustParse("1")
		}, ""},
		"the pod limit": {func(c *Cluster) {
			c.AddPod("web", "old-0", "0")
			c.AddPod("db", "new-0", "0")
			c.Node("new-0").Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1")
		}, "too many pods"},
		"a pending pod takes the room first": {
			func(c *Cluster) { c.AddPod("web", "old-0", "3"); c.AddPod("job", "", "2") }, "too little cpu",
		},
		"an unschedulable pod takes none": {func(c *Cluster) {
			c.AddPod("web", "old-0", "3")
			c.AddPod("job", "", "2").Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse},
			}
		}, ""},
		"another drain takes the room first": {func(c *Cluster) {
			c.AddPod("web", "old-0", "3")
			c.AddSet("going", "a", 1)
			c.AddPod("db", "going-0", "2")
			c.Machine("going-0").DeletionTimestamp = new(metav1.NewTime(Installed))
		}, "too little cpu on 1"},
		"a finished pod takes no room": {func(c *Cluster) {
			c.AddPod("web", "old-0", "4")
			c.AddPod("job", "new-0", "4").Status.Phase = corev1.PodSucceeded
		}, ""},
		"DaemonSet, mirror, finished and terminating pods do not move": {func(c *Cluster) {
			c.AddPod("agent", "old-0", "9").OwnerReferences[0].Kind = "DaemonSet"
			mirror := c.AddPod("static", "old-0", "9")
			mirror.OwnerReferences, mirror.Annotations = nil, map[string]string{corev1.MirrorPodAnnotationKey: "x"}
			done := c.AddPod("job", "old-0", "9")
			done.OwnerReferences, done.Status.Phase = nil, corev1.PodFailed
			c.AddPod("web", "old-0", "9").DeletionTimestamp = new(metav1.NewTime(Installed))
		}, ""},

		"a cordoned node": {
			func(c *Cluster) { c.AddPod("web", "old-0", "1"); c.Node("new-0").Spec.Unschedulable = true },
			"none of them is Ready and uncordoned",
		},
		"a NotReady node": {
			func(c *Cluster) { c.AddPod("web", "old-0", "1"); c.Node("new-0").Status.Conditions = nil },
			"none of them is Ready",
		},
		"a taint": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1")
			c.Node("new-0").Spec.Taints = []corev1.Taint{gpuTaint}
		}, "untolerated taint"},
		"a tolerated taint": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Tolerations = []corev1.Toleration{
				{Key: "gpu", Operator: corev1.TolerationOpExists},
			}
			c.Node("new-0").Spec.Taints = []corev1.Taint{gpuTaint}
		}, ""},
		"a node selector": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
		}, "node selector"},
		"node affinity": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Affinity = &corev1.Affinity{
				NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: inZone("a")},
			}
		}, "node selector or affinity"},
		"a host port in use": {func(c *Cluster) {
			c.AddPod("router", "old-0", "1").Spec.Containers[0].Ports = []corev1.ContainerPort{
				{HostPort: 443, HostIP: "10.0.0.1"},
			}
			c.AddPod("router", "new-0", "1").Spec.Containers[0].Ports = []corev1.ContainerPort{
				{HostPort: 443, Protocol: corev1.ProtocolTCP},
			}
		}, "host port"},
		"the same port under another protocol": {func(c *Cluster) {
			c.AddPod("router", "old-0", "1").Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443}}
			c.AddPod("router", "new-0", "1").Spec.Containers[0].Ports = []corev1.ContainerPort{
				{HostPort: 443, Protocol: corev1.ProtocolUDP},
			}
		}, ""},
		"resource claims": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
		}, "resource claims"},

		"the pod's own anti-affinity": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Affinity = avoids("db", corev1.LabelHostname)
			c.AddPod("db", "new-0", "1")
		}, "anti-affinity"},
		"another pod's anti-affinity": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1")
			c.AddPod("db", "new-0", "1").Spec.Affinity = avoids("web", corev1.LabelHostname)
		}, "anti-affinity"},
		"anti-affinity stays in its namespace": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Affinity = avoids("db", corev1.LabelHostname)
			c.AddPod("db", "new-0", "1").Namespace = "other"
		}, ""},
		"anti-affinity by a namespace selector reaches everywhere": {func(c *Cluster) {
			affinity := avoids("db", corev1.LabelHostname)
			affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = App("any")
			c.AddPod("web", "old-0", "1").Spec.Affinity = affinity
			c.AddPod("db", "new-0", "1").Namespace = "other"
		}, "anti-affinity"},
		"a pod does not repel itself from its zone": {func(c *Cluster) {
			c.Node("new-0").Labels[corev1.LabelTopologyZone] = "a"
			c.AddPod("web", "old-0", "1").Spec.Affinity = avoids("web", corev1.LabelTopologyZone)
		}, ""},
		"moved pods repel each other": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Affinity = avoids("web", corev1.LabelHostname)
			c.AddPod("web", "old-0", "1").Spec.Affinity = avoids("web", corev1.LabelHostname)
		}, "web-1"},
		"affinity to a pod that is nowhere": {
			func(c *Cluster) { c.AddPod("web", "old-0", "1").Spec.Affinity = joins("db") }, "unmet pod affinity",
		},
		"affinity to a pod that moves along": {func(c *Cluster) {
			c.AddPod("web", "old-0", "1").Spec.Affinity = joins("db")
			c.AddPod("db", "old-0", "1")
		}, ""},
		"affinity to itself": {func(c *Cluster) { c.AddPod("web", "old-0", "1").Spec.Affinity = joins("web") }, ""},
		"hard spread": {
			func(c *Cluster) { crowdedZones(c, corev1.DoNotSchedule) },
			"topology spread over topology.kubernetes.io/zone on 1",
		},
		"soft spread": {func(c *Cluster) { crowdedZones(c, corev1.ScheduleAnyway) }, ""},
		"spread within one revision": {func(c *Cluster) {
			crowdedZones(c, corev1.DoNotSchedule).MatchLabelKeys = []string{"revision"}
			c.Pods[len(c.Pods)-1].Labels["revision"] = "2"
		}, ""},
		"spread over too few domains": {func(c *Cluster) {
			c.AddPod("web", "new-0", "1")
			constraints := spread("web", corev1.DoNotSchedule)
			constraints[0].MinDomains = new(int32(2))
			c.AddPod("web", "old-0", "1").Spec.TopologySpreadConstraints = constraints
		}, "topology spread"},

		"a volume in another zone": {
			func(c *Cluster) { claim(c).Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: inZone("a")} },
			"volume of claim data",
		},
		"a volume in reach": {
			func(c *Cluster) { claim(c).Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: inZone("b")} }, "",
		},
		"a volume with a zone label": {
			func(c *Cluster) { claim(c).Labels = map[string]string{corev1.LabelFailureDomainBetaZone: "a__c"} },
			"volume of claim data",
		},
		"a volume that is not known": {
			func(c *Cluster) { claim(c); c.Volumes = nil }, "no volume found for claim data",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := twoNodes()
			tc.arrange(c)
			expect(t, capacity.New(&c.State).Check(c.Machine("old-0"), nil), capacity.ReasonDoesNotFit, tc.want)
		})
	}
}

func expect(t *testing.T, got *capacity.Obstacle, reason, message string) {
	t.Helper()
	switch {
	case message == "" && got != nil:
		t.Errorf("got the obstacle %+v, want none", *got)
	case message != "" && (got == nil || got.Reason != reason || !strings.Contains(got.Message, message)):
		t.Errorf("got the obstacle %+v, want %s with %q", got, reason, message)
	}
}

func TestWhatBlocksADrain(t *testing.T) {
	unready := []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	for name, tc := range map[string]struct {
		arrange      func(*Cluster, *corev1.Pod)
		reason, want string
	}{
		"a pod without a controller": {
			func(_ *Cluster, p *corev1.Pod) { p.OwnerReferences[0].Controller = nil }, capacity.ReasonNoController,
			"shop/web-0 on node old-0",
		},
		"unless it is safe to evict": {arrange: func(_ *Cluster, p *corev1.Pod) {
			p.OwnerReferences, p.Annotations = nil, map[string]string{capacity.SafeToEvictAnnotation: "true"}
		}},
		"a budget that allows one": {arrange: func(c *Cluster, _ *corev1.Pod) { c.AddBudget("web", 1) }},
		"a budget for other pods":  {arrange: func(c *Cluster, _ *corev1.Pod) { c.AddBudget("db", 0) }},
		"a budget in another namespace": {arrange: func(c *Cluster, _ *corev1.Pod) {
			c.AddBudget("web", 0).Namespace = "other"
		}},
		"a budget without a selector": {arrange: func(c *Cluster, _ *corev1.Pod) {
			c.AddBudget("web", 0).Spec.Selector = nil
		}},
		"a budget that allows none": {
			func(c *Cluster, _ *corev1.Pod) { c.AddBudget("web", 0) }, capacity.ReasonDisruptionBudget,
			"shop/web allows no eviction of pod web-0",
		},
		"a budget for the whole namespace": {
			func(c *Cluster, _ *corev1.Pod) { c.AddBudget("all", 0).Spec.Selector = &metav1.LabelSelector{} },
			capacity.ReasonDisruptionBudget, "shop/all",
		},
		"a budget whose status is behind": {
			func(c *Cluster, _ *corev1.Pod) { c.AddBudget("web", 1).Generation = 2 },
			capacity.ReasonDisruptionBudget, "shop/web",
		},
		"two budgets": {
			func(c *Cluster, _ *corev1.Pod) { c.AddBudget("web", 1).Name = "first"; c.AddBudget("web", 1) },
			capacity.ReasonDisruptionBudget, "first and web both select it",
		},
		"a pod that has not started": {arrange: func(c *Cluster, p *corev1.Pod) {
			c.AddBudget("web", 0)
			p.Status.Phase = corev1.PodPending
		}},
		"an unready pod of a broken app": {
			func(c *Cluster, p *corev1.Pod) {
				c.AddBudget("web", 0).Status.DesiredHealthy = 1
				p.Status.Conditions = unready
			},
			capacity.ReasonDisruptionBudget, "shop/web",
		},
		"an unready pod that may always go": {arrange: func(c *Cluster, p *corev1.Pod) {
			c.AddBudget("web", 0).Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			p.Status.Conditions = unready
		}},
		"a control-plane node": {
			func(c *Cluster, _ *corev1.Pod) { c.Node("old-0").Labels["node-role.kubernetes.io/master"] = "" },
			capacity.ReasonControlPlane, "old-0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := twoNodes()
			tc.arrange(c, c.AddPod("web", "old-0", "1"))
			expect(t, capacity.New(&c.State).Check(c.Machine("old-0"), nil), tc.reason, tc.want)
		})
	}
}

func TestPodsDoNotCountOnLeavingNodes(t *testing.T) {
	c := twoNodes()
	c.AddPod("web", "old-0", "1")
	expect(t, capacity.New(&c.State).Check(c.Machine("old-0"), capacity.Leaving{"new-0": true}),
		capacity.ReasonDoesNotFit, "web-0")
}

func TestRemoveUsesUpRoom(t *testing.T) {
	c := twoNodes()
	c.AddMachine("old")
	c.Set("old").Spec.Replicas = new(int32(2))
	c.AddPod("web", "old-0", "3")
	c.AddPod("web", "old-1", "3")
	view, leaving := capacity.New(&c.State), capacity.Leaving{"old-0": true, "old-1": true}
	expect(t, view.Check(c.Machine("old-1"), leaving), "", "")
	expect(t, view.Remove(c.Machine("old-0"), leaving), "", "")
	expect(t, view.Check(c.Machine("old-1"), leaving), capacity.ReasonDoesNotFit, "too little cpu")
}

func TestRankKeepsTheZonesEven(t *testing.T) {
	c := New()
	c.AddSet("a", "a", 1)
	c.AddSet("b", "b", 3)
	c.AddSet("c", "c", 1)
	c.Node("c-0").Spec.Unschedulable = true
	view := capacity.New(&c.State)
	var all []*machinev1.Machine
	for i := range c.Machines {
		all = append(all, &c.Machines[i])
	}
	if diff := cmp.Diff([]string{"c-0", "b-0", "b-1", "a-0", "b-2"}, names(view.Rank(all))); diff != "" {
		t.Errorf("order (-want +got):\n%s", diff)
	}
}

func names(machines []*machinev1.Machine) []string {
	var names []string
	for _, machine := range machines {
		names = append(names, machine.Name)
	}
	return names
}

func TestAnswersDependOnNeitherOrderNorEarlierChecks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := New()
		for _, zone := range []string{"a", "b", "c"} {
			c.AddSet(zone, zone, rapid.IntRange(1, 2).Draw(t, "nodes"))
		}
		apps := rapid.SampledFrom([]string{"web", "db", "cache"})
		for range rapid.IntRange(0, 16).Draw(t, "pods") {
			app := apps.Draw(t, "app")
			pod := c.AddPod(app, rapid.SampledFrom(c.Nodes).Draw(t, "node").Name,
				fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "cpu")))
			switch rapid.IntRange(0, 5).Draw(t, "rule") {
			case 0:
				pod.Spec.Affinity = avoids(apps.Draw(t, "other"), corev1.LabelHostname)
			case 1:
				pod.Spec.Affinity = joins(apps.Draw(t, "other"))
			case 2:
				pod.Spec.TopologySpreadConstraints = spread(app, corev1.DoNotSchedule)
			}
		}
		shuffled := c.State
		shuffled.Pods = rapid.Permutation(c.Pods).Draw(t, "pod order")
		shuffled.Nodes = slices.Clone(c.Nodes)
		slices.Reverse(shuffled.Nodes)
		reused := capacity.New(&shuffled)
		for i := range c.Machines {
			machine := &c.Machines[i]
			if diff := cmp.Diff(capacity.New(&c.State).Check(machine, nil), reused.Check(machine, nil)); diff != "" {
				t.Fatalf("%s (-fresh +reused):\n%s", machine.Name, diff)
			}
		}
	})
}

func TestANodeThatItsSetIsAboutToDeleteTakesNoPods(t *testing.T) {
	c := twoNodes()
	c.AddPod("web", "old-0", "1")
	c.Set("new").Spec.Replicas = new(int32(0))
	expect(t, capacity.New(&c.State).Check(c.Machine("old-0"), nil), capacity.ReasonDoesNotFit, "web-0")
}
