package rollouts_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func (c cluster) tryPatch(patch string) error {
	pool := &mcfgv1.MachineConfigPool{ObjectMeta: named(c.pool.Name())}
	return c.Client.Patch(c.t.Context(), pool, client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (c cluster) awaitRenderDegraded(want bool) {
	c.t.Helper()
	pool := c.live()
	harness.Await(c.t, c.Sandbox, pool, fmt.Sprint("RenderDegraded to be ", want), func() bool {
		return want == slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
			return c.Type == mcfgv1.MachineConfigPoolRenderDegraded && c.Status == corev1.ConditionTrue
		})
	})
}

// The webhooks of 4.14 have no matchConditions.
func TestOn414(t *testing.T) {
	c := start(t, harness.Options{Workers: 2, Version: "4.14", OperatorArgs: []string{"--features=rollouts,gitsync"}})
	c.stage("an outage reboots nothing", func(c cluster) { outageRebootsNothing(c, true) })
	c.stage("the approver sees the change and is named", approverSeesTheChangeAndIsNamed)
}

func TestOn421(t *testing.T) {
	c := start(t, harness.Options{Workers: 2, Version: "4.21"})
	c.stage("an outage reboots nothing", func(c cluster) { outageRebootsNothing(c, false) })
	c.stage("neither a new pool nor a selector gets past the guard", newPoolsAndSelectorsAreGuarded)
}

// awaitGuardedOnCreation waits until the API server has loaded a webhook configuration that covers a new pool.
func (c cluster) awaitGuardedOnCreation(pool *unstructured.Unstructured) {
	c.t.Helper()
	harness.Eventually(c.t, "the webhook to guard a new pool", func() error {
		admitted := pool.DeepCopy()
		err := c.Client.Create(c.t.Context(), admitted, client.DryRunAll)
		if err == nil && admitted.GetLabels()[rollout.GuardedLabel] == "" {
			return fmt.Errorf("it would be stored with the labels %v", admitted.GetLabels())
		}
		return err
	})
}

// outageRebootsNothing stops the operator. refusesAll says that every write to a guarded pool then fails.
func outageRebootsNothing(c cluster, refusesAll bool) {
	t := c.t
	c.guard(c.needsApproval())
	if conditions := harness.Get(t, c.Sandbox, webhook()).Webhooks[0].MatchConditions; refusesAll !=
		(len(conditions) == 0) {
		t.Errorf("the match conditions are %v", conditions)
	}
	original := c.live().Spec.Configuration.Name
	c.apply(customPool("unnamed"))
	if rollout.Guarded(c.on(rollout.PoolRef("unnamed")).live()) {
		t.Error("a pool that no policy names was taken on")
	}
	c.apply(policyOf("later", "pools: [later], requireApproval: true"))
	later := harness.Objects(t, customPool("later"))[0]
	if refusesAll {
		// Without matchConditions, the webhook selects a new pool by this label.
		later.SetLabels(map[string]string{mco.PoolLabelPrefix + "later": ""})
	}
	harness.Eventually(t, "a policy for a pool that is yet to come", func() error {
		config := harness.Get(t, c.Sandbox, webhook())
		if hooks := fmt.Sprint(config.Webhooks); !strings.Contains(hooks, "later") || !harness.Reloaded(config) {
			return fmt.Errorf("%v: %s", config.Annotations, hooks)
		}
		return nil
	})
	c.Operator.Stop(t)
	// The API server loads a webhook's configuration some time after it has stored it.
	harness.Eventually(t, "the refusal", func() error {
		if c.Client.Create(t.Context(), later.DeepCopy(), client.DryRunAll) == nil {
			return errors.New("a pool that a policy names would be made unseen")
		}
		return nil
	})
	c.apply(customPool("other"))
	const harmless = `{"metadata":{"labels":{"team":"red"}}}`
	harness.Must(t, c.on(rollout.PoolRef(mco.Master)).tryPatch(harmless))
	if err := c.tryPatch(harmless); refusesAll != (err != nil) {
		t.Errorf("labelling the guarded pool: %v", err)
	}
	c.apply(config(mco.Worker, "issue", "a"))
	c.awaitRenderDegraded(true)
	if target := c.live().Spec.Configuration.Name; target != original {
		t.Fatalf("the target has moved to %s", target)
	}
	harness.Must(t, c.started(2, original)())

	t.Log("The operator comes back, and the change waits as usual.")
	c.Operator.Start(t)
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.awaitRenderDegraded(false)
	held := c.live().Spec.Configuration.Name

	t.Log("The way out of a lasting outage is to delete the webhook. The pool is still paused then.")
	c.Operator.Stop(t)
	if c.tryPatch(`{"spec":{"paused":false}}`) == nil {
		t.Error("an unpause was let through unseen")
	}
	harness.Must(t, c.Client.Delete(t.Context(), webhook()))
	c.pausedAt(0, held)
	harness.Eventually(t, "the unpause", func() error { return c.tryPatch(`{"spec":{"paused":false}}`) })
	harness.Eventually(t, "the rollout", c.started(2, held))

	c.Operator.Start(t)
	c.reaches(v1alpha1.RolloutIdle)
	c.awaitReady("Guarding")
	c.finishes(held)
	c.awaitGuardedOnCreation(later)
}

