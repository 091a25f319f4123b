package gitsync

import (
	"context"
	"fmt"

	osannotations "github.com/openshift/api/annotations"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// A Project is OpenShift's view of a Namespace. An apply cannot create one, and changes only its display name and
// description. So it is applied as its Namespace and, for an account that may not do that, as far as the view allows.

var (
	projectKind, namespaceKind = converge.ProjectKind, converge.NamespaceKind
	requestKind                = projectKind.GroupVersion().WithKind("ProjectRequest")
	// requestFields are the annotations that the fields of a ProjectRequest become.
	requestFields = map[string]string{
		"displayName": osannotations.OpenShiftDisplayName, "description": osannotations.OpenShiftDescription,
	}
)

// projectOf returns the Project that a Project or a ProjectRequest stands for.
func projectOf(o *unstructured.Unstructured) *unstructured.Unstructured {
	project := converge.Ref{GVK: projectKind, Name: o.GetName()}.EmptyObject()
	if o.GroupVersionKind() == projectKind {
		project.Object["metadata"] = o.Object["metadata"]
		return project
	}
	annotations := map[string]string{}
	for field, annotation := range requestFields {
		if text := object.StringAt(o.Object, field); text != "" {
			annotations[annotation] = text
			project.SetAnnotations(annotations)
		}
	}
	return project
}

// projectAlias returns the Namespace's ID for a Project, the Project's ID for a Namespace, and any other ID unchanged.
func projectAlias(id object.ID) object.ID {
	namespace := converge.Ref{GVK: namespaceKind, Name: id.Name}.ID()
	project := converge.Ref{GVK: projectKind, Name: id.Name}.ID()
	switch id {
	case namespace:
		return project
	case project:
		return namespace
	}
	return id
}

// getProject returns nil for a project in which the account has no role, as OpenShift does not say whether it exists.
func getProject(ctx context.Context, c client.Reader, ref converge.Ref) (*unstructured.Unstructured, error) {
	live, err := getObject(ctx, c, ref.Stored())
	if apierrors.IsForbidden(err) {
		if live, err = getObject(ctx, c, ref); apierrors.IsForbidden(err) {
			return nil, nil
		}
	}
	return converge.As(projectKind, live), err
}

func (p *pathRun) applyProject(
	ctx context.Context, a apply.Applier, it *item, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	manager, refusal := it.manager, error(nil)
	if it.requested {
		manager = "none" // A ProjectRequest must not remove fields that the files apply to the Namespace.
	} else {
		reply, err := a.Apply(ctx, converge.As(namespaceKind, desired))
		if len(access.Refused(err)) == 0 {
			return converge.As(projectKind, reply), err
		}
		refusal = err
	}
	live, err := getProject(ctx, p.Client, it.ref)
	if err != nil {
		return nil, err
	}
	after := simulateApply(live, desired, manager)
	write := access.Permission{Verb: "create", Group: projectKind.Group, Resource: "projects"}
	switch {
	case live == nil && it.requested:
		write.Resource = "projectrequests"
	case live == nil:
	case sameState(live, after):
		return live, nil
	case converge.NeedsNamespace(live, after):
		return nil, fmt.Errorf("OpenShift changes its labels and annotations only through its Namespace: %w", refusal)
	default:
		write.Verb, write.Namespace, write.Name = "patch", it.ref.Name, it.ref.Name
	}
	switch {
	case a.DryRun:
		return after, access.Check(ctx, p.Client, write)
	case live == nil:
		return createProject(ctx, a, it, desired)
	}
	patch, err := client.MergeFrom(live).Data(after)
	if err != nil {
		return nil, err
	}
	return a.Patch(ctx, live, types.MergePatchType, patch)
}

func createProject(
	ctx context.Context, a apply.Applier, it *item, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	made := desired
	if it.requested {
		made = converge.Ref{GVK: requestKind, Name: it.ref.Name}.EmptyObject()
		for field, annotation := range requestFields {
			made.Object[field] = desired.GetAnnotations()[annotation]
		}
	}
	made, err := a.Create(ctx, made)
	if apierrors.IsAlreadyExists(err) {
		err = fmt.Errorf("%w, and the account may not read it; give the account a role in it", err)
	}
	return converge.As(projectKind, made), err
}
