package managedresource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/kube/apply"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

// Prunes reports whether a resource has asked for its leftovers to be removed.
func Prunes(mr metav1.Object) bool {
	return object.IsYes(mr.GetAnnotations()[v1alpha1.PruneAnnotation])
}

// Leftover is an output that is no longer rendered, under some or all of its field managers.
type Leftover struct {
	Record
	// Stale are the field managers under which it is no longer rendered.
	Stale []string
	// Emptied says that an edit of the spec has left nothing at all to render.
	Emptied bool
	// NoConsent ignores the object's consent to a risky removal, because daytwo may be being uninstalled.
	NoConsent bool
	// AlsoOutputOf names another resource that has the object as an output. SameManagerIn names one that also uses the
	// same field manager, as after a move to another namespace.
	AlsoOutputOf, SameManagerIn string
	// occupied is true for a namespace or CRD whose deletion would also delete an object that is still rendered.
	occupied bool
	// aliased is true if the object is still rendered under another API group, as OpenShift serves roles under two.
	aliased bool
}

// Leftovers returns the outputs that are not rendered, in the order in which to remove them.
func (inv *Inventory) Leftovers(rendered func(Ref) bool) (leftovers []Leftover) {
	uids, namespaces, groups := sets.New[types.UID](), sets.New[string](), sets.New[string]()
	for id, record := range inv.Outputs {
		stale := slices.DeleteFunc(slices.Clone(record.Managers), func(m string) bool { return rendered(Ref{id, m}) })
		if len(stale) < len(record.Managers) {
			uids.Insert(record.UID)
			namespaces.Insert(id.Namespace)
			groups.Insert(id.Group)
		}
		if len(stale) > 0 {
			leftovers = append(leftovers, Leftover{Record: record, Stale: stale})
		}
	}
	for i := range leftovers {
		l := &leftovers[i]
		_, group, _ := strings.Cut(l.Name, ".")
		l.occupied = isNamespace(l.Kind) && namespaces.Has(l.Name) || l.Kind == definitionKind && groups.Has(group)
		l.aliased = l.allStale() && l.UID != "" && uids.Has(l.UID)
	}
	slices.SortFunc(leftovers, func(a, b Leftover) int {
		return cmp.Or(cmp.Compare(a.removalOrder(), b.removalOrder()), a.ID().Compare(b.ID()))
	})
	return leftovers
}

const definitionKind = "CustomResourceDefinition"

func isNamespace(kind string) bool { return kind == "Namespace" || kind == "Project" }

// removalOrder sorts RBAC, then namespaces and CRDs, last, as the other removals may need them.
func (l Leftover) removalOrder() int {
	switch {
	case isNamespace(l.Kind) || l.Kind == definitionKind:
		return 2
	case l.kind().Group == rbacv1.GroupName:
		return 1
	}
	return 0
}

// Any reports whether test is true for any of the stale field managers.
func (l Leftover) Any(test func(Ref) bool) bool {
	return slices.ContainsFunc(l.Stale, func(manager string) bool { return test(Ref{l.ID(), manager}) })
}

func (l Leftover) allStale() bool { return len(l.Stale) == len(l.Managers) }

// bare returns an object with only the record's kind, namespace and name.
func (r Record) bare() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.kind())
	obj.SetNamespace(r.Namespace)
	obj.SetName(r.Name)
	return obj
}

