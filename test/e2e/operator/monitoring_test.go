package operator

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/rollout"
	"github.com/daytwo-dev/daytwo/internal/source"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// metricSources gives each feature something to count, a failure included.
const metricSources = `
apiVersion: daytwo.dev/v1alpha1
kind: WorkerPool
metadata: {name: counted, namespace: openshift-machine-api}
spec: {replicas: 0}
---
apiVersion: daytwo.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: counted}
spec: {workerPools: [counted]}
---
apiVersion: espejote.io/v1alpha1
kind: ManagedResource
metadata: {name: broken}
spec: {template: "error 'a typo'"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: broken
  namespace: daytwo
  labels: {openshift-provision.gnuthought.com/config: "true"}
data: {initial_delay: "0", service_account: missing}
`

type alert struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	t.Helper()
	objects, err := source.Load(t.Context(), os.DirFS(harness.Root()), "deploy/monitoring/rules")
	harness.Must(t, err)
	data, err := objects[0].MarshalJSON()
	harness.Must(t, err)
	var rule struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	harness.Must(t, json.Unmarshal(data, &rule))
	return rule.Spec.Groups[0].Rules
}

// queries returns every expression of the alerts and the dashboard.
func queries(t *testing.T) []string {
	t.Helper()
	var dashboard struct {
		Rows []struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
	}
	harness.Must(t,
		json.Unmarshal([]byte(harness.ReadFile(t, harness.Root()+"/deploy/monitoring/dashboard/daytwo.json")),
			&dashboard))
	var all []string
	for _, row := range dashboard.Rows {
		for _, panel := range row.Panels {
			all = append(all, panel.Targets[0].Expr)
		}
	}
	for _, a := range alerts(t) {
		all = append(all, a.Expr)
	}
	return all
}

var (
	// notMetrics matches the label lists, strings and functions of a query.
	notMetrics = regexp.MustCompile(`(by|on) \([^)]*\)|\{[^}]*\}|[a-z_]+\(`)
	metricName = regexp.MustCompile(`[a-z]+(_[a-z]+)+`)
	// exactMatch is a selector whose series exists whatever its value is.
	exactMatch = regexp.MustCompile(`([a-z_]+)\{([a-z_]+)="([^"]*)"\}`)
)

func testNamedMetricsAreExported(t *testing.T, sb *harness.Sandbox) {
	sb.Apply(t, metricSources)
	text := strings.Join(queries(t), "\n")
	names := metricName.FindAllString(notMetrics.ReplaceAllString(text, ""), -1)
	if len(names) < len(queries(t)) {
		t.Fatalf("found only %v", names)
	}
	harness.Eventually(t, "every metric that alerts and the dashboard name", func() error {
		metrics := sb.Operator.Metrics(t)
		for _, name := range names {
			if _, found := metrics.Sum(name); !found {
				return fmt.Errorf("no %s", name)
			}
		}
		for _, selector := range exactMatch.FindAllStringSubmatch(text, -1) {
			if _, found := metrics.Sum(selector[1], selector[2]+"="+selector[3]); !found {
				return fmt.Errorf("no %s", selector[0])
			}
		}
		return nil
	})

	// A failure is counted in the metrics before it is written to its object's status.
	var status string
	harness.Eventually(t, "both failures in the status", func() error {
		if status = sb.Run(t, "status").Expect(t, 0).Stdout; !strings.Contains(status, "2 problems") {
			return errors.New(status)
		}
		return nil
	})
	// Those failures are tenants', so they leave the operator healthy.
	if !strings.Contains(status, "✓ Operator") {
		t.Errorf("status:\n%s", status)
	}
}

func TestEveryAlertHasARunbook(t *testing.T) {
	t.Parallel()
	runbooks := harness.ReadFile(t, harness.Root()+"/docs/alerts.md")
	for _, a := range alerts(t) {
		if !strings.Contains(runbooks, "\n### "+a.Alert+"\n") ||
			!strings.HasSuffix(a.Annotations["runbook_url"], "/docs/alerts.md#"+strings.ToLower(a.Alert)) {
			t.Errorf("%s has no runbook", a.Alert)
		}
		if a.Labels["severity"] == "" || a.Annotations["summary"] == "" || a.Annotations["description"] == "" {
			t.Errorf("%s lacks a severity, a summary or a description", a.Alert)
		}
	}
}

// A rollout can wait days for its maintenance window. That has alerts of its own, and must not fire the Stuck ones.
func TestWhatAPolicyHoldsIsNotStuck(t *testing.T) {
	t.Parallel()
	exprs := map[string]string{}
	for _, a := range alerts(t) {
		exprs[a.Alert] = a.Expr
	}
	if expr := exprs["DaytwoHandoverStuck"]; !strings.Contains(expr, fmt.Sprintf("reason!=%q", rollout.ReasonHeld)) {
		t.Errorf("a held handover fires %s", expr)
	}
	moving := regexp.MustCompile(`unless .*daytwo_rollout_state\{state!~"([^"]*)"`).
		FindStringSubmatch(exprs["DaytwoRolloutStuck"])
	want := fmt.Sprintf("%s|%s|%s|%s", v1alpha1.RolloutIdle, v1alpha1.RolloutInCanary, v1alpha1.RolloutRolling,
		v1alpha1.RolloutUnguarded)
	if moving == nil || moving[1] != want {
		t.Errorf("a WorkerPool can be stuck in the states %q, want %s", moving, want)
	}
}
