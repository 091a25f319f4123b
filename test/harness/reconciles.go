package harness

import (
	"errors"
	"fmt"
	"testing"
	"time"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/model/capacity"
)

// Before a test asserts that something did not happen, it waits with these helpers until the controller has reconciled.

// Poke changes an annotation that means nothing, so that whatever watches obj gets an event.
func (sb *Sandbox) Poke(t testing.TB, obj client.Object) {
	t.Helper()
	sb.Patch(t, obj, fmt.Sprintf(`metadata: {annotations: {poked: "%d"}}`, time.Now().UnixNano()))
}

// AwaitObserved returns once obj has been reconciled from start to end since the call. It resets
// status.observedGeneration and waits for the controller to write it again, so other objects' reconciles do not count.
func (sb *Sandbox) AwaitObserved(t testing.TB, obj client.Object) {
	t.Helper()
	gvk, err := sb.Client.GroupVersionKindFor(obj)
	Must(t, err)
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(gvk)
	live.SetNamespace(obj.GetNamespace())
	live.SetName(obj.GetName())
	// A reconcile may go on after it has written the status. The second write shows that the first reconcile is over.
	for range 2 {
		sb.PatchStatus(t, live, "status: {observedGeneration: -1}")
		Await(t, sb, live, "to be reconciled", func() bool {
			observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
			return observed == live.GetGeneration()
		})
	}
}

// Reconciles returns how many reconciles a controller of this process has finished.
func (o *Operator) Reconciles(t testing.TB, controller string) int {
	t.Helper()
	sum, _ := o.Metrics(t).Sum("controller_runtime_reconcile_total", "controller="+controller)
	return int(sum)
}

// AwaitReconcile returns once a controller that watches obj has run a reconcile from start to end since the call.
// Unlike [Sandbox.AwaitObserved] it gives the controller nothing to write, but any of its reconciles counts.
func (o *Operator) AwaitReconcile(t testing.TB, controller string, obj client.Object) {
	t.Helper()
	// The first to end may have begun before the call.
	for range 2 {
		before := o.Reconciles(t, controller)
		o.sandbox.Poke(t, obj)
		Eventually(t, "a reconcile by "+controller, func() error {
			if o.Reconciles(t, controller) == before {
				return errors.New("none has ended")
			}
			return nil
		})
	}
}

// AwaitMachineAPI waits until no Machine is about to come or go: each MachineSet owns as many as it asks for, and none
// is being deleted or is marked to be. The options select both the sets and the Machines.
func (sb *Sandbox) AwaitMachineAPI(t testing.TB, opts ...client.ListOption) {
	t.Helper()
	Eventually(t, "the Machine API to have nothing left to do", func() error {
		owned := map[string]int{}
		for _, m := range List(t, sb, &machinev1beta1.MachineList{}, opts...).Items {
			if m.DeletionTimestamp != nil || capacity.Marked(&m) {
				return fmt.Errorf("%s is being deleted, or is marked to be", m.Name)
			}
			if owner := metav1.GetControllerOf(&m); owner != nil {
				owned[owner.Name]++
			}
		}
		for _, set := range List(t, sb, &machinev1beta1.MachineSetList{}, opts...).Items {
			if want := capacity.Replicas(&set); owned[set.Name] != want {
				return fmt.Errorf("%s owns %d Machines of %d", set.Name, owned[set.Name], want)
			}
		}
		return nil
	})
}
