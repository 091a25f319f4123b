package provision_test

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestAnInvalidObjectChangesNothing(t *testing.T) {
	n := newTenant(t, "edit")
	n.resources("- {kind: ConfigMap, metadata: {name: good}}\n- bad.yml")
	n.write("bad.yml", "# no ports\n{apiVersion: v1, kind: Service, metadata: {name: bad}}")
	n.writesNothing("a broken commit", func() { n.fails(nil, "bad.yml:2: Service NS/bad", "spec.ports") })

	// In a project that does not exist yet there is no dry run, but types are still checked.
	n.configure("projects: [{name: NS-new, resources: [{kind: ConfigMap, metadata: {name: bad}, data: {port: 80}}]}]")
	n.writesNothing("a broken commit", func() { n.fails(nil, "main.yml:2: ConfigMap NS-new/bad: it is not valid") })
}

func TestTheFirstFailingStepEndsTheRun(t *testing.T) {
	n := newTenant(t, "edit")
	for name, step := range map[string]string{
		"absent":  "{kind: ConfigMap, action: patch, metadata: {name: absent}}",
		"refused": "{kind: ConfigMap, metadata: {name: a, namespace: kube-system}}",
		"unknown": "{apiVersion: example.com/v1, kind: Unknown, metadata: {name: a}}",
	} {
		n.resources("- {kind: ConfigMap, metadata: {name: " + name + "-before}}\n- " + step +
			"\n- {kind: ConfigMap, metadata: {name: after}}")
		n.expectChanges(name, n.changes(1), []string{"apply ConfigMap " + name + "-before"})
		n.expect("v1 ConfigMap "+name+"-before", "metadata name", name+"-before")
	}
	n.expectAbsent("v1 ConfigMap after")
}

func TestASecretStaysOutOfErrors(t *testing.T) {
	n := newTenant(t, "edit")
	const secret, live = "canary-7f3a9", "canary-in-the-cluster"
	n.apply("{apiVersion: v1, kind: Secret, metadata: {name: old}, stringData: {other: " + live + "}}")
	n.resources("- secret.yml")
	for _, name := range []string{"new", "old"} {
		for _, fault := range []string{
			"stringData: {password: " + secret + ", port: 5432}",
			"stringData: {password: " + secret + "}, immutable: maybe",
		} {
			n.write("secret.yml", "{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}, "+fault+"}")
			out := n.fails(nil, "secret.yml:1", "Secret", name) + n.fails([]string{"--check"}, "secret.yml:1")
			for _, value := range []string{secret, live} {
				if strings.Contains(out, value) ||
					strings.Contains(out, base64.StdEncoding.EncodeToString([]byte(value))) {
					t.Errorf("a value is shown: %s", out)
				}
			}
		}
	}
}

func TestLinksAreFollowedOnlyInsideTheCheckout(t *testing.T) {
	n := newTenant(t, "edit")
	outside := filepath.Join(harness.WriteFiles(t,
		map[string]string{"c.yml": "{kind: ConfigMap, metadata: {name: canary}}"}), "c.yml")
	n.write("common/vars.yml", "name: inside")
	n.write("vars/README", "")
	for link, target := range map[string]string{
		"vars/main.yml": "../common/vars.yml", "vars/stray": "/nonexistent", "outside.yml": outside,
	} {
		harness.Must(t, os.Symlink(target, filepath.Join(n.dir, link)))
	}
	flags := []string{"--config-path", "vars"}
	n.resources("- {kind: ConfigMap, metadata: {name: '{{ name }}'}}")
	n.expectChanges("the run", n.changes(0, flags...), []string{"apply ConfigMap inside"})
	for _, entry := range []string{"outside.yml", `"{{ lookup('file', 'outside.yml') | from_yaml }}"`} {
		n.resources("- " + entry)
		if out := n.fails(flags, "main.yml:5", "outside.yml"); strings.Contains(out, "canary") {
			t.Errorf("the file is shown: %s", out)
		}
	}
}

func TestTheAccountsTokenGoesToNoOtherServer(t *testing.T) {
	n := newTenant(t, "edit")
	var authorization atomic.Value
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	const resources = "\nresources: {kind: ConfigMap, metadata: {name: a}}"
	n.configure("connection: {server: '" + other.URL +
		"', insecure_skip_tls_verify: yes, token: '{{ openshift_connection_token }}'}" + resources)
	n.fails(nil, "connection.server is not this cluster's address")
	if got := authorization.Load(); got != nil {
		t.Errorf("the server was contacted with %q", got)
	}

	n.configure("connection: {server: '" + other.URL + "', insecure_skip_tls_verify: yes, token: its-own}" + resources)
	if n.fails(nil, "ConfigMap a"); authorization.Load() != "Bearer its-own" {
		t.Errorf("the server was sent %q", authorization.Load())
	}

	// A token for this cluster is used with its own permissions, and this one has none.
	n.configure("connection: {token: '{{ token }}'}" + resources)
	n.fails([]string{"--vars", "token: " + n.sb.Account(t, n.namespace, "nobody").Token},
		"system:serviceaccount:NS:nobody")
}

// The other cluster is the sandbox again, behind a proxy with an address and a certificate of its own.
func TestAnotherClusterIsWrittenWithItsOwnToken(t *testing.T) {
	n := newTenant(t, "view")
	remote := n.sb.Account(t, n.namespace, "remote")
	n.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: remote},
  roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: remote, namespace: NS}]}`)
	(&tenant{T: t, namespace: n.namespace, account: remote}).awaitRight("create", "", "configmaps")

	target, err := url.Parse(remote.Config.Host)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(remote.Config))
	harness.Must(t, err)
	other := httptest.NewTLSServer(proxy)
	defer other.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw})
	harness.Must(t, os.WriteFile(filepath.Join(n.dir, "ca.crt"), ca, 0o600))

	n.configure("connection: {server: '" + other.URL +
		"', certificate_authority: ca.crt, token: '{{ token }}', namespace: NS}\n" +
		"resources: {kind: ConfigMap, metadata: {name: a}, data: {a: b}}")
	token := []string{"--vars", "token: " + remote.Token}
	n.expectChanges("check mode", n.changes(2, append(token, "--check")...), []string{"apply ConfigMap a"})
	n.expectAbsent("v1 ConfigMap a")
	n.expectChanges("the run", n.changes(0, token...), []string{"apply ConfigMap a"})
	n.expect("v1 ConfigMap a", "data", "{a: b}")
	n.expectChanges("a further run", n.changes(0, token...), nil)
}
