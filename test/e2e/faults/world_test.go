package faults_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// The prefixes of the Machines that come from the repository.
const (
	tokenSet = "general-"
	poolSets = harness.InfraName + "-batch-"
)

const (
	generalNodes = 3
	poolNodes    = 2
)

// world is a cluster on which every feature has work. The first commit brings a token MachineSet,
// which starts a handover, and a WorkerPool. Each later one rolls the pool to another instance type,
// changes a MachineConfig under its policy, prunes some ConfigMaps, and changes one that a
// ManagedResource copies.
type world struct {
	t    *testing.T
	sb   *harness.Sandbox
	sync *gitsynctest.Sync

	round  int
	commit string
	pushed harness.Mark
}

func example(t *testing.T, name string) string {
	t.Helper()
	return harness.ReadFile(t, filepath.Join(harness.Root(), "examples", name))
}

func newWorld(t *testing.T) *world {
	t.Helper()
	sb := harness.Start(t, harness.Options{Operator: true})
	w := &world{t: t, sb: sb, sync: gitsynctest.New(t, sb)}
	sb.Apply(t, example(t, "gitsync/gate-rbac.yaml"))
	w.sync.Bind("", "daytwo-gate-reader")
	w.sync.Grant("nodes", `
- apiGroups: [machine.openshift.io, daytwo.dev, machineconfiguration.openshift.io]
  resources: [machinesets, workerpools, machineconfigs]
  verbs: [get, list, watch, create, patch, delete]`)
	sb.Apply(t, strings.ReplaceAll(harness.ReadFile(t, "testdata/tenants.yaml"), "NAMESPACE", w.sync.Name),
		harness.InNamespace(w.sync.Name))
	w.watchInvariants()
	return w
}

func (w *world) instanceType() string { return []string{"c6i.xlarge", "c6i.2xlarge"}[w.round%2] }

func (w *world) timeServer() string { return fmt.Sprintf("ntp%d.example.com", w.round) }

func passing(round int) string { return fmt.Sprintf("round-%d-", round) }

func (w *world) push(round int) {
	w.round, w.pushed = round, harness.Now()
	maps := w.sync.ConfigMap("kept-source", fmt.Sprint(round))
	for i := range 4 {
		maps += w.sync.ConfigMap(fmt.Sprint("kept-", i), "always") +
			w.sync.ConfigMap(fmt.Sprint(passing(round), i), "for now")
	}
	w.commit = w.sync.Push(gitserver.Files{
		"maps.yaml":    maps,
		"workers.yaml": example(w.t, "cluster/workers.yaml"),
		"chrony.yaml": strings.Replace(example(w.t, "disruption-policy/chrony.yaml"), "ntp.example.com",
			w.timeServer(), 1),
		"batch.yaml": fmt.Sprintf(`
apiVersion: daytwo.dev/v1alpha1
kind: WorkerPool
metadata: {name: batch, namespace: openshift-machine-api}
spec: {replicas: %d, instanceType: %s, rollout: {strategy: RollingUpdate}}`, poolNodes, w.instanceType()),
	})
	if round == 0 {
		// Timers find each commit: a webhook call would need a sender that retries.
		w.sync.Set(gitsynctest.Keys{
			"path": ".", "prune": "true", "run_interval": "1s", "recheck_interval": "1s", "retry_interval": "1s",
		})
	}
}

func (w *world) machines() []machinev1.Machine {
	return harness.List(w.t, w.sb, &machinev1.MachineList{}).Items
}
