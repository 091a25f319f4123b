package machinesets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/harness"
)

var (
	oldAWS     = harness.Options{}
	newAWS     = harness.Options{InstalledVersion: "4.16"}
	gcp        = harness.Options{Platform: "gcp"}
	oldVSphere = harness.Options{Platform: "vsphere", InstalledVersion: "4.10"}
)

// written returns the parts of a set that an apply can change. It leaves out what the Machine API writes later.
func written(t *testing.T, set *machinev1beta1.MachineSet) []string {
	t.Helper()
	parts := []string{
		fmt.Sprint(set.Generation, set.Labels), set.Annotations[corev1.LastAppliedConfigAnnotation], specText(t, set),
	}
	for _, entry := range set.ManagedFields {
		if entry.Manager == "test" {
			parts = append(parts, entry.String())
		}
	}
	return parts
}

// appliesCleanly applies a file in both ways, and checks that nodes come and that applying it again changes nothing.
func appliesCleanly(t *testing.T, sb *harness.Sandbox, file func(name string) string, name string) {
	t.Helper()
	for suffix, way := range map[string][]harness.ApplyOption{"-server": nil, "-client": {harness.ClientSide()}} {
		name := name + suffix
		for _, warning := range sb.Apply(t, file(name), way...).Warnings {
			if strings.HasPrefix(warning, "MachineSet ") {
				t.Errorf("warning: %s", warning)
			}
		}
		first := awaitNodes(t, sb, name)
		if text := specText(t, first); strings.Contains(text, machineapi.DefaultToken) ||
			strings.Contains(text, machineapi.BootImageToken) {
			t.Errorf("a token was stored: %s", text)
		}
		sb.Apply(t, file(name), way...)
		if diff := cmp.Diff(written(t, first), written(t, harness.Get(t, sb, set(name)))); diff != "" {
			t.Errorf("%s changed on the second apply:\n%s", name, diff)
		}
	}
	t.Run("oc diff", func(t *testing.T) {
		sb.OC(t, file(name+"-client"), "diff", "-f", "-").Expect(t, 0)
		sb.OC(t, file(name+"-server"), "diff", "--server-side", "--field-manager=test", "-f", "-").Expect(t, 0)
	})
}

func TestOneFileRunsOnAnyCluster(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		options harness.Options
		example string
		edits   []string
		stored  []string
	}{
		"aws-4.14": {oldAWS, "aws", nil, []string{"kubernetes.io/cluster/demo-x7k2p", `"ami-`}},
		"aws-4.16": {newAWS, "aws", nil, nil},
		"azure": {
			harness.Options{Platform: "azure"}, "azure", nil,
			[]string{"/demo-x7k2p-rg/", "/gallery_demo_x7k2p/", "/demo-x7k2p-gen2/"},
		},
		"gcp":     {gcp, "gcp", nil, []string{"projects/rhcos-cloud/global/images/"}},
		"vsphere": {oldVSphere, "vsphere", []string{"-rhcos-us-east-1a", "-rhcos"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sb := shared(t, tc.options)
			appliesCleanly(t, sb, func(name string) string { return example(t, tc.example, name, tc.edits...) }, "any")
			mustContain(t, specText(t, harness.Get(t, sb, set("any-server"))), tc.stored...)
		})
	}
}

// The predecessor's users exported their sets from clusters of its time, and opted the Machines in as well.
func TestSetsWrittenForThePredecessorWorkUnchanged(t *testing.T) {
	t.Parallel()
	const current = "          apiVersion: machine.openshift.io/v1beta1"
	exported := func(group string) string {
		return "          metadata: {creationTimestamp: null}\n          apiVersion: " + group + ".openshift.io/v1beta1"
	}
	for platform, tc := range map[string]struct {
		options harness.Options
		edits   []string
	}{
		"aws": {oldAWS, []string{
			current, exported("awsproviderconfig"), "DAYTWO_BOOTIMAGE", "ami-0123456789abcdef0",
			"encrypted: true", `encrypted: true, iops: 0, kmsKey: {arn: ""}`,
		}},
		"vsphere": {oldVSphere, []string{current, exported("vsphereprovider"), "-rhcos-us-east-1a", "-rhcos"}},
	} {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			from, to := machinesOptIn(optIn)
			file := func(name string) string { return example(t, platform, name, append(tc.edits, from, to)...) }
			appliesCleanly(t, shared(t, tc.options), file, "exported")
		})
	}
}

func TestACustomTokenReachesTheMachinesUnderItsOwnName(t *testing.T) {
	t.Parallel()
	sb := shared(t, oldAWS)
	from, to := machinesOptIn(tokenNamed("MY_CLUSTER"))
	sb.Apply(t, example(t, "aws", "custom", "INFRANAME", "MY_CLUSTER", optIn, tokenNamed("MY_CLUSTER"), from, to))
	awaitNodes(t, sb, "custom")
	if got := sb.Machines(t, "custom")[0].Annotations[machineapi.TokenNameAnnotation]; got != "MY_CLUSTER" {
		t.Errorf("the Machine's token is %q", got)
	}
}

