package gitsync_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func templatePath(name string) string {
	return filepath.Join(harness.Root(), "deploy", "templates", "gitsync-"+name+".yaml")
}

// process renders an install Template with daytwo's own Template support, and returns the objects that keep accepts.
func process(t *testing.T, name, namespace string, keep func(kind string) bool) string {
	vars := fmt.Sprintf(
		"openshift_provision: {process_templates: [{file: %s, parameters: {OPENSHIFT_PROVISION_NAMESPACE: %s}}]}",
		filepath.Base(templatePath(name)), namespace)
	var list unstructured.UnstructuredList
	harness.Must(t,
		json.Unmarshal(
			[]byte(harness.Run(t, "sync", "--render", "-o", "json", "--dir", filepath.Dir(templatePath(name)), "--vars",
				vars).Expect(t, 0).Stdout), &list))
	var documents []string
	for _, o := range list.Items {
		if text, err := o.MarshalJSON(); err == nil && keep(o.GetKind()) {
			documents = append(documents, string(text))
		}
	}
	return strings.Join(documents, "\n---\n")
}

func TestInstallTemplatesWithOC(t *testing.T) {
	t.Parallel()
	sb := cluster(t)
	for name, namespace := range map[string]string{"admin": "openshift-provision", "nonadmin": sb.Namespace(t)} {
		objects := sb.OC(t, "", "process", "--local", "-f", templatePath(name), "-p",
			"OPENSHIFT_PROVISION_NAMESPACE="+namespace).Expect(t, 0).Stdout
		wantText(t, sb.OC(t, objects, "apply", "-f", "-").Expect(t, 0).Stdout,
			"route.route.openshift.io/manager created", "deployment.apps/manager created")
	}
}

// replica is an operator that runs the command line of a Template's Deployment, on loopback.
type replica struct {
	*harness.Process
	api, metrics string
}

func startReplica(t *testing.T, account harness.Account, d *appsv1.Deployment, pod string, more ...string) replica {
	r, probes := replica{api: harness.FreeAddress(t), metrics: harness.FreeAddress(t)}, harness.FreeAddress(t)
	args := strings.NewReplacer("=:5000", "="+r.api, "=:8000", "="+r.metrics, "=:8081", "="+probes).
		Replace(strings.Join(d.Spec.Template.Spec.Containers[0].Args, " "))
	r.Process = harness.Command{
		Args: append(strings.Fields(args), more...), Kubeconfig: account.Kubeconfig,
		Env: []string{"POD_NAME=" + pod, "POD_NAMESPACE=" + d.Namespace, "INITIAL_DELAY=0"},
	}.Start(t)
	harness.Eventually(t, pod+" to be ready", func() error { _, err := fetch(t, probes, "/readyz"); return err })
	return r
}

func fetch(t *testing.T, address, path string) (string, error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	harness.Must(t, err)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

func (r replica) awaitLog(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, "a line in the log", func() error {
		if !strings.Contains(r.Stderr(), text) {
			return fmt.Errorf("no %q", text)
		}
		return nil
	})
}

func TestWithOnlyEditOnPlainKubernetes(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Platform: "none"})
	home := sb.Namespace(t)
	sb.Apply(t, process(t, "nonadmin", home, func(kind string) bool { return kind != "Route" }))
	account := sb.Account(t, home, "manager")
	deployment := harness.Get(t, sb,
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "manager"}})
	predecessor := sb.Apply(t,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: old}, spec: {selector: {matchLabels: {app: old}},
  template: {metadata: {labels: {app: old}}, spec: {containers: [{name: manager, image: registry.example.com/openshift-provision-manager}]}}}}`, harness.InNamespace(home)).Objects[0]

	mark := harness.Now()
	leader := startReplica(t, account, deployment, "first")
	leader.awaitLog(t, "oc scale deployment old -n "+home)
	follower := startReplica(t, account, deployment, "second")
	s := gitsynctest.NewIn(t, sb, home, follower.api, gitserver.Options{})
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	s.Set(keys{"path": ".", "initial_delay": gitsynctest.Unset})
	if writes := sb.Writes(t, mark, account.User); len(writes) > 0 {
		t.Errorf("while its predecessor ran, the operator wrote:\n%s", writes)
	}
	sb.Patch(t, predecessor, "spec: {replicas: 0}")
	s.AwaitValue("a", "1")

	s.Push(files{"a.yaml": s.ConfigMap("a", "2")})
	if status := wantState(t, s.Run(), gitsync.ConfigChanged); status.PodName != "first" {
		t.Errorf("a call to the follower was served by %s", status.PodName)
	}
	awaitEvent(t, sb, s, "Applied", "")
	metrics, err := fetch(t, leader.metrics, "/any/path")
	harness.Must(t, err)
	wantText(t, metrics, `config_state{config_state="changed",name="`+s.Name+`"} 1`,
		`runner_state{name="`+s.Name+`",runner_state="received-callback"} 0`)
	if outside := sb.Requests(t, mark).By(account.User).Where(func(r harness.Request) bool {
		return r.Namespace == s.Name
	}); len(outside) > 0 {
		t.Errorf("the operator's own account reached into the synced namespace:\n%s", outside)
	}

	follower.Stop()
	leader.Stop()
	elsewhere := sb.Namespace(t)
	sb.Apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: manager},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: manager, namespace: `+home+`}]}`, harness.InNamespace(elsewhere))
	remote := startReplica(t, account, deployment, "first", "--gitsync-namespace", elsewhere)
	s = gitsynctest.NewIn(t, sb, elsewhere, remote.api, gitserver.Options{})
	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	wantState(t, s.Configure(keys{"path": "."}), gitsync.ConfigChanged)
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
}
