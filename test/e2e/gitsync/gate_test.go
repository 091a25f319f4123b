package gitsync_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/gitsynctest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const writeNodeConfig = `
- {apiGroups: [machineconfiguration.openshift.io, machine.openshift.io, autoscaling.openshift.io], resources: [machineconfigs, machinesets, machineautoscalers], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [daytwo.dev], resources: [operatorconfigs], verbs: [get, list, watch, patch]}
`

// gated returns a configuration whose account may change nodes, and read what the documentation says the gate needs.
func gated(t *testing.T, sb *harness.Sandbox) *gitsynctest.Sync {
	s := gitsynctest.New(t, sb)
	s.Grant("nodes", writeNodeConfig)
	sb.Apply(t, harness.ReadFile(t, example("gate-rbac.yaml")))
	s.Bind("", "daytwo-gate-reader")
	return s
}

func machineConfig(name, contents, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-%[1]s
  labels: {machineconfiguration.openshift.io/role: worker}
  annotations: {%[3]s}
spec:
  config:
    ignition: {version: 3.2.0}
    storage:
      files: [{path: /etc/%[1]s, mode: 420, contents: {source: "data:,%[2]s"}}]
`, name, contents, annotations)
}

func workerPool() *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
}

func bootIDs(t *testing.T, sb *harness.Sandbox) (ids []string) {
	for _, node := range sb.Workers(t) {
		ids = append(ids, node.Status.NodeInfo.BootID)
	}
	return ids
}

// awaitOnNodes waits until every worker runs a rendered config that holds the text.
func awaitOnNodes(t *testing.T, sb *harness.Sandbox, texts ...string) {
	t.Helper()
	harness.Eventually(t, "the rollout", func() error {
		status := harness.Get(t, sb, workerPool()).Status
		rendered := harness.Get(t, sb,
			&mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: status.Configuration.Name}})
		if slices.ContainsFunc(texts, func(text string) bool {
			return !strings.Contains(string(rendered.Spec.Config.Raw), text)
		}) {
			return fmt.Errorf("%d of %d nodes are updated, from %s", status.UpdatedMachineCount, status.MachineCount,
				rendered.Name)
		}
		return nil
	})
}

func TestGateHoldsARebootUntilApproved(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	applied := s.Push(files{"a.yaml": s.ConfigMap("a", "applied")})
	if status := wantState(t, s.Configure(keys{"path": ".", "max_disruption": "drain"}),
		gitsync.ConfigChanged); status.Plan != "" {
		t.Errorf("a ConfigMap was planned: %s", status.Plan)
	}

	mark := harness.Now()
	commit := func(contents string) string {
		return s.Push(files{"a.yaml": s.ConfigMap("a", "held") + machineConfig("motd", contents, "")})
	}
	first := commit("first")
	status := wantState(t, s.Run(), gitsync.ConfigHeld)
	wantText(t, status.Plan, "worker: 3 nodes reboot", "/etc/motd")
	if status.HeldFor != "reboot" || status.Commit != first || status.AppliedCommit != applied {
		t.Errorf("got %+v", status)
	}
	wantText(t, sb.Run(t, "status", "-n", s.Namespace).Stdout, "worker: 3 nodes reboot",
		"daytwo approve -n daytwo "+s.Name+" "+first[:12])
	awaitEvent(t, sb, s, "Held", "3 nodes reboot")
	wantNoWrites(t, sb, mark, s)

	sb.Operator.Restart(t)
	sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
	s.AwaitValue("a", "applied")

	viewer := sb.Account(t, s.Namespace, s.Name+"-viewer")
	sb.Apply(t,
		fmt.Sprintf(
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s-viewer, namespace: %[2]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: %[1]s-viewer, namespace: %[2]s}]}`, s.Name, s.Namespace))
	refused := harness.Command{
		Args: []string{"approve", "-n", s.Namespace, s.Name, first}, Kubeconfig: viewer.Kubeconfig,
	}.Run(t).Expect(t, 1)
	wantText(t, refused.Stderr, "forbidden")
	wantText(t, sb.Run(t, "approve", s.Name, applied).Expect(t, 1).Stderr, "the commit that is held is "+first[:12])

	// Approving one commit does not release the next, even though that is held for the same reason.
	second := commit("second")
	wantText(t, sb.Run(t, "approve", s.Name, first[:7]).Expect(t, 0).Stdout, "Approved "+first[:12], "reboot")
	s.Await("the next commit to be held", func(s gitsync.Status) bool {
		return s.ConfigState == gitsync.ConfigHeld && s.Commit == second
	})
	wantValues(t, s, "a", "applied")

	before := bootIDs(t, sb)
	sb.Run(t, "approve", s.Name, second).Expect(t, 0)
	status = s.Await("its release", func(s gitsync.Status) bool { return s.AppliedCommit == second })
	wantText(t, status.Plan, "3 nodes reboot")
	wantValues(t, s, "a", "held")
	awaitOnNodes(t, sb, "data:,second")
	if slices.Equal(before, bootIDs(t, sb)) {
		t.Error("the plan said that the nodes would reboot, and they did not")
	}
	wantText(t, sb.Run(t, "approve", s.Name, second).Expect(t, 1).Stderr, "nothing is held")

	// Once nodes run a MachineConfig that was edited by hand, reverting it needs a reboot and is held. Other drift is
	// still repaired.
	s.Configure(keys{"suspend": "true"})
	sb.Apply(t, machineConfig("motd", "by-hand", ""))
	awaitOnNodes(t, sb, "data:,by-hand")
	sb.Patch(t, s.Synced("a"), "data: {value: by hand}")
	wantState(t, s.Configure(keys{"suspend": "false"}), gitsync.ConfigHeld)
	s.AwaitValue("a", "held")
	checkout := harness.WriteFiles(t, files{"a.yaml": machineConfig("motd", "second", "")})
	wantText(t, sb.Run(t, "sync", "--dir", checkout, "--path", ".", "--max-disruption", "none").Expect(t, 2).Stdout,
		"3 nodes reboot", "-by-hand", "+second")
	awaitOnNodes(t, sb, "data:,by-hand")
	s.Configure(keys{"suspend": "true"})
}

