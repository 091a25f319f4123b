package machineset

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// repairer fixes the sets that were stored while no webhook ran.
type repairer struct {
	resolver
	client client.Client
	// copies holds the saved copies of sets that are being recreated.
	copies client.Reader
	events record.EventRecorder
	// reported is the last warning sent for each set that could not be repaired.
	reported map[client.ObjectKey]string
}

func setupRepair(mgr manager.Manager, env feature.Env) error {
	copies, err := addCache(mgr, cache.Options{
		DefaultNamespaces:    map[string]cache.Config{machineapi.Namespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{savedLabel: recreating}),
	})
	if err != nil {
		return err
	}
	policies, err := servesPolicies(mgr)
	if err != nil {
		return err
	}
	r := &repairer{
		resolver: resolver{
			cached: mgr.GetCache(), live: mgr.GetAPIReader(), bootImages: mgr.GetAPIReader(), labels: !policies,
		},
		client: client.WithFieldOwner(mgr.GetClient(), string(fieldOwner)),
		copies: copies,
		//nolint:staticcheck // Only core events have the source that users filter by.
		events:   mgr.GetEventRecorderFor(machineapi.EventSource),
		reported: map[client.ObjectKey]string{},
	}
	toSet := handler.TypedEnqueueRequestsFromMapFunc(func(
		_ context.Context, saved *corev1.ConfigMap,
	) []reconcile.Request {
		return []reconcile.Request{
			{NamespacedName: client.ObjectKey{Namespace: saved.Namespace, Name: saved.Data[savedNameKey]}},
		}
	})
	if err := builder.ControllerManagedBy(mgr).Named("machineset-repair").WithOptions(feature.ControllerOptions()).
		For(&machinev1beta1.MachineSet{}).
		Owns(&machinev1beta1.Machine{}).
		WatchesRawSource(source.Kind(copies, &corev1.ConfigMap{}, toSet)).
		Complete(r); err != nil {
		return err
	}
	return setupCleanup(mgr, &cleaner{r.resolver, r.client, r.events, env.Clock})
}

func (r *repairer) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if busy, err := r.finishRecreations(ctx, req.NamespacedName); busy || err != nil {
		return reconcile.Result{}, err
	}
	set, err := optional(ctx, r.cached, req.NamespacedName, &machinev1beta1.MachineSet{})
	if set == nil {
		delete(r.reported, req.NamespacedName)
		return reconcile.Result{}, err
	}
	repair, err := r.decide(ctx, r.cached, set)
	if err != nil {
		return reconcile.Result{}, err
	}
	if repair.Action == machineapi.RepairInPlace || repair.Action == machineapi.Recreate {
		if repair, err = r.carryOut(ctx, req.NamespacedName); err != nil {
			r.report(set, fmt.Sprintf("It holds a token, and the repair failed: %v", err))
			return reconcile.Result{}, err
		}
	}
	if repair.Action == machineapi.LeaveAlone {
		r.report(set, fmt.Sprintf("Left alone: %s; %s", repair.Reason, repair.Remedy))
	}
	return reconcile.Result{}, r.labelStored(ctx, set)
}

func (r *repairer) decide(
	ctx context.Context, from client.Reader, set *machinev1beta1.MachineSet,
) (machineapi.Repair, error) {
	infraName, err := r.infraName(ctx)
	if err != nil {
		return machineapi.Repair{}, err
	}
	// Machines can only forbid a recreation, so they are not read for anything else.
	if repair := machineapi.PlanRepair(set, nil, infraName); repair.Action != machineapi.Recreate {
		return repair, nil
	}
	var machines machinev1beta1.MachineList
	if err := from.List(ctx, &machines, client.InNamespace(set.Namespace)); err != nil {
		return machineapi.Repair{}, err
	}
	return machineapi.PlanRepair(set, machines.Items, infraName), nil
}

// carryOut decides again from a live read, performs the repair, and returns the decision.
func (r *repairer) carryOut(ctx context.Context, key client.ObjectKey) (machineapi.Repair, error) {
	stored, err := optional(ctx, r.live, key, emptySet())
	if stored == nil {
		return machineapi.Repair{}, err
	}
	set, err := typedSet(stored)
	if err != nil {
		return machineapi.Repair{}, err
	}
	repair, err := r.decide(ctx, r.live, set)
	switch repair.Action {
	case machineapi.RepairInPlace:
		err = r.repairInPlace(ctx, stored)
	case machineapi.Recreate:
		err = r.startRecreation(ctx, stored)
	}
	return repair, err
}

func (r *repairer) repairInPlace(ctx context.Context, stored *unstructured.Unstructured) error {
	// An empty patch makes the webhook replace the tokens, so the fields stay with the manager that applied the file.
	// If daytwo owned them, that manager's next server-side apply would conflict.
	if err := r.client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, []byte("{}"))); err != nil {
		return err
	}
	resolved, err := r.resolve(ctx, stored)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(resolved.Object, stored.Object) {
		if err := r.client.Patch(ctx, resolved,
			client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		if err := r.restoreManagers(ctx, resolved, stored.GetManagedFields()); err != nil {
			return err
		}
	}
	r.events.Event(resolved, corev1.EventTypeNormal, "Repaired", "Replaced the tokens that the set was stored with")
	return nil
}

// resolve returns set with its tokens replaced, or the reason why they cannot be.
func (r *repairer) resolve(ctx context.Context, set *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	state, err := r.observe(ctx, set, nil)
	if err != nil {
		return nil, err
	}
	// Resolve it as a new set (stored is nil), so that a problem is an error and not just a warning.
	resolution, err := machineapi.Resolve(state, set, nil)
	return resolution.Set, err
}

// restoreManagers restores a set's managedFields, so that whoever applied its file owns the fields again.
func (r *repairer) restoreManagers(
	ctx context.Context, set *unstructured.Unstructured, managers []metav1.ManagedFieldsEntry,
) error {
	if len(managers) == 0 {
		return nil
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{UID: set.GetUID(), ManagedFields: managers},
	})
	if err != nil {
		return err
	}
	return r.client.Patch(ctx, set, client.RawPatch(types.MergePatchType, patch))
}

// report puts a warning on a set, unless it is the one that was put there last.
func (r *repairer) report(set *machinev1beta1.MachineSet, message string) {
	if key := client.ObjectKeyFromObject(set); r.reported[key] != message {
		r.reported[key] = message
		r.events.Event(set, corev1.EventTypeWarning, "UnreplacedToken", safetext.Truncate(message, safetext.EventLimit))
	}
}

func emptySet() *unstructured.Unstructured {
	set := &unstructured.Unstructured{}
	set.SetGroupVersionKind(machinev1beta1.GroupVersion.WithKind("MachineSet"))
	return set
}

func typedSet(set *unstructured.Unstructured) (*machinev1beta1.MachineSet, error) {
	typed := &machinev1beta1.MachineSet{}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(set.Object, typed)
}
