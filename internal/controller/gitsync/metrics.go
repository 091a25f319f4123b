package gitsync

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
)

// ownRegistry is what the unauthenticated port serves: Git sync's metrics, and nothing of the other features.
var ownRegistry = prometheus.NewRegistry()

func register[C prometheus.Collector](collector C) C {
	metrics.Registry.MustRegister(collector)
	ownRegistry.MustRegister(collector)
	return collector
}

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return register(prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

var (
	// These two have the names that openshift-provision-manager gave them.
	configState = gauge("config_state", "1 for the state that a configuration is in, else 0.", "name", "config_state")
	runnerState = gauge("runner_state", "1 for the state that a configuration's runs are in, else 0.", "name",
		"runner_state")

	lastRun = gauge("daytwo_gitsync_last_run_timestamp_seconds",
		"When the last run ended, whether or not it changed anything.", "name")
	lastRunSeconds = gauge("daytwo_gitsync_last_run_duration_seconds", "How long the last run took.", "name")
	watchedObjects = gauge("daytwo_gitsync_watched_objects",
		"Objects whose drift is noticed at once. Timers cover the others.", "name")
	runs = counter("daytwo_gitsync_runs_total", "Runs, by the config_state that they ended in, or failed.",
		"name", "result")
	repaired     = counter("daytwo_gitsync_repairs_total", "Changes made to undo drift between runs.", "name")
	webhookCalls = counter("daytwo_gitsync_webhook_calls_total", "Calls to the webhook routes, by their answer.",
		"route", "status")
)

var (
	configStates = []string{
		gitsync.ConfigUnknown, gitsync.ConfigInvalid, gitsync.ConfigProvisioned, gitsync.ConfigChanged,
		gitsync.ConfigCheckFailed, gitsync.ConfigHeld, gitsync.ConfigRemoved,
	}
	runStates = []string{
		gitsync.RunNew, gitsync.RunConfigUpdated, gitsync.RunDisabled, gitsync.RunTriggered,
		gitsync.RunRunning, gitsync.RunReceivedCallback, gitsync.RunSucceeded, gitsync.RunFailed,
	}
)

func setOneOf(vec *prometheus.GaugeVec, name string, states []string, current string) {
	for _, state := range states {
		value := 0.0
		if state == current {
			value = 1
		}
		vec.WithLabelValues(name, state).Set(value)
	}
}

func setRunState(name, run string) { setOneOf(runnerState, name, runStates, run) }

func setStates(name, config, run string) {
	setOneOf(configState, name, configStates, config)
	setRunState(name, run)
}

func observeRun(name string, r report, status gitsync.Status) {
	result := status.ConfigState
	if r.err != nil {
		result = gitsync.RunFailed
	}
	lastRun.WithLabelValues(name).Set(float64(r.finished.UnixMilli()) / 1000)
	lastRunSeconds.WithLabelValues(name).Set(r.finished.Sub(r.started).Seconds())
	runs.WithLabelValues(name, result).Inc()
}

// forgetRuns keeps the last run of a removed configuration from looking overdue for ever.
func forgetRuns(name string) {
	lastRun.DeleteLabelValues(name)
	lastRunSeconds.DeleteLabelValues(name)
}

func observeRepair(name string, r report) {
	if r.wrote() {
		repaired.WithLabelValues(name).Add(float64(len(r.Written)))
	}
}

// resetMetrics keeps a replica that no longer leads from exporting stale states.
func resetMetrics() {
	for _, vec := range []*prometheus.GaugeVec{configState, runnerState, lastRun, lastRunSeconds, watchedObjects} {
		vec.Reset()
	}
}
