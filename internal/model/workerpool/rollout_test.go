package workerpool

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

func rollingTo(instanceType string) string {
	return "{replicas: 3, rollout: {strategy: RollingUpdate}, instanceType: " + instanceType + "}"
}

// midRollout returns a pool whose first replacement has just joined, with that Machine and the original ones.
func midRollout(t *testing.T) (w *world, replacement string, original []string) {
	t.Helper()
	w = newWorld(t, 1, 1, 1).want(rollingTo("small"))
	w.settles(ReasonReady)
	original = w.names()
	for w.want(rollingTo("large")); len(w.names()) == len(original); w.tick() {
		w.act()
	}
	return w, filter(w.names(), func(name string) bool { return !slices.Contains(original, name) })[0], original
}

func (w *world) stillHas(t *testing.T, names []string) {
	t.Helper()
	equal(t, "the original Machines", names,
		filter(w.names(), func(name string) bool { return slices.Contains(names, name) }))
}

func TestRolloutWaits(t *testing.T) {
	for name, tc := range map[string]struct {
		disturb      func(w *world, replacement, released string)
		reason, text string
	}{
		"for a NotReady replacement": {
			func(w *world, replacement, _ string) { w.setReady(replacement, corev1.ConditionFalse) },
			ReasonWaitingForReplacement, "is not Ready",
		},
		"for a tainted replacement": {func(w *world, replacement, _ string) {
			w.editNode(replacement, func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
			})
		}, ReasonWaitingForReplacement, "theirs"},
		"for a failed replacement": {
			func(w *world, replacement, _ string) { w.fail(replacement) }, ReasonMachineFailed, "no such instance type",
		},
		"for a pod without a controller": {func(w *world, _, released string) {
			w.rest.Pods = []*corev1.Pod{
				{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "bare"}, Spec: corev1.PodSpec{NodeName: released}},
			}
		}, capacity.ReasonNoController, "a/bare"},
		"for an update of the cluster": {func(w *world, _, _ string) {
			w.rest.ClusterVersion.Status.History[0].State = "Partial"
		}, capacity.ReasonClusterUpdating, "updating"},
	} {
		t.Run(name, func(t *testing.T) {
			w, replacement, original := midRollout(t)
			tc.disturb(w, replacement, original[0])
			w.settles(tc.reason, tc.text)
			w.stillHas(t, original)
			equal(t, "the Machines", 4, len(w.names()))
		})
	}
}

func TestRemovalsAskForFreshFacts(t *testing.T) {
	w, _, _ := midRollout(t)
	decision := w.act()
	equal(t, "the deletion", []any{ReasonMachineDeleted, Checked}, []any{decision.Steps[0].Reason, decision.Risk})
	equal(t, "the steps during the drain", 0, len(w.decide().Steps))
	w.tick()
	decision = w.decide()
	equal(t, "the next release", []any{ReasonMachineReleased, Counted}, []any{decision.Steps[0].Reason, decision.Risk})
}

func TestOriginalMachinesComeBack(t *testing.T) {
	for name, tc := range map[string]struct {
		failed bool
		spec   string
	}{
		"on a revert":                             {false, rollingTo("small")},
		"on a revert after a failure":             {true, rollingTo("small")},
		"on a switch to OnDelete after a failure": {true, "{replicas: 3, instanceType: large}"},
	} {
		t.Run(name, func(t *testing.T) {
			w, replacement, original := midRollout(t)
			if tc.failed {
				w.fail(replacement)
			}
			w.want(tc.spec).settles(ReasonReady)
			equal(t, "the Machines", original, w.names())
		})
	}
}

func TestFixingForwardPastANodeThatNeverTurnedReady(t *testing.T) {
	w, replacement, _ := midRollout(t)
	w.setReady(replacement, corev1.ConditionFalse)
	w.want(rollingTo("huge")).settles(ReasonReady)
	for _, name := range w.names() {
		equal(t, "the type of "+name, "huge", typeOf(w.machines[name]))
	}
}

func TestReleasedMachineOutlivesItsSet(t *testing.T) {
	w, _, original := midRollout(t)
	w.removeSet(w.set("r-a").Name)
	w.stillHas(t, original)
	w.settles(ReasonReady, "3 of 3")
}

