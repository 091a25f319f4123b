package disruptionpolicy

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

var (
	current = &statusCollector{}

	stateDesc = prometheus.NewDesc("daytwo_disruption_policy_state",
		"1 for the present state of the composed node disruption policy.", []string{"state"}, nil)
	problemsDesc = prometheus.NewDesc("daytwo_disruption_policy_problems",
		"Problems with single annotations and entries of the node disruption policy.", nil, nil)
)

func init() { metrics.Registry.MustRegister(current) }

// statusCollector exports the latest status whole, so that a scrape during a reconcile finds no gap.
type statusCollector struct {
	status atomic.Pointer[v1alpha1.NodeDisruptionPolicyStatus]
}

func setMetrics(status *v1alpha1.NodeDisruptionPolicyStatus) { current.status.Store(status.DeepCopy()) }

// ResetMetrics keeps a stopped feature from reporting what it last saw.
func ResetMetrics() { setMetrics(nil) }

func (c *statusCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- stateDesc
	descs <- problemsDesc
}

func (c *statusCollector) Collect(out chan<- prometheus.Metric) {
	status := ptr.Deref(c.status.Load(), v1alpha1.NodeDisruptionPolicyStatus{})
	out <- prometheus.MustNewConstMetric(problemsDesc, prometheus.GaugeValue, float64(len(status.Problems)))
	if status.State != "" {
		out <- prometheus.MustNewConstMetric(stateDesc, prometheus.GaugeValue, 1, string(status.State))
	}
}
