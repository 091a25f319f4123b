package source

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/carrier"
)

// delivered is an object with the delivery that contains it.
type delivered struct {
	object.Manifest
	by *delivery
}

// contents is what the base or the head delivers to one cluster.
type contents struct {
	objects []delivered
	byID    map[object.ID]delivered
	unseen  []object.Unseen
}

// mergeDeliveries combines deliveries. If both a path and a carrier have an object, the carrier's version wins.
func (c *comparison) mergeDeliveries(deliveries []*delivery, pending bool) contents {
	all := contents{byID: map[object.ID]delivered{}}
	variants := map[object.ID][]delivered{}
	var order []object.ID
	for _, d := range deliveries {
		if d.Pending != "" && !pending {
			continue
		}
		for _, part := range d.Unseen {
			// An orphaned carrier whose files are gone applies nothing.
			if part.Fault == nil || !d.orphaned {
				all.unseen = append(all.unseen, part)
			}
		}
		for _, obj := range d.Objects {
			id := obj.ID()
			if carrierOf(obj) != nil {
				continue
			}
			if variants[id] == nil {
				order = append(order, id)
			}
			variants[id] = append(variants[id], delivered{obj, d})
		}
	}
	for _, id := range order {
		all.add(id, variants[id], c.KeepGoing)
	}
	return all
}

// add records the versions of one object. Duplicates that come only from paths are kept, so that plan rejects them,
// unless keepGoing is set.
func (c *contents) add(id object.ID, variants []delivered, keepGoing bool) {
	switch carried := slices.DeleteFunc(slices.Clone(variants), func(v delivered) bool { return v.by.parent == nil }); {
	case id.Name == "":
	case len(carried) > 0:
		variants = c.resolveConflict(carried)
	case keepGoing:
		variants = c.resolveConflict(variants)
	}
	c.objects, c.byID[id] = append(c.objects, variants...), variants[0]
}

// resolveConflict picks among several versions of one object. ACM policies are additive, so all are kept. Other tools
// overwrite each other, which is reported as an unseen part.
func (c *contents) resolveConflict(variants []delivered) []delivered {
	first := variants[0]
	rival := slices.IndexFunc(variants, func(v delivered) bool { return !sameObject(v.Manifest, first.Manifest) })
	if rival < 0 {
		return variants[:1]
	}
	if !slices.ContainsFunc(variants, func(v delivered) bool { return v.Compliance == "" }) {
		return variants
	}
	var all []object.Manifest
	for _, v := range variants {
		all = append(all, v.Manifest)
	}
	c.unseen = append(c.unseen, object.Unseen{
		Name: first.String(), Source: variants[rival].Source(), Digest: digestOf(all),
		AffectedIDs: []object.ID{first.ID()},
		Reason: fmt.Sprintf("%s and %s both deliver it, with other contents, and will undo each other; keep one",
			first.by.name(), variants[rival].by.name()),
	})
	return variants[:1]
}

func sameObject(a, b object.Manifest) bool {
	return a.Unstructured != nil && b.Unstructured != nil && a.Compliance == b.Compliance &&
		reflect.DeepEqual(a.Object, b.Object)
}