func TestOtherWritersReleaseNothing(t *testing.T) {
	t.Parallel()
	c := ownPool(t, 1)
	c.guard(c.needsApproval())
	target := c.write("motd", "a")
	c.reaches(v1alpha1.RolloutAwaitingApproval)

	t.Log("Git says paused: false, and an editor of the pool writes the release, or takes the guard's marks off.")
	fromGit := "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: " +
		c.pool.Name() + "}, spec: {paused: false}}"
	wantText(t, fmt.Sprint(c.Apply(t, fromGit, harness.FieldManager("argocd-controller")).Warnings),
		"stays paused until its RolloutPolicy releases")
	c.Patch(t, c.live(),
		fmt.Sprintf("{metadata: {annotations: {%s: %s}}, spec: {paused: false}}", rollout.ReleasedAnnotation, target))
	// The MCO may be writing the pool's status.
	harness.Must(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		replaced := harness.Objects(t, customPool(c.pool.Name()))[0]
		replaced.SetResourceVersion(c.live().ResourceVersion)
		return c.Client.Update(t.Context(), replaced)
	}))
	if pool := c.live(); !rollout.Guarded(pool) || !rollout.PausedByGuard(pool) || rollout.Released(pool) {
		t.Fatalf("the pool has %v and %v, and paused is %t", pool.Labels, pool.Annotations, pool.Spec.Paused)
	}

	t.Log("Pausing a pool that is already paused changes nothing, so users set the hold annotation.")
	c.Patch(t, c.live(), "metadata: {annotations: {"+rollout.HoldAnnotation+": storage migration}}")
	c.reaches(v1alpha1.RolloutHeld, "storage migration")
	c.approve("--now")
	c.staysAt(0, target)

	t.Log("The SR-IOV operator relies on the pause too, and lifts it whoever set it.")
	c.Patch(t, c.live(),
		fmt.Sprintf("metadata: {annotations: {%s: null, %s: Paused}}", rollout.HoldAnnotation, rollout.SRIOVAnnotation))
	c.reaches(v1alpha1.RolloutHeld, "SR-IOV")
	c.staysAt(0, target)
	c.Patch(t, c.live(),
		fmt.Sprintf("{metadata: {annotations: {%s: Idle}}, spec: {paused: false}}", rollout.SRIOVAnnotation))
	c.finishes(target)

	t.Log("A pause from before the change, as the compliance operator's or an administrator's, " +
		"is not the guard's to lift.")
	c.Patch(t, c.live(), "spec: {paused: true}")
	target = c.write("motd", "b")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.approve()
	c.reaches(v1alpha1.RolloutHeld, "its pause is not the guard's")
	c.staysAt(0, target)
	target = c.write("motd", "c")
	c.Patch(t, c.live(), "spec: {paused: false}")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.staysAt(0, target)
}

