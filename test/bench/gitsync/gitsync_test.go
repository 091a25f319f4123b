// Package gitsync_test measures Git sync in a running operator, against the sandbox's API server.
package gitsync_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func start(b *testing.B) *harness.Sandbox {
	return harness.Start(b, harness.Options{Operator: true, OperatorArgs: []string{"--features=gitsync"}})
}

func metric(b *testing.B, sb *harness.Sandbox, name string, labels ...string) float64 {
	value, _ := sb.Operator.Metrics(b).Sum(name, labels...)
	return value
}

func want(b *testing.B, status gitsync.Status, state string) {
	if status.ConfigState != state {
		b.Fatalf("want state %s, got %+v", state, status)
	}
}

func configMaps(s *gitsynctest.Sync, n int, first string) string {
	var text strings.Builder
	text.WriteString(s.ConfigMap("c0", first))
	for i := 1; i < n; i++ {
		text.WriteString(s.ConfigMap(fmt.Sprint("c", i), "1"))
	}
	return text.String()
}

// inEachLayout measures both kinds of repository.
func inEachLayout(
	b *testing.B,
	measure func(b *testing.B, sb *harness.Sandbox, keys gitsynctest.Keys, tree func(string) gitserver.Files),
) {
	b.Run("path", func(b *testing.B) {
		measure(b, start(b), gitsynctest.Keys{"path": "."}, func(text string) gitserver.Files {
			return gitserver.Files{"objects.yml": text}
		})
	})
	b.Run("variables", func(b *testing.B) {
		measure(b, start(b), gitsynctest.Keys{"config_path": "main.yml"}, func(text string) gitserver.Files {
			return gitserver.Files{
				"objects.yml": text, "main.yml": "openshift_provision: {cluster_resources: [objects.yml]}",
			}
		})
	})
}

// BenchmarkUnchangedRun is one project with 20 inline ConfigMaps, on a timer of one second. The CPU time includes
// whatever else the operator does in that second, and the scrapes that measure it.
func BenchmarkUnchangedRun(b *testing.B) {
	sb := start(b)
	s := gitsynctest.New(b, sb)
	vars := "openshift_provision:\n  projects:\n  - name: " + s.Name + "\n    resources:\n"
	for i := range 20 {
		vars += fmt.Sprintf(
			"    - {apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {value: "+
				"'{{ %[1]d | string }}.'}}\n", i)
	}
	s.Set(gitsynctest.Keys{"git_url": gitsynctest.Unset, "vars": vars, "run_interval": "1", "recheck_interval": "1"})
	s.Await("provisioned", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigProvisioned })
	mark, runs, cpu :=
		harness.Now(), metric(b, sb, "daytwo_gitsync_runs_total"), harness.UsageOf(b, sb.Operator.PID(b)).CPUSeconds
	for b.Loop() {
		time.Sleep(time.Second)
	}
	runs = metric(b, sb, "daytwo_gitsync_runs_total") - runs
	b.ReportMetric((harness.UsageOf(b, sb.Operator.PID(b)).CPUSeconds-cpu)/runs, "cpu-s/run")
	b.ReportMetric(float64(len(sb.Operator.Writes(b, mark))+len(sb.Writes(b, mark, s.User()))), "writes")
	b.ReportMetric(0, "ns/op")
}

// timeUntil measures from the start of act until a watch shows the value.
func timeUntil(b *testing.B, events watch.Interface, value string, act func()) time.Duration {
	started := time.Now()
	act()
	for event := range events.ResultChan() {
		if cm, ok := event.Object.(*corev1.ConfigMap); ok && cm.Data["value"] == value {
			return time.Since(started)
		}
	}
	b.Fatal("the watch ended")
	return 0
}

