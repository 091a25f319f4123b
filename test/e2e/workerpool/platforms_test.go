package workerpool

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// installerSets returns the sets of a new sandbox, by name.
func installerSets(t *testing.T, sb *harness.Sandbox) []machinev1.MachineSet {
	t.Helper()
	return harness.List(t, sb, &machinev1.MachineSetList{}).Items
}

// A sandbox is costly, so each platform's is reused for scenarios that cannot run beside other tests.
func TestOneFileOnEveryPlatform(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		options harness.Options
		more    []func(pool)
	}{
		"aws installed at 4.14": {
			harness.Options{InstalledVersion: "4.14"},
			[]func(pool){settledPools, killedRollout, outlivesTheInstallersSets},
		},
		"aws installed at 4.18": {
			harness.Options{InstalledVersion: "4.18", OperatorArgs: everyFeature},
			[]func(pool){runsOnArm("m7g.xlarge"), retiresTheInstallersSets, outlastsDeadNodes},
		},
		"azure": {
			harness.Options{Platform: "azure"}, []func(pool){adoptsEverything, runsOnArm("Standard_D4ps_v5")},
		},
		"gcp": {
			harness.Options{Platform: "gcp"},
			[]func(pool){runsOnArm("t2a-standard-4"), growsTheBootDisk, adoptsWithAnEditedType, uninstalls},
		},
		"vsphere": {
			harness.Options{Platform: "vsphere"},
			[]func(pool){hasNoInstanceType, deletionsWhileAway, shrinksWhilePodsFit},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sb := harness.Start(t, withOperator(tc.options))
			installer := installerSets(t, sb)
			sb.Apply(t, example(t, "general.yaml"))
			p := pool{t, sb, "general"}
			status, sets := p.ready().Status, p.sets()
			equal(t, "the number of sets", len(installer), len(sets))
			for i, set := range sets {
				// That covers subnets, both security groups of newer installs, and Azure's gallery.
				want, got := machineapi.DecodeProviderSpec(installer[i].Spec.Template.Spec),
					machineapi.DecodeProviderSpec(set.Spec.Template.Spec)
				if !got.SameMeaning(want) {
					t.Errorf("%s differs from %s %v", set.Name, installer[i].Name, differs(want, got))
				}
				equal(t, "the name", harness.InfraName+"-general-"+status.Zones[i].Name, set.Name)
				machines := sb.Machines(t, set.Name)
				harness.Await(t, sb, &machines[0], "to run", func() bool {
					return *machines[0].Status.Phase == machinev1.PhaseRunning
				})
			}
			equal(t, "the nodes", 3, len(p.nodes()))
			for _, more := range tc.more {
				more(p)
			}
		})
	}
}

func outlivesTheInstallersSets(p pool) {
	for _, set := range installerSets(p.t, p.sb) {
		if strings.Contains(set.Name, "-worker-") {
			harness.Must(p.t, p.sb.Client.Delete(p.t.Context(), &set))
		}
	}
	lost := p.sets()[2]
	harness.Must(p.t, p.sb.Client.Delete(p.t.Context(), &lost))
	p.apply("replicas: 6").ready()
	equal(p.t, "the counts", []int32{2, 2, 2}, p.counts())

	later := pool{p.t, p.sb, "later"}.apply("replicas: 3")
	later.ready()
	equal(p.t, "the counts of a pool made afterwards", []int32{1, 1, 1}, later.counts())
}

func retiresTheInstallersSets(p pool) {
	contains(p.t, field(p.sets()[0].Spec.Template.Spec, "securityGroups"), harness.InfraName+"-node",
		harness.InfraName+"-lb")
	p.sb.BackdateInstall(p.t, 400*24*time.Hour)
	names := p.names()
	equal(p.t, "the workers under Keep", 6, len(p.sb.Workers(p.t)))
	p.apply("replicas: 3, installerSets: Retire")
	harness.Eventually(p.t, "the installer's workers to go", func() error { return differs(3, len(p.sb.Workers(p.t))) })
	equal(p.t, "the pool's Machines", names, p.names())
}

