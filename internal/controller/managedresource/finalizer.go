package managedresource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

const definitionName = "managedresources.espejote.io"

func hasFinalizer(mr *v1alpha1.ManagedResource) bool {
	return slices.Contains(mr.Finalizers, v1alpha1.PruneFinalizer)
}

// orphans reports whether the resource is being deleted with --cascade=orphan. That shows only until the garbage
// collector removes the orphan finalizer.
func orphans(mr *v1alpha1.ManagedResource) bool {
	return mr.DeletionTimestamp != nil && slices.Contains(mr.Finalizers, metav1.FinalizerOrphanDependents)
}

func setFinalizer(ctx context.Context, c client.Writer, mr *v1alpha1.ManagedResource, wanted bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	changed := mr.DeepCopy()
	if controllerutil.RemoveFinalizer(changed, v1alpha1.PruneFinalizer); wanted {
		controllerutil.AddFinalizer(changed, v1alpha1.PruneFinalizer)
	}
	patch := client.MergeFromWithOptions(mr, client.MergeFromWithOptimisticLock{})
	return client.IgnoreNotFound(c.Patch(ctx, changed, patch))
}

// RemoveFinalizers removes the finalizer from every resource, so that each can be deleted once the operator is
// uninstalled.
func RemoveFinalizers(ctx context.Context, c client.Client) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var resources v1alpha1.ManagedResourceList
		if err := c.List(ctx, &resources); err != nil {
			if meta.IsNoMatchError(err) {
				return nil
			}
			return client.IgnoreNotFound(err)
		}
		for i := range resources.Items {
			if mr := &resources.Items[i]; hasFinalizer(mr) {
				if err := setFinalizer(ctx, c, mr, false); err != nil {
					return fmt.Errorf("removing the finalizer of ManagedResource %s/%s: %w", mr.Namespace, mr.Name, err)
				}
			}
		}
		return nil
	})
}

// finalizer keeps the finalizer on a resource that prunes, and prunes its outputs when it is deleted.
type finalizer struct {
	*resource
	client   client.Writer
	metadata metadata.Interface
	inbox    *inbox
	account  *account
	outputs  *outputs
	sweeper  *sweeper
	pruner   *pruner
	status   *statusKeeper
	events   *eventKeeper

	// abandoned says that the resource is deleted, and that its outputs are to stay.
	abandoned bool
}

// patch adds or removes the finalizer, and returns when to try again. After a success or a conflict, the watch delivers
// the new version to the runner.
func (f *finalizer) patch(ctx context.Context, wanted bool) (retry time.Time) {
	err := setFinalizer(ctx, f.client, f.mr, wanted)
	if err == nil || apierrors.IsConflict(err) {
		return f.clock.Now().Add(hintedRetry)
	}
	err = fmt.Errorf("cannot set or remove the finalizer %s; the operator needs patch on managedresources: %w",
		v1alpha1.PruneFinalizer, err)
	return sooner(f.clock.Now().Add(pollWriteRetry), f.status.reportSetup(ctx, verdictOf(err)))
}

// finalize prunes a deleted resource's outputs, and then removes the finalizer. The watches must have stopped.
func (f *finalizer) finalize(ctx context.Context) (next time.Time) {
	if !hasFinalizer(f.mr) {
		return time.Time{}
	}
	_, orphaned := f.inbox.latest()
	if !managedresource.Prunes(f.mr) || len(f.outputs.Outputs) == 0 || f.abandoned || orphaned {
		return f.patch(ctx, false)
	}
	if s := f.sweeper; f.clock.Now().Before(s.due) {
		return sooner(s.due, f.status.report(ctx, s.verdict))
	}
	f.sweeper.due = time.Time{}
	uninstalling, unsure, err := f.uninstalling(ctx)
	if err == nil && !uninstalling {
		err = f.account.freshToken(ctx)
	}
	token, _ := errors.AsType[*apply.TokenError](err)
	switch {
	case uninstalling:
		f.log.Info("Nothing is pruned, as the CustomResourceDefinition is being deleted")
	case token != nil && apierrors.HasStatusCause(token.Err, corev1.NamespaceTerminatingCause):
		f.log.Info("Nothing is pruned, as the namespace is being deleted")
	case token != nil && token.Missing():
		f.events.warn(ctx, key{}, v1alpha1.StateServiceAccountError, fmt.Sprintf(
			"Deleted without pruning %s, as service account %s is gone",
			safetext.Count(len(f.outputs.Outputs), "output"), token.Account))
	case err != nil:
		return sooner(f.clock.Now().Add(pollRetry), f.status.reportSetup(ctx, verdictOf(err)))
	default:
		f.pruneAll(ctx, unsure)
		return f.clock.Now()
	}
	f.abandoned = true
	return f.clock.Now()
}

func (f *finalizer) pruneAll(ctx context.Context, withoutConsent bool) {
	var stays unpruned
	for _, leftover := range f.outputs.Leftovers(func(managedresource.Ref) bool { return false }) {
		if mr, _ := f.inbox.latest(); !managedresource.Prunes(mr) || ctx.Err() != nil {
			return
		}
		leftover.NoConsent = withoutConsent
		f.pruner.prune(ctx, leftover, 0, &stays)
	}
	f.sweeper.end(ctx, stays)
}

// uninstalling reports whether the ManagedResource CRD is being deleted. unsure is true if the operator may not list
// CRDs, as under Espejote's role.
func (f *finalizer) uninstalling(ctx context.Context) (yes, unsure bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + definitionName}
	list, err := f.metadata.Resource(definitions).List(ctx, named)
	if apierrors.IsForbidden(err) {
		return false, true, nil
	} else if err != nil {
		return false, false, fmt.Errorf("reading the CustomResourceDefinition %s: %w", definitionName, err)
	}
	return len(list.Items) == 0 || list.Items[0].DeletionTimestamp != nil, false, nil
}