func TestAFailedCanaryHoldsTheRest(t *testing.T) {
	t.Parallel()
	c := ownPool(t, 3)
	c.guard(c.needsApproval() + ", canary: {soak: 1h}")
	target := c.write("motd", "a")
	canary := mco.Schedule(c.live(), c.nodes(), target, "").Waves[0][0]

	t.Log("Git widens maxUnavailable while the canary waits for room. That counts from the canary's end.")
	blocker := &corev1.Node{ObjectMeta: named(mco.Schedule(c.live(), c.nodes(), target, "").Waves[2][0])}
	c.Patch(t, blocker, "spec: {unschedulable: true}")
	repair := c.FailUpdates(t, canary, "os")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.approve()
	pool := c.live()
	harness.Await(t, c.Sandbox, pool, "the canary's release", func() bool { return !pool.Spec.Paused })
	c.Patch(t, pool, "spec: {maxUnavailable: 100%}")
	c.reaches(v1alpha1.RolloutCanaryFailed, "the canary "+canary+" is Degraded: failed to update OS")
	c.awaitEvent(c.policyName, "CanaryFailed")
	c.pausedAt(1, target)
	c.Patch(t, blocker, "spec: {unschedulable: false}")
	if pool = c.live(); !pool.Spec.Paused || pool.Spec.MaxUnavailable.String() != "100%" {
		t.Errorf("paused is %t, and maxUnavailable %s", pool.Spec.Paused, pool.Spec.MaxUnavailable)
	}

	t.Log("A repair alone releases nothing. After a new approval the canary soaks, and must stay Ready.")
	repair()
	harness.Await(t, c.Sandbox, pool, "the repair", func() bool { return pool.Status.ReadyMachineCount == 1 })
	c.staysAt(1, target)
	c.reaches(v1alpha1.RolloutCanaryFailed)
	// An approval's time is stored in seconds, so one given in the same second as the first would change nothing.
	first := harness.Get(t, c.Sandbox, &v1alpha1.RolloutApproval{ObjectMeta: named(c.pool.ApprovalName())})
	harness.AwaitSecondAfter(t, first.Spec.At.Time)
	c.approve()
	c.reaches(v1alpha1.RolloutSoaking, canary)
	c.SetNodeReady(t, canary, false)
	c.reaches(v1alpha1.RolloutCanaryFailed, "did not stay Ready")
	c.SetNodeReady(t, canary, true)
	c.staysAt(1, target)

	t.Log("The revert reboots that one node, and so is a rollout of its own.")
	reverted := c.revert("motd")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "1 node reboots")
	c.approve()
	c.finishes(reverted)
}

// The API server's race with the injection of the CA bundle cannot be forced, so a wrong bundle stands in for it.
func (c cluster) writesAWebhookAgainThatDoesNotAnswer() {
	t := c.t
	c.Operator.Stop(t)
	config := harness.Get(t, c.Sandbox, webhook())
	harness.Must(t, c.Client.Delete(t.Context(), config))
	harness.Eventually(t, "the pool to lose its label", func() error {
		pool := c.live()
		delete(pool.Labels, rollout.GuardedLabel)
		return c.Client.Update(t.Context(), pool)
	})
	config.ObjectMeta = named(config.Name)
	for i := range config.Webhooks {
		config.Webhooks[i].ClientConfig.CABundle = []byte("no certificate")
	}
	harness.Must(t, c.Client.Create(t.Context(), config))
	mark := harness.Now()
	c.Operator.Start(t)
	harness.Eventually(t, "a reload, and the two writes that repeat it", func() error {
		if writes := c.Operator.Writes(t, mark).On("mutatingwebhookconfigurations"); len(writes) < 3 {
			return fmt.Errorf("the operator wrote:\n%s", writes)
		}
		return nil
	})
}

func newPoolsAndSelectorsAreGuarded(c cluster) {
	t, infra := c.t, c.on(rollout.PoolRef("infra"))
	original := c.live().Spec.Configuration.Name
	c.apply(policyOf(c.policyName, "pools: [worker, infra], requireApproval: true"))
	c.awaitReady("PoolNotFound")
	infra.join(c.nodes()[0].Name)
	c.apply(config("infra", "motd", "infra"))

	t.Log("A pool that the policy names is guarded from its first write.")
	made := harness.Objects(t, customPool("infra"))[0]
	c.awaitGuardedOnCreation(made)
	harness.Must(t, c.Client.Create(t.Context(), made))
	if made.GetLabels()[rollout.GuardedLabel] == "" {
		t.Errorf("it was stored with the labels %v", made.GetLabels())
	}
	target := infra.reaches(v1alpha1.RolloutAwaitingApproval, "1 node reboots").Target
	infra.staysAt(0, target)

	t.Log("A selector that matches nothing ends that rollout, and the way back begins another.")
	c.Patch(t, infra.live(), "spec: {nodeSelector: {matchLabels: {nothing: here}}}")
	infra.finishes(target)
	c.Patch(t, infra.live(), "spec: {nodeSelector: {matchLabels: {nothing: null}}}")
	infra.reaches(v1alpha1.RolloutAwaitingApproval, "1 node reboots")
	infra.staysAt(1, original)
	infra.approve()
	infra.finishes(target)
}

