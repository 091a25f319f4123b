package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

// world plays the API server, the MCO and the controller on a clock of its own, a minute at a time.
type world struct {
	t        *testing.T
	state    *cluster.State
	approval *v1alpha1.RolloutApproval
	record   rollout.Record
	now      time.Time
	nodeTime time.Duration
	// busy holds when each updating node is done, and starts when each started.
	busy   map[string]time.Time
	starts []time.Time
	// assessments spares the parsing.
	assessments map[string]guard.Assessment
}

// newWorld begins on Tuesday 23 March 2027, five days before the clocks of Zurich go forward.
func newWorld(t *testing.T, workers int, spec string) *world {
	w := &world{
		t: t, state: plantest.Cluster{Workers: workers}.State(t), now: time.Date(2027, 3, 23, 11, 0, 0, 0, time.UTC),
		nodeTime: 25 * time.Minute, busy: map[string]time.Time{}, assessments: map[string]guard.Assessment{},
	}
	w.state.RolloutPolicies = []v1alpha1.RolloutPolicy{
		mctest.Parse[v1alpha1.RolloutPolicy]("{metadata: {name: p}, spec: {pools: [worker], " + spec + "}}"),
	}
	w.store(guard.Adopt(w.pool(), w.nodes(), w.now), true)
	return w
}

func (w *world) pool() *mcfgv1.MachineConfigPool { return plantest.Pool(w.state, mco.Worker) }

func (w *world) nodes() []corev1.Node { return w.state.Nodes[1:] }

func (w *world) status() v1alpha1.GuardedPool { return w.state.RolloutPolicies[0].Status.Pools[0] }

func (w *world) store(pool *mcfgv1.MachineConfigPool, byGuard bool) {
	admitted := guard.Admit(guard.PoolWrite{Old: w.pool(), New: pool, ByGuard: byGuard, Now: w.now})
	if !equality.Semantic.DeepEqual(admitted.Spec, w.pool().Spec) {
		admitted.Generation++
	}
	*w.pool() = *admitted
}

func (w *world) change(spec string) { w.render(mctest.Config("99-change", spec)) }

func (w *world) render(config mcfgv1.MachineConfig) {
	w.state.MachineConfigs = append(slices.DeleteFunc(w.state.MachineConfigs, func(c mcfgv1.MachineConfig) bool {
		return c.Name == config.Name
	}), config)
	next := mctest.Render(w.t, mctest.Version("4.21"), w.state.MachineConfigs)
	w.state.MachineConfigs = append(w.state.MachineConfigs, next.MachineConfig())
	pool := w.pool().DeepCopy()
	pool.Spec.Configuration.Name = next.Name
	w.store(pool, false)
	w.pass(time.Minute)
}

func (w *world) approve() {
	w.approval = &v1alpha1.RolloutApproval{
		Spec: v1alpha1.RolloutApprovalSpec{
			Rollout: w.status().Rollout, Target: w.status().Target, Allows: w.status().Needs,
		},
	}
	w.approval.Generation, w.approval.Spec.At = w.now.Unix(), metav1.NewTime(w.now)
}

func (w *world) assessment() guard.Assessment {
	starts := guard.StartConfigs(w.pool(), w.nodes())
	key := fmt.Sprint(w.pool().Spec.Configuration.Name, starts)
	if _, known := w.assessments[key]; !known {
		w.assessments[key] = guard.Assess(w.state, w.pool(), starts)
	}
	return w.assessments[key]
}

func (w *world) reconcile() guard.Verdict {
	rules, _ := guard.RulesFor(w.state.RolloutPolicies, rollout.PoolRef(mco.Worker))
	verdict, pool := guard.DecidePool(guard.PoolCase{
		Rules: rules, Pool: w.pool(), Nodes: w.nodes(), Assessment: w.assessment(), Approval: w.approval,
		Record: w.record, Now: w.now,
	})
	for i := range w.state.RolloutPolicies {
		w.state.RolloutPolicies[i].Status.Pools = []v1alpha1.GuardedPool{verdict.Status}
	}
	if verdict.Bound != nil {
		w.approval = verdict.Bound
	}
	w.store(pool, true)
	w.record = guard.Track(w.record, guard.PoolObservation{
		Pool: w.pool(), Nodes: w.nodes(), Assessment: w.assessment(), Now: w.now,
	})
	return verdict
}