func TestNoReleaseIntoAnotherSet(t *testing.T) {
	w := newWorld(t, 1, 1, 1).want(rollingTo("small"))
	w.settles(ReasonReady)
	original := w.names()
	w.addHandMade("greedy", 0, awsSpec("r-a"), func(set *machinev1.MachineSet) {
		delete(set.Spec.Selector.MatchLabels, machineapi.SetLabel)
	})
	w.want(rollingTo("large")).settles(ReasonCannotRelease, "greedy")
	equal(t, "the Machines", original, w.names())
}

func TestScalingDownTakesTheLeastUseful(t *testing.T) {
	w := newWorld(t, 1).want("{replicas: 2}")
	w.settles(ReasonReady)
	w.want("{replicas: 4, instanceType: large}").settles(ReasonReady)
	names := w.names() // Two outdated, then two current.
	w.setReady(names[3], corev1.ConditionFalse)
	w.want("{replicas: 1, instanceType: large}").settles(ReasonReady)
	equal(t, "the Machines", names[2:3], w.names())
}

func TestForecastLooksPastWhatHoldsThePoolUp(t *testing.T) {
	w, replacement, _ := midRollout(t)
	w.setReady(replacement, corev1.ConditionFalse)
	outlook := Forecast(w.state(), w.pool, nil)
	deleted := 0
	for _, set := range outlook.Sets {
		deleted += len(set.Deleted)
	}
	equal(t, "the deletions", 3, deleted)
	equal(t, "the wait", true, strings.Contains(outlook.Wait.Message, replacement))
}

func TestForecastOfTwoMachinesThatNameOneNode(t *testing.T) {
	w := newWorld(t, 1, 1, 1).want(rollingTo("small"))
	w.settles(ReasonReady)
	names := w.names()
	w.editMachine(names[0], func(m *machinev1.Machine) { m.Status.NodeRef = w.machines[names[1]].Status.NodeRef })
	for _, name := range names[:2] {
		w.editMachine(name, func(m *machinev1.Machine) { m.DeletionTimestamp = new(metav1.Unix(1, 0)) })
	}
	state := w.state()
	equal(t, "the nodes", len(state.Nodes), len(Forecast(state, w.pool, nil).State.Nodes))
}

func TestNothingMoreIsDeleted(t *testing.T) {
	const paused = "rollout: {strategy: RollingUpdate, paused: true}"
	for name, tc := range map[string]struct{ spec, reason, text string }{
		"when paused": {
			"{replicas: 3, instanceType: large, " + paused + "}", ReasonPaused, "rollout.paused",
		},
		"when paused and reverted":    {"{replicas: 3, instanceType: small, " + paused + "}", ReasonPaused, ""},
		"when paused and scaled down": {"{replicas: 1, instanceType: large, " + paused + "}", ReasonPaused, ""},
		"when paused and in other zones": {
			"{replicas: 3, zones: [r-c], instanceType: large, " + paused + "}", ReasonPaused, "",
		},
		"under OnDelete":              {"{replicas: 3, instanceType: large}", ReasonReady, "stays under OnDelete"},
		"under OnDelete and reverted": {"{replicas: 3, instanceType: small}", ReasonReady, "3 of 3"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _, _ := midRollout(t)
			all := w.names()
			for _, set := range Forecast(w.state(), w.want(tc.spec).pool, nil).Sets {
				equal(t, "the Machines that a plan creates and deletes", 0, set.Create+len(set.Deleted))
			}
			w.settles(tc.reason, tc.text)
			equal(t, "the Machines", all, w.names())
			w.want(rollingTo("large")).settles(ReasonReady)
			equal(t, "the Machines and the outdated, once resumed", []int{3, 0}, []int{
				len(w.names()), int(w.pool.Status.OutdatedReplicas),
			})
		})
	}
}

func TestAPausedPoolStillGrows(t *testing.T) {
	w, _, _ := midRollout(t)
	w.want("{replicas: 5, instanceType: large, rollout: {strategy: RollingUpdate, paused: true}}").settles(ReasonPaused)
	equal(t, "the counts", []int{2, 2, 1}, w.counts())
}

