package machineset

import (
	"context"
	"encoding/json"
	"fmt"

	machinev1beta1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/model/machineapi"
)

// A set with a token in its selector is recreated in four steps. If the operator is killed between two steps, it
// resumes from the saved copy:
//
//  1. Save a copy in a ConfigMap.
//  2. Delete the set, orphaning its Machines, as one may get a Node at any moment.
//  3. Create the set again, with its tokens replaced.
//  4. Delete the orphans that still have no Node, and mark the copy as done.
const (
	savedLabel = "daytwo.dev/saved-machineset"
	recreating = "recreating"
	recreated  = "recreated"

	savedVersionKey = "version"
	savedNameKey    = "name"
	savedSetKey     = "machineset.json"
	savedVersion    = "1"
)

// startRecreation does steps 1 and 2: it saves a copy, and deletes the set.
func (r *repairer) startRecreation(ctx context.Context, stored *unstructured.Unstructured) error {
	successor, err := r.successor(ctx, stored)
	if err != nil {
		return err
	}
	// Admission runs before the check for a duplicate name, so AlreadyExists means that the new set is accepted.
	if err := r.client.Create(ctx, successor, client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("trying the set with its tokens replaced: %w", err)
	}
	data, err := json.Marshal(stored.Object)
	if err != nil {
		return err
	}
	saved := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: stored.GetNamespace(), Name: "daytwo-saved-machineset-" + string(stored.GetUID()),
			Labels: map[string]string{savedLabel: recreating},
		},
		Data: map[string]string{
			savedVersionKey: savedVersion, savedNameKey: stored.GetName(), savedSetKey: string(data),
		},
	}
	if err = r.client.Create(ctx, saved); apierrors.IsAlreadyExists(err) {
		err = r.client.Update(ctx, saved)
	}
	if err != nil {
		return fmt.Errorf("saving a copy: %w", err)
	}
	return r.client.Delete(ctx, stored, client.PropagationPolicy(metav1.DeletePropagationOrphan),
		client.Preconditions{UID: ptr.To(stored.GetUID()), ResourceVersion: ptr.To(stored.GetResourceVersion())})
}

// successor returns the set that replaces a stored one: the same set with its tokens replaced.
func (r *repairer) successor(
	ctx context.Context, stored *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	set := emptySet()
	set.SetNamespace(stored.GetNamespace())
	set.SetName(stored.GetName())
	set.SetLabels(stored.GetLabels())
	set.SetAnnotations(stored.GetAnnotations())
	set.SetOwnerReferences(stored.GetOwnerReferences())
	set.SetFinalizers(stored.GetFinalizers())
	set.Object["spec"] = stored.Object["spec"]
	return r.resolve(ctx, set)
}

// finishRecreations does steps 3 and 4 for each saved copy of a set, and reports whether a recreation was under way.
func (r *repairer) finishRecreations(ctx context.Context, key client.ObjectKey) (bool, error) {
	if key.Namespace != machineapi.Namespace {
		return false, nil
	}
	var copies corev1.ConfigMapList
	if err := r.copies.List(ctx, &copies); err != nil {
		return false, err
	}
	for i := range copies.Items {
		if saved := &copies.Items[i]; saved.Data[savedNameKey] == key.Name {
			if busy, err := r.finishRecreation(ctx, client.ObjectKeyFromObject(saved), key); busy || err != nil {
				return busy, err
			}
		}
	}
	return false, nil
}

func (r *repairer) finishRecreation(ctx context.Context, savedKey, key client.ObjectKey) (bool, error) {
	saved, err := optional(ctx, r.live, savedKey, &corev1.ConfigMap{})
	if saved == nil || saved.Labels[savedLabel] != recreating {
		return false, err
	}
	old := emptySet()
	if saved.Data[savedVersionKey] != savedVersion || old.UnmarshalJSON([]byte(saved.Data[savedSetKey])) != nil {
		return false, fmt.Errorf("ConfigMap %s is no copy that this release can read; apply the set again from its "+
			"file, and delete the ConfigMap", savedKey)
	}
	set, err := optional(ctx, r.live, key, emptySet())
	if err != nil {
		return false, err
	}
	if set != nil && set.GetUID() == old.GetUID() {
		return r.awaitDeletion(ctx, set, saved)
	}
	if set == nil {
		if set, err = r.successor(ctx, old); err != nil {
			return true, err
		}
		if err := r.client.Create(ctx, set); err != nil {
			return true, err
		}
	}
	if managers := set.GetManagedFields(); len(managers) > 0 && managers[0].Manager == string(fieldOwner) {
		if err := r.restoreManagers(ctx, set, old.GetManagedFields()); err != nil {
			return true, err
		}
	}
	if err := r.deleteOrphans(ctx, old); err != nil {
		return true, err
	}
	saved.Labels[savedLabel] = recreated
	if err := r.client.Update(ctx, saved); err != nil {
		return true, err
	}
	r.events.Eventf(set, corev1.EventTypeNormal, "Recreated",
		"Recreated to replace the token in its selector; the old set is saved in ConfigMap %s", saved.Name)
	return true, nil
}

// awaitDeletion handles a saved copy whose set still exists. If the set no longer needs recreating, it deletes the
// copy, which would otherwise bring the set back after its user deletes it.
func (r *repairer) awaitDeletion(
	ctx context.Context, stored *unstructured.Unstructured, saved *corev1.ConfigMap,
) (bool, error) {
	set, err := typedSet(stored)
	if err != nil || set.DeletionTimestamp != nil {
		return true, err
	}
	repair, err := r.decide(ctx, r.live, set)
	if err == nil && repair.Action != machineapi.Recreate {
		err = client.IgnoreNotFound(r.client.Delete(ctx, saved))
	}
	return false, err
}

func (r *repairer) deleteOrphans(ctx context.Context, old *unstructured.Unstructured) error {
	set, err := typedSet(old)
	if err != nil {
		return err
	}
	var machines machinev1beta1.MachineList
	if err := r.live.List(ctx, &machines, client.InNamespace(set.Namespace)); err != nil {
		return err
	}
	for i := range machines.Items {
		m := &machines.Items[i]
		switch {
		case !machineapi.Belongs(m, set) || m.DeletionTimestamp != nil:
		case m.Status.NodeRef != nil:
			r.events.Eventf(m, corev1.EventTypeWarning, "UnreplacedToken",
				"It got a Node while MachineSet %s was recreated, and now belongs to no set; "+
					"delete it once the new nodes are Ready", set.Name)
		default:
			if err := deleteMachine(ctx, r.client, r.events, m, "its MachineSet was recreated"); err != nil {
				return err
			}
		}
	}
	return nil
}