// edit compares the base's and the head's deliveries to one cluster. If pending is set, it includes pending ones.
func (c *comparison) edit(cluster string, base, head []*delivery, pending bool) Edit {
	before, after := c.mergeDeliveries(base, pending), c.mergeDeliveries(head, pending)
	edit := Edit{Unseen: changedParts(before, after), Notes: slices.Clone(c.notes[cluster])}
	// matters holds the deliveries that change something that can affect nodes.
	matters := map[deliveryID]bool{}
	for _, obj := range after.objects {
		edit.After = append(edit.After, obj.Manifest)
		if !matters[obj.by.id] && !c.harmless(obj.Manifest) &&
			!sameObject(obj.Manifest, before.byID[obj.ID()].Manifest) {
			matters[obj.by.id] = true
		}
	}
	for _, obj := range before.objects {
		if now, there := after.byID[obj.ID()]; there {
			edit.Before = append(edit.Before, obj.Manifest)
			if obj.by.parent != nil && c.head.byID[obj.by.id] == nil && !c.harmless(obj.Manifest) &&
				c.outcomeOf(obj, pending) == deleted {
				edit.Notes = append(edit.Notes, object.Note{Code: "MayBeRecreated", Source: now.Source(),
					Message: fmt.Sprintf(
						"%s passes from %s, which deletes its objects as it goes, to %s. If the deletion comes first, "+
							"nodes see it removed and added again; "+
							"first stop the old one from deleting", obj, obj.by.name(), now.by.name())})
			}
			continue
		}
		switch c.outcomeOf(obj, pending) {
		case deleted:
			edit.Before, matters[obj.by.id] = append(edit.Before, obj.Manifest), matters[obj.by.id] ||
				!c.harmless(obj.Manifest)
			continue
		case notPruned:
			if !c.harmless(obj.Manifest) && obj.Compliance != object.MustNotHave {
				edit.Notes = append(edit.Notes, object.Note{Code: "NotPruned", Source: obj.Source(),
					Message: fmt.Sprintf(
						"%s is no longer delivered, but %s does not delete it, so it stays on the cluster. "+
							"Deleting it later can disturb nodes", obj, obj.by.carrier)})
			}
		}
		edit.Kept = append(edit.Kept, obj.Manifest)
	}
	for _, d := range head {
		if matters[d.id] {
			edit.Notes = append(edit.Notes, d.Notes...)
		}
		if d.Pending == "" || pending {
			edit.Unseen = append(edit.Unseen, d.switchedBranches(c.base.byID[d.id])...)
		}
		for _, part := range d.Unseen {
			if part.Fault != nil && d.parent == nil && !c.KeepGoing {
				edit.Notes = append(edit.Notes, object.Note{Code: "DoesNotBuild", Source: part.Source,
					Message: "it is left out of the plan, as it does not build in the base either: " + part.Reason})
			}
		}
		if d.clusterSelectionChanged(c.base.byID[d.id]) && (pending || d.Pending == "") {
			edit.Unseen = append(edit.Unseen, d.unseenForNewPlacement())
		}
	}
	edit.checkButaneOutputs(base, head, before, after)
	return edit
}

// switchedBranches returns unseen parts if the delivery switches between revisions and the clone lacks either one. The
// same files were then read for both, which hides any difference.
func (d *delivery) switchedBranches(before *delivery) []object.Unseen {
	if before == nil {
		return nil
	}
	only := func(these, others map[string]bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(these)), func(branch string) bool { return others[branch] })
	}
	came, went := only(d.branches, before.branches), only(before.branches, d.branches)
	// A revision that the clone has may still serve other sources.
	if len(came)+len(went) == 0 || len(came) == 0 && !d.branches[""] || len(went) == 0 && !before.branches[""] {
		return nil
	}
	var parts []object.Unseen
	for _, branch := range slices.Concat(came, went) {
		if branch != "" {
			parts = append(parts, object.Unseen{Name: "the branch " + branch, Source: d.source(),
				Reason: "the commit switches to it or from it, and it is not in this clone; fetch it with git"})
		}
	}
	return parts
}

// clusterSelectionChanged reports whether a cluster selector that the files cannot resolve has changed. It is false for
// a new delivery, and if the files identify the cluster in either the base or the head.
func (d *delivery) clusterSelectionChanged(was *delivery) bool {
	return was != nil && was.SelectionDigest != d.SelectionDigest && was.SelectionDigest != "" &&
		d.SelectionDigest != ""
}

