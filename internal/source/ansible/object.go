package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// The annotations that set an object's action and patch type.
const (
	actionAnnotation    = "openshift-provision/action"
	patchTypeAnnotation = "openshift-provision/patch-type"
)

// objectStep validates an object, converts it to a current API version and determines its action. It modifies content.
func objectStep(content map[string]any, inherited ApplyOptions) (Step, error) {
	obj := &unstructured.Unstructured{Object: content}
	if obj.GetKind() == "" {
		return Step{}, errors.New("the object has no kind")
	}
	if obj.GetName() == "" {
		return Step{}, fmt.Errorf("the %s needs a metadata.name that is text", obj.GetKind())
	}
	how, err := extractHandling(obj, inherited)
	if err = cmp.Or(checkStringFields(obj), err, ConvertLegacyAPI(obj)); err != nil {
		return Step{}, fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
	}
	request := schema.GroupKind{Group: "project.openshift.io", Kind: "ProjectRequest"}
	if obj.GroupVersionKind().GroupKind() == request && how.Action != Delete && how.Action != Ignore {
		// A ProjectRequest cannot be read back, so it becomes a step for the project that it creates.
		project := &Project{Name: obj.GetName(), Annotations: map[string]string{}}
		for key, annotation := range map[string]string{
			"displayName": DisplayNameAnnotation, "description": DescriptionAnnotation,
		} {
			if text, ok := content[key].(string); ok {
				project.Annotations[annotation] = text
			}
		}
		return Step{Project: project}, nil
	}
	return Step{Resource: &Resource{ApplyOptions: how, Object: obj}}, nil
}

// checkStringFields rejects non-string values where strings are required. The API server would reject them too, but
// with a message that quotes the whole object.
func checkStringFields(obj *unstructured.Unstructured) error {
	metadata := object.MapAt(obj.Object, "metadata")
	if _, isText := metadata["namespace"].(string); !isText && metadata["namespace"] != nil {
		return errors.New("metadata.namespace is not text; quote it")
	}
	textMaps := map[string]any{"metadata.labels": metadata["labels"], "metadata.annotations": metadata["annotations"]}
	if obj.GetKind() == "Secret" && cmp.Or(obj.GetAPIVersion(), "v1") == "v1" {
		textMaps["data"], textMaps["stringData"] = obj.Object["data"], obj.Object["stringData"]
	}
	for _, name := range slices.Sorted(maps.Keys(textMaps)) {
		m, isMap := textMaps[name].(map[string]any)
		if !isMap && textMaps[name] != nil {
			return fmt.Errorf("%s is not a mapping", name)
		}
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if _, isText := m[key].(string); !isText && m[key] != nil {
				return fmt.Errorf("the value of %q in %s is not text; quote it, or add `| string` to its expression",
					key, name)
			}
		}
	}
	return nil
}

// extractHandling returns an object's action and patch type. It removes the top-level fields action and patch_type,
// which are not part of the Kubernetes object.
func extractHandling(obj *unstructured.Unstructured, inherited ApplyOptions) (ApplyOptions, error) {
	annotations := object.MapAt(obj.Object, "metadata", "annotations")
	choose := func(annotation, key string) string {
		chosen, _ := annotations[annotation].(string)
		own, isText := obj.Object[key].(string)
		if isText {
			delete(obj.Object, key)
		}
		return cmp.Or(chosen, own)
	}
	return parseHandling(choose(actionAnnotation, "action"), choose(patchTypeAnnotation, "patch_type"), inherited)
}

func parseHandling(action, patchType string, inherited ApplyOptions) (ApplyOptions, error) {
	how := ApplyOptions{Action: cmp.Or(Action(action), inherited.Action, Apply), PatchType: inherited.PatchType}
	if !slices.Contains([]Action{Apply, Create, Replace, Patch, Delete, Ignore}, how.Action) {
		return how, fmt.Errorf("the action %q is not one of apply, create, replace, patch, delete and ignore", action)
	}
	switch {
	case patchType == "strategic":
		how.PatchType = types.StrategicMergePatchType
	case patchType == "merge":
		how.PatchType = types.MergePatchType
	case patchType != "" && (how.Action == Patch || patchType != "json"):
		return how,
			fmt.Errorf("the patch type %q cannot be used, as the object itself is the patch; use strategic or merge",
				patchType)
	}
	return how, nil
}

// textBytes adds up the keys and strings in decoded JSON.
func textBytes(v any) (size int) {
	switch v := v.(type) {
	case string:
		return len(v)
	case []any:
		for _, item := range v {
			size += textBytes(item)
		}
	case map[string]any:
		for key, value := range v {
			size += len(key) + textBytes(value)
		}
	}
	return size
}
