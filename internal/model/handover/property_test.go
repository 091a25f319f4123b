package handover_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/capacity/capacitytest"
	"github.com/daytwo-dev/daytwo/internal/model/handover"
)

func drawWorld(t *rapid.T) *world {
	w := &world{Cluster: capacitytest.New(), t: t}
	for _, zone := range []string{"a", "b", "c"} {
		w.AddInstallerSet(zone, rapid.IntRange(0, 4).Draw(t, "workers"))
		w.AddReplacementSet("new-"+zone, zone, rapid.IntRange(0, 3).Draw(t, "replacements"))
	}
	for i := range w.Nodes {
		cpu := rapid.SampledFrom([]int{2, 4, 8}).Draw(t, "cpu")
		capacitytest.Resize(&w.Nodes[i], fmt.Sprint(cpu),
			fmt.Sprintf("%dGi", cpu*rapid.IntRange(2, 4).Draw(t, "memory")))
	}
	for range rapid.IntRange(0, 3).Draw(t, "mishaps") {
		w.mishap(t)
	}
	return w
}

// mishap does to some Machine what clouds and users do.
func (w *world) mishap(t *rapid.T) {
	if len(w.Nodes) == 0 {
		return
	}
	node := &w.Nodes[rapid.IntRange(0, len(w.Nodes)-1).Draw(t, "node")]
	switch rapid.SampledFrom([]string{"fail", "cordon", "taint", "mark", "bare pod"}).Draw(t, "mishap") {
	case "fail":
		w.Fail(node.Name)
	case "cordon":
		node.Spec.Unschedulable = !node.Spec.Unschedulable
	case "taint":
		node.Spec.Taints = taints
	case "mark":
		w.Machine(node.Name).Annotations[capacity.DeleteAnnotation] = "true"
	case "bare pod":
		w.AddPod("debug", node.Name, "0").OwnerReferences = nil
	}
}

// referee keeps its own account of what is removed.
type referee struct {
	*world
	removed capacity.Size
}

func (r *referee) added() (added capacity.Size) {
	for _, node := range r.Nodes {
		if strings.HasPrefix(node.Name, "new-") && !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 {
			added = added.Plus(capacity.SizeOf(&node))
		}
	}
	return added
}

// judge is called once the step has been applied.
func (r *referee) judge(step handover.Step) {
	view := capacity.New(&r.State)
	leaving := 0
	for _, name := range []string{setA, setB, setC} {
		leaving += len(view.Owned(r.Set(name))) - capacity.Replicas(r.Set(name))
	}
	if leaving != 1 {
		r.t.Fatalf("%d Machines are leaving at once", leaving)
	}
	for _, machine := range view.Members(step.Set) {
		if capacity.HasDeletePriority(machine) && machine != step.Machine &&
			(view.Node(machine) != nil || view.Node(step.Machine) != nil) {
			r.t.Fatalf("%s ties with %s", machine.Name, step.Machine.Name)
		}
	}
	node := view.Node(step.Machine)
	if node == nil {
		return
	}
	if slices.ContainsFunc(r.Pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == node.Name }) {
		r.t.Fatalf("%s goes with a pod that nothing brings back", node.Name)
	}
	size, added := capacity.SizeOf(node), r.added()
	r.removed = r.removed.Plus(size)
	if r.removed.MilliCPU-added.MilliCPU > size.MilliCPU/10 || r.removed.Memory-added.Memory > size.Memory/10 {
		r.t.Fatalf("with %s, %s are removed but only %s added", node.Name, r.removed, added)
	}
}

// The operator, the Machine API and bad luck take turns in any order. The
// operator has no memory, and may be killed before it writes its status.
func TestNoInterleavingLosesANode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &referee{world: drawWorld(t)}
		operator := func(t *rapid.T) {
			decision := r.decide()
			if rapid.Bool().Draw(t, "status written") {
				r.OperatorConfig.Status.Handover = decision.Status.DeepCopy()
			}
			if len(decision.Steps) > 0 {
				step := decision.Steps[0]
				if r.apply(step); step.Action == handover.Decrement {
					r.judge(step)
				}
			}
		}
		for range 150 {
			switch turn := rapid.IntRange(0, 19).Draw(t, "turn"); {
			case turn < 11:
				operator(t)
			case turn < 15:
				r.syncSets()
			case turn < 19:
				r.finishDrains()
			default:
				r.mishap(t)
			}
		}
		if i := slices.IndexFunc(r.gone, func(name string) bool { return strings.HasPrefix(name, "new-") }); i >= 0 {
			t.Fatalf("the replacement %s was removed", r.gone[i])
		}
	})
}

func TestTheForecastComesTrue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.mode(rapid.SampledFrom([]v1alpha1.HandoverMode{"", v1alpha1.HandoverImmediate, v1alpha1.HandoverDisabled}).
			Draw(t, "mode"))
		w.OperatorConfig.Spec.Handover.AllowShrink = rapid.Bool().Draw(t, "allowShrink")
		before, _ := json.Marshal(w.State)
		outlook := handover.Forecast(&w.State, handover.WithWorkloads)
		if after, _ := json.Marshal(w.State); string(before) != string(after) {
			t.Fatalf("the forecast changed the state")
		}
		var want []string
		for _, removal := range outlook.Removals {
			want = append(want, removal.Machine)
		}
		status := w.settle()
		if w.OperatorConfig.Spec.Handover.Mode == v1alpha1.HandoverImmediate {
			slices.Sort(want)
			slices.Sort(w.gone)
		}
		if diff := cmp.Diff(want, w.gone); diff != "" {
			t.Fatalf("Machines (-forecast +removed):\n%s", diff)
		}
		if waiting := status.Phase == v1alpha1.HandoverPhaseWaiting; waiting != (outlook.Obstacle != nil) ||
			waiting && outlook.Obstacle.Reason != status.Reason {
			t.Fatalf("forecast the obstacle %+v, got %s: %s", outlook.Obstacle, status.Reason, status.Message)
		}
	})
}

func TestRestoreUndoesAnyHandover(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		want := w.counts()
		for _, mode := range rapid.SliceOfN(rapid.SampledFrom([]v1alpha1.HandoverMode{
			"", v1alpha1.HandoverPaced, v1alpha1.HandoverImmediate, v1alpha1.HandoverRestore,
		}), 1, 4).Draw(t, "modes") {
			w.mode(mode)
			w.settle()
		}
		w.mode(v1alpha1.HandoverRestore)
		if w.settle(); !slices.Equal(want, w.counts()) {
			t.Fatalf("got the counts %v, want %v", w.counts(), want)
		}
	})
}
