package gitsync_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func example(name string) string { return filepath.Join(harness.Root(), "examples", "gitsync", name) }

func TestExamples(t *testing.T) {
	t.Parallel()
	sb := cluster(t)
	repo := gitserver.ForTest(t, gitserver.Options{}).TestRepo(t, "shop")
	tree, err := gitserver.ReadFiles(example("repository"))
	harness.Must(t, err)
	harness.Must(t, repo.SetRef("refs/heads/main", repo.Push(tree)))
	for file, want := range map[string]struct{ config, namespace, name, key, value string }{
		"inline.yaml":    {"inline", "bakery", "settings", "greeting", "Hello, Bakery"},
		"from-git.yaml":  {"shop", "shop", "settings", "currency", "EUR"},
		"templates.yaml": {"sites", "site-live", "site", "url", "https://www.apps.example.com/"},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			// Each edit starts a run after the delay. The ConfigMap is no configuration until the example labels it.
			edit := func(state, delay string) (resourceVersion string) {
				return sb.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap,
  metadata: {name: %s, annotations: {expected: %s}}, data: {initial_delay: %q}}`, want.config, state, delay),
					harness.InNamespace(harness.OperatorNamespace),
					harness.FieldManager("delay")).Objects[0].GetResourceVersion()
			}
			edit("nothing", "1h")
			sb.Apply(t,
				strings.ReplaceAll(harness.ReadFile(t, example(file)), "https://git.example.com/platform/shop.git",
					repo.URL("http")))
			status := &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: want.config + "-status"},
			}
			for _, state := range []string{gitsync.ConfigChanged, gitsync.ConfigProvisioned} {
				version := edit(state, "0")
				harness.Await(t, sb, status, "a run", func() bool {
					return status.Data["config_version"] == version && status.Data["finished_at"] != ""
				})
				wantState(t, gitsync.StatusOf(status), state)
			}
			made := harness.Get(t, sb,
				&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: want.namespace, Name: want.name}})
			if made.Data[want.key] != want.value {
				t.Errorf("ConfigMap %s holds %v", made.Name, made.Data)
			}
		})
	}
}

func TestRenderNeedsNoCluster(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--path=manifests": "shop/settings shop/web", "--config-path=provision": "site-live/site site-live/session",
	} {
		result := harness.Run(t, "sync", "--dir", example("repository"), flag, "--render", "-o", "json").Expect(t, 0)
		var list unstructured.UnstructuredList
		harness.Must(t, json.Unmarshal([]byte(result.Stdout), &list))
		var names []string
		for _, o := range list.Items {
			names = append(names, o.GetNamespace()+"/"+o.GetName())
		}
		wantText(t, list.GetAPIVersion()+" "+list.GetKind()+" "+strings.Join(names, " "), "v1 List ", want)
	}
	wantText(t, harness.Run(t, "sync", "--render").Expect(t, 0).Stderr, "--path")
	wantText(t, harness.Run(t, "sync", "--render", "--path", "../elsewhere").Expect(t, 1).Stderr,
		"leaves the repository")
}

func TestSyncCommand(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"path": "--path=k8s", "variables": "--config-path=vars/main.yml"} {
		t.Run(name, func(t *testing.T) {
			sb, s := parallelSync(t)
			account := sb.Account(t, s.Namespace, s.Name)
			sync := func(value string, code int, args ...string) harness.Result {
				t.Helper()
				dir := harness.WriteFiles(t, layouts[name].files(s.ConfigMap("a", value)))
				return harness.Command{
					Args: append([]string{"sync", flag}, args...), Dir: dir, Kubeconfig: account.Kubeconfig,
				}.Run(t).Expect(t, code)
			}
			wantText(t, sync("one", 2, "--check").Stdout, "apply ConfigMap "+s.Name+"/a", "+  value: one",
				"1 change to make.")
			wantValues(t, s, "a", "")
			wantText(t, sync("one", 0).Stdout, "1 change made.")
			wantText(t, sync("one", 0, "--check").Stdout, "Nothing to change.")
			wantText(t, sync("two", 2, "--check").Stdout, "-  value: one\n+  value: two\n")

			var summary gitsync.Summary
			harness.Must(t, json.Unmarshal([]byte(sync("two", 0, "-o", "json").Stdout), &summary))
			if summary.State != gitsync.ConfigChanged || len(summary.Changes) != 1 ||
				!strings.Contains(summary.Changes[0].Source, "objects.yml") {
				t.Errorf("got %+v", summary)
			}
			s.Push(layouts[name].files(s.ConfigMap("a", "two")))
			wantState(t, s.Configure(layouts[name].keys), gitsync.ConfigProvisioned)
		})
	}
}
