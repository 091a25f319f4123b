package secrets

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	espejote "github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

// world is a cluster that holds the first version of the secrets, and a directory with both versions.
type world struct {
	*harness.Sandbox
	namespace, dir string
	// next holds the next version, and refused each object that the API server refuses.
	next    string
	refused []string
}

func (w world) file(name string) string { return filepath.Join(w.dir, name) }

// The subtests share a sandbox. The last one checks what the operator logged and stored during the others.
func TestCanary(t *testing.T) {
	sb := harness.Start(t, harness.Options{
		Workers: 1, Operator: true, OperatorEnv: []string{"LOGGING_LEVEL=DEBUG"},
		OperatorArgs: []string{"--zap-log-level=7"},
	})
	w := world{Sandbox: sb, namespace: sb.Namespace(t)}
	version := func(suffix string) string {
		return planted(t, "nodes.yaml", w.namespace, suffix) + "---\n" + planted(t, "objects.yaml", w.namespace, suffix)
	}
	w.next, w.refused = version("2"), strings.Split(planted(t, "refused.yaml", w.namespace, ""), "---\n")
	w.dir = harness.WriteFiles(t, map[string]string{"base/all.yaml": version("1"), "next/all.yaml": w.next})
	for _, pool := range []string{"master", "worker"} {
		sb.Patch(t, &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: pool}}, `{"spec": {"paused": true}}`)
	}
	sb.Apply(t,
		"{apiVersion: v1, kind: Namespace, metadata: {name: openshift-cluster-node-tuning-operator}}\n---\n"+
			version("1"))
	sb.Patch(t, &sb.Workers(t)[0],
		fmt.Sprintf(`{"metadata": {"annotations": {"machineconfiguration.openshift.io/state": "Degraded",
		"machineconfiguration.openshift.io/reason": "cannot reach http://bob:%s@proxy; content mismatch:\n%[1]s"}}}`,
			canary))

	t.Run("plan and snapshot", w.plan)
	t.Run("explain and history", w.explain)
	t.Run("errors", w.errors)
	t.Run("managed resources", w.managedResources)
	t.Run("admissions", w.admissions)
	t.Run("Git sync", w.gitSync)
	t.Run("the operator", w.operator)
}

func (w world) plan(t *testing.T) {
	key := []string{cluster.KeyVariable + "=" + strings.Repeat("k", 32)}
	snapshot := w.Run(t, "snapshot").Expect(t, 0)
	clean(t, "snapshot", snapshot.String(), "50-worker-canary", "cmdline_canary", `"version": 2`)
	saved := harness.WriteFiles(t, map[string]string{
		"plain.json": snapshot.Stdout,
		"keyed.json": harness.Command{Args: []string{"snapshot"}, Kubeconfig: w.Kubeconfig, Env: key}.Run(t).Expect(t,
			0).Stdout,
	})
	change := []string{"plan", w.file("next"), "--base", w.file("base")}
	for _, view := range []string{"text", "markdown", "json"} {
		clean(t, "plan in "+view, w.Run(t, append(change, "-o", view)...).Expect(t, 0).String(), "canary.service",
			"DB_PASSWORD=")
	}
	for _, view := range []string{"sarif", "codequality", "github"} {
		clean(t, "plan in "+view, w.Run(t, append(change, "-o", view)...).Expect(t, 0).String(), "canary.service")
	}
	clean(t, "plan of a snapshot",
		harness.Run(t, append(change, "--snapshot", saved+"/plain.json")...).Expect(t, 0).String(), "DB_PASSWORD=***")
	clean(t, "plan without a cluster", harness.Run(t, change...).Expect(t, 0).String(), "rd.iscsi.password=***")
	if shown := w.Run(t, append(change, "--show-secrets")...).Stdout; !strings.Contains(shown, "DB_PASSWORD="+canary) ||
		strings.Contains(shown, "$6$") {
		t.Errorf("--show-secrets must show all but password hashes:\n%s", shown)
	}

	// A plan can confirm a guessed secret against a snapshot only if it has the snapshot key.
	const unknown = "a snapshot cannot tell"
	guess := []string{"plan", w.file("base"), "--snapshot", saved + "/keyed.json"}
	clean(t, "a guess", harness.Run(t, guess...).String(), unknown)
	if exact := (harness.Command{Args: guess, Env: key}).Run(t).Expect(t, 0); strings.Contains(exact.Stdout, unknown) ||
		strings.Contains(exact.Stdout, "canary.service") {
		t.Errorf("with the key, the cluster's own secrets are no change:\n%s", exact)
	}
	clean(t, "another key", harness.Command{Args: guess, Env: []string{key[0] + "x"}}.Run(t).Expect(t, 1).Stderr,
		"another "+cluster.KeyVariable)
}

