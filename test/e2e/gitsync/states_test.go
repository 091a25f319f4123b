package gitsync_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestStatesOfAConfiguration(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	mark := harness.Now()
	status := wantState(t, s.Configure(keys{"path": ".", "check_mode": "TRUE", "run_interval": "1h30m"}),
		gitsync.ConfigInvalid)
	wantText(t, status.Error, "check_mode", "run_interval")
	awaitMetric(t, sb, 1, "runner_state", "name="+s.Name, "runner_state=disabled")
	wantState(t, s.Run(), gitsync.ConfigInvalid)
	wantText(t, sb.Run(t, "status", "-n", s.Namespace).Stdout, s.Name, "check_mode")

	s.Set(keys{"check_mode": gitsynctest.Unset, "run_interval": gitsynctest.Unset, "initial_delay": "1h"})
	status = s.Await("the update", func(s gitsync.Status) bool { return s.RunState == gitsync.RunConfigUpdated })
	if status.ConfigState != gitsync.ConfigUnknown || status.ChangeRecord != "# unknown" {
		t.Errorf("after an update: %+v", status)
	}
	wantFailure(t, s.Configure(keys{"initial_delay": "0", "run_timeout": "0"}), "run_timeout")
	wantFailure(t, s.Configure(keys{"run_timeout": "10m", "service_account": "nobody"}), "nobody does not exist")
	wantFailure(t, s.Configure(keys{"service_account": "default"}), "a.yaml:2", "forbidden")
	s.Configure(keys{"service_account": gitsynctest.Unset, "suspend": "yes"})
	s.Trigger("provision")
	// Once the status shows a later edit, the operator has also seen the webhook call.
	s.Configure(keys{"run_timeout": "9m"})
	wantNoWrites(t, sb, mark, s)

	s.Set(keys{"suspend": "no", "initial_delay": "1h"})
	wantState(t, s.Served(), gitsync.ConfigChanged)
	harness.Must(t, sb.Client.Delete(t.Context(), s.Object("")))
	s.Await("removal", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigRemoved })
	harness.AwaitGone(t, sb, s.Object("-inventory"))
	awaitMetric(t, sb, 1, "config_state", "name="+s.Name, "config_state=removed")
	if at, _ := sb.Operator.Metrics(t).Sum("daytwo_gitsync_last_run_timestamp_seconds", "name="+s.Name); at != 0 {
		t.Errorf("its last run is still exported, as %v", at)
	}
	wantValues(t, s, "a", "1")
	if watched, _ := sb.Operator.Metrics(t).Sum("daytwo_gitsync_watched_objects", "name="+s.Name); watched != 0 {
		t.Errorf("%v objects are still watched", watched)
	}
}

func TestCheckMode(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		push(s.ConfigMap("a", "1"))
		mark := harness.Now()
		s.Set(keys{"check_mode": "true"})
		wantText(t, wantState(t, s.Configure(layout), gitsync.ConfigCheckFailed).ChangeRecord, "name: a\n")
		wantNoWrites(t, sb, mark, s)
		wantState(t, s.Run(), gitsync.ConfigChanged)

		mark = harness.Now()
		sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
		status := s.Await("the report of drift", func(s gitsync.Status) bool {
			return s.ConfigState == gitsync.ConfigCheckFailed
		})
		wantText(t, status.ChangeRecord, "by hand")
		sb.Patch(t, s.Synced("a"), `data: {value: "1"}`)
		s.Await("the end of drift", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigProvisioned })
		wantNoWrites(t, sb, mark, s)

		s.Configure(keys{"check_mode": "false"})
		mark = harness.Now()
		push(s.ConfigMap("a", "2"))
		s.Trigger("check")
		wantState(t, s.Served(), gitsync.ConfigCheckFailed)
		wantNoWrites(t, sb, mark, s)
		sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
		s.AwaitValue("a", "1")
	})
}

