package handover_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/cli/argocd"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// planned is the part of a plan that concerns MachineSets.
type planned struct {
	MachineSets []struct {
		Name                     string
		Create, Delete, Outdated int
		Nodes                    []string
	}
	Warnings, Unknown []string
}

func writeFile(t *testing.T, text string) string {
	return filepath.Join(harness.WriteFiles(t, map[string]string{"set.yaml": text}), "set.yaml")
}

// expectPlan checks each set, written "name +create -delete ~outdated", and that the warnings have the texts, or that
// there are none.
func (sb sandbox) expectPlan(t *testing.T, file string, sets []string, warned ...string) planned {
	t.Helper()
	var p planned
	harness.Must(t, json.Unmarshal([]byte(sb.Run(t, "plan", "-o", "json", writeFile(t, file)).Expect(t, 0).Stdout), &p))
	var got []string
	for _, set := range p.MachineSets {
		got = append(got, fmt.Sprintf("%s +%d -%d ~%d", set.Name, set.Create, set.Delete, set.Outdated))
	}
	if diff := cmp.Diff(sets, got); diff != "" || len(p.Unknown) > 0 {
		t.Errorf("the plan has the unknowns %q and the sets (-want +got):\n%s", p.Unknown, diff)
	}
	all := strings.Join(p.Warnings, "\n")
	if len(warned) == 0 && all != "" || slices.ContainsFunc(warned, func(text string) bool {
		return !strings.Contains(all, text)
	}) {
		t.Errorf("the plan warns %q, want %q", p.Warnings, warned)
	}
	return p
}

const (
	burstSet = `
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: burst
  namespace: openshift-machine-api
  annotations: {gitops-friendly-machinesets.redhat-cop.io/enabled: "true"}
  labels: {machine.openshift.io/cluster-api-cluster: INFRANAME}
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-cluster: INFRANAME, machine.openshift.io/cluster-api-machineset: burst}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-cluster: INFRANAME, machine.openshift.io/cluster-api-machineset: burst}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          ami: {id: ami-0aaa}
          instanceType: m6i.xlarge
          blockDevices: [{ebs: {volumeSize: 120}}]
          iamInstanceProfile: {id: INFRANAME-worker-profile}
          placement: {region: us-east-2, availabilityZone: us-east-2a}
          securityGroups: [{filters: [{name: "tag:Name", values: [INFRANAME-node, INFRANAME-lb]}]}]
          subnet: {filters: [{name: "tag:Name", values: [INFRANAME-subnet-private-us-east-2a]}]}
`
	burstAutoscaler = `
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata: {name: burst-scaler, namespace: openshift-machine-api}
spec:
  minReplicas: 0
  maxReplicas: 6
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: burst}
`
)

