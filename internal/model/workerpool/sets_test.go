package workerpool

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) field(zone, path string) string {
	return fmt.Sprint(get(specOf(&w.set(zone).Spec.Template), path))
}

func TestSetNames(t *testing.T) {
	equal(t, "a short name", "lab-abcde-gpu-us-east-2a", SetName(infra, "gpu", "us-east-2a"))
	equal(t, "a name without a zone", "lab-abcde-gpu", SetName(infra, "gpu", ""))
	equal(t, "a failure domain's name", "lab-abcde-gpu-rack-1", SetName(infra, "gpu", "Rack_1"))
	rapid.Check(t, func(t *rapid.T) {
		cluster := rapid.StringMatching(`[a-z]{1,21}-[a-z0-9]{5}`).Draw(t, "infra")
		stem := rapid.StringMatching(`[a-z][-a-z]{0,61}`).Draw(t, "pool")
		zone := rapid.StringMatching(`[a-z][-a-z._]{0,80}`).Draw(t, "zone")
		names := map[string]bool{}
		for _, name := range []string{
			SetName(cluster, stem+"a", zone+"a"), SetName(cluster, stem+"b", zone+"a"),
			SetName(cluster, stem+"a", zone+"b"),
		} {
			if faults := validation.IsDNS1123Label(name + "-abcde"); len(faults) > 0 || names[name] ||
				!strings.HasPrefix(name, cluster+"-") {
				t.Fatalf("%s is taken, lacks the prefix or is invalid: %v", name, faults)
			}
			names[name] = true
		}
	})
}

func TestCounts(t *testing.T) {
	for name, tc := range map[string]struct {
		installer []int
		specs     []string
		want      []int
	}{
		"earlier zones get the remainder": {[]int{1, 1, 1}, []string{"{replicas: 5}"}, []int{2, 2, 1}},
		"the remainder stays where it is": {
			[]int{1, 1, 1}, []string{"{replicas: 4, zones: [r-b, r-c]}", "{replicas: 4}"}, []int{1, 2, 1},
		},
		"no size gives one in each zone":     {[]int{1, 1, 1}, []string{"{}"}, []int{1, 1, 1}},
		"dropping replicas keeps the counts": {[]int{1, 1, 1}, []string{"{replicas: 5}", "{}"}, []int{2, 2, 1}},
		"a higher minimum is reached": {
			[]int{1, 1, 1}, []string{"{autoscaling: {max: 9}}", "{autoscaling: {min: 4, max: 9}}"}, []int{2, 1, 1},
		},
		"a lower minimum removes nothing": {
			[]int{1, 1, 1}, []string{"{autoscaling: {min: 3, max: 9}}", "{autoscaling: {max: 9}}"}, []int{1, 1, 1},
		},
		"a leaving zone hands its count over": {
			[]int{1, 1, 1}, []string{"{replicas: 6}", "{zones: [r-a, r-b]}"}, []int{3, 3},
		},
		"but not past the maximum": {
			[]int{1, 1, 1}, []string{"{replicas: 6}", "{zones: [r-a], autoscaling: {max: 4}}"}, []int{4},
		},
		"adoption keeps uneven counts": {
			[]int{4, 0, 1}, []string{"{replicas: 5, installerSets: Adopt}"}, []int{4, 0, 1},
		},
		"growth then fills the smallest": {
			[]int{4, 0, 1}, []string{"{replicas: 5, installerSets: Adopt}", "{replicas: 8, installerSets: Adopt}"},
			[]int{4, 2, 2},
		},
		"an adopted set is emptied and kept": {
			[]int{1, 1, 1}, []string{"{replicas: 3, installerSets: Adopt}", "{replicas: 3, zones: [r-a, r-b]}"},
			[]int{2, 1, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.installer...)
			for _, spec := range tc.specs {
				w.want(spec).settles(ReasonReady)
			}
			equal(t, "the counts", tc.want, w.counts())
		})
	}
}

func TestOthersCountsStay(t *testing.T) {
	w := newWorld(t, 1, 1, 1).want("{autoscaling: {min: 3, max: 9}}")
	w.settles(ReasonReady)
	w.scaleSet(w.set("r-a").Name, 0)
	w.settles(ReasonReady)
	equal(t, "the counts under the pool's autoscalers", []int{0, 1, 1}, w.counts())

	w.autoscalers["theirs"] = &cluster.MachineAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "theirs"},
		Spec: cluster.MachineAutoscalerSpec{
			MaxReplicas: 5, ScaleTargetRef: cluster.ScaleTarget{Name: w.set("r-a").Name},
		},
	}
	w.want("{replicas: 6}").settles(ReasonReady, "MachineAutoscaler theirs")
	equal(t, "the counts under another autoscaler", []int{0, 2, 2}, w.counts())
	equal(t, "the autoscalers", 1, len(w.autoscalers))
}

