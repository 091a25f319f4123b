package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/cli/status"
	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/kube"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const notWell = "!All is well"

func renewedAgo(ago time.Duration) string {
	return fmt.Sprintf(`{"holderIdentity": "pod", "leaseDurationSeconds": 137, "renewTime": %q}`,
		time.Now().Add(-ago).UTC().Format(metav1.RFC3339Micro))
}

func TestADeadOperatorIsNotGreen(t *testing.T) {
	sb := operated(t)
	defer applyFor(t, sb, policy)()
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well", "guards it")
	sb.Operator.Stop(t)
	expect(t, sb.Kubeconfig, "status --check", 2, "Operator NotRunning no replica holds the Lease", "(since 20",
		"Check failed: 1 problem")
	expect(t, sb.Kubeconfig, "status", 0, notWell)
	examine(t, sb, sb.Kubeconfig, 2, "the operator is NotRunning",
		"MachineSets' tokens: the API server cannot call the webhook")

	// A replica that is killed keeps its Lease.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: "daytwo"}}
	sb.Patch(t, lease, `{"spec":`+renewedAgo(90*time.Second)+`}`)
	expect(t, sb.Kubeconfig, "status --check", 2, "no replica renews the Lease")

	// One that hangs goes on renewing it, and its status falls behind.
	config := &v1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.OperatorConfigName}}
	sb.Patch(t, lease, `{"spec":`+renewedAgo(-time.Hour)+`}`)
	expect(t, sb.Kubeconfig, "status --check", 0, "All is well")
	sb.PatchStatus(t, config, `{"status":{"features":[{"name":"machinesets","state":"Running"}]}}`)
	expect(t, sb.Kubeconfig, "status --check", 2, "Feature rollouts Off", "nothing looks after 1 RolloutPolicy",
		"!Feature workerpools")
	sb.Patch(t, config, `{"spec":{"logLevel":"Normal"}}`)
	expect(t, sb.Kubeconfig, "status", 0,
		"Operator Pending it has not seen the latest edit of OperatorConfig cluster (since 20")

	// Its namespace is deleted, and the Lease with it.
	harness.Must(t, sb.Client.Delete(t.Context(), lease))
	expect(t, sb.Kubeconfig, "status --check", 2, "its Lease is absent")
	sb.Operator.Start(t)
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well")
}

func TestObjectsWithoutAnOperatorAreNotGreen(t *testing.T) {
	sb := bare(t)
	eventually(t, sb.Kubeconfig, "status --check", 0, "All is well")
	remove := applyFor(t, sb,
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: 50-idle,
  annotations: {openshift4-nodes.syn.tools/node-disruption-policies: '{"files": []}'}}}`)
	expect(t, sb.Kubeconfig, "status --check", 2, "Feature disruptionpolicy NotInstalled",
		"nothing looks after 1 annotated MachineConfig")
	remove()

	team := sb.Namespace(t)
	defer applyFor(t, sb,
		fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: apps, namespace: %s, labels: {%s: "true"}}}`,
			team, gitsync.ConfigLabel))()
	expect(t, sb.Kubeconfig, "status --check", 2, "Feature "+team+"/gitsync NotInstalled",
		"nothing syncs 1 configuration")
	// The team runs a Git sync of its own, which then dies.
	lease := `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: daytwo, namespace: ` + team +
		`}, spec: %s}`
	sb.Apply(t, fmt.Sprintf(lease, renewedAgo(-time.Hour)))
	expect(t, sb.Kubeconfig, "status --check", 0, "!Feature")
	config := harness.Get(t, sb, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "apps"}})
	harness.Must(t, sb.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: team, Name: gitsync.StatusName("apps"), Labels: map[string]string{gitsync.StatusLabel: "true"},
		},
		Data: gitsync.Status{
			ConfigState: gitsync.ConfigProvisioned, ConfigVersion: config.ResourceVersion,
		}.Data(),
	}))
	expect(t, sb.Kubeconfig, "status", 0, "✓ GitSync "+team+"/apps")
	sb.Patch(t, config, `{"data":{"git_ref":"next"}}`)
	expect(t, sb.Kubeconfig, "status", 0,
		"/apps Pending the operator has not seen the configuration's latest edit (since 20")
	sb.Apply(t, fmt.Sprintf(lease, renewedAgo(time.Hour)))
	expect(t, sb.Kubeconfig, "status --check -n "+team, 2,
		"Feature "+team+"/gitsync NotRunning no replica renews the Lease")
}