// Read returns the live object, or nil if it or its kind is gone.
func (r Record) Read(ctx context.Context, c client.Client) (*unstructured.Unstructured, error) {
	mapping, err := c.RESTMapper().RESTMapping(r.kind().GroupKind(), r.kind().Version)
	if meta.IsNoMatchError(err) {
		mapping, err = c.RESTMapper().RESTMapping(r.kind().GroupKind())
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	live := r.bare()
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// Removal is what to do with a leftover. The zero value leaves the object alone, and drops it from the inventory.
type Removal struct {
	Delete bool
	// Release names the field managers whose fields are removed from the object.
	Release []string
	// Held says why the removal waits for consent.
	Held string
}

// Decide returns what to do with a leftover, given the live object, which is nil if it does not exist.
func (l Leftover) Decide(live *unstructured.Unstructured) Removal {
	if live == nil || live.GetDeletionTimestamp() != nil || l.aliased {
		return Removal{}
	}
	answer, stated := live.GetAnnotations()[v1alpha1.PruneAnnotation]
	if stated && !object.IsYes(answer) {
		return Removal{}
	}
	owners := ownersOf(live, l.Stale)
	origin := l.Origin
	if owners.confirmsCreation(origin) {
		origin = Created // our apply created it, but the reply was lost
	} else if live.GetUID() != l.UID {
		origin = ""
	}
	// If we own all of an object of unknown origin, removing our fields is as bad as deleting it, or worse: an empty
	// NetworkPolicy denies all.
	maybeCreated := l.allStale() && origin == "" && len(owners.ourParts) > 0 && len(owners.theirParts) == 0
	removal := Removal{Release: owners.ours}
	if l.allStale() && (origin == Created && !owners.shared || maybeCreated) {
		removal = Removal{Delete: true}
	}
	if !removal.Delete && len(removal.Release) == 0 {
		return Removal{}
	}
	// A prune annotation set by the template itself is no consent to a likely mistake.
	if mistake := l.likelyMistake(); mistake != "" && (!stated || owners.ownConsent) {
		if stated {
			mistake += "; the template's own consent does not cover that"
		}
		return Removal{Held: mistake}
	}
	switch {
	case removal.Delete && l.occupied:
		return Removal{Held: "would take along objects that are still rendered"}
	case stated && !l.NoConsent:
		return removal
	case stated && (removal.Delete && plan.NeedsConsentToDelete(live) || plan.NeedsConsentToEdit(live)):
		return Removal{Held: "has consented, but this could be an uninstall; let the operator list CRDs to tell"}
	case stated:
		return removal
	case maybeCreated:
		return Removal{Held: "would be deleted, and is not known to have been created by this resource"}
	case removal.Delete && plan.NeedsConsentToDelete(live):
		return Removal{Held: "would be deleted, which can affect nodes or lose data"}
	case removal.Delete && l.AlsoOutputOf != "" && len(owners.ourParts) == 0:
		return Removal{Held: "would be deleted, and is also an output of ManagedResource " + l.AlsoOutputOf}
	case !removal.Delete && plan.NeedsConsentToEdit(live):
		return Removal{Held: "would lose this resource's fields, which can affect nodes"}
	case !removal.Delete && owners.ourParts.Has("f:spec") && !owners.theirParts.Has("f:spec"):
		return Removal{Held: "would lose its whole spec"}
	}
	return removal
}

// likelyMistake says why the output may be left over by mistake, or is "".
func (l Leftover) likelyMistake() string {
	switch {
	case l.SameManagerIn != "":
		return "is applied under the same field manager by ManagedResource " + l.SameManagerIn +
			"; to leave it to that one, have this one stop pruning"
	case l.Emptied:
		return "would go with all the rest, as nothing at all is rendered since the spec was edited"
	}
	return ""
}

// WithExisting returns the record updated for an object that already exists before its apply is sent.
func (r Record) WithExisting(live metav1.Object) Record {
	switch owners := ownersOf(live, r.Managers); {
	case owners.confirmsCreation(r.Origin):
		r.Origin = Created
	case len(owners.ours) == 0:
		r.Origin = Foreign
	}
	r.UID = live.GetUID()
	return r
}

// Writes returns the writes that perform a removal. They fail if the object has changed since live was read.
func (f Removal) Writes(live *unstructured.Unstructured) (writes []*Write) {
	if live == nil {
		return nil
	}
	record := Record{APIVersion: live.GetAPIVersion(), Kind: live.GetKind()}
	record.Namespace, record.Name = live.GetNamespace(), live.GetName()
	if f.Delete {
		return []*Write{{Request: apply.Request{Object: record.bare()}, Delete: &client.DeleteOptions{
			Preconditions: &metav1.Preconditions{
				UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion()),
			},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}}}
	}
	for i, manager := range f.Release {
		empty := record.bare()
		if empty.SetUID(live.GetUID()); i == 0 { // without the UID, the apply would create an object that is gone
			empty.SetResourceVersion(live.GetResourceVersion())
		}
		writes = append(writes, &Write{Request: apply.Request{Object: empty, FieldManager: manager}})
	}
	return writes
}

// PrunePreview is what the operator would prune.
type PrunePreview struct {
	Writes []*Write
	// Held has a line for each removal that would wait for consent.
	Held []string
}

// PreviewPrune returns what the operator would prune if the live resource named like mr rendered only these objects. If
// deleted is true, it previews deleting the resource.
func PreviewPrune(
	ctx context.Context, c client.Client, mr *v1alpha1.ManagedResource, rendered sets.Set[Ref], deleted bool,
) (PrunePreview, error) {
	var preview PrunePreview
	var live v1alpha1.ManagedResource
	if err := c.Get(ctx, client.ObjectKeyFromObject(mr), &live); err != nil {
		if meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil || !Prunes(mr) {
			err = nil
		}
		return preview, err
	}
	// An annotation that was added by hand outlasts an apply of the file.
	_, stated := mr.Annotations[v1alpha1.PruneAnnotation]
	if !Prunes(mr) && (stated && !deleted || !Prunes(&live)) {
		return preview, nil
	}
	inventory, err := ReadInventory(live.Status.Inventory)
	if err != nil {
		return preview, err
	}
	edited := inventory.Generation != live.Generation || rendersDifferently(mr.Spec, live.Spec)
	for _, leftover := range inventory.Leftovers(rendered.Has) {
		obj, err := leftover.Read(ctx, c)
		if err != nil {
			return preview, fmt.Errorf("reading %s, which would be pruned: %w", leftover.ID(), err)
		}
		leftover.Emptied = !deleted && edited && len(rendered) == 0
		removal := leftover.Decide(obj)
		if preview.Writes = append(preview.Writes, removal.Writes(obj)...); removal.Held != "" {
			preview.Held = append(preview.Held, fmt.Sprintf("%s %s", leftover.ID(), removal.Held))
		}
	}
	return preview, nil
}

// rendersDifferently compares the template, contexts and triggers, and skips the fields that the server defaults.
func rendersDifferently(a, b v1alpha1.ManagedResourceSpec) bool {
	return a.Template != b.Template || object.Digest(a.Context) != object.Digest(b.Context) ||
		object.Digest(a.Triggers) != object.Digest(b.Triggers)
}
