package rollouts

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

var (
	stateMetric = prometheus.NewDesc("daytwo_rollout_state",
		"1 for the present state of a guarded pool, and 0 for the others.", []string{"pool", "state"}, nil)
	pendingMetric = prometheus.NewDesc("daytwo_rollout_pending_nodes",
		"Nodes of a guarded pool that have yet to start.", []string{"pool"}, nil)
	sinceMetric = prometheus.NewDesc("daytwo_rollout_since_timestamp_seconds",
		"Since when they have had something to wait for, or 0.", []string{"pool"}, nil)
)

// collector exports the last decisions atomically, so that a scrape never misses a series and resets an alert's timer.
type collector struct {
	pools atomic.Pointer[map[string]v1alpha1.GuardedPool]
}

var exported collector

func init() { metrics.Registry.MustRegister(&exported) }

func recordMetrics(d *decisions) {
	pools := map[string]v1alpha1.GuardedPool{}
	for i := range d.RolloutPolicies {
		for _, pool := range d.status(&d.RolloutPolicies[i]).Pools {
			pools[pool.Pool] = pool
		}
	}
	exported.pools.Store(&pools)
	poolProgress.record(d.pools)
}

// ResetMetrics keeps a stopped feature from reporting what it last saw.
func ResetMetrics() {
	exported.pools.Store(nil)
	poolProgress.record(nil)
}

// Describe implements prometheus.Collector.
func (*collector) Describe(out chan<- *prometheus.Desc) {
	out <- stateMetric
	out <- pendingMetric
	out <- sinceMetric
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(out chan<- prometheus.Metric) {
	pools := c.pools.Load()
	if pools == nil {
		return
	}
	for name, pool := range *pools {
		for _, state := range v1alpha1.RolloutStates {
			value := 0.0
			if state == pool.State {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(stateMetric, prometheus.GaugeValue, value, name, string(state))
		}
		out <- prometheus.MustNewConstMetric(pendingMetric, prometheus.GaugeValue, float64(pool.Pending), name)
		out <- prometheus.MustNewConstMetric(sinceMetric, prometheus.GaugeValue,
			float64(max(pool.Since.Unix(), 0)), name)
	}
}
