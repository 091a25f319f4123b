package guard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

var (
	workerArgs = plantest.Config("60-worker-args", "kernelArguments: [nosmt]")
	masterArgs = plantest.Config("60-master-args", "kernelArguments: [nosmt]")
	motd       = plantest.Config("50-worker-motd", mctest.Files(mctest.File("/etc/motd", "a\n")))
	otherMotd  = plantest.Config("50-worker-motd", mctest.Files(mctest.File("/etc/motd", "b\n")))
	widget     = plantest.Document("example.com/v1", "Widget", "w", "")
	settings   = plantest.Document("v1", "ConfigMap", "settings, namespace: shop", "")
)

func nodeConfig(argument string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: clusters}, data: {config: '{kind: " +
		"MachineConfig, spec: {kernelArguments: [" + argument + "]}}'}}"
}

func budget(spec string) string {
	return plantest.Document("policy/v1", "PodDisruptionBudget", "cart, namespace: shop", spec)
}

// write takes an object from one document to another. An empty one is an object that is absent.
func write(t *testing.T, before, after string) (w guard.Write) {
	t.Helper()
	parse := func(document string) *unstructured.Unstructured {
		if document == "" {
			return nil
		}
		o := plantest.Objects(t, "a.yaml", document)[0].Unstructured
		w.ID = object.IDOf(o)
		return o
	}
	w.Before, w.After = parse(before), parse(after)
	return w
}

func TestLimits(t *testing.T) {
	var all []plan.Effect
	for _, kind := range plan.AllDisruptions {
		all = append(all, plan.Effect{Kind: kind})
	}
	for limit, want := range map[guard.Limit]string{
		guard.NoLimit: "[]", guard.None: "[reboot drain degrade delete unknown]",
		guard.Drain: "[reboot degrade delete unknown]", guard.Reboot: "[degrade delete unknown]",
	} {
		if got := fmt.Sprint(plan.KindsOf(limit.NeedingApproval(all))); got != want {
			t.Errorf("%q holds %s, want %s", limit, got, want)
		}
	}
}

func TestWhatIsHeld(t *testing.T) {
	catalog := func(image string) string {
		return plantest.Document("operators.coreos.com/v1alpha1", "CatalogSource", "a, namespace: a", "image: "+image)
	}
	layouts := func(text string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: nvidia-gpu-operator}, data: " +
			"{config.yaml: " + text + "}}"
	}
	remote := write(t, "", workerArgs)
	remote.Server = "https://other.example.com"
	for name, tc := range map[string]struct {
		writes []guard.Write
		unread string
		want   string
	}{
		"a harmless kind": {writes: []guard.Write{write(t, "", settings)}},
		"a reboot": {
			writes: []guard.Write{write(t, "", workerArgs)}, want: "reboot,drain",
		},
		"another cluster": {writes: []guard.Write{remote}, want: "unknown"},
		"a deletion that a later step undoes": {
			writes: []guard.Write{write(t, motd, ""), write(t, "", motd)}, want: "unknown",
		},
		"two steps that need the same": {
			writes: []guard.Write{write(t, motd, ""), write(t, "", otherMotd)}, want: "reboot,drain",
		},
		"the config of a hosted pool that is out of sight": {
			writes: []guard.Write{write(t, nodeConfig("a"), nodeConfig("b"))},
			unread: "NodePool.hypershift.openshift.io", want: "unknown",
		},
		"a catalog, with the Subscriptions unread": {
			writes: []guard.Write{write(t, catalog("a"), catalog("b"))}, unread: "Subscription.operators.coreos.com",
			want: "unknown",
		},
		"a catalog that nothing uses": {
			writes: []guard.Write{write(t, catalog("a"), catalog("b"))},
		},
		"the config of a driver that is out of sight": {
			writes: []guard.Write{write(t, layouts("a"), layouts("b"))}, unread: "ClusterPolicy.nvidia.com",
			want: "unknown",
		},
		"a budget that blocks nothing": {
			writes: []guard.Write{write(t, budget("minAvailable: 1"), "")},
		},
		"a budget, with the pods unread": {
			writes: []guard.Write{write(t, budget("minAvailable: 1"), "")}, unread: "Pod", want: "unknown",
		},
		"a new budget, with the pods unread": {
			writes: []guard.Write{write(t, "", budget("minAvailable: 1"))}, unread: "Pod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := plantest.Cluster{Objects: motd}.State(t)
			if tc.unread != "" {
				state.Unread = []cluster.Unread{{Kind: tc.unread, Permission: "list them"}}
			}
			j, got :=
				guard.Gate{Limit: guard.None}.Judge(
					guard.GateInput{Writes: tc.writes, State: state, Now: plantest.Now}), ""
			if !j.Passes() {
				got = j.Hold.Reasons()
			}
			if got != tc.want || strings.Contains(tc.want, "unknown") && !strings.Contains(j.Plan.Verdict, "unknown") {
				t.Errorf("held for %q, want %q: %+v", got, tc.want, j.Plan)
			}
		})
	}
}

