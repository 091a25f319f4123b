// Package workerpool tests WorkerPools against the sandbox's API server and Machine API.
package workerpool

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/test/harness"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// everyFeature runs the operator as it is installed.
var everyFeature = []string{}

// withOperator runs only the features that act on Machines, unless the options have OperatorArgs.
func withOperator(options harness.Options) harness.Options {
	if options.Operator = true; options.OperatorArgs == nil {
		options.OperatorArgs = []string{"--features=workerpools,machinesets"}
	}
	return options
}

// shared returns the sandbox of the tests that use only their own pools, and leave the operator running.
func shared(t *testing.T) *harness.Sandbox {
	t.Helper()
	sb := harness.Shared(t, withOperator(harness.Options{}))
	sb.Apply(t, harness.ClusterAutoscaler)
	return sb
}

func example(t *testing.T, name string) string {
	t.Helper()
	return harness.ReadFile(t, filepath.Join(harness.Root(), "examples", "workerpools", name))
}

// pool is one WorkerPool in a sandbox.
type pool struct {
	t    *testing.T
	sb   *harness.Sandbox
	name string
}

func (p pool) document(spec string) string {
	return fmt.Sprintf("apiVersion: daytwo.dev/v1alpha1\nkind: WorkerPool\nmetadata: {name: %s, namespace: %s}\n"+
		"spec: {%s}\n", p.name, harness.MachineNamespace, spec)
}

func (p pool) apply(spec string) pool {
	p.t.Helper()
	p.sb.Apply(p.t, p.document(spec))
	return p
}

func (p pool) object() *v1alpha1.WorkerPool {
	return &v1alpha1.WorkerPool{ObjectMeta: named(p.name)}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: harness.MachineNamespace, Name: name}
}

// reaches waits until the condition Ready of the current spec has the reason, and a message with all the texts.
func (p pool) reaches(reason string, texts ...string) *v1alpha1.WorkerPool {
	p.t.Helper()
	live := p.object()
	harness.Await(p.t, p.sb, live, "to be "+reason, func() bool {
		ready := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.PoolReady)
		return ready != nil && live.Status.ObservedGeneration == live.Generation && ready.Reason == reason &&
			!slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(ready.Message, text) })
	})
	return live
}

func (p pool) ready() *v1alpha1.WorkerPool {
	p.t.Helper()
	return p.reaches("Ready")
}

func (p pool) remove() {
	p.t.Helper()
	harness.Must(p.t, p.sb.Client.Delete(p.t.Context(), p.object()))
}

func (p pool) confirmDeletion() {
	p.t.Helper()
	p.sb.Patch(p.t, p.object(), `metadata: {annotations: {daytwo.dev/confirm-delete: "true"}}`)
	p.reaches("Ready", "deletes its nodes")
}

func (p pool) selector() client.MatchingLabels {
	return client.MatchingLabels{v1alpha1.PoolLabel: p.name}
}

func (p pool) sets() []machinev1.MachineSet {
	p.t.Helper()
	return harness.List(p.t, p.sb, &machinev1.MachineSetList{}, p.selector()).Items
}

func (p pool) counts() []int32 {
	p.t.Helper()
	var counts []int32
	for _, set := range p.sets() {
		counts = append(counts, *set.Spec.Replicas)
	}
	return counts
}

func (p pool) machines() []machinev1.Machine {
	p.t.Helper()
	return harness.List(p.t, p.sb, &machinev1.MachineList{}, p.selector()).Items
}

// names returns the names of the Machines that are not being deleted.
func (p pool) names() []string {
	p.t.Helper()
	return living(p.machines())
}

func living(machines []machinev1.Machine) []string {
	var names []string
	for _, m := range machines {
		if m.DeletionTimestamp == nil {
			names = append(names, m.Name)
		}
	}
	return names
}

func allMachines(t *testing.T, sb *harness.Sandbox) []string {
	t.Helper()
	return living(harness.List(t, sb, &machinev1.MachineList{}).Items)
}

func (p pool) nodes() []corev1.Node {
	p.t.Helper()
	return harness.List(p.t, p.sb, &corev1.NodeList{}, p.selector()).Items
}

func (p pool) autoscalers() []unstructured.Unstructured {
	p.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("autoscaling.openshift.io/v1beta1")
	list.SetKind("MachineAutoscalerList")
	return harness.List(p.t, p.sb, list, p.selector()).Items
}

// keepsCapacity fails the test if the pool ever has fewer schedulable Ready nodes, or more Machines, than given.
func (p pool) keepsCapacity(leastNodes, mostMachines int) {
	p.t.Helper()
	harness.Invariant(p.t, p.sb, "enough nodes", &corev1.NodeList{}, func(nodes *corev1.NodeList) error {
		usable := 0
		for i := range nodes.Items {
			if harness.IsReady(&nodes.Items[i]) && !nodes.Items[i].Spec.Unschedulable {
				usable++
			}
		}
		if usable < leastNodes {
			return fmt.Errorf("only %d are usable", usable)
		}
		return nil
	}, p.selector())
	harness.Invariant(p.t, p.sb, "few enough Machines", &machinev1.MachineList{},
		func(machines *machinev1.MachineList) error {
			if names := living(machines.Items); len(names) > mostMachines {
				return fmt.Errorf("there are %v", names)
			}
			return nil
		}, p.selector())
}

// stays has the pool reconciled, and then checks its Machines.
func (p pool) stays(names []string) {
	p.t.Helper()
	p.sb.AwaitObserved(p.t, p.object())
	p.endsWith(names)
}

// endsWith fails the test unless the pool has these Machines once the Machine API has acted on all that was written.
func (p pool) endsWith(names []string) {
	p.t.Helper()
	p.sb.AwaitMachineAPI(p.t, p.selector())
	equal(p.t, "the Machines", names, p.names())
}

func field(spec machinev1.MachineSpec, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(machineapi.DecodeProviderSpec(spec), path...)
	return fmt.Sprint(value)
}

func differs[T any](want, got T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if err := differs(want, got); err != nil {
		t.Fatalf("%s %v", what, err)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
