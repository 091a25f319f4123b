package argocd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/daytwo-dev/daytwo/internal/cli/argocd"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

const (
	spec = "/spec/template/spec/providerSpec/value"

	awsSpec = `{kind: AWSMachineProviderConfig, ami: {id: IMAGE}, iamInstanceProfile: {id: INFRANAME-worker-profile},
          subnet: {filters: [{name: "tag:Name", values: [shared, INFRANAME-private-a]}]}}`
	gcpSpec = `{kind: GCPMachineProviderSpec, disks: [{boot: true, autoDelete: true, sizeGb: 256, type: pd-ssd, ` +
		`labels: {a: b}, image: IMAGE}]}`

	rhcos      = "projects/rhcos-cloud/global/images/rhcos-old"
	bootImage  = "DAYTWO_BOOTIMAGE"
	clusterKey = "machine.openshift.io~1cluster-api-cluster"
	autoscaler = "---\n{apiVersion: autoscaling.openshift.io/v1beta1, kind: MachineAutoscaler, metadata: {name: " +
		"grow}, spec: {scaleTargetRef: {name: workers}}}"
)

func setFile(replicas int, providerSpec, image string) string {
	return fmt.Sprintf(`apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: workers
  annotations: {gitops-friendly-machinesets.redhat-cop.io/enabled: "true", argocd.argoproj.io/sync-options: Prune=false}
spec:
  replicas: %d
  selector: {matchLabels: {machine.openshift.io/cluster-api-cluster: INFRANAME}}
  template:
    spec:
      providerSpec:
        value: %s
`, replicas, strings.Replace(providerSpec, "IMAGE", image, 1))
}

