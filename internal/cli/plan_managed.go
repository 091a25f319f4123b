package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/engine/jsonnet"
	"github.com/daytwo-dev/daytwo/internal/managedresource"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/plan"
)

const (
	managedResourceKind = "ManagedResource"
	libraryKind         = "JsonnetLibrary"
	hiddenForSecrets    = "not shown, as the template reads Secrets; give --show-secrets"
)

// managedRun adds to a change what ManagedResources write because of it. It only reads the cluster.
type managedRun struct {
	in     *plan.Input
	client client.Client
	reader *managedresource.Reader
	pool   *jsonnet.Pool
	// sharedNamespace has the libraries that all ManagedResources can import.
	sharedNamespace string
	// edits has each object that differs from the base, and libraries the JsonnetLibraries among them. A nil value is a
	// deletion.
	edits     map[object.ID]*unstructured.Unstructured
	libraries map[types.NamespacedName]*v1alpha1.JsonnetLibrary
	base      map[object.ID]*unstructured.Unstructured
	// hidden holds the sources of the resources whose output may be made from a Secret.
	hidden []string
}

func isEspejote(id object.ID, kind string) bool {
	return id.Group == v1alpha1.GroupVersion.Group && id.Kind == kind
}

// renderManaged renders the ManagedResources that the change affects, if a live cluster was read. It returns the
// sources whose diffs must be hidden.
func (p *planner) renderManaged(ctx context.Context, in *plan.Input) (hidden []string, err error) {
	if in.Objects, err = managedresource.ResolveMarkers(in.Objects); err != nil {
		return nil, err
	}
	if in.Base, err = managedresource.ResolveMarkers(in.Base); err != nil {
		return nil, err
	}
	renders := func(obj object.Manifest) bool {
		return (isEspejote(obj.ID(), managedResourceKind) || isEspejote(obj.ID(), libraryKind)) &&
			!plan.HarmlessWith(in.Harmless, obj.Unstructured)
	}
	if !p.live || in.State == nil ||
		!slices.ContainsFunc(in.Objects, renders) && !slices.ContainsFunc(in.Base, renders) {
		return nil, nil
	}
	r := &managedRun{in: in, sharedNamespace: p.libraryNamespace, pool: jsonnet.NewPool(jsonnet.DefaultLimits())}
	defer r.pool.Close()
	if config := in.State.OperatorConfig; config != nil {
		r.sharedNamespace = cmp.Or(r.sharedNamespace, config.Status.Namespace)
	}
	r.sharedNamespace, in.Secrets = cmp.Or(r.sharedNamespace, metav1.NamespaceDefault), &mask.Secrets{}
	config, err := p.conn.restConfig()
	if err == nil {
		r.client, err = p.conn.client()
	}
	if err == nil {
		r.reader, err = managedresource.NewReader(config)
	}
	if err == nil {
		err = r.findEdits()
	}
	if err != nil {
		return nil, err
	}
	var writes []object.Manifest
	for _, obj := range slices.DeleteFunc(slices.Concat(in.Objects, r.libraryUsers(ctx)),
		func(obj object.Manifest) bool {
			return !isEspejote(obj.ID(), managedResourceKind) || !renders(obj) || obj.Compliance == object.MustNotHave
		}) {
		writes = append(writes, r.writesOf(ctx, obj)...)
	}
	for _, obj := range slices.Concat(in.Base, in.Objects) {
		if edit, edited := r.edits[obj.ID()]; edited && edit == nil && isEspejote(obj.ID(), managedResourceKind) &&
			renders(obj) {
			writes = append(writes, r.removalsOf(ctx, obj)...)
		}
	}
	in.Objects, r.hidden = mergeWrites(in.Objects, writes), withCoWriters(r.hidden, writes)
	in.Unseen = withUnrenderedTemplates(in.Unseen, writes)
	// The effects of these two kinds are now in in.Objects or in.Unseen, so the kinds themselves are harmless.
	in.Harmless = append(slices.Clip(in.Harmless), managedResourceKind+"."+v1alpha1.GroupVersion.Group,
		libraryKind+"."+v1alpha1.GroupVersion.Group)
	return r.hidden, ctx.Err()
}

