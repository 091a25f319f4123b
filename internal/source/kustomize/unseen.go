package kustomize

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// tracker records what each edit of a build applies to, which kustomize cannot report for unseen parts.
type tracker struct {
	// objects are the objects passed to kustomize, indexed by their markField.
	objects []*item
	parts   []*part
	notes   []object.Note
	// skippedEdit is an unseen part that can alter the objects.
	skippedEdit *object.Unseen
	// unseenVars are the vars whose values lie in an unseen part.
	unseenVars map[string]object.Unseen
	// settings and schemaDigest cover the files that change what edits do. settingKeys are their top-level keys.
	settings     []string
	settingKeys  []string
	schemaDigest string
}

// item is an object in a build, or one that an unseen part is known to hold.
type item struct {
	// ids are the identities that it has had, by any of which a patch can name it. The last is the present one.
	ids       []object.ID
	fromChart bool
	// edits holds the digests of the edits that may have applied to it, and patches holds the patches' texts.
	edits   []string
	patches []*document
	// part is set if it is unseen.
	part *part

	// from has its file and line, and its value if a chart or a generator made it. Otherwise the value is in node, or
	// is covered by edits.
	from object.Manifest
	file *document
	node *yaml.Node
	// needs are the unseen parts that it takes values from.
	needs []object.Unseen
}

func (it *item) id() object.ID { return it.ids[len(it.ids)-1] }

// part is an unseen part. items are its objects, if known. Otherwise edits holds the edits to the whole part.
type part struct {
	object.Unseen
	items []*item
	edits []string
}

// scope is what a kustomization has gathered so far.
type scope struct {
	tracker *tracker
	items   []*item
	// opaque are the parts that can hold anything.
	opaque []*part
}

func (s *scope) add(other *scope) {
	s.items, s.opaque = append(s.items, other.items...), append(s.opaque, other.opaque...)
}

// find returns the selected objects that are passed to kustomize, and whether an unseen object could match too.
func (s *scope) find(sel selector) (shown []*item, unseen bool) {
	unseen = len(s.opaque) > 0
	for _, it := range s.items {
		switch {
		case !sel.matches(it):
		case it.part == nil:
			shown = append(shown, it)
		default:
			unseen = true
		}
	}
	return shown, unseen
}

// onlyUnseen reports whether only an unseen object could match, so that kustomize would find none.
func (s *scope) onlyUnseen(sel selector) bool {
	shown, unseen := s.find(sel)
	return unseen && len(shown) == 0
}

// source returns one unseen part that represents all that could contain the selected object, with their edits so far.
func (s *scope) source(sel selector) object.Unseen {
	var parts []*part
	settled := false
	for _, it := range s.items {
		if it.part != nil && sel.matches(it) {
			parts, settled = append(parts, it.part), settled || sel.isOnlyMatch(it)
		}
	}
	if !settled {
		parts = slices.Concat(s.opaque, parts)
	}
	var all []string
	for _, p := range parts {
		all = append(all, p.digest())
	}
	return object.Unseen{Name: parts[0].Name, Reason: parts[0].Reason, Digest: object.Digest(all)}
}

func (s *scope) addObject(it *item) (mark int) {
	s.tracker.objects, s.items = append(s.tracker.objects, it), append(s.items, it)
	return len(s.tracker.objects) - 1
}

// addUnseen records a part that yields objects.
func (s *scope) addUnseen(at place, unseen object.Unseen, fromChart bool) *part {
	p := &part{Unseen: unseen}
	if p.Source == "" {
		p.Source = at.String()
	}
	s.tracker.parts = append(s.tracker.parts, p)
	for _, id := range p.AffectedIDs {
		p.items = append(p.items, &item{ids: []object.ID{id}, part: p, fromChart: fromChart})
	}
	if s.items = append(s.items, p.items...); p.AffectedIDs == nil && !p.OnlyAlters {
		s.opaque = append(s.opaque, p)
	}
	return p
}

// addUnseenEdit records a part that alters objects, such as a patch that cannot be read.
func (s *scope) addUnseenEdit(at place, unseen object.Unseen, sel selector) {
	unseen.OnlyAlters, unseen.AffectedIDs = true, sel.targets()
	s.addUnseen(at, unseen, false)
	s.tracker.noteSkippedEdit(at, unseen)
}

func (l *tracker) noteSkippedEdit(at place, unseen object.Unseen) {
	l.skippedEdit = &unseen
	l.notes = append(l.notes, object.Note{
		Code: "EditUnseen", Source: at.String(),
		Message: fmt.Sprintf("%s can alter the objects here, and they are planned without it: %s", unseen.Name,
			unseen.Reason),
	})
}