func TestRoutes(t *testing.T) {
	sb, s := parallelSync(t)
	s.Configure(keys{"git_url": gitsynctest.Unset, "webhook_key": gitsynctest.Unset})
	want := func(code int, method, path, body string, headers ...string) {
		t.Helper()
		if got, answer := s.Call(method, path, body, headers...); got != code {
			t.Errorf("%s %s answered %d %s, want %d", method, path, got, answer, code)
		}
	}
	provision := "/provision/" + s.Name
	want(403, "POST", provision+"/anything", "")
	want(403, "POST", provision, "", "X-Gitea-Signature", sign("", ""))
	secret := &corev1.Secret{ObjectMeta: s.Object("-webhook").ObjectMeta, StringData: map[string]string{"other": "x"}}
	harness.Must(t, sb.Client.Create(t.Context(), secret))
	want(500, "POST", provision+"/x", "")
	sb.Patch(t, secret, `stringData: {key: "k\n"}`)
	want(403, "POST", provision+"/k", "")
	want(403, "POST", "/callback/"+s.Name+"/k%0A", "")
	want(404, "POST", "/provision/nothing/k", "")
	want(404, "POST", provision+"-status/k", "")
	want(405, "GET", provision+"/k%0A", "")
	want(200, "POST", provision, `{"ref": "refs/heads/other"}`, "X-Gitea-Signature",
		sign("k\n", `{"ref": "refs/heads/other"}`))
	if err := sb.Client.Get(t.Context(), client.ObjectKeyFromObject(s.Object("-trigger")), s.Object("")); err == nil {
		t.Error("a call that was refused or ignored has been recorded")
	}
	want(200, "POST", provision+"/k%0A", `{"ref": "refs/heads/other"}`)
	want(200, "POST", "/check/"+s.Name+"/k%0A", "")
	wantState(t, s.Served(), gitsync.ConfigProvisioned)
}

func TestCallsDuringARunGiveOneMore(t *testing.T) {
	sb, s := parallelSync(t)
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	entered, release := make(chan struct{}, 100), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entered <- struct{}{}
		select {
		case <-release:
			s.Server.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(slow.Close)
	s.Set(keys{"git_url": slow.URL + "/repo.git", "path": ".", "check_mode": "true"})
	<-entered
	awaitMetric(t, sb, 1, "runner_state", "name="+s.Name, "runner_state=running")
	for _, route := range []string{"provision", "provision", "check"} {
		s.Trigger(route)
	}

	other := gitsynctest.New(t, sb)
	other.Push(files{"a.yaml": other.ConfigMap("a", "1")})
	wantState(t, other.Configure(keys{"path": "."}), gitsync.ConfigChanged)

	close(release)
	wantState(t, s.Served(), gitsync.ConfigChanged)
	if runs, _ := sb.Operator.Metrics(t).Sum("daytwo_gitsync_runs_total", "name="+s.Name); runs != 2 {
		t.Errorf("%v runs, want the first and one more", runs)
	}
}

func TestFightIsDampedAndReported(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		push(s.ConfigMap("a", "git") + s.ConfigMap("b", "git"))
		s.Configure(layout)
		harness.Eventually(t, "the fight to be reported", func() error {
			sb.Apply(t, s.ConfigMap("a", "rival"), harness.FieldManager("rival"))
			if s.Status().Warnings == "" {
				return fmt.Errorf("no warning")
			}
			return nil
		})
		awaitEvent(t, sb, s, "Warning", `fight over ConfigMap `+s.Name+`/a: field manager "rival"`)
		sb.Patch(t, s.Synced("b"), "data: {value: by hand}")
		s.AwaitValue("b", "git")
		s.AwaitValue("a", "git")
	})
}

func TestTimersCoverWhatCannotBeWatched(t *testing.T) {
	sb, s := parallelSync(t)
	elsewhere := sb.Namespace(t)
	sb.Apply(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}]}`, s.Name))
	s.Bind(elsewhere, s.Name)
	manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: %s}}", elsewhere)
	s.Push(files{"a.yaml": manifest})
	s.Configure(keys{"path": ".", "run_interval": "1s", "recheck_interval": "1s"})
	object := harness.Objects(t, manifest)[0]
	harness.Must(t, sb.Client.Delete(t.Context(), object))
	harness.Await(t, sb, object, "its return", func() bool { return true })
	s.Configure(keys{"suspend": "true"})
}
