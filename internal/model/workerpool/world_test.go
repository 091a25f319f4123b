package workerpool

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/capacity"
	"github.com/daytwo-dev/daytwo/internal/model/capacity/capacitytest"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

const (
	infra = "lab-abcde"
	// badType is an instance type for which the cloud fails every Machine.
	badType = "bogus"
)

var installed = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a modelled cluster with one pool.
type world struct {
	*model
	t    failer
	pool *v1alpha1.WorkerPool
	// size and surge are the most that the pool has asked for since it was last at rest.
	size, surge int
}

func awsSpec(zone string) string {
	return fmt.Sprintf(
		`{kind: AWSMachineProviderConfig, instanceType: small, ami: {id: ami-1}, metadata: {creationTimestamp: null},
		placement: {region: r, availabilityZone: %[1]s}, subnet: {filters: [{name: "tag:Name", values: [private-%[1]s]}]}}`, zone)
}

// newWorld is an AWS cluster whose installer made sets of these sizes in zones r-a, r-b and so on.
func newWorld(t failer, sizes ...int) *world {
	w := emptyWorld(t)
	for i, size := range sizes {
		zone := "r-" + string(rune('a'+i))
		w.addSet(infra+"-worker-"+zone, size, awsSpec(zone), installed.Add(-time.Minute))
	}
	return w
}

func emptyWorld(t failer) *world {
	state := &cluster.State{
		Infrastructure: &configv1.Infrastructure{Status: configv1.InfrastructureStatus{
			InfrastructureName: infra, PlatformStatus: &configv1.PlatformStatus{Type: configv1.AWSPlatformType},
		}},
		ClusterVersion: &configv1.ClusterVersion{Status: configv1.ClusterVersionStatus{
			Desired: configv1.Release{Version: "4.21.0"},
			History: []configv1.UpdateHistory{
				{State: configv1.CompletedUpdate, CompletionTime: &metav1.Time{Time: installed}},
			},
		}},
	}
	pool := &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "p", ResourceVersion: "7"}}
	return &world{model: newModel(state), t: t, pool: pool}
}

func (w *world) addSet(name string, size int, spec string, created time.Time, edits ...func(*machinev1.MachineSet)) {
	w.t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(spec, "\t", " ")))
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	set := (&pool{WorkerPool: w.pool, state: &w.rest}).emptySet(&zone{setName: name})
	delete(set.Labels, v1alpha1.PoolLabel)
	set.UID, set.CreationTimestamp.Time, set.Spec.Replicas = types.UID(name), created, ptr.To(int32(size))
	set.Spec.Template.Labels[machineapi.RoleLabel] = workerRole
	set.Spec.Template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: raw}
	for _, edit := range edits {
		edit(set)
	}
	w.sets[name] = set
	w.tick()
}

// addHandMade adds a set that somebody made after the install.
func (w *world) addHandMade(name string, size int, spec string, edits ...func(*machinev1.MachineSet)) {
	w.t.Helper()
	w.addSet(name, size, spec, installed.Add(time.Hour), edits...)
}

// want replaces the pool's spec.
func (w *world) want(spec string) *world {
	w.t.Helper()
	w.pool.Spec = v1alpha1.WorkerPoolSpec{}
	if err := yaml.UnmarshalStrict([]byte(spec), &w.pool.Spec); err != nil {
		w.t.Fatalf("%v", err)
	}
	return w
}

func (w *world) decide() Decision {
	return w.inAnyOrder(func(state *cluster.State) Decision { return Decide(state, w.pool) })
}

// inAnyOrder decides, and checks that the order of the state's lists does not matter. The long property tests check
// only the decisions that remove or add Machines.
func (w *world) inAnyOrder(decide func(*cluster.State) Decision) Decision {
	state := w.state()
	decision := decide(state)
	if _, example := w.t.(*testing.T); example || decision.Risk > Safe && len(decision.Steps) > 0 {
		if other := decide(capacitytest.Reversed(state)); !reflect.DeepEqual(decision, other) {
			w.t.Fatalf("the decision depends on the order of the lists: %+v, or %+v", decision, other)
		}
	}
	return decision
}

