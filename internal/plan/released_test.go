package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

func autoscalerFile(set string, least int) string {
	return plantest.Document("autoscaling.openshift.io/v1beta1", "MachineAutoscaler",
		"grow, namespace: "+machineapi.Namespace,
		fmt.Sprintf("minReplicas: %d, maxReplicas: 9, scaleTargetRef: {kind: MachineSet, name: %s}", least, set))
}

// scaledTo gives a set the autoscaler of autoscalerFile, which has taken it to a count.
func scaledTo(s *cluster.State, name string, least, count int32) *cluster.State {
	for i := range s.MachineSets {
		if set := &s.MachineSets[i]; set.Name == name {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, "autoscaling.openshift.io/machineautoscaler",
				machineapi.Namespace+"/grow")
			set.Spec.Replicas = &count
		}
	}
	s.MachineAutoscalers = []cluster.MachineAutoscaler{{
		ObjectMeta: metav1.ObjectMeta{Name: "grow", Namespace: machineapi.Namespace},
		Spec: cluster.MachineAutoscalerSpec{
			MinReplicas: least, MaxReplicas: 9, ScaleTargetRef: cluster.ScaleTarget{Kind: "MachineSet", Name: name},
		},
	}}
	return s
}

func budgetFile(spec string) string {
	return plantest.Document("policy/v1", "PodDisruptionBudget", "cart, namespace: shop",
		spec+", selector: {matchLabels: {app: cart}}")
}

// blocked puts a pod on worker-1 that the budget "maxUnavailable: 0" keeps there.
func blocked(t *testing.T, s *cluster.State) *cluster.State {
	s.Pods, s.Budgets =
		[]*corev1.Pod{plantest.Pod("shop", "cart", "worker-1", 0)}, make([]policyv1.PodDisruptionBudget, 1)
	if _, err := plantest.Objects(t, "live.yaml", budgetFile("maxUnavailable: 0"))[0].Into(&s.Budgets[0]); err != nil {
		t.Fatal(err)
	}
	return s
}

// arrived is a cluster that has just been given a config for /etc/chrony.conf, which no node runs yet.
func arrived(t *testing.T, objects string, rendered bool) *cluster.State {
	s := plantest.Cluster{Objects: objects}.State(t)
	config := mctest.Config("50-worker-time", mctest.Files(mctest.File("/etc/chrony.conf", "pool a.example.org\n")))
	config.Labels[mco.RoleLabel] = mco.Worker
	if s.MachineConfigs = append(s.MachineConfigs, config); rendered {
		plantest.Render(t, s)
	}
	return s
}