func TestProblemsWriteNothing(t *testing.T) {
	for spec, want := range map[string]Note{
		"{zones: [r-a, r-z]}": {ReasonUnknownZone, `"r-z"`},
		"{from: gone}":        {ReasonNoSource, "gone"},
		"{adopt: [gone]}":     {ReasonCannotAdopt, "gone"},
		"{adopt: [tokens]}":   {ReasonCannotAdopt, "uses tokens"},
		"{providerSpec: {placement: {availabilityZone: r-a}}}": {
			ReasonUnsupportedField, "spec.zones",
		},
		"{providerSpec: {kind: GCPMachineProviderSpec}}": {
			ReasonUnsupportedField, "AWSMachineProviderConfig",
		},
		"{providerSpec: {deviceIndex: one}}":                                      {ReasonInvalidSpec, "deviceIndex"},
		"{providerSpec: {value: {instanceType: large}}}":                          {ReasonInvalidSpec, `below "value"`},
		"{providerSpec: {keyName: DAYTWO_BOOTIMAGE}}":                             {ReasonInvalidSpec, "boot image"},
		"{providerSpec: {keyName: " + strings.Repeat("x", maxProviderSpec) + "}}": {ReasonInvalidSpec, "32768"},
		"{labels: {daytwo.dev/pool: other}}": {
			ReasonInvalidSpec, "every node gets this label",
		},
		"{replicas: 5001}": {ReasonInvalidSpec, "5000"},
	} {
		t.Run(spec[:min(len(spec), 50)], func(t *testing.T) {
			w := newWorld(t, 1, 1, 1)
			w.addHandMade("tokens", 0, awsSpec("r-a"), func(set *machinev1.MachineSet) {
				set.Annotations = map[string]string{machineapi.EnabledAnnotation: "true"}
			})
			w.want("{replicas: 3}").settles(ReasonReady)
			equal(t, "the steps", 0, len(w.want(spec).decide().Steps))
			w.settles(want.Reason, want.Message)
			equal(t, "the Ready nodes in the status", 3, int(w.pool.Status.ReadyReplicas))
		})
	}
}

func TestCollisionSparesTheSetAndRemovesNothing(t *testing.T) {
	w := newWorld(t, 1, 1, 1).want("{replicas: 2, zones: [r-a, r-b]}")
	w.settles(ReasonReady)
	w.addHandMade(infra+"-p-r-c", 1, awsSpec("r-c"))
	theirs, names := encode(w.set("r-c")), w.names()
	w.want("{replicas: 2, zones: [r-a, r-c]}").settles(ReasonNameCollision, infra+"-p-r-c", "spec.adopt")
	equal(t, "their set", string(theirs), string(encode(w.set("r-c"))))
	equal(t, "the Machines", names, w.names())
}

func TestRecords(t *testing.T) {
	w := newWorld(t, 1).want("{replicas: 1}")
	w.settles(ReasonReady)
	name := w.set("r-a").Name
	w.addHandMade("copy", 2, awsSpec("r-a"), func(set *machinev1.MachineSet) {
		set.Labels, set.Annotations = w.sets[name].Labels, w.sets[name].Annotations
	})
	w.settles(ReasonReady, "1 of 1", "MachineSet copy")
	equal(t, "the sets that a deletion takes", 1, len(OrphanedSetsOf(w.state(), "p").StartDeletion()))
	for text, want := range map[string]string{`{"version":2}`: "newer daytwo", `{"vers`: "damaged"} {
		w.editSet(name, func(set *machinev1.MachineSet) { set.Annotations[RecordAnnotation] = text })
		w.settles(ReasonUnreadableRecord, want)
	}
}

func TestInheritanceIsTakenOnce(t *testing.T) {
	w := newWorld(t, 1, 1).want("{replicas: 2, rollout: {strategy: RollingUpdate}}")
	w.settles(ReasonReady)
	names := w.names()
	w.editSpec(infra+"-worker-r-a", "instanceType", "large")
	w.settles(ReasonReady, "has changed since", v1alpha1.InheritAnnotation)
	equal(t, "the Machines", names, w.names())

	w.pool.Annotations = map[string]string{v1alpha1.InheritAnnotation: "1"}
	w.settles(ReasonReady)
	equal(t, "the types", []string{"large", "small"}, []string{
		typeOf(w.machines[w.names()[0]]), typeOf(w.machines[w.names()[1]]),
	})
}

