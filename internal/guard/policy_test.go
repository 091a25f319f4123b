package guard_test

import (
	"fmt"
	"testing"
	"time"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// failedCanary returns a world in which the canary of an approved rollout has failed, and looks well again.
func failedCanary(t *testing.T) *world {
	w := newWorld(t, 3, "requireApproval: true, canary: {soak: 1h}")
	w.change(reboots)
	w.approve()
	w.approval.Spec.Now = true
	w.pass(30 * time.Minute)
	w.nodes()[0].Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now)
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutCanaryFailed, 1, "")
	return w
}

func TestAFailedCanaryOutlastsChangesAmongPolicies(t *testing.T) {
	// Its name sorts before that of the world's policy.
	other := func(spec string) v1alpha1.RolloutPolicy {
		return mctest.Parse[v1alpha1.RolloutPolicy]("{metadata: {name: a}, spec: {pools: [worker], " + spec + "}}")
	}
	t.Run("a second one names the pool for a while", func(t *testing.T) {
		w := failedCanary(t)
		w.state.RolloutPolicies = append(w.state.RolloutPolicies, other(""))
		w.pass(week)
		w.state.RolloutPolicies = w.state.RolloutPolicies[:1]
		w.pass(week)
		w.want(v1alpha1.RolloutCanaryFailed, 1, "")
	})
	t.Run("the pool moves to another", func(t *testing.T) {
		w := failedCanary(t)
		w.state.RolloutPolicies[0].Spec.Pools = nil
		w.state.RolloutPolicies = append(w.state.RolloutPolicies, other("canary: {}"))
		w.pass(week)
		w.want(v1alpha1.RolloutCanaryFailed, 1, "")
	})
	t.Run("the policy is made anew", func(t *testing.T) {
		w := failedCanary(t)
		w.state.RolloutPolicies[0].Status, w.state.RolloutPolicies[0].CreationTimestamp =
			v1alpha1.RolloutPolicyStatus{}, metav1.NewTime(w.now)
		w.pass(week)
		w.want(v1alpha1.RolloutAwaitingApproval, 1, "")
		w.approve()
		w.pass(week)
		w.want(v1alpha1.RolloutIdle, 3, "")
	})
}

func TestAnApprovedDrainIsNoApprovedReboot(t *testing.T) {
	w := newWorld(t, 2, `requireApproval: true, windows: [{days: [Sat], start: "02:00", end: "06:00"}]`)
	setAction := func(action string) {
		w.state.MachineConfiguration = new(mctest.Parse[operatorv1.MachineConfiguration](
			"status: {nodeDisruptionPolicyStatus: {clusterPolicies: {files: [{path: /etc/motd, actions: [{type: " +
				action + "}]}]}}}"))
		clear(w.assessments)
	}
	setAction("Drain")
	w.change(mctest.Files(mctest.File("/etc/motd", "a")))
	w.approve()
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutAwaitingWindow, 0, "drain")

	setAction("Reboot")
	w.pass(week)
	w.want(v1alpha1.RolloutAwaitingApproval, 0, "2 nodes reboot")
	w.approve()
	w.pass(week)
	w.want(v1alpha1.RolloutIdle, 2, "")
}

func TestTheGatesApprovalPassesOverTheTargetThatItReplaces(t *testing.T) {
	w := newWorld(t, 2, "requireApproval: true")
	// What the MCO generates is not in the digest, so these two targets look alike.
	generate := func(contents string) {
		config := mctest.Config("99-worker-generated", mctest.Files(mctest.File("/etc/motd", contents)))
		config.OwnerReferences = []metav1.OwnerReference{{Kind: "KubeletConfig", Name: "k"}}
		w.render(config)
	}
	generate("by hand")

	after := plantest.Config("99-worker-generated", mctest.Files(mctest.File("/etc/motd", "from Git")))
	c := guard.GateInput{State: w.state, Writes: []guard.Write{write(t, "", after)}, Now: w.now}
	c.Writes[0].After.SetOwnerReferences([]metav1.OwnerReference{{Kind: "KubeletConfig", Name: "k"}})
	gate := guard.Gate{Limit: guard.None}
	held := gate.Judge(c)
	if c.Open = held.Hold; c.Open == nil {
		t.Fatalf("the gate holds nothing: %+v", held.Plan)
	}
	gate.Approval.Hold = c.Open.ID
	expected, found := gate.Judge(c).Expected[rollout.PoolRef(mco.Worker)]
	if !found {
		t.Fatalf("the gate passes nothing on for %+v", c.Open)
	}
	w.approval = &v1alpha1.RolloutApproval{
		Spec: v1alpha1.RolloutApprovalSpec{
			Expect: &expected, RolloutConsent: v1alpha1.RolloutConsent{At: metav1.NewTime(w.now)},
		},
	}
	w.pass(time.Minute)
	w.want(v1alpha1.RolloutAwaitingApproval, 0, "")
	generate("from Git")
	w.want(v1alpha1.RolloutRolling, 1, "")
}

func TestLeavingHoldsNoUpgradeUp(t *testing.T) {
	w := newWorld(t, 2, "requireApproval: true")
	w.change(reboots)
	for _, tc := range []struct {
		pool                   string
		upgrading, hold, stays bool
	}{
		{pool: mco.Master, upgrading: true}, {pool: mco.Master, stays: true},
		{pool: mco.Master, upgrading: true, hold: true, stays: true}, {pool: mco.Worker, upgrading: true, stays: true},
	} {
		pool := w.pool().DeepCopy()
		if pool.Name = tc.pool; tc.hold {
			pool.Annotations[rollout.HoldAnnotation] = "x"
		}
		if left := guard.Unguard(pool, w.nodes(), w.assessment(), tc.upgrading); left.Spec.Paused != tc.stays {
			t.Errorf("%+v: the pool is left as %s", tc, wordsOf(left))
		}
	}
}

func TestOnlyWhatAddsToAListIsItsCause(t *testing.T) {
	w := newWorld(t, 1, "requireApproval: true")
	w.render(mctest.Config("50-earlier", "kernelArguments: [quiet], extensions: [usbguard]"))
	w.approve()
	w.pass(time.Hour)
	w.change("kernelArguments: [nosmt], extensions: [kerberos]")
	var got []string
	for _, cause := range w.status().Causes {
		got = append(got, fmt.Sprint(cause.Subject, cause.Objects))
	}
	if want := "[extensions[MachineConfig 99-change] kernelArguments[MachineConfig 99-change]]"; fmt.Sprint(
		got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