// explain checks the output about the first version, which the paused pools have not rolled out, and about a degraded
// node.
func (w world) explain(t *testing.T) {
	harness.Eventually(t, "the first version to be rendered", func() error {
		if result := w.Run(t, "explain", "pool/worker"); !strings.Contains(result.Stdout, "canary.service") {
			return errors.New(result.String())
		}
		return nil
	})
	saved := harness.WriteFiles(t, map[string]string{"snapshot.json": w.Run(t, "snapshot").Expect(t, 0).Stdout}) +
		"/snapshot.json"
	for _, question := range [][]string{
		{"explain"}, {"explain", "node/" + w.Workers(t)[0].Name}, {"history", "pool/worker"},
	} {
		for _, view := range []string{"text", "markdown", "json"} {
			args := append(slices.Clip(question), "-o", view)
			clean(t, strings.Join(args, " "), w.Run(t, args...).Expect(t, 0).String(), "canary.service")
			clean(t, strings.Join(args, " ")+" of a snapshot",
				harness.Run(t, append(args, "--snapshot", saved)...).Expect(t, 0).String(), "canary.service")
		}
	}
	if shown := w.Run(t, "history", "pool/worker", "--show-secrets").Stdout; !strings.Contains(shown,
		"DB_PASSWORD="+canary) || strings.Contains(shown, "$6$") {
		t.Errorf("--show-secrets must show all but password hashes:\n%s", shown)
	}
}

func (w world) errors(t *testing.T) {
	const config = "{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, " +
		"metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}, spec: {config: {ignition: " +
		"{version: 3.4.0}, %s}}}"
	for name, text := range map[string]string{
		"a config that is a string": w.refused[0],
		"a bad data URL": fmt.Sprintf(config,
			`storage: {files: [{path: /a, contents: {source: "data:;base64,`+canary+` !"}}]}`),
		"a bad URL": fmt.Sprintf(config,
			`storage: {files: [{path: /a, contents: {source: "https://bob:`+canary+`/@a b"}}]}`),
		"contents that are text": fmt.Sprintf(config, `storage: {files: [{path: /a, contents: `+canary+`}]}`),
		"a bad unit": fmt.Sprintf(config,
			`systemd: {units: [{name: a.service, contents: "[`+canary+`"}]}`),
		"a Secret that is not YAML": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: \"" +
			canary + "\n  b: [",
		"an alias for a password": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: *" +
			canary + "\n",
		"a password as a number": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: !!int " +
			canary + "\n",
	} {
		clean(t, name,
			harness.Command{Args: []string{"plan", "-"}, Stdin: text, Kubeconfig: w.Kubeconfig}.Run(t).String(),
			"stdin")
	}
	dir := harness.WriteFiles(t, map[string]string{
		"kustomization.yaml": "secretGenerator: [{name: a, envs: [a.env]}]\n", "a.env": "A=" + canary + "\xff\n",
	})
	clean(t, "kustomize", harness.Run(t, "plan", dir).Expect(t, 1).String(), "a.env")
	for name, template := range map[string]string{
		"a chart that writes bad YAML": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n" +
			"  a: *{{ .Values.db.password }}\n",
		"a chart that fails": `{{ fail (printf "%s is too short" .Values.db.password) }}`,
	} {
		chart := harness.WriteFiles(t, map[string]string{
			"Chart.yaml":  "{apiVersion: v2, name: a, version: 1.0.0}\n",
			"values.yaml": "db: {password: " + canary + "}\n", "templates/a.yaml": template,
		})
		clean(t, name,
			harness.Run(t, "plan", chart, "--base", harness.WriteFiles(t, map[string]string{"a.yaml": ""})).String(),
			"a.yaml")
	}
	for _, expression := range []string{
		"db_password | from_json", "db_password + 1", "{}[db_password]", "db_password | b64decode | from_json",
	} {
		variables := harness.WriteFiles(t, map[string]string{
			"vars/main.yml": "db_password: " + canary + "\nopenshift_provision:\n  cluster_resources: [\"{{ " +
				expression + " }}\"]\n",
		})
		clean(t, expression,
			w.Run(t, "sync", "--check", "--dir", variables, "--config-path", "vars").Expect(t, 1).String(), "main.yml")
	}
	clean(t, "a flag",
		harness.Run(t, "plan", "--max-snapshot-age", "https://bob:"+canary+"@example.com").Expect(t, 1).String(), "***")
}

