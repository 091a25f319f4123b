package plan

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// keepIgnoredFields copies the live values of an existing object's ignored fields into File and Base, as Argo CD does
// before it syncs.
func (e *edit) keepIgnoredFields(ignored [][]string) {
	if len(ignored) == 0 || e.Live == nil {
		return
	}
	for _, version := range []**unstructured.Unstructured{&e.File, &e.Base} {
		if *version == nil {
			continue
		}
		*version = (*version).DeepCopy()
		for _, path := range ignored {
			remove((*version).Object, path)
			if value, found, _ := unstructured.NestedFieldNoCopy(e.Live.Object, path...); found {
				// It fails only below a value that is no mapping, which admission reports.
				_ = unstructured.SetNestedField((*version).Object, value, path...)
			}
		}
	}
}
