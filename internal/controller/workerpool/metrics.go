package workerpool

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// A pool has eight series, whatever its size.
var (
	machinesGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "daytwo_workerpool_machines",
		Help: "Machines of a WorkerPool: desired, current, ready, outdated or failed.",
	}, []string{"pool", "state"})
	conditionGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "daytwo_workerpool_condition",
		Help: "1 while a WorkerPool is Ready, Reconciling or Stalled, else 0.",
	}, []string{"pool", "condition"})
)

func recordMetrics(pool *v1alpha1.WorkerPool) {
	status := pool.Status
	for state, n := range map[string]int32{
		"desired": status.DesiredReplicas, "current": status.Replicas, "ready": status.ReadyReplicas,
		"outdated": status.OutdatedReplicas, "failed": status.FailedReplicas,
	} {
		machinesGauge.WithLabelValues(pool.Name, state).Set(float64(n))
	}
	for _, condition := range []string{v1alpha1.PoolReady, v1alpha1.PoolReconciling, v1alpha1.PoolStalled} {
		var value float64
		if meta.IsStatusConditionPresentAndEqual(status.Conditions, condition, metav1.ConditionTrue) {
			value = 1
		}
		conditionGauge.WithLabelValues(pool.Name, condition).Set(value)
	}
}

func forgetMetrics(name string) {
	machinesGauge.DeletePartialMatch(prometheus.Labels{"pool": name})
	conditionGauge.DeletePartialMatch(prometheus.Labels{"pool": name})
}

// ResetMetrics keeps a stopped feature from reporting what it last saw.
func ResetMetrics() {
	machinesGauge.Reset()
	conditionGauge.Reset()
}