func TestASyncThatNobodyFollowsIsNotGreen(t *testing.T) {
	sb := operated(t)
	team := sb.Namespace(t)
	// The provision manager has left this behind, and the operator was not told of its namespace.
	defer applyFor(t, sb, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap,
  metadata: {name: apps, namespace: %[1]s, labels: {%[2]s: "true"}}}
---
{apiVersion: v1, kind: ConfigMap,
  metadata: {name: apps-status, namespace: %[1]s, labels: {%[3]s: "true"}}, data: {config_state: provisioned}}`,
		team, gitsync.ConfigLabel, gitsync.StatusLabel))()
	expect(t, sb.Kubeconfig, "status --check", 2,
		"Feature "+team+"/gitsync NotFollowed the operator follows namespace daytwo alone", "--gitsync-namespace="+team)
	expect(t, sb.Kubeconfig, "doctor", 2, "the feature gitsync is NotFollowed", "!"+team)
	expect(t, failing(t, sb, "/leases/daytwo"), "doctor", 2,
		"? operator the API server fails a read", "plan cannot read this cluster")

	defer applyFor(t, sb, heldLease(team, kube.OperatorLease))()
	expect(t, sb.Kubeconfig, "status --check", 0, "All is well")
}

func heldLease(namespace, name string) string {
	return fmt.Sprintf(
		`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: %s}, spec: %s}`,
		name, namespace, renewedAgo(-time.Hour))
}

func TestOnlyAnEspejoteThatRunsStandsInForTheOperator(t *testing.T) {
	sb := bare(t)
	defer applyFor(t, sb,
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: 50-idle,
  annotations: {openshift4-nodes.syn.tools/node-disruption-policies: '{"files": []}'}}}`)()
	asTemplate := func(value string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"templated":`+value+`}}}`))
		configuration := &operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
		harness.Must(t,
			sb.Client.Patch(t.Context(), configuration, patch, client.FieldOwner("managed-resource:policy")))
	}
	asTemplate(`"true"`)
	defer asTemplate("null")
	const unserved = "Feature disruptionpolicy NotInstalled"
	expect(t, sb.Kubeconfig, "status --check", 2, unserved)

	// Any tenant can create a Lease of this name.
	team := sb.Namespace(t)
	defer applyFor(t, sb, heldLease(team, kube.EspejoteLease))()
	expect(t, sb.Kubeconfig, "status --check", 2, unserved)

	defer applyFor(t, sb, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: espejote},
  rules: [{apiGroups: [espejote.io], resources: [managedresources/status], verbs: [update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: espejote},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: espejote},
  subjects: [{kind: ServiceAccount, name: espejote, namespace: `+team+`}]}`)()
	eventually(t, sb.Kubeconfig, "status", 0, "!"+unserved)
}

func TestWhatHoldsNodesUpIsNotGreen(t *testing.T) {
	sb := bare(t)
	remove := applyFor(t, sb,
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: KubeletConfig, metadata: {name: dns},
  spec: {machineConfigPoolSelector: {matchLabels: {none: ""}}, kubeletConfig: {clusterDomain: other}}}`)
	// The simulated Machine Config Operator writes no conditions on it.
	sb.PatchStatus(t, &mcfgv1.KubeletConfig{ObjectMeta: metav1.ObjectMeta{Name: "dns"}},
		`{"status":{"conditions":[{"type":"Failure","status":"False","message":"clusterDomain is not allowed"}]}}`)
	expect(t, sb.Kubeconfig, "status --check", 2, "KubeletConfig dns Refused clusterDomain is not allowed")
	remove()

	node := sb.Workers(t)[0].Name
	sb.SetNodeReady(t, node, false)
	defer sb.SetNodeReady(t, node, true)
	eventually(t, sb.Kubeconfig, "status", 0, notWell, node+" is not Ready (since 20")

	// Only explanations read pods.
	expect(t, failing(t, sb, "/pods"), "status", 0, node+" is not Ready", "No explanations")
	expect(t, failing(t, sb, "/pods"), "status --check", 2)
	expect(t, failing(t, sb, "/machinesets"), "status --check", 2, "APIServer ReadFailed reading MachineSets",
		"MachineConfigPool master")
	expect(t, sb.Account(t, "default", "nobody").Kubeconfig, "status --check", 2, notWell,
		"Check failed: the account may not read")
}

// failing returns the kubeconfig of a proxy to the sandbox, at which the reads of one resource fail.
func failing(t *testing.T, sb *harness.Sandbox, suffix string) string {
	t.Helper()
	return proxied(t, sb, func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

// proxied returns the kubeconfig of a proxy to the sandbox, which fails the requests that do not pass.
func proxied(t *testing.T, sb *harness.Sandbox, passes func(path string) bool) string {
	t.Helper()
	target, err := url.Parse(sb.Config.Host)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(sb.Config)
	harness.Must(t, err)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !passes(r.URL.Path) {
			http.Error(w, "etcd is slow", http.StatusInternalServerError)
		} else {
			proxy.ServeHTTP(w, r)
		}
	})
}

// serve returns the kubeconfig of a server, whose one context is named local.
func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return filepath.Join(harness.WriteFiles(t,
		map[string]string{"kubeconfig": fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: local,
  clusters: [{name: local, cluster: {server: %q}}], contexts: [{name: local, context: {cluster: local}}]}`,
			server.URL)}), "kubeconfig")
}