func (w *world) syncNodes() {
	target := w.pool().Spec.Configuration.Name
	for _, node := range w.nodes() {
		if done, busy := w.busy[node.Name]; busy && !w.now.Before(done) {
			node.Annotations[mco.CurrentConfigAnnotation] = node.Annotations[mco.DesiredConfigAnnotation]
			delete(w.busy, node.Name)
		}
	}
	start := mco.Schedule(w.pool(), w.nodes(), target, "").Start
	for _, node := range w.nodes() {
		if slices.Contains(start, node.Name) {
			node.Annotations[mco.DesiredConfigAnnotation], w.busy[node.Name], w.starts =
				target, w.now.Add(w.nodeTime), append(w.starts, w.now)
		}
	}
	w.pool().Status.ObservedGeneration = w.pool().Generation
}

// pass skips ahead only as far as the verdict says that nothing will change.
func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		var verdict guard.Verdict
		for range 3 {
			verdict = w.reconcile()
			w.syncNodes()
		}
		next := end
		if len(w.busy) > 0 {
			next = w.now.Add(time.Minute)
		} else if !verdict.Recheck.IsZero() && verdict.Recheck.Before(end) {
			next = verdict.Recheck
		}
		if !next.After(w.now) {
			w.t.Fatalf("at %s it asks to be called at %s", w.now, next)
		}
		w.now = next
	}
}

func (w *world) want(state v1alpha1.RolloutState, started int, text string) {
	w.t.Helper()
	if s := w.status(); s.State != state || len(w.starts) != started || !strings.Contains(s.Message, text) {
		w.t.Fatalf("%d nodes have started and the status is %+v; want %d, %s and %q", len(w.starts), s,
			started, state, text)
	}
}

const (
	reboots = "kernelArguments: [nosmt]"
	week    = 7 * 24 * time.Hour
)

func TestARolloutOverTwoSaturdays(t *testing.T) {
	w := newWorld(t, 11, `requireApproval: true, canary: {soak: 30m}, windows: [{days: [Sat], start: "02:00", end: `+
		`"06:00", timeZone: Europe/Zurich}]`)
	w.change(reboots)
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutAwaitingApproval, 0, "11 nodes reboot")
	if want := "11 nodes, about 2 h 20 min; starts Saturday 02:00 and ends in that window"; w.status().Estimate !=
		want {
		t.Errorf("got %q, want %q", w.status().Estimate, want)
	}
	w.approve()
	w.pass(week)
	w.want(v1alpha1.RolloutAwaitingWindow, 8, "3 nodes reboot, from Saturday 3 April 02:00 CEST")
	w.pass(week)
	w.want(v1alpha1.RolloutIdle, 11, "")

	zurich, _ := time.LoadLocation("Europe/Zurich")
	var got []string
	for _, start := range w.starts {
		got = append(got, start.In(zurich).Format("Jan 2 15:04"))
	}
	// The canary shows that a node takes 25 minutes, so none starts at 05:50.
	want := []string{
		"Mar 27 02:00", "Mar 27 02:55", "Mar 27 03:20", "Mar 27 03:45", "Mar 27 04:10", "Mar 27 04:35", "Mar 27 05:00",
		"Mar 27 05:25",
		"Apr 3 02:00", "Apr 3 02:25", "Apr 3 02:50",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("starts (-want +got):\n%s", diff)
	}
	if r := w.record.Rollouts; len(r) != 1 || len(r[0].Nodes) != 11 || r[0].Ended.IsZero() || r[0].Superseded {
		t.Errorf("recorded %+v", r)
	}
}

func TestExactlySoManyCanariesStart(t *testing.T) {
	for canaries := 1; canaries <= 5; canaries++ {
		for limit := 1; limit <= 5; limit++ {
			for cordoned := range min(limit, 2) {
				w := newWorld(t, 9, fmt.Sprintf("canary: {nodes: %d, soak: 24h}", canaries))
				w.pool().Spec.MaxUnavailable, w.nodes()[0].Spec.Unschedulable = new(intstr.FromInt(limit)), cordoned > 0
				w.change(reboots)
				if first := min(canaries, limit-cordoned); len(w.starts) != first {
					t.Errorf("%d canaries, %d at a time, %d cordoned: %d started at once", canaries, limit, cordoned,
						len(w.starts))
				}
				w.pass(12 * time.Hour)
				w.want(v1alpha1.RolloutSoaking, canaries, "")
			}
		}
	}
}