func TestZoneComesBackWithoutItsSource(t *testing.T) {
	w := newWorld(t, 1, 1).want("{replicas: 2}")
	w.settles(ReasonReady)
	w.removeSet(infra + "-worker-r-b")
	w.want("{replicas: 2, zones: [r-a]}").settles(ReasonReady)
	w.want("{replicas: 2}").settles(ReasonReady)
	equal(t, "the zone", "r-b", w.field("r-b", "placement.availabilityZone"))
}

func TestSetDeletedWithoutItsMachinesTakesThemBack(t *testing.T) {
	w := newWorld(t, 1).want("{autoscaling: {max: 5}}")
	w.settles(ReasonReady)
	w.scaleSet(w.set("r-a").Name, 3)
	w.settles(ReasonReady)
	names := w.names()
	delete(w.sets, w.set("r-a").Name)
	for _, name := range names {
		w.editMachine(name, func(m *machinev1.Machine) { m.OwnerReferences = nil })
	}
	w.settles(ReasonReady)
	equal(t, "the Machines", names, w.names())
}

func TestFromMovesTheSubnetAlong(t *testing.T) {
	for subnet, want := range map[string]string{
		`{filters: [{name: "tag:Name", values: [private-r-a]}]}`: "private-r-b",
		`{filters: [{name: "tag:Name", values: [public-r-a]}]}`:  "public-r-b",
		`{id: subnet-1}`: "",
	} {
		w := newWorld(t, 1, 1)
		w.addHandMade("source", 0,
			"{kind: AWSMachineProviderConfig, instanceType: large, placement: {availabilityZone: r-a}, subnet: "+subnet+
				"}")
		if w.want("{from: source}"); want == "" {
			w.settles(ReasonUnknownZone, "set spec.zones to [r-a]")
			continue
		}
		w.settles(ReasonReady)
		equal(t, "the set in the other zone", "large r-b true", fmt.Sprint(w.field("r-b", "instanceType"), " ",
			w.field("r-b", "placement.availabilityZone"), " ", strings.Contains(w.field("r-b", "subnet"), want)))
	}
}

func TestOtherPlatforms(t *testing.T) {
	for name, tc := range map[string]struct{ installer, pool, reason, zone, path, want string }{
		"OpenStack has flavors": {
			"{kind: OpenstackProviderSpec, flavor: small, availabilityZone: nova}", "{instanceType: large}",
			ReasonReady, "nova", "flavor", "large",
		},
		"IBM Cloud has profiles": {
			"{kind: IBMCloudMachineProviderSpec, profile: small, zone: eu-1}", "{instanceType: large}", ReasonReady,
			"eu-1", "profile", "large",
		},
		"Azure's zones as nodes spell them": {
			`{kind: AzureMachineProviderSpec, location: westus, zone: "2"}`, "{zones: [westus-2], instanceType: large}",
			ReasonReady, "2", "vmSize", "large",
		},
		"an unknown kind is patched": {
			"{kind: NewCloud, size: 1}", "{providerSpec: {net: INFRANAME-net}}", ReasonReady, "", "net", infra + "-net",
		},
		"Nutanix has no types": {
			installer: "{kind: NutanixMachineProviderConfig}", pool: "{instanceType: large}",
			reason: ReasonUnsupportedField,
		},
		"bare metal has no zones": {
			installer: "{kind: BareMetalMachineProviderSpec}", pool: "{zones: [a]}", reason: ReasonUnsupportedField,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			w.addSet(infra+"-worker-0", 1, tc.installer, installed.Add(-time.Minute))
			if w.want(tc.pool).settles(tc.reason); tc.path != "" {
				equal(t, tc.path, tc.want, w.field(tc.zone, tc.path))
			}
		})
	}
}

func TestVSphereGainsFailureDomains(t *testing.T) {
	w := emptyWorld(t)
	w.addSet(infra+"-worker", 2, "{kind: VSphereMachineProviderSpec, workspace: {server: vc, datacenter: dc}}",
		installed.Add(-time.Minute))
	w.want("{replicas: 2}").settles(ReasonReady)
	names := w.names()
	w.rest.Infrastructure.Spec.PlatformSpec.VSphere = &configv1.VSpherePlatformSpec{
		FailureDomains: []configv1.VSpherePlatformFailureDomainSpec{
			{Name: "generated", Server: "vc", Topology: configv1.VSpherePlatformTopology{Datacenter: "dc"}},
		},
	}
	w.settles(ReasonReady)
	equal(t, "the Machines", names, w.names())
	equal(t, "the zone", "generated", w.pool.Status.Zones[0].Name)
}

