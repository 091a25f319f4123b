package workerpool

import (
	"maps"
	"slices"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// sizedNode has room for two pods, or for four if its type is large.
func sizedNode(spec machinev1.MachineSpec) corev1.Node {
	room := "2"
	if text(machineapi.DecodeProviderSpec(spec), "instanceType") == "large" {
		room = "4"
	}
	return corev1.Node{
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(room)}},
	}
}

// busyPool is the only pool of a cluster, at rest, with so many pods on each node.
func busyPool(t *testing.T, spec string, pods int) *world {
	t.Helper()
	w := newWorld(t, 0, 0, 0)
	w.newNode = sizedNode
	w.want(spec).settles(ReasonReady)
	for _, node := range w.names() {
		for i := range pods {
			w.rest.Pods = append(w.rest.Pods, &corev1.Pod{Spec: corev1.PodSpec{NodeName: node},
				ObjectMeta: metav1.ObjectMeta{
					Namespace: "shop", Name: node + strings.Repeat("x", i+1),
					OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: ptr.To(true)}},
				}})
		}
	}
	return w
}

// play runs decisions to their end, with a scheduler. It fails if two nodes drain at once, or a pod finds no node.
func (w *world) play(decide func() Decision) (last Decision) {
	w.t.Helper()
	for round, quiet := 0, 0; quiet < 3; round, quiet = round+1, quiet+1 {
		if last = decide(); len(last.Steps) > 0 {
			quiet = 0
		}
		if round > 200 {
			w.t.Fatalf("the pool never comes to rest; it goes on with %+v", last.Steps)
		}
		for _, step := range last.Steps {
			w.apply(step)
		}
		w.reconcileSets()
		if n := count(values(w.machines), func(m machinev1.Machine) bool {
			return isDeleting(&m) && hasNode(&m)
		}); n > 1 {
			w.t.Fatalf("%d nodes drain at once", n)
		}
		w.tick()
		for i := range w.rest.Pods {
			if w.nodes[w.rest.Pods[i].Spec.NodeName] == nil {
				w.schedule(w.rest.Pods[i])
			}
		}
	}
	return last
}

func (w *world) schedule(pod *corev1.Pod) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(w.nodes))) {
		if there := count(w.rest.Pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == name }); int64(
			there) < w.nodes[name].Status.Allocatable.Pods().Value() {
			pod.Spec.NodeName = name
			return
		}
	}
	w.t.Fatalf("pod %s stays Pending", pod.Name)
}

func TestNodesGoOneAtATimeWhileTheirPodsFit(t *testing.T) {
	const six, scaled, rolling = "{replicas: 6}", "{autoscaling: {min: 6, max: 9}}",
		"rollout: {strategy: RollingUpdate}"
	for name, tc := range map[string]struct {
		from, to    string
		pods, nodes int
		waits       bool
	}{
		"fewer replicas, with room":         {six, "{replicas: 3}", 1, 3, false},
		"fewer replicas than the pods need": {six, "{replicas: 1}", 1, 3, true},
		"full nodes":                        {six, "{replicas: 5}", 2, 6, true},
		"none, without pods":                {six, "{replicas: 0}", 0, 0, false},
		"none, with pods":                   {six, "{replicas: 0}", 1, 6, true},
		"fewer zones":                       {six, "{replicas: 6, zones: [r-a]}", 2, 6, false},
		"fewer zones and replicas":          {six, "{replicas: 2, zones: [r-a]}", 2, 6, true},
		"replicas in place of autoscaling":  {scaled, "{replicas: 1}", 1, 3, true},
		"lower bounds":                      {scaled, "{autoscaling: {min: 0, max: 1}}", 1, 6, false},
		"lower bounds and fewer zones":      {scaled, "{autoscaling: {min: 0, max: 2}, zones: [r-a]}", 2, 6, true},
		"fewer and larger nodes":            {six, "{replicas: 3, instanceType: large, " + rolling + "}", 2, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := busyPool(t, tc.from, tc.pods).want(tc.to)
			foreseen := Forecast(w.state(), w.pool, sizedNode).Wait
			last := w.play(w.decide)
			equal(t, "the nodes", tc.nodes, len(w.names()))
			want := map[bool]string{true: capacity.ReasonDoesNotFit, false: ReasonReady}[tc.waits]
			equal(t, "the status, and whether it looks again", []any{want, tc.waits}, []any{
				w.readiness().Reason, last.Blocked,
			})
			equal(t, "whether the forecast tells of the wait", tc.waits, foreseen.Reason == capacity.ReasonDoesNotFit)
			if tc.waits {
				w.rest.Pods = nil
				w.settles(ReasonReady)
			}
		})
	}
}