func TestRemovingAProtectionCountsAsWhatItHeldBack(t *testing.T) {
	pooled := func() *cluster.State { return pooledCluster(t, workerPool("", "replicas: 3")) }
	shrinking := func() *cluster.State {
		s := pooled()
		s.WorkerPools[0].Spec.Replicas = new(int32(0))
		return s
	}
	overScaled := shrinking()
	scaledTo(overScaled, "lab-worker-1", 1, 1)
	unmanaged := shrinking()
	unmanaged.OperatorConfig = &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
	unmanaged.OperatorConfig.Spec.ManagementState = v1alpha1.Unmanaged
	deleting := blocked(t, pooled())
	deleting.Machines[1].DeletionTimestamp = new(metav1.NewTime(plantest.Now))
	// A pool has no finalizer, so while its nodes are removed only its sets tell of it.
	gone, orphaned := blocked(t, pooled()), blocked(t, pooled())
	gone.WorkerPools, orphaned.WorkerPools = nil, nil
	for i, step := range workerpool.OrphanedSetsOf(gone, pooled().WorkerPools[0].Name).StartDeletion() {
		gone.MachineSets[i].Annotations = step.After.GetAnnotations()
	}
	leaving := blocked(t,
		pooledCluster(t,
			workerPool(`, annotations: {daytwo.dev/confirm-delete: "true"}`, "replicas: 3, deletionPolicy: Delete")))
	leaving.WorkerPools[0].DeletionTimestamp = new(metav1.NewTime(plantest.Now))
	paused := arrived(t, "", false)
	plantest.Pool(paused, mco.Worker).Spec.Paused = true
	backlog := arrived(t, "", true)
	plantest.Pool(backlog, mco.Worker).Spec.Paused = true
	handingOver := newSetCluster(t)
	handingOver.fill(handingOver.AddReplacementSet("new", "a", 0), 3, installerSpec)
	handingOver.MachineConfigPools = mco.StockPools()
	installers := handingOver.MachineSets[0].Name
	scaledTo(&handingOver.State, installers, 1, 1)
	strict, noPolicy := budgetFile("maxUnavailable: 0"), plantest.Policy("")

	for name, tc := range map[string]struct {
		state       *cluster.State
		base, files string
		want        string
	}{
		"an autoscaler leaves a pool's set": {overScaled, autoscalerFile("lab-worker-1", 1), "", "drain delete"},
		"and the pool wants what it has": {
			scaledTo(pooled(), "lab-worker-1", 1, 1), autoscalerFile("lab-worker-1", 1), "", "",
		},
		"an autoscaler leaves an installer's set": {
			&handingOver.State, autoscalerFile(installers, 1), "", "drain delete",
		},
		"an autoscaler's minimum falls": {
			scaledTo(pooled(), "lab-worker-1", 1, 1), "", autoscalerFile("lab-worker-1", 0), "drain delete",
		},
		"an autoscaler's minimum rises": {
			scaledTo(pooled(), "lab-worker-1", 0, 3), "", autoscalerFile("lab-worker-1", 1), "",
		},
		"the operator is managed again": {
			unmanaged, "",
			plantest.Document("daytwo.dev/v1alpha1", "OperatorConfig", "cluster", "managementState: Managed"),
			"drain delete",
		},

		"a budget that blocks a rollout goes": {blocked(t, arrived(t, "", true)), strict, "", "reboot drain"},
		"it is relaxed": {
			blocked(t, arrived(t, "", true)), strict, budgetFile("maxUnavailable: 1"), "reboot drain",
		},
		"it stays as strict": {
			blocked(t, arrived(t, "", true)), strict, budgetFile("minAvailable: 1"), "",
		},
		"a budget goes and the rollout drains none": {blocked(t, arrived(t, chronyPolicy, true)), strict, "", ""},
		"a budget goes and nothing waits":           {blocked(t, pooled()), strict, "", ""},
		"a budget that blocks a pool goes":          {blocked(t, shrinking()), strict, "", "drain delete"},
		"a budget that blocks a pool's end goes":    {leaving, strict, "", "drain delete"},
		"the same once the pool is gone":            {gone, strict, "", "drain delete"},
		"a pool that is gone has kept its nodes":    {orphaned, strict, "", ""},
		"a budget that blocks a deletion goes":      {deleting, strict, "", "drain delete"},

		"a policy goes during its rollout": {
			arrived(t, chronyPolicy, true), chronyPolicy, noPolicy, "reboot drain",
		},
		"a policy goes before the pool renders": {
			arrived(t, chronyPolicy, false), chronyPolicy, noPolicy, "reboot drain",
		},
		"a policy goes together with its config": {
			arrived(t, chronyPolicy, true), chronyPolicy + chrony, noPolicy, "reboot drain",
		},
		"a policy goes after its rollout": {
			plantest.Cluster{Objects: chronyPolicy + chrony}.State(t), chronyPolicy, noPolicy, "",
		},
		"a pause ends before the pool renders": {
			paused, "", plantest.PoolWith(mco.Worker, "paused: false"), "reboot drain",
		},

		"a revert comes before the pool renders": {arrived(t, "", false), chrony, "", "reboot drain"},
		"a revert comes before a node starts":    {arrived(t, "", true), chrony, "", "reboot drain"},
		"and the way back is under a policy":     {arrived(t, chronyPolicy, true), chrony, "", ""},
		"a backlog is reverted during the pause": {backlog, chrony, "", ""},
		"a backlog is reverted as the pause ends": {
			backlog, chrony, plantest.PoolWith(mco.Worker, "paused: false"), "reboot drain",
		},
		"something else changes during a rollout": {arrived(t, "", true), "", autoscalerFile("none", 1), ""},

		"a pool with nodes goes": {
			plantest.Cluster{Objects: infraPool, Roles: map[string]string{"worker-1": "infra"}}.State(t), infraPool,
			"", "degrade",
		},
		"an empty pool goes": {plantest.Cluster{Objects: infraPool}.State(t), infraPool, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := plan.Input{
				State: tc.state, Base: plantest.Objects(t, "old.yaml", tc.base),
				Objects: plantest.Objects(t, "new.yaml", tc.files),
			}
			if in.HasBase, in.Now = true, plantest.Now; tc.state == &handingOver.State {
				in.Now = handingOver.now
			}
			p := plan.Make(in)
			if got := strings.Trim(fmt.Sprint(p.Disruptions()), "[]"); got != tc.want {
				t.Errorf("got %q, want %q:\n%s", got, tc.want, textOf(t, p))
			}
			checkVerdict(t, p)
		})
	}
}