// act takes one decision's steps, and returns it.
func (w *world) act() Decision {
	decision := w.decide()
	for _, step := range decision.Steps {
		w.apply(step)
	}
	w.pool.Status = decision.Status
	return decision
}

// provision is advance in a cloud that refuses badType.
func (w *world) provision(name string) {
	if m := w.machines[name]; !hasNode(m) && !isDeleting(m) && typeOf(m) == badType {
		w.fail(name)
		return
	}
	w.advance(name)
}

func (w *world) fail(name string) {
	w.editMachine(name, func(m *machinev1.Machine) {
		m.Status.Phase, m.Status.ErrorMessage = ptr.To(machinev1.PhaseFailed), ptr.To("no such instance type")
	})
}

func typeOf(m *machinev1.Machine) string {
	return text(machineapi.DecodeProviderSpec(m.Spec), "instanceType")
}

func (w *world) reconcileSets() {
	for _, name := range slices.Sorted(maps.Keys(w.sets)) {
		w.reconcileSet(name, capacity.New(w.state()))
	}
}

func (w *world) tick() {
	w.reconcileSets()
	for _, name := range slices.Sorted(maps.Keys(w.machines)) {
		w.provision(name)
	}
}

// run goes on until nothing more happens, and returns the reason of the condition Ready.
func (w *world) run() string {
	w.t.Helper()
	for round, quiet := 0, 0; quiet < 2; round++ {
		decision := w.act()
		if quiet++; len(decision.Steps) > 0 {
			quiet = 0
		}
		if round > 500 {
			w.t.Fatalf("the pool never comes to rest; it goes on with %+v", decision.Steps)
		}
		w.tick()
	}
	return w.readiness().Reason
}

func (w *world) readiness() *metav1.Condition {
	return meta.FindStatusCondition(w.decide().Status.Conditions, v1alpha1.PoolReady)
}

// settles fails the test unless the pool comes to rest with that reason, and a message that has all the texts.
func (w *world) settles(reason string, texts ...string) {
	w.t.Helper()
	got, message := w.run(), w.readiness().Message
	if got != reason || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(message, text) }) {
		w.t.Fatalf("the pool rests at %s (%s), want %s with %q", got, message, reason, texts)
	}
}

func (w *world) set(zone string) *machinev1.MachineSet {
	w.t.Helper()
	set := cmp.Or(w.sets[SetName(infra, w.pool.Name, zone)], w.sets[infra+"-worker-"+zone])
	if set == nil {
		w.t.Fatalf("no set in zone %s among %v", zone, slices.Sorted(maps.Keys(w.sets)))
	}
	return set
}

func (w *world) editSet(name string, edit func(*machinev1.MachineSet)) {
	after := w.sets[name].DeepCopy()
	edit(after)
	w.apply(Step{Before: w.sets[name], After: after})
}

func (w *world) editSpec(name, path string, value any) {
	w.editSet(name, func(set *machinev1.MachineSet) {
		spec := specOf(&set.Spec.Template)
		put(spec, path, value)
		set.Spec.Template.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: encode(spec)}
	})
}

func (w *world) scaleSet(name string, replicas int) {
	w.editSet(name, func(set *machinev1.MachineSet) { set.Spec.Replicas = ptr.To(int32(replicas)) })
}

func (w *world) removeSet(name string) {
	w.apply(Step{Before: w.sets[name]})
	w.tick()
}

// counts are the replicas of the pool's sets, by name.
func (w *world) counts() []int {
	counts := []int{}
	for _, set := range values(w.sets) {
		if set.Labels[v1alpha1.PoolLabel] == w.pool.Name {
			counts = append(counts, capacity.Replicas(&set))
		}
	}
	return counts
}

// names are those of the pool's Machines that are not being deleted.
func (w *world) names() []string {
	return filter(slices.Sorted(maps.Keys(w.machines)), func(name string) bool {
		return w.machines[name].Labels[v1alpha1.PoolLabel] == w.pool.Name && !isDeleting(w.machines[name])
	})
}

func (w *world) setReady(name string, status corev1.ConditionStatus) {
	w.editNode(name, func(node *corev1.Node) { node.Status.Conditions[0].Status = status })
}
