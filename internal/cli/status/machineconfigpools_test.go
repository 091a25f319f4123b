package status

import (
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/plan/explain"
)

func TestMachineConfigPoolItem(t *testing.T) {
	type change func(*mcfgv1.MachineConfigPool, *corev1.Node)
	start := func(state string) change {
		return func(pool *mcfgv1.MachineConfigPool, node *corev1.Node) {
			pool.Spec.Configuration.Name, node.Spec.Unschedulable = "new", true
			node.Annotations[mco.DesiredConfigAnnotation], node.Annotations[mco.StateAnnotation] = "new", state
			node.Annotations[mco.DesiredDrainAnnotation], node.Annotations[mco.ReasonAnnotation] =
				"drain-new", "disk full"
		}
	}
	for state, tc := range map[string]struct {
		change change
		level  Level
		text   string
	}{
		"Updated": {func(*mcfgv1.MachineConfigPool, *corev1.Node) {}, OK, "2 of 2 nodes run old"},
		"NotRendered": {
			func(p *mcfgv1.MachineConfigPool, _ *corev1.Node) { p.Spec.Configuration.Name = "" }, Waiting,
			"no rendered config",
		},
		"Updating": {start(mco.StateWorking), Working, "node a is draining"},
		"Degraded": {start(mco.StateDegraded), Problem, "node a is Degraded: disk full"},
		"Paused": {func(p *mcfgv1.MachineConfigPool, _ *corev1.Node) {
			p.Spec.Configuration.Name, p.Spec.Paused = "new", true
		}, Waiting, "0 of 2"},
		"Stalled": {func(p *mcfgv1.MachineConfigPool, n *corev1.Node) {
			p.Spec.Configuration.Name, n.Spec.Unschedulable = "new", true
		}, Problem, "node a is cordoned"},
		"RenderDegraded": {func(p *mcfgv1.MachineConfigPool, _ *corev1.Node) {
			p.Status.Conditions = []mcfgv1.MachineConfigPoolCondition{
				{Type: "RenderDegraded", Status: corev1.ConditionTrue, Message: "bad mode"},
			}
		}, Problem, "bad mode"},
	} {
		pool, nodes := mctest.Worker(), make([]corev1.Node, 2)
		pool.Spec.Configuration.Name = "old"
		for i, name := range []string{"a", "b"} {
			nodes[i].Name = name
			nodes[i].Annotations = map[string]string{
				mco.CurrentConfigAnnotation: "old", mco.DesiredConfigAnnotation: "old",
				mco.StateAnnotation: mco.StateDone,
			}
		}
		tc.change(pool, &nodes[0])
		item := machineConfigPoolItem(pool, nodes)
		text := Text(Report{Items: []Item{item}}, false)
		if item.State != state || item.Level != tc.level || !strings.Contains(text, tc.text) ||
			(item.Level == Problem) != (item.Remedy != "") {
			t.Errorf("%s: got %+v", state, item)
		}
		if pool.Name = mco.Master; strings.Contains(machineConfigPoolItem(pool, nodes).Remedy, "maxUnavailable") {
			t.Errorf("%s: the control plane is to risk its quorum", state)
		}
	}
}

func TestAWatchGoesNodeByNode(t *testing.T) {
	pool, nodes := mctest.Worker(), make([]corev1.Node, 11)
	pool.Spec.Configuration.Name = "new"
	for i := range nodes {
		config := "old"
		if i < 8 {
			config = "new"
		}
		nodes[i].Name = string(rune('a' + i))
		nodes[i].Annotations = map[string]string{
			mco.CurrentConfigAnnotation: config, mco.DesiredConfigAnnotation: config,
			mco.StateAnnotation: mco.StateDone,
		}
	}
	nodes[8].Annotations[mco.DesiredConfigAnnotation], nodes[8].Annotations[mco.DesiredDrainAnnotation] =
		"new", "drain-new"
	nodes[10].Labels = map[string]string{corev1.LabelTopologyZone: "first"}
	item := machineConfigPoolItem(pool, nodes)
	item.addExplanation(explain.Explanation{Level: explain.Working, TimeLeft: "about 30 min left"})
	const want = "1 at a time; about 30 min left ✓ a done ✓ b done ✓ c done ✓ d done ✓ e done ✓ f done ✓ 2 more done " +
		"▸ i draining … k waiting … j waiting"
	if got := strings.Join(strings.Fields(Text(Report{Items: []Item{item}}, true)),
		" "); !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
	if due := mco.CountDue(pool, nodes); due != 3 {
		t.Errorf("%d nodes are due", due)
	}
	if pool.Spec.Paused = true; mco.CountDue(pool, nodes) != 1 {
		t.Error("in a paused pool, only the node that has started is due")
	}
}
