package source

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// lookup is a query for a cluster's objects of one kind.
type lookup struct {
	cluster string
	kind    schema.GroupKind
}

func (s *side) find(cluster string, kind schema.GroupKind) []object.Manifest {
	key := lookup{cluster, kind}
	found := cmp.Or(s.earlier, s).objects[key]
	if _, asked := s.lookupDigests[key]; !asked {
		s.lookupDigests[key] = digestOf(found)
	}
	return found
}

type indexKey struct {
	lookup
	field string
}

// index maps the values of one field to the first count objects of a lookup. Objects are only ever appended, so it is
// extended incrementally.
type index struct {
	count   int
	byValue map[string][]object.Manifest
}

func (s *side) findBy(asked lookup, value string, field []string) []object.Manifest {
	key, all := indexKey{asked, strings.Join(field, ".")}, s.find(asked.cluster, asked.kind)
	if s.indexes[key] == nil {
		s.indexes[key] = &index{byValue: map[string][]object.Manifest{}}
	}
	known := s.indexes[key]
	for ; known.count < len(all); known.count++ {
		obj := all[known.count]
		for _, text := range slices.Compact(slices.Sorted(slices.Values(stringsAt(obj.Object, field)))) {
			known.byValue[text] = append(known.byValue[text], obj)
		}
	}
	return slices.Clip(known.byValue[value])
}

// stringsAt returns the strings at a field path, descending into every item of any list along it.
func stringsAt(value any, field []string) (found []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = append(found, stringsAt(item, field)...)
		}
	case map[string]any:
		if len(field) > 0 {
			return stringsAt(value[field[0]], field[1:])
		}
	case string:
		if len(field) == 0 {
			return []string{value}
		}
	}
	return found
}

// skip decides whether to leave a kustomization unbuilt, based on the kinds that its files mention.
func (s *side) skip(d *delivery, named mentions) bool {
	if d == nil || s.lazy == nil || !s.lazy(d.id) || named.hasCarrier() ||
		s.earlier != nil && s.earlier.askedFor(d.id.cluster, named) {
		return false
	}
	s.skipped[d.id.cluster], d.partial = append(s.skipped[d.id.cluster], named), true
	return true
}

func (s *side) askedFor(cluster string, named mentions) bool {
	for key := range s.lookupDigests {
		if key.cluster == cluster && named.has(key.kind) {
			return true
		}
	}
	return false
}

// converged reports whether another pass would give the same result.
func (s *side) converged() bool {
	for key, answer := range s.lookupDigests {
		if answer != digestOf(s.objects[key]) ||
			slices.ContainsFunc(s.skipped[key.cluster], func(m mentions) bool { return m.has(key.kind) }) {
			return false
		}
	}
	return !s.stale
}
