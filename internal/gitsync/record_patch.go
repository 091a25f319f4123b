package gitsync

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/gitsync/converge"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// patchOp is one operation of a recorded difference. A test has the old value, and is followed by a replace or remove.
type patchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func isSecret(c converge.Change) bool { return c.GVK.Group == "" && c.GVK.Kind == "Secret" }

// patchOf returns the masked difference. There is none for a Secret, or for an object that is created or deleted.
func patchOf(c converge.Change) []patchOp {
	if c.Before == nil || c.After == nil || isSecret(c) {
		return nil
	}
	return differences(nil, "", maskedFields(c.Before), maskedFields(c.After))
}

// resourceOf returns the masked object as it is after the change, or before its deletion. There is none for a Secret.
func resourceOf(c converge.Change) map[string]any {
	switch {
	case isSecret(c):
	case c.After != nil:
		return maskedFields(c.After)
	case c.Before != nil:
		return maskedFields(c.Before)
	}
	return nil
}

func maskedFields(obj *unstructured.Unstructured) map[string]any {
	masked := mask.Object(obj)
	converge.StripServerFields(masked)
	return masked.Object
}

// differences appends operations in openshift-provision-manager's format, which people and scripts read and nothing
// applies. It only resembles a JSON patch. gomodules.xyz/jsonpatch does not fit: it omits old values, escapes slashes
// in keys, and orders operations randomly, so an unchanged record would be stored again.
func differences(ops []patchOp, path string, before, after any) []patchOp {
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case wasMap && isMap:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(newMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			ops = differences(ops, path+"/"+key, oldMap[key], newMap[key])
		}
	case wasList && isList:
		for i := range max(len(oldList), len(newList)) {
			ops = differences(ops, path+"/"+strconv.Itoa(i), itemAt(oldList, i), itemAt(newList, i))
		}
	case reflect.DeepEqual(before, after):
	case before == nil:
		ops = append(ops, patchOp{"add", path, after})
	case after == nil:
		ops = append(ops, patchOp{"test", path, before}, patchOp{Op: "remove", Path: path})
	default:
		ops = append(ops, patchOp{"test", path, before}, patchOp{"replace", path, after})
	}
	return ops
}

func itemAt(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}