// The test sets the operator to Unmanaged, so it is not parallel.
func TestWhatTheGuardCannotStop(t *testing.T) {
	c := ownPool(t, 2)
	defer c.manage(v1alpha1.Managed)
	name := c.pool.Name() + "-infra"
	infra := c.on(rollout.PoolRef(name))
	c.apply(customPool(name))
	c.apply(config(name, "motd", "infra"))
	worker, pool := c.addWorkers(name, 1)[0], infra.live()
	harness.Await(t, c.Sandbox, pool, "its own config", func() bool {
		return slices.ContainsFunc(pool.Status.Configuration.Source, func(r corev1.ObjectReference) bool {
			return r.Name == "99-"+name+"-motd"
		})
	})
	c.guard(fmt.Sprintf("pools: [%s, %s], requireApproval: true", c.pool.Name(), name))

	t.Log("A node that joins a pool at rest takes its config, as no target has moved.")
	infra.join(worker)
	harness.Eventually(t, "the move", infra.started(1, pool.Spec.Configuration.Name))

	t.Log("A released target goes on while the controller is stopped, and a newer one stays out.")
	repair := c.FailUpdates(t, mco.Schedule(c.live(), c.nodes(), "next", "").Waves[0][0], "hang")
	target := c.write("issue", "a")
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	c.approve()
	harness.Eventually(t, "the first node", c.started(1, target))
	c.manage(v1alpha1.Unmanaged)
	c.setWindow(time.Hour, 2*time.Hour)
	repair()
	harness.Eventually(t, "the second node", c.started(2, target))
	c.pausedAt(0, c.write("issue", "b"))
}

func TestAsTheOperatorLosesItsAccess(t *testing.T) {
	c := start(t, harness.Options{Workers: 2, AllowForbidden: true})
	c.stage("a window ends while configs cannot be read", windowEndsWhileConfigsCannotBeRead)
	c.stage("leaving starts no reboot", leavingStartsNoReboot)
}

func windowEndsWhileConfigsCannotBeRead(c cluster) {
	t := c.t
	c.guard("pools: [worker]")
	repair := c.FailUpdates(t, mco.Schedule(c.live(), c.nodes(), "next", "").Waves[0][0], "hang")
	target := c.write("motd", "a")
	harness.Eventually(t, "the first node", c.started(1, target))

	for _, role := range harness.List(t, c.Sandbox, &rbacv1.ClusterRoleList{}).Items {
		if strings.HasPrefix(role.Name, "daytwo") {
			rules, err := json.Marshal(role.Rules)
			harness.Must(t, err)
			t.Cleanup(func() { c.Patch(t, &role, `{"rules":`+string(rules)+`}`) })
			role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
				return slices.Contains(r.Resources, "machineconfigs")
			})
			harness.Must(t, c.Client.Update(t.Context(), &role))
		}
	}
	c.Operator.Restart(t)
	c.setWindow(time.Hour, 2*time.Hour)
	c.reaches(v1alpha1.RolloutAwaitingWindow, "cannot be read")
	c.pausedAt(1, target)
	repair()
	pool := c.live()
	harness.Await(t, c.Sandbox, pool, "the first node's end", func() bool { return pool.Status.ReadyMachineCount == 1 })
	c.staysAt(1, target)
}

func (c cluster) manage(state v1alpha1.ManagementState) {
	c.t.Helper()
	config := operatorConfig()
	c.Patch(c.t, config, "spec: {managementState: "+string(state)+"}")
	harness.Await(c.t, c.Sandbox, config, "to be "+string(state), func() bool {
		return len(config.Status.Features) > 0 &&
			(config.Status.Features[0].State == v1alpha1.FeatureRunning) == (state == v1alpha1.Managed)
	})
}

