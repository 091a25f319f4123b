// Package converge is what Git sync's two ways of writing have in common: the manifests under a path, and the steps of
// openshift-provision. Both give the gate the same changes, leave the same fields to the cluster's own controllers, and
// start a rollout in the same way.
package converge

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Run has read the cluster and dry-run its writes, and written nothing.
type Run interface {
	// Preview returns all that Apply would write or delete, and the failure at which it would stop.
	Preview() (Outcome, error)
	// Apply makes the changes, those that start a rollout last. After a failure, the outcome has those that were made.
	Apply(ctx context.Context) (Outcome, error)
}

// Options says how to reach the cluster, and lets the caller take part in a run.
type Options struct {
	// Client is uncached, and acts as the configuration's account.
	Client client.Client
	Clock  clock.Clock
	// Namespace is for objects that name none and are in no project.
	Namespace    string
	FieldManager string
	// Keep copies into desired the live values that must not change.
	Keep func(desired, live *unstructured.Unstructured)
	// Allow is called just before each write. If it returns false, the write is postponed.
	Allow func(Change) bool
	// Judged selects the changes that the gate judges. Each is made as previewed, or fails with apply.ErrChanged.
	Judged func(Change) bool
	// AwaitPolicy returns once the disruption policy that the gate has counted on is in force.
	AwaitPolicy func(context.Context) error
}

// LacksDryRun returns why a kind must never be sent as a dry run, or "". OpenShift forwards writes of these kinds to
// other objects, and some releases drop the dry-run option on the way, so that the write is real.
func LacksDryRun(gvk schema.GroupVersionKind) string {
	if gvk.Group == ProjectKind.Group || gvk.Group == "image.openshift.io" && gvk.Kind != "ImageStream" {
		return "its API has no dry run"
	}
	return ""
}
