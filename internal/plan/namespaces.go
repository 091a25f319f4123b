package plan

import (
	"maps"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// inferNamespaces handles other operators' objects that name no namespace, and so could be applied to any. Each gets
// the namespace of the live object with the same kind and name, if there is exactly one.
func (c fileReader) inferNamespaces(files, base fileIndex) {
	namespaces := map[object.ID][]string{}
	for i := range c.Before.Objects {
		id := identify(&c.Before.Objects[i])
		bare := id
		bare.Namespace = ""
		namespaces[bare] = append(namespaces[bare], id.Namespace)
	}
	for _, index := range []fileIndex{files, base} {
		for _, id := range slices.Collect(maps.Keys(index.objects)) {
			kind, found := kindOf(id), namespaces[id]
			switch {
			case kind == nil || kind.Place != cluster.InObjects || len(found) == 0 || slices.Contains(found, ""):
			case len(found) == 1:
				index.move(id, kind.ID(found[0], id.Name))
			case !object.SameSettings(files.present(id), base.present(id)) ||
				files.objects[id].Compliance != base.objects[id].Compliance:
				c.MarkUnknown(index.objects[id].Source(),
					"%s names no namespace, and the cluster has one of that name in several; add metadata.namespace",
					id)
			}
		}
	}
}

// move stores an object under another ID, unless that ID is in use.
func (f fileIndex) move(from, to object.ID) {
	if _, taken := f.objects[to]; taken {
		return
	}
	f.objects[to], f.policyParts[to] = f.objects[from], f.policyParts[from]
	delete(f.objects, from)
	delete(f.policyParts, from)
}
