package workerpool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/daytwo-dev/daytwo/internal/controller/workloads"
	"github.com/daytwo-dev/daytwo/internal/model/workerpool"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// carryOut performs the steps in order, and stops at the first that fails.
func (r *reconciler) carryOut(ctx context.Context, pool client.Object, steps []workerpool.Step) error {
	for _, step := range steps {
		target := &unstructured.Unstructured{}
		target.SetGroupVersionKind(kindOf(step.Object()))
		target.SetNamespace(step.Object().GetNamespace())
		target.SetName(step.Object().GetName())
		if err := r.write(ctx, target, step); err != nil {
			return fmt.Errorf("writing %s %s: %w", kindOf(step.Object()).Kind, step.Object().GetName(), err)
		}
		if step.Reason == "" {
			continue
		}
		log.FromContext(ctx).Info(step.Message, "reason", step.Reason)
		kind := corev1.EventTypeNormal
		if step.Reason == workerpool.ReasonNodesKept {
			kind = corev1.EventTypeWarning
		}
		// The related object keeps the events of different Machines from being merged.
		r.events.Eventf(pool, target, kind, step.Reason, step.Reason, "%s",
			safetext.Truncate(step.Message, safetext.EventLimit))
	}
	return nil
}

// write makes every change conditional on the object as it was read. A lost
// reply is then harmless: a repeat fails, and the next decision sees what happened.
func (r *reconciler) write(ctx context.Context, target *unstructured.Unstructured, step workerpool.Step) error {
	switch {
	case step.After == nil:
		return r.client.Delete(ctx, target, client.Preconditions{
			UID: ptr.To(step.Before.GetUID()), ResourceVersion: ptr.To(step.Before.GetResourceVersion()),
		})
	case step.Before == nil:
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(step.After)
		if err != nil {
			return err
		}
		target.Object["metadata"], target.Object["spec"] = content["metadata"], content["spec"]
		return r.client.Create(ctx, target)
	default:
		patch, err := conditionalPatch(step)
		if err != nil {
			return err
		}
		return r.client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch))
	}
}

func conditionalPatch(step workerpool.Step) ([]byte, error) {
	before, beforeErr := json.Marshal(step.Before)
	after, afterErr := json.Marshal(step.After)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergeMergePatches(patch,
		fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, step.Before.GetResourceVersion()))
}

func kindOf(obj metav1.Object) schema.GroupVersionKind {
	switch obj.(type) {
	case *machinev1.MachineSet:
		return machinev1.GroupVersion.WithKind("MachineSet")
	case *machinev1.Machine:
		return machinev1.GroupVersion.WithKind("Machine")
	case *corev1.Node:
		return corev1.SchemeGroupVersion.WithKind("Node")
	default:
		return workloads.NewAutoscaler().GroupVersionKind()
	}
}

// refused reports whether the same write would fail again, as when the Machine API's webhook denies a provider spec.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		meta.IsNoMatchError(err)
}
