package workerpool

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/daytwo-dev/daytwo/test/harness"
)

// line is a pool's item in daytwo status.
type line struct {
	Kind, Name, Level, State, Remedy string
	Since                            time.Time
	Progress                         struct{ Done, Total int }
}

func (p pool) status() line {
	p.t.Helper()
	var report struct{ Items []line }
	harness.Must(p.t, json.Unmarshal([]byte(p.sb.Run(p.t, "status", "-o", "json").Stdout), &report))
	for _, item := range report.Items {
		if item.Kind == "WorkerPool" && item.Name == p.name {
			return item
		}
	}
	return line{}
}

func (p pool) planText(documents string, flags ...string) string {
	p.t.Helper()
	file := filepath.Join(harness.WriteFiles(p.t, map[string]string{"pool.yaml": documents}), "pool.yaml")
	return strings.Join(
		strings.Fields(p.sb.Run(p.t, append([]string{"plan", file}, flags...)...).Expect(p.t, 0).Stdout), " ")
}

func TestARolloutUnderABudgetIsPlannedPausedAndResumed(t *testing.T) {
	t.Parallel()
	const larger = "replicas: 3, instanceType: m6i.2xlarge, "
	p := pool{t, shared(t), "paused"}.apply("replicas: 3, instanceType: m6i.xlarge, " + rolling)
	p.ready()
	old, budget := p.names(), p.runWorkload(0)
	p.keepsCapacity(3, 4)
	plan := p.planText(p.document(larger + rolling))
	contains(t, plan, "daytwo leaves in service")
	equal(t, "a word of cordons", false, strings.Contains(plan, "cordoned"))

	p.apply(larger+rolling).reaches("DisruptionBudget", budget.Namespace+"/shop")
	names, waiting := p.names(), p.status()
	contains(t, fmt.Sprint(names), old...)
	equal(t, "the progress, and whether it says since when", "{0 3} true",
		fmt.Sprint(waiting.Progress, !waiting.Since.IsZero()))
	contains(t, p.planText(p.document(larger+rolling+", labels: {a: b}"), "--fail-on", "drain"),
		"3 Machines still to go")
	plan = p.planText(p.document("replicas: 3, instanceType: m6i.4xlarge, " + rolling))
	contains(t, plan, "4 deleted")
	equal(t, "a word of scaling down", false, strings.Contains(plan, "scales the set down"))

	p.sb.Patch(t, p.object(), "spec: {rollout: {paused: true}}")
	p.reaches("Paused")
	p.sb.Patch(t, budget, "spec: {maxUnavailable: 1}")
	harness.Await(t, p.sb, budget, "to allow an eviction", func() bool { return budget.Status.DisruptionsAllowed > 0 })
	p.stays(names)
	contains(t, p.status().Remedy, `"paused":null`)

	p.sb.Patch(t, p.object(), "spec: {rollout: {paused: null, strategy: OnDelete}}")
	p.reaches("Ready", "stays under OnDelete")
	p.stays(names)

	p.sb.Patch(t, p.object(), "spec: {rollout: {strategy: RollingUpdate}}")
	p.ready()
	p.allOfType("m6i.2xlarge")
	equal(t, "the counts", []int32{1, 1, 1}, p.counts())
}

func TestAnExportTakesOverFromItsPool(t *testing.T) {
	t.Parallel()
	sb := shared(t)
	contains(t, sb.Run(t, "export", "workerpool", "nowhere").Expect(t, 1).Stderr, `"nowhere"`)
	for name, size := range map[string]string{
		"exported": "replicas: 4", "exported-elastic": "autoscaling: {min: 4, max: 9}",
	} {
		p := pool{t, sb, name}.apply(size +
			", instanceType: m6i.2xlarge, labels: {a: b}, taints: [{key: t, effect: NoSchedule}]")
		p.ready()
		names, sets, autoscalers := p.names(), p.sets(), p.autoscalers()
		files := sb.Run(t, "export", "workerpool", name).Expect(t, 0).Stdout
		equal(t, "the objects", len(sets)+len(autoscalers), len(harness.Objects(t, files)))
		equal(t, "a count in the files", len(autoscalers) == 0, strings.Contains(files, " replicas:"))
		for _, text := range []string{"status:", "uid:", "resourceVersion", "creationTimestamp", "annotations:"} {
			equal(t, text+" in the files", false, strings.Contains(files, text))
		}

		p.remove()
		left := p.status()
		equal(t, "the status of the sets", "problem SetsLeftBehind", strings.ToLower(left.Level)+" "+left.State)
		equal(t, "the export of a deleted pool", files, sb.Run(t, "export", "workerpool", name).Expect(t, 0).Stdout)
		p.planText(files, "--fail-on", "drain,unknown")
		sb.Apply(t, files, harness.ClientSide())
		sb.Apply(t, files, harness.FieldManager("git"))
		p.endsWith(names)
		for i, set := range p.sets() {
			equal(t, "the generation of "+set.Name, sets[i].Generation, set.Generation)
			sb.Patch(t, &set, "metadata: {labels: {daytwo.dev/pool: null}}")
		}
		// This pool is Ready only once the operator has seen its sets, which were written after those above.
		pool{t, sb, "after-" + name}.apply("replicas: 0").ready()
		for _, was := range sets {
			set := harness.Get(t, sb, was.DeepCopy())
			equal(t, "the generation of "+set.Name, was.Generation, set.Generation)
			equal(t, "the deletion of "+set.Name, false, set.DeletionTimestamp != nil)
		}
		p.endsWith(names)
		equal(t, "the status once the label is off", line{}, p.status())
	}
}