func TestAKeyWithATokenLeavesWithItsLine(t *testing.T) {
	t.Parallel()
	sb := shared(t, oldAWS)
	for name, way := range map[string][]harness.ApplyOption{"keys-server": nil, "keys-client": {harness.ClientSide()}} {
		apply := func(labels string) map[string]string {
			sb.Apply(t, example(t, "aws", name, "replicas: 1", "replicas: 0", "      providerSpec:",
				"      metadata: {labels: {"+labels+"}}\n      providerSpec:"), way...)
			return harness.Get(t, sb, set(name)).Spec.Template.Spec.Labels
		}
		apply("INFRANAME/gone: a, INFRANAME/kept: b, INFRANAME/spelt-out: c")
		want := map[string]string{"demo-x7k2p/kept": "b", "demo-x7k2p/spelt-out": "c"}
		if diff := cmp.Diff(want, apply("INFRANAME/kept: b, demo-x7k2p/spelt-out: c")); diff != "" {
			t.Errorf("the labels of %s (-want +got):\n%s", name, diff)
		}
	}
}

// mustBeRefused checks for a refusal on which Flux's force would not delete the set.
func mustBeRefused(t *testing.T, sb *harness.Sandbox, file, reason string) {
	t.Helper()
	_, err := sb.TryApply(t, file)
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), reason) ||
		strings.Contains(err.Error(), "immutable") {
		t.Errorf("error = %v, want Forbidden with %q", err, reason)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	sb := shared(t, oldAWS)
	mustBeRefused(t, sb, example(t, "aws", "refused", optIn, tokenNamed("")), "is empty")
	mustBeRefused(t, sb, example(t, "aws", "refused", optIn, tokenNamed("worker")), "would match ordinary text")
	sb.Apply(t, example(t, "aws", "refused", "replicas: 1", "replicas: 0"))
	mustBeRefused(t, sb, example(t, "aws", "refused", "machineset: refused", "machineset: other"),
		"give the set a new name")
}

func TestNamesOfAnotherReleaseGetAWarning(t *testing.T) {
	t.Parallel()
	file := example(t, "aws", "spelling", "INFRANAME-node", "INFRANAME-worker-sg", "INFRANAME-lb",
		"INFRANAME-worker-sg", ", INFRANAME-subnet-private-us-east-2a", "")
	if warnings := shared(t, oldAWS).Apply(t, file, harness.DryRun()).Warnings; len(warnings) > 0 {
		t.Errorf("on a cluster with those names: %q", warnings)
	}
	warnings := shared(t, newAWS).Apply(t, file, harness.DryRun()).Warnings
	mustContain(t, strings.Join(warnings, "\n"), "demo-x7k2p-node", "demo-x7k2p-lb",
		"demo-x7k2p-subnet-private-us-east-2a")
}

func TestAnImageThatTheMCOUpdatedStays(t *testing.T) {
	t.Parallel()
	sb := shared(t, oldAWS)
	file := example(t, "aws", "image", "replicas: 1", "replicas: 0")
	sb.Apply(t, file)
	if got, want := image(harness.Get(t, sb, set("image"))),
		image(harness.Get(t, sb, set("demo-x7k2p-worker-us-east-2a"))); got != want {
		t.Errorf("a new set has the image %s, want the cluster's %s", got, want)
	}
	sb.Patch(t, set("image"), "{spec: {template: {spec: {providerSpec: {value: {ami: {id: ami-0bbb}}}}}}}")
	for _, way := range [][]harness.ApplyOption{nil, {harness.ClientSide()}} {
		applied := sb.Apply(t, file, way...)
		if live := harness.Get(t, sb, set("image")); image(live) != "ami-0bbb" ||
			len(live.OwnerReferences)+len(applied.Warnings) > 0 {
			t.Errorf("image %s, owners %v, warnings %q", image(live), live.OwnerReferences, applied.Warnings)
		}
	}
	literal := sb.Apply(t, strings.ReplaceAll(file, machineapi.BootImageToken, "ami-0aaa"), harness.DryRun())
	mustContain(t, strings.Join(literal.Warnings, "\n"), "ami.id", machineapi.BootImageToken)
}

func TestADiskGrowsBesideItsManagedImage(t *testing.T) {
	t.Parallel()
	const newer = "projects/rhcos-cloud/global/images/rhcos-new"
	sb := shared(t, gcp)
	sb.Apply(t, example(t, "gcp", "disk", "replicas: 1", "replicas: 0", machineapi.BootImageToken, newer))
	sb.Apply(t, example(t, "gcp", "disk", "replicas: 1", "replicas: 0", "sizeGb: 128", "sizeGb: 256"))
	mustContain(t, specText(t, harness.Get(t, sb, set("disk"))), `"sizeGb":256`, newer)
}
