// Package machinesets tests tokens, the admission policy and the repairs against a sandbox.
package machinesets

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const optIn = `    gitops-friendly-machinesets.redhat-cop.io/enabled: "true"` + "\n"

var onlyMachineSets = []string{"--features=machinesets"}

// shared is a cluster with the operator and no installer's workers to hand over.
func shared(t *testing.T, options harness.Options) *harness.Sandbox {
	t.Helper()
	options.Operator, options.OperatorArgs, options.Workers = true, onlyMachineSets, harness.NoWorkers
	options.OpenAPI = true
	return harness.Shared(t, options)
}

// example is a platform's example with one replica, under another name and after edits.
func example(t *testing.T, platform, name string, edits ...string) string {
	t.Helper()
	file := harness.ReadFile(t, filepath.Join(harness.Root(), "examples", "machinesets", platform+".yaml"))
	file = strings.NewReplacer(": workers", ": "+name, "replicas: 3", "replicas: 1").Replace(file)
	for pair := range slices.Chunk(edits, 2) {
		if !strings.Contains(file, pair[0]) {
			t.Fatalf("the example has no %q to replace", pair[0])
		}
		file = strings.ReplaceAll(file, pair[0], pair[1])
	}
	return file
}

func tokenNamed(token string) string {
	return fmt.Sprintf("%s    %s: %q\n", optIn, machineapi.TokenNameAnnotation, token)
}

// machinesOptIn is the edit that passes annotations on to a set's Machines.
func machinesOptIn(annotations string) (from, to string) {
	const template = "  template:\n    metadata:\n"
	indented := "    " + strings.ReplaceAll(strings.TrimSuffix(annotations, "\n"), "\n", "\n    ")
	return template, template + "      annotations:\n" + indented + "\n"
}

func set(name string) *machinev1beta1.MachineSet {
	return &machinev1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: name}}
}

func specText(t *testing.T, set *machinev1beta1.MachineSet) string {
	t.Helper()
	text, err := json.Marshal(set.Spec)
	harness.Must(t, err)
	return string(text)
}

func image(set *machinev1beta1.MachineSet) string {
	_, value := machineapi.DecodeProviderSpec(set.Spec.Template.Spec).Image()
	return value
}

// awaitNodes waits until all of a MachineSet's replicas are available.
func awaitNodes(t *testing.T, sb *harness.Sandbox, name string) *machinev1beta1.MachineSet {
	t.Helper()
	s := set(name)
	harness.Await(t, sb, s, "Ready nodes", func() bool {
		return s.Status.ObservedGeneration == s.Generation && s.Status.AvailableReplicas == *s.Spec.Replicas
	})
	return s
}

func awaitEvent(t *testing.T, sb *harness.Sandbox, object, reason string) corev1.Event {
	t.Helper()
	var found corev1.Event
	harness.Eventually(t, "the event "+reason+" on "+object, func() error {
		events := sb.Events(t, harness.MachineNamespace, object)
		i := slices.IndexFunc(events, func(e corev1.Event) bool {
			return e.Reason == reason && e.Source.Component == machineapi.EventSource
		})
		if i < 0 {
			return fmt.Errorf("%d other events", len(events))
		}
		found = events[i]
		return nil
	})
	return found
}

func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
