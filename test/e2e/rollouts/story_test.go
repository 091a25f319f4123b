package rollouts_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// examplePolicy returns the example without its freeze, and with a day that is not about to come.
func examplePolicy(t *testing.T) (text string, day time.Weekday) {
	if day = time.Saturday; time.Now().UTC().Weekday() >= time.Friday {
		day = time.Wednesday
	}
	text = regexp.MustCompile(`(?m)^  freezes:\n.*\n`).
		ReplaceAllString(harness.ReadFile(t, harness.Root()+"/examples/rollouts/workers.yaml"), "")
	return strings.Replace(text, "[Sat]", "["+day.String()[:3]+"]", 1), day
}

func TestARebootWaitsForApprovalWindowAndCanary(t *testing.T) {
	c := start(t, harness.Options{Workers: 5})
	c.apply(restartsChrony)
	c.Patch(t, c.live(), "spec: {maxUnavailable: 2}")
	example, day := examplePolicy(t)
	c.apply(example)
	c.awaitReady("Guarding")

	t.Log("A service restart passes at once.")
	boots := c.bootIDs()
	c.finishes(c.write("chrony", "a"))
	if !slices.Equal(boots, c.bootIDs()) {
		t.Fatal("the restart rebooted a node")
	}

	t.Log("A reboot waits for approval, and for its day.")
	target := c.write("motd", "a")
	waiting := c.reaches(v1alpha1.RolloutAwaitingApproval, "5 nodes reboot")
	estimate := fmt.Sprintf("5 nodes, about 1 h; starts %s", day)
	wantText(t, waiting.Estimate, estimate, "02:00 and ends in that window")
	const cause = "/etc/motd added by MachineConfig 99-worker-motd: Reboot"
	wantText(t, c.Run(t, "status").Expect(t, 0).Stdout, "AwaitingApproval", cause, estimate,
		"Remedy: daytwo approve pool/worker")
	// The guard updates its metrics after it has written the status.
	harness.Eventually(t, "the metric", func() error {
		if sum, _ := c.Operator.Metrics(t).Sum("daytwo_rollout_pending_nodes", "pool=pool/worker"); sum != 5 {
			return fmt.Errorf("it counts %v pending nodes", sum)
		}
		return nil
	})
	wantText(t, c.approve(), "pool/worker: 5 nodes reboot", cause, "Approved "+target)
	zurich, err := time.LoadLocation("Europe/Zurich")
	harness.Must(t, err)
	if until := c.reaches(v1alpha1.RolloutAwaitingWindow).Until.In(zurich); until.Weekday() != day ||
		until.Hour() != 2 {
		t.Errorf("it waits until %s", until)
	}
	c.staysAt(0, target)
	// The reconcile that wrote the status last must be over before the mark.
	c.Operator.AwaitReconcile(t, rollout.Feature, operatorConfig())
	mark := harness.Now()
	c.Operator.AwaitReconcile(t, rollout.Feature, operatorConfig())
	if writes := c.Operator.Writes(t, mark).On("machineconfigpools", "rolloutpolicies", "configmaps",
		"mutatingwebhookconfigurations"); len(writes) > 0 {
		t.Errorf("while it waited, the guard wrote:\n%s", writes)
	}

	t.Log("The window opens. One canary goes first, although the pool takes two at a time, and soaks.")
	order := slices.Concat(mco.Schedule(c.live(), c.nodes(), target, "").Waves...)
	// A real update takes minutes. These last until the test lets them end.
	var repairs []func()
	for _, name := range order {
		repairs = append(repairs, c.FailUpdates(t, name, "hang"))
	}
	c.setWindow(2*time.Second, time.Hour)
	c.reaches(v1alpha1.RolloutInCanary, "waiting for the canary "+order[0])

	t.Log("The operator is killed while the canary updates, and again while it soaks. The rest stay held, " +
		"and the soak keeps its end.")
	harness.Eventually(t, "the canary", c.started(1, target))
	c.killOperator()
	c.staysAt(1, target)
	repairs[0]()
	soak := c.reaches(v1alpha1.RolloutSoaking, order[0])
	c.killOperator()
	c.staysAt(1, target)
	if after := c.reaches(v1alpha1.RolloutSoaking, order[0]); !after.Until.Equal(&soak.Until) ||
		after.Rollout != soak.Rollout {
		t.Errorf("the soak of %s was to end at %s, and that of %s ends at %s", soak.Rollout, soak.Until,
			after.Rollout, after.Until)
	}
	c.Patch(t, c.policy(), "spec: {canary: {soak: 3s}}")
	harness.Eventually(t, "the next two", c.started(3, target))
	if back := c.live().Spec.MaxUnavailable; back.String() != "2" {
		t.Errorf("after the canary, maxUnavailable is %s", back)
	}

	t.Log("The window ends. Those two finish, and the rest wait.")
	c.setWindow(-time.Hour, 6*time.Second)
	c.reaches(v1alpha1.RolloutAwaitingWindow, "2 nodes reboot")
	c.pausedAt(3, target)
	for _, repair := range repairs {
		repair()
	}
	pool := c.live()
	harness.Await(t, c.Sandbox, pool, "three updated nodes", func() bool {
		return pool.Status.UpdatedMachineCount == 3
	})
	c.staysAt(3, target)

	t.Log("They go on in the next, with no new approval and no new canary.")
	c.setWindow(2*time.Second, time.Hour)
	c.finishes(target)
	for i, id := range c.bootIDs() {
		if id == boots[i] {
			t.Errorf("node %d did not reboot", i)
		}
	}
	if pool = c.live(); pool.Spec.MaxUnavailable.String() != "2" || len(pool.Annotations) != 1 {
		t.Errorf("the pool is left with maxUnavailable %s and the annotations %v", pool.Spec.MaxUnavailable,
			pool.Annotations)
	}
	for _, entry := range pool.ManagedFields {
		if entry.Manager == "daytwo-rollouts" && strings.Contains(entry.FieldsV1.String(), "f:spec") {
			t.Errorf("the guard has come to own %s", entry.FieldsV1)
		}
	}
	if r := c.record(target); r.Action != rollout.Reboot || r.Total != 5 || len(r.Nodes) < 3 || r.Approval == nil ||
		r.Approval.By == "" || r.Causes[0].Subject != "/etc/motd" {
		t.Errorf("recorded %+v", r)
	}
	for _, reason := range []string{
		"AwaitingApproval", "Approved", "AwaitingWindow", "Canary", "Soaking", "Rolling", "Finished",
	} {
		c.awaitEvent("workers", reason)
	}

	t.Log("The next estimate has the measured times, also in a plan from a snapshot.")
	dir := harness.WriteFiles(t, map[string]string{
		"issue.yaml": config(mco.Worker, "issue", "a"), "snapshot.json": c.Run(t, "snapshot").Expect(t, 0).Stdout,
	})
	wantText(t, harness.Run(t, "plan", dir+"/issue.yaml", "--snapshot", dir+"/snapshot.json").Expect(t, 0).Stdout,
		"pool/worker: RolloutPolicy workers will hold this for daytwo approve pool/worker, a window and a canary",
		"By this cluster's own times: 5 nodes")
	c.write("motd", "b")
	if estimate := c.reaches(v1alpha1.RolloutAwaitingApproval).Estimate; !regexp.MustCompile(
		`5 nodes, (under a minute|about . min)`).MatchString(estimate) {
		t.Errorf("the estimate is still %q", estimate)
	}
}