// BenchmarkLatency is the time from a webhook to the applied commit, and from an edit to its repair, with 20 objects.
func BenchmarkLatency(b *testing.B) {
	inEachLayout(b, func(b *testing.B, sb *harness.Sandbox, keys gitsynctest.Keys, tree func(string) gitserver.Files) {
		s := gitsynctest.New(b, sb)
		s.Push(tree(configMaps(s, 20, "start")))
		want(b, s.Configure(keys), gitsync.ConfigChanged)
		events, err := sb.Client.Watch(b.Context(), &corev1.ConfigMapList{}, client.InNamespace(s.Name))
		harness.Must(b, err)
		defer events.Stop()
		var pushes, repairs []time.Duration
		for i := 0; b.Loop(); i++ {
			value := fmt.Sprint("push ", i)
			s.Push(tree(configMaps(s, 20, value)))
			pushes = append(pushes, timeUntil(b, events, value, func() { s.Trigger("provision") }))
			s.Served()
			// Another object each time, since one that is edited again and again is taken for a fight.
			edited := s.Synced(fmt.Sprint("c", 1+i%19))
			repairs = append(repairs,
				timeUntil(b, events, "1", func() { sb.Patch(b, edited, "data: {value: by hand}") }))
		}
		for name, times := range map[string][]time.Duration{"webhook": pushes, "repair": repairs} {
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, name+"-max-ms")
		}
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkScale compares 2,000 objects with 200: the run that creates them, and one that finds nothing to do.
func BenchmarkScale(b *testing.B) {
	inEachLayout(b, func(b *testing.B, sb *harness.Sandbox, keys gitsynctest.Keys, tree func(string) gitserver.Files) {
		seconds := map[string]float64{}
		for b.Loop() {
			for _, n := range []int{200, 2000} {
				s := gitsynctest.New(b, sb)
				s.Push(tree(configMaps(s, n, "1")))
				want(b, s.Configure(keys), gitsync.ConfigChanged)
				seconds[fmt.Sprint("create-", n)] += metric(b, sb, "daytwo_gitsync_last_run_duration_seconds",
					"name="+s.Name)
				want(b, s.Run(), gitsync.ConfigProvisioned)
				seconds[fmt.Sprint("unchanged-", n)] += metric(b, sb, "daytwo_gitsync_last_run_duration_seconds",
					"name="+s.Name)
			}
		}
		for _, run := range []string{"create", "unchanged"} {
			b.ReportMetric(seconds[run+"-2000"]/float64(b.N), run+"-2000-s")
			b.ReportMetric(seconds[run+"-2000"]/seconds[run+"-200"], run+"-ratio")
		}
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkLargeRepository reports how the operator's peak memory grows with a history, and with a large tip.
func BenchmarkLargeRepository(b *testing.B) {
	for _, size := range []struct{ history, tip int }{{0, 0}, {500, 0}, {0, 100}, {0, 140}} {
		b.Run(fmt.Sprintf("history=%dMiB,tip=%dMiB", size.history, size.tip), func(b *testing.B) {
			sb := start(b)
			s, random := gitsynctest.New(b, sb), rand.NewChaCha8([32]byte{})
			noise := func(mib int) string {
				data := make([]byte, mib<<20)
				_, _ = random.Read(data)
				return string(data)
			}
			for range size.history / 20 {
				s.Push(gitserver.Files{"blob": noise(20)})
			}
			s.Push(gitserver.Files{"k8s/a.yaml": s.ConfigMap("a", "1"), "blob": noise(size.tip)})
			before := harness.UsageOf(b, sb.Operator.PID(b)).PeakMiB
			for b.Loop() {
				if status := s.Configure(gitsynctest.Keys{
					"path": "k8s", "round": time.Now().String(),
				}); (status.Error != "") != (size.tip > 128) {
					b.Fatalf("got %+v", status)
				}
			}
			b.ReportMetric(harness.UsageOf(b, sb.Operator.PID(b)).PeakMiB-before, "peak-growth-MiB")
			b.ReportMetric(float64(s.BytesSent())/(1<<20), "sent-MiB")
		})
	}
}
