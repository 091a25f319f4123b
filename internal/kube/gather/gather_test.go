package gather

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/clock"

	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/evidence"
)

const (
	image   = "must-gather.local.1/registry-example-com-sha256-1/"
	scoped  = image + "cluster-scoped-resources/"
	mcoDir  = scoped + "machineconfiguration.openshift.io/"
	crds    = scoped + "apiextensions.k8s.io/customresourcedefinitions/"
	mcoPods = image + "namespaces/openshift-machine-config-operator/pods/"
	pool    = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigPool\nmetadata:\n  name: worker\n"
)

func outline(apiVersion, kind, metadata string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {" + metadata + "}}\n"
}

func listOf(kind string, items ...string) string {
	return "apiVersion: v1\nitems: [" + strings.Join(items, ",") + "]\nkind: " + kind + "List\n"
}

// delivered is a MachineConfig that a tool has applied.
func delivered(name, manager, labels string) string {
	return outline("machineconfiguration.openshift.io/v1", "MachineConfig",
		"name: "+name+", labels: {"+labels+"}, managedFields: [{manager: '"+manager+
			`', operation: Apply, time: "2026-03-01T11:00:00Z", fieldsType: FieldsV1, fieldsV1: {"f:spec": `+
			`{"f:config": {}}}}]`)
}

// mustGather is laid out as the default image's output is.
var mustGather = map[string]string{
	image + "timestamp": "2026-03-01 13:00:00.123456 +0100 CET m=+0.08\n" +
		"2026-03-01 13:09:00.5 +0100 CET m=+540.1\n",
	mcoDir + "machineconfigpools/worker.yaml": "---\n" + pool,
	mcoDir + "machineconfigs/50-flux.yaml": delivered("50-flux", "kustomize-controller",
		"kustomize.toolkit.fluxcd.io/name: nodes, kustomize.toolkit.fluxcd.io/namespace: flux-system"),
	mcoDir + "machineconfigs/50-sync.yaml": delivered("50-sync", "daytwo-gitsync:daytwo/prod", ""),
	scoped + "core/nodes/a.yaml":           outline("v1", "Node", "name: a"),
	scoped + "core/nodes.yaml": listOf("Node", outline("v1", "Node", "name: b"),
		outline("v1", "Node", "name: a")),
	scoped +
		"config.openshift.io/clusteroperators/some.yaml": `{kind: ClusterOperator, metadata: {name: some}, status: {relatedObjects: [
		{group: machineconfiguration.openshift.io, resource: kubeletconfigs, name: ""}, {resource: configmaps, namespace: other},
		 {group: apiextensions.k8s.io, resource: customresourcedefinitions}]}}`,
	crds + "machineconfigpools.machineconfiguration.openshift.io.yaml":      "",
	crds + "containerruntimeconfigs.machineconfiguration.openshift.io.yaml": "",
	image + "namespaces/one/core/pods.yaml": listOf("Pod",
		outline("v1", "Pod", "namespace: one, name: p")),
	image + "namespaces/one/pods/p/p.yaml": outline("v1", "Pod",
		"namespace: one, name: p"),
	image + "namespaces/two/pods/q/q.yaml": outline("v1", "Pod",
		"namespace: two, name: q"),
	image +
		"namespaces/flux-system/kustomize.toolkit.fluxcd.io/kustomizations/nodes.yaml": `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
		metadata: {namespace: flux-system, name: nodes}, status: {history: [{firstReconciled: "2026-03-01T11:00:02Z", lastReconciled: "2026-03-01T11:50:00Z",
		lastReconciledDuration: 3s, metadata: {revision: "main@sha1:abc"}}]}}`,
	image + "namespaces/daytwo/core/configmaps.yaml": listOf("ConfigMap",
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: daytwo, name: prod-status},
		data: {commit: def, applied_commit: def, started_at: "2026-03-01T10:59:59Z", finished_at: "2026-03-01T11:00:01Z"}}`),
	mcoPods + "machine-config-controller-1/machine-config-controller/machine-config-controller/logs/current.log": `
