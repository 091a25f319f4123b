// Package mctest builds MachineConfigs and pools for tests.
package mctest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	opv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// Parse reads YAML into a T, and panics if it does not fit.
func Parse[T any](text string) T {
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in:\n%s", err, text))
	}
	return value
}

// Version parses a version.
func Version(text string) mco.Version {
	v, err := mco.ParseVersion(text)
	if err != nil {
		panic(err)
	}
	return v
}

// Config returns a worker config. spec is the inside of a YAML flow mapping.
func Config(name, spec string) mcfgv1.MachineConfig {
	return mcfgv1.MachineConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{mco.RoleLabel: mco.Worker}},
		Spec:       Parse[mcfgv1.MachineConfigSpec]("{" + spec + "}"),
	}
}

// Configs returns an empty base config, then one config for each spec, in merge order.
func Configs(specs ...string) []mcfgv1.MachineConfig {
	configs := []mcfgv1.MachineConfig{Config("00-base", Ignition("3.4.0", ""))}
	for i, spec := range specs {
		configs = append(configs, Config(fmt.Sprintf("5%d-test", i), spec))
	}
	return configs
}

// Ignition returns a spec whose config has the version and the members.
func Ignition(version, members string) string {
	return fmt.Sprintf("config: {ignition: {version: %q}, %s}", version, members)
}

// Storage returns a spec with these members of storage.
func Storage(members string) string { return Ignition("3.4.0", "storage: {"+members+"}") }

// Files returns a spec with the files.
func Files(files ...string) string { return Storage("files: [" + strings.Join(files, ", ") + "]") }

// Units returns a spec with the units.
func Units(units ...string) string {
	return Ignition("3.4.0", "systemd: {units: ["+strings.Join(units, ", ")+"]}")
}

// Users returns a spec with the users.
func Users(users ...string) string {
	return Ignition("3.4.0", "passwd: {users: ["+strings.Join(users, ", ")+"]}")
}

// File returns a file with percent-encoded contents.
func File(path, contents string) string {
	return fmt.Sprintf(`{path: %q, contents: {source: "data:,%s"}}`, path, url.PathEscape(contents))
}

// GzipFile returns a file with compressed contents.
func GzipFile(path, contents string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write([]byte(contents)) // A buffer cannot fail.
	_ = w.Close()
	return fmt.Sprintf(`{path: %q, contents: {compression: gzip, source: "data:;base64,%s"}}`, path,
		base64.StdEncoding.EncodeToString(compressed.Bytes()))
}

// Policy reads the inside of a YAML flow mapping as a spec.nodeDisruptionPolicy.
func Policy(members string) opv1.NodeDisruptionPolicyConfig {
	return Parse[opv1.NodeDisruptionPolicyConfig]("{" + members + "}")
}

// Cluster returns a cluster of the version with the user's policy.
func Cluster(version, policy string) mco.UpdateSettings {
	v := Version(version)
	return mco.UpdateSettings{Version: v, Policy: mco.EffectivePolicy(v, Policy(policy))}
}

// Worker returns the stock worker pool.
func Worker() *mcfgv1.MachineConfigPool { return &mco.StockPools()[1] }

// Custom returns a pool that takes the worker configs and its own.
func Custom(name string) *mcfgv1.MachineConfigPool {
	pool := Parse[mcfgv1.MachineConfigPool](fmt.Sprintf(`
metadata: {name: %[1]s, labels: {pools.operator.machineconfiguration.openshift.io/%[1]s: ""}}
spec:
  machineConfigSelector: {matchExpressions: [{key: %[2]s, operator: In, values: [worker, %[1]s]}]}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/%[1]s: ""}}`, name, mco.RoleLabel))
	return &pool
}

// Render renders the worker pool, and fails the test if that cannot be done.
func Render(t testing.TB, v mco.Version, configs []mcfgv1.MachineConfig) *mco.Config {
	t.Helper()
	config, err := mco.NewRenderer(v).Render(Worker(), configs, mco.Release{})
	if err != nil {
		t.Fatalf("render: %v", err)
	}
	return config
}

// Summary puts an outcome in one line, such as "Special drain", "refused fips" or "unchanged".
func Summary(o mco.Outcome) string {
	switch {
	case !o.Changed:
		return "unchanged"
	case o.Refusal != nil:
		return "refused " + o.Refusal.Name
	}
	words := o.ActionNames()
	if o.Drain {
		words = append(words, "drain")
	}
	for _, failure := range o.Failures {
		words = append(words, fmt.Sprintf("(%s fails %s)", failure.Name, failure.Stage))
	}
	if len(o.Unknown) > 0 {
		words = append(words, "unknown")
	}
	return strings.Join(words, " ")
}
