// Package scale_test measures the operator with every feature in use on a large cluster, and on a
// tenth of it. Run it with -bench . -benchtime 1x -timeout 0.
package scale_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	espejotev1alpha1 "github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	quietFor = 15 * time.Second
	idleFor  = time.Minute
)

// BenchmarkScale reports the memory and CPU time of the operator and its workers. Beside the pods,
// ManagedResources and repositories, it has the gate plan a reboot of the whole cluster, and a
// handover retire three nodes, as those two read every pod.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{50, 500} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			for b.Loop() {
				sb := harness.Start(b, harness.Options{Workers: nodes, Operator: true})
				runPods(b, sb, nodes*20)
				syncRepositories(b, sb, nodes/25)
				renderResources(b, sb, nodes/5)
				handOver(b, sb, nodes)
				measure(b, sb)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func example(b *testing.B, name string) string {
	b.Helper()
	return harness.ReadFile(b, filepath.Join(harness.Root(), "examples", name))
}

func runPods(b *testing.B, sb *harness.Sandbox, pods int) {
	b.Helper()
	const each = 100
	for i := range pods / each {
		sb.Apply(b, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d}}
    spec:
      containers: [{name: app, image: registry.example.com/app, resources: {requests: {cpu: 100m, memory: 256Mi}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app-%[1]d}
spec: {maxUnavailable: 10%%, selector: {matchLabels: {app: app-%[1]d}}}`, i, each))
		app := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("app-", i)}}
		harness.Await(b, sb, app, "to be available", func() bool { return app.Status.AvailableReplicas == each })
	}
}

// syncRepositories syncs twenty ConfigMaps from each repository. The last one then gets a commit
// that the gate holds.
func syncRepositories(b *testing.B, sb *harness.Sandbox, repositories int) {
	b.Helper()
	var s *gitsynctest.Sync
	var files gitserver.Files
	for range repositories {
		s, files = gitsynctest.New(b, sb), gitserver.Files{}
		for i := range 20 {
			files[fmt.Sprint(i, ".yaml")] = s.ConfigMap(fmt.Sprint("settings-", i), strings.Repeat("x", 1024))
		}
		s.Push(files)
		if status := s.Configure(gitsynctest.Keys{
			"path": ".", "max_disruption": "none", "recheck_interval": "30m",
		}); status.ConfigState != gitsync.ConfigChanged {
			b.Fatalf("%+v", status)
		}
	}
	sb.Apply(b, example(b, "gitsync/gate-rbac.yaml"))
	s.Bind("", "daytwo-gate-reader")
	s.Grant("configs", "- {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [get, "+
		"list, watch, create, patch]}")
	files["chrony.yaml"] = example(b, "plan/chrony.yaml")
	s.Push(files)
	if status := s.Run(); !strings.Contains(status.HeldFor, "reboot") {
		b.Fatalf("%+v", status)
	}
}

// renderResources has each ManagedResource copy a ConfigMap, ten to a namespace and account.
func renderResources(b *testing.B, sb *harness.Sandbox, resources int) {
	b.Helper()
	var namespace string
	for i := range resources {
		if i%10 == 0 {
			namespace = sb.Namespace(b)
			sb.Apply(b, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: default}]}`, harness.InNamespace(namespace))
		}
		sb.Apply(b, fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: source-%[1]d}, data: {value: "%[1]d"}}
---
apiVersion: espejote.io/v1alpha1
kind: ManagedResource
metadata: {name: copy-%[1]d}
spec:
  serviceAccountRef: {name: default}
  context: [{name: source, resource: {apiVersion: v1, kind: ConfigMap, name: source-%[1]d}}]
  triggers: [{name: source, watchContextResource: {name: source}}]
  template: |
    local context = (import 'espejote.libsonnet').context();
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'copy-%[1]d' }, data: context.source[0].data }`, i),
			harness.InNamespace(namespace))
	}
	harness.Eventually(b, "the ManagedResources", func() error {
		for _, resource := range harness.List(b, sb, &espejotev1alpha1.ManagedResourceList{}).Items {
			if resource.Status.Status != "Ready" {
				return fmt.Errorf("%s is %q", resource.Name, resource.Status.Status)
			}
		}
		return nil
	})
}

func handOver(b *testing.B, sb *harness.Sandbox, nodes int) {
	b.Helper()
	sb.Apply(b, example(b, "cluster/workers.yaml")+"---\n"+example(b, "cluster/gpu.yaml"))
	config := &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
	harness.Await(b, sb, config, "to retire three nodes", func() bool {
		handover := config.Status.Handover
		return handover != nil && handover.Phase == v1alpha1.HandoverPhaseWaiting && int(handover.Remaining) == nodes-3
	})
}

// daytwoWrites returns the writes of the operator and of the accounts that it acts as.
func daytwoWrites(b *testing.B, sb *harness.Sandbox, since harness.Mark) harness.Requests {
	b.Helper()
	return sb.Requests(b, since).Writes().Where(func(r harness.Request) bool {
		return strings.HasPrefix(r.User, "system:serviceaccount:")
	})
}

func measure(b *testing.B, sb *harness.Sandbox) {
	b.Helper()
	pid := sb.Operator.PID(b)
	working := harness.UsageOf(b, pid)
	harness.Eventually(b, "the operator to fall quiet", func() error {
		writes := daytwoWrites(b, sb, 0)
		if last := writes[len(writes)-1]; time.Since(last.Time) < quietFor {
			return fmt.Errorf("its last write was %s", last)
		}
		return nil
	})
	mark, before := harness.Now(), harness.UsageOf(b, pid)
	time.Sleep(idleFor)
	after, writes := harness.UsageOf(b, pid), daytwoWrites(b, sb, mark)
	if len(writes) > 0 {
		b.Logf("idle writes:\n%s", writes)
	}
	b.ReportMetric(before.CPUSeconds, "work-cpu-s")
	b.ReportMetric(max(working.PeakMiB, after.PeakMiB), "peak-MiB")
	b.ReportMetric(after.ResidentMiB, "idle-MiB")
	b.ReportMetric(float64(after.Processes), "processes")
	b.ReportMetric(100*(after.CPUSeconds-before.CPUSeconds)/idleFor.Seconds(), "idle-%cpu")
	b.ReportMetric(float64(len(writes)), "idle-writes")
}
