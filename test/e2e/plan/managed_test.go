package plan_test

import (
	"fmt"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	espejote "github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	shop = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n"
	// prelude gives templates esp, and config(name, spec) for a MachineConfig of the workers.
	prelude = `local esp = import 'espejote.libsonnet'; local config(name, spec) = {apiVersion: ` +
		`'machineconfiguration.openshift.io/v1', ` +
		`kind: 'MachineConfig', metadata: {name: name, labels: {'machineconfiguration.openshift.io/role': ` +
		`'worker'}}, spec: spec}; `
	rebootsWorkers = "worker: 3 nodes reboot, 1 at a time"
)

func managedResource(name, spec, template string) string {
	return plantest.Document("espejote.io/v1alpha1", "ManagedResource", name+", namespace: shop",
		fmt.Sprintf("%stemplate: %q", spec, prelude+template))
}

func library(argument string) string {
	return plantest.Document("espejote.io/v1alpha1", "JsonnetLibrary", "boot, namespace: shop",
		`data: {args.libsonnet: "['`+argument+`']"}`)
}

func settings(argument string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: boot, namespace: shop}, data: {arg: " +
		argument + "}}\n---\n"
}

func TestManagedResources(t *testing.T) {
	t.Parallel()
	sb := harness.Start(t, harness.Options{Operator: true, OperatorStopped: true})
	const pool = `{apiVersion: 'machineconfiguration.openshift.io/v1', kind: 'MachineConfigPool', metadata: {name: ` +
		`'worker'}, spec: %s}`
	fromLibrary := managedResource("from-library", "",
		`config('60-worker-args', {kernelArguments: import 'boot/args.libsonnet'})`)
	fromContext := managedResource("a",
		"context: [{name: boot, resource: {apiVersion: v1, kind: ConfigMap, name: boot}}], ",
		`[config('60-worker-args', {kernelArguments: [c.data.arg]}) for c in esp.context().boot]`)
	sb.Apply(t, shop+library("nosmt")+settings("nosmt")+fromLibrary+plantest.Config("60-worker-args",
		"kernelArguments: [nosmt]")+
		"{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: shop}, stringData: {value: "+canary+"}}")
	awaitRollout(t, sb, "60-worker-args")

	run := func(t *testing.T, files, base string, args ...string) harness.Result {
		t.Helper()
		dir := harness.WriteFiles(t, map[string]string{"new.yaml": files, "old.yaml": base})
		args = append([]string{"plan", "new.yaml", "--base", "old.yaml", "--kubeconfig", sb.Kubeconfig}, args...)
		return harness.Command{Args: args, Dir: dir}.Run(t).Expect(t, 0)
	}
	deletes := managedResource("a", "",
		`[null, [esp.markForDelete(config('60-worker-args', {kernelArguments: ['nosmt']}))]]`)
	group := managedResource("a", "", `esp.applyGroup([esp.applyOptions(config('61-worker-more', {kernelArguments: `+
		`['quiet']}), force=true)], errorPolicy='Abort')`)
	stray := strings.Replace(fromLibrary, "template:", "note: a, template:", 1)
	for name, tc := range map[string]struct{ files, base, want string }{
		"a group":              {files: group, want: rebootsWorkers},
		"a deletion":           {files: deletes, want: rebootsWorkers},
		"what the cluster has": {files: fromContext, want: "No node is affected"},
		"an input that changes": {
			files: fromContext + settings("quiet"), base: fromContext + settings("nosmt"), want: rebootsWorkers,
		},
		"a library of the files": {
			files: fromLibrary + library("quiet"), base: fromLibrary + library("nosmt"), want: rebootsWorkers,
		},
		"its user on the cluster": {files: library("quiet"), want: rebootsWorkers},
		"deleting one leaves all": {base: fromLibrary, want: "No node is affected"},
		"a template that fails":   {files: managedResource("a", "", "error 'no'"), want: "1 item of unknown effect"},
		"one that writes another": {
			files: managedResource("a", "", `{apiVersion: 'espejote.io/v1alpha1', kind: 'ManagedResource', metadata: `+
				`{name: 'b'}, spec: {template: 'null'}}`),
			want: "1 item of unknown effect",
		},
		"a stray field in a library's user": {
			files: stray + library("quiet"), base: stray + library("nosmt"), want: rebootsWorkers,
		},
		"a patch beside the object": {
			files: managedResource("a", "", fmt.Sprintf(pool, "{maxUnavailable: 2}")) + plantest.PoolWith("worker",
				"paused: true") + plantest.Config("61-worker-more", "kernelArguments: [quiet]"),
			want: "worker: 3 nodes reboot, 2 at a time, once the pool is resumed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if p := decode(t, run(t, tc.files, tc.base, "-o", "json").Stdout); p.Verdict != tc.want {
				t.Errorf("got %q, want %q\n%v %v", p.Verdict, tc.want, p.Warnings, p.Unknown)
			}
		})
	}
	t.Run("what it makes of a Secret stays hidden", func(t *testing.T) {
		const reads = "context: [{name: s, resource: {apiVersion: v1, kind: Secret, name: token}}], "
		const value = `std.asciiUpper(std.base64Decode(esp.context().s[0].data.value))`
		copies := managedResource("a", reads, `config('61-worker-more', {kernelArguments: ['x=' + `+value+`], `+
			`config: {ignition: {version: '3.4.0'}, storage: {files: [{path: '/etc/a', mode: 420, contents: {source: `+
			`'data:,' + `+value+`}}]}}})`)
		shares := managedResource("b", "", `config('61-worker-more', {fips: false})`)
		other := func(spec string) string {
			return managedResource("a", spec, `config('60-worker-args', {kernelArguments: ['quiet']})`)
		}
		if out := run(t, other(""), other(reads)).Stdout; strings.Contains(out, "nosmt") {
			t.Errorf("what it wrote while it read the Secret is shown:\n%s", out)
		}
		for _, files := range []string{copies, copies + shares, managedResource("a", reads, "error "+value)} {
			out := run(t, files, "", "-o", "json")
			if all := strings.ToLower(out.Stdout + out.Stderr); strings.Contains(all, canary) ||
				!strings.Contains(all, "--show-secrets") {
				t.Errorf("got:\n%s", all)
			}
			if !strings.Contains(run(t, files, "", "--show-secrets").Stdout, strings.ToUpper(canary)) {
				t.Error("--show-secrets does not show it")
			}
		}
	})
	t.Run("a snapshot takes the output of render", func(t *testing.T) {
		dir := harness.WriteFiles(t, map[string]string{"s.json": sb.Run(t, "snapshot").Expect(t, 0).Stdout})
		planOf := func(files string) plan.Plan {
			return decode(t,
				harness.Command{
					Args: []string{"plan", "-", "--snapshot", "s.json", "-o", "json"}, Dir: dir, Stdin: files,
				}.Run(t).Expect(t, 0).Stdout)
		}
		wantNote(t, planOf(group).Unknown, "daytwo render FILE --input INPUT | daytwo plan -")
		for format, files := range map[string]string{"yaml": deletes, "json": group} {
			rendered := harness.Command{
				Args: []string{"render", "-", "-o", format}, Kubeconfig: sb.Kubeconfig, Stdin: files,
			}.Run(t).Expect(t, 0)
			wantVerdict(t, planOf(rendered.Stdout), rebootsWorkers)
		}
	})
	t.Run("what a resource prunes goes", func(t *testing.T) {
		pruning := func(template string) string {
			return strings.Replace(managedResource("pruning", "", template), "namespace: shop",
				`namespace: shop, annotations: {daytwo.dev/prune: "true"}`, 1)
		}
		before, after := pruning(`config('60-worker-args', {kernelArguments: ['nosmt']})`),
			pruning(`{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'a'}}`)
		// The operator is stopped, so the record of its work is written here.
		config := harness.Get(t, sb, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "60-worker-args"}})
		record := managedresource.Record{
			APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig", Name: config.Name,
			UID: config.UID, Origin: managedresource.Created, Managers: []string{config.ManagedFields[0].Manager},
		}
		var status espejote.ManagedResourceStatus
		inventory := &managedresource.Inventory{Outputs: map[object.ID]managedresource.Record{record.ID(): record}}
		harness.Must(t, inventory.WriteToStatus(&status))
		sb.PatchStatus(t, sb.Apply(t, before).Objects[0], `{status: {inventory: "`+status.Inventory+`"}}`)
		for _, want := range []string{"No node is affected", rebootsWorkers} {
			for _, files := range []string{after, ""} {
				if p := decode(t, run(t, files, before, "-o", "json").Stdout); p.Verdict != want {
					t.Errorf("got %q, want %q", p.Verdict, want)
				}
			}
			sb.Patch(t, config, `{metadata: {annotations: {daytwo.dev/prune: "true"}}}`)
		}
	})
	t.Run("a field that the template drops goes", func(t *testing.T) {
		sb.Apply(t, plantest.PoolWith("worker", "paused: true"), harness.FieldManager("managed-resource:a"))
		sb.Apply(t, plantest.Config("61-worker-more", "kernelArguments: [quiet]"))
		awaitRender(t, sb, "61-worker-more")
		for name, want := range map[string]string{"a": rebootsWorkers, "b": "No node is affected"} {
			if p := decode(t, run(t, managedResource(name, "", fmt.Sprintf(pool, "{maxUnavailable: 1}")), "", "-o",
				"json").Stdout); p.Verdict != want {
				t.Errorf("as %s: got %q, want %q", name, p.Verdict, want)
			}
		}
	})
}
