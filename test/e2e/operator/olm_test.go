package operator

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// schemaless is a CRD that stands in for one that the sandbox lacks.
func schemaless(kind, group, version, scope string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  names: {kind: %[2]s, plural: %[1]ss}
  scope: %[5]s
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, strings.ToLower(kind), kind, group, version, scope)
}

// What OLM v0 makes for an operator. No OLM runs here.
const operatorCondition = `
apiVersion: operators.coreos.com/v2
kind: OperatorCondition
metadata: {name: daytwo.v1, namespace: daytwo}
spec: {deployments: [daytwo]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: daytwo.v1, namespace: daytwo}
rules: [{apiGroups: [operators.coreos.com], resources: [operatorconditions], resourceNames: [daytwo.v1], verbs: [get, update, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: daytwo.v1, namespace: daytwo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: daytwo.v1}
subjects: [{kind: ServiceAccount, name: daytwo, namespace: daytwo}]
`

func TestAHandoverStepHoldsBackTheOperatorsUpgrade(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Workers: 1, Operator: true, OperatorStopped: true,
		OperatorArgs: []string{"--features=machinesets", "-zap-log-level=5"},
		OperatorEnv:  []string{"OPERATOR_CONDITION_NAME=daytwo.v1"},
	})
	sb.Apply(t, schemaless("OperatorCondition", "operators.coreos.com", "v2", "Namespaced"))
	var condition *unstructured.Unstructured
	harness.Eventually(t, "the OperatorCondition API", func() error {
		applied, err := sb.TryApply(t, operatorCondition)
		if err == nil {
			condition = applied.Objects[0]
		}
		return err
	})
	upgradeable := func(want string) {
		t.Helper()
		harness.Await(t, sb, condition, "Upgradeable="+want, func() bool {
			return strings.Contains(fmt.Sprint(condition.Object["spec"]), "status:"+want+" type:Upgradeable")
		})
	}
	sb.Operator.Start(t)
	upgradeable("True")

	worker := &sb.Machines(t, harness.InfraName+"-worker-us-east-2a")[0]
	sb.Patch(t, worker, "{spec: {lifecycleHooks: {preTerminate: [{name: Hold, owner: test}]}}}")
	sb.Apply(t, awsExample(t))
	harness.Await(t, sb, worker, "its deletion to start", func() bool { return worker.DeletionTimestamp != nil })
	upgradeable("False")
	// After a conflict, the OperatorConfig's status is written later than the OperatorCondition.
	c := config()
	harness.Await(t, sb, c, "to be Progressing", func() bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.OperatorProgressing)
	})
	sb.Patch(t, worker, "{spec: {lifecycleHooks: null}}")
	upgradeable("True")
}

func TestAFeatureStartsWhenItsAPIsAndGrantsAppear(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Platform: "none", Operator: true, OperatorStopped: true, AllowForbidden: true,
	})
	crd := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: "managedresources.espejote.io"},
	}
	harness.Must(t, sb.Client.Delete(t.Context(), crd, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	harness.AwaitGone(t, sb, crd)
	sb.Operator.Start(t)
	awaitFeatures(t, sb, v1alpha1.FeatureRunning, "gitsync")
	c := awaitFeatures(t, sb, v1alpha1.FeatureWaitingForAPIs, "machinesets", "workerpools", "disruptionpolicy",
		"managedresources")
	if !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.OperatorAvailable) {
		t.Errorf("not Available on plain Kubernetes: %+v", c.Status.Conditions)
	}

	pid := sb.Operator.PID(t)
	harness.Must(t,
		sb.Client.Delete(t.Context(),
			&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "daytwo-managedresources"}}))
	sb.Apply(t, harness.ReadFile(t, harness.Root()+"/deploy/crds/espejote.io_managedresources.yaml"))
	awaitFeatures(t, sb, v1alpha1.FeatureFailed, "managedresources")
	if text := sb.Run(t, "status").Expect(t, 0).Stdout; !strings.Contains(text, "restore the feature's grants") {
		t.Errorf("status:\n%s", text)
	}
	sb.Apply(t, harness.ReadFile(t, harness.Root()+"/deploy/features/managedresources/rbac.yaml"))
	awaitFeatures(t, sb, v1alpha1.FeatureRunning, "managedresources")
	if sb.Operator.PID(t) != pid {
		t.Error("the operator restarted")
	}
}
