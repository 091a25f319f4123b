package plan

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object"
)

// write applies an operator's writes as edits, so that the later models see them like changes in the files.
func (c *change) write(writes []model.Write, later []model.Model) {
	if len(writes) == 0 {
		return
	}
	live, edits := newLiveObjects(c.Before), map[object.ID]edit{}
	for _, w := range writes {
		id, by := identify(w.Object), cmp.Or(w.Cause.By, w.Cause.String())
		kind := kindOf(id)
		markUnknown := func() {
			if !c.harmless(w.Object) {
				c.MarkUnknown(w.Cause.Source, "%s leads to a change of %s, whose effect on nodes is not modelled", by,
					id)
			}
		}
		if kind == nil {
			markUnknown()
			continue
		}
		soFar, pending := edits[id]
		if !pending {
			soFar = c.editSoFar(id, kind, live)
		}
		e := c.written(soFar, w, by)
		if object.SameSettings(soFar.After, e.After) || !c.admit(&e) {
			continue
		}
		if edits[id] = e; !slices.Contains(later, kind.model) {
			markUnknown()
		}
	}
	c.record(slices.SortedFunc(maps.Values(edits), func(a, b edit) int { return a.Compare(b.ID) }))
}

// editSoFar returns what the files and earlier writes do to an object, which may be nothing.
func (c *change) editSoFar(id object.ID, kind *modelledKind, live liveObjects) edit {
	if e := c.EditOf(id); e != nil {
		return edit{Edit: *e, kind: kind}
	}
	e := edit{Edit: model.Edit{ID: id, Place: kind.Place}, kind: kind}
	var err error
	if e.Live, err = live.get(e); err != nil {
		c.fault("", "%s on the cluster: %v", e, err)
	}
	e.After = e.Live
	return e
}

// written returns the edit with a write applied on top. A patch keeps the rest of the edit.
func (c *change) written(e edit, w model.Write, by string) edit {
	current := e.After
	patches := w.Patch && !w.Delete && current != nil
	if ownChange := e.By == "" && !object.SameSettings(e.File, e.Base); !patches || !ownChange {
		e.Source, e.By, e.File, e.Base = w.Cause.Source, by, w.Object, nil
	}
	switch e.typed = nil; {
	case w.Delete:
		e.File, e.After = nil, nil
	case patches:
		e.After = current.DeepCopy()
		mergePatch(e.After.Object, object.Settings(w.Object))
	default:
		e.After = w.Object.DeepCopy()
		if e.After.SetCreationTimestamp(metav1.NewTime(c.Now)); current != nil {
			e.After.SetCreationTimestamp(current.GetCreationTimestamp())
		}
	}
	return e
}
