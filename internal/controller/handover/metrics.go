package handover

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

var (
	machinesRetired = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "daytwo_handover_machines_retired_total",
		Help: "Machines that this process has taken from the installer's MachineSets.",
	})
	current = &statusCollector{}

	phaseDesc = prometheus.NewDesc("daytwo_handover_phase",
		"1 for the handover's present phase and reason.", []string{"phase", "reason"}, nil)
	remainingDesc = prometheus.NewDesc("daytwo_handover_machines_remaining",
		"Machines of the installer's that are still to be retired.", nil, nil)
	transitionDesc = prometheus.NewDesc("daytwo_handover_last_transition_timestamp_seconds",
		"When the handover last changed its phase or reason, or retired a Machine.", nil, nil)
)

func init() {
	metrics.Registry.MustRegister(machinesRetired, current)
}

// statusCollector exports the latest status, and nothing on a replica that does not lead.
type statusCollector struct {
	mu     sync.Mutex
	status *v1alpha1.HandoverStatus
}

func setMetrics(status v1alpha1.HandoverStatus) { current.set(&status) }

// ResetMetrics keeps a stopped feature from reporting what it last saw.
func ResetMetrics() { current.set(nil) }

func (c *statusCollector) set(status *v1alpha1.HandoverStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
}

func (c *statusCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- phaseDesc
	descs <- remainingDesc
	descs <- transitionDesc
}

func (c *statusCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	status := c.status
	c.mu.Unlock()
	if status == nil {
		return
	}
	out <- prometheus.MustNewConstMetric(phaseDesc, prometheus.GaugeValue, 1, string(status.Phase), status.Reason)
	out <- prometheus.MustNewConstMetric(remainingDesc, prometheus.GaugeValue, float64(status.Remaining))
	if at := status.LastTransitionTime; at != nil {
		out <- prometheus.MustNewConstMetric(transitionDesc, prometheus.GaugeValue, float64(at.Unix()))
	}
}