func TestWithoutAPolicyThereIsOnlyTheRecord(t *testing.T) {
	c := start(t, harness.Options{Workers: 2})
	config := operatorConfig()
	harness.Await(t, c.Sandbox, config, "the feature to run", func() bool {
		return len(config.Status.Features) == 1 && config.Status.Features[0].State == v1alpha1.FeatureRunning
	})
	written := func(since harness.Mark) harness.Requests {
		return c.Operator.Writes(t, since).Where(func(r harness.Request) bool {
			return r.Resource != "operatorconfigs"
		})
	}
	mark := harness.Now()
	repair := c.FailUpdates(t, c.nodes()[0].Name, "hang")
	target := c.write("motd", "a")
	harness.Await(t, c.Sandbox, recordMap(), "to be made", func() bool { return true })
	repair()
	if r := c.record(target); r.Action != rollout.Reboot || r.Approval != nil || r.Superseded || r.Joined ||
		len(r.From) != 1 {
		t.Errorf("recorded %+v", r)
	}
	if writes := written(mark); len(writes) != len(writes.On("configmaps")) {
		t.Errorf("the operator wrote:\n%s", writes)
	}
	if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(webhook()), webhook()); !apierrors.IsNotFound(err) {
		t.Errorf("looking for the webhook: %v", err)
	}

	t.Log("With a policy and nothing to do, even a restart writes nothing.")
	c.guard("pools: [worker], requireApproval: true")
	if config := harness.Get(t, c.Sandbox, webhook()); !harness.Reloaded(config) {
		t.Errorf("the policy is ready before generation %d is reloaded: %v", config.Generation, config.Annotations)
	}
	mark = harness.Now()
	c.killOperator()
	if writes := written(mark); len(writes) > 0 {
		t.Errorf("the operator wrote:\n%s", writes)
	}
	if master := c.on(rollout.PoolRef(mco.Master)).live(); rollout.Guarded(master) || len(master.Annotations) > 0 {
		t.Errorf("master was not named, and has %v and %v", master.Labels, master.Annotations)
	}
	c.writesAWebhookAgainThatDoesNotAnswer()
}
