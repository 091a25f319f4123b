package machinesets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	operatorv1 "github.com/openshift/api/operator/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const optedInLabel = "daytwo.dev/opted-in"

// held reports whether a fail-closed webhook could not be called. No applier deletes a set on that error.
func held(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "needs-the-operator")
}

// 4.14 has neither matchConditions nor admission policies, so the webhook selects sets by a label. So does an OLM
// install on 4.15 and 4.16.
func TestAnOutageOn414(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Version: "4.14", Operator: true, OperatorStopped: true, OperatorArgs: onlyMachineSets,
		Workers: harness.NoWorkers,
	})
	empty := func(name string, edits ...string) string {
		return example(t, "aws", name, append(edits, "replicas: 1", "replicas: 0")...)
	}
	plain := []string{"INFRANAME", harness.InfraName, machineapi.BootImageToken, "ami-0aaa"}
	othersWork := func(name string) {
		t.Helper()
		sb.Apply(t, empty(name, append(plain, optIn, "    other: annotation\n")...))
		sb.Patch(t, set("demo-x7k2p-worker-us-east-2a"), "{metadata: {labels: {edited: "+name+"}}}")
	}

	t.Log("The operator has never run.")
	awaitAdmission(t, sb, empty("new"), func(err error) bool { return err != nil })
	othersWork("before")
	sb.Apply(t, empty("inherited", plain...))
	sb.Apply(t, empty("faulty", append(plain, optIn, tokenNamed("demo"))...))

	sb.Operator.Start(t)
	custom := empty("custom", "INFRANAME", "MY_CLUSTER", optIn, tokenNamed("MY_CLUSTER"))
	sb.Apply(t, custom)
	before := written(t, harness.Get(t, sb, set("custom")))
	sb.Apply(t, custom)
	if diff := cmp.Diff(before, written(t, harness.Get(t, sb, set("custom")))); diff != "" {
		t.Errorf("the second apply changed the set:\n%s", diff)
	}
	inherited := set("inherited")
	harness.Await(t, sb, inherited, "the label", func() bool { return inherited.Labels[optedInLabel] != "" })
	sb.Patch(t, set("faulty"), "{metadata: {annotations: {others: may-write}}}")
	sb.Apply(t, empty("leaves"))
	sb.Apply(t, empty("leaves", append(plain, optIn, "    other: annotation\n")...))

	t.Log("It goes down. No token reaches a stored selector, where the Machine API would call it immutable.")
	sb.Operator.Stop(t)
	for name, file := range map[string]string{
		"a new set": empty("new"), "a token of its own": custom, "an older set": empty("inherited"),
	} {
		if _, err := sb.TryApply(t, file); !held(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
	othersWork("during")
	sb.Patch(t, set("leaves"), "{metadata: {labels: {edited: during}}}")
	harness.Must(t, sb.Client.Delete(t.Context(), set("custom")))
	harness.AwaitGone(t, sb, set("custom"))
}

func TestTheUserDataThatAnOlderMCOChoseStays(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Version: "4.18", Operator: true, OperatorArgs: onlyMachineSets, Workers: harness.NoWorkers,
	})
	manage := func(mode string) {
		sb.Patch(t, &operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}},
			fmt.Sprintf(`spec: {managedBootImages:
  {machineManagers: [{resource: machinesets, apiGroup: machine.openshift.io, selection: {mode: %s}}]}}`, mode))
	}
	file, live := example(t, "aws", "managed", "replicas: 1", "replicas: 0"), set("managed")
	rewritten := func() bool { return strings.Contains(specText(t, live), "worker-user-data-managed") }
	sb.Apply(t, file)
	manage("All")
	harness.Await(t, sb, live, "the MCO's Secret", rewritten)
	for _, way := range [][]harness.ApplyOption{nil, {harness.ClientSide()}} {
		if applied := sb.Apply(t, file, way...).Objects[0]; applied.GetGeneration() != live.Generation {
			t.Errorf("applying the file again changed the set to %v", applied.Object["spec"])
		}
	}

	manage("None")
	sb.Apply(t, file)
	if harness.Get(t, sb, live); rewritten() {
		t.Error("the file's Secret was not applied to a set that the MCO no longer manages")
	}
}
