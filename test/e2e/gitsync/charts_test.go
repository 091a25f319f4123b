package gitsync_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestHelmChartsAreRenderedInASubprocess(t *testing.T) {
	sb, s := parallelSync(t)
	repository := files{
		"main.yml": `openshift_provision: {helm_charts: [{chart: app, chart_values: {at: ` +
			`"{{ now(fmt='%s') }}"}}]}`,
		"app/Chart.yaml":       "{apiVersion: v1, name: app, version: 1.0.0}",
		"app/templates/a.yaml": s.ConfigMap("a", "{{ .Values.at }}"),
	}
	before := time.Now().Unix()
	s.Push(repository)
	after := time.Now().Unix()
	// Wait for the next second, so that the operator's clock differs from the commit's time.
	harness.AwaitSecondAfter(t, time.Unix(after, 0))
	wantState(t, s.Configure(keys{"config_path": "main.yml"}), gitsync.ConfigChanged)
	if at, err := strconv.ParseInt(s.Value("a"), 10, 64); err != nil || at < before || at > after {
		t.Errorf("now() gave %d (%v) for a commit made from %d to %d", at, err, before, after)
	}

	// Each value is within the limits on a chart, but together they exceed the memory limit of the subprocess.
	mark := harness.Now()
	repository["app/templates/b.yaml"] = `{{ $a := repeat 30000000 "a" }}{{ $b := repeat 30000000 "b" }}{{ $c := repeat 30000000 "c" }}
{{ $d := repeat 30000000 "d" }}{{ $e := repeat 30000000 "e" }}{{ $f := repeat 30000000 "f" }}
{{ range until 200000 }}{{ end }}`
	s.Push(repository)
	wantFailure(t, s.Run(), "main.yml:1: app: the chart needs more than the limit of 160 MiB")
	wantNoWrites(t, sb, mark, s)
}