// otherWriters has an autoscaler grow a set from Git, and the Machine Config Operator move its image.
func (sb sandbox) otherWriters(t *testing.T) {
	sb.Apply(t, burstSet+"---"+burstAutoscaler, harness.ClientSide())
	sb.expectPlan(t, burstSet, nil)
	sb.scale(t, "burst", 4)
	sb.expectPlan(t, burstSet, []string{"burst +0 -4 ~0"}, "burst-scaler")
	sb.expectPlan(t, strings.Replace(burstSet, "  replicas: 0\n", "", 1), []string{"burst +0 -3 ~0"},
		"no longer lists replicas")

	sb.Patch(t, machineSet("burst"), "spec: {template: {spec: {providerSpec: {value: {ami: {id: ami-0bbb}}}}}}")
	grown := strings.Replace(burstSet, "replicas: 0", "replicas: 4", 1)
	sb.expectPlan(t, grown, nil, "MachineSet burst: ami.id goes from ami-0bbb to ami-0aaa")
	sb.expectPlan(t, strings.NewReplacer("ami-0aaa", "DAYTWO_BOOTIMAGE", "m6i.xlarge", "m6i.2xlarge").Replace(grown),
		[]string{"burst +0 -0 ~4"}, "each apply will undo")

	sb.Apply(t, harness.ReadFile(t, filepath.Join(harness.Root(), "examples/argocd/rbac.yaml")))
	if sb.argoCDMay(t, "delete") || !sb.argoCDMay(t, "patch") {
		t.Error("the example's role should let Argo CD patch MachineSets, and not delete them")
	}
	for _, flags := range [][]string{{"--ignore-differences"}, nil} {
		var app argocd.Application
		harness.Must(t,
			json.Unmarshal(
				[]byte(sb.Run(t, append([]string{"argocd", "-o", "json", writeFile(t, burstSet)}, flags...)...).
					Expect(t, 0).Stdout), &app))
		sb.playArgoCD(t, app, burstSet)
	}
	if set := harness.Get(t, sb.Sandbox, machineSet("burst")); *set.Spec.Replicas != 4 ||
		!strings.Contains(string(set.Spec.Template.Spec.ProviderSpec.Value.Raw), "ami-0bbb") {
		t.Errorf("a sync left %d replicas and %s", *set.Spec.Replicas, set.Spec.Template.Spec.ProviderSpec.Value.Raw)
	}
	harness.Must(t, sb.Client.Delete(t.Context(), machineSet("burst")))
	sb.awaitWorkers(t, 9)
}

func (sb sandbox) argoCDMay(t *testing.T, verb string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: harness.User("openshift-gitops", "openshift-gitops-argocd-application-controller"),
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: "machine.openshift.io", Resource: "machinesets",
		},
	}}
	harness.Must(t, sb.Client.Create(t.Context(), review))
	return review.Status.Allowed
}

// playArgoCD stands in for Argo CD, which only make test-argocd runs: it expects no
// drift outside the ignored fields, and then syncs.
func (sb sandbox) playArgoCD(t *testing.T, app argocd.Application, file string) {
	t.Helper()
	wanted := harness.Objects(t, file)[0]
	live := harness.Get(t, sb.Sandbox, wanted.DeepCopy())
	pointers := app.Spec.IgnoreDifferences[0].JSONPointers
	current := without(t, live, pointers)
	predicted := without(t, sb.Apply(t, file, harness.DryRun(), harness.FieldManager("argocd-controller")).Objects[0],
		pointers)
	if len(app.Metadata.Annotations) == 0 {
		var err error
		predicted, err = jsonpatch.MergePatch(current, without(t, wanted, pointers))
		harness.Must(t, err)
	}
	if !jsonpatch.Equal(current, predicted) {
		t.Errorf("OutOfSync despite ignoring %v:\nlive: %s\nafter a sync: %s", pointers, current, predicted)
	}

	for _, pointer := range pointers {
		path := strings.Split(pointer, "/")[1:]
		value, found, _ := unstructured.NestedFieldNoCopy(live.Object, path...)
		if found && slices.Contains(app.Spec.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
			harness.Must(t, unstructured.SetNestedField(wanted.Object, value, path...))
		}
	}
	text, err := wanted.MarshalJSON()
	harness.Must(t, err)
	sb.Apply(t, string(text), harness.FieldManager("argocd-controller"))
}

// without returns a set's labels, generation and spec as JSON, less the fields at the pointers.
func without(t *testing.T, set *unstructured.Unstructured, pointers []string) []byte {
	metadata := map[string]any{"labels": set.GetLabels()}
	if generation := set.GetGeneration(); generation > 0 {
		metadata["generation"] = generation
	}
	text, err := json.Marshal(map[string]any{"metadata": metadata, "spec": set.Object["spec"]})
	harness.Must(t, err)
	for _, pointer := range pointers {
		patch, err := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": "remove", "path": %q}]`, pointer))
		harness.Must(t, err)
		text, err = patch.ApplyWithOptions(text, &jsonpatch.ApplyOptions{AllowMissingPathOnRemove: true})
		harness.Must(t, err)
	}
	return text
}