func TestFleet(t *testing.T) {
	well, sick := operated(t), bare(t)
	defer applyFor(t, sick,
		`{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig, metadata: {name: 50-idle,
  annotations: {openshift4-nodes.syn.tools/node-disruption-policies: '{"files": []}'}}}`)()
	// More clusters hang than are read at a time, and they come first. They give up only once the good one has been
	// read.
	read, hasBeenRead := context.WithCancel(t.Context())
	defer hasBeenRead()
	watched := proxied(t, well, func(path string) bool {
		if strings.HasSuffix(path, "/managedresources") {
			hasBeenRead()
		}
		return true
	})
	silent := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		<-read.Done()
		http.Error(w, "gave up", http.StatusInternalServerError)
	})
	mute := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	fleet := "\ufeffclusters:\r\n"
	for i := range 20 {
		fleet += fmt.Sprintf("- {name: a-silent-%d, kubeconfig: %q}\r\n", i, silent)
	}
	fleet += fmt.Sprintf("- {name: sick, kubeconfig: %q, path: clusters/sick}\r\n"+
		"- {name: well, kubeconfig: admin}\r\n- {name: unknown}\r\n", sick.Kubeconfig)
	dir := harness.WriteFiles(t, map[string]string{
		"fleet.yaml": fleet, "admin": harness.ReadFile(t, watched), "empty.yaml": "clusters: []",
		"contexts.yaml": "clusters: [{name: local}, {name: again, context: local}]",
	})
	flag := "status --check --fleet " + dir + "/"

	// The kubeconfig's own cluster is well, and must not stand in for the one that it lacks.
	var got status.Fleet
	result := expect(t, well.Kubeconfig, flag+"fleet.yaml -o json", 2, "22 of 23 clusters have a problem")
	harness.Must(t, json.Unmarshal([]byte(result.Stdout), &got))
	rows := map[string]string{}
	for _, row := range got.Clusters {
		rows[row.Name] = fmt.Sprint(row.Level, " ", row.Summary, " ", row.Error)
	}
	for name, want := range map[string]string{
		"a-silent-0": `Problem Unreachable an error on the server ("gave up")`, "sick": "Problem 1 problem",
		"well":    "OK All is well",
		"unknown": `Problem Unreachable the kubeconfig has no context "unknown"`,
	} {
		if !strings.HasPrefix(rows[name], want) {
			t.Errorf("%s: got %q, want %q", name, rows[name], want)
		}
	}

	expect(t, failing(t, well, "/nothing"), flag+"contexts.yaml", 0, "2 clusters: 2 well",
		"✓ again All is well ✓ local All is well")
	expect(t, failing(t, sick, "/nothing"), "status --fleet "+dir+"/contexts.yaml", 0, "2 with a problem",
		"Feature disruptionpolicy: the operator")
	expect(t, mute, flag+"contexts.yaml --request-timeout 1s", 2, "✗ local Unreachable")
	expect(t, well.Kubeconfig, flag+"contexts.yaml --token secret", 1, "--token is for one cluster")
	expect(t, well.Kubeconfig, flag+"empty.yaml", 1, "lists no cluster")
}