func TestPolicyIsInForceBeforeItsMachineConfigs(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	before := bootIDs(t, sb)
	policy := "---\n{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster},\n" +
		"  spec: {nodeDisruptionPolicy: {files: [{path: /etc/one, actions: [{type: None}]}]}}}\n"
	annotation := `openshift4-nodes.syn.tools/node-disruption-policies: '{"files": [{"path": "/etc/two", "actions": ` +
		`[{"type": "None"}]}]}'`
	configs := machineConfig("one", "one", "") + machineConfig("two", "two", annotation)
	s.Push(files{"a.yaml": configs + s.ConfigMap("a", "1")})
	wantState(t, s.Configure(keys{"path": ".", "max_disruption": "none"}), gitsync.ConfigHeld)

	mark := harness.Now()
	s.Push(files{"a.yaml": configs + policy + s.ConfigMap("a", "1") + machineConfig("Not_a_name", "x", "")})
	wantFailure(t, s.Run(), "Not_a_name")
	wantNoWrites(t, sb, mark, s)
	s.Push(files{"a.yaml": configs + policy + s.ConfigMap("a", "1")})
	wantState(t, s.Run(), gitsync.ConfigChanged)

	var order []string
	for _, r := range sb.Requests(t, mark).Writes() {
		if r.User == s.User() {
			order = append(order, r.Name)
		} else if r.Resource == "machineconfigurations" && r.Subresource == "status" {
			order = append(order, "in-force")
		}
	}
	// 99-two is written three times. A separate field manager applies its policy annotation first, and gives up that
	// field after the full apply.
	if got := strings.Join(order, " "); !strings.HasSuffix(got, "in-force 99-one 99-two 99-two") {
		t.Errorf("the order of writes was: %s", got)
	}
	awaitOnNodes(t, sb, "/etc/one", "/etc/two")
	if !slices.Equal(before, bootIDs(t, sb)) {
		t.Error("nodes rebooted under max_disruption none")
	}
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	s.Configure(keys{"suspend": "true"})
}

