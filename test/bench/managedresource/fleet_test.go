// Package managedresource_test measures managed resources in a running operator, against the sandbox's API server.
package managedresource_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	inputs = 500
	grant  = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: all}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: all}, roleRef: {kind: Role, name: all}, subjects: [{kind: ServiceAccount, name: default}]}`
	resource = `
apiVersion: espejote.io/v1alpha1
kind: ManagedResource
metadata: {name: copy-%[1]d}
spec:
  context: [{name: inputs, resource: {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {role: input}}}}]
  triggers: [{name: inputs, watchContextResource: {name: inputs}}]
  template: |
    [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'copy-%[1]d' }, data: o.data }
     for o in (import 'espejote.libsonnet').context().inputs if o.metadata.name == 'input-%[1]d']`
)

// BenchmarkFleet restarts an operator whose resources all read the same 500
// ConfigMaps of 2 KB, and then leaves it alone. The workers are counted. It
// needs Linux, and -benchtime=1x.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []int{10, 100} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			sb := harness.Start(b, harness.Options{Platform: "none", Operator: true, OperatorStopped: true})
			ns := sb.Namespace(b)
			sb.Apply(b, grant, harness.InNamespace(ns))
			for i := range inputs {
				harness.Must(b, sb.Client.Create(b.Context(), &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: ns, Name: fmt.Sprint("input-", i), Labels: map[string]string{"role": "input"},
					},
					Data: map[string]string{"padding": strings.Repeat("x", 1700)},
				}))
			}
			for i := range size {
				sb.Apply(b, fmt.Sprintf(resource, i), harness.InNamespace(ns))
			}
			mark := harness.Now()
			sb.Operator.Start(b)
			for i := range size {
				mr := &v1alpha1.ManagedResource{
					ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: fmt.Sprint("copy-", i)},
				}
				harness.Await(b, sb, mr, "to be ready", func() bool { return mr.Status.Status == v1alpha1.StateReady })
			}
			cpu, resident, _ := usage(sb.Operator.PID(b))
			b.ReportMetric(cpu, "cpu-s")
			b.ReportMetric(resident, "rss-MiB")
			b.ReportMetric(
				float64(len(sb.Writes(b, mark, harness.User(ns, "default")))+
					len(sb.Operator.Writes(b, mark).On("managedresources"))), "writes")

			harness.Eventually(b, "the workers to go", func() error {
				if _, _, processes := usage(sb.Operator.PID(b)); processes > 1 {
					return fmt.Errorf("%d processes", processes)
				}
				return nil
			})
			const idle = time.Minute
			before, _, _ := usage(sb.Operator.PID(b))
			for b.Loop() {
				time.Sleep(idle)
			}
			after, resident, _ := usage(sb.Operator.PID(b))
			b.ReportMetric(100*(after-before)/idle.Seconds()/float64(b.N), "idle-cpu-%")
			b.ReportMetric(resident, "idle-rss-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// usage adds up a process and its children, the time of ended ones included.
func usage(pid int) (cpuSeconds, residentMiB float64, processes int) {
	const parentField, firstTimeField, residentField, ticksPerSecond = 1, 11, 21, 100
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		if len(fields) <= residentField ||
			(fields[parentField] != strconv.Itoa(pid) && path != fmt.Sprintf("/proc/%d/stat", pid)) {
			continue
		}
		for _, field := range fields[firstTimeField : firstTimeField+4] {
			ticks, _ := strconv.ParseFloat(field, 64)
			cpuSeconds += ticks / ticksPerSecond
		}
		pages, _ := strconv.ParseFloat(fields[residentField], 64)
		residentMiB += pages * float64(os.Getpagesize()) / (1 << 20)
		processes++
	}
	return cpuSeconds, residentMiB, processes
}