func TestAPolicyThatMovesDuringItsRolloutIsHeld(t *testing.T) {
	const entries = "files: [{path: /etc/motd, actions: [{type: None}]}]"
	policy := plantest.Policy(entries)
	for rollingOut, want := range map[bool]bool{false: true, true: false} {
		state := plantest.Cluster{Objects: policy}.State(t)
		state.OperatorConfig = &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
		state.OperatorConfig.Status.Features = []v1alpha1.FeatureStatus{
			{Name: disruptionpolicy.Feature, State: v1alpha1.FeatureRunning},
		}
		if state.OperatorAlive = true; rollingOut {
			config := mctest.Config("50-worker-motd", mctest.Files(mctest.File("/etc/motd", "a\n")))
			config.Labels[mco.RoleLabel] = mco.Worker
			state.MachineConfigs = append(state.MachineConfigs, config)
			plantest.Render(t, state)
		}
		carrier := write(t, "", plantest.Config("40-worker-policy", ""))
		carrier.After.SetAnnotations(map[string]string{
			disruptionpolicy.Annotation: `{"files": [{"path": "/etc/motd", "actions": [{"type": "None"}]}]}`,
		})
		j := guard.Gate{Limit: guard.None}.Judge(guard.GateInput{
			Writes: []guard.Write{write(t, policy, plantest.Policy("")), carrier}, State: state,
		})
		if j.Passes() != want || !want && j.Hold.Reasons() != "unknown" {
			t.Errorf("rolling out: %t, held: %+v, by %+v", rollingOut, j.Hold, j.Plan)
		}
	}
}

func TestAnApprovalCoversOneTransition(t *testing.T) {
	edit, create := write(t, motd, otherMotd), write(t, "", workerArgs)
	edited := write(t, motd, otherMotd)
	edited.Before.SetGeneration(2)
	base := guard.GateInput{
		Output: "this", Writes: []guard.Write{edit, create}, State: plantest.Cluster{Objects: motd}.State(t),
		Now: plantest.Now,
	}
	gate := guard.Gate{Limit: guard.None}
	held := gate.Judge(base).Hold
	base.Open, base.Now = held, plantest.Now.Add(time.Minute)
	if again := gate.Judge(base); again.Passes() || again.Hold.ID != held.ID {
		t.Fatalf("without an approval, the same case gave %+v after %+v", again.Hold, held)
	}
	gate.Approval = guard.Approval{Version: guard.ApprovalVersion, Hold: held.ID, Output: "this", Allows: held.Needs()}

	for name, tc := range map[string]struct {
		change func(*guard.GateInput, *guard.Gate)
		passes bool
	}{
		"the transition itself":      {func(*guard.GateInput, *guard.Gate) {}, true},
		"what a kill has left of it": {func(c *guard.GateInput, _ *guard.Gate) { c.Writes = c.Writes[1:] }, true},
		"a harmless write beside it": {
			func(c *guard.GateInput, _ *guard.Gate) { c.Writes = append(c.Writes, write(t, "", settings)) }, true,
		},
		"the same once it has ended": {func(c *guard.GateInput, _ *guard.Gate) { c.Open = nil }, false},
		"a write that was made already": {
			func(c *guard.GateInput, _ *guard.Gate) { c.Open = held.After(c.Writes[1:]) }, false,
		},
		"another output": {func(c *guard.GateInput, _ *guard.Gate) { c.Output = "other" }, false},
		"from another state": {
			func(c *guard.GateInput, _ *guard.Gate) { c.Writes = []guard.Write{edited, create} }, false,
		},
		"another object": {
			func(c *guard.GateInput, _ *guard.Gate) { c.Writes = append(c.Writes, write(t, "", masterArgs)) }, false,
		},
		"another kind": {
			func(c *guard.GateInput, _ *guard.Gate) { c.Writes = append(c.Writes, write(t, "", widget)) }, false,
		},
		"the same kind in another pool": {func(c *guard.GateInput, _ *guard.Gate) {
			c.State = plantest.Cluster{
				Objects: motd + plantest.CustomPool("infra", "worker", "infra"),
				Roles:   map[string]string{"worker-0": "infra"},
			}.State(t)
		}, false},
		"an approval of version 1": {
			func(_ *guard.GateInput, g *guard.Gate) { g.Approval.Version, g.Approval.Hold = 1, "" }, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, g := base, gate
			tc.change(&c, &g)
			if j := g.Judge(c); j.Passes() != tc.passes || !tc.passes && g.Approval.Releases(j.Hold) {
				t.Errorf("passes: %t, with %+v", j.Passes(), j.Hold)
			}
		})
	}
	if rest := held.After(base.Writes); rest != nil {
		t.Errorf("after all its writes, %+v is left", rest)
	}
}

func TestAnApprovalOfVersion1(t *testing.T) {
	c := guard.GateInput{
		Output: "this", Writes: []guard.Write{write(t, "", workerArgs)}, State: plantest.Cluster{}.State(t),
		NeverHeldOrApplied: true,
	}
	both := []plan.Disruption{plan.Reboot, plan.Drain}
	for name, tc := range map[string]struct {
		approval guard.Approval
		passes   bool
	}{
		"of this output":        {guard.Approval{Version: 1, Output: "this", Allows: both}, true},
		"of it, with Templates": {guard.Approval{Version: 1, Output: "this+files", Allows: both}, true},
		"of another":            {guard.Approval{Version: 1, Output: "other", Allows: both}, false},
		"of less":               {guard.Approval{Version: 1, Output: "this", Allows: both[1:]}, false},
		"of version 2":          {guard.Approval{Version: 2, Output: "this", Allows: both}, false},
	} {
		gate := guard.Gate{Limit: guard.None, Approval: tc.approval}
		first := gate.Judge(c)
		resumed := c
		resumed.Open, resumed.NeverHeldOrApplied = first.Hold, false
		if again := gate.Judge(resumed); first.Passes() != tc.passes || again.Passes() != tc.passes {
			t.Errorf("%s: passes %t, and after a kill %t", name, first.Passes(), again.Passes())
		}
	}
}
