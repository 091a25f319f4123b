package machinesets

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	controller "github.com/daytwo-dev/daytwo/internal/controller/machineset"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func policy() *admissionregistrationv1.ValidatingAdmissionPolicy {
	return &admissionregistrationv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: controller.PolicyName},
	}
}

func binding() *admissionregistrationv1.ValidatingAdmissionPolicyBinding {
	return &admissionregistrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: controller.PolicyName},
	}
}

// removeWebhook deletes the token webhook's configuration, and returns how to put it back.
func removeWebhook(t *testing.T, sb *harness.Sandbox) (restore func()) {
	t.Helper()
	config := harness.Get(t, sb, &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "daytwo-machinesets"},
	})
	harness.Must(t, sb.Client.Delete(t.Context(), config))
	return func() {
		config.ResourceVersion = ""
		harness.Must(t, sb.Client.Create(t.Context(), config))
	}
}

// awaitAdmission waits until the API server's answer to a dry run of file is the expected one.
func awaitAdmission(t *testing.T, sb *harness.Sandbox, file string, expected func(error) bool) {
	t.Helper()
	harness.Eventually(t, "admission to follow its configuration", func() error {
		if _, err := sb.TryApply(t, file, harness.DryRun()); !expected(err) {
			return fmt.Errorf("the answer is %w", err)
		}
		return nil
	})
}

func accepted(err error) bool { return err == nil }

// The parts run in order on one cluster, each leaving it as the next needs it.
func TestWithoutTheWebhook(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Operator: true, OperatorArgs: onlyMachineSets, Workers: harness.NoWorkers})
	healthy := example(t, "aws", "healthy")
	sb.Apply(t, healthy)
	awaitNodes(t, sb, "healthy")
	harness.Await(t, sb, binding(), "the binding", func() bool { return true })
	config := &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "daytwo-machinesets"},
	}
	harness.Await(t, sb, config, "to have the fail-closed webhook, and be reloaded", func() bool {
		return strings.Contains(fmt.Sprint(config.Webhooks), "opted-in-set-needs") && harness.Reloaded(config)
	})
	sb.Operator.Stop(t)

	t.Run("an outage stops only the sets that opted in", func(t *testing.T) {
		awaitAdmission(t, sb, example(t, "aws", "new", "INFRANAME", harness.InfraName), held)
		sb.Patch(t, set("demo-x7k2p-worker-us-east-2a"), "{metadata: {labels: {edited: during-the-outage}}}")
		_, err := sb.TryApply(t, example(t, "aws", "new"))
		if err == nil || apierrors.IsInvalid(err) || apierrors.IsConflict(err) {
			t.Errorf("a new token set: %v", err)
		}
		sb.Apply(t, example(t, "aws", "new", optIn, "    other: annotation\n"), harness.DryRun())
	})

	restoreWebhook := removeWebhook(t, sb)
	t.Run("after an uninstall the policy refuses tokens", func(t *testing.T) {
		const reason = "a token in its selector or labels"
		awaitAdmission(t, sb, example(t, "aws", "new"), apierrors.IsForbidden)
		mustBeRefused(t, sb, healthy, reason)
		mustBeRefused(t, sb, example(t, "aws", "healthy", optIn, "    other: annotation\n"), reason)
		mustBeRefused(t, sb, example(t, "aws", "new", "INFRANAME", "MY_CLUSTER", optIn, tokenNamed("MY_CLUSTER")),
			reason)
		resolved := example(t, "aws", "new", "INFRANAME", harness.InfraName)
		mustBeRefused(t, sb,
			strings.Replace(resolved, "    matchLabels:",
				"    matchExpressions: [{key: a, operator: NotIn, values: [INFRANAME]}]\n    matchLabels:", 1), reason)
		sb.Apply(t, resolved, harness.DryRun())
		sb.Patch(t, set("healthy"), "{spec: {replicas: 2}}")
	})

	harness.Must(t, sb.Client.Delete(t.Context(), binding()))
	awaitAdmission(t, sb, example(t, "aws", "new"), accepted)
	t.Run("what was stored meanwhile is repaired", func(t *testing.T) { testRepairs(t, sb, restoreWebhook) })
	t.Run("Removed takes the policy only when no set needs it", func(t *testing.T) { testRemoved(t, sb) })
}

