package doctor_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/cli/doctor"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestDoctorChangesNothing(t *testing.T) {
	sb := operated(t)
	defer applyFor(t, sb, policy)()
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well", "RolloutPolicy masters guards it")
	account := sb.Account(t, "default", "examiner")
	sb.Apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: examiner},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: examiner, namespace: default}]}`)
	eventually(t, account.Kubeconfig, "status --check", 0)

	mark := harness.Now()
	expect(t, account.Kubeconfig, "doctor", 0, "Every check passed", "OpenShift 4.21", "AWS",
		"grants that its features need",
		"MachineSets' tokens: the webhook answered", "warnings on apply: the webhook answered",
		"the rollout guard: the webhook answered",
		"pool master: daytwo's render of", "pool worker: daytwo's render of")
	requests := sb.Requests(t, mark).By(account.User)
	for _, r := range requests {
		if r.Verb != "get" && r.Verb != "list" && (r.Verb != "create" || !strings.Contains(r.URI, "dryRun=All")) ||
			r.Resource == "secrets" {
			t.Errorf("doctor asked for %s", r)
		}
	}
	probes := requests.On("machinesets", "machineconfigs", "rolloutapprovals").Where(func(r harness.Request) bool {
		return r.Verb == "create"
	})
	if len(probes) != 3 {
		t.Errorf("want three dry runs, got:\n%s", probes)
	}
	// No controller writes anything in response to the dry runs.
	led := sb.Requests(t, mark).Writes().Where(func(r harness.Request) bool {
		return strings.Contains(r.Name, "daytwo-doctor")
	})
	if len(led) > 0 {
		t.Errorf("writes followed:\n%s", led)
	}
}

// examine runs doctor in both formats. Neither may show a private name, and each finding but OK must have a remedy.
func examine(t *testing.T, sb *harness.Sandbox, kubeconfig string, code int, texts ...string) {
	t.Helper()
	server, err := url.Parse(sb.Config.Host)
	harness.Must(t, err)
	private := []string{
		"!" + harness.InfraName, "!" + server.Hostname(), "!" + sb.Config.BearerToken, "!system:", "!us-east", "!acme",
	}
	for _, node := range harness.List(t, sb, &corev1.NodeList{}).Items {
		private = append(private, "!"+node.Name)
	}
	eventually(t, kubeconfig, "doctor", code, append(texts, private...)...)
	var report doctor.Report
	harness.Must(t, json.Unmarshal([]byte(expect(t, kubeconfig, "doctor -o json", code, private...).Stdout), &report))
	for _, f := range report.Findings {
		if (f.Level == doctor.OK) != (f.Remedy == "") || f.Check == "" {
			t.Errorf("finding %+v", f)
		}
	}
	if report.Version != 1 || len(report.Findings) == 0 {
		t.Errorf("report %+v", report)
	}
}

func TestDoctorNamesEachFault(t *testing.T) {
	sb := operated(t)
	role := harness.Get(t, sb, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "daytwo-operator"}})
	rules, err := json.Marshal(role.Rules)
	harness.Must(t, err)
	sb.Patch(t, role, `{"rules":`+strings.Replace(string(rules), "tokenreviews", "others", 1)+`}`)
	defer sb.Patch(t, role, `{"rules":`+string(rules)+`}`)

	// This webhook's failurePolicy is Ignore, so only doctor shows that it is broken.
	hooks := harness.Get(t, sb,
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "daytwo-disruptionpolicy"}})
	entries, err := json.Marshal(hooks.Webhooks)
	harness.Must(t, err)
	sb.Patch(t, hooks, `{"webhooks":`+strings.Replace(string(entries), `"name":"daytwo"`, `"name":"renamed"`, 1)+`}`)
	defer sb.Patch(t, hooks, `{"webhooks":`+string(entries)+`}`)

	defer applyFor(t, sb,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: provision-manager, namespace: daytwo}, spec: {
  selector: {matchLabels: {app: old}},
  template: {metadata: {labels: {app: old}}, spec: {containers: [{name: old, image: example.com/openshift-provision-manager}]}}}}`)()

	examine(t, sb, sb.Kubeconfig, 2, "3 problems",
		"it lacks 1 of the", "create tokenreviews.authentication.k8s.io in the cluster",
		"calls the Service daytwo/renamed, which is missing", "warnings on apply: a dry run did not reach the webhook",
		"the feature gitsync stands by", "oc scale deployment provision-manager")
	eventually(t, sb.Kubeconfig, "status --check", 0, "!All is well", "Feature gitsync StandingBy",
		"--replicas=0 (since 20")
}