func TestWaysForACanaryToFail(t *testing.T) {
	for want, harm := range map[string]func(*world){
		"is gone from the pool": func(w *world) {
			w.state.Nodes, w.busy = slices.Delete(w.state.Nodes, 1, 2), map[string]time.Time{}
		},
		"not done and Ready after 90": func(w *world) { w.busy["worker-0"] = w.now.Add(3 * time.Hour) },
		"was not Ready for a part of its soak": func(w *world) {
			w.pass(30 * time.Minute)
			w.nodes()[0].Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now)
		},
		"is Degraded: cannot pull from http://": func(w *world) {
			w.nodes()[0].Annotations[mco.StateAnnotation] = mco.StateDegraded
			w.nodes()[0].Annotations[mco.ReasonAnnotation] = "cannot pull from http://me:hunter2@proxy\ncontents"
			w.pass(time.Minute)
			w.nodes()[0].Annotations[mco.StateAnnotation] = mco.StateDone
		},
	} {
		w := newWorld(t, 3, "canary: {soak: 1h}")
		w.change(reboots)
		harm(w)
		w.pass(week)
		if w.want(v1alpha1.RolloutCanaryFailed, 1, want); strings.Contains(w.status().Message, "hunter2") {
			t.Errorf("the status leaks: %s", w.status().Message)
		}
		w.approve()
		w.pass(week)
		w.want(v1alpha1.RolloutIdle, 3, "")
	}
}

func TestNodesThatProveNothingAreNoCanaries(t *testing.T) {
	w := newWorld(t, 4, "canary: {nodes: 2, soak: 1h}")
	w.change(reboots)
	born := w.nodes()[0].DeepCopy()
	born.Name, born.CreationTimestamp = "born", metav1.NewTime(w.now)
	born.Annotations[mco.CurrentConfigAnnotation] = w.status().Target
	w.state.Nodes = append(w.state.Nodes, *born)
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutSoaking, 2, "the canaries worker-0 and worker-3 must")

	// On the way back, the two that never left are at the target already.
	w.change("")
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutSoaking, 4, "then 1 node reboots")
}

func TestWhatPassesAtAnyTime(t *testing.T) {
	keys := mctest.Users("{name: core, sshAuthorizedKeys: [k]}")
	for _, tc := range []struct{ limit, change, needs string }{
		{"none", keys, "[]"}, {"none", reboots, "[reboot drain]"}, {"drain", reboots, "[reboot]"},
		{"reboot", reboots, "[]"},
		{"reboot", "fips: true", "[degrade]"},
		{"reboot", mctest.Files(mctest.File(mco.RegistriesConf, "not = toml = at all")), "[degrade]"},
	} {
		w := newWorld(t, 2, "requireApproval: true, maxDisruption: "+tc.limit)
		w.change(tc.change)
		if got := fmt.Sprint(w.status().Needs); got != tc.needs || (len(w.starts) > 0) != (tc.needs == "[]") {
			t.Errorf("%s under %s: it needs %s, and %d nodes started", tc.change, tc.limit, got, len(w.starts))
		}
	}

	w := newWorld(t, 2, "requireApproval: true, maxDisruption: reboot")
	w.nodes()[0].Annotations[mco.DesiredConfigAnnotation], w.nodes()[0].Annotations[mco.CurrentConfigAnnotation] =
		"pruned", "pruned"
	w.change(keys)
	w.want(v1alpha1.RolloutAwaitingApproval, 0, "unknown, as a rendered config is gone")

	w = newWorld(t, 2, "requireApproval: true")
	w.state.LayeredPools = []string{mco.Worker}
	w.change(keys)
	w.want(v1alpha1.RolloutAwaitingApproval, 0, "builds its own image")
}

func TestNothingIsReleasedBeforeTheMCOHasSeenThePause(t *testing.T) {
	w := newWorld(t, 2, "requireApproval: true")
	w.change(reboots)
	w.approve()
	w.pool().Generation++
	if w.reconcile(); !w.pool().Spec.Paused {
		t.Error("the pool was opened")
	}
	w.pass(time.Minute)
	w.want(v1alpha1.RolloutRolling, 1, "")

	// Without its policy, the second node must not follow. A new policy takes the pause up again.
	left := guard.Unguard(w.pool(), w.nodes(), w.assessment(), false)
	if w.store(left, true); !rollout.LeftPaused(w.pool()) {
		t.Fatalf("the pool is left as %s", wordsOf(w.pool()))
	}
	if w.store(guard.Adopt(w.pool(), w.nodes(), w.now), true); !rollout.PausedByGuard(w.pool()) {
		t.Fatalf("the pool is adopted as %s", wordsOf(w.pool()))
	}
	w.pass(time.Hour)
	w.want(v1alpha1.RolloutAwaitingApproval, 1, "1 node reboots")
}