func TestProgressCountsAReplacementOnceTheOldMachineIsGone(t *testing.T) {
	w, _, _ := midRollout(t)
	progress := func() []int32 { return []int32{w.decide().Status.DoneReplicas, w.decide().Status.DrainingReplicas} }
	equal(t, "done and draining, with the replacement Ready", []int32{0, 0}, progress())
	w.want("{replicas: 3, instanceType: large}")
	equal(t, "under OnDelete", []int32{0, 0}, progress())
	w.want(rollingTo("large")).act()
	equal(t, "during the drain", []int32{0, 1}, progress())
	w.tick()
	equal(t, "after it", []int32{1, 0}, progress())
	w.settles(ReasonReady)
	equal(t, "in the end", []int32{3, 0}, progress())
}

func TestSinceFollowsTheReason(t *testing.T) {
	status := func(reason string) v1alpha1.WorkerPoolStatus {
		return v1alpha1.WorkerPoolStatus{Conditions: summary(Note{Reason: reason}, false, reason != ReasonReady, nil)}
	}
	last, got := status(ReasonReady), []string{}
	for minute, reason := range []string{ReasonDraining, ReasonDraining, ReasonPaused, ReasonReady} {
		next := status(reason)
		next.Since = Since(last, next, installed.Add(time.Duration(minute+1)*time.Minute))
		last, got = next, append(got, next.Since.Format("15:04"))
	}
	equal(t, "the times", []string{"00:01", "00:01", "00:03", "00:00"}, got)
}

// A dead node takes up its MachineConfigPool's maxUnavailable, so the update stands still.
func TestAFailedMachineBlocksNobody(t *testing.T) {
	stuck := func(w *world, dead string) {
		w.fail(dead)
		w.setReady(dead, corev1.ConditionUnknown)
		var pool mcfgv1.MachineConfigPool
		pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{nodeRolePrefix + workerRole: ""}}
		pool.Spec.Configuration.Name, pool.Status.Configuration.Name = "b", "a"
		w.rest.MachineConfigPools = []mcfgv1.MachineConfigPool{pool}
		w.rest.Pods = []*corev1.Pod{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "bare"}, Spec: corev1.PodSpec{NodeName: dead}},
		}
	}
	t.Run("its own removal", func(t *testing.T) {
		w := newWorld(t, 1).want("{replicas: 2}")
		w.settles(ReasonReady)
		names := w.names()
		stuck(w, names[1])
		w.want("{replicas: 1}").settles(ReasonReady)
		equal(t, "the Machines", names[:1], w.names())
	})
	t.Run("another pool, unless a node is being updated", func(t *testing.T) {
		w := newWorld(t, 2).want(rollingTo("small"))
		w.settles(ReasonReady)
		installers := filter(slices.Sorted(maps.Keys(w.nodes)), func(name string) bool {
			return strings.Contains(name, "-worker-")
		})
		stuck(w, installers[0])
		updating := map[string]string{"machineconfiguration.openshift.io/desiredConfig": "b"}
		w.editNode(installers[1], func(n *corev1.Node) { n.Annotations = updating })
		w.want(rollingTo("large")).settles(capacity.ReasonPoolUpdating)
		w.editNode(installers[1], func(n *corev1.Node) { n.Annotations = nil })
		w.settles(ReasonReady)
	})
}

// In a partition the nodes are alive, and no new one turns Ready either.
func TestAPartitionDoesNotEmptyThePool(t *testing.T) {
	for spec, lost := range map[string]int{
		"replicas: 6, zones: [r-a, r-b]":              0,
		"replicas: 6, zones: [r-a]":                   0,
		"replicas: 6, zones: [r-c]":                   0,
		"replicas: 6, zones: [r-b, r-c]":              0,
		"replicas: 6, zones: [r-a, r-b, r-c]":         0,
		"replicas: 5, zones: [r-a, r-b]":              1,
		"autoscaling: {min: 0, max: 9}, zones: [r-c]": 0,
	} {
		t.Run(spec, func(t *testing.T) {
			w := newWorld(t, 1, 1, 1).want("{replicas: 6, zones: [r-a, r-b]}")
			w.settles(ReasonReady)
			original := w.names()
			w.want("{" + spec + ", instanceType: large, rollout: {strategy: RollingUpdate, maxSurge: 2}}")
			for range 30 {
				for name := range w.nodes {
					w.setReady(name, corev1.ConditionUnknown)
				}
				w.act()
				w.tick()
			}
			equal(t, "the Machines that went", lost, w.lost(original))
		})
	}
}