func TestMake(t *testing.T) {
	selector := "/spec/selector/matchLabels/" + clusterKey
	for name, tc := range map[string]struct {
		file                  string
		in                    argocd.Input
		pointers              []string
		respected, noSelfHeal bool
		note                  string
	}{
		"tokens need nothing under the server-side diff": {file: setFile(3, awsSpec, bootImage)},
		"a literal AMI is the MCO's": {
			file: setFile(3, awsSpec, "ami-0aaa"), pointers: []string{spec + "/ami/id"}, respected: true,
			note: "ami.id is left",
		},
		"unless Git owns it": {
			file: setFile(3, awsSpec, "ami-0aaa"), in: argocd.Input{GitOwnsImages: true},
		},
		"an Azure image": {
			file: setFile(3, "{vmSize: big, image: {sku: IMAGE}}", "a"), pointers: []string{spec + "/image"},
			respected: true, note: "image is left",
		},

		"an autoscaler in the files": {
			file: setFile(2, awsSpec, bootImage) + autoscaler, pointers: []string{"/spec/replicas"}, respected: true,
			note: "its autoscaler",
		},
		"an autoscaler on the cluster": {
			file: setFile(2, awsSpec, bootImage), in: argocd.Input{Autoscaled: []string{"workers"}, ClusterRead: true},
			pointers: []string{"/spec/replicas"}, respected: true, note: "its autoscaler",
		},
		"zero with no cluster to ask": {
			file: setFile(0, awsSpec, bootImage), pointers: []string{"/spec/replicas"}, respected: true,
			note: "taken to be",
		},
		"zero with no autoscaler": {file: setFile(0, awsSpec, bootImage), in: argocd.Input{ClusterRead: true}},
		"an autoscaler without a count": {
			file: strings.Replace(setFile(2, awsSpec, bootImage), "  replicas: 2\n", "", 1) + autoscaler,
		},

		"a GCP image is hidden, never respected": {
			file: setFile(3, gcpSpec, rhcos), pointers: []string{spec + "/disks/0/image"}, note: bootImage,
		},
		"a GCP image beside an autoscaler": {
			file: setFile(3, gcpSpec, rhcos) + autoscaler, pointers: []string{"/spec/replicas"}, respected: true,
			noSelfHeal: true, note: "OutOfSync",
		},
		"a GCP image of one's own": {file: setFile(3, gcpSpec, "projects/shop/global/images/hardened")},
		"the GCP token beside an autoscaler": {
			file: setFile(3, gcpSpec, bootImage) + autoscaler, pointers: []string{"/spec/replicas"}, respected: true,
			note: "its autoscaler",
		},

		"the local diff": {
			file: setFile(3, awsSpec, bootImage), in: argocd.Input{LocalDiff: true},
			pointers: []string{
				selector, spec + "/ami/id", spec + "/iamInstanceProfile/id", spec + "/subnet/filters/0/values",
			},
		},
		"the local diff and an older MCO's user data": {
			file:     setFile(3, "{ami: {id: IMAGE}, userDataSecret: {name: worker-user-data}}", bootImage),
			in:       argocd.Input{LocalDiff: true},
			pointers: []string{selector, spec + "/ami/id", spec + "/userDataSecret/name"},
		},
		"the local diff freezes lists": {
			file: setFile(3, awsSpec, "ami-0aaa"), in: argocd.Input{LocalDiff: true}, respected: true,
			note: "these lists, as RespectIgnoreDifferences=true freezes a list with an ignored part: subnet/filters",
			pointers: []string{
				selector, spec + "/ami/id", spec + "/iamInstanceProfile/id", spec + "/subnet/filters/0/values",
			},
		},
		"the local diff never freezes disks": {
			file: setFile(3, gcpSpec, bootImage) + autoscaler, in: argocd.Input{LocalDiff: true},
			pointers: []string{"/spec/replicas", selector}, respected: true, noSelfHeal: true, note: "OutOfSync",
		},
		"the local diff covers what the Machine API fills in": {
			file: setFile(3, "{kind: GCPMachineProviderSpec, disks: [{boot: true, sizeGb: 1, type: a, labels: {a: "+
				"b}, image: mine}]}", ""),
			in: argocd.Input{LocalDiff: true}, pointers: []string{selector, spec + "/disks/0/autoDelete"},
		},
		"a token of another name, in a key": {
			file: strings.Replace(setFile(3, "{tags: {cluster/MYCLUSTER: owned}}", ""), "annotations: {",
				"annotations: {gitops-friendly-machinesets.redhat-cop.io/token-name: MYCLUSTER, ", 1),
			in: argocd.Input{LocalDiff: true}, pointers: []string{spec + "/tags/cluster~1MYCLUSTER"},
		},

		"a set that can be pruned": {
			file: strings.Replace(setFile(3, awsSpec, bootImage), "Prune=false", "Validate=true", 1),
			note: "Prune=false,Delete=false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			if tc.in.Objects, err = manifest.Parse("set.yaml", []byte(tc.file)); err != nil {
				t.Fatal(err)
			}
			app, notes, err := argocd.Make(tc.in)
			if err != nil {
				t.Fatal(err)
			}
			var pointers []string
			for _, ignored := range app.Spec.IgnoreDifferences {
				pointers = append(pointers, ignored.JSONPointers...)
			}
			if len(tc.pointers) > 0 && !tc.in.LocalDiff {
				tc.pointers = append([]string{"/metadata/generation"}, tc.pointers...)
			}
			if diff := cmp.Diff(tc.pointers, pointers); diff != "" {
				t.Errorf("ignored (-want +got):\n%s", diff)
			}
			policy := app.Spec.SyncPolicy
			if slices.Contains(policy.SyncOptions, "RespectIgnoreDifferences=true") != tc.respected ||
				policy.Automated.SelfHeal == tc.noSelfHeal || policy.Automated.Prune {
				t.Errorf("got the policy %+v, want respected=%t, selfHeal=%t and no pruning", policy, tc.respected,
					!tc.noSelfHeal)
			}
			if serverSide := strings.Contains(app.Metadata.Annotations["argocd.argoproj.io/compare-options"],
				"ServerSideDiff=true"); serverSide == tc.in.LocalDiff {
				t.Errorf("got the annotations %v", app.Metadata.Annotations)
			}
			if all := strings.Join(notes, "\n"); !strings.Contains(all, tc.note) || tc.note == "" && all != "" {
				t.Errorf("got the notes %q, want %q", notes, tc.note)
			}
		})
	}
}

func TestMakeRefuses(t *testing.T) {
	file := setFile(3, awsSpec, bootImage)
	for want, text := range map[string]string{
		"MachineSet workers is also in set.yaml:1": file + "---\n" + file,
		"token-name is empty": strings.Replace(file, "annotations: {",
			`annotations: {gitops-friendly-machinesets.redhat-cop.io/token-name: "", `, 1),
		"each sync would delete it": strings.Replace(file, "Prune=false", `"Replace=true, Force=true"`, 1),
		"each sync would fail":      strings.Replace(file, "Prune=false", `"Prune=false, Force=true"`, 1),
		"would scale it to 1": strings.NewReplacer("Prune=false", "Replace=true", "  replicas: 3\n", "").
			Replace(file),
		"set.yaml:1: MachineSet workers: the cluster will refuse its provider spec": setFile(3,
			"{ami: {id: a}, deviceIndex: first}", ""),
	} {
		objects, err := manifest.Parse("set.yaml", []byte(text))
		if err == nil {
			_, _, err = argocd.Make(argocd.Input{Objects: objects, LocalDiff: true})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
