package managedresource_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	daytwov1alpha1 "github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestNodeDisruptionPolicyResource(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{
		Workers: harness.NoWorkers, Operator: true,
		OperatorArgs: []string{"--features=managedresources,disruptionpolicy"},
	})
	x := &tenant{T: t, sb: sb, ns: "openshift-machine-config-operator"}
	x.grantEverywhere("default", "machineconfigs.machineconfiguration.openshift.io", "list", "watch")
	x.grantEverywhere("default", "machineconfigurations.operator.openshift.io", "list", "watch", "patch")
	x.apply(harness.ReadFile(t, filepath.Join("testdata", "policy.yaml")))
	helpers, err := json.Marshal(harness.ReadFile(t, filepath.Join("testdata", "ndp.libsonnet")))
	harness.Must(t, err)
	sb.Patch(t, library(x.ns, "nodedisruptionpolicies", nil),
		`{"spec": {"data": {"ndp.libsonnet": `+string(helpers)+`}}}`)
	x.awaitPolicy(data{"/etc/motd": "None"})
	x.composesAlone(data{"/etc/motd": "None"})
}

func machineConfiguration() *operatorv1.MachineConfiguration {
	return &operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
}

// awaitPolicy waits for these paths, with their actions joined by "+".
func (x *tenant) awaitPolicy(want data) {
	x.Helper()
	harness.Eventually(x, "the policy", func() error {
		got := data{}
		for _, file := range harness.Get(x, x.sb, machineConfiguration()).Spec.NodeDisruptionPolicy.Files {
			for i, action := range file.Actions {
				got[file.Path] += "+"[:min(i, 1)] + string(action.Type)
			}
		}
		return same(want, got)
	})
}

// composesAlone checks that annotations and drift reach the resource, and that the disruptionpolicy feature writes
// nothing.
func (x *tenant) composesAlone(want data) {
	mark := harness.Now()
	for name, action := range (data{"a": "DaemonReload", "b": "Drain"}) {
		x.apply(`
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-` + name + `
  labels: {machineconfiguration.openshift.io/role: unused}
  annotations:
    openshift4-nodes.syn.tools/node-disruption-policies: '{"files": [{"path": "/etc/annotated", "actions": [{"type": "` + action + `"}]}]}'`)
	}
	want["/etc/annotated"] = "DaemonReload+Drain"
	x.awaitPolicy(want)
	x.sb.Patch(x, machineConfiguration(),
		`{spec: {nodeDisruptionPolicy: {files: [{path: /etc/annotated, actions: [{type: Reboot}]}]}}}`)
	x.awaitPolicy(want)
	x.awaitReady("nodedisruptionpolicies")

	config := &daytwov1alpha1.OperatorConfig{ObjectMeta: metav1.ObjectMeta{Name: daytwov1alpha1.OperatorConfigName}}
	harness.Await(x, x.sb, config, "to stand by", func() bool {
		return config.Status.NodeDisruptionPolicy != nil &&
			config.Status.NodeDisruptionPolicy.State == daytwov1alpha1.PolicyStandingBy
	})
	x.sb.Operator.AwaitReconcile(x, "disruptionpolicy", machineConfiguration())
	expect(x, "the feature's writes", 0, len(x.sb.Operator.Writes(x, mark).On("machineconfigurations")))
}