I0301 drain_controller.go:192] node b: Drain failed. Waiting 1 minute then retrying. Error message from drain: error when evicting pods/"old" -n "shop"
I0301 drain_controller.go:192] node b: operation successful; applying completion annotation
I0301 drain_controller.go:192] node a: Drain failed. Waiting 1 minute then retrying. Error message from drain: error when evicting pods/"web" -n "shop"
`,
}

var kinds = []cluster.Kind{
	{
		GVK: cluster.GVK("machineconfiguration.openshift.io/v1", "KubeletConfig"), Resource: "kubeletconfigs",
		Place: cluster.InGenerators,
	},
	{
		GVK:      cluster.GVK("machineconfiguration.openshift.io/v1", "ContainerRuntimeConfig"),
		Resource: "containerruntimeconfigs", Place: cluster.InGenerators,
	},
	{
		GVK: cluster.GVK("performance.openshift.io/v2", "PerformanceProfile"), Resource: "performanceprofiles",
		Place: cluster.InGenerators,
	},
}

// absent stands for the text of a file that is not there.
const absent = "-"

func read(t *testing.T, changes map[string]string) (*cluster.Snapshot, error) {
	texts, files := maps.Clone(mustGather), fstest.MapFS{}
	maps.Copy(texts, changes)
	for name, text := range texts {
		if text != absent {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return Read(t.Context(), files, clock.RealClock{}, kinds, 3)
}

func TestReadsAMustGather(t *testing.T) {
	// As an editor on Windows would save it.
	snapshot, err := read(t,
		map[string]string{mcoDir + "machineconfigpools/worker.yaml": "\ufeff" + strings.ReplaceAll(pool, "\n", "\r\n")})
	if err != nil {
		t.Fatal(err)
	}
	s, e := snapshot.State, snapshot.Evidence
	if want := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC); !snapshot.TakenAt.Equal(want) {
		t.Errorf("taken at %s", snapshot.TakenAt)
	}
	if len(s.MachineConfigPools) != 1 || len(s.Nodes) != 2 || s.Nodes[0].Name != "a" || len(s.Pods) != 2 {
		t.Errorf("%d pools, %d nodes and %d pods", len(s.MachineConfigPools), len(s.Nodes), len(s.Pods))
	}
	// No file means none, if an operator asked for them all or the cluster has no such CRD. Otherwise it is not known.
	for kind, unknown := range map[string]bool{
		"KubeletConfig": false, "PerformanceProfile": false, "ContainerRuntimeConfig": true, "Pod": true, "Node": false,
		"MachineConfig": false, "DrainOverride": true,
	} {
		if s.Refused(kind) != unknown {
			t.Errorf("%s counts as not read: %t", kind, !unknown)
		}
	}
	if a, b := e.Reports[evidence.ReportKey("Node", "a", evidence.DrainFailure)],
		e.Reports[evidence.ReportKey("Node", "b", evidence.DrainFailure)]; !strings.Contains(a, `"web"`) || b != "" {
		t.Errorf("the drains are %q and %q", a, b)
	}
	written := time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC)
	for d, commit := range map[evidence.Deliverer]string{
		{Tool: evidence.Flux, Namespace: "flux-system", Name: "nodes"}: "main@sha1:abc",
		{Tool: evidence.GitSync, Namespace: "daytwo", Name: "prod"}:    "def",
	} {
		if syncs := e.SyncsOf(d); len(syncs) != 1 || syncs[0].Commit != commit || syncs[0].From.After(written) ||
			syncs[0].To.Before(written) {
			t.Errorf("%s has %+v", d, syncs)
		}
	}
}

func TestSomeOfAKindAreNotAll(t *testing.T) {
	snapshot, err := read(t, map[string]string{
		mcoDir + "machineconfigpools/worker.yaml": pool +
			"spec: {configuration: {source: [{name: 50-flux}, {name: 00-worker}]}}\nstatus: {machineCount: 3}\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	if s := snapshot.State; s.WasRead(cluster.Nodes) || s.WasRead(cluster.MachineConfigs) {
		t.Errorf("not read: %+v", s.Unread)
	}
}

func TestRefusals(t *testing.T) {
	nodes := scoped + "core/nodes.yaml"
	for want, changes := range map[string]map[string]string{
		"nodes.yaml is damaged (it is not the YAML of an object)": {nodes: "kind: Node\ndata: *hunter2\n"},
		"nodes.yaml is damaged (it is neither an object nor a whole list)": {
			nodes: "apiVersion: v1\nitems:\n- {kind: Node, metadata: {name: c}}\n",
		},
		"nodes.yaml is damaged (json: cannot unmarshal": {
			nodes: "{kind: Node, metadata: {name: c}, spec: 1}",
		},
		"nodes.yaml: too many keys and values": {
			nodes: "[" + strings.Repeat("1,", 5_000_000) + "1]",
		},
		"nodes.yaml is damaged (it is empty)": {nodes: ""},
		"perhaps of different times or clusters": {
			"other/cluster-scoped-resources/machineconfiguration.openshift.io/machineconfigpools/worker.yaml": pool,
		},
	} {
		if _, err := read(t, changes); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for name, want := range map[string]string{
		"src/main.go": "give the directory that", "namespaces/a/a.yaml": "gather them with",
	} {
		if _, err := Read(t.Context(), fstest.MapFS{name: {}}, clock.RealClock{}, kinds, 1); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatWasNotGatheredIsNotEmpty(t *testing.T) {
	const asks = `{kind: ClusterOperator, metadata: {name: machine-config}, status: {relatedObjects: [{group: ` +
		`machineconfiguration.openshift.io, resource: machineconfigs}, {resource: nodes}]}}`
	operators := scoped + "config.openshift.io/clusteroperators"
	for name, tc := range map[string]struct {
		changes map[string]string
		unread  []cluster.Kind
	}{
		"the operator is only in the list of all": {
			map[string]string{operators + ".yaml": listOf("ClusterOperator", asks)},
			[]cluster.Kind{cluster.MachineConfigs},
		},
		"it asked, and oc failed": {
			map[string]string{
				operators + "/machine-config.yaml": asks, scoped + "core/nodes/a.yaml": absent,
				scoped + "core/nodes.yaml": absent,
				mcoDir + "machineconfigpools/worker.yaml": pool +
					"spec: {configuration: {source: [{name: 00-worker}]}}\nstatus: {machineCount: 3}\n",
			},
			[]cluster.Kind{cluster.MachineConfigs, cluster.Nodes},
		},
		"the contents were removed": {
			map[string]string{
				mcoDir + "machineconfigs/00-worker.yaml": `{kind: MachineConfig, metadata: {name: 00-worker},
				spec: {config: {storage: {files: [{path: /etc/a, contents: {length: 9, _REDACTED: This field has been redacted}}]}}}}`,
			},
			[]cluster.Kind{cluster.MachineConfigs},
		},
	} {
		tc.changes[mcoDir+"machineconfigs/50-flux.yaml"], tc.changes[mcoDir+"machineconfigs/50-sync.yaml"] =
			absent, absent
		tc.changes[crds+"machineconfigs.machineconfiguration.openshift.io.yaml"] = ""
		snapshot, err := read(t, tc.changes)
		if err != nil {
			t.Fatal(name, err)
		}
		for _, kind := range tc.unread {
			if snapshot.State.WasRead(kind) || len(snapshot.State.MachineConfigs) > 0 {
				t.Errorf("%s: %s count as read, or configs were kept", name, kind.Resource)
			}
		}
	}
}

func TestMachineConfigNodesTellOfFailedDrains(t *testing.T) {
	report := func(node, status, message string) string {
		return "{kind: MachineConfigNode, metadata: {name: " + node +
			"}, status: {conditions: [{type: Drained, status: '" + status + "', message: '" + message + "'}]}}"
	}
	const failed = `Error: Node Drain has not succeeded. Error is: error when evicting pods/"db" -n "shop": `
	snapshot, err := read(t, map[string]string{
		scoped + "core/nodes.yaml": listOf("Node",
			outline("v1", "Node", "name: a, annotations: {machineconfiguration.openshift.io/desiredDrain: drain-x}")),
		mcoDir + "machineconfignodes.yaml": listOf("MachineConfigNode",
			report("a", "Unknown", failed+`https://bob:hunter2@hook/x\nhunter3`),
			report("b", "Unknown", "Draining node."), report("c", "True", failed)),
	})
	if err != nil {
		t.Fatal(err)
	}
	// The log has an older error for node a.
	want := map[string]string{evidence.ReportKey("Node", "a", evidence.DrainFailure): failed + "https://***@hook/x"}
	if diff := cmp.Diff(want, snapshot.Evidence.Reports); diff != "" {
		t.Errorf("reports (-want +got):\n%s", diff)
	}
}

func TestALayeredPoolsStartIsAnEventToo(t *testing.T) {
	config := "rendered-worker-" + strings.Repeat("a", 32)
	snapshot, err := read(t,
		map[string]string{
			image + "namespaces/default/core/events.yaml": listOf("Event", `{metadata: {namespace: default, name: e},
		reason: SetDesiredConfigAndOSImage, involvedObject: {kind: MachineConfigPool, name: worker}, lastTimestamp: "2026-03-01T11:00:00Z",
		message: "Targeted node a to MachineConfig: `+config+` / Image: example.com/os"}`),
		})
	if err != nil {
		t.Fatal(err)
	}
	want := []evidence.Event{
		{
			Reason: evidence.EventTargeted, Name: "worker", Time: time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC),
			Config: config,
		},
	}
	if diff := cmp.Diff(want, snapshot.Evidence.Events); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestTooManyFilesAreRefusedUnread(t *testing.T) {
	_, err := (&directory{files: fstest.MapFS{}}).load(slices.Repeat([]string{"pods/a.yaml"}, MaxKindFiles+1))
	if err == nil || !strings.Contains(err.Error(), "more than the limit of 200000 files") {
		t.Errorf("got %v", err)
	}
}
