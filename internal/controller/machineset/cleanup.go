package machineset

import (
	"context"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// cleaner deletes Machines that were created with an unreplaced token, so that their MachineSet creates valid ones.
type cleaner struct {
	resolver
	client client.Client
	events record.EventRecorder
	clock  clock.PassiveClock
}

func setupCleanup(mgr manager.Manager, c *cleaner) error {
	optedIn := predicate.NewPredicateFuncs(func(o client.Object) bool { return machineapi.OptedIn(o) })
	return builder.ControllerManagedBy(mgr).Named("machine-cleanup").WithOptions(feature.ControllerOptions()).
		For(&machinev1beta1.Machine{}, builder.WithPredicates(optedIn)).
		Watches(&machinev1beta1.MachineSet{}, handler.EnqueueRequestsFromMapFunc(c.machinesWithoutNode),
			builder.WithPredicates(optedIn, predicate.GenerationChangedPredicate{})).
		Complete(c)
}

// machinesWithoutNode returns a request for each Machine of the set that has no Node.
func (c *cleaner) machinesWithoutNode(ctx context.Context, set client.Object) []reconcile.Request {
	var machines machinev1beta1.MachineList
	if c.cached.List(ctx, &machines, client.InNamespace(set.GetNamespace()), client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	var requests []reconcile.Request
	for i := range machines.Items {
		if m := &machines.Items[i]; m.Status.NodeRef == nil && metav1.IsControlledBy(m, set) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(m)})
		}
	}
	return requests
}

func (c *cleaner) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	machine, cleanup, err := c.decide(ctx, c.cached, req.NamespacedName)
	if cleanup.Delete {
		machine, cleanup, err = c.decide(ctx, c.live, req.NamespacedName)
	}
	if cleanup.Delete {
		err = deleteMachine(ctx, c.client, c.events, machine, "it was made with the token "+cleanup.Token+" in it")
	}
	return reconcile.Result{RequeueAfter: cleanup.Wait}, err
}

func (c *cleaner) decide(
	ctx context.Context, from client.Reader, key client.ObjectKey,
) (*machinev1beta1.Machine, machineapi.Cleanup, error) {
	machine, err := optional(ctx, from, key, &machinev1beta1.Machine{})
	if machine == nil {
		return nil, machineapi.Cleanup{}, err
	}
	var owner *machinev1beta1.MachineSet
	if ref := metav1.GetControllerOf(machine); ref != nil {
		owner, err = optional(ctx, from, client.ObjectKey{Namespace: key.Namespace, Name: ref.Name},
			&machinev1beta1.MachineSet{})
		if owner == nil || owner.UID != ref.UID {
			// Its controller is not a known MachineSet, and might create the same Machine again.
			return nil, machineapi.Cleanup{}, err
		}
	}
	infraName, err := c.infraName(ctx)
	if err != nil {
		return nil, machineapi.Cleanup{}, err
	}
	return machine, machineapi.PlanCleanup(machine, owner, infraName, c.clock.Now()), nil
}

// deleteMachine deletes a Machine that was read without a Node. The precondition fails if it has changed since.
func deleteMachine(
	ctx context.Context, c client.Client, events record.EventRecorder, m *machinev1beta1.Machine, why string,
) error {
	if err := c.Delete(ctx, m, client.Preconditions{UID: &m.UID, ResourceVersion: &m.ResourceVersion}); err != nil {
		return client.IgnoreNotFound(err)
	}
	events.Event(m, corev1.EventTypeNormal, "Delete", "Deleted, as it has no Node and "+why)
	return nil
}