// unseenForNewPlacement returns the part for a delivery that may now reach other clusters.
func (d *delivery) unseenForNewPlacement() object.Unseen {
	picker := d
	for picker.SelectionDigest != "" {
		picker = picker.parent
	}
	part := object.Unseen{
		Name: "what " + picker.name() + " delivers", Source: picker.source(), AffectedIDs: []object.ID{},
		Reason: "the commit changes which clusters get it, and the files do not list them; " +
			"compare the output of argocd appset generate"}
	for _, obj := range d.Objects {
		if carrierOf(obj) == nil {
			part.AffectedIDs = append(part.AffectedIDs, obj.ID())
		}
	}
	for _, unseen := range d.Unseen {
		if part.AffectedIDs = append(part.AffectedIDs, unseen.AffectedIDs...); unseen.AffectedIDs == nil {
			part.AffectedIDs = nil
			break
		}
	}
	return part
}

func (c *comparison) harmless(obj object.Manifest) bool { return c.Harmless != nil && c.Harmless(obj) }

// changedParts returns the unseen parts that only one side has, each once.
func changedParts(before, after contents) []object.Unseen {
	digests := func(parts []object.Unseen) map[string]bool {
		set := map[string]bool{}
		for _, part := range parts {
			set[part.Digest] = true
		}
		return set
	}
	was, is := digests(before.unseen), digests(after.unseen)
	var changed []object.Unseen
	named := map[string]bool{}
	for _, part := range after.unseen {
		if !was[part.Digest] {
			changed, named[part.Name], was[part.Digest] = append(changed, part), true, true
		}
	}
	for _, part := range before.unseen {
		if is[part.Digest] || named[part.Name] {
			continue
		}
		if is[part.Digest] = true; part.Fault != nil {
			part.Name, part.Reason = "the base of "+part.Name,
				"it does not build, so what the commit changes there is not known: "+part.Reason
		} else {
			part.Name += ", as the base has it"
		}
		changed = append(changed, part)
	}
	return changed
}

// outcome is what becomes of an object that the head no longer delivers.
type outcome int

const (
	deleted outcome = iota
	notPruned
	// hidden means that the object may be in an unseen part of the head, or in a pending delivery.
	hidden
)

func (c *comparison) outcomeOf(obj delivered, pending bool) outcome {
	was := obj.by
	is, removal, deletes := c.head.byID[was.id], carrier.Pruned, was.Deletes
	switch opaque := c.head.byID[deliveryID{was.id.carrier, was.id.carrier.cluster, opaqueKey}]; {
	case is != nil && (is.Pending != "" && !pending || c.mayBeUnseen(is, was, obj.ID())), is == nil && opaque != nil:
		return hidden
	case is != nil:
		deletes = is.Deletes
	case c.head.carried[was.id.carrier]:
		removal = carrier.Withdrawn
	default:
		removal = carrier.CarrierDeleted
	}
	if deletes != nil && deletes(obj.Manifest, removal) {
		return deleted
	}
	return notPruned
}

// mayBeUnseen reports whether an object may now be in an unseen part that the commit adds or changes.
func (c *comparison) mayBeUnseen(d, before *delivery, id object.ID) bool {
	return slices.ContainsFunc(d.Unseen, func(part object.Unseen) bool {
		if part.OnlyAlters || c.oldParts[d.id.cluster][part.Digest] {
			return false
		}
		if part.AffectedIDs != nil {
			return slices.ContainsFunc(part.AffectedIDs, func(held object.ID) bool {
				return held.Kind == id.Kind && (held.Name == id.Name || held.Name == "")
			})
		}
		return !slices.ContainsFunc(before.Unseen, func(old object.Unseen) bool { return old.Name == part.Name })
	})
}

// condition describes what the changed deliveries wait for, or returns "".
func (c *comparison) condition(head []*delivery) string {
	var conditions []string
	for _, d := range head {
		if d.Pending != "" && !slices.Contains(conditions, d.Pending) && d.digest() != c.base.byID[d.id].digest() {
			conditions = append(conditions, d.Pending)
		}
	}
	return strings.Join(conditions, " and ")
}
