// Package workerpool measures what a fleet of settled WorkerPools costs the operator.
package workerpool

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	nodesPerPool = 10
	idle         = 30 * time.Second
)

func document(i int, more string) string {
	return fmt.Sprintf("---\n{apiVersion: daytwo.dev/v1alpha1, kind: WorkerPool, metadata: {name: pool-%02d, "+
		"namespace: %s}, spec: {replicas: %d, %s}}\n",
		i, harness.MachineNamespace, nodesPerPool, more)
}

// BenchmarkSettledPools runs the operator with all its features. Run it with -benchtime 1x.
func BenchmarkSettledPools(b *testing.B) {
	for _, pools := range []int{5, 50} {
		b.Run(fmt.Sprint(pools, "x", nodesPerPool), func(b *testing.B) { settledPools(b, pools) })
	}
}

func settledPools(b *testing.B, pools int) {
	sb := harness.Start(b, harness.Options{Operator: true})
	for i := range pools {
		sb.Apply(b, document(i, ""))
	}
	awaitReady(b, sb)
	awaitQuiet(b, sb)

	usage := func() harness.Usage { return harness.UsageOf(b, sb.Operator.PID(b)) }
	mark, cpu := harness.Now(), usage().CPUSeconds
	harness.Consistently(b, idle, "no writes", func() error {
		if writes := sb.Operator.Writes(b, mark); len(writes) > 0 {
			return fmt.Errorf("there were\n%s", writes)
		}
		return nil
	})
	b.ReportMetric(float64(len(sb.Operator.Writes(b, mark))), "idle-writes")
	b.ReportMetric(100*(usage().CPUSeconds-cpu)/idle.Seconds(), "idle-cpu-%")
	b.ReportMetric(usage().ResidentMiB, "rss-MiB")
	b.ReportMetric(usage().PeakMiB, "peak-rss-MiB")

	mark, before := harness.Now(), reconciles(b, sb)
	sb.Apply(b, document(0, "labels: {edited: x}"))
	awaitReady(b, sb)
	awaitQuiet(b, sb)
	writes := sb.Operator.Writes(b, mark)
	b.ReportMetric(reconciles(b, sb)-before, "edit-reconciles")
	b.ReportMetric(float64(len(writes)), "edit-writes")
	b.ReportMetric(
		float64(len(writes.Where(func(r harness.Request) bool { return !strings.Contains(r.Name, "pool-00") }))),
		"edit-writes-elsewhere")
	b.ReportMetric(decisionMillis(b, sb), "decide-ms")
	b.ReportMetric(0, "ns/op")
}

func awaitReady(b *testing.B, sb *harness.Sandbox) {
	harness.EventuallyWithin(b, 20*time.Minute, "every pool to be Ready", func() error {
		for _, pool := range harness.List(b, sb, &v1alpha1.WorkerPoolList{}).Items {
			if pool.Status.ObservedGeneration != pool.Generation ||
				!meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.PoolReady) {
				return fmt.Errorf("%s is %v", pool.Name, pool.Status.Conditions)
			}
		}
		return nil
	})
}

// awaitQuiet waits for the last echoes of a change, such as the MCO's updates of new nodes.
func awaitQuiet(b *testing.B, sb *harness.Sandbox) {
	seen, since := reconciles(b, sb), time.Now()
	harness.Eventually(b, "five seconds without a reconcile", func() error {
		if now := reconciles(b, sb); now != seen {
			seen, since = now, time.Now()
		}
		if time.Since(since) < 5*time.Second {
			return fmt.Errorf("there have been %v", seen)
		}
		return nil
	})
}

func reconciles(b *testing.B, sb *harness.Sandbox) float64 {
	return metric(b, sb, "controller_runtime_reconcile_total", "controller=workerpool")
}

func metric(b *testing.B, sb *harness.Sandbox, name string, labels ...string) float64 {
	value, found := sb.Operator.Metrics(b).Sum(name, labels...)
	if !found {
		b.Fatalf("the operator has no metric %s", name)
	}
	return value
}

// decisionMillis is the best time of one pool's decision over the whole cluster.
func decisionMillis(b *testing.B, sb *harness.Sandbox) float64 {
	state, err := kube.ReadCluster(b.Context(), sb.Client, clock.RealClock{}, nil)
	harness.Must(b, err)
	best := time.Hour
	for range 200 {
		start := time.Now()
		workerpool.Decide(state, &state.WorkerPools[0])
		best = min(best, time.Since(start))
	}
	return best.Seconds() * 1000
}