func TestAWorkerPoolsPermitEndsWithTheWindow(t *testing.T) {
	pool := mctest.Parse[v1alpha1.WorkerPool]("{metadata: {name: apps}, status: {revision: r, outdatedReplicas: 3}}")
	policies := []v1alpha1.RolloutPolicy{
		mctest.Parse[v1alpha1.RolloutPolicy](`spec: {workerPools: [apps], windows: [{start: "12:00", end: "13:00"}]}`),
	}
	decide := func(minute time.Duration) {
		rules, _ := guard.RulesFor(policies, rollout.WorkerPoolRef("apps"))
		policies[0].Status.Pools = []v1alpha1.GuardedPool{
			guard.DecideWorkerPool(guard.WorkerPoolCase{
				Rules: rules, Pool: &pool, Now: plantest.Now.Add(minute * time.Minute),
			}).Status,
		}
	}
	// The guard decides at the first minute, and the pool's controller reads that at the second.
	for minutes, want := range map[[2]time.Duration]string{
		{-1, -1}: "false false", {0, 44}: "true true", {0, 46}: "false true", {46, 46}: "false true",
		{0, 56}: "false false", {56, 56}: "false false",
	} {
		decide(minutes[0])
		p := rollout.PermissionFor(rollout.Expire(policies, plantest.Now.Add(minutes[1]*time.Minute)), &pool, "r")
		if got := fmt.Sprint(p.Keep < 3, p.Drains); got != want {
			t.Errorf("at minutes %d: starts and drains are %s, want %s", minutes, got, want)
		}
	}
	if decide(0); rollout.PermissionFor(policies, &pool, "newer").Drains {
		t.Error("the permit holds for a newer revision")
	}
}

func TestTheCanaryOfAMoveIsAStandIn(t *testing.T) {
	pool := mctest.Parse[v1alpha1.WorkerPool](
		"{metadata: {name: apps}, status: {revision: r, movingReplicas: 3, standIns: [new]}}")
	policies := []v1alpha1.RolloutPolicy{
		mctest.Parse[v1alpha1.RolloutPolicy]("spec: {workerPools: [apps], canary: {nodes: 2, soak: 10m}}"),
	}
	var nodes []corev1.Node
	for _, name := range []string{"going", "new"} {
		nodes = append(nodes,
			mctest.Parse[corev1.Node]("{metadata: {name: "+name+
				`}, status: {conditions: [{type: Ready, status: "True"}]}}`))
	}
	for _, step := range []struct {
		minute           time.Duration
		moving, draining int32
		want             string
	}{
		{0, 3, 0, "Canary 2"}, {1, 3, 0, "Canary 2"}, {2, 2, 1, "Canary 2"}, {20, 2, 0, "Soaking none"},
		{25, 2, 1, "Soaking none"}, {31, 2, 0, "Rolling 0"},
	} {
		pool.Status.MovingReplicas, pool.Status.DrainingReplicas = step.moving, step.draining
		rules, _ := guard.RulesFor(policies, rollout.WorkerPoolRef("apps"))
		status := guard.DecideWorkerPool(guard.WorkerPoolCase{
			Rules: rules, Pool: &pool, Nodes: nodes, Now: plantest.Now.Add(step.minute * time.Minute),
		}).Status
		policies[0].Status.Pools = []v1alpha1.GuardedPool{status}
		keep := "none"
		if status.Permit != nil {
			keep = fmt.Sprint(status.Permit.Keep)
		}
		if got := fmt.Sprintf("%s %s", status.State, keep); got != step.want {
			t.Fatalf("at minute %d: %s (%s), want %s", step.minute, got, status.Message, step.want)
		}
	}
	if canaries := policies[0].Status.Pools[0].Canary.Nodes; len(canaries) != 1 || canaries[0].Name != "new" {
		t.Errorf("the canaries were %v", canaries)
	}
}
