package steps

import (
	"cmp"
	"encoding/json"
	"maps"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// The action apply is kubectl's three-way merge, over the annotation that `oc apply` keeps. Objects that
// openshift-provision-manager applied therefore need no write when they are taken over, and can be handed back.

// maxLastApplied leaves room for other annotations under the server's limit of 256 KiB.
const maxLastApplied = 128 << 10

// applyRequest sets the fields of kept, removes those that were applied before and are gone, and leaves all others.
func applyRequest(q request, desired, kept *unstructured.Unstructured, record string) (_ request, err error) {
	original := lastApplied(q.live, record)
	keepSharedMaps(kept, original, q.live)
	converge.KeepPullSecret(kept, original, q.live)
	q.patchType = patchTypeOf(kept)
	// A stale annotation alone is no difference.
	if patch, err := threeWay(original, kept, q.live); err != nil || string(patch) == "{}" {
		return q, err
	}
	if err := setRecord(kept, desired, record); err != nil {
		return q, err
	}
	if q.patch, err = threeWay(original, kept, q.live); err != nil {
		return q, err
	}
	q.object, err = patched(q.live, q.patch, q.patchType)
	return q, err
}

// lastApplied returns what was applied to an object before, or an empty object.
func lastApplied(live *unstructured.Unstructured, record string) *unstructured.Unstructured {
	original := &unstructured.Unstructured{}
	if original.UnmarshalJSON([]byte(live.GetAnnotations()[record])) != nil {
		return converge.RefOf(live).EmptyObject()
	}
	converge.StripServerFields(original)
	object.FoldStringData(original)
	original.SetNamespace(live.GetNamespace())
	return original
}

// keepSharedMaps adds an empty map where the file has dropped one, so that the merge does not delete other writers'
// keys.
func keepSharedMaps(desired, original, live *unstructured.Unstructured) {
	for _, path := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"data"}, {"binaryData"}} {
		parent, key := object.MapAt(desired.Object, path[:len(path)-1]...), path[len(path)-1]
		if parent[key] == nil && object.MapAt(original.Object, path...) != nil &&
			object.MapAt(live.Object, path...) != nil {
			parent[key] = map[string]any{}
		}
	}
}

func setLastApplied(obj, desired *unstructured.Unstructured) error {
	return setRecord(obj, desired, corev1.LastAppliedConfigAnnotation)
}

// setRecord records desired in an annotation of obj. A later merge needs only the keys, so Secret values are masked,
// and an object that is too large loses its long values.
func setRecord(obj, desired *unstructured.Unstructured, key string) error {
	if obj.GroupVersionKind().Group == converge.ProjectKind.Group {
		// A Project's annotations cannot be changed, so this one could never be brought up to date.
		return nil
	}
	record := mask.Object(desired).Object
	text, err := json.Marshal(record)
	for depth := 8; err == nil && len(text) > maxLastApplied; depth-- {
		text, err = json.Marshal(abbreviate(record, depth))
	}
	annotations := map[string]any{key: string(text) + "\n"}
	maps.Copy(annotations, object.MapAt(obj.Object, "metadata", "annotations"))
	object.MapAt(obj.Object, "metadata")["annotations"] = annotations
	return err
}

// abbreviate copies v down to a depth, with its long strings emptied.
func abbreviate(v any, depth int) any {
	const longest = 256
	switch v := v.(type) {
	case string:
		if len(v) > longest {
			return ""
		}
	case map[string]any:
		copied := map[string]any{}
		for key, value := range v {
			if depth > 0 {
				copied[key] = abbreviate(value, depth-1)
			}
		}
		return copied
	case []any:
		copied := []any{}
		for _, item := range v {
			// An item without its keys could not be matched in a merge.
			if depth > 1 {
				copied = append(copied, abbreviate(item, depth-1))
			}
		}
		return copied
	}
	return v
}

// patchTypeOf returns a strategic merge patch for built-in kinds, and otherwise a merge patch, as custom resources
// need.
func patchTypeOf(obj *unstructured.Unstructured) types.PatchType {
	if scheme.Scheme.Recognizes(obj.GroupVersionKind()) {
		return types.StrategicMergePatchType
	}
	return types.MergePatchType
}

func threeWay(original, desired, live *unstructured.Unstructured) ([]byte, error) {
	before, err1 := json.Marshal(original.Object)
	after, err2 := json.Marshal(desired.Object)
	current, err3 := json.Marshal(live.Object)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	typed, err := scheme.Scheme.New(desired.GroupVersionKind())
	if err != nil {
		return jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, current)
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(before, after, current, lenientSchema{schema}, true)
}

// patched applies a patch locally, as the server would but without defaulting and admission.
func patched(
	live *unstructured.Unstructured, patch []byte, patchType types.PatchType,
) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(live.Object)
	if err != nil {
		return nil, err
	}
	if typed, unknown := scheme.Scheme.New(live.GroupVersionKind()); unknown == nil &&
		patchType == types.StrategicMergePatchType {
		schema := lenientSchema{strategicpatch.PatchMetaFromStruct{T: strategicpatch.GetTagStructTypeOrDie(typed)}}
		data, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(data, patch, schema)
	} else {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(data)
}

// lenientSchema merges a field that this release does not know, such as one of a newer cluster, as plain JSON.
type lenientSchema struct {
	known strategicpatch.LookupPatchMeta
}

func (s lenientSchema) Name() string { return "" }

func (s lenientSchema) LookupPatchMetadataForStruct(
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return s.lookup(strategicpatch.LookupPatchMeta.LookupPatchMetadataForStruct, key)
}

func (s lenientSchema) LookupPatchMetadataForSlice(
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return s.lookup(strategicpatch.LookupPatchMeta.LookupPatchMetadataForSlice, key)
}

func (s lenientSchema) lookup(
	find func(strategicpatch.LookupPatchMeta, string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error),
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if s.known != nil {
		if inner, meta, err := find(s.known, key); err == nil {
			return lenientSchema{inner}, meta, nil
		}
	}
	return lenientSchema{}, strategicpatch.PatchMeta{}, nil
}