func TestOnlyARealUpdateHoldsAShrinkUp(t *testing.T) {
	for name, tc := range map[string]struct {
		target, reason string
		updated        int32
		down           bool
		nodes          int
	}{
		"an update":                                  {"b", capacity.ReasonPoolUpdating, 1, false, 3},
		"a new node's first update":                  {"a", capacity.ReasonPoolUpdating, 3, false, 3},
		"a node of another pool is cordoned":         {"a", ReasonReady, 4, false, 2},
		"an update waits for the node that is to go": {"b", ReasonReady, 1, true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := busyPool(t, "{replicas: 3, zones: [r-a]}", 0)
			var pool mcfgv1.MachineConfigPool
			pool.Spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "other", Operator: metav1.LabelSelectorOpDoesNotExist},
			}}
			pool.Spec.Configuration.Name, pool.Status.Configuration.Name = tc.target, "a"
			pool.Status.MachineCount, pool.Status.UpdatedMachineCount = 4, tc.updated
			pool.Status.Conditions = []mcfgv1.MachineConfigPoolCondition{
				{Type: mcfgv1.MachineConfigPoolUpdating, Status: corev1.ConditionTrue},
			}
			w.rest.MachineConfigPools = append(w.rest.MachineConfigPools, pool)
			if tc.down {
				w.setReady(w.names()[1], corev1.ConditionUnknown)
			}
			w.want("{replicas: 2, zones: [r-a]}").play(w.decide)
			equal(t, "the status and the nodes", []any{tc.reason, tc.nodes}, []any{
				w.readiness().Reason, len(w.names()),
			})
		})
	}
}

func TestAMarkComesOffWhenItsNodeCanNoLongerGo(t *testing.T) {
	w := busyPool(t, "{replicas: 2, zones: [r-a]}", 1).want("{replicas: 1, zones: [r-a]}")
	for !slices.ContainsFunc(values(w.machines), func(m machinev1.Machine) bool { return capacity.Marked(&m) }) {
		w.act()
		w.tick()
	}
	for i := range w.rest.Pods {
		w.rest.Pods[i].OwnerReferences = nil
	}
	// Decided again without the pods, the step would be the removal.
	equal(t, "the risk of taking the mark off", Checked, w.decide().Risk)
	w.settles(capacity.ReasonNoController)
}

func TestADeletedPoolIsEmptiedWhileItsPodsFit(t *testing.T) {
	w := busyPool(t, "{autoscaling: {min: 6, max: 9}}", 1)
	w.addHandMade("other", 1, awsSpec("r-a"))
	decide := func() Decision {
		return w.inAnyOrder(func(state *cluster.State) Decision { return DecideDeletion(state, "p") })
	}
	equal(t, "the steps without a sentence", 0, len(decide().Steps))

	foreseen := ForecastDeletion(w.state(), "p")
	equal(t, "the forecast", []any{capacity.ReasonDoesNotFit, 3}, []any{foreseen.Wait.Reason, len(foreseen.Sets)})
	for _, step := range OrphanedSetsOf(w.state(), "p").StartDeletion() {
		w.apply(step)
	}
	last := w.play(decide)
	equal(t, "the wait", []any{capacity.ReasonDoesNotFit, 0}, []any{last.Waiting().Reason, len(w.autoscalers)})
	if left := len(w.names()); left == 0 || left == 6 {
		t.Fatalf("%d nodes are left", left)
	}

	t.Run("until the pool comes back", func(t *testing.T) {
		back := &world{model: newModel(w.state()), t: t, pool: w.pool}
		back.settles(ReasonReady)
		equal(t, "the steps of the deletion", 0, len(DecideDeletion(back.state(), "p").Steps))
	})
	w.scaleSet("other", 3)
	w.play(decide)
	equal(t, "what is left", []int{0, 0}, []int{len(w.names()), len(w.counts())})
}

func TestOnlyAClearYesConfirmsADeletion(t *testing.T) {
	for value, want := range map[string]bool{
		"true": true, "Yes": true, "false": false, "0": false, "off": false, "never": false, "": false,
	} {
		w := newWorld(t, 1).want("{replicas: 1, deletionPolicy: Delete}")
		w.pool.Annotations = map[string]string{v1alpha1.ConfirmDeleteAnnotation: value}
		equal(t, "the deletion with "+value, want, DeletesNodes(w.pool))
		unclear := slices.ContainsFunc(w.decide().Status.Warnings, func(warning string) bool {
			return strings.Contains(warning, "keeps its nodes")
		})
		equal(t, "the warning about "+value, value == "never" || value == "", unclear)
	}
}

func TestMachinesWithoutANodeGoTogether(t *testing.T) {
	w := busyPool(t, "{replicas: 1, zones: [r-a]}", 2).want("{replicas: 9, zones: [r-a]}")
	w.act()
	w.reconcileSets()
	w.want("{replicas: 1, zones: [r-a]}")
	for range 4 {
		w.act()
		w.reconcileSets()
	}
	equal(t, "the count after four decisions", []int{1}, w.counts())
}

func TestAChangeThatEndsAWaitIsChargedWithTheMachines(t *testing.T) {
	w := busyPool(t, "{replicas: 3, zones: [r-a]}", 2).want("{replicas: 2, zones: [r-a]}")
	w.settles(capacity.ReasonDoesNotFit)
	discount := func(anyway ForecastResult) int {
		outlook := Forecast(w.state(), w.pool, sizedNode)
		return outlook.Subtract(anyway)
	}
	waiting := Forecast(w.state(), w.pool, sizedNode)
	equal(t, "the Machines that go anyway", 1, discount(waiting))
	w.addHandMade("room", 1, awsSpec("r-a"))
	equal(t, "those that go anyway if the change makes room", 0, discount(waiting))
}
