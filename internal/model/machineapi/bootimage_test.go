package machineapi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

func TestBootImageToken(t *testing.T) {
	const gcp = "{machineType: n2-standard-4, disks: [{image: data}, {boot: true, sizeGb: "
	for name, tc := range map[string]struct{ spec, stored, want string }{
		"a new set gets the release's image": {"{ami: {id: DAYTWO_BOOTIMAGE}}", "", "{ami: {id: ami-x86}}"},
		"of its own architecture": {
			"{instanceType: c6gn.large, ami: {id: DAYTWO_BOOTIMAGE}}", "",
			"{instanceType: c6gn.large, ami: {id: ami-arm}}",
		},
		"a GPU is no Graviton": {
			"{instanceType: g4dn.xlarge, ami: {id: DAYTWO_BOOTIMAGE}}", "",
			"{instanceType: g4dn.xlarge, ami: {id: ami-x86}}",
		},
		"a stored set keeps its image": {
			"{ami: {id: DAYTWO_BOOTIMAGE}}", "{ami: {id: ami-mco}}", "{ami: {id: ami-mco}}",
		},
		"unless that would not boot": {
			"{instanceType: m7g.large, ami: {id: DAYTWO_BOOTIMAGE}}", "{instanceType: m7i.large, ami: {id: ami-mco}}",
			"{instanceType: m7g.large, ami: {id: ami-arm}}",
		},
		"a stored token is no image": {
			"{ami: {id: DAYTWO_BOOTIMAGE}}", "{ami: {id: DAYTWO_BOOTIMAGE}}", "{ami: {id: ami-x86}}",
		},
		"GCP's boot disk": {
			gcp + "128, image: DAYTWO_BOOTIMAGE}]}", "",
			gcp + "128, image: projects/rhcos-cloud/global/images/rhcos-9}]}",
		},
		"a disk grows under its image": {
			gcp + "256, image: DAYTWO_BOOTIMAGE}]}", gcp + "128, image: new}]}", gcp + "256, image: new}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			set, state := withSpec(t, fileWith(t), tc.spec), awsCluster("4.21.0")
			var stored *unstructured.Unstructured
			if tc.stored != "" {
				stored = withSpec(t, storedWith(t), tc.stored)
			}
			if !ReadsBootImages(set, stored) {
				state = &cluster.State{Infrastructure: state.Infrastructure}
			}
			got := mustResolve(t, state, set, stored)
			if diff := cmp.Diff(parseSpec(t, tc.want), ProviderSpecOf(got.Set)); diff != "" || len(got.Warnings) > 0 {
				t.Errorf("warnings %q, provider spec (-want +got):\n%s", got.Warnings, diff)
			}
		})
	}
}

func TestAnotherArchitectureReachesTheAnnotationThatTheMCOGoesBy(t *testing.T) {
	set := withSpec(t, fileWith(t), "{instanceType: m7g.large, ami: {id: DAYTWO_BOOTIMAGE}}")
	set.SetAnnotations(map[string]string{
		EnabledAnnotation: "true", NodeLabelsAnnotation: "kubernetes.io/arch=amd64,a=b",
	})
	stored := withSpec(t, storedWith(t), "{instanceType: m7i.large, ami: {id: ami-mco}}")
	got := mustResolve(t, awsCluster("4.21.0"), set, stored).Set.GetAnnotations()[NodeLabelsAnnotation]
	if got != "a=b,kubernetes.io/arch=arm64" {
		t.Errorf("the annotation is %q", got)
	}
}

func TestArchitecture(t *testing.T) {
	for want, types := range map[string]string{
		"arm64": "a1.large m7g.xlarge im4gn.large g5g.xlarge t2a-standard-4 c4a-highmem-8 Standard_D4ps_v5 " +
			"Standard_E8pds_v6",
		"amd64": "m7i-flex.large g4dn.xlarge n2d-standard-4 a2-highgpu-1g Standard_D4s_v3 Standard_NP10s " +
			"Standard_NC4as_T4_v3",
	} {
		for name := range strings.FieldsSeq(types) {
			if got := (ProviderSpec{"instanceType": name}).Architecture(); got != want {
				t.Errorf("%s is taken for %s", name, got)
			}
		}
	}
}

func TestBootImageFollowsTheOSStream(t *testing.T) {
	set := fileWith(t, "ami-file", BootImageToken)
	set.SetLabels(map[string]string{OSStreamLabel: "rhel-10"})
	if _, image := ProviderSpecOf(mustResolve(t, awsCluster("4.22.0"), set, nil).Set).Image(); image != "ami-ten" {
		t.Errorf("image = %q, want ami-ten", image)
	}
}

func TestImageWarning(t *testing.T) {
	for name, tc := range map[string]struct {
		version, image string
		warns          bool
	}{
		"a revert":                      {"4.21.0", "ami-file", true},
		"the live image":                {"4.21.0", "ami-mco", false},
		"the MCO's own update":          {"4.21.0", "ami-x86", false},
		"before the MCO manages images": {"4.18.3", "ami-file", false},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustResolve(t, awsCluster(tc.version), fileWith(t, "ami-file", tc.image),
				storedWith(t, "ami-file", "ami-mco"))
			text := strings.Join(got.Warnings, "\n")
			if warns := strings.Contains(text, "web: ami.id") &&
				strings.Contains(text, BootImageToken); warns != tc.warns {
				t.Errorf("warnings = %q, want one: %t", got.Warnings, tc.warns)
			}
		})
	}
}

func TestImageManaged(t *testing.T) {
	const manager = "{machineManagers: [{resource: machinesets, apiGroup: machine.openshift.io, selection: "
	for name, tc := range map[string]struct {
		version, config string
		want            bool
	}{
		"by default": {"5.0.0", "{}", true},
		"opted out":  {"4.21.0", "{spec: {managedBootImages: {machineManagers: []}}}", false},
		"mode None":  {"4.21.0", "{status: {managedBootImagesStatus: " + manager + "{mode: None}}]}}}", false},
		"opted in":   {"4.17.0", "{spec: {managedBootImages: " + manager + "{mode: All}}]}}}", true},
		"selected": {
			"4.17.0",
			"{spec: {managedBootImages: " + manager +
				"{mode: Partial, partial: {machineResourceSelector: {matchLabels: {a: b}}}}}]}}}", true,
		},
		"another selected": {
			"4.21.0",
			"{spec: {managedBootImages: " + manager +
				"{mode: Partial, partial: {machineResourceSelector: {matchLabels: {a: c}}}}}]}}}", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := awsCluster(tc.version)
			state.MachineConfiguration = &operatorv1.MachineConfiguration{}
			if err := yaml.Unmarshal([]byte(tc.config), state.MachineConfiguration); err != nil {
				t.Fatal(err)
			}
			if got := ImageManaged(state, &metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}); got != tc.want {
				t.Errorf("ImageManaged = %t, want %t", got, tc.want)
			}
		})
	}
}
