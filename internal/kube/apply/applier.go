package apply

import (
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Applier sends write requests. Those that return an object return the server's reply, and leave their arguments as
// they are. Errors do not name the object, and may quote it: pass them through mask.Secrets.
type Applier struct {
	Client client.Writer
	// FieldManager may be empty if the client sets a default field owner.
	FieldManager string
	// Force lets a server-side apply take fields from other managers.
	Force bool
	// FieldValidation is "Strict", "Ignore", or empty for the server's default.
	FieldValidation string
	DryRun          bool
	// OptimisticLock has Patch and Delete fail with a conflict if the object has changed since it was read.
	OptimisticLock bool
}

// Apply is a server-side apply.
func (a Applier) Apply(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	reply := addressOf(desired)
	return reply, a.ApplyFields(ctx, reply, desired.Object)
}

// ApplyFields applies the JSON form of fields to the object that obj names, and decodes the reply into obj. fields may
// be obj itself. The manager owns every encoded field, even a zero one, so a narrower type is often better.
func (a Applier) ApplyFields(ctx context.Context, obj client.Object, fields any) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	options := a.patchOptions()
	options.Force = &a.Force
	return a.Client.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, body), options)
}

// Create creates the object, and fails if it exists.
func (a Applier) Create(ctx context.Context, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	reply := desired.DeepCopy()
	options := &client.CreateOptions{
		DryRun: a.dryRun(), FieldManager: a.FieldManager, FieldValidation: a.FieldValidation,
	}
	return reply, a.Client.Create(ctx, reply, options)
}

// Replace updates live to desired. It fails with a conflict if the object has changed since it was read.
func (a Applier) Replace(
	ctx context.Context, live, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	reply := desired.DeepCopy()
	reply.SetResourceVersion(live.GetResourceVersion())
	options := &client.UpdateOptions{
		DryRun: a.dryRun(), FieldManager: a.FieldManager, FieldValidation: a.FieldValidation,
	}
	return reply, a.Client.Update(ctx, reply, options)
}

// Patch sends a merge patch, plain or strategic.
func (a Applier) Patch(
	ctx context.Context, live *unstructured.Unstructured, patchType types.PatchType, patch []byte,
) (_ *unstructured.Unstructured, err error) {
	if a.OptimisticLock {
		lock := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, live.GetResourceVersion())
		if patch, err = jsonpatch.MergeMergePatches(patch, lock); err != nil {
			return nil, err
		}
	}
	reply := addressOf(live)
	return reply, a.Client.Patch(ctx, reply, client.RawPatch(patchType, patch), a.patchOptions())
}

// Delete deletes live, and never a newer object of the same name. It ignores NotFound.
func (a Applier) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	preconditions := metav1.NewUIDPreconditions(string(live.GetUID()))
	if a.OptimisticLock {
		preconditions.ResourceVersion = new(live.GetResourceVersion())
	}
	return client.IgnoreNotFound(a.Client.Delete(ctx, addressOf(live), &client.DeleteOptions{
		DryRun: a.dryRun(), Preconditions: preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

func (a Applier) patchOptions() *client.PatchOptions {
	return &client.PatchOptions{DryRun: a.dryRun(), FieldManager: a.FieldManager, FieldValidation: a.FieldValidation}
}

func (a Applier) dryRun() []string {
	if a.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// addressOf returns an object that has only the kind, namespace and name of another.
func addressOf(obj *unstructured.Unstructured) *unstructured.Unstructured {
	address := &unstructured.Unstructured{}
	address.SetGroupVersionKind(obj.GroupVersionKind())
	address.SetNamespace(obj.GetNamespace())
	address.SetName(obj.GetName())
	return address
}
