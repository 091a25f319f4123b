package apply

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func isApply(e metav1.ManagedFieldsEntry) bool {
	return e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
}

// Managers returns the field managers that have applied an object.
func Managers(obj metav1.Object) (managers []string) {
	for _, e := range obj.GetManagedFields() {
		if isApply(e) {
			managers = append(managers, e.Manager)
		}
	}
	return managers
}

// AppliedBy says whether a field manager has applied an object.
func AppliedBy(obj metav1.Object, manager string) bool {
	return slices.Contains(Managers(obj), manager)
}

var conflictWith = regexp.MustCompile(`^conflict with "([^"]*)"`)

// conflictingManagers returns the field managers that an apply conflict names, sorted.
func conflictingManagers(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	var managers []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if match := conflictWith.FindStringSubmatch(cause.Message); match != nil {
			managers = append(managers, match[1])
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// Migrate gives the Applier's field manager the fields of the former managers, and sole ownership of the fields that it
// shares with oc. It changes no value. On a conflict it does nothing, and returns live.
func (a Applier) Migrate(
	ctx context.Context, live *unstructured.Unstructured, former []string,
) (*unstructured.Unstructured, error) {
	entries, err := migrated(live.GetManagedFields(), a.FieldManager, former)
	if err != nil || entries == nil {
		return live, err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: entries}})
	if err != nil {
		return live, err
	}
	a.OptimisticLock = true
	switch reply, err := a.Patch(ctx, live, types.MergePatchType, patch); {
	case apierrors.IsConflict(err):
		return live, nil
	case err != nil:
		return live, err
	default:
		return reply, nil
	}
}

// NeedsMigration says whether Migrate would write. It is false for managed fields that cannot be parsed.
func NeedsMigration(obj metav1.Object, manager string, former []string) bool {
	entries, _ := migrated(obj.GetManagedFields(), manager, former)
	return entries != nil
}

// setByHand reports whether the entry is from oc or kubectl, or from a non-apply write by the manager own, as on a new
// Project. A later apply would not remove such fields.
func setByHand(e metav1.ManagedFieldsEntry, own string) bool {
	byCLI := e.Manager == "oc" || strings.HasPrefix(e.Manager, "kubectl")
	return e.Subresource == "" && (byCLI || e.Manager == own && !isApply(e))
}

// migrated returns the managed fields after a migration, or nil if it would change nothing. client-go's csaupgrade is
// unsuitable: it moves all of a manager's fields, so the next apply would remove what a user has added with oc.
func migrated(
	entries []metav1.ManagedFieldsEntry, own string, former []string,
) (next []metav1.ManagedFieldsEntry, err error) {
	byHand := func(e metav1.ManagedFieldsEntry) bool { return setByHand(e, own) }
	if own == "" || len(former) == 0 && !slices.ContainsFunc(entries, byHand) {
		return nil, nil
	}
	fieldsOf := func(e metav1.ManagedFieldsEntry) *fieldpath.Set {
		fields := fieldpath.NewSet()
		if e.FieldsV1 != nil {
			err = cmp.Or(err, fields.FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())))
		}
		return fields
	}
	add := func(e metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
		raw, encodeErr := fields.ToJSON()
		e.FieldsV1, err = &metav1.FieldsV1{}, cmp.Or(err, encodeErr)
		e.FieldsV1.SetRawBytes(raw)
		next = append(next, e)
	}
	isOurs := func(e metav1.ManagedFieldsEntry) bool {
		return isApply(e) && (e.Manager == own || slices.Contains(former, e.Manager))
	}
	var merged metav1.ManagedFieldsEntry
	ours, changed := fieldpath.NewSet(), len(former) > 0
	for _, e := range entries {
		if isOurs(e) {
			if ours = ours.Union(fieldsOf(e)); merged.Manager != own {
				merged = e
			}
		}
	}
	for _, e := range entries {
		switch {
		case isOurs(e):
		case byHand(e) && !fieldsOf(e).Intersection(ours).Empty():
			if changed = true; !fieldsOf(e).Difference(ours).Empty() {
				add(e, fieldsOf(e).Difference(ours))
			}
		default:
			next = append(next, e)
		}
	}
	if !changed || merged.Manager == "" {
		return nil, err
	}
	merged.Manager = own
	add(merged, ours)
	return next, err
}