// The test edits the ClusterVersion and sets the operator to Unmanaged, so it is not parallel.
func TestAnUpgradeIsNotHeldUp(t *testing.T) {
	c := ownPool(t, 1)
	defer c.manage(v1alpha1.Managed)
	master := c.on(rollout.PoolRef(mco.Master))
	c.guard("pools: [master, " + c.pool.Name() + "], requireApproval: true")
	held, workers := master.write("motd", "a"), c.write("motd", "a")
	master.reaches(v1alpha1.RolloutAwaitingApproval)

	version := harness.Get(t, c.Sandbox, &configv1.ClusterVersion{ObjectMeta: named("version")})
	history, err := json.Marshal(version.Status.History)
	harness.Must(t, err)
	defer c.PatchStatus(t, version, `{"status":{"history":`+string(history)+`}}`)
	version.Status.History = slices.Insert(version.Status.History, 0,
		configv1.UpdateHistory{
			State: configv1.PartialUpdate, Version: "4.21.9", Image: "release", StartedTime: metav1.Now(),
		})
	harness.Must(t, c.Client.Status().Update(t.Context(), version))
	master.finishes(held)

	t.Log("Admission alone is enough for that. Paused workers hold no upgrade up, so they still wait.")
	c.manage(v1alpha1.Unmanaged)
	next := master.write("motd", "b")
	harness.Eventually(t, "the control plane", master.started(len(master.nodes()), next))
	c.pausedAt(0, workers)

	t.Log("Nor does the control plane stop if the last policy goes half way through.")
	c.manage(v1alpha1.Managed)
	master.finishes(next)
	var repairs []func()
	for _, node := range master.nodes() {
		repairs = append(repairs, c.FailUpdates(t, node.Name, "hang"))
	}
	last := master.write("motd", "c")
	harness.Eventually(t, "its first node", master.started(1, last))
	harness.Must(t, c.Client.DeleteAllOf(t.Context(), &v1alpha1.RolloutPolicy{}))
	harness.AwaitGone(t, c.Sandbox, webhook())
	pool := master.live()
	harness.Await(t, c.Sandbox, pool, "to be let go", func() bool { return !rollout.Guarded(pool) })
	for _, repair := range repairs {
		repair()
	}
	master.finishes(last)
}

func leavingStartsNoReboot(c cluster) {
	t := c.t
	master := c.on(rollout.PoolRef(mco.Master))
	const spec = "pools: [master, worker], requireApproval: true"
	c.guard(spec)
	target := c.write("issue", "a")
	c.reaches(v1alpha1.RolloutAwaitingApproval, "2 nodes reboot")
	left := func() {
		t.Helper()
		harness.AwaitGone(t, c.Sandbox, webhook())
		pool, idle := c.live(), master.live()
		harness.Await(t, c.Sandbox, pool, "to be left paused", func() bool {
			return rollout.LeftPaused(pool) && len(pool.Annotations) == 1
		})
		harness.Await(t, c.Sandbox, idle, "to be as it was", func() bool {
			return !rollout.Guarded(idle) && !idle.Spec.Paused && len(idle.Annotations) == 0
		})
		c.pausedAt(0, target)
	}

	harness.Must(t, c.Client.Delete(t.Context(), c.policy()))
	left()
	c.Operator.AwaitReconcile(t, rollout.Feature, operatorConfig())
	c.pausedAt(0, target)
	c.awaitEvent("worker", "LeftPaused")
	wantText(t, c.Run(t, "status").Stdout, "LeftPaused", rollout.ResumeCommand("worker"))

	t.Log("A new policy takes over that pause. The state Removed has the same effect as deleting the policy.")
	c.guard(spec)
	c.reaches(v1alpha1.RolloutAwaitingApproval)
	if !rollout.PausedByGuard(c.live()) {
		t.Fatalf("the pool has %v", c.live().Annotations)
	}
	c.manage(v1alpha1.Removed)
	left()

	t.Log("After an uninstall without that state, the garbage collector deletes the webhook.")
	c.manage(v1alpha1.Managed)
	pool := c.live()
	harness.Await(t, c.Sandbox, pool, "to be guarded again", func() bool { return rollout.Guarded(pool) })
	c.Operator.Stop(t)
	installed, err := source.Load(t.Context(), os.DirFS(harness.Root()), "deploy")
	harness.Must(t, err)
	for _, obj := range installed {
		harness.Must(t, client.IgnoreNotFound(c.Client.Delete(t.Context(), obj.Unstructured)))
	}
	harness.AwaitGone(t, c.Sandbox, webhook())
	c.pausedAt(0, target)
	harness.Eventually(t, "the unpause", func() error { return c.tryPatch(`{"spec":{"paused":false}}`) })
	harness.Eventually(t, "the rollout", c.started(2, target))
}
