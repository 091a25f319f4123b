// Package sandbox_test measures what a sandbox costs. Run it with -bench . -benchtime 1x.
package sandbox_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// usage returns the sandbox's CPU seconds so far, and its resident MiB.
func usage(b *testing.B, sb *harness.Sandbox) (cpu, resident float64) {
	b.Helper()
	used := harness.UsageOf(b, sb.PID())
	return used.CPUSeconds, used.ResidentMiB
}

// BenchmarkStart times a start until "ready", then leaves the sandbox idle. The figures include the operator.
func BenchmarkStart(b *testing.B) {
	harness.Binary(b)
	harness.SandboxBinary(b)
	for _, platform := range []string{"aws", "none"} {
		b.Run(platform, func(b *testing.B) {
			var sb *harness.Sandbox
			for b.Loop() {
				sb = harness.Start(b, harness.Options{Platform: platform, OpenAPI: true, Operator: true})
			}
			cpu, resident := usage(b, sb)
			b.ReportMetric(cpu, "cpu-s")
			b.ReportMetric(resident, "MiB")

			const settle, idle = 10 * time.Second, 20 * time.Second
			time.Sleep(settle)
			before, _ := usage(b, sb)
			time.Sleep(idle)
			after, _ := usage(b, sb)
			b.ReportMetric(100*(after-before)/idle.Seconds(), "idle-%cpu")
		})
	}
}

// BenchmarkSize times a start with many workers, and a Deployment of twenty pods for each.
func BenchmarkSize(b *testing.B) {
	harness.SandboxBinary(b)
	for _, workers := range []int{50, 500} {
		b.Run(strconv.Itoa(workers), func(b *testing.B) {
			for b.Loop() {
				sb := harness.Start(b, harness.Options{Workers: workers})
				cpu, _ := usage(b, sb)
				b.ReportMetric(cpu, "start-cpu-s")
				fill(b, sb, workers*20)
				total, resident := usage(b, sb)
				b.ReportMetric(total-cpu, "pods-cpu-s")
				b.ReportMetric(resident, "MiB")
			}
		})
	}
}

func fill(b *testing.B, sb *harness.Sandbox, pods int) {
	b.Helper()
	sb.Apply(b, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 256Mi}}}]`, pods))
	app := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app"}}
	harness.EventuallyWithin(b, time.Hour, "the pods", func() error {
		if available := harness.Get(b, sb, app).Status.AvailableReplicas; int(available) < pods {
			return fmt.Errorf("%d are available", available)
		}
		return nil
	})
}