func TestGateForVariablesAndRefusedReads(t *testing.T) {
	sb, s := parallelSync(t)
	s.Grant("nodes", writeNodeConfig)
	// No pool selects this role, but an account that cannot list the pools cannot know that.
	unused := strings.Replace(machineConfig(s.Name, "x", ""), "role: worker", "role: nobody", 1)
	s.Set(keys{"suspend": "true", "check_mode": "true", "max_disruption": "reboot", "git_url": gitsynctest.Unset})
	mark := harness.Now()
	vars := "openshift_provision:\n  cluster_resources:\n  - " + strings.ReplaceAll(strings.TrimPrefix(unused, "---\n"),
		"\n", "\n    ") + `
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: ` + s.Name +
		`}, data: {value: "{{ 1000000000 | random | string }}-"}, action: create}`
	wantState(t, s.Configure(keys{"suspend": "false", "vars": vars}), gitsync.ConfigCheckFailed)
	status := wantState(t, s.Run(), gitsync.ConfigHeld)
	wantText(t, status.HeldFor+" "+status.Plan, "unknown", "machineconfigpools")
	wantNoWrites(t, sb, mark, s)

	// The approval releases the write that the /provision call asked for, although the new render has another random
	// value.
	sb.Run(t, "approve", "-n", s.Namespace, s.Name, status.HeldID()).Expect(t, 0)
	s.Await("its release", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigChanged })
	if !exists(t, sb, unused) {
		t.Error("the approved MachineConfig does not exist")
	}

	changed := strings.Replace(vars, "data:,x", "data:,y", 1)
	status = wantState(t, s.Configure(keys{
		"vars": changed, "check_mode": "false", "max_disruption": gitsynctest.Unset,
	}), gitsync.ConfigChanged)
	wantText(t, status.Plan, "machineconfigpools")
}

func TestAnApprovalCoversATemplateOnlyAsItWas(t *testing.T) {
	sb, s := parallelSync(t)
	s.Grant("nodes", writeNodeConfig+"- {apiGroups: [template.openshift.io], resources: [templates], verbs: [get]}\n")
	unused := func(contents string) string {
		return strings.Replace(machineConfig(s.Name, contents, ""), "role: worker", "role: nobody", 1)
	}
	store := func(contents string) {
		sb.Apply(t, "apiVersion: template.openshift.io/v1\nkind: Template\nmetadata: {name: t, namespace: "+s.Name+
			"}\nobjects:\n- "+
			strings.ReplaceAll(strings.TrimPrefix(unused(contents), "---\n"), "\n", "\n  "))
	}
	store("approved")
	vars := "openshift_provision: {process_templates: {name: t, namespace: " + s.Name + "}}"
	first := wantState(t, s.Configure(keys{"max_disruption": "none", "git_url": gitsynctest.Unset, "vars": vars}),
		gitsync.ConfigHeld)

	store("swapped")
	mark := harness.Now()
	sb.Run(t, "approve", "-n", s.Namespace, s.Name, first.HeldID()).Expect(t, 0)
	s.Await("a new hold", func(s gitsync.Status) bool { return s.HeldOutput != "" && s.HeldOutput != first.HeldOutput })
	wantNoWrites(t, sb, mark, s)

	sb.Run(t, "approve", "-n", s.Namespace, s.Name, s.Status().HeldID()).Expect(t, 0)
	s.Await("its release", func(s gitsync.Status) bool { return s.ConfigState == gitsync.ConfigChanged })
}

