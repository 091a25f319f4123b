package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// applyPolicies fills in After for an object that policies ask for and the cluster has.
func (c fileReader) applyPolicies(e *edit) {
	e.After = e.policyParts.enforce(e.Live.DeepCopy())
	switch {
	case !e.policyParts.have(object.MustOnlyHave):
		c.warnOfLeftovers(*e)
	case c.Assumed && e.basePolicyParts.have(object.MustHave) && !e.basePolicyParts.have(object.MustOnlyHave):
		c.Warn("MustOnlyHaveRemoves", e.Source,
			"%s goes from musthave to mustonlyhave, which also removes whatever earlier commits left in it; "+
				"give --snapshot to see that", e)
	}
}

// checkConflictingPolicies marks an object as unknown if its policies contradict each other.
func (c fileReader) checkConflictingPolicies(e edit) {
	if len(e.policyParts) < 2 || e.policyParts.equal(e.basePolicyParts) {
		return
	}
	whole := e.policyParts.whole()
	for _, part := range e.policyParts {
		forbids := part.Compliance == object.MustNotHave
		if forbids != (whole.Compliance == object.MustNotHave) ||
			!forbids && !object.SameSettings(policyParts{part}.enforce(whole.Unstructured), whole.Unstructured) {
			c.MarkUnknown(part.Source(), "%s: another policy for the same clusters asks otherwise, "+
				"and the two will keep undoing each other; keep one", e)
			return
		}
	}
}

// forbid makes the edit a deletion, and reports whether there is anything to delete.
func (c fileReader) forbid(e *edit, obj object.Manifest) bool {
	if e.Live == nil && !e.basePolicyParts.have(object.MustNotHave) &&
		(c.Assumed || e.Place == cluster.Unlisted || e.Place == cluster.InObjects && !c.Before.WasRead(e.kind.Kind)) {
		c.MarkUnknown(e.Source, "%s is deleted by mustnothave if the cluster has it, which the files do not show", e)
	}
	e.Base = cmp.Or(e.Base, obj.Unstructured)
	return e.Live != nil
}

// warnOfLeftovers warns of values that the user has edited or removed, but that musthave keeps on the cluster.
func (c fileReader) warnOfLeftovers(e edit) {
	if paths := repeatedPaths(e.After); cluster.MachineConfigs.Includes(e.ID) &&
		len(paths) > len(repeatedPaths(e.Live)) {
		c.Warn("MustHaveKeepsBoth", e.Source,
			"%s: musthave keeps the live entry for %s beside the edited one, so the edit cannot take effect; "+
				"set complianceType to mustonlyhave",
			e, safetext.List(slices.Compact(paths), model.MaxListed))
		return
	}
	if e.Base == nil {
		return
	}
	if left := model.Sorted(leftovers("", object.Settings(e.Base), object.Settings(e.File),
		object.Settings(e.After))); len(left) > 0 {
		c.Warn("MustHaveKeeps", e.Source,
			"%s is merged into the live object, so the cluster keeps %s; to remove that, deliver the whole "+
				"object: as mustonlyhave in a policy, or under resources in a SyncSet",
			e, safetext.List(left, model.MaxListed))
	}
}

// repeatedPaths returns the path of each of a MachineConfig's entries that repeats an earlier one, sorted.
func repeatedPaths(config *unstructured.Unstructured) []string {
	var repeated []string
	seen := map[string]bool{}
	for _, list := range []string{"files", "directories", "links"} {
		value, _, _ := unstructured.NestedFieldNoCopy(config.Object, "spec", "config", "storage", list)
		entries, _ := value.([]any)
		for _, entry := range entries {
			if path := fieldText(entry, "path"); seen[path] {
				repeated = append(repeated, path)
			} else {
				seen[path] = true
			}
		}
	}
	slices.Sort(repeated)
	return repeated
}

// leftovers names the fields that the base set and the file no longer sets, but that the result still has. It quotes no
// value except a name or path.
func leftovers(at string, base, file, result any) []string {
	var left []string
	switch base := base.(type) {
	case map[string]any:
		files, _ := file.(map[string]any)
		results, _ := result.(map[string]any)
		for key, value := range base {
			left = append(left, leftovers(strings.TrimPrefix(at+"."+key, "."), value, files[key], results[key])...)
		}
	case []any:
		files, _ := file.([]any)
		results, _ := result.([]any)
		inResult := matchItems(results, base)
		for i, partner := range matchItems(files, base) {
			name := cmp.Or(fieldText(base[i], "name"), fieldText(base[i], "path"))
			switch {
			case inResult[i] < 0:
			case partner >= 0:
				left = append(left, leftovers(at+"["+name+"]", base[i], files[partner], results[inResult[i]])...)
			default:
				left = append(left, cmp.Or(name, "an item")+" in "+at)
			}
		}
	default:
		if file == nil && result != nil && !complies(nil, base) {
			left = append(left, at)
		}
	}
	return left
}