// checkVerdict reads the details as a user does, and requires the verdict and the disruptions to say no less.
func checkVerdict(t *testing.T, p plan.Plan) {
	t.Helper()
	require := func(applies bool, kind plan.Disruption, words ...string) {
		t.Helper()
		says := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(p.Verdict, word) })
		if applies && (!says || !slices.Contains(p.Disruptions(), kind)) {
			t.Errorf("the details tell of %s, and the disruptions are %v:\n%s", kind, p.Disruptions(), textOf(t, p))
		}
	}
	for _, pool := range p.Pools {
		for _, update := range pool.Updates {
			require(update.Reboot && len(update.Nodes) > 0, plan.Reboot, "reboot", "stalls")
			require(update.Drain && len(update.Nodes) > 0, plan.Drain, "drain", "reboot", "stalls")
		}
		require(pool.Reason != "", plan.Degrade, "degrade", "blocks", "stalls")
	}
	for _, set := range p.MachineSets {
		require(set.Delete > 0, plan.Delete, "deleted")
	}
	require(len(p.Unknown) > 0, plan.Unknown, "unknown")
	for _, note := range p.Warnings {
		says := func(words ...string) bool {
			return note.Harmful && slices.ContainsFunc(words, func(word string) bool {
				return strings.Contains(note.Message, word)
			})
		}
		require(says("degrade", "not come back", "no updates", "no more updates"), plan.Degrade, "degrade", "stalls",
			"come back", "without a pool")
		require(says("now reboots"), plan.Reboot, "reboot")
		if note.Harmful && strings.HasPrefix(p.Verdict, quiet) {
			t.Errorf("the verdict is %q, in spite of: %s", p.Verdict, note)
		}
	}
	if len(p.Disruptions()) > 0 && strings.HasPrefix(p.Verdict, quiet) {
		t.Errorf("the verdict is %q, in spite of %v", p.Verdict, p.Disruptions())
	}
}

func TestNoVerdictIsMilderThanItsDetails(t *testing.T) {
	codes := map[string]bool{}
	forAll(t, func(t *testing.T, r *rand.Rand, in plan.Input) {
		in.Objects = append(in.Objects, plantest.Objects(t, "more.yaml", oneOf(r, "", "",
			plantest.CustomPool("gpu", "gpu")+plantest.Document("v1", "Node",
				`worker-1, labels: {node-role.kubernetes.io/gpu: ""}`, ""),
			plantest.Document("v1", "Node", "worker-0", "taints: [{key: t, effect: NoExecute}]"),
			plantest.PoolWith(mco.Worker, "nodeSelector: {matchLabels: {none: none}}"),
		))...)
		p := plan.Make(in)
		checkVerdict(t, p)
		for _, code := range p.WarningCodes {
			codes[code] = true
		}
	})
	for _, code := range []string{"PoolDeleted", "NoPool", "NoExecute"} {
		if !codes[code] {
			t.Errorf("no draw gave the warning %s", code)
		}
	}
}

func TestAHarmOfNoKnownKindIsUnknown(t *testing.T) {
	p := plan.Plan{Warnings: []plan.Note{{Code: "New", Harmful: true}}}
	if got := p.Disruptions(); !slices.Equal(got, []plan.Disruption{plan.Unknown}) {
		t.Errorf("got %v", got)
	}
}
