package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
)

func (p *pass) resource(ctx context.Context, r *ansible.Resource) error {
	if r.Action == ansible.Ignore {
		return nil
	}
	desired, live, err := p.locate(ctx, r.Object)
	q := request{action: string(r.Action), live: live}
	switch {
	case r.Action == ansible.Delete && meta.IsNoMatchError(err):
		return nil
	case err != nil:
		return explain(err)
	case r.Action == ansible.Delete:
		return p.delete(ctx, q, desired)
	case live == nil:
		return p.create(ctx, r, desired)
	case converge.IsPolicyPlaceholder(live) && r.Action != ansible.Patch:
		// The live object is only a placeholder with the policy, so apply the whole MachineConfig.
		whole := *r
		whole.Action, r = ansible.Apply, &whole
	case r.Action == ansible.Create:
		return nil
	case desired.GroupVersionKind() == converge.ProjectKind && writtenAsNamespace(desired, live):
		desired, live = converge.As(converge.NamespaceKind, desired), converge.As(converge.NamespaceKind, live)
		q.live = live
	}

	for _, path := range r.Generated {
		if path[0] == "stringData" {
			path = append([]string{"data"}, path[1:]...)
		}
		keepLiveValue(desired.Object, live.Object, path)
	}
	kept := desired.DeepCopy()
	if r.Action != ansible.Patch {
		converge.KeepAssigned(kept, live, r.Action == ansible.Replace)
	}
	if p.opts.Keep != nil && p.step.Connection == nil {
		p.opts.Keep(kept, live)
	}
	switch r.Action {
	case ansible.Patch:
		q, err = patchRequest(q, kept, r.PatchType)
	case ansible.Replace:
		q, err = replaceRequest(q, desired, kept)
	default:
		var record string
		if record, err = p.recordKey(ctx, live); err != nil {
			return err
		}
		q, err = applyRequest(q, desired, kept, record)
	}
	if err != nil {
		return configError{err}
	}
	if q.object == nil {
		return nil
	}
	return p.write(ctx, q)
}

// locate returns an object as it is to be sent, in its namespace, and as it is in the cluster.
func (p *pass) locate(
	ctx context.Context, obj *unstructured.Unstructured,
) (desired, live *unstructured.Unstructured, err error) {
	desired = obj.DeepCopy()
	converge.StripServerFields(desired)
	object.FoldStringData(desired)
	if spec := object.MapAt(desired.Object, "spec"); desired.GetKind() == "Route" && spec["host"] == "" {
		// Templates leave the host empty to have it generated, but not every server treats empty as absent.
		delete(spec, "host")
	}
	namespaced, defined := p.cluster.definedKinds[desired.GroupVersionKind().GroupKind()]
	if !defined {
		if namespaced, err = p.client.IsObjectNamespaced(desired); err != nil {
			// The kind may yet be installed by an operator. Until then, an object that could have a namespace is given
			// one.
			if err := p.tolerateReadError(converge.RefOf(desired), err); err != nil {
				return nil, nil, err
			}
			desired.SetNamespace(cmp.Or(desired.GetNamespace(), p.step.Namespace))
			return desired, nil, nil
		}
	}
	namespace := ""
	if namespaced {
		namespace = cmp.Or(desired.GetNamespace(), p.step.Namespace, p.opts.Namespace)
	}
	desired.SetNamespace(namespace)
	live, err = p.get(ctx, converge.RefOf(desired))
	return desired, live, err
}

func (p *pass) delete(ctx context.Context, q request, desired *unstructured.Unstructured) error {
	if p.unreadable != "" {
		// An object that cannot be read may exist, and the gate must see its deletion.
		q.live = desired
	}
	if q.live == nil || q.live.GetDeletionTimestamp() != nil {
		return nil
	}
	return p.write(ctx, q)
}

func (p *pass) create(ctx context.Context, r *ansible.Resource, desired *unstructured.Unstructured) error {
	q := request{action: string(r.Action), object: desired}
	switch {
	case r.Action == ansible.Patch && !p.dependent:
		return errAbsent
	case r.Action == ansible.Replace:
		q.action = string(ansible.Create)
	case r.Action == ansible.Apply:
		dropNulls(desired.Object)
	case r.Command != "":
		q.commands = []string{r.Command}
		return p.write(ctx, q)
	}
	if err := setLastApplied(desired, desired); err != nil {
		return err
	}
	return p.write(ctx, q)
}

// dropNulls makes a null mean on creation what it means in every later apply: that the key is absent.
func dropNulls(m map[string]any) {
	for key, value := range m {
		if inner, ok := value.(map[string]any); ok {
			dropNulls(inner)
		} else if value == nil {
			delete(m, key)
		}
	}
}

var errAbsent = errors.New(
	"it does not exist, and the action patch cannot create it; use apply, or create it in an earlier step")

// patchRequest uses the object itself as the patch. Like applyRequest and replaceRequest, it leaves q.object nil if
// there is nothing to send.
func patchRequest(q request, patch *unstructured.Unstructured, patchType types.PatchType) (_ request, err error) {
	if q.patchType = patchTypeOf(patch); patchType == types.MergePatchType {
		q.patchType = patchType
	}
	if q.patch, err = json.Marshal(patch); err != nil {
		return q, err
	}
	if q.object, err = patched(q.live, q.patch, q.patchType); err == nil && mask.Same(q.live, q.object) {
		q.object = nil
	}
	return q, err
}

func replaceRequest(q request, desired, kept *unstructured.Unstructured) (request, error) {
	if status, ok := q.live.Object["status"]; ok {
		kept.Object["status"] = status
	}
	if mask.Same(converge.WithoutLastApplied(q.live), kept) {
		return q, nil
	}
	q.object = kept
	return q, setLastApplied(kept, desired)
}
