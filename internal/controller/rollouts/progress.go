package rollouts

import (
	"slices"
	"sync/atomic"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
)

var (
	dueMetric = prometheus.NewDesc("daytwo_pool_due_nodes",
		"Nodes of a MachineConfigPool that should be getting to its target: in a paused pool, "+
			"only those that have started.", []string{"pool"}, nil)
	renderMetric = prometheus.NewDesc("daytwo_pool_render_failed", "1 while a MachineConfigPool is RenderDegraded.",
		[]string{"pool"}, nil)
)

// progress exports the progress of every MachineConfigPool, guarded or not.
type progress struct {
	last atomic.Pointer[[]prometheus.Metric]
}

var poolProgress progress

func init() { metrics.Registry.MustRegister(&poolProgress) }

func (p *progress) record(pools []*poolDecision) {
	var all []prometheus.Metric
	for _, d := range pools {
		name, failed := string(rollout.PoolRef(d.Pool.Name)), 0.0
		if slices.ContainsFunc(d.Pool.Status.Conditions, func(c mcfgv1.MachineConfigPoolCondition) bool {
			return c.Type == mcfgv1.MachineConfigPoolRenderDegraded && c.Status == corev1.ConditionTrue
		}) {
			failed = 1
		}
		all = append(all,
			prometheus.MustNewConstMetric(dueMetric, prometheus.GaugeValue, float64(mco.CountDue(d.Pool, d.Nodes)),
				name),
			prometheus.MustNewConstMetric(renderMetric, prometheus.GaugeValue, failed, name))
	}
	p.last.Store(&all)
}

// Describe implements prometheus.Collector.
func (*progress) Describe(out chan<- *prometheus.Desc) {
	out <- dueMetric
	out <- renderMetric
}

// Collect implements prometheus.Collector.
func (p *progress) Collect(out chan<- prometheus.Metric) {
	if last := p.last.Load(); last != nil {
		for _, metric := range *last {
			out <- metric
		}
	}
}