func TestBootImages(t *testing.T) {
	const managed, unmanaged = "4.21.0", "4.18.0"
	pin := func(image string) string { return "providerSpec: {ami: {id: " + image + "}}" }
	for name, tc := range map[string]struct {
		version, before, moved, after, want string
		outdated                            int32
	}{
		"an updated image stays":                {managed, "", "ami-mco", "labels: {a: b}", "ami-mco", 0},
		"it stays through a change of the spec": {managed, "", "ami-mco", "instanceType: large", "ami-mco", 1},
		"it stays under the token":              {managed, "", "ami-mco", pin("DAYTWO_BOOTIMAGE"), "ami-mco", 0},
		"it stays over the pool's own": {
			managed, pin("ami-own"), "ami-mco", pin("ami-own"), "ami-mco", 0,
		},
		"it stays when the pool's own is taken out": {managed, pin("ami-own"), "ami-mco", "", "ami-mco", 0},
		"it stays after the MCO is opted out":       {unmanaged, "", "ami-mco", "", "ami-mco", 0},
		"a new image of the pool's is rolled out":   {managed, pin("ami-own"), "", pin("ami-new"), "ami-new", 1},
		"an unmanaged image of the pool's is held": {
			unmanaged, pin("ami-own"), "ami-hand", pin("ami-own"), "ami-own", 0,
		},
		"taking that out goes back to the inherited": {unmanaged, pin("ami-own"), "", "", "ami-1", 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.rest.ClusterVersion.Status.Desired.Version = tc.version
			w.want("{" + tc.before + "}").settles(ReasonReady)
			if tc.moved != "" {
				w.editSpec(w.set("r-a").Name, "ami.id", tc.moved)
			}
			w.want("{" + tc.after + "}").settles(ReasonReady)
			equal(t, "the image", tc.want, w.field("r-a", "ami.id"))
			equal(t, "the outdated Machines", tc.outdated, w.pool.Status.OutdatedReplicas)
		})
	}
}

func TestHandEditsAreUndoneButNotTheDefaultersRewrite(t *testing.T) {
	w := newWorld(t, 1).want("{}")
	w.settles(ReasonReady)
	w.editSpec(w.set("r-a").Name, "deviceIndex", int64(0))
	w.tick()
	equal(t, "the steps", 0, len(w.decide().Steps))
	w.editSpec(w.set("r-a").Name, "spotMarketOptions", map[string]any{})
	w.settles(ReasonReady)
	equal(t, "spotMarketOptions", "<nil>", w.field("r-a", "spotMarketOptions"))
}

func TestNullsRemoveFieldsUnlessTheApplierDroppedThem(t *testing.T) {
	w := newWorld(t, 1)
	w.pool.Annotations = map[string]string{
		corev1.LastAppliedConfigAnnotation: `{"spec":{"providerSpec":{"subnet":null}}}`,
	}
	w.want("{}").settles(ReasonReady, "server-side")
	w.want("{providerSpec: {subnet: null}}").settles(ReasonReady)
	equal(t, "the subnet and the warnings", "<nil> []",
		fmt.Sprint(w.field("r-a", "subnet"), " ", w.pool.Status.Warnings))
}

func TestRetireSaysWhenNoHandoverRuns(t *testing.T) {
	restored := &v1alpha1.HandoverStatus{
		MachineSets: []v1alpha1.HandoverSet{{Record: &v1alpha1.HandoverRecord{Restored: true}}},
	}
	for remedy, config := range map[string]*v1alpha1.OperatorConfig{
		"add it to --features": {
			Status: v1alpha1.OperatorConfigStatus{Features: []v1alpha1.FeatureStatus{{Name: "workerpools"}}},
		},
		"mode is Disabled": {
			Spec: v1alpha1.OperatorConfigSpec{Handover: v1alpha1.HandoverSpec{Mode: v1alpha1.HandoverDisabled}},
		},
		"was restored": {Status: v1alpha1.OperatorConfigStatus{Handover: restored}},
	} {
		t.Run(remedy, func(t *testing.T) {
			w := newWorld(t, 1).want("{installerSets: Retire}")
			w.rest.OperatorConfig = config
			w.settles(ReasonReady, "Retire removes none", remedy)
			w.scaleSet(infra+"-worker-r-a", 0)
			equal(t, "the warnings with nothing to retire", 0, len(w.decide().Status.Warnings))
		})
	}
}

func TestTheMCOsUserDataSecretStays(t *testing.T) {
	w := newWorld(t, 1).want("{providerSpec: {userDataSecret: {name: worker-user-data}}}")
	w.settles(ReasonReady)
	w.editSpec(w.set("r-a").Name, userDataField, machineapi.ManagedUserData)
	w.tick()
	decision := w.decide()
	equal(t, "the steps and the outdated Machines", []int{0, 0}, []int{
		len(decision.Steps), int(decision.Status.OutdatedReplicas),
	})
	w.want("{providerSpec: {userDataSecret: {name: own}}}").settles(ReasonReady)
	equal(t, "the Secret after an edit", "own", text(specOf(&w.set("r-a").Spec.Template), userDataField))
}