func (l *tracker) addSettings(docs []node) {
	l.settings = append(l.settings, digestOf(docs...))
	for _, doc := range docs {
		for i := 0; i < len(doc.Content); i += 2 {
			l.settingKeys = append(l.settingKeys, doc.Content[i].Value)
		}
	}
}

// edit records an edit on everything that it may apply to, and returns the matching items. If it targets specific kinds
// in an opaque part, it becomes a separate unseen part, so that a change to it is known to affect only those kinds.
func (s *scope) edit(at place, sel selector, inputs ...any) []*item {
	digest, targets := object.Digest(inputs...), sel.targets()
	var matched []*item
	settled := false
	for _, it := range s.items {
		if sel.matches(it) {
			matched, settled = append(matched, it), settled || sel.isOnlyMatch(it)
		}
	}
	opaque := s.opaque
	if settled {
		opaque = nil
	}
	var within []any
	for _, p := range opaque {
		if within = append(within, p.Name, len(p.edits)); targets == nil {
			p.edits = append(p.edits, digest)
		}
	}
	for _, id := range targets {
		known := func(it *item) bool { return it.part != nil && it.part.OnlyAlters && slices.Contains(it.ids, id) }
		if len(opaque) > 0 && !slices.ContainsFunc(matched, known) {
			matched = append(matched, s.addUnseen(at, editIn(opaque, id), false).items...)
		}
	}
	for _, it := range matched {
		switch {
		case it.part == nil || !it.part.OnlyAlters:
			it.edits = append(it.edits, digest)
		case targets != nil && !settled:
			it.edits = append(it.edits, object.Digest(digest, within))
		}
	}
	return matched
}

func editIn(opaque []*part, id object.ID) object.Unseen {
	name := fmt.Sprintf("the edit of %s in %s", id, opaque[0].Name)
	if id.Name == "" {
		name = fmt.Sprintf("the edit of any %s in %s", id.Kind, opaque[0].Name)
	}
	if len(opaque) > 1 {
		name += " or a part beside it"
	}
	return object.Unseen{
		Name: name, Reason: opaque[0].Reason, Digest: object.Digest(id), AffectedIDs: []object.ID{id}, OnlyAlters: true,
	}
}

// rename gives items a new identity.
func rename(items []*item, to func(*item, object.ID) object.ID) {
	for _, it := range items {
		if id := to(it, it.id()); id != it.id() {
			it.ids = append(it.ids, id)
		}
	}
}

// forgetNames clears the names of unseen objects, after an edit that can rename them in a way that is not tracked.
func forgetNames(items []*item) {
	rename(items, func(it *item, id object.ID) object.ID {
		if it.part != nil {
			id.Namespace, id.Name = "", ""
		}
		return id
	})
}

func (p *part) allEdits() []string {
	edits := slices.Clone(p.edits)
	for _, it := range p.items {
		edits = append(edits, it.edits...)
	}
	return edits
}

func (p *part) digest() string { return object.Digest(p.Digest, p.allEdits()) }

func (l *tracker) unseenParts() []object.Unseen {
	var all []object.Unseen
	uses := map[string]int{}
	for _, p := range l.parts {
		unseen := p.Unseen
		if len(p.allEdits()) > 0 {
			unseen.Digest = object.Digest(p.digest(), slices.Compact(slices.Sorted(slices.Values(l.settings))),
				l.schemaDigest)
		}
		// Parts are compared as sets, in which a second use of the same one would be lost.
		if uses[unseen.Digest]++; uses[unseen.Digest] > 1 {
			unseen.Digest = object.Digest(unseen.Digest, uses[unseen.Digest])
		}
		unseen.AffectedIDs = p.objectIDs()
		all = append(all, unseen)
	}
	return all
}

func (p *part) objectIDs() []object.ID {
	ids := p.AffectedIDs[:0:0]
	for _, it := range p.items {
		id := it.id()
		if id.Group == anyGroup {
			return nil
		}
		if clusterScoped(id) {
			id.Namespace = ""
		}
		ids = append(ids, id)
	}
	return ids
}

// value returns a digest of a field of an object that is passed to kustomize, including the edits so far.
func (it *item) value(fields []string) string {
	var own any
	if n := it.node; n != nil {
		for _, field := range fields {
			_, below := fieldOf(n, field)
			if n = cmp.Or(below, n); below == nil {
				break
			}
		}
		own = canonicalValue(n)
	} else if it.from.Unstructured != nil {
		own = it.from.Object
	}
	return object.Digest(own, it.edits, digests(it.needs))
}