// adoptsEverything adopts the installer's MachineSets, which have uneven sizes, and one that a user made.
func adoptsEverything(p pool) {
	t, sb := p.t, p.sb
	sets := installerSets(t, sb)
	last := &sets[len(sets)-1]
	sb.Patch(t, last, "spec: {replicas: 3}")
	storage := last.DeepCopy()
	storage.ObjectMeta, storage.Spec.Replicas = named("storage"), nil
	storage.Annotations = map[string]string{"daytwo.dev/installer-set": "false"}
	storage.Spec.Selector.MatchLabels[machineapi.SetLabel], storage.Spec.Template.Labels[machineapi.SetLabel] =
		"storage", "storage"
	storage.Spec.Template.Spec.Labels, storage.Spec.DeletePolicy =
		map[string]string{"example.com/storage": ""}, "Oldest"
	harness.Must(t, sb.Client.Create(t.Context(), storage))
	harness.Eventually(t, "the new workers", func() error { return differs(9, len(sb.Workers(t))) })

	specs := func() map[string]*runtime.RawExtension {
		specs := map[string]*runtime.RawExtension{}
		for _, set := range installerSets(t, sb) {
			specs[fmt.Sprint(set.Name, " x", *set.Spec.Replicas)] = set.Spec.Template.Spec.ProviderSpec.Value
		}
		return specs
	}
	machines, before := allMachines(t, sb), specs()
	result := sb.Run(t, "adopt").Expect(t, 0)
	contains(t, result.Stderr, "belongs to WorkerPool general", "uneven", "deletePolicy")
	equal(t, "the pools", 2, len(harness.Objects(t, result.Stdout)))
	contains(t, sb.Run(t, "adopt", "-o", "json").Expect(t, 0).Stdout, `"kind": "List"`, `"installerSets": "Adopt"`)

	// A rollout would show any Machine that was not stamped as current.
	sb.Apply(t, strings.ReplaceAll(result.Stdout, "\nspec:\n", "\nspec:\n  rollout: {strategy: RollingUpdate}\n"))
	equal(t, "the adopted workers", 5, int(pool{t, sb, "worker"}.ready().Status.ReadyReplicas))
	equal(t, "the adopted storage nodes", 1, int(pool{t, sb, "storage"}.ready().Status.ReadyReplicas))
	equal(t, "the Machines", machines, allMachines(t, sb))
	equal(t, "the counts and provider specs", before, specs())
}

func growsTheBootDisk(p pool) {
	_, image := machineapi.DecodeProviderSpec(p.sets()[0].Spec.Template.Spec).Image()
	status := p.apply(
		"replicas: 3, providerSpec: {disks: [{boot: true, autoDelete: true, sizeGb: 256, type: pd-ssd}]}").
		ready().Status
	contains(p.t, field(p.sets()[0].Spec.Template.Spec, "disks"), "sizeGb:256", "image:"+image)
	equal(p.t, "the outdated Machines", 3, int(status.OutdatedReplicas))
}

func hasNoInstanceType(p pool) {
	names := p.names()
	p.apply("replicas: 3, instanceType: m6i.xlarge, rollout: {strategy: RollingUpdate}").reaches("UnsupportedField",
		"instanceType", "numCPUs")
	p.apply("replicas: 3, providerSpec: {vmSize: large}").reaches("Ready", `unknown field "vmSize"`)
	equal(p.t, "the Machines", names, p.names())
}

func runsOnArm(instanceType string) func(pool) {
	return func(general pool) {
		p := pool{general.t, general.sb, "arm"}
		// The taint keeps the pods of later scenarios off its node.
		spec := "instanceType: " + instanceType + ", taints: [{key: arm, effect: NoSchedule}], replicas: "
		equal(p.t, "the planned Machines", 1, p.plan(spec + "1").MachineSets[0].Create)
		p.apply(spec + "1").ready()
		equal(p.t, "the architecture", "arm64", p.nodes()[0].Labels["kubernetes.io/arch"])
		p.apply(spec + "0").ready()
	}
}

