package gitsync_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestPushEditAndBrokenCommit(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		push(s.ConfigMap("a", "1") + s.ConfigMap("b", "1"))
		status := wantState(t, s.Configure(layout), gitsync.ConfigChanged)
		wantText(t, status.ChangeRecord, "# Ansible run started at 20",
			"---\naction: apply\nkind: ConfigMap\nname: a\nnamespace: "+s.Name+"\nresource: |\n  {\n")
		awaitEvent(t, sb, s, "Applied", "changes made: 2")

		good := push(s.ConfigMap("a", "2") + s.ConfigMap("b", "1"))
		payload := `{"ref": "refs/heads/master"}`
		if code, answer := s.Call(http.MethodPost, "/provision/"+s.Name, payload, "X-Hub-Signature-256",
			"sha256="+sign(gitsynctest.Key, payload)); code != 200 || answer != `{"status":"ok"}` {
			t.Fatalf("the signed webhook got %d %s", code, answer)
		}
		status = wantState(t, s.Served(), gitsync.ConfigChanged)
		wantText(t, status.ChangeRecord, "patch: |", `"path": "/data/value"`)
		wantValues(t, s, "a", "2")
		if status.Commit != good || status.AppliedCommit != good || status.PodName != sb.Operator.Name(t) {
			t.Errorf("want commit %s, got %+v", good, status)
		}

		listings := s.Listings()
		sb.Patch(t, s.Synced("a"), "data: {value: by hand, extra: mine}")
		s.AwaitValue("a", "2")
		harness.Must(t, sb.Client.Delete(t.Context(), s.Synced("b")))
		s.AwaitValue("b", "1")
		if extra := harness.Get(t, sb, s.Synced("a")).Data["extra"]; extra != "mine" || s.Listings() != listings {
			t.Errorf("a repair left another's field as %q, and asked Git %d times", extra, s.Listings()-listings)
		}
		awaitMetric(t, sb, 2, "daytwo_gitsync_repairs_total", "name="+s.Name)

		mark := harness.Now()
		broken := push(s.ConfigMap("a", "3") + "---\nkind: ConfigMap\n  metadata: [\n")
		if status = wantFailure(t, s.Run(), "objects.yml:8"); status.Commit != broken || status.AppliedCommit != good {
			t.Errorf("want commit %s after %s, got %+v", broken, good, status)
		}
		awaitEvent(t, sb, s, "Failed", "objects.yml:8")
		push(s.ConfigMap("a", "3") + s.ConfigMap("Not_a_name", "1"))
		wantFailure(t, s.Run(), "objects.yml:7", "Not_a_name")
		wantNoWrites(t, sb, mark, s)

		sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
		s.AwaitValue("a", "2")
		wantFailure(t, s.Await("the repair's record", func(s gitsync.Status) bool { return s.RepairRecord != "" }),
			"Not_a_name")
	})
}