func TestMachineSets(t *testing.T) {
	sb := cluster(t)
	s := gated(t, sb)
	installer := &unstructured.UnstructuredList{}
	installer.SetGroupVersionKind(machinev1beta1.GroupVersion.WithKind("MachineSetList"))
	spec := machineapi.ProviderSpecOf(
		&harness.List(t, sb, installer, client.InNamespace(harness.MachineNamespace)).Items[0])
	spec["ami"] = map[string]any{"id": "ami-0aaa"}
	set := func(replicas int, more string) files {
		providerSpec, err := (&unstructured.Unstructured{Object: spec}).MarshalJSON()
		harness.Must(t, err)
		return files{"a.yaml": fmt.Sprintf(`
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: extra, namespace: openshift-machine-api, annotations: {gitops-friendly-machinesets.redhat-cop.io/enabled: "true"}}
spec:
  replicas: %d
  selector: {matchLabels: &labels {machine.openshift.io/cluster-api-cluster: INFRANAME, machine.openshift.io/cluster-api-machineset: extra}}
  template: {metadata: {labels: *labels}, spec: {providerSpec: {value: %s}}}
%s`, replicas, strings.TrimSpace(string(providerSpec)), more)}
	}
	s.Push(set(1, ""))
	wantState(t, s.Configure(keys{"path": ".", "prune": "true", "max_disruption": "reboot"}), gitsync.ConfigChanged)
	live := &machinev1beta1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: "extra"},
	}
	harness.Await(t, sb, live, "its Machine", func() bool { return live.Status.Replicas == 1 })
	wantState(t, s.Run(), gitsync.ConfigProvisioned)

	s.Push(set(0, ""))
	if status := wantState(t, s.Run(), gitsync.ConfigHeld); !strings.Contains(status.HeldFor, "delete") {
		t.Errorf("held for %s", status.HeldFor)
	}
	autoscaler := `---
{apiVersion: autoscaling.openshift.io/v1beta1, kind: MachineAutoscaler, metadata: {name: extra, namespace: openshift-machine-api},
  spec: {minReplicas: 0, maxReplicas: 6, scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: extra}}}`
	s.Push(set(0, autoscaler))
	wantText(t, wantState(t, s.Run(), gitsync.ConfigHeld).Plan, "the autoscaler may delete Machines")
	wantState(t, approve(t, sb, s), gitsync.ConfigChanged)

	mark := harness.Now()
	sb.Patch(t, live, "spec: {replicas: 2, template: {spec: {providerSpec: {value: {ami: {id: ami-0bbb}}}}}}")
	wantState(t, s.Run(), gitsync.ConfigProvisioned)
	wantNoWrites(t, sb, mark, s)
	spec["instanceType"] = "m6i.2xlarge"
	s.Push(set(0, autoscaler))
	wantState(t, s.Run(), gitsync.ConfigChanged)
	wantText(t, string(harness.Get(t, sb, live).Spec.Template.Spec.ProviderSpec.Value.Raw), "ami-0bbb", "m6i.2xlarge")

	s.Push(files{"a.yaml": s.ConfigMap("a", "1")})
	wantText(t, s.Run().Warnings, "MachineSet openshift-machine-api/extra has left the files")
	sb.Patch(t, live, `metadata: {annotations: {daytwo.dev/prune: "true"}}`)
	wantText(t, wantState(t, s.Run(), gitsync.ConfigHeld).HeldFor, "delete")
	if *harness.Get(t, sb, live).Spec.Replicas != 2 {
		t.Errorf("the set has %d replicas, want the autoscaler's 2", *live.Spec.Replicas)
	}
	status := wantState(t, s.Configure(keys{"max_disruption": gitsynctest.Unset}), gitsync.ConfigHeld)
	if want := "MachineAutoscaler openshift-machine-api/extra"; status.HeldRemovals != want {
		t.Errorf("held removals = %q, want only the one without consent, %s", status.HeldRemovals, want)
	}
	harness.AwaitGone(t, sb, live)
	wantState(t, approve(t, sb, s), gitsync.ConfigChanged)
	harness.Eventually(t, "its nodes to go", func() error {
		if machines := sb.Machines(t, "extra"); len(machines) > 0 {
			return fmt.Errorf("%d Machines are left", len(machines))
		}
		return nil
	})
}
