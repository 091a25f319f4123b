package managedresource

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
)

// owners summarizes an object's managedFields, split into our field managers and all others.
type owners struct {
	// ours lists the given field managers that have applied the object.
	ours []string
	// ourParts and theirParts are the top-level fields that each side owns, other than metadata and status.
	ourParts, theirParts sets.Set[string]
	// shared is true if another applier, such as a second ManagedResource or Flux, owns a top-level field. If we apply
	// only metadata, as to a namespace, it is enough that the other applies one of our labels or annotations.
	shared bool
	// touched is true if any other manager, except OpenShift's own, owns any field.
	touched bool
	// ownConsent says that the prune annotation is one of our fields.
	ownConsent bool
}

func ownersOf(live metav1.Object, managers []string) owners {
	o := owners{ourParts: sets.New[string](), theirParts: sets.New[string]()}
	ours, theirs := &fieldpath.Set{}, &fieldpath.Set{}
	for _, entry := range live.GetManagedFields() {
		parts, metadata := partsOf(entry)
		applied := entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		if applied && slices.Contains(managers, entry.Manager) {
			o.ours, ours = append(o.ours, entry.Manager), ours.Union(metadata)
			o.ourParts.Insert(parts...)
			continue
		}
		o.theirParts.Insert(parts...)
		if strings.HasPrefix(entry.Manager, "openshift.io/") {
			continue // OpenShift applies a pull secret to every service account
		}
		if o.touched = true; applied {
			o.shared, theirs = o.shared || len(parts) > 0, theirs.Union(metadata)
		}
	}
	o.shared = o.shared || len(o.ourParts) == 0 && !ours.Leaves().Intersection(theirs).Empty()
	o.ownConsent = ours.Has(fieldpath.MakePathOrDie("annotations", v1alpha1.PruneAnnotation))
	return o
}

// partsOf returns an entry's top-level fields and its metadata fields. It ignores errors, as the API server wrote it.
func partsOf(entry metav1.ManagedFieldsEntry) (parts []string, metadata *fieldpath.Set) {
	var fields rawFields
	if entry.FieldsV1 != nil {
		raw, _ := entry.FieldsV1.MarshalJSON()
		_ = json.Unmarshal(raw, &fields)
	}
	metadata = &fieldpath.Set{}
	if raw, found := fields["f:metadata"]; found {
		_ = metadata.FromJSON(bytes.NewReader(raw))
	}
	return sets.KeySet(fields).Delete("f:metadata", "f:status").UnsortedList(), metadata
}

// confirmsCreation reports whether the managedFields show that our planned apply created the object.
func (o owners) confirmsCreation(origin Origin) bool {
	return origin.IsPlanned() && len(o.ours) > 0 || origin == PlannedBare && !o.touched
}
