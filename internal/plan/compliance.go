package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// policyParts are the definitions that ACM policies give of one object. Those with mustonlyhave come first.
type policyParts []object.Manifest

// sorted orders the parts by their contents, so that moving a policy changes nothing.
func (d policyParts) sorted() policyParts {
	if len(d) < 2 {
		return d
	}
	byDigest := map[string]object.Manifest{}
	for _, part := range d {
		key := string(part.Compliance) + object.Digest(object.Settings(part.Unstructured))
		if other, seen := byDigest[key]; !seen || part.Source() < other.Source() {
			byDigest[key] = part
		}
	}
	var parts policyParts
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(byDigest))) {
		parts = append(parts, byDigest[key])
	}
	return parts
}

func (d policyParts) have(compliance object.Compliance) bool {
	return slices.ContainsFunc(d, func(part object.Manifest) bool { return part.Compliance == compliance })
}

func (d policyParts) equal(other policyParts) bool {
	return slices.EqualFunc(d, other, func(a, b object.Manifest) bool {
		return a.Compliance == b.Compliance && object.SameSettings(a.Unstructured, b.Unstructured)
	})
}

// whole returns the object that the parts would create if it did not exist, or a mustnothave part if there is one.
func (d policyParts) whole() object.Manifest {
	if i := slices.IndexFunc(d, func(part object.Manifest) bool {
		return part.Compliance == object.MustNotHave
	}); i >= 0 {
		return d[i]
	}
	obj := d[0]
	obj.Unstructured = d[1:].enforce(obj.Unstructured)
	return obj
}

// enforce returns a live object as it is after config-policy-controller has enforced the parts.
func (d policyParts) enforce(live *unstructured.Unstructured) *unstructured.Unstructured {
	for _, part := range d {
		wanted, now := object.Settings(part.Unstructured), object.Settings(live)
		if part.Compliance == object.MustOnlyHave {
			wanted = replaced(wanted, now, live.GetKind())
		} else {
			wanted = mergeFields(wanted, now)
		}
		// The controller writes only on a mismatch, and ignores the order of lists.
		if unordered(wanted) == unordered(now) {
			continue
		}
		written := &unstructured.Unstructured{Object: wanted}
		labels, annotations := written.GetLabels(), written.GetAnnotations()
		for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
			wanted[key] = live.Object[key]
		}
		live = &unstructured.Unstructured{Object: map[string]any{}}
		mergePatch(live.Object, written.DeepCopy().Object)
		live.SetLabels(labels)
		live.SetAnnotations(annotations)
	}
	return live
}

// replaced adds to wanted the live fields that survive mustonlyhave: labels and annotations if the policy lists none,
// and a pool's rendered config.
func replaced(wanted, live map[string]any, kind string) map[string]any {
	kept := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}}
	if kind == cluster.MachineConfigPools.GVK.Kind {
		kept = append(kept, []string{"spec", "configuration"})
	}
	for _, path := range kept {
		if value, _, _ := unstructured.NestedFieldNoCopy(live, path...); value != nil && !object.Has(wanted, path...) {
			// It fails only for a spec that is no mapping, which admitting the object reports.
			_ = unstructured.SetNestedField(wanted, value, path...)
		}
	}
	return wanted
}

// mergeFields merges as musthave does: live fields stay, and unmatched live list items follow the policy's items.
func mergeFields(wanted, live map[string]any) map[string]any {
	merged := make(map[string]any, len(live))
	maps.Copy(merged, live)
	for key, value := range wanted {
		merged[key] = mergeValue(value, live[key])
	}
	return merged
}

func mergeValue(wanted, live any) any {
	switch live := live.(type) {
	case map[string]any:
		if fields, ok := wanted.(map[string]any); ok || wanted == nil {
			return mergeFields(fields, live)
		}
	case []any:
		items, ok := wanted.([]any)
		if !ok {
			break
		}
		merged := slices.Clone(items)
		for i, partner := range matchItems(items, live) {
			if partner < 0 {
				merged = append(merged, live[i])
			} else {
				merged[partner] = mergeValue(items[partner], live[i])
			}
		}
		return merged
	}
	return wanted
}

// matchItems returns, for each live item, the index of the wanted item that has its name or that it satisfies, or -1.
func matchItems(wanted, live []any) []int {
	// Only items that share one of these keys can match, which avoids comparing every pair.
	keys := func(item any) []string {
		if _, isMap := item.(map[string]any); !isMap {
			return []string{"=" + unordered(item)}
		}
		var found []string
		for _, key := range []string{"name", "path"} {
			if text := fieldText(item, key); text != "" {
				found = append(found, key+"="+text)
			}
		}
		return append(found, "")
	}
	free := map[string][]int{}
	for i, item := range wanted {
		key := keys(item)[0]
		free[key] = append(free[key], i)
	}
	found := slices.Repeat([]int{-1}, len(live))
	for i, item := range live {
		for _, key := range keys(item) {
			at := slices.IndexFunc(free[key], func(j int) bool {
				return fieldText(wanted[j], "name") != "" || complies(item, wanted[j])
			})
			if at >= 0 {
				found[i], free[key] = free[key][at], slices.Delete(free[key], at, at+1)
				break
			}
		}
	}
	return found
}

func fieldText(item any, key string) string {
	fields, _ := item.(map[string]any)
	text, _ := fields[key].(string)
	return text
}

// complies reports whether a live value complies with a musthave. A zero value matches an absent one.
func complies(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, ok := live.(map[string]any)
		for key, value := range wanted {
			if !complies(fields[key], value) {
				return false
			}
		}
		return ok || live == nil
	case []any:
		items, _ := live.([]any)
		held := 0
		for i, partner := range matchItems(wanted, items) {
			if partner >= 0 && (fieldText(wanted[partner], "name") == "" || complies(items[i], wanted[partner])) {
				held++
			}
		}
		return held == len(wanted)
	case nil:
		_, isMap := live.(map[string]any)
		return isMap || live == nil
	}
	if live == nil {
		return wanted == false || wanted == "" || wanted == int64(0)
	}
	return live == wanted || fmt.Sprint(live) == fmt.Sprint(wanted)
}

// unordered returns a text that two values share if they differ at most in the order of their lists.
func unordered(value any) string {
	var members []string
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if list, isList := member.([]any); member != nil && (!isList || len(list) > 0) {
				members = append(members, fmt.Sprintf("%q:%s", key, unordered(member)))
			}
		}
	case []any:
		for _, item := range value {
			members = append(members, unordered(item))
		}
	default:
		return fmt.Sprintf("%q", fmt.Sprint(value))
	}
	slices.Sort(members)
	return "(" + strings.Join(members, ",") + ")"
}