// resource returns a ManagedResource that reads the namespace's Secrets and the cluster's OAuthClients.
func (w world) resource(name, template string) string {
	return fmt.Sprintf(
		`{apiVersion: espejote.io/v1alpha1, kind: ManagedResource, metadata: {name: %s, namespace: %s}, spec: {
		applyOptions: {force: true}, template: %q, context: [
		{name: secrets, resource: {apiVersion: v1, kind: Secret}},
		{name: clients, resource: {apiVersion: oauth.openshift.io/v1, kind: OAuthClient}}]}}`,
		name, w.namespace, "local context = (import 'espejote.libsonnet').context();\n"+template)
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}

func (w world) managedResources(t *testing.T) {
	w.Apply(t,
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: canary},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
		subjects: [{kind: ServiceAccount, namespace: %s, name: default}]}`, w.namespace))
	render := func(resource string, args ...string) harness.Result {
		return harness.Command{
			Args: append([]string{"render", "-"}, args...), Stdin: resource, Kubeconfig: w.Kubeconfig,
		}.Run(t)
	}
	all := w.resource("all", asJSON(t, harness.Objects(t, w.next)))
	clean(t, "render --diff", render(all, "--diff").Expect(t, 0).String(), "MachineConfig", "Proxy", "OAuthClient",
		"Template", "(after)")
	clean(t, "render --diff in JSON", render(all, "--diff", "-o", "json").Expect(t, 0).String(), "MachineConfig")

	for name, template := range map[string]string{
		"refused": asJSON(t, harness.Objects(t, strings.Join(w.refused, "---\n"))),
		"failing": "error std.trace(std.toString(context), std.base64Decode(context.secrets[0].data.a) + ' ' + " +
			"context.clients[0].secret)",
	} {
		resource := w.resource(name, template)
		clean(t, "render of "+name, render(resource, "--diff").Expect(t, 1).String(), "Error")
		w.Apply(t, resource)
		mr := &espejote.ManagedResource{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}}
		harness.Await(t, w.Sandbox, mr, "its failure and event", func() bool {
			failed := mr.Status.Status == espejote.StateApplyError || mr.Status.Status == espejote.StateTemplateError
			return failed && len(w.Events(t, w.namespace, name)) > 0
		})
		clean(t, "the status of "+name, asJSON(t, mr.Status))
	}
}

func (w world) admissions(t *testing.T) {
	w.Apply(t, `{apiVersion: espejote.io/v1alpha1, kind: Admission, metadata: {name: failing}, spec: {
		template: "error std.toString((import 'espejote.libsonnet').ALPHA.admission.admissionRequest().object.spec.tls)",
		webhookConfiguration: {objectSelector: {matchLabels: {judge: failing}},
		rules: [{apiGroups: [route.openshift.io], apiVersions: [v1], resources: [routes], operations: [CREATE]}]}}}`,
		harness.InNamespace(w.namespace))
	route := `{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: judged, labels: {judge: failing}},
		spec: {to: {kind: Service, name: a}, tls: {termination: edge, key: ` + canary + `}}}`
	harness.Eventually(t, "the admission's error", func() error {
		_, err := w.TryApply(t, route, harness.DryRun(), harness.InNamespace(w.namespace))
		if err == nil || !strings.Contains(err.Error(), "termination") {
			return errors.Join(errors.New("the template has not failed"), err)
		}
		clean(t, "the denial", err.Error())
		return nil
	})
}

func (w world) gitSync(t *testing.T) {
	inVariables := func(manifests string) gitserver.Files {
		return gitserver.Files{
			"vars/main.yml": "openshift_provision:\n  cluster_resources: [k8s/all.yml]\n", "k8s/all.yml": manifests,
		}
	}
	for key, dir := range map[string]string{"path": "k8s", "config_path": "vars"} {
		s := gitsynctest.New(t, w.Sandbox)
		s.Bind("", "cluster-admin")
		check := func(manifests string, args ...string) string {
			flag := "--" + strings.ReplaceAll(key, "_", "-")
			return w.Run(t,
				append([]string{"sync", "--check", "--dir", harness.WriteFiles(t, inVariables(manifests)), flag, dir},
					args...)...).String()
		}
		status := func(what string, phrases ...string) {
			clean(t, what+" with "+key, asJSON(t, harness.Get(t, w.Sandbox, s.Object("-status"))), phrases...)
		}
		clean(t, "sync --check with "+key, check(w.next), "OAuthClient", "Template")
		clean(t, "sync --check in JSON with "+key, check(w.next, "-o", "json"), "OAuthClient")
		s.Push(inVariables(w.next))
		s.Configure(gitsynctest.Keys{key: dir, "check_mode": "true", "webhook_key": gitsynctest.Key})
		status("the status of a check", "OAuthClient")
		s.Configure(gitsynctest.Keys{"check_mode": gitsynctest.Unset, "max_disruption": "none"})
		status("the status of a held run", "held")
		for _, refused := range w.refused {
			clean(t, "a refused sync --check with "+key, check(refused), "refused")
			s.Push(inVariables(refused))
			s.Run()
			status("the status of a refused run", "refused")
		}
		s.Configure(gitsynctest.Keys{
			"git_url": strings.Replace(s.URL("http"), "://", "://bob:"+canary+"@", 1) + "/gone?token=" + canary,
		})
		status("the status of a failed fetch", "gone")
		_, answer := s.Call(http.MethodPost, "/provision/"+s.Name+"/"+canary, canary)
		clean(t, "the answer to a wrong key", answer, "forbidden")
	}
}

func (w world) operator(t *testing.T) {
	clean(t, "the log", w.Operator.Log(), "Trace", "Admission failed")
	clean(t, "the events", asJSON(t, harness.List(t, w.Sandbox, &corev1.EventList{})), "ApplyError")
	clean(t, "OperatorConfig", asJSON(t, harness.List(t, w.Sandbox, &v1alpha1.OperatorConfigList{})), "Available")
	stored := harness.List(t, w.Sandbox, &corev1.ConfigMapList{}, client.InNamespace(harness.OperatorNamespace)).Items
	if !slices.ContainsFunc(stored, func(cm corev1.ConfigMap) bool { return strings.HasSuffix(cm.Name, "-status") }) {
		t.Error("the operator has stored no status to look through")
	}
	for _, cm := range stored {
		for key, data := range cm.BinaryData {
			reader, err := gzip.NewReader(bytes.NewReader(data))
			harness.Must(t, err)
			plain, err := io.ReadAll(reader)
			harness.Must(t, err)
			clean(t, key+" of ConfigMap "+cm.Name, string(plain))
		}
		cm.BinaryData = nil
		// Skip the configurations, where the test itself has put the canary.
		if cm.Data["git_url"] == "" || strings.HasSuffix(cm.Name, "-status") {
			clean(t, "ConfigMap "+cm.Name, asJSON(t, cm))
		}
	}
	for _, route := range [][3]string{
		{"metrics", "/metrics", "espejote_"}, {"health-probe", "/healthz?verbose", "check"},
		{"health-probe", "/readyz?verbose", "check"},
	} {
		_, body := w.Operator.Get(t, route[0], route[1])
		clean(t, route[1], body, route[2])
	}
	for _, view := range []string{"text", "json"} {
		clean(t, "status in "+view, w.Run(t, "status", "-o", view).Expect(t, 0).String(), "ManagedResource", "GitSync")
	}
	clean(t, "adopt", w.Run(t, "adopt").Expect(t, 0).String(), "WorkerPool")
}
