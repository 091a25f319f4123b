package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// TestMachineConfigOperator has a sandbox of its own, as its steps reach every worker.
func TestMachineConfigOperator(t *testing.T) {
	t.Parallel()
	m := mco{harness.Start(t, harness.Options{})}
	harness.Invariant(t, m.Sandbox, "one worker at a time", &corev1.NodeList{}, func(nodes *corev1.NodeList) error {
		down := 0
		for _, node := range nodes.Items {
			if node.Spec.Unschedulable || !harness.IsReady(&node) {
				down++
			}
		}
		if down > 1 {
			return fmt.Errorf("%d are down", down)
		}
		return nil
	}, client.HasLabels{"node-role.kubernetes.io/worker"})

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a file reboots each worker, once its budget allows", m.reboots},
		{"a policy spares the reboot", m.restarts},
		{"a mirror set reaches the nodes", m.mirrors},
		{"an unreconcilable config stops at the render", m.refuses},
		{"a pool without the worker configs is not admitted", m.admits},
		{"a file that cannot be written degrades the first node", m.degrades},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

type mco struct{ *harness.Sandbox }

func machineConfig(storage string) string {
	return `
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-worker-test
  labels: {machineconfiguration.openshift.io/role: worker}
spec:
  config:
    ignition: {version: 3.2.0}
    storage: ` + storage
}

func fileConfig(path, text string) string {
	return machineConfig(fmt.Sprintf(`{files: [{path: %s, contents: {source: "data:,%s"}}]}`, path, text))
}

func holds(pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) bool {
	return slices.ContainsFunc(pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func (m mco) pool(t *testing.T) *mcfgv1.MachineConfigPool {
	t.Helper()
	return harness.Get(t, m.Sandbox, &mcfgv1.MachineConfigPool{ObjectMeta: named("", "worker")})
}

// rollOut makes a change, waits for the workers to take it, and checks what each one did.
func (m mco) rollOut(t *testing.T, actions string, change func()) {
	t.Helper()
	pool, before := m.pool(t), m.Workers(t)
	old := pool.Status.Configuration.Name
	change()
	harness.Await(t, m.Sandbox, pool, "to be updated", func() bool {
		return pool.Status.Configuration.Name != old && holds(pool, mcfgv1.MachineConfigPoolUpdated)
	})
	for i, node := range m.Workers(t) {
		rebooted := node.Status.NodeInfo.BootID != before[i].Status.NodeInfo.BootID
		if got := node.Annotations["sandbox.daytwo.dev/last-actions"]; got != actions ||
			rebooted != (actions == "Reboot") || node.Spec.Unschedulable {
			t.Errorf("%s did %q, want %q; rebooted: %t; cordoned: %t", node.Name, got, actions, rebooted,
				node.Spec.Unschedulable)
		}
	}
}

func (m mco) reboots(t *testing.T) {
	node := &m.Workers(t)[0]
	namespace, bootID := pinWorkload(t, m.Sandbox, node.Name), node.Status.NodeInfo.BootID
	m.rollOut(t, "Reboot", func() {
		m.Apply(t, fileConfig("/etc/chrony.conf", "one"))
		awaitRefusedEviction(t, m.Sandbox, namespace)
		// The pool's status is written after the node is told to start.
		pool := m.pool(t)
		harness.Await(t, m.Sandbox, pool, "to be Updating", func() bool {
			return holds(pool, mcfgv1.MachineConfigPoolUpdating)
		})
		if harness.Get(t, m.Sandbox, node).Status.NodeInfo.BootID != bootID {
			t.Error("the rollout did not wait for the budget")
		}
		harness.Must(t,
			m.Client.Delete(t.Context(), &policyv1.PodDisruptionBudget{ObjectMeta: named(namespace, "app")}))
	})
}

func (m mco) restarts(t *testing.T) {
	m.Patch(t, &operatorv1.MachineConfiguration{ObjectMeta: named("", "cluster")},
		`spec: {nodeDisruptionPolicy: {files: [{path: /etc/chrony.conf, actions: [{type: Restart, restart: `+
			`{serviceName: chronyd.service}}]}]}}`)
	m.rollOut(t, "Restart:chronyd.service", func() { m.Apply(t, fileConfig("/etc/chrony.conf", "two")) })
}

func (m mco) mirrors(t *testing.T) {
	m.rollOut(t, "Special", func() {
		m.Apply(t, `
apiVersion: config.openshift.io/v1
kind: ImageDigestMirrorSet
metadata: {name: shop}
spec: {imageDigestMirrors: [{source: registry.example.com/shop, mirrors: [mirror.example.net/shop]}]}`)
	})
}

func (m mco) refuses(t *testing.T) {
	pool := m.pool(t)
	target := pool.Spec.Configuration.Name
	m.Apply(t, machineConfig(`{directories: [{path: /etc/acme}]}`))
	harness.Await(t, m.Sandbox, pool, "to be RenderDegraded", func() bool {
		return holds(pool, mcfgv1.MachineConfigPoolRenderDegraded)
	})
	if pool.Spec.Configuration.Name != target || !holds(pool, mcfgv1.MachineConfigPoolDegraded) {
		t.Errorf("the pool targets %s, with %+v", pool.Spec.Configuration.Name, pool.Status.Conditions)
	}
}

func (m mco) admits(t *testing.T) {
	const pool = `
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: infra}
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/infra: ""}}
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [%s]}]`
	if _, err := m.TryApply(t, fmt.Sprintf(pool, "infra")); err == nil ||
		!strings.Contains(err.Error(), "worker MachineConfigs") {
		t.Errorf("applying a pool of its own role alone: %v", err)
	}
	m.Apply(t, fmt.Sprintf(pool, "worker, infra"), harness.DryRun())
}

func (m mco) degrades(t *testing.T) {
	pool := m.pool(t)
	m.Apply(t, fileConfig("/usr/share/acme/x", "x"))
	harness.Await(t, m.Sandbox, pool, "to be NodeDegraded", func() bool {
		return holds(pool, mcfgv1.MachineConfigPoolNodeDegraded)
	})
	if status := pool.Status; status.DegradedMachineCount != 1 || status.UpdatedMachineCount != 0 ||
		holds(pool, mcfgv1.MachineConfigPoolRenderDegraded) {
		t.Errorf("the pool's status is %+v", status)
	}
}
