package gitsync_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestKillInMidRun(t *testing.T) {
	sb := cluster(t)
	s, deleted := gitsynctest.New(t, sb), gitsynctest.New(t, sb)
	deleted.Configure(keys{"git_url": gitsynctest.Unset})
	numbered := func(prefix string, n int) string {
		var text strings.Builder
		for i := range n {
			text.WriteString(s.ConfigMap(fmt.Sprint(prefix, i), "1"))
		}
		return text.String()
	}
	count := func(prefix string) (n int) {
		for _, cm := range harness.List(t, sb, &corev1.ConfigMapList{}, client.InNamespace(s.Name)).Items {
			if strings.HasPrefix(cm.Name, prefix) {
				n++
			}
		}
		return n
	}
	s.Push(files{"a.yaml": numbered("kept", 5) + numbered("old", 5)})
	s.Configure(keys{"path": ".", "prune": "true", "check_mode": "true"})
	wantState(t, s.Run(), gitsync.ConfigChanged)

	// Kill the operator while it applies one commit. After the restart it finds a newer commit.
	const many = 400
	mark := harness.Now()
	events, err := sb.Client.Watch(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(s.Name),
		client.MatchingFields{"metadata.name": "passing3"})
	harness.Must(t, err)
	defer events.Stop()
	interrupted := s.Push(files{"a.yaml": numbered("kept", 5) + numbered("passing", many)})
	s.Trigger("provision")
	<-events.ResultChan()
	s.Push(files{"a.yaml": numbered("kept", 5) + numbered("new", 5)})
	sb.Operator.Kill(t)
	killed := harness.Now()
	sb.Operator.WaitReady(t)
	if s.Served().AppliedCommit == interrupted {
		if resumed := sb.Writes(t, killed, s.User()).Where(func(r harness.Request) bool {
			return strings.HasPrefix(r.Name, "passing") && r.Verb != "delete"
		}); len(resumed) > 0 {
			t.Fatalf("after the restart, the older commit was applied:\n%s", resumed)
		}
		t.Log("The run ended before the kill, so the next commit needs a webhook call of its own.")
		s.Trigger("provision")
	}
	wantState(t, s.Served(), gitsync.ConfigChanged)
	if got := [4]int{count("kept"), count("new"), count("old"), count("passing")}; got != [4]int{5, 5, 0, 0} {
		t.Errorf("kept, new, old and passing ConfigMaps: %v", got)
	}
	if wrong := sb.Writes(t, mark, s.User()).Where(func(r harness.Request) bool {
		return strings.HasPrefix(r.Name, "kept")
	}); len(wrong) > 0 {
		t.Errorf("unchanged objects were written:\n%s", wrong)
	}

	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	mark = harness.Now()
	sb.Operator.Stop(t)
	harness.Must(t, sb.Client.Delete(t.Context(), deleted.Object("")))
	sb.Operator.Start(t)
	awaitMetric(t, sb, 1, "daytwo_gitsync_runs_total", "name="+s.Name, "result=provisioned")
	deleted.Await("the removal that no operator saw", func(s gitsync.Status) bool {
		return s.ConfigState == gitsync.ConfigRemoved
	})
	wantNoWrites(t, sb, mark, s)
	if writes := stored(t, sb, mark, s); len(writes) > 0 {
		t.Errorf("a restart stored:\n%s", writes)
	}
}

func TestRepairsOutliveARestartWithoutGit(t *testing.T) {
	sb := cluster(t)
	var syncs []*gitsynctest.Sync
	for _, layout := range layouts {
		s := gitsynctest.New(t, sb)
		s.Push(layout.files(s.ConfigMap("a", "applied")))
		wantState(t, s.Configure(layout.keys), gitsync.ConfigChanged)
		s.Server.Close()
		syncs = append(syncs, s)
	}
	sb.Operator.Stop(t)
	for _, s := range syncs {
		sb.Patch(t, s.Synced("a"), "data: {value: while down}")
	}
	sb.Operator.Start(t)
	for _, s := range syncs {
		s.AwaitValue("a", "applied")
		sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
		s.AwaitValue("a", "applied")
		wantFailure(t, s.Status(), "fetching http://")
	}
}
