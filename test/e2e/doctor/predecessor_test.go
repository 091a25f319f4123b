package doctor_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/disruptionpolicy"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func binding(role, namespace, account string) string {
	return fmt.Sprintf(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: "%[2]s-%[1]s"},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "%[1]s"},
  subjects: [{kind: ServiceAccount, namespace: %[2]s, name: %[3]s}]}`, role, namespace, account)
}

// A snapshot's espejoteAlive lets plan count on a policy annotation, and so say that no node reboots.
func TestATenantCannotPassForEspejote(t *testing.T) {
	sb := harness.Start(t, harness.Options{Operator: true, OperatorStopped: true, Workers: harness.NoWorkers})
	team := sb.Namespace(t)
	sb.Apply(t, `{apiVersion: operator.openshift.io/v1, kind: MachineConfiguration, metadata: {name: cluster},
  spec: {nodeDisruptionPolicy: {files: [{path: /a, actions: [{type: None}]}]}}}`,
		harness.FieldManager(disruptionpolicy.PredecessorManager))
	sb.Apply(t,
		`{apiVersion: espejote.io/v1alpha1, kind: ManagedResource, metadata: {name: a}, spec: {template: "null"}}`,
		harness.InNamespace(team))
	sb.Apply(t, `{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster}}`)
	sb.PatchStatus(t, &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}},
		`{status: {version: "1.0.0"}}`)
	sb.Apply(t, harness.ReadFile(t, filepath.Join(harness.Root(), "examples/ci/snapshot-role.yaml")))
	ci := sb.Account(t, "daytwo-snapshot", "snapshot").Kubeconfig
	// This account may read the Lease, but not the RBAC bindings of its namespace.
	sb.Apply(t,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: no-rbac}, rules: [{verbs: [get, list],
  resources: ["*"], apiGroups: [coordination.k8s.io, espejote.io, daytwo.dev, operator.openshift.io, config.openshift.io]}]}`)
	sb.Apply(t, binding("no-rbac", "default", "limited"))
	limited := sb.Account(t, "default", "limited").Kubeconfig

	const alive, unserved = "espejoteAlive", "nothing looks after 1 ManagedResource"
	// The renewTime is in the future, so that the Lease stays fresh for as long as possible.
	renew := func() {
		sb.Apply(t, fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: %s}`,
			kube.EspejoteLease, renewedAgo(-55*time.Second)), harness.InNamespace(team))
	}
	check := func(kubeconfig, snapshot string, status ...string) {
		t.Helper()
		renew()
		expect(t, kubeconfig, "snapshot", 0, snapshot)
		expect(t, kubeconfig, "status", 0, status...)
	}
	sb.Apply(t, binding("system:auth-delegator", team, "default")) // as many tenants' workloads have it
	check(sb.Kubeconfig, "!"+alive, unserved)

	sb.Apply(t, binding("cluster-admin", team, "default"))
	renew()
	eventually(t, sb.Kubeconfig, "status", 0, "!"+unserved)
	renew()
	expect(t, ci, "snapshot", 0, alive)
	check(limited, "!"+alive, unserved, "may be running")
}