func (r *managedRun) findEdits() error {
	r.edits, r.libraries =
		map[object.ID]*unstructured.Unstructured{}, map[types.NamespacedName]*v1alpha1.JsonnetLibrary{}
	r.base = map[object.ID]*unstructured.Unstructured{}
	for _, obj := range r.in.Base {
		if obj.Compliance != object.MustNotHave {
			r.base[obj.ID()], r.edits[obj.ID()] = obj.Unstructured, nil
		}
	}
	for _, obj := range r.in.Objects {
		switch id := obj.ID(); {
		case obj.Compliance == object.MustNotHave:
			r.edits[id] = nil
		case object.SameSettings(obj.Unstructured, r.base[id]):
			delete(r.edits, id)
		default:
			r.edits[id] = obj.Unstructured
		}
	}
	for id, obj := range r.edits {
		if !isEspejote(id, libraryKind) {
			continue
		}
		var library *v1alpha1.JsonnetLibrary
		if obj != nil {
			if _, err := object.DecodeValue(obj.Object, &library); err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
		}
		r.libraries[types.NamespacedName{
			Namespace: cmp.Or(id.Namespace, metav1.NamespaceDefault), Name: id.Name,
		}] = library
	}
	return nil
}

// libraryUsers returns the cluster's resources that are in no file, and can import a library that changes.
func (r *managedRun) libraryUsers(ctx context.Context) (users []object.Manifest) {
	namespaces, inFiles := map[string]bool{}, map[object.ID]bool{}
	for name := range r.libraries {
		namespaces[name.Namespace] = true
	}
	if namespaces[r.sharedNamespace] {
		namespaces = map[string]bool{metav1.NamespaceAll: true}
	}
	for _, obj := range slices.Concat(r.in.Objects, r.in.Base) {
		id := obj.ID()
		id.Namespace = cmp.Or(id.Namespace, metav1.NamespaceDefault)
		inFiles[id] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(managedResourceKind + "List"))
		if err := r.client.List(ctx, list, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
			r.in.Unseen = append(r.in.Unseen, object.Unseen{
				Name: "the users of a JsonnetLibrary that changes", Reason: "they cannot be listed: " + err.Error(),
			})
		}
		for i := range list.Items {
			if id := object.IDOf(&list.Items[i]); !inFiles[id] {
				users = append(users, object.Manifest{Unstructured: &list.Items[i], File: id.String()})
			}
		}
	}
	return users
}

// writesOf returns what a ManagedResource writes because of the change. If that fails, it lists the resource as unseen.
func (r *managedRun) writesOf(ctx context.Context, obj object.Manifest) []object.Manifest {
	t := &managedTemplate{managedRun: r, file: obj}
	writes, err := t.writes(ctx)
	// The diff also shows what the base's version wrote, so that version's Secrets count too.
	hide := (t.readsSecrets || t.baseReadsSecrets()) && !r.in.ShowSecrets
	if hide {
		r.hidden = append(r.hidden, obj.Source())
	}
	if err != nil {
		reason := err.Error()
		if hide && t.readsSecrets && t.ran {
			reason = "the error is " + hiddenForSecrets
		}
		r.in.Unseen = append(r.in.Unseen, object.Unseen{
			Name: obj.String(), Source: obj.Source(), Reason: "what it writes is not known: " + reason,
		})
	}
	return writes
}