func testRepairs(t *testing.T, sb *harness.Sandbox, restoreWebhook func()) {
	from, to := machinesOptIn(optIn)
	const cluster = "cluster-api-cluster: "
	files := map[string]string{
		"in-place": example(t, "aws", "in-place", cluster+"INFRANAME", cluster+harness.InfraName, from, to),
		"recreate": example(t, "aws", "recreate"),
		"has-node": example(t, "aws", "has-node", "INFRANAME", harness.InfraName, machineapi.BootImageToken,
			image(harness.Get(t, sb, set("healthy"))),
			"machineset: has-node", "machineset: has-node-INFRANAME"),
	}
	for _, file := range files {
		sb.Apply(t, file)
	}
	hasNode, doomed := awaitNodes(t, sb, "has-node"), harness.Get(t, sb, set("recreate"))
	failed := map[string]*machinev1beta1.Machine{}
	for _, name := range []string{"in-place", "recreate"} {
		harness.Eventually(t, "a Failed Machine of "+name, func() error {
			if machines := sb.Machines(t, name); len(machines) == 1 &&
				ptr.Deref(machines[0].Status.Phase, "") == machinev1beta1.PhaseFailed {
				failed[name] = &machines[0]
				return nil
			}
			return errors.New("none yet")
		})
	}

	// The API server drops replies, so the operator has to resume the recreation from the stored objects.
	mark := harness.Now()
	restoreWebhook()
	stopLosing := sb.LoseReplies(t, 0.2, 1)
	sb.Operator.Start(t)
	for name, machine := range failed {
		harness.AwaitGone(t, sb, machine)
		awaitNodes(t, sb, name)
	}
	var saved corev1.ConfigMapList
	harness.Eventually(t, "the recreation to end", func() error {
		if harness.List(t, sb, &saved,
			client.MatchingLabels{"daytwo.dev/saved-machineset": "recreated"}); len(saved.Items) != 1 {
			return fmt.Errorf("%d saved copies", len(saved.Items))
		}
		return nil
	})
	stopLosing()

	mustContain(t, saved.Items[0].Data["machineset.json"], string(doomed.UID), machineapi.DefaultToken)
	for _, name := range []string{"in-place", "recreate"} {
		live := harness.Get(t, sb, set(name))
		// Without force: the file's manager must still own what was repaired.
		object := harness.Objects(t, files[name])[0]
		harness.Must(t,
			sb.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test")))
		if object.GetGeneration() != live.Generation {
			t.Errorf("applying the file of %s again changed it", name)
		}
	}
	if deletes := sb.Operator.Writes(t, mark).On("machines").Where(func(r harness.Request) bool {
		return r.Code == 200
	}); len(deletes) != len(failed) {
		t.Errorf("want one deletion for each Failed Machine, got:\n%s", deletes)
	}

	mustContain(t, awaitEvent(t, sb, "has-node", "UnreplacedToken").Message, "under a new name")
	mustContain(t, strings.Join(sb.Apply(t, files["has-node"]).Warnings, "\n"), "INFRANAME in its selector")
	if live := harness.Get(t, sb, set("has-node")); live.UID != hasNode.UID || live.Generation != hasNode.Generation ||
		live.Status.ReadyReplicas != 1 {
		t.Errorf("the set with a Node was touched: %+v", live)
	}
	mustContain(t, sb.Run(t, "status").Expect(t, 0).Stdout, "✗ MachineSet has-node",
		"Remedy: apply the file under a new name")
}

func testRemoved(t *testing.T, sb *harness.Sandbox) {
	harness.Await(t, sb, binding(), "the binding to be put back", func() bool { return true })
	config := &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}}
	sb.Patch(t, config, "{spec: {managementState: Removed}}")
	harness.Await(t, sb, config, "the feature to stop", func() bool {
		return len(config.Status.Features) == 1 && config.Status.Features[0].State == v1alpha1.FeatureStopped
	})
	harness.Get(t, sb, policy())
	sb.Apply(t, example(t, "aws", "healthy"))

	for _, name := range []string{"healthy", "in-place", "recreate", "has-node"} {
		harness.Must(t, sb.Client.Delete(t.Context(), set(name)))
	}
	sb.Patch(t, config, "{spec: {logLevel: Debug}}")
	harness.AwaitGone(t, sb, policy())
	harness.AwaitGone(t, sb, binding())
}

func TestAMachineMadeWithATokenIsReplaced(t *testing.T) {
	t.Parallel()
	sb := shared(t, oldAWS)
	sb.Apply(t, example(t, "aws", "model", "replicas: 1", "replicas: 0"))
	machine := &machinev1beta1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: harness.MachineNamespace, Name: "leftover",
			Labels: map[string]string{machineapi.ClusterLabel: machineapi.DefaultToken},
			Annotations: map[string]string{
				machineapi.EnabledAnnotation: "true", harness.FailAnnotation: "no such cluster",
			},
		},
		Spec: harness.Get(t, sb, set("model")).Spec.Template.Spec,
	}
	harness.Must(t, sb.Client.Create(t.Context(), machine))
	if event := awaitEvent(t, sb, machine.Name, "Delete"); event.Type != corev1.EventTypeNormal {
		t.Errorf("the event is of type %s", event.Type)
	}
	harness.AwaitGone(t, sb, machine)
}
