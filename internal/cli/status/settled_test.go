package status

import (
	"testing"
	"time"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// edited is the metadata of an object that was edited at noon, and whose status was written later.
func edited() metav1.ObjectMeta {
	return metav1.ObjectMeta{Generation: 2, CreationTimestamp: metav1.NewTime(noon.Add(-time.Hour)),
		ManagedFields: []metav1.ManagedFieldsEntry{
			{Time: new(metav1.NewTime(noon))},
			{Time: new(metav1.NewTime(noon.Add(time.Second))), Subresource: "status"},
		}}
}

func TestWhatLooksSettledAndIsNot(t *testing.T) {
	type world struct {
		pool    *mcfgv1.MachineConfigPool
		node    corev1.Node
		configs []mcfgv1.MachineConfig
	}
	pool := func(edit func(*world)) func(time.Time) Item {
		w := world{pool: mctest.Worker(), configs: []mcfgv1.MachineConfig{mctest.Config("00-worker", "")}}
		w.pool.Spec.Configuration.Source = []corev1.ObjectReference{{Name: "00-worker"}}
		edit(&w)
		return func(now time.Time) Item {
			return checkUpdatedPool(Item{Level: OK, State: "Updated"}, w.pool, []corev1.Node{w.node}, w.configs, now)
		}
	}
	for name, tc := range map[string]struct {
		item func(now time.Time) Item
		// soon is its level and state after a minute, and late after an hour.
		soon, late string
	}{
		"a settled pool":                 {pool(func(*world) {}), "OK Updated", "OK Updated"},
		"configs that may not be listed": {pool(func(w *world) { w.configs = nil }), "OK Updated", "OK Updated"},
		"a node is down": {pool(func(w *world) {
			w.node.Status.Conditions = []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(noon)},
			}
		}), "Waiting NodeNotReady", "Problem NodeNotReady"},
		"a pool is degraded, and no node": {pool(func(w *world) {
			w.pool.Status.Conditions = []mcfgv1.MachineConfigPoolCondition{
				{
					Type: mcfgv1.MachineConfigPoolDegraded, Status: corev1.ConditionTrue,
					LastTransitionTime: metav1.NewTime(noon),
				},
			}
		}), "Problem Degraded", "Problem Degraded"},
		"a config is not rendered": {pool(func(w *world) {
			w.configs = append(w.configs, mctest.Config("50-worker-new", ""))
			w.configs[1].CreationTimestamp = metav1.NewTime(noon)
		}), "Waiting Pending", "Problem Stale"},
		"a new selector takes in an old config": {pool(func(w *world) {
			w.pool.ObjectMeta, w.configs = edited(), append(w.configs, mctest.Config("50-worker-old", ""))
			w.configs[1].CreationTimestamp = metav1.NewTime(noon.AddDate(-1, 0, 0))
		}), "Waiting Pending", "Problem Stale"},
		"a deleted config is still rendered": {pool(func(w *world) {
			w.pool.Spec.Configuration.Source = append(w.pool.Spec.Configuration.Source,
				corev1.ObjectReference{Name: "50-worker-old"})
		}), "Working Rendering", "Working Rendering"},
		"a pool's status is behind": {
			pool(func(w *world) { w.pool.ObjectMeta = edited() }), "Waiting Pending", "Problem Stale",
		},
		"a set's status is behind": {func(time.Time) Item {
			return machineSetItem(&machinev1beta1.MachineSet{
				ObjectMeta: edited(), Status: machinev1beta1.MachineSetStatus{ReadyReplicas: 1},
			}, nil, "x")
		}, "Waiting Pending", "Problem Stale"},
		"the operator's status is behind": {func(time.Time) Item {
			return operatorItem(&v1alpha1.OperatorConfig{
				ObjectMeta: edited(), Status: v1alpha1.OperatorConfigStatus{ObservedGeneration: 1},
			})
		}, "Waiting Pending", "Problem Stale"},
	} {
		for after, want := range map[time.Duration]string{time.Minute: tc.soon, time.Hour: tc.late} {
			item := tc.item(noon.Add(after)).escalateIfStale(noon.Add(after))
			if got := string(item.Level) + " " + item.State; got != want {
				t.Errorf("%s, after %s: got %s, want %s", name, after, got, want)
			}
			if item.Level == Waiting && !item.Since.Equal(noon) || item.Level == Problem && item.Remedy == "" {
				t.Errorf("%s, after %s: since %v, with the remedy %q", name, after, item.Since, item.Remedy)
			}
		}
	}
}