// removalsOf returns the writes that deleting a ManagedResource causes. There are none unless it prunes.
func (r *managedRun) removalsOf(ctx context.Context, obj object.Manifest) []object.Manifest {
	t := &managedTemplate{managedRun: r, file: obj}
	t.mr.Namespace, t.mr.Name, t.mr.Annotations =
		cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault), obj.GetName(), obj.GetAnnotations()
	writes, err := t.pruned(ctx, true)
	if len(writes) > 0 && (r.base[obj.ID()] == nil || t.baseReadsSecrets()) && !r.in.ShowSecrets {
		r.hidden = append(r.hidden, obj.Source())
	}
	if err != nil {
		r.in.Unseen = append(r.in.Unseen, object.Unseen{
			Name: obj.String(), Source: obj.Source(), Reason: "what it prunes is not known: " + err.Error(),
		})
	}
	return writes
}

// withCoWriters also hides the sources that write to the same object as a hidden source, because the merged object
// records only one source.
func withCoWriters(hidden []string, writes []object.Manifest) []string {
	secret := map[object.ID]bool{}
	for _, write := range writes {
		secret[write.ID()] = secret[write.ID()] || slices.Contains(hidden, write.Source())
	}
	for _, write := range writes {
		if secret[write.ID()] && !slices.Contains(hidden, write.Source()) {
			hidden = append(hidden, write.Source())
		}
	}
	return hidden
}

// withUnrenderedTemplates makes the plan report as unknown the ManagedResources and libraries that were not rendered:
// those that a template writes, and those in files that could not be read.
func withUnrenderedTemplates(unseen []object.Unseen, writes []object.Manifest) []object.Unseen {
	isTemplate := func(id object.ID) bool { return isEspejote(id, managedResourceKind) || isEspejote(id, libraryKind) }
	unseen = slices.Clone(unseen)
	for i := range unseen {
		if slices.ContainsFunc(unseen[i].AffectedIDs, isTemplate) {
			unseen[i].AffectedIDs = nil
		}
	}
	for _, write := range writes {
		if isTemplate(write.ID()) {
			unseen = append(unseen, object.Unseen{
				Name: write.String(), Source: write.Source(),
				Reason: "a template writes it, and what is written in turn is not rendered",
			})
		}
	}
	return unseen
}

// mergeWrites adds the writes to the objects. Writes to one object are merged, as each field manager keeps its fields.
func mergeWrites(objects, writes []object.Manifest) []object.Manifest {
	at := map[object.ID]int{}
	for i, obj := range objects {
		if obj.Compliance == "" {
			at[obj.ID()] = i
		}
	}
	for _, write := range writes {
		i, found := at[write.ID()]
		switch {
		case !found:
			at[write.ID()], objects = len(objects), append(objects, write)
		case write.Compliance != "" || objects[i].Compliance != "":
			objects[i] = write
		default:
			merged := &objects[i]
			merged.Unstructured = &unstructured.Unstructured{Object: mergeMaps(merged.Object, write.Object)}
			// The tool that applies the file still removes the fields that the file no longer has.
			if merged.Managers == nil {
				merged.Managers = []string{object.FileApplier}
			}
			merged.Managers = slices.Concat(merged.Managers, write.Managers)
			merged.File, merged.Line = write.File, write.Line
		}
	}
	return objects
}

// mergeMaps merges maps recursively and replaces all other values. It modifies neither argument.
func mergeMaps(under, over map[string]any) map[string]any {
	merged := maps.Clone(under)
	for key, value := range over {
		below, _ := merged[key].(map[string]any)
		if inner, isMap := value.(map[string]any); isMap && below != nil {
			value = mergeMaps(below, inner)
		}
		merged[key] = value
	}
	return merged
}

// hideCauses removes the diffs that come from the given sources. Masking is not enough, as a template can transform a
// secret.
func hideCauses(p *plan.Plan, sources []string) {
	for _, pool := range p.Pools {
		for i := range pool.Causes {
			from := strings.Join(pool.Causes[i].From, "\n")
			if slices.ContainsFunc(sources, func(source string) bool {
				return strings.Contains(from, "("+source+")")
			}) {
				pool.Causes[i].Diff, pool.Causes[i].OwnDiff, pool.Causes[i].Details =
					"", "", []string{"the contents are " + hiddenForSecrets}
			}
		}
	}
}
