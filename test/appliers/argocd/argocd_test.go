// Package argocd_test runs Argo CD's application controller and repo server, as tools/argocd builds them, on the
// Applications that daytwo argocd prints. It needs the git program, and is not part of make test.
package argocd_test

import (
	"encoding/json"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/test/appliers/stage"
	"github.com/daytwo-dev/daytwo/test/gitserver"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	namespace = "openshift-gitops"
	account   = "openshift-gitops-argocd-application-controller"
)

// install is what OpenShift GitOps gives its controller that matters here: it reads everything, and owns its namespace.
const install = `
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-gitops}}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, namespace: openshift-gitops, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: unused}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: argocd-reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: argocd-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argocd-reader}
subjects: [{kind: ServiceAccount, name: ` + account + `, namespace: openshift-gitops}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: argocd, namespace: openshift-gitops}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: ` + account + `, namespace: openshift-gitops}]
`

const project = `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: openshift-gitops}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
`

// argoCD is a cluster on which Argo CD runs, with the role and the health checks of examples/argocd.
type argoCD struct {
	stage.Cluster
	user string
	git  *gitserver.Server
}

func start(t *testing.T, platform string) argoCD {
	c := stage.Start(t, platform)
	tool := filepath.Join(harness.Root(), "tools", "argocd")
	program := filepath.Join(harness.Root(), "bin", "argocd")
	goCommand(t, tool, "build", "-ldflags=-s -w", "-o", program, ".")
	module := goCommand(t, tool, "list", "-m", "-f", "{{.Dir}}", "github.com/argoproj/argo-cd/v3")
	manifests := filepath.Join(module, "manifests")

	for _, kind := range []string{"application", "appproject"} {
		c.Apply(t, harness.ReadFile(t, filepath.Join(manifests, "crds", kind+"-crd.yaml")))
	}
	c.Apply(t, install)
	c.Apply(t, stage.Example(t, "argocd/rbac.yaml"))
	settings := harness.ReadFile(t, filepath.Join(manifests, "base", "config", "argocd-cm.yaml"))
	c.Apply(t, settings, harness.InNamespace(namespace))
	c.Patch(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "argocd-cm"}},
		healthChecks(t))
	harness.Eventually(t, "the kind AppProject", func() error {
		_, err := c.TryApply(t, project)
		return err
	})

	controller := c.Account(t, namespace, account)
	_, port, err := net.SplitHostPort(harness.FreeAddress(t))
	harness.Must(t, err)
	home := makeHome(t, module)
	harness.Command{
		Path: program, Args: []string{"-namespace", namespace, "-repo-port", port},
		Dir: home, Kubeconfig: controller.Kubeconfig,
		Env: []string{
			"HOME=" + home, "TMPDIR=" + home, "PATH=" + home + string(os.PathListSeparator) + os.Getenv("PATH"),
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(home, "askpass"), "ARGOCD_GPG_ENABLED=false",
			"ARGOCD_SYNC_WAVE_DELAY=0", // Only health keeps a wave waiting.
		},
	}.Start(t)
	return argoCD{c, controller.User, gitserver.ForTest(t, gitserver.Options{Program: true})}
}

// makeHome returns a directory with the script that the repo server calls on each commit. It is no t.TempDir, whose
// name may be too long for a socket's, and which cannot remove the clones that the repo server has made unreadable.
func makeHome(t *testing.T, module string) string {
	home, err := os.MkdirTemp("", "argocd-")
	harness.Must(t, err)
	t.Cleanup(func() {
		harness.Must(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				err = os.Chmod(path, 0o700)
			}
			return err
		}))
		harness.Must(t, os.RemoveAll(home))
	})
	const script = "git-verify-wrapper.sh"
	text := harness.ReadFile(t, filepath.Join(module, "hack", script))
	harness.Must(t, os.WriteFile(filepath.Join(home, script), []byte(text), 0o700))
	return home
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(harness.Command{Path: "go", Args: args, Dir: dir, Compiles: true}.Run(t).Expect(t,
		0).Stdout)
}

// healthChecks returns the example's checks as a patch of argocd-cm, where OpenShift GitOps' operator puts them.
func healthChecks(t *testing.T) string {
	var instance struct {
		Spec struct {
			ResourceHealthChecks []struct{ Group, Kind, Check string }
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(stage.Example(t, "argocd/health-checks.yaml")), &instance))
	data := map[string]string{}
	for _, c := range instance.Spec.ResourceHealthChecks {
		data["resource.customizations.health."+c.Group+"_"+c.Kind] = c.Check
	}
	patch, err := json.Marshal(corev1.ConfigMap{Data: data})
	harness.Must(t, err)
	return string(patch)
}