func TestRunThatChangesNothingStoresNothing(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		push(s.ConfigMap("a", "1") + fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: %[1]s}, stringData: {key: value}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: %[1]s}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: bot, namespace: %[1]s}}
`, s.Name))
		s.Set(keys{"run_interval": "1s", "recheck_interval": "1", "suspend": "true"})
		s.Set(layout)
		s.Set(keys{"suspend": "false"})
		s.Await("provisioned", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigProvisioned })
		mark := harness.Now()
		runs, _ := sb.Operator.Metrics(t).Sum("daytwo_gitsync_runs_total", "name="+s.Name)
		awaitMetric(t, sb, runs+2, "daytwo_gitsync_runs_total", "name="+s.Name)
		awaitMetric(t, sb, 1, "config_state", "name="+s.Name, "config_state=provisioned")
		awaitMetric(t, sb, 4, "daytwo_gitsync_watched_objects", "name="+s.Name)
		wantNoWrites(t, sb, mark, s)
		if writes := stored(t, sb, mark, s); len(writes) > 0 || s.Downloads() != 1 {
			t.Errorf("%d downloads, and the operator stored:\n%s", s.Downloads(), writes)
		}
		s.Configure(keys{"suspend": "true"})
	})
}

func TestForcePushAndMovedTag(t *testing.T) {
	t.Parallel()
	sb := cluster(t)
	_, noGit := exec.LookPath("git")
	s := gitsynctest.NewIn(t, sb, harness.OperatorNamespace, sb.Operator.Address(t, "gitsync"),
		gitserver.Options{Program: noGit == nil})
	version := func(v string) files { return files{"a.yaml": s.ConfigMap("a", v)} }
	want := func(status gitsync.Status, commit, value string) {
		t.Helper()
		if wantState(t, status, gitsync.ConfigChanged).Commit != commit {
			t.Fatalf("the status gives commit %s, want %s", status.Commit, commit)
		}
		wantValues(t, s, "a", value)
	}
	parent := s.Push(version("parent"))
	first := s.Push(version("first"))
	want(s.Configure(keys{"path": "."}), first, "first")
	amended := s.ForcePush(parent, version("amended"))
	want(s.Run(), amended, "amended")
	s.Reset(parent)
	want(s.Run(), parent, "parent")
	s.PushTag("live", first)
	want(s.Configure(keys{"git_ref": "live"}), first, "first")
	s.PushTag("live", amended)
	want(s.Run(), amended, "amended")
}

func TestPrivateRepositoryOverEachProtocol(t *testing.T) {
	t.Parallel()
	sb := cluster(t)
	s := gitsynctest.NewIn(t, sb, harness.OperatorNamespace, sb.Operator.Address(t, "gitsync"), gitserver.Options{
		Username: "bot", Password: "hunter2",
	})
	s.Push(files{"a.yaml": s.ConfigMap("a", "none")})
	wantFailure(t, s.Configure(keys{"path": "."}), "401")
	wantFailure(t, s.Configure(keys{"git_secret": s.Name}), "git_secret", "not found")
	harness.Must(t,
		sb.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: s.Object("").ObjectMeta, Data: map[string][]byte{
			"username": []byte("bot"), "password": []byte("hunter2"), "ca.crt": s.Server.CA,
			"ssh-privatekey": s.Server.ClientKey, "known_hosts": s.Server.KnownHosts,
		}}))
	for _, protocol := range []string{"https", "ssh", "git", "http"} {
		s.Push(files{"a.yaml": s.ConfigMap("a", protocol)})
		wantState(t, s.Configure(keys{"git_url": s.URL(protocol)}), gitsync.ConfigChanged)
		wantValues(t, s, "a", protocol)
	}
	wantText(t, wantState(t, s.Configure(keys{"git_url": s.Dir}), gitsync.ConfigInvalid).Error, "git_url",
		"not local paths")
}

func TestSecretInAnError(t *testing.T) {
	inBothLayouts(t, func(
		t *testing.T, sb *harness.Sandbox, s *gitsynctest.Sync, layout keys, push func(string) string,
	) {
		const canary = "canary-51c0d"
		secret := func(fields string) string {
			return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: %s}\n%s\n",
				s.Name, fields)
		}
		var shown []string
		look := func(status gitsync.Status) {
			shown = append(shown, fmt.Sprint(status), sb.Run(t, "status", "-n", s.Namespace).String())
		}
		wronglyTyped := secret("stringData: {password: " + canary + ", port: 5432}")
		push(wronglyTyped)
		look(wantFailure(t, s.Configure(layout), "objects.yml", "Secret", "db"))
		push(secret("stringData: {password: " + canary + "}"))
		look(wantState(t, s.Run(), gitsync.ConfigChanged))
		for _, bad := range []string{
			wronglyTyped, secret("data: {password: " + canary + "}"),
			secret("stringData: {password: " + canary + "}\nimmutable: [" + canary + "]"),
		} {
			push(bad)
			look(wantFailure(t, s.Run(), "objects.yml", "Secret", "db"))
			s.Trigger("check")
			look(wantFailure(t, s.Served(), "objects.yml", "Secret", "db"))
		}

		tree := inVariables(wronglyTyped)
		tree["changed/objects.yml"] = secret("stringData: {password: " + canary + "-2}")
		dir := harness.WriteFiles(t, tree)
		source := "--config-path=vars"
		if layout["path"] != "" {
			source = "--path=objects.yml"
		}
		for _, mode := range []string{"--check", "--render", "--output=json"} {
			result := sb.Run(t, "sync", "--dir", dir, mode, source).Expect(t, 1)
			wantText(t, result.Stderr, "objects.yml", "db")
			shown = append(shown, result.String())
		}
		shown = append(shown, sb.Run(t, "sync", "--dir", dir, "--path", "changed", "--check").Expect(t, 2).String())
		for _, text := range append(shown, sb.Operator.Log(), fmt.Sprint(sb.Events(t, s.Namespace, s.Name))) {
			if strings.Contains(text, canary) ||
				strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(canary))) {
				t.Errorf("the Secret's value is in:\n%.3000s", text)
			}
		}
	})
}

func TestRepositoryReadsNothingOutsideItsCheckout(t *testing.T) {
	sb, s := parallelSync(t)
	outside := filepath.Join(t.TempDir(), "canary.yml")
	harness.Must(t, os.WriteFile(outside, []byte(s.ConfigMap("canary", "canary-9d2e")), 0o600))
	tree := func(resources string) files {
		return files{
			"common/vars.yml":   "openshift_provision:\n  cluster_resources: " + resources + "\n",
			"vars/main.yml":     gitserver.Symlink("../common/vars.yml"),
			"testdata/stray":    gitserver.Symlink("/nonexistent"),
			"files/outside.yml": gitserver.Symlink(strings.Repeat("../", 20) + outside),
			"inside.yml.j2": s.ConfigMap("inside",
				"{{ lookup('env', 'DAYTWO_VAR_SITE') }}/{{ lookup('env', 'NOT_FOR_TENANTS') }}"),
			"lookup.yml.j2":          s.ConfigMap("canary", "{{ lookup('file', '"+outside+"') | b64encode }}"),
			"k8s/kustomization.yaml": "resources: [" + strings.Repeat("../", 20) + outside + "]\n",
		}
	}
	s.Push(tree("[inside.yml.j2]"))
	wantState(t, s.Configure(keys{"config_path": "vars"}), gitsync.ConfigChanged)
	wantValues(t, s, "inside", "east/")
	var failures []gitsync.Status
	for resource, want := range map[string]string{"outside.yml": "outside.yml", "lookup.yml.j2": "canary.yml"} {
		s.Push(tree("[" + resource + "]"))
		failures = append(failures, wantFailure(t, s.Run(), want))
	}
	failures = append(failures,
		wantFailure(t, s.Configure(keys{"config_path": gitsynctest.Unset, "path": "files"}), "outside.yml"),
		wantFailure(t, s.Configure(keys{"path": "k8s"}), "canary.yml"))
	wantValues(t, s, "canary", "")
	if strings.Contains(fmt.Sprint(failures)+sb.Operator.Log(), "canary-9d2e") {
		t.Errorf("the text of a file outside the checkout was shown: %v", failures)
	}
}

func TestLargeRepository(t *testing.T) {
	sb, s := parallelSync(t)
	pid := sb.Operator.PID(t)
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	s.Push(files{"blob": string(noise), "k8s/a.yaml": s.ConfigMap("a", "1")})
	wantFailure(t, s.Configure(keys{"path": "k8s"}), "size cap of 4 MiB", "--gitsync-max-checkout-mib")
	if left, _ := filepath.Glob(filepath.Join(checkouts(t, sb), s.Name, "*")); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
	s.Push(files{"k8s/a.yaml": s.ConfigMap("a", "2")})
	wantState(t, s.Run(), gitsync.ConfigChanged)
	if kept, _ := filepath.Glob(filepath.Join(checkouts(t, sb), s.Name, "*")); len(kept) != 1 ||
		sb.Operator.PID(t) != pid {
		t.Errorf("want one checkout and the same process, got %v", kept)
	}
}

// checkouts returns the directory that the operator last said it keeps its checkouts in.
func checkouts(t *testing.T, sb *harness.Sandbox) string {
	log := sb.Operator.Log()
	at := strings.LastIndex(log, `"checkouts": "`)
	if at < 0 {
		t.Fatal("the operator's log names no directory for checkouts")
	}
	return strings.Split(log[at:], `"`)[3]
}
