// Package provision_test runs `daytwo sync` on openshift-provision repositories, as accounts that are no cluster
// admins.
package provision_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// tenant is a checkout, and an account with a role in a namespace of its own. In every text, NS stands for that
// namespace.
type tenant struct {
	*testing.T
	sb        *harness.Sandbox
	account   harness.Account
	namespace string
	dir       string
}

func newTenant(t *testing.T, role string) *tenant { return newTenantOn(t, harness.Options{}, role) }

func newTenantOn(t *testing.T, options harness.Options, role string) *tenant {
	t.Parallel()
	sb := harness.Shared(t, options)
	n := &tenant{T: t, sb: sb, namespace: sb.Namespace(t), dir: t.TempDir()}
	n.account = sb.Account(t, n.namespace, "sync")
	n.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: sync},
  roleRef: {kind: ClusterRole, name: ` + role + `}, subjects: [{kind: ServiceAccount, name: sync, namespace: NS}]}`)
	n.awaitRight("list", "", "configmaps")
	return n
}

func (n *tenant) expand(text string) string { return strings.ReplaceAll(text, "NS", n.namespace) }

// apply acts as the administrator.
func (n *tenant) apply(documents string, options ...harness.ApplyOption) {
	n.Helper()
	n.sb.Apply(n, n.expand(documents), append(options, harness.InNamespace(n.namespace))...)
}

// grant gives the account verbs on one resource across the cluster.
func (n *tenant) grant(verbs, group, resource string) {
	n.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-%[3]s},
  rules: [{verbs: [%[1]s], apiGroups: [%[2]q], resources: [%[3]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NS-%[3]s},
  roleRef: {kind: ClusterRole, name: NS-%[3]s}, subjects: [{kind: ServiceAccount, name: sync, namespace: NS}]}`, verbs,
		group, resource))
	n.awaitRight(strings.Split(verbs, ",")[0], group, resource)
}

func (n *tenant) awaitRight(verb, group, resource string) {
	harness.Eventually(n, "the account's right to "+verb+" "+resource, func() error {
		review := harness.Objects(n,
			fmt.Sprintf(`{apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, metadata: {},
  spec: {resourceAttributes: {namespace: %s, verb: %s, group: %q, resource: %s}}}`, n.namespace, verb,
				group, resource))[0]
		err := n.account.Client.Create(n.Context(), review)
		if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
			return cmp.Or(err, os.ErrPermission)
		}
		return nil
	})
}

func (n *tenant) write(name, text string) {
	harness.Must(n, os.MkdirAll(filepath.Dir(filepath.Join(n.dir, name)), 0o750))
	harness.Must(n, os.WriteFile(filepath.Join(n.dir, name), []byte(n.expand(text)), 0o600))
}

// configure sets the keys of openshift_provision.
func (n *tenant) configure(keys string) {
	n.write("main.yml", "openshift_provision:"+strings.ReplaceAll("\n"+strings.TrimSpace(keys), "\n", "\n  "))
}

// resources configures the tenant's own project with a list of resources.
func (n *tenant) resources(list string) {
	n.configure("projects:\n- name: NS\n  resources:" + strings.ReplaceAll("\n"+strings.TrimSpace(list), "\n", "\n  "))
}

func (n *tenant) run(flags ...string) harness.Result {
	return harness.Run(n,
		append([]string{
			"sync", "--kubeconfig", n.account.Kubeconfig, "-n", n.namespace, "--dir", n.dir,
			"--config-path", "main.yml",
		}, flags...)...)
}

// changes runs a sync that must exit with the given code, and returns a line for each change.
func (n *tenant) changes(code int, flags ...string) (lines []string) {
	n.Helper()
	var summary gitsync.Summary
	harness.Must(n, json.Unmarshal([]byte(n.run(append(flags, "-o", "json")...).Expect(n, code).Stdout), &summary))
	for _, c := range summary.Changes {
		lines = append(lines, strings.ReplaceAll(cmp.Or(c.Command, c.Action+" "+c.Kind+" "+c.Name), n.namespace, "NS"))
	}
	return lines
}

func (n *tenant) expectChanges(what string, got, want []string) {
	n.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		n.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (n *tenant) writesNothing(what string, f func()) {
	n.Helper()
	mark := harness.Now()
	f()
	if writes := n.sb.Writes(n, mark, n.account.User); len(writes) > 0 {
		n.Errorf("%s wrote:\n%s", what, writes)
	}
}

// converges expects check mode to list the changes, a run to make them, and the next run to write nothing.
func (n *tenant) converges(want ...string) {
	n.Helper()
	n.writesNothing("check mode", func() { n.expectChanges("check mode", n.changes(2, "--check"), want) })
	n.expectChanges("the run", n.changes(0), want)
	n.isSettled()
}

func (n *tenant) isSettled() {
	n.Helper()
	n.writesNothing("a run with nothing to do", func() { n.expectChanges("a further run", n.changes(0), nil) })
}

// get returns an object, named as "apiVersion kind namespace/name" with the tenant's namespace as the default, or nil.
func (n *tenant) get(what string) *unstructured.Unstructured {
	n.Helper()
	words := strings.Fields(n.expand(what))
	namespace, name, qualified := strings.Cut(words[2], "/")
	if !qualified {
		namespace, name = n.namespace, namespace
	}
	obj := ansible.NewObject(words[0], words[1], namespace, name)
	err := n.sb.Client.Get(n.Context(), client.ObjectKeyFromObject(obj), obj)
	if apierrors.IsNotFound(err) {
		return nil
	}
	harness.Must(n, err)
	return obj
}

// expect compares a field of an object, given by a path with spaces between its keys, with a YAML text.
func (n *tenant) expect(what, path, want string) {
	n.Helper()
	obj := n.get(what)
	if obj == nil {
		n.Fatalf("%s does not exist", what)
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Fields(path)...)
	got, err := json.Marshal(value)
	harness.Must(n, err)
	wanted, err := yaml.YAMLToJSON([]byte(n.expand(want)))
	harness.Must(n, err)
	if string(got) != string(wanted) {
		n.Errorf("%s of %s is %s, want %s", path, what, got, wanted)
	}
}

func (n *tenant) expectAbsent(what string) {
	n.Helper()
	if n.get(what) != nil {
		n.Errorf("%s exists", what)
	}
}

// fails expects a run to fail with all the given words, and returns all that it printed.
func (n *tenant) fails(flags []string, words ...string) string {
	n.Helper()
	result := n.run(flags...).Expect(n, 1)
	for _, word := range words {
		if !strings.Contains(result.Stderr, n.expand(word)) {
			n.Errorf("the error lacks %q: %s", word, result.Stderr)
		}
	}
	return result.Stdout + result.Stderr
}