func TestDoctorSaysWhatItMayNotCheck(t *testing.T) {
	sb := operated(t)
	nobody := sb.Account(t, "default", "acme-nobody")
	examine(t, sb, nobody.Kubeconfig, 0, "not checked", "!Every check passed", "!✓", "list nodes",
		"examples/ci/snapshot-role.yaml")
}

func TestARenderThatDiffers(t *testing.T) {
	sb := bare(t)
	config := func(name, role string) string {
		return `{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig,
  metadata: {name: ` + name + `, labels: {machineconfiguration.openshift.io/role: ` + role + `}},
  spec: {config: {ignition: {version: 3.4.0}, storage: {files: [{path: /etc/` + name +
			`, mode: 384, contents: {source: "data:,acme-hunter2"}}]}}}}`
	}
	defer applyFor(t, sb,
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: acme}, spec: {
  machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, acme]}]},
  nodeSelector: {matchLabels: {node-role.kubernetes.io/acme: ""}}}}`+"\n---\n"+config("50-acme", "acme"))()
	pool := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "acme"}}
	harness.Await(t, sb, pool, "to render", func() bool {
		return slices.ContainsFunc(pool.Spec.Configuration.Source, func(s corev1.ObjectReference) bool {
			return s.Name == "50-acme"
		})
	})
	examine(t, sb, sb.Kubeconfig, 0, "Every check passed", "custom pool 1: daytwo's render of", "not installed")

	// The simulated Machine Config Operator renders as daytwo does, so its result is altered here.
	rendered := harness.Get(t, sb,
		&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: pool.Spec.Configuration.Name}})
	rendered.Spec.Config.Raw = bytes.ReplaceAll(rendered.Spec.Config.Raw, []byte("acme-hunter2"),
		[]byte("acme-hunter3"))
	rendered.Spec.KernelArguments = append(rendered.Spec.KernelArguments, "acme")
	harness.Must(t, sb.Client.Update(t.Context(), rendered))
	examine(t, sb, sb.Kubeconfig, 2, "1 problem", "custom pool 1: daytwo's render differs",
		"a file, set by 1 MachineConfig, differs in contents.source", "kernelArguments differs")
	expect(t, sb.Kubeconfig, "doctor --show-names", 2, "pool acme:", "file /etc/50-acme, set by", "!hunter")

	dir := harness.WriteFiles(t, map[string]string{
		"own.yaml": config("60-acme", "acme"), "other.yaml": config("60-master", "master"),
		"snapshot.json": sb.Run(t, "snapshot").Expect(t, 0).Stdout,
	})
	for _, from := range []string{"", " --snapshot " + filepath.Join(dir, "snapshot.json")} {
		const says = "pool acme: daytwo's render of its present MachineConfigs differs from the cluster's in " +
			"/etc/50-acme and kernelArguments"
		expect(t, sb.Kubeconfig, "plan --fail-on unknown "+filepath.Join(dir, "own.yaml")+from, 2, says)
		expect(t, sb.Kubeconfig, "plan --fail-on unknown "+filepath.Join(dir, "other.yaml")+from, 0, says)
	}
}

func TestPlainKubernetes(t *testing.T) {
	sb := harness.Start(t, harness.Options{Platform: "none", Operator: true, Workers: 1})
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well", "gitsync")
	examine(t, sb, sb.Kubeconfig, 0, "Every check passed", "without OpenShift",
		"grants that its features need", "!renders")
	sb.Apply(t, policy)
	expect(t, sb.Kubeconfig, "status --check", 2, "Feature rollouts WaitingForAPIs",
		"nothing looks after 1 RolloutPolicy")
}