func adoptsWithAnEditedType(general pool) {
	t, sb := general.t, general.sb
	adopted := sb.Run(t, "adopt").Expect(t, 0).Stdout
	var before string
	for _, set := range installerSets(t, sb) {
		if strings.Contains(set.Name, "-worker-") {
			before = field(set.Spec.Template.Spec, "machineType")
		}
	}
	sb.Apply(t, strings.Replace(adopted, before, "n2-standard-16", 1))
	p := pool{t, sb, "worker"}
	equal(t, "the outdated Machines", 3, int(p.ready().Status.OutdatedReplicas))
	sb.Apply(t, adopted)
	equal(t, "the outdated Machines without the edit", 0, int(p.ready().Status.OutdatedReplicas))
}

// outlastsDeadNodes cannot use the shared sandbox, as a NotReady node counts against the worker MachineConfigPool.
func outlastsDeadNodes(general pool) {
	t, sb := general.t, general.sb
	p := pool{t, sb, "ailing"}.apply("replicas: 3, " + rolling)
	p.ready()
	machines := p.machines()
	sb.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: bare},
  spec: {nodeName: %s, containers: [{name: a, image: a}]}}`, machines[0].Status.NodeRef.Name),
		harness.InNamespace(sb.Namespace(t)))
	sb.FailMachine(t, machines[0].Name)
	sb.SetNodeReady(t, machines[1].Status.NodeRef.Name, false)

	other := pool{t, sb, "other"}.apply("replicas: 1, " + rolling)
	other.ready()
	other.apply("replicas: 1, instanceType: m6i.2xlarge, " + rolling).ready()
	p.apply("replicas: 3, zones: [us-east-2a, us-east-2b], instanceType: m6i.2xlarge, " + rolling).ready()
	p.allOfType("m6i.2xlarge")
}

func TestARO(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, withOperator(harness.Options{Platform: "azure", Workers: 2, OperatorStopped: true}))
	sb.Define(t, cluster.AROClusters)
	sb.Apply(t, `{apiVersion: aro.openshift.io/v1alpha1, kind: Cluster, metadata: {name: cluster},
  spec: {operatorflags: {aro.machineset.enabled: "true"}}}`)
	for _, set := range installerSets(t, sb) {
		sb.Patch(t, &set, "metadata: {labels: {"+machineapi.RoleLabel+": worker}}")
	}
	// ARO's operator would scale a set up again at any moment at which this does not hold.
	harness.Invariant(t, sb, "two replicas in the workers' sets", &machinev1.MachineSetList{},
		func(sets *machinev1.MachineSetList) error {
			var replicas int32
			for _, set := range sets.Items {
				replicas += *set.Spec.Replicas
			}
			return differs(true, replicas >= 2)
		}, client.MatchingLabels{machineapi.RoleLabel: "worker"})
	sb.Operator.Start(t)

	p := pool{t, sb, "general"}.apply("replicas: 1, instanceType: Standard_D16s_v3, installerSets: Retire")
	config := &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}}
	harness.Await(t, sb, config, "the handover to wait for a second worker", func() bool {
		return config.Status.Handover != nil && config.Status.Handover.Reason == "BelowAROMinimum"
	})
	p.apply("replicas: 2, instanceType: Standard_D16s_v3, installerSets: Retire").ready()
	workers := func() error {
		return differs(p.names(),
			slices.DeleteFunc(allMachines(t, sb), func(name string) bool { return strings.Contains(name, "-master-") }))
	}
	harness.Eventually(t, "the installer's workers to go", workers)
	harness.Await(t, sb, config, "the handover to end", func() bool {
		return config.Status.Handover.Phase == v1alpha1.HandoverPhaseComplete
	})
	sb.AwaitMachineAPI(t)
	harness.Must(t, workers())
}
