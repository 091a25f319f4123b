package workerpool

import (
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// settledPools checks that a restart writes nothing, although the autoscaler and the MCO have edited the MachineSets.
func settledPools(general pool) {
	t, sb := general.t, general.sb
	worker := &machinev1.MachineSet{ObjectMeta: named(harness.InfraName + "-worker-us-east-2a")}
	sb.Patch(t, worker, `metadata: {annotations: {machine.openshift.io/vCPU: "4", machine.openshift.io/memoryMb: `+
		`"16384", machine.openshift.io/GPU: "0"}}`)
	render := pool{t, sb, "render"}.apply(`autoscaling: {min: 0, max: 6}, instanceType: g5.2xlarge,
      labels: {example.com/accelerator: gpu}, taints: [{key: example.com/gpu, effect: NoSchedule}]`)
	const burstSpec = "autoscaling: {min: 3, max: 9}, " + rolling
	burst := pool{t, sb, "burst"}.apply(burstSpec)
	sb.Apply(t, example(t, "gpu.yaml"))
	pool{t, sb, "gpu"}.reaches("NoClusterAutoscaler")
	equal(t, "the level without a ClusterAutoscaler", "problem", strings.ToLower(pool{t, sb, "gpu"}.status().Level))
	sb.Apply(t, harness.ClusterAutoscaler)
	pool{t, sb, "gpu"}.ready()
	likeTheWorkers(render, worker)
	burst.ready()
	equal(t, "the counts at the minimum", []int32{1, 1, 1}, burst.counts())

	scale(t, sb, &burst.sets()[0], 3)
	burst.reaches("Ready", "5 of 5")
	names := burst.names()
	for _, set := range burst.sets() {
		sb.Patch(t, &set, "spec: {template: {spec: {providerSpec: {value: {ami: {id: ami-0bbb}}}}}}")
	}
	burst.apply(burstSpec + ", labels: {a: b}").ready()

	sb.Operator.Stop(t)
	mark := harness.Now()
	sb.Operator.Start(t)
	harness.Eventually(t, "every pool to be looked at", func() error {
		ready, _ := sb.Operator.Metrics(t).Sum("daytwo_workerpool_condition", "condition=Ready")
		return differs(4.0, ready)
	})
	// Pools are reconciled one at a time, so the first reconcile of each is over by then.
	sb.Operator.AwaitReconcile(t, "workerpool", burst.object())
	burst.endsWith(names)
	equal(t, "the writes after a restart", "",
		sb.Operator.Writes(t, mark).On("workerpools", "machinesets", "machines", "nodes", "machineautoscalers").
			String())
	equal(t, "the counts", []int32{3, 1, 1}, burst.counts())
	for _, set := range burst.sets() {
		equal(t, "the image", "ami-0bbb", field(set.Spec.Template.Spec, "ami", "id"))
	}
	equal(t, "the writes to the installer's sets", "", writesToInstallerSets(t, sb))

	burst.apply("replicas: 3").ready()
	equal(t, "the counts without autoscaling", []int32{1, 1, 1}, burst.counts())
	equal(t, "the autoscalers", 0, len(burst.autoscalers()))
}

func likeTheWorkers(p pool, worker *machinev1.MachineSet) {
	t := p.t
	p.ready()
	equal(t, "the counts", []int32{0, 0, 0}, p.counts())
	autoscalers := p.autoscalers()
	for i, set := range p.sets() {
		spec := set.Spec.Template.Spec
		contains(t, field(spec, "subnet"), "private-us-east-2"+string(rune('a'+i)))
		contains(t, fmt.Sprint(spec.Labels, spec.Taints[0].ToString()), "example.com/accelerator:gpu",
			"example.com/gpu:NoSchedule")
		for _, name := range []string{"iamInstanceProfile", "securityGroups"} {
			equal(t, name, field(worker.Spec.Template.Spec, name), field(spec, name))
		}
		if len(set.OwnerReferences) > 0 || set.Annotations["machine.openshift.io/memoryMb"] == "16384" {
			t.Errorf("%s has an owner or the workers' capacity: %v", set.Name, set.ObjectMeta)
		}
		bounds, _, _ := unstructured.NestedMap(autoscalers[i].Object, "spec")
		contains(t, fmt.Sprint(bounds), "maxReplicas:2 minReplicas:0", "name:"+set.Name)
	}
}

func killedRollout(general pool) {
	t, sb := general.t, general.sb
	p := pool{t, sb, "killed"}.apply("replicas: 3, instanceType: m6i.xlarge, " + rolling)
	p.ready()
	p.runWorkload(1)
	p.keepsCapacity(3, 4)
	defer sb.LoseReplies(t, 0.3, 4)()
	mark := harness.Now()
	p.apply("replicas: 3, instanceType: m6i.2xlarge, " + rolling)
	// The rollout has nine writes: three templates, and a release and a deletion for each Machine.
	for _, after := range []int{1, 4, 5, 7} {
		harness.Eventually(t, "the next write", func() error {
			return differs(true, len(sb.Operator.Writes(t, mark).On("machinesets", "machines")) >= after)
		})
		sb.Operator.Kill(t)
	}
	p.ready()
	p.allOfType("m6i.2xlarge")
}
